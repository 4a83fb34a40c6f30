"""Rules bound to particular rows: what a solver repairs and checks its candidates with.

The user's own functions need frames, which are slow to build. So repair comes in two steps.
`repair` does all that works on the matrix alone, for every candidate that a search thinks of.
`finish` does the rest, only for those that are about to be scored.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._core.cost import Cost
from .._core.features import changed_cells
from .._core.relations import Equation, Relation
from .._tables.table import Table
from ._action import bound_by_reach
from ._cell_limits import LimitsBuilder
from ._equations import Equations
from ._functions import Derived
from ._rows import RuleRows
from ._rule import Rule
from ._ruleset import RuleSet

_PASSES = 4  # one repair can undo another
_PASSES_WITH_CODE = 2  # each calls the user's functions again
_TRIAL_CANDIDATES = 200


class BoundRules:
    def __init__(self, ruleset: RuleSet, table: Table, cost: Cost | None = None) -> None:
        """With `cost`, the limits also leave out the moves that it forbids."""
        builder = LimitsBuilder(ruleset.facts, table)
        self.actions_given = ruleset.actions
        bound_by_reach(builder, self.actions_given)
        for rule in sorted(ruleset.rules, key=lambda rule: rule._narrows_last):
            rule._narrow(builder)
        self.facts = ruleset.facts
        self.features = table.schema.features
        self.table = table
        self.origin = table.origin
        self.max_changes = self.facts.max_changes
        self.may_act = builder.may_act
        self.rows = RuleRows(builder)
        self._equations = Equations(self.rows)
        self.limits = self._equations.action_limits(builder.may_act)
        if cost is not None:
            self.limits = cost.without_forbidden(self.limits)

        self._derived = [rule for rule in ruleset.rules if isinstance(rule, Derived)]
        self._knock_outs = [rule for rule in ruleset.rules if rule._is_knock_out]
        self._with_code = [rule for rule in ruleset.rules if rule._runs_code]
        apart = [*self._derived, *self._knock_outs]
        self._custom = [rule for rule in self._with_code if not any(rule is r for r in apart)]
        self.has_consequences = bool(self._derived or self.facts.links)
        causes = [link.cause for links in self.facts.links.values() for link in links]
        self._has_derived_cause = bool(self.facts.derived[causes].any())
        if self._has_derived_cause:  # then no bound on an effect's own action is sure
            self.limits = replace(self.limits, exact=np.zeros(len(table), bool))

        self._between: list[Rule] = []
        self._on_matrix: list[Rule] = []  # those of `_between` that read nothing derived
        for rule, reads_derived in zip(ruleset.rules, ruleset.reads_derived, strict=True):
            if rule._has_check and not rule._runs_code and not rule._is_knock_out:
                self._between.append(rule)
                if not reads_derived and not self._has_derived_cause:
                    self._on_matrix.append(rule)

    def relations(self) -> tuple[list[Relation], bool]:
        """The rules that can be stated as sums of changes, and whether no other rule is left.

        Limits on single cells and `max_changes` do not count, as every solver knows them.
        """
        if self._derived:
            return [], False
        rules = [rule for rule in self._between if not rule._is_in_facts(self.facts)]
        stated = [rule._relations(self.rows) for rule in [*rules, *self._knock_outs]]
        relations = [relation for some in stated for relation in some or []]
        return relations, None not in stated and not self._custom

    def equations(self) -> list[Equation] | None:
        """The `Follows` rules; None if something is `Derived`, which no solver can read."""
        if self._derived:
            return None
        return [
            Equation(
                j,
                tuple(link.term() for link in links),
                *self.rows.bounds(j),
                applies=~self.facts.is_unknown(self.origin, j),
            )
            for j, links in self.facts.links.items()
        ]

    def repair(self, actions: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mend actions, and say which then obey the rules that need none of the user's code."""
        actions = self.limits.snap(actions, sources)
        feasible = np.ones(len(actions), bool)
        equations = self._equations
        if self._has_derived_cause or not (self._on_matrix or equations.effects):
            return actions, feasible
        at = np.arange(len(actions))
        for attempt in range(_PASSES + 1):
            outcomes = equations.follow(actions[at], sources[at])
            obeys = self._obeys(self._on_matrix, actions[at], outcomes, sources[at])
            feasible[at] = obeys & equations.inside(outcomes, sources[at])
            outcomes = outcomes[~feasible[at]]
            at = at[~feasible[at]]
            if not len(at) or attempt == _PASSES:
                break
            actions[at] = self._mended(self._on_matrix, actions[at], outcomes, sources[at])
            if equations.effects:
                pulled = equations.pulled_inside(actions[at], sources[at], self.limits, attempt > 0)
                actions[at] = self.limits.snap(pulled, sources[at])
        return actions, feasible

    def finish(
        self, actions: np.ndarray, sources: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Repaired actions, their outcomes, and which obey every rule but the knock-out ones."""
        outcomes, storable = self.outcomes(actions, sources)
        feasible = storable.copy()
        if self._derived:
            actions = actions.copy()
            feasible &= self._obeys(self._between, actions, outcomes, sources)
            for _ in range(_PASSES_WITH_CODE):
                at = np.flatnonzero(~feasible)
                if not len(at):
                    break
                mended = self._mended(self._between, actions[at], outcomes[at], sources[at])
                actions[at] = self._halved(mended, sources[at], where=~storable[at])
                outcomes[at], storable[at] = self.outcomes(actions[at], sources[at])
                obeys = self._obeys(self._between, actions[at], outcomes[at], sources[at])
                feasible[at] = storable[at] & obeys
        return actions, outcomes, self._passes_custom(outcomes, sources, feasible)

    def complete(self, actions: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes of actions that are within the limits, and which obey every rule."""
        outcomes, feasible = self.judged(actions, actions, sources)
        return outcomes, feasible & (self.shortfall(outcomes, sources) == 0)

    def judged(
        self, cells: np.ndarray, plans: np.ndarray, sources: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes of `cells`, and which obey all but the knock-out rules.

        `plans` are the person's own changes and amounts of actions, which led to `cells`.
        """
        outcomes, feasible = self.outcomes(cells, sources)
        for j in np.flatnonzero(self.facts.acted).tolist():
            feasible &= self.rows.inside(outcomes[:, j], sources, j)
        feasible &= self._obeys(self._between, plans, outcomes, sources)
        return outcomes, self._passes_custom(outcomes, sources, feasible)

    def shortfall(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """How far each outcome is from passing the knock-out rules; 0 if it does."""
        parts = (rule._shortfall(self.rows, outcomes, sources) for rule in self._knock_outs)
        return sum(parts, np.zeros(len(sources)))

    def outcomes(self, actions: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Apply `Follows` and `Derived`. Returns the outcomes, and which are within the limits."""
        if not self.has_consequences:
            return actions, np.ones(len(actions), bool)
        outcomes, inside = self._propagate(actions, sources)
        if self._has_derived_cause:
            first = outcomes
            outcomes, inside = self._propagate(
                np.where(self.facts.derived, first, actions), sources
            )
            # If a derived cause has moved again, it depends on its own effect.
            causes = [link.cause for links in self.facts.links.values() for link in links]
            moved_again = changed_cells(outcomes, first) & self.facts.derived
            inside &= ~moved_again[:, causes].any(1)
        return outcomes, inside

    def _propagate(self, actions: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outcomes = self._equations.follow(actions, sources).copy()
        inside = np.ones(len(sources), bool)
        for j in self._equations.effects:
            inside &= self.rows.keep_inside(outcomes, sources, j)
        for rule in self._derived:
            inside &= rule._recompute(self.rows, outcomes, sources)
            inside &= self.rows.keep_inside(
                outcomes, sources, self.facts.column(rule.feature).index
            )
        return outcomes, inside

    def actions(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Undo `Follows` and `Derived` in finished rows, which leaves the person's own changes."""
        own = self._equations.own_part(outcomes, sources)
        return np.where(self.facts.derived, self.origin[sources], own)

    def check(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Whether finished rows are on the grid and obey every rule."""
        permitted = self.limits.snap(self.actions(outcomes, sources), sources)
        expected, feasible = self.complete(permitted, sources)
        return feasible & np.isclose(outcomes, expected, 0, 0, equal_nan=True).all(1)

    def confirmed(
        self, outcomes: np.ndarray, plans: np.ndarray, sources: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The actions behind finished rows, and which obey every rule. `plans` is for `Plans`."""
        return self.actions(outcomes, sources), self.check(outcomes, sources)

    def cells(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return plans

    def nearest(self, cells: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return cells

    def as_shown(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self.outcomes(plans, sources)[0]

    def refuse_positions(self) -> None:
        """Raise if a user's function gives other results when the candidates are reordered."""
        if not self._with_code or not len(self.origin):
            return
        rng = np.random.default_rng(0)
        sources = np.arange(_TRIAL_CANDIDATES) % len(self.origin)
        low = self.limits.low[sources]
        anywhere = low + rng.random(low.shape) * (self.limits.high[sources] - low)
        anywhere = np.where(self.limits.is_number, anywhere, np.rint(anywhere))
        # Some candidates move one cell and some move all, as a rule may fail most large moves.
        moved = rng.random(low.shape) < rng.random((len(sources), 1))
        values = self.limits.snap(np.where(moved, anywhere, self.origin[sources]), sources)
        for rule in self._with_code:
            rule._refuse_positions(self.rows, values, sources)

    def _obeys(
        self, rules: list[Rule], actions: np.ndarray, outcomes: np.ndarray, sources: np.ndarray
    ) -> np.ndarray:
        obeys = np.ones(len(sources), bool)
        for rule in rules:
            obeys &= rule._check(
                self.rows, actions if rule._concerns_actions else outcomes, sources
            )
        return obeys

    def _mended(
        self, rules: list[Rule], actions: np.ndarray, outcomes: np.ndarray, sources: np.ndarray
    ) -> np.ndarray:
        """The actions after one pass of repairs."""
        mended = outcomes.copy()
        for rule in rules:
            if not rule._concerns_actions:
                rule._repair(self.rows, mended, sources)
        # What a repair does to a final value, it does to the action behind it.
        repaired = changed_cells(mended, outcomes) | (np.isnan(mended) != np.isnan(outcomes))
        followed = np.nan_to_num(outcomes - actions)
        actions = np.where(repaired & ~self.facts.derived, mended - followed, actions)
        for rule in rules:
            if rule._concerns_actions:
                rule._repair(self.rows, actions, sources)
        return self.limits.snap(actions, sources)

    def _halved(self, actions: np.ndarray, sources: np.ndarray, where: np.ndarray) -> np.ndarray:
        """Halve the changes of numbers, where they push another feature out of its limits."""
        halfway = (actions + self.origin[sources]) / 2
        too_far = where[:, None] & self.limits.is_number
        return self.limits.snap(np.where(too_far, halfway, actions), sources)

    def _passes_custom(
        self, outcomes: np.ndarray, sources: np.ndarray, feasible: np.ndarray
    ) -> np.ndarray:
        for rule in self._custom:
            at = np.flatnonzero(feasible)
            if len(at):
                feasible[at] = rule._check(self.rows, outcomes[at], sources[at])
        return feasible
