"""The kinds of output that a model can have, and how each is read as scores and logits."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._tables.forms import Form

_METHODS = {
    "probability": "predict_proba",
    "decision": "decision_function",
    "pairwise": "decision_function",
}
_TOLERANCE = 1e-6
_LABEL_LEAD = 4.0  # the logits by which a bare label is taken to lead


@dataclass(frozen=True)
class ModelProfile:
    """What `fit` found out about how to ask the model and read its answer."""

    form: Form
    kind: str  # "probability", "decision", "pairwise", "label", "indicator" or "regression"
    classes: tuple[Any, ...] = ()
    ask_predict: bool = False  # the best score does not tell what `predict` says
    cutoff: float = 0.0  # on the logit of the second of two classes
    floor: float = 1e-12  # stands in for a probability of 0
    unit: float = 1.0  # a regressor's equivalent of one logit
    repeatable: bool = True  # the same rows got the same answers twice

    @property
    def output(self) -> Output:
        return Output(self)


class Output:
    """How to read a model's output as scores: a column for each class.

    An indicator is a function's 0 or 1 for each class, or for the second of two. It is no
    probability.
    """

    def __init__(self, profile: ModelProfile) -> None:
        self._profile = profile
        self.method = _METHODS.get(profile.kind, "predict")
        self.is_probability = profile.kind == "probability"
        self.is_label = profile.kind in ("label", "indicator")

    def scores(self, result: np.ndarray) -> np.ndarray:
        """Read what `method` returned."""
        classes = self._profile.classes
        match self._profile.kind:
            case "probability" | "indicator":
                return _probabilities(_as_numbers(result))
            case "decision":
                scores = _as_numbers(result)
                return scores if scores.shape[1] > 1 else np.hstack([-scores / 2, scores / 2])
            case "pairwise":
                return _votes(_as_numbers(result), len(classes))
            case "label":
                return np.eye(len(classes))[label_positions(result, classes)]
        return _as_numbers(one_column(result))

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """Scores on a scale that does not saturate. A regressor has one for each direction."""
        if self.is_probability:
            return np.log(np.maximum(scores, self._profile.floor))
        if self._profile.kind == "regression":
            return scores / self._profile.unit * [-0.5, 0.5]
        return _LABEL_LEAD * scores if self.is_label else scores


def _probabilities(scores: np.ndarray) -> np.ndarray:
    if scores.min() < -_TOLERANCE or scores.max() > 1 + _TOLERANCE:
        raise ValueError(
            f"The model returned values from {scores.min():.3g} to {scores.max():.3g}, which "
            "are not probabilities. Apply a sigmoid or softmax, or give target=(low, high)."
        )
    return scores if scores.shape[1] > 1 else np.hstack([1 - scores, scores])


def _votes(leads: np.ndarray, n_classes: int) -> np.ndarray:
    """`leads` has a score for each pair of classes, positive for the first. The most votes win."""
    votes, confidence = np.zeros((2, len(leads), n_classes))
    pairs = itertools.combinations(range(n_classes), 2)
    for (first, second), lead in zip(pairs, leads.T, strict=True):
        votes[:, first] += lead > 0
        votes[:, second] += lead <= 0
        confidence[:, first] += lead
        confidence[:, second] -= lead
    # Confidence gives the search a slope, but is kept too small to outweigh a vote.
    return votes + np.tanh(confidence / n_classes) / 2.1


def label_positions(result: np.ndarray, classes: tuple[Any, ...]) -> np.ndarray:
    found, distinct = pd.factorize(one_column(result), use_na_sentinel=False)
    for label in distinct.tolist():
        if label not in classes:
            raise ValueError(
                f"The model predicted {label!r}, which is not among its classes {list(classes)}. "
                "Pass a y that holds every class."
            )
    return np.array([classes.index(label) for label in distinct.tolist()], int)[found]


def one_column(result: np.ndarray) -> np.ndarray:
    if result.size != len(result):
        raise ValueError(
            f"The model predicted the shape {result.shape}. Only a single output can be explained: "
            "pass a function that picks one, such as lambda rows: model.predict(rows)[:, 0]."
        )
    return result.ravel()


def _as_numbers(result: np.ndarray) -> np.ndarray:
    if result.dtype.kind not in "fiub" or not np.isfinite(result).all():
        raise ValueError(
            "The model returned NaN, infinity or text where numbers were expected. Check its "
            "output on X, and whether it can take missing values."
        )
    return result.astype(float).reshape(len(result), -1)
