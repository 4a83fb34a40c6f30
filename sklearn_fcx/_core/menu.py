"""The moves that the generator chooses among: for each feature, to stay, or one of a few others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import true_cells
from .features import Feature, changed_cells

STAY, TO, BY = range(3)

_MOST_VALUES = 24  # of each kind, for one number
_MOST_ENTRIES = 1200  # for all numbers together
_ANSWERS_PER_VALUE = 6
_MOST_LEVELS = 64  # beyond this, only the levels that answers used
_PLAIN_SHIFTS = np.array([-2, -1, -0.5, 0.5, 1, 2])  # in MADs, for what only the loss asks for
# How far, as a share of a move, an entry may fall short of it or pass it and still count for it.
_SHORT_TOLERANCE = 0.01
_LONG_TOLERANCE = 0.08
_LEAST_MATCH = 1e-6


@dataclass(frozen=True)
class Menu:
    """Arrays by entry, sorted by feature. Each feature's first entry is to stay."""

    feature: np.ndarray
    kind: np.ndarray
    value: np.ndarray  # a raw number or amount, or a level's code

    def applied(self, entries: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """Make candidates, by applying each row of `entries` to the same row of `origin`."""
        at, places = true_cells(self.kind[entries] != STAY)
        taken = entries[at, places]
        features = self.feature[taken]
        start = np.where(self.kind[taken] == BY, origin[at, features], 0)
        values = origin.copy()
        values[at, features] = start + self.value[taken]
        return values

    def matches(self, origin: np.ndarray, actions: np.ndarray, is_number: np.ndarray) -> np.ndarray:
        """(n_answers, n_entries): how well each entry does what an answer does.

        The entries of a feature add up to 1.
        """
        before = origin[:, self.feature]
        after = actions[:, self.feature]
        reached = np.where(self.kind == BY, before + self.value, self.value)
        move = np.where(np.isnan(before), np.abs(after) + 1, after - before)
        with np.errstate(divide="ignore", invalid="ignore"):
            beyond = (reached - after) / move
        miss = np.where(beyond < 0, -beyond / _SHORT_TOLERANCE, beyond / _LONG_TOLERANCE)
        miss = np.where(is_number[self.feature], miss, np.where(reached == after, 0, np.inf))
        stays = ~changed_cells(after, before)
        is_stay = self.kind == STAY
        miss = np.where(stays | is_stay, np.inf, miss)
        miss[stays & is_stay] = 0
        miss = np.nan_to_num(miss, nan=1e9, posinf=1e9)
        starts = np.flatnonzero(is_stay)
        owner = np.cumsum(is_stay) - 1
        matches = np.exp(np.minimum.reduceat(miss, starts, axis=1)[:, owner] - miss)
        matches /= np.add.reduceat(matches, starts, axis=1)[:, owner]
        # Tiny floats would make training several times slower.
        return np.where(matches < _LEAST_MATCH, 0, matches).astype(np.float32)


def learn_menu(
    features: Sequence[Feature], mutable: Sequence[int], origin: np.ndarray, actions: np.ndarray
) -> Menu:
    """Make a menu from the values that solved answers used, as the model rewards those."""
    n_numbers = sum(features[j].is_number for j in mutable)
    most = int(np.clip(_MOST_ENTRIES // (3 * max(n_numbers, 1)), 2, _MOST_VALUES))
    entries: list[tuple[int, int, float]] = []
    for j in mutable:
        feature = features[j]
        moved = changed_cells(actions[:, j], origin[:, j])
        after = actions[moved, j]
        entries.append((j, STAY, 0.0))
        if feature.is_categorical:
            is_small = len(feature.levels) <= _MOST_LEVELS
            levels = np.flatnonzero(feature.seen) if is_small else np.unique(after)
            entries += [(j, TO, float(level)) for level in levels]
            continue
        size = min(most, -(-len(after) // _ANSWERS_PER_VALUE))
        shifts = after - origin[moved, j]
        shifts = np.r_[_spread(shifts[~np.isnan(shifts)], size), feature.scale * _PLAIN_SHIFTS]
        entries += [
            (j, TO, v) for v in np.unique(np.r_[_commonest(after, size), _spread(after, size)])
        ]
        entries += [(j, BY, amount) for amount in np.unique(shifts)]
    owners, kinds, values = np.array(entries).reshape(-1, 3).T
    return Menu(owners.astype(np.int64), kinds.astype(np.int64), values)


def _commonest(values: np.ndarray, size: int) -> np.ndarray:
    distinct, counts = np.unique(values, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:size]
    return distinct[order[counts[order] > 1]]


def _spread(values: np.ndarray, size: int) -> np.ndarray:
    if not len(values):
        return values
    return np.quantile(values, np.linspace(0, 1, size + 1), method="nearest")
