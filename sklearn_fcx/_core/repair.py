"""Check candidates against a program's conditions, and mend those that break one.

One repair serves every rule. It needs to know only which choices a condition reads, and it tries
these ways in turn:

1. For a limit, such as a total, scale back all the changed numbers in proportion.
2. Let a choice that is still unchanged give way, by the smallest move that will do.
3. Move a changed choice, the smallest change first: further on if that will do, and otherwise back.
4. Undo the changes, the smallest first. That is also how too many changes are mended.

The nearest value that will do is found by bisection over intervals, so it is found even where the
condition holds in several separate stretches.
"""

from __future__ import annotations

import numpy as np

from .compiled import compiled, helper
from .program import (
    NO_CONDITION,
    VALUE,
    Program,
    first_at_least,
    may_hold,
    next_broken,
    point_of,
    set_point,
    set_range,
    start_row,
    value_at,
)

_MOST_HALVINGS = 64
_MOST_FALSE_STARTS = 4  # an interval may let a condition hold where none of its points does
_SCALING_ROUNDS = 30
_LEAST_SHORTFALL = 0.01
_WHOLE_SHORTFALL = 10.0  # in logits, as the margins that it joins


@compiled
def repair(program: Program, inputs: np.ndarray, sources: np.ndarray, n_repairs: int) -> np.ndarray:
    """Mend the choices in `inputs` in place, at most `n_repairs` times each.

    Returns each candidate's shortfall: 0 if it obeys every condition, infinity if it breaks a rule,
    and otherwise more the further it is from passing the knock-outs.
    """
    values = np.zeros(len(program.nodes), VALUE)
    shortfalls = np.empty(len(sources))
    every_choice = np.arange(len(program.choices))
    for i in range(len(sources)):
        row = sources[i]
        if i == 0 or row != sources[i - 1]:
            start_row(program, row, values)
        for k in range(inputs.shape[1]):
            set_point(program, row, values, k, inputs[i, k])
        n_left = n_repairs
        while n_left and _changes_left(program, row, values) < 0:
            _undo_smallest(program, row, every_choice, values, inputs[i])
        shortfalls[i] = np.inf if _changes_left(program, row, values) < 0 else 0.0
        c = next_broken(program, row, values, np.int64(NO_CONDITION))
        while c != NO_CONDITION and shortfalls[i] < np.inf:
            shortfall = _shortfall(program, c, values)
            if n_left and _mend(program, row, c, values, inputs[i]):
                n_left -= 1
                c, shortfalls[i] = NO_CONDITION, 0.0  # one repair can undo another
            else:
                shortfalls[i] += shortfall
            c = next_broken(program, row, values, c)
    return shortfalls


@helper
def _shortfall(program: Program, c: int, values: np.ndarray) -> float:
    condition = program.conditions[c]
    if not condition.is_knock_out:
        return np.inf
    right = point_of(values, condition.right)
    difference = abs(point_of(values, condition.left) - right)
    gap = difference / (difference + (abs(right) if right else 1.0))
    return _LEAST_SHORTFALL + _WHOLE_SHORTFALL * (gap if gap > 0 else 1.0)


@helper
def _mend(program: Program, row: int, c: int, values: np.ndarray, point: np.ndarray) -> bool:
    """Change `point` and `values` so that the condition `c` holds. Returns whether it then does."""
    condition = program.conditions[c]
    if condition.reads_model:
        return False
    if condition.scales_back and _scale_back(program, row, c, values, point):
        return True
    reads = program.reads[condition.first : condition.stop]
    changes_left = _changes_left(program, row, values)
    mover, least_size, way_out = 0, np.inf, 0.0
    for k in reads:
        if not values[k].may_move and program.choices[k].count <= changes_left and least_size:
            value = _way_out(program, row, c, k, values, point[k])
            mover, least_size, way_out = (
                (mover, least_size, way_out) if value == np.inf else (k, 0.0, value)
            )
    for k in reads:
        size = _size(program, row, k, point[k])
        if values[k].may_move and size < least_size:
            value = _way_out(program, row, c, k, values, point[k])
            mover, least_size, way_out = (
                (mover, least_size, way_out) if value == np.inf else (k, size, value)
            )
    if least_size < np.inf:
        point[mover] = way_out
        set_point(program, row, values, mover, way_out)
        return True
    while not condition.can_fail_unchanged and _undo_smallest(program, row, reads, values, point):
        if may_hold(program, row, c, values):
            return True
    return False


@helper(inline=True)
def _changes_left(program: Program, row: int, values: np.ndarray) -> float:
    n_left = program.max_changes[row]
    for k in range(len(program.choices) if n_left < np.inf else 0):
        n_left -= program.choices[k].count * values[k].may_move
    return n_left


@helper(inline=True)
def _size(program: Program, row: int, k: int, value: float) -> float:
    """How large a change of choice `k` to this value is, where a change of level is 1."""
    distance = abs(value - program.by_row[row, k]) / program.choices[k].scale
    return distance if program.choices[k].is_number and distance < np.inf else 1.0


