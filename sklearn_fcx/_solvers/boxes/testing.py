"""The second step at a box: test its cheapest point that keeps the sums."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.compiled import helper, merged
from ..._core.margins import margin_of
from ..._core.program import NO_CONDITION, STORIES, evaluate, may_hold
from ..._core.reading import term
from .bounding import gain_towards, hardest_goal, rise_of_cutoff
from .differing import way_to_differ
from .following import (
    RowProgram,
    follow_point,
)
from .futures import Futures, may_meet_counts
from .leaves import Lists, Trees, score_point
from .records import (
    BREAKS_CONDITION,
    GAIN,
    MISSES_COUNT,
    MISSES_CUTOFF,
    MISSES_GOAL,
    N_KEPT,
    PASSES,
    SETTLED,
    TOO_ALIKE,
    UNREAD,
    Aim,
    Scratch,
)
from .sets import NOTHING, Space, line_of, price_of
from .sums import Sums, broken_sum, mend


@merged
def try_point(
    state: Any,
    space: Space,
    trees: Trees | None,
    lists: Lists,
    sums: Sums,
    rules: RowProgram,
    aim: Aim,
    futures: Futures,
    scratch: Scratch,
    kept: np.ndarray,
    depth: int,
) -> int:
    """Keep the point if it is the best answer so far. Returns the first thing wrong with it.

    That is SETTLED if the box needs no further search, and PASSES if the model accepts the point
    but the box may still hold a cheaper answer.
    """
    state.bound = state.floor
    if state.is_unread:
        return UNREAD

    state.wanted = NOTHING
    state.condition = follow_point(space, rules)
    state.broken_sum = broken_sum(space, sums)
    if state.broken_sum != NOTHING:
        # What it costs to keep the sums may raise the box's bound.
        mended = mend(space, sums, state.broken_sum, state.room, len(space.dimensions))
        state.bound, state.wanted, state.unwanted, state.broken_sum = mended
        state.bound = max(state.bound, state.floor)
        state.work_left -= sums.places[0, -1] * len(sums.sums)
        if state.bound >= state.best - GAIN:
            return SETTLED
        state.condition = follow_point(space, rules)
        paid = _price_of_point(space) - state.floor + GAIN
        state.goal, state.shortfall = hardest_goal(
            lists, aim, lists.settled[depth], scratch.path[depth], state.rise, paid
        )

    differing = way_to_differ(space, aim.differing)
    if differing >= 0:
        state.wanted = differing
        state.unwanted = space.dimensions[space.sets[differing].dimension].point
        return TOO_ALIKE
    is_mendable = state.broken_sum != NOTHING and state.wanted != NOTHING
    if state.condition != NO_CONDITION and not is_mendable:
        return BREAKS_CONDITION

    # If the leaves that the point pays for fall short, it need not be scored.
    if state.shortfall > 0:
        return MISSES_GOAL
    settled = lists.settled[depth]
    margin, state.goal = _score(state, trees, lists, rules, aim, settled, scratch.raw, state.goal)
    if not margin >= state.rise:
        return MISSES_GOAL
    if state.cutoff != NO_CONDITION:
        may_hold(rules.program, rules.row, state.cutoff, rules.values)
        if margin < rise_of_cutoff(state, rules):
            return MISSES_CUTOFF

    if state.broken_sum == NOTHING and state.condition == NO_CONDITION:
        if state.has_counts:
            evaluate(rules.program, state.row, np.int64(STORIES), rules.values)
            if not may_meet_counts(state, trees, futures, rules.values, depth + 1):
                return MISSES_GOAL if _misses_by_rounding(state, sums, futures) else MISSES_COUNT
        _keep_if_best(state, space, kept)
        if state.bound >= state.best - GAIN:
            return SETTLED
    return PASSES


@helper(inline=True)
def _misses_by_rounding(state: Any, sums: Sums, futures: Futures) -> bool:
    """Whether the only count is a tolerance, whose sum the point was mended to just keep.

    The sums then know better where to split than the count does.
    """
    is_tight = False
    for each in sums.sums:
        is_tight |= each.is_of_story and each.multiplier > 0
    return bool(is_tight and state.wanted != NOTHING and len(futures.first_future) == 2)


@helper
def _score(
    state: Any,
    trees: Trees | None,
    lists: Lists,
    rules: RowProgram,
    aim: Aim,
    settled: np.ndarray,
    raw: np.ndarray,
    goal: int,
) -> tuple[float, int]:
    """The most by which the point may pass. Also a goal that it misses, or else `goal`."""
    n_outputs = len(aim.reading.bias)
    for output in range(n_outputs + 1):
        raw[0, output] = settled[output]
    if trees is not None:
        score_point(trees, aim.weights, lists, rules.cells, raw[0])
        state.work_left -= 2 * lists.open_trees[-1]
    margin = np.inf
    for each in range(len(aim.needs)):
        surplus = gain_towards(aim, each, raw[0]) - aim.needs[each]
        margin = min(margin, surplus)
        goal = each if surplus < state.rise else goal
    for output in range(n_outputs):
        raw[0, output] += aim.reading.bias[output]
        if trees is None:
            for j in range(len(rules.cells)):
                raw[0, output] += term(aim.reading, j, rules.cells[j], output)
    first = np.int64(0)
    exact = margin_of(raw, first, first, aim.goals, state.row, first)
    return min(margin, exact + state.slack + raw[0, -1]), goal


@helper
def _price_of_point(space: Space) -> float:
    price = 0.0
    for j in range(len(space.dimensions)):
        move = space.dimensions[j].point
        dimension = space.dimensions[j]
        if np.isnan(move) or dimension.choice == NOTHING:
            continue
        price += price_of(space, j, move)
        if dimension.is_number and dimension.first < dimension.stop:
            line = space.table[line_of(space, j, move)]
            price += line.price - line.least if line.index == move else 0.0
    return price


@helper
def _keep_if_best(state: Any, space: Space, kept: np.ndarray) -> None:
    price = _price_of_point(space)
    if price < state.best:
        state.best = price
        for j in range(len(space.dimensions)):
            for rank in range(N_KEPT - 1, 0, -1):
                kept[rank, j] = kept[rank - 1, j]
            kept[0, j] = space.dimensions[j].point
