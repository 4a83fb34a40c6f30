"""The explainer's `score`, on a yardstick that none of its parameters can bend."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.cost import Cost
from .._core.density import USUAL_QUANTILE, Plausibility
from .._messages import warn
from .outcome import Outcome
from .pricing import CellCosts
from .task import Task

_CHANGE_COST = 0.1
_OUTLIER_CREDIT = 0.5


def mean_score(task: Task, outcome: Outcome, sample_weight: Any = None) -> float:
    """The mean over the rows that need a change, in which a row with no answer scores 0."""
    task.fitted.require_rows("A score")
    weights = np.ones(len(task.table)) if sample_weight is None else np.array(sample_weight, float)
    weights *= outcome.status != "already_target"
    if not weights.any():
        warn("No row needs a change, so the score is NaN.")
        return float("nan")
    return float(np.average(_row_scores(task, outcome), weights=weights))


def _row_scores(task: Task, outcome: Outcome) -> np.ndarray:
    table = task.table
    features = table.schema.features
    rules = task.request.rules
    counts = rules.facts.each("count")
    sources = outcome.cells.sources
    outcomes = outcome.values
    unweighted = np.ones(len(features))
    cost = Cost(features, table.origin, CellCosts(counts)(table), unweighted, counts, _CHANGE_COST)
    is_plausible = Plausibility(task.fitted.density, USUAL_QUANTILE, table.origin)
    credit = np.where(is_plausible(outcomes, sources), 1, _OUTLIER_CREDIT)
    scores = np.zeros(len(table))
    scores[sources] = credit / (1 + cost.objective(outcome.cells.values, sources))
    return scores
