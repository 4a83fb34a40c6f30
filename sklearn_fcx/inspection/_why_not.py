"""What stands between a row and an answer."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.arrays import rank_within
from .._explainer import FCXCounterfactualExplainer
from .._explaining.engine import explain_table
from .._explaining.outcome import Outcome, answer_index
from .._explaining.request import ExplainSettings, make_request, make_rules
from .._explaining.task import Task
from ..constraints._rule import Rule
from ._checks import require_explainer
from ._relaxing import Dial, Relaxation, relaxations_of

_MOST_TRIES = 60  # every second one halves the gap


def why_not(
    explainer: FCXCounterfactualExplainer, X: Any, *, constraints: Any = None, costs: Any = None
) -> pd.DataFrame:
    """For the rows with no answer, find each single relaxation that would open one.

    One limit, direction, frozen feature or condition is lifted at a time, and the rows are
    explained again. Each line rests on a verified answer, with no regard to plausibility or
    robustness. Where answers are not proved, a relaxation may be missed.

    Parameters
    ----------
    explainer : FCXCounterfactualExplainer
        Fitted.
    X : DataFrame, array, Series or dict
        The rows.
    constraints, costs : default=None
        As in ``explain``.

    Returns
    -------
    DataFrame
        By ``position`` and ``rank``, the cheapest first: ``best``, the best probability or
        prediction found within the rules; ``rule``, by its name or repr; ``feature``; ``needed``,
        the least limit found to do, where the rule has one; and the answer's ``cost`` under that
        limit. A row that no relaxation helps has one line, with no ``rule``.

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
    settings = replace(
        explainer._settings(constraints, costs),
        plausibility=None,
        robustness=None,
        reports_survival=False,
        verbose=0,
    )
    task = explainer._task(X, settings, records=True)
    outcome = task.run()
    stuck = np.flatnonzero(np.isin(outcome.status, ["impossible", "not_found"]))
    lines = []
    for place, rule in enumerate(settings.rules if len(stuck) else []):
        for relaxation in relaxations_of(rule, task):
            found = _Trials(task, settings, place).opened_by(relaxation, stuck)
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


class _Trials:
    """Explains rows with the rule at `place` replaced."""

    def __init__(self, task: Task, settings: ExplainSettings, place: int) -> None:
        self._task = task
        self._settings = settings
        self._place = place

    def opened_by(
        self, relaxation: Relaxation, stuck: np.ndarray
    ) -> list[tuple[int, float, float]]:
        """The position, the limit needed and the cost, for each row that gets an answer."""
        outcome = self._explain(relaxation.instead, stuck)
        positions = stuck[outcome.cells.sources]
        cost = outcome.measures["cost"].copy()
        needed = np.full(len(positions), np.nan)
        if (dial := relaxation.dial) is not None:
            used = dial.used_by(outcome, self._task.table.origin[positions])
            needed = self._least(dial, positions, used, cost)
        lines = list(zip(positions.tolist(), needed.tolist(), cost.tolist(), strict=True))
        # Without a knock-out rule, a row may need no change at all.
        return lines + [(at, np.nan, 0.0) for at in stuck[outcome.status == "already_target"]]

    def _least(
        self, dial: Dial, positions: np.ndarray, used: np.ndarray, cost: np.ndarray
    ) -> np.ndarray:
        """Narrow down each row's limit from what its answer `used`. `cost` follows, in place.

        Two tries take turns. A limit just short of what worked ends the search if it fails, as it
        often does at once. A limit halfway to the highest failure keeps the search short.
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
            outcome = self._explain([dial.rule_at(limit)], positions[at])
            has_answer = outcome.status == "found"
            fails[at[~has_answer]] = tried[~has_answer]
            at = at[has_answer]
            used = dial.used_by(outcome, self._task.table.origin[positions[at]])
            works[at] = dial.sign * used
            cost[at] = outcome.measures["cost"]
        return dial.sign * works

    def _explain(self, instead: list[Rule], positions: np.ndarray) -> Outcome:
        task = self._task
        rules = list(self._settings.rules)
        rules[self._place : self._place + 1] = instead
        settings = replace(self._settings, rules=rules)
        request = make_request(
            task.fitted, settings, make_rules(task.fitted, settings), task.per_row
        )
        return explain_table(task.fitted, request, task.table.take(positions))
