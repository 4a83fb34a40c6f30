"""`min_survival`: keep only the options that enough retrained models accept.

The guides steer the search, and the judges see only the few options that it finds. So their
`survival` still says what a model that nobody has seen will do.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from .._core.arrays import Candidates, best_within, rank_within, true_cells
from .._core.features import changed_cells, same_cells
from .chunk import Chunk
from .outcome import Outcome
from .request import FittedState, Request
from .verification import verify_plans


def above_floor(
    request: Request, chunk: Chunk, outcome: Outcome, is_guided: bool
) -> tuple[Outcome, np.ndarray]:
    """The options that meet the floor, with their survival; and which rows have lost any."""
    sources = outcome.actions.sources
    survival = _survival(chunk, outcome.answers, sources, is_guided)
    is_under = survival < chunk.min_survival
    measured = replace(outcome, measures=outcome.measures | {"survival": survival})
    return measured.without(is_under), np.bincount(sources, is_under, len(chunk.table)) > 0


def _survival(
    chunk: Chunk, frame: pd.DataFrame, sources: np.ndarray, is_guided: bool
) -> np.ndarray:
    """Without `robustness`, `check` asks the guides too, and must not report less than this."""
    survival = chunk.survival(frame, sources)
    if is_guided and chunk.robustness is None:
        survival = np.minimum(survival, chunk.survival(frame, sources, were_guided=True))
    return survival


def without_needless_steps(
    fitted: FittedState, request: Request, chunk: Chunk, outcome: Outcome
) -> Outcome:
    """Drop each step that only the guides asked for, as the option meets the floor without it."""
    rules = chunk.rules
    options = Candidates(outcome.actions.sources, outcome.plans.copy())
    is_plausible = outcome.measures["plausible"] & (request.plausibility is not None)
    is_open = ~outcome.measures["optimal"] & (request.max_evaluations is None) & request.refine
    was_shortened = np.zeros(len(options), bool)
    while is_open.any():
        origin = rules.limits.origin[options.sources]
        is_step = changed_cells(options.values, origin)
        at, choices = true_cells(is_step & (is_open & (is_step.sum(1) > 1))[:, None])
        shorter = options[at]
        shorter.values[np.arange(len(at)), choices] = origin[at, choices]
        outcomes, works = rules.complete(shorter.values, shorter.sources)
        works &= chunk.plausibility(outcomes, shorter.sources) | ~is_plausible[at]
        frame, sources = (
            chunk.table.build(outcomes[works], shorter.sources[works]),
            shorter.sources[works],
        )
        is_enough = chunk.survival(frame, sources) >= max(chunk.min_survival, chunk.robustness or 0)
        works[works] = chunk.verify(frame, sources).valid & is_enough
        at, shorter = at[works], shorter[works]
        best = best_within(at, rules.cost.objective(shorter.values, shorter.sources))
        options.values[at[best]] = shorter.values[best]
        is_open = np.isin(np.arange(len(options)), at)
        was_shortened |= is_open
    rows = np.unique(options.sources[was_shortened])
    if not len(rows):
        return outcome
    options = _distinct(chunk, options[np.isin(options.sources, rows)], request.rules.has_actions)
    verified = verify_plans(fitted, request, chunk, options)
    return outcome.updated(above_floor(request, chunk, verified, is_guided=False)[0], rows)


def _distinct(chunk: Chunk, options: Candidates, keeps_apart: bool) -> Candidates:
    """Each row's options, cheapest first, less those that now only repeat a cheaper one."""
    objective = chunk.rules.cost.objective(options.values, options.sources)
    options = options[best_within(options.sources, objective, np.inf)]
    is_step = changed_cells(options.values, chunk.rules.limits.origin[options.sources])
    is_kept = np.zeros(len(options), bool)
    for at, rank in enumerate(rank_within(options.sources)):
        earlier = at - rank + np.flatnonzero(is_kept[at - rank : at])
        shared = is_step[earlier] & is_step[at]
        is_nested = (shared == is_step[earlier]).all(1) | (shared == is_step[at]).all(1)
        is_same = same_cells(options.values[earlier], options.values[at]).all(1)
        is_kept[at] = not (is_nested if keeps_apart else is_same).any()
    return options[is_kept]
