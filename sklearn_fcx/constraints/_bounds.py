"""Collect what the rules say about single cells."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._feature import UNSEEN, as_codes
from .._limits import Grid, Limits
from .._schema import storage_of
from .._table import Table
from ._rule import Column
from ._ruleset import RuleSet


class Bounds:
    """Starts from what is always in force; each rule narrows it."""

    def __init__(self, rules: RuleSet, table: Table) -> None:
        self.rules, self.origin = rules, table.origin
        features = rules.schema.features
        dtypes = table.frame.dtypes.tolist()
        self._storage = [
            storage_of(dtypes[f.columns[0]] if f.is_number else float) for f in features
        ]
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
        # The slack keeps 0.7 + 0.1 from excluding 0.8.
        self.narrow(column, now - down * (1 + 1e-12), now + up * (1 + 1e-12))
        if column.feature.tiers is not None:  # an unseen level has no tier to measure from
            self.freeze(column, self.origin[:, column.index] == UNSEEN)

    def limits(self) -> Limits:
        """The bounds on the grid. Derived features only follow, so here they cannot move."""
        features, every = self.rules.schema.features, np.arange(len(self._storage))
        steps = [self.rules.exact_step(j) for j in range(len(features))]
        grid = Grid(
            np.array([step.numerator for step in steps], float),
            np.array([step.denominator for step in steps], float),
            tuple(self._storage),
        )
        low, high = grid.at_least(self.low, every), grid.at_most(self.high, every)
        for j, feature in enumerate(features):
            if not feature.is_number:
                elsewhere = as_codes(self.origin[:, j, None]) != np.arange(len(feature.levels))
                low[:, j] = np.where((self.levels(j) & elsewhere).any(1), 0, np.inf)
                high[:, j] = len(feature.levels) - 1
        stuck = ~(low <= high) | self.rules.derived
        low, high = np.where(stuck, 1.0, low), np.where(stuck, 0.0, high)
        is_number = np.array([f.is_number for f in features])
        return Limits(self.origin, low, high, self.allowed, self._offsets, is_number, grid)


def _integer_range(storage: np.dtype) -> tuple[float, float]:
    # As a float, the largest 64-bit integer rounds up to one that does not fit.
    info = np.iinfo(storage)
    top = float(info.max)
    return float(info.min), top if storage.itemsize < 8 else np.nextafter(top, 0)
