"""The rounds of the general search. Each makes one call to the model, for all rows together.

1. Prove the rows that have few cheaper points, and scan every single change of the others.
2. For some rounds, vary a pool of promising candidates, spending just under the best so far. Rows
   with no answer, or only an outlier, also borrow cells from accepted training rows, and an outlier
   is tried with small further moves. A row that stalls tries each number that it has not used, in
   exchange for part of its answer.
3. Once a row stops gaining, polish it: cut its numbers back, and drop changes until none can go.

What a row is offered depends only on its own state and the round, never on the other rows.
"""

from __future__ import annotations

import numpy as np

from ..._core.arrays import Candidates
from ..proofs import try_to_prove
from ..state import Scored, SearchState
from .pool import most_promising
from .starts import combinations, single_changes, towards_accepted
from .trims import exchanged, interpolated, nudged, traded, trimmed
from .variations import variations

_USUAL_BUDGET = 1500  # rounds and variations grow with the root of a larger one
_ROUNDS = 8
_VARIATIONS = 96  # a row and round
_PATIENCE = 4  # rounds without a real gain, after which a row is only polished
_REAL_GAIN = 0.01
_SCAN_SHARE = 0.7
_QUICK_PROOF = 0.1  # shares of the budget that a proof may take
_LONG_PROOF = 0.35
_SECOND_ROUND = 1  # the first in which the scan's combinations have been scored
_CLIMBING_ROUNDS = (1, 3)
_COARSE_CUTS = np.array([0.6, 0.3, 0.1, 0.03])  # shares of a change to take back
_FINE_CUTS = np.append(0.8 * 0.65 ** np.arange(14), 0)  # no cut is less than one step
_FINE_ROUNDS = 3
_COUNT_BREADTH = 2.0  # with retrained models, a round takes a call to each of them
_APPROACHES = 3  # scans, each from the nearest miss of the one before


def search(state: SearchState, positions: np.ndarray) -> np.ndarray:
    """Run the general search. It needs only scores, so it serves every model, rule and cost."""
    Rounds(state, positions, _COUNT_BREADTH if state.problem.counting.has_other_models else 1).run()
    return positions[~state.proved[positions]]


