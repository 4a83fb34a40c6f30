"""Solve a chunk's rows, by going down one list of attempts.

Rules must hold. Invariants and robustness are *wishes*: conditions that are given up for a row that
cannot meet them. Each attempt states one set of wishes, and is made for the rows that still want
it. An answer that it finds replaces the row's earlier one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from .._core.arrays import Candidates, first_within
from .._models.floor_scoring import FloorScorer
from .._models.read.read import ReadModel
from .._problem.bound_rules import BoundRules
from .._solvers.problem import Solution
from .._solvers.solver import solve
from .chunk import Chunk
from .floor import above_floor, best_options
from .outcome import Outcome
from .problems import choose_steps, make_problem, make_scorer, n_candidates, rows_at_once
from .request import FittedState, Request
from .verification import verify, verify_plans

# A row that cannot meet the calibrated number of deviations steps down from it by these many.
_N_STD_FALLBACKS = (0.5, 1.0, 1.6, 2.4)
_N_STD_RISES = (0.5, 1.2)  # likewise upwards, for a row with an option under `min_survival`


@dataclass(frozen=True)
class Attempt:
    """`is_for` says which rows want it, from what the attempts before it have found."""

    is_for: Callable[[Progress], np.ndarray] = attrgetter("needs_change")
    n_std: float | None = None  # by how many standard deviations the guides must accept
    gives_up_invariants: bool = False
    asks_judges: bool = False  # they too steer the search, as the last resort under a floor

    @property
    def is_plain(self) -> bool:
        return self.n_std is None and not self.asks_judges


@dataclass
class Progress:
    """By row, what the attempts so far have found."""

    needs_change: np.ndarray
    keeps_invariants: np.ndarray
    has_plain: np.ndarray  # it has an answer, robust or not
    is_not_found: np.ndarray  # it has none, and no proof that there is none
    is_served: np.ndarray  # it has an answer that is as robust as any attempt will find
    fell_short: np.ndarray  # the last attempt found it an option under the floor

    @classmethod
    def at_start(cls, chunk: Chunk) -> Progress:
        has_invariants = chunk.rules.lowered.keeping_invariants(chunk.needs_change).has_invariants
        return cls(chunk.needs_change, has_invariants, *np.zeros((4, len(chunk.table)), bool))


def _attempts(fitted: FittedState, request: Request) -> Iterator[Attempt]:
    yield Attempt()
    yield Attempt(lambda rows: rows.keeps_invariants & rows.is_not_found, gives_up_invariants=True)
    share = max(request.robustness or 0, request.min_survival or 0)
    if share and fitted.retrained is not None and fitted.retrained.guides:
        n_std = fitted.retrained.n_std_for(share)
        yield Attempt(lambda rows: rows.has_plain & ~rows.is_served | rows.fell_short, n_std)
        for step in _N_STD_RISES:
            yield Attempt(lambda rows: rows.fell_short, n_std + step)
        # Far under the floor's own number of deviations, no answer would meet the floor.
        lowest = fitted.retrained.n_std_for(request.min_survival or 0) - _N_STD_FALLBACKS[0]
        for step in _N_STD_FALLBACKS:
            if not request.min_survival or n_std - step >= lowest:
                yield Attempt(lambda rows: rows.has_plain & ~rows.is_served, n_std - step)
    if request.min_survival:
        yield Attempt(lambda rows: rows.has_plain & ~rows.is_served, asks_judges=True)


def solve_chunk(fitted: FittedState, request: Request, chunk: Chunk) -> Outcome:
    """The plain attempts settle each row's status and lower bound, and give the others a start."""
    progress = Progress.at_start(chunk)
    plain: Outcome | None = None
    outcome: Outcome | None = None
    starts = Candidates(np.zeros(0, int), chunk.rules.limits.origin[:0])
    above: list[Outcome] = []
    for attempt in _attempts(fitted, request):
        rows = np.flatnonzero(attempt.is_for(progress))
        if plain is not None:
            rows = _with_budget_left(request, chunk, rows)
            if chunk.was_misread or not len(rows):
                continue
        progress.keeps_invariants[rows] &= not attempt.gives_up_invariants
        found = solve_rows(fitted, request, chunk, rows, attempt, progress.keeps_invariants, starts)
        starts = Candidates.join([starts, found.planned])
        if attempt.is_plain:
            plain = found if plain is None else plain.updated(found, rows)
            progress.has_plain = plain.status == "found"
            progress.is_not_found = plain.status == "not_found"
        progress.fell_short[rows] = False
        if request.min_survival:
            found, has_lost = above_floor(chunk, found, is_guided=not attempt.is_plain)
            progress.fell_short |= has_lost
            above.append(found)
        outcome = found if outcome is None else outcome.updated(found, rows)
        if not attempt.is_plain or request.robustness is None:
            progress.is_served |= found.status == "found"
    assert plain is not None
    assert outcome is not None
    if len(above) > 1 and request.refine and not request.max_evaluations and not chunk.was_misread:
        outcome = best_options(fitted, request, chunk, outcome, above)
    return outcome if outcome is plain else _with_bounds_of(plain, outcome)


