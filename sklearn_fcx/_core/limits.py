"""The values that each cell may take, on its own. NumPy only."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .features import changed_cells
from .grid import Grid


@dataclass(frozen=True)
class Limits:
    """A cell keeps its `origin`, or moves to a grid point from `low` to `high`.

    Level codes are grid points too, and must also be `allowed`, which has a column for each
    level of each feature (from `offsets`), and a last one that is always true.
    """

    origin: np.ndarray
    low: np.ndarray
    high: np.ndarray
    allowed: np.ndarray
    offsets: np.ndarray
    is_number: np.ndarray
    grid: Grid
    exact: np.ndarray  # by row: float64 tells all its points apart, so a list of them is whole

    @cached_property
    def free(self) -> np.ndarray:
        """Which cells can move at all."""
        return (self.low <= self.high) & ((self.low != self.origin) | (self.high != self.origin))

    def levels(self, feature: int) -> np.ndarray:
        return self.allowed[:, self.offsets[feature] : self.offsets[feature + 1]]

    def snap_cells(self, rows: np.ndarray, features: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The permitted value nearest to each wanted one, or else the cell's origin."""
        origin, low, high = (m[rows, features] for m in (self.origin, self.low, self.high))
        is_number = self.is_number[features]
        nearest = self.grid.nearest(wanted, features)
        snapped = np.minimum(np.maximum(nearest, low), high)
        permitted = (low <= high) & (is_number | (snapped == wanted)) & (wanted != origin)
        permitted &= ~((snapped - origin) * (wanted - origin) < 0) & (wanted == wanted)
        level = np.where(permitted & ~is_number, self.offsets[features] + snapped, -1)
        return np.where(permitted & self.allowed[rows, level.astype(np.intp)], snapped, origin)

    def snap(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        snapped = self.origin[rows]
        at, features = np.nonzero(changed_cells(values, snapped))
        snapped[at, features] = self.snap_cells(rows[at], features, values[at, features])
        return snapped
