"""Take the `Follows` rules off a finished row, which leaves the person's own changes.

An effect's final value is its own change plus a followed part, which depends on the final values of
its causes. `check` needs this for rows from anywhere, and so does the last check of an answer.
"""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np

from .._core.features import changed_cells
from .._core.grid import Grid
from .._core.limits import Limits
from .rows import RuleRows

_ROUNDING = 1e-6  # of a step; a sum that misses the grid by less was meant to be on it


class Equations:
    def __init__(self, rows: RuleRows) -> None:
        self._rows = rows
        self._facts = rows.facts
        self._origin = rows.origin
        self.effects = rows.facts.effects_in_order()

    def own_part(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        actions = outcomes.copy()
        for j in self.effects:
            origin = self._origin[sources, j]
            followed = self._followed(outcomes, sources, j)
            missed_by = np.abs(outcomes[:, j] - self._added(origin, followed, j))
            only_followed = missed_by <= _ROUNDING * self._precision(j)
            own = self._added(outcomes[:, j], -followed, j)
            actions[:, j] = np.where(only_followed, origin, own)
        return actions

    def own_limits(self) -> Limits:
        """The limits on own changes. An effect's are wide enough to reach each final value."""
        final = self._rows.limits
        may_act = self._rows.bounds.may_act
        if not self.effects:
            return final
        features = self._facts.schema.features
        steps = [self._facts.exact_step(j) for j in range(len(features))]
        storage = list(self._rows.table.storage)
        for j in self.effects:
            steps[j] = Fraction(1, 10 ** features[j].decimals)  # a Step concerns the final value
            storage[j] = np.dtype(float)
        listed = [self._facts.listed(j) for j in range(len(features))]
        grid = Grid(steps, listed, [feature.decimals for feature in features], storage)

        low = final.low.copy()
        high = final.high.copy()
        for j in self.effects:
            least, most = self._followed_range(j)
            is_missing = self._facts.is_unknown(self._origin, j)
            lowest, highest = self._final_range(j)
            lowest = grid.inwards(lowest - most, np.array(j), -1)
            highest = grid.inwards(highest - least, np.array(j), 1)
            low[:, j] = np.where(may_act[:, j], np.where(is_missing, low[:, j], lowest), 1)
            high[:, j] = np.where(may_act[:, j], np.where(is_missing, high[:, j], highest), 0)
        # With a derived cause, no bound on an effect's own change is sure.
        exact = final.exact & (not self._facts.derived_causes)
        for j in self.effects:  # nor is it with a cause that moves meanwhile
            if any(self._facts.is_meanwhile[cause.feature] for cause in self._facts.links[j]):
                exact = exact & ~may_act[:, j]
        return replace(final, low=low, high=high, grid=grid, exact=exact)

    def _final_range(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest final value of a number, staying put included."""
        origin = self._origin[:, j]
        low, high = self._rows.bounds.low[:, j], self._rows.bounds.high[:, j]
        # A derived cause has no bounds of its own, so its training range has to serve.
        low = np.where(np.isneginf(low), self._facts.ranges[j, 0], low)
        high = np.where(np.isposinf(high), self._facts.ranges[j, 1], high)
        can_move = low <= high
        lowest = np.where(can_move, np.fmin(low, origin), origin)
        return lowest, np.where(can_move, np.fmax(high, origin), origin)

    def _followed_range(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        least = np.zeros(len(self._origin))
        most = np.zeros(len(self._origin))
        for cause, slope in self._facts.links[j].items():
            before = slope * cause.of(self._origin[:, cause.feature])
            if cause.readings is None:
                afters = slope * np.array(self._final_range(cause.feature))
            else:
                afters = cause.readings.of_levels[:, None]
            least += np.fmin(afters.min(0) - before, 0)
            most += np.fmax(afters.max(0) - before, 0)
        return self._rounded(least, j), self._rounded(most, j)

    def _followed(self, outcomes: np.ndarray, sources: np.ndarray, j: int) -> np.ndarray:
        """Nothing follows from a cell that was missing, nor reaches one or a code."""
        total = np.zeros(len(sources))
        for cause, slope in self._facts.links[j].items():
            before = self._origin[sources, cause.feature]
            after = outcomes[:, cause.feature]
            change = slope * cause.of(after) - slope * cause.of(before)
            total += np.where(changed_cells(after, before), np.nan_to_num(change), 0)
        stays = self._facts.is_unknown(self._origin, j)[sources]
        return np.where(stays, 0, self._rounded(total, j))

    def _added(self, cells: np.ndarray, amount: np.ndarray, j: int) -> np.ndarray:
        total = cells + amount
        rounded = self._rounded(total, j)
        total = np.where(np.abs(rounded - total) <= _ROUNDING * self._precision(j), rounded, total)
        return np.where(amount == 0, cells, self._rows.limits.grid.stored(total, np.array(j)))

    def _rounded(self, numbers: np.ndarray, j: int) -> np.ndarray:
        return np.round(numbers, self._facts.schema.features[j].decimals) + 0.0

    def _precision(self, j: int) -> float:
        return 10.0 ** -self._facts.schema.features[j].decimals
