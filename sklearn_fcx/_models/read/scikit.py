"""Readers for scikit-learn's own trees and linear models."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .source import (
    DECISION,
    EXPONENTIAL,
    IDENTITY,
    LOGISTIC,
    SHARES,
    Link,
    Source,
    SourceTree,
    Unreadable,
    as_numbers,
    votes_of,
)


def _both(*stems: str) -> tuple[str, ...]:
    return tuple(f"sklearn.{stem}{kind}" for stem in stems for kind in ("Classifier", "Regressor"))


def _tree(fitted: Any, value: np.ndarray, first_output: int = 0) -> SourceTree:
    return SourceTree(
        column=fitted.feature,
        threshold=fitted.threshold,
        left=fitted.children_left,
        right=fitted.children_right,
        missing_left=fitted.missing_go_to_left.astype(bool),
        value=value,
        first_output=first_output,
    )


FOREST_TYPES = _both("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")


def read_forest(estimator: Any) -> Source:
    members = [member.tree_ for member in getattr(estimator, "estimators_", [estimator])]
    trees = []
    for member in members:
        value = member.value[:, 0]
        # Of two probabilities, the second says it all.
        trees.append(_tree(member, (value[:, 1:] if value.shape[1] == 2 else value) / len(members)))
    link = _forest_shares(members) if is_classifier(estimator) else IDENTITY
    return Source(
        bias=np.zeros(trees[0].value.shape[1]), link=link, trees=trees, precision=np.float32
    )


def _forest_shares(members: list[Any]) -> Link:
    leaves = np.vstack([member.value[member.feature < 0, 0] for member in members])
    # With fractional weights, a pure leaf's share can miss 1 by a bit.
    pure = leaves[np.count_nonzero(leaves, axis=1) == 1]
    return votes_of(len(members)) if (pure.max(1) == 1).all() else SHARES


BOOSTING_TYPES = _both("GradientBoosting")


def read_boosting(estimator: Any) -> Source:
    if estimator.init not in (None, "zero"):
        raise Unreadable("it starts from an init estimator")
    # The exponential loss gives half the logit.
    scale = 2 if estimator.loss == "exponential" else 1
    rate = scale * estimator.learning_rate
    trees = [
        _tree(member.tree_, rate * member.tree_.value[:, 0], output)
        for stage in estimator.estimators_
        for output, member in enumerate(stage)
    ]
    bias = scale * estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_)))[0]
    link = LOGISTIC if is_classifier(estimator) else IDENTITY
    return Source(bias=bias, link=link, trees=trees, precision=np.float32)


HISTOGRAM_TYPES = _both("HistGradientBoosting")


def read_histogram(estimator: Any) -> Source:
    trees = [
        _histogram_tree(predictor, output)
        for stage in estimator._predictors
        for output, predictor in enumerate(stage)
    ]
    link = EXPONENTIAL if estimator.loss in ("poisson", "gamma") else IDENTITY
    bias = np.ravel(estimator._baseline_prediction)
    link = LOGISTIC if is_classifier(estimator) else link
    inputs = partial(estimator._preprocess_X, reset=False)
    return Source(bias=bias, link=link, trees=trees, inputs=lambda X: as_numbers(inputs(X)))


def _histogram_tree(predictor: Any, output: int) -> SourceTree:
    nodes = predictor.nodes
    categories = {}
    for at in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"].astype(bool)).tolist():
        words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]].astype("<u4")
        bits = np.unpackbits(words.view(np.uint8), bitorder="little")
        categories[at] = tuple(np.flatnonzero(bits).tolist())
    return SourceTree(
        column=np.where(nodes["is_leaf"], -1, nodes["feature_idx"]),
        threshold=nodes["num_threshold"],
        left=nodes["left"],
        right=nodes["right"],
        missing_left=nodes["missing_go_to_left"].astype(bool),
        value=nodes["value"][:, None],
        first_output=output,
        categories=categories,
    )


_LOG_LINK = ("PoissonRegressor", "GammaRegressor")
_LINEAR = (
    "LogisticRegression LogisticRegressionCV LinearDiscriminantAnalysis LinearSVC RidgeClassifier "
    "RidgeClassifierCV SGDClassifier Perceptron LinearRegression Ridge RidgeCV Lasso LassoCV "
    "ElasticNet ElasticNetCV BayesianRidge HuberRegressor QuantileRegressor SGDRegressor LinearSVR"
)


LINEAR_TYPES = tuple(f"sklearn.{name}" for name in (*_LINEAR.split(), *_LOG_LINK))


def read_linear(estimator: Any) -> Source:
    weights = np.atleast_2d(estimator.coef_).T.astype(float)
    link = EXPONENTIAL if type(estimator).__name__ in _LOG_LINK else IDENTITY
    if is_classifier(estimator):
        link = LOGISTIC if hasattr(estimator, "predict_proba") else DECISION
    bias = np.zeros(weights.shape[1]) + estimator.intercept_
    return Source(bias=bias, link=link, weights=weights)
