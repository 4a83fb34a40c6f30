"""Take a model apart into column-wise steps and a final estimator.

Only exact, known types pass: a subclass may override anything.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..adapters import LightGBMBooster, XGBoostBooster
from .source import Unreadable, type_name

_SCIKIT_STEPS = (
    "OneHotEncoder OrdinalEncoder TargetEncoder StandardScaler MinMaxScaler MaxAbsScaler "
    "RobustScaler PowerTransformer QuantileTransformer KBinsDiscretizer Binarizer SimpleImputer "
    "MissingIndicator VarianceThreshold SelectKBest SelectPercentile SelectFromModel"
)
_COLUMN_WISE = {f"sklearn.{name}" for name in _SCIKIT_STEPS.split()} | {
    "sklearn_fcx.FCXPreprocessor",
    "skrub.SquashingScaler",
}
_SKRUB_STEPS = (
    "DropUninformative ToFloat ToFloat32 PassThrough CleanCategories CleanNullStrings ToStr "
    "ToCategorical Drop"
)
# The attribute that holds the fitted model of each wrapper.
_WRAPPERS = {
    "sklearn.FixedThresholdClassifier": "estimator_",
    "sklearn.TunedThresholdClassifierCV": "estimator_",
    "sklearn.FrozenEstimator": "estimator",
    "sklearn.GridSearchCV": "best_estimator_",
    "sklearn.RandomizedSearchCV": "best_estimator_",
}
_METHODS = {"predict", "predict_proba", "decision_function", "transform"}


def take_apart(model: Any) -> tuple[list[Any], Any]:
    """The transformers in order, and the estimator behind them."""
    if isinstance(model, LightGBMBooster | XGBoostBooster):
        return [], model.booster
    _require_unpatched(model)
    name = type_name(model)
    if name in _WRAPPERS:
        return take_apart(vars(model).get(_WRAPPERS[name], model.estimator))
    if name != "sklearn.Pipeline":
        return [], model
    steps = [step for _, step in model.steps[:-1] if not _is_plain(step)]
    for step in steps:
        _require_column_wise(step)
    later_steps, final = take_apart(model.steps[-1][1])
    return steps + later_steps, final


def _is_plain(step: Any) -> bool:
    return step is None or isinstance(step, str)  # "passthrough" or "drop"


def _require_unpatched(model: Any) -> None:
    if patched := _METHODS.intersection(getattr(model, "__dict__", ())):
        raise Unreadable(f"its {min(patched)} was replaced")


def _require_column_wise(step: Any) -> None:
    if _is_plain(step):
        return
    _require_unpatched(step)
    name = type_name(step)
    if name == "sklearn.FunctionTransformer" and step.func is None:
        return
    if name in _COLUMN_WISE or name in {f"skrub.{known}" for known in _SKRUB_STEPS.split()}:
        return
    for part in _parts(step, name):
        _require_column_wise(part)


def _parts(step: Any, name: str) -> list[Any]:
    if name == "sklearn.Pipeline":
        return [part for _, part in step.steps]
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
