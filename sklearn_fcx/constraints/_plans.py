"""The space that the solvers search where there are actions.

A *plan* is a candidate with one more column for each action. That column holds the place of an
amount among the action's choices, and 0 where it is not taken. To a solver it is one more whole
number with a cost of its own, so actions need no engine of their own. The first columns hold the
person's own changes of the columns that `Mutable` names.

`Plans` turns a plan into cells, and leaves all other rules to `BoundRules`.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.cost import CellCost, Cost
from .._core.features import Feature
from .._core.limits import Limits
from .._core.relations import Relation
from ._bound_actions import BoundActions
from ._bound_rules import BoundRules


@dataclass(frozen=True)
class _ChoicePrices(CellCost):
    table: np.ndarray  # (n_rows, n_choices); infinite where a choice is not open

    def price(self, before: np.ndarray, after: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self.table[sources, np.ceil(after).astype(int).clip(0, self.table.shape[1] - 1)]

    def reach(
        self, before: np.ndarray, end: np.ndarray, amount: np.ndarray, sources: np.ndarray
    ) -> np.ndarray:
        """The last choice that is affordable, even if one before it is not."""
        least_from_here = np.minimum.accumulate(self.table[:, ::-1], axis=1)[:, ::-1]
        n_affordable = (least_from_here[sources] <= amount[:, None]).sum(1)
        return np.minimum(n_affordable - 1, end)


class Plans:
    """The rules for plans. It has the methods of `BoundRules`, so solvers treat both alike."""

    has_consequences = True

    def __init__(self, rules: BoundRules, cell_cost: Cost) -> None:
        self.bound = BoundActions(rules.actions_given, rules.rows, cell_cost)
        self.max_changes = rules.max_changes
        self._rules = rules
        self._n_cells = rules.origin.shape[1]
        self._choices = [action._choices for action in self.bound.actions]
        self.prices = [self._prices(k) for k in range(len(self._choices))]
        self.limits = self._limits()
        self.features = rules.facts.schema.features + tuple(
            Feature(action.name, (), "number", maximum=len(choices) - 1, scale=len(choices) / 2)
            for action, choices in zip(self.bound.actions, self._choices, strict=True)
        )
        self.cost = cell_cost.widened(self.features, list(map(_ChoicePrices, self.prices)))

    def _prices(self, k: int) -> np.ndarray:
        n_rows = len(self._rules.origin)
        choices = self._choices[k]
        sources = np.repeat(np.arange(n_rows), len(choices))
        amount = np.tile(choices, n_rows)
        is_open = self.bound.is_open(k, amount, sources) | (amount == 0)
        prices = np.where(is_open, self.bound.price(k, amount, sources), np.inf)
        return prices.reshape(n_rows, len(choices))

    def _limits(self) -> Limits:
        """The limits on plans. Unlike actions, own changes keep a number in its training range."""
        rules = self._rules
        limits = rules.limits
        acted = np.flatnonzero(rules.facts.acted)
        low = limits.low.copy()
        high = limits.high.copy()
        for j in acted[limits.is_number[acted]]:
            least, most = rules.facts.ranges[j]
            origin = rules.origin[:, j]
            low[:, j] = np.fmax(low[:, j], limits.grid.at_least(np.fmin(least, origin), j))
            high[:, j] = np.fmin(high[:, j], limits.grid.at_most(np.fmax(most, origin), j))
        low[~rules.may_act] = 1
        high[~rules.may_act] = 0

        last_open = [
            (np.isfinite(table) * np.arange(table.shape[1])).max(1) for table in self.prices
        ]
        nothing = np.zeros((len(low), len(last_open)))
        return Limits(
            origin=np.hstack([limits.origin, nothing]),
            low=np.hstack([low, nothing]),
            high=np.column_stack([high, *last_open]),
            allowed=limits.allowed,
            level_start=np.pad(limits.level_start, (0, len(last_open)), "edge"),
            is_number=np.pad(limits.is_number, (0, len(last_open)), constant_values=True),
            grid=limits.grid.widened(len(last_open)),
            exact=limits.exact,
        )

    def amounts(self, plans: np.ndarray) -> np.ndarray:
        places = plans[:, self._n_cells :].astype(int)
        return np.column_stack([own[at] for own, at in zip(self._choices, places.T, strict=True)])

    def cells(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """What plans do to the row, before anything follows."""
        return self.bound.applied(plans[:, : self._n_cells], self.amounts(plans), sources)

    def nearest(self, cells: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Plans that come near to given cells, such as the generator's draws."""
        wanted = self.bound.nearest_amounts(cells, sources)
        places = [
            np.rint(np.interp(amount, choices, np.arange(len(choices))))
            for amount, choices in zip(wanted.T, self._choices, strict=True)
        ]
        own = np.where(self._rules.facts.acted, self._rules.origin[sources], cells)
        return self.limits.snap(np.column_stack([own, *places]), sources)

    def relations(self) -> tuple[list[Relation], bool]:
        return [], False

    def equations(self) -> None:
        return None

    def repair(self, plans: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bring plans within the limits. The other rules mend only plans that take no action."""
        plans = self.limits.snap(plans, sources)
        at = np.flatnonzero(~plans[:, self._n_cells :].any(1))
        if len(at) and self.limits.free[:, : self._n_cells].any():
            own, _ = self._rules.repair(plans[at, : self._n_cells], sources[at])
            plans[at, : self._n_cells] = own
            plans[at] = self.limits.snap(plans[at], sources[at])
        return plans, self.may_be_taken(plans, sources)

    def may_be_taken(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        places = plans[:, self._n_cells :].astype(int)
        may = np.ones(len(plans), bool)
        for table, at in zip(self.prices, places.T, strict=True):
            may &= np.isfinite(table[sources, at])
        for first, second in self.bound.rivals:
            may &= (places[:, first] == 0) | (places[:, second] == 0)
        return may

    def outcomes(self, plans: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._rules.outcomes(self.cells(plans, sources), sources)

    def finish(
        self, plans: np.ndarray, sources: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        cells = self.cells(plans, sources)
        outcomes, feasible = self._rules.judged(cells, plans, sources)
        return plans, outcomes, feasible & self.may_be_taken(plans, sources)

    def shortfall(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self._rules.shortfall(outcomes, sources)

    def complete(self, plans: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, outcomes, feasible = self.finish(plans, sources)
        return outcomes, feasible & (self.shortfall(outcomes, sources) == 0)

    def confirmed(
        self, outcomes: np.ndarray, plans: np.ndarray, sources: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The plans, and whether each one obeys every rule and gives just this finished row."""
        plans = self.limits.snap(plans, sources)
        expected, feasible = self.complete(plans, sources)
        return plans, feasible & np.isclose(outcomes, expected, 0, 0, equal_nan=True).all(1)

    def as_shown(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The outcomes of plans, with a further column for the amount of each action."""
        return np.hstack([self.outcomes(plans, sources)[0], self.amounts(plans)])
