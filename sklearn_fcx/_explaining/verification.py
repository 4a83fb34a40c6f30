"""The last step: ask the model and every rule about the very frame that the user will get."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._core.arrays import Candidates, first_within
from .._core.features import changed_cells
from .._problem.definitions import Stage
from .._solvers.problem import Answers, Solution
from .._tables.table import read_matrix
from .annotation import annotate
from .chunk import Chunk
from .outcome import Outcome
from .request import FittedState, Request


def verify(fitted: FittedState, request: Request, chunk: Chunk, solution: Solution) -> Outcome:
    """Keep the answers that pass, and measure them as they are returned."""
    table = chunk.table
    found = solution.answers
    sources = found.sources
    rules = chunk.rules
    plans = found.values
    frame = table.build(rules.outcomes(plans, sources), sources)
    outcomes = read_matrix(table.schema, frame)
    verdict = chunk.verify(frame, sources)
    story = rules.play(rules.amounts(plans), sources)
    kept = verdict.valid & rules.confirms(outcomes, plans, story, sources)
    kept &= chunk.is_tolerant(plans, sources)
    kept &= changed_cells(outcomes, table.origin[sources]).any(1)
    # Options are chosen around the best answer, so they fall with it.
    kept &= ~np.isin(sources, sources[~kept & first_within(sources)])

    cost, n_changes = chunk.rules.cost.measure(plans, sources)
    lower_bound = np.minimum(found.lower_bound, cost + request.change_cost * n_changes)
    was_heeded = request.plausibility is not None
    is_inlier = found.plausible if was_heeded else chunk.inliers(outcomes, sources)
    is_coherent = ~chunk.unusual(outcomes, sources).any(1)
    models = [fitted.model]
    if fitted.retrained is not None and (request.robustness or request.min_survival):
        models += fitted.retrained.models
    can_prove = all(model.profile.repeatable for model in models)
    measures = {
        "cost": cost,
        "n_changes": n_changes,
        "prediction": verdict.prediction,
        "probability": verdict.probability,
        "probability_before": chunk.before.probability[sources],
        "plausible": is_inlier & is_coherent,
        "optimal": found.optimal & can_prove & (is_coherent | (not was_heeded)),
        "prediction_before": chunk.before.prediction[sources],
        "lower_bound": np.where(can_prove, lower_bound, np.nan),
        "survival": np.full(len(sources), np.nan),  # `finished` measures it
    }

    status = np.full(len(table), "not_found", object)
    status[solution.impossible & can_prove] = "impossible"
    status[sources[kept]] = "found"
    status[~chunk.needs_change] = "already_target"
    outcome = Outcome(
        status=status,
        aims=chunk.aims,
        closest=rules.outcomes(solution.closest, np.arange(len(table))),
        model_rows=chunk.budget.total,
        answers=frame,
        values=outcomes,
        cells=Candidates(sources, story.after(Stage.STEP)),
        plans=plans,
        measures=measures,
        cell_costs=chunk.rules.cost.by_cell(plans, sources),
    )
    return outcome if kept.all() else outcome.take(np.flatnonzero(kept))


def verify_plans(fitted: FittedState, request: Request, chunk: Chunk, plans: Candidates) -> Outcome:
    """Verify plans that no solver has judged. They must be sorted by source, and then by rank."""
    rules = chunk.rules
    sources = plans.sources
    plausible = np.zeros(len(plans), bool)
    if request.plausibility is not None and len(plans):  # otherwise `verify` measures it
        plausible = chunk.inliers(rules.outcomes(plans.values, sources), sources)
    unknown = np.full(len(plans), np.nan)
    answers = Answers(
        sources, plans.values, unknown, plausible, np.zeros(len(plans), bool), unknown
    )
    solution = Solution(answers, np.zeros(len(chunk.table), bool), rules.limits.origin)
    return verify(fitted, request, chunk, solution)


def finished(
    request: Request, chunk: Chunk, outcome: Outcome, unbound: Candidates | None = None
) -> Outcome:
    """Add survival and annotations. They take more model calls, so they are measured last."""
    if request.reports_survival or request.min_survival:
        survival = chunk.survival(outcome.answers, outcome.cells.sources)
        outcome = replace(outcome, measures=outcome.measures | {"survival": survival})
        # The search may have used their readings, so the retrained models have the last word too.
        outcome = outcome.unproved(survival < (request.robustness or 0))
        if (is_under := survival < chunk.min_survival).any():
            outcome = outcome.without(is_under)
    if request.annotate:
        outcome = replace(outcome, annotations=annotate(chunk, outcome.planned, unbound))
    return outcome
