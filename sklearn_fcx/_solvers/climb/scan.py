"""The exact margin of every single change to a point, from one walk down each tree.

A point takes one move for each feature. Changing one feature can only send it elsewhere at the
nodes of its own path that test that feature. From the first such node the walk branches on that
feature alone, and each leaf that it reaches is credited to the moves that lead there. A number's
moves are sorted, so they are a range, and a running sum settles them all afterwards. A category's
moves are its levels, held as bits.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.compiled import helper
from ..._core.margins import counted_margin, margin_of
from ..._core.reading import LEAF, NUMBER, WORD, RawGoals, Reading, lowest_bit, next_node, term


class Scan(NamedTuple):
    """One row's moves, and the scratch space and results of scanning a point."""

    start: np.ndarray  # (n_features + 1,) into the arrays by move
    value: np.ndarray  # by move
    price: np.ndarray
    margin: np.ndarray  # with that move, from `first` to `stop`; the last is the point's own
    change: np.ndarray  # (n_moves + 1, n_outputs) of the raw scores
    first: np.ndarray  # by feature: the range of moves that the point can afford
    stop: np.ndarray
    cells: np.ndarray  # by feature: the point's values
    raw: np.ndarray  # (2, n_outputs): the point's, and a changed point's
    lowest: np.ndarray  # for `counted_margin`
    branched: np.ndarray  # by feature: the last tree in which the walk has branched on it
    stack: np.ndarray  # (n_moves, 3): pending branches, of which each has moves of its own


@helper(allocates=True)
def make_scan(start: np.ndarray, value: np.ndarray, price: np.ndarray, n_outputs: int) -> Scan:
    n_features = len(start) - 1
    return Scan(
        start,
        value,
        price,
        np.empty(len(value) + 1),
        np.empty((len(value) + 1, n_outputs)),
        np.empty(n_features, np.int64),
        np.empty(n_features, np.int64),
        np.empty(n_features),
        np.empty((2, n_outputs)),
        np.empty(n_outputs + 1),
        np.empty(n_features, np.int64),
        np.empty((len(value), 3), np.int64),
    )


@helper
def scan_point(
    scan: Scan, reading: Reading, goals: RawGoals, row: int, point: np.ndarray, room: float
) -> float:
    """Fill in `scan.margin` for the changes that add less than `room`; return the point's own."""
    _choose_ranges(scan, point, room)
    for output in range(len(reading.bias)):
        scan.raw[0, output] = reading.bias[output]
    if len(reading.roots):
        _walk_trees(scan, reading)
    else:
        _add_terms(scan, reading)
    return _settle(scan, reading.is_number, len(reading.roots) > 0, goals, row)


@helper
def _choose_ranges(scan: Scan, point: np.ndarray, room: float) -> None:
    price = scan.price
    change = scan.change
    for j in range(len(point)):
        affordable = price[point[j]] + max(room, 0)
        first = scan.start[j]
        stop = scan.start[j + 1]
        if np.isnan(scan.value[stop - 1]):  # going back to missing is left to the caller
            stop -= 1
        while first < stop and price[first] > affordable:
            first += 1
        while first < stop and price[stop - 1] > affordable:
            stop -= 1
        if stop - first == 1 and first == point[j]:
            stop = first
        scan.first[j] = first
        scan.stop[j] = stop
        scan.cells[j] = scan.value[point[j]]
        scan.branched[j] = -1
        for move in range(first, stop):
            for output in range(change.shape[1]):
                change[move, output] = 0


@helper
def _add_terms(scan: Scan, reading: Reading) -> None:
    for j in range(len(scan.cells)):
        for output in range(len(reading.bias)):
            now = term(reading, j, scan.cells[j], output)
            scan.raw[0, output] += now
            for move in range(scan.first[j], scan.stop[j]):
                then = term(reading, j, scan.value[move], output)
                scan.change[move, output] = then - now


@helper
def _walk_trees(scan: Scan, reading: Reading) -> None:
    nodes = reading.nodes
    cells = scan.cells
    for tree in range(len(reading.roots)):
        output = reading.first_output[tree]
        own_leaf = nodes[_descend(scan, reading, reading.roots[tree], LEAF)].left
        for k in range(reading.leaves.shape[1]):
            scan.raw[0, output + k] += reading.leaves[own_leaf, k]

        at = np.uint32(reading.roots[tree])
        while nodes[at].feature != LEAF:
            j = np.uint32(nodes[at].feature)
            first = np.uint32(scan.first[j])
            stop = np.uint32(scan.stop[j])
            if first < stop and scan.branched[j] != tree:
                threshold = nodes[at].threshold
                if nodes[at].levels != NUMBER:
                    scan.branched[j] = tree
                    _branch_on_levels(scan, reading, at, own_leaf, output)
                elif np.isnan(cells[j]) or scan.value[first] <= threshold < scan.value[stop - 1]:
                    scan.branched[j] = tree
                    _branch_on_number(scan, reading, at, own_leaf, output)
            at = next_node(nodes, reading.goes_left, at, cells[j])


