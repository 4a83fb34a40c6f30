"""The training rows that an explainer keeps, and how much of an outlier a row is among them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .compiled import compiled
from .features import Feature, without_codes
from .neighbors import Blocks, index_points, nearest

MAX_ROWS = 20_000
N_NEIGHBORS = 20
USUAL_QUANTILE = 0.95
_LEAST_DISTANCE = 1e-10  # as in scikit-learn; it keeps a density finite


class DensityIndex(NamedTuple):
    """The arrays of a `Density`, in the form that the compiled `outlier_factors` takes."""

    blocks: Blocks
    k_distance: np.ndarray
    density: np.ndarray


@dataclass(frozen=True)
class Density:
    """The Local Outlier Factor (LOF), as in scikit-learn, in arrays that can be saved."""

    features: tuple[Feature, ...]
    values: np.ndarray
    k_distance: np.ndarray
    density: np.ndarray
    factors: np.ndarray

    def factor(self, values: np.ndarray) -> np.ndarray:
        """The LOF of each candidate among the kept rows. Among none, nothing is an outlier."""
        if not len(self.values):
            return np.ones(len(values))
        quantities = without_codes(self.features, values)
        return outlier_factors(self.index, np.ascontiguousarray(quantities, float))

    def limit(self, quantile: float) -> float:
        """The LOF that this share of the kept rows stays within."""
        if not len(self.values):
            return np.inf
        # As `np.quantile`, which would sort at each call.
        place = quantile * (len(self.factors) - 1)
        below = int(place)
        ends = self._sorted_factors[below : below + 2]
        return float(ends[0] + (place - below) * (ends[-1] - ends[0]))

    @cached_property
    def _sorted_factors(self) -> np.ndarray:
        return np.sort(self.factors)

    @cached_property
    def index(self) -> DensityIndex:
        blocks = index_points(self.features, self.values)
        return DensityIndex(blocks, np.array(self.k_distance), np.array(self.density))


def learn_density(features: tuple[Feature, ...], values: np.ndarray) -> Density:
    """Compute the LOF of each row of `values`, which must be distinct."""
    if len(values) < 2:
        ones = np.ones(len(values))
        return Density(features, values, ones, ones, ones)
    values = np.ascontiguousarray(values)
    k = min(N_NEIGHBORS, len(values) - 1)
    distances, neighbors = nearest(index_points(features, values), values, k + 1)
    # The nearest point is the row itself.
    distances = distances[:, 1:]
    neighbors = neighbors[:, 1:]
    k_distance = distances[:, -1].copy()
    density = 1 / (np.maximum(distances, k_distance[neighbors]).mean(1) + _LEAST_DISTANCE)
    return Density(features, values, k_distance, density, density[neighbors].mean(1) / density)


@compiled
def outlier_factors(index: DensityIndex, values: np.ndarray) -> np.ndarray:
    k = min(N_NEIGHBORS, len(index.density) - 1)
    factors = np.ones(len(values))
    if k < 1:
        return factors
    distances, neighbors = nearest(index.blocks, values, k)
    for i in range(len(values)):
        reach = 0.0
        density = 0.0
        for rank in range(k):
            reach += max(distances[i, rank], index.k_distance[neighbors[i, rank]])
            density += index.density[neighbors[i, rank]]
        # Rounding lets equal factors tie.
        factors[i] = np.rint(1e6 * density / k * (reach / k + _LEAST_DISTANCE)) / 1e6
    return factors


class Plausibility:
    """Says whether candidates are within the LOF quantile, or no worse than their source row."""

    def __init__(self, density: Density, quantile: float, origin: np.ndarray) -> None:
        self.density = density
        self.limit = density.limit(quantile)
        self._origin = origin
        self._own_factor = np.full(len(origin), np.nan)

    def __call__(self, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self.excess(values, sources) == 0

    def excess(self, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """How far each candidate's LOF is above its limit, as a share of it; 0 if within."""
        factors = self.density.factor(values)
        # A row's own factor matters only where a candidate passes the limit.
        needed = np.unique(sources[factors > self.limit])
        needed = needed[np.isnan(self._own_factor[needed])]
        self._own_factor[needed] = self.density.factor(self._origin[needed])
        allowed = np.fmax(self.limit, self._own_factor[sources])
        return np.maximum(factors / allowed - 1, 0)
