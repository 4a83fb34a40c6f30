"""Explain rows, a chunk at a time: propose, solve, then verify the frame that is returned."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .._core.arrays import Candidates
from .._core.features import changed_cells
from .._tables.table import Table
from ..nn._proposer import N_DRAWING_ROUNDS
from .annotation import annotate
from .chunk import Chunk, WrongPresumptionError
from .request import FittedState, Request
from .solving import Results
from .verification import Measures, Verified, inferred, joined_measures
from .workers import run_parts

_CHUNK_CELLS = 16_000_000  # rows x features x candidates
_MOST_CHUNK_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """Frames are in the dtypes of the search, and positions count from the query's first row."""

    status: np.ndarray
    answers: pd.DataFrame
    measures: Measures
    closest: pd.DataFrame
    actions: np.ndarray  # the person's own part in each answer, as a candidate matrix
    cell_costs: np.ndarray  # of the same shape
    model_rows: np.ndarray  # by row
    annotations: pd.DataFrame | None

    @cached_property
    def details(self) -> pd.DataFrame:
        """Made only if wanted: `transform` has no use for it."""
        columns = {name: inferred(column) for name, column in self.measures.items()}
        return pd.DataFrame(columns, self.answers.index)


@dataclass(frozen=True)
class Engine:
    """It holds no rows, so a worker needs only this and its own chunk."""

    fitted: FittedState
    request: Request

    def run(self, table: Table) -> Outcome:
        settings = self.request.settings
        size = self.chunk_size
        parts = (table.take(slice(start, start + size)) for start in range(0, len(table), size))
        results: Iterable[Outcome] = map(self.explain_chunk, [table])
        if len(table) > size:
            results = run_parts(self.explain_chunk, parts, settings.n_jobs)
        if not settings.verbose:
            return joined(list(results))
        outcomes = []
        with tqdm(total=len(table), desc="Explaining", unit="row") as bar:
            for outcome in results:
                outcomes.append(outcome)
                bar.update(len(outcome.status))
        return joined(outcomes)

    @property
    def chunk_size(self) -> int:
        n_candidates = self.request.first_budget * self.request.settings.n_options
        if not self.request.settings.refine:
            n_candidates = max(n_candidates, N_DRAWING_ROUNDS * self.fitted.n_proposals)
        size = _CHUNK_CELLS // (len(self.fitted.schema.features) * n_candidates)
        return int(np.clip(size, 1, _MOST_CHUNK_ROWS))

    def bind(self, table: Table) -> Chunk:
        return Chunk(self.fitted, self.request, table)

    def explain_chunk(self, table: Table) -> Outcome:
        try:
            return _explain(Chunk(self.fitted, self.request, table, presumes=True))
        except WrongPresumptionError:
            return _explain(self.bind(table))


def _explain(chunk: Chunk) -> Outcome:
    chunk.rules.refuse_positions()
    results = Results(chunk)
    results.solve_all()
    return outcome_of(chunk, results.merged(), results.impossible, results.closest)


def outcome_of(
    chunk: Chunk, found: Verified, impossible: np.ndarray, nearest: np.ndarray
) -> Outcome:
    """`impossible` and `nearest`, the actions that came closest, are by row."""
    table = chunk.table
    actions = found.actions
    status = np.full(len(table), "not_found", object)
    status[impossible & chunk.fitted.model.profile.repeatable] = "impossible"
    status[actions.sources] = "found"
    status[~chunk.needs_change] = "already_target"
    missed = np.flatnonzero(chunk.needs_change & (status != "found"))
    closest = table.frame.iloc[:0]
    if len(missed):
        closest = table.build(chunk.rules.outcomes(nearest[missed], missed)[0], missed)
    measures = found.measures
    if chunk.fitted.retrained is not None and chunk.request.settings.reports_survival:
        measures = measures | {"survival": chunk.survival(found.answers, actions.sources)}
    return Outcome(
        status=status,
        answers=found.answers,
        measures=measures,
        closest=closest.set_axis(pd.Index(table.positions[missed], name="position")),
        actions=actions.values,
        cell_costs=_cell_costs(chunk, actions),
        model_rows=chunk.budget.total,
        annotations=annotate(chunk, actions) if chunk.request.settings.annotate else None,
    )


def _cell_costs(chunk: Chunk, actions: Candidates) -> np.ndarray:
    at, features = np.nonzero(changed_cells(actions.values, chunk.table.origin[actions.sources]))
    prices = chunk.cost.of_cells(actions.sources[at], features, actions.values[at, features])
    costs = np.zeros(actions.values.shape)
    costs[at, features] = prices
    return costs


def joined(parts: list[Outcome]) -> Outcome:
    """`parts` are in the order of their rows."""
    answered = [part for part in parts if len(part.answers)] or parts[:1]
    annotations = [part.annotations for part in parts if part.annotations is not None]
    return Outcome(
        status=np.concatenate([part.status for part in parts]),
        answers=_stacked([part.answers for part in parts]),
        measures=joined_measures([part.measures for part in answered]),
        closest=_stacked([part.closest for part in parts]),
        model_rows=np.concatenate([part.model_rows for part in parts]),
        actions=np.concatenate([part.actions for part in parts]),
        cell_costs=np.concatenate([part.cell_costs for part in parts]),
        annotations=pd.concat(annotations) if annotations else None,
    )


def _stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    # An empty frame may have other dtypes, which would spread to the rest.
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    return filled[0] if len(filled) == 1 else pd.concat(filled)
