"""Try on a row the answers of similar rows. This serves training only; nothing of it is kept."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.arrays import Candidates
from .._core.encoding import Encoding
from .._core.features import changed_cells
from .._core.limits import Limits

_SHORTFALL_WEIGHT = 1.5  # of a standard deviation of it, against a column's whole range
_AS_SHIFT_EVERY = 4  # other neighbours' answers are replayed as the values that they reached


@dataclass(frozen=True, kw_only=True)
class Replayer:
    """Proposes the answers of similar solved rows, until there is a trained generator."""

    encoding: Encoding
    origin: np.ndarray  # of the solved rows
    actions: np.ndarray
    goals: np.ndarray
    shortfall: np.ndarray
    n_neighbors: int

    def propose(
        self, limits: Limits, positions: np.ndarray, goals: np.ndarray, shortfall: np.ndarray
    ) -> Candidates:
        points = self._place(self.origin, self.shortfall)
        queries = self._place(limits.origin[positions], shortfall)
        distances = (points**2).sum(1) - 2 * queries @ points.T
        distances += 1e9 * (goals[:, None] != self.goals)
        nearest = np.argsort(distances.round(9), axis=1, kind="stable")[:, : self.n_neighbors]

        sources = np.repeat(positions, nearest.shape[1])
        origin = limits.origin[sources]
        reached = self.actions[nearest.ravel()]
        move = reached - self.origin[nearest.ravel()]
        was_changed = changed_cells(reached, self.origin[nearest.ravel()])
        # A number that is already past the value stays where it is.
        is_past = limits.is_number & ((reached - origin) * move < 0)
        as_shift = np.tile(np.arange(nearest.shape[1]) % _AS_SHIFT_EVERY == 1, len(positions))
        shifts = as_shift[:, None] & limits.is_number & ~np.isnan(origin + move)
        values = np.where(shifts, origin + move, np.where(is_past, origin, reached))
        return Candidates(sources, np.where(was_changed, values, origin))

    def _place(self, origin: np.ndarray, shortfall: np.ndarray) -> np.ndarray:
        scaled = _SHORTFALL_WEIGHT * shortfall / (self.shortfall.std() + 1e-9)
        return np.column_stack([self.encoding.encode(origin, fill=True), scaled])
