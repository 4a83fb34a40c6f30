"""Evaluate an expression on whole columns of candidates.

The tree is walked once for all candidates, and every branch is evaluated. So a fault, such as an
unknown column or a level where a number is wanted, shows even with no rows at all.
Whatever cannot be computed, such as a division by zero, is missing. So is a code, except to `==`,
`!=` and `in`.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import Feature, changed_cells
from .._messages import did_you_mean, listing
from .._tables.table import Table
from .parsing import Expression, as_chain, as_pairs, names_in, parse

NUMBER = "a number"
CONDITION = "a condition"
LEVEL = "a level"

_ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_COMPARISONS: dict[type, Any] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_ORDERS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_OF_ONE_NUMBER: dict[str, Any] = {
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "round": np.rint,
}
_MOST_DIGITS = 20  # to round to


@dataclass(frozen=True)
class Value:
    """Numbers and conditions are floats, with NaN for missing. Levels are objects."""

    kind: str
    cells: np.ndarray  # one for each candidate, or a single one for all
    feature: Feature | None = None  # whose levels these are
    coded: np.ndarray | None = None  # the same cells, with any codes left in

    @property
    def with_codes(self) -> np.ndarray:
        return self.cells if self.coded is None else self.coded


class Evaluator:
    """Evaluates one text. A name reads `values`, which are candidates for the rows `sources`.

    Without them, it reads the rows as they are. `extra` gives further names their numbers.
    """

    def __init__(
        self,
        text: str,
        table: Table,
        values: np.ndarray | None = None,
        sources: np.ndarray | None = None,
        extra: Mapping[str, Callable[[], np.ndarray]] | None = None,
    ) -> None:
        self.expression: Expression = parse(text)
        self._table = table
        self._values = values
        self._sources = np.arange(len(table)) if sources is None else sources
        self._extra = extra or {}

    def result(self, kind: str, node: ast.expr | None = None) -> np.ndarray:
        """One cell for each candidate, of the whole text or of a part. Conditions give bools."""
        with np.errstate(all="ignore"):
            cells = self._as(kind, node or self.expression.tree)
        return np.broadcast_to(cells, self._sources.shape).copy()

    def may_hold(self) -> np.ndarray:
        """For each candidate, whether the condition holds or would need a missing cell to tell.

        What cannot be computed from known cells, such as a division by zero, is no excuse.
        """
        with np.errstate(all="ignore"):
            cells = self._may_be(True, self.expression.tree)
        return np.broadcast_to(cells, self._sources.shape).copy()

    def _may_be(self, wanted: bool, node: ast.expr) -> np.ndarray:
        match node:
            case ast.UnaryOp(op=ast.Not()):
                return self._may_be(not wanted, node.operand)
            case ast.BoolOp():
                join = operator.and_ if isinstance(node.op, ast.And) == wanted else operator.or_
                return reduce(join, [self._may_be(wanted, part) for part in node.values])
            case ast.IfExp():
                first = self._may_be(True, node.test) & self._may_be(wanted, node.body)
                return first | self._may_be(False, node.test) & self._may_be(wanted, node.orelse)
            case ast.Compare(ops=[_, _, *_]):
                return self._may_be(wanted, ast.BoolOp(ast.And(), list(as_pairs(node))))
        is_so = self._as(CONDITION, node) == wanted
        return is_so if is_so.all() else is_so | self._lacks_a_cell(node)

    def _lacks_a_cell(self, node: ast.expr) -> np.ndarray:
        """Where a comparison, or a column of flags, is unknown because a cell is missing."""
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else [node]
        sees_codes = isinstance(node, ast.Compare) and type(node.ops[0]) not in _ORDERS
        lacks = np.zeros(1, bool)
        for side in (side for side in sides if not isinstance(side, ast.Tuple | ast.List)):
            value = self._value(side)
            is_missing = pd.isna(value.with_codes if sees_codes else value.cells)
            for name in names_in(side) if is_missing.any() else ():
                lacks = lacks | (is_missing & pd.isna(self._value(name).cells))
        return lacks

    def extra_name(self, node: ast.expr) -> str | None:
        """The name of a part that is one of the `extra` numbers, and so no column."""
        name = self.expression.name_of(node) if isinstance(node, ast.Name) else None
        return name if name in self._extra else None

    def column_of(self, node: ast.Name | ast.Attribute) -> tuple[int, int]:
        """The feature that a name stands for, and its column."""
        schema = self._table.schema
        names = list(map(str, schema.columns))
        name = self.expression.name_of(node)
        if name not in names:
            known = [*names, *self._extra]
            raise self.expression.error(
                node,
                f"There is no column {name!r}.{did_you_mean(name, known)} Choose from "
                f"{listing(known)}. Put a level in quotes, and a name with spaces in backticks.",
            )
        c = names.index(name)
        return schema.locate(schema.columns[c], name), c

    def _as(self, kind: str, node: ast.expr) -> np.ndarray:
        value = self._value(node)
        # As in Python, a condition counts as 0 or 1. Levels may be numbers too.
        if value.kind != kind and (kind == CONDITION or (kind == NUMBER and value.kind == LEVEL)):
            raise self.expression.error(node, f"This is {value.kind}, and {kind} is wanted.")
        return value.cells == 1 if kind == CONDITION else value.cells

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=str() as level):
                return Value(LEVEL, np.array([level], object))
            case ast.Constant(value=number):
                return Value(
                    CONDITION if isinstance(number, bool) else NUMBER, np.array([number], float)
                )
            case ast.Name() if name := self.extra_name(node):
                return Value(NUMBER, self._extra[name]())
            case ast.Name() | ast.Attribute():
                return self._column(node)
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.UnaryOp(op=ast.Not()):
                return _condition(~self._as(CONDITION, node.operand))
            case ast.UnaryOp():
                sign = -1 if isinstance(node.op, ast.USub) else 1
                return _number(sign * self._as(NUMBER, node.operand))
            case ast.BoolOp():
                join = operator.and_ if isinstance(node.op, ast.And) else operator.or_
                return _condition(reduce(join, [self._as(CONDITION, part) for part in node.values]))
            case ast.IfExp():
                return self._choice(node)
            case ast.Compare():
                return self._comparison(node)
        assert isinstance(node, ast.Call)
        return self._call(node)

    def _arithmetic(self, node: ast.BinOp) -> Value:
        first, steps = as_chain(node)
        left = self._as(NUMBER, first)
        for step in steps:
            right = self._as(NUMBER, step.right)
            left = _number(_ARITHMETIC[type(step.op)](left, right), left, right).cells
        return Value(NUMBER, left)

    def _column(self, node: ast.Name | ast.Attribute) -> Value:
        j, c = self.column_of(node)
        feature = self._table.schema.features[j]
        if feature.kind == "passive":
            raise self.expression.error(
                node, "Dates and identifiers cannot be read. Use a function."
            )
        origin = self._table.origin[self._sources, j]
        cells = origin
        if self._values is not None and isinstance(node, ast.Name):
            cells = np.where(np.isnan(self._values[:, j]), origin, self._values[:, j])
        if feature.is_number and feature.codes:
            quantities = np.where(np.isin(cells, feature.codes), np.nan, cells)
            return Value(NUMBER, quantities, coded=cells)
        if feature.is_number:
            return Value(NUMBER, cells)
        if feature.kind == "group":
            return Value(
                NUMBER, np.where(np.isnan(cells), np.nan, cells == feature.columns.index(c))
            )

        # The matrix has one code for all unseen levels, so untouched cells come from the frame.
        levels = self._table.objects(c)[self._sources]
        at = changed_cells(cells, origin) & (cells >= 0)
        levels[at] = np.fromiter(feature.levels, object)[cells[at].astype(int)]
        if not all(isinstance(level, Real) for level in feature.levels):
            return Value(LEVEL, levels, feature)
        is_flag = feature.levels and all(isinstance(level, bool) for level in feature.levels)
        numbers = np.asarray(pd.to_numeric(levels, errors="coerce"), float)
        return Value(CONDITION, numbers) if is_flag else Value(NUMBER, numbers, feature)

    def _choice(self, node: ast.IfExp) -> Value:
        first = self._value(node.body)
        second = self._value(node.orelse)
        if (first.kind == LEVEL) != (second.kind == LEVEL):
            raise self.expression.error(node, f"This is {first.kind} or else {second.kind}.")
        test = self._as(CONDITION, node.test)
        cells = np.where(test, first.cells, second.cells)
        coded = np.where(test, first.with_codes, second.with_codes)
        kind = first.kind if first.kind == second.kind else NUMBER
        return Value(kind, cells, first.feature or second.feature, coded)

    def _comparison(self, node: ast.Compare) -> Value:
        left = self._value(node.left)
        among = node.comparators[0]
        if isinstance(node.ops[0], ast.In | ast.NotIn):
            members = among.elts if isinstance(among, ast.Tuple | ast.List) else [among]
            equal = [self._compare(ast.Eq, left, self._value(each), each) for each in members]
            is_in = reduce(operator.or_, equal, np.zeros(1, bool))
            is_wanted = is_in if isinstance(node.ops[0], ast.In) else ~is_in
            return _condition(is_wanted & pd.notna(left.with_codes))
        pairs = pairwise([left, *map(self._value, node.comparators)])
        holds = [
            self._compare(type(op), *pair, place)
            for op, pair, place in zip(node.ops, pairs, node.comparators, strict=True)
        ]
        return _condition(reduce(operator.and_, holds))

    def _compare(self, op: type, left: Value, right: Value, place: ast.expr) -> np.ndarray:
        if (left.kind == LEVEL) != (right.kind == LEVEL):
            raise self.expression.error(place, f"This compares {left.kind} with {right.kind}.")
        is_order = op in _ORDERS
        sides = [side.cells if is_order else side.with_codes for side in (left, right)]
        feature = left.feature or right.feature
        is_by_tier = is_order and (
            left.kind == LEVEL or compares_by_tier(left.feature, right.feature)
        )
        if feature is not None and (left.kind == LEVEL or is_by_tier):
            for written in (side for side in (left, right) if side.feature is None):
                self._require_levels(feature, written.cells, place)
        if is_by_tier:
            sides = [
                self._tiers(side.feature or feature, side.cells, place) for side in (left, right)
            ]
        return np.asarray(_COMPARISONS[op](*sides) & pd.notna(sides[0]) & pd.notna(sides[1]))

    def _require_levels(self, feature: Feature, cells: np.ndarray, place: ast.expr) -> None:
        for level in set(cells[pd.notna(cells)].tolist()) - set(feature.levels):
            raise self.expression.error(
                place,
                f"{feature.name!r} has no level {level!r}.{did_you_mean(level, feature.levels)} "
                f"Choose from {listing(feature.levels)}.",
            )

    def _tiers(self, feature: Feature | None, cells: np.ndarray, place: ast.expr) -> np.ndarray:
        if feature is None or feature.tiers is None:
            raise self.expression.error(
                place, "These levels have no order. Use == or in (...), or pass ordinal_features."
            )
        tier_of = dict(zip(feature.levels, feature.tiers, strict=True))
        return np.array([tier_of.get(cell, np.nan) for cell in cells], float)

    def _call(self, node: ast.Call) -> Value:
        assert isinstance(node.func, ast.Name)
        name = node.func.id
        if name == "missing":
            return _condition(pd.isna(self._value(node.args[0]).cells))
        numbers = [self._as(NUMBER, argument) for argument in node.args]
        if name in ("min", "max"):
            return _number(reduce(np.minimum if name == "min" else np.maximum, numbers))
        if len(numbers) == 1:
            return _number(_OF_ONE_NUMBER[name](numbers[0]))
        digits = literal_of(node.args[1])
        if digits is None or digits % 1 or abs(digits) > _MOST_DIGITS:
            raise self.expression.error(node.args[1], "Give the digits as a small whole number.")
        # NumPy's own rounding scales first, and so differs from Python's on numbers like 2.675.
        return _number(np.array([round(x, int(digits)) for x in numbers[0].tolist()], float))


def compares_by_tier(*features: Feature | None) -> bool:
    """Whether the numbers of these categories do, because their values give another order."""
    ordinals = [f for f in features if f and f.tiers and set(map(type, f.levels)) != {bool}]
    if len(ordinals) != 1:
        return len(ordinals) == 2
    tiers = np.array(ordinals[0].tiers)[np.argsort(ordinals[0].levels)]
    return bool((np.diff(tiers) <= 0).any())


def literal_of(node: ast.expr) -> float | None:
    """The number that a node spells out, if it does."""
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -float(number)
    return None


def _number(cells: np.ndarray, *operands: np.ndarray) -> Value:
    """Missing where it is not finite, or where an operand is missing, as in `missing ** 0`."""
    is_known = reduce(operator.and_, map(np.isfinite, operands), np.isfinite(cells))
    return Value(NUMBER, np.where(is_known, cells, np.nan))


def _condition(holds: np.ndarray) -> Value:
    return Value(CONDITION, holds.astype(float))
