"""Warn at `fit` of set-ups that would run, and give nonsense."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

from ._blackbox import BlackBox
from ._goal import Goal
from .nn import TorchBlackBox

_FEWEST_ROWS = 100


def warn_if_probabilities(blackbox: BlackBox, sample: pd.DataFrame) -> None:
    model = blackbox.model
    if (
        not isinstance(model, TorchBlackBox)
        or model.output != "logit"
        or not blackbox.protocol.classes
    ):
        return
    outputs = model._outputs(blackbox.protocol.form.restore(sample))
    sums_to_one = outputs.shape[1] == 1 or np.allclose(outputs.sum(1), 1, atol=1e-3)
    if sums_to_one and outputs.min() >= 0 and outputs.max() <= 1:
        warnings.warn(
            "The module's outputs look like probabilities, but are read as logits. If they are "
            "probabilities, pass TorchBlackBox(module, output='probability').",
            stacklevel=4,
        )


def warn_if_chance(blackbox: BlackBox, goal: Goal, sample: pd.DataFrame, y: Any) -> None:
    if y is not None and len(sample) >= _FEWEST_ROWS and _by_chance(blackbox, goal, sample, y):
        warnings.warn(
            "The model agrees with y no better than chance. It receives X as this explainer "
            "does, so if it was fitted on other columns or units (say, before a scaler in a "
            "Pipeline), pass the whole Pipeline as the blackbox, with the raw X.",
            stacklevel=4,
        )


def _by_chance(blackbox: BlackBox, goal: Goal, sample: pd.DataFrame, y: np.ndarray) -> bool:
    scores, classes = blackbox.scores(sample), blackbox.protocol.classes
    if not classes:
        truth = pd.to_numeric(y, errors="coerce")
        return bool(np.isfinite(truth).all()) and r2_score(truth, scores[:, 0]) <= 0
    truth = pd.Index(classes, dtype=object).get_indexer(y.astype(object))
    present = np.unique(truth)
    if present[0] < 0 or len(present) < 2:
        return False
    if goal.threshold is not None:  # with a cut-off of their own, users ignore `predict`
        return np.mean([roc_auc_score(truth == c, scores[:, c]) for c in present]) < 0.52
    labels = blackbox.labels(sample, scores)
    return np.mean([(labels[truth == c] == c).mean() for c in present]) < 1 / len(present) + 0.02
