"""Cut a model's trees down to what a box can reach, and find the ends of their sum.

Each box keeps a copy of what is left, from which the boxes inside it are cut. A tree with one leaf
left is settled. A tree that tests only one number is a staircase, and all the staircases of a
number are merged into one list of *steps*. That is quicker, and gives closer ends:

    one tree adds 2 above 5, and another takes 2 away above 4
    by their best leaves, they add up to 2; as the steps (4, -2) and (5, +2), to 0 at most
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._core.compiled import helper
from ..._core.reading import LEAF, NUMBER, WORD, Reading

TREE = np.dtype([("root", np.uint32), ("output", np.uint32)])
STEP = np.dtype(
    [("threshold", float), ("rise", float), ("feature", np.uint32), ("output", np.uint32)]
)
# One model's open trees and its steps are stretches of the pools. For a box, the pools are in use
# up to the places in a record of USED.
REST = np.dtype(
    [(name, np.uint64) for name in ("first_tree", "stop_tree", "first_step", "stop_step")]
)
USED = np.dtype([("nodes", np.uint64), ("trees", np.uint64), ("steps", np.uint64)])
HIGH, LOW = range(2)  # the lines of `Pools.ends`
_ONE = np.uint64(1)  # places are unsigned, so that numba need not check for an index from the end


class Pools(NamedTuple):
    nodes: np.ndarray  # of the cut-down trees, each with its left branch right after it
    trees: np.ndarray  # of TREE; the whole trees of the reading come first
    steps: np.ndarray  # of STEP; a model's are sorted by output, feature and threshold
    pending: np.ndarray  # the forks whose right branch is still to be copied
    cells: np.ndarray  # of VALUE: the box's interval of each feature
    settled: np.ndarray  # by output: what is sure so far
    ends: np.ndarray  # (2, n_outputs): the most and the least that the rest adds
    pulls: np.ndarray  # by feature: how much of the rest hangs on it


@helper
def cut_down(
    reading: Reading, leaf_slack: np.ndarray, pools: Pools, rest: Any, used: Any
) -> tuple[float, float]:
    """Replace one model's `rest` by a cut-down copy, and add to `settled`, `ends` and `pulls`.

    Returns the slack of the leaves that were settled, and how many nodes and steps were looked at.
    """
    is_whole = rest.first_tree < len(reading.roots)
    source = reading.nodes if is_whole else pools.nodes
    first_tree, first_step = used.trees, used.steps
    n_seen = _copy_steps(pools, rest, used)
    slack = 0.0
    for at in range(rest.first_tree, rest.stop_tree):
        output = pools.trees[at].output
        start = used.nodes
        stop, is_staircase, n_nodes = _copy_tree(
            reading, pools, source, pools.trees[at].root, start
        )
        n_seen += n_nodes
        if is_staircase:
            slack += _add_staircase(
                reading, leaf_slack, pools, start, stop, output, first_step, used
            )
            continue
        _add_ends_of_tree(reading, pools, start, stop, output)
        pools.trees[used.trees].root = start
        pools.trees[used.trees].output = output
        used.trees += _ONE
        used.nodes = stop
    rest.first_tree, rest.stop_tree = first_tree, used.trees
    rest.first_step, rest.stop_step = first_step, used.steps
    _add_ends_of_steps(pools, first_step, used.steps)
    return slack, n_seen


@helper(inline=True)
def _copy_steps(pools: Pools, rest: Any, used: Any) -> float:
    """Keep the steps that lie inside the box. Those under it are settled."""
    end = used.steps
    for at in range(rest.first_step, rest.stop_step):
        step = pools.steps[at]
        cell = pools.cells[step.feature]
        pools.settled[step.output] += step.rise * (cell.low > step.threshold)
        pools.steps[end] = step
        end += np.uint64((cell.low <= step.threshold) & (cell.high > step.threshold))
    used.steps = end
    return float(rest.stop_step - rest.first_step) / 2


@helper(inline=True)
def _copy_tree(
    reading: Reading, pools: Pools, source: np.ndarray, at: np.uint32, end: np.uint64
) -> tuple[np.uint64, bool, int]:
    """Copy the branches within reach to `nodes`, from the place `end` on.

    Returns the new end, whether the copy is a leaf or a staircase, and the nodes looked at.
    """
    nodes = pools.nodes
    start = end
    is_staircase = True
    last_threshold = -np.inf
    n_pending = np.uint64(0)
    n_seen = 0
    while True:
        node = source[at]
        n_seen += 1
        if node.feature != LEAF:
            cell = pools.cells[np.uint32(node.feature)]
            goes_left, goes_right = _sides(reading.goes_left, node, cell)
            if goes_left & goes_right:
                nodes[end] = node
                nodes[end].left = end + _ONE
                is_staircase &= (node.levels == NUMBER) & (not cell.may_be_missing)
                is_staircase &= node.feature == nodes[start].feature
                pools.pending[n_pending] = end
                n_pending += _ONE
                end += _ONE
            at = node.left if goes_left else node.right
            continue

        nodes[end] = node
        end += _ONE
        if not n_pending:
            return end, is_staircase, n_seen
        n_pending -= _ONE
        fork = nodes[pools.pending[n_pending]]
        # Forks come up here from left to right. If their thresholds do not rise, as in CatBoost's
        # trees, some leaves are never reached, and the leaves in their order are no staircase.
        is_staircase &= fork.threshold >= last_threshold
        last_threshold = fork.threshold
        at = fork.right
        fork.right = end


@helper(inline=True)
def _sides(words: np.ndarray, node: Any, cell: Any) -> tuple[bool, bool]:
    """Whether a cell's interval may go left at a node, and whether it may go right."""
    goes_left = cell.may_be_missing & node.missing_left
    goes_right = cell.may_be_missing & (not node.missing_left)
    if cell.low > cell.high:
        return goes_left, goes_right
    if node.levels == NUMBER:
        return goes_left | (cell.low <= node.threshold), goes_right | (cell.high > node.threshold)
    lowest, highest = int(max(cell.low, 0)), int(max(cell.high, 0))
    levels = _ONE << np.uint64(lowest % WORD) if lowest == highest else cell.levels
    for w in range(lowest // WORD, highest // WORD + 1):
        goes_left |= words[node.levels + w] & levels != 0
        goes_right |= ~words[node.levels + w] & levels != 0
    return goes_left, goes_right


@helper(inline=True)
def _add_ends_of_tree(
    reading: Reading, pools: Pools, start: np.uint64, stop: np.uint64, output: np.uint32
) -> None:
    nodes = pools.nodes
    for k in range(np.uint64(reading.leaves.shape[1])):
        high, low = -np.inf, np.inf
        for at in range(start, stop):
            if nodes[at].feature == LEAF:
                value = reading.leaves[nodes[at].left, k]
                high = value if value > high else high
                low = value if value < low else low
        pools.ends[HIGH, output + k] += high
        pools.ends[LOW, output + k] += low
        pools.pulls[np.uint32(nodes[start].feature)] += high - low


@helper(inline=True)
def _add_staircase(
    reading: Reading,
    leaf_slack: np.ndarray,
    pools: Pools,
    start: np.uint64,
    stop: np.uint64,
    output: np.uint32,
    first_step: np.uint64,
    used: Any,
) -> float:
    """Settle a tree's first leaf, and make a step of each fork. Returns the slack of its leaves."""
    nodes, leaves = pools.nodes, reading.leaves
    slack = 0.0
    for at in range(start, stop):
        if nodes[at].feature == LEAF:
            slack += leaf_slack[nodes[at].left]
            continue
        # The leaves on both sides of a fork are the last of its left branch and the next one.
        below = nodes[np.uint64(nodes[at].right) - _ONE].left
        above = _first_leaf(nodes, np.uint64(nodes[at].right))
        for k in range(np.uint64(leaves.shape[1])):
            step = pools.steps[used.steps]
            step.threshold, step.feature, step.output = (
                nodes[at].threshold,
                nodes[at].feature,
                output + k,
            )
            step.rise = leaves[above, k] - leaves[below, k]
            _merge_last(pools.steps, first_step, used)
    lowest = _first_leaf(nodes, start)
    for k in range(np.uint64(leaves.shape[1])):
        pools.settled[output + k] += leaves[lowest, k]
    return slack


@helper(inline=True)
def _first_leaf(nodes: np.ndarray, at: np.uint64) -> np.uint32:
    while nodes[at].feature != LEAF:
        at += _ONE
    return np.uint32(nodes[at].left)


@helper(inline=True)
def _merge_last(steps: np.ndarray, first: np.uint64, used: Any) -> None:
    """Put the step just after the sorted ones into its place, or add it to one at its threshold."""
    new = steps[used.steps]
    key = (new.output, new.feature, new.threshold)
    rise = new.rise
    low, high = first, used.steps
    while low < high:
        middle = (low + high) >> _ONE
        step = steps[middle]
        if (step.output, step.feature, step.threshold) < key:
            low = middle + _ONE
        else:
            high = middle
    step = steps[low]
    if low < used.steps and (step.output, step.feature, step.threshold) == key:
        step.rise += rise
        return
    at = used.steps
    while at > low:
        steps[at] = steps[at - _ONE]
        at -= _ONE
    step.output, step.feature, step.threshold = key
    step.rise = rise
    used.steps += _ONE


@helper(inline=True)
def _add_ends_of_steps(pools: Pools, first: np.uint64, stop: np.uint64) -> None:
    steps = pools.steps
    height = high = low = 0.0
    for at in range(first, stop):
        step = steps[at]
        height += step.rise
        high = height if height > high else high
        low = height if height < low else low
        following = steps[at + _ONE]
        if (
            at + _ONE == stop
            or following.feature != step.feature
            or following.output != step.output
        ):
            pools.ends[HIGH, step.output] += high
            pools.ends[LOW, step.output] += low
            pools.pulls[step.feature] += high - low
            height = high = low = 0.0
