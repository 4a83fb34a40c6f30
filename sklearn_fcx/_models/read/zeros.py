"""Rewrite trees that take a 0 for a missing value, as XGBoost does behind a sparse matrix.

A split sends its input left if it is at most a threshold. Where that would send 0 the wrong way,
two more splits single 0 out, on the side that it would have reached:

    x <= 5 ? left : right    becomes    x <= 5 ? (x < 0 ? left : (x <= 0 ? right : left)) : right

The new splits share the old subtrees, so a node can have several parents.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .source import Source, SourceTree

_JUST_BELOW_ZERO = -float(np.finfo(np.float32).tiny)


def with_zero_as_missing(source: Source, is_number: np.ndarray) -> Source:
    """`is_number` says, for each input, whether it comes from a number and not from levels."""
    return replace(source, trees=[_rewritten(tree, is_number) for tree in source.trees])


def _rewritten(tree: SourceTree, is_number: np.ndarray) -> SourceTree:
    zero_goes_left = tree.threshold >= 0
    goes_wrong = (tree.column >= 0) & (zero_goes_left != tree.missing_left)
    at = np.flatnonzero(goes_wrong & is_number[tree.column])
    # Levels give only a few inputs, so their splits are decided for each of those directly.
    on_levels = frozenset(np.flatnonzero(goes_wrong & ~is_number[tree.column]).tolist())

    usual = np.where(zero_goes_left, tree.left, tree.right)[at]
    of_missing = np.where(tree.missing_left, tree.left, tree.right)[at]
    below_zero = len(tree.column) + np.arange(len(at))
    up_to_zero = below_zero + len(at)
    left = tree.left.copy()
    right = tree.right.copy()
    left[at] = np.where(zero_goes_left[at], below_zero, left[at])
    right[at] = np.where(zero_goes_left[at], right[at], below_zero)
    n_new = 2 * len(at)
    return replace(
        tree,
        column=np.r_[tree.column, tree.column[at], tree.column[at]],
        threshold=np.r_[tree.threshold, np.repeat([_JUST_BELOW_ZERO, 0.0], len(at))],
        left=np.r_[left, usual, of_missing],
        right=np.r_[right, up_to_zero, usual],
        missing_left=np.r_[tree.missing_left, np.zeros(n_new, bool)],
        value=np.vstack([tree.value, np.zeros((n_new, tree.value.shape[1]))]),
        zero_is_missing=on_levels,
    )
