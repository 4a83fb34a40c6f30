"""Follow a box, or its point, through the rules' program; and split it where the rules decide.

Each choice is first cut to what the room under the best answer can pay for. Its interval then goes
through the definitions, which gives the set of each defined cell. If the box's cheapest point
breaks a condition, the intervals go through that too: if it cannot hold, it rules out the box.

A defined cell cannot be split. So its *pull*, which says how much the model wants it split, is
handed on to the choices behind it, and the choice that is pulled most is halved.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.compiled import helper
from ..._core.program import (
    DEFINITIONS,
    NO_CONDITION,
    Program,
    evaluate,
    may_hold,
    next_broken,
    point_of,
    set_point,
    set_range,
    value_at,
)
from ..._core.repair import nearest_passing
from .sets import NOTHING, STAY, Space, add_level, find_reach, holds, narrow, price_of, write_set

_LEAST_SPAN = 1e-6  # so that a choice that costs nothing is split too


class RowProgram(NamedTuple):
    """The program, and how its inputs and results are the dimensions of one row."""

    program: Program
    row: int
    values: np.ndarray  # the program's
    dimension_of: np.ndarray  # by choice
    read: np.ndarray  # the dimensions that the program reads
    defined: np.ndarray  # the defined cells
    feeds: np.ndarray  # (n_defined, n_dimensions): whether it depends on that choice
    domain: np.ndarray  # (n_features, 2): where the reading holds
    cells: np.ndarray  # the point's changed row
    has_counts: bool  # then `read` has all the choices


@helper
def is_ruled_out(space: Space, rules: RowProgram, c: int, room: float, changes_left: float) -> bool:
    """Whether every point of the box breaks the condition `c`. Its nodes get their intervals."""
    condition = rules.program.conditions[c]
    for k in rules.program.reads[condition.first : condition.stop]:
        _set_input(space, rules, rules.dimension_of[k], room, changes_left)
    return not may_hold(rules.program, rules.row, c, rules.values)


@helper
def follow_box(
    space: Space, rules: RowProgram, room: float, changes_left: float, version: int
) -> None:
    """Give each defined cell the set of values that it can take in the box."""
    for d in rules.read if len(rules.defined) or rules.has_counts else rules.defined:
        _set_input(space, rules, d, room, changes_left)
    evaluate(rules.program, rules.row, np.int64(DEFINITIONS), rules.values)
    for j in rules.defined:
        value = rules.values[rules.program.cells[j]]
        write_set(space, j, j, value.may_be_missing, value.low, value.high)
        dimension = space.dimensions[j]
        for level in range(dimension.stop - dimension.first):
            if value.low <= level <= value.high:
                add_level(space, j, level)
        narrow(space, j, version)


@helper
def _set_input(space: Space, rules: RowProgram, d: int, room: float, changes_left: float) -> None:
    """Set a choice's input to the values of its set that `room` can pay for."""
    dimension = space.dimensions[d]
    if np.isnan(dimension.move) and dimension.count > changes_left:
        room = 0.0
    low, high, levels = np.inf, -np.inf, np.uint64(0)
    if dimension.is_number:
        find_reach(space, d, room)
        if dimension.reach_low <= dimension.reach_high:
            low = value_at(rules.program, dimension.choice, dimension.reach_low)
            high = value_at(rules.program, dimension.choice, dimension.reach_high)
    for level in range(0 if dimension.is_number else dimension.stop - dimension.first):
        if _is_within_reach(space, d, level, room):
            low, high = min(low, level), max(high, level)
            levels |= np.uint64(1) << np.uint64(level & 63)
    may_move = low <= high
    stays = space.sets[dimension.set].stays
    if stays and not np.isnan(dimension.origin):
        low, high = min(low, dimension.origin), max(high, dimension.origin)
        levels |= np.uint64(0 if dimension.is_number else 1 << (int(dimension.origin) & 63))
    set_range(rules.values, dimension.choice, low, high)
    value = rules.values[dimension.choice]
    value.may_move = may_move
    value.may_be_missing = stays and np.isnan(dimension.origin)
    value.levels = value.levels if dimension.is_number else levels


@helper(inline=True)
def _is_within_reach(space: Space, d: int, level: int, room: float) -> bool:
    dimension = space.dimensions[d]
    is_affordable = space.table[dimension.first + level].price < dimension.price + room
    return is_affordable and holds(space, dimension.set, float(level))


@helper
def pull_where_unread(space: Space, rules: RowProgram) -> bool:
    """Pull at each defined cell whose set leaves the reading's domain. True if there is any."""
    is_unread = False
    for j in rules.defined:
        is_outside = (
            space.sets[j].low < rules.domain[j, 0] or space.sets[j].high > rules.domain[j, 1]
        )
        space.dimensions[j].pull = 1.0 * is_outside
        is_unread |= is_outside
    return is_unread


@helper
def follow_point(space: Space, rules: RowProgram) -> int:
    """Work out the point's changed row. Returns a condition that it breaks, or NO_CONDITION."""
    program, values = rules.program, rules.values
    for j in range(len(rules.cells)):
        if space.dimensions[j].choice != NOTHING:
            rules.cells[j] = _value_of_point(space, program, j)
    for d in rules.read:
        set_point(
            program,
            rules.row,
            values,
            space.dimensions[d].choice,
            _value_of_point(space, program, d),
        )
    evaluate(program, rules.row, np.int64(DEFINITIONS), values)
    for j in rules.defined:
        space.dimensions[j].point = rules.cells[j] = point_of(values, program.cells[j])
    return next_broken(program, rules.row, values, np.int64(NO_CONDITION))


