"""Rules and costs in words that a reviewer who does not program can check."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from .. import constraints as rules
from .. import costs
from .._tables.per_row import shown_argument
from ..constraints._rule import Rule
from ..constraints._ruleset import RuleSet
from .values import shown

_OPERATOR_WORDS = {
    "<=": "is at most",
    ">=": "is at least",
    "==": "is",
    "!=": "is not",
    "<": "is below",
    ">": "is above",
    "**": "to the power of",
    "*": "times",
    "//": "divided, and rounded down, by",
    "/": "divided by",
}
_QUOTED_OR_OPERATOR = re.compile(
    r"""('[^']*'|"[^"]*"|`[^`]*`)|\s*([<>=!]=|[<>]|\*\*?|//?)\s*|before\."""
)


def rulebook(ruleset: RuleSet, given_costs: Mapping[Any, Any], invariants: RuleSet) -> pd.DataFrame:
    features = ruleset.facts.schema.features
    lines = [
        (rule._label, tuple(features[j].name for j in named), f"{_meaning(rule)}.")
        for rule, named in ruleset.with_features
    ]
    lines += [
        (f"Cost of {name}", (name,), f"{_cost_meaning(name, cost)}.")
        for name, cost in given_costs.items()
    ]
    lines += [
        (rule._label, tuple(features[j].name for j in named), f"{_learned_meaning(rule)}.")
        for rule, named in invariants.with_features
    ]
    return pd.DataFrame(lines, columns=["name", "features", "meaning"], dtype=object)


def _meaning(rule: Rule) -> str:
    match rule:
        case rules.Action():
            return _action_meaning(rule)
        case rules.Immutable():
            return f"Never changed: {_joined(rule.features)}"
        case rules.Mutable(features=()):
            return "No column may be changed, except by an action"
        case rules.Mutable():
            return f"Apart from any actions, only these may be changed: {_joined(rule.features)}"
        case rules.NonDecreasing():
            return f"Never lowered: {_joined(rule.features)}"
        case rules.NonIncreasing():
            return f"Never raised: {_joined(rule.features)}"
        case rules.Range():
            ends = _given({"at least": rule.low, "at most": rule.high})
            return f"If {rule.feature} changes, it becomes {ends or 'anything'}"
        case rules.MaxStep():
            ways = _given({"falls by at most": rule.down, "rises by at most": rule.up})
            return f"{rule.feature} {ways or 'moves freely'}"
        case rules.Step():
            return f"If {rule.feature} changes, it becomes a multiple of {_words(rule.size)}"
        case rules.Allowed() if isinstance(rule.values, dict):
            moves = [f"from {old} to {_joined(new, 'or')}" for old, new in rule.values.items()]
            return f"{rule.feature} may change only {'; '.join(moves)}"
        case rules.Allowed():
            return f"{rule.feature} may change only to {_joined(rule.values, 'or')}"
        case rules.Codes():
            codes = _joined(rule.values, "or")
            return f"In {rule.feature}, {codes} is a code, and no change leads to or from it"
        case rules.IncreaseImplies():
            by = "" if rule.by is None else f", by at least {_words(rule.by)}"
            return f"If {rule.cause} rises, {rule.effect} rises too{by}"
        case rules.LessEqual():
            return f"If either changes, {rule.a} is at most {rule.b}"
        case rules.MaxChanges():
            return f"At most {rule.n} changes or actions are asked of one person"
        case rules.MaxTotal():
            return f"{_weighted_changes(rule.weights)} is at most {_words(rule.limit)}"
        case rules.Follows():
            return f"{rule.effect} moves by {_weighted_changes(rule.causes)}, at no cost"
        case rules.Derived():
            return f"{rule.feature} is recomputed as {_words(rule.function)}"
        case rules.Require():
            return f"Whatever the model says, nobody is accepted unless {_words(rule.condition)}"
        case rules.Custom():
            return f"A change is offered only if {_words(rule.function)}"
        case rules.OneHot():
            how_many = "At most" if rule.allow_none else "Exactly"
            return f"{how_many} one of {_joined(rule.features)} is on"
        case rules.SeenTogether():
            return f"{_joined(rule.features)} change only to combinations seen in training"
        case rules.When():
            return f"Only where {_words(rule.condition)}: {'. '.join(map(_meaning, rule.rules))}"
    return f"A rule of your own, {rule!r}"


def _learned_meaning(rule: Rule) -> str:
    meaning = _words(rule.function) if isinstance(rule, rules.Custom) else _meaning(rule)
    return f"Learned from the table, and kept wherever an answer can: {meaning}"


def _action_meaning(action: rules.Action) -> str:
    effects = [f"sets {name} to {_words(value)}" for name, value in (action.sets or {}).items()]
    for name, slope in (action.shifts or {}).items():
        is_fall = isinstance(slope, int | float) and slope < 0
        size = _words(-slope if is_fall else slope)
        if action.amounts is not None:
            size = "the amount" if size == "1" else f"the amount times ({size})"
        effects.append(f"{'lowers' if is_fall else 'raises'} {name} by {size}")
    sentences = [f"An action that {_joined(effects)}"]
    if isinstance(amounts := action.amounts, range):
        sentences.append(f"The amount is {amounts[0]} to {amounts[-1]}, in steps of {amounts.step}")
    elif amounts is not None:
        sentences.append(f"The amount is {_joined(amounts, 'or')}")
    if action.limit is not None:
        sentences.append(f"The amount is at most {_words(action.limit)}")
    if action.when is not None:
        sentences.append(f"It is open only where {_words(action.when)}")
    cost = "what its changes usually do" if action.cost is None else _words(action.cost)
    return ". ".join([*sentences, f"It costs {cost}"])


def _cost_meaning(name: Any, cost: Any) -> str:
    match cost:
        case costs.Linear():
            unit = "typical deviation or tier" if cost.per is None else _words(cost.per)
            ways = [
                f"{way} is forbidden" if rate == math.inf else f"{way} costs {_words(rate)}"
                for way, rate in (("going up", cost.up), ("going down", cost.down))
            ]
            return f"For each {unit} of {name}, {_joined(ways)}"
        case costs.Percentile():
            return f"Moving {name} past a quarter of the training rows costs 1"
        case costs.Transitions():
            moves = [
                f"from {a} to {b} costs {_words(price)}" for (a, b), price in cost.costs.items()
            ]
            return f"Changing {name} {'; '.join(moves)}; any other way costs {_words(cost.default)}"
    return f"A change of {name} costs {_words(cost.function)}"


def _weighted_changes(weights: Mapping[Any, Any]) -> str:
    return " plus ".join(
        f"the change of {name}, counted by level as {dict(weight)}"
        if isinstance(weight, Mapping)
        else f"{_words(weight)} times the change of {name}"
        for name, weight in weights.items()
    )


def _given(by_words: dict[str, Any]) -> str:
    given = [f"{words} {_words(value)}" for words, value in by_words.items() if value is not None]
    return " and ".join(given)


def _joined(values: Iterable[Any], last: str = "and") -> str:
    *others, final = list(map(shown, values)) or ["nothing"]
    return f"{', '.join(others)} {last} {final}" if others else final


def _words(value: Any) -> str:
    if callable(value):
        return f"what the function {shown_argument(value, longest=0)} says"
    return _QUOTED_OR_OPERATOR.sub(_spelled_out, value) if isinstance(value, str) else shown(value)


def _spelled_out(match: re.Match[str]) -> str:
    quoted, operator = match.groups()
    if operator:
        return f" {_OPERATOR_WORDS[operator]} "
    return quoted.strip("`") if quoted else "the original "
