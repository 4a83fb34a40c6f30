"""The rows that invariants are learned from, and what it takes for one to count as true."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from ..._core.features import Feature, without_codes
from ..._expressions.writing import written_name
from ..._tables.table import Table

ALWAYS = 0.995  # the share of the rows in which an invariant must hold
MOSTLY = 0.85  # the same for an exact formula, which chance cannot explain
FEWEST_ROWS = 100
MANY_VALUES = 13  # with fewer, a column has gaps everywhere, and often meets a formula by chance
_MOST_ROWS = 5000
_LEAST_BY_CHANCE = 0.03  # if independent columns would break it less often, it says nothing
_FALSE_FIND = 1e-3  # the chance of any false invariant of one kind


@dataclass(frozen=True)
class Sample:
    """Shuffled rows. Invariants are found in the first half, and confirmed in the second."""

    features: tuple[Feature, ...]
    values: np.ndarray

    @classmethod
    def of(cls, table: Table) -> Sample:
        """The order is fixed, so that the same table always gives the same invariants."""
        features = table.schema.features
        at = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]
        return cls(features, without_codes(features, table.origin[at]))

    def without_copies(self) -> Sample:
        """One copy of each row, as copies confirm nothing of how columns go together.

        Any copy may stay. Keeping the first would put all common rows in the first half.
        """
        order = np.random.default_rng(1).permutation(len(self.values))
        is_copy = pd.DataFrame(self.values[order]).duplicated().to_numpy()
        kept = self.values[np.sort(order[~is_copy])]
        return Sample(self.features, np.asfortranarray(kept))  # it is read column by column

    @property
    def first_half(self) -> np.ndarray:
        return self.values[: len(self.values) // 2]

    @property
    def numbers(self) -> list[int]:
        """The numeric features that vary."""
        return [j for j, f in enumerate(self.features) if f.is_number and f.minimum < f.maximum]

    def name(self, j: int) -> str:
        """The name of feature `j` in an expression: in backticks, unless it is an identifier."""
        return written_name(self.features[j].name)


def is_confirmed(breaks: np.ndarray, counts: np.ndarray, share: float = ALWAYS) -> bool:
    """True if `breaks` is rare enough in each half of the rows where `counts` is true."""
    halves = zip(np.array_split(breaks, 2), np.array_split(counts, 2), strict=True)
    return all(some.any() and broken[some].mean() <= 1 - share for broken, some in halves)


def beats_chance(n_broken: int, n_rows: int, by_chance: float, n_tried: int) -> bool:
    """True if so few breaks are unlikely where independent columns break it at `by_chance`."""
    if by_chance < _LEAST_BY_CHANCE:
        return False
    return bool(bdtr(n_broken, n_rows, by_chance) * n_tried < _FALSE_FIND)


def without_implied(links: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """Drop each link from a to c for which links from a to b and from b to c remain."""
    ends: dict[Any, set[Any]] = {}
    for start, end in links:
        ends.setdefault(start, set()).add(end)
    for start, end in reversed(links):
        if any(end in ends.get(middle, ()) for middle in ends[start] - {end}):
            ends[start].remove(end)
    return [(start, end) for start, end in links if end in ends[start]]
