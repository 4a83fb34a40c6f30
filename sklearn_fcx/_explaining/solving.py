"""Solve a chunk's rows, by the quickest way that each allows, until their answers pass."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._core.arrays import Candidates, rank_within
from .._core.scoring import Scorer
from .._models.robust_scoring import RobustScorer
from .._solvers.solver import solve
from .chunk import Chunk
from .outcome import Outcome
from .problems import choose_steps, make_problem, make_scorer
from .request import FittedState, Request
from .verification import verify

# Rows that cannot meet the calibrated caution step down by these many deviations.
_CLIMB_DOWN = (0.0, 0.5, 1.0, 1.6, 2.4)


def solve_chunk(fitted: FittedState, request: Request, chunk: Chunk) -> Outcome:
    """The plain answers come first, so that asking for robustness costs nobody theirs."""
    outcome = solve_rows(fitted, request, chunk, np.flatnonzero(chunk.needs_change), None)
    if chunk.caution is None or chunk.was_misread:
        return outcome

    left = np.flatnonzero(outcome.status == "found")
    plain = outcome
    for step in _CLIMB_DOWN:
        if request.max_evaluations is None:
            chunk.budget.renew()
        left = left[chunk.budget.spent[left] < chunk.budget.limit(rank=0)]
        if not len(left):
            break
        robust = solve_rows(fitted, request, chunk, left, chunk.caution - step, plain.planned)
        outcome = outcome.updated(robust, left)
        left = left[robust.status[left] != "found"]
    return _with_bounds_of(plain, outcome)


def _with_bounds_of(plain: Outcome, robust: Outcome) -> Outcome:
    """What no plain answer can beat, no robust one can. Both have answers for the same rows."""
    bounds = np.full(len(robust.actions), np.nan)
    is_best = rank_within(plain.actions.sources) == 0
    bounds[rank_within(robust.actions.sources) == 0] = plain.measures["lower_bound"][is_best]
    return replace(robust, measures=robust.measures | {"lower_bound": bounds})


def solve_rows(
    fitted: FittedState,
    request: Request,
    chunk: Chunk,
    positions: np.ndarray,
    caution: float | None,
    starts: Candidates | None = None,
) -> Outcome:
    """Solve the rows that are read by the reading, and the others by asking the model."""
    if starts is None:
        starts = Candidates(positions[:0], chunk.space.limits.origin[:0])

    def attempt(scorer: Scorer, rows: np.ndarray) -> Outcome:
        """Where verification refuses a row's best answer, try again with a stricter scorer."""
        problem = make_problem(fitted, request, chunk, scorer)
        steps = choose_steps(fitted, request, problem, rows)
        own_starts = starts[np.isin(starts.sources, rows)]
        solution = solve(problem, steps, rows, own_starts, request.n_options)
        if isinstance(scorer, RobustScorer):
            # What was proved holds only among the points that the guides accept.
            solution = replace(solution, answers=solution.answers.unproved())
        outcome = verify(fitted, request, chunk, solution)

        refused = np.setdiff1d(solution.answers.sources, outcome.actions.sources)
        refused = refused[chunk.budget.spent[refused] < chunk.budget.limit(rank=0)]
        stricter = scorer.stricter() if len(refused) and not chunk.was_misread else None
        return outcome if stricter is None else outcome.updated(attempt(stricter, refused), refused)

    read = positions[chunk.is_read[positions]]
    asked = positions[~chunk.is_read[positions]]
    if not len(read):
        # Even with no rows there is one verification: it gives the columns, and asks the model.
        return attempt(make_scorer(fitted, chunk, False, caution), asked)
    outcome = attempt(make_scorer(fitted, chunk, True, caution), read)
    if len(asked):
        outcome = outcome.updated(attempt(make_scorer(fitted, chunk, False, caution), asked), asked)
    return outcome
