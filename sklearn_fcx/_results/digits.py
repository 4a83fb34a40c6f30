"""Keep a user's format, but show all the digits of a number that a person must reach.

The format may be any function, so it is only observed. The number in its text is found, with the
power of ten that it was scaled by (as in "40%" or "12k"), and is then written out in full.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from numbers import Integral
from typing import Any

from .._tables.format_strings import shown
from .values import as_float

_NUMBER = re.compile(r"\d+(?:[.,' _\u00a0\u202f]\d+)*")
_HUGE = 10**15
_POWERS = sorted(range(-15, 16), key=abs)


def exactly(style: Callable[[Any], str], value: Any, precision: float, phrase: str) -> str:
    """`style(value)`, unless that rounds it. `precision` is the column's smallest step.

    Where no digits can be added, the `phrase` gives the exact value beside the rounded one.
    """
    text = style(value)
    value = int(value) if isinstance(value, Integral) else as_float(value)
    size = abs(Decimal(shown(value)))
    mark = _decimal_mark(style, type(value))
    read = _number_in(text, mark)
    power = None if read is None else _power(style, value, size, read, mark)
    if power is not None:
        exact = size.scaleb(power)
        return text if exact == read else _with_number(text, exact, mark)
    # Words, or other units. They will do if no neighbouring value reads the same.
    step = int(precision) if isinstance(value, int) and precision >= 1 else precision
    if text not in (_tried(style, value - step), _tried(style, value + step)):
        return text
    return phrase.format(rounded=text, exact=shown(value))


def number_of(text: str) -> str:
    """The number in a formatted value, without its unit."""
    match = _NUMBER.search(text)
    return ("-" * ("-" in text[: match.start()]) + match[0]) if match else text


def _decimal_mark(style: Callable[[Any], str], kind: type) -> str:
    """A huge number tells "1,234.5" from "1.234,5": only the mark for thousands is repeated."""
    match = _NUMBER.search(_tried(style, kind(_HUGE)))
    number = match[0] if match else ""
    return "," if number.count(".") > 1 or number.count(",") == 1 else "."


def _number_in(text: str, mark: str) -> Decimal | None:
    """The first number in a text, without its sign, where `mark` comes before the decimals."""
    match = _NUMBER.search(text)
    if match is None:
        return None
    try:
        return Decimal(re.sub(rf"[^\d{mark}]", "", match[0]).replace(mark, "."))
    except InvalidOperation:
        return None


def _power(
    style: Callable[[float], str], value: float, size: Decimal, read: Decimal, mark: str
) -> int | None:
    """The power of ten by which `style` scales a number, if that is all that it does."""
    last_place = Decimal(1).scaleb(int(read.as_tuple().exponent))
    for power in _POWERS:
        if abs(size.scaleb(power) - read) >= last_place:
            continue
        # A guess must also predict what the format makes of the next number that it can show.
        following = float((read + last_place).scaleb(-power)) * (-1 if value < 0 else 1)
        is_whole = isinstance(value, int) and following.is_integer()
        text = _tried(style, int(following) if is_whole else following)
        is_plain = power == 0 and size == read
        if is_plain or _number_in(text, mark) == read + last_place:
            return power
    return None


def _tried(style: Callable[[float], str], value: float) -> str:
    """A format need not take values that nobody asked it to show."""
    try:
        return style(value)
    except (ValueError, TypeError, LookupError, ArithmeticError):
        return ""


def _with_number(text: str, exact: Decimal, mark: str) -> str:
    """The text with its number replaced, in the same marks for thousands and decimals."""
    match = _NUMBER.search(text)
    assert match is not None
    grouping = re.sub(rf"[\d{mark}]", "", match[0])[:1]
    number = f"{exact.normalize():,f}".translate({ord(","): grouping, ord("."): mark})
    return text[: match.start()] + number + text[match.end() :]
