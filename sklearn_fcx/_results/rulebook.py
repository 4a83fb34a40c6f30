"""Rules and costs in words that a reviewer who does not program can check."""

from __future__ import annotations

import math
from collections.abc import Iterator, Set
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from .. import costs
from .._explaining.request import ExplainSettings, FittedState, invariants_of, make_rules
from .._expressions.saying import listed
from .._problem.words import RuleWords
from .._tables.format_strings import EXACT_DIGITS, figure, shown
from ..constraints import OneHot

LEARNED = "Learned from the table, and kept wherever an answer can: "
_MOST_LISTED = 5  # classes
Line = tuple[str, tuple[Any, ...], str]  # a name, its features, and its meaning


def rulebook(fitted: FittedState, settings: ExplainSettings) -> pd.DataFrame:
    book = RuleBook(fitted, settings)
    learned = [(name, features, LEARNED + meaning) for name, features, meaning in book.invariants()]
    lines = [*book.rules(), *book.costs(), *book.settings(), *learned]
    table = pd.DataFrame(lines, columns=["name", "features", "meaning"], dtype=object)
    return table.assign(meaning=table["meaning"] + ".")


class RuleBook:
    """The lines of a policy.

    `own_words` are the fields of `RuleWords` that hold the user's words.
    """

    def __init__(self, fitted: FittedState, settings: ExplainSettings, **own_words: Any) -> None:
        self._fitted = fitted
        self._settings = settings
        self.ruleset = make_rules(fitted, settings)
        self.words = RuleWords(self.ruleset.facts, **own_words)

    def rules(self) -> Iterator[Line]:
        for rule, named in self.ruleset.with_features:
            yield rule._label, self._names(named), rule._meaning(self.words)

    def invariants(self) -> Iterator[Line]:
        for rule, named in invariants_of(self._fitted, self._settings).with_features:
            yield rule._label, self._names(named), rule._statement(self.words)

    def costs(self) -> Iterator[Line]:
        for name, cost in self._settings.costs.items():
            yield f"Cost of {self.words.name(name)}", (name,), _cost_meaning(name, cost, self.words)

    def decision(self) -> list[str]:
        """Sentences that say who is accepted: by the model, and by each knock-out."""
        knock_outs = [
            rule._meaning(self.words) for rule in self.ruleset.rules if rule._is_knock_out
        ]
        return [f"The model accepts a row if {self._goal()}", *knock_outs]

    def cost_in_general(self) -> str:
        usual = (
            "Cost measures how hard an option is, and is no amount of money. Unless the policy "
            "says otherwise, it costs 1 to change a category, to move one tier, or to move a "
            "number by its typical distance from the median"
        )
        if not self._settings.change_cost:
            return usual
        return (
            f"{usual}. To rank options, {shown(self._settings.change_cost)} is added for each step"
        )

    def settings(self) -> Iterator[Line]:
        """What is guessed of the table, and the parameters of a policy as far as they are set."""
        settings, words = self._settings, self.words
        yield from self._guessed_groups()
        for cause, effect, reason in self.ruleset.unused_edges:
            link = f"from {words.name(cause)} to {words.name(effect)}"
            meaning = f"The edge {link} is no equation, as {reason}. It only shapes the generator"
            yield "Causal graph", (cause, effect), meaning
        weights = {} if settings.feature_weights is None else settings.feature_weights
        for name, weight in weights.items():
            meaning = f"The cost of changing {words.name(name)} counts {shown(weight)} times"
            yield f"Weight of {words.name(name)}", (name,), meaning
        for name in settings.feature_ranges or {}:
            own = words.facts[words.facts.column(name).index]
            ends = f"between {words.value(name, own.low)} and {words.value(name, own.high)}"
            meaning = f"In place of its training range, {words.name(name)} may change to {ends}"
            yield f"Range of {words.name(name)}", (name,), meaning
        if settings.fill_missing:
            yield "Missing values", (), "A missing value may be supplied"
        if self._has_cutoff():
            yield "Cut-off", (), f"The model accepts a row if {self._goal()}"
        if settings.headroom:
            headroom = figure(settings.headroom, EXACT_DIGITS)
            yield "Headroom", (), f"An answer passes the cut-off by at least {headroom}"
        if settings.robustness is not None:
            share = f"{shown(100 * settings.robustness)}% of retrained models"
            meaning = f"Where they can, answers are chosen so that at least {share} accept them"
            yield "Robustness", (), meaning
        if settings.min_survival:
            share = f"{shown(100 * settings.min_survival)}% of retrained models"
            yield "Floor", (), f"An option is offered only if at least {share} accept it"

    def _names(self, features: list[int]) -> tuple[Any, ...]:
        return tuple(self._fitted.schema.features[j].name for j in features)

    def _guessed_groups(self) -> Iterator[Line]:
        schema = self._fitted.schema
        rules = [rule for rule in self._settings.rules if isinstance(rule, OneHot)]
        declared = {name for rule in rules for name in rule.features}
        for feature in schema.features:
            names = tuple(schema.columns[c] for c in feature.columns)
            if feature.kind == "group" and declared.isdisjoint(names):
                meaning = OneHot(*names, allow_none=feature.allows_none)._meaning(self.words)
                yield "One category", names, f"Guessed from the table: {meaning}"

    def _has_cutoff(self) -> bool:
        profile = self._fitted.model.profile
        has_own = bool(profile.cutoff) and profile.output.is_probability
        return has_own or self._settings.threshold is not None or not profile.classes

    def _goal(self) -> str:
        """Where `predict` decides, this also says how it does."""
        target, threshold = self._settings.target, self._settings.threshold
        profile = self._fitted.model.profile
        if target is None:
            return "the row falls in the class that is asked for"
        if threshold is not None or not profile.output.is_probability:
            return self.words.goal(target, threshold)
        wanted = [
            c for c in profile.classes if c in (target if isinstance(target, Set) else [target])
        ]
        if len(profile.classes) > 2 or len(wanted) > 1:
            others = [shown(each) for each in profile.classes if each not in wanted]
            rivals = listed(others, "or") if len(others) <= _MOST_LISTED else "any other class"
            return f"the class {listed(map(shown, wanted), 'or')} is likelier than {rivals}"
        cutoff = expit(profile.cutoff if wanted[0] == profile.classes[1] else -profile.cutoff)
        return (
            f"the probability of the class {shown(wanted[0])} is above {figure(cutoff, 4, [0, 1])}"
        )


def _cost_meaning(name: Any, cost: Any, words: RuleWords) -> str:
    column = words.name(name)
    match cost:
        case costs.Linear():
            unit = "typical deviation or tier" if cost.per is None else words.of(cost.per)
            ways = [
                f"{way} is forbidden"
                if np.array_equal(rate, math.inf)
                else f"{way} costs {words.of(rate)}"
                for way, rate in (("going up", cost.up), ("going down", cost.down))
            ]
            return f"For each {unit} of {column}, {listed(ways)}"
        case costs.Percentile():
            return f"Moving {column} past a quarter of the training rows costs 1"
        case costs.Transitions():
            moves = [
                f"from {words.value(name, old)} to {words.value(name, new)} costs {words.of(price)}"
                for (old, new), price in cost.costs.items()
            ]
            return (
                f"Changing {column} {'; '.join(moves)}; any other way costs {shown(cost.default)}"
            )
    return f"A change of {column} costs {words.of(cost.function)}"
