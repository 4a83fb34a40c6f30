"""Collect what the rules say about the single cells of some rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._core.features import UNSEEN, as_codes, same_cells
from .._core.grid import Grid
from .._core.limits import Limits
from .._tables.table import Table
from .columns import RuleColumn
from .facts import RuleFacts

_EXACT_INTEGERS = 2.0**53  # beyond this, float64 skips whole numbers


class LimitsBuilder:
    """Starts from what is always in force. Each rule's `_narrow` narrows it.

    `low` and `high` bound a changed value, and are not yet on the grid.
    """

    def __init__(self, facts: RuleFacts, table: Table, always_in_force: bool = True) -> None:
        features = facts.schema.features
        self.facts = facts
        self.table = table
        self.origin = table.origin
        self._is_number = np.array([feature.is_number for feature in features])
        self._level_start = np.cumsum([0] + [len(feature.levels) for feature in features])

        self.low = np.full(self.origin.shape, -np.inf)
        self.high = np.full(self.origin.shape, np.inf)
        self.allowed = np.ones((len(table), self._level_start[-1] + 1), bool)
        self.may_act = np.ones(self.origin.shape, bool)  # false for an effect that only follows
        if always_in_force:
            self._keep_to_training()

    def _keep_to_training(self) -> None:
        facts = self.facts
        features = facts.schema.features
        # A value outside the range may stay, or move inwards.
        ranges = facts.outer_ranges()
        self.low = np.fmin(ranges[:, 0], self.origin)
        self.high = np.fmax(ranges[:, 1], self.origin)
        storable = np.array([storable_range(storage) for storage in self.table.storage])
        self.low = np.fmax(self.low, storable[:, 0])
        self.high = np.fmin(self.high, storable[:, 1])
        self.allowed[:, :-1] = [flag for feature in features for flag in feature.seen]

        is_missing = np.isnan(self.origin) & ~facts.derived
        for j in np.flatnonzero(is_missing.any(0)):
            if not facts.fill_missing or features[j].kind == "group":
                self.freeze(facts.column(features[j].name), is_missing[:, j])

    def levels(self, j: int) -> np.ndarray:
        return self.allowed[:, self._level_start[j] : self._level_start[j + 1]]

    @contextmanager
    def only_for(self, applies: np.ndarray) -> Iterator[None]:
        """Whatever is narrowed inside holds only for the rows where `applies` is true."""
        tables = (self.low, self.high, self.allowed, self.may_act)
        others = [table[~applies] for table in tables]
        yield
        for table, untouched in zip(tables, others, strict=True):
            table[~applies] = untouched

    def room(self, column: RuleColumn) -> np.ndarray:
        """(2, n_rows): the least and the greatest change so far allowed, as `column` reads it."""
        j = column.index
        if column.readings is None:
            can_move = self.low[:, j] <= self.high[:, j]
            ends = np.where(can_move, [self.low[:, j], self.high[:, j]], np.nan)
        else:
            readings = np.where(self.levels(j), column.readings.of_levels, np.nan)
            ends = np.array([np.fmin.reduce(readings, 1), np.fmax.reduce(readings, 1)])
        change = ends - column.read(self.origin)
        return np.array([np.fmin(change[0], 0), np.fmax(change[1], 0)])

    def allow(self, column: RuleColumn, mask: Any) -> None:
        """Keep only the levels where `mask`, by level or by row and level, is true."""
        self.levels(column.index)[:] &= mask

    def narrow(self, column: RuleColumn, low: Any, high: Any) -> None:
        """Bound changed values, as `column` reads them. NaN sets no bound."""
        j = column.index
        if column.readings is None:
            self.low[:, j] = np.fmax(self.low[:, j], low)
            self.high[:, j] = np.fmin(self.high[:, j], high)
            return
        readings = column.readings.of_levels
        outside = (readings < np.reshape(low, (-1, 1))) | (readings > np.reshape(high, (-1, 1)))
        if column.feature.kind == "group":  # its other members may still swap
            outside = outside & (readings != column.read(self.origin)[:, None])
        self.allow(column, ~outside)

    def freeze(self, column: RuleColumn, where: Any = True) -> None:
        if column.feature.kind == "category":
            self.allow(column, ~np.reshape(where, (-1, 1)))
        else:
            self.narrow(column, np.where(where, np.inf, np.nan), np.where(where, -np.inf, np.nan))

    def forbid_action(self, column: RuleColumn) -> None:
        """Forbid the person to change a column. It may still follow from other changes."""
        if self.facts.can_follow(column.index):
            self.may_act[:, column.index] = False
        else:
            self.freeze(column)

    def freeze_unranked(self, column: RuleColumn) -> None:
        """An unseen level has no tier, so nobody can tell whether leaving it is a rise."""
        if column.feature.tiers is not None:
            self.freeze(column, self.origin[:, column.index] == UNSEEN)

    def limit_change(self, column: RuleColumn, down: Any = np.inf, up: Any = np.inf) -> None:
        now = column.read(self.origin)
        self.narrow(column, now - _with_slack(down, now), now + _with_slack(up, now))
        self.freeze_unranked(column)

    def contains(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Which cells are unchanged or within the limits. A missing one passes only with none."""
        low, high = self.low[sources], self.high[sources]
        within = ((outcomes >= low) & (outcomes <= high)) | (np.isneginf(low) & np.isposinf(high))
        for j in np.flatnonzero(np.diff(self._level_start)).tolist():
            allowed = np.column_stack([self.levels(j), self.levels(j).all(1)])
            within[:, j] = allowed[sources, as_codes(outcomes[:, j]).clip(min=-1)]
        return within | same_cells(outcomes, self.origin[sources])

    def build(self) -> Limits:
        """The bounds on the grid. Derived features only follow, so here they cannot move."""
        facts = self.facts
        features = facts.schema.features
        every = np.arange(len(features))
        grid = Grid(
            steps=[facts.exact_step(j) for j in range(len(features))],
            listed=[facts.listed(j) for j in range(len(features))],
            decimals=[feature.decimals for feature in features],
            storage=self.table.storage,
        )
        # What happens meanwhile may leave the training range, but a person's own change may not.
        least = np.where(facts.is_meanwhile, np.fmin(facts.ranges[:, 0], self.origin), -np.inf)
        most = np.where(facts.is_meanwhile, np.fmax(facts.ranges[:, 1], self.origin), np.inf)
        least, most = np.fmax(self.low, least), np.fmin(self.high, most)
        low = grid.at_least(least, every)
        high = grid.at_most(most, every)
        for j in np.flatnonzero(~self._is_number).tolist():
            n_levels = len(features[j].levels)
            elsewhere = as_codes(self.origin[:, j, None]) != np.arange(n_levels)
            low[:, j] = np.where((self.levels(j) & elsewhere).any(1), 0, np.inf)
            high[:, j] = n_levels - 1
        stuck = ~(low <= high) | facts.derived | (facts.is_meanwhile & ~facts.acted & ~self.may_act)
        n_steps = np.maximum(np.abs(least), np.abs(most)) / grid.step
        may_move = (least <= most) & self._is_number & ~facts.derived
        return Limits(
            origin=self.origin,
            low=np.where(stuck, 1.0, low),
            high=np.where(stuck, 0.0, high),
            allowed=self.allowed,
            level_start=self._level_start,
            is_number=self._is_number,
            grid=grid,
            exact=~(may_move & (n_steps > _EXACT_INTEGERS)).any(1),
        )


def _with_slack(amount: Any, now: np.ndarray) -> np.ndarray:
    """Widen `amount` so that 0.7 + 0.1 allows 0.8. For a huge, inexact integer, narrow it."""
    error = np.spacing(np.abs(now))
    slack = np.where(np.abs(now) > _EXACT_INTEGERS, -error, 2 * error)
    return np.where(amount == 0, 0, np.maximum(amount * (1 + 1e-12) + slack, 0))


def storable_range(storage: np.dtype) -> tuple[float, float]:
    if storage.kind == "f":
        return -np.inf, np.inf
    info = np.iinfo(storage)
    top = float(info.max)
    # As a float, the largest 64-bit integer rounds up to one that does not fit.
    return float(info.min), top if storage.itemsize < 8 else np.nextafter(top, 0)
