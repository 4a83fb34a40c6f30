"""Actions bound to particular rows: what given amounts do to the cells, and what they cost."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from .._core.arrays import true_cells
from .._core.cost import CellCost, Cost
from .._core.features import changed_cells
from ..constraints._action import Action
from .rows import RuleRows

_LIMIT_SLACK = 1 + 1e-12  # 0.15 * 10_000 is meant to allow 1,500


@dataclass(frozen=True)
class AmountPrices(CellCost):
    """The cost of one action, whose cells are places among its amounts."""

    table: np.ndarray  # (n_rows, n_places); infinite where an amount is not open

    def price(self, before: np.ndarray, after: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self.table[sources, np.ceil(after).astype(int).clip(0, self.table.shape[1] - 1)]

    def reach(
        self, before: np.ndarray, end: np.ndarray, amount: np.ndarray, sources: np.ndarray
    ) -> np.ndarray:
        """The last place that is affordable, even if one before it is not."""
        low, high = np.zeros(len(sources), int), np.full(len(sources), self.table.shape[1] - 1)
        while (low < high).any():
            middle = (low + high + 1) // 2
            is_affordable = self._least_from[sources, middle] <= amount
            low, high = (
                np.where(is_affordable, middle, low),
                np.where(is_affordable, high, np.maximum(middle - 1, low)),
            )
        return np.minimum(low, end)

    @cached_property
    def _least_from(self) -> np.ndarray:
        return np.minimum.accumulate(self.table[:, ::-1], axis=1)[:, ::-1]


class BoundActions:
    """The actions, for some rows. `amounts` are (n_candidates, n_actions); 0 is not taken."""

    def __init__(self, actions: list[Action], rows: RuleRows, cost: Cost | None) -> None:
        self.actions = actions
        self.amounts = [action._choices for action in actions]  # by place; the first is 0
        self._rows = rows
        self._cost = cost
        self.slopes = [self._of_rows(action._per_row.slopes) for action in actions]
        self.values = [self._of_rows(action._per_row.values) for action in actions]
        # Missing cells and codes stay as they are.
        self._stays = np.isnan(rows.origin)
        for j in rows.facts.codes:
            self._stays[:, j] |= rows.facts.is_code(rows.origin, j)
        self.rivals = [
            (first, second)
            for first, second in combinations(range(len(actions)), 2)
            if self.values[first].keys() & self.values[second].keys()
        ]

    def _of_rows(self, by_feature: Mapping[int, Any]) -> dict[int, Any]:
        """These rows' part, with NaN for anything that is not finite. Text stays as it is."""
        own = {j: self._rows.table.of_rows(value) for j, value in by_feature.items()}
        return {
            j: value if isinstance(value, str) else np.where(np.isfinite(value), value, np.nan)
            for j, value in own.items()
        }

    def _value_set(self, k: int, j: int, amount: np.ndarray, sources: np.ndarray) -> np.ndarray:
        value = self.values[k][j]
        if isinstance(value, str):
            return self.actions[k]._evaluated(value, self._rows.table, sources, amount)
        return value[sources]

    def features_of(self, k: int) -> list[int]:
        return sorted(self.slopes[k] | self.values[k])

    def applied(self, own: np.ndarray, amounts: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The cells once the actions are taken, on top of the person's `own` changes of columns."""
        cells = own.copy()
        for j in np.flatnonzero(self._rows.facts.acted).tolist():
            cells[:, j] = self._moved(j, own[:, j], dict(enumerate(amounts.T)), sources)
        return cells

    def _moved(
        self, j: int, start: np.ndarray, amounts: dict[int, np.ndarray], sources: np.ndarray
    ) -> np.ndarray:
        """One feature's cells. Values are set first, and shifts are then added."""
        cells = start
        for k, amount in amounts.items():
            if j in self.values[k]:
                cells = np.where(amount > 0, self._value_set(k, j, amount, sources), cells)
        for k, amount in amounts.items():
            if j in self.slopes[k]:
                cells = np.where(amount > 0, cells + amount * self.slopes[k][j][sources], cells)
        has_moved = changed_cells(cells, start) & ~self._stays[sources, j]
        return np.where(has_moved, self._rows.as_held(cells, j), start)

    def alone(self, k: int, j: int, amount: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """One feature's cells after this action and nothing else."""
        return self._moved(j, self._rows.origin[sources, j], {k: amount}, sources)

    def n_open(self, k: int) -> np.ndarray:
        """By row, how many of this action's amounts are open, whatever they lead to."""
        return np.searchsorted(self.amounts[k][1:], self._limit(k), "right") * self._is_for(k)

    def _limit(self, k: int) -> np.ndarray:
        limit = self._rows.table.of_rows(self.actions[k]._per_row.limit)
        return np.nan_to_num(limit, nan=0, posinf=np.inf) * _LIMIT_SLACK

    def _is_for(self, k: int) -> np.ndarray:
        """The rows that may take this action at all."""
        is_open = self._rows.table.of_rows(self.actions[k]._per_row.is_open).copy()
        for j, numbers in [*self.slopes[k].items(), *self.values[k].items()]:
            if not isinstance(numbers, str):  # or else its price is infinite where it is missing
                is_open &= ~np.isnan(numbers) | self._stays[:, j]
        for j, slopes in self.slopes[k].items():
            # Nobody knows whether there is enough to take.
            if self._rows.facts.is_never_negative(j):
                is_open &= ~(self._stays[:, j] & (slopes < 0))
        return is_open

    def is_open(self, k: int, amount: np.ndarray, sources: np.ndarray) -> np.ndarray:
        largest = self.amounts[k][self.n_open(k)]
        return (amount <= largest[sources]) & np.isin(amount, self.amounts[k])

    def prices(self, k: int) -> AmountPrices:
        n_rows, n_places = len(self._rows.origin), len(self.amounts[k])
        table = np.full((n_rows, n_places), np.inf)
        sources, places = true_cells(np.arange(n_places) <= self.n_open(k)[:, None])
        table[sources, places] = self.price(k, self.amounts[k][places], sources)
        return AmountPrices(table)

    def faults(self, amounts: np.ndarray, sources: np.ndarray) -> list[tuple[str, str, np.ndarray]]:
        """Each way of misusing an action: the action, the fault in words, and who commits it."""
        is_taken = amounts.T > 0
        faults = []
        for k, (action, amount) in enumerate(zip(self.actions, amounts.T, strict=True)):
            ways = {
                "it is not open to this row": ~self._is_for(k)[sources],
                "the amount is not on offer": ~np.isin(amount, self.amounts[k]),
                "the amount is above its limit": amount > self._limit(k)[sources],
            }
            for other in (sum(pair) - k for pair in self.rivals if k in pair):
                ways[f"it cannot be taken with {self.actions[other]._label}"] = is_taken[other]
            faults += [(action._label, fault, who & is_taken[k]) for fault, who in ways.items()]
        return faults

    def misused(self, amounts: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Which candidates misuse any action."""
        faults = self.faults(amounts, sources)
        return np.any([np.zeros(len(sources), bool), *(who for *_, who in faults)], axis=0)

    def price(self, k: int, amount: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The cost of action `k` at each amount; infinite where it cannot be worked out."""
        action = self.actions[k]
        if action.cost is None:
            prices = self._usual_price(k, amount, sources)
        elif isinstance(action.cost, str):
            prices = action._evaluated(action.cost, self._rows.table, sources, amount)
        else:
            prices = np.full(len(amount), float(action.cost))
        negative = np.flatnonzero((prices < 0) & (amount > 0))
        for at in negative[self.is_open(k, amount[negative], sources[negative])][:1]:
            raise ValueError(
                f"The action {action.name!r} has the cost {action.cost!r}, which is {prices[at]:g} "
                f"for the amount {amount[at]:g}. A cost is never negative."
            )
        for j in self.values[k]:
            is_unknown = np.isnan(self._value_set(k, j, amount, sources))
            prices[is_unknown & ~self._stays[sources, j]] = np.nan
        return np.where(amount == 0, 0, np.where(np.isnan(prices), np.inf, prices))

    def _usual_price(self, k: int, amount: np.ndarray, sources: np.ndarray) -> np.ndarray:
        assert self._cost is not None
        prices = np.zeros(len(amount))
        for j in self.features_of(k):
            cells = self.alone(k, j, amount, sources)
            at = np.flatnonzero(changed_cells(cells, self._rows.origin[sources, j]))
            prices[at] += self._cost.of_cells(sources[at], np.full(len(at), j), cells[at])
        return prices

    def nearest_amounts(self, cells: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """For each action alone, the amount that comes nearest to these cells, by least squares."""
        origin = self._rows.origin[sources]
        features = self._rows.facts.schema.features
        amounts = np.zeros((len(cells), len(self.actions)))
        for k, action in enumerate(self.actions):
            pull = np.zeros(len(cells))
            weight = np.zeros(len(cells))
            for j in self.features_of(k):
                most = np.full(len(cells), action._choices[-1])
                furthest = self.alone(k, j, most, sources)
                moves = 1.0 * changed_cells(furthest, origin[:, j])
                wanted = 1.0 * (cells[:, j] == furthest)
                if features[j].is_number:
                    moves = np.nan_to_num(furthest - origin[:, j]) / features[j].scale
                    wanted = np.nan_to_num(cells[:, j] - origin[:, j]) / features[j].scale
                pull += moves * wanted
                weight += moves**2
            amounts[:, k] = action._choices[-1] * pull / np.where(weight > 0, weight, 1)
        return amounts
