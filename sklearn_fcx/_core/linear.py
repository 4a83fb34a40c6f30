"""The linear parts of a program, with their weights. They give tighter bounds than intervals do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .features import LevelTable


class Term(NamedTuple):
    """A feature's number, or what its level reads as: in the changed row, or in the original."""

    feature: int
    readings: LevelTable | None = None
    is_before: bool = False

    def of(self, cells: np.ndarray) -> np.ndarray:
        return cells if self.readings is None else self.readings.read(cells)


@dataclass(frozen=True)
class WeightedChange:
    """The sum of each term's change times its weight. Weights are numbers, or arrays by row.

    As a definition, the terms are choices, and a cell's change is within `margin` of the sum. As a
    condition, the terms are cells, and the sum is at most `margin`.
    """

    weights: dict[Term, Any]
    margin: Any
