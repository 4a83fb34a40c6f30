"""FCX's encoding of a candidate matrix: min-max numbers and one-hot levels."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from .features import Feature, as_codes
from .limits import Limits


class Encoding:
    """The encoded columns: mutable numbers, mutable categories, then the immutable ones."""

    def __init__(self, features: Sequence[Feature], immutable: Collection[int] = ()) -> None:
        self.features = tuple(features)
        self.immutable = tuple(sorted(immutable))
        used = [j for j, f in enumerate(features) if f.is_number or f.levels]
        self.order = sorted(used, key=lambda j: (j in immutable, features[j].is_categorical))
        widths = [len(features[j].levels) or 1 for j in self.order]
        stops = np.cumsum(widths, dtype=int).tolist()
        self.slices = {
            j: slice(stop - width, stop)
            for j, width, stop in zip(self.order, widths, stops, strict=True)
        }
        self.width = sum(widths)
        self.numbers = [j for j in self.order if features[j].is_number]
        self.categories = [j for j in self.order if features[j].is_categorical]
        self.number_columns = [self.slices[j].start for j in self.numbers]
        self.feature_of_column = np.repeat(self.order, widths).astype(int)

    def per_column(self, attribute: str, one_hot: float) -> np.ndarray:
        """An attribute of the numbers by encoded column, with `one_hot` in the other columns."""
        result = np.full(self.width, one_hot, float)
        result[self.number_columns] = [getattr(self.features[j], attribute) for j in self.numbers]
        return result

    def encode(self, values: np.ndarray, fill: bool = False) -> np.ndarray:
        """Encode candidates. A missing number stays NaN, or with `fill` becomes the median."""
        encoded = np.zeros((len(values), self.width))
        for j in self.numbers:
            feature = self.features[j]
            numbers = values[:, j]
            if fill:
                numbers = np.where(np.isnan(numbers), feature.median, numbers)
            encoded[:, self.slices[j].start] = (numbers - feature.minimum) / feature.span
        for j in self.categories:
            codes = as_codes(values[:, j])
            known = np.flatnonzero(codes >= 0)
            encoded[known, self.slices[j].start + codes[known]] = 1
        return encoded

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Undo `encode`. The largest entry of a one-hot block wins, and all zeros is missing."""
        values = np.full((len(encoded), len(self.features)), np.nan)
        for j, columns in self.slices.items():
            feature = self.features[j]
            block = encoded[:, columns]
            if feature.is_number:
                values[:, j] = block[:, 0] * feature.span + feature.minimum
            else:
                values[:, j] = np.where((block > 0).any(1), block.argmax(1), np.nan)
        return values

    def room(self, limits: Limits) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the least and the greatest change of each encoded column."""
        down, up = np.zeros((2, len(limits.origin), self.width))
        numbers = [self.features[j] for j in self.numbers]
        origin = limits.origin[:, self.numbers]
        # A missing number is filled from the median.
        origin = np.where(np.isnan(origin), [feature.median for feature in numbers], origin)
        scale = limits.free[:, self.numbers] / np.array([feature.span for feature in numbers])
        down[:, self.number_columns] = np.minimum(limits.low[:, self.numbers] - origin, 0) * scale
        up[:, self.number_columns] = np.maximum(limits.high[:, self.numbers] - origin, 0) * scale
        for j in self.categories:
            down[:, self.slices[j]] = -1
            up[:, self.slices[j]] = limits.levels(j) & limits.free[:, j, None]
        return down, up
