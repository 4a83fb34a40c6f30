"""Exact nearest neighbours whose ties always break the same way.

Tables of whole numbers are full of equal distances. scikit-learn's choice among those varies
with the batch, which a row's answer must not, and it has a fixed price for each call.
"""

from __future__ import annotations

from functools import cache
from threading import Lock

import numpy as np
from threadpoolctl import ThreadpoolController

_BLOCK_CELLS = 1_000_000
_N_LANES = 256
_LIMIT_LOCK = Lock()  # overlapping limits would restore each other's, and stay in force


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class Neighbors:
    def __init__(self, points: np.ndarray) -> None:
        self._points, self._centre = points, points.mean(0)
        centred = points - self._centre
        norms = (centred**2).sum(1)
        # Padding to whole lanes lets one reshape split the points among them.
        self._matrix = np.zeros(
            (points.shape[1] + 1, len(points) + -len(points) % _N_LANES), np.float32
        )
        self._matrix[-1] = 1e30
        self._matrix[:, : len(points)] = np.vstack([-2 * centred.T, norms])
        self._largest_norm = norms.max()

    def query(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and positions, nearest first; among equals, the earlier point."""
        size = max(_BLOCK_CELLS // self._matrix.shape[1], 1)
        # Idle BLAS threads spin for a while, and would slow the model's own threads down.
        with _LIMIT_LOCK, _thread_pools().limit(limits=1, user_api="blas"):
            parts = [self._query(queries[s : s + size], k) for s in range(0, len(queries), size)]
        distances, positions = zip(*parts, strict=True)
        return np.concatenate(distances), np.concatenate(positions)

    def _query(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Shortlist in float32, with room for its error, and then measure exactly."""
        centred = (queries - self._centre).clip(-1e9, 1e9)
        rough = np.column_stack([centred, np.ones(len(queries))]).astype(np.float32) @ self._matrix
        lane_best = rough.reshape(len(queries), -1, _N_LANES).min(1)
        error = 2e-5 * (self._largest_norm + (centred**2).sum(1))
        reach = (np.partition(lane_best, k - 1)[:, k - 1] + error).astype(np.float32)
        at, near = np.divmod(np.flatnonzero(rough <= reach[:, None]), rough.shape[1])
        gaps = self._points[near] - queries[at]
        squared = np.round(np.einsum("ij,ij->i", gaps, gaps), 14)
        order = np.lexsort((squared, at))
        best = order[np.searchsorted(at, np.arange(len(queries)))[:, None] + np.arange(k)]
        return np.sqrt(squared[best]), near[best]
