"""The principal reasons for a decision, whether or not anyone can change them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..._core.arrays import rank_within
from ..._explainer import FCXCounterfactualExplainer
from ..._explaining.chunk import Chunk
from ..._explaining.outcome import answer_index
from ..._explaining.task import Task
from ..._messages import brief, check_number
from ..._results.values import is_flag
from ..._tables.selecting import column_names
from .._checks import require_explainer
from .gains import Gain, largest_gains, rows_at_once
from .moves import Moves

_MOST_GIVEN = 1000  # of a reference frame's rows, taken evenly
_COLUMNS = {"reason": object, "value": object, "typical": object, "gain": float, "actionable": bool}


def reasons(
    explainer: FCXCounterfactualExplainer,
    X: Any,
    n_reasons: int = 4,
    *,
    groups: Mapping[Any, Any] | None = None,
    reference: Any = "borderline",
) -> pd.DataFrame:
    """List the features that hold each declined row back the most.

    A feature's cells alone are taken from each reference row in turn, and its gain is the mean rise
    in the model's score. It is listed only if the typical value would help too, and if its gain is
    not tiny beside the largest. This is an aid in writing a notice, and not legal advice.

    Parameters
    ----------
    explainer : FCXCounterfactualExplainer
        Fitted.
    X : DataFrame, array, Series or dict
        The rows.
    n_reasons : int, default=4
        The most reasons for a row.
    groups : dict, default=None
        Lists of features that make one reason, by its name. The other features stand alone.
    reference : "borderline", "all" or DataFrame, default="borderline"
        The 100 accepted training rows nearest the cut-off, 1,000 of all training rows, or up to
        1,000 of your own.

    Returns
    -------
    DataFrame
        For the rows that the model declines, by ``position`` and ``rank``: the ``reason``; the
        row's ``value`` and the reference's ``typical`` one, which for a group are tuples; the
        ``gain``, which is always positive; and whether the rules let it move the helpful way,
        ``actionable``. A row that only a knock-out declines has no line.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXCounterfactualExplainer
    >>> from sklearn_fcx.inspection import reasons
    >>> X = pd.DataFrame({"age": [20, 45, 30, 50, 35], "hours": [10, 20, 30, 40, 50]})
    >>> explainer = FCXCounterfactualExplainer(target=1, max_epochs=0)
    >>> explainer = explainer.fit(X, blackbox=lambda rows: rows["hours"] >= 35)
    >>> reasons(explainer, X.head(1)).values.tolist()
    [['hours', 10, 45.0, 1.0, True]]
    """
    require_explainer(explainer)
    n_reasons = check_number("n_reasons", n_reasons, 1, whole=True)
    task = explainer._task(X, records=True)
    by_reason = features_by_reason(task, groups)
    given = _given_reference(explainer, task, reference)
    table = principal_reasons(task, np.arange(len(task.table)), by_reason, given, n_reasons)
    return table[list(_COLUMNS)]


def principal_reasons(
    task: Task,
    positions: np.ndarray,
    by_reason: dict[Any, list[int]],
    given: np.ndarray | None,
    n_reasons: int,
) -> pd.DataFrame:
    """The table of `reasons` for these rows, with two more columns for a letter.

    `is_fixed` says that no step can move the reason. `faults` has, by feature, 1 if that is too
    high and -1 if it is too low: for the reason's own features, and those that they are worked out
    from.
    """
    lines = []
    names, features = list(by_reason), list(by_reason.values())
    size = rows_at_once(task, given)
    for part in np.split(positions, range(size, len(positions), size)):
        chunk = task.bind(part)
        moves = Moves(chunk.rules)
        gains = list(largest_gains(task, chunk, features, given, n_reasons))
        for gain, faults in zip(gains, _faults(chunk, gains), strict=True):
            evidence = _evidence(chunk, gain, features[gain.reason], moves)
            lines.append((part[gain.row], names[gain.reason], *evidence, faults))
    table = pd.DataFrame(lines, columns=["position", *_COLUMNS, "is_fixed", "faults"], dtype=object)
    table = table.astype({"position": int} | _COLUMNS)
    table = table.sort_values(["position", "gain"], ascending=[True, False], kind="stable")
    positions = table.pop("position").to_numpy()
    return table.set_axis(answer_index(positions, rank_within(positions)))


def features_by_reason(task: Task, groups: Any) -> dict[Any, list[int]]:
    if not isinstance(groups, Mapping | None):
        raise TypeError(f"groups is {brief(groups)}. Give a dict of lists of features.")
    schema = task.table.schema
    by_reason = {}
    for reason, names in (groups or {}).items():
        where = f"groups[{reason!r}]"
        located = [schema.locate(n, where) for n in column_names(names, schema.columns, where)]
        by_reason[reason] = list(dict.fromkeys(located))
    grouped = {j for features in by_reason.values() for j in features}
    alone = {f.name: [j] for j, f in enumerate(schema.features) if j not in grouped}
    for name in alone.keys() & by_reason.keys():
        raise ValueError(f"The group {name!r} is named like a feature outside it. Rename it.")
    return by_reason | alone


def _given_reference(explainer: Any, task: Task, reference: Any) -> np.ndarray | None:
    """The reference rows; None for the borderline ones, which depend on each row's aim."""
    if isinstance(reference, str) and reference in ("borderline", "all"):
        task.fitted.require_rows("Finding reasons", ", or pass a frame as the reference")
        return task.fitted.density.values[:_MOST_GIVEN] if reference == "all" else None
    if isinstance(reference, str) or not hasattr(reference, "__len__") or not len(reference):
        raise ValueError(
            f"reference is {brief(reference)}. Give 'borderline', 'all', or a frame with some rows."
        )
    rows = explainer._task(reference, records=True).table.origin
    return rows[np.unique(np.linspace(0, len(rows) - 1, _MOST_GIVEN).astype(int))]


