"""Give each row its cheapest action that passes verification."""

from __future__ import annotations

import numpy as np

from .._explaining.engine import Outcome, joined, outcome_of
from .._explaining.task import Task
from .._explaining.verification import Verified, verify
from .._solvers.problem import Answers
from ._actions import Action, Taker

NO_ACTION = -1
_CHUNK_ROWS = 4000


def assign(task: Task, actions: list[Action]) -> tuple[Outcome, np.ndarray]:
    """The answers, and each row's action."""
    starts = range(0, max(len(task.table), 1), _CHUNK_ROWS)
    tables = (task.table.take(slice(start, start + _CHUNK_ROWS)) for start in starts)
    parts = [_assign_chunk(Taker(task.engine.bind(table)), actions) for table in tables]
    return joined([outcome for outcome, _ in parts]), np.concatenate([taken for _, taken in parts])


def _assign_chunk(taker: Taker, actions: list[Action]) -> tuple[Outcome, np.ndarray]:
    chunk = taker.chunk
    actions = actions or [()]  # nobody can take this one
    objectives = taker.objectives(actions, np.full(len(taker.rows), np.inf))
    values = np.array([taker.taken(action)[0] for action in actions])
    assignment = np.full(len(chunk.table), NO_ACTION)
    parts: list[Verified] = []
    # A row that verification refuses goes on to its next action.
    while not parts or np.isfinite(objectives).any():
        at = np.flatnonzero(np.isfinite(objectives).any(0))
        best = objectives[:, at].argmin(0)
        parts.append(_verified(taker, taker.rows[at], values[best, at], objectives[best, at]))
        passed = np.isin(taker.rows[at], parts[-1].actions.sources)
        assignment[taker.rows[at[passed]]] = best[passed]
        objectives[best, at] = np.inf
        objectives[:, at[passed]] = np.inf
    nothing_proved = np.zeros(len(chunk.table), bool)
    return outcome_of(chunk, Verified.join(parts), nothing_proved, chunk.table.origin), assignment


def _verified(
    taker: Taker, sources: np.ndarray, values: np.ndarray, objective: np.ndarray
) -> Verified:
    chunk = taker.chunk
    plausible = np.zeros(len(sources), bool)
    if chunk.request.settings.plausibility is not None:  # otherwise `verify` measures it
        plausible = chunk.plausibility(chunk.rules.outcomes(values, sources)[0], sources)
    optimal = np.zeros(len(sources), bool)
    unknown = np.full(len(sources), np.nan)
    return verify(chunk, Answers(sources, values, objective, plausible, optimal, unknown))
