"""Where a value stands among the training rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .features import Feature, LevelTable

_MOST_POINTS = 2000


@dataclass(frozen=True)
class Shares:
    """For rising values of a number or tiers of an ordinal, the share of the rows below each."""

    points: np.ndarray
    shares: np.ndarray

    def below(self, values: ArrayLike) -> np.ndarray:
        return np.asarray(np.interp(np.asarray(values), self.points, self.shares))

    def value_at(self, shares: ArrayLike) -> np.ndarray:
        return np.asarray(np.interp(np.asarray(shares), self.shares, self.points))


def learn_shares(feature: Feature, cells: np.ndarray) -> Shares:
    readings = cells if feature.tiers is None else LevelTable(feature.tiers).read(cells)
    readings = readings[~np.isnan(readings)]
    if len(readings) < 2 or not (feature.is_number or feature.tiers):
        return Shares(np.zeros(1), np.zeros(1))
    points, counts = np.unique(readings, return_counts=True)
    # Equal values stand at their middle rank, so a move and its reverse cost the same.
    ranks = np.cumsum(counts) - (counts + 1) / 2
    kept = np.unique(np.linspace(0, len(points) - 1, _MOST_POINTS).round().astype(int))
    # A value that many rows share is a step in the curve, so it and its neighbours stay.
    common = np.flatnonzero(counts > len(readings) / _MOST_POINTS + 1)
    kept = np.unique(np.r_[kept, common - 1, common, common + 1].clip(0, len(points) - 1))
    return Shares(points[kept], ranks[kept] / (len(readings) - 1))
