"""The state of a search. Every candidate passes through `Ledger.offer` and `Ledger.ask`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .problem import Answers, Columns, Predicate, Problem, best_within, fingerprints, rank_within

# LOF costs far more than the model, so it sees a row's valid candidates a few at a time.
_LOF_BATCHES, _FURTHER_LOF_BATCHES = (1, 6), (24, 96)


@dataclass(frozen=True)
class Fresh(Columns):
    rows: np.ndarray
    values: np.ndarray
    objective: np.ndarray
    keys: np.ndarray


@dataclass(frozen=True)
class Tried(Columns):
    rows: np.ndarray
    values: np.ndarray
    objective: np.ndarray
    margin: np.ndarray
    valid: np.ndarray
    excess: np.ndarray  # of LOF; NaN where it was not computed


class Ledger:
    """Holds each row's best answer so far, and asks the model only about cheaper candidates.

    Offers wait in a queue, because a call to the model costs as much as thousands of rows.
    """

    def __init__(self, problem: Problem, limit: Any, admit: Predicate | None = None) -> None:
        n_rows, origin = len(problem.origin), problem.origin
        self.problem, self.limit, self._admit = problem, limit, admit
        self.best, self.objective = origin.copy(), np.full(n_rows, np.inf)
        self.bound = np.full(n_rows, np.inf)  # the objective, once the best is plausible
        self.cheapest, self.cheapest_objective = origin.copy(), np.full(n_rows, np.inf)
        self.closest, self.closest_objective = origin.copy(), np.zeros(n_rows)
        self.closest_margin = problem.margin.copy()
        self.proved = np.zeros(n_rows, bool)
        self.listed = np.zeros(n_rows, bool)  # the queue holds every point under the bound
        self.thorough = np.zeros(n_rows, bool)  # the next `ask` may spend more on LOF
        self.log: list[Tried] = []
        self.n_asks = 0
        self._queue = [Fresh(np.zeros(0, int), origin[:0], np.zeros(0), np.zeros(0, np.uint64))]
        self._n_queued = np.zeros(n_rows, int)
        self._settled = np.zeros(0, np.uint64)

    @property
    def left(self) -> np.ndarray:
        """How many more candidates each row can afford."""
        model = self.problem.model
        return np.maximum((self.limit - model.spent) // model.price - self._n_queued, 0)

    @property
    def strained(self) -> np.ndarray:
        """Where no plausible answer is known, or only at a premium over an outlier."""
        return np.isinf(self.bound) | (self.bound > 1.15 * self.cheapest_objective)

    def answers(self) -> Answers:
        plausible = np.isfinite(self.bound)
        every = Answers(
            np.arange(len(self.best)), self.best, self.objective, plausible, self.proved
        )
        return every[np.isfinite(self.objective)]

    def offer(self, values: np.ndarray, rows: np.ndarray, most: Any = np.inf) -> slice:
        """Repair candidates, and queue at most `most` a row, earlier ones first.

        Returns where they will be in the result of the next `ask`.
        """
        values, feasible = self.problem.rules.project(values, rows)
        fresh = self.worth_asking(values, rows, feasible)
        return self.queue(fresh[rank_within(fresh.rows) < np.minimum(self.left, most)[fresh.rows]])

    def worth_asking(
        self, values: np.ndarray, rows: np.ndarray, feasible: np.ndarray, again: bool = False
    ) -> Fresh:
        """The new candidates that would beat the best, sorted by row."""
        objective = self.problem.cost.objective(values, rows)
        at = np.flatnonzero(feasible & (objective < self.bound[rows]) & (objective > 0))
        if self._admit is not None:
            at = at[self._admit(values[at], rows[at])]
        keys, first = np.unique(fingerprints(values[at], rows[at]), return_index=True)
        if len(self._settled) and not again:
            nearest = np.searchsorted(self._settled, keys).clip(max=len(self._settled) - 1)
            keys, first = (a[self._settled[nearest] != keys] for a in (keys, first))
        order = np.argsort(rows[at[first]] * len(rows) + first)
        at = at[first[order]]
        return Fresh(rows[at], values[at], objective[at], keys[order])

    def queue(self, fresh: Fresh) -> slice:
        start = sum(map(len, self._queue))
        self._queue.append(fresh)
        self._n_queued += np.bincount(fresh.rows, minlength=len(self.best))
        return slice(start, start + len(fresh))

    def ask(self) -> Tried:
        """Put the queue to the model."""
        fresh = Fresh.join(self._queue)
        self.n_asks += 1
        valid, margin = self.problem.model(fresh.values, fresh.rows)
        unknown = np.full(len(fresh), np.nan)
        tried = Tried(fresh.rows, fresh.values, fresh.objective, margin, valid, unknown)
        waiting = self.record(tried)
        self.listed[tried.rows[waiting]] = False
        self.proved |= self.listed
        keys = np.sort(np.delete(fresh.keys, waiting))
        self._settled = np.sort(np.concatenate([self._settled, keys]), kind="stable")
        self._queue = [fresh[:0]]
        self._n_queued[:], self.listed[:], self.thorough[:] = 0, False, False
        return tried

    def prove_by_predict(self, fresh: Fresh, listed: np.ndarray) -> None:
        """Put a whole list to `predict`, which may disagree with the scores that guided us."""
        self.thorough |= listed
        self.proved |= listed
        if not len(fresh):
            return
        valid = self.problem.model.predicts_target(fresh.values, fresh.rows)
        margin, unknown = np.zeros(len(fresh)), np.full(len(fresh), np.nan)
        tried = Tried(fresh.rows, fresh.values, fresh.objective, margin, valid, unknown)[valid]
        self.proved[tried.rows[self.record(tried)]] = False
        # A row with no answer still wants its nearest miss, which takes scores.
        lost = fresh[np.isinf(self.objective[fresh.rows])]
        self.queue(lost[rank_within(lost.rows) < self.left[lost.rows]])

    def record(self, tried: Tried) -> np.ndarray:
        """Take in what the model said, and return the valid candidates that LOF did not reach."""
        self.log.append(tried)
        waiting = np.flatnonzero(tried.valid & (tried.objective < self.bound[tried.rows]))
        waiting = waiting[best_within(tried.rows[waiting], tried.objective[waiting], np.inf)]
        self._record_cheapest(tried[waiting[rank_within(tried.rows[waiting]) == 0]])
        self._record_closest(tried[np.isinf(self.objective[tried.rows])])
        for size in (*_LOF_BATCHES, *_FURTHER_LOF_BATCHES):
            rows = tried.rows[waiting]
            picked = (rank_within(rows) < size) & (self.thorough[rows] | (size in _LOF_BATCHES))
            if picked.any():
                self._record_plausible(tried, waiting[picked])
                waiting = waiting[~picked & (tried.objective[waiting] < self.bound[rows])]
        return waiting

    def _record_cheapest(self, top: Tried) -> None:
        top = top[top.objective < self.cheapest_objective[top.rows]]
        self.cheapest[top.rows], self.cheapest_objective[top.rows] = top.values, top.objective
        top = top[np.isinf(self.bound[top.rows])]
        self.best[top.rows], self.objective[top.rows] = top.values, top.objective

    def _record_plausible(self, tried: Tried, at: np.ndarray) -> None:
        excess = self.problem.excess
        tried.excess[at] = 0 if excess is None else excess(tried.values[at], tried.rows[at])
        at = at[tried.excess[at] == 0]
        top = tried[at[rank_within(tried.rows[at]) == 0]]
        self.best[top.rows] = top.values
        self.objective[top.rows] = self.bound[top.rows] = top.objective

    def _record_closest(self, misses: Tried) -> None:
        order = np.lexsort((misses.objective, -misses.margin, misses.rows))
        top = misses[order[rank_within(misses.rows[order]) == 0]]
        gain = top.margin - self.closest_margin[top.rows]
        top = top[(gain > 0) | ((gain == 0) & (top.objective < self.closest_objective[top.rows]))]
        self.closest[top.rows], self.closest_objective[top.rows] = top.values, top.objective
        self.closest_margin[top.rows] = top.margin
