"""The rows that a rule checks and repairs candidates for, and the tools to do so."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.features import as_codes, changed_cells
from ._cell_limits import LimitsBuilder, storable_range
from ._columns import RuleColumn

_TOLERANCE = 1e-7  # relative; float32 and other tools miss a multiple by this much


class RuleRows:
    def __init__(self, builder: LimitsBuilder) -> None:
        self.facts = builder.facts
        self.table = builder.table
        self.origin = builder.origin
        self.limits = builder.build()
        self._low = builder.low
        self._high = builder.high
        self.untouched_from = builder.table  # the table whose cells fill a frame of candidates
        self.memo: dict[int, Any] = {}  # by id of a rule, what it has worked out for these rows

    def bounds(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's lowest and highest changed value of a number, not yet on the grid."""
        return self._low[:, j], self._high[:, j]

    def keep_inside(self, outcomes: np.ndarray, sources: np.ndarray, j: int) -> np.ndarray:
        """Which outcomes have feature `j` within its limits. The others are reset in place.

        Rejected candidates still reach the user's functions and model, so they must be safe to
        show. Rows that the user gave are only clipped to what their column can store.
        """
        cells = outcomes[:, j]
        inside = self.inside(cells, sources, j)
        if self.untouched_from is self.table:
            outcomes[:, j] = np.where(inside, cells, self.origin[sources, j])
        else:
            outcomes[:, j] = np.clip(cells, *storable_range(self.untouched_from.storage[j]))
        return inside

    def stop_short(self, wanted: np.ndarray, sources: np.ndarray, j: int, sign: Any) -> np.ndarray:
        """The last permitted value on a number's way up (`sign` 1) or down (-1) to `wanted`."""
        origin = self.origin[sources, j]
        cells = self.limits.grid.inwards(wanted, np.array(j), sign)
        is_permitted = (cells >= self.limits.low[sources, j]) & (
            cells <= self.limits.high[sources, j]
        )
        return np.where(is_permitted & (sign * (cells - origin) > 0), cells, origin)

    def touched(self, values: np.ndarray, sources: np.ndarray, features: list[int]) -> np.ndarray:
        """Which candidates change any of these features."""
        return np.any(changed_cells(values[:, features], self.origin[:, features][sources]), 1)

    def revert(self, values: np.ndarray, sources: np.ndarray, at: Any, features: list[int]) -> None:
        """Undo these features' changes in the candidates `at`."""
        values[np.ix_(at, features)] = self.origin[np.ix_(sources[at], features)]

    def move(
        self,
        values: np.ndarray,
        sources: np.ndarray,
        at: np.ndarray,
        column: RuleColumn,
        goal: np.ndarray,
        sign: int,
    ) -> np.ndarray:
        """Bring a column just up to `goal` (`sign` 1), or down to it (-1), in the candidates `at`.

        Returns where the limits allowed that.
        """
        j = column.index
        sources = sources[at]
        if column.readings is None:
            features = np.full(len(at), j)
            grid = self.limits.grid
            wanted = grid.at_least(goal, features) if sign > 0 else grid.at_most(goal, features)
            cells = self.limits.snap_cells(sources, features, wanted)
            done = sign * (cells - goal) >= 0
        else:
            beyond = sign * (column.readings.of_levels - goal[:, None])
            stays = as_codes(self.origin[sources, j, None]) == np.arange(beyond.shape[1])
            is_open = (self.limits.levels(j) & self.limits.free[:, j, None])[sources] | stays
            # Within a tier, the level that the row has comes first.
            distance = np.where(is_open & (beyond >= 0), beyond - 0.5 * stays, np.inf)
            cells = distance.argmin(1)
            done = np.isfinite(distance.min(1))
        values[at[done], j] = cells[done]
        return done

    def inside(self, cells: np.ndarray, sources: np.ndarray, j: int) -> np.ndarray:
        """Whether cells are unchanged, or within their bounds and any Step, with any decimals."""
        if self.limits.is_number[j]:
            inside = (cells >= self._low[sources, j]) & (cells <= self._high[sources, j])
            if listed := self.facts.listed(j):
                inside &= np.isclose(cells[:, None], listed, 10 * _TOLERANCE, 0).any(1)
            for step in self.facts.steps.get(j, []):
                inside &= is_multiple(cells, float(step))
        else:
            codes = as_codes(cells)
            slots = np.where(codes >= 0, self.limits.level_start[j] + codes, -1)
            inside = self.limits.allowed[sources, slots] & (codes >= 0)
        return inside | ~changed_cells(cells, self.origin[sources, j])


def is_multiple(cells: np.ndarray, step: float) -> np.ndarray:
    return np.isclose(cells, np.rint(cells / step) * step, _TOLERANCE, 0)
