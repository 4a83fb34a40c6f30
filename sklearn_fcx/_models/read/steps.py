"""Take a model apart into column-wise steps, a final estimator, and any calibrator after it.

Only exact, known types pass: a subclass may override anything.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from ..ask.adapters import LightGBMBooster, XGBoostBooster, transformers_of
from . import scorecards
from .source import Unreadable, type_name

_SCIKIT_STEPS = (
    "OneHotEncoder OrdinalEncoder TargetEncoder StandardScaler MinMaxScaler MaxAbsScaler "
    "RobustScaler PowerTransformer QuantileTransformer KBinsDiscretizer SplineTransformer "
    "Binarizer SimpleImputer MissingIndicator VarianceThreshold SelectKBest SelectPercentile "
    "SelectFpr SelectFdr SelectFwe GenericUnivariateSelect SelectFromModel RFE RFECV "
    "SequentialFeatureSelector"
)
_SKRUB_STEPS = (
    "SquashingScaler DropUninformative ToFloat ToFloat32 PassThrough CleanCategories "
    "CleanNullStrings ToStr ToCategorical Drop"
)
_COLUMN_WISE = {
    *(f"sklearn.{name}" for name in _SCIKIT_STEPS.split()),
    *(f"skrub.{name}" for name in _SKRUB_STEPS.split()),
    "sklearn_fcx.FCXPreprocessor",
    "optbinning.BinningProcess",
}
# These treat each cell alone, and turn at most once, which a table of probes cannot miss.
_FUNCTION_NAMES = (
    "log log1p log2 log10 exp expm1 sqrt cbrt square absolute negative sign tanh arctan arcsinh "
    "floor ceil clip"
)
_FUNCTIONS = [None, *(getattr(np, name) for name in _FUNCTION_NAMES.split())]
_PIPELINES = ("sklearn.Pipeline", "imblearn.Pipeline")
# The attribute that holds the fitted model of each wrapper.
_WRAPPERS = {
    "sklearn.FixedThresholdClassifier": "estimator_",
    "sklearn.TunedThresholdClassifierCV": "estimator_",
    "sklearn.FrozenEstimator": "estimator",
    "sklearn.GridSearchCV": "best_estimator_",
    "sklearn.RandomizedSearchCV": "best_estimator_",
}
_METHODS = {"predict", "predict_proba", "decision_function", "transform"}


@dataclass
class Parts:
    final: Any = None
    steps: list[Callable[[Any], Any]] = field(default_factory=list)
    calibrated: Any = None  # what `CalibratedClassifierCV` holds for its one inner model
    special_values: list[float] = field(default_factory=list)  # that a step treats apart
    edges: dict[Any, np.ndarray] = field(default_factory=dict)  # of bins, by column


def take_apart(model: Any) -> Parts:
    parts = Parts()
    is_raw = True  # no step has changed the numbers yet
    while parts.final is None:
        _require_unpatched(model)
        name = type_name(model)
        if name in _WRAPPERS:
            model = vars(model).get(_WRAPPERS[name], model.estimator)
        elif name in _PIPELINES:
            for step in transformers_of(model.steps[:-1]):
                is_raw = _admit(step, parts, is_raw)
                parts.steps.append(step.transform)
            model = model.steps[-1][1]
        elif name in ("sklearn.RFE", "sklearn.RFECV"):  # as the last step, it predicts too
            parts.steps.append(model.transform)
            model = model.estimator_
        elif name == "sklearn.CalibratedClassifierCV" and parts.calibrated is None:
            parts.calibrated = _only_calibrated(model)
            model = parts.calibrated.estimator
        elif (scorecard := scorecards.scorecard_of(model)) is not None:
            _admit(scorecard.binning_process_, parts, is_raw)
            step, parts.final = scorecards.take_apart(model)
            parts.steps.append(step)
        else:
            is_booster = isinstance(model, LightGBMBooster | XGBoostBooster)
            parts.final = model.booster if is_booster else model
    return parts


def _only_calibrated(model: Any) -> Any:
    n_inner = len(model.calibrated_classifiers_)
    if n_inner > 1:
        raise Unreadable(
            f"its CalibratedClassifierCV averages {n_inner} models; fit it with ensemble=False"
        )
    if len(model.classes_) > 2 or model.method not in ("sigmoid", "isotonic"):
        raise Unreadable("its CalibratedClassifierCV is no sigmoid or isotonic map of one score")
    return model.calibrated_classifiers_[0]


def _require_unpatched(model: Any) -> None:
    if patched := _METHODS.intersection(getattr(model, "__dict__", ())):
        raise Unreadable(f"its {min(patched)} was replaced")


def _admit(step: Any, parts: Parts, is_raw: bool) -> bool:
    """Raise unless a step works column by column. Returns whether the numbers are still raw."""
    if step is None or isinstance(step, str):  # "passthrough" or "drop"
        return is_raw
    _require_unpatched(step)
    name = type_name(step)
    if name == "sklearn.FunctionTransformer":
        _require_known_function(step)
        return is_raw and step.func is None
    special_values, edges = _declared_values(step, name)
    if special_values and not is_raw:
        raise Unreadable(f"its step {type(step).__name__} has special codes, and follows another")
    parts.special_values += special_values
    parts.edges |= edges if is_raw else {}
    if name in _COLUMN_WISE:
        return is_raw and name == "sklearn.SimpleImputer"
    if name in _PIPELINES:
        for inner in transformers_of(step.steps):
            is_raw = _admit(inner, parts, is_raw)
        return is_raw
    stay_raw = [_admit(inner, parts, is_raw) for inner in _side_by_side(step, name)]
    return all(stay_raw)


def _declared_values(step: Any, name: str) -> tuple[list[float], dict[Any, np.ndarray]]:
    """The numbers that a step treats apart, and by column the edges of its bins."""
    if name == "optbinning.BinningProcess":
        return scorecards.declared_values(step)
    marker = getattr(step, "missing_values", None)
    return [float(marker)] if isinstance(marker, Real) and math.isfinite(marker) else [], {}


def _require_known_function(step: Any) -> None:
    is_known = any(step.func is function for function in _FUNCTIONS)
    if not is_known or any(np.ndim(value) for value in (step.kw_args or {}).values()):
        name = getattr(step.func, "__name__", type(step.func).__name__)
        raise Unreadable(
            f"its step FunctionTransformer({name}) is not known to treat each cell alone, as "
            "NumPy's log1p does"
        )


def _side_by_side(step: Any, name: str) -> list[Any]:
    """The steps within a step, which each get its input."""
    if name == "sklearn.FeatureUnion":
        return [part for _, part in step.transformer_list]
    if name == "sklearn.ColumnTransformer":
        return [part for _, part, _ in step.transformers_]
    if name == "sklearn.FrozenEstimator":
        return [step.estimator]
    if name == "skrub.TableVectorizer":
        parts = [part for parts in step.all_processing_steps_.values() for part in parts]
        return [
            p for part in parts for p in (part.values() if isinstance(part, Mapping) else [part])
        ]
    raise Unreadable(f"its step {type(step).__name__} is not known to work column by column")
