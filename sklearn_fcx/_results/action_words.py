"""An action as one sentence, and the range that works in the terms of that sentence."""

from __future__ import annotations

from itertools import pairwise
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from .._expressions.action_text import (
    AMOUNT,
    column_of,
    computed_values,
    is_computed,
    quantity_field,
)
from .._messages import brief_error
from .._tables.format_strings import Piece, pieces_of, shown, units_around
from .digits import number_of
from .record import Taken
from .values import distance, is_short
from .wording import Field, Wording

_MOST_LISTED = 6  # values that are not evenly spaced
_COMPUTED_DECIMALS = 4  # of a computed number that is all that a sentence has to go by


class ActionWords:
    """`taken` has the row. Without it, as for an action that many share, a text may give way."""

    def __init__(self, name: str, amount: float, wording: Wording, taken: Taken | None) -> None:
        self._action = action = wording.context.actions[name]
        self._amount = amount
        self._wording = wording
        self._taken = taken
        self._columns = wording.context.columns
        self._where = f"The text of the action {name!r}"
        text = wording.templates.get(name, action.text) or ""
        self._pieces = pieces_of(text, self._where)
        self._quantity = quantity_field(text, list(action.shifts or {}), self._columns)

    def sentence(self) -> str:
        fields = [self._field(place) for place in range(len(self._pieces))]
        if not fields or None in fields:
            name = self._wording.name(self._action.name)
            if self._action.amounts is None:
                return name
            return self._wording.say("action", name=name, amount=self.amount_text())
        try:
            pairs = zip(self._pieces, fields, strict=True)
            return "".join(piece.words + format(field, piece.spec) for piece, field in pairs)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{self._where} cannot be filled: {brief_error(error)}") from None

    def amount_text(self) -> str:
        return self._amount_field(self._amount, ("", "")).text

    def _field(self, place: int) -> Field | str | None:
        """None if it needs a row and has none, or cannot be worked out."""
        name = self._pieces[place].field
        if name is None:
            return ""
        if is_computed(name, self._columns):
            return self._computed_field(name)
        c, is_before = column_of(name, self._columns)
        units = units_around(self._pieces, place)
        if c is None:
            return self._amount_field(self._amount, units)
        if self._taken is None:
            return None
        column, cell = self._columns[c], self._taken.rows[not is_before][c]
        if not isinstance(cell, Number) or isinstance(cell, bool) or pd.isna(cell):
            return self._wording.field(cell, self._wording.value(column, cell))
        # What merely follows may be rounded, unless the sentence has no other number to go by.
        is_to_reach = column in self._action._moved_columns or self._quantity is None
        text = _beside(units, self._wording.value(column, cell))
        is_exact = is_short(cell) if is_before else is_to_reach
        return self._exact(cell, text) if is_exact else self._wording.field(cell, text)

    def _amount_field(self, amount: float, units: tuple[str, str]) -> Field:
        """In the action's own format, or else in that of a column which moves by the amount."""
        wording, plain = self._wording, self._exact(amount)
        shifts = self._action.shifts or {}
        like = [
            name for name, slope in shifts.items() if slope in (1, -1) and name in wording.formats
        ]
        for key in (self._action.name, *like):
            if callable(style := wording.formats.get(key)) or isinstance(style, str):
                text = wording.formatted(key, plain.value, plain.text, plain.precision)
                # A column's format may end in a word, and the sentence has its own.
                has_word = key != self._action.name and any(map(str.islower, text))
                return self._exact(amount, number_of(text) if has_word else _beside(units, text))
        return plain

    def _computed_field(self, text: str) -> Field | None:
        value = self._computed_value(text)
        if pd.isna(value):
            return None
        if isinstance(value, str):
            return self._wording.field(value, value)
        if self._quantity is None:
            return self._exact(round(value, _COMPUTED_DECIMALS))
        return self._wording.field(value, shown(value, 2))

    def _computed_value(self, text: str) -> Any:
        """It is worked out for all answers at once, which takes hardly longer than for one."""
        context, name = self._wording.context, self._action.name
        if self._taken is None:
            no_cells = pd.DataFrame(np.nan, range(2), self._columns)
            return computed_values(text, name, np.array([self._amount]), no_cells)[0]
        if (name, text) not in context.computed:
            every = [each for some in context.taken.values() for each in some if each.name == name]
            cells = [each.rows[side] for side in (0, 1) for each in every]
            rows = pd.DataFrame(cells, columns=self._columns, dtype=object)
            values = computed_values(text, name, np.array([each.amount for each in every]), rows)
            answers = [each.answer for each in every]
            context.computed[name, text] = dict(zip(answers, values.tolist(), strict=True))
        return context.computed[name, text][self._taken.answer]

    def _exact(self, number: Any, text: str | None = None) -> Field:
        """A number that no format may round."""
        decimals = len(shown(number).partition(".")[2])
        value = number if decimals else int(number)
        return self._wording.field(value, text or shown(number), 10.0**-decimals)

    def working_range(self) -> str | None:
        """The values that work, each written as the sentence writes its own."""
        pieces, place = self._pieces, self._quantity
        if self._taken is None or (place is None and any(piece.field for piece in pieces)):
            return None
        if place is None:
            pieces, place = [Piece("", AMOUNT, "")], 0
        c, _ = column_of(pieces[place].field or "", self._columns)
        values = self._taken.working.get(c, ())
        if len(values) < 2:
            return None
        units = units_around(pieces, place)

        def written(value: float) -> str:
            field = self._amount_field(value, units)
            if c is not None:
                field = self._exact(
                    value, _beside(units, self._wording.value(self._columns[c], value))
                )
            return units[0] + format(field, pieces[place].spec) + units[1]

        steps = {distance(low, high) for low, high in pairwise(values)}
        if len(values) == 2 or len(steps) > 1:
            own = self._amount if c is None else float(self._taken.rows[1][c])
            nearest = np.sort(np.argsort(np.abs(np.array(values) - own))[:_MOST_LISTED])
            return self._wording.works([written(values[at]) for at in nearest], False, None)
        return self._wording.works([written(values[0]), written(values[-1])], True, written(*steps))


def _beside(units: tuple[str, str], text: str) -> str:
    """A formatted number, without its unit if the sentence writes one right beside it."""
    return number_of(text) if any(units) and any(map(str.isdigit, text)) else text
