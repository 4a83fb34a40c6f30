"""What the rules say about all rows alike."""

from __future__ import annotations

import ast
import copy
import graphlib
import math
from collections.abc import Hashable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import as_codes, as_typed
from .._core.linear import Term
from .._expressions.evaluating import Evaluator
from .._expressions.parsing import names_in
from .._messages import brief, listing
from .._models.second import SecondModel
from .._tables.dtypes import Reach
from .._tables.numbers import storage_of
from .._tables.schema import Schema
from .._tables.table import Table
from .columns import RuleColumn

LEFT_OUT = -3  # in a combination of levels, a feature that a saved file does not hold


def distinct_combinations(schema: Schema, values: np.ndarray) -> np.ndarray:
    """The distinct rows of level codes, with a column for each categorical feature."""
    codes = as_codes(values[:, [f.is_categorical for f in schema.features]]).astype(np.int16)
    return pd.DataFrame(codes).drop_duplicates().to_numpy() if codes.size else codes[:0]


class RuleFacts:
    """Starts from the schema and the explainer's settings. Each rule's `_declare` adds to it."""

    def __init__(
        self,
        schema: Schema,
        combinations: np.ndarray | None = None,
        feature_ranges: Mapping[Any, Any] | None = None,
        fill_missing: bool = False,
    ) -> None:
        n_features = len(schema.features)
        self.schema = schema
        self.fill_missing = fill_missing
        self.immutable: set[Any] = set()  # column names, like `unlisted`
        self.unlisted: set[Any] = set()  # by Mutable
        self.derived = np.zeros(n_features, bool)
        self.counts = np.ones(n_features)  # how many changes a change of each feature counts as
        self.steps: dict[int, list[Fraction]] = {}
        self.links: dict[int, dict[Term, float]] = {}  # by effect: the slope of each cause
        self.codes: dict[int, list[float]] = {}
        self.acted = np.zeros(n_features, bool)  # an `Action` shifts or sets it
        self.action_names: list[str] = []
        self.meanwhile: list[tuple[int, str]] = []  # each feature that it moves, with the text
        self.is_meanwhile = np.zeros(n_features, bool)
        self.second_models: list[SecondModel] = []
        self.derived_in_order: list[int] = []
        self._parts_of: dict[int, set[int]] = {}  # what each definition that is text reads
        self.named: set[int] = set()  # the features that were asked for by name

        self._combinations = combinations
        self._seen_together: dict[tuple[int, ...], np.ndarray] = {}
        self._columns = {
            schema.columns[c]: RuleColumn.of(schema.columns[c], j, feature)
            for j, feature in enumerate(schema.features)
            for c in feature.columns
        }
        self._has_own_range = np.zeros(n_features, bool)
        self.ranges = self._read_ranges(feature_ranges)  # (n_features, 2)

    def column(self, name: Any, rule: object = "") -> RuleColumn:
        """The column with this name. `rule`, or a parameter's name, is blamed if there is none."""
        if not isinstance(name, Hashable) or name not in self._columns:
            self.schema.locate(name, rule if isinstance(rule, str) else repr(rule))
        self.named.add(self._columns[name].index)
        return self._columns[name]

    @cached_property
    def no_rows(self) -> Table:
        """An empty table with the schema's columns, on which an expression can be checked."""
        return Table(self.schema, pd.DataFrame(columns=list(self.schema.columns), dtype=float))

    def evaluator(
        self,
        text: str,
        table: Table | None = None,
        values: np.ndarray | None = None,
        sources: np.ndarray | None = None,
    ) -> Evaluator:
        """An evaluator of a rule's text, in which an action's name is its amount.

        The amounts are further columns of `values`. Without those, no action is taken.
        """
        n_features = len(self.schema.features)
        amounts = np.zeros((len(self.action_names), 1))
        if values is not None and values.shape[1] > n_features:
            amounts = values[:, n_features:].T
        extra = {name: own.copy for name, own in zip(self.action_names, amounts, strict=True)}
        return Evaluator(text, self.no_rows if table is None else table, values, sources, extra)

    def read_by(self, text: str, also_before: bool = False) -> list[int]:
        """The features whose changed cells a text reads. The actions count on from the features."""
        evaluator = self.evaluator(text)
        places = set()
        for node in names_in(evaluator.expression.tree):
            if (name := evaluator.extra_name(node)) is not None:
                places.add(len(self.schema.features) + self.action_names.index(name))
            elif also_before or isinstance(node, ast.Name):
                places.add(evaluator.column_of(node)[0])
        return sorted(places)

    def declare_text(self, text: str, kind: str) -> None:
        """Raise unless a rule's text gives this kind of result, and note the features it names."""
        self.evaluator(text).result(kind)
        self.named.update(j for j in self.read_by(text, True) if j < len(self.schema.features))

    def scratch(self) -> RuleFacts:
        """A copy in which a rule inside `When` may declare itself without binding every row."""
        scratch = copy.copy(self)
        scratch.immutable = set()
        scratch.unlisted = set()
        scratch.steps = {}
        return scratch

    def add_link(self, effect: int, cause: Term, slope: float, rule: object) -> None:
        slopes = self.links.setdefault(effect, {})
        slopes[cause] = slopes.get(cause, 0) + slope
        try:
            self.effects_in_order()
        except graphlib.CycleError as error:
            circle = " -> ".join(repr(self.schema.features[j].name) for j in error.args[1])
            raise ValueError(f"{rule!r} closes a cycle: {circle}. Drop one of its links.") from None

    def add_definition(self, j: int, text: str, rule: object) -> None:
        """A text may read its own column, which then has its value so far."""
        self._parts_of.setdefault(j, set()).update(set(self.read_by(text)) - {j})
        self.refuse_cycles(rule)

    def refuse_cycles(self, rule: object, with_effects: bool = False) -> None:
        sorter = graphlib.TopologicalSorter(self._parts_of)
        for effect, links in self.links.items() if with_effects else ():
            sorter.add(effect, *(cause.feature for cause in links))
        try:
            sorter.prepare()
        except graphlib.CycleError as error:
            circle = " -> ".join(repr(self.schema.features[j].name) for j in error.args[1])
            raise ValueError(
                f"With {rule!r}, the definitions go round in a cycle: {circle}. Read one of those "
                "columns as it was, by writing before.column."
            ) from None

    def effects_in_order(self) -> list[int]:
        """The effects of `Follows` rules, ordered so that each comes after all its causes."""
        graph = {effect: [cause.feature for cause in links] for effect, links in self.links.items()}
        return [j for j in graphlib.TopologicalSorter(graph).static_order() if j in self.links]

    @property
    def derived_causes(self) -> list[int]:
        causes = {cause.feature for links in self.links.values() for cause in links}
        return sorted(j for j in causes if self.derived[j])

    def can_follow(self, j: int) -> bool:
        """Whether a feature can change though the person may not change it as such."""
        return bool(self.derived[j] or self.acted[j] or self.is_meanwhile[j]) or j in self.links

    def is_code(self, values: np.ndarray, j: int) -> np.ndarray:
        """For each candidate, whether feature `j` holds a code."""
        return np.isin(values[:, j], self.codes.get(j, []))

    def is_unknown(self, values: np.ndarray, j: int) -> np.ndarray:
        """For each candidate, whether feature `j` is missing or holds a code."""
        return np.isnan(values[:, j]) | self.is_code(values, j)

    def quantities(self, column: RuleColumn, values: np.ndarray) -> np.ndarray:
        """The column's reading in each candidate, with NaN for a code."""
        if column.index not in self.codes:
            return column.read(values)
        return np.where(self.is_code(values, column.index), np.nan, column.read(values))

    def is_never_negative(self, j: int) -> bool:
        # A code that `fit` did not know of is still among the training values.
        known = [self.ranges[j, 0]]
        if known[0] in self.codes.get(j, []):
            known = np.setdiff1d(self.schema.features[j].knots, self.codes[j]).tolist()
        return min(known, default=0) >= 0

    def outer_ranges(self) -> np.ndarray:
        """Each feature's range. Actions, `Meanwhile` and `Derived` may leave that of training."""
        ranges = self.ranges.copy()
        for j in np.flatnonzero((self.acted | self.is_meanwhile) & ~self._has_own_range).tolist():
            ranges[j] = 0 if self.is_never_negative(j) else -np.inf, np.inf
        ranges[self.derived] = -np.inf, np.inf
        return ranges

    def holds_integers(self, j: int) -> bool:
        return self._training_storage(j).kind != "f"

    def fixed_decimals(self, j: int) -> int | None:
        """The decimals of a column of integers or `Decimal`s, which can hold no more."""
        places = self.schema.features[j].decimal_places
        return 0 if places is None and self.holds_integers(j) else places

    def exact_step(self, j: int) -> Fraction:
        """The least amount that is a multiple of the column's precision and of every Step."""
        precision = Fraction(1, 10 ** self.schema.features[j].decimals)
        if j not in self.steps:
            return precision
        steps = [precision, *self.steps[j]]
        numerator = math.lcm(*(step.numerator for step in steps))
        return Fraction(numerator, math.gcd(*(step.denominator for step in steps)))

    def listed(self, j: int) -> tuple[float, ...]:
        """The only values of a feature that has few, unless the user has said otherwise."""
        overruled = j in self.steps or self._has_own_range[j] or self.can_follow(j)
        return () if overruled else self.schema.features[j].listed

    def without_action(self) -> list[int]:
        """The features that nobody may change, on their own or by an `Action`."""
        frozen = self.immutable | self.unlisted
        names = self.schema.columns
        return [
            j
            for j, feature in enumerate(self.schema.features)
            if self.derived[j]
            or (all(names[c] in frozen for c in feature.columns) and not self.acted[j])
        ]

    def reaches(self) -> list[Reach | None]:
        """For each feature, the numbers that an answer may put there; None if it cannot move."""
        still = {j for j in self.without_action() if not self.can_follow(j)}
        reaches: list[Reach | None] = []
        for j, feature in enumerate(self.schema.features):
            if not feature.is_number or j in still:
                reaches.append(None)
                continue
            whole = self.exact_step(j).denominator == 1
            if self.derived[j] or self.acted[j] or self.is_meanwhile[j]:
                whole = self.holds_integers(j)
            reaches.append(Reach(self.ranges[j, 0], self.ranges[j, 1], whole))
        return reaches

    def seen_together(self, features: list[int]) -> np.ndarray:
        """The combinations of these features' level codes that occur in training."""
        key = tuple(features)
        if key not in self._seen_together:
            assert self._combinations is not None
            place = np.cumsum([f.is_categorical for f in self.schema.features]) - 1
            codes = pd.DataFrame(self._combinations[:, place[features]])
            codes = codes[(codes != LEFT_OUT).all(axis=1)]
            if codes.empty:
                names = listing(self.schema.features[j].name for j in features)
                raise ValueError(
                    f"SeenTogether({names}) needs training rows, and this explainer was saved with "
                    "rows=False. Give it that rule before you save it."
                )
            self._seen_together[key] = codes.drop_duplicates().to_numpy()
        return self._seen_together[key]

    def _training_storage(self, j: int) -> np.dtype:
        return storage_of(self.schema.dtypes[self.schema.features[j].columns[0]])

    def _read_ranges(self, given: Mapping[Any, Any] | None) -> np.ndarray:
        """Each feature's lowest and highest value: the user's, or else those of training."""
        if not isinstance(given, Mapping | None):
            raise TypeError(
                f"feature_ranges is {brief(given)}. Give a dict, such as {{'age': (18, 70)}}."
            )
        ranges = np.array([[f.minimum, f.maximum] for f in self.schema.features])
        for j, feature in enumerate(self.schema.features):
            ranges[j] = as_typed(ranges[j], feature.decimals, self._training_storage(j))
        for name, ends in (given or {}).items():
            column = self.column(name, "feature_ranges")
            ranges[column.index] = _read_range(column, ends, ranges[column.index])
            self._has_own_range[column.index] = True
        return ranges


def _read_range(column: RuleColumn, given: Any, training: np.ndarray) -> np.ndarray:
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
