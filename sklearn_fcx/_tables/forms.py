"""The one gate for input: arrays, pandas and polars come in as pandas, and go back as they came."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from .._messages import did_you_mean, listing

_NEEDS_ROWS = (
    "Pass rows like those that the model was trained on, as in fit(X_train, blackbox=model): "
    "they give the ranges, levels and costs. A few hundred will do."
)


@dataclass(frozen=True)
class Form:
    """How the user holds a table."""

    library: str
    array_dtype: str | None = None
    polars_header: bytes | None = None  # an Arrow file with no rows, which keeps the dtypes
    nan_columns: tuple[str, ...] = ()  # where NumPy's NaN stands for polars' NaN, not its null

    def restore(self, frame: pd.DataFrame) -> Any:
        if self.library == "pandas":
            return frame
        if self.library == "polars":
            return self._to_polars(frame)
        if np.dtype(self.array_dtype).kind in "US":
            return frame.to_numpy(object).astype(np.dtype(self.array_dtype).kind)
        return frame.to_numpy(object if self.array_dtype == "object" else None, copy=True)

    def without_enums(self, columns: list[int]) -> Form:
        """The same form, but any polars enum among these columns lists no values."""
        if self.polars_header is None or not columns:
            return self
        import polars as pl

        header = pl.read_ipc(self.polars_header).schema
        for c, (name, dtype) in enumerate(list(header.items())):
            if c in columns and dtype in (pl.Enum, pl.Categorical):
                header[name] = pl.Categorical()
        return replace(self, polars_header=pl.DataFrame(schema=header).write_ipc(None).getvalue())

    def _to_polars(self, frame: pd.DataFrame) -> Any:
        import polars as pl

        assert self.polars_header is not None
        header = pl.read_ipc(self.polars_header).schema
        frame = frame.set_axis(header.names(), axis=1)
        table = pl.from_pandas(frame)
        nan_columns = [name for name in self.nan_columns if isinstance(frame[name].dtype, np.dtype)]
        # pandas dtypes stand for numbers exactly, and may have been widened on purpose.
        exact = {n: t for n, t in header.items() if not (t.is_integer() or t.is_float())}
        return table.with_columns(
            *(pl.col(name).cast(dtype, strict=False) for name, dtype in exact.items()),
            *(pl.col(name).fill_null(np.nan) for name in nan_columns),
        )


def read_training(X: Any) -> tuple[pd.DataFrame, Form]:
    if X is None:
        raise ValueError(f"X is None. {_NEEDS_ROWS}")
    frame, form = _read(X, is_training=True)
    if frame.empty:
        raise ValueError(f"X is empty, with shape {frame.shape}. {_NEEDS_ROWS}")
    validate_data(BaseEstimator(), frame, skip_check_array=True)
    return frame, form


def first_rows(X: Any) -> Any:
    frame, form = read_training(X)
    return form.restore(frame.head().copy())


def read_query(estimator: Any, X: Any, columns: tuple[Any, ...]) -> tuple[pd.DataFrame, Form]:
    """Read rows for a fitted estimator. A frame must have the training columns, in order."""
    frame, form = _read(X, is_training=False)
    is_matched_by_name = form.library == "pandas" and frame is not X
    if is_matched_by_name and set(frame.columns) == set(columns):
        frame = frame[list(columns)]
    names = tuple(frame.columns.tolist())
    if names == columns:
        return frame, form
    remedy = f"Pass the training columns in their order: {listing(columns)}."
    try:
        validate_data(estimator, frame, reset=False, skip_check_array=True)
    except ValueError as error:
        raise ValueError(f"{error}\n{remedy}") from None
    by_position = tuple(range(len(columns))) in (names, columns) and set(names) != set(columns)
    if names != columns and not by_position:
        raise ValueError(f"X has the columns {listing(names)}. {remedy}")
    return frame, form


def is_record(X: Any) -> bool:
    return isinstance(X, pd.Series | Mapping)


def as_frame_if_named(X: Any) -> Any:
    """An Arrow or polars table, a structured array or a list of dicts as pandas; else `X`."""
    if hasattr(X, "to_pandas") and hasattr(X, "schema"):
        return X.to_pandas()
    if isinstance(X, np.ndarray) and X.dtype.names:
        return pd.DataFrame(X)
    if not (isinstance(X, list | tuple) and len(X) and isinstance(X[0], Mapping)):
        return X
    for position, record in enumerate(X):
        if not isinstance(record, Mapping) or record.keys() != X[0].keys():
            raise ValueError(
                f"The record at position {position} has other keys than the first, "
                f"{listing(X[0])}. Give each record every key, with None where missing."
            )
    return pd.DataFrame(list(map(dict, X)))


def read_record(record: Any, columns: tuple[Any, ...]) -> pd.DataFrame:
    """Make a frame of one row, given as a Series or dict, matching by key."""
    cells = dict(record.items())
    faults = [f"lacks the key {name!r}." for name in columns if name not in cells]
    faults += [
        f"has the unknown key {key!r}.{did_you_mean(key, columns)}"
        for key in cells
        if key not in columns
    ]
    if faults:
        raise ValueError(
            f"The row {' It '.join(faults)} Give every training column, with None where missing."
        )
    for key, value in cells.items():
        if not pd.api.types.is_scalar(value):
            raise TypeError(
                f"The key {key!r} holds a {type(value).__name__}, not one value. "
                "For several rows, pass a DataFrame."
            )
    label = getattr(record, "name", None)
    index = pd.Index([0 if label is None else label])
    return pd.DataFrame([[cells[name] for name in columns]], index, list(columns), dtype=object)


def _read(X: Any, is_training: bool) -> tuple[pd.DataFrame, Form]:
    polars = sys.modules.get("polars")
    if isinstance(X, pd.DataFrame):
        frame = X
        form = Form("pandas")
    elif polars is not None and isinstance(X, polars.DataFrame):
        frame, form = _read_polars(X, is_training)
    elif isinstance(frame := as_frame_if_named(X), pd.DataFrame):
        form = Form("pandas")
    else:
        _refuse_many_axes(X)
        mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U"
        array = check_array(
            np.array(X, object) if mixed else X,  # NumPy would turn the numbers into text
            dtype=None,
            ensure_all_finite=False,
            ensure_min_samples=0,
        )
        frame = pd.DataFrame(array, dtype=object if array.dtype.kind in "OUS" else None)
        form = Form("numpy", array_dtype=str(array.dtype))
    _check_columns(frame)
    return frame, form


def _read_polars(X: Any, is_training: bool) -> tuple[pd.DataFrame, Form]:
    frame = X.to_pandas()
    nan_columns = []
    for column in X:
        has_null = column.null_count() > 0
        has_nan = column.dtype.is_float() and column.is_nan().any()
        if has_null and (column.dtype.is_integer() or str(column.dtype) == "Boolean"):
            nullable = str(column.dtype).replace("Boolean", "boolean")
            frame[column.name] = pd.array(column.to_list(), dtype=nullable)
        elif has_nan and not has_null and is_training:
            nan_columns.append(column.name)
        elif has_nan or (has_null and column.dtype.is_float() and not is_training):
            # Only Arrow's floats tell NaN from null.
            frame[column.name] = pd.arrays.ArrowExtensionArray(column.to_arrow())
    header = X.clear().write_ipc(None).getvalue()
    return frame, Form("polars", polars_header=header, nan_columns=tuple(nan_columns))


def _refuse_many_axes(X: Any) -> None:
    shape = tuple(getattr(X, "shape", ()))
    if len(shape) > 2:
        raise ValueError(
            f"X has the shape {shape}, and a table has two axes. Pass X.reshape(len(X), -1), and "
            f"as the model a function that calls yours on rows.reshape{(-1, *shape[1:])}."
        )


def _check_columns(frame: pd.DataFrame) -> None:
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise ValueError(f"X repeats the column names {listing(repeated)}. Make them unique.")
    for name, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True):
        if dtype.kind == "c":
            raise ValueError(f"Complex data not supported: column {name!r}. Use its real part.")
        if isinstance(dtype, pd.SparseDtype):
            raise TypeError(f"Column {name!r} is sparse. Use X.sparse.to_dense().")


def record_columns(estimator: Any, columns: tuple[Any, ...]) -> None:
    """Set `n_features_in_` and `feature_names_in_`."""
    validate_data(estimator, pd.DataFrame(columns=list(columns)), skip_check_array=True)
