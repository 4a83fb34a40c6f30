"""The linear conditions and definitions, as they act on the network's encoded draws."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from .._core.encoding import Encoding
from .._core.linear import Term
from ..constraints._facts import RuleFacts
from ..constraints._lowering import Lowering
from ..constraints._rule import Rule
from ..constraints._ruleset import RuleSet


class RulePenalty:
    """How much further than its row a draw is from keeping each linear condition.

    A draw does not know its row's own values, so a condition that needs one is left out. Limits on
    single cells reach the loss as bounds.
    """

    def __init__(self, rules: RuleSet, encoding: Encoding, invariants: Sequence[Rule] = ()) -> None:
        lowering = Lowering(rules.facts, rules.facts.no_rows)
        for rule in (*rules.rules, *invariants):
            rule._lower(lowering)
        self._facts = rules.facts
        self._encoding = encoding
        self._conditions: list[tuple[dict[Term, float], float, bool, Term | None]] = []
        for condition in lowering.conditions:
            weights = condition.weights or {}
            terms = {term: weight for term, weight in weights.items() if term and weight}
            constant = weights.get(None, 0.0)
            if terms and condition.rows is None and abs(constant) < np.finfo(np.float32).max:
                self._conditions.append((terms, constant, condition.is_equality, condition.rise))

    def __call__(self, before: Tensor, after: Tensor, unit: str) -> Any:
        """`unit` names the attribute of a feature that counts as 1: "scale" or "span"."""
        penalty: Any = 0
        for terms, constant, is_equality, rise in self._conditions:
            was: Any
            now: Any
            was, now = (
                sum(
                    w * self._read(term, before if term.is_before else row)
                    for term, w in terms.items()
                )
                for row in (before, after)
            )
            if rise is not None:
                excess = self._lack_of_effect(
                    terms, now, constant, self._read(rise, after) - self._read(rise, before), rise
                )
            elif is_equality:
                excess = abs(now + constant) - abs(was + constant)
            else:
                excess = now + constant - (was + constant).clamp(min=0)
            features = self._encoding.features
            size = max(abs(w) * getattr(features[term.feature], unit) for term, w in terms.items())
            penalty = penalty + excess.clamp(min=0) / size
        return penalty

    def _lack_of_effect(
        self, terms: dict[Term, float], fall: Any, least: float, rise: Tensor, cause: Term
    ) -> Tensor:
        """What an effect lacks of its `least` rise, which counts as far as its cause has risen."""
        has_risen = (rise / float(self._facts.exact_step(cause.feature))).clamp(0, 1)
        step = float(self._facts.exact_step(next(iter(terms)).feature))
        return (fall + max(least, step) * has_risen) * (has_risen > 0)

    def _read(self, term: Term, encoded: Tensor) -> Any:
        if term.feature not in self._encoding.slices:
            return encoded.new_zeros(encoded.shape[:-1])
        block = encoded[..., self._encoding.slices[term.feature]]
        if term.readings is None:
            feature = self._encoding.features[term.feature]
            return block[..., 0] * feature.span + feature.minimum
        return block @ block.new_tensor(term.readings.of_levels.tolist())


class EncodedFollows:
    """Adds to an encoded change what follows from it, so that training sees the whole outcome."""

    def __init__(self, facts: RuleFacts, encoding: Encoding) -> None:
        # For each effect, its encoded change for a unit change of each encoded column.
        self._responses: list[tuple[int, np.ndarray]] = []
        for j in facts.effects_in_order():
            response = np.zeros(encoding.width)
            for cause, slope in facts.links[j].items():
                span = encoding.features[cause.feature].span
                if cause.feature in encoding.slices:
                    gain = slope * span if cause.readings is None else cause.readings.of_levels
                    response[encoding.slices[cause.feature]] += gain / encoding.features[j].span
            self._responses.append((encoding.slices[j].start, response))

    def __call__(self, change: Tensor) -> Tensor:
        for column, response in self._responses:
            is_effect = change.new_tensor(np.arange(len(response)) == column)
            change = change + (change @ change.new_tensor(response))[..., None] * is_effect
        return change
