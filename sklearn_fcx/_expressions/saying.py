"""Put an expression into words that someone who does not program can check."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .._tables.format_strings import shown
from .tree import (
    LEVEL,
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
)

# How tightly each kind of part binds. A part within one that binds more tightly gets brackets.
_CHOICE, _OR, _AND, _COMPARISON, _SUM, _PRODUCT, _POWER, _NAME = range(8)
_ARITHMETIC = {
    "+": ("plus", _SUM),
    "-": ("minus", _SUM),
    "*": ("times", _PRODUCT),
    "/": ("divided by", _PRODUCT),
    "//": ("divided, and rounded down, by", _PRODUCT),
    "%": ("modulo", _PRODUCT),
    "**": ("to the power of", _POWER),
}
_COMPARISONS = {
    "==": "is",
    "!=": "is not",
    "<": "is below",
    "<=": "is at most",
    ">": "is above",
    ">=": "is at least",
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_FUNCTIONS = {
    "-": "minus {}",
    "abs": "the size of {}",
    "log": "the logarithm of {}",
    "exp": "e to the power of {}",
    "sqrt": "the square root of {}",
}


def listed(texts: Iterable[str], last: str = "and") -> str:
    *others, final = list(texts) or ["nothing"]
    return f"{', '.join(others)} {last} {final}" if others else final


def class_names(target: Any) -> str:
    """A target's class, or the classes of a set, as in "the class gold or silver"."""
    wanted = sorted(target, key=str) if isinstance(target, set | frozenset) else [target]
    return f"the class {listed(map(shown, wanted), 'or')}"


@dataclass(frozen=True)
class Saying:
    name: Callable[[Any], str]  # of a column
    value: Callable[[Any, Any], str]  # of a column's value, given the column and the value
    extra: Callable[[str], str]  # of a name that is no column

    def words(self, part: Part, within: int = _CHOICE, column: Any = None) -> str:
        """`within` is how tightly the part around it binds. It gives values of any `column`."""
        text, binding = self._said(part, column)
        return f"({text})" if binding < within else text

    def _said(self, part: Part, column: Any) -> tuple[str, int]:
        match part:
            case Constant() if column is not None:
                return self.value(column, part.value), _NAME
            case Constant():
                return repr(part.value) if part.kind == LEVEL else shown(part.value), _NAME
            case Column():
                return f"{'the original ' * part.is_before}{self.name(part.name)}", _NAME
            case Extra():
                return self.extra(part.name), _NAME
            case Arithmetic():
                return self._arithmetic(part)
            case Logic():
                binding = _AND if part.word == "and" else _OR
                conditions = [self.words(each, _AND + (binding == _OR)) for each in part.conditions]
                return f" {part.word} ".join(conditions), binding
            case Choice():
                then = self.words(part.then, _OR, column)
                otherwise = self.words(part.otherwise, _CHOICE, column)
                return f"{then} if {self.words(part.test, _OR)}, otherwise {otherwise}", _CHOICE
            case Comparison():
                return self._comparison(part), _COMPARISON
            case Among():
                name = _column_of(part.subject)
                members = [self.words(each.right, _SUM, name) for each in part.comparisons]
                verb = "is none of" if part.is_negated else "is"
                members_text = listed(members, "and" if part.is_negated else "or")
                return f"{self.words(part.subject, _SUM)} {verb} {members_text}", _COMPARISON
        assert isinstance(part, Call)
        return self._call(part)

    def _arithmetic(self, part: Arithmetic) -> tuple[str, int]:
        text, binding = self._said(part.first, None)
        for sign, operand in part.steps:
            words, own = _ARITHMETIC[sign]
            if binding < own or binding == own == _POWER:
                text = f"({text})"
            text = f"{text} {words} {self.words(operand, own + 1)}"
            binding = own
        return text, binding

    def _comparison(self, part: Comparison) -> str:
        left, sign, right = part.left, part.sign, part.right
        if isinstance(left, Constant):
            left, sign, right = right, _MIRRORED.get(sign, sign), left
        other = self.words(right, _SUM, _column_of(left))
        return f"{self.words(left, _SUM)} {_COMPARISONS[sign]} {other}"

    def _call(self, call: Call) -> tuple[str, int]:
        argument = call.arguments[0]
        match call.name:
            case "not" if isinstance(argument, Call) and argument.name == "missing":
                return f"{self.words(argument.arguments[0], _SUM)} is known", _COMPARISON
            case "not":
                return f"it is not so that {self.words(argument, _COMPARISON)}", _COMPARISON
            case "missing":
                return f"{self.words(argument, _SUM)} is missing", _COMPARISON
            case "min" if _is_clipped(call):
                assert isinstance(argument, Call)
                parts = (*argument.arguments, call.arguments[1])
                number, low, high = (self.words(each, _PRODUCT) for each in parts)
                return f"{number} kept between {low} and {high}", _COMPARISON
            case "min" | "max":
                which = "lower" if call.name == "min" else "higher"
                numbers = listed(self.words(each, _PRODUCT) for each in call.arguments)
                return f"the {which} of {numbers}", _COMPARISON
            case "round" | "floor" | "ceil":
                how = {"floor": " down", "ceil": " up"}.get(call.name, "")
                how += f" to the nearest {shown(10.0**-call.digits)}" * bool(call.digits)
                return f"{self.words(argument, _SUM)}, rounded{how}", _COMPARISON
        return _FUNCTIONS[call.name].format(self.words(argument, _NAME)), _POWER


def _column_of(part: Part) -> Any:
    return part.name if isinstance(part, Column) else None


def _is_clipped(call: Call) -> bool:
    """Whether it is such as `min(max(x, 3), 5)`."""
    match call.arguments:
        case [Call(name="max", arguments=[_, Constant() as low]), Constant() as high]:
            return float(low.value) <= float(high.value)
    return False
