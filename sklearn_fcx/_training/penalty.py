"""The conditions and the linear definitions, as they act on the network's encoded draws."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._core import intervals as ops
from .._core import program as core
from .._core.encoding import Encoding
from .._core.linear import Term
from .._problem.facts import RuleFacts
from .._problem.lowering import Condition, Lowering
from .._problem.rule import Rule
from .._problem.ruleset import RuleSet

_LARGEST_EXCESS = 100.0  # in a feature's units; a ratio has no bound where it divides by nearly 0
_NEARLY_ZERO = 1e-6
_LARGEST = float(np.finfo(np.float32).max)
# The operations that have a slope. A condition that needs any other is left out.
_SMOOTH: dict[int, Callable[[Tensor, Tensor], Tensor]] = {
    ops.ADD: operator.add,
    ops.SUBTRACT: operator.sub,
    ops.MULTIPLY: operator.mul,
    ops.DIVIDE: lambda a, b: a / torch.where(b.abs() < _NEARLY_ZERO, _NEARLY_ZERO, b),
    ops.POWER: lambda a, b: a.clamp(min=_NEARLY_ZERO) ** b,
    ops.MINIMUM: torch.minimum,
    ops.MAXIMUM: torch.maximum,
    ops.ABSOLUTE: lambda a, _: a.abs(),
    ops.ROUND: lambda a, _: a,
}
# Gives a feature's number, or with a table what its level reads as: (feature, table, is_before).
Reader = Callable[[int, list[float] | None, bool], Tensor]


@dataclass(frozen=True)
class _Penalised:
    condition: Condition
    features: list[int]
    sizes: dict[str, float]  # by unit: the most that one unit of a feature moves the two sides


class RulePenalty:
    """How much further than its row a draw is from keeping each condition that compares numbers.

    A draw does not know its row's own values, so a condition that needs one is left out. Limits on
    single cells reach the loss as bounds.
    """

    def __init__(self, rules: RuleSet, encoding: Encoding, invariants: Sequence[Rule] = ()) -> None:
        lowering = Lowering(rules.facts, rules.facts.no_rows)
        for rule in (*rules.rules, *invariants):
            rule._lower(lowering)
        self._graph = lowering.graph
        self._facts = rules.facts
        self._encoding = encoding
        self._conditions = []
        for condition in lowering.conditions:
            if condition.rows is None and condition.sides and self._is_smooth(condition):
                features = sorted(condition.sides[0].inputs | condition.sides[1].inputs)
                sizes = {unit: self._size(condition, features, unit) for unit in ("scale", "span")}
                if min(sizes.values()) > 0:
                    self._conditions.append(_Penalised(condition, features, sizes))

    def __call__(self, before: Tensor, after: Tensor, unit: str) -> Any:
        """`unit` names the attribute of a feature that counts as 1: "scale" or "span"."""
        penalty: Any = 0
        for each in self._conditions:
            was = self._gap(each.condition, partial(self._read, before, before))
            now = self._gap(each.condition, partial(self._read, before, after))
            if (cause := each.condition.rise) is not None:
                share = self._share_risen(cause, before, after)
                step = float(self._facts[each.features[0]].step)
                # The effect must rise by a step at least, and counts as far as its cause has risen.
                excess = (now - was + was.clamp(min=step) * share) * (share > 0)
            elif each.condition.is_equality:
                excess = now.abs() - was.abs()
            else:
                excess = now - was.clamp(min=0)
            penalty = penalty + (excess / each.sizes[unit]).clamp(0, _LARGEST_EXCESS)
        return penalty

    def _is_smooth(self, condition: Condition) -> bool:
        try:
            gap = self._gap(condition, partial(self._read_typical, None, "scale"))
        except LookupError:
            return False
        return bool(gap.abs() < _LARGEST)

    def _size(self, condition: Condition, features: list[int], unit: str) -> float:
        typical, *moved = (
            self._gap(condition, partial(self._read_typical, j, unit)) for j in (None, *features)
        )
        return max((float((gap - typical).abs()) for gap in moved), default=0.0)

    def _gap(self, condition: Condition, read: Reader) -> Tensor:
        """By how much the condition's first side exceeds its second."""
        assert condition.sides is not None
        # A side may hold some slack for rounding besides its number, and the slack differs by row.
        values = {
            side.index: torch.tensor(side.weights[None], dtype=torch.float64)
            for side in condition.sides
            if side.weights and side.weights.keys() == {None}
        }
        for at in self._graph.needed_for(condition.sides):
            op, a, b = self._graph.records[at][:3]
            if op != core.LOOK_UP:
                values[at] = _SMOOTH[op](self._value(a, read, values), self._value(b, read, values))
        left, right = (self._value(side.index, read, values) for side in condition.sides)
        return left - right

    def _value(self, at: int, read: Reader, known: dict[int, Tensor]) -> Tensor:
        if at in known:
            return known[at]
        op, a, b, _, first, stop, constant = self._graph.records[at]
        if op == core.CONSTANT:
            return torch.tensor(constant, dtype=torch.float64)
        if op in _SMOOTH:
            return _SMOOTH[op](self._value(a, read, known), self._value(b, read, known))
        table = None
        if op == core.LOOK_UP:
            table = self._graph.tables[first:stop]
            op, a, _, _, first = self._graph.records[a][:5]
        j = {core.INPUT: a, core.BY_ROW: first}[op]
        if self._encoding.features[j].is_number == (table is not None):
            raise LookupError
        return read(j, table, op == core.BY_ROW)

    def _read_typical(
        self, moved: int | None, unit: str, j: int, table: list[float] | None, is_before: bool
    ) -> Tensor:
        """Read a typical row, in which the feature `moved` has risen by one unit."""
        feature = self._encoding.features[j]
        start = 0.0 if table else feature.median or feature.scale
        rise = getattr(feature, unit) * (j == moved and not is_before)
        return torch.tensor(start + rise, dtype=torch.float64)

    def _read(
        self, before: Tensor, after: Tensor, j: int, table: list[float] | None, is_before: bool
    ) -> Tensor:
        encoded = before if is_before else after
        if j not in self._encoding.slices:
            return encoded.new_zeros(encoded.shape[:-1])
        block = encoded[..., self._encoding.slices[j]]
        if table is not None:
            return block @ block.new_tensor(table).nan_to_num()
        feature = self._encoding.features[j]
        return block[..., 0] * feature.span + feature.minimum

    def _share_risen(self, cause: Term, before: Tensor, after: Tensor) -> Tensor:
        """How much of one step a cause has risen, from 0 to 1."""
        table = None if cause.readings is None else cause.readings.of_levels.tolist()
        was, now = (self._read(before, after, cause.feature, table, old) for old in (True, False))
        return ((now - was) / float(self._facts[cause.feature].step)).clamp(0, 1)


class EncodedFollows:
    """Adds to an encoded change what follows from it, so that training sees the whole outcome."""

    def __init__(self, facts: RuleFacts, encoding: Encoding) -> None:
        # For each effect, its encoded change for a unit change of each encoded column.
        self._responses: list[tuple[int, np.ndarray]] = []
        for definition in (each for each in facts.definitions if each.is_effect):
            j = definition.feature
            response = np.zeros(encoding.width)
            for cause, slope in definition.formula.typical_slopes().items():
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
