"""Prove an answer, or that there is none, by trying every allowed point that is cheaper.

The points are built one feature at a time. Each partial point either leaves the feature alone or
takes one of the moves that what is left of the bound can pay for. A row drops out as soon as it
has more points than it can afford to try.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.arrays import Candidates, rank_within, true_cells
from .problem import Problem
from .state import SearchState

_SLACK = 1e-8  # objectives are rounded, so look a little past the bound
_WAVES = (0.15, 0.4)  # shares of what it costs to move every number to its upper limit
_LISTED_PER_TRIED = 3  # rules between features may throw out most of the points


@dataclass(frozen=True)
class _Partial(Candidates):
    """Points whose first features are decided. `values` holds only the latest of those."""

    parent: np.ndarray  # the point, one feature earlier, that this one extends
    room: np.ndarray  # what is left of the bound
    n_changes: np.ndarray


def try_to_prove(state: SearchState, positions: np.ndarray, most: Any) -> None:
    """Start a proof for each row where that takes at most `most` points."""
    problem = state.problem
    quota = np.minimum(state.left, most)
    positions = positions[problem.limits.exact[positions]]
    if not len(positions):
        return
    points = _points_under(problem, positions, state.bound, _LISTED_PER_TRIED * quota + 1)
    listed = np.bincount(points.sources, minlength=len(quota)) > 0
    _, feasible = problem.rules.complete(points.values, points.sources)
    state.offer_proof(points[feasible], listed, quota)


def try_cheapest_first(state: SearchState, positions: np.ndarray) -> np.ndarray:
    """Prove the rows that can afford to try all their points. Returns the other rows.

    Cheap points go first, in waves: once one works, no dearer point needs to be tried.
    """
    problem = state.problem
    limits = problem.limits
    n_values = np.where(limits.free, (limits.high - limits.low) / limits.grid.step + 1, 1)
    is_small = np.log(n_values).sum(1) <= np.log1p(state.left / 2)
    small = positions[(is_small & limits.exact)[positions]]
    if not len(small):
        return positions
    furthest = np.where(limits.free & limits.is_number, limits.high, limits.origin)
    dearest = problem.cost.objective(furthest, np.arange(len(furthest)))
    no_cap = np.full(len(dearest), np.inf)
    for share in _WAVES:
        lacking = small[np.isinf(state.bound[small])]
        state.offer(_points_under(problem, lacking, share * dearest, no_cap))
        state.ask()
    try_to_prove(state, small, np.inf)
    state.ask()
    return positions[~state.proved[positions]]


def _points_under(
    problem: Problem, positions: np.ndarray, bound: np.ndarray, cap: np.ndarray
) -> Candidates:
    """All points under the bound, the origin included, for the rows that have at most `cap`."""
    limits = problem.limits
    zeros = np.zeros(len(positions))
    points = _Partial(positions, zeros, zeros, bound[positions] + _SLACK, zeros)
    steps = []
    for j in _finest_first(problem):
        if not len(points):
            return Candidates(positions[:0], limits.origin[:0])
        if limits.free[positions, j].any():
            extend = _extend_number if limits.is_number[j] else _extend_category
            points = extend(problem, points, j, cap)
            steps.append((j, points.parent, points.values))

    values = limits.origin[points.sources]
    at = np.arange(len(points))
    for j, parent, cells in reversed(steps):
        values[:, j] = cells[at]
        at = parent[at]
    return Candidates(points.sources, values)


def _finest_first(problem: Problem) -> np.ndarray:
    """The features, those with the finest grid first, so rows with too many points stop early."""
    limits = problem.limits
    coarseness = np.where(limits.is_number, limits.grid.step / problem.scales, np.inf)
    return np.argsort(coarseness, kind="stable")


def _room_for(problem: Problem, points: _Partial, j: int) -> np.ndarray:
    """What a change of feature `j` may cost; negative where none is possible."""
    count = problem.cost.counts[j]
    may_change = problem.limits.free[points.sources, j]
    may_change &= points.n_changes + count <= problem.program.max_changes[points.sources]
    return np.where(may_change, points.room - problem.cost.change_cost * count, -1)


def _within_cap(sources: np.ndarray, n_moves: np.ndarray, cap: np.ndarray) -> np.ndarray:
    n_points = np.bincount(sources, n_moves + 1, len(cap))
    return (n_points <= cap)[sources]


def _extend_number(problem: Problem, points: _Partial, j: int, cap: np.ndarray) -> _Partial:
    limits = problem.limits
    grid = limits.grid
    sources = points.sources
    feature = np.array(j)
    origin = limits.origin[sources, j]
    low = limits.low[sources, j]
    high = limits.high[sources, j]

    room = _room_for(problem, points, j)
    lowest = problem.cost.reach(sources, feature, np.fmin(low, origin), room)
    highest = problem.cost.reach(sources, feature, np.fmax(high, origin), room)
    # A missing number can be filled with any value, at one price.
    first = grid.index(grid.inwards(np.fmax(low, lowest), feature, -1), feature)
    last = grid.index(grid.inwards(np.fmin(high, highest), feature, 1), feature)
    least_price = np.where(np.isnan(origin), problem.cost.of_cells(sources, feature, low), 0)
    n_moves = np.where(room >= least_price, np.maximum(last - first + 1, 0), 0)

    kept = _within_cap(sources, n_moves, cap)
    parent = np.repeat(np.flatnonzero(kept), n_moves[kept].astype(int))
    cells = grid.value(first[parent] + rank_within(parent), feature)
    moved = cells != origin[parent]
    return _children(problem, points, j, kept, parent[moved], cells[moved])


def _extend_category(problem: Problem, points: _Partial, j: int, cap: np.ndarray) -> _Partial:
    allowed = problem.limits.levels(j)
    elsewhere = problem.origin[:, j, None] != np.arange(allowed.shape[1])
    prices = np.where(allowed & elsewhere, problem.cost.of_levels(j), np.nan)

    room = _room_for(problem, points, j)
    least_price = np.nan_to_num(prices, nan=np.inf).min(1)
    able = np.flatnonzero(room >= least_price[points.sources])
    moves = prices[points.sources[able]] <= room[able, None]
    n_moves = np.bincount(able, moves.sum(1), len(points))

    kept = _within_cap(points.sources, n_moves, cap)
    at, levels = true_cells(moves & kept[able, None])
    return _children(problem, points, j, kept, able[at], levels.astype(float))


def _children(
    problem: Problem,
    points: _Partial,
    j: int,
    kept: np.ndarray,
    parent: np.ndarray,
    cells: np.ndarray,
) -> _Partial:
    """The kept points with feature `j` as it is, and then the given moves of it."""
    stay = np.flatnonzero(kept)
    unmoved = _Partial(
        sources=points.sources[stay],
        values=problem.origin[points.sources[stay], j],
        parent=stay,
        room=points.room[stay],
        n_changes=points.n_changes[stay],
    )
    cost = problem.cost
    sources = points.sources[parent]
    price = cost.of_cells(sources, np.array(j), cells) + cost.change_cost * cost.counts[j]
    moved = _Partial(
        sources=sources,
        values=cells,
        parent=parent,
        room=points.room[parent] - price,
        n_changes=points.n_changes[parent] + cost.counts[j],
    )
    return _Partial.join([unmoved, moved])
