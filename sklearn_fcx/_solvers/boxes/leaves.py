"""The leaves that a box can still reach, and those of a single point.

A leaf is a few *conditions*: a set for each dimension that its path narrows. Its *extra* is what
its cheapest point in the box costs beyond the box's own cheapest point. A leaf whose extra is more
than the room left under the best answer is out of reach, and stays so in every smaller box. So
each box keeps a list, which is filtered from its parent's. A tree with one leaf left is *settled*:
its leaf is added to the box's sum, and it leaves the list.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._core.compiled import helper
from ..._core.reading import LEAF, NUMBER, next_node
from .sets import NOTHING, Space, cheapest, copy_set

ENTRY = np.dtype(
    [
        ("signature", np.uint64),  # a bit for each dimension with a condition, modulo 64
        ("extra", float),
        ("extra_changes", np.float32),
        ("leaf", np.uint32),  # its line in `gains`
        ("line", np.uint32),  # its line in the reading's `leaves`
        ("tree", np.uint32),
        ("first", np.uint32),  # its places in `conditions`
        ("stop", np.uint32),
    ],
    align=True,
)
BY_TREE = np.dtype(
    [
        ("free", float),  # the best gain of the leaves whose extra is paid already
        ("best", np.int64),  # the entry of the best leaf
    ]
)
PENDING = np.dtype([("price", float), ("node", np.int64), ("path", np.int64)])
# Places are stored in 32 bits. Numba would compile a helper again for each width that it is given.
as_int64: Any = np.int64


class Trees(NamedTuple):
    """The arrays of a `Reading` that describe trees, with their thresholds as grid indices."""

    nodes: np.ndarray
    goes_left: np.ndarray
    roots: np.ndarray
    first_output: np.ndarray
    leaves: np.ndarray
    leaf_slack: np.ndarray  # by leaf: what the model's rounding may add to it
    cut_index: np.ndarray  # by node: the last move that goes left


class Lists(NamedTuple):
    """The leaves within reach of one row."""

    entries: np.ndarray  # of ENTRY: the lists of the open boxes, one after another, tree by tree
    gains: np.ndarray  # (n_leaves, n_goals)
    conditions: np.ndarray  # places in the pool of sets
    by_tree: np.ndarray  # (n_goals, n_trees) of BY_TREE, for the present box
    open_trees: np.ndarray  # (n_trees + 1,): those of the present box, and last their number
    settled: np.ndarray  # (depth, n_outputs + 1): the sum of the other trees, and last its slack


@helper
def list_leaves(
    trees: Trees,
    goals: np.ndarray,
    space: Space,
    lists: Lists,
    pending: np.ndarray,
    n_sets: int,
    room: float,
) -> int:
    """Walk down each tree as far as `room` pays. Returns how many leaves; -1 if they do not fit.

    The first `n_sets` places of the pool are taken.
    """
    n_leaves = 0
    n_conditions = 0
    for tree in range(len(trees.roots)):
        pending[0].node = trees.roots[tree]
        pending[0].path = NOTHING
        pending[0].price = 0.0
        n_pending = 1
        while n_pending:
            n_pending -= 1
            at = pending[n_pending].node
            path = pending[n_pending].path
            price = pending[n_pending].price
            is_full = n_leaves == len(lists.gains) or n_sets + 2 > len(space.sets)
            is_full |= n_conditions + len(space.dimensions) > len(lists.conditions)
            if is_full or n_pending + 2 > len(pending):
                return -1
            at = _past_fixed(trees, space, at)
            node = trees.nodes[at]
            if node.feature == LEAF:
                lists.entries[n_leaves].line = node.left
                for goal in range(len(goals)):
                    lists.gains[n_leaves, goal] = gain_of(trees, goals, goal, tree, node.left)
                n_conditions = _add_leaf(space, lists, n_leaves, tree, path, n_conditions)
                n_leaves += 1
                continue

            _write_sides(trees, space, at, path, n_sets)
            left = cheapest(space, n_sets, n_sets)[0]
            right = cheapest(space, n_sets + 1, n_sets + 1)[0]
            # A test that all allowed values pass the same way is no condition.
            narrows = max(left, right) < np.inf
            for side in range(2):
                further = price + ((right if side else left) - min(left, right))
                if further < room:
                    pending[n_pending].node = node.right if side else node.left
                    pending[n_pending].path = n_sets + side if narrows else path
                    pending[n_pending].price = further
                    n_pending += 1
            n_sets += 2 * narrows
    return n_leaves


@helper(inline=True)
def _past_fixed(trees: Trees, space: Space, at: int) -> int:
    """Go down from node `at`, for as long as all that the row may take goes the same way."""
    while trees.nodes[at].feature != LEAF:
        node = trees.nodes[at]
        own = space.sets[node.feature]
        cut = trees.cut_index[at]
        goes_left = goes_right = False
        if own.stays:
            origin = space.dimensions[node.feature].origin
            goes_left = next_node(trees.nodes, trees.goes_left, at, origin) == node.left
            goes_right = not goes_left
        if own.low <= own.high:
            goes_left |= own.low <= cut or node.levels != NUMBER
            goes_right |= own.high > cut or node.levels != NUMBER
        if goes_left == goes_right:
            break
        at = as_int64(node.left if goes_left else node.right)
    return at


@helper(inline=True)
def _write_sides(trees: Trees, space: Space, at: int, path: int, place: int) -> None:
    """Split the values that `path` allows at node `at`. The halves go to `place` and the next."""
    node = trees.nodes[at]
    whole = path
    while whole != NOTHING and space.sets[whole].dimension != node.feature:
        whole = space.sets[whole].earlier
    if whole == NOTHING:
        whole = node.feature  # all that the row may take is in the place of its dimension
    copy_set(space, whole, place)
    copy_set(space, whole, place + 1)
    left = space.sets[place]
    right = space.sets[place + 1]
    left.earlier = right.earlier = path

    own = space.dimensions[node.feature].origin
    own_goes_left = next_node(trees.nodes, trees.goes_left, at, own) == node.left
    left.stays &= own_goes_left
    right.stays &= not own_goes_left
    if node.levels == NUMBER:
        left.high = min(left.high, trees.cut_index[at])
        is_raw = space.dimensions[node.feature].choice == NOTHING
        above = np.nextafter(trees.cut_index[at], np.inf) if is_raw else trees.cut_index[at] + 1
        right.low = max(right.low, above)
        return
    for w in range(space.bits.shape[1]):
        if space.bits[whole, w]:
            space.bits[place, w] &= trees.goes_left[node.levels + w]
            space.bits[place + 1, w] &= ~trees.goes_left[node.levels + w]


@helper(inline=True)
def _add_leaf(space: Space, lists: Lists, leaf: int, tree: int, path: int, first: int) -> int:
    """Write a leaf's entry, and its conditions from `first` on. Returns where those end."""
    entry = lists.entries[leaf]
    entry.leaf = leaf
    entry.tree = tree
    entry.extra = entry.extra_changes = 0.0
    entry.signature = 0
    entry.first = entry.stop = first
    while path != NOTHING:
        # The last set of a dimension is the narrowest, and the walk back meets it first.
        j = space.sets[path].dimension
        is_new = True
        for place in range(entry.first, entry.stop if entry.signature & bit_of(j) else entry.first):
            is_new &= space.sets[lists.conditions[place]].dimension != j
        if is_new:
            lists.conditions[entry.stop] = path
            entry.signature |= bit_of(j)
            entry.stop += 1
        path = space.sets[path].earlier
    return as_int64(entry.stop)


