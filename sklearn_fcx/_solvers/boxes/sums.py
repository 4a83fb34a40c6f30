"""The cheapest point of a box that keeps some sums within their allowances, and a bound on it.

A linear condition is such a sum, and so is the goal of an additive model. Each dimension adds
a function of its own move, which is straight between a few *corners*.

A sum that is too high is given a *Lagrange multiplier*: a price for each unit of it. Each dimension
then takes its own cheapest corner, with that price included. Whatever the multiplier, the total
less the price of the allowance is a lower bound. At the best multiplier, a choice that is over the
allowance ties with a choice that is within it. Between those two lies a point that just keeps the
sum. The dimension in which that point stops part of the way is the one to split the box on.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.compiled import helper
from ..._core.reading import WORD, lowest_bit
from .sets import NOTHING, STAY, Space, add_level, find_reach, price_of, write_set

_MULTIPLIER_ROUNDS = 6  # one sum at a time is mended, and that may break another
_MULTIPLIER_STEPS = 40

SUM = np.dtype(
    [
        ("limit", float),  # the most that the moves may add to it
        ("condition", np.int64),  # it is in force only once this one is; NOTHING if it always is
        ("allowance", float),  # the limit, or infinity if it is not in force all over the box
        ("multiplier", float),
        ("is_goal", np.bool_),  # it is the model's, so its allowance falls as the cut-off rises
        ("is_of_story", np.bool_),  # it is that goal with the effects weaker or stronger
    ],
    align=True,
)
# A line of `Sums.corners` has a move and its price, and then what it adds to each sum.
_MOVE, _PRICE, ADDED = range(3)
# The lines of `Sums.places`: where each dimension's corners start, and three choices among them.
_START, _OVER, _WITHIN, _TRIED = range(4)
_KNOTS, _FORMS = range(2)  # the columns of `Sums.starts`


class Sums(NamedTuple):
    """The sums of one row. Each is a weighted total of *forms*: functions of one dimension."""

    sums: np.ndarray  # of SUM
    weights: np.ndarray  # (n_sums, n_forms)
    own: np.ndarray  # by form: its value for the row as it is; NaN if a move adds nothing
    starts: np.ndarray  # (n_dimensions + 1, 2): where each one's knots start, and its forms
    knots: np.ndarray  # (n_knots, 1 + most forms): a move, and that dimension's forms there
    corners: np.ndarray  # the first lines, one for each dimension, are the point's
    places: np.ndarray  # (4, n_dimensions + 1)


@helper
def _write_added(sums: Sums, j: int, move: float, line: int) -> None:
    """Write into `corners[line]` what this move of dimension `j` adds to each sum."""
    knots = sums.knots
    for s in range(len(sums.sums)):
        sums.corners[line, ADDED + s] = 0.0
    if np.isnan(move) or sums.starts[j, _FORMS] == sums.starts[j + 1, _FORMS]:
        return
    # Bisect for the knots on both sides. Beyond the outer ones, a form goes straight on.
    near = sums.starts[j, _KNOTS]
    far = sums.starts[j + 1, _KNOTS] - 1
    while far - near > 1:
        middle = (near + far) >> 1
        near, far = (middle, far) if knots[middle, 0] < move else (near, middle)
    # Starting from the nearer knot keeps a far one from swamping the digits.
    if move - knots[near, 0] > knots[far, 0] - move:
        near, far = far, near
    share = (move - knots[near, 0]) / (knots[far, 0] - knots[near, 0])
    for form in range(sums.starts[j, _FORMS], sums.starts[j + 1, _FORMS]):
        if not np.isnan(sums.own[form]):
            column = 1 + form - sums.starts[j, _FORMS]
            rise = knots[far, column] - knots[near, column]
            change = knots[near, column] - sums.own[form] + share * rise
            for s in range(len(sums.sums)):
                sums.corners[line, ADDED + s] += sums.weights[s, form] * change


@helper
def mark_dimensions(space: Space, sums: Sums) -> None:
    """Note which dimensions add to any of this row's sums."""
    for j in range(len(space.dimensions)):
        for form in range(sums.starts[j, _FORMS], sums.starts[j + 1, _FORMS]):
            for s in range(len(sums.sums)):
                space.dimensions[j].is_in_sums |= sums.weights[s, form] != 0