def _with_budget_left(request: Request, chunk: Chunk, positions: np.ndarray) -> np.ndarray:
    """The rows that can afford another attempt.

    A number given as `max_evaluations` covers all attempts together. Otherwise each gets a fresh
    budget.
    """
    if request.max_evaluations is None:
        chunk.budget.renew()
    return positions[chunk.budget.spent[positions] < chunk.budget.limit(rank=0)]


def _with_bounds_of(plain: Outcome, strict: Outcome) -> Outcome:
    """`strict` with the lower bounds of `plain`, which hold for a stricter problem too."""
    by_row = np.full(len(plain.status), np.nan)
    is_best = first_within(plain.cells.sources)
    by_row[plain.cells.sources[is_best]] = plain.measures["lower_bound"][is_best]
    sources = strict.cells.sources
    bounds = np.where(first_within(sources), by_row[sources], np.nan)
    return replace(strict, measures=strict.measures | {"lower_bound": bounds})


def solve_rows(
    fitted: FittedState,
    request: Request,
    chunk: Chunk,
    positions: np.ndarray,
    attempt: Attempt,
    keeps_invariants: np.ndarray,
    starts: Candidates,
) -> Outcome:
    """Make one attempt, and verify it: by the reading where it holds, and else by asking the model.

    A row whose best answer the model then refuses is solved again, with its `predict` asked too.
    """
    rules = (
        chunk.rules.keeping_invariants(keeps_invariants) if keeps_invariants.any() else chunk.rules
    )
    is_read = _rows_read(fitted, chunk)
    outcome = None
    refused = positions[:0]
    for reads, asks_predict in ((True, True), (False, False), (False, True)):
        rows = positions[is_read[positions] == reads] if reads == asks_predict else refused
        if not len(rows) or chunk.was_misread:
            continue
        scorer = make_scorer(fitted, chunk, reads, attempt.n_std, asks_predict)
        if attempt.asks_judges:
            scorer = FloorScorer(scorer, chunk.survival_of_outcomes, chunk.min_survival)
        problem = make_problem(fitted, request, chunk, scorer, rules)
        size = rows_at_once(fitted, request, n_candidates(request, scorer, rules))
        for part in np.split(rows, range(size, len(rows), size)):
            steps = choose_steps(fitted, request, problem, part)
            own_starts = starts[np.isin(starts.sources, part)]
            solution = solve(
                problem, steps, part, own_starts, request.n_options, request.rules.has_actions
            )
            found = verify(fitted, request, chunk, _as_proved(solution, attempt, rules))
            outcome = found if outcome is None else outcome.updated(found, part)
            if reads or not scorer.is_decisive:
                failed = np.setdiff1d(solution.answers.sources, found.cells.sources)
                refused = np.union1d(
                    refused, failed[chunk.budget.spent[failed] < chunk.budget.limit(rank=0)]
                )
    # Even with no rows there is one verification: it gives the columns, and asks the model.
    return outcome or verify_plans(fitted, request, chunk, starts[:0])


def _rows_read(fitted: FittedState, chunk: Chunk) -> np.ndarray:
    """The rows for all of whose plans the reading holds. It need not for a derived number."""
    if not isinstance(fitted.read, ReadModel):
        return chunk.is_read
    low, high = np.where(chunk.rules.facts.derived, np.nan, chunk.rules.lowered.extent)
    return chunk.is_read & fitted.read.holds_between(low, high)


def _as_proved(solution: Solution, attempt: Attempt, rules: BoundRules) -> Solution:
    """What a solver has proved holds only among the plans that meet the attempt's wishes."""
    answers = solution.answers
    if not attempt.is_plain:
        return replace(
            solution, answers=answers.unproved(), impossible=np.zeros_like(solution.impossible)
        )
    has_invariants = rules.lowered.has_invariants
    # An outlier is optimal only if nothing at all is cheaper.
    optimal = answers.optimal & (answers.plausible | ~has_invariants[answers.sources])
    return replace(solution, answers=replace(answers, optimal=optimal))
