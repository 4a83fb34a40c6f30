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

    `low`, `high` and `allowed` bound a cell's final value, if it changes, and are not yet on the
    grid. Where `may_act` is false, only a definition may change the cell. `own_low` and `own_high`
    bound an effect after the person's steps, before anything follows.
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
        self.own_low = self.low.copy()
        self.own_high = self.high.copy()
        self.allowed = np.ones((len(table), self._level_start[-1] + 1), bool)
        self.may_act = np.ones(self.origin.shape, bool)
        if always_in_force:
            self._keep_to_training()

    def _keep_to_training(self) -> None:
        facts = self.facts
        features = facts.schema.features
        # A value outside the range may stay, or move inwards.
        ranges = facts.each("outer_range")
        self.low = np.fmin(ranges[:, 0], self.origin)
        self.high = np.fmax(ranges[:, 1], self.origin)
        storable = np.array([storable_range(storage) for storage in self.table.storage])
        self.low = np.fmax(self.low, storable[:, 0])
        self.high = np.fmin(self.high, storable[:, 1])
        self.allowed[:, :-1] = [flag for feature in features for flag in feature.seen]

        is_missing = np.isnan(self.origin)
        for j in np.flatnonzero(is_missing.any(0)):
            if not facts.fill_missing or features[j].kind == "group":
                self.forbid_action(facts.column(features[j].name), is_missing[:, j])

    def levels(self, j: int) -> np.ndarray:
        return self.allowed[:, self._level_start[j] : self._level_start[j + 1]]

    @contextmanager
    def only_for(self, applies: np.ndarray) -> Iterator[None]:
        """Whatever is narrowed inside holds only for the rows where `applies` is true."""
        tables = (self.low, self.high, self.own_low, self.own_high, self.allowed, self.may_act)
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

    def forbid_action(self, column: RuleColumn, where: Any = True) -> None:
        """Forbid the person to change a column. A definition may still change it."""
        if self.facts[column.index].definitions:
            self.may_act[:, column.index] &= ~np.asarray(where)
        else:
            self.freeze(column, where)

    def freeze_unranked(self, column: RuleColumn) -> None:
        """An unseen level has no tier, so nobody can tell whether leaving it is a rise."""
        if column.feature.tiers is not None:
            self.freeze(column, self.origin[:, column.index] == UNSEEN)

    def limit_change(self, column: RuleColumn, down: Any = np.inf, up: Any = np.inf) -> None:
        now = self.facts.quantities(column, self.origin)
        self.narrow(column, now - _with_slack(down, now), now + _with_slack(up, now))
        self.freeze_unranked(column)

    def limit_own_move(self, column: RuleColumn, down: Any, up: Any) -> None:
        j = column.index
        if not self.facts[j].limits_own_move:
            return self.limit_change(column, down, up)
        now = self.facts.quantities(column, self.origin)
        self.own_low[:, j] = np.fmax(self.own_low[:, j], now - _with_slack(down, now))
        self.own_high[:, j] = np.fmin(self.own_high[:, j], now + _with_slack(up, now))
        return None

    def allows_own_moves(self, stepped: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Which candidates keep to the limits on effects, by their rows after the steps."""
        return ~((stepped < self.own_low[sources]) | (stepped > self.own_high[sources])).any(1)

    def contains(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Which cells are unchanged or within the limits. A missing one passes only with none."""
        low, high = self.low[sources], self.high[sources]
        within = ((outcomes >= low) & (outcomes <= high)) | (np.isneginf(low) & np.isposinf(high))
        for j in np.flatnonzero(np.diff(self._level_start)).tolist():
            allowed = np.column_stack([self.levels(j), self.levels(j).all(1)])
            within[:, j] = allowed[sources, as_codes(outcomes[:, j]).clip(min=-1)]
        for j in self.facts.codes:
            within[:, j] |= np.isin(outcomes[:, j], self.facts[j].codes_set) & (low <= high)[:, j]
        return within | same_cells(outcomes, self.origin[sources])

    def is_frozen(self, row: int, j: int) -> bool:
        """Whether the cell may take no value but its own."""
        low, high, own = self.low[row, j], self.high[row, j], self.origin[row, j]
        return bool(low > high or low == high == own)

    def build(self) -> Limits:
        """The values that a cell may be given, by the person's own change or by an action.

        They keep to the column's range, which only a definition may leave.
        """
        facts = self.facts
        features = facts.schema.features
        every = np.arange(len(features))
        grid = Grid(
            steps=[own.step for own in facts.features],
            listed=[own.listed for own in facts.features],
            decimals=[feature.decimals for feature in features],
            storage=self.table.storage,
        )
        storable = np.array([storable_range(storage) for storage in self.table.storage])
        is_effect = facts.each("is_effect")
        least = np.fmax(np.fmin(facts.each("low"), self.origin), storable[:, 0])
        most = np.fmin(np.fmax(facts.each("high"), self.origin), storable[:, 1])
        least = np.fmax(np.where(is_effect, self.own_low, self.low), least)
        most = np.fmin(np.where(is_effect, self.own_high, self.high), most)
        low = grid.at_least(least, every)
        high = grid.at_most(most, every)
        for j in np.flatnonzero(~self._is_number).tolist():
            n_levels = len(features[j].levels)
            elsewhere = as_codes(self.origin[:, j, None]) != np.arange(n_levels)
            low[:, j] = np.where((self.levels(j) & elsewhere).any(1), 0, np.inf)
            high[:, j] = n_levels - 1
        is_shut = facts.each("is_recomputed") | ~(self.may_act | facts.each("is_stepped"))
        stuck = ~(low <= high) | is_shut
        n_steps = np.maximum(np.abs(least), np.abs(most)) / grid.step
        may_move = (least <= most) & self._is_number & ~is_shut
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
