"""Trees as a flat list of branches, which gives their lowest and highest sum over a box.

The branches stand in depth-first order, and each says which values of one input go down it. If the
box holds such a value, the walk goes on to the next branch. If not, it skips all that lies below:

    0: the root, skip to 5      1: a <= 3, skip to 4      2: b <= 1, a leaf
    3: b > 1, a leaf            4: a > 3, a leaf
"""

from __future__ import annotations

import numpy as np

from .compiled import helper

BRANCH = np.dtype(
    [
        ("above", float),  # a value goes down it if it is above this, and at most `up_to`
        ("up_to", float),
        ("least", float),  # what a leaf adds; for any other branch the interval is empty
        ("most", float),
        ("operand", np.uint32),  # which input it tests
        ("skip", np.uint32),  # the first branch that is not below it
        ("takes_missing", np.bool_),
    ],
    align=True,
)


@helper
def sum_of_leaves(
    branches: np.ndarray, operands: np.ndarray, values: np.ndarray
) -> tuple[float, float]:
    """The ends of the trees' sum. `operands` are the inputs' places in `values`."""
    low = high = 0.0
    at = np.uint32(0)
    while at < len(branches):
        stop = branches[at].skip
        least, most = np.inf, -np.inf
        at = np.uint32(at + 1)
        while at < stop:
            branch = branches[at]
            value = values[np.uint32(operands[branch.operand])]
            is_reached = value.high > branch.above and value.low <= branch.up_to
            if is_reached or (value.may_be_missing and branch.takes_missing):
                least, most = min(least, branch.least), max(most, branch.most)
                at = np.uint32(at + 1)
            else:
                at = branch.skip
        low += least
        high += most
    return low, high
