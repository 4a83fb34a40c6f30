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
    """Rows whose answers break an invariant are solved again, with the invariants as rules.

    So the invariants cost nobody an answer, and cost no time where they do not bind.
    """
    outcome = _solve_robustly(fitted, request, chunk, np.flatnonzero(chunk.needs_change))
    if request.plausibility is None or not request.invariants or chunk.was_misread:
        return outcome
    sources = outcome.actions.sources
    is_suspect = ~outcome.measures["plausible"]
    is_unusual = chunk.unusual(outcome.values[is_suspect], sources[is_suspect]).any(1)
    again = _with_budget_left(request, chunk, np.unique(sources[is_suspect][is_unusual]))
    if not len(again):
        return outcome

    strict = replace(request, rules=request.rules.with_invariants(request.invariants))
    coherent = _solve_robustly(fitted, strict, chunk.under(strict), again, outcome.planned)
    # An outlier is optimal only if nothing at all is cheaper, which this solve cannot know.
    optimal = coherent.measures["optimal"] & coherent.measures["plausible"]
    coherent = replace(coherent, measures=coherent.measures | {"optimal": optimal})
    return _with_bounds_of(outcome, outcome.updated(coherent, again))


def _with_budget_left(request: Request, chunk: Chunk, positions: np.ndarray) -> np.ndarray:
    """The rows that can afford another solve. Only a number for `max_evaluations` is a total."""
    if request.max_evaluations is None:
        chunk.budget.renew()
    return positions[chunk.budget.spent[positions] < chunk.budget.limit(rank=0)]


def _solve_robustly(
    fitted: FittedState,
    request: Request,
    chunk: Chunk,
    positions: np.ndarray,
    starts: Candidates | None = None,
) -> Outcome:
    """The plain answers come first, so that asking for robustness costs nobody theirs."""
    outcome = solve_rows(fitted, request, chunk, positions, None, starts)
    if chunk.caution is None or chunk.was_misread:
        return outcome

    left = np.flatnonzero(outcome.status == "found")
    plain = outcome
    for step in _CLIMB_DOWN:
        left = _with_budget_left(request, chunk, left)
        if not len(left):
            break
        robust = solve_rows(fitted, request, chunk, left, chunk.caution - step, plain.planned)
        outcome = outcome.updated(robust, left)
        left = left[robust.status[left] != "found"]
    return _with_bounds_of(plain, outcome)


def _with_bounds_of(plain: Outcome, strict: Outcome) -> Outcome:
    """What no plain answer can beat, no stricter one can. Both have answers for the same rows."""
    bounds = np.full(len(strict.actions), np.nan)
    is_best = rank_within(plain.actions.sources) == 0
    bounds[rank_within(strict.actions.sources) == 0] = plain.measures["lower_bound"][is_best]
    return replace(strict, measures=strict.measures | {"lower_bound": bounds})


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
