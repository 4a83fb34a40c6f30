"""Exact nearest neighbours in FCX's encoding, without building that encoding.

A number adds its squared gap, scaled to [0, 1]. Two different levels add 2, as their one-hot
columns would, and a level adds 1 against a missing or unseen one.

The points are sorted into small blocks of similar rows. A query first works out the least
distance that each block could have, measures the most promising blocks, and then only those
that could still hold something nearer. Equal distances go to the earlier point, so the result
does not depend on the batch, and ties cost neither time nor memory.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .compiled import compiled, helper
from .features import Feature

_BLOCK = 64  # points measured together; a whole number of vector registers
_QUERIES_AT_ONCE = 16  # they share each block while it is in the cache
_FIRST_BLOCKS = 3
_NO_LEVEL = -1.0
_FARTHEST = 1e15  # its square still fits in float32


class Blocks(NamedTuple):
    """The points, as the compiled search reads them. Axes list numbers first, then levels."""

    feature: np.ndarray  # (n_axes,) the column of the candidate matrix behind each axis
    centre: np.ndarray  # (n_numbers,) the median, which also stands in for a missing number
    span: np.ndarray  # (n_numbers,)
    points: np.ndarray  # (n_points, n_axes) float64
    cells: np.ndarray  # (n_blocks, n_axes, _BLOCK) float32
    members: np.ndarray  # (n_blocks, _BLOCK) positions in `points`, and -1 as padding
    low: np.ndarray  # (n_numbers, n_blocks)
    high: np.ndarray
    level_gap: np.ndarray  # (n_levels, n_blocks) the least that a query's level adds
    level_start: np.ndarray  # (n_categories,) where each one's level 0 is in `level_gap`


def index_points(features: Sequence[Feature], values: np.ndarray) -> Blocks:
    """Prepare the rows of a candidate matrix for `nearest`."""
    numbers = [j for j, feature in enumerate(features) if feature.is_number]
    categories = [j for j, feature in enumerate(features) if feature.levels]
    axes = np.array(numbers + categories, np.int64)
    centre = np.array([features[j].median for j in numbers], float)
    span = np.array([features[j].span for j in numbers], float)
    points = _place(np.ascontiguousarray(values, float), axes, centre, span)

    groups = _split_into_blocks(points, len(numbers))
    members = np.full((len(groups), _BLOCK), -1)
    cells = np.empty((len(groups), len(axes), _BLOCK), np.float32)
    for block, group in enumerate(groups):
        members[block, : len(group)] = group
        cells[block] = points[np.resize(group, _BLOCK)].T

    number_cells = cells[:, : len(numbers)]
    n_levels = [len(features[j].levels) for j in categories]
    level_gap, level_start = _level_gaps(cells[:, len(numbers) :], n_levels)
    return Blocks(
        feature=axes,
        centre=centre,
        span=span,
        points=points,
        cells=cells,
        members=members,
        low=number_cells.min(2).T.copy(),
        high=number_cells.max(2).T.copy(),
        level_gap=level_gap,
        level_start=level_start,
    )


def _split_into_blocks(points: np.ndarray, n_numbers: int) -> list[np.ndarray]:
    """Halve the points along the axis on which they differ most, until each part fits a block."""
    blocks = []
    pending = [np.arange(len(points))]
    while pending:
        group = pending.pop()
        if len(group) <= _BLOCK:
            blocks.append(group)
            continue
        axis = _widest_axis(points[group[:: 1 + len(group) // 512]], n_numbers)
        group = group[np.argsort(points[group, axis], kind="stable")]
        cut = _cut_position(points[group, axis], is_number=axis < n_numbers)
        pending += [group[:cut], group[cut:]]
    return blocks


def _widest_axis(points: np.ndarray, n_numbers: int) -> int:
    levels = points[:, n_numbers:]
    # Half the mean squared distance between two points is the variance, for either kind.
    shifts = (1, len(points) // 3, len(points) // 2)
    differing = np.mean([levels != np.roll(levels, shift, axis=0) for shift in shifts], (0, 1))
    return int(np.concatenate([points[:, :n_numbers].var(0), differing]).argmax())


def _cut_position(ordered: np.ndarray, is_number: bool) -> int:
    """Cut between two levels if possible. Otherwise cut so that blocks come out full."""
    middle = len(ordered) // 2
    boundaries = np.flatnonzero(np.diff(ordered)) + 1
    if len(boundaries):
        middle = int(boundaries[np.abs(boundaries - middle).argmin()])
        if not is_number or len(boundaries) == 1:
            return middle
    n_blocks = np.clip(round(middle / _BLOCK), 1, (len(ordered) - 1) // _BLOCK)
    return int(n_blocks) * _BLOCK


def _level_gaps(codes: np.ndarray, n_levels: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """For each level and block, the least squared distance to the block's levels.

    Each category's lines start with one for a query that has no level.
    """
    blocks = np.arange(len(codes))[:, None]
    tables = [np.zeros((0, len(codes)), np.float32)]
    for axis, size in enumerate(n_levels):
        present = np.zeros((size + 1, len(codes)), bool)
        present[codes[:, axis].astype(int) + 1, blocks] = True
        gaps = np.where(present, 0, np.where(present[0], 1, 2))
        gaps[0] = ~present[0]
        tables.append(gaps.astype(np.float32))
    starts = np.cumsum([len(table) for table in tables])[:-1] + 1
    return np.vstack(tables), starts.astype(np.int64)


@compiled
def _place(
    values: np.ndarray, axes: np.ndarray, centre: np.ndarray, span: np.ndarray
) -> np.ndarray:
    """The coordinates of candidates."""
    points = np.empty((len(values), len(axes)))
    for i in range(len(values)):
        for axis in range(len(axes)):
            value = values[i, axes[axis]]
            if axis >= len(centre):
                points[i, axis] = value if value >= 0 else _NO_LEVEL
            elif np.isnan(value):
                points[i, axis] = 0.0
            else:
                scaled = (value - centre[axis]) / span[axis]
                points[i, axis] = min(max(scaled, -_FARTHEST), _FARTHEST)
    return points


@compiled
def nearest(blocks: Blocks, values: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances and positions of each candidate's `k` nearest points, nearest first."""
    queries = _place(values, blocks.feature, blocks.centre, blocks.span)
    squared = np.full((len(queries), k), np.inf, np.float32)
    found = np.full((len(queries), k), len(blocks.points))
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        stop = start + _QUERIES_AT_ONCE
        _search(blocks, queries[start:stop], squared[start:stop], found[start:stop])

    distances = np.empty((len(queries), k))
    for i in range(len(queries)):
        for rank in range(k):
            point = blocks.points[found[i, rank]]
            distances[i, rank] = _distance(queries[i], point, len(blocks.centre))
    return distances, found


