"""Lower an expression to nodes of the program. They give what `Evaluator` gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from numbers import Real
from typing import Any, Protocol

import numpy as np

from .._core import intervals as ops
from .._core.features import UNSEEN, Feature
from .._core.nodes import Graph, Node, any_of
from .._tables.table import Table
from .tree import (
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

_OPERATIONS = {
    "+": ops.ADD,
    "-": ops.SUBTRACT,
    "*": ops.MULTIPLY,
    "/": ops.DIVIDE,
    "//": ops.FLOOR_DIVIDE,
    "%": ops.MODULO,
    "**": ops.POWER,
    "==": ops.EQUAL,
    "!=": ops.NOT_EQUAL,
    "<": ops.LESS,
    "<=": ops.LESS_EQUAL,
    "min": ops.MINIMUM,
    "max": ops.MAXIMUM,
    "abs": ops.ABSOLUTE,
    "floor": ops.FLOOR,
    "log": ops.LOG,
    "exp": ops.EXP,
    "sqrt": ops.SQRT,
}
_MIRRORED = {">": "<", ">=": "<="}


class Cells(Protocol):
    """The nodes that the names of a text stand for."""

    graph: Graph
    table: Table

    def cell(self, j: int, is_before: bool = False) -> Node:
        """A number with any codes in it, or the code of a level."""

    def quantity(self, name: Any, is_before: bool = False) -> Node:
        """A number, which is missing for a code; or a one-hot column's 0 or 1."""

    def may_lack(self, j: int) -> bool:
        """Whether this feature can be without a known value in any row."""


