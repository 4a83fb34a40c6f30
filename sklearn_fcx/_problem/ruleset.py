"""A list of rules, checked against a schema."""

from __future__ import annotations

import copy
from typing import Any

from .._expressions.per_row import PerRowReader
from .._messages import brief
from ..constraints._action import Action
from ..constraints._single import Mutable
from .facts import RuleFacts
from .rule import Rule


def as_rule_list(constraints: Any) -> list[Rule]:
    if constraints is None:
        return []
    rules = list(constraints) if isinstance(constraints, list | tuple) else [constraints]
    for rule in rules:
        if not isinstance(rule, Rule):
            raise TypeError(
                f"constraints holds {brief(rule)}. Give a list of rules from "
                "sklearn_fcx.constraints, such as [Immutable('race'), NonDecreasing('age')]."
            )
    return rules


def with_rules_of_call(fitted: list[Rule], given: list[Rule]) -> list[Rule]:
    """Both lists, but a given action takes the place of a fitted one with its name."""
    rules = list(fitted)
    places = {rule.name: place for place, rule in enumerate(rules) if isinstance(rule, Action)}
    for rule in given:
        if isinstance(rule, Action) and rule.name in places:
            rules[places.pop(rule.name)] = rule
        else:
            rules.append(rule)
    return rules


class RuleSet:
    """The rules, and what they say of all rows. `BoundRules` applies them to particular ones."""

    def __init__(self, rules: list[Rule], facts: RuleFacts) -> None:
        self.whole_rules = rules  # as the user wrote them, with each `When` in one piece
        self.has_actions = any(isinstance(rule, Action) for rule in rules)
        if self.has_actions and not any(isinstance(rule, Mutable) for rule in rules):
            rules = [*rules, Mutable().named("columns change only through actions")]
        self.facts = facts
        self.cutoff: str | None = None  # of the explained model, if it moves with the row
        facts.action_names = [rule.name for rule in rules if isinstance(rule, Action)]
        self.with_features: list[tuple[Rule, list[int]]] = []  # each whole rule, and what it names
        parts = []
        for whole in rules:
            all_named: set[int] = set()
            for part in whole._parts():
                facts.named.clear()
                part._declare(facts)
                parts.append(part)
                all_named |= facts.named
            self.with_features.append((whole, sorted(all_named)))
        rules = parts
        self.rules = rules
        self.as_given = rules  # for their text, once `rules` have their per-row values
        for rule in rules:
            rule._review(facts)

    @property
    def actions(self) -> list[Action]:
        return [rule for rule in self.rules if isinstance(rule, Action)]

    def resolved(self, per_row: PerRowReader, cutoff: str | None) -> RuleSet:
        """The rules with their per-row values read, for the rows of one call."""
        resolved = copy.copy(self)
        resolved.cutoff = cutoff
        resolved.rules = [rule._resolved(self.facts, per_row) for rule in self.rules]
        return resolved
