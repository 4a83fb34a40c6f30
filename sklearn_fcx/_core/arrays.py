"""Arrays of candidates. `sources` gives, for each candidate, the position of its source row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from .compiled import compiled


@dataclass(frozen=True)
class Candidates:
    """A matrix with a line for each candidate. Subclasses add arrays of the same length."""

    sources: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(**{name: array[index] for name, array in vars(self).items()})

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        names = vars(parts[0])
        return cls(**{name: np.concatenate([vars(p)[name] for p in parts]) for name in names})


def true_cells(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each true cell. `np.nonzero` takes several times as long."""
    places = np.flatnonzero(mask)
    lines = places // max(mask.shape[1], 1)
    return lines, places - lines * mask.shape[1]


def first_within(sources: np.ndarray) -> np.ndarray:
    """True at the first entry of each source. `sources` must be sorted."""
    is_first = np.ones(len(sources), bool)
    is_first[1:] = sources[1:] != sources[:-1]
    return is_first


def rank_within(sources: np.ndarray) -> np.ndarray:
    """Number the entries of each source from 0. `sources` must be sorted."""
    places = np.arange(len(sources))
    return places - np.maximum.accumulate(places * first_within(sources))


def best_within(sources: np.ndarray, key: np.ndarray, most: Any = 1) -> np.ndarray:
    """The indices of the `most` lowest keys of each source, sorted by source and then key."""
    order = np.lexsort((key, sources))
    return order[rank_within(sources[order]) < most]


def last_passing(
    passes: Callable[[np.ndarray], np.ndarray], start: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """Bisect for the last float that passes, on the way from each `start` to its `end`.

    It halves the number of floats in between, not the distance. So 64 rounds give the exact
    float, however far away `end` is. `start` is taken to pass, and `end` to fail.
    """
    good = _as_ranks(start)
    bad = _as_ranks(end)
    for _ in range(64):
        middle = (good >> 1) + (bad >> 1) + (good & bad & 1)  # the mean, with no overflow
        passed = passes(_from_ranks(middle))
        good = np.where(passed, middle, good)
        bad = np.where(passed, bad, middle)
    return _from_ranks(good)


def _as_ranks(numbers: np.ndarray) -> np.ndarray:
    """Map floats to integers in the same order, so that neighbouring floats differ by 1."""
    bits = np.abs(numbers).view(np.int64)
    return np.where(numbers < 0, -bits, bits)


def _from_ranks(ranks: np.ndarray) -> np.ndarray:
    return np.sign(ranks) * np.abs(ranks).view(np.float64)


def fingerprints(values: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each candidate and its source."""
    bits = np.ascontiguousarray(values, float).view(np.uint64)
    factors = _odd_numbers(bits.shape[1] + 1)
    return _hash_lines(bits, factors[1:]) + sources.astype(np.uint64) * factors[0]


@compiled
def _hash_lines(bits: np.ndarray, factors: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(bits), np.uint64)
    for i in range(len(bits)):
        total = np.uint64(0)
        for j in range(bits.shape[1]):
            # Whole numbers differ in their top bits only, which a product would push out.
            mixed = (bits[i, j] ^ (bits[i, j] >> np.uint64(32))) * factors[j]
            total += (mixed ^ (mixed >> np.uint64(29))) * factors[j]
        hashes[i] = total
    return hashes


@cache
def _odd_numbers(size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**63, size=size, dtype=np.uint64) * 2 + 1
