"""Try a model on some rows, and work out how to ask it and read its answers."""

from __future__ import annotations

import re
import warnings
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_outlier_detector

from ..._core.features import changed_cells
from ..._messages import listing, warn
from ..._tables.forms import Form
from ..._tables.table import Table
from .adapters import LightGBMBooster, adapt, wrapped_models
from .asking import Model
from .cutoffs import with_own_cutoff
from .names import named_classes, refuse_other_order
from .outputs import ModelProfile, one_column

_N_BLENDS = 500
_SUM_TOLERANCE = 0.05  # a service may round its probabilities
_REPEAT_TOLERANCE = 1e-5  # threads may add the same numbers in another order
_POSITION_TOLERANCE = 1e-3  # so may a float32 network, from one place in a batch to another


def profile_model(
    model: Any,
    form: Form,
    sample: Table,
    y: np.ndarray | None,
    target: Any,
    rng: np.random.Generator,
) -> Model:
    """Find out all that `fit` needs to know of a model."""
    wants_number = isinstance(target, tuple | list)
    estimator = adapt(model, wants_number)
    _refuse_several_outputs(estimator)
    blank = Model(estimator, ModelProfile(form, "regression"), sample.schema)
    blank = _with_own_names(blank, sample.frame)
    profile = _read_kind(blank, sample.frame, y, target, wants_number)
    if len(profile.classes) == 1:
        raise ValueError(
            f"The model knows only one class, {list(profile.classes)}. Train it on two or more."
        )
    asked = _with_floor(replace(blank, profile=profile), sample.frame)
    asked = _with_repeatability(asked, sample.frame)
    if not asked.has_own_predict:
        return asked
    return with_own_cutoff(
        asked, pd.concat([sample.frame, _blends(sample, rng)], ignore_index=True)
    )


def recognise_model(model: Any, profile: ModelProfile, probe: Table) -> Model:
    """Set up a model that is passed again, checking what may have changed since `fit`."""
    estimator = adapt(model, wants_number=not profile.classes)
    classes = _own_classes(estimator)
    if classes and profile.classes and classes != profile.classes:
        raise ValueError(
            f"The model has the classes {list(classes)}, and the explainer was fitted for "
            f"{list(profile.classes)}. Pass a model with the same classes, or fit a new explainer."
        )
    asked = Model(estimator, profile, probe.schema)
    if not len(probe):  # the file holds no row that this model takes
        return asked
    asked = _with_own_names(asked, probe.frame)
    asked = _with_repeatability(asked, probe.frame)
    return with_own_cutoff(asked, probe.frame) if asked.has_own_predict else asked


def profile_like(
    other: Any, model: Model, probe: Table, where: str, is_clone: bool = False
) -> Model:
    """Set up another model for the same table and classes, which may be of another kind.

    A clone is asked as its original is, unless that has a cut-off which a refit may have moved.
    """
    if not len(probe):
        return recognise_model(other, model.profile, probe)
    classes = model.profile.classes
    if is_clone and not model.profile.ask_predict and not model.profile.cutoff:
        return replace(model, estimator=adapt(other, wants_number=not classes))
    labels = np.array(classes, object) if classes else None
    target = None if classes else (None, None)
    names = getattr(other, "feature_names_in_", None)
    if names is not None and hasattr(model.estimator, "feature_names_in_"):
        columns = list(model.estimator.feature_names_in_)
        if sorted(names) != sorted(columns):
            raise ValueError(
                f"{where} was fitted on the columns {listing(names)}, and the explained model on "
                f"{listing(columns)}. Wrap it in a function or Pipeline that takes the latter."
            )
    own_classes = _own_classes(adapt(other, wants_number=not classes))
    if not own_classes or own_classes == classes:
        like = profile_model(
            other, model.profile.form, probe, labels, target, np.random.default_rng(0)
        )
        own_classes = like.profile.classes
    if own_classes != classes:
        raise ValueError(
            f"{where} has the classes {list(own_classes)}, and the explained model has "
            f"{list(classes)}. Pass one with the same classes."
        )
    return like


