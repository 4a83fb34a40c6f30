"""Training examples: a row, a goal for it, and what the rules and costs mean in the encoding."""

from __future__ import annotations

import numpy as np
import torch
from scipy.special import expit, logit

from .._core.encoding import Encoding
from .._core.features import as_codes
from .._core.limits import Limits
from .._models.goals import Oracle
from ..constraints._bound_rules import BoundRules
from ..nn._loss import Batch

_MOST_EXAMPLES = 10_240


def choose_goals(
    oracle: Oracle, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair rows with goals: mostly the fitted one, and enough others to allow a new target."""
    n_rows, regression = len(oracle.table), oracle.blackbox.profile.kind == "regression"
    goals, offsets = (_regressor_goals if regression else _class_goals)(oracle, rng)
    main = rng.permutation(np.flatnonzero(~oracle.already))
    others = n_rows + rng.permutation(
        np.flatnonzero(oracle.already | (goals[n_rows:] != oracle.wanted))
    )
    # Repeat whichever kind is scarce.
    main = _resized(main, n_rows // 2, _MOST_EXAMPLES)
    picks = np.r_[main, _resized(others, len(main) // 4, _MOST_EXAMPLES // 4)]
    picks = np.resize(picks, max(len(picks), 2))  # BatchNorm needs two
    return picks % n_rows, goals[picks], offsets[picks]


def _resized(items: np.ndarray, least: int, most: int) -> np.ndarray:
    return np.resize(items, min(max(len(items), least), most)) if len(items) else items


def _regressor_goals(oracle: Oracle, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each row's fitted goal (down is 0, up is 1) and then a random one, with their offsets."""
    unit, goal = oracle.blackbox.profile.unit, oracle.goal
    ends = np.array(goal.interval[::-1]) + np.array([-1, 1]) * goal.headroom
    others = rng.integers(2, size=len(oracle.table))
    fitted = ends[oracle.wanted] / unit * (2 * oracle.wanted - 1)
    one_deviation_on = oracle.before.prediction / unit * (2 * others - 1) + 2
    return np.r_[oracle.wanted, others], np.r_[fitted, one_deviation_on]


def _class_goals(oracle: Oracle, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each row's fitted goal and then a random class that it is not in, with their offsets."""
    classes = oracle.blackbox.profile.classes
    labels = np.array([classes.index(label) for label in oracle.before.prediction])
    others = (labels + rng.integers(1, len(classes), len(labels))) % len(classes)
    goals = np.r_[oracle.wanted, others]
    return goals, _lead(oracle, goals)


def _lead(oracle: Oracle, goals: np.ndarray) -> np.ndarray:
    """The lead in logits over the best other class that each goal needs."""
    protocol, goal = oracle.blackbox.profile, oracle.goal
    lead = protocol.cutoff * (2 * goals - 1)
    if protocol.kind != "probability":
        return lead
    needed = expit(lead)
    if goal.threshold is not None:
        needed = np.where(goals == protocol.classes.index(goal.target), goal.threshold, needed)
    return logit(np.clip(needed + goal.headroom, 1e-4, 1 - 1e-4))


def make_examples(
    bound: BoundRules, weights: np.ndarray, rows: np.ndarray, goals: np.ndarray, offsets: np.ndarray
) -> Batch:
    encoding, origin = bound.rules.encoding, bound.origin
    price = np.zeros((len(origin), encoding.width))
    for j, columns in encoding.slices.items():
        f = encoding.features[j]
        unit = f.span / f.scale if f.is_number else f.level_costs(as_codes(origin[:, j]))
        price[:, columns] = weights[j] * unit
    matrices = encoding.encode(origin), *_encoded_room(bound.limits, encoding), price
    x, down, up, prices = (torch.tensor(m[rows], dtype=torch.float32) for m in matrices)
    leads = torch.tensor(offsets).float()
    return Batch(x, torch.tensor(goals), leads, down, up, prices, x.new_ones(len(x)))


def _encoded_room(limits: Limits, encoding: Encoding) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest change of each encoded column."""
    down, up = np.zeros((2, len(limits.origin), encoding.width))
    free = limits.free
    for j, columns in encoding.slices.items():
        if encoding.features[j].is_number:
            room = (
                np.column_stack([limits.low[:, j], limits.high[:, j]]) - limits.origin[:, j, None]
            )
            room = np.nan_to_num(room) * free[:, j, None] / encoding.features[j].span
            down[:, columns], up[:, columns] = room[:, :1].clip(max=0), room[:, 1:].clip(min=0)
        else:
            down[:, columns], up[:, columns] = -1, limits.levels(j) & free[:, j, None]
    return down, up
