"""The principal reasons for a decision, whether or not anyone can change them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._core.arrays import rank_within
from .._core.features import changed_cells
from .._explainer import FCXCounterfactualExplainer
from .._explaining.chunk import Chunk
from .._explaining.outcome import answer_index
from .._explaining.task import Task
from .._messages import brief, check_number
from ._checks import require_explainer

_N_REFERENCE = 100
_MOST_GIVEN = 1000  # of a reference frame's rows, taken evenly
_CELLS_AT_ONCE = 2_000_000
_LEAST_GAIN = 1e-9  # anything less is rounding error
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
    in the model's score. This is an aid in writing a notice, and not legal advice.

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
        ``actionable``. A row that only a ``Require`` declines has no line.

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
    by_reason = _features_by_reason(task, groups)
    given = _given_reference(explainer, task, reference)
    needy = np.flatnonzero(task.bind().is_declined)
    n_rows = 1 + _CELLS_AT_ONCE // (_MOST_GIVEN * len(task.table.schema.columns))
    lines = []
    for start in range(0, len(needy), n_rows):
        chunk = task.bind(needy[start : start + n_rows])
        lines += _lines(task, chunk, by_reason, given)

    table = pd.DataFrame(lines, columns=["position", *_COLUMNS], dtype=object)
    table = table.astype({"position": int} | _COLUMNS)
    table = table.sort_values(["position", "gain"], ascending=[True, False], kind="stable")
    table = table.groupby("position").head(n_reasons)
    positions = table.pop("position").to_numpy()
    return table.set_axis(answer_index(positions, rank_within(positions)))


def _features_by_reason(task: Task, groups: Any) -> dict[Any, list[int]]:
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
        return task.fitted.density.values[:_MOST_GIVEN] if reference == "all" else None
    if isinstance(reference, str) or not hasattr(reference, "__len__") or not len(reference):
        raise ValueError(
            f"reference is {brief(reference)}. Give 'borderline', 'all', or a frame with some rows."
        )
    rows = explainer._task(reference, records=True).table.origin
    return rows[np.unique(np.linspace(0, len(rows) - 1, _MOST_GIVEN).astype(int))]


def _borderline(task: Task, chunk: Chunk, row: int) -> np.ndarray:
    scores = task.fitted.reference_scores
    aims = np.tile(chunk.aims[row], (len(scores), 1))
    verdict = chunk.goal.judge(scores, chunk.goal.implied_labels(scores), aims, 0.0)
    accepted = np.flatnonzero(verdict.valid)
    if not len(accepted):
        raise ValueError(
            f"No training row reaches {chunk.goal}, so the reference is empty. Pass "
            "reference='all', or a frame."
        )
    nearest = accepted[np.argsort(verdict.margin[accepted], kind="stable")[:_N_REFERENCE]]
    return task.fitted.density.values[nearest]


def _lines(
    task: Task, chunk: Chunk, by_reason: dict[Any, list[int]], given: np.ndarray | None
) -> list[tuple[Any, ...]]:
    table = chunk.table
    features = table.schema.features
    rows = range(len(table))
    references = [_borderline(task, chunk, row) if given is None else given for row in rows]
    sources = np.repeat(rows, list(map(len, references)))
    donors = np.vstack(references)
    # A level that training lacks cannot be put into a row, any more than a missing value.
    donors = np.where((donors < 0) & [f.is_categorical for f in features], np.nan, donors)
    reachable = _single_moves(chunk)
    score_now = _score(chunk, table.origin, np.array(rows))

    lines = []
    for reason, among in by_reason.items():
        values = table.origin[sources]
        values[:, among] = donors[:, among]
        rises = _score(chunk, values, sources) - score_now[sources]
        gain = np.bincount(sources, rises) / np.bincount(sources)
        for row in np.flatnonzero(gain > _LEAST_GAIN).tolist():
            own = sources == row
            value = [_shown(chunk, j, table.origin[row, j], row) for j in among]
            typical = [_typical(chunk, j, donors[own, j]) for j in among]
            helps = own & (rises > 0)
            is_actionable = any(
                _can_help(chunk, row, j, donors[helps, j], reachable[j][row]) for j in among
            )
            cells = (value[0], typical[0]) if len(among) == 1 else (tuple(value), tuple(typical))
            lines.append((table.positions[row], reason, *cells, gain[row], is_actionable))
    return lines


def _score(chunk: Chunk, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The target's probability or, failing that, what stands for it. More is better."""
    verdict = chunk.verify(chunk.table.build(values, sources), sources)
    if not chunk.goal.profile.classes:
        return verdict.margin * chunk.goal.profile.unit
    if chunk.goal.profile.output.is_label:
        return 1.0 * verdict.valid
    return np.where(np.isnan(verdict.probability), verdict.margin, verdict.probability)


def _shown(chunk: Chunk, j: int, cell: float, row: int) -> Any:
    feature = chunk.table.schema.features[j]
    if feature.kind == "group":
        return feature.levels[int(cell)] if cell >= 0 else None
    return chunk.table.objects(feature.columns[0])[row]


def _typical(chunk: Chunk, j: int, cells: np.ndarray) -> Any:
    feature = chunk.table.schema.features[j]
    cells = cells[~np.isnan(cells)]
    if not len(cells) or feature.kind == "passive":
        return None
    if feature.is_number:
        return float(np.median(cells))
    return feature.levels[np.bincount(cells.astype(int)).argmax()]


def _single_moves(chunk: Chunk) -> list[np.ndarray]:
    """By feature, (n_rows, n_moves): its cells after each furthest single change or action."""
    rules = chunk.rules
    limits = rules.limits
    origin = chunk.table.origin
    each = np.arange(len(origin))
    reached = [[cells] for cells in origin.T]
    # An action may move a column that another rule freezes.
    may_move = rules.cell_limits.free | ~rules.facts.acted
    for k in np.flatnonzero(limits.free.any(0)).tolist():
        ends = [limits.low[:, k], limits.high[:, k]]
        for cell in ends if limits.is_number[k] else range(len(rules.features[k].levels)):
            plans = limits.origin.copy()
            plans[:, k] = cell
            outcomes = np.where(may_move, rules.outcomes(limits.snap(plans, each), each), origin)
            for j in np.flatnonzero(changed_cells(outcomes, origin).any(0)):
                reached[j].append(outcomes[:, j].copy())
    return list(map(np.column_stack, reached))


def _can_help(chunk: Chunk, row: int, j: int, helpful: np.ndarray, reachable: np.ndarray) -> bool:
    """Whether a feature can move the way in which the `helpful` reference cells mostly lie."""
    origin = chunk.table.origin[row, j]
    reached = reachable[changed_cells(reachable, origin)]
    wanted = helpful[changed_cells(helpful, origin)]
    if not len(wanted) or not len(reached):
        return False
    if not chunk.table.schema.features[j].is_number:
        return bool(np.isin(reached, wanted).any())
    return bool(np.isnan(origin) or ((reached - origin) * (np.median(wanted) - origin) > 0).any())
