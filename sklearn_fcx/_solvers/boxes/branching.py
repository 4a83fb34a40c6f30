"""Branch and bound over boxes, for one row at a time.

The search starts from the box of all that the row may do, and goes depth first. At each box:

1. Drop it if its cheapest point costs as much as the best answer, or if its leaves cannot reach
   the goal within what is left (`leaves.py` and `gains.py`).
2. Take its cheapest point that keeps the sums (`sums.py`). If the model accepts that, it is the
   new best answer.
3. Otherwise split the box in two, in the dimension that the best leaves need most, and look first
   at the half that has them.

Until there is an answer, a *cap* stands in for the best, and is doubled each time that the search
finds nothing under it. So there is a true lower bound however early the work runs out. Work is
counted in leaves and corners looked at, and never by the clock, so that results repeat.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._core.compiled import compiled, helper
from ..._core.margins import margin_of
from ..._core.reading import RawGoals
from .gains import best_gains, most_needed, shared_gain
from .leaves import (
    Lists,
    Trees,
    bit_of,
    filter_leaves,
    gain_at_point,
    list_leaves,
    score_point,
)
from .sets import (
    NOTHING,
    STAY,
    Space,
    add_level,
    cheapest,
    holds,
    narrow,
    price_of,
    split,
    write_allowed,
    write_set,
)
from .sums import Sums, add_terms, broken_sum, mend

N_KEPT = 4  # the last few best points: a dearer one may be the more plausible
DEEPEST = 1000
_FIRST_CAP = 0.5
_GAIN = 1e-9  # what a point must save to count as cheaper
_WORK_A_BOX = 30
_NO_WAY = -2

STATE = np.dtype(
    [
        ("row", np.int64),  # in the `RawGoals`
        ("slack", float),  # the model may accept a margin this far below 0
        ("max_changes", float),
        ("known", float),  # the objective of the best answer that came from elsewhere
        ("work_left", float),
        ("best", float),  # the price of the best point, or the cap
        ("unsettled", float),  # the lowest bound of a box that could be neither solved nor split
        ("version", np.int64),
    ]
)
OPEN_BOX = np.dtype(
    [
        ("first", np.int64),  # its list of leaves
        ("stop", np.int64),
        ("whole", np.int64),  # the set that it was split in
        ("halves_done", np.int64),
    ]
)


class Aim(NamedTuple):
    """The goals that one row's answer must reach, and the earlier options it must differ from."""

    bias: np.ndarray  # of the raw scores
    weights: np.ndarray  # (n_goals, n_outputs): each goal is this mix of the trees' raw scores
    needs: np.ndarray  # by goal
    # (n_options, n_dimensions, 2): the moves that spare the change of an earlier option. For a
    # number a range of indices, for a category all but one level, and NaN if it has no change.
    spares: np.ndarray


class Scratch(NamedTuple):
    path: np.ndarray  # of OPEN_BOX; the first only holds the whole list of leaves
    pending: np.ndarray  # for `list_leaves`
    shares: np.ndarray  # for `shared_gain`
    raw: np.ndarray  # (1, n_outputs)
    kept: np.ndarray  # (N_KEPT, n_dimensions) points, the best first
    stop: np.ndarray  # (1,) set from outside, after Ctrl-C


@helper(inline=True)
def halves_at(n_dimensions: int, depth: int) -> int:
    """The pool holds what the row may take, two sets for each depth, and then the conditions.

    No box is split at depth 0, so those two are scratch space.
    """
    return n_dimensions + 2 * depth


