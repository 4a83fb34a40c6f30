"""The retrained models, set up to be asked and, if they are all like the user's, to be read."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._core.counting import SideBySide
from ..._core.reading import Cuts, side_by_side
from ..._tables.table import Table
from ..ask.asking import Model
from ..ask.profiling import profile_like
from ..goals import Goal
from ..read.read import ReadModel, read_model

_N_CHECKED = 200  # rows for each; the user's own model has been tried on many more
_MOST_NODES = 10_000_000  # of all their trees, at 32 bytes each; larger models are only asked


@dataclass(frozen=True, kw_only=True)
class Retrained:
    estimators: list[Any]  # as the user sees them
    models: list[Model]
    reads: list[ReadModel]  # one for each model, or none
    joint: SideBySide | None  # the user's model and then these

    def fewest_accepting(self, share: float | None) -> int:
        """How many of the models make up at least this share."""
        return math.ceil(round((share or 0) * len(self.models), 9))

    def survival(self, goal: Goal, frame: pd.DataFrame, aims: np.ndarray) -> np.ndarray:
        """The share of the models that accept each row, by their own word."""
        if not len(frame):
            return np.zeros(0)
        return np.mean([_accepts(model, goal, frame, aims) for model in self.models], axis=0)


def _accepts(model: Model, goal: Goal, frame: pd.DataFrame, aims: np.ndarray) -> np.ndarray:
    goal = goal.for_model(model)
    if goal.predict_decides:
        return aims[np.arange(len(frame)), model.labels(frame)] > 0
    scores = model.scores(frame)
    return goal.judge(scores, goal.implied_labels(scores), aims, 0.0).valid


def set_up(
    estimators: list[Any],
    model: Model,
    read: ReadModel | str,
    sample: Table,
    are_clones: bool = False,
) -> Retrained:
    """`model` and `read` are the user's model. `sample` holds training rows."""
    probe = sample.take(slice(0, _N_CHECKED))
    models = [
        profile_like(estimator, model, probe, f"retrained[{i}]", are_clones)
        for i, estimator in enumerate(estimators)
    ]
    reads = _read_all(models, read, sample) if isinstance(read, ReadModel) else []
    joint = joined([read, *reads]) if isinstance(read, ReadModel) and reads else None
    return Retrained(estimators=list(estimators), models=models, reads=reads, joint=joint)


def joined(reads: list[ReadModel]) -> SideBySide:
    first_tree = np.cumsum([0, *(len(read.reading.roots) for read in reads)])
    if len(reads) == 1:
        return SideBySide(reads[0].reading, reads[0].cuts, reads[0].leaf_slack, first_tree)
    reading = side_by_side([read.reading for read in reads])
    leaf_slack = np.concatenate([read.leaf_slack for read in reads])
    return SideBySide(reading, Cuts(reading), leaf_slack, first_tree)


def _read_all(models: list[Model], own: ReadModel, sample: Table) -> list[ReadModel]:
    if len(own.reading.nodes) * len(models) > _MOST_NODES:
        return []
    reads = []
    for model in models:
        read = read_model(model, sample, _N_CHECKED)
        if not isinstance(read, ReadModel) or _kind(read) != _kind(own):
            return []
        reads.append(read)
    return reads


def _kind(read: ReadModel) -> tuple[Any, ...]:
    """What two readings must have in common to be joined into one, and to cover the same rows."""
    reading = read.reading
    shape = (len(reading.bias), reading.leaves.shape[1], len(reading.roots) > 0)
    return (*shape, read.link.is_softmax, read.reads_missing.tobytes(), read.spellings)
