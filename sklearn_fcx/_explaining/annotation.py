"""Why each change of an answer is there, and how far a number may stray from it.

Each change is undone in turn, to see what is lost first: the decision, a rule or plausibility. For
the range, values are tried outwards from the answer, and the gap between the last that works and
the first that does not is then tried more finely.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._core.arrays import Candidates, rank_within
from .._core.features import changed_cells
from .chunk import Chunk

_FIRST_TRIES = 200  # each way; a shorter grid is tried in full
_FINER_TRIES = 32
_FINER_ROUNDS = 4
_NUMBERS_AT_ONCE = 200


def annotate(chunk: Chunk, answers: Candidates) -> pd.DataFrame:
    """A line for each feature that an answer changes. `answers` are actions, in rank order."""
    outcomes, _ = chunk.rules.outcomes(answers.values, answers.sources)
    origin = chunk.table.origin[answers.sources]
    at, features = np.nonzero(changed_cells(outcomes, origin))
    is_action = changed_cells(answers.values, origin)[at, features]
    role, probability = _without_each(chunk, answers[at], outcomes[at], features, is_action)

    # With the rest fixed, a consequence can be nothing but what it is.
    is_number = chunk.rules.limits.is_number[features]
    low = np.where(is_number, outcomes[at, features], np.nan)
    high = low.copy()
    ranged = np.flatnonzero(is_number & is_action)
    for part in np.array_split(ranged, 1 + len(ranged) // _NUMBERS_AT_ONCE):
        low[part] = _furthest(chunk, answers[at[part]], features[part], -1)
        high[part] = _furthest(chunk, answers[at[part]], features[part], 1)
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
    """The role of one feature of each answer, and the probability with its change undone."""
    sources = answers.sources
    each = np.arange(len(sources))
    was = chunk.table.origin[sources, features]
    actions = answers.values.copy()
    actions[each, features] = was
    without, feasible = chunk.rules.complete(actions, sources)
    without[each[~is_action], features[~is_action]] = was[~is_action]

    verdict = chunk.verify(chunk.table.build(without, sources), sources)
    turns_outlier = chunk.plausibility(outcomes, sources) & ~chunk.plausibility(without, sources)
    roles = ["follows", "decision", "rule", "plausibility", None]
    reasons = [~is_action, ~verdict.valid, ~feasible, turns_outlier, np.ones(len(sources), bool)]
    return np.array(roles, object)[np.argmax(reasons, axis=0)], verdict.probability


def _furthest(chunk: Chunk, answers: Candidates, features: np.ndarray, sign: int) -> np.ndarray:
    """The final value of each feature at the furthest move that works, with all before it."""
    limits = chunk.rules.limits
    grid = limits.grid
    each = np.arange(len(answers))
    start = grid.index(answers.values[each, features], features)
    ends = (limits.high if sign > 0 else limits.low)[answers.sources, features]

    def moved(at: np.ndarray, steps: np.ndarray) -> Candidates:
        candidates = answers[at]
        cells = grid.value(start[at] + sign * steps, features[at])
        candidates.values[np.arange(len(at)), features[at]] = cells
        return candidates

    # Both count grid steps from the answer.
    works = np.zeros(len(answers))
    fails = np.abs(grid.index(ends, features) - start) + 1
    for n_tries in (_FIRST_TRIES, *[_FINER_TRIES] * _FINER_ROUNDS):
        at, steps = _steps_between(works, fails, n_tries)
        if not len(at):
            break
        failed = ~_works(chunk, moved(at, steps))
        np.minimum.at(fails, at[failed], steps[failed])
        passed = steps < fails[at]
        np.maximum.at(works, at[passed], steps[passed])

    furthest = moved(each, works)
    return chunk.rules.outcomes(furthest.values, furthest.sources)[0][each, features]


def _steps_between(
    works: np.ndarray, fails: np.ndarray, n_tries: int
) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers strictly between the two: all of them, or a spread that is denser near."""
    n_between = fails - works - 1
    counts = np.minimum(n_between, n_tries).astype(int)
    at = np.repeat(np.arange(len(works)), counts)
    turn = rank_within(at) + 1
    skipped = np.floor((n_between - counts)[at] * (turn / counts[at]) ** 2)
    return at, works[at] + turn + skipped


def _works(chunk: Chunk, candidates: Candidates) -> np.ndarray:
    outcomes, works = chunk.rules.complete(candidates.values, candidates.sources)
    sources = candidates.sources[works]
    works[works] = chunk.verify(chunk.table.build(outcomes[works], sources), sources).valid
    return works
