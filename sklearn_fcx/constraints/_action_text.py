"""The sentence of an action: a format string that can read the amount and the row, and no more."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from .._messages import brief, brief_error, unknown
from .._tables.format_strings import formatted, pieces_of
from .._tables.schema import Schema

AMOUNT = "amount"
_BEFORE = "before."


def column_of(field: str, columns: Sequence[Any]) -> tuple[int | None, bool]:
    """The position of the column that a field names, and whether it means the original value.

    The position is None for the amount, and for a name that is no column.
    """
    names = list(map(str, columns))
    is_before = field.startswith(_BEFORE) and field not in names
    name = (field.removeprefix(_BEFORE) if is_before else field).strip("`")
    return names.index(name) if field != AMOUNT and name in names else None, is_before


def check_text(text: str, amounts: Sequence[float], schema: Schema, where: str) -> None:
    """Raise if a field is unknown, or its format does not suit the values that it will get."""
    for _, field, spec in pieces_of(text, where):
        if field is None:
            continue
        c, _ = column_of(field, schema.columns)
        if c is None and field != AMOUNT:
            known = [AMOUNT, *map(str, schema.columns)]
            raise unknown("field", field, known, f"{where}, {brief(text)},")
        try:
            for value in amounts if c is None else _examples(schema, c):
                formatted(value, spec)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"{where} cannot be filled: {brief_error(error)}") from None


def _examples(schema: Schema, c: int) -> Sequence[Any]:
    feature = schema.features[schema.locate(schema.columns[c], "text")]
    if feature.kind == "passive":
        return [pd.Timestamp(0)] if schema.dtypes[c].kind == "M" else []
    if feature.kind == "category":
        return feature.levels
    return [1 if schema.dtypes[c].kind in "iub" else 1.5]


def quantity_field(text: str, shifted: Sequence[Any], columns: Sequence[Any]) -> int | None:
    """The place of the first field that says how far to go: the amount, or a `shifted` column."""
    for place, (_, field, _) in enumerate(pieces_of(text, "text")):
        c, is_before = column_of(field or "", columns)
        if field == AMOUNT or (c is not None and not is_before and columns[c] in shifted):
            return place
    return None
