"""Why each change of an answer is there, and how far its numbers may stray.

Each change is undone in turn, to see what is lost first: the decision, a rule or plausibility.
`ranges.py` finds the range of each number.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._core.arrays import Candidates, rank_within
from .._core.features import changed_cells
from .chunk import Chunk
from .ranges import working_ranges


def annotate(chunk: Chunk, answers: Candidates) -> pd.DataFrame:
    """A line for each feature or action of an answer. `answers` are plans, in rank order."""
    outcomes = chunk.space.as_shown(answers.values, answers.sources)
    origin = chunk.space.limits.origin[answers.sources]
    at, features = np.nonzero(changed_cells(outcomes, origin))
    is_action = changed_cells(answers.values, origin)[at, features]
    role, probability = _without_each(chunk, answers[at], outcomes[at], features, is_action)

    # With the rest fixed, a consequence can be nothing but what it is.
    is_number = chunk.space.limits.is_number[features]
    low = np.where(is_number, outcomes[at, features], np.nan)
    high = low.copy()
    ranged = np.flatnonzero(is_number & is_action)
    low[ranged], high[ranged] = working_ranges(chunk, answers, at[ranged], features[ranged])
    columns = {
        "position": chunk.table.positions[answers.sources[at]],
        "rank": rank_within(answers.sources)[at],
        "feature": features,
        "role": pd.Series(role, dtype=object),
        "probability_without": probability,
        "low": low,
        "high": high,
    }
    return pd.DataFrame(columns)


def _without_each(
    chunk: Chunk,
    answers: Candidates,
    outcomes: np.ndarray,
    features: np.ndarray,
    is_action: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Undo `features[i]` in answer `i`. Returns the change's role, and the probability then."""
    sources = answers.sources
    each = np.arange(len(sources))
    was = chunk.space.limits.origin[sources, features]
    actions = answers.values.copy()
    actions[each, features] = was
    without, feasible = chunk.space.complete(actions, sources)
    without[each[~is_action], features[~is_action]] = was[~is_action]

    verdict = chunk.verify(chunk.table.build(without, sources), sources)
    turns_outlier = chunk.plausibility(outcomes[:, : without.shape[1]], sources)
    turns_outlier &= ~chunk.plausibility(without, sources)
    roles = ["follows", "decision", "rule", "plausibility", None]
    reasons = [~is_action, ~verdict.valid, ~feasible, turns_outlier, np.ones(len(sources), bool)]
    return np.array(roles, object)[np.argmax(reasons, axis=0)], verdict.probability
