"""The most that the leaves of a box can gain, and where to split the box to gain it.

A *goal* is a sum of raw scores that must reach a number. Two bounds say that a box cannot:

1. The best leaves of all trees do not add up to it. This lets each tree spend the whole room.
2. The trees must share the room. Each leaf's gain is split among the dimensions that it needs, in
   proportion to their prices. That gives, for each dimension, the most that any amount spent on it
   can gain over all trees. A small knapsack then shares the room among the dimensions.
"""

from __future__ import annotations

import numpy as np

from ..._core.compiled import helper
from ..._core.reading import lowest_bit
from .leaves import Lists, as_int64, bit_of, excess_of
from .sets import NOTHING, Space, holds

N_SHARES = 16  # the knapsack counts the room in this many parts
_ONE_TREE, _ALL_TREES, _KNAPSACK = range(3)  # the layers of `shares`


@helper(inline=True)
def _larger(a: float, b: float) -> float:
    """The larger of two numbers. `max` also looks for NaN, which would slow the inner loops."""
    return a if a > b else b


@helper
def best_gains(lists: Lists, first: int, stop: int, goal: int, paid: float) -> tuple[float, float]:
    """Two sums over the open trees: of the best leaf with an extra up to `paid`, and of any."""
    entries = lists.entries
    free_total = 0.0
    best_total = 0.0
    at = np.uint64(first)
    for tree in lists.open_trees[: lists.open_trees[-1]]:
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
                excess = excess_of(space, lists.conditions[place])
                if excess > 0:
                    j = space.sets[lists.conditions[place]].dimension
                    share = np.uint64(min(excess * (N_SHARES / room), N_SHARES - 1))
                    so_far = shares[_ONE_TREE, j, share]
                    shares[_ONE_TREE, j, share] = _larger(so_far, rate * excess)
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
        shares[_ALL_TREES, j, share] += _larger(shares[_ONE_TREE, j, share] - best, 0.0)
        best = _larger(best, shares[_ONE_TREE, j, share])
        shares[_ONE_TREE, j, share] = 0.0


@helper(inline=True)
def _fill_knapsack(shares: np.ndarray) -> float:
    """The most that the dimensions can gain together with fewer than N_SHARES shares.

    Each amount was rounded down to whole shares, so no affordable choice is left out.
    """
    for total in range(N_SHARES):
        shares[_KNAPSACK, 0, total] = 0.0
    for j in range(shares.shape[1]):
        for share in range(1, N_SHARES):
            shares[_ALL_TREES, j, share] += shares[_ALL_TREES, j, share - 1]
        if shares[_ALL_TREES, j, N_SHARES - 1] > 0:
            for total in range(N_SHARES - 1, -1, -1):
                most = 0.0
                for own in range(total + 1):
                    of_others = shares[_KNAPSACK, 0, total - own]
                    most = _larger(most, of_others + shares[_ALL_TREES, j, own])
                shares[_KNAPSACK, 0, total] = most
                shares[_ALL_TREES, j, total] = 0.0
    return shares[_KNAPSACK, 0, N_SHARES - 1]


@helper
def most_needed(space: Space, lists: Lists, first: int, stop: int, goal: int, j: int) -> int:
    """The condition to split at; NOTHING if all the listed leaves are the point's own.

    Of those that pull at the dimension `j`, it is the one of middling price.
    """
    wanted = _middling_condition(space, lists, goal, j)
    if wanted != NOTHING:
        return wanted
    # The point has the best leaves for this goal, so it is another that it misses.
    for line in range(first, stop):
        for place in range(lists.entries[line].first, lists.entries[line].stop):
            at = lists.conditions[place]
            if _is_missed(space, at):
                return as_int64(at)
    return NOTHING


@helper
def add_pulls(space: Space, lists: Lists, goal: int) -> None:
    """Let each tree's best leaf pull at the dimensions in which the point misses it."""
    for tree in lists.open_trees[: lists.open_trees[-1]]:
        gain = _best_gain(lists, goal, tree)
        if gain <= 0:
            continue
        entry = lists.entries[lists.by_tree[goal, tree].best]
        for place in range(entry.first, entry.stop):
            at = lists.conditions[place]
            if _is_missed(space, at):
                space.dimensions[space.sets[at].dimension].pull += _pull(space, at, gain)


@helper(inline=True)
def _middling_condition(space: Space, lists: Lists, goal: int, j: int) -> int:
    """Of the conditions that pull at dimension `j`, the one nearest to their mean price."""
    middle = 0.0
    for tree in lists.open_trees[: lists.open_trees[-1]]:
        at = _pulling_condition(space, lists, goal, tree, j)
        if at != NOTHING:
            pull = _pull(space, at, _best_gain(lists, goal, tree))
            middle += pull * excess_of(space, at) / space.dimensions[j].pull

    wanted = NOTHING
    distance = np.inf
    for tree in lists.open_trees[: lists.open_trees[-1]]:
        at = _pulling_condition(space, lists, goal, tree, j)
        if at != NOTHING and abs(excess_of(space, at) - middle) < distance:
            distance = abs(excess_of(space, at) - middle)
            wanted = at
    return wanted


@helper(inline=True)
def _best_gain(lists: Lists, goal: int, tree: int) -> float:
    """What a tree's best leaf gains over its free ones."""
    entry = lists.entries[lists.by_tree[goal, tree].best]
    return lists.gains[entry.leaf, goal] - lists.by_tree[goal, tree].free


@helper(inline=True)
def _pulling_condition(space: Space, lists: Lists, goal: int, tree: int, j: int) -> int:
    """The condition by which a tree's best leaf pulls at dimension `j`; NOTHING if it does not."""
    entry = lists.entries[lists.by_tree[goal, tree].best]
    if _best_gain(lists, goal, tree) > 0 and entry.signature & bit_of(j):
        for place in range(entry.first, entry.stop):
            at = lists.conditions[place]
            if space.sets[at].dimension == j and _is_missed(space, at):
                return as_int64(at)
    return NOTHING


@helper(inline=True)
def _is_missed(space: Space, at: int) -> bool:
    return not holds(space, at, space.dimensions[space.sets[at].dimension].point)


@helper(inline=True)
def _pull(space: Space, at: int, gain: float) -> float:
    """A leaf's gain times the price of its condition `at`. A free one still pulls a little.

    A defined cell has no price. Its pull is the gain, which is priced by the choices behind it.
    """
    if space.dimensions[space.sets[at].dimension].choice == NOTHING:
        return gain
    return gain * (excess_of(space, at) + 1e-6)
