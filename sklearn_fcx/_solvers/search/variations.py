"""Improve on the starts: keep a few promising candidates a row, and vary them."""

from __future__ import annotations

import numpy as np

from ..._core.features import changed_cells
from ..problem import Candidates, Problem, best_within, fingerprints, rank_within
from ..state import Ledger, Tried

_POOL = 16
_TRADES = np.array([[1, 1.05], [1, 1.6], [0.3, 1.05], [0.3, 1.6]])  # share of the room, refund


def trimmed(ledger: Ledger, rows: np.ndarray, cuts: np.ndarray) -> Candidates:
    """The best answer with one change dropped, or with one number cut back by each of `cuts`."""
    limits = ledger.problem.rules.limits
    best, origin = ledger.best[rows], limits.origin[rows]
    at, features = np.nonzero(changed_cells(best, origin) & limits.free[rows])
    dropped = best[at]
    dropped[np.arange(len(at)), features] = origin[at, features]
    numeric = limits.is_number[features] & ~np.isnan(origin[at, features])
    numeric[numeric] = rank_within(at[numeric]) * len(cuts) < ledger.problem.budget
    which, j = (np.repeat(a[numeric], len(cuts)) for a in (at, features))
    change, cut = best[which, j] - origin[which, j], best[which]
    amount = np.maximum(np.abs(change) * np.tile(cuts, numeric.sum()), limits.grid.step[j])
    cut[np.arange(len(which)), j] -= np.sign(change) * np.minimum(amount, np.abs(change))
    return np.vstack([dropped, cut]), rows[np.r_[at, which]]


def traded(ledger: Ledger, rows: np.ndarray, most: np.ndarray) -> Candidates:
    """The best answer with one number pushed further, and a little more taken back from another."""
    limits, rates = ledger.problem.rules.limits, ledger.problem.cost.rates
    best = ledger.best[rows]
    change = np.nan_to_num(best - limits.origin[rows]) * (limits.is_number & limits.free[rows])
    paid = np.abs(change) * rates
    room = np.where(change > 0, limits.high[rows] - best, best - limits.low[rows]) * rates
    pairs = (paid > 0)[:, :, None] & ((paid > 0) & (room > 0))[:, None, :]
    pairs &= ~np.eye(len(rates), dtype=bool)
    at, back, ahead = np.nonzero(pairs)
    # Pairs grow with the square of the changes, so build no more than a row can afford.
    affordable = rank_within(at) < most[rows[at]]
    at, back, ahead = (np.repeat(a[affordable], len(_TRADES)) for a in (at, back, ahead))
    share, refund = np.resize(_TRADES, (len(at), 2)).T
    amount = share * np.minimum(room[at, ahead], paid[at, back] / refund)
    values, each = best[at], np.arange(len(at))
    values[each, ahead] += np.sign(change[at, ahead]) * amount / rates[ahead]
    values[each, back] -= np.sign(change[at, back]) * amount * refund / rates[back]
    return values, rows[at]


def most_promising(ledger: Ledger, tried: Tried) -> Tried:
    """A few candidates a row that differ in what they change, best first."""
    problem, rows = ledger.problem, tried.rows
    # Price a logit at what the best answer paid for one.
    paid = ledger.objective[rows]
    rate = np.where(np.isinf(paid), 1e3, paid / np.maximum(-problem.margin[rows], 0.05))
    shortfall = np.where(tried.valid, -0.3, 1.5) * np.abs(tried.margin)
    promise = tried.objective + np.maximum(rate * shortfall, -0.3 * tried.objective)
    # Where cheaper answers turned out to be outliers, nearness to plausibility counts too.
    premium = np.where(
        np.isinf(ledger.bound),
        ledger.objective,
        ledger.objective - np.fmin(ledger.cheapest_objective, 1e300),
    )
    doubt = np.where(np.isnan(tried.excess), 1, np.minimum(5 * tried.excess, 1))
    promise += doubt * np.nan_to_num(premium, posinf=0)[rows]
    promise[tried.valid & (tried.objective == paid)] = -np.inf
    order = best_within(rows, promise, 4 * _POOL)
    values, origin = tried.values[order], problem.origin[rows[order]]
    ways = np.where(problem.rules.limits.is_number, np.sign(values - origin), values)
    ways = np.where(changed_cells(values, origin), np.nan_to_num(ways) + 2, 0)
    order = order[np.sort(np.unique(fingerprints(ways, rows[order]), return_index=True)[1])]
    return tried[order[rank_within(rows[order]) < _POOL]]


