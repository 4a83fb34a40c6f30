"""State what each row may do, and at what price, as the arrays that the compiled search reads.

There is a dimension for each feature, which is what the model sees. An effect of `Follows` has a
second one, after all those, for the person's own part: that one bears the price, and a sum ties
the two together.

Whatever cannot be stated exactly is stated more laxly. So the search's bound always holds, and its
answer is only a candidate, which is checked like any other.
"""

from __future__ import annotations

import numpy as np

from ..._core.relations import Equation
from ..._core.scoring import OpenModel
from ..problem import Problem
from .leaves import Trees
from .sets import DIMENSION, PRICED

_EVEN_PRICES = 512  # of a number whose cost is a curve; a shorter grid is priced in full
_MOST_PRICED_CUTS = 1024


class Dimensions:
    """Translates between a problem's candidates and the search's points."""

    def __init__(self, problem: Problem, model: OpenModel, equations: list[Equation]) -> None:
        limits = problem.limits
        n_features = len(problem.features)
        self._problem = problem
        self._grid = grid = limits.grid
        self.effects = np.array([equation.effect for equation in equations], int)
        self.feature = np.r_[np.arange(n_features), self.effects]  # by dimension
        self.of_action = np.arange(n_features)  # by feature: the dimension that the person moves
        self.of_action[self.effects] = n_features + np.arange(len(equations))
        self.most_levels = int(np.diff(limits.level_start).max())
        self.is_number = limits.is_number[self.feature]
        self.origin = np.ascontiguousarray(limits.origin[:, self.feature])

        low = limits.low[:, self.feature]
        high = limits.high[:, self.feature]
        for equation in equations:
            j = np.array(equation.effect)
            low[:, j] = np.where(equation.applies, grid.at_least(equation.low, j), np.inf)
            high[:, j] = grid.at_most(equation.high, j)
        can_move = (low <= high) & self.is_number
        self.low = np.where(can_move, grid.index(low, self.feature), 1.0)
        self.high = np.where(can_move, grid.index(high, self.feature), 0.0)

        self.cut_index = self.last_index(model.cuts.values, model.cuts.feature)
        self.cut_index[-2:] = -np.inf, np.inf
        self._cuts = model.cuts
        reading = model.reading
        self.trees = Trees(
            nodes=reading.nodes,
            goes_left=reading.goes_left,
            roots=reading.roots,
            first_output=reading.first_output,
            leaves=reading.leaves,
            leaf_slack=model.leaf_slack,
            cut_index=self.cut_index[model.cuts.of_node],
        )
        self.counts = problem.cost.counts[self.feature]
        self.counts[self.effects] = 0
        self.records, self.table = self._price()
        self.is_stated = self._rows_stated(can_move) & np.isfinite(model.slack)

    def last_index(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The index of the last grid point that is at most each value."""
        index = self._grid.index(values, features)
        return index - (self._grid.value(index, features) > values)

    def beside_cuts(self, j: int) -> np.ndarray:
        """The indices on both sides of each of a feature's thresholds."""
        below = self.cut_index[self._cuts.start[j] : self._cuts.start[j + 1]]
        return np.unique([below, below + 1])

    def actions(self, points: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The candidates that these points stand for."""
        moves = points[:, self.of_action]
        values = self._grid.value(moves, np.arange(moves.shape[1]))
        return np.where(np.isnan(moves), self._problem.origin[sources], values)

    def _rows_stated(self, can_move: np.ndarray) -> np.ndarray:
        """The rows whose permitted values match the indices one to one. Only they get proofs."""
        grid = self._grid
        limits = self._problem.limits
        outer = np.where(np.abs(self.low) > np.abs(self.high), self.low, self.high)
        is_stated = limits.exact & ~(can_move & grid.is_coarse(outer, self.feature)).any(1)
        for j in self.effects:
            # An effect keeps any fraction that it has, and so may end between the indices.
            origin = limits.origin[:, j]
            is_on_grid = grid.nearest(origin, j) == origin
            is_stated &= is_on_grid | (np.isnan(origin) & ~limits.free[:, j])
        return is_stated

    def _price(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, its records of DIMENSION and its table of PRICED."""
        cost = self._problem.cost
        level_start = self._problem.limits.level_start
        records = np.zeros(self.origin.shape, DIMENSION)
        records["origin"] = self.origin
        records["anchor"] = anchor = self._anchor()
        records["low"] = self.low
        records["high"] = self.high
        records["count"] = self.counts
        records["is_number"] = self.is_number

        fixed, rates = cost.straight_prices(self.feature)
        fixed[:, self.effects] = rates[:, self.effects] = 0
        records["fixed"] = fixed + cost.change_cost * self.counts
        records["down"] = rates[..., 0] * self._grid.step[self.feature]
        records["up"] = rates[..., 1] * self._grid.step[self.feature]

        levels = self._level_prices()
        if len(has_levels := np.flatnonzero(np.diff(level_start))):
            starts = level_start[has_levels]
            records["first"][:, has_levels] = starts
            records["stop"][:, has_levels] = level_start[has_levels + 1]
            records["fixed"][:, has_levels] = np.minimum.reduceat(levels["price"], starts, axis=1)
        tables = [levels]
        for j in np.flatnonzero(~cost.is_straight | self._grid.is_listed):
            d = self.of_action[j]
            records["first"][:, d] = sum(table.shape[1] for table in tables)
            tables.append(self._table(d, anchor[:, d]))
            records["stop"][:, d] = records["first"][:, d] + tables[-1].shape[1]
            records["down"][:, d] = records["up"][:, d] = 0
        return records, np.hstack(tables)

    def _level_prices(self) -> np.ndarray:
        """(n_rows, n_levels): infinite for a level that is forbidden, or is the row's own."""
        limits = self._problem.limits
        cost = self._problem.cost
        owner = np.repeat(np.arange(len(limits.is_number)), np.diff(limits.level_start))
        codes = np.arange(len(owner)) - limits.level_start[owner]
        is_move = limits.allowed[:, :-1] & limits.free[:, owner]
        is_move &= limits.origin[:, owner] != codes
        prices = cost.level_costs[:, :-1] + cost.change_cost * cost.counts[owner]
        table = np.zeros(prices.shape, PRICED)
        table["price"] = np.where(is_move, prices, np.inf)
        return table

    def _anchor(self) -> np.ndarray:
        """Where each row's own value lies among the indices. A missing one lies at the median."""
        grid = self._grid
        medians = np.array([feature.median for feature in self._problem.features])[self.feature]
        own = np.where(np.isnan(self.origin), medians, self.origin)
        index = grid.index(own, self.feature)
        off_grid = own - grid.value(index, self.feature)
        is_listed = grid.is_listed[self.feature]
        return index + np.where(
            is_listed, np.sign(off_grid) / 2, off_grid / grid.step[self.feature]
        )

    def _table(self, d: int, anchor: np.ndarray) -> np.ndarray:
        """Prices at some rising indices, by row, for a number whose cost is not a fixed rate."""
        cost = self._problem.cost
        j = self.feature[d]
        n_rows = len(anchor)
        low = self.low[:, d, None]
        high = np.maximum(self.high[:, d, None], low)
        n_even = self._grid.listed.shape[1] if self._grid.is_listed[j] else _EVEN_PRICES
        even = np.rint(low + (high - low) * np.linspace(0, 1, n_even))
        beside = self.beside_cuts(j)
        beside = np.tile(beside[:: 1 + len(beside) // (2 * _MOST_PRICED_CUTS)], (n_rows, 1))
        near = np.floor(anchor)[:, None] + [-1, 0, 1, 2]
        indices = np.sort(np.hstack([even, beside, near]).clip(low, high), axis=1)
        sources = np.repeat(np.arange(n_rows), indices.shape[1])
        features = np.full(indices.size, j)
        prices = cost.of_cells(sources, features, self._grid.value(indices.ravel(), features))
        table = np.zeros(indices.shape, PRICED)
        table["index"] = indices
        table["price"] = prices.reshape(indices.shape) + cost.change_cost * cost.counts[j]
        return table
