"""Explain some rows of a call again, under other rules."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from ..._explaining.engine import explain_table
from ..._explaining.outcome import Outcome
from ..._explaining.request import make_request, make_rules
from ..._explaining.task import Task
from ..._problem.rule import Rule
from ..._problem.story import Story

# A wish changes nobody's status. So a trial that only asks who is served leaves the slow one out.
WHO_IS_SERVED: dict[str, Any] = {"robustness": None}


def trial(task: Task, positions: np.ndarray, **changes: Any) -> tuple[Task, Outcome]:
    """The call for these rows alone with some settings changed, and what it finds."""
    usual: Any = {"n_options": 1, "annotate": False, "reports_survival": False, "verbose": 0}
    settings = replace(task.settings, **usual | changes)
    request = make_request(task.fitted, settings, make_rules(task.fitted, settings), task.per_row)
    table, query = task.table.take(positions), task.query.iloc[positions]
    part = replace(task, settings=settings, request=request, table=table, query=query)
    return part, explain_table(task.fitted, request, table)


def relaxed(
    task: Task, positions: np.ndarray, instead: dict[int, list[Rule]], **changes: Any
) -> tuple[Task, Outcome]:
    """A trial with the rules at some places replaced, and all else as the call had it."""
    rules = [new for at, old in enumerate(task.settings.rules) for new in instead.get(at, [old])]
    return trial(task, positions, rules=rules, finds_closest=False, **changes)


def progress_bar(task: Task, total: int, what: str) -> tqdm:
    """It shows only if the explainer is `verbose`."""
    return tqdm(desc=what, total=total, disable=not task.settings.verbose or not total)


def story_of(task: Task, outcome: Outcome) -> Story:
    """What happens under each answer of a trial."""
    rules = task.bind().rules
    return rules.play(rules.amounts(outcome.plans), outcome.cells.sources)


def has_no_answer(status: Any) -> np.ndarray:
    return np.isin(status, ["impossible", "not_found"])
