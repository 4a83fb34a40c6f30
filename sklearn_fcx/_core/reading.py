"""A model that has been read: trees and weights over the candidate matrix, in raw units.

Its *raw scores* are a bias, plus a term for each feature, plus a leaf of each tree. A link turns
them into what the model returns. Several models can stand side by side in one reading.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .compiled import compiled, helper

LEAF = -1  # in place of a node's feature
NUMBER = -1  # in place of a node's line in `goes_left`
WORD = 64  # levels in one entry of `goes_left`
_CANDIDATES_AT_ONCE = 256  # they stay in the cache from tree to tree

# The 64 powers of two leave different remainders by 67, so a remainder names a bit.
_BIT_OF_REMAINDER = np.zeros(67, np.int64)
_BIT_OF_REMAINDER[[2**bit % 67 for bit in range(WORD)]] = np.arange(WORD)

NODE = np.dtype(
    [
        ("threshold", np.float64),  # a number goes left if it is at most this
        ("feature", np.int32),
        # Unsigned, so that compiled code need not check for an index from the end.
        ("left", np.uint32),  # of a leaf: its line in `leaves`
        ("right", np.uint32),
        ("levels", np.int32),  # where a category's bits start in `goes_left`
        ("missing_left", np.bool_),
    ],
    align=True,
)


class Reading(NamedTuple):
    nodes: np.ndarray  # of NODE
    goes_left: np.ndarray  # uint64: a bit for each level
    leaves: np.ndarray  # (n_leaves, width): what each adds, from its tree's first output on
    roots: np.ndarray
    first_output: np.ndarray  # by tree
    bias: np.ndarray  # (n_outputs,)
    # (n_terms, n_outputs). A feature's lines are: missing, then each of its levels or knots. A
    # number's term is straight between its knots and beyond them. Two adjacent floats make a jump.
    terms: np.ndarray
    knots: np.ndarray  # (n_terms,)
    term_start: np.ndarray  # (n_features + 1,)
    is_number: np.ndarray


def knots_of(reading: Reading, j: int) -> np.ndarray:
    """The rising knots of a number, or the codes of a category's levels."""
    return reading.knots[reading.term_start[j] + 1 : reading.term_start[j + 1]]


def terms_of(reading: Reading, j: int, cells: np.ndarray) -> np.ndarray:
    """(n_cells, n_outputs): what these values of feature `j` add. `term` is this, compiled."""
    lines = reading.terms[reading.term_start[j] : reading.term_start[j + 1]]
    known = np.nan_to_num(cells)
    if reading.is_number[j]:
        knots = knots_of(reading, j)
        after = np.searchsorted(knots, known).clip(1, len(knots) - 1)
        share = (known - knots[after - 1]) / (knots[after] - knots[after - 1])
        added = lines[after] + share[:, None] * (lines[after + 1] - lines[after])
    else:
        added = lines[(1 + known.astype(int)).clip(max=len(lines) - 1)]
    return np.where(np.isnan(cells)[:, None], lines[0], added)


def with_terms(reading: Reading, knots: list[np.ndarray], terms: list[np.ndarray]) -> Reading:
    """For each feature, its `knots`, and its `terms`: a line for missing, and one for each knot."""
    return reading._replace(
        terms=np.ascontiguousarray(np.vstack(terms), float),
        knots=np.concatenate([np.r_[np.nan, own] for own in knots]),
        term_start=np.cumsum([0, *map(len, terms)], dtype=np.int64),
    )


class Cuts:
    """Each number's distinct thresholds or inner knots, rising. `cuts[j]` gives feature `j`'s."""

    def __init__(self, reading: Reading) -> None:
        nodes = reading.nodes
        is_test = (nodes["feature"] != LEAF) & (nodes["levels"] == NUMBER)
        is_cut = is_test & np.isfinite(nodes["threshold"])
        by_feature = []
        self.of_node = np.zeros(len(nodes), np.int64)  # a place in `values`
        n_so_far = 0
        for j in range(len(reading.is_number)):
            at = np.flatnonzero(is_cut & (nodes["feature"] == j))
            own, places = np.unique(nodes["threshold"][at], return_inverse=True)
            if reading.is_number[j] and not len(nodes):
                own = knots_of(reading, j)[1:-1]
            by_feature.append(own)
            self.of_node[at] = n_so_far + places
            n_so_far += len(own)
        # The last two values serve the tests that all numbers pass, or none.
        endless = is_test & ~is_cut
        self.of_node[endless] = n_so_far + (nodes["threshold"][endless] > 0)
        self.values = np.concatenate([*by_feature, [-np.inf, np.inf]])
        self.start = np.cumsum([0, *map(len, by_feature)])
        self.feature = np.r_[np.repeat(np.arange(len(by_feature)), np.diff(self.start)), 0, 0]

    def __getitem__(self, j: int) -> np.ndarray:
        return self.values[self.start[j] : self.start[j + 1]]


