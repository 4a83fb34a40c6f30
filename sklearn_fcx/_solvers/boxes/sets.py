"""The values that a cell may take, as sets, and what the cheapest of them costs.

The search has a *dimension* for each cell and each choice. A *move* of a number is the index of a
grid point, and a move of a category is a level's code. A set holds some moves (a range of indices,
or a bit for each level), and says whether the cell may also stay as it is. Staying is apart from
the moves because the row's own value may be missing, off the grid, or outside the limits.

A cell that is *defined* has no moves of its own. Its set is the interval that follows from the
choices, in raw values, and it costs nothing.

A *box* is a set for each dimension. A *point* is a move for each, or STAY.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.compiled import helper
from ..._core.reading import WORD, lowest_bit

STAY = np.nan
NOTHING = -1  # in place of a set, a dimension or a sum


DIMENSION = np.dtype(
    [
        ("origin", float),  # the row's own raw value
        ("anchor", float),  # where that lies among the indices
        ("low", float),  # the lowest and the highest index allowed
        ("high", float),
        ("fixed", float),  # the price of moving at all; for a category, of its cheapest level
        ("down", float),  # the price of each index passed
        ("up", float),
        ("count", float),  # how many changes a move counts as
        ("first", np.int64),  # its lines of the table: levels, or a number with no single rate
        ("stop", np.int64),
        ("choice", np.int64),  # its input in the program; NOTHING if it is defined
        ("is_number", np.bool_),
        ("is_in_sums", np.bool_),
        # The rest is the state of the search.
        ("set", np.int64),  # of the present box
        ("version", np.int64),  # it changes with the set
        ("price", float),  # of the set's cheapest value
        ("move", float),  # that value
        ("reach_low", float),  # the indices of the set that the room can pay for
        ("reach_high", float),
        ("point", float),  # the move of the point that is being tried
        ("pull", float),  # how much the best leaves need this dimension
        ("shares_used", np.uint64),  # scratch bits for `shared_gain`
    ],
    align=True,
)
# A price may fall as an action's amount rises. `least` never does, so bounds can rest on it.
PRICED = np.dtype([("index", float), ("price", float), ("least", float)])
SET = np.dtype(
    [
        ("low", float),
        ("high", float),
        ("excess", float),  # what meeting it costs beyond the box's cheapest value
        ("version", np.int64),  # of the box's set, when that was worked out
        ("dimension", np.uint32),
        ("earlier", np.int32),  # the set before it on its path down a tree
        ("stays", np.bool_),
    ],
    align=True,
)


class Space(NamedTuple):
    """The dimensions, prices and sets of one row.

    It holds a few arrays of records, as compiled code is slow to pass many arrays around.
    """

    dimensions: np.ndarray  # of DIMENSION
    table: np.ndarray  # of PRICED; infinite for a level that is not allowed
    sets: np.ndarray  # of SET: a pool, in which the search refers to each by its place
    bits: np.ndarray  # (n_sets, n_words): their levels


@helper(inline=True)
def price_of(space: Space, j: int, move: float) -> float:
    """A price that no move from here outwards is under. It is the move's own, as a rule."""
    dimension = space.dimensions[j]
    table = space.table
    if not dimension.is_number:
        return table[dimension.first + int(move)].price
    if dimension.first == dimension.stop:
        way = move - dimension.anchor
        return dimension.fixed + (way * dimension.up if way > 0 else -way * dimension.down)
    at = line_of(space, j, move)
    if table[at].index == move or at == dimension.first:
        return table[at].least
    return min(table[at].least, table[at - 1].least)


@helper(inline=True)
def line_of(space: Space, j: int, move: float) -> int:
    """The first line of a number's table whose index is at least `move`, or else the last line."""
    at = space.dimensions[j].first
    last = space.dimensions[j].stop - 1
    if 0 <= move <= last - at and space.table[at + int(move)].index == move:
        return at + int(move)  # as always for an action
    while at < last:
        middle = (at + last) >> 1
        if space.table[middle].index < move:
            at = middle + 1
        else:
            last = middle
    return at


@helper(inline=True)
def cheapest(space: Space, a: int, b: int) -> tuple[float, float]:
    """The price and the move of the cheapest value in both sets; infinity if there is none."""
    sets = space.sets
    if sets[a].stays and sets[b].stays:
        return 0.0, STAY
    j = sets[a].dimension
    dimension = space.dimensions[j]
    price = np.inf
    move = STAY
    if dimension.is_number:
        low = max(sets[a].low, sets[b].low)
        high = min(sets[a].high, sets[b].high)
        if dimension.choice == NOTHING:
            return (0.0, low) if low <= high else (price, move)
        # The one or two indices nearest to the row's own value.
        index = min(max(np.floor(dimension.anchor), low), high)
        while low <= high and index <= max(min(np.ceil(dimension.anchor), high), low):
            own = price_of(space, j, index)
            if own < price:
                price, move = own, index
            index += 1
        return price, move

    for w in range(space.bits.shape[1]):
        word = space.bits[a, w] & space.bits[b, w]
        while word and price > dimension.fixed:
            level = WORD * w + lowest_bit(word)
            word &= word - np.uint64(1)
            if space.table[dimension.first + level].price < price:
                price, move = space.table[dimension.first + level].price, float(level)
    return price, move


