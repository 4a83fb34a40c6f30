"""How many rows to solve, for which goals, and the batch that their answers make."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from .._core.encoding import Encoding
from .._core.menu import Menu, learn_menu
from .._explaining.chunk import Chunk
from .._explaining.request import FittedState, Request, for_training
from .._models.read.read import ReadModel
from ..nn._imitation import SolvedBatch
from .batches import Pairs, make_examples
from .examples import Examples, rows_in_need, solve_examples

_MOST_SOLVED = 1500
_MOST_SOLVED_BY_ASKING = 700  # each takes hundreds of model rows
_FEWEST_SOLVED = 60  # with fewer, the surrogate is the better teacher
_SOLVED_PER_STEP = 3  # of a short training
_SOLVING_WORK = 2.4e7  # candidates times features, so that wide tables solve fewer rows
_FEATURES_IN_A_CALL = 20  # what a candidate costs, in features, however few it has
_CANDIDATES_PER_FEATURE = 45  # what a search spends on a row, about
_ROBUST_SLOWDOWN = 3
_SPARE_SHARE = 0.15  # of the rows, for the goals other than the fitted one
_MOST_SPARE_GOALS = 12


@dataclass(frozen=True)
class Curriculum:
    menu: Menu
    examples: SolvedBatch


def n_rows_to_solve(
    given: int | None, fitted: FittedState, chunk: Chunk, n_steps: int | None, share: float
) -> int:
    """`given` is `n_examples`, and `n_steps` what `max_epochs` asks for. None stands for "auto".

    A brief training solves only a `share` of the usual rows.
    """
    if given is not None:
        return given
    n_features = chunk.table.origin.shape[1]
    n_candidates = min(_CANDIDATES_PER_FEATURE * n_features, chunk.budget.first_option)
    n_rows = min(_MOST_SOLVED, _SOLVING_WORK / (n_candidates * (n_features + _FEATURES_IN_A_CALL)))
    if not isinstance(fitted.read, ReadModel):
        n_rows = min(n_rows, _MOST_SOLVED_BY_ASKING)
    if chunk.robustness is not None:
        n_rows /= _ROBUST_SLOWDOWN
    n_rows = max(share * n_rows, min(n_rows, _FEWEST_SOLVED))
    if n_steps is not None:
        n_rows = min(n_rows, _SOLVED_PER_STEP * n_steps)
    return int(n_rows) if n_rows >= _FEWEST_SOLVED else 0


def make_curriculum(
    fitted: FittedState,
    request: Request,
    chunk: Chunk,
    n_solved: int,
    encoding: Encoding,
    rng: np.random.Generator,
) -> Curriculum | None:
    """Solve the examples that the generator learns from; None if no row could be solved."""
    request = for_training(fitted, request)
    spares = chunk.goal.others(fitted.model, chunk.scores)[:_MOST_SPARE_GOALS]
    n_spare = int(_SPARE_SHARE * n_solved / max(len(spares), 1))
    jobs = [(request, n_solved - n_spare * len(spares))]
    if n_spare:
        jobs += [(replace(request, goal=goal), n_spare) for goal in spares]

    parts = []
    for own, n_rows in jobs:
        rows = Chunk(fitted, own, rows_in_need(fitted, own, chunk.table, n_rows, rng))
        examples = solve_examples(fitted, own, rows, n_rows, encoding) if len(rows.table) else None
        if examples is not None and len(examples):
            parts.append((rows, examples))
        elif not parts:
            return None
    origin = np.vstack([rows.table.origin[examples.sources] for rows, examples in parts])
    actions = np.vstack([examples.values for _, examples in parts])
    mutable = [j for j in encoding.order if j not in encoding.immutable]
    menu = learn_menu(encoding.features, mutable, origin, actions)
    batches = [vars(_as_batch(rows, examples, menu, encoding)) for rows, examples in parts]
    joined = {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}
    return Curriculum(menu, SolvedBatch(**joined))


def _as_batch(rows: Chunk, examples: Examples, menu: Menu, encoding: Encoding) -> SolvedBatch:
    sources = examples.sources
    limits = rows.rules.cell_limits
    goals = rows.goal.for_generator(rows.scores, rows.aims)
    pairs = Pairs(sources, goals.goal[sources], goals.lead[sources], rows.shortfall[sources])
    batch = make_examples(encoding, limits, rows.cost, pairs)
    is_frozen = torch.tensor(examples.frozen[:, None] == encoding.feature_of_column)

    parts = np.array_split(np.arange(len(sources)), 1 + len(sources) // 1000)
    origin = limits.origin[sources]
    matches = [menu.matches(origin[at], examples.values[at], limits.is_number) for at in parts]
    boldness = torch.tensor(examples.boldness).float()
    fields: dict[str, Any] = vars(batch) | {
        "down": batch.down * ~is_frozen,
        "up": batch.up * ~is_frozen,
    }
    return SolvedBatch(
        **fields,
        matches=torch.from_numpy(np.vstack(matches)),
        least_boldness=boldness[:, 0],
        most_boldness=boldness[:, 1],
    )
