"""Bound a count of futures over a box: in which is the goal sure, and in which is it out of reach?

A future's score has a highest and a lowest value in the box (`cutting.py`). If the lowest passes,
or the highest fails, the future is settled, and no smaller box looks at it again. The box is
dropped as soon as too many fail.

A point is just a box in which every tree is settled, and takes the same code.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._core.compiled import helper
from ..._core.margins import margin_of, on_raw_scale
from ..._core.program import NO_CONDITION, first_at_least
from ..._core.reading import RawGoals, Reading, term
from .cutting import HIGH, LOW, Pools, cut_down
from .leaves import Trees, as_int64

OPEN, PASSES, FAILS = range(3)
FUTURE = np.dtype(
    [
        ("model", np.int64),
        ("story", np.int64),
        ("size", np.uint64),  # the most that its trees can take of any pool
        ("most_slack", float),  # of any one of its leaves
        ("offset", float),  # these three as in `RawScale`
        ("scale", float),
        ("is_logit", np.bool_),
    ],
    align=True,
)
_NODES_A_LEAF = 2  # looking at so many nodes is as much work as looking at one listed leaf


class Futures(NamedTuple):
    reading: Reading  # all the models, side by side
    goals: RawGoals
    leaf_slack: np.ndarray
    domain: np.ndarray  # (n_features, 2): where all the readings hold
    futures: np.ndarray  # of FUTURE, count by count
    first_future: np.ndarray  # (n_counts + 1,)
    needed: np.ndarray  # (n_rows, n_counts)
    slack: np.ndarray  # (n_rows, n_models), like `base`; both as in `ModelStructure`
    base: np.ndarray
    stories: np.ndarray  # (n_stories, n_features + 1): the nodes of the cells, and of the cut-off
    # The rest is scratch space. The whole trees are known at depth 0.
    status: np.ndarray  # (depth, n_futures)
    rest: np.ndarray  # (depth, n_futures) of REST
    settled: (
        np.ndarray
    )  # (depth, n_futures, n_outputs + 1): the sure part of the scores, and its slack
    used: np.ndarray  # by depth, of USED
    pools: Pools


@helper
def may_meet_counts(
    state: Any, trees: Trees | None, futures: Futures, values: np.ndarray, depth: int
) -> bool:
    """Whether the box in `values`, which lies within that at `depth - 1`, may meet every count.

    The futures have trees if the user's model has `trees`.
    """
    for f in range(len(futures.futures)):
        futures.status[depth, f] = futures.status[depth - 1, f]
        futures.rest[depth, f] = futures.rest[depth - 1, f]
        for k in range(futures.settled.shape[2]):
            futures.settled[depth, f, k] = futures.settled[depth - 1, f, k]
    futures.used[depth] = futures.used[depth - 1]
    status = futures.status[depth]

    for count in range(len(futures.first_future) - 1):
        first, stop = futures.first_future[count], futures.first_future[count + 1]
        lacking = futures.needed[state.row, count]
        spare = stop - first - lacking
        for f in range(first, stop):
            lacking -= status[f] == PASSES
            spare -= status[f] == FAILS
        story = -1
        is_read = True
        for f in range(first, stop):
            if lacking <= 0 or spare < 0:
                break
            if status[f] != OPEN:
                continue
            if futures.futures[f].story != story:
                story = futures.futures[f].story
                is_read = _take_cells(futures, values, story)
            if is_read:
                status[f] = _status(state, trees, futures, values, f, depth)
            lacking -= status[f] != FAILS
            spare -= status[f] == FAILS
        if spare < 0:
            return False
    return True


@helper(inline=True)
def _take_cells(futures: Futures, values: np.ndarray, story: int) -> bool:
    """Copy the intervals of a story's cells. False if the readings do not hold for all of them."""
    is_read = True
    for j in range(len(futures.pools.cells)):
        futures.pools.cells[j] = values[futures.stories[story, j]]
        cell = futures.pools.cells[j]
        if cell.low < futures.domain[j, 0] or cell.high > futures.domain[j, 1]:
            futures.pools.pulls[j] += 1.0
            is_read = False
    return is_read


@helper(inline=True)
def _status(
    state: Any, trees: Trees | None, futures: Futures, values: np.ndarray, f: int, depth: int
) -> int:
    future = futures.futures[f]
    pools = futures.pools
    settled = futures.settled[depth, f]
    n_outputs = len(settled) - 1
    first = future.model * n_outputs
    for k in range(n_outputs):
        pools.settled[first + k] = settled[k]
        pools.ends[HIGH, first + k] = pools.ends[LOW, first + k] = futures.reading.bias[first + k]
    rest, used = futures.rest[depth, f], futures.used[depth]
    if max(used.nodes, used.trees, used.steps) + future.size >= len(pools.nodes):
        state.work_left = -1  # the search ends, with what it has proved so far
        return OPEN
    if trees is not None:
        slack, n_seen = cut_down(futures.reading, futures.leaf_slack, pools, rest, used)
        settled[-1] += slack
        state.work_left -= n_seen / _NODES_A_LEAF
    else:
        _add_terms(state, futures, first, n_outputs)
    for k in range(n_outputs):
        settled[k] = pools.settled[first + k]
        pools.ends[HIGH, first + k] += settled[k]
        pools.ends[LOW, first + k] += settled[k]
    slack = futures.slack[state.row, future.model] + settled[-1]
    slack += future.most_slack * (rest.stop_tree - rest.first_tree)

    least_rise = most_rise = 0.0
    if state.cutoff != NO_CONDITION:
        cutoff = values[futures.stories[future.story, -1]]
        base = futures.base[state.row, future.model]
        least_rise = on_raw_scale(cutoff.low + future.offset, future.scale, future.is_logit) - base
        most_rise = on_raw_scale(cutoff.high + future.offset, future.scale, future.is_logit) - base
    best = margin_of(pools.ends, HIGH, LOW, futures.goals, state.row, future.model)
    if best + slack < max(least_rise, 0.0):
        return FAILS
    worst = margin_of(pools.ends, LOW, HIGH, futures.goals, state.row, future.model)
    return PASSES if worst >= max(most_rise, 0.0) else OPEN


@helper
def _add_terms(state: Any, futures: Futures, first: int, n_outputs: int) -> None:
    """Add the ends of an additive model's terms, for the outputs from `first` on."""
    reading = futures.reading
    for j in range(len(futures.pools.cells)):
        cell = futures.pools.cells[j]
        # A term's ends lie at those of the cell, or at a knot or a level in between.
        stop = reading.term_start[j + 1]
        inner = stop
        if cell.low < cell.high:
            inner = first_at_least(reading.knots, reading.term_start[j] + 1, stop, cell.low)
        for output in range(first, first + n_outputs):
            low, high = np.inf, -np.inf
            if cell.may_be_missing:
                low = high = reading.terms[reading.term_start[j], output]
            for side in range((cell.low <= cell.high) + (cell.low < cell.high)):
                value = term(reading, j, cell.high if side else cell.low, output)
                low, high = min(low, value), max(high, value)
            for at in range(inner, stop):
                if reading.knots[at] >= cell.high:
                    break
                if cell.levels >> np.uint64(as_int64(reading.knots[at]) & 63) & np.uint64(1):
                    value = reading.terms[at, output]
                    low, high = min(low, value), max(high, value)
            futures.pools.ends[HIGH, output] += high
            futures.pools.ends[LOW, output] += low
            futures.pools.pulls[j] += high - low
    state.work_left -= len(futures.pools.cells) * n_outputs / 2
