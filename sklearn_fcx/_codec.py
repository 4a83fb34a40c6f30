"""JSON for the values that JSON lacks. Reading builds only the types listed here."""

from __future__ import annotations

import base64
import dataclasses
import datetime
import decimal
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ._blackbox import Protocol
from ._feature import Feature
from ._input import Form
from ._schema import Schema

_RECORDS = {cls.__name__: cls for cls in (Feature, Form, Protocol, Schema)}
_AS_TEXT: dict[str, tuple[type, Callable[[str], Any]]] = {
    "timestamp": (datetime.datetime, pd.Timestamp),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, pd.Timedelta),
    "decimal": (decimal.Decimal, decimal.Decimal),
    "float": (float, float),
}


def encode(value: Any) -> Any:
    """Lists and plain scalars stay as they are. Anything else becomes {tag: content}."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, bool | int | str | None) or (
        isinstance(value, float) and math.isfinite(value)
    ):
        return value
    if isinstance(value, list | set | range | np.ndarray | pd.Index):
        return [encode(item) for item in value]
    for tag, (kind, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {tag: str(value)}
    tag, content = _parts(value)
    return {tag: encode(content)}


def _parts(value: Any) -> tuple[str, Any]:
    if isinstance(value, tuple):
        return "tuple", list(value)
    if isinstance(value, Mapping | pd.Series):
        return "dict", [[key, item] for key, item in value.items()]
    if isinstance(value, bytes):
        return "bytes", base64.b64encode(value).decode()
    if isinstance(value, pd.Interval):
        return "interval", [value.left, value.right, value.closed]
    if isinstance(value, pd.Period):
        return "period", [str(value), value.freqstr]
    if isinstance(value, pd.CategoricalDtype):
        return "category", [value.categories, value.categories.dtype, value.ordered]
    if isinstance(value, np.dtype | pd.api.extensions.ExtensionDtype):
        return "dtype", str(value)
    if isinstance(value, pd.DataFrame):
        cells = [value.iloc[:, c].tolist() for c in range(value.shape[1])]
        return "frame", [value.index, value.columns, list(value.dtypes), cells]
    if type(value) in _RECORDS.values():
        return type(value).__name__, {
            f.name: getattr(value, f.name) for f in dataclasses.fields(value)
        }
    raise TypeError(
        f"{value!r}, a {type(value).__name__}, cannot be saved. Use text, numbers, bools or dates "
        "for levels, labels and column names."
    )


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if tag in _AS_TEXT:
        return _AS_TEXT[tag][1](content)
    if tag in _RECORDS:
        return _RECORDS[tag](**decode(content))
    return _BUILDERS[tag](decode(content))


def _dtype(name: str) -> Any:
    # pandas 2 has no "str" dtype, and keeps such text as objects.
    dtype = pd.api.types.pandas_dtype(name)
    return np.dtype(object) if isinstance(dtype, np.dtype) and dtype.kind == "U" else dtype


def _frame(
    index: list[Any], columns: list[Any], dtypes: list[Any], cells: list[Any]
) -> pd.DataFrame:
    series = [pd.Series(c, dtype=object).astype(t) for c, t in zip(cells, dtypes, strict=True)]
    return pd.concat(series, axis=1).set_axis(columns, axis=1).set_axis(index)


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "dict": dict,
    "bytes": base64.b64decode,
    "interval": lambda parts: pd.Interval(*parts),
    "period": lambda parts: pd.Period(*parts),
    "category": lambda parts: pd.CategoricalDtype(pd.Index(parts[0], dtype=parts[1]), parts[2]),
    "dtype": _dtype,
    "frame": lambda parts: _frame(*parts),
}
