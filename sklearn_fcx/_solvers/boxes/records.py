"""What the branch and bound keeps for one row, besides its boxes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.reading import RawGoals, Reading

N_KEPT = 4  # the last few best points: a dearer one may be the more plausible
DEEPEST = 1000
STATE = np.dtype(
    [
        ("row", np.int64),
        ("n_sums", np.int64),
        ("slack", float),  # the model may accept a margin this far below 0
        ("known", float),  # the objective of the best answer that came from elsewhere
        ("work_left", float),
        ("best", float),  # the price of the best point, or the cap
        ("unsettled", float),  # the lowest bound of a box that could be neither solved nor split
        ("version", np.int64),
        ("lower_bound", float),
        ("cutoff", np.int64),  # as in `LoweredRules`; the next four as in `ModelStructure`
        ("offset", float),
        ("scale", float),
        ("is_logit", np.bool_),
        ("base", float),
        ("rise", float),  # what the box's lowest cut-off adds to each goal
    ],
    align=True,
)
OPEN_BOX = np.dtype(
    [
        ("first", np.int64),  # its list of leaves
        ("stop", np.int64),
        ("whole", np.int64),  # the set that it was split in
        ("halves_done", np.int64),
    ]
)


class Aim(NamedTuple):
    """The goals that one row's answer must reach, and the earlier options it must differ from."""

    reading: Reading
    goals: RawGoals
    weights: np.ndarray  # (n_goals, n_outputs): each goal is this mix of the trees' raw scores
    needs: np.ndarray  # by goal
    # (n_options, n_dimensions, 2): the moves that differ enough from an earlier option's change.
    # For a number a range of indices, for a category all but one level, and NaN for no change.
    differing: np.ndarray


class Scratch(NamedTuple):
    path: np.ndarray  # of OPEN_BOX; the first only holds the whole list of leaves
    pending: np.ndarray  # for `list_leaves`
    shares: np.ndarray  # for `shared_gain`
    raw: np.ndarray  # (1, n_outputs + 1): the point's raw scores, and last their slack
    stop: np.ndarray  # (1,) set from outside, after Ctrl-C
