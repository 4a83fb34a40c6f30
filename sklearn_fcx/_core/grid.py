"""The values that a changed number may take."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from .features import as_typed

_ROUNDING = 1e-6  # of a step


class Grid:
    """Each feature's points, numbered in rising order: multiples of a step, or a short list.

    The methods take `features`, the position of the feature that each value belongs to.
    """

    def __init__(
        self,
        steps: Sequence[Fraction],
        listed: Sequence[Sequence[float]],
        decimals: Sequence[int],
        storage: Sequence[np.dtype],
    ) -> None:
        self._given = steps, listed, decimals, storage
        self.numerator = np.array([step.numerator for step in steps], float)
        self.denominator = np.array([step.denominator for step in steps], float)
        self.step = self.numerator / self.denominator
        self.is_listed = np.array([len(points) > 0 for points in listed])
        self._has_lists = bool(self.is_listed.any())
        # Infinities stand before the first point and after the last.
        self.listed = np.full((len(steps), max(map(len, listed)) + 2), np.inf)
        self.listed[:, 0] = -np.inf
        for j, points in enumerate(listed):
            self.listed[j, 1 : len(points) + 1] = points
        self._decimals = np.array(decimals)
        self._narrow_floats = {
            narrow: np.array([held == narrow for held in storage])
            for narrow in (np.dtype("float32"), np.dtype("float16"))
            if narrow in storage
        }

    def widened(self, n: int) -> Grid:
        """A copy with `n` more features, which are whole numbers."""
        steps, listed, decimals, storage = self._given
        return Grid(
            [*steps, *[Fraction(1)] * n],
            [*listed, *[()] * n],
            [*decimals, *[0] * n],
            [*storage, *[np.dtype(float)] * n],
        )

    def value(self, index: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The value of the grid point at each index."""
        # Dividing last gives 0.3 and not 0.30000000000000004; adding 0.0 clears a minus from zero.
        values = index * self.numerator[features] / self.denominator[features] + 0.0
        if self._has_lists:
            slots = np.nan_to_num(index + 1).clip(0, self.listed.shape[1] - 1).astype(np.intp)
            is_listed = self.is_listed[features] & ~np.isnan(index)
            values = np.where(is_listed, self.listed[features, slots], values)
        return self.stored(values, features)

    def stored(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The values after a round trip through their column's dtype, such as float32."""
        for narrow, is_narrow in self._narrow_floats.items():
            with np.errstate(over="ignore"):
                held = values.astype(narrow).astype(float)
            typed = as_typed(held, self._decimals[features], narrow)
            values = np.where(is_narrow[features], typed, values)
        return values

    def is_coarse(self, index: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Where a column's floats are too narrow to tell this point from its neighbours."""
        is_coarse = np.zeros(np.shape(index), bool)
        for narrow, is_narrow in self._narrow_floats.items():
            is_coarse |= is_narrow[features] & (np.abs(index) * np.finfo(narrow).eps > 1)
        return is_coarse

    def index(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The index of the grid point nearest to each value."""
        index = np.rint(values / self.step[features])
        if self._has_lists:
            values, features = np.broadcast_arrays(values, features)
            at = self.is_listed[features] & np.isfinite(values)
            gaps = np.abs(self.listed[features[at], 1:] - values[at][:, None])
            index[at] = gaps.argmin(1)
        return index

    def nearest(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        return self.value(self.index(values, features), features)

    def at_least(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        index = self.index(values, features)
        # A listed point may round differently from a bound that was meant to equal it.
        short = self.value(index, features) < self._bound(values, features)
        return self.value(index + short, features)

    def at_most(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        index = self.index(values, features)
        over = self.value(index, features) > self._bound(values, features)
        return self.value(index - over, features)

    def inwards(self, values: np.ndarray, features: np.ndarray, sign: Any) -> np.ndarray:
        """The last point that a move up (`sign` 1) or down (-1) to `values` reaches.

        A point that is missed only by rounding error counts as reached.
        """
        index = self.index(values, features)
        with np.errstate(invalid="ignore"):
            past = sign * (self.value(index, features) - values) > _ROUNDING * self.step[features]
        return self.value(index - sign * past, features)

    def _bound(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        if not self._narrow_floats:
            return values
        return np.where(self.is_listed[features], self.stored(values, features), values)
