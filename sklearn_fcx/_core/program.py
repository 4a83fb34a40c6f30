"""All the rules of a chunk as one flat program, and the compiled code that evaluates it.

A program is a list of *nodes*, each an operation on earlier ones. The first nodes are its inputs:
one for each choice, and then one for each result of a user's function. Some nodes are the cells of
the changed row, which makes them *definitions*. Others are *conditions*, and must come out as 1.

Every node has an interval (`intervals.py`). If the inputs are points, so are the results. If they
span a box, each result covers all the points of the box, and a condition that comes out as 0 rules
out the whole box.

A *part* is the list of nodes that one result needs, so that no more than those are evaluated.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .branches import sum_of_leaves
from .compiled import compiled, helper
from .intervals import FLOOR, LARGEST, LESS, compare, of_one, of_two
from .linear import Linear, LinearStory, WeightedChange

# The operations besides those of `intervals.py`.
INPUT = 22
CONSTANT = 23
BY_ROW = 24  # the column `first` of `Program.by_row`
IS_MISSING = 25
WHERE = 26  # `b` if `a` is 1, and otherwise `c`
LOOK_UP = 27  # the table's entry for the level `a`, or `c` for an unseen level
IS_AMONG = 28  # the rising numbers of the table
IS_CHANGED = 29  # `a` is a number, and not the row's constant `b`
TREES = 30  # the table has the stretch of `branches`, and then the nodes that they test

# The parts that every program has. The part of condition `c` is CONDITIONS + c.
ROW_CONSTANTS, DEFINITIONS, STORIES, CONDITIONS = range(4)
NO_CONDITION = -1
UNKNOWN = np.inf  # as an input: a function that has not been called, and may return anything
ANY_LEVEL = ~np.uint64(0)

NODE = np.dtype(
    [
        ("op", np.int32),
        ("a", np.uint32),  # the operands
        ("b", np.uint32),
        ("c", np.uint32),
        ("first", np.int32),  # its stretch of `tables`
        ("stop", np.int32),
        ("constant", float),
    ],
    align=True,
)
VALUE = np.dtype(
    [
        ("low", float),
        ("high", float),
        ("levels", np.uint64),  # of a category: a bit for each possible code, modulo 64
        ("version", np.int64),  # of an input: how often it was set; of a verdict: their sum then
        ("may_be_missing", np.bool_),
        ("may_move", np.bool_),  # of an input: it need not be the row's own value
    ],
    align=True,
)
CHOICE = np.dtype(
    [
        ("numerator", float),  # of the step between two of its values
        ("denominator", float),
        ("first", np.int64),  # in `tables`, if its values are a list
        ("stop", np.int64),
        ("level_start", np.int64),  # in `allowed`
        ("scale", float),  # the move that counts as large as a change of level
        ("count", float),  # how many changes a move counts as
        ("is_number", np.bool_),
    ],
    align=True,
)
CONDITION = np.dtype(
    [
        ("verdict", np.int64),  # the node that is 1 if it holds, or is not in force
        ("trigger", np.int64),  # the node that is 1 if it is in force
        ("left", np.int64),  # the two sides, if it is a comparison
        ("right", np.int64),
        ("first", np.int64),  # in `reads`: the choices that it depends on
        ("stop", np.int64),
        ("is_knock_out", np.bool_),
        ("can_fail_unchanged", np.bool_),  # it is a knock-out, or reads a function's result
        ("reads_model", np.bool_),  # it takes too long to evaluate for a repair to search it
        ("scales_back", np.bool_),  # it is a limit, which is best met by doing less of everything
    ],
    align=True,
)


class Program(NamedTuple):
    """A choice's *index* counts along its grid. For a category that is the code of a level."""

    nodes: np.ndarray  # of NODE
    tables: np.ndarray
    branches: np.ndarray  # of BRANCH
    part_start: np.ndarray  # (n_parts + 1,) in `parts`
    parts: np.ndarray
    cells: np.ndarray  # by feature: the node of its value in the changed row
    conditions: np.ndarray  # of CONDITION
    reads: np.ndarray
    choices: np.ndarray  # of CHOICE
    by_row: np.ndarray  # (n_rows, n_constants); the first columns are the choices' own values
    applies: np.ndarray  # (n_rows, n_conditions)
    ends: np.ndarray  # (n_rows, n_choices, 2): the lowest and the highest index allowed
    allowed: np.ndarray  # as in `Limits`
    max_changes: np.ndarray  # by row


