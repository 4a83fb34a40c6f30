"""What the rules say about all rows alike, as one record for each feature."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import Feature, as_codes, as_typed
from .._expressions.evaluating import Evaluator
from .._expressions.typing import typed
from .._messages import brief, listing
from .._models.second import SecondModel
from .._tables.dtypes import Reach
from .._tables.schema import Schema
from .._tables.table import Table
from .columns import RuleColumn
from .definitions import Definition, Stage, Way, in_order
from .formulas import Written

LEFT_OUT = -3  # in a combination of levels, a feature that a saved file does not hold


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """What one rule says about all rows alike. Features go by position, and columns by name."""

    named: Collection[int] = ()  # the features that it is about
    frozen: Collection[Any] = ()  # columns that nothing may change
    closed: Collection[Any] = ()  # columns that the person may not change, except by an action
    steps: Mapping[int, Fraction] = field(default_factory=dict)
    codes: Mapping[int, Sequence[float]] = field(default_factory=dict)
    counts: Mapping[int, float] = field(default_factory=dict)
    definitions: Sequence[Definition] = ()
    models: Sequence[SecondModel] = ()


@dataclass(frozen=True, kw_only=True)
class FeatureFacts:
    feature: Feature
    low: float  # its range: the user's, or else that of training
    high: float
    has_own_range: bool = False
    is_open: bool = True  # the person may change it without an action
    steps: tuple[Fraction, ...] = ()
    codes: tuple[float, ...] = ()
    count: float = 1.0  # how many changes a change of it counts as
    definitions: tuple[Definition, ...] = ()
    limits_whole_change: bool = False  # as in saved files up to format 4

    @property
    def limits_own_move(self) -> bool:
        """Whether limits on a step or a direction leave out what follows, as for an effect."""
        return self.is_effect and not self.limits_whole_change

    @property
    def is_stepped(self) -> bool:
        """Whether an action moves it."""
        return any(each.stage is Stage.STEP for each in self.definitions)

    @property
    def is_effect(self) -> bool:
        return any(each.is_effect for each in self.definitions)

    @property
    def is_recomputed(self) -> bool:
        """Whether it is nothing but a result, and so never the person's choice."""
        return any(each.way is Way.RECOMPUTE for each in self.definitions)

    @property
    def is_replaced(self) -> bool:
        """Whether a definition may give it a value that ignores the one that it had."""
        return any(each.way is not Way.ADD for each in self.definitions)

    @property
    def is_off_grid(self) -> bool:
        """Whether a definition may take it past the decimals and the range of training."""
        return not all(each.is_effect for each in self.definitions)

    @property
    def can_be_moved(self) -> bool:
        """Whether the person can move it, with or without an action."""
        return self.is_open or self.is_stepped

    @property
    def is_still(self) -> bool:
        return not self.is_open and not self.definitions

    @property
    def codes_set(self) -> list[float]:
        """The codes that a definition sets in so many words. No other change leads to a code."""
        spelled = [value for each in self.definitions for value in each.formula.constants]
        return [code for code in self.codes if code in spelled]

    @property
    def step(self) -> Fraction:
        """The least amount that is a multiple of the column's precision and of every `Step`."""
        own = () if self.is_effect and self.limits_whole_change else self.steps
        steps = [Fraction(1, 10**self.feature.decimals), *own]
        numerator = math.lcm(*(step.numerator for step in steps))
        return Fraction(numerator, math.gcd(*(step.denominator for step in steps)))

    @property
    def listed(self) -> tuple[float, ...]:
        """The only values of a feature that has few, unless the user has said otherwise."""
        is_overruled = self.steps or self.has_own_range or self.definitions
        return () if is_overruled else self.feature.listed

    @property
    def is_never_negative(self) -> bool:
        # A code that `fit` did not know of is still among the training values.
        known = [self.low]
        if self.low in self.codes:
            known = np.setdiff1d(self.feature.knots, self.codes).tolist()
        return min(known, default=0) >= 0

    @property
    def outer_range(self) -> tuple[float, float]:
        """The range of its final value."""
        if self.is_recomputed:
            return -np.inf, np.inf
        if self.is_off_grid and not self.has_own_range:
            return 0 if self.is_never_negative else -np.inf, np.inf
        return self.low, self.high


