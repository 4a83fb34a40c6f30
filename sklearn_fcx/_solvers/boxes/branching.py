"""Branch and bound over boxes, for one row at a time.

The search starts from the box of all that the row may do, and goes depth first. At each box:

1. Drop it (`bounding.py`) if its cheapest point costs as much as the best answer, if it must break
   a condition, or if its leaves cannot reach the goal within what is left.
2. Take its cheapest point that keeps the sums (`testing.py`). If that obeys the conditions and the
   model accepts it, it is the new best answer.
3. Otherwise split the box in two (`splitting.py`): where a broken condition can be mended, or else
   in the choice that the best leaves need most. Look first at the half that has what is wanted.

A count of futures is bounded in step 1 too, and tested in step 2 (`futures.py`).

If the cut-off moves with the choices, a box is bounded at its lowest cut-off. A point that fails
only by its own, higher one has the box split in the choices that the cut-off reads.

Until there is an answer, a *cap* stands in for the best, and is doubled each time that the search
finds nothing under it. So there is a true lower bound however early the work runs out. Work is
counted in leaves and corners looked at, and never by the clock, so that results repeat.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.compiled import compiled, helper, merged
from ..._core.program import start_row
from .bounding import bound_box
from .following import (
    RowProgram,
    follow_box,
)
from .futures import Futures
from .leaves import Lists, Trees, bit_of, list_leaves
from .records import DEEPEST, Aim, Scratch
from .sets import (
    NOTHING,
    Space,
    narrow,
    split,
    write_allowed,
)
from .splitting import choose_split
from .sums import Sums, mark_dimensions
from .testing import try_point

_FIRST_CAP = 0.5


@helper(inline=True)
def halves_at(n_dimensions: int, depth: int) -> int:
    """The pool holds what the row may take, two sets for each depth, and then the conditions.

    No box is split at depth 0, so those two are scratch space.
    """
    return n_dimensions + 2 * depth


@compiled(allocates=False)
def solve_lines(
    states: np.ndarray,
    spaces: Space,
    trees: Trees | None,
    lists: Lists,
    all_sums: Sums,
    all_rules: RowProgram,
    aims: Aim,
    futures: Futures,
    scratch: Scratch,
    lines: np.ndarray,
    kept: np.ndarray,
) -> None:
    """Fill `kept`, (n_lines, N_KEPT, n_dimensions), with the best points, and set the lower bounds.

    The plural arguments have a first axis, by line or by row, where the lines differ. `trees` is
    None for an additive model. numba then compiles none of the code for leaves.
    """
    for place, line in enumerate(lines):
        state = states[line]
        row, n = state.row, state.n_sums
        space = Space(spaces.dimensions[place], spaces.table[row], spaces.sets, spaces.bits)
        sums = Sums(
            all_sums.sums[line, :n], all_sums.weights[line, :n], all_sums.own[row], *all_sums[3:]
        )
        rules = RowProgram(all_rules.program, row, *all_rules[2:])
        aim = Aim(
            aims.reading, aims.goals, aims.weights[line], aims.needs[line], aims.differing[row]
        )
        state.lower_bound = _solve_line(
            state, space, trees, lists, sums, rules, aim, futures, scratch, kept[place]
        )


@merged
def _solve_line(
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
) -> float:
    """Search under ever higher caps, and fill `kept`. Returns the lower bound."""
    start_row(rules.program, state.row, rules.values)
    mark_dimensions(space, sums)
    dearest = 0.0
    for j in range(len(space.dimensions)):
        dearest += write_allowed(space, j)
        narrow(space, j, state.version)

    lower_bound = float(state.lower_bound)  # from an earlier search
    cap = max(_FIRST_CAP, 2 * lower_bound) if state.known == np.inf else state.known
    while True:
        state.best = cap = min(cap, 2 * dearest + 1)
        state.unsettled = np.inf
        if not _search(state, space, trees, lists, sums, rules, aim, futures, scratch, kept):
            return lower_bound
        lower_bound = min(state.best, state.unsettled)
        if lower_bound < cap or cap >= state.known:
            return lower_bound
        if cap > dearest:
            return np.inf
        cap *= 2


@merged
def _search(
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
) -> bool:
    """Visit every box that may hold a point under `state.best`. False if work or space runs out."""
    n_dimensions = len(space.dimensions)
    path = scratch.path
    state.version += 1
    follow_box(space, rules, state.best, rules.program.max_changes[state.row], state.version)
    n_sets = halves_at(n_dimensions, DEEPEST)
    n_leaves = 0
    if trees is not None:
        n_leaves = list_leaves(
            trees, aim.weights, space, lists, scratch.pending, n_sets, state.best
        )
    state.work_left -= n_leaves
    path[0].first = 0
    path[0].stop = n_leaves

    defined_bits = np.uint64(0)
    for j in rules.defined:
        defined_bits |= bit_of(j)
    changed = ~np.uint64(0)
    depth = 0  # of the box that was split last; the present box is one deeper
    while True:
        is_full = depth + 3 >= DEEPEST or path[depth].stop + n_leaves >= len(lists.entries)
        if n_leaves < 0 or is_full or state.work_left < 0 or scratch.stop[0]:
            return False
        box = depth + 1
        if bound_box(state, space, trees, lists, sums, rules, aim, futures, scratch, box, changed):
            fault = try_point(
                state, space, trees, lists, sums, rules, aim, futures, scratch, kept, box
            )
            wanted, move = choose_split(
                state, space, trees, lists, rules, aim, futures, path[box], fault
            )
            if wanted != NOTHING:
                depth = box
                split(space, wanted, move, halves_at(n_dimensions, depth))
                path[depth].whole = space.dimensions[space.sets[wanted].dimension].set
                path[depth].halves_done = 0
        depth = _next_half(state, space, path, depth)
        if not depth:
            return True
        changed = bit_of(space.sets[path[depth].whole].dimension) | defined_bits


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
