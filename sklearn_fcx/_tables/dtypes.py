"""Which dtype a query's column is searched in, shown to the model in, and returned in.

A numeric column is searched in the dtype that it is returned in, so the values that are verified
are the very values that the user gets. That dtype follows from the query's dtype, the training
dtype and the rules, and never from the other rows of a batch.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype, is_object_dtype

from .._core.features import Feature
from .._messages import brief
from .numbers import storage_of
from .schema import Schema


@dataclass(frozen=True)
class Reach:
    """The numbers that answers may put into a column."""

    low: float
    high: float
    whole: bool

    def fits(self, dtype: Any) -> bool:
        if is_bool_dtype(dtype):
            return self.whole and self.low >= 0 and self.high <= 1
        storage = storage_of(dtype)
        if storage.kind == "f":
            return True
        limits = np.iinfo(storage)
        return self.whole and limits.min <= self.low and self.high <= limits.max


def conform(
    schema: Schema,
    frame: pd.DataFrame,
    reaches: Sequence[Reach | None] | None = None,
    is_record: bool = False,
) -> pd.DataFrame:
    """Give query rows the training names, and the dtypes in which they are searched.

    `reaches` has an entry for each feature, `None` where it cannot move. A record, made from a
    dict or Series, has no dtypes of its own, so it takes those of training where it can.
    """
    frame = frame.set_axis(pd.Index(schema.columns), axis=1).reset_index(drop=True)
    dtypes = frame.dtypes.tolist()
    converted = {}
    for j, feature in enumerate(schema.features):
        reach = None if reaches is None else reaches[j]
        for c in feature.columns:
            if _is_same_dtype(dtypes[c], schema.dtypes[c]) and not is_object_dtype(dtypes[c]):
                continue
            column = frame.iloc[:, c]
            if feature.is_number:
                converted[c] = _conform_number(column, schema.dtypes[c], feature, reach, is_record)
            else:
                converted[c] = _conform_other(column, schema.dtypes[c], feature)
    return _with_columns(frame, converted)


def _is_same_dtype(a: Any, b: Any) -> bool:
    # pandas calls unordered categories equal in any order, but boosters read their codes.
    if isinstance(a, pd.CategoricalDtype) and isinstance(b, pd.CategoricalDtype):
        return a.ordered == b.ordered and a.categories.equals(b.categories)
    return bool(a == b)


def _with_columns(frame: pd.DataFrame, columns: dict[int, pd.Series]) -> pd.DataFrame:
    if not columns:
        return frame
    every = {c: columns[c] if c in columns else frame.iloc[:, c] for c in range(frame.shape[1])}
    return pd.DataFrame(every, copy=False).set_axis(frame.columns, axis=1)


def _conform_number(
    column: pd.Series, training: Any, feature: Feature, reach: Reach | None, is_record: bool
) -> pd.Series:
    if not is_numeric_dtype(column.dtype):
        column = _read_cells(column, training, feature, is_record)
    if reach is None or reach.fits(column.dtype):
        return column
    if reach.whole and storage_of(column.dtype).itemsize == 8 and not is_bool_dtype(column.dtype):
        return column
    wider = "int64" if reach.whole else "float64"
    is_nullable = not isinstance(column.dtype, np.dtype)
    return column.astype(wider.capitalize() if is_nullable else wider)


def _read_cells(column: pd.Series, training: Any, feature: Feature, is_record: bool) -> pd.Series:
    """Numbers that come as Python objects or as text."""
    cells = column.astype(object)
    numbers = _parse_numbers(cells)
    if feature.decimal_places is not None:
        cells = cells.where(numbers.notna(), None).map(_as_decimal, na_action="ignore")
        cast = _cast_exactly(cells.astype(object), training)
        return cells.astype(object) if cast is None else cast
    if is_object_dtype(training):
        has_text = any(isinstance(cell, str) for cell in cells)
        return numbers.astype(object) if has_text else cells
    if storage_of(training).kind == "f":
        # Outside a record, the cells are returned as they came: as 64-bit floats.
        keeps_width = is_record or storage_of(training).itemsize == 8
        return numbers.astype(training if keeps_width else float)
    for dtype in (training, np.dtype("int64")):
        if (cast := _cast_exactly(numbers, dtype)) is not None:
            return cast
    return numbers.astype(float)


def _parse_numbers(cells: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(cells, errors="coerce")
    if (lost := numbers.isna() & cells.notna()).any():
        raise ValueError(
            f"{cells.name!r} held numbers in training, but received {brief(cells[lost].iloc[0])}. "
            "Give a number, or None for missing."
        )
    return numbers


def _as_decimal(cell: Any) -> Decimal:
    return Decimal(str(cell))


def _conform_other(column: pd.Series, training: Any, feature: Feature) -> pd.Series:
    if isinstance(training, pd.CategoricalDtype):
        # A `save` file lists no identifiers, so the query's own categories then stay.
        has_categories = len(training.categories) > 0
        return _as_category(column, training) if has_categories else column.astype("category")
    if feature.kind == "group" and not is_numeric_dtype(column.dtype):
        column = _parse_numbers(column.astype(object))
    if (cast := _cast_exactly(column, training)) is not None:
        return cast
    if feature.kind == "passive":
        return column.infer_objects()
    if is_numeric_dtype(training) and is_numeric_dtype(column.infer_objects()):
        whole = _cast_exactly(column, np.dtype("int64"))
        is_whole = whole is not None and storage_of(training).kind != "f"
        return whole if is_whole else column.astype(float)
    return column.astype(object)


def _as_category(column: pd.Series, dtype: pd.CategoricalDtype) -> pd.Series:
    """Boosters read codes, so the categories keep their order; further levels go last."""
    column = column.astype("category")
    extra = [level for level in column.dropna().unique() if level not in dtype.categories]
    categories = dtype.categories.append(pd.Index(extra)) if extra else dtype.categories
    return column.cat.set_categories(categories, ordered=dtype.ordered)


def _cast_exactly(column: pd.Series, dtype: Any) -> pd.Series | None:
    """The column in `dtype`, or None if a value would change."""
    try:
        with np.errstate(all="ignore"):
            cast = column.astype(dtype)
    except (TypeError, ValueError, OverflowError):
        return None
    known = column.notna().to_numpy()
    if (cast.notna().to_numpy() != known).any():
        return None
    same = cast.to_numpy(object)[known] == column.to_numpy(object)[known]
    return cast if same.all() else None


def for_model(schema: Schema, frame: pd.DataFrame, insist: bool = False) -> pd.DataFrame:
    """Numbers in their training dtypes, wherever that can make no difference to a model.

    With `insist`, for a model that takes nothing else, also where it could.
    """
    dtypes = frame.dtypes.tolist()
    converted = {}
    for feature in schema.features:
        c = feature.columns[0]
        training = schema.dtypes[c]
        if not feature.is_number or dtypes[c] == training:
            continue
        column = frame.iloc[:, c]
        if feature.decimal_places is not None or is_object_dtype(training):
            converted[c] = _read_cells(column, training, feature, is_record=False)
        elif _is_harmless_cast(dtypes[c], training) or (
            insist and storage_of(training).kind == "f"
        ):
            converted[c] = column.astype(training)
        elif insist and (cast := _cast_exactly(column, training)) is not None:
            converted[c] = cast
    return _with_columns(frame, converted)


def _is_harmless_cast(source: Any, target: Any) -> bool:
    before = storage_of(source)
    after = storage_of(target)
    if before.kind == "f":
        # float32 compares with 0.7 otherwise than float64 does, and Arrow tells NaN from null.
        return before == after and not isinstance(source, pd.ArrowDtype)
    may_be_missing = not isinstance(source, np.dtype)
    holds_missing = after.kind == "f" or not isinstance(target, np.dtype)
    return np.can_cast(before, after) and (holds_missing or not may_be_missing)


def in_dtypes_of(query: pd.DataFrame, schema: Schema, frame: pd.DataFrame) -> pd.DataFrame:
    """Undo `conform`: return to the query's names and dtypes, except where one was widened."""
    dtypes = frame.dtypes.tolist()
    wanted = query.dtypes.tolist()
    converted = {}
    for feature in schema.features:
        for c in feature.columns:
            if _is_same_dtype(dtypes[c], wanted[c]):
                continue
            if isinstance(wanted[c], pd.CategoricalDtype):
                converted[c] = _as_category(frame.iloc[:, c], wanted[c])
            elif _holds_every_answer(wanted[c], feature):
                cast = _cast_exactly(frame.iloc[:, c], wanted[c])
                converted[c] = frame.iloc[:, c] if cast is None else cast
    return _with_columns(frame, converted).set_axis(query.columns, axis=1)


def _holds_every_answer(dtype: Any, feature: Feature) -> bool:
    if feature.is_number:
        return not is_numeric_dtype(dtype)
    if feature.kind == "category":
        levels = pd.Series(feature.seen_levels, dtype=object)
        return _cast_exactly(levels, dtype) is not None
    return True