@helper(inline=True)
def _descend(scan: Scan, reading: Reading, start: int, until: int) -> np.uint32:
    """Follow the point from a node to a leaf, or to a node that tests the feature `until`."""
    nodes = reading.nodes
    at = np.uint32(start)
    while nodes[at].feature != LEAF and nodes[at].feature != until:
        at = next_node(nodes, reading.goes_left, at, scan.cells[np.uint32(nodes[at].feature)])
    return at


@helper(inline=True)
def _push(stack: np.ndarray, depth: int, at: int, first: int, second: int) -> int:
    stack[depth, 0] = at
    stack[depth, 1] = first
    stack[depth, 2] = second
    return depth + 1


@helper(inline=True)
def _branch_on_number(scan: Scan, reading: Reading, at: int, own_leaf: int, output: int) -> None:
    """Record what each move of the number tested at node `at` changes in this tree.

    The stack holds nodes, each with the range of moves that reach it.
    """
    j = reading.nodes[at].feature
    stack = scan.stack
    depth = _push(stack, 0, at, scan.first[j], scan.stop[j])
    while depth:
        depth -= 1
        low = stack[depth, 1]
        high = stack[depth, 2]
        node = reading.nodes[_descend(scan, reading, stack[depth, 0], j)]
        if node.feature != LEAF:
            middle = _first_above(scan.value, low, high, node.threshold)
            if low < middle:
                depth = _push(stack, depth, node.left, low, middle)
            if middle < high:
                depth = _push(stack, depth, node.right, middle, high)
        elif node.left != own_leaf:
            for k in range(reading.leaves.shape[1]):
                gain = reading.leaves[node.left, k] - reading.leaves[own_leaf, k]
                scan.change[low, output + k] += gain
                if high < scan.stop[j]:
                    scan.change[high, output + k] -= gain


@helper(inline=True)
def _first_above(value: np.ndarray, low: int, high: int, threshold: float) -> int:
    if value[high - 1] <= threshold:
        return high
    while low < high and value[low] <= threshold:
        middle = (low + high) >> 1
        if value[middle] <= threshold:
            low = middle + 1
        else:
            high = middle
    return low


@helper(inline=True)
def _branch_on_levels(scan: Scan, reading: Reading, at: int, own_leaf: int, output: int) -> None:
    """Record what each level of the category tested at node `at` changes in this tree.

    The stack holds nodes, each with a word of bits for the levels that reach it.
    """
    j = reading.nodes[at].feature
    stack = scan.stack
    for word, word_start in enumerate(range(scan.start[j], scan.stop[j], WORD)):
        n_bits = min(scan.stop[j] - word_start, WORD)
        levels = -1 if n_bits == WORD else (1 << n_bits) - 1
        depth = _push(stack, 0, at, levels, 0)
        while depth:
            depth -= 1
            levels = stack[depth, 1]
            node = reading.nodes[_descend(scan, reading, stack[depth, 0], j)]
            if node.feature != LEAF:
                left = np.int64(reading.goes_left[node.levels + word])
                if levels & left:
                    depth = _push(stack, depth, node.left, levels & left, 0)
                if levels & ~left:
                    depth = _push(stack, depth, node.right, levels & ~left, 0)
                continue
            while levels and node.left != own_leaf:
                move = word_start + lowest_bit(np.uint64(levels))
                levels &= levels - 1
                for k in range(reading.leaves.shape[1]):
                    gain = reading.leaves[node.left, k] - reading.leaves[own_leaf, k]
                    scan.change[move, output + k] += gain


@helper
def _settle(scan: Scan, is_number: np.ndarray, has_trees: bool, goals: RawGoals, row: int) -> float:
    """Turn the changes of the raw scores into margins."""
    raw = scan.raw
    for j in range(len(scan.cells)):
        is_running_sum = has_trees and is_number[j]
        for move in range(scan.first[j], scan.stop[j]):
            base = 1 if is_running_sum and move > scan.first[j] else 0
            for output in range(raw.shape[1]):
                raw[1, output] = raw[base, output] + scan.change[move, output]
            scan.margin[move] = _margin(scan, np.int64(1), goals, row)
    scan.margin[-1] = _margin(scan, np.int64(0), goals, row)
    return scan.margin[-1]


@helper(inline=True)
def _margin(scan: Scan, line: int, goals: RawGoals, row: int) -> float:
    if goals.needed[row]:
        return counted_margin(scan.raw, line, goals, row, scan.lowest)
    return margin_of(scan.raw, line, line, goals, row, np.int64(0))
