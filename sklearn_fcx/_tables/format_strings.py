"""Read a user's format string, and refuse one that could do more than write a value."""

from __future__ import annotations

import re
import string
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from .._messages import brief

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