def side_by_side(readings: Sequence[Reading]) -> Reading:
    """One reading with the outputs of all. Their leaves must be equally wide."""
    nodes = []
    roots = []
    first_output = []
    n_nodes = n_words = n_leaves = n_outputs = 0
    for reading in readings:
        part = reading.nodes.copy()
        part["left"] += np.where(part["feature"] == LEAF, n_leaves, n_nodes).astype(np.uint32)
        part["right"] += n_nodes
        part["levels"][part["levels"] != NUMBER] += n_words
        nodes.append(part)
        roots.append(reading.roots + n_nodes)
        first_output.append(reading.first_output + n_outputs)
        n_nodes += len(part)
        n_words += len(reading.goes_left)
        n_leaves += len(reading.leaves)
        n_outputs += len(reading.bias)
    features = range(len(readings[0].is_number))
    knots = [np.unique(np.concatenate([knots_of(r, j) for r in readings])) for j in features]
    terms = [
        np.hstack([terms_of(r, j, np.r_[np.nan, knots[j]]) for r in readings]) for j in features
    ]
    return with_terms(readings[0], knots, terms)._replace(
        nodes=np.concatenate(nodes).astype(NODE),
        goes_left=np.concatenate([reading.goes_left for reading in readings]),
        leaves=np.concatenate([reading.leaves for reading in readings]),
        roots=np.concatenate(roots),
        first_output=np.concatenate(first_output),
        bias=np.concatenate([reading.bias for reading in readings]),
    )


@helper(inline=True)
def lowest_bit(word: np.uint64) -> int:
    alone = word & (~word + np.uint64(1))
    return _BIT_OF_REMAINDER[alone % np.uint64(67)]


@helper(inline=True)
def next_node(nodes: np.ndarray, goes_left: np.ndarray, at: int, cell: float) -> int:
    node = nodes[at]
    if np.isnan(cell):
        is_left = node.missing_left
    elif node.levels == NUMBER:
        is_left = cell <= node.threshold
    else:
        level = np.uint64(max(cell, 0))
        word = goes_left[np.uint64(node.levels) + level // np.uint64(WORD)]
        is_left = (word >> (level % np.uint64(WORD))) & np.uint64(1) != 0
    return node.left if is_left else node.right


@helper(inline=True)
def term(reading: Reading, j: int, cell: float, output: int) -> float:
    """What one cell adds to one raw score."""
    terms = reading.terms
    before = reading.term_start[j] + 1
    if np.isnan(cell):
        return terms[before - 1, output]
    if not reading.is_number[j]:
        return terms[before + int(cell), output]
    after = reading.term_start[j + 1] - 1
    while after - before > 1:
        middle = (before + after) >> 1
        before, after = (middle, after) if reading.knots[middle] < cell else (before, middle)
    share = (cell - reading.knots[before]) / (reading.knots[after] - reading.knots[before])
    return terms[before, output] + share * (terms[after, output] - terms[before, output])


@compiled
def raw_scores(reading: Reading, values: np.ndarray) -> np.ndarray:
    """(n_candidates, n_outputs): the raw scores of the candidates."""
    raw = np.zeros((len(values), len(reading.bias)))
    for i in range(len(values)):
        for output in range(raw.shape[1]):
            raw[i, output] = reading.bias[output]
    if len(reading.roots) == 0:
        _add_terms(reading, values, raw)
    for start in range(0, len(values), _CANDIDATES_AT_ONCE):
        stop = start + _CANDIDATES_AT_ONCE
        _add_leaves(reading, values[start:stop], raw[start:stop])
    return raw


@helper
def _add_terms(reading: Reading, values: np.ndarray, raw: np.ndarray) -> None:
    for i in range(len(values)):
        for j in range(values.shape[1]):
            for output in range(raw.shape[1]):
                raw[i, output] += term(reading, j, values[i, j], output)


@helper
def _add_leaves(reading: Reading, values: np.ndarray, raw: np.ndarray) -> None:
    """Add each tree's leaf to `raw`. Going tree by tree lets the processor predict the branches."""
    nodes = reading.nodes
    leaves = reading.leaves
    for tree, root in enumerate(reading.roots):
        first = reading.first_output[tree]
        for i in range(len(values)):
            at = np.uint32(root)
            while nodes[at].feature != LEAF:
                cell = values[i, np.uint32(nodes[at].feature)]
                at = next_node(nodes, reading.goes_left, at, cell)
            for k in range(leaves.shape[1]):
                raw[i, first + k] += leaves[nodes[at].left, k]


class RawGoals(NamedTuple):
    """Each row's goal in terms of raw scores, for the solvers that work on a reading.

    With one output a model, the score must lie from `low` to `high`. With several, the wanted
    classes must together reach `threshold` or, if that is NaN, lead by `lead`.
    """

    low: np.ndarray  # (n_rows, n_models)
    high: np.ndarray
    wanted: np.ndarray  # (n_rows, n_outputs of one model)
    threshold: np.ndarray  # (n_rows, n_models)
    lead: np.ndarray  # by model
    is_softmax: bool  # those two concern the softmax of the raw scores
    needed: np.ndarray  # by row: how many of the models after the first must reach the goal too
