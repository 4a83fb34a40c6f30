"""The rules for some rows, as one problem of choices, definitions and conditions.

A solver works on *plans*. A plan has a column for each feature, with the person's own change of it,
and then one for each action, with the place of an amount among that action's amounts. So to a
solver an action is one more whole number, with a cost of its own. The *outcome* of a plan is the
changed row, once the actions are taken and all else has followed.

The user's own functions need frames, which are slow to build. So a candidate passes in two steps.
`repair` runs only the compiled program, for every candidate that a search thinks of. `finish` calls
the functions too, only for those that are about to be scored.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._core.cost import Cost
from .._core.features import Feature, same_cells
from .._core.limits import Limits
from .._core.program import UNKNOWN, LoweredRules
from .._core.repair import repair
from .._tables.table import Table
from ..constraints._action import bound_by_reach
from ..constraints._functions import Derived, FunctionRule
from ..constraints._meanwhile import Meanwhile
from .actions import BoundActions
from .cell_limits import LimitsBuilder, storable_range
from .equations import Equations
from .invariant import Invariant
from .lowered import lower
from .rows import RuleRows
from .rule import Rule
from .ruleset import RuleSet

_REPAIRS = 8  # for one candidate; one repair can undo another
_PASSES_WITH_FUNCTIONS = 2  # each calls the user's functions again
_TRIAL_CANDIDATES = 200


class BoundRules:
    def __init__(
        self,
        ruleset: RuleSet,
        table: Table,
        cell_cost: Cost | None = None,
        invariants: Sequence[Invariant] = (),
    ) -> None:
        """With `cell_cost`, the limits also leave out the moves that it forbids."""
        bounds = LimitsBuilder(ruleset.facts, table)
        bound_by_reach(bounds, ruleset.actions)
        for rule in sorted(ruleset.rules, key=lambda rule: rule._narrows_last):
            rule._narrow(bounds)
        self.facts = facts = ruleset.facts
        self.table = table
        self.origin = table.origin
        self.rows = RuleRows(bounds)
        self.actions = BoundActions(ruleset.actions, self.rows, cell_cost)
        self.features = facts.schema.features + tuple(
            Feature(action.name, (), "number", maximum=len(amounts) - 1, scale=len(amounts) / 2)
            for action, amounts in zip(ruleset.actions, self.actions.amounts, strict=True)
        )
        self.defined = [j for j in range(table.origin.shape[1]) if facts.can_follow(j)]
        self._rules = ruleset.rules
        self._invariants = invariants
        self._cutoff = ruleset.cutoff
        self._cell_cost = cell_cost
        self._equations = Equations(self.rows)
        # What a cell may become, by the person's own change or by an action.
        self.cell_limits = self._equations.own_limits()
        if cell_cost is not None:
            self.cell_limits = cell_cost.without_forbidden(self.cell_limits)

    @cached_property
    def limits(self) -> Limits:
        """The limits on plans. Unlike actions, own changes keep a number in its training range."""
        limits = self.cell_limits
        if not self.actions.amounts:
            return limits
        low, high = limits.low.copy(), limits.high.copy()
        acted: Any = np.flatnonzero(self.facts.acted & limits.is_number)
        for j in acted:
            least, most = self.facts.ranges[j]
            low[:, j] = np.fmax(
                low[:, j], limits.grid.at_least(np.fmin(least, self.origin[:, j]), j)
            )
            high[:, j] = np.fmin(
                high[:, j], limits.grid.at_most(np.fmax(most, self.origin[:, j]), j)
            )
        may_act = self.rows.bounds.may_act
        n_open = [self.actions.n_open(k) for k in range(len(self.actions.amounts))]
        more = ((0, 0), (0, len(n_open)))
        return Limits(
            origin=np.pad(limits.origin, more),
            low=np.pad(np.where(may_act, low, 1), more),
            high=np.column_stack([np.where(may_act, high, 0), *n_open]),
            allowed=limits.allowed,
            level_start=np.pad(limits.level_start, more[1], "edge"),
            is_number=np.pad(limits.is_number, more[1], constant_values=True),
            grid=limits.grid.widened(len(n_open)),
            exact=limits.exact,
        )

    @cached_property
    def cost(self) -> Cost:
        """The cost of plans. With actions, that prices each open amount for each row."""
        assert self._cell_cost is not None
        prices = [self.actions.prices(k) for k in range(len(self.actions.amounts))]
        return self._cell_cost.widened(self.features, prices) if prices else self._cell_cost

    @cached_property
    def lowered(self) -> LoweredRules:
        return lower(
            self._rules, self._invariants, self.rows, self.actions, self.limits, self._cutoff
        )

    def keeping_invariants(self, rows: np.ndarray) -> BoundRules:
        """A copy in which the invariants are conditions too, for the rows where `rows` is true."""
        lowered, _ = self.lowered.keeping_invariants(rows), self.cost  # so that the copy shares it
        keeping = copy.copy(self)
        keeping.lowered = lowered
        return keeping

    def amounts(self, plans: np.ndarray) -> np.ndarray:
        """The plans with the amount of each action in place of its place."""
        plans = plans.copy()
        for k, amounts in enumerate(self.actions.amounts, self.origin.shape[1]):
            plans[:, k] = amounts[plans[:, k].astype(int)]
        return plans

    def measure(self, amounts: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cost and the number of changes of plans that hold amounts, on offer or not."""
        assert self._cell_cost is not None
        own, amounts = np.hsplit(amounts, [self.origin.shape[1]])
        cost, n_changes = self._cell_cost.measure(own, sources)
        cost += sum(self.actions.price(k, amount, sources) for k, amount in enumerate(amounts.T))
        return cost, n_changes + (amounts > 0).sum(1)

    def repair(self, plans: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mend plans, and say which then obey the rules that need none of the user's code."""
        inputs = self._inputs(self.limits.snap(plans, sources))
        feasible = self._shortfall(inputs, sources, _REPAIRS) < np.inf
        return self._plans(inputs), feasible

    def finish(
        self, plans: np.ndarray, sources: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Repaired plans, their outcomes, and their shortfalls: 0 if they obey every rule."""
        inputs = self._inputs(plans)
        outcomes, shortfall = self._judged(inputs, sources, is_repaired=True)
        for _ in range(_PASSES_WITH_FUNCTIONS if self.lowered.calls else 0):
            at = np.flatnonzero(shortfall == np.inf)
            # With the functions' results held still, another choice may give way. Or less may do.
            mended = inputs[at]
            is_too_far = self._shortfall(mended, sources[at], _REPAIRS) == np.inf
            mended = self._plans(mended)
            halfway = (mended + self.limits.origin[sources[at]]) / 2
            plans = plans.copy()
            plans[at] = self.limits.snap(
                np.where(is_too_far[:, None] & self.limits.is_number, halfway, mended), sources[at]
            )
            mended = self._inputs(plans[at])
            outcomes[at], shortfall[at] = self._judged(mended, sources[at])
            inputs[at] = mended
        return plans, outcomes, shortfall

    def complete(self, plans: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes of plans that are within the limits, and which obey every rule."""
        outcomes, shortfall = self._judged(self._inputs(plans), sources)
        feasible = shortfall == 0
        if self.actions.amounts:  # an amount whose cost cannot be worked out is closed
            feasible &= np.isfinite(self.cost.objective(plans, sources))
        return self._safe(outcomes, sources), feasible

    def outcomes(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The changed rows. Without the columns of the actions, `plans` take none."""
        if not self.defined:
            return plans
        plans = np.pad(plans, ((0, 0), (0, len(self.features) - plans.shape[1])))
        return self.outcomes_of_amounts(self.amounts(plans), sources)

    def outcomes_of_amounts(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The changed rows, for plans that hold amounts, whether or not those are on offer."""
        return self._safe(self._followed(self._with_no_results(plans), sources), sources)

    def outcomes_past_limits(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The changed rows as they come out, even where a defined cell then breaks a rule."""
        return self._storable(self._followed(self._inputs(plans), sources))

    def as_shown(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The outcomes, with a further column for the amount of each action."""
        return np.hstack(
            [self.outcomes(plans, sources), self.amounts(plans)[:, self.origin.shape[1] :]]
        )

    def cells(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """What the person does to the row by these plans."""
        return self.acted(self.amounts(plans), sources)

    def acted(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The same, for plans that hold amounts."""
        cells, amounts = np.hsplit(plans, [self.origin.shape[1]])
        return self.actions.applied(cells, amounts, sources)

    def before_following(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The cells after plans that hold amounts, and after what happens meanwhile."""
        n_features = self.origin.shape[1]
        values = np.hstack([self.acted(plans, sources), plans[:, n_features:]])
        for rule in self._rules:
            if isinstance(rule, Meanwhile):
                j = self.facts.column(rule.feature).index
                values[:, j] = rule._happened(self.rows, values, sources)
        return values[:, :n_features]

    def own_cells(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The same, found from finished rows by undoing `Follows` and `Derived`."""
        own = self._equations.own_part(outcomes, sources)
        return np.where(self.facts.derived, self.origin[sources], own)

    def nearest(self, cells: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Plans that come near to given cells, such as the generator's draws."""
        if not self.actions.amounts:
            return cells
        wanted = zip(
            self.actions.nearest_amounts(cells, sources).T, self.actions.amounts, strict=True
        )
        places = [np.rint(np.interp(amount, own, np.arange(len(own)))) for amount, own in wanted]
        own = np.where(self.facts.acted, self.origin[sources], cells)
        return self.limits.snap(np.column_stack([own, *places]), sources)

    def confirms(self, outcomes: np.ndarray, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The last check: whether finished rows come from these plans, and obey every rule.

        It uses each rule's own `_check`, and nothing of the program that found them.
        """
        obeys = same_cells(self.limits.snap(plans, sources), plans).all(1)
        plans = self.amounts(plans)
        own, expected = self.own_cells(outcomes, sources), self.before_following(plans, sources)
        fits = same_cells(own, expected)
        for j in self.facts.links:
            fits[:, j] = self.rows.is_close(
                outcomes[:, j], outcomes[:, j] + expected[:, j] - own[:, j], j
            )
        obeys &= ~self.actions.misused(plans[:, outcomes.shape[1] :], sources)
        return obeys & fits.all(1) & self.obeys(outcomes, plans, sources)

    def obeys(self, outcomes: np.ndarray, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Whether finished rows are within the bounds, and pass each rule's `_check`."""
        obeys: Any = self.rows.bounds.contains(outcomes, sources)[:, self.defined].all(1)
        for rule in self._rules:
            obeys &= self.obeys_rule(rule, outcomes, plans, sources)
        return obeys

    def obeys_rule(
        self, rule: Rule, outcomes: np.ndarray, plans: np.ndarray, sources: np.ndarray
    ) -> Any:
        """One rule's `_check` of finished rows, whose `plans` hold amounts."""
        if rule._concerns_actions:
            return rule._check(self.rows, plans, sources)
        amounts = plans[:, outcomes.shape[1] :]
        return rule._check(self.rows, np.hstack([outcomes, amounts]), sources)

    def refuse_positions(self) -> None:
        """Raise if a user's function gives other results when the candidates are reordered."""
        calls = [(rule, None) for rule, _ in self.lowered.calls]
        functions = [
            each for each in calls + self.lowered.at_points if isinstance(each[0], FunctionRule)
        ]
        if not functions or not len(self.origin):
            return
        rng = np.random.default_rng(0)
        limits = self.cell_limits
        sources = np.arange(_TRIAL_CANDIDATES) % len(self.origin)
        low = limits.low[sources]
        anywhere = low + rng.random(low.shape) * (limits.high[sources] - low)
        anywhere = np.where(limits.is_number, anywhere, np.rint(anywhere))
        # Some candidates move one cell and some move all, as a rule may fail most large moves.
        moved = rng.random(low.shape) < rng.random((len(sources), 1))
        values = limits.snap(np.where(moved, anywhere, self.origin[sources]), sources)
        for rule, rows in functions:
            if len(
                at := np.arange(len(sources)) if rows is None else np.flatnonzero(rows[sources])
            ):
                rule._refuse_positions(self.rows, values[at], sources[at])

    def _inputs(self, plans: np.ndarray) -> np.ndarray:
        return self._with_no_results(self.amounts(plans))

    def _with_no_results(self, plans: np.ndarray) -> np.ndarray:
        """The program's inputs for plans that hold amounts, with no function called yet."""
        return np.hstack([plans, np.full((len(plans), len(self.lowered.calls)), UNKNOWN)])

    def _plans(self, inputs: np.ndarray) -> np.ndarray:
        plans = inputs[:, : len(self.features)]
        for k, amounts in enumerate(self.actions.amounts, self.origin.shape[1]):
            plans[:, k] = np.searchsorted(amounts, plans[:, k])
        return plans

    def _shortfall(self, inputs: np.ndarray, sources: np.ndarray, n_repairs: int = 0) -> np.ndarray:
        return repair(self.lowered.program, inputs, np.array(sources, np.int64), n_repairs)

    def _judged(
        self, inputs: np.ndarray, sources: np.ndarray, is_repaired: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes, and their shortfalls on knock-outs: infinite where another rule breaks."""
        outcomes = self._followed(inputs, sources)
        is_settled = is_repaired and not self.lowered.program.conditions["can_fail_unchanged"].any()
        shortfall = np.zeros(len(sources)) if is_settled else self._shortfall(inputs, sources)
        for rule, rows in self.lowered.at_points:
            at = np.flatnonzero((shortfall < np.inf) & (True if rows is None else rows[sources]))
            if len(at):
                shortfall[at] += rule._shortfall(self.rows, outcomes[at], sources[at])
        return outcomes, shortfall

    def _followed(self, inputs: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Evaluate the definitions. The results of any functions are written into `inputs`."""
        lowered = self.lowered
        for k, (rule, nodes) in enumerate(
            lowered.calls if len(sources) else (), len(self.features)
        ):
            so_far = self._safe(lowered.cells_at(inputs, sources, nodes), sources)
            inputs[:, k] = rule._result(self.rows, so_far, sources)
        outcomes = lowered.cells_at(inputs, sources, lowered.program.cells)
        for rule in self._rules:
            if isinstance(rule, Derived):
                rule._refuse_fractions(self.rows, outcomes)
        return outcomes

    def _safe(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Reset each defined cell that is out of bounds, as the user's code may be shown it.

        Rows that the user gave are only clipped to what their columns can store.
        """
        if self.rows.untouched_from is not self.table:
            return self._storable(outcomes)
        if self.defined:
            is_inside = self.rows.bounds.contains(outcomes, sources)[:, self.defined]
            cells: Any = outcomes[:, self.defined], self.origin[sources][:, self.defined]
            outcomes[:, self.defined] = np.where(is_inside, *cells)
        return outcomes

    def _storable(self, outcomes: np.ndarray) -> np.ndarray:
        for j in self.defined:
            ends = storable_range(self.rows.untouched_from.storage[j])
            outcomes[:, j] = np.clip(outcomes[:, j], *ends)
        return outcomes
