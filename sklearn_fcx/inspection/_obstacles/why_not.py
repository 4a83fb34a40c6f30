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
from ..._problem.relaxations import Dial
from .._checks import require_explainer
from .margins import largest_met, margins_of
from .relaxing import Opened, all_openings, each_that_helps
from .trials import WHO_IS_SERVED, has_no_answer, relaxed, story_of, trial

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
    Each line rests on a verified answer, with all other settings as in ``explain``. Where answers
    are not proved, a relaxation may be missed.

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
        limit. A row that only a margin blocks has a line whose ``rule`` is ``"min_survival"``,
        ``"headroom"`` or ``"tolerance"``, with the most that it was found to meet. A row that no
        relaxation helps has one line, with no ``rule``.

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
    outcome = trial(task, every)[1]
    stuck = np.flatnonzero(has_no_answer(outcome.status))
    lines: list[tuple[Any, ...]] = []
    for margin in margins_of(task):
        lines += [(at, margin.name, None, *rest) for at, *rest in largest_met(task, margin, stuck)]
    for opened in each_that_helps(task, all_openings(task), stuck):
        names = opened.opening.rule._label, opened.opening.relaxation.feature
        lines += [(at, *names, *rest) for at, *rest in least_needed(task, opened)]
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


def least_needed(task: Task, opened: Opened) -> list[tuple[int, float, float]]:
    """The position, the limit needed and the cost, for each row that gets an answer."""
    outcome = opened.outcome
    positions = opened.tried[outcome.cells.sources]
    cost = outcome.measures["cost"].copy()
    needed = np.full(len(positions), np.nan)
    if (dial := opened.opening.relaxation.dial) is not None:
        used = dial.used_by(story_of(opened.task, outcome))
        needed = _least(task, opened.opening.place, dial, positions, used, cost)
    lines = list(zip(positions.tolist(), needed.tolist(), cost.tolist(), strict=True))
    # Without a knock-out rule, a row may need no change at all.
    return lines + [(at, np.nan, 0.0) for at in opened.tried[outcome.status == "already_target"]]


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
        part, outcome = relaxed(
            task, positions[at], {place: [dial.rule_at(limit)]}, **WHO_IS_SERVED
        )
        has_answer = outcome.status == "found"
        fails[at[~has_answer]] = tried[~has_answer]
        at = at[has_answer]
        works[at] = dial.sign * dial.used_by(story_of(part, outcome))
        cost[at] = outcome.measures["cost"]
    if task.settings.robustness is not None and len(positions):
        limit = dial.now.copy()
        limit[positions] = dial.sign * works
        outcome = relaxed(task, positions, {place: [dial.rule_at(limit)]})[1]
        cost[outcome.cells.sources] = outcome.measures["cost"]
    return dial.sign * works