@compiled
def solve_row(
    states: np.ndarray,
    space: Space,
    trees: Trees,
    lists: Lists,
    sums: Sums | None,
    goals: RawGoals,
    aim: Aim,
    scratch: Scratch,
) -> float:
    """Search under ever higher caps, and fill `scratch.kept`. Returns the lower bound."""
    state = states[0]
    n_dimensions = len(space.dimensions)
    dearest = 0.0
    for j in range(n_dimensions):
        dearest += write_allowed(space, j)
        narrow(space, j, state.version)

    lower_bound = 0.0
    cap = _FIRST_CAP if state.known == np.inf else state.known
    path = scratch.path
    while True:
        state.best = cap = min(cap, 2 * dearest + 1)
        state.unsettled = np.inf
        n_sets = halves_at(n_dimensions, DEEPEST)
        n_leaves = list_leaves(trees, aim.weights, space, lists, scratch.pending, n_sets, cap)
        state.work_left -= n_leaves
        path[0].first = 0
        path[0].stop = n_leaves
        depth = 0
        changed = ~np.uint64(0)
        while True:
            is_full = depth + 1 == DEEPEST or path[depth].stop + n_leaves >= len(lists.entries)
            if n_leaves < 0 or is_full or state.work_left < 0 or scratch.stop[0]:
                return lower_bound
            wanted, move = _open_box(
                state, space, trees, lists, sums, goals, aim, scratch, depth, changed
            )
            if wanted != NOTHING:
                depth += 1
                split(space, wanted, move, halves_at(n_dimensions, depth))
                path[depth].whole = space.dimensions[space.sets[wanted].dimension].set
                path[depth].halves_done = 0
            depth = _next_half(state, space, path, depth)
            if not depth:
                break
            changed = bit_of(space.sets[path[depth].whole].dimension)

        lower_bound = min(state.best, state.unsettled)
        if lower_bound < cap or cap >= state.known:
            return lower_bound
        if cap > dearest:
            return np.inf
        cap *= 2


@helper
def _next_half(state: Any, space: Space, path: np.ndarray, depth: int) -> int:
    """Narrow the space to the deepest unvisited half. Returns its split's depth, or 0 if none."""
    while depth:
        state.version += 1
        if path[depth].halves_done < 2:
            half = halves_at(len(space.dimensions), depth) + path[depth].halves_done
            narrow(space, half, state.version)
            path[depth].halves_done += 1
            break
        narrow(space, path[depth].whole, state.version)
        depth -= 1
    return depth


@helper(inline=True)
def _open_box(
    state: Any,
    space: Space,
    trees: Trees,
    lists: Lists,
    sums: Sums | None,
    goals: RawGoals,
    aim: Aim,
    scratch: Scratch,
    depth: int,
    changed: np.uint64,
) -> tuple[int, float]:
    """Bound the present box, and try its cheapest point.

    Returns where to split the box: a set that is wanted, and a move that lies outside it. The set
    is NOTHING if the box needs no further search.
    """
    floor, n_changes = _take_cheapest(space)
    room = state.best - _GAIN - floor
    changes_left = state.max_changes - n_changes
    spared = _unspared_option(space, aim.spares)
    if room <= 0 or changes_left < 0 or spared == _NO_WAY:
        return NOTHING, STAY

    parent = scratch.path[depth]
    first = parent.stop
    stop = filter_leaves(space, lists, parent.first, first, changed, room, changes_left)
    scratch.path[depth + 1].first = first
    scratch.path[depth + 1].stop = stop
    state.work_left -= _WORK_A_BOX + first - parent.first
    goal, shortfall = _hardest_goal(lists, aim.needs, first, stop, 0.0)
    if shortfall == np.inf:
        return NOTHING, STAY
    if (
        shortfall > 0
        and shared_gain(space, lists, scratch.shares, first, stop, goal, room) * (1 + 1e-12)
        < shortfall
    ):
        return NOTHING, STAY

    bound = floor
    wanted = broken = NOTHING
    unwanted = STAY
    if sums is not None:
        broken = broken_sum(space, sums)
        if broken != NOTHING:
            bound, wanted, unwanted, broken = mend(space, sums, broken, room, len(space.dimensions))
            bound = max(bound, floor)
            state.work_left -= sums.places[0, -1] * len(sums.sums)
            spared = _unspared_option(space, aim.spares)
            paid = _price_of_point(space) - floor + _GAIN
            goal, shortfall = _hardest_goal(lists, aim.needs, first, stop, paid)
    if bound >= state.best - _GAIN or spared == _NO_WAY:
        return NOTHING, STAY
    if spared != NOTHING:
        return spared, space.dimensions[space.sets[spared].dimension].point

    # If the leaves that the point pays for fall short, it need not be scored.
    passes = False
    if shortfall <= 0:
        for output in range(len(aim.bias)):
            scratch.raw[0, output] = aim.bias[output]
        if sums is not None:
            add_terms(sums, scratch.raw, 0 if len(trees.roots) else len(aim.bias))
        slack = state.slack + score_point(trees, aim.weights, space, lists, scratch.raw)
        passes = margin_of(scratch.raw, 0, goals, state.row) >= -slack
        state.work_left -= 2 * len(trees.roots)
        for each in range(len(aim.needs)):
            if gain_at_point(lists, each) < aim.needs[each]:
                passes = False
                goal = each
    if passes and broken == NOTHING:
        _keep_if_best(state, space, scratch.kept)
        if bound >= state.best - _GAIN:
            return NOTHING, STAY
    if not passes and len(trees.roots):
        wanted = most_needed(space, lists, first, stop, goal)
        return wanted, space.dimensions[space.sets[max(wanted, 0)].dimension].point
    if wanted == NOTHING or (broken == NOTHING and not passes):
        # The sums are laxer than the goal, and there is no telling where to split.
        state.unsettled = min(state.unsettled, bound)
        return NOTHING, STAY
    return wanted, unwanted


