"""The linear parts of a program, with their weights. They give tighter bounds than intervals do."""

from __future__ import annotations

from collections.abc import Mapping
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


Linear = dict[int, WeightedChange | None]  # by defined feature; None if it is no weighted sum


class LinearStory(NamedTuple):
    """The definitions, with the effects weaker or stronger."""

    definitions: Linear
    condition: int  # they hold wherever this one is in force
    extent: np.ndarray  # (2, n_rows, n_features): the lowest and highest value of each cell


def in_choices(
    weights: dict[Term, Any], definitions: Mapping[int, WeightedChange | None]
) -> WeightedChange | None:
    """A weighted change of cells as one of choices; None if a definition is not linear."""
    by_choice: dict[Term, Any] = {}
    error = 0.0
    for term, weight in weights.items():
        definition = definitions.get(term.feature, WeightedChange({term: 1.0}, 0.0))
        if definition is None:
            return None
        for choice, slope in definition.weights.items():
            by_choice[choice] = by_choice.get(choice, 0) + weight * slope
        error = error + np.abs(weight) * definition.margin
    return WeightedChange(by_choice, error)
