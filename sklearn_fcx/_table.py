"""Rows as a candidate matrix, and candidates as frames again."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype, is_object_dtype

from ._feature import UNSEEN, Feature, as_codes, changed_cells
from ._messages import did_you_mean
from ._schema import Schema, as_floats, storage_of


class Table:
    """Some rows in the training dtypes, with `origin`, their matrix."""

    def __init__(self, schema: Schema, frame: pd.DataFrame) -> None:
        self.schema = schema
        self.frame = frame.reset_index(drop=True)
        self.origin = read_matrix(schema, self.frame)

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: np.ndarray) -> Table:
        return Table(self.schema, self.frame.iloc[rows])

    def build(self, values: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
        """Make a frame of candidates. Untouched cells are copied from their source `rows`."""
        changed = changed_cells(values, self.origin[rows])
        columns = {}
        for j, feature in enumerate(self.schema.features):
            at = np.flatnonzero(changed[:, j])
            for member, c in enumerate(feature.columns):
                new = values[at, j] == member if feature.kind == "group" else values[at, j]
                columns[c] = self._patched(c, feature, rows, at, new)
        frame = pd.DataFrame({c: columns[c] for c in sorted(columns)}, copy=False)
        frame.columns = self.frame.columns
        return frame

    def replaced(
        self, query: pd.DataFrame, rows: np.ndarray, answers: pd.DataFrame
    ) -> pd.DataFrame:
        """`query`, from which this table was made, with `answers` in place of `rows`."""
        index = np.arange(len(self))
        index[rows] = len(self) + np.arange(len(rows))
        merged = pd.concat([self.frame, answers], ignore_index=True) if len(rows) else self.frame
        return in_dtypes_of(query, merged.iloc[index]).set_axis(query.index)

    def _patched(
        self, c: int, feature: Feature, rows: np.ndarray, at: np.ndarray, new: np.ndarray
    ) -> Any:
        cells = self._cells[c]
        if feature.kind == "category":
            index = rows.copy()
            index[at] = len(self) + new.astype(np.intp)
            return _as_is(cells.take(index))
        column = cells.take(rows)
        if len(at):
            whole = cells.dtype == object and feature.decimals == 0
            new = new.astype(np.int64 if whole else storage_of(cells.dtype))
            column[at] = (
                new if isinstance(column, np.ndarray) else pd.array(new).astype(cells.dtype)
            )
        return _as_is(column)

    @cached_property
    def _cells(self) -> dict[int, Any]:
        """Each column's array. A category's levels follow its rows, so one `take` builds it."""
        cells = {}
        for feature in self.schema.features:
            for c in feature.columns:
                column = self.frame.iloc[:, c]
                if feature.kind == "category" and any(feature.seen):
                    levels = feature.levels[: sum(feature.seen)]
                    column = pd.concat([column, pd.Series(levels, dtype=column.dtype)])
                cells[c] = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
        return cells


def _as_is(array: Any) -> Any:
    """pandas would look into an array of objects, and might choose another dtype for it."""
    return pd.Series(array, dtype=object, copy=False) if array.dtype == object else array


def read_matrix(schema: Schema, frame: pd.DataFrame) -> np.ndarray:
    matrix = np.zeros((len(frame), len(schema.features)))
    for j, feature in enumerate(schema.features):
        if feature.kind == "group":
            matrix[:, j] = _read_group(frame.iloc[:, list(feature.columns)])
        elif feature.kind != "passive":
            matrix[:, j] = read_column(feature, frame.iloc[:, feature.columns[0]])
    return matrix


def read_column(feature: Feature, column: pd.Series) -> np.ndarray:
    if feature.is_number:
        return as_floats(column, feature.name)
    found, distinct = pd.factorize(column)
    code_of = {level: code for code, level in enumerate(feature.levels)}
    return np.array([*(code_of.get(level, UNSEEN) for level in distinct), np.nan])[found]


def _read_group(columns: pd.DataFrame) -> np.ndarray:
    """All zeros is a level that the group lacks. Any other broken pattern reads as missing."""
    flags = columns.astype("Float64").to_numpy(float, na_value=np.nan)
    on = (flags == 1).sum(1)
    readable = (on <= 1) & (on + (flags == 0).sum(1) == flags.shape[1])
    return np.where(readable, np.where(on == 1, (flags == 1).argmax(1), UNSEEN), np.nan)


def conform(schema: Schema, frame: pd.DataFrame) -> pd.DataFrame:
    """Give query rows the training names and dtypes, or wider dtypes where a value would suffer."""
    columns = {}
    for feature in schema.features:
        for c in feature.columns:
            column = frame.iloc[:, c].reset_index(drop=True)
            columns[c] = _conformed(column, schema.dtypes[c], feature, schema.columns[c])
    conformed = pd.DataFrame({c: columns[c] for c in sorted(columns)})
    conformed.columns = pd.Index(schema.columns)
    return conformed


def _conformed(column: pd.Series, dtype: Any, feature: Feature, name: Any) -> pd.Series:
    if isinstance(dtype, pd.CategoricalDtype):
        return _as_category(column, dtype)
    if column.dtype == dtype and not is_object_dtype(dtype):
        return column
    if feature.is_number or feature.kind == "group":
        column = _as_number(column, name)
        held, fitted = storage_of(column.dtype), storage_of(dtype)
        if held.kind == fitted.kind == "f" and held.itemsize < fitted.itemsize:
            return column  # answers must survive the narrower type in which they are returned
    if (cast := _cast_exactly(column, dtype)) is not None:
        return cast
    if feature.kind == "passive":
        return column.infer_objects()
    if feature.is_number or (is_numeric_dtype(dtype) and is_numeric_dtype(column.infer_objects())):
        whole = _cast_exactly(column, np.dtype("int64")) if storage_of(dtype).kind != "f" else None
        return column.astype(float) if whole is None else whole
    return column.astype(object)


def _as_number(column: pd.Series, name: Any) -> pd.Series:
    if is_numeric_dtype(column.dtype):
        return column
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    if (lost := numbers.isna() & column.notna()).any():
        raise ValueError(
            f"{name!r} held numbers in training, but received {column[lost].iloc[0]!r}. "
            "Give a number, or None for missing."
        )
    return column if is_object_dtype(column.dtype) and _holds_no_text(column) else numbers


def _holds_no_text(column: pd.Series) -> bool:
    return not any(isinstance(cell, str) for cell in column)


def _as_category(column: pd.Series, dtype: pd.CategoricalDtype) -> pd.Series:
    """Boosters read codes, so the categories keep their order; further levels go last."""
    column = column.astype("category")
    extra = [level for level in column.dropna().unique() if level not in dtype.categories]
    categories = dtype.categories.append(pd.Index(extra)) if extra else dtype.categories
    return column.cat.set_categories(categories, ordered=dtype.ordered)


def _cast_exactly(column: pd.Series, dtype: Any) -> pd.Series | None:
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


def in_dtypes_of(query: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """Undo `conform`: return to the query's dtypes wherever they can hold the values."""
    columns = {}
    for c, dtype in enumerate(query.dtypes):
        column = frame.iloc[:, c].reset_index(drop=True)
        if isinstance(dtype, pd.CategoricalDtype):
            column = _as_category(column, dtype)
        elif column.dtype != dtype and (cast := _cast_exactly(column, dtype)) is not None:
            column = cast
        columns[c] = column
    restored = pd.DataFrame(columns)
    restored.columns, restored.index = query.columns, frame.index
    return restored


def warn_of_unseen(table: Table) -> None:
    notes = []
    for j, feature in enumerate(table.schema.features):
        if feature.kind != "category":
            continue
        unseen = as_codes(table.origin[:, j]) == UNSEEN
        values = table.frame.iloc[unseen, feature.columns[0]].unique().tolist()
        notes += [
            f"{feature.name!r} holds {value!r}.{did_you_mean(value, feature.levels)}"
            for value in values[:3]
        ]
    if notes:
        warnings.warn(
            f"Some categories were not seen in training, and are taken as they are: "
            f"{' '.join(notes)}",
            stacklevel=4,
        )
