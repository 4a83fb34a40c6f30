"""An action as one sentence, and the range that works in the terms of that sentence."""

from __future__ import annotations

from itertools import pairwise
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from .._messages import brief_error
from .._tables.format_strings import Piece, pieces_of, units_around
from ..constraints import Action
from ..constraints._action_text import column_of, quantity_field
from .record import Taken
from .values import distance, is_short, shown
from .wording import Field, Wording, with_notes

_MOST_LISTED = 6  # values that are not evenly spaced


def text_of(taken: Taken, wording: Wording) -> str:
    return sentence(taken.action, taken.amount, wording, taken.rows)


def annotated_text_of(taken: Taken, wording: Wording) -> str:
    """The sentence, with whatever the annotations say of the action."""
    return with_notes(text_of(taken, wording), taken.role, _range(taken, wording))


def sentence(
    action: Action, amount: float, wording: Wording, rows: tuple[Any, Any] | None = None
) -> str:
    """`rows` are the cells before and after. Without them, a text that needs them gives way."""
    where = f"The text of the action {action.name!r}"
    pieces = pieces_of(action.text or "", where)
    needs_rows = any(
        column_of(piece.field or "", wording.columns)[0] is not None for piece in pieces
    )
    if not pieces or (rows is None and needs_rows):
        name = wording.name(action.name)
        return name if action.amounts is None else f"{name}: {shown(amount)}"
    words = []
    for piece in pieces:
        words.append(piece.words)
        if piece.field is not None:
            field = _field(piece.field, action, amount, wording, rows)
            try:
                words.append(format(field, piece.spec))
            except (ValueError, TypeError) as error:
                raise ValueError(f"{where} cannot be filled: {brief_error(error)}") from None
    return "".join(words)


def _field(name: str, action: Action, amount: float, wording: Wording, rows: Any) -> Field:
    c, is_before = column_of(name, wording.columns)
    if c is None:
        return _exact(amount)
    column = wording.columns[c]
    cell = rows[not is_before][c]
    text = wording.value(column, cell)
    if not isinstance(cell, Number) or isinstance(cell, bool) or pd.isna(cell):
        return Field(cell, text)
    # What merely follows may be rounded, unless the sentence has no other number to go by.
    is_moved = column in (action.shifts or {}) or column in (action.sets or {})
    is_to_reach = is_moved or _quantity_field(action, wording) is None
    is_exact = is_short(cell) if is_before else is_to_reach
    return _exact(cell, text) if is_exact else Field(cell, text)


def _exact(number: Any, text: str | None = None) -> Field:
    """A number that no format may round."""
    decimals = len(shown(number).partition(".")[2])
    return Field(number if decimals else int(number), text or shown(number), 10.0**-decimals)


def _quantity_field(action: Action, wording: Wording) -> int | None:
    return quantity_field(action.text or "", list(action.shifts or {}), wording.columns)


def _range(taken: Taken, wording: Wording) -> str | None:
    """The values that work, each written as the sentence writes its own."""
    values = taken.working
    if len(values) < 2:
        return None
    pieces = pieces_of(taken.action.text or "", "text")
    place = _quantity_field(taken.action, wording)
    if place is None:
        pieces, place = [Piece("", "amount", "")], 0
    c, _ = column_of(pieces[place].field or "", wording.columns)
    before, after = units_around(pieces, place)

    def written(value: float) -> str:
        text = None if c is None else wording.value(wording.columns[c], value)
        return before + format(_exact(value, text), pieces[place].spec) + after

    steps = {distance(low, high) for low, high in pairwise(values)}
    if len(values) == 2 or len(steps) > 1:
        own = taken.amount if c is None else float(taken.rows[1][c])
        nearest = np.sort(np.argsort(np.abs(np.array(values) - own))[:_MOST_LISTED])
        return f"{' or '.join(written(values[at]) for at in nearest)} works"
    return f"{written(values[0])} to {written(values[-1])} works, in steps of {written(*steps)}"
