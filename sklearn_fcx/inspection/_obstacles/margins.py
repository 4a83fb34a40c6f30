"""The margins of safety that a call asks for. Each can block a row whose steps would be enough."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._explaining.task import Task
from .trials import WHO_IS_SERVED, has_no_answer, relaxed

_TENTHS = np.arange(10) / 10


@dataclass(frozen=True)
class Margin:
    name: str  # of the setting, and in `why_not` in place of a rule's
    lower: np.ndarray  # the smaller values that are worth trying, rising from 0


def margins_of(task: Task) -> list[Margin]:
    settings, retrained = task.settings, task.fitted.retrained
    margins = []
    if settings.min_survival and retrained is not None:
        shares = np.arange(len(retrained.models)) / len(retrained.models)
        margins.append(Margin("min_survival", shares[shares < settings.min_survival]))
    if settings.headroom:
        margins.append(Margin("headroom", (settings.headroom * _TENTHS).round(12)))
    if tolerance := task.request.rules.tolerance:
        margins.append(Margin("tolerance", (tolerance * _TENTHS).round(12)))
    return margins


def blocked_by(task: Task, margins: list[Margin], stuck: np.ndarray) -> np.ndarray:
    """Those of the rows with no answer that would have one without these margins."""
    if not margins or not len(stuck):
        return stuck[:0]
    without = {margin.name: 0.0 for margin in margins} | WHO_IS_SERVED
    return stuck[~has_no_answer(relaxed(task, stuck, {}, **without)[1].status)]


def largest_met(task: Task, margin: Margin, stuck: np.ndarray) -> list[tuple[int, float, float]]:
    """For each row that only this margin blocks: its position, the most that it meets, the cost.

    The value is found by bisection.
    """
    positions = blocked_by(task, [margin], stuck)
    cost = np.full(len(positions), np.nan)
    met = np.full(len(positions), -1)
    missed = np.full(len(positions), len(margin.lower))
    while (missed - met > 1).any():
        tried = np.where(missed - met > 1, (met + missed) // 2, -1)
        for place in np.unique(tried[tried >= 0]):
            at = np.flatnonzero(tried == place)
            changes = {margin.name: float(margin.lower[place])} | WHO_IS_SERVED
            outcome = relaxed(task, positions[at], {}, **changes)[1]
            is_found = outcome.status == "found"
            met[at[is_found]] = place
            missed[at[~is_found]] = place
            cost[at[is_found]] = outcome.measures["cost"]
    at = np.flatnonzero(met >= 0)
    columns = positions[at], margin.lower[met[at]], cost[at]
    return list(zip(*(column.tolist() for column in columns), strict=True))
