"""Lower the text of an expression to nodes. `Evaluator` has already checked it for the table.

The nodes give what `Evaluator` gives, which the last check of an answer uses in their place.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np

from .._core import intervals as ops
from .._core.features import UNSEEN, Feature
from .._core.nodes import Node, any_of
from .._problem.lowering import Lowering
from .evaluating import Evaluator, compares_by_tier, literal_of
from .parsing import as_chain, as_pairs, names_in

_ARITHMETIC = {
    ast.Add: ops.ADD,
    ast.Sub: ops.SUBTRACT,
    ast.Mult: ops.MULTIPLY,
    ast.Div: ops.DIVIDE,
    ast.FloorDiv: ops.FLOOR_DIVIDE,
    ast.Mod: ops.MODULO,
    ast.Pow: ops.POWER,
}
_COMPARISONS = {
    ast.Eq: ops.EQUAL,
    ast.NotEq: ops.NOT_EQUAL,
    ast.Lt: ops.LESS,
    ast.LtE: ops.LESS_EQUAL,
}
_MIRRORED = {ast.Gt: ast.Lt, ast.GtE: ast.LtE}
_FUNCTIONS = {
    "abs": ops.ABSOLUTE,
    "floor": ops.FLOOR,
    "log": ops.LOG,
    "exp": ops.EXP,
    "sqrt": ops.SQRT,
}


class Text:
    """One text. With `is_before`, every name reads the row as it stands.

    `extra` gives further names their nodes. By default those are the actions, with their amounts.
    """

    def __init__(
        self,
        text: str,
        lowering: Lowering,
        is_before: bool = False,
        extra: dict[str, Node] | None = None,
    ) -> None:
        if extra is None:
            actions = enumerate(lowering.facts.action_names, len(lowering.cells))
            extra = {name: lowering.cell(k, is_before) for k, name in actions}
        self._extra = extra
        self._names = Evaluator(
            text, lowering.table, extra=dict.fromkeys(extra, lambda: np.ones(1))
        )
        self._text = text
        self._lowering = lowering
        self._graph = lowering.graph
        self._is_before = is_before
        self.tree = self._names.expression.tree

    def require(self, is_knock_out: bool) -> None:
        """Add the text as conditions, one for each part that `and` joins."""
        lowering = self._lowering
        once = None if is_knock_out else lowering.touched(lowering.facts.read_by(self._text))
        for part in _all_of(self.tree):
            holds = self.condition(part) if is_knock_out else self._may_be(True, part)
            sides, is_equality = None, False
            if isinstance(part, ast.Compare) and type(part.ops[0]) not in (
                ast.NotEq,
                ast.In,
                ast.NotIn,
            ):
                sides, is_equality = self._sides(part)[1:], isinstance(part.ops[0], ast.Eq)
            lowering.require(
                holds, once, sides=sides, is_equality=is_equality, is_knock_out=is_knock_out
            )

    def cell_of(self, feature: Feature) -> Node:
        """The whole text as a cell of this feature: a number, or the code of a level."""
        if feature.is_number:
            return self.number(self.tree)
        codes = {level: code for code, level in enumerate(feature.levels) if feature.seen[code]}
        return self.by_level(self.tree, lambda level: codes.get(level, UNSEEN), feature)

    def condition(self, node: ast.expr) -> Node:
        """0 or 1, even for a flag that is missing."""
        value = self.number(node)
        return value.equals(1) if isinstance(node, ast.Name | ast.Attribute | ast.IfExp) else value

    def number(self, node: ast.expr, sees_codes: bool = False) -> Node:
        match node:
            case ast.Constant():
                return self._graph.node(node.value)
            case ast.Name() if name := self._names.extra_name(node):
                return self._extra[name]
            case ast.Name() | ast.Attribute():
                return self._column(node, sees_codes)
            case ast.BinOp():
                first, steps = as_chain(node)
                result = self.number(first)
                for step in steps:
                    result = result.apply(_ARITHMETIC[type(step.op)], self.number(step.right))
                return result
            case ast.UnaryOp(op=ast.Not()):
                return ~self.condition(node.operand)
            case ast.UnaryOp():
                return self.number(node.operand) * (-1 if isinstance(node.op, ast.USub) else 1)
            case ast.BoolOp():
                join = Node.__and__ if isinstance(node.op, ast.And) else Node.__or__
                return reduce(join, map(self.condition, node.values))
            case ast.IfExp():
                branches = [self.number(each, sees_codes) for each in (node.body, node.orelse)]
                return self.condition(node.test).where(*branches)
            case ast.Compare():
                return reduce(Node.__and__, map(self._comparison, as_pairs(node)))
        assert isinstance(node, ast.Call)
        return self._call(node)

    def by_level(
        self, node: ast.expr, read: Callable[[Any], float], feature: Feature | None = None
    ) -> Node:
        """What `read` makes of the level that a part gives. A computed one must be of `feature`."""
        if isinstance(node, ast.Constant) or literal_of(node) is not None:
            return self._graph.node(read(getattr(node, "value", literal_of(node))))
        if isinstance(node, ast.IfExp):
            branches = [self.by_level(each, read, feature) for each in (node.body, node.orelse)]
            return self.condition(node.test).where(*branches)
        if isinstance(node, ast.Name | ast.Attribute) and not self._names.extra_name(node):
            j, c = self._names.column_of(node)
            table = self._lowering.table
            if (own := table.schema.features[j]).kind == "category":
                is_unseen = table.origin[:, j] == UNSEEN
                unseen: Any = np.nan
                if is_unseen.any():
                    unseen = np.full(len(table), np.nan)
                    unseen[is_unseen] = list(map(read, table.objects(c)[is_unseen]))
                return self._cell(node, j).looked_up(list(map(read, own.levels)), unseen)
        assert feature is not None
        number = self.number(node)
        result = number.is_missing().where(np.nan, read(None))
        for level in feature.levels:
            result = number.equals(_as_number(level)).where(read(level), result)
        return result

    def _cell(self, node: ast.Name | ast.Attribute, j: int) -> Node:
        return self._lowering.cell(j, self._is_before or isinstance(node, ast.Attribute))

    def _column(self, node: ast.Name | ast.Attribute, sees_codes: bool) -> Node:
        lowering = self._lowering
        j, c = self._names.column_of(node)
        feature = lowering.table.schema.features[j]
        if feature.kind == "category":
            return self.by_level(node, _as_number)
        if feature.is_number and sees_codes:
            return self._cell(node, j)
        column = lowering.facts.column(lowering.table.schema.columns[c])
        return lowering.read(column, self._is_before or isinstance(node, ast.Attribute))

    def _category(self, node: ast.expr) -> Feature | None:
        """The category whose levels a part gives, if any."""
        if isinstance(node, ast.IfExp):
            return self._category(node.body) or self._category(node.orelse)
        if not isinstance(node, ast.Name | ast.Attribute) or self._names.extra_name(node):
            return None
        feature = self._lowering.table.schema.features[self._names.column_of(node)[0]]
        return feature if feature.kind == "category" else None

    def _is_text(self, node: ast.expr) -> bool:
        """Whether a part gives levels that are no numbers."""
        if isinstance(node, ast.IfExp):
            return self._is_text(node.body)
        feature = self._category(node)
        levels = (
            feature.levels
            if feature
            else [getattr(node, "value", 0)] * isinstance(node, ast.Constant)
        )
        return not all(isinstance(level, Real) for level in levels)

    def _comparison(self, node: ast.Compare) -> Node:
        if not isinstance(node.ops[0], ast.In | ast.NotIn):
            op, left, right = self._sides(node)
            return left.apply(op, right)
        among = node.comparators[0]
        members = among.elts if isinstance(among, ast.Tuple | ast.List) else [among]
        equal = [self._comparison(ast.Compare(node.left, [ast.Eq()], [each])) for each in members]
        is_in = any_of(self._graph, equal)
        if isinstance(node.ops[0], ast.In):
            return is_in
        return ~is_in & ~self._any_value(node.left, sees_codes=True).is_missing()

    def _sides(self, node: ast.Compare) -> tuple[int, Node, Node]:
        """A comparison's operation and its two numbers, turned so that the lesser comes first."""
        op: Any = type(node.ops[0])
        sides = [node.left, node.comparators[0]][:: -1 if op in _MIRRORED else 1]
        op = _MIRRORED.get(op, op)
        first, second = map(self._category, sides)
        is_order = op in (ast.Lt, ast.LtE)
        is_text = self._is_text(sides[0])
        if is_order and (is_text or compares_by_tier(first, second)):
            features = [first or second, second or first]
            nodes = [self.by_level(s, _tier_in(f), f) for s, f in zip(sides, features, strict=True)]
        elif is_text:
            nodes = self._identified(sides)
        else:
            nodes = [self.number(side, sees_codes=not is_order) for side in sides]
        return _COMPARISONS[op], nodes[0], nodes[1]

    def _identified(self, sides: list[ast.expr]) -> list[Node]:
        """Two levels as numbers that are equal just where the levels are."""
        quoted = [side.value for side in sides if isinstance(side, ast.Constant)]
        if quoted:  # two numbers then suffice, which keeps the interval of a set of levels tight
            return [self.by_level(side, lambda level: level != quoted[0]) for side in sides]
        numbers: dict[Any, int] = {}
        return [
            self.by_level(side, lambda level: numbers.setdefault(level, len(numbers)))
            for side in sides
        ]

    def _any_value(self, node: ast.expr, sees_codes: bool = False) -> Node:
        """A node that is missing just where this part is, whatever its kind."""
        return (
            self.by_level(node, lambda _: 0)
            if self._is_text(node)
            else self.number(node, sees_codes)
        )

    def _call(self, node: ast.Call) -> Node:
        assert isinstance(node.func, ast.Name)
        name = node.func.id
        if name == "missing":
            return self._any_value(node.args[0]).is_missing()
        if name in ("min", "max"):
            op = ops.MINIMUM if name == "min" else ops.MAXIMUM
            return reduce(lambda a, b: a.apply(op, b), map(self.number, node.args))
        number = self.number(node.args[0])
        if name == "round":
            digits = literal_of(node.args[1]) if len(node.args) > 1 else 0
            return number.apply(ops.ROUND, constant=10.0 ** (digits or 0))
        return (
            (number * -1).apply(ops.FLOOR) * -1
            if name == "ceil"
            else number.apply(_FUNCTIONS[name])
        )

    def _may_be(self, wanted: bool, node: ast.expr) -> Node:
        """As `Evaluator.may_hold`: a comparison that needs a missing cell may be true or false."""
        match node:
            case ast.UnaryOp(op=ast.Not()):
                return self._may_be(not wanted, node.operand)
            case ast.BoolOp():
                join = Node.__and__ if isinstance(node.op, ast.And) == wanted else Node.__or__
                return reduce(join, [self._may_be(wanted, part) for part in node.values])
            case ast.IfExp():
                first = self._may_be(True, node.test) & self._may_be(wanted, node.body)
                return first | self._may_be(False, node.test) & self._may_be(wanted, node.orelse)
            case ast.Compare(ops=[_, _, *_]):
                return self._may_be(wanted, ast.BoolOp(ast.And(), list(as_pairs(node))))
        result = self.condition(node) if wanted else ~self.condition(node)
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else [node]
        sees_codes = isinstance(node, ast.Compare) and isinstance(
            node.ops[0], ast.Eq | ast.NotEq | ast.In | ast.NotIn
        )
        for side in (side for side in sides if not isinstance(side, ast.Tuple | ast.List)):
            if names := [name for name in names_in(side) if self._may_lack(name)]:
                lacks = any_of(self._graph, (self._any_value(name).is_missing() for name in names))
                result |= lacks & self._any_value(side, sees_codes).is_missing()
        return result

    def _may_lack(self, name: ast.Name | ast.Attribute) -> bool:
        """Whether any row of the chunk has no known value in this column."""
        if self._names.extra_name(name):
            return False
        j, _ = self._names.column_of(name)
        origin = self._lowering.table.origin
        is_unseen = self._category(name) is not None and (origin[:, j] == UNSEEN).any()
        return bool(is_unseen or self._lowering.facts.is_unknown(origin, j).any())


def _all_of(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [part for value in node.values for part in _all_of(value)]
    return list(as_pairs(node)) if isinstance(node, ast.Compare) else [node]


def _as_number(level: Any) -> float:
    return float(level) if isinstance(level, Real) else np.nan


def _tier_in(feature: Any) -> Callable[[Any], float]:
    tiers = dict(zip(feature.levels, feature.tiers, strict=True))
    return lambda level: tiers.get(level, np.nan)
