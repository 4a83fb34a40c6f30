"""The sentence of an action: a format string that can read the amount and the row, and no more."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import Feature
from .._messages import brief, brief_error, unknown
from .._tables.format_strings import formatted, pieces_of
from .._tables.schema import Schema
from .._tables.table import Table
from .evaluating import Evaluator
from .parsing import names_in, new_names_in, parse
from .tree import LEVEL
from .typing import typed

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


def is_computed(field: str, columns: Sequence[Any]) -> bool:
    """Whether a field is an expression, and not just one name."""
    is_a_name = re.fullmatch(r"[\w.]*|`[^`]*`", field.strip()) is not None
    return not is_a_name and column_of(field, columns)[0] is None


def check_fields(text: str, action: str, columns: Sequence[Any], where: str) -> None:
    """Raise if a field names anything but the amount and the columns."""
    known = [AMOUNT, *map(str, columns)]
    for field in (piece.field for piece in pieces_of(text, where) if piece.field is not None):
        names = [field] if column_of(field, columns)[0] is None else []
        if is_computed(field, columns):
            try:
                syntax = parse(field)
            except ValueError as error:
                raise ValueError(f"{where} has the unknown field {brief(field)}. {error}") from None
            names = [syntax.name_of(node) for node in names_in(syntax.tree)]
            names = [name for name in names if name != action]
            _refuse_both_ways(field, action, where)
        for name in names:
            if name not in known:
                raise unknown("field", name, known, f"{where}, {brief(text)},")


def _uses_amount(field: str, action: str) -> bool:
    return bool(new_names_in(field) & {AMOUNT, action})


def _refuse_both_ways(field: str, action: str, where: str) -> None:
    syntax = parse(field)
    nodes = names_in(syntax.tree)
    old = {syntax.name_of(node) for node in nodes if isinstance(node, ast.Attribute)}
    if _uses_amount(field, action) and old & new_names_in(field) - {AMOUNT}:
        raise ValueError(
            f"{where} has the field {brief(field)}. With {AMOUNT} in it, a column reads the row as "
            f"it was, with or without 'before.'. Leave out {AMOUNT}, or the column's new value."
        )


def check_text(
    text: str, action: str, amounts: Sequence[float], schema: Schema, where: str
) -> None:
    """Raise if a field is unknown, or its format does not suit the values that it will get."""
    check_fields(text, action, schema.columns, where)
    for _, field, spec in pieces_of(text, where):
        if field is None:
            continue
        c, _ = column_of(field, schema.columns)
        examples: Sequence[Any] = amounts if c is None else _examples(schema, c)
        if is_computed(field, schema.columns):
            is_text = typed(field, schema, (AMOUNT, action)).tree.kind == LEVEL
            examples = ["" if is_text else 1.5]
        try:
            for value in examples:
                formatted(value, spec)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"{where} cannot be filled: {brief_error(error)}") from None


def computed_values(field: str, action: str, amounts: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
    """The value of a computed field for each amount. `rows` are all those before, and then after.

    An explanation knows no other row than its own, so the features are read off those.
    """
    syntax = parse(field)
    named = {syntax.name_of(node) for node in names_in(syntax.tree)}
    frame = rows[[name for name in rows if str(name) in named]].infer_objects()
    quoted = [node.value for node in ast.walk(syntax.tree) if isinstance(node, ast.Constant)]
    features = []
    for c, (name, column) in enumerate(frame.items()):
        cells = column.dropna().tolist()
        if all(isinstance(cell, Number) and not isinstance(cell, bool) for cell in cells):
            features.append(Feature(name, (c,), "number"))
            continue
        texts = [level for level in quoted if isinstance(level, str) and isinstance(cells[0], str)]
        levels = tuple(dict.fromkeys([*cells, *texts]))
        features.append(Feature(name, (c,), "category", levels, (True,) * len(levels)))
    table = Table(Schema(tuple(frame), tuple(frame.dtypes), tuple(features)), frame)
    after = None if _uses_amount(field, action) else table.origin[len(amounts) :]
    extra = dict.fromkeys([AMOUNT, action], lambda: amounts)
    return Evaluator(field, table, after, np.arange(len(amounts)), extra).result(LEVEL)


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


def with_blanks(text: str, words_of: Callable[[str], str]) -> str:
    """The sentence with each field in words and in square brackets, as on a form."""
    pieces = pieces_of(text, "text")
    blanks = [f"[{words_of(piece.field)}]" if piece.field else "" for piece in pieces]
    return "".join(piece.words + blank for piece, blank in zip(pieces, blanks, strict=True))