@helper(inline=True)
def bit_of(j: int) -> np.uint64:
    return np.uint64(1) << np.uint64(j & 63)


@helper(inline=True)
def gain_of(trees: Trees, goals: np.ndarray, goal: int, tree: int, leaf: int) -> float:
    """The most that a leaf of the reading adds to a goal."""
    gain = trees.leaf_slack[leaf]
    for k in range(trees.leaves.shape[1]):
        gain += goals[goal, trees.first_output[tree] + k] * trees.leaves[leaf, k]
    return gain


@helper(inline=True)
def excess_of(space: Space, at: int) -> float:
    """What the condition `at` costs beyond the box's cheapest value. It is cached in the set."""
    condition = space.sets[at]
    dimension = space.dimensions[condition.dimension]
    if condition.version != dimension.version:
        condition.version = dimension.version
        condition.excess = cheapest(space, at, dimension.set)[0] - dimension.price
    return condition.excess


@helper
def filter_leaves(
    trees: Trees,
    space: Space,
    lists: Lists,
    depth: int,
    first: int,
    stop: int,
    changed: np.uint64,
    room: float,
    changes_left: float,
) -> int:
    """Write the entries still in reach after the list from `first` to `stop`. Returns the end.

    That is NOTHING if some tree has no leaf left. `changed` has the bits of the dimensions that
    were narrowed since the list was made.
    """
    settled = lists.settled[depth + 1]
    for k in range(len(settled)):
        settled[k] = lists.settled[depth, k]
    n_open = 0
    end = start = np.uint64(stop)
    for at in range(np.uint64(first), np.uint64(stop)):
        lists.entries[end] = lists.entries[at]
        entry = lists.entries[end]
        tree = entry.tree
        if entry.signature & changed:
            _reprice(space, lists, end, changes_left < np.inf)
        end += np.uint64((entry.extra < room) & (entry.extra_changes <= changes_left))
        if at + np.uint64(1) < stop and lists.entries[at + np.uint64(1)].tree == tree:
            continue
        if end == start:
            return NOTHING
        if end == start + np.uint64(1):
            _add_leaf_to(trees, tree, lists.entries[start].line, settled)
            end = start
        else:
            lists.open_trees[n_open] = tree
            n_open += 1
            start = end
    lists.open_trees[-1] = n_open
    return as_int64(end)


