"""Turn whatever the user passes as a model into an estimator or a function of rows."""

from __future__ import annotations

import contextlib
import json
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ..._messages import brief

NOT_FITTED = (
    "The blackbox is not fitted. Fit it first, as in explainer.fit(X, y, model.fit(X, y)); or pass "
    "y, and a copy is fitted."
)
_UNFITTED = re.compile(r"not (been )?(fitted|initiali[sz]ed)|no trained model|call fit", re.I)
_METHODS = ("predict", "predict_proba", "decision_function")
_LIGHTGBM_CLASSIFIERS = ("binary", "multiclass", "cross_entropy")


def adapt(model: Any, wants_number: bool) -> Any:
    """The object to call. With `wants_number`, the target is an interval and not a class."""
    _check_usable(model)
    if is_from(model, "keras"):  # first, as a Keras model may be a torch module too
        return KerasModel(model, wants_number)
    if is_from(model, "lightgbm", "Booster"):
        return LightGBMBooster(model)
    if is_from(model, "xgboost", "Booster"):
        return XGBoostBooster(model)
    if is_from(model, "torch", "Module"):
        from ...nn import TorchBlackBox

        return TorchBlackBox(model)
    # A classifier's bound method stands for the classifier, unless its number is the target.
    owner = getattr(model, "__self__", None)
    is_classifier = len(getattr(owner, "classes_", ())) and hasattr(owner, "predict")
    if is_classifier and not wants_number and getattr(model, "__name__", "") in _METHODS:
        return owner
    return model


def is_unfitted(model: Any, rows: Any) -> bool:
    """Some fitted models have no attribute that says so, so `predict` has the last word."""
    if not (hasattr(model, "get_params") and hasattr(model, "fit")) or isinstance(model, type):
        return False
    with contextlib.suppress(Exception):
        check_is_fitted(model)
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            model.predict(rows)
    except Exception as error:
        says_so = _UNFITTED.search(str(error)) is not None
        return says_so or isinstance(error, NotFittedError | AttributeError)
    return False


def is_from(model: Any, library: str, name: str | None = None) -> bool:
    """Whether the model's class derives from one of a library, which need not be installed."""
    return any(
        cls.__module__.split(".")[0] == library and name in (None, cls.__name__)
        for cls in type(model).__mro__
    )


def is_torch_wrapper(model: Any) -> bool:
    """`isinstance(model, TorchBlackBox)`, without importing torch."""
    return is_from(model, "sklearn_fcx", "TorchBlackBox")


def _check_usable(model: Any) -> None:
    if model is None:
        raise ValueError(
            "There is no model to explain. Pass a fitted one: explainer.fit(X, y, model), or "
            "FCXCounterfactualExplainer(blackbox=model)."
        )
    can_be_asked = callable(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")
    if isinstance(model, type) or not can_be_asked:
        raise TypeError(
            f"The blackbox is {brief(model)}. Pass a fitted estimator, a torch module, or a "
            "function from rows to probabilities: explainer.fit(X, y, model)."
        )
    if callable(getattr(model, "is_fitted", None)) and not model.is_fitted():
        raise NotFittedError(NOT_FITTED)


@dataclass(frozen=True)
class LightGBMBooster:
    booster: Any

    @property
    def objective(self) -> str:
        return self.booster.dump_model(num_iteration=1).get("objective", "custom")

    @property
    def is_regressor(self) -> bool:
        return not self.objective.startswith(_LIGHTGBM_CLASSIFIERS)

    def __call__(self, X: Any) -> np.ndarray:
        return self.booster.predict(X)


class XGBoostBooster:
    def __init__(self, booster: Any) -> None:
        self.booster = booster
        self.objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
        self.is_regressor = not self.objective.startswith(("binary:", "multi:", "reg:logistic"))

    def __call__(self, X: Any) -> np.ndarray:
        from xgboost import DMatrix

        rows = DMatrix(X, enable_categorical=True)
        # These two objectives predict no probabilities, but their margins are logits.
        if self.objective == "multi:softmax":
            return softmax(self.booster.predict(rows, output_margin=True), axis=1)
        if self.objective == "binary:logitraw":
            return expit(self.booster.predict(rows, output_margin=True))
        return self.booster.predict(rows)


@dataclass(frozen=True)
class KerasModel:
    model: Any
    wants_number: bool

    def __call__(self, X: Any) -> np.ndarray:
        outputs = np.asarray(self.model.predict_on_batch(np.array(X, np.float32)))
        if self.wants_number or not self._gives_logits():
            return outputs
        return softmax(outputs, axis=1) if outputs.shape[-1] > 1 else expit(outputs)

    def _gives_logits(self) -> bool:
        activation = getattr(self.model.layers[-1], "activation", None)
        return getattr(activation, "__name__", None) == "linear"


def wrapped_models(model: Any) -> list[Any]:
    """The model, and then each one that it wraps, down to the one that does the work."""
    chain = []
    while model is not None:
        chain.append(model)
        if hasattr(model, "steps"):
            model = model.steps[-1][1]
        else:
            names = ("best_estimator_", "estimator_", "estimator")
            model = next(
                (vars(model)[n] for n in names if n in getattr(model, "__dict__", ())), None
            )
    return chain


def transformers_of(steps: list[tuple[str, Any]]) -> list[Any]:
    """Those of a Pipeline's steps that act in `predict`. A sampler acts only in `fit`."""
    present = [step for _, step in steps if step is not None and not isinstance(step, str)]
    return [step for step in present if not hasattr(step, "fit_resample")]
