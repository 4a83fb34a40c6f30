"""Starts besides the generator's: single changes, their combinations, and accepted rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.features import changed_cells
from ..problem import Candidates, Problem, best_within, rank_within
from ..state import Ledger, Tried

_N_NEIGHBORS = 6
_N_CELLS = (1, 2, 3, 5, 8)
_SHARES = np.array([0.98, 0.4, np.nan, np.nan])  # of the room, for a number
_WIDE_SHARES = np.array([1, 0.5, 0.2, 0.05])  # of the way to a limit, while there is no answer


def towards_accepted(problem: Problem, rows: np.ndarray, base: np.ndarray) -> Candidates:
    """Copy ever more cells into `base` from the nearest training rows that the model accepts.

    This rescues rows that have no answer, and answers that are outliers.
    """
    limits, spans = problem.rules.limits, np.array([f.span for f in problem.features])
    values, sources = [base[:0]], [rows[:0]]
    for wanted in np.unique(problem.wanted[rows]):
        group, accepted = rows[problem.wanted[rows] == wanted], problem.accepted(wanted)
        distance = np.zeros((len(group), len(accepted)))
        for j, span in enumerate(spans):
            distance += _squared_gaps(
                base[group, j, None], accepted[:, j], span, limits.is_number[j]
            )
        nearest = accepted[np.argsort(distance, axis=1, kind="stable")[:, :_N_NEIGHBORS]]
        group, nearest = np.repeat(group, nearest.shape[1]), nearest.reshape(-1, len(spans))
        gaps = _squared_gaps(base[group], nearest, spans, limits.is_number) * limits.free[group]
        costs = np.where(limits.is_number, np.sqrt(gaps) * spans * problem.cost.rates, 1)
        rank = np.argsort(np.argsort(-gaps / (costs + 0.5), axis=1, kind="stable"), axis=1)
        for n_cells in (len(spans), *_N_CELLS):
            values.append(np.where(rank < n_cells, nearest, base[group]))
            sources.append(group)
    return np.concatenate(values), np.concatenate(sources)


def _squared_gaps(a: np.ndarray, b: np.ndarray, span: Any, is_number: Any) -> np.ndarray:
    """As LOF measures them."""
    return np.where(is_number, np.nan_to_num(((a - b) / span) ** 2), 2 * changed_cells(a, b))


def single_changes(
    ledger: Ledger, rows: np.ndarray, base: np.ndarray, rng: np.random.Generator
) -> Candidates:
    """Each affordable change of one feature of `base`, shuffled so that any first part is fair."""
    problem, limits = ledger.problem, ledger.problem.rules.limits
    room = ledger.bound[rows, None] - problem.cost.change_cost
    options, owners = [], []
    for j, feature in enumerate(problem.features):
        if feature.is_number:
            option = _numbers_to_try(problem, rows, j, room)
        else:
            usable = (
                limits.levels(j)[rows] & (problem.cost.of_levels(j)[rows] < room)
                if feature.levels
                else np.zeros((len(rows), 0), bool)
            )
            option = np.where(usable, np.arange(len(feature.levels)), np.nan)
        options.append(np.where(limits.free[rows, j, None], option, np.nan))
        owners += [j] * option.shape[1]
    order = rng.permutation(len(owners))
    table = np.hstack(options)[:, order]
    at, slot = np.nonzero(~np.isnan(table))
    most = rank_within(at) < 2 * ledger.left[rows[at]]
    at, slot = at[most], slot[most]
    values = base[rows[at]]
    values[np.arange(len(at)), np.array(owners, int)[order][slot]] = table[at, slot]
    return values, rows[at]


def _numbers_to_try(problem: Problem, rows: np.ndarray, j: int, room: np.ndarray) -> np.ndarray:
    limits = problem.rules.limits
    origin, low, high = (m[rows, j, None] for m in (limits.origin, limits.low, limits.high))
    reach = room / max(problem.cost.rates[j], 1e-300)
    shares = np.where(np.isinf(room), _WIDE_SHARES, _SHARES)
    step = limits.grid.step[j]
    down, up = (np.minimum(way, reach) * shares for way in (origin - low, high - origin))
    # Rounding towards the row keeps the change within the room.
    moves = np.hstack([-np.floor(down / step), np.floor(up / step)]) * step
    fills = np.quantile(problem.features[j].knots, np.linspace(0, 1, moves.shape[1]))
    return np.where(np.isnan(origin), fills, origin + np.where(moves == 0, np.nan, moves))


def combinations(
    ledger: Ledger, singles: Tried, base: np.ndarray, base_margin: np.ndarray
) -> Candidates:
    """Take the gains of single changes to add up, and buy the best ones at ever higher prices."""
    problem = ledger.problem
    gain = singles.margin - base_margin[singles.rows]
    singles, gain = singles[gain > 0], gain[gain > 0]
    moved = changed_cells(singles.values, base[singles.rows])
    price = singles.objective - problem.cost.objective(base, np.arange(len(base)))[singles.rows]
    order = best_within(singles.rows, price / gain, 64)
    singles, gain, moved = singles[order], gain[order], moved[order]
    rank, current, gains = rank_within(singles.rows), base.copy(), np.zeros(base.shape)
    steps, sources, shortfalls = [base[:0]], [singles.rows[:0]], [gain[:0]]
    for k in range(rank.max(initial=-1) + 1):
        at = np.flatnonzero(rank == k)
        at = at[gain[at] > (gains[singles.rows[at]] * moved[at]).sum(1)]
        rows = singles.rows[at]
        current[rows] = np.where(moved[at], singles.values[at], current[rows])
        gains[rows] = np.where(
            moved[at], gain[at, None] / moved[at].sum(1, keepdims=True), gains[rows]
        )
        steps.append(current[rows])
        sources.append(rows)
        shortfalls.append(np.abs(base_margin[rows] * 1.2 + gains[rows].sum(1)))
    values, rows, shortfall = (np.concatenate(parts) for parts in (steps, sources, shortfalls))
    # The ones expected near the boundary, and everything at once in case the gains disappoint.
    picks, last = best_within(rows, shortfall, 4), np.unique(rows)
    return np.vstack([values[picks], current[last]]), np.r_[rows[picks], last]
