"""Explain some rows of a call again, under other rules."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from tqdm.auto import tqdm

from ..._explaining.engine import explain_table
from ..._explaining.outcome import Outcome
from ..._explaining.request import make_request, make_rules
from ..._explaining.task import Task
from ..._problem.rule import Rule

_Item = TypeVar("_Item")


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
    """A trial with the rules at some places replaced, and with no wish but any floor."""
    rules = [new for at, old in enumerate(task.settings.rules) for new in instead.get(at, [old])]
    usual = {"plausibility": None, "robustness": None, "finds_closest": False}
    return trial(task, positions, rules=rules, **usual | changes)


def with_progress(task: Task, items: Sequence[_Item], what: str) -> Iterable[_Item]:
    """The items, behind a progress bar if the explainer is `verbose`."""
    return tqdm(items, what, disable=not task.settings.verbose or not len(items))


def has_no_answer(status: Any) -> np.ndarray:
    return np.isin(status, ["impossible", "not_found"])


def blocked_by_floor(task: Task, stuck: np.ndarray) -> np.ndarray:
    """Those of the rows with no answer that would have one without `min_survival`."""
    if not task.settings.min_survival or not len(stuck):
        return stuck[:0]
    return stuck[relaxed(task, stuck, {}, min_survival=None)[1].status == "found"]