@helper(inline=True)
def _reprice(space: Space, lists: Lists, at: np.uint64, counts_changes: bool) -> None:
    entry = lists.entries[at]
    extra = 0.0
    extra_changes = 0.0
    for place in range(entry.first, entry.stop):
        extra += excess_of(space, lists.conditions[place])
        if counts_changes:
            condition = space.sets[lists.conditions[place]]
            dimension = space.dimensions[condition.dimension]
            if np.isnan(dimension.move) and not condition.stays:
                extra_changes += dimension.count
    entry.extra = extra
    entry.extra_changes = extra_changes


@helper(inline=True)
def _add_leaf_to(trees: Trees, tree: int, line: int, raw: np.ndarray) -> None:
    for k in range(trees.leaves.shape[1]):
        raw[trees.first_output[tree] + k] += trees.leaves[line, k]
    raw[-1] += trees.leaf_slack[line]


@helper
def score_point(
    trees: Trees, goals: np.ndarray, lists: Lists, cells: np.ndarray, raw: np.ndarray
) -> None:
    """Add the open trees' leaves for these cells to `raw`, and store their gains in `by_tree`."""
    for tree in lists.open_trees[: lists.open_trees[-1]]:
        at = np.uint32(trees.roots[tree])
        while trees.nodes[at].feature != LEAF:
            at = next_node(
                trees.nodes, trees.goes_left, at, cells[np.uint32(trees.nodes[at].feature)]
            )
        _add_leaf_to(trees, tree, trees.nodes[at].left, raw)
        for goal in range(len(goals)):
            lists.by_tree[goal, tree].free = gain_of(trees, goals, goal, tree, trees.nodes[at].left)
