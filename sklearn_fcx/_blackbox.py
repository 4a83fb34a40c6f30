"""Every kind of model behind the same two calls: `scores` and `labels`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import logit
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from ._input import Form
from .nn import TorchBlackBox

_HOW_TO_FIT = "Fit it first: FCXCounterfactualExplainer().fit(X, y, model.fit(X, y))."


@dataclass(frozen=True)
class Protocol:
    """What `fit` found out about how to read the model."""

    form: Form
    kind: str  # "probability", "decision", "label" or "regression"
    classes: tuple[Any, ...] = ()
    ask_predict: bool = False  # the best score does not tell what `predict` says
    cutoff: float = 0.0  # on the logit of the second of two classes
    floor: float = 1e-12  # stands in for a probability of 0
    unit: float = 1.0  # a regressor's equivalent of one logit


@dataclass(frozen=True)
class BlackBox:
    model: Any
    protocol: Protocol

    def scores(self, frame: pd.DataFrame) -> np.ndarray:
        """A column for each class, or a regressor's one column."""
        kind, classes = self.protocol.kind, self.protocol.classes
        if kind == "label":
            return np.eye(len(classes))[self.labels(frame)]
        method = {"probability": "predict_proba", "decision": "decision_function"}.get(kind)
        scores = _as_scores(self._call(method or "predict", frame), kind)
        if classes and scores.shape[1] != len(classes):
            raise ValueError(
                f"The model returned {scores.shape[1]} scores a row for {len(classes)} classes. "
                "It must return one for each class."
            )
        return scores

    def labels(self, frame: pd.DataFrame, scores: np.ndarray | None = None) -> np.ndarray:
        """What the model predicts, as positions in `classes`."""
        if not self.has_own_predict:
            return (self.scores(frame) if scores is None else scores).argmax(1)
        predicted = _one_column(self._call("predict", frame))
        positions = pd.Index(self.protocol.classes, dtype=object).get_indexer(
            predicted.astype(object)
        )
        if (positions < 0).any():
            raise ValueError(
                f"The model predicted {predicted[positions < 0].tolist()[0]!r}, which is not among "
                f"its classes {list(self.protocol.classes)}. Pass a y that holds every class."
            )
        return positions

    @property
    def has_own_predict(self) -> bool:
        return hasattr(self.model, "predict") and self.protocol.kind != "regression"

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """Scores on a scale that does not saturate. A regressor gets two: down and up."""
        if self.protocol.kind == "probability":
            return np.log(np.maximum(scores, self.protocol.floor))
        if self.protocol.kind == "regression":
            return scores / self.protocol.unit * [-0.5, 0.5]
        return scores * (4 if self.protocol.kind == "label" else 1)

    def _call(self, method: str, frame: pd.DataFrame) -> np.ndarray:
        rows = self.protocol.form.restore(frame.copy(deep=False))
        if isinstance(self.model, TorchBlackBox):
            function = self.model._outputs if method == "predict" else self.model.predict_proba
        else:
            function = getattr(self.model, method, self.model)
        try:
            result = function(rows)
        except NotFittedError as error:
            raise NotFittedError(f"The blackbox is not fitted. {_HOW_TO_FIT}") from error
        except Exception as error:
            raise RuntimeError(
                f"The model raised {error!r} on a {type(rows).__name__} of shape {rows.shape}. It "
                "must accept rows in the form of X; if it needs encoding, pass the whole Pipeline."
            ) from error
        result = np.asarray(result.detach().cpu() if isinstance(result, torch.Tensor) else result)
        if result.ndim not in (1, 2) or len(result) != len(frame) or not result.size:
            raise ValueError(
                f"The model returned the shape {result.shape} for {len(frame)} rows. "
                "It must return (n_rows,) or (n_rows, n_classes), for a single output."
            )
        return result


def unwrap(model: Any) -> Any:
    """The object to call: bare modules get a wrapper, and bound methods give up their owner."""
    if model is None:
        raise ValueError(
            "There is no model to explain. Pass a fitted one: explainer.fit(X, y, model), or "
            "FCXCounterfactualExplainer(blackbox=model)."
        )
    if isinstance(model, type) or not any(
        hasattr(model, name) for name in ("predict", "predict_proba", "__call__")
    ):
        raise TypeError(
            f"The blackbox is {model!r}. Pass a fitted estimator, a torch module, or a function "
            "from rows to probabilities: explainer.fit(X, y, model)."
        )
    if callable(getattr(model, "is_fitted", None)) and not model.is_fitted():
        raise NotFittedError(f"The blackbox is not fitted. {_HOW_TO_FIT}")
    owner = getattr(model, "__self__", None)
    if len(getattr(owner, "classes_", ())) and hasattr(owner, "predict"):
        names = ("predict", "predict_proba", "decision_function")
        return owner if getattr(model, "__name__", "") in names else model
    return TorchBlackBox(model) if isinstance(model, torch.nn.Module) else model


