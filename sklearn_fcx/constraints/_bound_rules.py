"""Rules bound to particular rows: their limits, projection and check."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.features import as_codes, changed_cells
from .._tables.table import Table
from ._cell_limits import Bounds
from ._functions import Custom, Derived
from ._rule import Column, Rule
from ._ruleset import RuleSet

_PASSES = 4  # one repair can undo another
_TRIAL_CANDIDATES = 200


class BoundRules:
    def __init__(self, rules: RuleSet, table: Table) -> None:
        self.rules, self.table, self.origin = rules, table, table.origin
        self.max_changes = rules.max_changes
        self._bounds = Bounds(rules, table)
        self.limits = self._bounds.limits()
        self._derived = [rule for rule in rules.rules if isinstance(rule, Derived)]
        self._custom = [rule for rule in rules.rules if isinstance(rule, Custom)]
        self._between = [
            rule
            for rule in rules.rules
            if type(rule)._check is not Rule._check and not isinstance(rule, Custom)
        ]

    def refuse_positions(self) -> None:
        """Try each function in two orders, on the rows and on moves of them within their limits."""
        functions = [*self._derived, *self._custom]
        if not functions or not len(self.origin):
            return
        rng = np.random.default_rng(0)
        rows = np.arange(_TRIAL_CANDIDATES) % len(self.origin)
        low, high = self.limits.low[rows], self.limits.high[rows]
        anywhere = low + rng.random(low.shape) * (high - low)
        anywhere = np.where(self.limits.is_number, anywhere, np.rint(anywhere))
        # Some candidates move one cell and some move all, as a rule may fail most large moves.
        moved = rng.random(low.shape) < rng.random((len(rows), 1))
        values = self.limits.snap(np.where(moved, anywhere, self.origin[rows]), rows)
        for rule in functions:
            rule._refuse_positions(self.table, values, rows)

    def project(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Repair candidates, and say which of them then obey every rule."""
        values, ok = self.complete(self.limits.snap(values, rows), rows, custom=False)
        for _ in range(_PASSES):
            at = np.flatnonzero(~ok)
            if not len(at):
                break
            broken = values[at]
            for rule in self._between:
                rule._project(self, broken, rows[at])
            broken = self._pull_back(broken, rows[at])
            values[at], ok[at] = self.complete(broken, rows[at], custom=False)
        return values, self._passes_custom(values, rows, ok)

    def complete(
        self, values: np.ndarray, rows: np.ndarray, custom: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Recompute derived features of candidates that are within the limits, and check them."""
        values, ok = self.derive(values, rows)
        for rule in self._between:
            ok &= rule._check(self, values, rows)
        return values, self._passes_custom(values, rows, ok) if custom else ok

    def check(self, values: np.ndarray, rows: np.ndarray, rounding: bool = True) -> np.ndarray:
        """Whether candidates, from any source, obey every rule."""
        origin = self.origin[rows]
        permitted = self.limits.snap(values, rows) if rounding else self.loosely(values, rows)
        expected, ok = self.complete(permitted, rows)
        same = np.isclose(values, expected, rtol=0 if rounding else 1e-6, atol=0, equal_nan=True)
        return ok & same.all(1) & (np.isnan(values) <= np.isnan(origin)).all(1)

    def derive(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ok = np.ones(len(values), bool)
        if not self._derived or not len(values):
            return values, ok
        values = np.where(self.rules.derived, self.origin[rows], values)
        for rule in self._derived:
            ok &= rule._recompute(self, values, rows)
            j = self.rules.column(rule.feature, rule).index
            inside = self._inside(values[:, j], rows, j)
            ok &= inside
            # Frames are still built from rejected candidates, so they keep a storable value.
            values[~inside, j] = self.origin[rows[~inside], j]
        return values, ok

    def touched(self, values: np.ndarray, rows: np.ndarray, features: list[int]) -> np.ndarray:
        return changed_cells(values[:, features], self.origin[:, features][rows]).sum(1) > 0

    def revert(self, values: np.ndarray, rows: np.ndarray, where: Any, features: list[int]) -> None:
        values[np.ix_(where, features)] = self.origin[np.ix_(rows[where], features)]

    def move(
        self,
        values: np.ndarray,
        rows: np.ndarray,
        at: np.ndarray,
        column: Column,
        *,
        low: np.ndarray | None = None,
        high: np.ndarray | None = None,
    ) -> np.ndarray:
        """Bring `column` just up to `low`, or down to `high`, and say where that was possible."""
        j, sources = column.index, rows[at]
        sign, goal = (1, low) if high is None else (-1, high)
        assert goal is not None
        if column.by_code is None:
            features, grid = np.full(len(at), j), self.limits.grid
            new = (grid.at_least if sign > 0 else grid.at_most)(goal, features)
            new = self.limits.snap_cells(sources, features, new)
            done = sign * (new - goal) >= 0
        else:
            beyond = sign * (column.by_code[:-2] - goal[:, None])
            stay = as_codes(self.origin[sources, j, None]) == np.arange(beyond.shape[1])
            open_ = (self.limits.levels(j) & self.limits.free[:, j, None])[sources] | stay
            beyond = np.where(open_ & (beyond >= 0), beyond - 0.5 * stay, np.inf)
            new, done = beyond.argmin(1), np.isfinite(beyond.min(1))
        values[at[done], j] = new[done]
        return done

    def _inside(self, cells: np.ndarray, rows: np.ndarray, j: int) -> np.ndarray:
        """Whether cells are unchanged, or within their bounds and any Step."""
        if self.limits.is_number[j]:
            inside = (cells >= self._bounds.low[rows, j]) & (cells <= self._bounds.high[rows, j])
            if self.rules.listed(j):
                inside &= np.isclose(cells[:, None], self.rules.listed(j), 1e-6, 0).any(1)
            for step in self.rules.steps.get(j, []):
                inside &= np.isclose(cells, np.rint(cells / float(step)) * float(step), 1e-7, 0)
        else:
            codes = as_codes(cells)
            level = np.where(codes >= 0, self.limits.offsets[j] + codes, -1)
            inside = self.limits.allowed[rows, level] & (codes >= 0)
        return inside | ~changed_cells(cells, self.origin[rows, j])

    def loosely(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Revert what is out of bounds, but let other tools keep their extra decimals."""
        inside = np.column_stack([self._inside(v, rows, j) for j, v in enumerate(values.T)])
        whole = [f.decimals == 0 for f in self.rules.schema.features]
        inside &= ~(whole & (values != np.rint(values)))
        return np.where(inside & ~np.isnan(values), values, self.origin[rows])

    def _pull_back(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Halve numeric changes where they push a derived feature out of its bounds."""
        if not self._derived:
            return values
        halfway = (values + self.origin[rows]) / 2
        too_far = ~self.derive(values, rows)[1][:, None] & self.limits.is_number
        return self.limits.snap(np.where(too_far, halfway, values), rows)

    def _passes_custom(self, values: np.ndarray, rows: np.ndarray, ok: np.ndarray) -> np.ndarray:
        for rule in self._custom:
            if len(at := np.flatnonzero(ok)):
                ok[at] = rule._check(self, values[at], rows[at])
        return ok
