"""Small steps from a row's best answer: take something back, or trade one number for another."""

from __future__ import annotations

import numpy as np

from ..._core.arrays import Candidates, rank_within, true_cells
from ..._core.features import changed_cells
from ..problem import Problem
from ..state import Scored, SearchState

_N_INTERPOLATED = 6
_PAST_BOUNDARY = 2e-5  # in logits; margins are rounded to half of this
_MOST_TRADED = 24  # numbers of an answer; the pairs grow with their square
# Each trade spends a share of what it could, and takes back a multiple of what it spent.
_TRADE_SHARES = np.array([1, 1, 0.3, 0.3])
_TRADE_REFUNDS = np.array([1.05, 1.6, 1.05, 1.6])


def interpolated(problem: Problem, pool: Scored) -> Candidates:
    """The front of the pool, with its numbers scaled to where a straight margin would reach 0.

    This lands inside a narrow interval, and on a smooth model right at the boundary.
    """
    pool = pool[rank_within(pool.sources) < _N_INTERPOLATED]
    origin = problem.origin[pool.sources]
    move = np.nan_to_num(pool.values - origin) * problem.limits.is_number
    gain = pool.margin - problem.margin[pool.sources]
    usable = (gain > 0) & move.any(1)
    factor = (_PAST_BOUNDARY - problem.margin[pool.sources[usable]]) / gain[usable]
    at, features = true_cells(move[usable])
    scaled = Candidates(pool.sources[usable], pool.values[usable])
    way = move[usable][at, features]
    wanted = origin[usable][at, features] + way * factor[at]
    # Rounding away from the row keeps the result on the right side.
    scaled.values[at, features] = problem.limits.grid.inwards(wanted, features, -np.sign(way))
    return scaled


def trimmed(state: SearchState, positions: np.ndarray, cuts: np.ndarray) -> Candidates:
    """The best answer with one change dropped, or with one number cut back by each of `cuts`."""
    limits = state.problem.limits
    best = state.best.values[positions]
    origin = limits.origin[positions]
    at, features = true_cells(changed_cells(best, origin))
    dropped = best[at]
    dropped[np.arange(len(at)), features] = origin[at, features]
    without_one = Candidates(positions[at], dropped)

    can_cut = limits.is_number[features] & ~np.isnan(origin[at, features])
    can_cut[can_cut] = rank_within(at[can_cut]) * len(cuts) < state.problem.budget.first_option
    shares = np.tile(cuts, can_cut.sum())
    at = np.repeat(at[can_cut], len(cuts))
    features = np.repeat(features[can_cut], len(cuts))
    change = best[at, features] - origin[at, features]
    amount = np.maximum(np.abs(change) * shares, limits.grid.step[features])
    cut = best[at]
    cut[np.arange(len(at)), features] -= np.sign(change) * np.minimum(amount, np.abs(change))
    return Candidates.join([without_one, Candidates(positions[at], cut)])


def traded(state: SearchState, positions: np.ndarray, most: np.ndarray) -> Candidates:
    """The best answer with one number pushed further, and a little more taken back from another."""
    limits = state.problem.limits
    cost = state.problem.cost
    best = state.best.values[positions]
    change = np.nan_to_num(best - limits.origin[positions]) * limits.is_number
    end = np.where(change > 0, limits.high[positions], limits.low[positions])

    at, features = true_cells(change)
    paid = np.zeros(best.shape)
    room = np.zeros(best.shape)  # what it would cost to go on to the limit
    paid[at, features] = cost.of_cells(positions[at], features, best[at, features])
    room[at, features] = cost.of_cells(positions[at], features, end[at, features])
    room -= paid

    at, back, ahead = _pairs(
        _first_few(paid > 0), _first_few((paid > 0) & (room > 0)), most[positions]
    )
    sources = positions[at]
    refund = np.resize(_TRADE_REFUNDS, len(at))
    amount = np.resize(_TRADE_SHARES, len(at)) * np.minimum(
        room[at, ahead], paid[at, back] / refund
    )
    values = best[at]
    each = np.arange(len(at))
    values[each, ahead] = cost.reach(sources, ahead, end[at, ahead], paid[at, ahead] + amount)
    values[each, back] = cost.reach(sources, back, end[at, back], paid[at, back] - amount * refund)
    return Candidates(sources, values)


def _first_few(mask: np.ndarray) -> np.ndarray:
    return mask & (mask.cumsum(1) <= _MOST_TRADED)


def _pairs(first: np.ndarray, second: np.ndarray, most: np.ndarray) -> np.ndarray:
    """For each line, pairs of a true column of `first` and another of `second`, once a trade."""
    lines, backs = true_cells(first)
    which, aheads = true_cells(second[lines])
    found = np.array([lines[which], backs[which], aheads])[:, backs[which] != aheads]
    affordable = rank_within(found[0]) < most[found[0]]
    return np.repeat(found[:, affordable], len(_TRADE_SHARES), axis=1)
