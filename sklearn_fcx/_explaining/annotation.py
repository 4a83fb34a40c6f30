"""Why each change of an answer is there, and how far its numbers may stray.

Each change is undone in turn, to see what is lost first: the decision, a rule, an invariant or
plausibility. `ranges.py` finds the range of each number.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._core.arrays import Candidates, first_within, rank_within
from .._core.features import changed_cells
from .._problem.definitions import Way
from .._problem.story import Story
from .chunk import Chunk
from .ranges import working_ranges

# The values of a choice that work, under None; and under a column's position, its values at those.
Working = dict[int | None, tuple[float, ...]]


def annotate(chunk: Chunk, answers: Candidates, unbound: Candidates | None) -> pd.DataFrame:
    """A line for each feature or action of an answer. `answers` are plans, in rank order.

    `unbound` are the rows' best plans if no invariant is kept.
    """
    rules = chunk.rules
    story = rules.play(rules.amounts(answers.values), answers.sources)
    outcomes = np.hstack([story.final, story.amounts])
    origin = rules.limits.origin[answers.sources]
    is_chosen = changed_cells(answers.values, origin)
    at, features = np.nonzero(changed_cells(outcomes, origin) | is_chosen)
    is_choice = is_chosen[at, features]
    role, probability = _without_each(chunk, answers[at], story.final[at], features, is_choice)
    if unbound is not None:
        role[is_choice & _redirected(chunk, answers, unbound)[at, features]] = "invariant"

    # With the rest fixed, a consequence can be nothing but what it is.
    is_number = rules.limits.is_number[features]
    ends = np.tile(np.where(is_number, outcomes[at, features], np.nan), (2, 1))
    working: list[Working] = [{}] * len(at)
    ranged = np.flatnonzero(is_number & is_choice)
    ranges, is_risky = working_ranges(chunk, answers, at[ranged], features[ranged])
    rises = (answers.values > origin)[at[ranged], features[ranged]]
    may_overshoot = np.zeros(len(at), bool)
    may_overshoot[ranged] = np.where(rises, is_risky[1], is_risky[0])
    for i, own_ends in zip(ranged.tolist(), ranges.T, strict=True):
        is_action = features[i] >= story.origin.shape[1]
        find = _range_of_action if is_action else _range_of_column
        ends[:, i], working[i] = find(chunk, answers[[at[i]]], features[i], own_ends)
    low, high = ends
    columns = {
        "position": chunk.table.positions[answers.sources[at]],
        "rank": rank_within(answers.sources)[at],
        "feature": features,
        "role": pd.Series(role, dtype=object),
        "probability_without": probability,
        "low": low,
        "high": high,
        "working": pd.Series(working, dtype=object),
        "may_overshoot": may_overshoot,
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


def _story_with(chunk: Chunk, answer: Candidates, choice: int, values: np.ndarray) -> Story:
    plans = np.repeat(answer.values, len(values), axis=0)
    plans[:, choice] = values
    return chunk.rules.play(chunk.rules.amounts(plans), answer.sources.repeat(len(plans)))


def _range_of_column(
    chunk: Chunk, answer: Candidates, j: int, ends: np.ndarray
) -> tuple[np.ndarray, Working]:
    """The final values at the `ends` of the person's own change, and those ends themselves."""
    # What replaces a value need not move the two ends of a range alike.
    tried = answer.values[[0, 0], j] if chunk.rules.facts[j].is_replaced else ends
    return _story_with(chunk, answer, j, tried).final[:, j], {None: tuple(ends.tolist())}


def _range_of_action(
    chunk: Chunk, answer: Candidates, choice: int, ends: np.ndarray
) -> tuple[np.ndarray, Working]:
    """The amounts between two places, and what they make of each column that the action shifts.

    A column that an earlier step moves too is left out, as the ranges would not hold together.
    """
    story = _story_with(chunk, answer, choice, np.arange(max(ends[0], 1), ends[1] + 1))
    working: Working = {None: tuple(story.plans[:, choice].tolist())}
    before, after = story.around_step(choice)
    for definition in chunk.rules.definitions:
        j = definition.feature
        is_shifted = definition.action == choice and definition.way is Way.ADD
        if is_shifted and not changed_cells(before[:, j], story.origin[:, j]).any():
            working[chunk.rules.features[j].columns[0]] = tuple(np.unique(after[:, j]).tolist())
    lowest = story.plans[0, choice] if ends[0] else 0.0
    return np.array([lowest, story.plans[-1, choice]]), working


def _without_each(
    chunk: Chunk,
    answers: Candidates,
    outcomes: np.ndarray,
    features: np.ndarray,
    is_choice: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Undo `features[i]` in answer `i`. Returns the change's role, and the probability then."""
    sources = answers.sources
    each = np.arange(len(sources))
    was = chunk.rules.limits.origin[sources, features]
    actions = answers.values.copy()
    actions[each, features] = was
    without, feasible = chunk.rules.complete(actions, sources)
    without[each[~is_choice], features[~is_choice]] = was[~is_choice]

    verdict = chunk.verify(chunk.table.build(without, sources), sources)
    reasons = {
        "follows": ~is_choice,
        "decision": ~verdict.valid,
        "rule": ~feasible,
        "invariant": (chunk.unusual(without, sources) > chunk.unusual(outcomes, sources)).any(1),
        "plausibility": chunk.inliers(outcomes, sources) & ~chunk.inliers(without, sources),
        None: np.ones(len(sources), bool),
    }
    first = np.argmax(list(reasons.values()), axis=0)
    return np.array(list(reasons), object)[first], verdict.probability
