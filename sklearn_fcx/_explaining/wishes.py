"""A wish is a condition that a row may give up, if it cannot be served otherwise.

Each wish knows what it adds to a problem, and how it gives way. `wishes_of` lists them in the order
in which they are given up.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._solvers.problem import Problem
from .chunk import Chunk
from .outcome import Outcome
from .request import Request
from .scorers import Scorers

Attempt = Callable[[np.ndarray], Outcome]  # it solves some rows, under the wishes as they stand


class Wish:
    def imposed(self, problem: Problem, scorers: Scorers) -> Problem:
        raise NotImplementedError

    def pursue(self, attempt: Attempt, rows: np.ndarray) -> Outcome:
        """Solve these rows, and give the wish up as far as each of them needs."""
        return attempt(rows)


class Inliers(Wish):
    """An answer is no outlier. One search keeps both the best inlier and the best of all."""

    def __init__(self, chunk: Chunk) -> None:
        self._chunk = chunk

    def imposed(self, problem: Problem, scorers: Scorers) -> Problem:
        return replace(problem, plausibility=self._chunk.inliers)


class Survival(Wish):
    """At least `wished` retrained models accept an answer. It gives way as far as the `floor`."""

    def __init__(self, chunk: Chunk, wished: int, floor: int) -> None:
        self._wished = max(wished, floor)
        self._floor = floor
        self._needed = np.zeros(len(chunk.table), int)

    def imposed(self, problem: Problem, scorers: Scorers) -> Problem:
        return replace(problem, counting=scorers.counting(self._needed))

    def pursue(self, attempt: Attempt, rows: np.ndarray) -> Outcome:
        """A row that misses the wish gets the highest count that it can meet, by bisection."""
        outcome = self._with_count(attempt, rows, self._wished)
        rows = rows[outcome.status[rows] != "found"]
        met = np.full(len(rows), self._floor - 1)
        missed = np.full(len(rows), self._wished)
        needed = met + 1  # the floor comes first, as most of these rows have no answer at all
        while (is_open := missed - met > 1).any():
            rows, met, missed, needed = (each[is_open] for each in (rows, met, missed, needed))
            found = self._with_count(attempt, rows, needed)
            outcome = outcome.updated(found.unproved(), rows)
            is_found = found.status[rows] == "found"
            met = np.where(is_found, needed, met)
            missed = np.where(is_found, missed, needed)
            needed = (met + missed + 1) // 2
        return outcome

    def _with_count(self, attempt: Attempt, rows: np.ndarray, needed: int | np.ndarray) -> Outcome:
        self._needed[:] = 0
        self._needed[rows] = needed
        return attempt(rows)


class Invariants(Wish):
    """An answer keeps each invariant that its row keeps."""

    def __init__(self, chunk: Chunk) -> None:
        self._rules = chunk.rules
        self._keeps = chunk.rules.lowered.keeping_invariants(chunk.needs_change).has_invariants

    def imposed(self, problem: Problem, scorers: Scorers) -> Problem:
        if not self._keeps.any():
            return problem
        return replace(problem, rules=self._rules.keeping_invariants(self._keeps))

    def pursue(self, attempt: Attempt, rows: np.ndarray) -> Outcome:
        outcome = attempt(rows)
        rows = rows[self._keeps[rows] & (outcome.status[rows] == "not_found")]
        if not len(rows):
            return outcome
        self._keeps[rows] = False
        return outcome.updated(attempt(rows), rows)


def wishes_of(request: Request, chunk: Chunk) -> list[Wish]:
    counts = map(chunk.fewest_accepting, (request.robustness, request.min_survival))
    if request.plausibility is None:
        return [Survival(chunk, *counts)]
    return [Inliers(chunk), Survival(chunk, *counts), Invariants(chunk)]
