"""What stands between a row and an answer."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._core.arrays import rank_within
from ..._explainer import FCXCounterfactualExplainer
from ..._explaining.outcome import Outcome, answer_index
from ..._explaining.task import Task
from ..._messages import check_share
from .._checks import require_explainer
from .relaxing import Dial, Relaxation, all_relaxations
from .trials import blocked_by_floor, has_no_answer, relaxed, trial, with_progress

FLOOR = "min_survival"  # in place of a rule's name
_MOST_TRIES = 60  # every second one halves the gap


def why_not(
    explainer: FCXCounterfactualExplainer,
    X: Any,
    *,
    constraints: Any = None,
    costs: Any = None,
    min_survival: float | None = None,
) -> pd.DataFrame:
    """For the rows with no answer, find each single relaxation that would open one.

    One limit, direction, frozen feature or condition is lifted at a time, and the rows are
    explained again. An action's amounts go on in their last step, and its ``when`` is never lifted.
    Each line rests on a verified answer that meets any ``min_survival``, with no regard to
    plausibility or ``robustness``. Where answers are not proved, a relaxation may be missed.

    Parameters
    ----------
    explainer : FCXCounterfactualExplainer
        Fitted.
    X : DataFrame, array, Series or dict
        The rows.
    constraints, costs, min_survival : default=None
        As in ``explain``.

    Returns
    -------
    DataFrame
        By ``position`` and ``rank``, the cheapest first: ``best``, the best probability or
        prediction found within the rules; ``rule``, by its name or repr; ``feature``; ``needed``,
        the least limit found to do, where the rule has one; and the answer's ``cost`` under that
        limit. A row that only the floor blocks has a line whose ``rule`` is ``"min_survival"``,
        with the highest floor that it was found to meet. A row that no relaxation helps has one
        line, with no ``rule``.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXCounterfactualExplainer
    >>> from sklearn_fcx.constraints import MaxStep
    >>> from sklearn_fcx.inspection import why_not
    >>> X = pd.DataFrame({"hours": [10, 20, 30, 40, 50]})
    >>> rules = [MaxStep("hours", up=10).named("Time")]
    >>> explainer = FCXCounterfactualExplainer(target=1, constraints=rules, max_epochs=0)
    >>> explainer = explainer.fit(X, blackbox=lambda rows: rows["hours"] >= 40)
    >>> why_not(explainer, X)[["rule", "needed"]].values.tolist()
    [['Time', 30.0], ['Time', 20.0]]
    """
    require_explainer(explainer)
    floor = check_share("min_survival", min_survival)
    settings = replace(explainer._settings(constraints, costs), min_survival=floor)
    task = explainer._task(X, settings, records=True)
    every = np.arange(len(task.table))
    # Whether a floor is met depends on the wishes, so then the call is the user's own.
    outcome = trial(task, every)[1] if floor else relaxed(task, every, {}, finds_closest=True)[1]
    stuck = np.flatnonzero(has_no_answer(outcome.status))
    lines = [(at, FLOOR, None, *rest) for at, *rest in _highest_floors(task, stuck)]
    relaxations = all_relaxations(task) if len(stuck) else []
    for place, rule, relaxation in with_progress(task, relaxations, "Relaxing rules"):
        found = _opened_by(task, place, relaxation, stuck)
        lines += [(at, rule._label, relaxation.feature, *rest) for at, *rest in found]
    unhelped = np.setdiff1d(stuck, [line[0] for line in lines])
    lines += [(position, None, None, np.nan, np.nan) for position in unhelped]

    table = pd.DataFrame(
        lines, columns=["position", "rule", "feature", "needed", "cost"], dtype=object
    )
    table = table.astype({"position": int, "needed": float, "cost": float})
    table = table.sort_values(["position", "cost"], kind="stable")
    positions = table.pop("position").to_numpy()
    table.insert(0, "best", _best(task, outcome, stuck)[np.searchsorted(stuck, positions)])
    return table.set_axis(answer_index(positions, rank_within(positions)))


def _best(task: Task, outcome: Outcome, stuck: np.ndarray) -> np.ndarray:
    chunk = task.bind(stuck)
    each = np.arange(len(stuck))
    verdict = chunk.verify(chunk.table.build(outcome.closest[stuck], each), each)
    return verdict.probability if chunk.goal.profile.classes else verdict.prediction.astype(float)


def _highest_floors(task: Task, stuck: np.ndarray) -> list[tuple[int, float, float]]:
    """For each row that only the floor blocks: its position, a floor that it meets, and the cost.

    The floor is found by bisection among the shares that the retrained models can give.
    """
    positions = blocked_by_floor(task, stuck)
    if not len(positions):
        return []
    retrained = task.fitted.retrained
    assert retrained is not None
    counts = len(retrained.judges), len(retrained.estimators)
    floors = np.unique(np.concatenate([np.arange(n + 1) / n for n in counts]))
    floors = floors[floors < (task.settings.min_survival or 0)]
    cost = np.full(len(positions), np.nan)
    met, missed = np.full(len(positions), -1), np.full(len(positions), len(floors))
    while (missed - met > 1).any():
        tried = np.where(missed - met > 1, (met + missed) // 2, -1)
        for place in np.unique(tried[tried >= 0]):
            at = np.flatnonzero(tried == place)
            outcome = trial(task, positions[at], min_survival=float(floors[place]))[1]
            is_found = outcome.status == "found"
            met[at[is_found]], missed[at[~is_found]] = place, place
            cost[at[is_found]] = outcome.measures["cost"]
    at = np.flatnonzero(met >= 0)
    return list(
        zip(positions[at].tolist(), floors[met[at]].tolist(), cost[at].tolist(), strict=True)
    )


def _opened_by(
    task: Task, place: int, relaxation: Relaxation, stuck: np.ndarray
) -> list[tuple[int, float, float]]:
    """The position, the limit needed and the cost, for each row that gets an answer."""
    _, outcome = relaxed(task, stuck, {place: relaxation.instead})
    positions = stuck[outcome.cells.sources]
    cost = outcome.measures["cost"].copy()
    needed = np.full(len(positions), np.nan)
    if (dial := relaxation.dial) is not None:
        used = dial.used_by(outcome, task.table.origin[positions])
        needed = _least(task, place, dial, positions, used, cost)
    lines = list(zip(positions.tolist(), needed.tolist(), cost.tolist(), strict=True))
    # Without a knock-out rule, a row may need no change at all.
    return lines + [(at, np.nan, 0.0) for at in stuck[outcome.status == "already_target"]]


def _least(
    task: Task, place: int, dial: Dial, positions: np.ndarray, used: np.ndarray, cost: np.ndarray
) -> np.ndarray:
    """Narrow down each row's limit from what its answer `used`. `cost` follows, in place.

    Two tries take turns. A limit just short of what worked ends the search if it fails, as it often
    does at once. A limit halfway to the highest failure keeps the search short.
    """
    fails = dial.sign * dial.now[positions]
    works = dial.sign * used.astype(float)
    for turn in range(_MOST_TRIES):
        at = np.flatnonzero(works - dial.nudge > fails)
        if not len(at):
            break
        tried = (fails + works)[at] / 2 if turn % 2 else works[at] - dial.nudge
        limit = dial.now.copy()
        limit[positions[at]] = dial.sign * tried
        _, outcome = relaxed(task, positions[at], {place: [dial.rule_at(limit)]})
        has_answer = outcome.status == "found"
        fails[at[~has_answer]] = tried[~has_answer]
        at = at[has_answer]
        works[at] = dial.sign * dial.used_by(outcome, task.table.origin[positions[at]])
        cost[at] = outcome.measures["cost"]
    return dial.sign * works
