"""An action as one sentence."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pandas as pd

from .._messages import brief_error
from ..constraints import Action
from ..constraints._action_text import pieces_of
from .record import Taken
from .values import shown
from .wording import Field, Wording


def text_of(taken: Taken, wording: Wording) -> str:
    return sentence(taken.action, taken.amount, wording, taken.rows)


def sentence(
    action: Action, amount: float, wording: Wording, rows: tuple[Any, Any] | None = None
) -> str:
    """`rows` are the cells before and after. Without them, a text that needs them gives way."""
    columns = wording.columns
    where = f"The text of the action {action.name!r}"
    pieces = pieces_of(action.text or "", columns, where)
    if not pieces or (rows is None and any(piece.column is not None for piece in pieces)):
        name = wording.name(action.name)
        return name if action.amounts is None else f"{name}: {shown(amount)}"
    words = []
    for piece in pieces:
        words.append(piece.words)
        if not piece.has_field:
            continue
        field = _exact(amount)
        if piece.column is not None and rows is not None:
            cell = rows[not piece.is_before][piece.column]
            is_set = columns[piece.column] in (action.sets or {}) and not piece.is_before
            is_to_reach = is_set and isinstance(cell, int | float) and not pd.isna(cell)
            text = wording.value(columns[piece.column], cell)
            field = replace(_exact(cell), text=text) if is_to_reach else Field(cell, text)
        try:
            words.append(format(field, piece.spec))
        except (ValueError, TypeError) as error:
            raise ValueError(f"{where} cannot be filled: {brief_error(error)}") from None
    return "".join(words)


def _exact(number: float) -> Field:
    """A number that the person must reach, which no format may round."""
    text = shown(number)
    decimals = len(text.partition(".")[2])
    return Field(number if decimals else int(number), text, precision=10.0**-decimals)
