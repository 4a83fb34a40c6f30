"""Vary the pool: give up part of a parent, add something else, and spend just under the best.

Each row has the same number of slots, and a slot gets the same random numbers in every row. So a
row's variations do not depend on which other rows are searched with it.
"""

from __future__ import annotations

import numpy as np

from ..._core.arrays import Candidates, true_cells
from ..._core.features import changed_cells
from ..problem import Problem
from ..state import Scored, SearchState

_PARENT_SKEW = 2.5  # favours the front of the pool
_JUST_UNDER = 0.995
_ADDED_TAKES_ALL = 0.6  # how often the added number alone takes up what is left to spend
_NOTHING_ADDED = -1


def variations(
    state: SearchState, pool: Scored, n_slots: int, rng: np.random.Generator
) -> Candidates:
    """`n_slots` new candidates for each row of the pool."""
    copies = _Copies(state.problem, pool, n_slots, rng)
    copies.give_up_a_change(chance=0.5)
    copies.give_up_a_change(chance=0.15)
    copies.add_a_change(borrow=0.15, restore=0, explore=0.15)
    added = copies.add_a_change(borrow=0.3, restore=0.15, explore=0.45)

    sources = copies.sources
    # Mostly just under the best, and now and then down to half of it.
    under_best = state.best.objective[sources] * (_JUST_UNDER - 0.5 * copies.uniform() ** 3)
    # A plausible answer may lie anywhere between the cheapest outlier and the best so far.
    over_cheapest = state.cheapest.objective[sources] * (0.8 + 2 * copies.uniform() ** 2)
    between = np.minimum(over_cheapest, _JUST_UNDER * state.bound[sources])
    copies.spend(np.where(state.needs_plausible[sources], between, under_best), added)
    return Candidates(sources, copies.values)


class _Copies:
    """Copies of members of the pool, one in each slot, varied in place."""

    def __init__(
        self, problem: Problem, pool: Scored, n_slots: int, rng: np.random.Generator
    ) -> None:
        self._problem = problem
        self._pool = pool
        self._rng = rng
        self._n_slots = n_slots
        positions, first, size = np.unique(pool.sources, return_index=True, return_counts=True)
        self.sources = np.repeat(positions, n_slots)
        self._slots = np.arange(len(self.sources))
        self._first_member = np.repeat(first, n_slots)
        self._n_members = np.repeat(size, n_slots)
        self._pool_changes = changed_cells(pool.values, problem.origin[pool.sources])
        self._parent = self._pick_member(_PARENT_SKEW)
        self.values = pool.values[self._parent]

    def uniform(self) -> np.ndarray:
        """A random number for each slot, the same in every row."""
        return np.tile(self._rng.random(self._n_slots), len(self.sources) // self._n_slots)

    def give_up_a_change(self, chance: float) -> None:
        """Drop one of the parent's changes or, for half of the numbers, cut it back."""
        features = self._pick_column(self._pool_changes, self._parent)
        now = self.values[self._slots, features]
        origin = self._problem.origin[self.sources, features]
        kept = np.maximum(2 * self.uniform() - 1, 0) * self._problem.limits.is_number[features]
        reduced = np.where(kept > 0, origin + kept * (now - origin), origin)
        self.values[self._slots, features] = np.where(self.uniform() < chance, reduced, now)

    def add_a_change(self, borrow: float, restore: float, explore: float) -> np.ndarray:
        """With these chances take another member's change, the parent's own, or a new one.

        Returns the feature that each slot changed.
        """
        kind = self.uniform()
        donor = np.where(kind < restore, self._parent, self._pick_member(skew=1))
        features = self._pick_column(self._pool_changes, donor)
        cells = self._pool.values[donor, features]

        explores = kind > 1 - explore
        any_feature = self._pick_column(self._problem.limits.free, self.sources)
        features = np.where(explores, any_feature, features)
        cells = np.where(explores, self._random_cells(features), cells)
        acts = explores | (kind < restore + borrow)
        self.values[self._slots[acts], features[acts]] = cells[acts]
        return np.where(acts, features, _NOTHING_ADDED)

    def spend(self, goal: np.ndarray, added: np.ndarray) -> None:
        """Scale the changes of numbers so that the objective meets `goal`, where that is finite."""
        cost = self._problem.cost
        limits = self._problem.limits
        n_copies = len(self.sources)
        at, features = true_cells(changed_cells(self.values, limits.origin[self.sources]))
        sources = self.sources[at]
        origin = limits.origin[sources, features]
        now = self.values[at, features]
        prices = np.nan_to_num(cost.of_cells(sources, features, now), posinf=0)
        total = np.bincount(at, prices + cost.change_cost * cost.counts[features], n_copies)

        # Scale the added number alone, if the rest leaves it anything. Otherwise scale them all.
        scalable = limits.is_number[features] & ~np.isnan(origin)
        alone = scalable & (features == added[at]) & (self.uniform() < _ADDED_TAKES_ALL)[at]
        price_alone = np.bincount(at, prices * alone, n_copies)
        alone_fits = (price_alone > 0) & (total - price_alone < goal)
        scaled = np.where(alone_fits[at], alone, scalable) & np.isfinite(goal[at]) & (prices > 0)
        price_scaled = np.bincount(at, prices * scaled, n_copies)
        factor = 1 + (goal - total) / np.maximum(price_scaled, 1e-12)

        at = at[scaled]
        sources = sources[scaled]
        features = features[scaled]
        sign = np.sign(now - origin)[scaled]
        end = np.where(sign > 0, limits.high[sources, features], limits.low[sources, features])
        reached = cost.reach(sources, features, end, prices[scaled] * factor[at])
        cells = limits.grid.inwards(reached, features, sign)
        goes_on = sign * (cells - origin[scaled]) > 0
        self.values[at, features] = np.where(goes_on, cells, origin[scaled])

    def _pick_member(self, skew: float) -> np.ndarray:
        return self._first_member + (self.uniform() ** skew * self._n_members).astype(int)

    def _pick_column(self, mask: np.ndarray, lines: np.ndarray) -> np.ndarray:
        """For each slot, a random true column of its line of `mask`, or 0 if there is none."""
        counts = mask.sum(1)
        columns = np.append(true_cells(mask)[1], 0)
        line_start = np.cumsum(counts) - counts
        picks = line_start[lines] + (self.uniform() * counts[lines]).astype(int)
        return columns[np.where(counts[lines] > 0, picks, -1)]

    def _random_cells(self, features: np.ndarray) -> np.ndarray:
        """Any level, or a number that is more often near the row than far from it."""
        limits = self._problem.limits
        origin = limits.origin[self.sources, features]
        low = limits.low[self.sources, features]
        high = limits.high[self.sources, features]
        share = self.uniform()
        goes_up = (high > origin) & ((low >= origin) | (self.uniform() < 0.5))
        number = origin + (np.where(goes_up, high, low) - origin) * share**2
        number = np.where(np.isnan(origin), low + share * (high - low), number)
        return np.where(limits.is_number[features], number, np.floor(share * (high + 1)))
