"""What is known about one feature, and how its cells read in a candidate matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

UNSEEN = -1  # the code of a level that training did not show
MISSING = -2
NONE_ON = None  # the level of a one-hot group whose columns are all 0


@dataclass(frozen=True)
class Feature:
    """A column, or a one-hot group of columns.

    In a candidate matrix a number is in raw units and a category is a position in `levels`.
    """

    name: Any
    columns: tuple[int, ...]
    kind: str  # "number", "category", "group", or "passive" for dates and identifiers
    levels: tuple[Any, ...] = ()  # of a group: the names of its columns
    seen: tuple[bool, ...] = ()  # an ordering may list levels that training lacks
    tiers: tuple[int, ...] | None = None
    minimum: float = 0.0
    maximum: float = 0.0
    median: float = 0.0
    mad: float = 0.0
    scale: float = 1.0  # the change that costs 1
    decimals: int = 0
    knots: tuple[float, ...] = ()  # quantiles, to resolve skewed columns
    listed: tuple[float, ...] = ()  # the only values of a number that has few, such as 36 and 60
    decimal_places: int | None = None  # of a column that holds `Decimal`s
    codes: tuple[float, ...] = ()  # numbers that are no quantities, and count in none of the above

    @property
    def is_number(self) -> bool:
        return self.kind == "number"

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("category", "group")

    @property
    def allows_none(self) -> bool:
        """Whether this is a one-hot group whose last level is all zeros."""
        return self.kind == "group" and len(self.levels) > len(self.columns)

    @property
    def seen_levels(self) -> list[Any]:
        return [level for level, is_seen in zip(self.levels, self.seen, strict=True) if is_seen]

    def is_seen(self, cells: np.ndarray) -> np.ndarray:
        """Whether each of these codes is that of a level which training rows have."""
        return LevelTable(self.seen, missing=False, unseen=False).read(cells)

    @property
    def span(self) -> float:
        return (self.maximum - self.minimum) or 1.0


class LevelTable:
    """Something known of each level, which can be looked up for missing and unseen cells too."""

    def __init__(self, of_levels: Any, missing: Any = np.nan, unseen: Any = np.nan) -> None:
        # The two negative codes index this table from its end.
        self._table = np.array([*of_levels, missing, unseen])
        self.of_levels = self._table[:MISSING]
        self.of_unseen = unseen

    def read(self, cells: np.ndarray) -> np.ndarray:
        return self._table[as_codes(cells)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LevelTable) and self._table.tobytes() == other._table.tobytes()

    def __hash__(self) -> int:
        return hash(self._table.tobytes())


def as_codes(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), MISSING, values).astype(np.intp)


def changed_cells(values: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """True where `values` differ from `origin`. NaN is no change: no move makes a cell missing."""
    return (values != origin) & (values == values)


def same_cells(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """True where two cells are equal, or both missing."""
    return (a == b) | (np.isnan(a) & np.isnan(b))


def as_typed(numbers: np.ndarray, decimals: Any, storage: np.dtype) -> np.ndarray:
    """Read a float32 0.1 as 0.1, so that it meets a limit of 0.1 and steps of 0.1 add up."""
    if storage.kind != "f" or storage.itemsize == 8:
        return numbers
    shift = 10.0**decimals
    rounded = np.rint(numbers * shift) / shift
    with np.errstate(over="ignore"):
        return np.where(rounded.astype(storage) == numbers, rounded, numbers)


def without_codes(features: Sequence[Feature], values: np.ndarray) -> np.ndarray:
    """Candidates with each code made missing."""
    coded = [j for j, feature in enumerate(features) if feature.codes]
    values = values.copy() if coded else values
    for j in coded:
        values[np.isin(values[:, j], features[j].codes), j] = np.nan
    return values
