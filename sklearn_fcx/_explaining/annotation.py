"""Why each change of an answer is there, and how far its numbers may stray.

Each change is undone in turn, to see what is lost first: the decision, a rule, an invariant or
plausibility. `ranges.py` finds the range of each number.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._core.arrays import Candidates, first_within, rank_within
from .._core.features import changed_cells
from .chunk import Chunk
from .ranges import working_ranges


def annotate(chunk: Chunk, answers: Candidates, unbound: Candidates | None) -> pd.DataFrame:
    """A line for each feature or action of an answer. `answers` are plans, in rank order.

    `unbound` are the rows' best plans if no invariant is kept.
    """
    outcomes = chunk.rules.as_shown(answers.values, answers.sources)
    origin = chunk.rules.limits.origin[answers.sources]
    at, features = np.nonzero(changed_cells(outcomes, origin))
    is_action = changed_cells(answers.values, origin)[at, features]
    role, probability = _without_each(chunk, answers[at], outcomes[at], features, is_action)

    if unbound is not None:
        role[is_action & _redirected(chunk, answers, unbound)[at, features]] = "invariant"

    # With the rest fixed, a consequence can be nothing but what it is.
    is_number = chunk.rules.limits.is_number[features]
    low = np.where(is_number, outcomes[at, features], np.nan)
    high = low.copy()
    # What happens meanwhile need not move the two ends of a range alike.
    is_meanwhile = np.isin(features, np.flatnonzero(chunk.rules.facts.is_meanwhile))
    ranged = np.flatnonzero(is_number & is_action & ~is_meanwhile)
    low[ranged], high[ranged] = working_ranges(chunk, answers, at[ranged], features[ranged])
    working: list[dict[int | None, tuple[float, ...]]] = [{}] * len(at)
    for i in ranged[features[ranged] >= chunk.table.origin.shape[1]]:
        working[i] = _working_values(chunk, answers[[at[i]]], features[i], low[i], high[i])
    columns = {
        "position": chunk.table.positions[answers.sources[at]],
        "rank": rank_within(answers.sources)[at],
        "feature": features,
        "role": pd.Series(role, dtype=object),
        "probability_without": probability,
        "low": low,
        "high": high,
        "working": pd.Series(working, dtype=object),
    }
    return pd.DataFrame(columns)


def _redirected(chunk: Chunk, answers: Candidates, unbound: Candidates) -> np.ndarray:
    """The changes that a best answer makes only because a cheaper plan would break an invariant."""
    rules = chunk.rules
    breaks = chunk.unusual(rules.outcomes(unbound.values, unbound.sources), unbound.sources).any(1)
    cheaper = rules.limits.origin.copy()
    cheaper[unbound.sources] = unbound.values
    objective = np.full(len(cheaper), np.inf)
    objective[unbound.sources[breaks]] = rules.cost.objective(unbound.values, unbound.sources)[
        breaks
    ]
    is_dearer = rules.cost.objective(answers.values, answers.sources) > objective[answers.sources]
    is_unneeded = ~changed_cells(cheaper, rules.limits.origin)[answers.sources]
    return is_unneeded & (is_dearer & first_within(answers.sources))[:, None]


def _working_values(
    chunk: Chunk, answer: Candidates, choice: int, low: float, high: float
) -> dict[int | None, tuple[float, ...]]:
    """The amounts of an action from `low` to `high`, and what they make of each column it shifts.

    A column that something else moves too is left out, as the ranges would not hold together.
    """
    rules, schema = chunk.rules, chunk.table.schema
    action = rules.actions.actions[choice - len(schema.features)]
    places = np.flatnonzero((action._choices >= low) & (action._choices <= high))
    places = places[places > 0]
    origin = rules.limits.origin[answer.sources]
    rest, alone = answer.values.copy(), np.repeat(origin, len(places), axis=0)
    rest[:, choice], alone[:, choice] = 0, places
    cells = rules.cells(alone, answer.sources.repeat(len(alone)))
    is_shared = changed_cells(rules.cells(rest, answer.sources), rules.origin[answer.sources])[0]
    is_shared |= rules.facts.is_meanwhile

    values: dict[int | None, tuple[float, ...]] = {None: tuple(action._choices[places].tolist())}
    for j in action._per_row.slopes:
        if not is_shared[j] and j not in rules.facts.links:
            values[schema.features[j].columns[0]] = tuple(np.unique(cells[:, j]).tolist())
    return values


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
    was = chunk.rules.limits.origin[sources, features]
    actions = answers.values.copy()
    actions[each, features] = was
    without, feasible = chunk.rules.complete(actions, sources)
    without[each[~is_action], features[~is_action]] = was[~is_action]

    verdict = chunk.verify(chunk.table.build(without, sources), sources)
    outcomes = outcomes[:, : without.shape[1]]
    reasons = {
        "follows": ~is_action,
        "decision": ~verdict.valid,
        "rule": ~feasible,
        "invariant": (chunk.unusual(without, sources) > chunk.unusual(outcomes, sources)).any(1),
        "plausibility": chunk.inliers(outcomes, sources) & ~chunk.inliers(without, sources),
        None: np.ones(len(sources), bool),
    }
    first = np.argmax(list(reasons.values()), axis=0)
    return np.array(list(reasons), object)[first], verdict.probability
