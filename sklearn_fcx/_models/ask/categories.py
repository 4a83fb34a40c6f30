"""Find the numeric columns that a model itself takes for categories, whatever their dtype.

Encoders and some boosters record which of their inputs are categories. The steps before them are
run on a sample, and an input that still holds the very values of a column of `X` is that column.
So a column that is binned before it is encoded stays a number.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import _safe_indexing

from ..._tables.forms import Form
from .adapters import inner_models, is_from, transformers_of

_SAMPLE_ROWS = 500


def categorical_columns(model: Any, frame: pd.DataFrame, form: Form) -> list[Any]:
    """The names of the numeric columns of `frame` that reach the model as categories."""
    sample = frame.iloc[:: 1 + len(frame) // _SAMPLE_ROWS]
    inputs: list[pd.Series] = []
    # If the model cannot take these rows, asking it will say why.
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        inputs.extend(
            _categorical_inputs(getattr(model, "__self__", model), form.restore(sample.copy()))
        )
    encoded = [_as_numbers(column) for column in inputs]
    return [
        name
        for name, column in sample.select_dtypes("number").items()
        if any(_is_same(_as_numbers(column), each) for each in encoded)
    ]


def _categorical_inputs(part: Any, X: Any) -> Iterator[pd.Series]:
    """Each input that `part`, or a part within it, takes for a category when it is given `X`."""
    if hasattr(part, "steps"):
        for step in transformers_of(part.steps[:-1]):
            yield from _categorical_inputs(step, X)
            X = step.transform(X)
        yield from _categorical_inputs(part.steps[-1][1], X)
    elif isinstance(part, ColumnTransformer):
        for _, step, columns in part.transformers_:
            if not isinstance(step, str) and np.size(columns):
                yield from _categorical_inputs(step, _safe_indexing(X, columns, axis=1))
    elif isinstance(part, FeatureUnion):
        for _, step in part.transformer_list:
            yield from _categorical_inputs(step, X)
    elif inner := inner_models(part):
        for each in inner:
            yield from _categorical_inputs(each, X)
    elif (declared := _declared(part)) is not None:
        table = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)
        yield from (column for _, column in _safe_indexing(table, declared, axis=1).items())


def _declared(part: Any) -> Any:
    """The inputs that a fitted part takes for categories, as names, positions or a mask."""
    if isinstance(part, OneHotEncoder | OrdinalEncoder | TargetEncoder):
        return slice(None)
    if is_from(part, "lightgbm"):
        return getattr(part, "booster_", part).params.get("categorical_column")
    if is_from(part, "catboost"):
        return part.get_cat_feature_indices() or None
    if is_from(part, "xgboost"):
        return [kind == "c" for kind in part.feature_types or ()] or None
    if is_from(part, "interpret"):
        return [kind in ("nominal", "ordinal") for kind in part.feature_types_in_]
    if is_from(part, "category_encoders"):
        return list(part.cols) or None
    if is_from(part, "optbinning", "BinningProcess"):
        return [part.get_binned_variable(n).dtype == "categorical" for n in part.variable_names]
    if is_from(part, "sklearn_fcx", "FCXPreprocessor"):
        return [f.columns[0] for f in part._schema.features if f.kind == "category"] or None
    return getattr(part, "is_categorical_", None)  # as HistGradientBoosting has it


def _as_numbers(column: pd.Series) -> np.ndarray:
    return pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)


def _is_same(raw: np.ndarray, encoded: np.ndarray) -> bool:
    """Whether an input is this raw column, in which an imputer may have filled the gaps."""
    known = ~np.isnan(raw)
    return bool(len(np.unique(raw[known])) > 1 and (raw[known] == encoded[known]).all())
