"""Explain rows, a chunk at a time: propose, search, then verify the frame that is returned."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .._core.cost import Cost
from .._core.density import USUAL_QUANTILE, Density, Plausibility
from .._core.features import changed_cells
from .._models.asking import Model
from .._models.goals import Goal, Oracle
from .._solvers import Answers, Problem, Solution, solve
from .._tables.schema import Schema
from .._tables.table import Table, read_matrix
from ..constraints._bound_rules import BoundRules
from ..constraints._ruleset import RuleSet
from .proposals import Generator
from .workers import run_parts

_CHUNK_CELLS = 16_000_000  # rows x features x budget
_MOST_CHUNK_ROWS = 1000
_MOST_ACCEPTED = 1000


@dataclass(frozen=True)
class Knowledge:
    """All that `fit` learned and that explaining needs."""

    schema: Schema
    blackbox: Model
    generator: Generator
    density: Density
    reference_scores: np.ndarray  # the model's, for the first rows of `density`
    combinations: np.ndarray
    seed: int


@dataclass(frozen=True)
class Request:
    goal: Goal
    rules: RuleSet
    weights: np.ndarray
    change_cost: float
    plausibility: float | None
    n_options: int
    refine: bool
    budget: int
    budget_per_further_option: int


@dataclass(frozen=True)
class Outcome:
    """Frames are in the training dtypes, and positions count from the first row of the query."""

    status: np.ndarray
    answers: pd.DataFrame
    details: pd.DataFrame
    closest: pd.DataFrame


@dataclass(frozen=True)
class Engine:
    knowledge: Knowledge
    request: Request

    def run(self, frame: pd.DataFrame, n_jobs: int | None, verbose: int) -> Outcome:
        cells = len(self.knowledge.schema.features) * self.request.budget * self.request.n_options
        size = int(np.clip(_CHUNK_CELLS // cells, 1, _MOST_CHUNK_ROWS))
        starts = range(0, max(len(frame), 1), size)
        chunks = ((frame.iloc[s : s + size], s) for s in starts)
        parts = []
        with tqdm(total=len(frame), desc="Explaining", unit="row", disable=not verbose) as bar:
            results = (
                run_parts(self._explain, chunks, n_jobs)
                if len(starts) > 1
                else map(self._explain, chunks)
            )
            for part in results:
                parts.append(part)
                bar.update(len(part.status))
        frames = (
            _stack([getattr(p, name) for p in parts]) for name in ("answers", "details", "closest")
        )
        return Outcome(np.concatenate([part.status for part in parts]), *frames)

    def _explain(self, chunk: tuple[pd.DataFrame, int]) -> Outcome:
        return _explain_chunk(self, *chunk)

    def cost(self, table: Table) -> Cost:
        request, features = self.request, self.knowledge.schema.features
        return Cost(
            features, table.origin, request.weights, request.rules.counts, request.change_cost
        )

    def plausibility(self, table: Table) -> Plausibility:
        quantile = self.request.plausibility or USUAL_QUANTILE
        return Plausibility(self.knowledge.density, quantile, table.origin)


def _stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([frame for frame in frames if len(frame)] or frames[:1])


def _explain_chunk(engine: Engine, frame: pd.DataFrame, start: int) -> Outcome:
    knowledge, request = engine.knowledge, engine.request
    table = Table(knowledge.schema, frame)
    oracle = Oracle(knowledge.blackbox, request.goal, table)
    rules = BoundRules(request.rules, table)
    rules.refuse_positions()
    plausible = engine.plausibility(table)
    problem = Problem(
        knowledge.schema.features,
        rules,
        engine.cost(table),
        oracle,
        oracle.before.margin,
        oracle.wanted,
        partial(_accepted, knowledge, oracle),
        None if request.plausibility is None else plausible.excess,
        request.budget,
        knowledge.seed,
    )
    rows = np.flatnonzero(~oracle.already)

    def attempt(rows: np.ndarray) -> tuple[Solution, pd.DataFrame, pd.DataFrame]:
        draws, _ = knowledge.generator.propose(table.origin[rows], oracle.wanted[rows])
        sources = np.repeat(rows, len(knowledge.generator.noise))
        extra = request.budget_per_further_option
        solution = solve(problem, draws, sources, rows, request.n_options, request.refine, extra)
        return solution, *_verified(problem, oracle, rules, solution.answers, plausible, start)

    solution, answers, details = attempt(rows)
    impossible = solution.impossible
    refused = np.setdiff1d(solution.answers.rows, details.index.get_level_values(0) - start)
    refused = refused[oracle.spent[refused] + 2 * oracle.verify_price <= request.budget]
    if len(refused) and not oracle.is_decisive:
        # The scores misled the search here, so try again and let `predict` judge every step.
        oracle.always_ask_predict()
        second, more_answers, more_details = attempt(refused)
        answers = _stack([answers, more_answers]).sort_index()
        details = _stack([details, more_details]).sort_index()
        impossible = impossible | second.impossible
    can_prove = knowledge.blackbox.profile.repeatable
    details["optimal"] &= can_prove
    status = np.where(impossible & can_prove, "impossible", "not_found").astype(object)
    status[details.index.get_level_values(0) - start] = "found"
    status[oracle.already] = "already_target"
    missed = rows[status[rows] != "found"]
    closest = table.build(solution.closest[missed], missed)
    return Outcome(
        status, answers, details, closest.set_axis(pd.Index(missed + start, name="position"))
    )


def _accepted(knowledge: Knowledge, oracle: Oracle, wanted: int) -> np.ndarray:
    """Training rows that reach the target or, if there are none, come nearest to it."""
    margins = oracle.margins_of(knowledge.reference_scores, wanted)
    density, chosen = knowledge.density, np.flatnonzero(margins > 0)
    if not len(chosen):
        chosen = np.argsort(-margins, kind="stable")[:20]
    outlier = density.factors[chosen] > density.limit(USUAL_QUANTILE)
    return density.values[chosen[np.argsort(outlier, kind="stable")][:_MOST_ACCEPTED]]


def _verified(
    problem: Problem,
    oracle: Oracle,
    rules: BoundRules,
    found: Answers,
    plausible: Plausibility,
    start: int,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Ask the model and every rule about the very frames that the user will get."""
    frame = oracle.table.build(found.values, found.rows)
    values = read_matrix(oracle.table.schema, frame)
    verdict = oracle.verify(frame.copy(), found.rows)
    kept = verdict.valid & rules.check(values, found.rows)
    kept &= changed_cells(values, problem.origin[found.rows]).any(1)
    cost, n_changes = problem.cost.measure(values, found.rows)
    details: dict[str, Any] = {
        "cost": cost,
        "n_changes": n_changes,
        "prediction": pd.Series(verdict.prediction).infer_objects(),
        "probability": verdict.probability,
        "probability_before": oracle.before.probability[found.rows],
        "plausible": found.plausible if problem.excess else plausible(values, found.rows),
        "optimal": found.optimal,
    }
    rows = found.rows[kept]
    rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
    index = pd.MultiIndex.from_arrays([rows + start, rank], names=["position", "rank"])
    return frame[kept].set_axis(index), pd.DataFrame(details)[kept].set_axis(index)