class Text:
    """One text. With `is_before`, every name reads the row as it stands.

    `extra` gives further names their nodes.
    """

    def __init__(
        self, text: str, cells: Cells, extra: Mapping[str, Node], is_before: bool = False
    ) -> None:
        self.tree = typed(text, cells.table.schema, tuple(extra)).tree
        self._cells = cells
        self._graph = cells.graph
        self._extra = extra
        self._is_before = is_before

    def cell_of(self, feature: Feature) -> Node:
        """The whole text as a cell of this feature: a number, or the code of a level."""
        if feature.is_number:
            return self.number(self.tree)
        codes = {level: code for code, level in enumerate(feature.levels) if feature.seen[code]}
        return self._by_level(self.tree, lambda level: codes.get(level, UNSEEN), feature.levels)

    def condition(self, part: Part) -> Node:
        """0 or 1, even for a flag that is missing."""
        value = self.number(part)
        return value.equals(1) if isinstance(part, Column | Choice) else value

    def may_be(self, wanted: bool, part: Part) -> Node:
        """As `Evaluator.may_be`: a comparison that needs a missing cell may be true or false."""
        match part:
            case Call(name="not"):
                return self.may_be(not wanted, part.arguments[0])
            case Logic():
                join = Node.__and__ if (part.word == "and") == wanted else Node.__or__
                return reduce(join, [self.may_be(wanted, each) for each in part.conditions])
            case Choice():
                first = self.may_be(True, part.test) & self.may_be(wanted, part.then)
                second = self.may_be(False, part.test) & self.may_be(wanted, part.otherwise)
                return first | second
        result = self.condition(part) if wanted else ~self.condition(part)
        sides, sees_codes = sides_of(part)
        for side in sides:
            if columns := self.unknowns_in(side):
                lacks = any_of(self._graph, map(self._is_missing, columns))
                result |= lacks & self._is_missing(side, sees_codes)
        return result

    def unknowns_in(self, part: Part) -> list[Column]:
        return [column for column in part.columns if self._cells.may_lack(column.j)]

    def number(self, part: Part, sees_codes: bool = False) -> Node:
        match part:
            case Constant():
                return self._graph.node(part.value)
            case Extra():
                return self._extra[part.name]
            case Column():
                return self._column(part, sees_codes)
            case Arithmetic():
                result = self.number(part.first)
                for sign, operand in part.steps:
                    result = result.apply(_OPERATIONS[sign], self.number(operand))
                return result
            case Logic():
                join = Node.__and__ if part.word == "and" else Node.__or__
                return reduce(join, map(self.condition, part.conditions))
            case Choice():
                then = self.number(part.then, sees_codes)
                otherwise = self.number(part.otherwise, sees_codes)
                return self.condition(part.test).where(then, otherwise)
            case Comparison():
                left, right = self.sides(part)
                return left.apply(_OPERATIONS[_MIRRORED.get(part.sign, part.sign)], right)
            case Among():
                is_in = any_of(self._graph, map(self.number, part.comparisons))
                return ~is_in & ~self._is_missing(part.subject, True) if part.is_negated else is_in
        assert isinstance(part, Call)
        return self._call(part)

    def sides(self, part: Comparison) -> tuple[Node, Node]:
        """A comparison's two numbers, turned so that the one that must be less comes first."""
        if part.by == TIER:
            left, right = (self._tier(side, part.tiers_of(side)) for side in part.parts)
        elif part.by == LEVEL:
            left, right = self._identified(part)
        else:
            left, right = (self.number(side, part.sees_codes) for side in part.parts)
        return (right, left) if part.sign in _MIRRORED else (left, right)

    def _column(self, column: Column, sees_codes: bool) -> Node:
        is_before = self._is_before or column.is_before
        if column.feature.kind == "category":
            return self._by_level(column, _as_number)
        if column.feature.is_number and sees_codes:
            return self._cells.cell(column.j, is_before)
        return self._cells.quantity(column.name, is_before)

    def _call(self, call: Call) -> Node:
        if call.name == "not":
            return ~self.condition(call.arguments[0])
        if call.name == "missing":
            return self._is_missing(call.arguments[0])
        number, *others = map(self.number, call.arguments)
        match call.name:
            case "-":
                return number * -1
            case "ceil":
                return number.rounded_up()
            case "round":
                return number.apply(ops.ROUND, constant=10.0**call.digits)
            case "min" | "max":
                return reduce(lambda a, b: a.apply(_OPERATIONS[call.name], b), others, number)
        return number.apply(_OPERATIONS[call.name])

    def _is_missing(self, part: Part, sees_codes: bool = False) -> Node:
        if part.kind == LEVEL:
            return self._by_level(part, lambda _: 0).is_missing()
        return self.number(part, sees_codes).is_missing()

    def _tier(self, part: Part, tiers: dict[Any, int]) -> Node:
        return self._by_level(part, lambda level: tiers.get(level, np.nan), tuple(tiers))

    def _identified(self, part: Comparison) -> list[Node]:
        """Two levels as numbers that are equal just where the levels are."""
        quoted = [side.value for side in part.parts if isinstance(side, Constant)]
        numbers: dict[Any, int] = {}

        def identify(level: Any) -> float:
            # With a quoted level two numbers suffice, which keeps the interval of a set tight.
            return level != quoted[0] if quoted else numbers.setdefault(level, len(numbers))

        return [self._by_level(side, identify) for side in part.parts]

    def _by_level(
        self, part: Part, read: Callable[[Any], float], levels: tuple[Any, ...] = ()
    ) -> Node:
        """What `read` makes of the level that a part gives. A computed one is among `levels`."""
        if isinstance(part, Constant):
            return self._graph.node(read(part.value))
        if isinstance(part, Choice):
            then = self._by_level(part.then, read, levels)
            otherwise = self._by_level(part.otherwise, read, levels)
            return self.condition(part.test).where(then, otherwise)
        if isinstance(part, Column) and part.feature.kind == "category":
            cell = self._cells.cell(part.j, self._is_before or part.is_before)
            return cell.looked_up(list(map(read, part.feature.levels)), self._unseen(part, read))
        number = self.number(part)
        result = number.is_missing().where(np.nan, read(None))
        for level in levels:
            result = number.equals(_as_number(level)).where(read(level), result)
        return result

    def _unseen(self, column: Column, read: Callable[[Any], float]) -> Any:
        """By row, what `read` makes of a level that training lacks."""
        table = self._cells.table
        is_unseen = table.origin[:, column.j] == UNSEEN
        if not is_unseen.any():
            return np.nan
        readings = np.full(len(table), np.nan)
        readings[is_unseen] = list(map(read, table.objects(column.c)[is_unseen]))
        return readings


def _as_number(level: Any) -> float:
    return float(level) if isinstance(level, Real) else np.nan
