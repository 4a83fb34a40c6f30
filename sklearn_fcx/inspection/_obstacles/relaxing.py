"""The single ways in which a list of rules can be relaxed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from ... import constraints as c
from ..._explaining.outcome import Outcome
from ..._explaining.task import Task
from ..._problem.columns import RuleColumn
from ..._problem.rule import FeatureListRule, Rule
from ...constraints._action import MOST_AMOUNTS

_FEWEST_TIMES = 5  # an action's amounts go on to at least this many times the largest
_NUDGE = 1e-11  # of the numbers compared; ten times the rounding error that the rules forgive


@dataclass(frozen=True)
class Dial:
    """A limit that can be turned, row by row. Times `sign`, a larger one allows more."""

    rule_at: Callable[[np.ndarray], Rule]  # with this limit for each row of the query
    used_by: Callable[[Outcome, np.ndarray], np.ndarray]  # answers and their rows as they were
    now: np.ndarray
    nudge: float  # a limit that falls short by this much fails, whatever a rule allows for rounding
    sign: int = 1


@dataclass(frozen=True)
class Relaxation:
    feature: Any
    instead: list[Rule]  # what takes the rule's place
    dial: Dial | None = None
    side: str = ""  # of a rule with two limits, the one that is lifted


def all_relaxations(task: Task) -> list[tuple[int, Rule, Relaxation]]:
    """Each one of a call's rules, with the rule and its place."""
    rules = enumerate(task.settings.rules)
    return [(place, rule, each) for place, rule in rules for each in relaxations_of(rule, task)]


def relaxations_of(rule: Rule, task: Task) -> Iterator[Relaxation]:
    """Rules that describe the table, such as `Derived`, are no obstacle that anyone could lift."""
    facts = task.request.rules.facts
    match rule:
        case c.Action():
            yield from _of_action(rule, task)
        case c.Mutable():
            for name in facts.schema.columns:
                if name not in rule.features and not facts.derived[facts.column(name).index]:
                    yield Relaxation(name, [rule._with(features=(*rule.features, name))])
        case c.Immutable() | c.NonDecreasing() | c.NonIncreasing():
            for name in rule.features:
                yield Relaxation(name, [_without(rule, name)])
        case c.MaxStep():
            yield from _of_limits(rule, task, {"down": -1, "up": 1})
        case c.Range():
            yield from _of_limits(rule, task, {"low": -1, "high": 1})
        case c.MaxTotal():
            yield Relaxation(None, [], _total_dial(rule, task))
        case c.MaxChanges():
            yield Relaxation(None, [], _count_dial(rule, task))
        case c.When():
            for place, inner in enumerate(rule.rules):
                for each in relaxations_of(inner, task):
                    yield _within(rule, place, each)
        case _ if not rule._describes_table:
            named = next(
                (js for whole, js in task.request.rules.with_features if whole is rule), []
            )
            yield Relaxation(facts.schema.features[named[0]].name if len(named) == 1 else None, [])


def _without(rule: FeatureListRule, name: Any) -> Rule:
    return rule._with(features=tuple(other for other in rule.features if other != name))


def _within(when: c.When, place: int, inner: Relaxation) -> Relaxation:
    def wrapped(*instead: Rule) -> Rule:
        return when._with(rules=(*when.rules[:place], *instead, *when.rules[place + 1 :]))

    dial = inner.dial
    if dial is None:
        return replace(inner, instead=[wrapped(*inner.instead)])
    outer = replace(dial, rule_at=lambda limit: wrapped(dial.rule_at(limit)))
    return replace(inner, instead=[wrapped(*inner.instead)], dial=outer)


def _of_action(action: c.Action, task: Task) -> Iterator[Relaxation]:
    """Its limit is lifted, and its amounts go on. To whom it is open is a fact, and no obstacle."""
    if action.limit is None and action.amounts is None:
        return
    wider = widened(action, _longest_reach(action, task))
    names = task.request.rules.facts.action_names
    place = len(task.table.schema.features) + names.index(action.name)
    dial = Dial(
        rule_at=lambda limit: wider._with(limit=limit),
        used_by=lambda outcome, _: wider._choices[outcome.plans[:, place].astype(int)],
        now=largest_amount(action, task),
        nudge=_NUDGE * wider._choices[-1],
    )
    yield Relaxation(action._moved_columns[0], [wider], dial)


def largest_amount(action: c.Action, task: Task) -> np.ndarray:
    """For each row of the query, the most that an action offers."""
    limit = math.inf if action.limit is None else action.limit
    limits = np.nan_to_num(task.per_row.numbers(limit, "limit", may_lack=True))
    return np.minimum(limits, action._choices[-1])