@helper(inline=True)
def _value_of_point(space: Space, program: Program, d: int) -> float:
    dimension = space.dimensions[d]
    return (
        dimension.origin
        if np.isnan(dimension.point)
        else value_at(program, dimension.choice, dimension.point)
    )


@helper
def split_for_condition(space: Space, rules: RowProgram, c: int, room: float) -> tuple[int, float]:
    """Where to split a box whose point breaks the condition `c`: a set, and a move outside it.

    If one choice can mend the point, the set has the values that do. Otherwise it is NOTHING, and
    the condition pulls at its choices.
    """
    program, row, values = rules.program, rules.row, rules.values
    at = len(space.dimensions)
    pull_at_choices(space, rules, c, room)
    for k in program.reads[program.conditions[c].first : program.conditions[c].stop]:
        d = rules.dimension_of[k]
        dimension = space.dimensions[d]
        if not dimension.pull or program.conditions[c].reads_model:
            continue
        if dimension.is_number:
            place = dimension.anchor if np.isnan(dimension.point) else dimension.point
            low, high = dimension.reach_low, dimension.reach_high
            above = nearest_passing(
                program, row, c, k, values, max(np.floor(place) + 1, low), high, 1.0
            )
            if not np.isnan(above):
                write_set(space, at, d, np.bool_(False), above, np.inf)
                return at, above - 1
            below = nearest_passing(
                program, row, c, k, values, min(np.ceil(place) - 1, high), low, -1.0
            )
            if not np.isnan(below):
                write_set(space, at, d, np.bool_(False), -np.inf, below)
                return at, below + 1
        else:
            write_set(space, at, d, np.bool_(False), np.inf, -np.inf)
            can_mend = False
            for level in range(dimension.stop - dimension.first):
                set_point(program, row, values, k, float(level))
                if _is_within_reach(space, d, level, room) and may_hold(program, row, c, values):
                    add_level(space, at, level)
                    can_mend = True
            if can_mend:
                return at, dimension.point
        set_point(program, row, values, k, _value_of_point(space, program, d))
    return NOTHING, STAY


@helper
def pull_at_choices(space: Space, rules: RowProgram, c: int, room: float) -> None:
    """Pull at each choice that the condition `c` reads, by how much its prices differ."""
    condition = rules.program.conditions[c]
    for k in rules.program.reads[condition.first : condition.stop]:
        space.dimensions[rules.dimension_of[k]].pull = span_of(space, rules.dimension_of[k], room)


@helper
def span_of(space: Space, d: int, room: float) -> float:
    """How much the prices differ among a choice's values within `room`; 0 if it has only one."""
    dimension = space.dimensions[d]
    n_values = 1.0 * space.sets[dimension.set].stays
    dearest = 0.0
    if dimension.is_number:
        find_reach(space, d, room)
        low, high = dimension.reach_low, dimension.reach_high
        if low <= high:
            is_own = n_values and low == high == dimension.anchor and not np.isnan(dimension.origin)
            n_values += high - low + 1 - is_own
            dearest = max(price_of(space, d, low), price_of(space, d, high))
    for level in range(0 if dimension.is_number else dimension.stop - dimension.first):
        if _is_within_reach(space, d, level, room):
            n_values += 1
            dearest = max(dearest, space.table[dimension.first + level].price)
    return max(dearest - dimension.price, 0) + _LEAST_SPAN if n_values > 1 else 0.0


@helper
def most_pulled(space: Space, rules: RowProgram, room: float) -> tuple[int, bool]:
    """The choice with the largest pull, or NOTHING; and whether that comes from defined cells."""
    chosen, largest, is_handed_on = NOTHING, 0.0, False
    for d in range(len(space.dimensions)):
        if space.dimensions[d].choice == NOTHING:
            continue
        handed_on = 0.0
        for place, j in enumerate(rules.defined):
            handed_on += space.dimensions[j].pull * rules.feeds[place, d]
        if handed_on:
            handed_on *= span_of(space, d, room) / 2
        if space.dimensions[d].pull + handed_on > largest:
            chosen, largest = d, space.dimensions[d].pull + handed_on
            is_handed_on = handed_on > space.dimensions[d].pull
    return chosen, is_handed_on


@helper
def widest(space: Space, room: float) -> int:
    """The choice whose prices differ most; NOTHING if the box has a single point within `room`."""
    chosen, largest = NOTHING, 0.0
    for d in range(len(space.dimensions)):
        span = 0.0 if space.dimensions[d].choice == NOTHING else span_of(space, d, room)
        if span > largest:
            chosen, largest = d, span
    return chosen


@helper
def halve(space: Space, d: int) -> tuple[int, float]:
    """Cut a choice in two, once `span_of` has found it several values. Returns a set and a move.

    A category parts with its cheapest value. A number parts with the further half of its longer
    side, or with staying, if the first step costs more than all the others.
    """
    dimension = space.dimensions[d]
    at = len(space.dimensions)
    if not dimension.is_number:
        write_set(space, at, d, np.isnan(dimension.move), np.inf, -np.inf)
        if not np.isnan(dimension.move):
            add_level(space, at, int(dimension.move))
        return at, STAY
    low, high = dimension.reach_low, dimension.reach_high
    start = min(max(dimension.anchor, low), high)
    dearest = max(price_of(space, d, low), price_of(space, d, high))
    if np.isnan(dimension.move) and (
        low == high or 2 * price_of(space, d, np.rint(start)) >= dearest
    ):
        write_set(space, at, d, np.bool_(False), -np.inf, np.inf)
        return at, STAY
    if high - start >= start - low:
        middle = np.floor((start + high) / 2)
        write_set(space, at, d, np.bool_(False), middle + 1, np.inf)
    else:
        middle = np.ceil((start + low) / 2)
        write_set(space, at, d, np.bool_(False), -np.inf, middle - 1)
    return at, middle
