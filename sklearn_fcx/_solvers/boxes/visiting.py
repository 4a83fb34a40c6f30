"""The work at one box: bound it, try its cheapest point, and choose where to split it.

`branching.py` says how these steps make a search.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.compiled import helper, merged
from ..._core.margins import margin_of, on_raw_scale
from ..._core.program import NO_CONDITION, may_hold
from ..._core.reading import Reading, term
from .differing import NO_WAY, way_to_differ
from .following import (
    RowProgram,
    follow_box,
    follow_point,
    halve,
    is_ruled_out,
    most_pulled,
    pull_at_choices,
    pull_where_unread,
    split_for_condition,
    widest,
)
from .gains import add_pulls, best_gains, most_needed, shared_gain
from .leaves import Lists, Trees, filter_leaves, score_point
from .records import N_KEPT, Aim, Scratch
from .sets import (
    NOTHING,
    STAY,
    Space,
    line_of,
    price_of,
)
from .sums import Sums, broken_sum, mend

_GAIN = 1e-9  # what a point must save to count as cheaper
_WORK_A_BOX = 30
_BRANCHES_A_LEAF = 20  # of a second model, most of which a walk skips


@merged
def bound_box(
    state: Any,
    space: Space,
    trees: Trees,
    lists: Lists,
    sums: Sums,
    rules: RowProgram,
    aim: Aim,
    path: np.ndarray,
    depth: int,
    changed: np.uint64,
) -> float:
    """Follow the present box through the rules, and list the leaves that it can still reach.

    Returns the price of its cheapest point, or infinity if the box can be dropped.
    """
    floor, n_changes = _take_cheapest(space)
    room = state.best - _GAIN - floor
    changes_left = rules.program.max_changes[state.row] - n_changes
    state.work_left -= _WORK_A_BOX + len(rules.program.branches) / _BRANCHES_A_LEAF
    if room <= 0 or changes_left < 0 or way_to_differ(space, aim.differing) == NO_WAY:
        return np.inf

    c = follow_point(space, rules)
    if c != NO_CONDITION and is_ruled_out(space, rules, c, room, changes_left):
        return np.inf

    state.version += 1
    follow_box(space, rules, room, changes_left, state.version)
    if state.cutoff != NO_CONDITION:
        is_ruled_out(space, rules, state.cutoff, room, changes_left)
        state.rise = _rise(state, rules)
    _put_in_force(space, sums, rules, room, changes_left, state.rise)
    parent, box = path[depth], path[depth + 1]
    box.first = parent.stop
    box.stop = filter_leaves(
        trees, space, lists, depth, parent.first, parent.stop, changed, room, changes_left
    )
    state.work_left -= parent.stop - parent.first
    return np.inf if box.stop == NOTHING else floor


@merged
def try_point(
    state: Any,
    space: Space,
    trees: Trees,
    lists: Lists,
    sums: Sums,
    rules: RowProgram,
    aim: Aim,
    scratch: Scratch,
    kept: np.ndarray,
    depth: int,
    floor: float,
) -> tuple[int, float]:
    """If the box's leaves can reach the goal, try its cheapest point that keeps the sums.

    Returns where to split the box: a set that is wanted, and a move that lies outside it. The set
    is NOTHING if the box needs no further search.
    """
    room = state.best - _GAIN - floor
    box = scratch.path[depth]
    # The reading says nothing about a defined cell outside its domain, so narrow that first.
    if pull_where_unread(space, rules):
        return _halved(state, space, most_pulled(space, rules, room)[0], floor)

    # Drop the box if the leaves that it can afford do not reach the goal.
    settled = lists.settled[depth]
    goal, shortfall = _hardest_goal(lists, aim, settled, box, state.rise, 0.0)
    if shortfall == np.inf:
        return NOTHING, STAY
    if shortfall > 0:
        most = shared_gain(space, lists, scratch.shares, box.first, box.stop, goal, room)
        if most * (1 + 1e-12) < shortfall:
            return NOTHING, STAY

    # Make the cheapest point keep the sums. What that costs may raise the box's bound.
    bound, wanted, unwanted = floor, NOTHING, STAY
    broken_condition = follow_point(space, rules)
    broken = broken_sum(space, sums)
    if broken != NOTHING:
        bound, wanted, unwanted, broken = mend(space, sums, broken, room, len(space.dimensions))
        bound = max(bound, floor)
        state.work_left -= sums.places[0, -1] * len(sums.sums)
        if bound >= state.best - _GAIN:
            return NOTHING, STAY
        broken_condition = follow_point(space, rules)
        paid = _price_of_point(space) - floor + _GAIN
        goal, shortfall = _hardest_goal(lists, aim, settled, box, state.rise, paid)

    # Split at once if the point is too like an earlier option, or breaks a condition.
    differing = way_to_differ(space, aim.differing)
    if differing >= 0:
        return differing, space.dimensions[space.sets[differing].dimension].point
    if broken_condition != NO_CONDITION and (broken == NOTHING or wanted == NOTHING):
        wanted, unwanted = split_for_condition(space, rules, broken_condition, room)
        if wanted != NOTHING:
            return wanted, unwanted
        return _halved(state, space, most_pulled(space, rules, room)[0], np.inf)

    # If the leaves that the point pays for fall short, it need not be scored.
    margin = -np.inf
    if shortfall <= 0:
        margin, goal = _score(state, trees, lists, rules, aim, settled, scratch.raw, goal)
    passes = margin >= state.rise
    if passes and state.cutoff != NO_CONDITION:
        may_hold(rules.program, rules.row, state.cutoff, rules.values)
        if margin < _rise(state, rules):
            pull_at_choices(space, rules, state.cutoff, room)
            return _halved(state, space, most_pulled(space, rules, room)[0], bound)
    if passes and broken == NOTHING and broken_condition == NO_CONDITION:
        _keep_if_best(state, space, kept)
        if bound >= state.best - _GAIN:
            return NOTHING, STAY

    # The box may still hold a cheaper answer. Split where the model, or else a sum, suggests.
    if not passes and len(trees.roots):
        return _split_for_trees(state, space, lists, rules, box, goal, room)
    if not len(trees.roots):
        _pull_at_defined_terms(space, rules, aim.reading)
        d = most_pulled(space, rules, room)[0]
        if d != NOTHING:
            return halve(space, d)
    if wanted != NOTHING and (broken != NOTHING or passes or len(rules.defined)):
        return wanted, unwanted
    if len(rules.defined):
        return _halved(state, space, widest(space, room), np.inf)
    # The sums are laxer than the goal, and there is no telling where to split.
    return _halved(state, space, NOTHING, bound)


@helper
def _halved(state: Any, space: Space, d: int, bound: float) -> tuple[int, float]:
    """Halve the choice `d`. If that is NOTHING, the box is left with this lower bound."""
    if d != NOTHING:
        return halve(space, d)
    state.unsettled = min(state.unsettled, bound)
    return NOTHING, STAY


@helper
def _rise(state: Any, rules: RowProgram) -> float:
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


@helper
def _score(
    state: Any,
    trees: Trees,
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
    score_point(trees, aim.weights, lists, rules.cells, raw[0])
    state.work_left -= 2 * lists.open_trees[-1]
    margin = np.inf
    for each in range(len(aim.needs)):
        surplus = _gain(aim, each, raw[0]) - aim.needs[each]
        margin = min(margin, surplus)
        goal = each if surplus < state.rise else goal
    for output in range(n_outputs):
        raw[0, output] += aim.reading.bias[output]
        for j in range(0 if len(trees.roots) else len(rules.cells)):
            raw[0, output] += term(aim.reading, j, rules.cells[j], output)
    return min(margin, margin_of(raw, 0, aim.goals, state.row) + state.slack + raw[0, -1]), goal


@helper(inline=True)
def _gain(aim: Aim, goal: int, raw: np.ndarray) -> float:
    """The most that leaves with these raw scores, and this slack after them, add to a goal."""
    gain = raw[-1]
    for output in range(len(raw) - 1):
        gain += aim.weights[goal, output] * raw[output]
    return gain


@helper
def _split_for_trees(
    state: Any, space: Space, lists: Lists, rules: RowProgram, box: Any, goal: int, room: float
) -> tuple[int, float]:
    add_pulls(space, lists, goal)
    d, is_handed_on = most_pulled(space, rules, room)
    if is_handed_on:
        return halve(space, d)
    wanted = most_needed(space, lists, box.first, box.stop, goal, max(d, 0))
    if wanted == NOTHING:
        return NOTHING, STAY
    dimension = space.dimensions[space.sets[wanted].dimension]
    if dimension.choice != NOTHING:
        return wanted, dimension.point
    dimension.pull = 1.0
    return _halved(state, space, most_pulled(space, rules, room)[0], np.inf)


@helper
def _pull_at_defined_terms(space: Space, rules: RowProgram, reading: Reading) -> None:
    """Pull at each defined cell whose term the sums know only by its interval."""
    for j in rules.defined:
        low, high = space.sets[j].low, space.sets[j].high
        if space.dimensions[j].is_in_sums and low < high:
            for output in range(len(reading.bias)):
                spread = abs(term(reading, j, high, output) - term(reading, j, low, output))
                space.dimensions[j].pull += spread + _GAIN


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
def _hardest_goal(
    lists: Lists, aim: Aim, settled: np.ndarray, box: Any, rise: float, paid: float
) -> tuple[int, float]:
    """The goal that the leaves within `paid` miss by most, and by how much.

    The amount is infinite if even the best leaves of the box cannot reach some goal.
    """
    hardest = 0
    largest = -np.inf
    for goal in range(len(aim.needs)):
        need = aim.needs[goal] + rise - _gain(aim, goal, settled)
        free, best = best_gains(lists, box.first, box.stop, goal, paid)
        if best < need:
            return goal, np.inf
        if need - free > largest:
            hardest = goal
            largest = need - free
    return hardest, largest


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
