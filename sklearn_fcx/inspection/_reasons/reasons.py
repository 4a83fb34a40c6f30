"""The principal reasons for a decision, whether or not anyone can change them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..._core.arrays import rank_within
from ..._core.features import changed_cells
from ..._explainer import FCXCounterfactualExplainer
from ..._explaining.chunk import Chunk
from ..._explaining.outcome import answer_index
from ..._explaining.task import Task
from ..._messages import brief, check_number
from .._checks import require_explainer
from .gains import Gain, largest_gains, rows_at_once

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
    """The table of `reasons` for these rows, and whether a reason can `move` at all."""
    lines = []
    size = rows_at_once(task, given)
    for part in np.split(positions, range(size, len(positions), size)):
        chunk = task.bind(part)
        reachable = _single_moves(chunk)
        for gain in largest_gains(task, chunk, list(by_reason.values()), given, n_reasons):
            name = list(by_reason)[gain.reason]
            lines.append(
                (part[gain.row], name, *_evidence(chunk, gain, by_reason[name], reachable))
            )
    table = pd.DataFrame(lines, columns=["position", *_COLUMNS, "move"], dtype=object)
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
        names = list(names) if np.iterable(names) and not isinstance(names, str) else [names]
        located = [schema.locate(name, f"groups[{reason!r}]") for name in names]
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
    chunk: Chunk, gain: Gain, among: list[int], reachable: list[np.ndarray]
) -> tuple[Any, Any, float, bool, bool]:
    """The row's value, the typical one, the gain, and whether it may move that way, or any way."""
    row = gain.row
    value = [_shown(chunk, j, chunk.table.origin[row, j], row) for j in among]
    typical = [_as_level(chunk, j, gain.typical[j]) for j in among]
    is_actionable = any(
        _can_help(chunk, row, j, gain.typical[j], gain.helpful[:, place], reachable[j][row])
        for place, j in enumerate(among)
    )
    can_move = any(
        changed_cells(reachable[j][row], chunk.table.origin[row, j]).any() for j in among
    )
    if len(among) == 1:
        return value[0], typical[0], gain.size, is_actionable, can_move
    return tuple(value), tuple(typical), gain.size, is_actionable, can_move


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


def _single_moves(chunk: Chunk) -> list[np.ndarray]:
    """By feature, (n_rows, n_moves): its cells after each furthest single change or action."""
    rules = chunk.rules
    limits = rules.limits
    origin = chunk.table.origin
    each = np.arange(len(origin))
    reached = [[cells] for cells in origin.T]
    unmoved = rules.outcomes(limits.origin, each)  # what happens meanwhile is nobody's doing
    # An action may move a column that another rule freezes.
    may_move = rules.cell_limits.free | ~rules.facts.acted
    for k in np.flatnonzero(limits.free.any(0)).tolist():
        ends = [limits.low[:, k], limits.high[:, k]]
        for cell in ends if limits.is_number[k] else range(len(rules.features[k].levels)):
            plans = limits.origin.copy()
            plans[:, k] = cell
            outcomes = rules.outcomes(limits.snap(plans, each), each)
            outcomes = np.where(may_move & changed_cells(outcomes, unmoved), outcomes, origin)
            for j in np.flatnonzero(changed_cells(outcomes, origin).any(0)):
                reached[j].append(outcomes[:, j].copy())
    return list(map(np.column_stack, reached))


def _can_help(
    chunk: Chunk, row: int, j: int, typical: float, helpful: np.ndarray, reachable: np.ndarray
) -> bool:
    """Whether a number can move towards the typical one, or a category to a `helpful` level."""
    origin = chunk.table.origin[row, j]
    reached = reachable[changed_cells(reachable, origin)]
    if not chunk.table.schema.features[j].is_number:
        return bool(np.isin(reached, helpful).any())
    return bool((np.isnan(origin) | ((reached - origin) * (typical - origin) > 0)).any())
