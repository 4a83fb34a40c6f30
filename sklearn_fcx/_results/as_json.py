"""An explanation as JSON. The schema is in docs/formats.md."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from .record import Record, annotated_changes
from .tables import action_table

JSON_VERSION = 1


def as_json(explanation: Record) -> str:
    options = _options_by_position(explanation)
    rows = [
        {"position": i, "label": plain(label), "status": status, "counterfactuals": options[i]}
        for i, (label, status) in enumerate(explanation.status.items())
    ]
    closest = explanation.closest
    for row, goal in zip(rows, explanation._context.goals, strict=True):
        row.update(closest=None, condition=str(goal))
    for position, cells in zip(closest.index, closest.to_numpy(object), strict=True):
        rows[position]["closest"] = plain(dict(zip(closest.columns, cells, strict=True)))
    document = {"version": JSON_VERSION, "condition": explanation._context.condition, "rows": rows}
    document |= plain(explanation._context.terms)
    document["call"] = explanation._context.call
    return json.dumps(document, ensure_ascii=False, allow_nan=False)


def _options_by_position(explanation: Record) -> dict[int, list[dict[str, Any]]]:
    changes = _changes_by_answer(explanation)
    options = defaultdict(list)
    details = explanation.details
    for (position, rank), line in zip(details.index, details.to_numpy(object), strict=True):
        facts = dict(zip(details.columns.tolist(), map(plain, line), strict=True))
        options[position].append({"rank": rank, **facts, "changes": changes[position, rank]})
        if explanation._context.actions:
            options[position][-1]["actions"] = []
    if explanation._context.actions:
        for action in action_table(explanation).to_dict("records"):
            option = options[action.pop("position")][action.pop("rank")]
            option["actions"].append(plain(action))
    return options


def _changes_by_answer(explanation: Record) -> dict[tuple[int, int], list[dict[str, Any]]]:
    context = explanation._context
    table = annotated_changes(explanation)
    names = table.columns.tolist()
    # Where something else moves a column too: its value after the person's own change alone.
    own_values = {
        answer: {name: stops.own for name, stops in by_column.items() if stops.own is not None}
        for answer, by_column in context.stops.items()
    }
    changes = defaultdict(list)
    for line, follows in zip(table.to_numpy(object), context.follows.tolist(), strict=True):
        position, rank, feature, before, after, *notes = line
        entry = {"feature": feature, "before": before, "after": after, "derived": follows}
        if feature in own_values.get((position, rank), {}):
            entry["action"] = own_values[position, rank][feature]
        entry.update(zip(names[len(line) - len(notes) :], notes, strict=True))
        changes[position, rank].append({name: plain(value) for name, value in entry.items()})
    for answer, own in own_values.items():
        # A person's own change that something else cancels must still be on record.
        listed = {change.feature for change in explanation._changes.get(answer, [])}
        for feature in (name for name in own if name not in listed):
            cell = explanation.original[feature].iloc[answer[0]]
            entry = {"feature": feature, "before": cell, "after": cell, "derived": False}
            changes[answer].append(plain(entry | {"action": own[feature]}))
    return changes


def plain(value: Any) -> Any:
    """A value as the JSON holds it."""
    if isinstance(value, dict):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return [plain(part) for part in value]
    if pd.isna(value):
        return None
    if isinstance(value, np.floating):
        return plain(float(str(value)))  # a float32 0.1 stays 0.1
    value = value.item() if isinstance(value, np.integer | np.bool_) else value
    native = isinstance(value, bool | int | str) or (
        isinstance(value, float) and math.isfinite(value)
    )
    return value if native else str(value)
