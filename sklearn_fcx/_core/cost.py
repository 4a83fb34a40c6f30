"""What a change costs.

The cost of a candidate is a sum over its changed cells, and a cell's cost never falls as it moves
further. Each feature has one `CellCost`. Solvers see only `Cost`, which answers two questions for
any cell: what does this move cost, and how far does this amount go?
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .arrays import last_passing, true_cells
from .features import Feature, LevelTable, changed_cells
from .limits import Limits

FILL_COST = 1.0  # of supplying a missing number, which has no distance to measure
_LEAST_CHANGE_COST = 1e-7  # between equals, fewer changes win
_ANY_FINITE_COST = 1e300


class CellCost:
    """What moving one feature costs. A subclass needs only `price`.

    Values are raw numbers or level codes, and `sources` says whose cells they are.
    """

    def price(self, before: np.ndarray, after: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The cost of each move. Infinity forbids it."""
        raise NotImplementedError

    def reach(
        self, before: np.ndarray, end: np.ndarray, amount: np.ndarray, sources: np.ndarray
    ) -> np.ndarray:
        """The furthest number from `before` towards `end` that costs at most `amount`."""

        def is_affordable(after: np.ndarray) -> np.ndarray:
            return self.price(before, after, sources) <= amount

        return np.where(is_affordable(end), end, last_passing(is_affordable, before, end))


@dataclass(frozen=True)
class PerUnit(CellCost):
    """A rate for each raw unit: one number, or one for each row."""

    up: Any
    down: Any

    def price(self, before: np.ndarray, after: np.ndarray, sources: np.ndarray) -> np.ndarray:
        rate = np.where(after > before, _of_rows(self.up, sources), _of_rows(self.down, sources))
        return _times(np.abs(after - before), rate)


@dataclass(frozen=True)
class PerTier(CellCost):
    """A rate for each tier passed. Where there is no way to tell up from down, one step."""

    feature: Feature
    up: Any = 1.0
    down: Any = 1.0

    def price(self, before: np.ndarray, after: np.ndarray, sources: np.ndarray) -> np.ndarray:
        up = _of_rows(self.up, sources)
        down = _of_rows(self.down, sources)
        sideways = np.where(np.isinf(up), down, up) + np.zeros(len(after))
        if self.feature.tiers is None:
            return sideways
        tiers = LevelTable(self.feature.tiers)
        rise = tiers.read(after) - tiers.read(before)
        return np.select([rise > 0, rise < 0], [_times(rise, up), _times(-rise, down)], sideways)


def default_cost(feature: Feature, count: float) -> CellCost:
    """A cost of 1 for each MAD or tier, or for switching a dummy, whose `count` is a half."""
    if not feature.is_number:
        return PerTier(feature)
    rate = 1 / feature.scale if count >= 1 else 1.0
    return PerUnit(rate, rate)


def _of_rows(value: Any, sources: np.ndarray) -> Any:
    return value[sources] if np.ndim(value) else value


def _times(amount: Any, rate: Any) -> np.ndarray:
    """`amount * rate`, but 0 where the amount is 0, even at an infinite rate."""
    with np.errstate(invalid="ignore"):
        return np.where(amount == 0, 0.0, amount * rate)


def _weighted(weight: float, cost: Any) -> np.ndarray:
    """`weight * cost`, but an infinite cost stays infinite, even at a weight of 0."""
    return np.where(np.isinf(cost), np.inf, _times(weight, cost))