@helper
def _way_out(program: Program, row: int, c: int, k: int, values: np.ndarray, now: float) -> float:
    """A value of choice `k` near `now` at which the condition holds; infinity if there is none."""
    own = program.by_row[row, k]
    low, high = program.ends[row, k, 0], program.ends[row, k, 1]
    has_moved = values[k].may_move
    found = np.inf
    if program.choices[k].is_number:
        place = position_of(program, k, now) if not np.isnan(now) else low - 1
        way = np.sign(now - own) if has_moved and not np.isnan(own) else 0.0
        above = nearest_passing(
            program, row, c, k, values, max(np.floor(place) + 1, low), high, 1.0
        )
        below = nearest_passing(
            program, row, c, k, values, min(np.ceil(place) - 1, high), low, -1.0
        )
        goes_up = np.isnan(below) or (above - place <= place - below if way == 0 else way > 0)
        index = above if goes_up and not np.isnan(above) else below
        found = np.inf if np.isnan(index) else value_at(program, k, index)
        is_past_own = (found - own) * way < 0
    else:
        is_past_own = True
        for code in range(int(high), int(low) - 1, -1):
            if program.allowed[row, program.choices[k].level_start + code]:
                set_point(program, row, values, k, float(code))
                found = float(code) if may_hold(program, row, c, values) else found
    if has_moved and (found == np.inf or is_past_own):
        set_point(program, row, values, k, own)
        found = own if may_hold(program, row, c, values) else found
    set_point(program, row, values, k, now)
    return found


@helper
def position_of(program: Program, k: int, value: float) -> float:
    """Where a value lies among the indices of choice `k`. It is whole only for a grid point."""
    choice = program.choices[k]
    if choice.first < choice.stop:
        above = first_at_least(program.tables, choice.first, choice.stop, value)
        is_listed = above < choice.stop and program.tables[above] == value
        return above - choice.first - (0.0 if is_listed else 0.5)
    position = value * choice.denominator / choice.numerator
    return np.rint(position) if value_at(program, k, np.rint(position)) == value else position


@helper
def nearest_passing(
    program: Program,
    row: int,
    c: int,
    k: int,
    values: np.ndarray,
    start: float,
    end: float,
    way: float,
) -> float:
    """The first index of the number `k`, from `start` to `end`, at which the condition holds.

    `way` is 1 for going up and -1 for going down. The result is NaN if there is no such index, or
    if the intervals mislead too often. The input `k` is left with an arbitrary value.
    """
    for _ in range(_MOST_FALSE_STARTS):
        if (end - start) * way < 0 or not _may_hold_between(program, row, c, k, values, start, end):
            break
        far = end
        for _ in range(_MOST_HALVINGS):
            middle = start + way * np.floor(abs(far - start) / 2)
            if start == far:
                break
            if _may_hold_between(program, row, c, k, values, start, middle):
                far = middle
            else:
                start = middle + way
        if _may_hold_between(program, row, c, k, values, start, start):
            return start
        start += way
    return np.nan


@helper
def _may_hold_between(
    program: Program, row: int, c: int, k: int, values: np.ndarray, start: float, end: float
) -> bool:
    set_range(
        values, k, value_at(program, k, min(start, end)), value_at(program, k, max(start, end))
    )
    return may_hold(program, row, c, values)


@helper
def _scale_back(program: Program, row: int, c: int, values: np.ndarray, point: np.ndarray) -> bool:
    """Keep the largest share of the changed numbers at which the condition holds, if any."""
    works, fails = 0.0, 1.0
    for _ in range(_SCALING_ROUNDS):
        share = (works + fails) / 2
        _set_share(program, row, c, values, point, share)
        works, fails = (share, fails) if may_hold(program, row, c, values) else (works, share)
    has_moves = _set_share(program, row, c, values, point, works)
    is_mended = has_moves and may_hold(program, row, c, values)
    condition = program.conditions[c]
    for place in range(condition.first, condition.stop):
        k = program.reads[place]
        point[k] = point_of(values, k) if is_mended else point[k]
        set_point(program, row, values, k, point[k])
    return is_mended


@helper
def _set_share(
    program: Program, row: int, c: int, values: np.ndarray, point: np.ndarray, share: float
) -> bool:
    """Set each number of the condition to a share of its change. True if any still moves."""
    has_moves = False
    for place in range(program.conditions[c].first, program.conditions[c].stop):
        k = program.reads[place]
        own = program.by_row[row, k]
        way = np.sign(point[k] - own)
        if program.choices[k].is_number and abs(way) == 1:
            index = way * np.floor(way * position_of(program, k, own + share * (point[k] - own)))
            is_allowed = program.ends[row, k, 0] <= index <= program.ends[row, k, 1]
            moves = is_allowed and (value_at(program, k, index) - own) * way > 0
            set_point(program, row, values, k, value_at(program, k, index) if moves else own)
            has_moves |= moves
    return has_moves


@helper
def _undo_smallest(
    program: Program, row: int, among: np.ndarray, values: np.ndarray, point: np.ndarray
) -> bool:
    """Undo the smallest change among these choices. Returns whether there was one."""
    smallest, least_size = 0, np.inf
    for k in among:
        size = _size(program, row, k, point[k])
        if values[k].may_move and size < least_size:
            smallest, least_size = k, size
    if least_size < np.inf:
        point[smallest] = program.by_row[row, smallest]
        set_point(program, row, values, smallest, point[smallest])
    return least_size < np.inf
