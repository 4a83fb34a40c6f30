"""interpret's Explainable Boosting Machines: a table for each column, and for some pairs.

Each table becomes one tree, which halves the bins of its first column, and then those of the next.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .source import (
    EXPONENTIAL,
    IDENTITY,
    LOGISTIC,
    NodeLists,
    Source,
    Unreadable,
)

_LINKS = {"identity": IDENTITY, "logit": LOGISTIC, "mlogit": LOGISTIC, "log": EXPONENTIAL}
_MISSING_BIN = 0
_UNKNOWN_BIN = -1

# One column of a table: the input, its rising thresholds, and the bin on each side of them.
Axis = tuple[int, list[float], list[int]]


EBM_TYPES = ("interpret.ExplainableBoostingClassifier", "interpret.ExplainableBoostingRegressor")


def read_ebm(estimator: Any) -> Source:
    if estimator.link_ not in _LINKS:
        raise Unreadable(f"its link is {estimator.link_}")
    bias = np.ravel(estimator.intercept_).astype(float)
    trees = []
    for columns, scores in zip(estimator.term_features_, estimator.term_scores_, strict=True):
        axes = [_axis(estimator.bins_[c], c, len(columns)) for c in columns]
        lists = NodeLists()
        table = np.reshape(scores, (*scores.shape[: len(columns)], len(bias)))
        _add_table(lists, axes, table.tolist())
        trees.append(lists.tree(len(bias)))
    inputs = partial(_ebm_inputs, estimator)
    return Source(bias=bias, link=_LINKS[estimator.link_], trees=trees, inputs=inputs)


def _ebm_inputs(estimator: Any, X: Any) -> np.ndarray:
    frame = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X)
    if set(estimator.feature_names_in_) <= set(frame.columns):
        frame = frame[list(estimator.feature_names_in_)]
    columns = []
    for (_, column), (bins, *_) in zip(frame.items(), estimator.bins_, strict=True):
        if isinstance(bins, dict) and _as_numbers(bins) is None:
            code_of = {level: code for code, level in enumerate(bins)}
            codes = [code_of.get(str(cell), -1) for cell in column]
            column = pd.Series(codes, column.index).where(column.notna())
        columns.append(column.astype(object).to_numpy(float, na_value=np.nan))
    return np.column_stack(columns)


def _axis(bins_by_order: list[Any], column: int, order: int) -> Axis:
    """A table of `order` columns may have coarser bins than one of a single column."""
    bins = bins_by_order[min(order, len(bins_by_order)) - 1]
    if not isinstance(bins, dict):
        return column, np.nextafter(bins, -np.inf).tolist(), list(range(1, len(bins) + 2))
    # Each level is one value of the input, and anything between two is unknown.
    finest = bins_by_order[0]
    values = _as_numbers(finest) or range(len(finest))
    thresholds = []
    sides = [_UNKNOWN_BIN]
    for value, level in sorted(zip(values, finest, strict=True)):
        thresholds += [float(np.nextafter(value, -np.inf)), float(value)]
        sides += [bins.get(level, _UNKNOWN_BIN), _UNKNOWN_BIN]
    return column, thresholds, sides


def _as_numbers(levels: dict[str, int]) -> list[float] | None:
    """A number with only two values is kept as levels, which are its values as text."""
    with suppress(ValueError):
        return [float(level) for level in levels]
    return None


def _add_table(lists: NodeLists, axes: list[Axis], table: list[Any]) -> int:
    if not axes:
        return lists.add(value=table)
    column, thresholds, _ = axes[0]
    at = lists.add(column=column, threshold=np.inf)  # only a missing value goes right
    lists.nodes[at]["left"] = _add_bins(lists, axes, table, 0, len(thresholds))
    lists.nodes[at]["right"] = _add_table(lists, axes[1:], table[_MISSING_BIN])
    return at


def _add_bins(lists: NodeLists, axes: list[Axis], table: list[Any], first: int, last: int) -> int:
    column, thresholds, sides = axes[0]
    if all(table[side] == table[sides[first]] for side in sides[first + 1 : last + 1]):
        return _add_table(lists, axes[1:], table[sides[first]])
    middle = (first + last) // 2
    at = lists.add(column=column, threshold=thresholds[middle])
    lists.nodes[at]["left"] = _add_bins(lists, axes, table, first, middle)
    lists.nodes[at]["right"] = _add_bins(lists, axes, table, middle + 1, last)
    return at