def widened(action: c.Action, largest: float) -> c.Action:
    """The action with no limit, and with its amounts going on in their last step to `largest`."""
    if action.amounts is None:
        return action._with(limit=None)
    before, last = action._choices[-2:]
    n_more = min(int((largest - last) / (last - before)), MOST_AMOUNTS - len(action.amounts))
    more = [float(f"{last + k * (last - before):.12g}") for k in range(1, n_more + 1)]
    # A cost that falls with the amount was not written for these amounts.
    cost = f"max(({action.cost}), 0)" if isinstance(action.cost, str) else action.cost
    return action._with(amounts=[*action.amounts, *more], limit=None, cost=cost)


def _longest_reach(action: c.Action, task: Task) -> float:
    """An amount at which each column that the action shifts has crossed its training range."""
    resolved = next(each for each in task.request.rules.actions if each.name == action.name)
    reach = _FEWEST_TIMES * action._choices[-1]
    for j, slopes in resolved._per_row.slopes.items():
        sizes = np.abs(slopes[np.isfinite(slopes) & (slopes != 0)])
        if len(sizes):
            reach = max(reach, task.table.schema.features[j].span / np.median(sizes))
    return float(reach)


def _of_limits(
    rule: c.MaxStep | c.Range, task: Task, signs: dict[str, int]
) -> Iterator[Relaxation]:
    is_number = task.request.rules.facts.column(rule.feature).feature.is_number
    for argument, sign in signs.items():
        if getattr(rule, argument) is not None:
            has_dial = is_number or isinstance(rule, c.MaxStep)  # the ends of levels are no numbers
            dial = _cell_dial(rule, argument, sign, task) if has_dial else None
            yield Relaxation(rule.feature, [rule._with(**{argument: None})], dial, argument)


def _cell_dial(rule: c.MaxStep | c.Range, argument: str, sign: int, task: Task) -> Dial:
    facts = task.request.rules.facts
    column = facts.column(rule.feature)
    is_change = isinstance(rule, c.MaxStep)

    def used_by(outcome: Outcome, origin: np.ndarray) -> np.ndarray:
        if is_change:
            return np.maximum(_spent([(column, sign)], outcome.values, origin), 0)
        return column.read(outcome.values)

    return Dial(
        rule_at=lambda limit: rule._with(**{argument: limit}),
        used_by=used_by,
        now=task.per_row.numbers(getattr(rule, argument), argument),
        nudge=min(_NUDGE * _size(column, task), float(facts.exact_step(column.index)) / 2),
        sign=1 if is_change else sign,
    )


def _total_dial(rule: c.MaxTotal, task: Task) -> Dial:
    terms = rule._terms(task.request.rules.facts)
    return Dial(
        rule_at=lambda limit: rule._with(limit=limit),
        used_by=lambda outcome, origin: _spent(terms, outcome.values, origin),
        now=task.per_row.numbers(rule.limit, "limit"),
        nudge=_NUDGE * sum(abs(weight) * _size(column, task) for column, weight in terms),
    )


def _spent(
    terms: list[tuple[RuleColumn, float]], after: np.ndarray, before: np.ndarray
) -> np.ndarray:
    """The weighted sum of each answer's changes, worked out in decimals: 0.7 - 0.4 is 0.3."""
    totals = [Decimal(0)] * len(after)
    for column, weight in terms:
        ends = zip(column.read(after).tolist(), column.read(before).tolist(), strict=True)
        for at, (new, old) in enumerate(ends):
            if not math.isnan(new - old):
                totals[at] += Decimal(str(weight)) * (Decimal(str(new)) - Decimal(str(old)))
    return np.array(totals, float)


def _size(column: RuleColumn, task: Task) -> float:
    """How large a column's numbers or tiers get, in training or in the rows asked about."""
    ends = task.request.rules.facts.ranges[column.index]
    readings = np.r_[ends, len(column.feature.levels), column.read(task.table.origin)]
    return float(np.nanmax(np.abs(readings)))


def _count_dial(rule: c.MaxChanges, task: Task) -> Dial:
    def rule_at(limit: np.ndarray) -> Rule:
        """`MaxChanges` takes no per-row value, so each number gets a `When`."""
        counts = np.floor(limit)
        each = [c.When(counts == n, c.MaxChanges(int(n))) for n in np.unique(counts)]
        return c.When(True, *each)

    now = np.full(len(task.table), float(rule.n))
    return Dial(rule_at, lambda outcome, _: outcome.measures["n_changes"], now, 0.5)