@helper
def broken_sum(space: Space, sums: Sums) -> int:
    """The first sum that the point takes over its allowance, or NOTHING."""
    for j in range(len(space.dimensions) if len(sums.sums) else 0):
        _write_added(sums, j, space.dimensions[j].point, j)
    for s in range(len(sums.sums)):
        total = 0.0
        for j in range(len(space.dimensions)):
            total += sums.corners[j, ADDED + s]
        if total > sums.sums[s].allowance:
            return s
    return NOTHING


@helper
def mend(
    space: Space, sums: Sums, s: int, room: float, scratch: int
) -> tuple[float, int, float, int]:
    """Change the point, which is the box's cheapest and breaks the sum `s`, to keep the sums.

    Returns a lower bound on every point within `room` that keeps them. Then come a set (written at
    `scratch`) and a move to split between, and the sum that the point still breaks.
    """
    _list_corners(space, sums, room)
    bound = 0.0
    j = NOTHING
    good = bad = STAY
    for _ in range(_MULTIPLIER_ROUNDS):
        # A goal is nearly the same sum in each story, so their multipliers would hinder each other.
        for other in range(len(sums.sums) if sums.sums[s].is_of_story else 0):
            if sums.sums[other].is_goal:
                sums.sums[other].multiplier = 0.0
        bound = max(bound, _best_multiplier(sums, s))
        if bound == np.inf:
            break
        stopped, short = _meet_allowance(space, sums, s)
        if stopped != NOTHING and space.dimensions[stopped].choice != NOTHING:
            j, good, bad = stopped, space.dimensions[stopped].point, short
        s = broken_sum(space, sums)
        if s == NOTHING:
            break
    if j == NOTHING:
        return bound, NOTHING, bad, s
    if space.dimensions[j].is_number and not np.isnan(good):
        write_set(space, scratch, j, np.bool_(False), good, good)
    else:
        write_set(space, scratch, j, np.isnan(good), np.inf, -np.inf)
        if not np.isnan(good):
            add_level(space, scratch, int(good))
    return bound, scratch, bad, s


@helper
def _list_corners(space: Space, sums: Sums, room: float) -> None:
    corners = sums.corners
    for s in range(len(sums.sums)):
        sums.sums[s].multiplier = 0.0
    n = len(space.dimensions)
    for j in range(len(space.dimensions)):
        dimension = space.dimensions[j]
        sums.places[_START, j] = n
        corners[n, _MOVE] = dimension.move
        n += 1
        if dimension.is_in_sums:
            if dimension.is_number:
                n = _number_corners(space, sums, j, room, n)
            for w in range(space.bits.shape[1]):
                word = space.bits[dimension.set, w]
                while word:
                    corners[n, _MOVE] = WORD * w + lowest_bit(word)
                    word &= word - np.uint64(1)
                    n += 1
        for line in range(sums.places[_START, j], n):
            move = corners[line, _MOVE]
            corners[line, _PRICE] = 0.0 if np.isnan(move) else price_of(space, j, move)
            _write_added(sums, j, move, line)
    sums.places[_START, len(space.dimensions)] = n


@helper(inline=True)
def _number_corners(space: Space, sums: Sums, j: int, room: float, n: int) -> int:
    """Write the corners of a number's range, as far as `room` goes, from the line `n` on."""
    dimension = space.dimensions[j]
    corners = sums.corners
    find_reach(space, j, room)
    low, high = dimension.reach_low, dimension.reach_high
    if low > high:
        return n
    corners[n, _MOVE] = min(max(np.floor(dimension.anchor), low), high)
    corners[n + 1, _MOVE] = min(max(np.ceil(dimension.anchor), low), high)
    corners[n + 2, _MOVE] = low
    corners[n + 3, _MOVE] = high
    n += 4
    for knot in range(sums.starts[j, _KNOTS], sums.starts[j + 1, _KNOTS]):
        if low < sums.knots[knot, 0] < high:
            corners[n, _MOVE] = sums.knots[knot, 0]
            n += 1
    # A tabled price is flat between two lines, so it may jump on either side of each.
    for line in range(dimension.first, dimension.stop):
        for side in range(-1, 2):
            if low < space.table[line].index + side < high:
                low = corners[n, _MOVE] = space.table[line].index + side
                n += 1
    return n


