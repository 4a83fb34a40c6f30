"""Whether, and which way, the person's steps can move a feature."""

from __future__ import annotations

from functools import cache

import numpy as np

from ..._core.features import changed_cells
from ..._problem.bound_rules import BoundRules

# Of the way to a limit. The largest step may go too far, as when it pays more than is owed.
_SHARES = np.r_[np.arange(8, 0, -1) / 8, 0.5 ** np.arange(4, 12)]


class Moves:
    """`is_fixed` is a proof, as a letter says so.

    `can_help` rests on single steps that are tried.
    """

    def __init__(self, rules: BoundRules) -> None:
        self._rules = rules
        self._each = np.arange(len(rules.origin))
        self._idle = self._played(rules.limits.origin, self._each)  # this is nobody's doing
        self._reached = cache(self._reached_by)

    def is_fixed(self, row: int, j: int) -> bool:
        """Whether the feature comes out the same, whatever the person does."""
        rules = self._rules
        low, high = rules.lowered.extent[:, row, j]
        is_pinned = rules.facts[j].feature.is_number and low == high
        return bool(
            is_pinned or not self._open_choices(row, j) or rules.rows.bounds.is_frozen(row, j)
        )

    def can_help(self, row: int, j: int, typical: float, helpful: np.ndarray) -> bool:
        """Whether a number can move towards the typical one, or a category to a `helpful` level."""
        start = self._idle[row, j]
        for k in self._open_choices(row, j):
            cells = self._reached(k, j)[row]
            cells = cells[changed_cells(cells, start)]
            if not self._rules.facts[j].feature.is_number:
                helps = np.isin(cells, helpful)
            else:
                way = typical - self._rules.origin[row, j]
                helps = np.isnan(start) | ((cells - start) * way > 0)
            if helps.any():
                return True
        return False

    def _open_choices(self, row: int, j: int) -> list[int]:
        return [k for k in self._rules.choices_behind(j) if self._rules.limits.free[row, k]]

    def _reached_by(self, k: int, j: int) -> np.ndarray:
        """(n_rows, n_tried): feature `j` after choice `k` alone; NaN where that passes a bound."""
        rules = self._rules
        limits = rules.limits
        tried = self._values_of(k)
        sources = self._each.repeat(tried.shape[1])
        plans = limits.origin[sources]
        plans[:, k] = tried.ravel()
        final = self._played(limits.snap(plans, sources), sources)
        is_within = rules.rows.bounds.contains(final, sources)
        # A bound that is passed anyway is for another step to mend.
        is_within |= ~rules.rows.bounds.contains(self._idle, self._each)[sources]
        return np.where(is_within.all(1), final[:, j], np.nan).reshape(tried.shape)

    def _values_of(self, k: int) -> np.ndarray:
        """By row: each level; or the two ends, and if more depends on it, ever nearer values."""
        limits = self._rules.limits
        if not limits.is_number[k]:
            levels = np.arange(len(self._rules.features[k].levels), dtype=float)
            return np.tile(levels, (len(self._each), 1))
        ends = np.column_stack([limits.low[:, k], limits.high[:, k]])
        if not self._rules.definitions:
            return ends
        start = np.where(np.isnan(limits.origin[:, [k]]), ends, limits.origin[:, [k]])
        return np.hstack([start + share * (ends - start) for share in _SHARES])

    def _played(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self._rules.play(self._rules.amounts(plans), sources).final
