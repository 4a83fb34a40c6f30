"""Training examples: a row, a goal for it, and what the rules and costs mean in the encoding."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from .._core.cost import Cost
from .._core.encoding import Encoding
from .._core.limits import Limits
from .._explaining.chunk import Chunk
from ..nn._loss import Batch

_MOST_EXAMPLES = 10_240
_FITTED_PER_SPARE = 4


@dataclass(frozen=True)
class Pairs:
    """Rows, each with a goal and the lead in logits that reaches it."""

    sources: np.ndarray
    goal: np.ndarray
    lead: np.ndarray
    shortfall: np.ndarray | None = None  # only a network that learns from answers reads it


def pair_with_goals(chunk: Chunk, rng: np.random.Generator) -> Pairs:
    """Mostly the fitted goal, and enough others to allow a new target."""
    n_rows = len(chunk.table)
    fitted = chunk.goal.for_generator(chunk.scores, chunk.aims)
    spare = chunk.goal.spare_goals(chunk.scores, chunk.labels, rng)
    main = rng.permutation(np.flatnonzero(chunk.needs_change))
    others = rng.permutation(np.flatnonzero(~chunk.needs_change | (spare.goal != fitted.goal)))
    # Repeat whichever kind is scarce.
    main = _resized(main, n_rows // 2, _MOST_EXAMPLES)
    others = _resized(others, len(main) // _FITTED_PER_SPARE, _MOST_EXAMPLES // _FITTED_PER_SPARE)
    size = max(len(main) + len(others), 2)  # BatchNorm needs two
    return Pairs(
        sources=np.resize(np.r_[main, others], size),
        goal=np.resize(np.r_[fitted.goal[main], spare.goal[others]], size),
        lead=np.resize(np.r_[fitted.lead[main], spare.lead[others]], size),
    )


def _resized(items: np.ndarray, least: int, most: int) -> np.ndarray:
    return np.resize(items, min(max(len(items), least), most)) if len(items) else items


def make_examples(encoding: Encoding, limits: Limits, cost: Cost | None, pairs: Pairs) -> Batch:
    """Without `cost`, every encoded column has the price 1."""

    def tensor(by_row: np.ndarray) -> torch.Tensor:
        return torch.tensor(by_row[pairs.sources], dtype=torch.float32)

    down, up = encoding.room(limits)
    ones = np.ones(down.shape)
    price_down, price_up = (ones, ones) if cost is None else _encoded_prices(cost, limits, encoding)
    shortfall = np.zeros(len(pairs.goal)) if pairs.shortfall is None else pairs.shortfall
    return Batch(
        x=tensor(encoding.encode(limits.origin)),
        goal=torch.tensor(pairs.goal),
        offset=torch.tensor(pairs.lead).float(),
        shortfall=torch.tensor(shortfall).float(),
        down=tensor(down),
        up=tensor(up),
        price_down=tensor(price_down),
        price_up=tensor(price_up),
        own_lof=tensor(np.ones(len(down))),
    )


def _encoded_prices(
    cost: Cost, limits: Limits, encoding: Encoding
) -> tuple[np.ndarray, np.ndarray]:
    """The cost of each encoded unit down and up. A curve is taken at its slope over one MAD."""
    every_row = np.arange(len(limits.origin))
    down, up = np.zeros((2, len(every_row), encoding.width))
    for j, columns in encoding.slices.items():
        feature = encoding.features[j]
        if not feature.is_number:
            down[:, columns] = up[:, columns] = cost.of_levels(j)
            continue
        origin = np.nan_to_num(limits.origin[:, j], nan=feature.median)
        for prices, end in ((down, feature.minimum), (up, feature.maximum)):
            # Near the end of the range there is less than a MAD to measure over.
            move = np.clip(end - origin, -feature.scale, feature.scale)
            move = np.where(move == 0, np.sign(end - feature.median) * feature.scale, move)
            paid = cost.of_cells(every_row, np.array(j), origin + move)
            prices[:, columns.start] = paid / np.where(move, np.abs(move), np.inf) * feature.span
    # A forbidden move is outside the limits, where the feasibility term prices it.
    return np.nan_to_num(down, posinf=0), np.nan_to_num(up, posinf=0)
