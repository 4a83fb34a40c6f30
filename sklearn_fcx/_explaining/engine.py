"""Explain rows, a chunk at a time: propose, solve, then verify the frame that is returned."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from tqdm.auto import tqdm

from .._tables.table import Table
from .chunk import Chunk, Misread
from .outcome import Outcome, joined
from .problems import rows_at_once
from .request import NO_DRAWS, FittedState, Request
from .solving import solve_chunk
from .verification import finished
from .workers import run_parts

_MOST_CHUNK_ROWS = 1000


def explain_table(fitted: FittedState, request: Request, table: Table) -> Outcome:
    if not request.refine and fitted.proposer is None:
        raise ValueError(NO_DRAWS)
    size = _chunk_size(fitted, request)
    # The job holds no rows, so a worker needs only this and its own part.
    job = partial(_explain_chunk, fitted, request)
    results: Iterable[Outcome] = map(job, [table])
    if len(table) > size:
        parts = (table.take(slice(start, start + size)) for start in range(0, len(table), size))
        results = run_parts(job, parts, request.n_jobs)
    if not request.verbose:
        return joined(list(results))
    outcomes = []
    with tqdm(total=len(table), desc="Explaining", unit="row") as bar:
        for outcome in results:
            outcomes.append(outcome)
            bar.update(len(outcome.status))
    return joined(outcomes)


def _chunk_size(fitted: FittedState, request: Request) -> int:
    n_candidates = request.first_budget if request.solver == "search" else request.effort
    n_prices = sum(len(action._choices) for action in request.rules.actions)
    return min(rows_at_once(fitted, request, n_candidates + n_prices), _MOST_CHUNK_ROWS)


def _explain_chunk(fitted: FittedState, request: Request, table: Table) -> Outcome:
    chunk = Chunk(fitted, request, table, defer_model_check=True)
    chunk.rules.refuse_positions()
    try:
        outcome = solve_chunk(fitted, request, chunk)
    except Misread:
        chunk = Chunk(fitted, request, table)
        outcome = solve_chunk(fitted, request, chunk)
    unbound = None
    if request.annotate and request.invariants and request.plausibility is not None:
        without = replace(request, invariants=[], n_options=1)
        unbound = solve_chunk(fitted, without, Chunk(fitted, without, table)).planned
    return finished(request, chunk, outcome, unbound)
