"""Solve a chunk's rows, by the quickest way that each allows, until their answers pass."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._core.arrays import Candidates, first_within
from .._core.features import changed_cells
from .._core.scoring import Scorer
from .._models.floor_scoring import FloorScorer
from .._models.readers.read import ReadModel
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
    outcome = _solve_above_floor(fitted, request, chunk, np.flatnonzero(chunk.needs_change))
    if request.plausibility is None or not request.invariants or chunk.was_misread:
        return outcome
    if outcome.measures["plausible"].all():  # verification has judged the invariants already
        return outcome
    sources = outcome.actions.sources
    is_unusual = chunk.unusual(outcome.values, sources).any(1)
    again = _with_budget_left(request, chunk, np.unique(sources[is_unusual]))
    if not len(again):
        return outcome

    is_best = first_within(sources)
    strict = replace(request, rules=request.rules.with_invariants(request.invariants))
    starts = outcome.planned[is_best]
    coherent = _solve_above_floor(fitted, strict, chunk.under(strict), again, starts)
    # An outlier is optimal only if nothing at all is cheaper, which this solve cannot know.
    optimal = coherent.measures["optimal"] & coherent.measures["plausible"]
    coherent = replace(coherent, measures=coherent.measures | {"optimal": optimal})
    # A best answer that was coherent must not change because further options were asked for.
    displaced = _displaced(outcome.planned[is_best & ~is_unusual], coherent.planned)
    return _with_bounds_of(outcome, outcome.updated(coherent.without(displaced), again))


def _displaced(best: Candidates, later: Candidates) -> np.ndarray:
    """The rows whose answer in `best` is not their first answer in `later`."""
    later = later[first_within(later.sources)]
    both, here, there = np.intersect1d(best.sources, later.sources, return_indices=True)
    return both[changed_cells(later.values[there], best.values[here]).any(1)]


def _with_budget_left(request: Request, chunk: Chunk, positions: np.ndarray) -> np.ndarray:
    """The rows that can afford another solve.

    A number given as `max_evaluations` covers all solves together. Otherwise each solve gets a
    fresh budget.
    """
    if request.max_evaluations is None:
        chunk.budget.renew()
    return positions[chunk.budget.spent[positions] < chunk.budget.limit(rank=0)]


def _solve_above_floor(
    fitted: FittedState,
    request: Request,
    chunk: Chunk,
    positions: np.ndarray,
    starts: Candidates | None = None,
) -> Outcome:
    """Rows with an option under `min_survival` are solved again, with the floor as their goal.

    That asks every retrained model about many candidates, so it is kept for those who need it.
    """
    outcome = _solve_robustly(fitted, request, chunk, positions, starts)
    if not request.min_survival or chunk.was_misread:
        return outcome
    sources = outcome.actions.sources
    is_under = chunk.survival(outcome.answers, sources) < request.min_survival
    left = np.unique(sources[is_under])
    first = outcome
    outcome = outcome.without(left)
    # The guides steer first, as the judges are then a fairer measure. They bar nobody in the end.
    for caution in dict.fromkeys([chunk.caution, None]):
        left = _with_budget_left(request, chunk, left)
        if len(left):
            above = solve_rows(fitted, request, chunk, left, caution, first.planned, has_floor=True)
            outcome = outcome.updated(above, left)
            left = left[above.status[left] != "found"]
    return _with_bounds_of(first, outcome)


def _solve_robustly(
    fitted: FittedState,
    request: Request,
    chunk: Chunk,
    positions: np.ndarray,
    starts: Candidates | None = None,
) -> Outcome:
    """Solve without `robustness`, and then with it. A row keeps its first answer if that fails."""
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
    """`strict` with the lower bounds of `plain`, which hold for a stricter problem too."""
    by_row = np.full(len(plain.status), np.nan)
    is_best = first_within(plain.actions.sources)
    by_row[plain.actions.sources[is_best]] = plain.measures["lower_bound"][is_best]
    sources = strict.actions.sources
    bounds = np.where(first_within(sources), by_row[sources], np.nan)
    return replace(strict, measures=strict.measures | {"lower_bound": bounds})


def solve_rows(
    fitted: FittedState,
    request: Request,
    chunk: Chunk,
    positions: np.ndarray,
    caution: float | None,
    starts: Candidates | None = None,
    has_floor: bool = False,
) -> Outcome:
    """Solve the rows that are read by the reading, and the others by asking the model."""
    if starts is None:
        starts = Candidates(positions[:0], chunk.space.limits.origin[:0])

    has_actions = request.rules.has_actions

    def scorer_for(reads: bool) -> Scorer:
        scorer = make_scorer(fitted, chunk, reads, caution)
        if not has_floor or request.min_survival is None:
            return scorer
        return FloorScorer(scorer, chunk.survival_of_outcomes, request.min_survival)

    def attempt(scorer: Scorer, rows: np.ndarray) -> Outcome:
        """Solve and verify. If a row's best answer is refused, retry with a stricter scorer."""
        problem = make_problem(fitted, request, chunk, scorer)
        steps = choose_steps(fitted, request, problem, rows)
        own_starts = starts[np.isin(starts.sources, rows)]
        solution = solve(problem, steps, rows, own_starts, request.n_options, has_actions)
        if caution is not None or has_floor:
            # What was proved holds only among the points that the retrained models accept.
            nothing = np.zeros_like(solution.impossible)
            solution = replace(solution, answers=solution.answers.unproved(), impossible=nothing)
        outcome = verify(fitted, request, chunk, solution)

        refused = np.setdiff1d(solution.answers.sources, outcome.actions.sources)
        refused = refused[chunk.budget.spent[refused] < chunk.budget.limit(rank=0)]
        stricter = scorer.stricter() if len(refused) and not chunk.was_misread else None
        return outcome if stricter is None else outcome.updated(attempt(stricter, refused), refused)

    is_read = chunk.is_read
    if isinstance(fitted.read, ReadModel):  # beyond where it was checked, a reading misleads
        is_read = is_read & fitted.read.holds_between(*chunk.rules.limits.extent)
    read = positions[is_read[positions]]
    asked = positions[~is_read[positions]]
    if not len(read):
        # Even with no rows there is one verification: it gives the columns, and asks the model.
        return attempt(scorer_for(reads=False), asked)
    outcome = attempt(scorer_for(reads=True), read)
    if len(asked):
        outcome = outcome.updated(attempt(scorer_for(reads=False), asked), asked)
    return outcome