class Rounds:
    """The search of some rows. A `breadth` above 1 spends the budget in fewer, larger rounds."""

    def __init__(self, state: SearchState, positions: np.ndarray, breadth: float = 1.0) -> None:
        self.state = state
        self.problem = state.problem
        self.positions = positions
        growth = np.sqrt(self.problem.effort / _USUAL_BUDGET)
        self._n_rounds = int(np.clip(_ROUNDS * growth / breadth, 5 if breadth < 2 else 2, 40))
        self._n_variations = int(np.clip(_VARIATIONS * growth * breadth, 24, 1000))
        self._pool = state.history[0][:0]
        self._asks_before = state.n_asks  # these depend on the other rows
        self._n_pooled = 0  # how much of the state's history the pool has seen
        n_rows = len(self.problem.origin)
        self._idle_rounds = np.zeros(n_rows, int)
        self._polish_rounds = np.zeros(n_rows, int)
        self._finished = np.zeros(n_rows, bool)

    def run(self) -> None:
        state = self.state
        # A small space is quicker to list than to search, and any space may hold no answer at all.
        positions = self._prove(self.positions, _QUICK_PROOF)
        self._borrow(positions[~state.has_answer[positions]])
        # On a small budget, varying the generator's answers gains more than a scan cut short.
        is_short = self._n_single_changes() > _SCAN_SHARE * state.left
        positions = positions[~(is_short & state.has_answer)[positions]]
        self._scan(positions, self.problem.origin, self.problem.margin)

        # Polishing drops one change a round, so it may take a round for each feature.
        for round_ in range(self._n_rounds + _FINE_ROUNDS + len(self.problem.features)):
            is_done = state.proved | self._finished
            positions = self.positions[~is_done[self.positions]]
            if not len(positions):
                break
            self._round(positions, round_)

    def approach(self) -> None:
        """Find the nearest miss of rows that are proved to have no answer."""
        state = self.state
        try_to_prove(state, self.positions, _USUAL_BUDGET)
        for _ in range(_APPROACHES):
            self._scan(self.positions, state.closest.values.copy(), state.closest_margin.copy())
            state.ask()

    def _round(self, positions: np.ndarray, round_: int) -> None:
        state = self.state
        before = state.best.objective.copy()
        may_vary = (self._polish_rounds == 0) & (round_ < self._n_rounds)
        self._update_pool(positions[may_vary[positions]])
        if round_ in (_SECOND_ROUND, self._n_rounds):
            positions = self._prove(positions, _LONG_PROOF)

        is_hopeful = (self._idle_rounds < _PATIENCE) | state.needs_plausible
        varies = (may_vary & is_hopeful)[positions]
        varying = positions[varies]
        polishing = positions[~varies]
        self._polish(polishing)
        if round_ == _SECOND_ROUND:
            lacking = varying[state.needs_plausible[varying]]
            state.offer(nudged(state, lacking[state.has_answer[lacking]]), most=state.left // 4)
            self._borrow(lacking)
        rounds_left = max(self._n_rounds - round_ + 1, 1)
        self._vary(varying, most=state.left // rounds_left)
        self._exchange(varying[(self._idle_rounds[varying] == 1) & state.has_answer[varying]])
        # Rows that still have no answer climb on from their nearest miss.
        climbing = varying[~state.has_answer[varying] & (round_ in _CLIMBING_ROUNDS)]
        self._scan(climbing, state.closest.values.copy(), state.closest_margin.copy())

        gained = state.best.objective < (1 - _REAL_GAIN) * before
        self._idle_rounds = np.where(gained, 0, self._idle_rounds + 1)
        self._finished[polishing] = state.best.objective[polishing] == before[polishing]

    def _prove(self, positions: np.ndarray, share: float) -> np.ndarray:
        """Start the proofs that are affordable, and return the other rows."""
        affordable = share * max(self.problem.effort, _USUAL_BUDGET)
        most = np.where(np.isinf(self.state.bound), np.inf, affordable)
        try_to_prove(self.state, positions, most)
        return positions[~self.state.proof_under_way[positions]]

    def _borrow(self, positions: np.ndarray) -> None:
        if len(positions):
            state = self.state
            borrowed = towards_accepted(self.problem, positions, state.cheapest.values)
            state.offer(borrowed, most=state.left // 4)

    def _scan(self, positions: np.ndarray, base: np.ndarray, margin: np.ndarray) -> None:
        """Score the queue and single changes to `base`, and queue their best combinations."""
        state = self.state
        if not len(positions):
            state.ask()
            return
        # On a wide table, nothing can be combined until every change has been tried once.
        most = np.clip(self._n_single_changes(), state.left // 3, state.left * 3 // 4)
        singles = single_changes(state, positions, base, most, self._rng())
        places = state.offer(singles, most)
        scored = state.ask()[places]
        state.offer(combinations(self.problem, scored, base, margin), most=state.left // 2)

    def _n_single_changes(self) -> np.ndarray:
        """By row, how many candidates it takes to try each number both ways, and each level."""
        limits = self.problem.limits
        return limits.free @ (2 * limits.is_number + np.diff(limits.level_start))

    def _rng(self) -> np.random.Generator:
        """A generator seeded by the round, so that a row's draws do not depend on other rows."""
        return np.random.default_rng([self.problem.seed, self.state.n_asks - self._asks_before])

    def _update_pool(self, positions: np.ndarray) -> None:
        is_wanted = np.zeros(len(self.problem.origin), bool)
        is_wanted[positions] = True
        parts = [self._pool, *self.state.history[self._n_pooled :]]
        parts = [part[is_wanted[part.sources] & np.isfinite(part.margin)] for part in parts]
        self._pool = most_promising(self.state, Scored.join(parts))
        self._n_pooled = len(self.state.history)

    def _vary(self, positions: np.ndarray, most: np.ndarray) -> None:
        if not len(positions):
            return
        state = self.state
        pool = self._pool[np.isin(self._pool.sources, positions)]
        moves = [
            interpolated(self.problem, pool),
            trimmed(state, positions, _COARSE_CUTS),
            variations(state, pool, self._n_variations, self._rng()),
            traded(state, positions, most),
        ]
        state.offer(Candidates.join(moves), most)

    def _exchange(self, positions: np.ndarray) -> None:
        if len(positions):
            most = self.state.left // 3
            self.state.offer(exchanged(self.state, positions, most), most)

    def _polish(self, positions: np.ndarray) -> None:
        still_cutting = self._polish_rounds[positions] < _FINE_ROUNDS
        if still_cutting.any():
            self.state.offer(trimmed(self.state, positions[still_cutting], _FINE_CUTS))
        if not still_cutting.all():
            self.state.offer(trimmed(self.state, positions[~still_cutting], cuts=np.zeros(0)))
        self._polish_rounds[positions] += 1
