"""The actions of each answer, with their sentences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._explaining.outcome import Outcome
from .._explaining.task import Task
from .._messages import brief_error
from ..constraints import Action
from ..constraints._action_text import pieces_of
from .record import Taken
from .values import shown
from .wording import Field


def taken_by_answer(task: Task, outcome: Outcome) -> dict[tuple[int, int], list[Taken]]:
    schema = task.table.schema
    n_features = len(schema.features)
    actions = task.request.rules.actions
    if not actions:
        return {}
    notes = {}
    if outcome.annotations is not None:
        by_line = outcome.annotations.set_index(["position", "rank", "feature"])
        notes = by_line[["role", "low", "high"]].to_dict("index")
    answers = outcome.index.tolist()
    before = task.table.frame.to_numpy(object)
    after = outcome.answers.to_numpy(object)
    taken: dict[tuple[int, int], list[Taken]] = {}
    for at, k in zip(*np.nonzero(outcome.plans[:, n_features:]), strict=True):
        j = n_features + k
        action = actions[k]
        amount = float(action._choices[int(outcome.plans[at, j])])
        position, rank = answers[at]
        text = sentence(action, amount, schema.columns, (before[position], after[at]))
        cost = float(outcome.cell_costs[at, j])
        note = notes.get((position, rank, j), {})
        line = Taken(name=action.name, amount=amount, cost=cost, text=text, **note)
        taken.setdefault((position, rank), []).append(line)
    return taken


def sentence(
    action: Action, amount: float, columns: Sequence[Any], rows: tuple[Any, Any] | None = None
) -> str:
    """`rows` are the cells before and after. Without them, a text that needs them gives way."""
    where = f"The text of the action {action.name!r}"
    pieces = pieces_of(action.text or "", columns, where)
    if not pieces or (rows is None and any(piece.column is not None for piece in pieces)):
        return action.name if action.amounts is None else f"{action.name}: {shown(amount)}"
    words = []
    for piece in pieces:
        words.append(piece.words)
        if not piece.has_field:
            continue
        field = _exact(amount)
        if piece.column is not None and rows is not None:
            cell = rows[not piece.is_before][piece.column]
            is_set = columns[piece.column] in (action.sets or {}) and not piece.is_before
            is_to_reach = is_set and isinstance(cell, int | float) and not pd.isna(cell)
            field = _exact(cell) if is_to_reach else Field(cell, shown(cell))
        try:
            words.append(format(field, piece.spec))
        except (ValueError, TypeError) as error:
            raise ValueError(f"{where} cannot be filled: {brief_error(error)}") from None
    return "".join(words)


def _exact(number: float) -> Field:
    """A number that the person must reach, which no format may round."""
    text = shown(number)
    decimals = len(text.partition(".")[2])
    return Field(number if decimals else int(number), text, precision=10.0**-decimals)