class _Brood:
    """Copies of parents, varied in place. Slot by slot, all rows share their random numbers."""

    def __init__(
        self, problem: Problem, pool: Tried, n_slots: int, rng: np.random.Generator
    ) -> None:
        self.problem, self.limits, self._rng, self._pool = problem, problem.rules.limits, rng, pool
        rows, first, size = np.unique(pool.rows, return_index=True, return_counts=True)
        self._shape = (len(rows), n_slots)
        self.rows, self._first, self._size = (np.repeat(a, n_slots) for a in (rows, first, size))
        self._each = np.arange(len(self.rows))
        self._changed = (
            changed_cells(pool.values, problem.origin[pool.rows]) & self.limits.free[pool.rows]
        )
        self._parent = self._member(skew=2.5)
        self.values = pool.values[self._parent]

    def uniform(self) -> np.ndarray:
        return np.tile(self._rng.random(self._shape[1]), self._shape[0])

    def _member(self, skew: float) -> np.ndarray:
        return self._first + (self.uniform() ** skew * self._size).astype(int)

    def _one_of(self, mask: np.ndarray, owner: np.ndarray) -> np.ndarray:
        """For each slot, a random true column of its owner's row of `mask`."""
        counts, (_, columns) = mask.sum(1), np.nonzero(mask)
        at = (np.cumsum(counts) - counts)[owner] + (self.uniform() * counts[owner]).astype(int)
        return np.r_[columns, 0][np.where(counts[owner] > 0, at, -1)]

    def release(self, chance: float) -> None:
        """Drop one of the parent's changes, or cut it back."""
        j = self._one_of(self._changed, self._parent)
        now, origin = self.values[self._each, j], self.problem.origin[self.rows, j]
        kept = np.maximum(2 * self.uniform() - 1, 0) * self.limits.is_number[j]
        new = np.where(kept > 0, origin + kept * (now - origin), origin)
        self.values[self._each, j] = np.where(self.uniform() < chance, new, now)

    def add(self, borrow: float, extend: float, explore: float) -> np.ndarray:
        """Make one more change: a neighbour's in the pool, more of the parent's, or a new one."""
        kind, donor = self.uniform(), self._member(skew=1)
        donor = np.where(kind < extend, self._parent, donor)
        j = self._one_of(self._changed, donor)
        new = self._pool.values[donor, j]
        fresh = kind > 1 - explore
        j = np.where(fresh, self._one_of(self.limits.free, self.rows), j)
        new = np.where(fresh, self._anywhere(j), new)
        acts = fresh | (kind < extend + borrow)
        self.values[self._each[acts], j[acts]] = new[acts]
        return np.where(acts, j, -1)

    def _anywhere(self, j: np.ndarray) -> np.ndarray:
        origin, low, high = (
            m[self.rows, j] for m in (self.limits.origin, self.limits.low, self.limits.high)
        )
        share = self.uniform()
        up = (high > origin) & ((low >= origin) | (self.uniform() < 0.5))
        number = origin + (np.where(up, high, low) - origin) * share**2
        number = np.where(np.isnan(origin), low + share * (high - low), number)
        return np.where(self.limits.is_number[j], number, np.floor(share * (high + 1)))

    def spend(self, added: np.ndarray, goal: np.ndarray) -> None:
        """Scale numeric changes so that the objective meets `goal`: the added one, or else all."""
        cost, origin = self.problem.cost, self.problem.origin[self.rows]
        at, j = np.nonzero(changed_cells(self.values, origin))
        rows, was, now = self.rows[at], origin[at, j], self.values[at, j]
        cells = cost.of_cells(rows, j, now)
        total = np.bincount(at, cells + cost.change_cost * cost.counts[j], len(origin))
        scalable = self.limits.is_number[j] & ~np.isnan(was)
        alone = scalable & (j == added[at]) & (self.uniform() < 0.6)[at]
        own = np.bincount(at, cells * alone, len(origin))
        alone_fits = (own > 0) & (total - own < goal)
        scaled = np.where(alone_fits[at], alone, scalable)
        part = np.bincount(at, cells * scaled, len(origin))
        factor = np.where(np.isfinite(goal), 1 + (goal - total) / np.maximum(part, 1e-12), 1)
        step = self.limits.grid.step[j]
        steps = np.trunc((now - was) * np.maximum(factor, 0)[at] / step * (1 + 1e-9))
        self.values[at[scaled], j[scaled]] = (was + steps * step)[scaled]


def variations(ledger: Ledger, pool: Tried, n_slots: int, rng: np.random.Generator) -> Candidates:
    """Trade part of a parent for something else, and spend just under the best so far."""
    brood = _Brood(ledger.problem, pool, n_slots, rng)
    brood.release(chance=0.5)
    brood.release(chance=0.15)
    brood.add(borrow=0.15, extend=0, explore=0.15)
    added = brood.add(borrow=0.3, extend=0.15, explore=0.45)
    goal = ledger.objective[brood.rows] * (0.995 - 0.5 * brood.uniform() ** 3)
    # A believable answer may lie anywhere between the cheapest outlier and the best so far.
    cheapest, bound = ledger.cheapest_objective[brood.rows], ledger.bound[brood.rows]
    between = np.minimum(cheapest * (0.8 + 2 * brood.uniform() ** 2), 0.995 * bound)
    brood.spend(added, np.where(ledger.strained[brood.rows], between, goal))
    return brood.values, brood.rows