@helper(inline=True)
def holds(space: Space, at: int, move: float) -> bool:
    if np.isnan(move):
        return space.sets[at].stays
    if space.dimensions[space.sets[at].dimension].is_number:
        return space.sets[at].low <= move <= space.sets[at].high
    return (space.bits[at, int(move) // WORD] >> np.uint64(int(move) % WORD)) & np.uint64(1) != 0


@helper(inline=True)
def copy_set(space: Space, source: int, target: int) -> None:
    space.sets[target] = space.sets[source]
    space.sets[target].version = -1
    for w in range(space.bits.shape[1]):
        space.bits[target, w] = space.bits[source, w]


@helper(inline=True)
def write_set(space: Space, at: int, j: int, stays: bool, low: float, high: float) -> None:
    """Write at `at` a set of the indices from `low` to `high`. `add_level` adds any levels."""
    space.sets[at].dimension = j
    space.sets[at].stays = stays
    space.sets[at].low = low
    space.sets[at].high = high
    for w in range(space.bits.shape[1]):
        space.bits[at, w] = 0


@helper(inline=True)
def add_level(space: Space, at: int, level: int) -> None:
    space.bits[at, level // WORD] |= np.uint64(1) << np.uint64(level % WORD)


@helper
def write_allowed(space: Space, j: int) -> float:
    """Write at `j` the set of all that dimension `j` may take. Returns its highest price."""
    dimension = space.dimensions[j]
    write_set(space, j, j, np.bool_(True), dimension.low, dimension.high)
    dearest = 0.0
    if dimension.is_number:
        if dimension.low <= dimension.high:
            dearest = max(price_of(space, j, dimension.low), price_of(space, j, dimension.high))
        for line in range(dimension.first, dimension.stop):
            dearest = max(
                dearest, space.table[line].price if space.table[line].price < np.inf else 0
            )
        return dearest
    for line in range(dimension.first, dimension.stop):
        if space.table[line].price < np.inf:
            add_level(space, j, line - dimension.first)
            dearest = max(dearest, space.table[line].price)
    return dearest


@helper
def find_reach(space: Space, j: int, room: float) -> None:
    """Note which indices of a number's set cost less than `room` more than its cheapest."""
    dimension = space.dimensions[j]
    low, high = space.sets[dimension.set].low, space.sets[dimension.set].high
    budget = dimension.price + room
    if dimension.choice != NOTHING and low <= high:
        below = min(max(np.floor(dimension.anchor), low), high)
        above = min(max(np.ceil(dimension.anchor), low), high)
        if min(price_of(space, j, below), price_of(space, j, above)) >= budget:
            low, high = np.inf, -np.inf
        else:
            low = _furthest(space, j, below, low, budget, dimension.down)
            high = _furthest(space, j, above, high, budget, dimension.up)
    dimension.reach_low, dimension.reach_high = low, high


@helper
def _furthest(space: Space, j: int, start: float, end: float, budget: float, rate: float) -> float:
    """The last index from `start` to `end` that costs no more than `budget`, or else `start`."""
    way = np.sign(end - start)
    if space.dimensions[j].first == space.dimensions[j].stop:
        n_steps = np.floor((budget - price_of(space, j, start)) / rate + 1e-9) if rate else np.inf
        return start + way * max(min(n_steps, abs(end - start)), 0)
    while start != end:
        middle = start + way * np.ceil(abs(end - start) / 2)
        start, end = (
            (middle, end) if price_of(space, j, middle) <= budget else (start, middle - way)
        )
    return start


@helper
def narrow(space: Space, at: int, version: int) -> None:
    """Restrict the box to the set `at` in that set's dimension, and note its cheapest move."""
    dimension = space.dimensions[space.sets[at].dimension]
    dimension.set = at
    dimension.price, dimension.move = cheapest(space, at, at)
    dimension.version = version


@helper
def split(space: Space, wanted: int, move: float, halves: int) -> None:
    """Cut the box in two, at the edge of the set `wanted` that faces `move`, which it lacks.

    The half that holds `wanted` goes to the place `halves`, and the rest to the next place. With
    `wanted` from 5 to 7 and the move 2, the indices 0 to 9 are cut into 5 to 9, and 0 to 4.
    """
    edges = space.sets[wanted]
    dimension = space.dimensions[edges.dimension]
    copy_set(space, dimension.set, halves)
    copy_set(space, dimension.set, halves + 1)
    inner = space.sets[halves]
    outer = space.sets[halves + 1]
    inner.stays &= edges.stays
    outer.stays &= not edges.stays
    for w in range(space.bits.shape[1]):
        space.bits[halves, w] &= space.bits[wanted, w]
        space.bits[halves + 1, w] &= ~space.bits[wanted, w]

    place = dimension.anchor if np.isnan(move) else move
    if place < edges.low:
        inner.low = max(inner.low, edges.low)
        outer.high = min(outer.high, edges.low - 1)
    elif place > edges.high:
        inner.high = min(inner.high, edges.high)
        outer.low = max(outer.low, edges.high + 1)
    else:  # only staying is not wanted
        outer.low = np.inf