@helper
def _choose(sums: Sums, s: int, multiplier: float) -> tuple[float, float]:
    """Give each dimension its cheapest corner, with this multiplier on the sum `s`.

    Returns the corners' price, with the multipliers of the other sums, and what they add to `s`.
    """
    corners = sums.corners
    total_price = 0.0
    total = 0.0
    for j in range(len(sums.starts) - 1):
        best_rank = best_tie = best_price = np.inf
        for line in range(sums.places[_START, j], sums.places[_START, j + 1]):
            price = corners[line, _PRICE]
            for other in range(len(sums.sums)):
                price += sums.sums[other].multiplier * corners[line, ADDED + other]
            added = corners[line, ADDED + s]
            rank, tie = (
                (added, price) if multiplier == np.inf else (price + multiplier * added, 0.0)
            )
            if rank < best_rank or (rank == best_rank and tie < best_tie):
                best_rank, best_tie, best_price = rank, tie, price
                sums.places[_TRIED, j] = line
        total_price += best_price
        total += corners[sums.places[_TRIED, j], ADDED + s]
    return total_price, total


@helper
def _best_multiplier(sums: Sums, s: int) -> float:
    """Find the multiplier on sum `s`, and the choices on either side of it. Returns the bound."""
    sums.sums[s].multiplier = 0.0
    refund = 0.0
    for other in range(len(sums.sums)):
        if sums.sums[other].multiplier:
            refund += sums.sums[other].multiplier * sums.sums[other].allowance
    allowance = sums.sums[s].allowance
    over_price, over = _choose(sums, s, 0.0)
    _keep_tried(sums, _OVER)
    _keep_tried(sums, _WITHIN)
    if over <= allowance:
        return over_price - refund
    within_price, within = _choose(sums, s, np.inf)
    _keep_tried(sums, _WITHIN)
    if within > allowance:
        return np.inf

    bound = -np.inf
    multiplier = 0.0
    for _ in range(_MULTIPLIER_STEPS):
        multiplier = max((within_price - over_price) / (over - within), 0.0)
        price, total = _choose(sums, s, multiplier)
        value = price + multiplier * (total - allowance)
        bound = max(bound, value)
        if value >= over_price + multiplier * (over - allowance) - 1e-11:
            break
        if total > allowance:
            over_price, over = price, total
        else:
            within_price, within = price, total
        _keep_tried(sums, _OVER if total > allowance else _WITHIN)
    sums.sums[s].multiplier = multiplier
    return bound - refund


@helper(inline=True)
def _keep_tried(sums: Sums, line: int) -> None:
    for j in range(len(sums.starts) - 1):
        sums.places[line, j] = sums.places[_TRIED, j]


@helper
def _meet_allowance(space: Space, sums: Sums, s: int) -> tuple[int, float]:
    """Take the point from the choice that is over the allowance towards the other, until within.

    Returns the last dimension that moved, and where it came from.
    """
    corners = sums.corners
    over = -sums.sums[s].allowance
    for j in range(len(sums.starts) - 1):
        over += corners[sums.places[_OVER, j], ADDED + s]
    stopped = NOTHING
    short = STAY
    for j in range(len(sums.starts) - 1):
        dimension = space.dimensions[j]
        before = sums.places[_OVER, j]
        after = sums.places[_WITHIN, j]
        saving = corners[before, ADDED + s] - corners[after, ADDED + s]
        dimension.point = corners[before, _MOVE]
        if over > 0 and saving > 0:
            stopped = j
            short = dimension.point
            dimension.point = corners[after, _MOVE]
            is_on_grid = dimension.is_number and dimension.choice != NOTHING
            if saving >= over and is_on_grid and not np.isnan(dimension.point):
                _take_back(space, sums, j, s, corners[before, ADDED + s] - over, short)
            over -= saving
    return stopped, short


@helper(inline=True)
def _take_back(space: Space, sums: Sums, j: int, s: int, most: float, short: float) -> None:
    """Move a number back towards `short` by bisection, while it adds at most `most` to sum `s`."""
    dimension = space.dimensions[j]
    if np.isnan(short):
        anchor = dimension.anchor
        nearest = np.floor(anchor) if dimension.point > anchor else np.ceil(anchor)
        box = space.sets[dimension.set]
        short = min(max(nearest, box.low - 1), box.high + 1)
    while abs(dimension.point - short) > 1:
        middle = np.floor((dimension.point + short) / 2)
        _write_added(sums, j, middle, j)
        if sums.corners[j, ADDED + s] <= most:
            dimension.point = middle
        else:
            short = middle