def _refuse_several_outputs(estimator: Any) -> None:
    classes = getattr(estimator, "classes_", ())
    if isinstance(classes, list) and len(classes) and np.ndim(classes[0]):
        raise ValueError(
            f"The model predicts {len(classes)} labels a row, and one can be explained at a time. "
            "For the first, pass the function lambda rows: model.predict_proba(rows)[0], and no y."
        )


def _own_classes(estimator: Any) -> tuple[Any, ...]:
    if isinstance(estimator, BaseEstimator) and is_outlier_detector(estimator):
        return (-1, 1)
    return tuple(np.asarray(getattr(estimator, "classes_", ())).tolist())


def _with_own_names(model: Model, sample: pd.DataFrame) -> Model:
    """If only one of X and the model has column names, warn now and not at each call."""
    refuse_other_order(model, sample)
    if not isinstance(model.estimator, BaseEstimator) or not hasattr(model.estimator, "predict"):
        return model
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        expected = model.call("predict", sample.head())
    complaints = [str(w.message) for w in caught if "feature names" in str(w.message)]
    if not complaints:
        return model
    names = tuple(getattr(model.estimator, "feature_names_in_", ()))
    has_names = "fitted without" not in complaints[0]
    renamed = replace(model, own_names=names if has_names else ())
    try:
        is_same = np.array_equal(renamed.call("predict", sample.head()), expected)
    except RuntimeError:
        is_same = False
    if not is_same or (has_names and not names):
        return model
    warn(f"{complaints[0]}. The columns are matched by position.")
    return renamed


def _read_kind(
    model: Model, sample: pd.DataFrame, y: np.ndarray | None, target: Any, wants_number: bool
) -> ModelProfile:
    estimator = model.estimator
    has_probabilities = hasattr(estimator, "predict_proba")
    classes = _own_classes(estimator)
    method = "predict_proba" if has_probabilities and not wants_number else "predict"
    first = model.call(method, sample)

    if not classes and (wants_number or _is_regressor(estimator, first)):
        _refuse_several_numbers(model, method, sample, first, target)
        if not wants_number:
            _refuse_probabilities_from_predict(estimator, first)
        spread = float(model.scores(sample).std())
        return replace(model.profile, unit=spread / 2 or 1.0)
    is_function = not has_probabilities and not hasattr(estimator, "predict")
    if has_probabilities or (is_function and not _are_labels(first, y)):
        profile = _read_probabilities(model, sample, classes, y, target)
        is_whole = is_function and _are_indicators(first, y)
        return replace(profile, kind="indicator") if is_whole else profile
    if classes and hasattr(estimator, "decision_function"):
        return _read_decisions(model, sample, classes)
    labels = [*one_column(first).tolist(), *_distinct(y)]
    if isinstance(target, str) and y is None:
        labels.append(target)  # the sample may hold no row that reaches it
    return replace(
        model.profile, kind="label", classes=classes or tuple(_distinct(np.array(labels, object)))
    )


def _read_probabilities(
    model: Model, sample: pd.DataFrame, classes: tuple[Any, ...], y: np.ndarray | None, target: Any
) -> ModelProfile:
    profile = replace(model.profile, kind="probability")
    result = model.call("predict_proba", sample)
    names = model.output_names("predict_proba", sample.head())
    if not _are_probabilities(result):
        _refuse_several_numbers(model, "predict_proba", sample, result, target)
    scores = profile.output.scores(result)
    _refuse_several_labels(model, sample, scores)
    classes = classes or named_classes(names, _distinct(y), target)
    return replace(profile, classes=classes or _classes_from(y, scores.shape[1]))


def _are_probabilities(result: np.ndarray) -> bool:
    """Whether a result has two or more columns, which add up to 1."""
    if result.ndim < 2 or result.shape[1] < 2:
        return False
    numbers = pd.DataFrame(result).apply(pd.to_numeric, errors="coerce").to_numpy(float)
    return bool(numbers.min() >= 0 and np.abs(numbers.sum(1) - 1).max() <= _SUM_TOLERANCE)


