"""The rows that a rule checks finished candidates for."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._core.features import UNSEEN, changed_cells
from .._core.intervals import SNAP_TOLERANCE
from .._tables.table import read_levels
from .cell_limits import LimitsBuilder

_TOLERANCE = 1e-6  # relative; other tools compute in float32


class RuleRows:
    def __init__(self, bounds: LimitsBuilder) -> None:
        self.facts = bounds.facts
        self.table = bounds.table
        self.origin = bounds.origin
        self.bounds = bounds  # on each cell's final value, not yet on the grid
        self.limits = bounds.build()
        self.untouched_from = bounds.table  # the table whose cells fill a frame of candidates
        self.memo: dict[int, Any] = {}  # by id of a rule, what it has worked out for these rows

    def touched(self, values: np.ndarray, sources: np.ndarray, features: list[int]) -> np.ndarray:
        """Which candidates change any of these features, or take any of these actions."""
        cells = [j for j in features if j < self.origin.shape[1]]
        actions = [j for j in features if self.origin.shape[1] <= j < values.shape[1]]
        is_changed = changed_cells(values[:, cells], self.origin[:, cells][sources])
        return np.logical_or(is_changed.any(1), values[:, actions].any(1))

    def frame_of(self, values: np.ndarray, sources: np.ndarray) -> pd.DataFrame:
        """Candidates as the user's own code gets them, without any amounts of actions."""
        return self.untouched_from.build(values[:, : self.origin.shape[1]], sources)

    def as_held(self, cells: np.ndarray, j: int) -> np.ndarray:
        """Round cells to what their column can hold. A float loses only its rounding error."""
        feature = self.facts.schema.features[j]
        if not feature.is_number:
            return cells
        if (decimals := self.facts.fixed_decimals(j)) is not None:
            return np.round(cells, decimals) + 0.0
        rounded = np.round(cells, feature.decimals) + 0.0
        is_meant = np.abs(rounded - cells) <= SNAP_TOLERANCE * 10.0**-feature.decimals
        return self.limits.grid.stored(np.where(is_meant, rounded, cells), np.array(j))

    def cells_of(self, result: pd.Series, j: int) -> np.ndarray:
        """What a function or an expression gave, as cells of feature `j`."""
        feature = self.facts.schema.features[j]
        if feature.is_number:
            numbers = result.to_numpy(float, na_value=np.nan)
            return np.where(np.isfinite(numbers), numbers, np.nan)
        codes = read_levels(feature, result)
        return np.where(codes >= sum(feature.seen), UNSEEN, codes)

    def is_close(self, cells: np.ndarray, expected: np.ndarray, j: int) -> np.ndarray:
        """Whether cells of feature `j` are as expected, but for how floats are stored."""
        storage = self.table.storage[j]
        tolerance = max(_TOLERANCE, 2 * np.finfo(storage if storage.kind == "f" else float).eps)
        last_decimal = 10.0 ** -self.facts.schema.features[j].decimals
        return np.isclose(cells, expected, tolerance, _TOLERANCE * last_decimal, equal_nan=True)
