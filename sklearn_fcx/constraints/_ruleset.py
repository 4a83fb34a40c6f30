"""A list of rules, checked against a schema."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from .._messages import brief
from .._tables.per_row import PerRowReader
from ._action import Action
from ._columns import Drawn
from ._facts import RuleFacts
from ._invariant import WhereKept
from ._rule import Rule
from ._single import Mutable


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


class RuleSet:
    """The rules, and what they say of all rows. `BoundRules` applies them to particular ones."""

    def __init__(self, rules: list[Rule], facts: RuleFacts) -> None:
        self.whole_rules = rules  # as the user wrote them, with each `When` in one piece
        self.has_actions = any(isinstance(rule, Action) for rule in rules)
        if self.has_actions and not any(isinstance(rule, Mutable) for rule in rules):
            rules = [*rules, Mutable().named("columns change only through actions")]
        self.facts = facts
        self.with_features: list[tuple[Rule, list[int]]] = []  # each whole rule, and what it names
        parts = []
        named_by_rule = []
        for whole in rules:
            all_named: set[int] = set()
            for part in whole._parts():
                facts.named.clear()
                part._declare(facts)
                parts.append(part)
                named_by_rule.append(list(facts.named))
                all_named |= facts.named
            self.with_features.append((whole, sorted(all_named)))
        rules = parts
        self.rules = rules
        self.as_given = rules  # for their text, once `rules` have their per-row values
        # A rule that names no feature may read any.
        self.reads_derived = [
            bool(np.any(facts.derived[named] if named else facts.derived))
            and not rule._concerns_actions
            for rule, named in zip(rules, named_by_rule, strict=True)
        ]
        for rule in rules:
            rule._review(facts)

    @property
    def actions(self) -> list[Action]:
        return [rule for rule in self.rules if isinstance(rule, Action)]

    def resolved(self, per_row: PerRowReader) -> RuleSet:
        """The rules with their per-row values read, for the rows of one call."""
        resolved = copy.copy(self)
        resolved.rules = [rule._resolved(self.facts, per_row) for rule in self.rules]
        return resolved

    def with_invariants(self, invariants: list[WhereKept]) -> RuleSet:
        """The same, with invariants in force as rules, but for those that no change can break."""
        facts = self.facts
        still = {j for j in facts.without_action() if not facts.can_follow(j)}
        invariants = [each for each in invariants if not set(each.features) <= still]
        coherent = copy.copy(self)
        coherent.rules = [*self.rules, *invariants]
        reads_derived = [bool(self.facts.derived.any())] * len(invariants)
        coherent.reads_derived = [*self.reads_derived, *reads_derived]
        return coherent

    def penalty(self, drawn: Drawn) -> Any:
        """The penalty of the rules between features. Limits on cells reach the loss as bounds."""
        return sum(rule._penalty(self.facts, drawn) for rule in self.rules)