class Cost:
    """Prices candidates against `origin`, the matrix of their source rows.

    `weights` scale each feature's cost. `counts` say how many changes it counts as: none if it is
    derived, and a half for a switch in a one-hot group that `fit` did not know of.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        origin: np.ndarray,
        cell_costs: Sequence[CellCost],
        weights: np.ndarray,
        counts: np.ndarray,
        change_cost: float,
    ) -> None:
        self.origin = np.ascontiguousarray(origin)
        self.counts = counts
        self.change_cost = max(change_cost, _LEAST_CHANGE_COST)
        self._given = cell_costs, weights
        self._weights = weights * counts
        self._is_categorical = np.array([feature.is_categorical for feature in features])
        self._level_start = np.cumsum([0] + [len(feature.levels) for feature in features])

        # Levels and straight lines become tables. Only curves are asked cell by cell.
        self.level_costs = np.zeros((len(origin), self._level_start[-1] + 1))
        self._up = np.zeros(origin.shape)
        self._down = np.zeros(origin.shape)
        self._curves: dict[int, CellCost] = {}
        for j, cost in enumerate(cell_costs):
            if features[j].is_categorical:
                self.of_levels(j)[:] = self._price_levels(j, cost)
            elif type(cost) is PerUnit:
                self._up[:, j] = _weighted(self._weights[j], cost.up)
                self._down[:, j] = _weighted(self._weights[j], cost.down)
            else:
                self._curves[j] = cost

    def widened(self, features: Sequence[Feature], more: Sequence[CellCost]) -> Cost:
        """A copy with `more` features at the end. Each starts from 0 and counts as one change."""
        cell_costs, weights = self._given
        ones = np.ones(len(more))
        origin = np.pad(self.origin, ((0, 0), (0, len(more))))
        weights, counts = np.r_[weights, ones], np.r_[self.counts, ones]
        return Cost(features, origin, [*cell_costs, *more], weights, counts, self.change_cost)

    def _price_levels(self, j: int, cost: CellCost) -> np.ndarray:
        n_rows, n_levels = self.of_levels(j).shape
        sources = np.repeat(np.arange(n_rows), n_levels)
        before = self.origin[sources, j]
        after = np.tile(np.arange(n_levels, dtype=float), n_rows)
        prices = _weighted(self._weights[j], cost.price(before, after, sources))
        return np.where(before == after, 0.0, prices).reshape(n_rows, n_levels)

    @property
    def is_straight(self) -> np.ndarray:
        """By feature, true if the cost of a move is a fixed rate for each unit, and no curve."""
        is_straight = np.ones(len(self.counts), bool)
        is_straight[list(self._curves)] = False
        return is_straight

    def straight_prices(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row and number: a flat price, and (..., 2) the price of a unit down and up.

        Only filling a missing number has a flat price. A forbidden direction has no price here,
        as the limits leave it out.
        """
        is_missing = np.isnan(self.origin[:, features])
        rates = np.stack([self._down[:, features], self._up[:, features]], axis=-1)
        rates[np.isinf(rates) | is_missing[..., None]] = 0
        return is_missing * FILL_COST * self._weights[features], rates

    def of_levels(self, j: int) -> np.ndarray:
        """For each row, the cost of moving feature `j` to each of its levels."""
        return self.level_costs[:, self._level_start[j] : self._level_start[j + 1]]

    def of_cells(self, sources: np.ndarray, features: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The cost of single changes, without `change_cost`."""
        origin, up, down = self._look_up(sources, features)
        move = new - origin
        rate = np.where(move > 0, up, down)
        costs = _times(np.abs(move), rate)
        for j, curve in self._curves.items():
            at = np.flatnonzero((features == j) & (np.abs(move) > 0))
            if len(at):
                prices = curve.price(origin[at], new[at], sources[at])
                costs[at] = _weighted(self._weights[j], prices)

        is_categorical = self._is_categorical[features]
        is_level = is_categorical & (new >= 0)
        slots = np.where(is_level, self._level_start[features] + new, -1).astype(np.intp)
        # No distance can be measured from a missing number, or to a level that training lacks.
        costs = np.where(
            is_categorical | np.isnan(move), FILL_COST * self._weights[features], costs
        )
        return np.where(is_level, self.level_costs[sources, slots], costs)

    def reach(
        self, sources: np.ndarray, features: np.ndarray, end: np.ndarray, amount: np.ndarray
    ) -> np.ndarray:
        """How far each number gets, from its origin towards `end`, for at most `amount`."""
        origin, up, down = self._look_up(sources, features)
        way = end - origin
        amount = np.clip(amount, 0, _ANY_FINITE_COST)
        rate = np.where(way > 0, up, down)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            distance = np.where(rate > 0, amount / rate, np.inf)
            reached = np.where(distance >= np.abs(way), end, origin + np.sign(way) * distance)
        for j, curve in self._curves.items():
            at = np.flatnonzero((features == j) & (np.abs(way) > 0))
            if len(at):
                own = amount[at] / self._weights[j] if self._weights[j] else _ANY_FINITE_COST
                reached[at] = curve.reach(origin[at], end[at], own + np.zeros(len(at)), sources[at])
        return reached

    def _look_up(self, sources: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each cell's origin, and its rates up and down. One flat index is quicker than two."""
        cells = sources * self.origin.shape[1] + features
        return self.origin.take(cells), self._up.take(cells), self._down.take(cells)

    def measure(self, values: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cost of each candidate, and its number of changes."""
        at, features = true_cells(changed_cells(values, self.origin[sources]))
        cells = self.of_cells(sources[at], features, values[at, features])
        cost = np.bincount(at, cells, len(values)).astype(float)
        n_changes = np.bincount(at, self.counts[features], len(values))
        return cost, np.ceil(n_changes).astype(int)

    def by_cell(self, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The cost of each cell of each candidate, without `change_cost`."""
        at, features = true_cells(changed_cells(values, self.origin[sources]))
        costs = np.zeros(values.shape)
        costs[at, features] = self.of_cells(sources[at], features, values[at, features])
        return costs

    def objective(self, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """What the solvers minimise: the cost, and `change_cost` for each change."""
        cost, n_changes = self.measure(values, sources)
        # Rounding lets equal sums tie, whatever the order of their terms.
        return np.round(cost + self.change_cost * n_changes, 9)

    def without_forbidden(self, limits: Limits) -> Limits:
        """The limits, less the moves whose cost is infinite."""
        has_bans = any(np.isinf(t).any() for t in (self._up, self._down, self.level_costs))
        if not has_bans and not self._curves:
            return limits
        low = limits.low.copy()
        high = limits.high.copy()
        sources, features = true_cells(limits.free & limits.is_number & ~np.isnan(self.origin))
        anything = np.full(len(sources), np.inf)
        origin = self.origin[sources, features]
        lowest = self.reach(sources, features, np.fmin(low[sources, features], origin), anything)
        highest = self.reach(sources, features, np.fmax(high[sources, features], origin), anything)
        grid = limits.grid
        low[sources, features] = np.fmax(low[sources, features], grid.inwards(lowest, features, -1))
        high[sources, features] = np.fmin(
            high[sources, features], grid.inwards(highest, features, 1)
        )
        allowed = limits.allowed & np.isfinite(self.level_costs)
        return replace(limits, low=low, high=high, allowed=allowed)
