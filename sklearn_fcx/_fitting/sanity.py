"""Catch, at `fit`, set-ups that would run and give nonsense."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu, spearmanr
from sklearn.metrics import roc_auc_score

from .._core.encoding import Encoding
from .._expressions.tree import CONDITION
from .._messages import listing, warn
from .._models.ask.adapters import is_torch_wrapper
from .._models.ask.asking import Model
from .._problem.ruleset import RuleSet
from .._tables.schema import Schema
from .._tables.table import Table
from ..constraints import Require
from ..constraints._when import _Conditional

_FEWEST_ROWS = 100  # with fewer, a poor score may be bad luck
_CHANCE_MARGIN = 0.02
_P_VALUE = 0.005
_WIDEST_RANGE = 1e18  # in units of cost; its square still fits in float32


def check_ranges(schema: Schema, encoding: Encoding) -> None:
    """Refuse a table with nothing to change, or with a value that would overflow training."""
    if not encoding.width:
        raise ValueError("X has only dates, identifiers or empty columns, so nothing can change.")
    frozen = encoding.immutable
    for j, feature in enumerate(schema.features):
        if feature.is_number and j not in frozen and feature.span > _WIDEST_RANGE * feature.scale:
            extreme = max(feature.minimum, feature.maximum, key=abs)
            raise ValueError(
                f"Column {feature.name!r} holds {extreme:.3g}, and its typical value is "
                f"{feature.median:.3g}. If that marks a missing value, replace it with NaN; "
                "otherwise clip the column, or make it Immutable."
            )


def warn_if_probabilities(model: Model, sample: pd.DataFrame) -> None:
    wrapper = model.estimator
    reads_logits = is_torch_wrapper(wrapper) and wrapper.output == "logit"
    if not reads_logits or not model.profile.classes:
        return
    outputs = model.call("predict", sample)
    sums_to_one = outputs.shape[1] == 1 or np.allclose(outputs.sum(1), 1, atol=1e-3)
    if sums_to_one and outputs.min() >= 0 and outputs.max() <= 1:
        warn(
            "The module's outputs look like probabilities, but are read as logits. If they are "
            "probabilities, pass TorchBlackBox(module, output='probability')."
        )


def warn_if_at_odds(model: Model, sample: pd.DataFrame, y: np.ndarray, has_threshold: bool) -> None:
    """Warn if the model gets `y` backwards, or no better than by chance."""
    scores = model.scores(sample)
    classes = model.profile.classes
    if not classes:
        truth = pd.to_numeric(y, errors="coerce")
        by_chance = np.isfinite(truth).all() and not _moves_with(scores[:, 0], truth.astype(float))
    else:
        truth = pd.Index(classes, dtype=object).get_indexer(y.astype(object))
        if truth.min() < 0 or len(np.unique(truth)) < 2:
            return
        names_own_classes = hasattr(model.estimator, "classes_")
        if len(classes) == 2 and not names_own_classes and _is_reversed(scores, truth):
            warn(
                f"The classes look reversed: the model's output is read as P({classes[1]}), but is "
                f"higher for rows labelled {classes[0]!r}. If it is P({classes[0]}), pass "
                f"lambda rows: 1 - function(rows), or return a column for each of {list(classes)}."
            )
            return
        by_chance = _skill(model, sample, scores, truth, has_threshold) < _CHANCE_MARGIN
    if by_chance and len(sample) >= _FEWEST_ROWS:
        warn(
            "The model agrees with y no better than chance. It receives X as this explainer "
            "does, so if it was fitted on other columns or units (say, before a scaler in a "
            "Pipeline), pass the whole Pipeline as the blackbox, with the raw X."
        )


def _is_reversed(scores: np.ndarray, truth: np.ndarray) -> bool:
    second = scores[:, 1]
    test = mannwhitneyu(second[truth == 0], second[truth == 1], alternative="greater")
    return bool(test.pvalue < _P_VALUE)


def _moves_with(scores: np.ndarray, truth: np.ndarray) -> bool:
    """Whether a number tells of `y`. It may be on another scale, and may fall as `y` rises."""
    if np.ptp(scores) == 0 or np.ptp(truth) == 0:
        return np.ptp(truth) == 0
    return bool(spearmanr(scores, truth).pvalue < _P_VALUE)


def _skill(
    model: Model, sample: pd.DataFrame, scores: np.ndarray, truth: np.ndarray, has_threshold: bool
) -> float:
    """By how much the model beats guessing."""
    present = np.unique(truth)
    if has_threshold:  # with a cut-off of their own, users ignore `predict`
        return float(np.mean([roc_auc_score(truth == c, scores[:, c]) for c in present]) - 0.5)
    labels = model.labels(sample)
    return float(np.mean([(labels[truth == c] == c).mean() for c in present]) - 1 / len(present))


def warn_if_missing_fails(rules: RuleSet, table: Table) -> None:
    """Warn of each `Require` that declines training rows only because a cell is missing."""
    for rule, given in zip(rules.rules, rules.as_given, strict=True):
        applies = np.ones(len(table), bool)
        while isinstance(rule, _Conditional):
            applies = applies & rule.condition
            rule = rule.rule
        if not isinstance(rule, Require) or not rule._is_text:
            continue
        evaluator = rules.facts.evaluator(rule.function, table)
        n_failed = (applies & evaluator.may_be(True) & ~evaluator.result(CONDITION)).sum()
        if n_failed and (names := [each.name for each in rule._failing_if_missing(rules.facts)]):
            warn(
                f"{given!r} declines {n_failed} of the {len(table)} training rows only because a "
                f"value of {listing(names)} is missing or a code. To let them pass, add "
                "'missing(column) or' before the comparison; if it is meant, 'not missing(column) "
                "and'."
            )
