"""What the branch and bound keeps for one row, besides its boxes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.reading import RawGoals, Reading

N_KEPT = 4  # the last few best points: a dearer one may be the more plausible
DEEPEST = 1000
# What the test of a box's point can find. Each has its own way to split the box.
SETTLED, UNREAD, TOO_ALIKE, BREAKS_CONDITION = range(4)
MISSES_CUTOFF, MISSES_GOAL, MISSES_COUNT, PASSES = range(4, 8)
GAIN = 1e-9  # what a point must save to count as cheaper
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
        ("has_counts", np.bool_),
        ("cutoff", np.int64),  # as in `LoweredRules`; the next four as in `ModelStructure`
        ("offset", float),
        ("scale", float),
        ("is_logit", np.bool_),
        ("base", float),
        # The rest is about the present box.
        ("floor", float),  # the price of its cheapest point
        ("room", float),  # how much more a point may cost, and still beat the best
        ("bound", float),  # no answer in it is cheaper
        ("rise", float),  # what its lowest cut-off adds to each goal
        ("goal", np.int64),  # the goal that its point misses by most, and by how much
        ("shortfall", float),
        ("is_unread", np.bool_),  # a defined cell may leave the reading's domain
        ("condition", np.int64),  # a condition that its point breaks, and a sum
        ("broken_sum", np.int64),
        ("wanted", np.int64),  # a set that would mend the point, and a move outside that set
        ("unwanted", float),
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
