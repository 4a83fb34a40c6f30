"""Retrained models. A few *guides* steer the search, and the rest *judge* what it finds.

A search finds the places where its guides happen to agree, so only the judges can tell how many
models that nobody has seen will accept an answer.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..._core.reading import Cuts, Reading, side_by_side
from ..._tables.table import Table
from ..ask.asking import Model
from ..ask.profiling import profile_like
from ..ask.scoring import ask
from ..goals import Goal, Verdict
from ..read.read import ReadModel, with_reading

# `n_std` is the number of standard deviations by which the guides' mean must pass.
TRIED_N_STD = np.array([0.5, 1.2, 1.9, 2.6])
_MOST_GUIDES = 12
_MOST_N_STD = 5.0
_SUREST = 0.995
_SPARE = 0.05  # of the allowed failures, since calibration rests on few rows and models


@dataclass(frozen=True)
class JointReading:
    """The explained model and then the guides, side by side."""

    parts: list[ReadModel]
    reading: Reading
    cuts: Cuts


@dataclass(frozen=True, kw_only=True)
class Retrained:
    estimators: list[Any]  # as the user sees them
    guides: list[Model]
    judges: list[Model]
    joint: JointReading | None
    calibration: np.ndarray  # the survival that each of `TRIED_N_STD` gave

    def n_std_for(self, share: float) -> float:
        """The `n_std` at which about this `share` of retrained models accept an answer.

        Survival follows a normal curve in the n_std, so its normal quantiles are interpolated.
        """
        quantiles = np.maximum.accumulate(ndtri(self.calibration.clip(1 - _SUREST, _SUREST)))
        wanted = ndtri(share + _SPARE * (1 - share))
        beyond = wanted - np.clip(wanted, quantiles[0], quantiles[-1])
        n_std = np.interp(wanted, quantiles, TRIED_N_STD) + beyond
        return float(np.clip(n_std, -_MOST_N_STD, _MOST_N_STD))

    def survival(
        self, goal: Goal, frame: pd.DataFrame, aims: np.ndarray, were_guided: bool
    ) -> np.ndarray:
        """The share of the models that accept each row, leaving out any that steered."""
        if not len(frame):
            return np.zeros(0)
        models = self.judges if were_guided else self.judges + self.guides
        return np.mean([verdict_of(model, goal, frame, aims).valid for model in models], axis=0)


def verdict_of(model: Model, goal: Goal, frame: pd.DataFrame, aims: np.ndarray) -> Verdict:
    """What another model makes of these rows, with no headroom."""
    own_goal = goal.for_model(model)
    if model.profile.ask_predict or not len(frame):
        return own_goal.judge(*ask(model, own_goal, frame), aims, 0.0)
    scores = model.scores(frame)
    return own_goal.judge(scores, own_goal.implied_labels(scores), aims, 0.0)


def set_up(
    estimators: list[Any],
    model: Model,
    read: ReadModel | str,
    sample: Table,
    calibration: np.ndarray,
    are_clones: bool = False,
) -> Retrained:
    """Split the retrained `estimators` into guides and judges. `sample` holds training rows."""
    probe = sample.take(slice(0, 200))
    models = [
        profile_like(estimator, model, probe, f"retrained[{i}]", are_clones)
        for i, estimator in enumerate(estimators)
    ]
    # A list may be in the order of time, so the guides are spread over it.
    n_guides = min(_MOST_GUIDES, len(models) // 2)
    places = np.linspace(0, len(models), n_guides, endpoint=False).astype(int)
    guides = [models[i] for i in places]
    return Retrained(
        estimators=list(estimators),
        guides=guides,
        judges=[other for i, other in enumerate(models) if i not in places],
        joint=_joint_reading(read, guides, sample),
        calibration=calibration,
    )


def _joint_reading(
    read: ReadModel | str, guides: list[Model], sample: Table
) -> JointReading | None:
    if not isinstance(read, ReadModel):
        return None
    parts = [read]
    for guide in guides:
        _, part = with_reading(guide, sample)
        if not isinstance(part, ReadModel) or _kind(part) != _kind(read):
            return None
        parts.append(part)
    reading = side_by_side([part.reading for part in parts])
    return JointReading(parts, reading, Cuts(reading))


def _kind(read: ReadModel) -> tuple[Any, ...]:
    """What two readings must have in common to be joined into one."""
    reading = read.reading
    shape = (len(reading.bias), reading.leaves.shape[1], len(reading.roots) > 0)
    return (*shape, read.link.is_softmax, read.reads_missing.tobytes())
