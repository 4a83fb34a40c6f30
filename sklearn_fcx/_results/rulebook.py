"""Rules and costs in words that a reviewer who does not program can check."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from .. import constraints as rules
from .. import costs
from .._explaining.request import ExplainSettings, FittedState, invariants_of, make_rules
from .._expressions.action_text import AMOUNT
from .._expressions.parsing import failing_if_missing
from .._expressions.per_row import is_column, shown_argument
from .._models.ask.outputs import ModelProfile
from .._problem.facts import RuleFacts
from .._problem.rule import Rule
from .values import distance, shown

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
_QUOTED = r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`)"""
_QUOTED_OR_OPERATOR = re.compile(_QUOTED + r"|\s*([<>=!]=|[<>]|\*\*?|//?)\s*|\bbefore\.")
_QUOTED_OR_AMOUNT = re.compile(_QUOTED + rf"|(?<![\w.]){AMOUNT}\b")
_CHOSEN = "the chosen amount"  # a column may be named "amount" too

_MOST_LISTED = 4  # amounts, if they are evenly spaced
LEARNED = "Learned from the table, and kept wherever an answer can: "
Line = tuple[str, tuple[Any, ...], str]  # a name, its features, and its meaning


def rulebook(fitted: FittedState, settings: ExplainSettings) -> pd.DataFrame:
    ruleset = make_rules(fitted, settings)
    facts = ruleset.facts

    def names(features: list[int]) -> tuple[Any, ...]:
        return tuple(facts.schema.features[j].name for j in features)

    lines = [(r._label, names(named), _meaning(r, facts)) for r, named in ruleset.with_features]
    lines += [(f"Cost of {n}", (n,), _cost_meaning(n, cost)) for n, cost in settings.costs.items()]
    lines += _settings(fitted, settings, facts)
    lines += [
        (rule._label, names(named), _learned_meaning(rule, facts))
        for rule, named in invariants_of(fitted, settings).with_features
    ]
    table = pd.DataFrame(lines, columns=["name", "features", "meaning"], dtype=object)
    return table.assign(meaning=table["meaning"] + ".")


def decision_in_words(fitted: FittedState, settings: ExplainSettings) -> list[str]:
    """Sentences that say who is accepted: by the model, and by each knock-out."""
    ruleset = make_rules(fitted, settings)
    if settings.target is None:
        sentences = ["Each row is to get the class that the model now puts second"]
    else:
        cutoff = (
            _cutoff(fitted.model.profile, settings) or f"it predicts {_classes(settings.target)}"
        )
        sentences = [f"The model accepts a row if {cutoff}"]
    knock_outs = [r for r in settings.rules if any(part._is_knock_out for part in r._parts())]
    sentences += [_meaning(rule, ruleset.facts) for rule in knock_outs]
    return [f"{sentence}." for sentence in sentences]


def _settings(fitted: FittedState, settings: ExplainSettings, facts: RuleFacts) -> Iterator[Line]:
    """The parameters that are part of a policy, as far as they are set."""
    weights = {} if settings.feature_weights is None else settings.feature_weights
    for name, weight in weights.items():
        yield (
            f"Weight of {name}",
            (name,),
            f"The cost of changing {name} counts {shown(weight)} times",
        )
    for name in settings.feature_ranges or {}:
        low, high = map(shown, facts.ranges[facts.column(name).index])
        meaning = f"In place of its training range, {name} may change to between {low} and {high}"
        yield f"Range of {name}", (name,), meaning
    if settings.fill_missing:
        yield "Missing values", (), "A missing value may be supplied"
    if cutoff := _cutoff(fitted.model.profile, settings):
        yield "Cut-off", (), f"The model accepts a row if {cutoff}"
    if settings.headroom:
        yield "Headroom", (), f"An answer passes the cut-off by at least {shown(settings.headroom)}"
    if settings.robustness is not None:
        share = f"{shown(100 * settings.robustness)}% of retrained models"
        yield (
            "Robustness",
            (),
            f"Where they can, answers are chosen so that about {share} accept them",
        )


def _goal_words(target: Any, threshold: Any) -> str | None:
    """The condition for a number that decides; None if the predicted class does."""
    if isinstance(target, tuple | list):
        return f"its prediction is {_given({'at least': target[0], 'at most': target[1]})}"
    if threshold is not None:
        return f"the probability of {_classes(target)} is at least {_words(threshold)}"
    return None


def _classes(target: Any) -> str:
    return _joined(
        sorted(target, key=str) if isinstance(target, set | frozenset) else [target], "or"
    )


def _cutoff(profile: ModelProfile, settings: ExplainSettings) -> str | None:
    if words := _goal_words(settings.target, settings.threshold):
        return words
    if profile.cutoff and profile.output.is_probability:
        sides = f"{shown(profile.classes[1])} from a probability of {expit(profile.cutoff):.4g} on"
        return f"it predicts the target, and it predicts {sides}"
    return None


