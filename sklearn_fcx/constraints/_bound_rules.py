"""Rules bound to particular rows: what a solver repairs and checks its candidates with.

The user's own functions need frames, which are slow to build. So repair comes in two steps.
`repair` does all that works on the matrix alone, for every candidate that a search thinks of.
`finish` does the rest, only for those that are about to be scored.
"""

from __future__ import annotations

import numpy as np

from .._core.cost import Cost
from .._tables.table import Table
from ._cell_limits import LimitsBuilder
from ._functions import Custom, Derived, FunctionRule
from ._rows import RuleRows
from ._rule import Rule
from ._ruleset import RuleSet

_PASSES = 4  # one repair can undo another
_TRIAL_CANDIDATES = 200


class BoundRules:
    def __init__(self, ruleset: RuleSet, table: Table, cost: Cost | None = None) -> None:
        """With `cost`, the limits also leave out the moves that it forbids."""
        builder = LimitsBuilder(ruleset.facts, table)
        for rule in ruleset.rules:
            rule._narrow(builder)
        self.facts = ruleset.facts
        self.table = table
        self.origin = table.origin
        self.max_changes = self.facts.max_changes
        self.rows = RuleRows(builder)
        self.limits = self.rows.limits if cost is None else cost.without_forbidden(self.rows.limits)

        self._derived = [rule for rule in ruleset.rules if isinstance(rule, Derived)]
        self._custom = [rule for rule in ruleset.rules if isinstance(rule, Custom)]
        self.has_consequences = bool(self._derived)
        self._between: list[Rule] = []
        self._on_matrix: list[Rule] = []  # those of `_between` that read nothing derived
        for rule, reads_derived in zip(ruleset.rules, ruleset.reads_derived, strict=True):
            if type(rule)._check is not Rule._check and not isinstance(rule, Custom):
                self._between.append(rule)
                if not reads_derived:
                    self._on_matrix.append(rule)

    def repair(self, actions: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mend actions, and say which then obey the rules that need none of the user's code."""
        actions = self.limits.snap(actions, sources)
        feasible = np.ones(len(actions), bool)
        at = np.arange(len(actions) if self._on_matrix else 0)
        for attempt in range(_PASSES + 1):
            if not len(at):
                break
            if attempt:
                actions[at] = self._mended(self._on_matrix, actions[at], actions[at], sources[at])
            feasible[at] = self._obeys(self._on_matrix, actions[at], actions[at], sources[at])
            at = at[~feasible[at]]
        return actions, feasible

    def finish(
        self, actions: np.ndarray, sources: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The actions, their outcomes, and which obey every rule. `repair` has passed them."""
        outcomes, storable = self.outcomes(actions, sources)
        feasible = storable.copy()
        if self._derived:
            actions = actions.copy()
            feasible &= self._obeys(self._between, actions, outcomes, sources)
            for _ in range(_PASSES):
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
        outcomes, feasible = self.outcomes(actions, sources)
        feasible &= self._obeys(self._between, actions, outcomes, sources)
        return outcomes, self._passes_custom(outcomes, sources, feasible)

    def outcomes(self, actions: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Actions with all that follows from them, and where that stays within its own limits."""
        inside = np.ones(len(actions), bool)
        if not self._derived or not len(actions):
            return actions, inside
        outcomes = actions.copy()
        for rule in self._derived:
            inside &= rule._recompute(self.rows, outcomes, sources)
        return outcomes, inside

    def actions(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The person's own part in finished rows."""
        return np.where(self.facts.derived, self.origin[sources], outcomes)

    def check(self, outcomes: np.ndarray, sources: np.ndarray, strict: bool = True) -> np.ndarray:
        """Whether finished rows, from any tool, obey every rule.

        Unless `strict`, a column with decimals may have more of them than its grid.
        """
        actions = self.actions(outcomes, sources)
        permitted = self.limits.snap(actions, sources) if strict else self.loosely(actions, sources)
        expected, feasible = self.complete(permitted, sources)
        same = np.isclose(outcomes, expected, rtol=0 if strict else 1e-6, atol=0, equal_nan=True)
        return feasible & same.all(1)

    def loosely(self, actions: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Revert what is out of bounds, but let other tools keep their extra decimals."""
        columns = [self.rows.inside(cells, sources, j) for j, cells in enumerate(actions.T)]
        is_whole = [feature.decimals == 0 for feature in self.facts.schema.features]
        has_fraction = is_whole & (actions != np.rint(actions))
        kept = np.column_stack(columns) & ~has_fraction & ~np.isnan(actions)
        return np.where(kept, actions, self.origin[sources])

    def refuse_positions(self) -> None:
        """Try each function in two orders, on moves of these rows within their limits."""
        functions: list[FunctionRule] = [*self._derived, *self._custom]
        if not functions or not len(self.origin):
            return
        rng = np.random.default_rng(0)
        sources = np.arange(_TRIAL_CANDIDATES) % len(self.origin)
        low = self.limits.low[sources]
        anywhere = low + rng.random(low.shape) * (self.limits.high[sources] - low)
        anywhere = np.where(self.limits.is_number, anywhere, np.rint(anywhere))
        # Some candidates move one cell and some move all, as a rule may fail most large moves.
        moved = rng.random(low.shape) < rng.random((len(sources), 1))
        values = self.limits.snap(np.where(moved, anywhere, self.origin[sources]), sources)
        for rule in functions:
            rule._refuse_positions(self.table, values, sources)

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
        actions = self.actions(mended, sources)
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
