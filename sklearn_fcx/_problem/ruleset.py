"""A list of rules, checked against a schema."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

from .._expressions.per_row import PerRowReader
from .._messages import brief
from .actions import Offer
from .draft import is_draft
from .facts import RuleFacts
from .rule import Rule


def as_rule_list(constraints: Any) -> list[Rule]:
    if constraints is None:
        return []
    rules = list(constraints) if isinstance(constraints, list | tuple) else [constraints]
    for rule in rules:
        if is_draft(rule):
            raise TypeError(
                "A draft needs a fit. Give it to the explainer as constraints, and call fit."
            )
        if not isinstance(rule, Rule):
            raise TypeError(
                f"constraints holds {brief(rule)}. Give a list of rules from "
                "sklearn_fcx.constraints, such as [Immutable('race'), NonDecreasing('age')], or "
                "'draft'."
            )
    return rules


def with_rules_of_call(fitted: list[Rule], given: list[Rule]) -> list[Rule]:
    """Both lists, but a given action takes the place of a fitted one with its name."""
    rules = list(fitted)
    places = {rule._action_name: place for place, rule in enumerate(rules) if rule._action_name}
    for rule in given:
        if rule._action_name in places:
            rules[places.pop(rule._action_name)] = rule
        else:
            rules.append(rule)
    return rules


class RuleSet:
    """The rules, and what they say of all rows. `BoundRules` applies them to particular ones."""

    def __init__(self, rules: list[Rule], facts: RuleFacts) -> None:
        self.whole_rules = rules  # as the user wrote them, with each `When` in one piece
        self.actions: list[Any] = [rule for rule in rules if rule._action_name]
        if self.actions:
            rules = [*rules, *self.actions[0]._implied_by(rules)]
        facts = replace(facts, action_names=tuple(action.name for action in self.actions))

        self.rules: list[Rule] = []  # with each `When` in pieces
        self.with_features: list[tuple[Rule, list[int]]] = []  # each whole rule, and what it names
        declarations = []
        for whole in rules:
            parts = whole._parts()
            own = [part._declare(facts) for part in parts]
            self.with_features.append((whole, sorted({j for each in own for j in each.named})))
            self.rules += parts
            declarations += own
        self.facts = facts.declaring(declarations)
        for rule in self.rules:
            rule._review(self.facts)

        self.as_given = self.rules  # for their text, once `rules` have their per-row values
        self.definitions = self.facts.definitions
        self.offers: list[Offer] = []  # of each action, once the rules are resolved
        self.unused_edges: list[tuple[Any, Any, str]] = []  # of a graph, each with the reason
        self.cutoff: str | None = None  # of the explained model, if it moves with the row

    @property
    def tolerance(self) -> float:
        """The largest of any effect."""
        return max((each.tolerance for each in self.definitions), default=0.0)

    def with_tolerance_up_to(self, most: float) -> RuleSet:
        capped = copy.copy(self)
        capped.definitions = tuple(
            replace(each, tolerance=most) if each.tolerance > most else each
            for each in self.definitions
        )
        return capped

    def resolved(self, per_row: PerRowReader, cutoff: str | None) -> RuleSet:
        """The rules with their per-row values read, for the rows of one call."""
        resolved = copy.copy(self)
        resolved.cutoff = cutoff
        resolved.rules = [rule._resolved(self.facts, per_row) for rule in self.rules]
        resolved.definitions = tuple(each.resolved(per_row) for each in self.definitions)
        resolved.offers = [action._offer(per_row) for action in self.actions]
        return resolved
