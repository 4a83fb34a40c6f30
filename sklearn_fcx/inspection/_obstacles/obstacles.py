"""What to tell a person who has no option: the one thing that stands in their way, if any does.

Unlike `why_not`, this never lifts a rule that freezes a column or sets its direction, as nobody can
be told to be younger. It needs only one relaxation for each person, and not the least limit.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ... import constraints as c
from ..._explaining.outcome import Outcome
from ..._explaining.task import Task
from ..._problem.facts import RuleFacts
from ..._problem.lowering import Lowering
from ..._problem.rows import RuleRows
from ..._problem.rule import FeatureListRule, Rule
from ..._results.assembly import assemble
from ..._results.lines import Line, lines_of
from ..._results.record import Taken
from ..._results.wording import Wording
from ..._tables.table import Table
from .relaxing import largest_amount, relaxations_of, widened
from .trials import blocked_by_floor, has_no_answer, relaxed

_MOST_TIMES = 3  # an amount beyond this many times the largest on offer is of no use to anyone


class Obstacles:
    """`texts` has a sentence, by position, for each of the rows that one relaxation would help."""

    def __init__(self, task: Task, stuck: np.ndarray, wording: Wording) -> None:
        self._task = task
        self._wording = wording
        self._stuck = stuck
        floor_text = wording.say("obstacle_floor")
        self.texts = dict.fromkeys(blocked_by_floor(task, stuck).tolist(), floor_text)
        self._try_larger_amounts()
        self._try_other_rules()

    def _left(self) -> np.ndarray:
        return self._stuck[~np.isin(self._stuck, list(self.texts))]

    def _try_larger_amounts(self) -> None:
        """Find the cheapest plan that takes one action, and no more, beyond its largest amount."""
        task = self._task
        actions = {
            place: rule
            for place, rule in enumerate(task.settings.rules)
            if isinstance(rule, c.Action) and (rule.amounts is not None or rule.limit is not None)
        }
        rows = self._left()
        if not actions or not len(rows):
            return
        most = {action.name: largest_amount(action, task) for action in actions.values()}
        instead: dict[int, list[Rule]] = {
            place: [widened(action, _MOST_TIMES * action._choices[-1])]
            for place, action in actions.items()
        }
        instead[max(actions)].append(_AtMostOneBeyond(most))
        part, outcome = relaxed(task, rows, instead)
        rows = rows[outcome.cells.sources]
        for row, lines in zip(rows.tolist(), self._own_lines(part, outcome), strict=True):
            for step in (line.step for line in lines if isinstance(line.step, Taken)):
                if step.name in most and step.amount > most[step.name][row]:
                    self._tell_step(row, lines, step.name)

    def _try_other_rules(self) -> None:
        conditions = []
        for place, rule in enumerate(self._task.settings.rules):
            if isinstance(rule, c.Action) or _only_freezes(rule):
                continue
            for relaxation in relaxations_of(rule, self._task):
                if relaxation.dial is not None:
                    self._try_limit(place, relaxation.instead, relaxation.feature)
                elif has_words(rule, self._wording):
                    conditions.append((place, relaxation.instead, rule._label))
        for place, instead, name in conditions:
            if len(rows := self._left()):
                _, outcome = relaxed(self._task, rows, {place: instead})
                text = self._wording.say("obstacle_rule", rule=self._wording.name(name))
                self.texts |= dict.fromkeys(rows[~has_no_answer(outcome.status)].tolist(), text)

    def _try_limit(self, place: int, instead: list[Rule], subject: Any) -> None:
        if len(rows := self._left()):
            part, outcome = relaxed(self._task, rows, {place: instead})
            answers = zip(rows[outcome.cells.sources], self._own_lines(part, outcome), strict=True)
            for row, lines in answers:
                self._tell_step(int(row), lines, subject)

    def _own_lines(self, part: Task, outcome: Outcome) -> list[list[Line]]:
        if not len(outcome.cells):
            return []
        explanation = assemble(part, outcome)
        wording = Wording(replace(explanation._context, words=self._wording.context.words))
        every = (lines_of(explanation, answer, wording) for answer in outcome.index)
        return [[line for line in lines if line.is_own] for lines in every]

    def _tell_step(self, row: int, lines: list[Line], subject: Any) -> None:
        """Tell the step that passes the limit; or all steps, if the limit is on none of them."""
        told = [line for line in lines if line.subject == subject] or lines
        if told:
            key = "obstacle_step" if len(told) == len(lines) else "obstacle_steps"
            self.texts[row] = self._wording.say(key, step=as_sentences(told, self._wording))


class _AtMostOneBeyond(Rule):
    """At most one action passes its amount in `most`, which is by action name and by query row."""

    def __init__(self, most: dict[str, np.ndarray]) -> None:
        self.most = most

    def _limits(self, facts: RuleFacts, table: Table) -> Iterator[tuple[int, np.ndarray]]:
        for name, most in self.most.items():
            choice = len(facts.schema.features) + facts.action_names.index(name)
            yield choice, table.of_rows(most)

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        limits = self._limits(rows.facts, rows.table)
        return np.sum([values[:, k] > most[sources] for k, most in limits], axis=0) <= 1

    def _lower(self, lowering: Lowering) -> None:
        n_beyond = lowering.graph.node(0)
        for k, most in self._limits(lowering.facts, lowering.table):
            n_beyond += lowering.cell(k) > most
        lowering.require(n_beyond <= 1)


def _only_freezes(rule: Rule) -> bool:
    if isinstance(rule, c.When):
        return all(map(_only_freezes, rule.rules))
    return isinstance(rule, FeatureListRule)


def has_words(rule: Rule, wording: Wording) -> bool:
    """Whether a rule has a name or a label. Its repr is nothing for a customer to read."""
    return rule._name is not None or rule._label in wording.context.words.labels


def as_sentences(lines: list[Line], wording: Wording) -> str:
    """The texts one after the other, with no full stop at the end."""
    return wording.joined("sentences", [line.text.rstrip().removesuffix(".") for line in lines])
