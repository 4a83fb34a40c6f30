"""Turn the story of each answer into the steps that are told, in the order in which they happen."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._core.features import changed_cells
from .._explaining.task import Task
from .._problem.definitions import Stage
from .._problem.story import Story
from .._tables.schema import Schema
from .record import Answer, Stops, Taken


class Telling:
    """`sources` are the rows of the task that the `answers` change, and `frame` is the result."""

    def __init__(
        self,
        task: Task,
        answers: list[Answer],
        sources: np.ndarray,
        frame: pd.DataFrame,
        annotations: pd.DataFrame | None = None,
    ) -> None:
        self._task = task
        self._schema = task.table.schema
        self._answers = answers
        self._sources = sources
        self._frame = frame
        self._notes: dict[Any, dict[str, Any]] = {}
        if annotations is not None:
            by_line = annotations.set_index(["position", "rank", "feature"])
            self._notes = by_line[["role", "working"]].to_dict("index")

    def stops(self, story: Story) -> dict[Answer, dict[Any, Stops]]:
        """By answer and column, in the order of the definitions, where each defined cell stops."""
        names = self._task.query.columns.tolist()
        rows = [story.origin, story.own, *(story.after(stage) for stage in Stage)]
        last_moved = reversed(dict.fromkeys(move.definition.feature for move in story.moves[::-1]))
        stops: dict[Answer, dict[Any, Stops]] = {}
        for j in last_moved:
            if self._schema.features[j].kind == "group":  # only one thing can happen to it
                continue
            name = names[self._schema.features[j].columns[0]]
            cells = np.column_stack([stage[:, j] for stage in rows])
            has_moved = changed_cells(cells[:, 1:], cells[:, :-1])
            for at in np.flatnonzero(has_moved[:, 1:].any(1)).tolist():
                own, stepped, later, final = (
                    _value(self._schema, j, cell) if moved else None
                    for cell, moved in zip(cells[at, 1:], has_moved[at], strict=True)
                )
                working = self._notes.get((*self._answers[at], j), {}).get("working", {})
                own_range = working.get(None, (np.nan, np.nan))
                stops.setdefault(self._answers[at], {})[name] = Stops(
                    own, stepped, later, final, own_range
                )
        return stops

    def actions(self, story: Story, costs: np.ndarray) -> dict[Answer, list[Taken]]:
        """By answer, the actions that it takes. `costs` are by answer and choice."""
        places = dict.fromkeys(move.definition.action for move in story.moves)
        taken: dict[Answer, list[Taken]] = {}
        if not story.amounts.any():
            return taken
        first = self._task.table.frame.take(self._sources).to_numpy(object)
        last = self._frame.to_numpy(object)
        is_stepped = changed_cells(story.after(Stage.STEP), story.own)
        for k in (k for k in places if k is not None):
            action = self._task.request.rules.actions[k - story.origin.shape[1]]._only_words()
            steps = [move.definition for move in story.moves if move.definition.action == k]
            own = [step.feature for step in steps]
            used = {j for step in steps for j in (step.feature, *step.reads_known) if j != k}
            names = self._task.query.columns
            uses = [names[c] for j in used for c in self._schema.features[j].columns]
            before, after = story.around_step(k)
            for at in np.flatnonzero(story.plans[:, k]).tolist():
                # A sentence gives any other column as it will be in the end, such as a new payment.
                moved = [*own, *np.flatnonzero(is_stepped[at]).tolist()]
                rows = (
                    self._row(first[at], story.origin[at], before[at], moved),
                    self._row(last[at], story.final[at], after[at], moved),
                )
                answer = self._answers[at]
                line = Taken(
                    answer=answer,
                    name=action.name,
                    amount=float(story.plans[at, k]),
                    cost=float(costs[at, k]),
                    action=action,
                    rows=rows,
                    uses=uses,
                    **self._notes.get((*answer, k), {}),
                )
                taken.setdefault(answer, []).append(line)
        return taken

    def _row(
        self, row: np.ndarray, cells: np.ndarray, wanted: np.ndarray, features: list[int]
    ) -> np.ndarray:
        """A `row` of the user's values, which are `cells`, with some features as `wanted`."""
        row = row.copy()
        for j in (j for j in features if changed_cells(wanted[j], cells[j])):
            feature = self._schema.features[j]
            for member, c in enumerate(feature.columns):
                is_group = feature.kind == "group"
                row[c] = (
                    int(wanted[j] == member) if is_group else _value(self._schema, j, wanted[j])
                )
        return row


def _value(schema: Schema, j: int, cell: float) -> Any:
    feature = schema.features[j]
    if not feature.is_number:
        return feature.levels[int(cell)] if cell >= 0 else None
    is_integer = schema.storage(j).kind != "f" and cell.is_integer()
    return int(cell) if is_integer else float(cell)
