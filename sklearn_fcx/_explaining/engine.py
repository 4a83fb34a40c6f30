"""Explain rows, a chunk at a time: propose, solve, then verify the frame that is returned."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import numpy as np
from tqdm.auto import tqdm

from .._tables.table import Table
from .chunk import Chunk
from .outcome import Outcome, joined
from .request import NO_DRAWS, FittedState, Request
from .solving import solve_chunk
from .verification import finished
from .workers import run_parts

_CHUNK_CELLS = 16_000_000  # rows x features x candidates
_MOST_CHUNK_ROWS = 1000
_DRAWS_PER_ASKED = 8  # with `refine=False`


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
    n_candidates = request.first_budget * request.n_options
    if not request.refine:
        n_candidates = max(n_candidates, _DRAWS_PER_ASKED * fitted.proposer.n_draws)
    size = _CHUNK_CELLS // (len(fitted.schema.features) * n_candidates)
    return int(np.clip(size, 1, _MOST_CHUNK_ROWS))


def _explain_chunk(fitted: FittedState, request: Request, table: Table) -> Outcome:
    chunk = Chunk(fitted, request, table, presumes=True)
    chunk.rules.refuse_positions()
    outcome = solve_chunk(fitted, request, chunk)
    if chunk.was_misread:
        chunk = Chunk(fitted, request, table)
        outcome = solve_chunk(fitted, request, chunk)
    return finished(request, chunk, outcome)
