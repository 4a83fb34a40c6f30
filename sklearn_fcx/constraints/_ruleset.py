"""A list of rules, checked against a schema."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core.encoding import Encoding
from .._core.features import as_codes, as_typed
from .._messages import brief, warn
from .._tables.dtypes import Reach
from .._tables.numbers import storage_of
from .._tables.schema import Schema
from ._rule import Column, Rule

if TYPE_CHECKING:
    from torch import Tensor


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


def distinct_combinations(schema: Schema, values: np.ndarray) -> np.ndarray:
    """The distinct rows of level codes, with a column for each categorical feature."""
    codes = as_codes(values[:, [f.is_categorical for f in schema.features]]).astype(np.int16)
    return pd.DataFrame(codes).drop_duplicates().to_numpy() if codes.size else codes[:0]


class RuleSet:
    """What the rules say about all rows. `BoundRules` applies them to particular ones."""

    def __init__(
        self,
        rules: list[Rule],
        schema: Schema,
        combinations: np.ndarray | None = None,
        ranges: Mapping[Any, Any] | None = None,
        fill_missing: bool = False,
        encoding: Encoding | None = None,
    ) -> None:
        self.rules, self.schema, self.fill_missing = rules, schema, fill_missing
        self._combinations = combinations
        self._columns = {name: Column.named(schema, name, "") for name in schema.columns}
        self._seen: dict[tuple[int, ...], np.ndarray] = {}
        self.immutable: set[Any] = set()
        self.unlisted: set[Any] = set()  # by Mutable
        self.derived = np.zeros(len(schema.features), bool)
        self.counts = np.ones(len(schema.features))
        self.steps: dict[int, list[Fraction]] = {}
        self.max_changes: float = math.inf
        self.ranges_outside: list[tuple[Rule, Column]] = []
        self._ranged: set[int] = set()
        self.ranges = self._read_ranges(ranges)
        for rule in rules:
            rule._declare(self)
        self._check_derived()
        self.warn_of_empty_ranges()
        self.encoding = encoding or Encoding(schema.features, self._out_of_reach())

    def column(self, name: Any, rule: Any) -> Column:
        if not isinstance(name, Hashable) or name not in self._columns:
            self.schema.locate(name, rule if isinstance(rule, str) else repr(rule))
        return self._columns[name]

    def exact_step(self, index: int) -> Fraction:
        """The least amount that is a multiple of the column's precision and of every Step."""
        steps = [
            Fraction(1, 10 ** self.schema.features[index].decimals),
            *self.steps.get(index, []),
        ]
        numerator = math.lcm(*(step.numerator for step in steps))
        return Fraction(numerator, math.gcd(*(step.denominator for step in steps)))

    def listed(self, index: int) -> tuple[float, ...]:
        """The only values of a feature that has few, unless the user has said otherwise."""
        overruled = index in self.steps or index in self._ranged or self.derived[index]
        return () if overruled else self.schema.features[index].listed

    def reaches(self) -> list[Reach | None]:
        """For each feature, the numbers that an answer may put there; None if it cannot move."""
        frozen = self.immutable | self.unlisted
        reaches: list[Reach | None] = []
        for j, feature in enumerate(self.schema.features):
            if not feature.is_number or (feature.name in frozen and not self.derived[j]):
                reaches.append(None)
                continue
            whole = self.exact_step(j).denominator == 1
            if self.derived[j]:
                whole = storage_of(self.schema.dtypes[feature.columns[0]]).kind != "f"
            reaches.append(Reach(self.ranges[j, 0], self.ranges[j, 1], whole))
        return reaches

    def step(self, index: int) -> float:
        return float(self.exact_step(index))

    def seen_together(self, indexes: list[int]) -> np.ndarray:
        if tuple(indexes) not in self._seen:
            assert self._combinations is not None
            place = np.cumsum([f.is_categorical for f in self.schema.features]) - 1
            codes = pd.DataFrame(self._combinations[:, place[indexes]]).drop_duplicates()
            self._seen[tuple(indexes)] = codes.to_numpy()
        return self._seen[tuple(indexes)]

    def read_encoded(self, column: Column, encoded: Tensor) -> Tensor:
        """`Column.read` for the network's tensors."""
        if column.index not in self.encoding.slices:
            return encoded.new_zeros(encoded.shape[:-1])
        block = encoded[..., self.encoding.slices[column.index]]
        if column.by_code is None:
            return block[..., 0] * column.feature.span + column.feature.minimum
        return block @ block.new_tensor(column.by_code[:-2])

    def penalty(self, before: Tensor, after: Tensor, unit: str) -> Any:
        """The penalty of the rules between features, in units of each feature's "scale" or "span".

        Limits on single cells reach the loss as bounds instead.
        """
        breaches = filter(None, (rule._penalty(self, before, after) for rule in self.rules))
        return sum(amount / getattr(column.feature, unit) for amount, column in breaches)

    def _out_of_reach(self) -> list[int]:
        """The features that the generator must leave alone."""
        frozen = self.immutable | self.unlisted
        return [
            j
            for j, feature in enumerate(self.schema.features)
            if self.derived[j] or all(self.schema.columns[c] in frozen for c in feature.columns)
        ]

    def warn_of_empty_ranges(self) -> None:
        for rule, column in self.ranges_outside:
            if not self.derived[column.index]:
                low, high = self.ranges[column.index]
                warn(
                    f"{rule!r} lies wholly outside the column's range, {low:g} to {high:g}, so "
                    f"{column.name!r} cannot move. Rules only narrow that range; to widen it, "
                    f"pass feature_ranges={{{column.name!r}: (low, high)}}."
                )

    def _check_derived(self) -> None:
        for name in self.immutable:
            if self.derived[self._columns[name].index]:
                raise ValueError(
                    f"{name!r} is both Derived and Immutable. Drop one of the two rules; to keep "
                    "it fixed, freeze the features that it is derived from."
                )

    def _read_ranges(self, ranges: Mapping[Any, Any] | None) -> np.ndarray:
        """Each feature's lowest and highest value: the user's, or else those of training."""
        if not isinstance(ranges, Mapping | None):
            raise TypeError(
                f"feature_ranges is {brief(ranges)}. Give a dict, such as {{'age': (18, 70)}}."
            )
        table = np.zeros((len(self.schema.features), 2))
        for j, feature in enumerate(self.schema.features):
            storage = storage_of(self.schema.dtypes[feature.columns[0]])
            ends = np.array([feature.minimum, feature.maximum])
            table[j] = as_typed(ends, feature.decimals, storage)
        for name, given in (ranges or {}).items():
            column = self.column(name, "feature_ranges")
            table[column.index] = _read_range(column, given, table[column.index])
            self._ranged.add(column.index)
        return table


def _read_range(column: Column, given: Any, training: np.ndarray) -> np.ndarray:
    start = f"feature_ranges[{column.name!r}] is {brief(given)}"
    if not column.feature.is_number:
        raise ValueError(
            f"{start}, but that column holds no numbers. To limit its levels, pass "
            f"constraints=[Allowed({column.name!r}, [level, ...])]."
        )
    if np.shape(given) == (2,) and all(map(_is_end, given)):
        ends = np.array(given, float)
        ends = np.where(np.isnan(ends), training, ends)
        if ends[0] <= ends[1]:
            return ends
    raise ValueError(
        f"{start}. Give finite (low, high), in that order; None keeps an end of the training "
        "range. To list the values of a number, name it in categorical_features and use Allowed."
    )


def _is_end(end: Any) -> bool:
    return end is None or (isinstance(end, Real | Decimal) and math.isfinite(end))
