"""Keep the branch and bound to the points that differ enough from a row's earlier options."""

from __future__ import annotations

import numpy as np

from ..._core.compiled import helper
from .sets import NOTHING, Space, add_level, cheapest, holds, write_set

NO_WAY = -2


@helper
def way_to_differ(space: Space, differing: np.ndarray) -> int:
    """Check that the point differs from each earlier option.

    Returns NOTHING if it does. Otherwise it returns a set of moves that would make it differ, or
    NO_WAY if the box holds no such move.
    """
    at = len(space.dimensions) + 1
    for option in range(len(differing)):
        way_out = NO_WAY
        for j in range(len(space.dimensions)):
            if np.isnan(differing[option, j, 0]):
                continue
            _write_differing(space, at, j, differing[option, j, 0], differing[option, j, 1])
            if holds(space, at, space.dimensions[j].point):
                way_out = NOTHING
                break
            if cheapest(space, at, space.dimensions[j].set)[0] < np.inf:
                way_out = j
        if way_out >= 0:
            _write_differing(
                space, at, way_out, differing[option, way_out, 0], differing[option, way_out, 1]
            )
            return at
        if way_out == NO_WAY:
            return NO_WAY
    return NOTHING


@helper
def _write_differing(space: Space, at: int, j: int, low: float, high: float) -> None:
    dimension = space.dimensions[j]
    write_set(space, at, j, np.bool_(True), low, high)
    if low <= high and not dimension.is_number:
        for level in range(dimension.stop - dimension.first):
            if level != low:
                add_level(space, at, level)
