"""Evaluate an expression on whole columns of candidates.

Numbers and conditions are floats, with NaN for missing, and levels are objects. Whatever cannot be
computed, such as a division by zero, is missing. So is a code, except to `==`, `!=` and `in`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import changed_cells
from .._tables.table import Table
from .tree import (
    CONDITION,
    LEVEL,
    TIER,
    Among,
    Arithmetic,
    Call,
    Choice,
    Column,
    Comparison,
    Constant,
    Extra,
    Logic,
    Part,
    sides_of,
)
from .typing import typed

_ARITHMETIC: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": np.power,
}
_COMPARISONS: dict[str, Any] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FUNCTIONS: dict[str, Any] = {
    "-": np.negative,
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "round": np.rint,
}


class Evaluator:
    """Evaluates one text for candidates of the rows `sources`.

    `values` is their matrix, or a function that gives its columns. Without it, a name reads the
    rows as they are. `extra` gives further names their numbers.
    """

    def __init__(
        self,
        text: str,
        table: Table,
        values: np.ndarray | Callable[[int], np.ndarray] | None = None,
        sources: np.ndarray | None = None,
        extra: Mapping[str, Callable[[], np.ndarray]] | None = None,
    ) -> None:
        self._extra = extra or {}
        self.expression = typed(text, table.schema, tuple(self._extra))
        self._table = table
        self._cells = values.T.__getitem__ if isinstance(values, np.ndarray) else values
        self._sources = np.arange(len(table)) if sources is None else sources

    def result(self, kind: str) -> np.ndarray:
        """One cell for each candidate. Conditions give bools."""
        tree = self.expression.giving(kind)
        with np.errstate(all="ignore"):
            cells = self._holds(tree) if kind == CONDITION else self._value(tree)
        return np.broadcast_to(cells, self._sources.shape).copy()

    def may_be(self, wanted: bool) -> np.ndarray:
        """For each candidate, whether the condition is as `wanted`, or hangs on a missing cell.

        What cannot be computed from known cells, such as a division by zero, is simply false.
        """
        with np.errstate(all="ignore"):
            cells = self._may_be(wanted, self.expression.giving(CONDITION))
        return np.broadcast_to(cells, self._sources.shape).copy()

    def _may_be(self, wanted: bool, part: Part) -> np.ndarray:
        match part:
            case Call(name="not"):
                return self._may_be(not wanted, part.arguments[0])
            case Logic():
                join = operator.and_ if (part.word == "and") == wanted else operator.or_
                return reduce(join, [self._may_be(wanted, each) for each in part.conditions])
            case Choice():
                first = self._may_be(True, part.test) & self._may_be(wanted, part.then)
                second = self._may_be(False, part.test) & self._may_be(wanted, part.otherwise)
                return first | second
        is_so = self._holds(part) == wanted
        if is_so.all():
            return is_so
        sides, sees_codes = sides_of(part)
        for side in sides:
            is_missing = pd.isna(self._value(side, sees_codes))
            for column in side.columns if is_missing.any() else ():
                is_so = is_so | (is_missing & pd.isna(self._value(column)))
        return is_so

    def _holds(self, part: Part) -> np.ndarray:
        return np.asarray(self._value(part) == 1)

    def _value(self, part: Part, sees_codes: bool = False) -> np.ndarray:
        """A cell for each candidate, or a single one for all."""
        match part:
            case Constant():
                return np.array([part.value], object if part.kind == LEVEL else float)
            case Extra():
                return self._extra[part.name]()
            case Column():
                return self._column(part, sees_codes)
            case Arithmetic():
                return self._arithmetic(part)
            case Logic():
                join = operator.and_ if part.word == "and" else operator.or_
                return 1.0 * reduce(join, map(self._holds, part.conditions))
            case Choice():
                then = self._value(part.then, sees_codes)
                otherwise = self._value(part.otherwise, sees_codes)
                return np.where(self._holds(part.test), then, otherwise)
            case Comparison():
                return 1.0 * self._comparison(part)
            case Among():
                is_in = reduce(operator.or_, map(self._comparison, part.comparisons), False)
                is_known = pd.notna(self._value(part.subject, sees_codes=True))
                return 1.0 * (is_known & (is_in != part.is_negated))
        assert isinstance(part, Call)
        return self._call(part)

    def _arithmetic(self, part: Arithmetic) -> np.ndarray:
        left = self._value(part.first)
        for sign, operand in part.steps:
            right = self._value(operand)
            left = _known(_ARITHMETIC[sign](left, right), left, right)
        return left

    def _column(self, column: Column, sees_codes: bool) -> np.ndarray:
        feature = column.feature
        origin = self._table.origin[self._sources, column.j]
        cells = origin
        if self._cells is not None and not column.is_before:
            cells = self._cells(column.j)
            cells = np.where(np.isnan(cells), origin, cells)
        if feature.is_number and feature.codes and not sees_codes:
            return np.where(np.isin(cells, feature.codes), np.nan, cells)
        if feature.is_number:
            return cells
        if feature.kind == "group":
            return np.where(np.isnan(cells), np.nan, cells == feature.columns.index(column.c))

        # The matrix has one code for all unseen levels, so untouched cells come from the frame.
        levels = self._table.objects(column.c)[self._sources]
        at = changed_cells(cells, origin) & (cells >= 0)
        levels[at] = np.fromiter(feature.levels, object)[cells[at].astype(int)]
        if column.kind == LEVEL:
            return levels
        return np.asarray(pd.to_numeric(levels, errors="coerce"), float)

    def _comparison(self, part: Comparison) -> np.ndarray:
        sides = []
        for side in part.parts:
            cells = self._value(side, part.sees_codes)
            if part.by == TIER:
                tiers = part.tiers_of(side)
                cells = np.array([tiers.get(cell, np.nan) for cell in cells], float)
            sides.append(cells)
        left, right = sides
        return np.asarray(_COMPARISONS[part.sign](left, right) & pd.notna(left) & pd.notna(right))

    def _call(self, call: Call) -> np.ndarray:
        if call.name == "not":
            return 1.0 * ~self._holds(call.arguments[0])
        arguments = list(map(self._value, call.arguments))
        if call.name == "missing":
            return 1.0 * pd.isna(arguments[0])
        if call.name in ("min", "max"):
            return _known(reduce(np.minimum if call.name == "min" else np.maximum, arguments))
        if call.digits:
            # NumPy's own rounding scales first, and so differs from Python's on numbers like 2.675.
            return np.array([round(number, call.digits) for number in arguments[0].tolist()], float)
        return _known(_FUNCTIONS[call.name](arguments[0]))


def _known(cells: np.ndarray, *operands: np.ndarray) -> np.ndarray:
    """Missing where it is not finite, or where an operand is missing, as in `missing ** 0`."""
    is_known = reduce(operator.and_, map(np.isfinite, operands), np.isfinite(cells))
    return np.where(is_known, cells, np.nan)
