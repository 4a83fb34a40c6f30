"""What a change costs. NumPy only."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .features import Feature, as_codes, changed_cells


class Cost:
    """Prices candidates against their source rows.

    `weights` scale each feature's cost, and `counts` say how many changes it counts as: none if
    it is derived, and a half for a switch in a one-hot group that `fit` did not know of.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        origin: np.ndarray,
        weights: np.ndarray,
        counts: np.ndarray,
        change_cost: float,
    ) -> None:
        self.origin = origin
        self.change_cost = max(change_cost, 1e-7)  # between equals, fewer changes win
        self.counts = counts
        self.weights = weights * counts
        self.rates = self.weights / np.where(counts < 1, 1.0, [f.scale for f in features])
        self._is_categorical = np.array([f.is_categorical for f in features])
        self._offsets = np.cumsum([0] + [len(f.levels) for f in features])
        tables = [
            self.weights[j] * f.level_costs(as_codes(origin[:, j]))
            for j, f in enumerate(features)
            if f.is_categorical
        ]
        self._level_costs = np.hstack([*tables, np.zeros((len(origin), 1))])

    def of_levels(self, feature: int) -> np.ndarray:
        return self._level_costs[:, self._offsets[feature] : self._offsets[feature + 1]]

    def of_cells(self, rows: np.ndarray, features: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The cost of single changes, without `change_cost`."""
        categorical = self._is_categorical[features]
        levels = np.where(categorical & (new >= 0), self._offsets[features] + new, -1).astype(
            np.intp
        )
        moves = np.abs(new - self.origin[rows, features]) * self.rates[features]
        moves = np.where(np.isnan(moves), self.weights[features], moves)
        return np.where(
            levels >= 0,
            self._level_costs[rows, levels],
            np.where(categorical, self.weights[features], moves),
        )

    def measure(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cost of each candidate, and its number of changes."""
        at, features = np.nonzero(changed_cells(values, self.origin[rows]))
        cells = self.of_cells(rows[at], features, values[at, features])
        cost = np.bincount(at, cells, len(values)).astype(float)
        return cost, np.ceil(np.bincount(at, self.counts[features], len(values))).astype(int)

    def objective(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        cost, n_changes = self.measure(values, rows)
        # Rounding lets equal sums tie, whatever the order of their terms.
        return np.round(cost + self.change_cost * n_changes, 9)
