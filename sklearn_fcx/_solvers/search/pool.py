"""Which of a row's candidates are worth varying."""

from __future__ import annotations

import numpy as np

from ..._core.arrays import best_within, fingerprints, rank_within
from ..._core.features import changed_cells
from ..state import Scored, SearchState

_POOL_SIZE = 16
_SHORTLIST = 4 * _POOL_SIZE
_RATE_WITHOUT_ANSWER = 1e3  # so high that only the margin counts
_LEAST_SHORTFALL = 0.05
_SHORTFALL_MARKUP = 1.5  # the last logits are dearer than the first
_SURPLUS_CREDIT = 0.3  # and only a part of an overshoot can be taken back
_EXCESS_FOR_FULL_DOUBT = 0.2


def most_promising(state: SearchState, scored: Scored) -> Scored:
    """A few candidates a row that differ in what they change, best first."""
    problem = state.problem
    shortlist = best_within(scored.sources, _expected_objective(state, scored), _SHORTLIST)
    scored = scored[shortlist]

    # Two candidates are alike if they move the same numbers the same way, and set the same levels.
    origin = problem.origin[scored.sources]
    ways = np.where(problem.limits.is_number, np.sign(scored.values - origin), scored.values)
    ways = np.where(changed_cells(scored.values, origin), np.nan_to_num(ways) + 2, 0)
    _, first_of_kind = np.unique(fingerprints(ways, scored.sources), return_index=True)
    scored = scored[np.sort(first_of_kind)]
    return scored[rank_within(scored.sources) < _POOL_SIZE]


def _expected_objective(state: SearchState, scored: Scored) -> np.ndarray:
    """Estimate what each candidate would cost if it were made just valid, and plausible."""
    best = state.best.objective[scored.sources]
    # Convert a shortfall in logits to cost, at the best answer's cost per logit.
    row_shortfall = np.maximum(-state.problem.margin[scored.sources], _LEAST_SHORTFALL)
    rate = np.where(np.isinf(best), _RATE_WITHOUT_ANSWER, best / row_shortfall)
    worth = rate * np.abs(scored.margin)
    credit = _SURPLUS_CREDIT * np.minimum(worth, scored.objective)
    expected = scored.objective + np.where(
        scored.valid | (scored.margin > 0), -credit, _SHORTFALL_MARKUP * worth
    )

    doubt = np.fmin(scored.excess / _EXCESS_FOR_FULL_DOUBT, 1)
    expected += doubt * _plausibility_premium(state)[scored.sources]
    expected[scored.valid & (scored.objective == best)] = -np.inf
    return expected


def _plausibility_premium(state: SearchState) -> np.ndarray:
    """By row, the best plausible answer's cost over the cheapest's; a guess if there is none."""
    best = np.where(state.has_answer, state.best.objective, 0)
    cheapest = np.where(state.has_answer, state.cheapest.objective, 0)
    return np.where(np.isinf(state.bound), best, best - cheapest)
