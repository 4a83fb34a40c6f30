"""Give each row its cheapest action that passes verification."""

from __future__ import annotations

import numpy as np

from ..._core.arrays import Candidates
from ..._explaining.outcome import Outcome, joined
from ..._explaining.task import Task
from ..._explaining.verification import finished, verify_plans
from .actions import Action, Taker

NO_ACTION = -1
_CHUNK_ROWS = 4000


def assign(task: Task, actions: list[Action]) -> tuple[Outcome, np.ndarray]:
    """The answers, and each row's action."""
    starts = range(0, max(len(task.table), 1), _CHUNK_ROWS)
    chunks = (task.bind(slice(start, start + _CHUNK_ROWS)) for start in starts)
    parts = [_assign_chunk(task, Taker(task.fitted, chunk), actions) for chunk in chunks]
    return joined([outcome for outcome, _ in parts]), np.concatenate([taken for _, taken in parts])


def _assign_chunk(task: Task, taker: Taker, actions: list[Action]) -> tuple[Outcome, np.ndarray]:
    chunk = taker.chunk
    actions = actions or [()]  # nobody can take this one
    objectives = taker.objectives(actions, np.full(len(taker.rows), np.inf))
    values = np.array([taker.taken(action)[0] for action in actions])
    assignment = np.full(len(chunk.table), NO_ACTION)
    outcome = None
    # A row that verification refuses goes on to its next action.
    while outcome is None or np.isfinite(objectives).any():
        at = np.flatnonzero(np.isfinite(objectives).any(0))
        best = objectives[:, at].argmin(0)
        rows = taker.rows[at]
        latest = verify_plans(task.fitted, task.request, chunk, Candidates(rows, values[best, at]))
        outcome = latest if outcome is None else outcome.updated(latest, rows)
        passed = latest.status[rows] == "found"
        assignment[rows[passed]] = best[passed]
        objectives[best, at] = np.inf
        objectives[:, at[passed]] = np.inf
    return finished(task.request, chunk, outcome), assignment