@helper
def _take_cheapest(space: Space) -> tuple[float, float]:
    """Make the box's cheapest point the one to try. Returns its price and number of changes."""
    price = 0.0
    n_changes = 0.0
    for j in range(len(space.dimensions)):
        dimension = space.dimensions[j]
        dimension.point = dimension.move
        price += dimension.price
        n_changes += 0.0 if np.isnan(dimension.move) else dimension.count
    return price, n_changes


@helper
def _hardest_goal(
    lists: Lists, needs: np.ndarray, first: int, stop: int, paid: float
) -> tuple[int, float]:
    """The goal that the leaves within `paid` miss by most, and by how much.

    The amount is infinite if even the best leaves of the box cannot reach some goal.
    """
    hardest = 0
    largest = -np.inf
    for goal in range(len(needs)):
        free, best = best_gains(lists, first, stop, goal, paid)
        if best < needs[goal]:
            return goal, np.inf
        if needs[goal] - free > largest:
            hardest = goal
            largest = needs[goal] - free
    return hardest, largest


@helper
def _unspared_option(space: Space, spares: np.ndarray) -> int:
    """Check that the point differs from each earlier option.

    Returns NOTHING if it does. Otherwise it returns a set of moves that would make it differ, or
    _NO_WAY if the box holds no such move.
    """
    at = len(space.dimensions) + 1
    for option in range(len(spares)):
        way_out = _NO_WAY
        for j in range(len(space.dimensions)):
            if np.isnan(spares[option, j, 0]):
                continue
            _write_spares(space, at, j, spares[option, j, 0], spares[option, j, 1])
            if holds(space, at, space.dimensions[j].point):
                way_out = NOTHING
                break
            if cheapest(space, at, space.dimensions[j].set)[0] < np.inf:
                way_out = j
        if way_out >= 0:
            _write_spares(
                space, at, way_out, spares[option, way_out, 0], spares[option, way_out, 1]
            )
            return at
        if way_out == _NO_WAY:
            return _NO_WAY
    return NOTHING


@helper
def _write_spares(space: Space, at: int, j: int, low: float, high: float) -> None:
    dimension = space.dimensions[j]
    write_set(space, at, j, np.bool_(True), low, high)
    if low <= high and not dimension.is_number:
        for level in range(dimension.stop - dimension.first):
            if level != low:
                add_level(space, at, level)


@helper
def _price_of_point(space: Space) -> float:
    price = 0.0
    for j in range(len(space.dimensions)):
        move = space.dimensions[j].point
        price += 0.0 if np.isnan(move) else price_of(space, j, move)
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
