"""What a definition works out: a text, a weighted sum, a per-row value, or a user's function.

Each formula gives its value twice over: in NumPy at a `Moment` of the story, and as a node of the
program. The two share no arithmetic, so that the one can check the other.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any, Protocol

import numpy as np
import pandas as pd

from .._core.features import UNSEEN, Feature
from .._core.intervals import EXP
from .._core.linear import Term
from .._core.nodes import Node
from .._expressions.evaluating import Evaluator
from .._expressions.lowering import Cells, Text
from .._expressions.per_row import PerRowReader
from .._expressions.tree import LEVEL, NUMBER, Expression, constants_given_by
from .._tables.table import Table, read_levels


@dataclass(frozen=True)
class Moment:
    """Candidates of the rows `sources`, at some point of the story.

    `changed` has the cells so far, by feature, and then the amounts of the actions. Whatever it
    lacks is as the row stands. `show` makes a frame of a matrix of candidates, for a user's code.
    """

    table: Table
    sources: np.ndarray
    changed: Mapping[int, np.ndarray]
    show: Callable[[np.ndarray, np.ndarray], pd.DataFrame]
    memo: dict[int, Any]  # by the id of a formula, what it has worked out for the rows of `table`

    def cells(self, j: int) -> np.ndarray:
        if j in self.changed:
            return self.changed[j]
        is_action = j >= self.table.origin.shape[1]
        return np.zeros(len(self.sources)) if is_action else self.table.origin[self.sources, j]

    def as_it_stood(self) -> Moment:
        return replace(self, changed={})

    def with_cells(self, j: int, cells: np.ndarray) -> Moment:
        return replace(self, changed={**self.changed, j: cells})

    def without_codes(self, j: int, cells: np.ndarray) -> np.ndarray:
        features = self.table.schema.features
        if j >= len(features) or not features[j].codes:
            return cells
        return np.where(np.isin(cells, features[j].codes), np.nan, cells)


class Nodes(Cells, Protocol):
    """The same for the program."""

    def term(self, term: Term) -> Node:
        """A quantity, or what a level reads as. It is missing for a code."""

    def or_zero(self, node: Node, j: int) -> Node:
        """0 wherever `node` is missing because feature `j` is unknown."""

    def result_of(self, formula: Formula, feature: Feature) -> Node:
        """An input of the program, for what a user's function will say of the cells so far."""

    def moment(self) -> Moment:
        """All the rows, as they stand."""


class Formula:
    """`reads` has the features and actions that it depends on; None if it may be any."""

    reads: frozenset[int] | None = frozenset()

    @property
    def constants(self) -> list[Any]:
        """The values that it spells out as its result."""
        return []

    def resolved(self, per_row: PerRowReader) -> Formula:
        """The formula with each per-row value as an array over the rows of a call."""
        return self

    def value(self, moment: Moment, feature: Feature) -> np.ndarray:
        """A cell of `feature` for each candidate; NaN where it is unknown."""
        raise NotImplementedError

    def node(self, nodes: Nodes, feature: Feature, is_before: bool = False) -> Node:
        raise NotImplementedError

    def change(self, moment: Moment, feature: Feature) -> np.ndarray:
        """Its value now, less that for the row as it stood. It is 0 if either is unknown."""
        return np.nan_to_num(
            self.value(moment, feature) - self.value(moment.as_it_stood(), feature)
        )

    def change_node(self, nodes: Nodes, feature: Feature) -> Node:
        change = self.node(nodes, feature) - self.node(nodes, feature, is_before=True)
        return change.is_missing().where(0, change)

    def slopes_for(self, nodes: Nodes) -> dict[Term, Any] | None:
        """If `change` is a weighted sum of the changes of terms: the weights, perhaps by row."""
        return None

    def typical_slopes(self) -> Mapping[Term, Any]:
        """The nearest that a weighted sum comes to it, for the generator to train under."""
        return {}


@dataclass(frozen=True, eq=False)
class Written(Formula):
    """`amounts` has the names in the text that stand for an action's amount, with its place."""

    expression: Expression
    amounts: Mapping[str, int]

    @property
    def reads(self) -> frozenset[int]:  # type: ignore[override]
        actions = {self.amounts[name] for name in self.expression.extras}
        return frozenset(self.expression.features | actions)

    @property
    def features(self) -> set[int]:
        """Those that it names, with or without `before`."""
        return self.expression.features | self.expression.features_before

    @property
    def constants(self) -> list[Any]:
        return constants_given_by(self.expression.tree)

    def value(self, moment: Moment, feature: Feature) -> np.ndarray:
        extra = {name: partial(moment.cells, k) for name, k in self.amounts.items()}
        text = self.expression.syntax.text
        evaluator = Evaluator(text, moment.table, moment.cells, moment.sources, extra)
        return as_cells(evaluator.result(kind_for(feature)), feature)

    def node(self, nodes: Nodes, feature: Feature, is_before: bool = False) -> Node:
        extra = {name: nodes.cell(k, is_before) for name, k in self.amounts.items()}
        return Text(self.expression.syntax.text, nodes, extra, is_before).cell_of(feature)


