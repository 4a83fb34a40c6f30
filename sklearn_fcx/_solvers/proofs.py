"""Try every allowed point that is cheaper than the best. This is the only source of proofs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .problem import Columns, Problem, rank_within
from .state import Ledger

_SLACK = 1e-8
_DISCARDED = 3  # rules between features may throw out most of the points


@dataclass(frozen=True)
class _Partial(Columns):
    """Points whose first features are decided."""

    rows: np.ndarray
    room: np.ndarray  # what is left of the bound
    n_changes: np.ndarray
    parent: np.ndarray
    value: np.ndarray


def list_cheaper(ledger: Ledger, rows: np.ndarray, most: Any) -> None:
    """Queue a proof of the best answer, or of none, where it takes at most `most` points."""
    quota = np.minimum(ledger.left, most)
    rows = rows[ledger.problem.rules.limits.exact[rows]]
    values, sources, listed = _points(ledger.problem, rows, ledger.bound, _DISCARDED * quota + 1)
    values, feasible = ledger.problem.rules.complete(values, sources)
    decisive = ledger.problem.model.is_decisive
    fresh = ledger.worth_asking(values, sources, feasible, again=not decisive)
    listed &= np.bincount(fresh.rows, minlength=len(quota)) <= quota
    if not decisive:
        ledger.prove_by_predict(fresh[listed[fresh.rows]], listed)
        return
    ledger.queue(fresh[listed[fresh.rows]])
    ledger.listed |= listed
    ledger.thorough |= listed


def _points(
    problem: Problem, rows: np.ndarray, bound: np.ndarray, cap: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All points under the bound, for the rows that have at most `cap`, and which rows do."""
    limits = problem.rules.limits
    zeros = np.zeros(len(rows))
    points = _Partial(rows, bound[rows] + _SLACK, zeros, zeros, zeros)
    # The finest grids go first, so that hopeless rows drop out before they cost anything.
    fineness = np.where(limits.is_number, problem.cost.rates * limits.grid.step, np.inf)
    order = [j for j in np.argsort(fineness, kind="stable") if limits.free[rows, j].any()]
    trail = []
    for j in order:
        if not len(points):
            return limits.origin[:0], rows[:0], np.zeros(len(bound), bool)
        expand = _expand_number if limits.is_number[j] else _expand_category
        points = expand(problem, points, j, cap)
        trail.append((j, points.parent, points.value))
    values, at = limits.origin[points.rows], np.arange(len(points))
    for j, parent, value in reversed(trail):
        values[:, j], at = value[at], parent[at]
    return values, points.rows, np.bincount(points.rows, minlength=len(bound)) > 0


def _room(problem: Problem, points: _Partial, j: int) -> np.ndarray:
    """What a change of feature `j` may cost; negative where none is possible."""
    count = problem.cost.counts[j]
    may = problem.rules.limits.free[:, j][points.rows]
    may &= points.n_changes + count <= problem.rules.max_changes
    return np.where(may, points.room - problem.cost.change_cost * count, -1)


def _within_cap(rows: np.ndarray, n_moves: np.ndarray, cap: np.ndarray) -> np.ndarray:
    return (np.bincount(rows, n_moves + 1, len(cap)) <= cap)[rows]


def _expand_number(problem: Problem, points: _Partial, j: int, cap: np.ndarray) -> _Partial:
    limits, room = problem.rules.limits, _room(problem, points, j)
    origin, low, high = (m[points.rows, j] for m in (limits.origin, limits.low, limits.high))
    radius = room / problem.cost.rates[j] if problem.cost.rates[j] else np.inf
    column, missing = np.array(j), np.isnan(origin)
    first = limits.grid.index(limits.grid.at_least(np.fmax(low, origin - radius), column), column)
    last = limits.grid.index(limits.grid.at_most(np.fmin(high, origin + radius), column), column)
    affordable = room >= np.where(missing, problem.cost.weights[j], 0)
    n_moves = np.where(affordable, np.maximum(last - first + 1, 0), 0)
    kept = _within_cap(points.rows, n_moves, cap)
    parent = np.repeat(np.flatnonzero(kept), n_moves[kept].astype(int))
    value = limits.grid.value(first[parent] + rank_within(parent), column)
    moved = value != origin[parent]
    return _children(problem, points, j, kept, parent[moved], value[moved])


def _expand_category(problem: Problem, points: _Partial, j: int, cap: np.ndarray) -> _Partial:
    limits, room = problem.rules.limits, _room(problem, points, j)
    elsewhere = limits.origin[:, j, None] != np.arange(limits.levels(j).shape[1])
    costs = np.where(limits.levels(j) & elsewhere, problem.cost.of_levels(j), np.nan)
    able = np.flatnonzero(room >= np.nan_to_num(costs, nan=np.inf).min(1)[points.rows])
    moves = costs[points.rows[able]] <= room[able, None]
    kept = _within_cap(points.rows, np.bincount(able, moves.sum(1), len(points)), cap)
    at, value = np.nonzero(moves & kept[able, None])
    return _children(problem, points, j, kept, able[at], value.astype(float))


def _children(
    problem: Problem,
    points: _Partial,
    j: int,
    kept: np.ndarray,
    parent: np.ndarray,
    value: np.ndarray,
) -> _Partial:
    """The kept points with feature `j` as it is, and then the given moves."""
    cost, stay, rows = problem.cost, np.flatnonzero(kept), points.rows[parent]
    spent = cost.of_cells(rows, np.array(j), value) + cost.change_cost * cost.counts[j]
    origin = problem.origin[points.rows[stay], j]
    return _Partial.join(
        [
            _Partial(points.rows[stay], points.room[stay], points.n_changes[stay], stay, origin),
            _Partial(
                rows,
                points.room[parent] - spent,
                points.n_changes[parent] + cost.counts[j],
                parent,
                value,
            ),
        ]
    )
