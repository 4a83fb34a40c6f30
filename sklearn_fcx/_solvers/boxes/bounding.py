"""The first step at a box: drop it if it can hold no answer that is cheaper than the best."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.compiled import helper, merged
from ..._core.margins import on_raw_scale
from ..._core.program import NO_CONDITION, STORIES, evaluate
from .differing import NO_WAY, way_to_differ
from .following import (
    RowProgram,
    follow_box,
    follow_point,
    is_ruled_out,
    pull_where_unread,
)
from .futures import Futures, may_meet_counts
from .gains import best_gains, shared_gain
from .leaves import Lists, Trees, filter_leaves
from .records import (
    GAIN,
    Aim,
    Scratch,
)
from .sets import NOTHING, Space
from .sums import Sums

_WORK_A_BOX = 30
_BRANCHES_A_LEAF = 20  # of a second model, most of which a walk skips


@merged
def bound_box(
    state: Any,
    space: Space,
    trees: Trees | None,
    lists: Lists,
    sums: Sums,
    rules: RowProgram,
    aim: Aim,
    futures: Futures,
    scratch: Scratch,
    depth: int,
    changed: np.uint64,
) -> bool:
    """Follow the box at `depth` through the rules and the model. False if it can be dropped.

    `changed` has a bit for each dimension in which it differs from the box that it was cut from.
    """
    state.floor, n_changes = _take_cheapest(space)
    state.room = room = state.best - GAIN - state.floor
    changes_left = rules.program.max_changes[state.row] - n_changes
    state.work_left -= _WORK_A_BOX + len(rules.program.branches) / _BRANCHES_A_LEAF
    if room <= 0 or changes_left < 0 or way_to_differ(space, aim.differing) == NO_WAY:
        return False

    c = follow_point(space, rules)
    if c != NO_CONDITION and is_ruled_out(space, rules, c, room, changes_left):
        return False

    state.version += 1
    follow_box(space, rules, room, changes_left, state.version)
    if state.cutoff != NO_CONDITION:
        is_ruled_out(space, rules, state.cutoff, room, changes_left)
        state.rise = rise_of_cutoff(state, rules)
    _put_in_force(space, sums, rules, room, changes_left, state.rise)
    parent, box = scratch.path[depth - 1], scratch.path[depth]
    box.first = box.stop = parent.stop
    if trees is not None:
        box.stop = filter_leaves(
            trees, space, lists, depth - 1, parent.first, parent.stop, changed, room, changes_left
        )
    state.work_left -= parent.stop - parent.first
    if box.stop == NOTHING:
        return False

    # The reading says nothing about a defined cell outside its domain.
    state.is_unread = pull_where_unread(space, rules)
    if not state.is_unread:
        state.goal, state.shortfall = hardest_goal(
            lists, aim, lists.settled[depth], box, state.rise, 0.0
        )
        if state.shortfall == np.inf:
            return False
        if trees is not None and not _may_make_up(state, space, lists, scratch.shares, box):
            return False
    if not state.has_counts:
        return True
    for j in range(len(futures.pools.pulls)):
        futures.pools.pulls[j] = 0.0
    evaluate(rules.program, state.row, np.int64(STORIES), rules.values)
    return may_meet_counts(state, trees, futures, rules.values, depth)


@helper
def _may_make_up(state: Any, space: Space, lists: Lists, shares: np.ndarray, box: Any) -> bool:
    """Whether the leaves that the room can pay for may add up to the shortfall."""
    if state.shortfall <= 0:
        return True
    most = shared_gain(space, lists, shares, box.first, box.stop, state.goal, state.room)
    return bool(most * (1 + 1e-12) >= state.shortfall)


@helper
def _take_cheapest(space: Space) -> tuple[float, float]:
    """Make the box's cheapest point the one to try. Returns its price and number of changes."""
    price = 0.0
    n_changes = 0.0
    for j in range(len(space.dimensions)):
        dimension = space.dimensions[j]
        dimension.point = dimension.move
        dimension.pull = 0.0
        price += dimension.price
        n_changes += 0.0 if np.isnan(dimension.move) else dimension.count
    return price, n_changes


@helper
def hardest_goal(
    lists: Lists, aim: Aim, settled: np.ndarray, box: Any, rise: float, paid: float
) -> tuple[int, float]:
    """The goal that the leaves within `paid` miss by most, and by how much.

    The amount is infinite if even the best leaves of the box cannot reach some goal.
    """
    hardest = 0
    largest = -np.inf
    for goal in range(len(aim.needs)):
        need = aim.needs[goal] + rise - gain_towards(aim, goal, settled)
        free, best = best_gains(lists, box.first, box.stop, goal, paid)
        if best < need:
            return goal, np.inf
        if need - free > largest:
            hardest = goal
            largest = need - free
    return hardest, largest


@helper(inline=True)
def gain_towards(aim: Aim, goal: int, raw: np.ndarray) -> float:
    """The most that leaves with these raw scores, and this slack after them, add to a goal."""
    gain = raw[-1]
    for output in range(len(raw) - 1):
        gain += aim.weights[goal, output] * raw[output]
    return gain


@helper
def rise_of_cutoff(state: Any, rules: RowProgram) -> float:
    """What the cut-off adds to each goal at least, as its condition was last evaluated."""
    cutoff = rules.values[rules.program.conditions[state.cutoff].left].low
    return max(on_raw_scale(cutoff + state.offset, state.scale, state.is_logit) - state.base, 0.0)


@helper
def _put_in_force(
    space: Space, sums: Sums, rules: RowProgram, room: float, changes_left: float, rise: float
) -> None:
    """A sum that the row already breaks binds a box only if all its points change a term."""
    for each in sums.sums:
        each.allowance = each.limit - (rise if each.is_goal else 0.0)
        if each.condition != NOTHING:
            is_ruled_out(space, rules, each.condition, room, changes_left)
            if rules.values[rules.program.conditions[each.condition].trigger].low < 1:
                each.allowance = np.inf