@dataclass(frozen=True, kw_only=True, eq=False)
class RuleFacts:
    """`facts[j]` is the record of feature `j`. `of` gives those of a table with no rules."""

    schema: Schema
    features: tuple[FeatureFacts, ...]
    combinations: np.ndarray | None = None  # of levels, as they occur in training
    fill_missing: bool = False
    action_names: tuple[str, ...] = ()
    frozen: frozenset[Any] = frozenset()  # these two as in `Declaration`
    closed: frozenset[Any] = frozenset()
    definitions: tuple[Definition, ...] = ()  # in the order in which they are played
    second_models: tuple[SecondModel, ...] = ()

    @classmethod
    def of(
        cls,
        schema: Schema,
        combinations: np.ndarray | None = None,
        feature_ranges: Mapping[Any, Any] | None = None,
        fill_missing: bool = False,
        limits_whole_change: bool = False,
    ) -> RuleFacts:
        features = _with_ranges(schema, feature_ranges)
        if limits_whole_change:
            features = tuple(replace(own, limits_whole_change=True) for own in features)
        return cls(
            schema=schema, features=features, combinations=combinations, fill_missing=fill_missing
        )

    def declaring(self, declarations: Sequence[Declaration]) -> RuleFacts:
        """The facts once all the rules have had their say."""
        frozen = frozenset(name for each in declarations for name in each.frozen)
        closed = frozenset(name for each in declarations for name in each.closed)
        definitions = in_order([d for each in declarations for d in each.definitions], self.schema)
        changes: dict[int, dict[str, Any]] = defaultdict(dict)

        def extend(j: int, name: str, items: Sequence[Any]) -> None:
            changes[j][name] = (*changes[j].get(name, ()), *items)

        for each in declarations:
            for j, step in each.steps.items():
                extend(j, "steps", [step])
            for j, codes in each.codes.items():
                extend(j, "codes", codes)
            for j, count in each.counts.items():
                changes[j]["count"] = count
        for definition in definitions:
            extend(definition.feature, "definitions", [definition])
            if definition.way is Way.RECOMPUTE:
                changes[definition.feature].update(is_open=False, count=0.0)
        shut = frozen | closed
        for j, feature in enumerate(self.schema.features):
            if shut.issuperset(self.schema.columns[c] for c in feature.columns):
                changes[j]["is_open"] = False

        return replace(
            self,
            features=tuple(
                replace(own, **changes[j]) if j in changes else own
                for j, own in enumerate(self.features)
            ),
            frozen=frozen,
            closed=closed,
            definitions=definitions,
            second_models=tuple(model for each in declarations for model in each.models),
        )

    def __getitem__(self, j: int) -> FeatureFacts:
        return self.features[j]

    def each(self, name: str) -> np.ndarray:
        """One attribute of every feature's record."""
        if name not in self._arrays:
            self._arrays[name] = np.array([getattr(own, name) for own in self.features])
        return self._arrays[name]

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return {}

    @cached_property
    def defined(self) -> list[int]:
        return sorted({definition.feature for definition in self.definitions})

    @cached_property
    def codes(self) -> dict[int, tuple[float, ...]]:
        return {j: own.codes for j, own in enumerate(self.features) if own.codes}

    @cached_property
    def parts(self) -> dict[int, list[int]]:
        """By recomputed feature, the plain features that its text comes down to, in table order."""
        parts: dict[int, list[int]] = {}
        for each in (each for each in self.definitions if each.way is Way.RECOMPUTE):
            read = [k for k in each.reads_known if k < len(self.features) and k != each.feature]
            parts[each.feature] = sorted({j for k in read for j in parts.get(k) or [k]})
        return parts

    @property
    def may_do_nothing(self) -> bool:
        """Whether the row changes even if the person does nothing."""
        return any(definition.stage is Stage.MEANWHILE for definition in self.definitions)

    def column(self, name: Any, rule: object = "") -> RuleColumn:
        """The column with this name. `rule`, or a parameter's name, is blamed if there is none."""
        if not isinstance(name, str) or name not in self.schema.feature_of:
            self.schema.locate(name, rule if isinstance(rule, str) else repr(rule))
        j = self.schema.feature_of[name]
        return RuleColumn.of(name, j, self.schema.features[j])

    def place_of(self, action: str) -> int:
        """Where a plan has this action's amount: after the features."""
        return len(self.features) + self.action_names.index(action)

    def written(self, text: str, kind: str, amounts: Mapping[str, int] | None = None) -> Written:
        """A rule's text, which must give this `kind`. An action's name stands for its amount."""
        if amounts is None:
            amounts = {name: k for k, name in enumerate(self.action_names, len(self.features))}
        expression = typed(text, self.schema, tuple(amounts))
        expression.giving(kind)
        return Written(expression, amounts)

    def evaluator(
        self,
        text: str,
        table: Table,
        values: np.ndarray | None = None,
        sources: np.ndarray | None = None,
    ) -> Evaluator:
        """An evaluator of a rule's text.

        Any further columns of `values` are the actions' amounts.
        """
        amounts = np.zeros((len(self.action_names), 1))
        if values is not None and values.shape[1] > len(self.features):
            amounts = values[:, len(self.features) :].T
        extra = {name: own.copy for name, own in zip(self.action_names, amounts, strict=True)}
        return Evaluator(text, table, values, sources, extra)

    @cached_property
    def no_rows(self) -> Table:
        return Table(self.schema, pd.DataFrame(columns=list(self.schema.columns), dtype=float))

    def is_code(self, values: np.ndarray, j: int) -> np.ndarray:
        """For each candidate, whether feature `j` holds a code."""
        return np.isin(values[:, j], self[j].codes)

    def is_unknown(self, values: np.ndarray, j: int) -> np.ndarray:
        """For each candidate, whether feature `j` is missing or holds a code."""
        is_missing = np.isnan(values[:, j])
        return is_missing | self.is_code(values, j) if self[j].codes else is_missing

    def quantities(self, column: RuleColumn, values: np.ndarray) -> np.ndarray:
        """The column's reading in each candidate, with NaN for a code."""
        if not self[column.index].codes:
            return column.read(values)
        return np.where(self.is_code(values, column.index), np.nan, column.read(values))

    def reaches(self) -> list[Reach | None]:
        """For each feature, the numbers that an answer may put there; None if it cannot move."""
        reaches: list[Reach | None] = []
        for j, own in enumerate(self.features):
            if not own.feature.is_number or own.is_still:
                reaches.append(None)
            elif own.is_off_grid:
                reaches.append(Reach(own.low, own.high, self.schema.storage(j).kind != "f"))
            else:
                is_whole = own.feature.decimals == 0 if own.is_effect else own.step.denominator == 1
                reaches.append(Reach(own.low, own.high, is_whole))
        return reaches

    def seen_together(self, features: list[int]) -> np.ndarray:
        """The combinations of these features' level codes that occur in training."""
        key = f"seen together {features}"
        if key not in self._arrays:
            assert self.combinations is not None
            place = np.cumsum([f.is_categorical for f in self.schema.features]) - 1
            codes = pd.DataFrame(self.combinations[:, place[features]])
            codes = codes[(codes != LEFT_OUT).all(axis=1)]
            if codes.empty:
                names = listing(self.schema.features[j].name for j in features)
                raise ValueError(
                    f"SeenTogether({names}) needs training rows, and this explainer was saved with "
                    "rows=False. Give it that rule before you save it."
                )
            self._arrays[key] = codes.drop_duplicates().to_numpy()
        return self._arrays[key]


