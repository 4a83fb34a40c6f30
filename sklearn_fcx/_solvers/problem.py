"""What the search is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Protocol, Self

import numpy as np

from .._core.cost import Cost
from .._core.features import Feature
from .._core.limits import Limits

Candidates = tuple[np.ndarray, np.ndarray]  # values, and their source rows
Predicate = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Rules(Protocol):
    limits: Limits
    max_changes: float

    def project(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def complete(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


class Model(Protocol):
    spent: np.ndarray
    price: int
    verify_price: int

    @property
    def is_decisive(self) -> bool: ...

    def predicts_target(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray: ...

    def __call__(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class Problem:
    """Candidates are a matrix with a column for each feature; `rows` give their source rows."""

    features: tuple[Feature, ...]
    rules: Rules
    cost: Cost
    model: Model
    margin: np.ndarray  # of the rows as they are
    wanted: np.ndarray
    accepted: Callable[[int], np.ndarray]  # training rows that reach a wanted class
    excess: Callable[[np.ndarray, np.ndarray], np.ndarray] | None  # of LOF; 0 is plausible
    budget: int
    seed: int

    @property
    def origin(self) -> np.ndarray:
        return self.rules.limits.origin


class Columns:
    """A dataclass of arrays with one entry for each candidate."""

    def __len__(self) -> int:
        return len(self.rows)  # type: ignore[attr-defined]

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(array[index] for array in vars(self).values()))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        names = [field.name for field in fields(cls)]  # type: ignore[arg-type]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


@dataclass(frozen=True)
class Answers(Columns):
    rows: np.ndarray
    values: np.ndarray
    objective: np.ndarray
    plausible: np.ndarray
    optimal: np.ndarray


def rank_within(rows: np.ndarray) -> np.ndarray:
    """Number the entries of each row from 0. `rows` must be sorted."""
    starts = np.flatnonzero(np.r_[True, rows[1:] != rows[:-1]])
    return np.arange(len(rows)) - np.repeat(starts, np.diff(np.r_[starts, len(rows)]))


def best_within(rows: np.ndarray, key: np.ndarray, most: Any = 1) -> np.ndarray:
    """The positions of the `most` lowest keys of each row, sorted by row and key."""
    order = np.lexsort((key, rows))
    return order[rank_within(rows[order]) < most]


@cache
def _odd_numbers(size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**63, size=size, dtype=np.uint64) * 2 + 1


def fingerprints(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each candidate and its row."""
    bits = np.ascontiguousarray(values, float).view(np.uint64)
    factors = _odd_numbers(bits.shape[1] + 1)
    # Whole numbers differ in their top bits only, which a product would push out.
    mixed = (bits ^ (bits >> np.uint64(32))) * factors[1:]
    mixed ^= mixed >> np.uint64(29)
    return mixed @ factors[:0:-1].copy() + rows.astype(np.uint64) * factors[0]
