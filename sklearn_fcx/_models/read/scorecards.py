"""optbinning's `Scorecard`: a binning of each column, then a linear model or a sum of points."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .source import (
    IDENTITY,
    Source,
    type_name,
)


@dataclass(frozen=True)
class Points:
    """Stands for the final estimator where the model is the method `scorecard.score`."""

    n_variables: int
    intercept: float


POINTS_TYPES = ("sklearn_fcx.Points",)


def read_points(estimator: Points) -> Source:
    weights = np.ones((estimator.n_variables, 1))
    return Source(bias=np.array([estimator.intercept], float), link=IDENTITY, weights=weights)


def scorecard_of(model: Any) -> Any:
    """The scorecard that the model is, or whose `score` it is; otherwise None."""
    is_score = getattr(model, "__name__", None) == "score"
    owner = getattr(model, "__self__", None) if is_score else model
    return owner if type_name(owner) == "optbinning.Scorecard" else None


def take_apart(model: Any) -> tuple[Callable[[Any], Any], Any]:
    """The step that bins the columns, and the estimator behind it."""
    card = scorecard_of(model)
    if card is model:
        metrics = {"metric_special": card._metric_special, "metric_missing": card._metric_missing}
        return partial(card._transform, metric=None, **metrics), card.estimator_

    table = card.table()
    names = card.binning_process_.get_support(names=True)
    points = {name: table["Points"][table["Variable"] == name].to_numpy(float) for name in names}

    def points_by_variable(X: Any) -> np.ndarray:
        bins = card._transform(X, "indices", "empirical", "empirical")
        return np.column_stack([own[bins[name]] for name, own in points.items()])

    return points_by_variable, Points(len(names), card.intercept_)


def declared_values(process: Any) -> tuple[list[float], dict[Any, np.ndarray]]:
    """A `BinningProcess`'s special codes, and the edges of its bins by column."""
    special_values = []
    edges = {}
    for name in process.get_support(names=True):
        binning = process.get_binned_variable(name)
        if getattr(binning, "dtype", "numerical") != "numerical":
            continue
        edges[name] = np.asarray(binning.splits, float)
        codes = [] if binning.special_codes is None else binning.special_codes
        for group in codes.values() if isinstance(codes, dict) else codes:
            special_values += [float(code) for code in np.ravel(group) if not isinstance(code, str)]
    return special_values, edges
