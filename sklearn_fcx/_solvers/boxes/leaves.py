"""The leaves that a box can still reach, and the most that they can gain.

A leaf is a few *conditions*: a set for each dimension that its path narrows. Its *extra* is what
its cheapest point in the box costs beyond the box's own cheapest point. A leaf whose extra is more
than the room left under the best answer is out of reach, and stays so in every smaller box. So
each box keeps a list, which is filtered from its parent's.

A *goal* is a sum of raw scores that must reach a number. Two bounds say that a box cannot:

1. The best leaves of all trees do not add up to it. This lets each tree spend the whole room.
2. The trees must share the room. Each leaf's gain is split among the dimensions that it needs, in
   proportion to their prices. That gives, for each dimension, the most that any amount spent on it
   can gain over all trees. A small knapsack then shares the room among the dimensions.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._core.compiled import helper
from ..._core.reading import LEAF, NUMBER, lowest_bit, next_node
from .sets import NOTHING, Space, cheapest, copy_set, holds

N_SHARES = 16  # the knapsack counts the room in this many parts
ENTRY = np.dtype(
    [
        ("signature", np.uint64),  # a bit for each dimension with a condition, modulo 64
        ("extra", float),
        ("extra_changes", np.float32),
        ("leaf", np.uint32),  # its line in `gains`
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
_as_int64: Any = np.int64


class Trees(NamedTuple):
    """The arrays of a `Reading` that describe trees, with their thresholds as grid indices."""

    nodes: np.ndarray
    goes_left: np.ndarray
    roots: np.ndarray
    first_output: np.ndarray
    leaves: np.ndarray
    leaf_slack: np.ndarray  # by leaf: what the model's rounding may add to it
    cut_index: np.ndarray  # by node: the last grid index that goes left


class Lists(NamedTuple):
    """The leaves within reach of one row."""

    entries: np.ndarray  # of ENTRY: the lists of the open boxes, one after another, tree by tree
    gains: np.ndarray  # (n_leaves, n_goals)
    conditions: np.ndarray  # places in the pool of sets
    by_tree: np.ndarray  # (n_goals, n_trees) of BY_TREE, for the present box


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
            node = trees.nodes[at]
            if node.feature == LEAF:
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
        right.low = max(right.low, trees.cut_index[at] + 1)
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
    return _as_int64(entry.stop)


@helper(inline=True)
def _larger(a: float, b: float) -> float:
    """The larger of two numbers. `max` also looks for NaN, which would slow the inner loops."""
    return a if a > b else b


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
def _excess(space: Space, at: int) -> float:
    """What the condition `at` costs beyond the box's cheapest value. It is cached in the set."""
    condition = space.sets[at]
    dimension = space.dimensions[condition.dimension]
    if condition.version != dimension.version:
        condition.version = dimension.version
        condition.excess = cheapest(space, at, dimension.set)[0] - dimension.price
    return condition.excess


@helper
def filter_leaves(
    space: Space,
    lists: Lists,
    first: int,
    stop: int,
    changed: np.uint64,
    room: float,
    changes_left: float,
) -> int:
    """Write the entries still in reach after the list from `first` to `stop`. Returns the end.

    `changed` has the bits of the dimensions that were narrowed since that list was made.
    """
    end = np.uint64(stop)
    for at in range(np.uint64(first), np.uint64(stop)):
        lists.entries[end] = lists.entries[at]
        entry = lists.entries[end]
        if entry.signature & changed:
            extra = 0.0
            extra_changes = 0.0
            for place in range(entry.first, entry.stop):
                extra += _excess(space, lists.conditions[place])
                if changes_left < np.inf:
                    condition = space.sets[lists.conditions[place]]
                    dimension = space.dimensions[condition.dimension]
                    if np.isnan(dimension.move) and not condition.stays:
                        extra_changes += dimension.count
            entry.extra = extra
            entry.extra_changes = extra_changes
        end += np.uint64((entry.extra < room) & (entry.extra_changes <= changes_left))
    return _as_int64(end)


@helper
def best_gains(lists: Lists, first: int, stop: int, goal: int, paid: float) -> tuple[float, float]:
    """Two sums over the trees: of the best leaf with an extra up to `paid`, and of the best."""
    entries = lists.entries
    free_total = 0.0
    best_total = 0.0
    at = np.uint64(first)
    for tree in range(lists.by_tree.shape[1]):
        free = -np.inf
        best = -np.inf
        best_at = at
        while at < stop and entries[at].tree == tree:
            gain = lists.gains[entries[at].leaf, np.uint64(goal)]
            free = _larger(free, gain if entries[at].extra <= paid else -np.inf)
            best_at = at if gain > best else best_at
            best = _larger(best, gain)
            at += np.uint64(1)
        lists.by_tree[goal, tree].free = free
        lists.by_tree[goal, tree].best = best_at
        free_total += free
        best_total += best
    return free_total, best_total


@helper
def shared_gain(
    space: Space, lists: Lists, shares: np.ndarray, first: int, stop: int, goal: int, room: float
) -> float:
    """The most that spending `room` can add to the free leaves: the second bound.

    `shares` is scratch space: for one tree, for all trees, and for the knapsack, the gain that
    each number of shares buys in each dimension.
    """
    n_dimensions = len(space.dimensions)
    touched = np.uint64(0)
    for at in range(np.uint64(first), np.uint64(stop)):
        entry = lists.entries[at]
        gain = lists.gains[entry.leaf, np.uint64(goal)] - lists.by_tree[goal, entry.tree].free
        if gain > 0:
            rate = gain / entry.extra
            for place in range(entry.first, entry.stop):
                excess = _excess(space, lists.conditions[place])
                if excess > 0:
                    j = space.sets[lists.conditions[place]].dimension
                    share = np.uint64(min(excess * (N_SHARES / room), N_SHARES - 1))
                    shares[0, j, share] = _larger(shares[0, j, share], rate * excess)
                    space.dimensions[j].shares_used |= np.uint64(1) << share
                    touched |= bit_of(j)
        if at + np.uint64(1) == stop or lists.entries[at + np.uint64(1)].tree != entry.tree:
            while touched:
                for j in range(lowest_bit(touched), n_dimensions, 64):
                    _add_tree(space, shares, np.uint64(j))
                touched &= touched - np.uint64(1)
    return _fill_knapsack(shares)


