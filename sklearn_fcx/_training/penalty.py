"""The rules between features, as they act on the network's encoded draws."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from .._core.encoding import Encoding
from ..constraints._columns import RuleColumn
from ..constraints._facts import RuleFacts
from ..constraints._ruleset import RuleSet


@dataclass(frozen=True)
class RulePenalty:
    """`unit` names the attribute of a feature that counts as 1: "scale" or "span"."""

    rules: RuleSet
    encoding: Encoding

    def __call__(self, before: Tensor, after: Tensor, unit: str) -> Any:
        return self.rules.penalty(_EncodedDraws(self.encoding, before, after, unit))


@dataclass(frozen=True)
class _EncodedDraws:
    encoding: Encoding
    encoded_before: Tensor
    encoded_after: Tensor
    unit_name: str

    def before(self, column: RuleColumn) -> Tensor:
        return self._read(column, self.encoded_before)

    def after(self, column: RuleColumn) -> Tensor:
        return self._read(column, self.encoded_after)

    def unit(self, column: RuleColumn) -> float:
        return getattr(column.feature, self.unit_name)

    def _read(self, column: RuleColumn, encoded: Tensor) -> Tensor:
        if column.index not in self.encoding.slices:
            return encoded.new_zeros(encoded.shape[:-1])
        block = encoded[..., self.encoding.slices[column.index]]
        if column.readings is None:
            return block[..., 0] * column.feature.span + column.feature.minimum
        return block @ block.new_tensor(column.readings.of_levels.tolist())


class EncodedFollows:
    """Adds to an encoded change what follows from it, so that training sees the whole outcome."""

    def __init__(self, facts: RuleFacts, encoding: Encoding) -> None:
        # For each effect, its encoded change for a unit change of each encoded column.
        self._responses: list[tuple[int, np.ndarray]] = []
        for j in facts.effects_in_order():
            response = np.zeros(encoding.width)
            for link in facts.links[j]:
                span = encoding.features[link.cause].span
                if link.cause in encoding.slices:
                    gain = link.slope * span if link.offsets is None else link.offsets
                    response[encoding.slices[link.cause]] += gain / encoding.features[j].span
            self._responses.append((encoding.slices[j].start, response))

    def __call__(self, change: Tensor) -> Tensor:
        for column, response in self._responses:
            is_effect = change.new_tensor(np.arange(len(response)) == column)
            change = change + (change @ change.new_tensor(response))[..., None] * is_effect
        return change
