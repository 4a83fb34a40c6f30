"""Find where a two-class `predict` cuts, as a lead of the second class in logits."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from .adapters import is_from, wrapped_models
from .asking import Model

_LARGEST_CUTOFF = 30.0
_ROUNDING = 1e-6


def with_own_cutoff(model: Model, sample: pd.DataFrame) -> Model:
    """Note the cut-off of a `predict` that does not simply take the best score."""
    scores = model.scores(sample)
    labels = model.labels(sample)
    declared = declared_cutoff(model)
    if not has_cutoff(model.estimator) and (labels == scores.argmax(1)).all():
        return model
    cutoff = model.profile.cutoff
    if len(model.profile.classes) == 2:
        guesses = [] if declared is None else [declared]
        if model.profile.ask_predict:
            guesses.append(cutoff)
        guesses.append(0.0)  # a predict may differ from the best score only in how it breaks ties
        cutoff = _fit_cutoff(leads_of(model, scores), labels, guesses)
    return replace(model, profile=replace(model.profile, ask_predict=True, cutoff=cutoff))


def leads_of(model: Model, scores: np.ndarray) -> np.ndarray:
    """By how many logits the second of two classes leads the first."""
    return np.diff(model.output.logits(scores)).ravel()


def _fit_cutoff(leads: np.ndarray, labels: np.ndarray, guesses: list[float]) -> float:
    """The first guess that separates the labels, or else the middle of the gap between them."""
    low = leads[labels == 0].max(initial=-np.inf)
    high = leads[labels == 1].min(initial=np.inf)
    fitting = [guess for guess in guesses if low - _ROUNDING <= guess <= high + _ROUNDING]
    edges = [edge for edge in (low, high) if np.isfinite(edge)]
    return _clipped(fitting[0] if fitting else np.mean(edges))


def has_cutoff(estimator: Any) -> bool:
    """Whether `predict` compares a score with a threshold that the user can set."""
    return _cutting_part(estimator) is not None


def declared_cutoff(model: Model) -> float | None:
    """The cut-off that the model states: 0 if it has none, and None if it cannot be told."""
    part = _cutting_part(model.estimator)
    if part is None or len(model.profile.classes) != 2:
        return 0.0
    if is_from(part, "catboost"):
        return _clipped(logit(part.get_probability_threshold()))
    if isinstance(part, TunedThresholdClassifierCV) and not hasattr(part, "best_threshold_"):
        return None  # inside an ensemble, this is only the unfitted template of its members

    inner = getattr(part, "estimator_", part.estimator)
    on_probability = part.response_method != "decision_function" and hasattr(inner, "predict_proba")
    if isinstance(part, TunedThresholdClassifierCV):
        threshold = part.best_threshold_
        positive = part._curve_scorer._get_pos_label()
    else:
        threshold = 0.5 * on_probability if part.threshold == "auto" else part.threshold
        positive = part.pos_label
    lead = logit(np.clip(threshold, 0, 1)) if on_probability else threshold
    if not on_probability and getattr(wrapped_models(inner)[-1], "loss", None) == "exponential":
        lead *= 2  # that decision function is half the logit
    is_of_first_class = positive is not None and positive == model.profile.classes[0]
    return _clipped(-lead if is_of_first_class else lead)


def _cutting_part(estimator: Any) -> Any:
    """The outermost model with a threshold of its own, which overrules any inside it."""
    for part in wrapped_models(estimator):
        if isinstance(part, FixedThresholdClassifier | TunedThresholdClassifierCV):
            return part
        is_catboost = is_from(part, "catboost", "CatBoostClassifier") and part.is_fitted()
        if is_catboost and "binclass_probability_threshold" in part.get_metadata():
            return part
    return None


def _clipped(cutoff: Any) -> float:
    return float(np.clip(cutoff, -_LARGEST_CUTOFF, _LARGEST_CUTOFF)) + 0.0
