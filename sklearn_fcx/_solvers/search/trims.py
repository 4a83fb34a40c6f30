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
_EXCHANGE_CUTS = np.array([0.3])  # the share of a change to give up, if not all of it
_NUDGES = (0.1, 0.3, 1.0)  # in MADs
_RESPENT = 0.95  # of what is saved, so that the exchange is a gain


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


def exchanged(state: SearchState, positions: np.ndarray, most: np.ndarray) -> Candidates:
    """The best answer with a change cut back, and what that saves spent on each other number.

    Far from the target, the first scan says little: a number that does nothing at the row itself
    may be the cheapest way across the last stretch.
    """
    limits = state.problem.limits
    cost = state.problem.cost
    bases = trimmed(state, positions, _EXCHANGE_CUTS)
    values, _ = state.problem.rules.repair(bases.values, bases.sources)
    bases = Candidates(bases.sources, values)
    saved = state.best.objective[bases.sources] - cost.objective(bases.values, bases.sources)
    room = _RESPENT * saved - cost.change_cost
    is_unused = ~changed_cells(state.best.values, limits.origin) & ~np.isnan(limits.origin)
    is_open = (limits.free & limits.is_number & is_unused)[bases.sources] & (room > 0)[:, None]
    at, features = true_cells(is_open)
    order = np.argsort(bases.sources[at], kind="stable")
    by_row = bases.sources[at[order]]
    order = order[2 * rank_within(by_row) < most[by_row]]  # each is tried both ways
    at = at[order]
    features = features[order]

    sources = bases.sources[at]
    both_ways = []
    for sign, ends in ((-1, limits.low), (1, limits.high)):
        reached = cost.reach(sources, features, ends[sources, features], room[at])
        moved = bases[at]
        moved.values[np.arange(len(at)), features] = limits.grid.inwards(reached, features, sign)
        both_ways.append(moved)
    return Candidates.join(both_ways)


def nudged(state: SearchState, positions: np.ndarray) -> Candidates:
    """The cheapest answer with one number moved a little further, each way, smallest moves first.

    An outlier is often only just one, and then a small further change makes it plausible.
    """
    limits = state.problem.limits
    cheapest = state.cheapest.values[positions]
    at, features = true_cells(limits.free[positions] & limits.is_number & ~np.isnan(cheapest))
    scales = state.problem.scales
    parts = []
    for size in _NUDGES:
        distance = np.maximum(size * scales[features], limits.grid.step[features])
        for sign in (-1, 1):
            values = cheapest[at]
            values[np.arange(len(at)), features] += sign * distance
            parts.append(Candidates(positions[at], values))
    return Candidates.join(parts)


def _first_few(mask: np.ndarray) -> np.ndarray:
    return mask & (mask.cumsum(1) <= _MOST_TRADED)


def _pairs(first: np.ndarray, second: np.ndarray, most: np.ndarray) -> np.ndarray:
    """List (line, a true column of `first`, another true column of `second`), `most` a line.

    Each triple is repeated for each kind of trade.
    """
    lines, backs = true_cells(first)
    which, aheads = true_cells(second[lines])
    found = np.array([lines[which], backs[which], aheads])[:, backs[which] != aheads]
    affordable = rank_within(found[0]) < most[found[0]]
    return np.repeat(found[:, affordable], len(_TRADE_SHARES), axis=1)
