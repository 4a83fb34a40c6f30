"""Actions bound to particular rows: which amounts are open to each row, and what they cost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from .._core.arrays import true_cells
from .._core.cost import CellCost, Cost
from .._core.features import changed_cells
from .._expressions.action_text import AMOUNT
from .._expressions.evaluating import Evaluator
from .._expressions.tree import NUMBER
from .definitions import Definition, Way
from .formulas import Given, WeightedSum
from .rows import RuleRows
from .story import Move, play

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


@dataclass(frozen=True, kw_only=True)
class Offer:
    """The terms of one action.

    Arrays are over the rows of a call. Its definitions say what it does.
    """

    name: str
    label: str
    amounts: np.ndarray  # rising; the first is 0, which is not to take the action
    limit: np.ndarray  # NaN where it is unknown
    is_open: np.ndarray
    cost: float | str | None


class BoundActions:
    """The actions, for some rows. `amounts` are (n_candidates, n_actions); 0 is not taken."""

    def __init__(
        self,
        offers: list[Offer],
        definitions: Sequence[Definition],
        rows: RuleRows,
        cost: Cost | None,
    ) -> None:
        self.offers = offers
        self.amounts = [offer.amounts for offer in offers]
        self._rows = rows
        self._cost = cost
        self._first = rows.origin.shape[1]  # the place of the first action in a plan
        self._steps = [
            [each for each in definitions if each.action == self._first + k]
            for k in range(len(offers))
        ]
        columns_set = [{d.feature for d in own if d.way is Way.SET} for own in self._steps]
        self.rivals = [
            (first, second)
            for first, second in combinations(range(len(offers)), 2)
            if columns_set[first] & columns_set[second]
        ]

    def alone(self, k: int, amount: np.ndarray, sources: np.ndarray) -> dict[int, Move]:
        """By feature, what this action makes of the rows if nothing else is done."""
        moment = self._rows.moment(sources, {self._first + k: amount})
        return {move.definition.feature: move for move in play(self._steps[k], moment)}

    def n_open(self, k: int) -> np.ndarray:
        """By row, how many of this action's amounts are open, whatever they lead to."""
        return np.searchsorted(self.amounts[k][1:], self._limit(k), "right") * self._is_for(k)

    def _limit(self, k: int) -> np.ndarray:
        limit = self._rows.table.of_rows(self.offers[k].limit)
        return np.nan_to_num(limit, nan=0, posinf=np.inf) * _LIMIT_SLACK

    def _is_for(self, k: int) -> np.ndarray:
        """The rows that may take this action at all."""
        rows = self._rows
        is_open = rows.table.of_rows(self.offers[k].is_open).copy()
        for definition in self._steps[k]:
            j = definition.feature
            is_unknown = rows.facts.is_unknown(rows.origin, j)
            if isinstance(definition.formula, WeightedSum):
                slope = rows.table.of_rows(*definition.formula.slopes.values())
                is_open &= ~np.isnan(slope) | is_unknown
                # Nobody knows whether there is enough to take.
                is_open &= ~(is_unknown & (slope < 0) & rows.facts[j].is_never_negative)
            elif isinstance(definition.formula, Given):
                is_open &= ~np.isnan(rows.table.of_rows(definition.formula.cells)) | is_unknown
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
        for k, (offer, amount) in enumerate(zip(self.offers, amounts.T, strict=True)):
            ways = {
                "it is not open to this row": ~self._is_for(k)[sources],
                "the amount is not on offer": ~np.isin(amount, self.amounts[k]),
                "the amount is above its limit": amount > self._limit(k)[sources],
            }
            for other in (sum(pair) - k for pair in self.rivals if k in pair):
                ways[f"it cannot be taken with {self.offers[other].label}"] = is_taken[other]
            faults += [(offer.label, fault, who & is_taken[k]) for fault, who in ways.items()]
        return faults

    def misused(self, amounts: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Which candidates misuse any action."""
        faults = self.faults(amounts, sources)
        return np.any([np.zeros(len(sources), bool), *(who for *_, who in faults)], axis=0)

    def price(self, k: int, amount: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The cost of action `k` at each amount; infinite where it cannot be worked out."""
        offer = self.offers[k]
        reads_row = any(each.way is Way.SET and each.reads_known for each in self._steps[k])
        moves = self.alone(k, amount, sources) if reads_row or offer.cost is None else {}
        if offer.cost is None:
            prices = self._usual_price(moves, sources)
        elif isinstance(offer.cost, str):
            extra = dict.fromkeys([AMOUNT, offer.name], lambda: amount)
            prices = Evaluator(offer.cost, self._rows.table, None, sources, extra).result(NUMBER)
        else:
            prices = np.full(len(amount), float(offer.cost))
        negative = np.flatnonzero((prices < 0) & (amount > 0))
        for at in negative[self.is_open(k, amount[negative], sources[negative])][:1]:
            raise ValueError(
                f"The action {offer.name!r} has the cost {offer.cost!r}, which is {prices[at]:g} "
                f"for the amount {amount[at]:g}. A cost is never negative."
            )
        for move in moves.values():
            prices[~move.is_possible] = np.nan
        return np.where(amount == 0, 0, np.where(np.isnan(prices), np.inf, prices))

    def _usual_price(self, moves: dict[int, Move], sources: np.ndarray) -> np.ndarray:
        assert self._cost is not None
        prices = np.zeros(len(sources))
        for j, move in moves.items():
            at = np.flatnonzero(changed_cells(move.cells, self._rows.origin[sources, j]))
            prices[at] += self._cost.of_cells(sources[at], np.full(len(at), j), move.cells[at])
        return prices

    def nearest_amounts(self, cells: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """For each action alone, the amount that comes nearest to these cells, by least squares."""
        origin = self._rows.origin[sources]
        features = self._rows.facts.schema.features
        amounts = np.zeros((len(cells), len(self.offers)))
        for k, offer in enumerate(self.offers):
            pull = np.zeros(len(cells))
            weight = np.zeros(len(cells))
            for j, move in self.alone(k, np.full(len(cells), offer.amounts[-1]), sources).items():
                furthest = move.cells
                moves = 1.0 * changed_cells(furthest, origin[:, j])
                wanted = 1.0 * (cells[:, j] == furthest)
                if features[j].is_number:
                    moves = np.nan_to_num(furthest - origin[:, j]) / features[j].scale
                    wanted = np.nan_to_num(cells[:, j] - origin[:, j]) / features[j].scale
                pull += moves * wanted
                weight += moves**2
            amounts[:, k] = offer.amounts[-1] * pull / np.where(weight > 0, weight, 1)
        return amounts
