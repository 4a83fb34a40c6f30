"""State what each row may do, and at what price, as the arrays that the compiled search reads.

There is a dimension for each feature, which is what the model sees. A defined feature has a second
one, after all those, for the person's own change of it. Each action has one too.

Whatever cannot be stated exactly is stated more laxly. So the search's bound always holds, and its
answer is only a candidate, which is checked like any other.
"""

from __future__ import annotations

import numpy as np

from ..._core.scoring import ModelStructure
from ..problem import Problem
from .leaves import Trees
from .sets import DIMENSION, NOTHING, PRICED

_EVEN_PRICES = 512  # of a number whose cost is a curve; a shorter grid is priced in full
_MOST_PRICED_CUTS = 1024
_STRAIGHTNESS = 1e-13  # relative; prices that are this near to a line are a fixed rate


class Dimensions:
    """Translates between a problem's plans and the search's points."""

    def __init__(self, problem: Problem, model: ModelStructure) -> None:
        limits = problem.limits
        self._problem = problem
        self._grid = limits.grid
        self._cuts = model.cuts
        self.n_cells = len(model.reading.is_number)
        self.defined = np.array(sorted(problem.rules.lowered.definitions), np.int64)
        further = np.r_[self.defined, self.n_cells : len(problem.features)].astype(int)
        self.feature: np.ndarray = np.r_[
            : self.n_cells, further
        ]  # by dimension: its column in a plan
        self.of_choice = np.arange(len(problem.features))
        self.of_choice[further] = self.n_cells + np.arange(len(further))
        self.most_levels = int(np.diff(limits.level_start).max())
        self.origin = limits.origin[:, self.feature]
        self.low = problem.program.ends[:, self.feature, 0]
        self.high = problem.program.ends[:, self.feature, 1]
        self.cut_index = self.last_index(model.cuts.values, model.cuts.feature)
        self.cut_index = np.where(
            np.isin(model.cuts.feature, self.defined), model.cuts.values, self.cut_index
        )
        self.cut_index[-2:] = -np.inf, np.inf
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
        self.records, self.table = self._price()
        self.is_stated = self._rows_stated() & np.isfinite(model.slack)

    def last_index(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The index of the last grid point that is at most each value."""
        index = self._grid.index(values, features)
        return index - (self._grid.value(index, features) > values)

    def beside_cuts(self, d: int) -> np.ndarray:
        """The indices on both sides of each threshold of a dimension that the model sees."""
        if d >= self.n_cells:
            return np.zeros(0)
        below = self.cut_index[self._cuts.start[d] : self._cuts.start[d + 1]]
        return np.unique([below, below + 1])

    def plans(self, points: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The plans that these points stand for."""
        moves = points[:, self.of_choice]
        values = self._grid.value(moves, np.arange(moves.shape[1]))
        return np.where(np.isnan(moves), self._problem.origin[sources], values)

    def _rows_stated(self) -> np.ndarray:
        """The rows whose permitted values match the indices one to one. Only they get proofs."""
        limits = self._problem.limits
        outer = np.where(np.abs(self.low) > np.abs(self.high), self.low, self.high)
        is_coarse = (self.low <= self.high) & self._grid.is_coarse(outer, self.feature)
        # A sum cannot measure the filling of a cell, which a linear definition would need.
        is_filled = (np.isnan(limits.origin) & limits.free)[:, self.defined]
        return limits.exact & ~is_coarse.any(1) & ~is_filled.any(1)

    def _price(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, its records of DIMENSION and its table of PRICED."""
        cost = self._problem.cost
        limits = self._problem.limits
        records = np.zeros(self.origin.shape, DIMENSION)
        records["origin"] = self.origin
        records["anchor"] = anchor = self._anchor()
        records["low"] = self.low
        records["high"] = self.high
        records["count"] = cost.counts[self.feature]
        records["choice"] = self.feature
        records["is_number"] = limits.is_number[self.feature]
        fixed, rates = cost.straight_prices(self.feature)
        records["fixed"] = fixed + cost.change_cost * records["count"]
        records["down"] = rates[..., 0] * self._grid.step[self.feature]
        records["up"] = rates[..., 1] * self._grid.step[self.feature]
        tables: list[np.ndarray] = [np.zeros((len(records), 0), PRICED)]
        has_table = (~cost.is_straight | self._grid.is_listed | ~limits.is_number)[self.feature]
        for d in np.flatnonzero(has_table).tolist():
            own = records[:, d]
            table = (
                self._number_prices(d, anchor[:, d])
                if limits.is_number[self.feature[d]]
                else self._level_prices(d)
            )
            own["first"] = sum(each.shape[1] for each in tables)
            own["stop"] = own["first"] + table.shape[1]
            own["down"] = own["up"] = 0
            if not limits.is_number[self.feature[d]]:
                own["fixed"] = table["price"].min(1, initial=np.inf)
            elif self.feature[d] >= self.n_cells:
                _as_rate_if_straight(own, table["price"])
            tables.append(table)
        for name in ("count", "fixed", "down", "up"):
            records[name][:, self.defined] = 0
        records["choice"][:, self.defined] = NOTHING
        return records, np.array(np.hstack(tables), PRICED, order="C")

    def _level_prices(self, d: int) -> np.ndarray:
        """(n_rows, n_levels): infinite for a level that is forbidden, or is the row's own."""
        limits = self._problem.limits
        cost = self._problem.cost
        j = self.feature[d]
        table: np.ndarray = np.zeros(limits.levels(j).shape, PRICED)
        if d not in self.defined:
            is_move = limits.levels(j) & limits.free[:, j, None]
            is_move &= limits.origin[:, j, None] != np.arange(table.shape[1])
            table["price"] = np.where(
                is_move, cost.of_levels(j) + cost.change_cost * cost.counts[j], np.inf
            )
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

    def _number_prices(self, d: int, anchor: np.ndarray) -> np.ndarray:
        """Prices at some rising indices, by row, for a number whose cost is not a fixed rate."""
        cost = self._problem.cost
        j = self.feature[d]
        n_rows = len(anchor)
        if d in self.defined:
            return np.zeros((n_rows, 0), PRICED)
        if j >= self.n_cells:
            indices = np.tile(np.arange(self._problem.features[j].maximum + 1.0), (n_rows, 1))
        else:
            low = self.low[:, d, None]
            high = np.maximum(self.high[:, d, None], low)
            n_even = self._grid.listed.shape[1] if self._grid.is_listed[j] else _EVEN_PRICES
            even = np.rint(low + (high - low) * np.linspace(0, 1, n_even))
            beside = self.beside_cuts(d)
            beside = np.tile(beside[:: 1 + len(beside) // (2 * _MOST_PRICED_CUTS)], (n_rows, 1))
            near = np.floor(anchor)[:, None] + [-1, 0, 1, 2]
            indices = np.sort(np.hstack([even, beside, near]).clip(low, high), axis=1)
        sources = np.repeat(np.arange(n_rows), indices.shape[1])
        features = np.full(indices.size, j)
        prices = cost.of_cells(sources, features, self._grid.value(indices.ravel(), features))
        table = np.zeros(indices.shape, PRICED)
        table["index"] = indices
        table["price"] = table["least"] = (
            prices.reshape(indices.shape) + cost.change_cost * cost.counts[j]
        )
        if j >= self.n_cells:
            table["least"] = np.minimum.accumulate(table["price"][:, ::-1], axis=1)[:, ::-1]
        return table


def _as_rate_if_straight(records: np.ndarray, prices: np.ndarray) -> None:
    """Prepare an action's record for each row. A fixed rate is quicker than its table of prices."""
    places = np.arange(prices.shape[1])
    records["low"] = 1
    records["high"] = last = (np.isfinite(prices) * places).max(1)
    with np.errstate(invalid="ignore"):
        rate = (prices[np.arange(len(prices)), last] - prices[:, 1]) / np.maximum(last - 1, 1)
        fixed = prices[:, 1] - rate
        is_on_line = np.isclose(fixed[:, None] + rate[:, None] * places, prices, _STRAIGHTNESS, 0)
    is_straight = (
        (is_on_line | (places == 0) | (places > last[:, None])).all(1) & (rate >= 0) & (last > 0)
    )
    records["fixed"][is_straight] = fixed[is_straight]
    records["up"][is_straight] = rate[is_straight]
    records["stop"][is_straight] = records["first"][is_straight]
