"""The rules for some rows, as one problem of choices, definitions and conditions.

A solver works on *plans*. A plan has a column for each feature, with the person's own change of it,
and then one for each action, with the place of an amount among that action's amounts. So to a
solver an action is one more whole number, with a cost of its own. The *outcome* of a plan is the
changed row, once the actions are taken and all else has followed.

The user's own functions need frames, which are slow to build. So a candidate passes in two steps.
`repair` runs only the compiled program, for every candidate that a search thinks of. `finish` calls
the functions too, only for those that are about to be scored.

With the features (debt, income) and one action, whose amounts are 500 and 1,000:

    plan = [[5000, 20000, 2]]               # no change of a column, and the second amount
    rules.outcomes(plan, sources)           # [[4000, 20000]], by the compiled program
    rules.amounts(plan)                     # [[5000, 20000, 1000]]
    rules.play(rules.amounts(plan), sources)  # the same outcome in NumPy, stage by stage
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._core.cost import Cost
from .._core.counting import AS_EXPECTED
from .._core.features import Feature, same_cells
from .._core.limits import Limits
from .._core.program import UNKNOWN, LoweredRules
from .._core.repair import repair
from .._tables.table import Table
from .actions import BoundActions
from .cell_limits import LimitsBuilder
from .definitions import Stage, Way
from .invariant import Invariant
from .lowered import lower
from .rows import RuleRows
from .rule import Rule
from .ruleset import RuleSet
from .story import Story, play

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
        for rule in sorted(ruleset.rules, key=lambda rule: rule._narrows_last):
            rule._narrow(bounds)
        self.facts = facts = ruleset.facts
        self.table = table
        self.origin = table.origin
        self.rows = RuleRows(bounds)
        self.actions = BoundActions(ruleset.offers, ruleset.definitions, self.rows, cell_cost)
        self.features = facts.schema.features + tuple(
            Feature(name, (), "number", maximum=len(amounts) - 1, scale=len(amounts) / 2)
            for name, amounts in zip(facts.action_names, self.actions.amounts, strict=True)
        )
        self.definitions = ruleset.definitions
        self._ruleset = ruleset
        self._invariants = invariants
        self._cell_cost = cell_cost
        self.cell_limits = bounds.build()
        if cell_cost is not None:
            self.cell_limits = cell_cost.without_forbidden(self.cell_limits)

    @cached_property
    def limits(self) -> Limits:
        """The limits on plans: on the person's own changes, and on the places of the amounts."""
        limits = self.cell_limits
        if not self.actions.amounts:
            return limits
        may_act = self.rows.bounds.may_act
        n_open = [self.actions.n_open(k) for k in range(len(self.actions.amounts))]
        more = ((0, 0), (0, len(n_open)))
        return Limits(
            origin=np.pad(limits.origin, more),
            low=np.pad(np.where(may_act, limits.low, 1), more),
            high=np.column_stack([np.where(may_act, limits.high, 0), *n_open]),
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
        return lower(self._ruleset, self._invariants, self.rows, self.actions, self.limits)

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
        return self.rows.safe(outcomes, sources), feasible

    def outcomes(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The changed rows. Without the columns of the actions, `plans` take none."""
        if not self.definitions:
            return plans
        plans = np.pad(plans, ((0, 0), (0, len(self.features) - plans.shape[1])))
        return self.rows.safe(self._followed(self._inputs(plans), sources), sources)

    def play(
        self,
        amounts: np.ndarray,
        sources: np.ndarray,
        first_stage: Stage = Stage.STEP,
        story: int = AS_EXPECTED,
    ) -> Story:
        """What happens under plans that hold amounts, whether or not the rules allow them."""
        definitions = [
            each.in_story(story) for each in self.definitions if each.stage >= first_stage
        ]
        moment = self.rows.moment(sources, dict(enumerate(amounts.T)) if definitions else {})
        return Story(self.origin[sources], amounts, list(play(definitions, moment)))

    def outcomes_in(
        self, plans: np.ndarray, sources: np.ndarray, story: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The changed rows with weaker or stronger effects, and which pass the knock-outs then."""
        played = self.play(self.amounts(plans), sources, story=story)
        outcomes = self.rows.storable(played.final)
        passes = np.ones(len(sources), bool)
        for rule in (rule for rule in self._ruleset.rules if rule._is_knock_out and len(sources)):
            passes &= self.obeys_rule(rule, outcomes, played, sources)
        return outcomes, passes

    def with_consequences(self, cells: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Rows with other cells, and what follows from those at once. Nobody acts or waits.

        An effect that has another cell keeps it, as that is its final value already.
        """
        if not any(each.stage is Stage.CONSEQUENCE for each in self.definitions):
            return cells
        plans = np.pad(cells, ((0, 0), (0, len(self.actions.amounts))))
        followed = self.rows.storable(self.play(plans, sources, Stage.CONSEQUENCE).final)
        is_given = self.facts.each("is_effect") & ~same_cells(cells, self.origin[sources])
        return np.where(is_given, cells, followed)

    def choices_behind(self, j: int) -> list[int]:
        """The places in a plan whose value may move feature `j`. A function may read any."""
        if self.lowered.calls and any(
            d.stage is Stage.CONSEQUENCE for d in self.facts[j].definitions
        ):
            return list(range(len(self.features)))
        return self.lowered.feeds.get(j, [j])

    def nearest(self, cells: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Plans that come near to given cells, such as the generator's draws."""
        if not self.actions.amounts:
            return cells
        wanted = zip(
            self.actions.nearest_amounts(cells, sources).T, self.actions.amounts, strict=True
        )
        places = [np.rint(np.interp(amount, own, np.arange(len(own)))) for amount, own in wanted]
        own = np.where(self.facts.each("is_stepped"), self.origin[sources], cells)
        return self.limits.snap(np.column_stack([own, *places]), sources)

    def confirms(
        self, outcomes: np.ndarray, plans: np.ndarray, story: Story, sources: np.ndarray
    ) -> np.ndarray:
        """The last check: whether finished rows come from these plans, and obey every rule.

        It uses the plans' `story` and each rule's own `_check`, and nothing of the program.
        """
        obeys = same_cells(self.limits.snap(plans, sources), plans).all(1)
        obeys &= story.is_possible & ~self.actions.misused(story.amounts, sources)
        return (
            obeys & self.is_as_told(outcomes, story).all(1) & self.obeys(outcomes, story, sources)
        )

    def obeys(self, outcomes: np.ndarray, story: Story, sources: np.ndarray) -> np.ndarray:
        """Whether finished rows are within the bounds, and pass each rule's `_check`."""
        obeys: Any = self.rows.bounds.contains(outcomes, sources)[:, self.facts.defined].all(1)
        obeys &= self.rows.bounds.allows_own_moves(story.after(Stage.STEP), sources)
        for rule in self._ruleset.rules:
            obeys &= self.obeys_rule(rule, outcomes, story, sources)
        return obeys

    def is_as_told(self, outcomes: np.ndarray, story: Story) -> np.ndarray:
        """Which cells of finished rows are those at the end of the story."""
        is_same = same_cells(outcomes, story.final)
        for j in self.facts.defined:
            is_same[:, j] = self.rows.is_close(outcomes[:, j], story.final[:, j], j)
        return is_same

    def obeys_rule(
        self, rule: Rule, outcomes: np.ndarray, story: Story, sources: np.ndarray
    ) -> Any:
        """One rule's `_check` of finished rows."""
        if rule._concerns_actions:
            return rule._check(self.rows, story.plans, sources)
        if rule._limits_own_move:
            outcomes = np.where(
                self.facts.each("limits_own_move"), story.after(Stage.STEP), outcomes
            )
        return rule._check(self.rows, np.hstack([outcomes, story.amounts]), sources)

    def refuse_positions(self) -> None:
        """Raise if a user's function gives other results when the candidates are reordered."""
        functions = [rule for rule in self._ruleset.rules if rule._calls_function]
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
        for rule in functions:
            rule._refuse_positions(self.rows, values, sources)

    def _inputs(self, plans: np.ndarray) -> np.ndarray:
        """The program's inputs, with no function called yet."""
        unknown = np.full((len(plans), len(self.lowered.calls)), UNKNOWN)
        return np.hstack([self.amounts(plans), unknown])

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
        for k, ((formula, feature), nodes) in enumerate(lowered.calls, len(self.features)):
            so_far = lowered.cells_at(inputs, sources, nodes)
            inputs[:, k] = formula.value(
                self.rows.moment(sources, dict(enumerate(so_far.T))), feature
            )
        outcomes = lowered.cells_at(inputs, sources, lowered.program.cells)
        self.refuse_fractions(outcomes)
        return outcomes

    def refuse_fractions(self, outcomes: np.ndarray) -> None:
        """A recomputed number is not rounded, and so may not fit a column of integers."""
        for definition in self.definitions:
            j = definition.feature
            if definition.way is Way.RECOMPUTE and self.rows.untouched_from.storage[j].kind != "f":
                for number in outcomes[outcomes[:, j] % 1 > 0, j][:1]:
                    raise ValueError(
                        f"{definition.rule!r} returned {number}, but the column holds integers. "
                        "Round in the function, or make the column float."
                    )
