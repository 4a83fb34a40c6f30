"""Solve a chunk's rows: first under all their wishes, and then giving those up in turn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from .._core.arrays import Candidates
from .._models.read.read import ReadModel
from .._solvers.problem import Problem, Solution
from .._solvers.solver import solve
from .chunk import Chunk
from .outcome import Outcome
from .problems import choose_steps, make_problem, n_candidates, rows_at_once
from .request import FittedState, Request
from .scorers import Scorers
from .verification import verify, verify_plans
from .wishes import Attempt, Wish, wishes_of


def solve_chunk(fitted: FittedState, request: Request, chunk: Chunk) -> Outcome:
    attempts = _Attempts(fitted, chunk)
    wishes = wishes_of(request, chunk)
    attempt: Attempt = partial(attempts.make, request, wishes)
    for wish in wishes:
        attempt = partial(wish.pursue, attempt)
    outcome = attempt(np.flatnonzero(chunk.needs_change))
    if not request.min_survival and not chunk.has_tolerance:
        return outcome

    # `impossible` says that no change is enough. That is untrue of a row that only a margin blocks.
    stuck = np.flatnonzero(chunk.needs_change & (outcome.status != "found"))
    outcome.status[stuck] = "not_found"
    if not request.finds_closest or not len(stuck):
        return outcome
    again = _Attempts(fitted, chunk.without_tolerance(), is_first=False)
    plain = again.make(replace(request, n_options=1), [], stuck)
    return outcome.updated(plain.without(np.ones(len(plain.cells), bool)), stuck)


class _Attempts:
    """The attempts at one chunk. Each starts from the answers of those before it."""

    def __init__(self, fitted: FittedState, chunk: Chunk, is_first: bool = True) -> None:
        self._fitted = fitted
        self._chunk = chunk
        self._scorers = cache(partial(Scorers, fitted, chunk))
        self._starts = Candidates(np.zeros(0, int), chunk.rules.limits.origin[:0])
        self._is_first = is_first

    def make(self, request: Request, wishes: Sequence[Wish], positions: np.ndarray) -> Outcome:
        """Solve and verify some rows: by the reading where it holds, and else by asking the model.

        A row whose best answer the model then refuses is solved again, with its `predict` asked
        too.
        """
        fitted, chunk = self._fitted, self._chunk
        if not self._is_first:
            # A number given as `max_evaluations` covers all attempts. Otherwise each gets a budget.
            if request.max_evaluations is None:
                chunk.budget.renew()
            positions = self._with_budget_left(positions)
        self._is_first = False

        is_read = _rows_read(fitted, chunk)
        outcome = None
        refused = positions[:0]
        for reads, asks_predict in ((True, True), (False, False), (False, True)):
            rows = positions[is_read[positions] == reads] if reads == asks_predict else refused
            if not len(rows):
                continue
            problem = make_problem(
                fitted, request, chunk, self._scorers(reads, asks_predict), wishes
            )
            size = rows_at_once(fitted, request, n_candidates(request, problem))
            for part in np.split(rows, range(size, len(rows), size)):
                solution = self._solve(request, problem, part)
                found = verify(fitted, request, chunk, solution)
                outcome = found if outcome is None else outcome.updated(found, part)
                if reads or not problem.scorer.is_decisive:
                    failed = np.setdiff1d(solution.answers.sources, found.cells.sources)
                    refused = np.union1d(refused, self._with_budget_left(failed))
        # Even with no rows there is one verification: it gives the columns, and asks the model.
        outcome = outcome or verify_plans(fitted, request, chunk, self._starts[:0])
        self._starts = Candidates.join([self._starts, outcome.planned])
        return outcome

    def _solve(self, request: Request, problem: Problem, rows: np.ndarray) -> Solution:
        steps = choose_steps(self._fitted, request, problem, rows)
        starts = self._starts[np.isin(self._starts.sources, rows)]
        solution = solve(
            problem, steps, rows, starts, request.n_options, bool(request.rules.actions)
        )
        # Under invariants, an outlier is optimal only if nothing at all is cheaper.
        answers = solution.answers
        has_invariants = problem.rules.lowered.has_invariants[answers.sources]
        optimal = answers.optimal & (answers.plausible | ~has_invariants)
        return replace(solution, answers=replace(answers, optimal=optimal))

    def _with_budget_left(self, positions: np.ndarray) -> np.ndarray:
        budget = self._chunk.budget
        return positions[budget.spent[positions] < budget.limit(rank=0)]


def _rows_read(fitted: FittedState, chunk: Chunk) -> np.ndarray:
    """The rows for all of whose plans the reading holds. It need not for a derived number."""
    if not isinstance(fitted.read, ReadModel):
        return chunk.is_read
    low, high = np.where(
        chunk.rules.facts.each("is_recomputed"), np.nan, chunk.rules.lowered.extent
    )
    return chunk.is_read & fitted.read.holds_between(low, high)
