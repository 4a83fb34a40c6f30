"""Make the typed tree of a text for one table. Every fault shows here, before any row is seen."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from numbers import Real

import numpy as np

from .._core.features import Feature
from .._messages import did_you_mean, listing
from .._tables.schema import Schema
from .parsing import Syntax, as_chain, parse
from .tree import (
    CONDITION,
    LEVEL,
    NUMBER,
    TIER,
    Among,
    Arithmetic,
    Call,
    Choice,
    Column,
    Comparison,
    Constant,
    Expression,
    Extra,
    Logic,
    Part,
    constants_given_by,
    require_kind,
)

_SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_MOST_DIGITS = 20  # to round to


def typed(text: str, schema: Schema, extras: tuple[str, ...] = ()) -> Expression:
    """The tree of a text for one table. `extras` are further names, which stand for numbers."""
    return _typed(text, _Names(id(schema), schema), extras)


@dataclass(frozen=True)
class _Names:
    """A schema as the key of a cache. Comparing two by value would take longer than typing."""

    identity: int
    schema: Schema = field(compare=False)


@lru_cache(maxsize=2048)
def _typed(text: str, names: _Names, extras: tuple[str, ...]) -> Expression:
    syntax = parse(text)
    return Expression(syntax, _Typing(syntax, names, extras).part(syntax.tree))


@lru_cache(maxsize=16)
def _places(names: _Names) -> dict[str, int]:
    return {str(name): c for c, name in reversed(list(enumerate(names.schema.columns)))}


class _Typing:
    def __init__(self, syntax: Syntax, names: _Names, extras: tuple[str, ...]) -> None:
        self._syntax = syntax
        self._schema = names.schema
        self._places = _places(names)
        self._extras = extras

    def part(self, node: ast.expr, kind: str = LEVEL) -> Part:
        part = self._any_part(node)
        require_kind(part, kind, self._syntax, node)
        return part

    def _any_part(self, node: ast.expr) -> Part:
        match node:
            case ast.Constant(value=str() as level):
                return Constant(level, LEVEL)
            case ast.Constant(value=int() | float() as number):
                return Constant(number, CONDITION if isinstance(number, bool) else NUMBER)
            case ast.Name() | ast.Attribute():
                return self._name(node)
            case ast.BinOp():
                first, steps = as_chain(node)
                start = self.part(first, NUMBER)
                operands = [
                    (_SIGNS[type(step.op)], self.part(step.right, NUMBER)) for step in steps
                ]
                return Arithmetic(start, tuple(operands))
            case ast.UnaryOp():
                return self._unary(node)
            case ast.BoolOp():
                word = "and" if isinstance(node.op, ast.And) else "or"
                return Logic(word, tuple(self.part(each, CONDITION) for each in node.values))
            case ast.IfExp():
                return self._choice(node)
            case ast.Compare():
                return self._comparisons(node)
        assert isinstance(node, ast.Call)
        return self._call(node)

    def _name(self, node: ast.Name | ast.Attribute) -> Part:
        name = self._syntax.name_of(node)
        if isinstance(node, ast.Name) and name in self._extras:
            return Extra(name)
        if name not in self._places:
            known = [*map(str, self._schema.columns), *self._extras]
            raise self._syntax.error(
                node,
                f"There is no column {name!r}.{did_you_mean(name, known)} Choose from "
                f"{listing(known)}. Put a level in quotes, and a name with spaces in backticks.",
            )
        c = self._places[name]
        j = self._schema.locate(self._schema.columns[c], name)
        feature = self._schema.features[j]
        if feature.kind == "passive":
            raise self._syntax.error(node, "Dates and identifiers cannot be read. Use a function.")
        is_before = isinstance(node, ast.Attribute)
        return Column(self._schema.columns[c], j, c, feature, is_before, _kind_of(feature))

    def _unary(self, node: ast.UnaryOp) -> Part:
        if isinstance(node.op, ast.Not):
            return Call("not", (self.part(node.operand, CONDITION),), CONDITION)
        operand = self.part(node.operand, NUMBER)
        if isinstance(node.op, ast.UAdd):
            return Arithmetic(operand, ())
        if isinstance(operand, Constant):
            return Constant(-float(operand.value), NUMBER)
        return Call("-", (operand,))

    def _choice(self, node: ast.IfExp) -> Part:
        then = self.part(node.body)
        otherwise = self.part(node.orelse)
        if (then.kind == LEVEL) != (otherwise.kind == LEVEL):
            raise self._syntax.error(node, f"This is {then.kind} or else {otherwise.kind}.")
        kind = then.kind if then.kind == otherwise.kind else NUMBER
        return Choice(self.part(node.test, CONDITION), then, otherwise, kind)

    def _comparisons(self, node: ast.Compare) -> Part:
        left = self.part(node.left)
        if isinstance(node.ops[0], ast.In | ast.NotIn):
            among = node.comparators[0]
            members = among.elts if isinstance(among, ast.Tuple | ast.List) else [among]
            equal = [self._comparison("==", left, self.part(each), each) for each in members]
            return Among(left, tuple(equal), isinstance(node.ops[0], ast.NotIn))
        pairs = pairwise([left, *map(self.part, node.comparators)])
        links = [
            self._comparison(_SIGNS[type(op)], *pair, place)
            for op, pair, place in zip(node.ops, pairs, node.comparators, strict=True)
        ]
        return links[0] if len(links) == 1 else Logic("and", tuple(links))

    def _comparison(self, sign: str, left: Part, right: Part, place: ast.expr) -> Comparison:
        if (left.kind == LEVEL) != (right.kind == LEVEL):
            raise self._syntax.error(place, f"This compares {left.kind} with {right.kind}.")
        by = LEVEL if left.kind == LEVEL else NUMBER
        is_order = sign not in ("==", "!=")
        if is_order and (by == LEVEL or _compares_by_tier(left.category, right.category)):
            by = TIER

        feature = left.category or right.category
        for side in (left, right) if by != NUMBER else ():
            own = side.category or feature
            if own is not None and side.category is None:
                self._require_levels(own, side, place)
            if by == TIER and (own is None or own.tiers is None):
                raise self._syntax.error(
                    place,
                    "These levels have no order. Use == or in (...), or pass ordinal_features.",
                )
        return Comparison(sign, left, right, by)

    def _require_levels(self, feature: Feature, side: Part, place: ast.expr) -> None:
        for level in constants_given_by(side):
            if level not in feature.levels:
                hint = did_you_mean(level, feature.levels)
                raise self._syntax.error(
                    place,
                    f"{feature.name!r} has no level {level!r}.{hint} "
                    f"Choose from {listing(feature.levels)}.",
                )

    def _call(self, node: ast.Call) -> Part:
        assert isinstance(node.func, ast.Name)
        name = node.func.id
        if name == "missing":
            return Call(name, (self.part(node.args[0]),), CONDITION)
        arguments = tuple(self.part(argument, NUMBER) for argument in node.args)
        if name != "round" or len(arguments) == 1:
            return Call(name, arguments)
        digits = float(arguments[1].value) if isinstance(arguments[1], Constant) else np.nan
        if digits % 1 or abs(digits) > _MOST_DIGITS:
            raise self._syntax.error(node.args[1], "Give the digits as a small whole number.")
        return Call(name, arguments[:1], digits=int(digits))


def _kind_of(feature: Feature) -> str:
    if feature.kind != "category":
        return NUMBER
    if not all(isinstance(level, Real) for level in feature.levels):
        return LEVEL
    is_flag = feature.levels and all(isinstance(level, bool) for level in feature.levels)
    return CONDITION if is_flag else NUMBER


def _compares_by_tier(*features: Feature | None) -> bool:
    """Whether the numbers of these categories do, because their values give another order."""
    ordinals = [feature for feature in features if feature and feature.tiers]
    if len(ordinals) != 1:
        return len(ordinals) == 2
    tiers = np.array(ordinals[0].tiers)[np.argsort(ordinals[0].levels)]
    return bool((np.diff(tiers) <= 0).any())
