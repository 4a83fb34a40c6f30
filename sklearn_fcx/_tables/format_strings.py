"""Write a value as text, plainly or by a user's format string that can do no more than that."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._messages import brief

EXACT_DIGITS = 15  # all that a float is sure to hold
_SMALLEST_PLAIN, _LARGEST_PLAIN = -6, 8  # powers of ten; beyond them the zeros are hard to count
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_UNSAFE_SPEC = re.compile(r"[{}]|\d{3}")  # a nested field, or a width that could fill the memory
# The unit that a sentence writes around a number, as in "$5", "NT$5", "DM 5", "5%" and "5 €".
_SIGN = r"[$¢-¥\u20a0-\u20cf]"
_UNIT_BEFORE = re.compile(rf"(?:[A-Z]*{_SIGN}\s?|\b[A-Z]{{2,3}}\s)$")
_UNIT_AFTER = re.compile(rf"\s?(?:{_SIGN}|%|[A-Z]{{2,3}}\b)|[^\W\d]+")


class Piece(NamedTuple):
    """Some words, and then a field with its format specification. The last may have no field."""

    words: str
    field: str | None
    spec: str


def pieces_of(text: Any, where: str) -> list[Piece]:
    try:
        parts = list(string.Formatter().parse(text))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{where}, {brief(text)}, is no format string: {error}.") from None
    if any(_UNSAFE_SPEC.search(spec or "") for _, _, spec, _ in parts):
        raise ValueError(f"{where}, {brief(text)}, needs a plain format, such as ',.0f'.")
    return [Piece(words, field, spec or "") for words, field, spec, _ in parts]


def units_around(pieces: list[Piece], place: int) -> tuple[str, str]:
    """The unit that stands right before the field at `place`, and the one right after it."""
    following = pieces[place + 1].words if place + 1 < len(pieces) else ""
    before = _UNIT_BEFORE.search(pieces[place].words)
    after = _UNIT_AFTER.match(following)
    return before[0] if before else "", after[0] if after else ""


def formatted(value: Any, spec: str) -> str:
    """As `format`, but "d" also takes a float: a column may hold whole numbers as floats."""
    is_float = isinstance(value, float | np.floating | Decimal)
    return format(value, spec[:-1] + ".0f" if is_float and spec.endswith("d") else spec)


def shown(value: Any, decimals: int | None = None) -> str:
    if pd.isna(value):
        return "missing"
    if not isinstance(value, float | np.floating):
        return str(value)
    if decimals is not None:
        return np.format_float_positional(round(float(value), decimals) + 0.0, decimals, trim="-")
    if isinstance(value, np.float32 | np.float16):
        return np.format_float_positional(value, trim="-")
    if value.is_integer():
        return str(int(value))
    return np.format_float_positional(value, EXACT_DIGITS, fractional=False, trim="-")


def figure(number: float, digits: int = 4, landmarks: Sequence[float] = ()) -> str:
    """A measured number, to so many significant digits and with all those before the point.

    It gets more where it would be rounded onto a landmark or past one, such as a cut-off.
    """
    size = math.floor(math.log10(abs(number))) if number else 0
    is_extreme = not _SMALLEST_PLAIN <= size <= _LARGEST_PLAIN
    for n_digits in range(digits, EXACT_DIGITS + 1):
        decimals = n_digits - 1 - size
        rounded = round(number, decimals if is_extreme else max(decimals, 0))
        if all(np.sign(rounded - each) == np.sign(number - each) for each in landmarks):
            break
    if is_extreme:
        factor, power = f"{number:.{n_digits - 1}e}".split("e")
        return f"{shown(float(factor))} \u00d7 10{str(int(power)).translate(_RAISED)}"
    return f"{Decimal(repr(float(rounded) + 0.0)).normalize():,f}"


def percent(share: float) -> str:
    """In whole percent, unless that would say "none" or "all" falsely."""
    is_plain = 0.01 <= share < 0.995 or share in (0, 1)
    return f"{share:.0%}" if is_plain else f"{figure(100 * share, 1, [0, 100])}%"


def counted(n: int, one: str, many: str = "") -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{n:,} {one if n == 1 else many or one + 's'}"
