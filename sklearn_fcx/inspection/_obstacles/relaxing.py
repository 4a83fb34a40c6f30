"""Find out which single relaxations would open an answer, without trying each one.

Lifting a rule never takes an answer away. So many relaxations are tried together, and only a group
that helps somebody is split and tried again, for those rows alone. A hundred rules that block
nobody take four trials.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._explaining.outcome import Outcome
from ..._explaining.task import Task
from ..._problem.relaxations import Relaxation
from ..._problem.rule import Rule
from .trials import WHO_IS_SERVED, has_no_answer, progress_bar, relaxed

_N_GROUPS = 4  # if every relaxation helps, that takes a third more trials than one for each


@dataclass(frozen=True, eq=False)
class Opening:
    """One relaxation of the rule at `place` among a call's rules."""

    place: int
    rule: Rule
    relaxation: Relaxation


@dataclass(frozen=True)
class Opened:
    """A trial with one relaxation. `outcome` is for the rows `tried`, which count in the query."""

    opening: Opening
    tried: np.ndarray
    task: Task
    outcome: Outcome

    @property
    def helped(self) -> np.ndarray:
        return self.tried[~has_no_answer(self.outcome.status)]


def all_openings(task: Task) -> list[Opening]:
    facts = task.request.rules.facts
    return [
        Opening(place, rule, relaxation)
        for place, rule in enumerate(task.settings.rules)
        for relaxation in rule._relaxations(facts, task.per_row)
    ]


def each_that_helps(
    task: Task, openings: Sequence[Opening], stuck: np.ndarray, is_one_enough: bool = False
) -> Iterator[Opened]:
    """In their order. With `is_one_enough`, a row that has been helped is not tried again."""
    is_open = np.ones(len(task.table), bool)

    def among(group: Sequence[Opening], rows: np.ndarray, bar: Any) -> Iterator[Opened]:
        size = -(-len(group) // _N_GROUPS)
        for part in (group[start : start + size] for start in range(0, len(group), size)):
            helped = tried = rows[is_open[rows]]
            if len(tried):
                changes = WHO_IS_SERVED if len(part) > 1 else {}
                opened = Opened(part[0], tried, *relaxed(task, tried, _lifted(part), **changes))
                helped = opened.helped
            if len(helped) and len(part) > 1:
                yield from among(part, helped, bar)
                continue
            bar.update(len(part))
            if len(helped):
                is_open[helped] = not is_one_enough
                yield opened

    if len(openings) and len(stuck):
        with progress_bar(task, len(openings), "Relaxing rules") as bar:
            yield from among(openings, stuck, bar)


def _lifted(openings: Sequence[Opening]) -> dict[int, list[Rule]]:
    rules: dict[int, Rule] = {}
    for each in openings:
        rules[each.place] = each.relaxation.lift(rules.get(each.place, each.rule))
    return {place: [rule] for place, rule in rules.items()}
