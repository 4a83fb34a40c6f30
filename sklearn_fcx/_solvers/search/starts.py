"""Starts besides the generator's: single changes, their combinations, and accepted rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.arrays import Candidates, best_within, rank_within, true_cells
from ..._core.features import changed_cells
from ..problem import Problem
from ..state import Scored, SearchState

_N_DONORS = 6
_N_CELLS_BORROWED = (1, 2, 3, 5, 8)
_LEAST_CELL_PRICE = 0.5  # so that a tiny move does not look like a bargain
# How far to move a number: shares of what the bound allows or, with no bound yet, of the way to
# its limit.
_SHARES = np.array([0.98, 0.4, np.nan, np.nan])
_SHARES_WITHOUT_BOUND = np.array([1, 0.5, 0.2, 0.05])
_SPARE = 1.25
_MANY_LEVELS = 100
# The gain to buy, as a multiple of what is lacking. Gains may not add up, or may do more than that.
_GAINS_BOUGHT = np.array([1.0, 1.02, 0.8, 1.2, 1.6, 2.5, np.inf])


def towards_accepted(problem: Problem, positions: np.ndarray, base: np.ndarray) -> Candidates:
    """Copy ever more cells into `base` from the nearest training rows that the model accepts.

    This rescues rows that have no answer, and answers that are outliers.
    """
    limits = problem.limits
    spans = np.array([feature.span for feature in problem.features])
    donors_by_row = []
    for position in positions:
        accepted = problem.accepted(position)
        distances = _squared_gaps(base[position], accepted, spans, limits.is_number).sum(1)
        donors_by_row.append(accepted[np.argsort(distances, kind="stable")[:_N_DONORS]])
    sources = np.repeat(positions, [len(donors) for donors in donors_by_row])
    donors = np.vstack(donors_by_row)

    # Borrow first the cells that close most of the gap for their price.
    gaps = _squared_gaps(base[sources], donors, spans, limits.is_number) * limits.free[sources]
    at, features = true_cells(gaps)
    worth = np.zeros(gaps.shape)
    prices = problem.cost.of_cells(sources[at], features, donors[at, features])
    worth[at, features] = gaps[at, features] / (prices + _LEAST_CELL_PRICE)
    rank = np.argsort(np.argsort(-worth, axis=1, kind="stable"), axis=1)
    sizes = (len(spans), *_N_CELLS_BORROWED)
    mixes = [Candidates(sources, np.where(rank < n, donors, base[sources])) for n in sizes]
    return Candidates.join(mixes)


def _squared_gaps(a: np.ndarray, b: np.ndarray, spans: Any, is_number: Any) -> np.ndarray:
    """The squared distance between `a` and `b` in each cell, as LOF measures it."""
    numbers = ((a - b) / spans) ** 2
    return np.where(is_number, np.where(np.isnan(numbers), 0, numbers), 2 * changed_cells(a, b))


def single_changes(
    state: SearchState,
    positions: np.ndarray,
    base: np.ndarray,
    most: np.ndarray,
    rng: np.random.Generator,
) -> Candidates:
    """Each affordable change of one feature of `base`, for about `most` a row.

    Every number's longest moves, and the levels of accepted rows, come before the rest. Within
    those two parts the order is shuffled, so that any first part is fair.
    """
    problem = state.problem
    room = state.bound[positions] - problem.cost.change_cost
    # Each block has a line for each row, and NaN where there is nothing to try.
    blocks = []
    owners = []
    comes_later = []
    for j, feature in enumerate(problem.features):
        if not feature.is_number:
            block = _levels_to_try(problem, positions, j, room)
        elif problem.limits.free[positions, j].any():
            block = _numbers_to_try(problem, positions, j, room)
        else:  # its slots stay, so that the order does not depend on the other rows
            block = np.full((len(positions), 2 * len(_SHARES)), np.nan)
        blocks.append(np.where(problem.limits.free[positions, j, None], block, np.nan))
        owners += [j] * block.shape[1]
        comes_later.append(_comes_later(problem, positions, j, block.shape[1]))

    order = rng.permutation(len(owners))
    table = np.hstack(blocks)[:, order]
    at, slot = true_cells(~np.isnan(table))
    is_later = np.hstack(comes_later)[:, order][at, slot]
    # Some will turn out to be known already, or beyond repair.
    affordable = best_within(at, is_later, np.inf)
    affordable = affordable[rank_within(at[affordable]) < _SPARE * most[positions[at[affordable]]]]
    at = at[affordable]
    slot = slot[affordable]
    values = base[positions[at]]
    values[np.arange(len(at)), np.array(owners, int)[order][slot]] = table[at, slot]
    return Candidates(positions[at], values)


def _comes_later(problem: Problem, positions: np.ndarray, j: int, n_slots: int) -> np.ndarray:
    is_later = np.zeros((len(positions), n_slots), bool)
    if problem.features[j].is_number:
        is_later[:] = np.arange(n_slots) % len(_SHARES) > 0
    elif n_slots > _MANY_LEVELS:
        for line, position in zip(is_later, positions, strict=True):
            line[:] = ~np.isin(np.arange(n_slots), problem.accepted(position)[:, j])
    return is_later


def _levels_to_try(problem: Problem, positions: np.ndarray, j: int, room: np.ndarray) -> np.ndarray:
    allowed = problem.limits.levels(j)[positions]
    affordable = problem.cost.of_levels(j)[positions] < room[:, None]
    return np.where(allowed & affordable, np.arange(allowed.shape[1]), np.nan)


def _numbers_to_try(
    problem: Problem, positions: np.ndarray, j: int, room: np.ndarray
) -> np.ndarray:
    limits = problem.limits
    feature = np.array(j)
    origin = limits.origin[positions, j, None]
    shares = np.where(np.isinf(room)[:, None], _SHARES_WITHOUT_BOUND, _SHARES)
    both_ways = []
    for sign, ends in ((-1, limits.low), (1, limits.high)):
        furthest = problem.cost.reach(positions, feature, ends[positions, j], room)
        wanted = origin + shares * (furthest[:, None] - origin)
        # Rounding towards the row keeps the change within the room.
        cells = limits.grid.inwards(wanted, feature, sign)
        both_ways.append(np.where(sign * (cells - origin) > 0, cells, np.nan))
    moves = np.hstack(both_ways)
    if not np.isnan(origin).any():
        return moves
    fills = np.quantile(problem.features[j].knots, np.linspace(0, 1, moves.shape[1]))
    return np.where(np.isnan(origin), fills, moves)


def combinations(
    problem: Problem, singles: Scored, base: np.ndarray, base_margin: np.ndarray
) -> Candidates:
    """Combine each row's single changes, best gain for the price first, as if gains added up."""
    singles = singles[singles.margin > base_margin[singles.sources]]
    gain = singles.margin - base_margin[singles.sources]
    base_objective = problem.cost.objective(base, np.arange(len(base)))
    price = singles.objective - base_objective[singles.sources]
    order = best_within(singles.sources, price / gain, np.inf)
    singles = singles[order]
    sources = singles.sources
    # A repair can make a single change move several cells. It then counts as a change of the last.
    moved = changed_cells(singles.values, base[sources])
    cell = sources * moved.shape[1] + moved.shape[1] - moved[:, ::-1].argmax(1)
    added = _gain_over_earlier(cell, gain[order])
    bought_before = _sum_of_earlier(sources, added)

    improved = np.unique(sources)
    mixes = []
    for multiple in _GAINS_BOUGHT:
        wanted = multiple * np.maximum(-base_margin[sources], 1e-9)
        at, features = true_cells(moved & ((added > 0) & (bought_before < wanted))[:, None])
        mix = base.copy()
        mix[sources[at], features] = singles.values[at, features]  # of two for a cell, the later
        mixes.append(Candidates(improved, mix[improved]))
    return Candidates.join(mixes)


def _gain_over_earlier(cell: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """What each change gains over the best earlier one of the same cell, which it replaces."""
    order = np.argsort(cell, kind="stable")
    rank = rank_within(cell[order])
    best_earlier = np.zeros(len(cell))
    for turn in range(1, rank.max(initial=0) + 1):
        at = np.flatnonzero(rank == turn)
        previous = order[at - 1]
        best_earlier[order[at]] = np.maximum(best_earlier[previous], gain[previous])
    return np.maximum(gain - best_earlier, 0)


def _sum_of_earlier(sources: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """For each entry, the sum of the earlier amounts of the same source.

    Each source is summed on its own, so that no other row's rounding error reaches it.
    """
    rank = rank_within(sources)
    table = np.zeros((sources.max(initial=0) + 1, rank.max(initial=0) + 2))
    table[sources, rank + 1] = amounts
    return table.cumsum(1)[sources, rank]
