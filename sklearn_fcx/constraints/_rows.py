"""The rows that a rule checks finished candidates for."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.features import changed_cells
from ._cell_limits import LimitsBuilder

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
        """Which candidates change any of these features."""
        return np.any(changed_cells(values[:, features], self.origin[:, features][sources]), 1)

    def is_close(self, cells: np.ndarray, expected: np.ndarray, j: int) -> np.ndarray:
        """Whether cells of feature `j` are as expected, but for how floats are stored."""
        storage = self.table.storage[j]
        tolerance = max(_TOLERANCE, 2 * np.finfo(storage if storage.kind == "f" else float).eps)
        last_decimal = 10.0 ** -self.facts.schema.features[j].decimals
        return np.isclose(cells, expected, tolerance, _TOLERANCE * last_decimal, equal_nan=True)