@dataclass(frozen=True, eq=False)
class Curve(Written):
    """The equation of an effect. With `factor_of`, it gives the logarithm of that feature."""

    slopes: Mapping[Term, Any]  # its mean slopes, as far as they are known
    factor_of: int | None

    def change(self, moment: Moment, feature: Feature) -> np.ndarray:
        change = super().change(moment, feature)
        if self.factor_of is None:
            return change
        before = moment.as_it_stood().cells(self.factor_of)
        return np.nan_to_num(before * (np.exp(change) - 1), posinf=0, neginf=0)

    def change_node(self, nodes: Nodes, feature: Feature) -> Node:
        change = super().change_node(nodes, feature)
        if self.factor_of is None:
            return change
        change = nodes.cell(self.factor_of, is_before=True) * (change.apply(EXP) - 1)
        return change.is_missing().where(0, change)

    def typical_slopes(self) -> Mapping[Term, Any]:
        return self.slopes


@dataclass(frozen=True, eq=False)
class WeightedSum(Formula):
    """Each slope is a per-row value. A term that is unknown adds nothing, and the others count."""

    slopes: Mapping[Term, Any]
    where: str = ""  # names the slopes in errors

    @property
    def reads(self) -> frozenset[int]:  # type: ignore[override]
        return frozenset(term.feature for term in self.slopes)

    def resolved(self, per_row: PerRowReader) -> Formula:
        slopes = {term: _read(slope, per_row, self.where) for term, slope in self.slopes.items()}
        return replace(self, slopes=slopes)

    def change(self, moment: Moment, feature: Feature) -> np.ndarray:
        total = np.zeros(len(moment.sources))
        for term, slope in self.slopes.items():
            j = term.feature
            slope = _of_candidates(slope, moment)
            after = term.of(moment.without_codes(j, moment.cells(j)))
            before = term.of(moment.without_codes(j, moment.as_it_stood().cells(j)))
            total += np.nan_to_num(after * slope - before * slope)
        return total

    def change_node(self, nodes: Nodes, feature: Feature) -> Node:
        parts = []
        for term, slope in self.slopes.items():
            slope = np.nan_to_num(nodes.table.of_rows(slope))
            part = nodes.term(term) * slope
            if term.feature < len(nodes.table.schema.features):  # an amount starts from 0
                part -= nodes.term(term._replace(is_before=True)) * slope
            parts.append(nodes.or_zero(part, term.feature))
        return sum(parts[1:], parts[0])

    def typical_slopes(self) -> Mapping[Term, Any]:
        return self.slopes

    def slopes_for(self, nodes: Nodes) -> dict[Term, Any]:
        moment = nodes.moment()
        slopes = {}
        for term, slope in self.slopes.items():
            before = term.of(moment.without_codes(term.feature, moment.cells(term.feature)))
            slopes[term] = np.nan_to_num(nodes.table.of_rows(slope)) * ~np.isnan(before)
        return slopes


@dataclass(frozen=True, eq=False)
class Given(Formula):
    """A per-row value, or the code of a level."""

    cells: Any
    where: str = ""

    @property
    def constants(self) -> list[Any]:
        return [self.cells] if isinstance(self.cells, Real) else []

    def resolved(self, per_row: PerRowReader) -> Formula:
        return replace(self, cells=_read(self.cells, per_row, self.where))

    def value(self, moment: Moment, feature: Feature) -> np.ndarray:
        return _of_candidates(self.cells, moment) + np.zeros(len(moment.sources))

    def node(self, nodes: Nodes, feature: Feature, is_before: bool = False) -> Node:
        return nodes.graph.node(nodes.table.of_rows(self.cells))


@dataclass(frozen=True, eq=False)
class Called(Formula):
    """`call` takes the table, a frame of candidates and their sources, and gives a Series."""

    call: Callable[[Table, pd.DataFrame, np.ndarray], pd.Series]
    reads: None = field(default=None, init=False)

    def value(self, moment: Moment, feature: Feature) -> np.ndarray:
        table, sources = moment.table, moment.sources
        if not len(sources):
            return np.zeros(0)
        if moment.changed:
            values = np.column_stack([moment.cells(j) for j in range(table.origin.shape[1])])
            return as_cells(self.call(table, moment.show(values, sources), sources), feature)
        if id(self) not in moment.memo:
            result = self.call(table, table.frame.copy(), np.arange(len(table)))
            moment.memo[id(self)] = as_cells(result, feature)
        return moment.memo[id(self)][sources]

    def node(self, nodes: Nodes, feature: Feature, is_before: bool = False) -> Node:
        if is_before:
            return nodes.graph.node(self.value(nodes.moment(), feature))
        return nodes.result_of(self, feature)


def kind_for(feature: Feature) -> str:
    """The kind of value that a text must give, to be a cell of this feature."""
    return NUMBER if feature.is_number else LEVEL


def as_cells(result: np.ndarray | pd.Series, feature: Feature) -> np.ndarray:
    """What a function or an expression gave, as cells of a candidate matrix."""
    if not feature.is_number:
        codes = read_levels(feature, pd.Series(result))
        return np.where(feature.is_seen(codes) | np.isnan(codes), codes, UNSEEN)
    if isinstance(result, pd.Series):
        result = result.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(result), result, np.nan)


def _read(value: Any, per_row: PerRowReader, where: str) -> Any:
    numbers = (
        float(value) if isinstance(value, Real) else per_row.numbers(value, where, may_lack=True)
    )
    return np.where(np.isfinite(numbers), numbers, np.nan)[()]


def _of_candidates(value: Any, moment: Moment) -> Any:
    return moment.table.of_rows(value)[moment.sources] if np.ndim(value) else value
