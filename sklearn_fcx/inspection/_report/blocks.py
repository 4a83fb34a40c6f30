"""What blocks the rest: for each limit, a new value, and how many more people that would serve.

A limit is first lifted altogether. Its new value is the median of what the answers then use. The
people whom the lifting helped are explained once more, under that value, and that gives the count.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..._core.common import FEWEST_PEOPLE
from ..._explaining.task import Task
from ..._problem.relaxations import Dial
from ..._problem.rule import is_number
from ..._results.explanation import Explanation
from ..._tables.format_strings import shown
from ...constraints import Action
from .._obstacles.margins import blocked_by, margins_of
from .._obstacles.relaxing import Opened, Opening, each_that_helps
from .._obstacles.trials import WHO_IS_SERVED, has_no_answer, relaxed, story_of
from .policy import Policy

_MOST_TRIED = 400  # people; their share is then within 5 points of that among all
_MARGINS = {
    "min_survival": "Floor",
    "headroom": "Headroom",
    "tolerance": "Tolerance on effects",
}


def blocks(
    task: Task, explanation: Explanation, policy: Policy, is_private: bool
) -> dict[str, Any]:
    stuck = np.flatnonzero(has_no_answer(explanation.status))
    tried = np.sort(np.random.default_rng(0).permutation(stuck)[:_MOST_TRIED])
    task = replace(task, settings=replace(task.settings, **WHO_IS_SERVED))
    lines = [line for line in _Blocks(task, policy, is_private).lines(tried) if line["n"]]
    for line in lines:
        line["share"] = line["n"] / len(tried)
        line["n"] = round(line["share"] * len(stuck))
    lines.sort(key=lambda line: -line["n"])
    return {"lines": lines, "n_stuck": len(stuck), "n_tried": len(tried)}


class _Blocks:
    def __init__(self, task: Task, policy: Policy, is_private: bool) -> None:
        self._task = task
        self._policy = policy
        self._fewest = FEWEST_PEOPLE if is_private else 1  # behind a new value

    def lines(self, stuck: np.ndarray) -> Iterator[dict[str, Any]]:
        """Each has the rule's `name`, the `change`, and the `n` of these rows that it serves."""
        task = self._task
        for margin in margins_of(task):
            n = len(blocked_by(task, [margin], stuck))
            yield {"name": _MARGINS[margin.name], "change": "Lower it to 0", "n": n}
        openings = [
            Opening(place, rule, relaxation)
            for place, rule in enumerate(task.settings.rules)
            for relaxation in rule._single_limits(task.request.rules.facts, task.per_row)
            if not relaxation.unfreezes
        ]
        for opened in each_that_helps(task, openings, stuck):
            rule = opened.opening.relaxation.part or opened.opening.rule
            name = self._policy.name_of(rule) or rule._meaning(self._policy.words)
            change, n = self._turned(opened) or (self._lifted(opened), len(opened.helped))
            yield {"name": name, "change": change, "n": n}

    def _lifted(self, opened: Opened) -> str:
        rule, relaxation = opened.opening.rule, opened.opening.relaxation
        if relaxation.dial is None and relaxation.side:
            return f"Drop its {'lower' if relaxation.side == 'low' else 'upper'} limit"
        if relaxation.dial is None:
            is_in_part = relaxation.part is not None and self._policy.name_of(rule)
            part = f" in part: {relaxation.part._meaning(self._policy.words)}" if is_in_part else ""
            return f"Drop this rule{part}"
        lifted = relaxation.lift(rule)
        if isinstance(rule, Action) and lifted._choices[-1] > rule._choices[-1]:
            return self._to_value(opened.opening, relaxation.dial, lifted._choices[-1])
        return f"Drop {relaxation.dial.what}"

    def _turned(self, opened: Opened) -> tuple[str, int] | None:
        """The words for a new value of the limit, and how many it serves. None if it has none."""
        opening, dial = opened.opening, opened.opening.relaxation.dial
        helped = opened.tried[opened.outcome.cells.sources]
        if dial is None or len(helped) < self._fewest:
            return None
        used = dial.used_by(story_of(opened.task, opened.outcome))
        if is_number(dial.given):
            limit, change = self._new_number(opening, dial, used)
        else:
            limit, change = self._new_by_row(opening, dial, used, dial.now[helped])
            if self._policy.name_of(opening.rule):  # otherwise the rule's sentence says so
                change += f". It is now {self._policy.words.of(dial.given, extra={})}"
        outcome = relaxed(self._task, helped, {opening.place: [dial.rule_at(limit)]})[1]
        return change, int((~has_no_answer(outcome.status)).sum())

    def _new_number(self, opening: Opening, dial: Dial, used: np.ndarray) -> tuple[np.ndarray, str]:
        """For a limit that is one number: each row's new limit, and the change in words."""
        value = dial.sign * _middle(dial.sign * used)
        if not opening.rule._action_name:  # an amount is on offer, and so is nobody's own
            value = _rounded_away(value, dial.given)
        return np.full(len(dial.now), value), self._to_value(opening, dial, value)

    def _new_by_row(
        self, opening: Opening, dial: Dial, used: np.ndarray, now: np.ndarray
    ) -> tuple[np.ndarray, str]:
        """The same, for a limit that differs by row. A size is scaled, and an end is shifted."""
        is_size = (now > 0).all() and opening.relaxation.side not in ("low", "high")
        if is_size:
            factor = _rounded_away(_middle(used / now), 1.0)
            return factor * dial.now, f"Raise {dial.what} by {shown(100 * factor - 100, 9)}%"
        shift = _rounded_away(_middle(dial.sign * (used - now)), 0.0)
        verb = "Raise" if dial.sign > 0 else "Lower"
        change = f"{verb} {dial.what} by {self._value(opening, shift)}"
        return dial.now + dial.sign * shift, change

    def _to_value(self, opening: Opening, dial: Dial, value: float) -> str:
        old, new = (self._value(opening, each) for each in (dial.given, value))
        return f"Change {dial.what} from {old} to {new}"

    def _value(self, opening: Opening, value: float) -> str:
        name, feature = opening.rule._action_name, opening.relaxation.feature
        words = self._policy.words
        has_units = feature is not None and words.facts.column(feature).feature.is_number
        number = int(value) if float(value).is_integer() else value
        return words.value(name or feature, number) if name or has_units else shown(number)


def _middle(numbers: np.ndarray) -> float:
    return float(np.quantile(numbers, 0.5, method="higher"))


def _rounded_away(value: float, start: float) -> float:
    """Round a value away from `start`, to the first or second digit of the distance between."""
    distance = abs(value - start)
    if not distance:
        return value
    decimals = -math.floor(math.log10(distance / 5))
    steps = round(value * 10.0**decimals, 6)
    return round(
        (math.ceil(steps) if value > start else math.floor(steps)) / 10.0**decimals, decimals
    )