def _refuse_several_numbers(
    model: Model, method: str, sample: pd.DataFrame, result: np.ndarray, target: Any
) -> None:
    """Raise if one number a row is wanted, and the result holds each class's probability."""
    if result.ndim < 2:
        return
    every = list(range(result.shape[1]))
    for label_at in (None, every[0], every[-1]):
        places = [c for c in every if c != label_at]
        if _are_probabilities(result[:, places]):
            break
    else:
        return

    names = model.output_names(method, sample.head())
    place = _place_of_target(result, places, label_at, names, target)
    c = places[-1] if place is None else place
    which = "the last" if place is None else repr(target)
    column = f"[{names[c]!r}]" if names else f"[:, {c}]"
    raise ValueError(
        f"The model returns {'' if label_at is None else 'a label and '}a probability for each "
        "class. Pass a function that picks the probability of the class that you want; for "
        f"{which}, lambda rows: function(rows){column}. Then give target=1, with any threshold."
    )


def _place_of_target(
    result: np.ndarray, places: list[int], label_at: int | None, names: tuple[Any, ...], target: Any
) -> int | None:
    """The column that is highest where the label is the target, or else the one named after it."""
    if label_at is not None and isinstance(target, str | Real):
        is_target = result[:, label_at] == target
        if is_target.any() and not is_target.all():
            shares = result[:, places].astype(float)
            return places[(shares[is_target].mean(0) - shares[~is_target].mean(0)).argmax()]
    ending = re.compile(rf"(^p?|[\W_]){re.escape(str(target))}$")
    return next((c for c in places if names and ending.search(str(names[c]))), None)


def _refuse_several_labels(model: Model, sample: pd.DataFrame, scores: np.ndarray) -> None:
    totals = scores.sum(1)
    if np.abs(totals - 1).max() <= _SUM_TOLERANCE:
        return
    # One-against-all scores need not add up either, but such a model still picks one class.
    estimator = model.estimator
    if hasattr(estimator, "predict") and model.call("predict", sample).size == len(sample):
        return
    if isinstance(estimator, LightGBMBooster) and estimator.objective.startswith("multiclass"):
        return
    raise ValueError(
        f"The model's {scores.shape[1]} probabilities add up to between {totals.min():.2g} and "
        f"{totals.max():.2g}, not to 1, so it looks multi-label. Pass a function that returns one "
        "label's probability, such as lambda rows: model.predict_proba(rows)[:, 0], with target=1."
    )


def _is_regressor(estimator: Any, predictions: np.ndarray) -> bool:
    if hasattr(estimator, "is_regressor"):
        return bool(estimator.is_regressor)
    if hasattr(estimator, "predict_proba") or not hasattr(estimator, "predict"):
        return False
    is_float = predictions.dtype.kind == "f"
    return is_float and (hasattr(estimator, "fit") or bool((predictions % 1 != 0).any()))


def _refuse_probabilities_from_predict(estimator: Any, predictions: np.ndarray) -> None:
    if hasattr(estimator, "predict") and predictions.min() >= 0 and predictions.max() <= 1:
        raise ValueError(
            "The model has no classes, and its predict gives numbers from 0 to 1. If these are "
            "probabilities, pass that method: fit(X, y, model.predict). If it is a regressor, "
            "give target=(low, high)."
        )


def _are_labels(result: np.ndarray, y: np.ndarray | None) -> bool:
    """Whether a function returned labels, rather than probabilities."""
    if result.dtype.kind in "OUS":
        return all(isinstance(label, str) for label in result.ravel().tolist())
    returned = set(result.ravel().tolist())
    known = set(_distinct(y))
    is_integer = result.dtype.kind in "iu" and result.size == len(result)
    return is_integer and returned <= known and not known <= {0, 1}


