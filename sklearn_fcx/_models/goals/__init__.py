"""What counts as a success.

A goal is the same for a whole call, but each row has an *aim* of its own: the classes that would
do for it and its cut-off, or the ends of its interval. Aims are a matrix with a line for each row.
A cut-off that is an expression *moves*: each candidate then has an aim of its own.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from ..._expressions.per_row import PerRowReader
from ..ask.asking import Model
from .base import Goal, GoalTerms, Verdict
from .classes import ClassGoal
from .intervals import IntervalGoal

__all__ = ["Goal", "GoalTerms", "Verdict", "make_goal"]


def make_goal(
    model: Model,
    target: Any,
    threshold: Any,
    headroom: float,
    per_row: PerRowReader,
) -> Goal:
    if model.profile.classes:
        goal = ClassGoal(model, target, headroom)
        return goal if threshold is None else goal.with_threshold(model, threshold, per_row)
    if threshold is not None:
        raise ValueError("A regressor takes no threshold. Put the limit in target=(low, high).")
    rows = per_row.rows.frame
    present = cache(lambda: model.scores(rows)[:, 0] if len(rows) else np.zeros(0))
    return IntervalGoal(model.profile, target, headroom, per_row.with_name("prediction", present))