def _meaning(rule: Rule, facts: RuleFacts) -> str:
    match rule:
        case rules.Action():
            return _action_meaning(rule, facts)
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
            words = _cell_words(rule.feature, facts)
            ends = _given({"at least": rule.low, "at most": rule.high}, words)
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
        case rules.Meanwhile():
            new = _words(rule.expression)
            return f"Before the person comes back, {rule.feature} becomes {new}, at no cost"
        case rules.Require():
            meaning = f"Whatever the model says, nobody is accepted unless {_words(rule.condition)}"
            return meaning + _missing_note(rule.condition, facts)
        case rules.Passes():
            goal = (
                _goal_words(rule.target, rule.threshold) or f"it predicts {_classes(rule.target)}"
            )
            model = shown_argument(rule.model, longest=0).strip("<>")
            return f"Nobody is accepted unless, by a second model ({model}), {goal}"
        case rules.Custom():
            subject = "A change of these columns" if rule._is_text else "A change"
            return f"{subject} is offered only if {_words(rule.function)}"
        case rules.OneHot():
            how_many = "At most" if rule.allow_none else "Exactly"
            return f"{how_many} one of {_joined(rule.features)} is on"
        case rules.SeenTogether():
            return f"{_joined(rule.features)} change only to combinations seen in training"
        case rules.When():
            inner = ". ".join(_meaning(each, facts) for each in rule.rules)
            return f"Only where {_words(rule.condition)}: {inner}"
    return f"A rule of your own, {rule!r}"


def _missing_note(condition: Any, facts: RuleFacts) -> str:
    names = failing_if_missing(condition) if isinstance(condition, str) else []
    coded = {str(facts.schema.features[j].name) for j in facts.codes}
    what = "missing or a code" if coded.intersection(names) else "missing"
    return f". Where {_joined(names, 'or')} is {what}, a comparison with it fails" if names else ""


def _learned_meaning(rule: Rule, facts: RuleFacts) -> str:
    meaning = _words(rule.function) if isinstance(rule, rules.Custom) else _meaning(rule, facts)
    return LEARNED + meaning


def _action_meaning(action: rules.Action, facts: RuleFacts) -> str:
    effects = []
    for name, value in (action.sets or {}).items():
        is_number = facts.column(name).feature.is_number
        new = _with_chosen_amount(action, value) if is_number else value
        effects.append(f"sets {name} to {_cell_words(name, facts)(new)}")
    for name, slope in (action.shifts or {}).items():
        # Only a constant has the same sign for everybody.
        is_constant = isinstance(slope, Real | Decimal)
        size = _words(abs(slope) if is_constant else slope)
        if action.amounts is not None:
            size = _CHOSEN if size == "1" else f"{_CHOSEN} times ({size})"
        verb = ("lowers" if slope < 0 else "raises") if is_constant else "changes"
        effects.append(f"{verb} {name} by {size}")
    sentences = [f"An action that {_joined(effects)}"]
    if (amounts := action.amounts) is not None:
        steps = {distance(low, high) for low, high in pairwise(amounts)}
        listed = (
            f"{shown(amounts[0])} to {shown(amounts[-1])}, in steps of {shown(min(steps or [0]))}"
        )
        is_even = len(amounts) > _MOST_LISTED and len(steps) == 1
        sentences.append(f"The chosen amount is {listed if is_even else _joined(amounts, 'or')}")
    if action.limit is not None:
        sentences.append(f"The chosen amount is at most {_words(action.limit)}")
    if action.when is not None:
        sentences.append(f"It is open only where {_words(action.when)}")
    if action.cost is None:
        sentences.append("It costs what its changes usually do")
    else:
        sentences.append(f"It costs {_words(_with_chosen_amount(action, action.cost))}")
    if action.text:
        sentences.append(f'The person is told: "{action.text}"')
    return ". ".join(sentences)


def _with_chosen_amount(action: rules.Action, value: Any) -> Any:
    """In an action's `cost` and `sets`, the name `amount` is its own, and no column."""
    if action.amounts is None or not isinstance(value, str):
        return value
    return _QUOTED_OR_AMOUNT.sub(lambda match: match[1] or f"`{_CHOSEN}`", value)


def _cost_meaning(name: Any, cost: Any) -> str:
    match cost:
        case costs.Linear():
            unit = "typical deviation or tier" if cost.per is None else _words(cost.per)
            ways = [
                f"{way} is forbidden"
                if np.array_equal(rate, math.inf)
                else f"{way} costs {_words(rate)}"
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


def _cell_words(name: Any, facts: RuleFacts) -> Callable[[Any], str]:
    """How to word a value of this column. For a category, text is a level and no expression."""
    is_number = facts.column(name).feature.is_number
    return lambda value: (
        _words(value) if is_number or callable(value) or is_column(value) else shown(value)
    )


def _given(by_words: dict[str, Any], words: Callable[[Any], str] | None = None) -> str:
    words = words or _words
    return " and ".join(f"{end} {words(v)}" for end, v in by_words.items() if v is not None)


def _joined(values: Iterable[Any], last: str = "and") -> str:
    *others, final = list(map(shown, values)) or ["nothing"]
    return f"{', '.join(others)} {last} {final}" if others else final


def _words(value: Any) -> str:
    if is_column(value):
        return "each row's own value"
    if callable(value):
        return f"what the function {shown_argument(value, longest=0)} says"
    return _QUOTED_OR_OPERATOR.sub(_spelled_out, value) if isinstance(value, str) else shown(value)


def _spelled_out(match: re.Match[str]) -> str:
    quoted, operator = match.groups()
    if operator:
        return f" {_OPERATOR_WORDS[operator]} "
    return quoted.strip("`") if quoted else "the original "
