"""Measure anyone's counterfactuals under a fitted explainer's model and rules."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from ._core.features import changed_cells
from ._explainer import FCXCounterfactualExplainer
from ._explaining.judging import Trial
from ._explaining.quality import mean_score

__all__ = ["evaluate", "scorer"]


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
            tier, if ordinal) or filled cell, or as ``costs`` says, each times its
            ``feature_weights`` entry.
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
    task = explainer._task(X)
    trial = Trial.of_rows(task, explainer, counterfactuals)
    each = trial.judge()
    counts = each["valid"].to_numpy() & trial.differs & trial.chunk.needs_change
    each = each[counts]
    sources = trial.sources[counts]
    changed = changed_cells(trial.own_cells, trial.chunk.table.origin)[counts]
    n_needed = task.bind().needs_change.sum()
    figures = {
        "validity": len(np.unique(sources)) / n_needed if n_needed else np.nan,
        "feasibility": each["feasible"].mean(),
        "proximity": each["cost"].mean(),
        "sparsity": each["n_changes"].mean(),
        "plausibility": each["plausible"].mean(),
        "diversity": _diversity(changed, sources),
    }
    return pd.Series(figures, dtype=float)


def scorer(estimator: Any, X: Any, y: Any = None) -> dict[str, float]:
    """Measure an explainer in one pass; pass it as ``scoring=`` to a search or ``cross_validate``.

    A search ranks every figure as if higher were better, so choose by ``refit="score"`` or by a
    function; :doc:`/tuning` shows one.

    Parameters
    ----------
    estimator : FCXCounterfactualExplainer, or a Pipeline that ends in one
        Fitted.
    X : DataFrame or array
        The rows. Only those that need a change count.
    y : None
        Ignored.

    Returns
    -------
    dict
        The explainer's ``score``; the share ``solved``; the mean ``cost``, ``changes`` and
        ``plausible`` of the answers; ``model_rows``, how many rows the model was shown for each
        row that needs a change; and, with retrained models, the mean ``survival``. A mean of
        nothing is NaN.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXCounterfactualExplainer
    >>> from sklearn_fcx.metrics import scorer
    >>> X = pd.DataFrame({"hours": [10, 20, 30, 40, 50]})
    >>> explainer = FCXCounterfactualExplainer(target=1, plausibility=None, max_epochs=5)
    >>> figures = scorer(explainer.fit(X, blackbox=lambda rows: rows["hours"] >= 35), X)
    >>> figures["solved"], figures["cost"]
    (1.0, 1.5)
    """
    while isinstance(estimator, Pipeline):
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        estimator = estimator[-1]
    if not isinstance(estimator, FCXCounterfactualExplainer):
        raise TypeError(
            f"scorer cannot measure a {type(estimator).__name__}. Give an "
            "FCXCounterfactualExplainer, or a Pipeline that ends in one."
        )
    task = estimator._task(X)
    outcome = task.run()
    needy = outcome.status != "already_target"
    figures = {
        "score": mean_score(task, outcome),
        "solved": pd.Series(outcome.status[needy] == "found").mean(),
        "cost": outcome.details["cost"].mean(),
        "changes": outcome.details["n_changes"].mean(),
        "plausible": outcome.details["plausible"].mean(),
        "model_rows": pd.Series(outcome.model_rows[needy]).mean(),
    }
    if task.fitted.retrained is not None:
        figures["survival"] = outcome.details["survival"].mean()
    return _Figures({name: float(value) for name, value in figures.items()})


class _Figures(dict[str, float]):
    """A search warns of each NaN, so `survival` is listed only where it was measured.

    It can still be asked for, as a search does if some of its candidates have retrained models.
    """

    def __missing__(self, name: str) -> float:
        if name != "survival":
            raise KeyError(name)
        return np.nan


def _diversity(changed: np.ndarray, sources: np.ndarray) -> float:
    answers = pd.DataFrame({"source": sources, "at": np.arange(len(sources))})
    pairs = answers.merge(answers, on="source")
    pairs = pairs[pairs["at_x"] < pairs["at_y"]]
    first = changed[pairs["at_x"]]
    second = changed[pairs["at_y"]]
    distance = (first ^ second).sum(1) / np.maximum((first | second).sum(1), 1)
    return float(pd.Series(distance).groupby(pairs["source"].to_numpy()).mean().mean())
