"""Measure anyone's counterfactuals under a fitted explainer's model and rules."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ._core.cost import Cost
from ._core.density import USUAL_QUANTILE, Plausibility
from ._core.features import changed_cells
from ._explaining.engine import Engine
from ._messages import listing, warn
from ._models.goals import Oracle
from ._tables.dtypes import conform
from ._tables.forms import read_query
from ._tables.table import Table, read_matrix
from .constraints._bound_rules import BoundRules

if TYPE_CHECKING:
    from ._explainer import FCXCounterfactualExplainer

__all__ = ["evaluate"]


def evaluate(explainer: FCXCounterfactualExplainer, X: Any, counterfactuals: Any) -> pd.Series:
    """Score counterfactuals for the rows ``X``, whichever tool made them.

    Parameters
    ----------
    explainer : FCXCounterfactualExplainer
        Fitted; it supplies the model, target, rules, costs and training rows.
    X : DataFrame or array
        The rows that were explained.
    counterfactuals : DataFrame or array
        One for each row of ``X``, in order, or any number indexed by ``position`` and ``rank``.
        A row that is unchanged or all missing stands for no answer.

    Returns
    -------
    Series
        ``validity``
            The share of the rows that need a change for which the model accepts an answer.
            The other figures are means over those valid answers, and NaN if there are none.
        ``feasibility``
            The share that obey every rule. Extra decimals in a non-integer column are no fault.
        ``proximity``
            The cost: ``|change| / MAD`` for each number, plus 1 for each category (for each
            tier, if ordinal) or filled cell, each times its ``feature_weights`` entry.
        ``sparsity``
            The number of changed features.
        ``plausibility``
            The share whose Local Outlier Factor is within the explainer's quantile (0.95 if it
            has none) of the training rows', or no worse than their row's own.
        ``diversity``
            The Jaccard distance between the sets of changed features, averaged over the pairs
            of a row's answers, and then over the rows that have two or more.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXCounterfactualExplainer
    >>> from sklearn_fcx.metrics import evaluate
    >>> X = pd.DataFrame({"hours": [10, 20, 30, 40, 50]})
    >>> explainer = FCXCounterfactualExplainer(target=1, max_epochs=5)
    >>> explainer = explainer.fit(X, blackbox=lambda rows: rows["hours"] >= 35)
    >>> evaluate(explainer, X[:2], pd.DataFrame({"hours": [30, 40]}))[:4].to_dict()
    {'validity': 0.5, 'feasibility': 1.0, 'proximity': 2.0, 'sparsity': 1.0}
    """
    engine = explainer._engine()
    table = explainer._read(X, engine)[2]
    oracle = Oracle(engine.knowledge.blackbox, engine.request.goal, table)
    answers, rows = _read_answers(explainer, table, counterfactuals)
    values = read_matrix(table.schema, answers)
    _warn_of_stale_derived(engine, table, values, rows)
    differs = ~np.isclose(values, table.origin[rows], 0, 0, equal_nan=True).all(1)
    at = np.flatnonzero((differs | _passive_changed(table, answers, rows)) & ~oracle.already[rows])
    at = at[oracle.verify(answers.iloc[at], rows[at], headroom=False).valid]
    each = _measure(engine, table, answers.iloc[at], rows[at])
    n_needed = (~oracle.already).sum()
    validity = len(np.unique(rows[at])) / n_needed if n_needed else np.nan
    changed = changed_cells(values[at], table.origin[rows[at]]) & ~engine.request.rules.derived
    return pd.Series(
        {"validity": validity, **each.mean(), "diversity": _diversity(changed, rows[at])}
    )


def _read_answers(
    explainer: Any, table: Table, counterfactuals: Any
) -> tuple[pd.DataFrame, np.ndarray]:
    frame, _ = read_query(explainer, counterfactuals, table.schema.columns)
    if list(frame.index.names) == ["position", "rank"]:
        rows = frame.index.get_level_values("position").to_numpy(int)
        fits = ((rows >= 0) & (rows < len(table))).all()
    else:
        rows, fits = np.arange(len(frame)), len(frame) == len(table)
    if not fits:
        raise ValueError(
            f"The {len(frame)} counterfactuals do not match the {len(table)} rows of X. Give one "
            "for each row, or index them by position (counting from 0) and rank."
        )
    given = frame.notna().any(axis=1).to_numpy()
    return conform(table.schema, frame[given]), rows[given]


def _warn_of_stale_derived(
    engine: Engine, table: Table, values: np.ndarray, rows: np.ndarray
) -> None:
    rules = engine.request.rules
    if not rules.derived.any():
        return
    bound = BoundRules(rules, table)
    expected, _ = bound.derive(bound.loosely(values, rows), rows)
    stale = ~np.isclose(values, expected, rtol=1e-6, atol=0, equal_nan=True) & rules.derived
    if stale.any():
        names = [table.schema.features[j].name for j in np.flatnonzero(stale.any(0))]
        warn(
            f"In {stale.any(1).sum()} of {len(values)} counterfactuals, the Derived columns "
            f"{listing(names)} do not follow from the others. The model is asked about them as "
            "they are, and they count as infeasible. Recompute those columns first."
        )


def _passive_changed(table: Table, answers: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """The matrix cannot show a change of a date or an identifier."""
    columns = [f.columns[0] for f in table.schema.features if f.kind == "passive"]
    sides = table.frame.iloc[rows, columns], answers.iloc[:, columns]
    was, now = (side.astype(object).to_numpy(na_value=None) for side in sides)
    return (was != now).any(1)


def _measure(engine: Engine, table: Table, answers: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    values, rules = read_matrix(table.schema, answers), BoundRules(engine.request.rules, table)
    cost, n_changes = engine.cost(table).measure(values, rows)
    feasible = rules.check(values, rows, rounding=False) & ~_passive_changed(table, answers, rows)
    plausible = engine.plausibility(table)(values, rows)
    return pd.DataFrame(
        {
            "feasibility": feasible,
            "proximity": cost,
            "sparsity": n_changes,
            "plausibility": plausible,
        },
        dtype=float,
    )


def _diversity(changed: np.ndarray, rows: np.ndarray) -> float:
    answers = pd.DataFrame({"row": rows, "at": np.arange(len(rows))})
    pairs = answers.merge(answers, on="row")
    pairs = pairs[pairs["at_x"] < pairs["at_y"]]
    a, b = changed[pairs["at_x"]], changed[pairs["at_y"]]
    distance = (a ^ b).sum(1) / np.maximum((a | b).sum(1), 1)
    return float(pd.Series(distance).groupby(pairs["row"].to_numpy()).mean().mean())


def _row_scores(engine: Engine, table: Table, answers: pd.DataFrame) -> np.ndarray:
    """Each row's part in `score`, on a yardstick that no parameter of the explainer can bend."""
    rows, features = answers.index.get_level_values("position").to_numpy(), table.schema.features
    values = read_matrix(table.schema, answers)
    cost = Cost(features, table.origin, np.ones(len(features)), engine.request.rules.counts, 0.1)
    plausible = Plausibility(engine.knowledge.density, USUAL_QUANTILE, table.origin)(values, rows)
    scores = np.zeros(len(table))
    scores[rows] = np.where(plausible, 1, 0.5) / (1 + cost.objective(values, rows))
    return scores
