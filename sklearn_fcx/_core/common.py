"""Which values point to nobody, and a coarse stand-in for those that might."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .features import Feature

FEWEST_PEOPLE = 5  # a value or a figure that rests on fewer could point to a person


def common_values(cells: np.ndarray) -> np.ndarray:
    """The numbers, or codes of levels, that enough rows share; rising."""
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    return values[counts >= FEWEST_PEOPLE]


@dataclass(frozen=True)
class Blur:
    """Rounds the numbers of one feature, unless they are `common`.

    A number keeps two digits of its distance from the median, or of the feature's scale if that is
    larger. With a median of 41,250 and a MAD of 12,000, the number 73,412.37 lies between the round
    numbers 73,000 and 74,000.
    """

    feature: Feature
    common: np.ndarray

    def past(self, number: float, way: int) -> float:
        """The next round number above this one, or below it if `way` is -1."""
        if number in self.common:
            return number
        step = self._step(number)
        n_steps = math.floor(round(way * number / step, 6)) + 1
        return round(way * n_steps * step, self.feature.decimals) + 0.0

    def near(self, numbers: np.ndarray) -> np.ndarray:
        """Round numbers, moved by half of the last decimal so that no cell can equal them."""
        half = 10.0**-self.feature.decimals / 2
        steps = np.array([self._step(number) for number in numbers.tolist()])
        rounded = np.round(np.rint(numbers / steps) * steps, self.feature.decimals) + half
        return np.where(np.isin(numbers, self.common), numbers, rounded)

    def _step(self, number: float) -> float:
        distance = max(abs(number - self.feature.median), self.feature.scale)
        two_digits = 10.0 ** (math.floor(math.log10(distance)) - 1)
        return max(two_digits, 5 * 10.0**-self.feature.decimals)
