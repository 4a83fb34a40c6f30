"""The names that a model gives to its inputs, and to its classes."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ..._messages import listing
from .adapters import LightGBMBooster, is_from, transformers_of, wrapped_models
from .asking import Model


def refuse_other_order(model: Model, sample: pd.DataFrame) -> None:
    """Raise if a model that matches columns by position knows them in another order."""
    estimator = getattr(model.estimator, "__self__", model.estimator)
    chain = wrapped_models(estimator)
    expected = _positional_names(chain[-1])
    if not expected:
        return
    inputs = model.as_input(sample.head())
    for part in chain:
        for step in transformers_of(getattr(part, "steps", [])[:-1]):
            inputs = step.transform(inputs)
    # LightGBM writes a space in a name as an underscore.
    given = [str(name).replace(" ", "_") for name in getattr(inputs, "columns", ())]
    if given != expected and sorted(given) == sorted(expected):
        raise ValueError(
            f"X has the model's columns in another order, and the model matches them by position. "
            f"Put them in the order that it was fitted on: {listing(expected)}."
        )


def _positional_names(estimator: Any) -> list[str]:
    """The training columns of a model from a library that does not check them itself."""
    if isinstance(estimator, LightGBMBooster):
        estimator = estimator.booster
    if is_from(estimator, "lightgbm"):
        booster = getattr(estimator, "booster_", estimator)
        return booster.feature_name() if hasattr(booster, "feature_name") else []
    design = getattr(estimator, "model", None)
    if is_from(design, "statsmodels") and not hasattr(design, "formula"):
        return [name.replace(" ", "_") for name in getattr(design, "exog_names", None) or ()]
    return []


def named_classes(names: tuple[Any, ...], labels: list[Any], target: Any) -> tuple[Any, ...]:
    """The classes of a model whose output has these column names; none if they name no classes.

    `labels` are those of `y`. Names such as "p0" and "p1" are only headings.
    """
    targets = list(target) if isinstance(target, set | frozenset) else [target]
    known = labels or [label for label in targets if label is not None]
    label_of = {str(label): label for label in known}
    classes = tuple(label_of.get(str(name), name) for name in names)
    if len(classes) > 1 and all(label in classes for label in known):
        return tuple(labels) if len(labels) == len(classes) else classes
    if len(classes) == 1 and not labels and isinstance(target, str) and classes[0] == target:
        return (f"not {target}", target)
    return ()
