"""The training rows that an explainer keeps, and how much of an outlier a row is among them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ._encoding import Encoding
from ._feature import Feature
from ._neighbors import Neighbors

MAX_ROWS = 20_000
N_NEIGHBORS = 20


@dataclass(frozen=True)
class Density:
    """The Local Outlier Factor, as in scikit-learn, in arrays that can be saved."""

    features: tuple[Feature, ...]
    values: np.ndarray
    k_distance: np.ndarray
    density: np.ndarray
    factors: np.ndarray

    def factor(self, values: np.ndarray) -> np.ndarray:
        if not len(values) or len(self.values) < 2:
            return np.ones(len(values))
        distances, neighbors = self._index.query(self._encoding.encode(values, fill=True), self._k)
        density = _reach_density(distances, self.k_distance[neighbors])
        return np.round(self.density[neighbors].mean(1) / density, 6)

    def limit(self, quantile: float) -> float:
        return float(np.quantile(self.factors, quantile))

    @property
    def _k(self) -> int:
        return min(N_NEIGHBORS, len(self.values) - 1)

    @cached_property
    def _encoding(self) -> Encoding:
        return Encoding(self.features)

    @cached_property
    def _index(self) -> Neighbors:
        return Neighbors(self._encoding.encode(self.values, fill=True))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}


def learn_density(features: tuple[Feature, ...], values: np.ndarray) -> Density:
    """`values` are distinct rows."""
    ones = np.ones(len(values))
    blank = Density(features, values, ones, ones, ones)
    if len(values) < 2:
        return blank
    found = blank._index.query(blank._encoding.encode(values, fill=True), blank._k + 1)
    distances, neighbors = (part[:, 1:] for part in found)  # the nearest is the row itself
    k_distance = distances[:, -1].copy()
    density = _reach_density(distances, k_distance[neighbors])
    return Density(features, values, k_distance, density, density[neighbors].mean(1) / density)


def _reach_density(distances: np.ndarray, k_distances: np.ndarray) -> np.ndarray:
    return 1 / (np.maximum(distances, k_distances).mean(1) + 1e-10)


class Plausibility:
    """Says whether candidates are within the LOF quantile, or no worse than their source row."""

    def __init__(self, density: Density, quantile: float, origin: np.ndarray) -> None:
        self._density, self._origin = density, origin
        self._limit = density.limit(quantile)
        self._own = np.full(len(origin), np.nan)

    def __call__(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.excess(values, rows) == 0

    def excess(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """By what share each factor passes what is plausible; 0 if it does not."""
        factors = self._density.factor(values)
        doubtful = np.unique(rows[factors > self._limit])
        doubtful = doubtful[np.isnan(self._own[doubtful])]
        self._own[doubtful] = self._density.factor(self._origin[doubtful])
        return np.maximum(factors / np.fmax(self._limit, self._own[rows]) - 1, 0)
