"""Collect what the rules say about single cells."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.features import UNSEEN, as_codes
from .._core.grid import Grid
from .._core.limits import Limits
from .._tables.table import Table
from ._rule import Column
from ._ruleset import RuleSet

_EXACT_INTEGERS = 2.0**53  # beyond this, float64 skips whole numbers


class Bounds:
    """Starts from what is always in force; each rule narrows it."""

    def __init__(self, rules: RuleSet, table: Table) -> None:
        self.rules, self.origin = rules, table.origin
        features = rules.schema.features
        self._storage = table.storage
        self._offsets = np.cumsum([0] + [len(f.levels) for f in features])
        self.low = np.where(rules.derived, -np.inf, np.fmin(rules.ranges[:, 0], self.origin))
        self.high = np.where(rules.derived, np.inf, np.fmax(rules.ranges[:, 1], self.origin))
        seen = [flag for f in features for flag in f.seen]
        self.allowed = np.tile(np.array([*seen, True]), (len(table), 1))
        for j, feature in enumerate(features):
            column = self.column(rules.schema.columns[feature.columns[0]])
            if self._storage[j].kind != "f":
                self.narrow(column, *_integer_range(self._storage[j]))
            if not rules.derived[j] and (not rules.fill_missing or feature.kind == "group"):
                self.freeze(column, np.isnan(self.origin[:, j]))
        for rule in rules.rules:
            rule._bounds(self)

    def column(self, name: Any) -> Column:
        return self.rules.column(name, "")

    def levels(self, j: int) -> np.ndarray:
        return self.allowed[:, self._offsets[j] : self._offsets[j + 1]]

    def allow(self, column: Column, mask: Any) -> None:
        self.levels(column.index)[:] &= mask

    def narrow(self, column: Column, low: Any, high: Any) -> None:
        """Bound changed values, as `column` reads them. NaN sets no bound."""
        j = column.index
        if column.by_code is None:
            self.low[:, j] = np.fmax(self.low[:, j], low)
            self.high[:, j] = np.fmin(self.high[:, j], high)
            return
        readings = column.by_code[:-2]
        inside = ~(readings < np.reshape(low, (-1, 1))) & ~(readings > np.reshape(high, (-1, 1)))
        if column.feature.kind == "group":  # other members may still swap
            inside = inside | (readings == column.read(self.origin)[:, None])
        self.allow(column, inside)

    def freeze(self, column: Column, where: Any = True) -> None:
        if column.feature.kind == "category":
            self.allow(column, ~np.reshape(where, (-1, 1)))
        else:
            self.narrow(column, np.where(where, np.inf, np.nan), np.where(where, -np.inf, np.nan))

    def limit_change(self, column: Column, down: float = np.inf, up: float = np.inf) -> None:
        now = column.read(self.origin)
        # The slack keeps 0.7 + 0.1 from excluding 0.8. A huge integer is only known roughly,
        # so there it goes the other way.
        error = np.spacing(np.abs(now))
        slack = np.where(np.abs(now) > _EXACT_INTEGERS, -error, 2 * error)
        low = now - np.maximum(down * (1 + 1e-12) + slack, 0) if down else now
        high = now + np.maximum(up * (1 + 1e-12) + slack, 0) if up else now
        self.narrow(column, low, high)
        if column.feature.tiers is not None:  # an unseen level has no tier to measure from
            self.freeze(column, self.origin[:, column.index] == UNSEEN)

    def limits(self) -> Limits:
        """The bounds on the grid. Derived features only follow, so here they cannot move."""
        features, every = self.rules.schema.features, np.arange(len(self._storage))
        steps = [self.rules.exact_step(j) for j in range(len(features))]
        listed = [self.rules.listed(j) for j in range(len(features))]
        grid = Grid(steps, listed, [feature.decimals for feature in features], self._storage)
        low = grid.at_least(self.low, every)
        high = grid.at_most(self.high, every)
        for j, feature in enumerate(features):
            if not feature.is_number:
                elsewhere = as_codes(self.origin[:, j, None]) != np.arange(len(feature.levels))
                low[:, j] = np.where((self.levels(j) & elsewhere).any(1), 0, np.inf)
                high[:, j] = len(feature.levels) - 1
        stuck = ~(low <= high) | self.rules.derived
        low, high = np.where(stuck, 1.0, low), np.where(stuck, 0.0, high)
        is_number = np.array([f.is_number for f in features])
        coarse = np.maximum(np.abs(self.low), np.abs(self.high)) / grid.step > _EXACT_INTEGERS
        blurred = coarse & (self.low <= self.high) & is_number & ~self.rules.derived
        exact = ~blurred.any(1)
        return Limits(self.origin, low, high, self.allowed, self._offsets, is_number, grid, exact)


def _integer_range(storage: np.dtype) -> tuple[float, float]:
    # As a float, the largest 64-bit integer rounds up to one that does not fit.
    info = np.iinfo(storage)
    top = float(info.max)
    return float(info.min), top if storage.itemsize < 8 else np.nextafter(top, 0)
