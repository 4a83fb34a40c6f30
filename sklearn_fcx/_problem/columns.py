"""How a rule reads a column."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.features import Feature, LevelTable
from .._core.linear import Term
from .._messages import unknown


@dataclass(frozen=True)
class RuleColumn:
    """A named column as rules see it: a number, an ordinal's tier, or a one-hot member's 0 or 1.

    The `rule` that some methods take only names itself in their errors.
    """

    name: Any
    index: int  # of its feature
    feature: Feature
    readings: LevelTable | None  # None where a cell reads as itself

    @classmethod
    def of(cls, name: Any, index: int, feature: Feature) -> RuleColumn:
        readings = None
        if feature.kind == "group":
            readings = LevelTable([level == name for level in feature.levels], unseen=0)
        elif feature.tiers is not None:
            readings = LevelTable(feature.tiers)
        return cls(name, index, feature, readings)

    def read(self, values: np.ndarray) -> np.ndarray:
        """The column's reading in each line of a candidate matrix."""
        return self.read_cells(values[:, self.index])

    def read_cells(self, cells: np.ndarray) -> np.ndarray:
        return cells if self.readings is None else self.readings.read(cells)

    @property
    def term(self) -> Term:
        return Term(self.index, self.readings)

    def code(self, level: Any, rule: object) -> int:
        if np.ndim(level) or level not in self.feature.levels:
            raise unknown("level", level, self.feature.levels, repr(rule))
        return self.feature.levels.index(level)

    def require_order(self, rule: object) -> None:
        if self.feature.kind == "category" and self.feature.levels and self.readings is None:
            raise ValueError(
                f"{rule!r} needs an order, but {self.name!r} is an unordered category. Pass "
                f"ordinal_features={{{self.name!r}: [lowest, ..., highest]}}, or use Allowed."
            )

    def require_changeable(self, rule: object) -> None:
        if self.feature.kind == "passive":
            raise ValueError(
                f"{rule!r} cannot read {self.name!r}, which holds dates or identifiers. Use Custom."
            )

    def require_number(self, rule: object) -> None:
        if not self.feature.is_number:
            raise ValueError(f"{rule!r} needs numbers, but {self.name!r} holds none. Use Allowed.")

    def require_levels(self, rule: object) -> None:
        if not self.feature.is_categorical:
            raise ValueError(
                f"{rule!r} needs levels, but {self.name!r} is not categorical. "
                f"Pass categorical_features=[{self.name!r}], or use Range and Step."
            )
