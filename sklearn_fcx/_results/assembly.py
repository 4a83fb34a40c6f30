"""Make an `Explanation` from what the engine found."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._core.features import changed_cells
from .._explaining.engine import Outcome
from .._explaining.task import Task
from .._tables.dtypes import in_dtypes_of
from .._tables.table import read_matrix
from .explanation import Explanation
from .record import Context


def assemble(task: Task, outcome: Outcome) -> Explanation:
    query = task.query
    schema = task.table.schema
    answers = in_dtypes_of(query, schema, outcome.answers)
    return Explanation(
        original=query.copy(),
        status=pd.Series(outcome.status, index=query.index, name="status", dtype=object),
        counterfactuals=answers,
        details=outcome.details,
        changes=_changes(task, outcome.answers, answers),
        closest=in_dtypes_of(query, schema, outcome.closest),
        _context=_context(task),
    )


def _context(task: Task) -> Context:
    features = task.table.schema.features
    request = task.engine.request
    columns = task.query.columns.tolist()
    names = [tuple(columns[c] for c in feature.columns) for feature in features]
    return Context(
        condition=str(request.goal),
        derived=frozenset(names[j][0] for j in np.flatnonzero(request.rules.facts.derived)),
        categories={names[j][0]: f for j, f in enumerate(features) if f.kind == "category"},
        groups=tuple(names[j] for j, f in enumerate(features) if f.kind == "group"),
    )


def _changes(task: Task, searched: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """A line for each changed cell. `answers` are `searched` in the query's dtypes."""
    positions = answers.index.get_level_values("position").to_numpy()
    ranks = answers.index.get_level_values("rank").to_numpy()
    at, columns = np.nonzero(_changed_columns(task, searched, positions))
    before = np.empty(len(at), object)
    after = np.empty(len(at), object)
    for c in np.unique(columns):
        mine = columns == c
        before[mine] = _cells(task.query.iloc[:, c], positions[at[mine]])
        after[mine] = _cells(answers.iloc[:, c], at[mine])
    names = task.query.columns.to_numpy(object)[columns]
    return pd.DataFrame(
        {
            "position": positions[at],
            "rank": ranks[at],
            "feature": pd.Series(names, dtype=object),
            "before": pd.Series(before, dtype=object),
            "after": pd.Series(after, dtype=object),
        }
    )


def _changed_columns(task: Task, searched: pd.DataFrame, positions: np.ndarray) -> np.ndarray:
    schema = task.table.schema
    after = read_matrix(schema, searched)
    before = task.table.origin[positions]
    moved = changed_cells(after, before)
    changed = np.zeros(searched.shape, bool)
    for j, feature in enumerate(schema.features):
        for member, c in enumerate(feature.columns):
            changed[:, c] = moved[:, j]
            if feature.kind == "group":  # only the old level's column and the new one's switch
                changed[:, c] &= (before[:, j] == member) | (after[:, j] == member)
    return changed


def _cells(column: pd.Series, at: np.ndarray) -> np.ndarray:
    """Python objects, except that a float32 stays one, so that it still prints as typed."""
    cells = column.iloc[at].astype(object).to_numpy(copy=True)
    if column.dtype in ("float32", "Float32"):
        cells[:] = [cell if pd.isna(cell) else np.float32(cell) for cell in cells]
    return cells
