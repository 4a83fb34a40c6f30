"""The values that each cell may take, on its own."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import true_cells
from .features import changed_cells
from .grid import Grid


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A cell keeps its `origin`, or moves to a grid point from `low` to `high`.

    Level codes are grid points too, and must also be `allowed`.
    """

    origin: np.ndarray  # (n_rows, n_features), like `low` and `high`
    low: np.ndarray  # above `high` where a cell cannot move
    high: np.ndarray
    allowed: np.ndarray  # (n_rows, n_levels + 1); the last column is true, and serves numbers
    level_start: np.ndarray  # where each feature's levels start in `allowed`
    is_number: np.ndarray
    grid: Grid
    exact: np.ndarray  # by row: float64 tells all its points apart, so a list of them is whole

    @cached_property
    def free(self) -> np.ndarray:
        """(n_rows, n_features): true where a cell may take some value other than its own."""
        only_origin = (self.low == self.origin) & (self.high == self.origin)
        return (self.low <= self.high) & ~only_origin

    @property
    def extent(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest value that each cell can have, its own included."""
        low = np.where(self.free, np.fmin(self.low, self.origin), self.origin)
        high = np.where(self.free, np.fmax(self.high, self.origin), self.origin)
        # A missing cell that can be filled has two states, even with a single value on offer.
        return low, np.where(np.isnan(self.origin), np.nextafter(high, np.inf), high)

    def levels(self, j: int) -> np.ndarray:
        """For each row, which levels of feature `j` are allowed."""
        return self.allowed[:, self.level_start[j] : self.level_start[j + 1]]

    def snap_cells(
        self, sources: np.ndarray, features: np.ndarray, wanted: np.ndarray
    ) -> np.ndarray:
        """The permitted value nearest to each wanted one, or else the cell's origin."""
        cells = sources * self.origin.shape[1] + features  # one flat index is quicker than two
        origin = self.origin.take(cells)
        low = self.low.take(cells)
        high = self.high.take(cells)
        is_number = self.is_number[features]
        snapped = np.minimum(np.maximum(self.grid.nearest(wanted, features), low), high)

        wrong_way = np.sign(snapped - origin) * np.sign(wanted - origin) < 0
        # A number may stop short of what was wanted, but no level stands in for another.
        permitted = (low <= high) & (is_number | (snapped == wanted)) & ~wrong_way
        permitted &= changed_cells(wanted, origin)
        slots = np.where(permitted & ~is_number, self.level_start[features] + snapped, -1)
        permitted &= self.allowed[sources, slots.astype(np.intp)]
        return np.where(permitted, snapped, origin)

    def snap(self, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Move each changed cell of the candidates to its nearest permitted value."""
        snapped = self.origin[sources]
        at, features = true_cells(changed_cells(values, snapped))
        snapped[at, features] = self.snap_cells(sources[at], features, values[at, features])
        return snapped
