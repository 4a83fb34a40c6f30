"""The actions of each answer."""

from __future__ import annotations

import numpy as np

from .._explaining.outcome import Outcome
from .._explaining.task import Task
from .record import Taken


def taken_by_answer(task: Task, outcome: Outcome) -> dict[tuple[int, int], list[Taken]]:
    n_features = len(task.table.schema.features)
    actions = task.request.rules.actions
    if not actions:
        return {}
    actions = [action._only_words() for action in actions]
    notes = {}
    if outcome.annotations is not None:
        by_line = outcome.annotations.set_index(["position", "rank", "feature"])
        notes = by_line[["role", "working"]].to_dict("index")
    answers = outcome.index.tolist()
    before = task.table.frame.to_numpy(object)
    after = outcome.answers.to_numpy(object)
    taken: dict[tuple[int, int], list[Taken]] = {}
    for at, k in zip(*np.nonzero(outcome.plans[:, n_features:]), strict=True):
        j = n_features + k
        action = actions[k]
        amount = float(action._choices[int(outcome.plans[at, j])])
        position, rank = answers[at]
        rows = before[position], after[at]
        cost = float(outcome.cell_costs[at, j])
        note = notes.get((position, rank, j), {})
        line = Taken(
            answer=(position, rank),
            name=action.name,
            amount=amount,
            cost=cost,
            action=action,
            rows=rows,
            **note,
        )
        taken.setdefault((position, rank), []).append(line)
    return taken