def wrap(model: Any, form: Form, sample: pd.DataFrame, y: Any, interval: bool) -> BlackBox:
    """Try an unwrapped model on `sample`, and work out how to read it."""
    box = BlackBox(model, Protocol(form, "regression"))
    is_function = not hasattr(model, "predict") and not hasattr(model, "predict_proba")
    first = box._call(
        "predict" if interval or hasattr(model, "predict") else "predict_proba", sample
    )
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    if not classes and (interval or _is_regressor(model, first)):
        spread = float(box.scores(sample).std())
        return BlackBox(model, Protocol(form, "regression", unit=spread / 2 or 1.0))
    if is_function or hasattr(model, "predict_proba"):
        kind = "probability"
        width = _as_scores(box._call("predict_proba", sample), kind).shape[1]
        classes = classes or _classes_of(y, width)
    elif hasattr(model, "decision_function") and classes:
        width = _as_scores(box._call("decision_function", sample), "decision").shape[1]
        kind = "decision" if width == len(classes) else "label"  # one-vs-one has more
    else:
        kind = "label"
        classes = classes or sorted({*_one_column(first).tolist(), *_distinct(y)})
    if len(classes) < 2:
        raise ValueError(f"The model knows only one class, {classes}. Train it on two or more.")
    box = BlackBox(model, Protocol(form, kind, tuple(classes)))
    return with_own_cutoff(_with_floor(box, sample), sample)


def _is_regressor(model: Any, predictions: np.ndarray) -> bool:
    if hasattr(model, "predict_proba") or not hasattr(model, "predict"):
        return False
    return predictions.dtype.kind == "f" and (hasattr(model, "fit") or (predictions % 1 != 0).any())


def _distinct(y: Any) -> list[Any]:
    if y is None:
        return []
    return pd.Series(np.asarray(y).ravel()).astype("category").cat.categories.tolist()


def _classes_of(y: Any, width: int) -> list[Any]:
    labels = _distinct(y)
    return labels if len(labels) == width else list(range(width))


def _one_column(result: np.ndarray) -> np.ndarray:
    if result.size != len(result):
        raise ValueError(
            f"The model predicted the shape {result.shape}. Only a single output can be "
            "explained: pass a function that picks one."
        )
    return result.ravel()


def _as_scores(result: np.ndarray, kind: str) -> np.ndarray:
    if result.dtype.kind not in "fiub" or not np.isfinite(result).all():
        raise ValueError(
            "The model returned NaN, infinity or text where numbers were expected. Check its "
            "output on X, and whether it can take missing values."
        )
    scores = (_one_column(result) if kind == "regression" else result).astype(float)
    scores = scores.reshape(len(result), -1)
    if kind == "probability" and (scores.min() < -1e-6 or scores.max() > 1 + 1e-6):
        raise ValueError(
            f"The model returned values from {scores.min():.3g} to {scores.max():.3g}, which are "
            "not probabilities. Apply a sigmoid or softmax, or give target=(low, high)."
        )
    if kind == "regression" or scores.shape[1] > 1:
        return scores
    return np.hstack([1 - scores, scores] if kind == "probability" else [-scores / 2, scores / 2])


def _with_floor(box: BlackBox, sample: pd.DataFrame) -> BlackBox:
    """Put a forest's probability of 0 just below its next smallest, not at minus infinity."""
    scores = box.scores(sample)
    if box.protocol.kind != "probability" or not (scores == 0).any():
        return box
    floor = float(np.clip(scores[scores > 0].min(initial=1) / 2, 1e-12, 1e-3))
    return replace(box, protocol=replace(box.protocol, floor=floor))


def with_own_cutoff(box: BlackBox, sample: pd.DataFrame) -> BlackBox:
    """Note the cut-off of a `predict` that does not simply take the best score."""
    if not box.has_own_predict:
        return box
    scores = box.scores(sample)
    labels, declared = box.labels(sample), _declared_threshold(box.model)
    if declared is None and (labels == scores.argmax(1)).all():
        return box
    cutoff = box.protocol.cutoff
    if len(box.protocol.classes) == 2:
        gaps = np.diff(box.logits(scores)).ravel()
        low, high = gaps[labels == 0].max(initial=-np.inf), gaps[labels == 1].min(initial=np.inf)
        guesses = [] if declared is None else [logit(declared), -logit(declared), declared]
        guesses += [cutoff] * box.protocol.ask_predict
        fitting = [g for g in guesses if low - 1e-9 <= g <= high + 1e-9]
        edges = [edge for edge in (low, high) if np.isfinite(edge)]
        cutoff = float(np.clip(fitting[0] if fitting else np.mean(edges), -30, 30))
    protocol = replace(box.protocol, ask_predict=True, cutoff=cutoff)
    return box if protocol == box.protocol else replace(box, protocol=protocol)


def _declared_threshold(model: Any) -> float | None:
    while model is not None:
        if isinstance(model, TunedThresholdClassifierCV):
            return float(model.best_threshold_)
        if isinstance(model, FixedThresholdClassifier):
            return float(model.threshold) if isinstance(model.threshold, Real) else None
        if hasattr(model, "steps"):
            model = model.steps[-1][1]
        else:
            model = getattr(model, "best_estimator_", getattr(model, "estimator", None))
    return None
