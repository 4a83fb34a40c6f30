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
    NodeLists,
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


def read_lightgbm(estimator: Any) -> Source:
    dump = getattr(estimator, "booster_", estimator).dump_model()
    objective, *options = dump["objective"].split()
    settings = dict(option.split(":") for option in options if ":" in option)
    n_outputs = dump["num_tree_per_iteration"]
    scale = float(settings.get("sigmoid", 1))
    if dump["average_output"]:
        scale /= len(dump["tree_info"]) / n_outputs
    trees = []
    for number, info in enumerate(dump["tree_info"]):
        lists = NodeLists()
        _lightgbm_add(lists, info["tree_structure"], scale)
        trees.append(lists.tree(1, number % n_outputs))
    link = EXPONENTIAL if objective in ("poisson", "gamma", "tweedie") else IDENTITY
    if objective in ("binary", "multiclass", "cross_entropy"):
        link = LOGISTIC
    inputs = partial(_lightgbm_inputs, estimator)
    return Source(bias=np.zeros(n_outputs), link=link, trees=trees, inputs=inputs)


def _lightgbm_inputs(estimator: Any, X: Any) -> np.ndarray:
    if isinstance(X, pd.DataFrame):
        return _with_codes(X, getattr(estimator, "booster_", estimator).pandas_categorical)
    return as_numbers(X)


def _lightgbm_add(lists: NodeLists, node: dict[str, Any], scale: float) -> int:
    if node.get("leaf_coeff"):
        raise Unreadable("its leaves are linear models")
    if "leaf_value" in node:
        return lists.add(value=[scale * node["leaf_value"]])
    at = lists.add(column=node["split_feature"])
    if node["decision_type"] == "==":
        lists.categories[at] = tuple(map(int, str(node["threshold"]).split("||")))
    elif node["missing_type"] == "Zero":
        raise Unreadable("it takes zero for missing")
    else:
        # Where training saw nothing missing, LightGBM reads NaN as 0.
        saw_missing = node["missing_type"] == "NaN"
        missing_left = node["default_left"] if saw_missing else node["threshold"] >= 0
        lists.nodes[at].update(threshold=node["threshold"], missing_left=missing_left)
    lists.nodes[at]["left"] = _lightgbm_add(lists, node["left_child"], scale)
    lists.nodes[at]["right"] = _lightgbm_add(lists, node["right_child"], scale)
    return at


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
