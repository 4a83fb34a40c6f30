"""The rounds of one search. Each makes a single call to the model, for all rows together."""

from __future__ import annotations

import numpy as np

from ..proofs import list_cheaper
from ..state import Ledger, Tried
from .refine import most_promising, traded, trimmed, variations
from .starts import combinations, single_changes, towards_accepted

_USUAL_BUDGET = 1500  # the next two grow with a larger one
_ROUNDS, _SLOTS = 8, 96
_PATIENCE = 4  # rounds without a gain, after which a row is only polished
_QUICK_LIST, _LONG_LIST = 0.1, 0.35  # shares of the budget that a proof may take
_COARSE_CUTS = np.array([0.6, 0.3, 0.1, 0.03])
_FINE_CUTS = 0.8 * 0.65 ** np.arange(14)
_FINE_ROUNDS = 3


class Search:
    def __init__(self, ledger: Ledger, rows: np.ndarray) -> None:
        self.ledger, self.problem, self.rows = ledger, ledger.problem, rows
        growth = np.sqrt(self.problem.budget / _USUAL_BUDGET)
        self._n_rounds = int(np.clip(_ROUNDS * growth, 5, 40))
        self._n_slots = int(np.clip(_SLOTS * growth, 24, 1000))
        self._pool, self._n_logged = ledger.log[0][:0], 0
        self._idle = np.zeros(len(ledger.best), int)  # rounds since the last real gain
        self._n_polished = np.zeros(len(ledger.best), int)
        self._finished = np.zeros(len(ledger.best), bool)

    def run(self) -> None:
        ledger = self.ledger
        # A small space is quicker to list than to search, and any space may hold no answer at all.
        rows = self._unlisted(self.rows, _QUICK_LIST)
        self._rescue(rows[np.isinf(ledger.objective[rows])])
        self._scan(rows, self.problem.origin, self.problem.margin)
        for done in range(self._n_rounds + _FINE_ROUNDS + len(self.problem.features)):
            rows = self.rows[~(ledger.proved | self._finished)[self.rows]]
            if not len(rows):
                break
            self._round(rows, done)

    def _round(self, rows: np.ndarray, done: int) -> None:
        ledger, before = self.ledger, self.ledger.objective.copy()
        self._update_pool(rows[(self._n_polished[rows] == 0) & (done < self._n_rounds)])
        if done in (1, self._n_rounds):
            rows = self._unlisted(rows, _LONG_LIST)
        hopeful = (self._idle < _PATIENCE) | ledger.strained
        active = hopeful[rows] & (self._n_polished[rows] == 0) & (done < self._n_rounds)
        polishing, rows = rows[~active], rows[active]
        self._polish(polishing)
        if done == 1:
            self._rescue(rows[ledger.strained[rows]])
        self._vary(rows, ledger.left // max(self._n_rounds - done + 1, 1))
        # Rows that still have no answer climb on from their nearest miss.
        lost = rows[np.isinf(ledger.objective[rows]) & (done in (1, 3))]
        self._scan(lost, ledger.closest.copy(), ledger.closest_margin.copy())
        self._idle = np.where(ledger.objective < 0.99 * before, 0, self._idle + 1)
        self._finished[polishing] = ledger.objective[polishing] == before[polishing]

    def _unlisted(self, rows: np.ndarray, share: float) -> np.ndarray:
        """Queue the proofs that are affordable, and return the other rows."""
        ledger = self.ledger
        affordable = share * max(self.problem.budget, _USUAL_BUDGET)
        list_cheaper(ledger, rows, np.where(np.isinf(ledger.bound), np.inf, affordable))
        return rows[~(ledger.listed | ledger.proved)[rows]]

    def _rescue(self, rows: np.ndarray) -> None:
        if len(rows):
            ledger = self.ledger
            ledger.offer(*towards_accepted(self.problem, rows, ledger.cheapest), ledger.left // 4)
            ledger.thorough[rows] = True

    def _scan(self, rows: np.ndarray, base: np.ndarray, margin: np.ndarray) -> None:
        """Ask about the queue and single changes to `base`, and queue their best combinations."""
        ledger = self.ledger
        if not len(rows):
            ledger.ask()
            return
        singles = ledger.offer(*single_changes(ledger, rows, base, self._rng()), ledger.left // 3)
        ledger.offer(*combinations(ledger, ledger.ask()[singles], base, margin), ledger.left // 4)

    def _rng(self) -> np.random.Generator:
        """Seeded by the round, so that what other rows need cannot shift a row's numbers."""
        return np.random.default_rng([self.problem.seed, self.ledger.n_asks])

    def _update_pool(self, rows: np.ndarray) -> None:
        parts = [self._pool, *self.ledger.log[self._n_logged :]]
        tried = Tried.join([part[np.isin(part.rows, rows)] for part in parts])
        self._pool, self._n_logged = most_promising(self.ledger, tried), len(self.ledger.log)

    def _vary(self, rows: np.ndarray, most: np.ndarray) -> None:
        if not len(rows):
            return
        ledger = self.ledger
        pool = self._pool[np.isin(self._pool.rows, rows)]
        values, owners = zip(
            trimmed(ledger, rows, _COARSE_CUTS),
            variations(ledger, pool, self._n_slots, self._rng()),
            traded(ledger, rows, most),
            strict=True,
        )
        ledger.offer(np.vstack(values), np.concatenate(owners), most)

    def _polish(self, rows: np.ndarray) -> None:
        """Cut numbers back to the boundary, and drop changes until none can go."""
        fine = self._n_polished[rows] < _FINE_ROUNDS
        for group, cuts in ((rows[fine], _FINE_CUTS), (rows[~fine], _FINE_CUTS[:0])):
            if len(group):
                self.ledger.offer(*trimmed(self.ledger, group, cuts))
        self.ledger.thorough[rows] = True
        self._n_polished[rows] += 1
