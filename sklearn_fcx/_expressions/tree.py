"""An expression as a typed tree: each name is looked up, and each part knows what kind it gives.

With `job` a category and `age` a number, "job == 'cook' and 20 < age <= 60" becomes

    Logic("and", [
        Comparison("==", Column(job), Constant("cook"), by=LEVEL),
        Logic("and", [Comparison("<", Constant(20), Column(age)), Comparison("<=", ...)]),
    ])
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._core.features import Feature
from .parsing import Syntax

# The kinds of value. As in Python, a condition counts as 0 or 1 where a number is wanted.
NUMBER = "a number"
CONDITION = "a condition"
LEVEL = "a level"
TIER = "a tier"  # only as the way in which two levels are compared


class Part:
    kind: str

    @property
    def parts(self) -> tuple[Part, ...]:
        return ()

    @property
    def category(self) -> Feature | None:
        """The category whose levels it gives, if any. Those may be numbers."""
        return None

    def walk(self) -> Iterator[Part]:
        """This part, and all those within it."""
        pending: list[Part] = [self]
        while pending:
            yield (each := pending.pop())
            pending += each.parts[::-1]

    @property
    def columns(self) -> list[Column]:
        return [each for each in self.walk() if isinstance(each, Column)]


@dataclass(frozen=True, eq=False)
class Constant(Part):
    value: str | float
    kind: str


@dataclass(frozen=True, eq=False)
class Column(Part):
    name: Any
    j: int  # the position of its feature
    c: int  # its own position among the columns
    feature: Feature
    is_before: bool
    kind: str

    @property
    def category(self) -> Feature | None:
        return self.feature if self.feature.kind == "category" and self.kind != CONDITION else None


@dataclass(frozen=True, eq=False)
class Extra(Part):
    """A name that is no column, such as the amount of an action."""

    name: str
    kind = NUMBER


@dataclass(frozen=True, eq=False)
class Arithmetic(Part):
    """`a + b * c - d` has the first part `a`, and the steps `+ (b * c)` and `- d`."""

    first: Part
    steps: tuple[tuple[str, Part], ...]
    kind = NUMBER

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self.first, *(operand for _, operand in self.steps))


@dataclass(frozen=True, eq=False)
class Call(Part):
    name: str  # of a function; or "not", or "-"
    arguments: tuple[Part, ...]
    kind: str = NUMBER
    digits: int = 0  # for `round`

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.arguments


@dataclass(frozen=True, eq=False)
class Logic(Part):
    word: str  # "and" or "or"
    conditions: tuple[Part, ...]
    kind = CONDITION

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.conditions


@dataclass(frozen=True, eq=False)
class Choice(Part):
    test: Part
    then: Part
    otherwise: Part
    kind: str

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.then, self.test, self.otherwise

    @property
    def category(self) -> Feature | None:
        return self.then.category or self.otherwise.category


@dataclass(frozen=True, eq=False)
class Comparison(Part):
    sign: str
    left: Part
    right: Part
    by: str  # NUMBER, LEVEL or TIER
    kind = CONDITION

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.left, self.right

    @property
    def sees_codes(self) -> bool:
        """A code such as -9 is missing, except to `==` and `!=`."""
        return self.sign in ("==", "!=")

    def tiers_of(self, side: Part) -> dict[Any, int]:
        feature = side.category or self.left.category or self.right.category
        assert feature is not None
        assert feature.tiers is not None
        return dict(zip(feature.levels, feature.tiers, strict=True))


@dataclass(frozen=True, eq=False)
class Among(Part):
    """`x in (a, b)` holds the comparisons `x == a` and `x == b`."""

    subject: Part
    comparisons: tuple[Comparison, ...]
    is_negated: bool
    kind = CONDITION

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self.subject, *(each.right for each in self.comparisons))


@dataclass(frozen=True, eq=False)
class Expression:
    syntax: Syntax
    tree: Part

    def giving(self, kind: str) -> Part:
        """The tree, unless it gives another kind of value than is wanted."""
        require_kind(self.tree, kind, self.syntax, self.syntax.tree)
        return self.tree

    @cached_property
    def features(self) -> set[int]:
        """The features whose changed cells it reads."""
        return {column.j for column in self.tree.columns if not column.is_before}

    @cached_property
    def features_before(self) -> set[int]:
        return {column.j for column in self.tree.columns if column.is_before}

    @cached_property
    def extras(self) -> set[str]:
        return {each.name for each in self.tree.walk() if isinstance(each, Extra)}


def require_kind(part: Part, kind: str, syntax: Syntax, node: ast.expr) -> None:
    """Any part may stand for a level, as levels may be numbers or flags."""
    if part.kind != kind and (kind == CONDITION or (kind == NUMBER and part.kind == LEVEL)):
        raise syntax.error(node, f"This is {part.kind}, and {kind} is wanted.")


def constants_given_by(part: Part) -> list[str | float]:
    """The values that a part spells out as its result: `0 if late else -9` gives 0 and -9."""
    if isinstance(part, Choice):
        return constants_given_by(part.then) + constants_given_by(part.otherwise)
    return [part.value] if isinstance(part, Constant) else []


def conjuncts(part: Part) -> list[Part]:
    """The conditions that `and` joins, at any depth."""
    if isinstance(part, Logic) and part.word == "and":
        return [each for condition in part.conditions for each in conjuncts(condition)]
    return [part]


def sides_of(condition: Part) -> tuple[tuple[Part, ...], bool]:
    """The values on which a plain condition rests, and whether it can see a code in them."""
    if isinstance(condition, Comparison):
        return condition.parts, condition.sees_codes
    if isinstance(condition, Among):
        return (condition.subject,), True
    return (condition,), False


def failing_if_missing(condition: Part) -> list[Column]:
    """The columns that fail a condition when they are missing, unless it asks `missing` itself."""
    calls = [each for each in condition.walk() if isinstance(each, Call) and each.name == "missing"]
    asked = {column.c for call in calls for column in call.columns}
    columns = {column.c: column for column in _columns_to_hold(condition, wanted=True)}
    return [column for c, column in columns.items() if c not in asked]


def _columns_to_hold(part: Part, wanted: bool) -> list[Column]:
    """The columns in the comparisons that must be true. Under a `not`, a missing cell helps."""
    match part:
        case Call(name="not"):
            return _columns_to_hold(part.arguments[0], not wanted)
        case Logic():
            return [column for each in part.conditions for column in _columns_to_hold(each, wanted)]
    return part.columns if wanted else []