@helper(allocates=True)
def _search(blocks: Blocks, queries: np.ndarray, squared: np.ndarray, found: np.ndarray) -> None:
    """Fill `squared` and `found` for a few queries."""
    cells = blocks.cells
    members = blocks.members
    n_numbers = len(blocks.centre)
    least = np.zeros((len(queries), len(cells)), np.float32)
    sums = np.empty(_BLOCK, np.float32)
    for i in range(len(queries)):
        _bound_blocks(blocks, queries[i], least[i])
        for _ in range(min(_FIRST_BLOCKS, len(cells))):
            block = _smallest(least[i])
            _measure(cells, block, queries, i, n_numbers, sums)
            _keep_nearest(sums, members, block, squared, found, i)
            least[i, block] = np.nan  # never passes a comparison again
    for block in range(len(cells)):
        for i in range(len(queries)):
            if least[i, block] <= squared[i, -1]:
                _measure(cells, block, queries, i, n_numbers, sums)
                _keep_nearest(sums, members, block, squared, found, i)


@helper
def _smallest(least: np.ndarray) -> int:
    best = 0
    lowest = np.inf
    for block in range(len(least)):
        if least[block] < lowest:
            best = block
            lowest = least[block]
    return best


@helper
def _bound_blocks(blocks: Blocks, query: np.ndarray, least: np.ndarray) -> None:
    """Add up the least squared distance from a query to each block."""
    low = blocks.low
    high = blocks.high
    level_gap = blocks.level_gap
    for axis in range(len(low)):
        value = np.float32(query[axis])
        for block in range(len(least)):
            gap = max(low[axis, block] - value, value - high[axis, block], np.float32(0))
            least[block] += gap * gap
    for category, start in enumerate(blocks.level_start):
        line = np.uint64(start + int(query[len(low) + category]))
        for block in range(len(least)):
            least[block] += level_gap[line, block]


@helper
def _measure(
    cells: np.ndarray, block: int, queries: np.ndarray, i: int, n_numbers: int, sums: np.ndarray
) -> None:
    """The squared distances from query `i` to the points of one block."""
    size = len(sums)
    for slot in range(size):
        sums[slot] = 0
    for axis in range(n_numbers):
        value = np.float32(queries[i, axis])
        for slot in range(size):
            gap = cells[block, axis, slot] - value
            sums[slot] += gap * gap
    for axis in range(n_numbers, cells.shape[1]):
        level = np.float32(queries[i, axis])
        own = np.float32(level >= 0)
        for slot in range(size):
            other = cells[block, axis, slot]
            sums[slot] += np.float32(other != level) * (own + np.float32(other >= 0))


@helper
def _keep_nearest(
    sums: np.ndarray,
    members: np.ndarray,
    block: int,
    squared: np.ndarray,
    found: np.ndarray,
    i: int,
) -> None:
    """Insert a block's points into the sorted list of query `i`."""
    k = squared.shape[1]
    for slot in range(len(sums)):
        if sums[slot] > squared[i, k - 1] or members[block, slot] < 0:
            continue
        entry = (sums[slot], members[block, slot])
        rank = k
        while rank > 0 and entry < (squared[i, rank - 1], found[i, rank - 1]):
            if rank < k:
                squared[i, rank] = squared[i, rank - 1]
                found[i, rank] = found[i, rank - 1]
            rank -= 1
        if rank < k:
            squared[i, rank], found[i, rank] = entry


@helper
def _distance(a: np.ndarray, b: np.ndarray, n_numbers: int) -> float:
    """The distance in float64, as float32 is only good for choosing the neighbours."""
    total = 0.0
    for axis in range(n_numbers):
        total += (a[axis] - b[axis]) ** 2
    for axis in range(n_numbers, len(a)):
        if a[axis] != b[axis]:
            total += int(a[axis] >= 0) + int(b[axis] >= 0)
    return np.sqrt(total)