def _evidence(
    chunk: Chunk, gain: Gain, among: list[int], moves: Moves
) -> tuple[Any, Any, float, bool, bool]:
    """The row's value, the typical one, the gain, whether it may move that way, or not at all."""
    row = gain.row
    value = [_shown(chunk, j, chunk.table.origin[row, j], row) for j in among]
    typical = [_as_level(chunk, j, gain.typical[j]) for j in among]
    is_actionable = any(
        moves.can_help(row, j, gain.typical[j], gain.helpful[:, place])
        for place, j in enumerate(among)
    )
    is_fixed = all(moves.is_fixed(row, j) for j in among)
    if len(among) == 1:
        return value[0], typical[0], gain.size, is_actionable, is_fixed
    return tuple(value), tuple(typical), gain.size, is_actionable, is_fixed


def _faults(chunk: Chunk, gains: list[Gain]) -> list[dict[int, float]]:
    """For each gain, by feature: 1 if it is too high, and -1 if it is too low.

    A part of a ratio is too high if more of it would make the ratio worse.
    """
    facts, origin = chunk.rules.facts, chunk.table.origin
    faults = [
        {
            j: float(np.sign(origin[gain.row, j] - gain.typical[j]))
            for j in gain.hurting
            if _is_quantity(chunk, gain.row, j)
        }
        for gain in gains
    ]
    lines = [
        (at, gain.row, j, part)
        for at, gain in enumerate(gains)
        for j in faults[at]
        for part in facts.parts.get(j, ())
        if part not in faults[at] and _is_quantity(chunk, gain.row, part)
    ]
    if lines:
        _, rows, wholes, parts = np.array(lines).T
        each = np.arange(len(lines))
        raised = origin[rows]
        raised[each, parts] += [np.ceil(facts[part].feature.scale) for part in parts]
        rises = chunk.rules.with_consequences(raised, rows)[each, wholes] - origin[rows, wholes]
        for (at, _, j, part), rise in zip(lines, rises.tolist(), strict=True):
            faults[at][part] = faults[at][j] * float(np.sign(rise))
    return [{j: way for j, way in own.items() if abs(way) == 1} for own in faults]


def _is_quantity(chunk: Chunk, row: int, j: int) -> bool:
    feature, cell = chunk.table.schema.features[j], chunk.table.origin[row, j]
    return feature.is_number and not (is_flag(feature) or np.isnan(cell) or cell in feature.codes)


def _shown(chunk: Chunk, j: int, cell: float, row: int) -> Any:
    feature = chunk.table.schema.features[j]
    if feature.kind == "group":
        return feature.levels[int(cell)] if cell >= 0 else None
    return chunk.table.objects(feature.columns[0])[row]


def _as_level(chunk: Chunk, j: int, cell: float) -> Any:
    feature = chunk.table.schema.features[j]
    if np.isnan(cell) or feature.kind == "passive":
        return None
    return float(cell) if feature.is_number else feature.levels[int(cell)]
