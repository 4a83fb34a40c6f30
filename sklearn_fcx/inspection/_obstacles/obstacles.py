"""What to tell a person who has no option: the one thing that stands in their way, if any does.

Unlike `why_not`, this never lifts a rule that freezes a column or sets its direction, as nobody can
be told to be younger. It needs only one relaxation for each person, and not the least limit.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ... import constraints as c
from ..._explaining.outcome import Outcome
from ..._explaining.task import Task
from ..._problem.bound_rules import BoundRules
from ..._problem.breaches import breaches
from ..._problem.facts import RuleFacts
from ..._problem.lowering import Lowering
from ..._problem.relaxations import MOST_TIMES
from ..._problem.rows import RuleRows
from ..._problem.rule import Rule
from ..._results.assembly import assemble
from ..._results.lines import Line, lines_of
from ..._results.record import Taken
from ..._results.wording import Wording
from ..._tables.table import Table
from .margins import blocked_by, margins_of
from .relaxing import Opened, Opening, all_openings, each_that_helps
from .trials import relaxed


class Obstacles:
    """`texts` has a sentence, by position, for each of the rows that one relaxation would help."""

    def __init__(self, task: Task, stuck: np.ndarray, wording: Wording) -> None:
        self._task = task
        self._wording = wording
        self._stuck = stuck
        margins = margins_of(task)
        only_just = blocked_by(task, margins, stuck)
        self.texts = dict.fromkeys(only_just.tolist(), wording.say("obstacle_floor"))
        unsure = blocked_by(task, [each for each in margins if each.name == "tolerance"], only_just)
        self.texts |= dict.fromkeys(unsure.tolist(), wording.say("obstacle_tolerance"))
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
        most = {action.name: action._largest_amount(task.per_row) for action in actions.values()}
        instead: dict[int, list[Rule]] = {
            place: [action._widened(MOST_TIMES * action._choices[-1])]
            for place, action in actions.items()
        }
        instead[max(actions)].append(_AtMostOneBeyond(most))
        part, outcome = relaxed(task, rows, instead)
        rows = rows[outcome.cells.sources]
        unlimited = np.full(len(task.table), np.inf)
        for row, lines in zip(rows.tolist(), self._lines(part, outcome), strict=True):
            for line in lines:
                step = line.step
                if isinstance(step, Taken) and step.amount > most.get(step.name, unlimited)[row]:
                    self._tell_steps(row, [line], lines)

    def _try_other_rules(self) -> None:
        """Limits come first, as the step that would pass one says more than a rule's name."""
        openings = [
            each
            for each in all_openings(self._task)
            if not each.relaxation.unfreezes and each.rule._action_name is None
        ]
        limits = [each for each in openings if each.relaxation.dial is not None]
        named = [
            e for e in openings if e.relaxation.dial is None and has_words(e.rule, self._wording)
        ]
        for opened in each_that_helps(self._task, limits + named, self._left(), is_one_enough=True):
            if opened.opening.relaxation.dial is not None:
                self._tell_limit(opened)
                continue
            name = self._wording.name(opened.opening.rule._label)
            text = self._wording.say("obstacle_rule", rule=name)
            self.texts |= dict.fromkeys(opened.helped.tolist(), text)

    def _tell_limit(self, opened: Opened) -> None:
        """Tell the steps that would pass a limit. If time alone passes it, no step is to blame."""
        rows = opened.tried[opened.outcome.cells.sources]
        rule, feature = opened.opening.rule, opened.opening.relaxation.feature
        rules = self._task.bind(rows).rules
        idle = rules.play(rules.amounts(rules.limits.origin), np.arange(len(rows)))
        broken = breaches(self._task.request.rules, rules, idle.final, idle)
        is_passed_anyway = np.any([broken[part._label] for part in rule._parts()], axis=0)
        blamed = None if feature is None else _names_behind(rules, feature)
        for at, lines in enumerate(self._lines(opened.task, opened.outcome)):
            own = [line for line in lines if line.is_own]
            told = [line for line in own if blamed is None or line.subject in blamed]
            if told and not is_passed_anyway[at]:
                self._tell_steps(int(rows[at]), told, lines)
            else:
                text = self._condition(opened.opening)
                self.texts[int(rows[at])] = self._with_assumptions(text, lines)

    def _condition(self, opening: Opening) -> str:
        wording, relaxation = self._wording, opening.relaxation
        if has_words(opening.rule, wording):
            return wording.say("obstacle_rule", rule=wording.name(opening.rule._label))
        if relaxation.feature is None:
            return wording.say("reason_rule")
        key = "reason_low" if relaxation.side in ("low", "down") else "reason_high"
        reason = wording.say(key, reason=wording.name(relaxation.feature))
        return wording.say("obstacle_rule", rule=reason)

    def _lines(self, part: Task, outcome: Outcome) -> list[list[Line]]:
        if not len(outcome.cells):
            return []
        explanation = assemble(part, outcome)
        wording = self._wording.with_context(explanation._context)
        return [lines_of(explanation, answer, wording) for answer in outcome.index]

    def _tell_steps(self, row: int, told: list[Line], lines: list[Line]) -> None:
        """`told` are those of an answer's `lines` that pass a limit."""
        is_whole = len(told) == sum(line.is_own for line in lines)
        key = "obstacle_step" if is_whole else "obstacle_steps"
        text = self._wording.say(key, step=as_sentences(told, self._wording))
        self.texts[row] = self._with_assumptions(text, lines)

    def _with_assumptions(self, text: str, lines: list[Line]) -> str:
        if assumed := [line for line in lines if line.is_assumed]:
            return self._wording.joined("sentences", [text, as_sentences(assumed, self._wording)])
        return text


def _names_behind(rules: BoundRules, column: Any) -> set[Any]:
    """The columns and the actions whose change may move this column."""
    facts = rules.facts
    names = [[facts.schema.columns[c] for c in own.columns] for own in facts.schema.features]
    names += [[name] for name in facts.action_names]
    return {name for k in rules.choices_behind(facts.column(column).index) for name in names[k]}


class _AtMostOneBeyond(Rule):
    """At most one action passes its amount in `most`, which is by action name and by query row."""

    def __init__(self, most: dict[str, np.ndarray]) -> None:
        self.most = most

    def _limits(self, facts: RuleFacts, table: Table) -> Iterator[tuple[int, np.ndarray]]:
        for name, most in self.most.items():
            yield facts.place_of(name), table.of_rows(most)

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        limits = self._limits(rows.facts, rows.table)
        return np.sum([values[:, k] > most[sources] for k, most in limits], axis=0) <= 1

    def _lower(self, lowering: Lowering) -> None:
        n_beyond = lowering.graph.node(0)
        for k, most in self._limits(lowering.facts, lowering.table):
            n_beyond += lowering.cell(k) > most
        lowering.require(n_beyond <= 1)


def has_words(rule: Rule, wording: Wording) -> bool:
    """Whether a rule has a name or a label. Its repr is nothing for a customer to read."""
    return rule._name is not None or rule._label in wording.context.words.labels


def as_sentences(lines: list[Line], wording: Wording) -> str:
    """The texts one after the other, with no full stop at the end."""
    return wording.joined("sentences", [line.text.rstrip().removesuffix(".") for line in lines])
