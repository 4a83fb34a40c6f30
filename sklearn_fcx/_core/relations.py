"""Rules between features as sums of changes, for the solvers that need their form."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .features import LevelTable


@dataclass(frozen=True)
class Term:
    feature: int
    weight: float
    readings: LevelTable | None  # for levels

    def of(self, cells: np.ndarray) -> np.ndarray:
        return self.weight * (cells if self.readings is None else self.readings.read(cells))


@dataclass(frozen=True)
class Relation:
    """The terms' changes add up to at most `allowance`, where the relation is in force.

    It is in force once `trigger` has risen or, without one, once any term has changed. A change
    that cannot be measured counts as 0.
    """

    terms: tuple[Term, ...]
    allowance: np.ndarray  # by row; infinite where it does not apply
    trigger: Term | None = None
    is_always_in_force: bool = False  # so a row that breaks it must change some term
    is_clause: bool = False  # it states an "if ... then"

    @property
    def is_total(self) -> bool:
        """True if its terms can be traded for each other, unlike those of an "if ... then"."""
        return self.trigger is None and not self.is_clause


@dataclass(frozen=True)
class Equation:
    """An effect moves by the sum of the terms' changes, rounded, on top of its own action."""

    effect: int
    terms: tuple[Term, ...]
    low: np.ndarray  # by row: the limits on its final value
    high: np.ndarray
    applies: np.ndarray  # by row: false where the effect is missing or a code, and so stays
