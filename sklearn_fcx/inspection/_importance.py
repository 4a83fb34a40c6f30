"""Which features the answers change, which way, and at what share of the cost."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._core.features import Feature
from .._results.explanation import Explanation
from .._results.record import Change
from .._results.values import as_float, rise
from ._intervals import rate_interval

_COLUMNS = ["share", "up", "down", "typical", "cost_share", "share_low", "share_high"]


def feature_importance(explanation: Explanation) -> pd.DataFrame:
    """Rank the features by how often the advice changes them.

    This describes the advice, under your rules and costs, and not the model: a frozen feature
    scores 0 however much the model relies on it. Changes that only follow are left out.
    Where there are actions, they take the place of the columns that are not ``Mutable``.

    Parameters
    ----------
    explanation : Explanation
        From ``explain``, with any number of options.

    Returns
    -------
    DataFrame
        A row for each column, most changed first. ``share`` is the share of answered rows with an
        option that changes it, and ``up`` and ``down`` with one that raises or lowers it (NaN for
        levels with no order). ``typical`` is the median change of a number, or the commonest new
        level. ``cost_share`` is its part of the cost of all options. ``share_low`` and
        ``share_high`` are a 95% Wilson interval, NaN with fewer than 10 answered rows.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXCounterfactualExplainer
    >>> from sklearn_fcx.inspection import feature_importance
    >>> X = pd.DataFrame({"age": [20, 45, 30, 50, 35], "hours": [10, 20, 30, 40, 50]})
    >>> explainer = FCXCounterfactualExplainer(target=1, plausibility=None, max_epochs=5)
    >>> explainer = explainer.fit(X, blackbox=lambda rows: rows["hours"] >= 35)
    >>> feature_importance(explainer.explain(X))[["share", "up", "typical"]]
             share   up typical
    feature
    hours      1.0  1.0    15.0
    age        0.0  0.0     NaN
    """
    context = explanation._context
    actions = explanation.changes.assign(cost=context.change_costs)[~context.follows]
    n_answered = int((explanation.status == "found").sum())
    features = context.features
    if context.actions:
        # An action counts as a number that goes from 0 to its amount.
        features = {name: Feature(name, (), "number") for name in context.actions}
        features |= {name: context.features[name] for name in context.own_columns}
        taken = [
            (*key, t.name, 0, t.amount, t.cost) for key, some in context.taken.items() for t in some
        ]
        actions = pd.DataFrame([*taken, *actions.to_numpy(object)], columns=actions.columns)
    total_cost = actions["cost"].sum()
    lines = []
    for name, feature in features.items():
        # A name may be a tuple, which pandas would compare part by part.
        mine = actions.loc[np.array([changed == name for changed in actions["feature"]], bool)]
        line = _one_feature(mine, feature, n_answered)
        lines.append(line | {"cost_share": mine["cost"].sum() / total_cost if total_cost else 0.0})
    index = pd.Index(list(features), dtype=object, name="feature", tupleize_cols=False)
    table = pd.DataFrame(lines, index, _COLUMNS).astype({"typical": object})
    return table.sort_values(["share", "cost_share"], ascending=False, kind="stable")


def _one_feature(changes: pd.DataFrame, feature: Feature, n_answered: int) -> dict[str, Any]:
    def share_of(positions: pd.Series) -> float:
        return positions.nunique() / n_answered if n_answered else np.nan

    pairs = zip(changes["before"], changes["after"], strict=True)
    moves = [Change(feature=None, before=old, after=new, follows=False) for old, new in pairs]
    rises = np.array([rise(move, feature) for move in moves])
    has_order = feature.kind != "category" or feature.tiers is not None
    low, high = rate_interval(changes["position"].nunique(), n_answered, 0.95)
    return {
        "share": share_of(changes["position"]),
        "up": share_of(changes["position"][rises > 0]) if has_order else np.nan,
        "down": share_of(changes["position"][rises < 0]) if has_order else np.nan,
        "typical": _typical(changes, rises, feature),
        "share_low": low,
        "share_high": high,
    }


def _typical(changes: pd.DataFrame, rises: np.ndarray, feature: Feature) -> Any:
    if changes.empty:
        return np.nan
    if not feature.is_number:
        return changes["after"].value_counts().index[0]
    if np.isnan(rises).all():  # only missing cells were filled
        return changes["after"].map(as_float).median()
    return float(np.nanmedian(rises))