def distinct_combinations(schema: Schema, values: np.ndarray) -> np.ndarray:
    """The distinct rows of level codes, with a column for each categorical feature."""
    codes = as_codes(values[:, [f.is_categorical for f in schema.features]]).astype(np.int16)
    return pd.DataFrame(codes).drop_duplicates().to_numpy() if codes.size else codes[:0]


def _with_ranges(schema: Schema, given: Mapping[Any, Any] | None) -> tuple[FeatureFacts, ...]:
    if not isinstance(given, Mapping | None):
        raise TypeError(
            f"feature_ranges is {brief(given)}. Give a dict, such as {{'age': (18, 70)}}."
        )
    records = []
    for j, feature in enumerate(schema.features):
        ends = np.array([feature.minimum, feature.maximum])
        low, high = as_typed(ends, feature.decimals, schema.storage(j)).tolist()
        records.append(FeatureFacts(feature=feature, low=low, high=high))
    for name, ends in (given or {}).items():
        j = schema.locate(name, "feature_ranges")
        low, high = _read_range(name, ends, records[j])
        records[j] = replace(records[j], low=low, high=high, has_own_range=True)
    return tuple(records)


def _read_range(name: Any, given: Any, training: FeatureFacts) -> list[float]:
    start = f"feature_ranges[{name!r}] is {brief(given)}"
    if not training.feature.is_number:
        raise ValueError(
            f"{start}, but that column holds no numbers. To limit its levels, pass "
            f"constraints=[Allowed({name!r}, [level, ...])]."
        )
    if np.shape(given) == (2,) and all(map(_is_end, given)):
        ends = np.array(given, float)
        ends = np.where(np.isnan(ends), [training.low, training.high], ends)
        if ends[0] <= ends[1]:
            return ends.tolist()
    raise ValueError(
        f"{start}. Give finite (low, high), in that order; None keeps an end of the training "
        "range. To list the values of a number, name it in categorical_features and use Allowed."
    )


def _is_end(end: Any) -> bool:
    return end is None or (isinstance(end, Real | Decimal) and math.isfinite(end))
