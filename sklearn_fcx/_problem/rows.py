"""The rows that a rule checks finished candidates for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import changed_cells
from .cell_limits import LimitsBuilder, storable_range
from .formulas import Moment

_TOLERANCE = 1e-6  # relative; other tools compute in float32


class RuleRows:
    def __init__(self, bounds: LimitsBuilder) -> None:
        self.facts = bounds.facts
        self.table = bounds.table
        self.origin = bounds.origin
        self.bounds = bounds  # on each cell's final value, not yet on the grid
        self.untouched_from = bounds.table  # the table whose cells fill a frame of candidates
        self.memo: dict[int, Any] = {}  # by id of a rule, what it has worked out for these rows

    def moment(self, sources: np.ndarray, changed: Mapping[int, np.ndarray]) -> Moment:
        return Moment(self.table, sources, changed, self._shown, self.memo)

    def touched(self, values: np.ndarray, sources: np.ndarray, features: list[int]) -> np.ndarray:
        """Which candidates change any of these features, or take any of these actions."""
        cells = [j for j in features if j < self.origin.shape[1]]
        actions = [j for j in features if self.origin.shape[1] <= j < values.shape[1]]
        is_changed = changed_cells(values[:, cells], self.origin[:, cells][sources])
        return np.logical_or(is_changed.any(1), values[:, actions].any(1))

    def frame_of(self, values: np.ndarray, sources: np.ndarray) -> pd.DataFrame:
        """Candidates as the user's own code gets them, without any amounts of actions."""
        return self.untouched_from.build(values[:, : self.origin.shape[1]], sources)

    def _shown(self, values: np.ndarray, sources: np.ndarray) -> pd.DataFrame:
        return self.frame_of(self.safe(values, sources), sources)

    def safe(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Reset, in place, each defined cell that is out of bounds: the user's code may see it.

        Rows that the user gave are only clipped to what their columns can store.
        """
        defined = self.facts.defined
        if self.untouched_from is not self.table:
            return self.storable(outcomes)
        if defined:
            is_inside = self.bounds.contains(outcomes, sources)[:, defined]
            as_they_were = self.origin[:, defined][sources]
            outcomes[:, defined] = np.where(is_inside, outcomes[:, defined], as_they_were)
        return outcomes

    def storable(self, outcomes: np.ndarray) -> np.ndarray:
        """Clip, in place, each defined cell to what its column can store."""
        for j in self.facts.defined:
            ends = storable_range(self.untouched_from.storage[j])
            outcomes[:, j] = np.clip(outcomes[:, j], *ends)
        return outcomes

    def is_close(self, cells: np.ndarray, expected: np.ndarray, j: int) -> np.ndarray:
        """Whether cells of feature `j` are as expected, but for how floats are stored."""
        storage = self.table.storage[j]
        tolerance = max(_TOLERANCE, 2 * np.finfo(storage if storage.kind == "f" else float).eps)
        last_decimal = 10.0 ** -self.facts.schema.features[j].decimals
        return np.isclose(cells, expected, tolerance, _TOLERANCE * last_decimal, equal_nan=True)
