"""The sentence of an action: a format string that can read the amount and the row, and no more."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._messages import brief, unknown

AMOUNT = "amount"
_BEFORE = "before."
_UNSAFE_SPEC = re.compile(r"[{}]|\d{3}")  # a nested field, or a width that could fill the memory


class Piece(NamedTuple):
    """Some words, and then a field. `column` is a position, or None for the amount."""

    words: str
    has_field: bool = False
    column: int | None = None
    is_before: bool = False
    spec: str = ""


def pieces_of(text: str, columns: Sequence[Any], where: str) -> list[Piece]:
    try:
        parts = list(string.Formatter().parse(text))
    except ValueError as error:
        raise ValueError(f"{where}, {brief(text)}, is no format string: {error}.") from None
    names = list(map(str, columns))
    pieces = []
    for words, field, spec, conversion in parts:
        if field is None:
            pieces.append(Piece(words))
            continue
        if conversion or _UNSAFE_SPEC.search(spec or ""):
            raise ValueError(
                f"{where}, {brief(text)}, needs a plain format, as in {{amount:,.0f}}."
            )
        is_before = field.startswith(_BEFORE) and field not in names
        name = (field.removeprefix(_BEFORE) if is_before else field).strip("`")
        if field != AMOUNT and name not in names:
            raise unknown("field", field, [AMOUNT, *names], f"{where}, {brief(text)},")
        column = None if field == AMOUNT else names.index(name)
        pieces.append(Piece(words, True, column, is_before, spec or ""))
    return pieces
