"""`min_survival`: keep only the options that enough retrained models accept.

The guides steer the search, and the judges decide which of its options are kept, and which steps
can be dropped. So `survival` is a little higher than it would be for models that nobody has seen.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from .._core.arrays import (
    best_within,
    fingerprints,
    first_within,
    true_cells,
)
from .._core.features import changed_cells
from .._solvers.options import DiffersFrom, is_part_of
from .._solvers.problem import Answers, Solution
from .chunk import Chunk
from .outcome import Outcome
from .request import FittedState, Request
from .verification import verify


def above_floor(chunk: Chunk, outcome: Outcome, is_guided: bool) -> tuple[Outcome, np.ndarray]:
    """The options that meet the floor, with their survival; and which rows have lost any."""
    sources = outcome.cells.sources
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


def best_options(
    fitted: FittedState, request: Request, chunk: Chunk, outcome: Outcome, found: list[Outcome]
) -> Outcome:
    """Choose each row's options among all that were `found` above the floor, and shorten them."""
    enough = max(chunk.min_survival, chunk.robustness or 0)
    others = [each.take(np.flatnonzero(each.measures["survival"] >= enough)) for each in found]
    pool = Answers.join([_as_answers(each) for each in (outcome, *others)])
    pool = pool[np.unique(fingerprints(pool.values, pool.sources), return_index=True)[1]]
    _drop_needless_steps(request, chunk, pool, enough)
    objective = chunk.rules.cost.objective(pool.values, pool.sources)
    is_outlier = ~pool.plausible & (request.plausibility is not None)
    pool = pool[np.lexsort((objective, is_outlier, ~pool.optimal, pool.sources))]
    limits = chunk.rules.limits
    keeps_apart = request.rules.has_actions
    chosen: list[Answers] = []
    for _ in range(request.n_options):
        pool = pool[DiffersFrom(limits, chosen, keeps_apart)(pool.values, pool.sources)]
        pool = pool[~is_part_of(limits, pool, chosen)] if keeps_apart else pool
        chosen.append(pool[first_within(pool.sources)])
    options = Answers.join(chosen)
    options = options[np.argsort(options.sources, kind="stable")]
    solution = Solution(options, np.zeros(len(chunk.table), bool), limits.origin)
    verified = above_floor(chunk, verify(fitted, request, chunk, solution), is_guided=False)[0]
    return outcome.updated(verified, np.unique(options.sources))


def _as_answers(outcome: Outcome) -> Answers:
    names = ("cost", "plausible", "optimal", "lower_bound")
    return Answers(outcome.cells.sources, outcome.plans, *(outcome.measures[n] for n in names))


def _drop_needless_steps(request: Request, chunk: Chunk, options: Answers, enough: float) -> None:
    """Drop, in place, each step without which an option's survival is still `enough`."""
    rules = chunk.rules
    is_plausible = options.plausible & (request.plausibility is not None)
    is_open = ~options.optimal
    while is_open.any():
        origin = rules.limits.origin[options.sources]
        is_step = changed_cells(options.values, origin)
        may_shrink = is_open & (is_step.sum(1) > (0 if rules.facts.meanwhile else 1))
        at, choices = true_cells(is_step & may_shrink[:, None])
        plans, sources = options.values[at], options.sources[at]
        plans[np.arange(len(at)), choices] = origin[at, choices]
        outcomes, works = rules.complete(plans, sources)
        is_usual = chunk.plausibility(outcomes, sources)
        works &= is_usual | ~is_plausible[at]
        frame = chunk.table.build(outcomes[works], sources[works])
        is_enough = chunk.survival(frame, sources[works]) >= enough
        works[works] = chunk.verify(frame, sources[works]).valid & is_enough
        at, plans = at[works], plans[works]
        best = best_within(at, rules.cost.objective(plans, sources[works]))
        options.values[at[best]] = plans[best]
        options.plausible[at[best]] = is_usual[works][best]
        is_open = np.isin(np.arange(len(options)), at)