def _are_indicators(result: np.ndarray, y: np.ndarray | None) -> bool:
    """Whether a function's numbers from 0 to 1 are decisions.

    Floats may be the probabilities of a tree with pure leaves, unless the labels are floats too.
    """
    is_like_y = y is not None and y.dtype.kind == "f" and result.size == len(result)
    return result.dtype.kind in "iub" or (is_like_y and bool(np.isin(result, (0, 1)).all()))


def _read_decisions(model: Model, sample: pd.DataFrame, classes: tuple[Any, ...]) -> ModelProfile:
    shapes = [vars(m).get("decision_function_shape") for m in wrapped_models(model.estimator)]
    decisions = model.call("decision_function", sample)
    width = max(decisions.size // len(decisions), 2)
    n_pairs = len(classes) * (len(classes) - 1) // 2
    if "ovo" in shapes and width == n_pairs:
        return replace(model.profile, kind="pairwise", classes=classes, ask_predict=True)
    kind = "decision" if width == len(classes) else "label"
    return replace(model.profile, kind=kind, classes=classes)


def _distinct(y: np.ndarray | None) -> list[Any]:
    if y is None:
        return []
    return pd.Series(y).astype("category").cat.categories.tolist()


def _classes_from(y: np.ndarray | None, width: int) -> tuple[Any, ...]:
    labels = _distinct(y)
    return tuple(labels if len(labels) == width else range(width))


def _with_floor(model: Model, sample: pd.DataFrame) -> Model:
    """Put a forest's probability of 0 just below its next smallest, not at minus infinity."""
    if not model.output.is_probability:
        return model
    scores = model.scores(sample)
    if not (scores == 0).any():
        return model
    floor = float(np.clip(scores[scores > 0].min(initial=1) / 2, 1e-12, 1e-3))
    return replace(model, profile=replace(model.profile, floor=floor))


def _with_repeatability(model: Model, sample: pd.DataFrame) -> Model:
    first = model.scores(sample)
    repeatable = np.allclose(first, model.scores(sample), _REPEAT_TOLERANCE, 1e-7)
    if repeatable and model.has_own_predict:
        repeatable = np.array_equal(model.labels(sample), model.labels(sample))
    if repeatable:
        _refuse_positions(model, sample, first)
    else:
        warn(
            "The model answered the same rows differently twice, so it is not deterministic. An "
            "answer that it accepts now may be rejected later, and none is marked optimal or "
            "impossible. Fix its random seed, or switch off dropout and sampling."
        )
    return replace(model, profile=replace(model.profile, repeatable=repeatable))


def _refuse_positions(model: Model, sample: pd.DataFrame, scores: np.ndarray) -> None:
    """Raise if a row's result depends on its place, as with a randomised model and a fixed seed."""
    backwards = sample.iloc[::-1].reset_index(drop=True)
    tolerance = _POSITION_TOLERANCE * np.abs(scores).max()
    is_same = np.allclose(model.scores(backwards)[::-1], scores, 0, tolerance)
    if is_same and model.has_own_predict:
        is_same = np.array_equal(model.labels(backwards)[::-1], model.labels(sample))
    if not is_same:
        raise ValueError(
            "The model answers a row differently when the rows come in another order, as a "
            "randomised classifier with a fixed seed does. No answer could be verified. Pass a "
            "function that returns its probability of accepting a row, and a threshold."
        )


def _blends(sample: Table, rng: np.random.Generator) -> pd.DataFrame:
    """Rows part of the way between two real ones: near the boundary, where answers lie."""
    features = sample.schema.features
    sources, others = rng.integers(len(sample), size=(2, _N_BLENDS))
    start = sample.origin[sources]
    end = sample.origin[others]
    share = rng.random((_N_BLENDS, 1))
    values = np.where(rng.random(start.shape) < share, end, start)
    for j, feature in enumerate(features):
        if feature.is_number and not feature.listed:
            between = start[:, j] + share[:, 0] * (end[:, j] - start[:, j])
            values[:, j] = np.round(between, feature.decimals)
        elif feature.is_categorical:
            values[values[:, j] < 0, j] = np.nan
    return sample.build(np.where(changed_cells(values, start), values, start), sources)
