"""Readers for LightGBM and XGBoost, from the JSON that each can write of itself."""

from __future__ import annotations

import json
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from .source import (
    EXPONENTIAL,
    IDENTITY,
    LOGISTIC,
    Source,
    SourceTree,
    Unreadable,
    as_numbers,
)


def _with_codes(frame: pd.DataFrame, categories: list[Any] | None = None) -> np.ndarray:
    """Each categorical column as its codes: among `categories`, in column order, or its own."""
    known = iter(categories or [])
    columns = []
    for _, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.cat.set_categories(next(known, column.cat.categories)).cat.codes
            column = codes.where(codes >= 0)
        columns.append(column.to_numpy(float, na_value=np.nan))
    return np.column_stack(columns)


LIGHTGBM_TYPES = ("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor", "lightgbm.Booster")
_IS_CATEGORY, _DEFAULT_LEFT, _ZERO_IS_MISSING, _SAW_MISSING = 1, 2, 4, 8  # bits of a test's kind


def read_lightgbm(estimator: Any) -> Source:
    """From its text format, which is several times as quick to get and to read as its JSON."""
    text = getattr(estimator, "booster_", estimator).model_to_string()
    header, *blocks = map(_entries, text.partition("\nend of trees\n")[0].split("\nTree="))
    objective, *options = header["objective"].split()
    settings = dict(option.split(":") for option in options if ":" in option)
    n_outputs = int(header["num_tree_per_iteration"])
    scale = float(settings.get("sigmoid", 1))
    if "average_output" in header:
        scale /= len(blocks) / n_outputs
    trees = [_lightgbm_tree(block, scale, n % n_outputs) for n, block in enumerate(blocks)]
    link = EXPONENTIAL if objective in ("poisson", "gamma", "tweedie") else IDENTITY
    if objective in ("binary", "multiclass", "cross_entropy"):
        link = LOGISTIC
    inputs = partial(_lightgbm_inputs, estimator)
    return Source(bias=np.zeros(n_outputs), link=link, trees=trees, inputs=inputs)


def _lightgbm_inputs(estimator: Any, X: Any) -> np.ndarray:
    if isinstance(X, pd.DataFrame):
        return _with_codes(X, getattr(estimator, "booster_", estimator).pandas_categorical)
    return as_numbers(X)


def _entries(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.splitlines())


def _lightgbm_tree(block: dict[str, str], scale: float, output: int) -> SourceTree:
    """The leaves come after the tests. LightGBM writes the child "leaf k" as the number -k - 1."""

    def numbers(name: str, dtype: type) -> np.ndarray:
        return np.array(block.get(name, "").split(), dtype)

    if block.get("leaf_coeff", "").strip():
        raise Unreadable("its leaves are linear models")
    kind, threshold = numbers("decision_type", int), numbers("threshold", float)
    is_category = kind & _IS_CATEGORY > 0
    if (~is_category & (kind & _ZERO_IS_MISSING > 0)).any():
        raise Unreadable("it takes zero for missing")
    # Where training saw nothing missing, LightGBM reads NaN as 0.
    missing_left = np.where(kind & _SAW_MISSING, kind & _DEFAULT_LEFT > 0, threshold >= 0)

    categories = {}
    for at in np.flatnonzero(is_category).tolist():  # its threshold is the place of a set of bits
        first, stop = numbers("cat_boundaries", int)[int(threshold[at]) :][:2]
        words = numbers("cat_threshold", int)[first:stop].astype("<u4")
        bits = np.unpackbits(words.view(np.uint8), bitorder="little")
        categories[at] = tuple(np.flatnonzero(bits).tolist())

    values = scale * numbers("leaf_value", float)
    none = np.zeros(len(values), int)
    left, right = numbers("left_child", int), numbers("right_child", int)
    return SourceTree(
        column=np.concatenate([numbers("split_feature", int), none - 1]),
        threshold=np.concatenate([threshold * ~is_category, none]),
        left=np.concatenate([np.where(left < 0, len(kind) + ~left, left), none]),
        right=np.concatenate([np.where(right < 0, len(kind) + ~right, right), none]),
        missing_left=np.concatenate([missing_left & ~is_category, none > 0]),
        value=np.concatenate([np.zeros(len(kind)), values])[:, None],
        first_output=output,
        categories=categories,
    )


_XGBOOST = ("XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor", "Booster")
XGBOOST_TYPES = tuple(f"xgboost.{name}" for name in _XGBOOST)


def read_xgboost(estimator: Any) -> Source:
    booster = estimator
    if hasattr(estimator, "get_booster"):
        if not np.isnan(estimator.missing):
            raise Unreadable(f"it takes {estimator.missing} for missing")
        booster = estimator.get_booster()
        if (best := booster.attr("best_iteration")) is not None:
            booster = booster[: int(best) + 1]  # as the estimator's own predict does
    learner = json.loads(booster.save_raw("json"))["learner"]
    if learner["gradient_booster"]["name"] != "gbtree":
        raise Unreadable(f"its booster is {learner['gradient_booster']['name']}")
    model = learner["gradient_booster"]["model"]
    trees = list(map(_xgboost_tree, model["trees"], model["tree_info"]))

    objective = learner["objective"]["name"]
    base = np.array(json.loads(learner["learner_model_param"]["base_score"]), float)
    bias = np.zeros(max(model["tree_info"]) + 1) + base
    link = LOGISTIC if "multi" in objective else IDENTITY
    if objective in ("binary:logistic", "reg:logistic"):
        bias, link = logit(bias), LOGISTIC
    if objective in ("count:poisson", "reg:gamma", "reg:tweedie"):
        bias, link = np.log(bias), EXPONENTIAL
    return Source(
        bias=bias,
        link=link,
        trees=trees,
        inputs=_xgboost_inputs,
        precision=np.float32,
        sum_precision=np.float32,
        takes_omitted_for_missing=True,
    )


def _xgboost_inputs(X: Any) -> np.ndarray:
    if isinstance(X, pd.DataFrame):
        return _with_codes(X)
    if sparse.issparse(X) and (X.tocsr().data == 0).any():
        raise Unreadable("it is given a sparse matrix that stores some zeros and omits others")
    return as_numbers(X)


def _xgboost_tree(tree: dict[str, Any], output: int) -> SourceTree:
    left = np.array(tree["left_children"])
    right = np.array(tree["right_children"])
    missing_left = np.array(tree["default_left"], bool)
    condition = np.array(tree["split_conditions"], np.float32)
    categories = {}
    spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    for at, (start, size) in zip(tree["categories_nodes"], spans, strict=True):
        # The listed categories go right, so the two sides change places.
        categories[at] = tuple(tree["categories"][start : start + size])
        left[at], right[at] = right[at], left[at]
        missing_left[at] = not missing_left[at]
    return SourceTree(
        column=np.where(left < 0, -1, tree["split_indices"]),
        threshold=np.nextafter(condition, np.float32(-np.inf)).astype(float),  # it tests <
        left=left,
        right=right,
        missing_left=missing_left,
        value=condition[:, None].astype(float),
        first_output=output,
        categories=categories,
    )
