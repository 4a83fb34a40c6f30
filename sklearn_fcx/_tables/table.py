"""Rows as a candidate matrix, and candidates as frames again."""

from __future__ import annotations

from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import UNSEEN, Feature, as_codes, as_typed, changed_cells
from .._messages import brief, did_you_mean, warn
from .dtypes import in_dtypes_of
from .numbers import as_floats, storage_of
from .schema import Schema

_UNSEEN_SHOWN = 3


class Table:
    """Some rows as a frame, and as `origin`, their candidate matrix.

    `positions` says where they stand in the whole query, so that per-row data can follow them.
    """

    def __init__(
        self, schema: Schema, frame: pd.DataFrame, positions: np.ndarray | None = None
    ) -> None:
        self.schema = schema
        self.positions = np.arange(len(frame)) if positions is None else positions
        self.frame = frame.reset_index(drop=True)
        # Taking a column out of a frame is slow, so it is done once.
        self._columns = [column for _, column in self.frame.items()]
        self.origin = _read_columns(schema, self._columns, len(frame), typed=True)
        # By column: its cells followed by its levels, so that one `take` builds it anew.
        self._cells_and_levels: dict[int, Any] = {}
        self._objects: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, at: np.ndarray | slice) -> Table:
        return Table(self.schema, self.frame.iloc[at], self.positions[at])

    def of_rows(self, value: Any) -> Any:
        """These rows' part of a value that may be an array over the whole query."""
        return value[self.positions] if isinstance(value, np.ndarray) and value.ndim else value

    def missing_objects(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """Where feature `j` is missing in a column of Python objects, and the objects there."""
        cells = self._cells[self.schema.features[j].columns[0]]
        at = np.flatnonzero(np.isnan(self.origin[:, j]) & (cells.dtype == object))
        return at, cells[at]

    def objects(self, c: int) -> np.ndarray:
        """A column's cells as Python objects, with None for missing."""
        if c not in self._objects:
            cells = self._columns[c].to_numpy(object, copy=True)
            cells[pd.isna(cells)] = None
            self._objects[c] = cells
        return self._objects[c]

    @cached_property
    def storage(self) -> tuple[np.dtype, ...]:
        """The NumPy type that holds each numeric feature, and float64 for the others."""
        return tuple(
            storage_of(self._columns[feature.columns[0]].dtype if feature.is_number else float)
            for feature in self.schema.features
        )

    def build(self, values: np.ndarray, sources: np.ndarray) -> pd.DataFrame:
        """Make a frame of candidates. Untouched cells are copied from their source rows."""
        origin = self.origin[sources]
        changed = changed_cells(values, origin)
        if self._matrix is not None:
            cells = self._matrix[sources]
            cells[changed] = values[changed]
            return pd.DataFrame(cells, columns=self.frame.columns, copy=False)
        columns = {}
        for j, feature in enumerate(self.schema.features):
            at = np.flatnonzero(changed[:, j])
            new = values[at, j]
            for member, c in enumerate(feature.columns):
                if feature.kind == "category":
                    columns[c] = self._with_levels(c, feature, sources, at, new)
                else:
                    numbers = new == member if feature.kind == "group" else new
                    columns[c] = self._with_numbers(c, feature, sources, at, numbers)
        frame = pd.DataFrame({c: _as_is(columns[c]) for c in sorted(columns)}, copy=False)
        frame.columns = self.frame.columns
        return frame

    def replaced(
        self, query: pd.DataFrame, positions: np.ndarray, answers: pd.DataFrame
    ) -> pd.DataFrame:
        """`query`, from which this table was made, with `answers` at `positions`."""
        rows = self._with_answers(positions, answers)
        return in_dtypes_of(query, self.schema, rows).set_axis(query.index)

    def _with_answers(self, positions: np.ndarray, answers: pd.DataFrame) -> pd.DataFrame:
        if not len(answers):
            return self.frame.copy()
        order = np.arange(len(self))
        if np.array_equal(positions, order):
            return answers
        order[positions] = len(self) + np.arange(len(positions))
        return pd.concat([self.frame, answers], ignore_index=True).iloc[order]

    def _with_levels(
        self, c: int, feature: Feature, sources: np.ndarray, at: np.ndarray, codes: np.ndarray
    ) -> Any:
        if not len(at):
            return self._cells[c].take(sources)
        if c not in self._cells_and_levels:
            # The dtype need not hold a level that training lacks, and no change leads to one.
            stand_in = feature.seen_levels[0]
            pairs = zip(feature.levels, feature.seen, strict=True)
            storable = [level if is_seen else stand_in for level, is_seen in pairs]
            levels = pd.Series(storable, dtype=self._columns[c].dtype)
            self._cells_and_levels[c] = _joined(self._cells[c], levels)
        picks = sources.copy()
        picks[at] = len(self) + codes.astype(np.intp)
        return self._cells_and_levels[c].take(picks)

    def _with_numbers(
        self, c: int, feature: Feature, sources: np.ndarray, at: np.ndarray, numbers: np.ndarray
    ) -> Any:
        column = self._cells[c].take(sources)
        if len(at):
            column[at] = _as_cells(numbers, feature, column.dtype)
        return column

    @cached_property
    def _matrix(self) -> np.ndarray | None:
        """The frame as one array, if it holds only numbers of one type. That is quick to build."""
        features = self.schema.features
        in_order = all(f.is_number and f.columns == (j,) for j, f in enumerate(features))
        dtype, *others = {column.dtype for column in self._columns}
        is_plain = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
        return self.frame.to_numpy() if in_order and is_plain and not others else None

    @cached_property
    def _cells(self) -> list[Any]:
        """Each column's array."""
        return [
            column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
            for column in self._columns
        ]


def _joined(cells: Any, more: pd.Series) -> Any:
    if isinstance(cells, np.ndarray):
        return np.concatenate([cells, more.to_numpy()])
    return type(cells)._concat_same_type([cells, more.array])


def _as_cells(numbers: np.ndarray, feature: Feature, dtype: Any) -> Any:
    """Changed numbers, in the type that their column holds."""
    is_numpy = isinstance(dtype, np.dtype)
    if feature.decimal_places is not None and dtype.kind == "O":
        cells = [Decimal(f"{number:.{feature.decimal_places}f}") for number in numbers]
        return cells if is_numpy else pd.array(cells, dtype=dtype)
    is_whole = dtype.kind == "O" and (numbers == np.rint(numbers)).all() and not feature.decimals
    numbers = numbers.astype(np.int64 if is_whole else storage_of(dtype))
    return numbers if is_numpy else pd.array(numbers).astype(dtype)


def _as_is(array: Any) -> Any:
    """pandas would look into an array of objects, and might choose another dtype for it."""
    return pd.Series(array, dtype=object, copy=False) if array.dtype == object else array


def read_matrix(schema: Schema, frame: pd.DataFrame, typed: bool = True) -> np.ndarray:
    """The candidate matrix of a frame. With `typed`, a float32 0.1 reads as 0.1."""
    return _read_columns(schema, [column for _, column in frame.items()], len(frame), typed)


def _read_columns(schema: Schema, columns: list[pd.Series], n_rows: int, typed: bool) -> np.ndarray:
    matrix = np.zeros((n_rows, len(schema.features)))
    for j, feature in enumerate(schema.features):
        column = columns[feature.columns[0]]
        if feature.kind == "group":
            matrix[:, j] = _read_group(feature, [columns[c] for c in feature.columns])
        elif feature.kind == "category":
            matrix[:, j] = read_levels(feature, column)
        elif feature.is_number:
            matrix[:, j] = as_floats(column, feature.name)
            if typed:
                matrix[:, j] = as_typed(matrix[:, j], feature.decimals, storage_of(column.dtype))
    return matrix


def read_levels(feature: Feature, column: pd.Series) -> np.ndarray:
    """Each cell's code, and NaN where it is missing."""
    if isinstance(column.dtype, pd.ArrowDtype):  # Arrow cannot factorize all of its own types
        column = column.astype(object)
    code_of = {level: code for code, level in enumerate(feature.levels)}
    found, distinct = column.array.factorize()
    codes = [code_of.get(level, UNSEEN) for level in distinct.tolist()]
    return np.array([*codes, np.nan])[found]


def _read_group(feature: Feature, columns: list[pd.Series]) -> np.ndarray:
    """All zeros is a level, known or not. Any other broken pattern reads as missing."""
    flags = np.column_stack([column.to_numpy(float, na_value=np.nan) for column in columns])
    n_on = (flags == 1).sum(1)
    n_off = (flags == 0).sum(1)
    none_on = len(columns) if feature.allows_none else UNSEEN
    codes = np.where(n_on == 1, (flags == 1).argmax(1), none_on)
    return np.where((n_on <= 1) & (n_on + n_off == len(columns)), codes, np.nan)


def warn_of_unseen(table: Table) -> None:
    notes = []
    for j, feature in enumerate(table.schema.features):
        unseen = as_codes(table.origin[:, j]) == UNSEEN if feature.kind == "category" else None
        if unseen is None or not unseen.any():
            continue
        values = table.frame.iloc[unseen, feature.columns[0]].unique().tolist()
        for value in values[:_UNSEEN_SHOWN]:
            hint = did_you_mean(value, feature.levels)
            notes.append(f"{feature.name!r} holds {brief(value)}.{hint}")
    if notes:
        warn(
            "Some categories were not seen in training, and are taken as they are: "
            + " ".join(notes)
        )
