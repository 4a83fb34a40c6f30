"""A linear model has no thresholds, so the compiled search passes its boundary. Go back to it."""

from __future__ import annotations

import numpy as np

from ..._core.arrays import Candidates, best_within
from ..._core.margins import margins_of
from ..._core.scoring import ModelStructure
from ..problem import Problem

_MOST_TIGHTENED = 8  # numbers of one answer
_TIGHTENING_ROUNDS = 40


def tightened(problem: Problem, model: ModelStructure, found: Candidates) -> Candidates:
    """Each answer with one number taken back to the boundary, by bisection."""
    limits = problem.limits
    grid = limits.grid
    found = found[_passes(model, found)]
    origin = limits.origin[found.sources]
    at, features = np.nonzero((np.abs(found.values - origin) > 0) & limits.is_number)
    cells = found.values[at, features]
    # The numbers short of their limits are the ones that were bought last, and so go back first.
    at_limit = (cells == limits.low[found.sources[at], features]) | (
        cells == limits.high[found.sources[at], features]
    )
    price = problem.cost.of_cells(found.sources[at], features, cells)
    chosen = best_within(at, np.where(at_limit, -price, -np.inf), _MOST_TIGHTENED)
    tight = found[at[chosen]]
    features = features[chosen]
    each = np.arange(len(tight))

    enough = grid.index(cells[chosen], features)
    too_little = grid.index(origin[at[chosen], features], features)
    for _ in range(_TIGHTENING_ROUNDS):
        is_open = np.abs(enough - too_little) > 1
        if not is_open.any():
            break
        middle = np.where(is_open, np.floor((enough + too_little) / 2), enough)
        tight.values[each, features] = grid.value(middle, features)
        passes = _passes(model, tight)
        enough = np.where(passes, middle, enough)
        too_little = np.where(passes, too_little, middle)
    tight.values[each, features] = grid.value(enough, features)
    return tight


def _passes(model: ModelStructure, candidates: Candidates) -> np.ndarray:
    """Which candidates the reading accepts. A scorer would ask the model near the boundary."""
    return margins_of(model.raw_of(candidates.values), model.goals, candidates.sources) >= 0