@dataclass(frozen=True, kw_only=True)
class LoweredRules:
    """A program, and what is known of it besides. Arrays have a line for each row."""

    program: Program
    without_invariants: np.ndarray  # either can stand for `program.applies`
    with_invariants: np.ndarray
    definitions: Linear
    other_stories: list[LinearStory]  # those of a tolerance
    has_loose_effects: bool  # some effect is curved, or has a tolerance
    feeds: dict[int, list[int]]  # by defined feature: the choices that it depends on
    sums: list[tuple[int, WeightedChange]]  # the linear conditions, each with its place
    extent: np.ndarray  # (2, n_rows, n_features): the lowest and highest value of each cell
    cutoff: int  # the condition whose left side is a cut-off that moves, or NO_CONDITION
    stories: np.ndarray  # (n_stories, n_features + 1): the nodes of the cells, and of any cut-off
    lowest_cutoff: np.ndarray  # by row, if there is such a condition
    calls: list[tuple[Any, np.ndarray]]  # each function of a definition, and the nodes it is given
    at_points: list[tuple[Any, np.ndarray | None]]  # each function of a condition, and its rows

    @property
    def misleads_climb(self) -> bool:
        """True if the model sees other cells than the choices, or its cut-off moves with them."""
        return bool(self.definitions) or self.cutoff != NO_CONDITION

    @property
    def has_invariants(self) -> np.ndarray:
        """The rows for which some invariant is in force."""
        return (self.program.applies != self.without_invariants).any(1)

    def keeping_invariants(self, rows: np.ndarray) -> LoweredRules:
        applies = np.where(rows[:, None], self.with_invariants, self.without_invariants)
        return replace(self, program=self.program._replace(applies=applies))

    def cells_at(self, inputs: np.ndarray, sources: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """The cells that these nodes give, one for each feature."""
        cells = inputs[:, : len(nodes)].copy()
        if defined := list(self.definitions):
            sources = np.array(sources, np.int64)
            cells[:, defined] = intervals_of(
                self.program, inputs, inputs, sources, nodes[defined], STORIES
            )[..., 0]
        return cells


@helper(inline=True)
def evaluate(program: Program, row: int, part: int, values: np.ndarray) -> None:
    """Work out the nodes of one part, from the inputs and the row's constants in `values`."""
    # Passing the whole program to a function would take longer than evaluating a condition.
    places = program.parts[program.part_start[part] : program.part_start[part + 1]]
    _evaluate(program.nodes, program.tables, program.branches, program.by_row[row], places, values)


@helper
def _evaluate(
    nodes: np.ndarray,
    tables: np.ndarray,
    branches: np.ndarray,
    constants: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
) -> None:
    for at in places:
        node = nodes[at]
        a = values[node.a]
        b = values[node.b]
        low, high = np.inf, -np.inf
        may_be_missing = False
        if node.op < FLOOR:
            are_known = a.low <= a.high and b.low <= b.high
            may_be_missing = a.may_be_missing or b.may_be_missing
            if node.op >= LESS:
                always, sometimes = compare(node.op, a.low, a.high, b.low, b.high)
                low, high = 1.0 * (always and not may_be_missing), 1.0 * (sometimes and are_known)
                may_be_missing = False
            elif are_known:
                low, high = of_two(node.op, a.low, a.high, b.low, b.high)
        elif node.op < INPUT:
            may_be_missing = a.may_be_missing
            if a.low <= a.high:
                low, high = of_one(node.op, a.low, a.high, node.constant)
        elif node.op == TREES:
            own = branches[int(tables[node.first]) : int(tables[node.first + 1])]
            low, high = sum_of_leaves(own, tables[node.first + 2 : node.stop], values)
        else:
            low, high, may_be_missing = _of_other(node, tables, constants, values)
        # What is not finite is missing.
        values[at].may_be_missing = may_be_missing or low == -np.inf or high == np.inf
        values[at].low = max(low, -LARGEST)
        values[at].high = min(high, LARGEST)
        values[at].levels = ANY_LEVEL


@helper(inline=True)
def _of_other(
    node: Any, tables: np.ndarray, constants: np.ndarray, values: np.ndarray
) -> tuple[float, float, bool]:
    """The interval of a node that is no arithmetic, and whether it may be missing."""
    a = values[node.a]
    if node.op == WHERE:
        b = values[node.b if a.high == 1 else node.c]
        c = values[node.b if a.low == 1 else node.c]
        return min(b.low, c.low), max(b.high, c.high), b.may_be_missing or c.may_be_missing
    if node.op == IS_CHANGED:
        own = point_of(values, node.b)
        may_stay = a.may_be_missing or a.low <= own <= a.high
        may_change = a.low <= a.high and not a.low == own == a.high
        return 1.0 * (not may_stay), 1.0 * may_change, False
    if node.op == IS_MISSING:
        return 1.0 * (a.low > a.high), 1.0 * a.may_be_missing, False
    if node.op == IS_AMONG:
        above = first_at_least(tables, node.first, node.stop, a.low)
        is_among = above < node.stop and tables[above] <= a.high
        return 1.0 * (is_among and a.low == a.high and not a.may_be_missing), 1.0 * is_among, False
    if node.op == LOOK_UP:
        low, high, may_be_missing = np.inf, -np.inf, a.may_be_missing
        n_levels = node.stop - node.first
        for code in range(
            int(min(max(a.low, -1), n_levels)), int(max(min(a.high + 1, n_levels), -1))
        ):
            entry = values[node.c].low if code < 0 else tables[node.first + code]
            if a.levels >> np.uint64(code & 63) & np.uint64(1):
                may_be_missing |= not np.isfinite(entry)
                low, high = (
                    (min(low, entry), max(high, entry)) if np.isfinite(entry) else (low, high)
                )
        return low, high, may_be_missing
    number = node.constant if node.op == CONSTANT else constants[node.first]
    return (np.inf, -np.inf, True) if np.isnan(number) else (number, number, False)


@helper
def first_at_least(table: np.ndarray, first: int, stop: int, number: float) -> int:
    """The first place in a rising stretch of `table` with at least `number`, or else `stop`."""
    at, end = np.int64(first), np.int64(stop)
    while at < end:
        middle = (at + end) >> 1
        at, end = (middle + 1, end) if table[middle] < number else (at, middle)
    return int(at)


@helper(inline=True)
def set_range(values: np.ndarray, k: int, low: float, high: float) -> None:
    """Give the input `k` these values, none of them missing."""
    value = values[k]
    value.low, value.high = low, high
    value.levels = ANY_LEVEL
    value.version += 1
    value.may_be_missing = False
    value.may_move = True


@helper(inline=True)
def set_point(program: Program, row: int, values: np.ndarray, k: int, number: float) -> None:
    """Give the input `k` one value, which may be missing or UNKNOWN."""
    if np.isnan(number):
        set_range(values, k, np.inf, -np.inf)
    elif number == UNKNOWN:
        set_range(values, k, -LARGEST, LARGEST)
    elif not values[k].low == number == values[k].high or values[k].may_be_missing:
        set_range(values, k, number, number)
    values[k].may_be_missing = not np.isfinite(number)
    if k < len(program.choices):
        own = program.by_row[row, k]
        values[k].may_move = number != own and not (np.isnan(number) and np.isnan(own))


@helper(inline=True)
def point_of(values: np.ndarray, at: int) -> float:
    """The value of a node whose interval is a point; NaN if it is missing."""
    return values[at].low + 0.0 if values[at].low <= values[at].high else np.nan


@helper
def start_row(program: Program, row: int, values: np.ndarray) -> None:
    """Fill `values` with the row's constants, and give each choice its own value."""
    evaluate(program, row, np.int64(ROW_CONSTANTS), values)
    for k in range(len(program.choices)):
        set_range(values, k, np.inf, -np.inf)  # so that no verdict on another row counts
        set_point(program, row, values, k, program.by_row[row, k])


@helper(inline=True)
def may_hold(program: Program, row: int, c: int, values: np.ndarray) -> bool:
    """False if the condition `c` fails for all the inputs in `values`."""
    evaluate(program, row, CONDITIONS + c, values)
    return values[program.conditions[c].verdict].high > 0


@helper
def next_broken(program: Program, row: int, values: np.ndarray, previous: int) -> int:
    """The first condition after `previous` that fails for all the inputs, or NO_CONDITION."""
    for c in range(previous + 1, len(program.conditions)):
        condition = program.conditions[c]
        if program.applies[row, c]:
            may_move, version = False, 0
            for place in range(np.uint64(condition.first), np.uint64(condition.stop)):
                value = values[np.uint64(program.reads[place])]
                may_move |= value.may_move
                version += value.version
            # A search changes little at a time, so a condition that held mostly needs no new look.
            if condition.can_fail_unchanged or (
                may_move and values[condition.verdict].version != version
            ):
                if not may_hold(program, row, c, values):
                    return c
                values[condition.verdict].version = version
    return NO_CONDITION


@helper(inline=True)
def value_at(program: Program, k: int, index: float) -> float:
    """The value of choice `k` at an index of its grid."""
    choice = program.choices[k]
    if choice.first < choice.stop:
        return program.tables[choice.first + int(index)]
    return index * choice.numerator / choice.denominator + 0.0


@compiled
def intervals_of(
    program: Program,
    low: np.ndarray,
    high: np.ndarray,
    sources: np.ndarray,
    nodes: np.ndarray,
    n_parts: int,
) -> np.ndarray:
    """(n_boxes, len(nodes), 2): the ends of these nodes, with NaN for one that must be missing.

    `low` and `high` have a column for each input. The first `n_parts` parts are evaluated.
    """
    values = np.zeros(len(program.nodes), VALUE)
    ends = np.empty((len(sources), len(nodes), 2))
    for i in range(len(sources)):
        row = sources[i]
        if i == 0 or row != sources[i - 1]:
            start_row(program, row, values)
        for k in range(low.shape[1]):
            set_point(program, row, values, k, low[i, k])
            if low[i, k] < high[i, k]:
                set_range(values, k, low[i, k], high[i, k])
                values[k].may_be_missing = np.isnan(program.by_row[row, k])
        for part in range(DEFINITIONS, n_parts):
            evaluate(program, row, part, values)
        for place in range(len(nodes)):
            ends[i, place, 0] = point_of(values, nodes[place])
            ends[i, place, 1] = values[nodes[place]].high + 0 * ends[i, place, 0]
    return ends
