"""Read a stored JSON reply of any release, so that `check` can follow its options again."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import Feature
from .._explaining.judging import Trial
from .._explaining.outcome import answer_index
from .._explaining.task import Task
from .._messages import brief, brief_error, unknown
from .._version import __version__
from .as_json import JSON_VERSION, plain

_TOLERANCE = 1e-6  # relative; the rows may since have been stored in another width of float
_OTHER_ROWS = "Pass the rows that were explained, in the same order."


def is_reply(changes: Any) -> bool:
    """Whether this is JSON text, or the dict that a database or a web client has made of it."""
    rows = changes.get("rows") if isinstance(changes, dict) else None
    is_parsed = isinstance(rows, list) and all(isinstance(row, dict) for row in rows)
    return is_parsed or isinstance(changes, str | bytes)


def read_reply(reply: str | bytes | dict[str, Any]) -> dict[str, Any]:
    with reading_a_reply():
        document = reply if isinstance(reply, dict) else json.loads(reply)
        _require_known_release(document)
        return document | {"rows": list(document["rows"])}


def trial_of_reply(task: Task, reply: dict[str, Any]) -> Trial:
    """What the person was told to do is read from the reply. What follows is worked out anew."""
    with reading_a_reply():
        _require_same_labels(task.query.index, [row["label"] for row in reply["rows"]])
        return _trial(task, reply["rows"])


@contextmanager
def reading_a_reply() -> Iterator[None]:
    try:
        yield
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"changes is not what to_json wrote ({brief_error(error)}). Pass that text "
            "itself, and not the name of a file."
        ) from None


def require_n_rows(reply: dict[str, Any], n_rows: int) -> None:
    if len(reply["rows"]) != n_rows:
        raise ValueError(
            f"The JSON is for {len(reply['rows'])} rows, and X has {n_rows}. {_OTHER_ROWS}"
        )


def _require_known_release(document: dict[str, Any]) -> None:
    written, ours = (
        [int(part) for part in re.findall(r"\d+", version)[:2]]
        for version in (document.get("package_version", ""), __version__)
    )
    if document["version"] > JSON_VERSION or written > ours:
        raise ValueError(
            f"The JSON was written by a later release than this one, {__version__}. "
            "Upgrade sklearn_fcx."
        )


def _require_same_labels(index: pd.Index, labels: list[Any]) -> None:
    """Labels that only count from 0 say nothing, as rows are often stored without their index."""
    own = list(map(plain, index))
    if own != labels and list(range(len(own))) not in (own, labels):
        ours, theirs = next(pair for pair in zip(own, labels, strict=True) if pair[0] != pair[1])
        raise ValueError(
            f"The JSON is for other rows: it has {brief(theirs)} where X has {brief(ours)}. "
            f"{_OTHER_ROWS}"
        )


def _trial(task: Task, rows: list[dict[str, Any]]) -> Trial:
    table = task.table
    action_names = task.request.rules.facts.action_names
    columns = {json.dumps(plain(name)): c for c, name in enumerate(task.query.columns)}
    cells = table.frame.to_numpy(object)
    options = [(at, option) for at, row in enumerate(rows) for option in row["counterfactuals"]]
    sources = np.array([at for at, _ in options], int)
    own = table.origin[sources]
    amounts = np.zeros((len(options), len(action_names)))
    withdrawn: dict[str, np.ndarray] = {}
    for line, (at, option) in enumerate(options):
        taken = {
            each["action"]: each["amount"]
            for each in option.get("actions", [])
            if json.dumps(each["action"]) not in columns
        }
        gone = taken.keys() - set(action_names)
        for name in gone:
            withdrawn.setdefault(name, np.zeros(len(options), bool))[line] = True
        amounts[line] = [0 if gone else taken.get(name, 0) for name in action_names]
        for change in option["changes"]:
            c = columns.get(json.dumps(change["feature"]))
            if c is None:
                raise unknown("column", change["feature"], task.query.columns, "The JSON")
            _require_same_cell(cells[at, c], change, at)
            if gone or not change.get("derived"):
                value = change["after"] if gone else change.get("action", change["after"])
                j = table.schema.locate(table.schema.columns[c], "The JSON")
                own[line, j] = _cell(table.schema.features[j], c, value, own[line, j])

    ranks = np.array([option["rank"] for _, option in options], int)
    trial = Trial(task, table.build(own, sources), answer_index(sources, ranks))
    trial.withdrawn = withdrawn
    # A reply that was found without actions may still be within those of today.
    trial.follow(amounts if any("actions" in option for _, option in options) else None)
    return trial


def _require_same_cell(cell: Any, change: dict[str, Any], position: int) -> None:
    ours, theirs = plain(cell), change["before"]
    are_numbers = all(isinstance(value, int | float) for value in (ours, theirs))
    if ours != theirs and not (are_numbers and np.isclose(ours, theirs, _TOLERANCE, 0)):
        raise ValueError(
            f"The JSON is for other rows: at position {position} it has {change['feature']!r} at "
            f"{brief(theirs)}, and X has {brief(ours)}. {_OTHER_ROWS}"
        )


def _cell(feature: Feature, c: int, value: Any, so_far: float) -> float:
    """A stored value of the column `c` as a cell of its feature."""
    if feature.is_number:
        return float(value)
    if feature.kind == "group":
        member = feature.columns.index(c)
        if value:
            return member
        all_off = len(feature.columns)  # another column may yet come on
        return all_off if so_far == member else so_far
    seen = list(map(plain, feature.seen_levels))
    if value not in seen:
        raise unknown("level", value, seen, "The JSON")
    return list(map(plain, feature.levels)).index(value)