@helper(inline=True)
def _add_tree(space: Space, shares: np.ndarray, j: int) -> None:
    """Add one tree's gains in dimension `j` to those of all trees, and clear its own line.

    Each amount gets only what it gains over all smaller ones. Gains of 3, 2 and 5 at rising amounts
    add 3, 0 and 2, so that a running sum gives the best for any amount.
    """
    used = space.dimensions[j].shares_used
    space.dimensions[j].shares_used = 0
    best = 0.0
    while used:
        share = np.uint64(lowest_bit(used))
        used &= used - np.uint64(1)
        shares[1, j, share] += _larger(shares[0, j, share] - best, 0.0)
        best = _larger(best, shares[0, j, share])
        shares[0, j, share] = 0.0


@helper(inline=True)
def _fill_knapsack(shares: np.ndarray) -> float:
    """The most that the dimensions can gain together with fewer than N_SHARES shares.

    Each amount was rounded down to whole shares, so no affordable choice is left out.
    """
    for total in range(N_SHARES):
        shares[2, 0, total] = 0.0
    for j in range(shares.shape[1]):
        for share in range(1, N_SHARES):
            shares[1, j, share] += shares[1, j, share - 1]
        if shares[1, j, N_SHARES - 1] > 0:
            for total in range(N_SHARES - 1, -1, -1):
                most = 0.0
                for own in range(total + 1):
                    most = _larger(most, shares[2, 0, total - own] + shares[1, j, own])
                shares[2, 0, total] = most
                shares[1, j, total] = 0.0
    return shares[2, 0, N_SHARES - 1]


@helper
def most_needed(space: Space, lists: Lists, first: int, stop: int, goal: int) -> int:
    """The condition to split at; NOTHING if all the listed leaves are the point's own.

    Each tree's best leaf pulls at the dimensions in which the point misses it, by its gain times
    their price. In the dimension that is pulled most, the condition of middling price is taken.
    """
    dimensions = space.dimensions
    for j in range(len(dimensions)):
        dimensions[j].pull = 0.0
    chosen = 0
    middle = 0.0
    wanted = NOTHING
    distance = np.inf
    # The first pass weighs the dimensions, the second finds the mean price, the third the nearest.
    for turn in range(3):
        for tree in range(lists.by_tree.shape[1]):
            entry = lists.entries[lists.by_tree[goal, tree].best]
            gain = lists.gains[entry.leaf, goal] - lists.by_tree[goal, tree].free
            if gain <= 0 or (turn and not entry.signature & bit_of(chosen)):
                continue
            for place in range(entry.first, entry.stop):
                at = lists.conditions[place]
                j = _as_int64(space.sets[at].dimension)
                if (turn and j != chosen) or holds(space, at, dimensions[j].point):
                    continue
                excess = _excess(space, at)
                weight = gain * (excess + 1e-6)
                if turn == 0:
                    dimensions[j].pull += weight
                    chosen = j if dimensions[j].pull > dimensions[chosen].pull else chosen
                elif turn == 1:
                    middle += weight * excess / dimensions[j].pull
                elif abs(excess - middle) < distance:
                    distance = abs(excess - middle)
                    wanted = _as_int64(at)
    if wanted != NOTHING:
        return wanted

    # The point has the best leaves for this goal, so it is another that it misses.
    for line in range(first, stop):
        for place in range(lists.entries[line].first, lists.entries[line].stop):
            at = lists.conditions[place]
            if not holds(space, at, dimensions[space.sets[at].dimension].point):
                return _as_int64(at)
    return NOTHING


@helper
def score_point(
    trees: Trees, goals: np.ndarray, space: Space, lists: Lists, raw: np.ndarray
) -> float:
    """Add the point's leaves to `raw`, and store their gains in `by_tree`. Returns their slack."""
    slack = 0.0
    for tree in range(len(trees.roots)):
        at = np.uint32(trees.roots[tree])
        while trees.nodes[at].feature != LEAF:
            node = trees.nodes[at]
            dimension = space.dimensions[np.uint32(node.feature)]
            if np.isnan(dimension.point) or node.levels != NUMBER:
                cell = dimension.origin if np.isnan(dimension.point) else dimension.point
                at = next_node(trees.nodes, trees.goes_left, at, cell)
            else:
                at = node.left if dimension.point <= trees.cut_index[at] else node.right
        leaf = trees.nodes[at].left
        slack += trees.leaf_slack[leaf]
        for k in range(trees.leaves.shape[1]):
            raw[0, trees.first_output[tree] + k] += trees.leaves[leaf, k]
        for goal in range(len(goals)):
            lists.by_tree[goal, tree].free = gain_of(trees, goals, goal, tree, leaf)
    return slack


@helper(inline=True)
def gain_at_point(lists: Lists, goal: int) -> float:
    """What the trees add to a goal, once `score_point` has run."""
    total = 0.0
    for tree in range(lists.by_tree.shape[1]):
        total += lists.by_tree[goal, tree].free
    return total
