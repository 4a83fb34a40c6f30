"""JSON for the values that JSON lacks. Reading builds only the types listed here."""

from __future__ import annotations

import base64
import dataclasses
import datetime
import decimal
import math
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import Feature
from .._messages import brief
from .._models.ask.outputs import ModelProfile
from .._tables.forms import Form
from .._tables.schema import Schema

# The format's own words. Classes may be renamed; these tags and field names may not.
_RECORDS = {"Feature": Feature, "Form": Form, "Protocol": ModelProfile, "Schema": Schema}
_TAGS = {record: tag for tag, record in _RECORDS.items()}
# Fields that format 1 lacks are written only when set, so most files need no newer reader.
_LATER_FIELDS = {"listed": (), "codes": (), "decimal_places": None, "repeatable": True}
_AS_TEXT: dict[str, tuple[type, Callable[[str], Any]]] = {
    "timestamp": (datetime.datetime, pd.Timestamp),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, pd.Timedelta),
    "decimal": (decimal.Decimal, decimal.Decimal),
    "uuid": (uuid.UUID, uuid.UUID),
    "datetime64": (np.datetime64, np.datetime64),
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
    if isinstance(value, list | range | np.ndarray | pd.Index):
        return [encode(item) for item in value]
    for tag, (kind, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {tag: str(value)}
    tag, content = _parts(value)
    return {tag: encode(content)}


def _parts(value: Any) -> tuple[str, Any]:
    if isinstance(value, tuple):
        return "tuple", list(value)
    if isinstance(value, set | frozenset):
        return "set", sorted(value, key=repr)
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
    if isinstance(value, pd.ArrowDtype):
        return "arrow", _arrow_bytes(value)
    if isinstance(value, pd.DatetimeTZDtype):
        return "zoned", [value.unit, _zone_name(value.tz)]
    if isinstance(value, np.dtype | pd.api.extensions.ExtensionDtype):
        return "dtype", str(value)
    if isinstance(value, pd.DataFrame):
        cells = [value.iloc[:, c].tolist() for c in range(value.shape[1])]
        return "frame", [value.index, value.columns, list(value.dtypes), cells]
    if type(value) in _TAGS:
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        unset = [name for name, blank in _LATER_FIELDS.items() if fields.get(name) == blank]
        return _TAGS[type(value)], {k: v for k, v in fields.items() if k not in unset}
    raise TypeError(
        f"{brief(value)}, a {type(value).__name__}, cannot be saved. Use text, numbers, bools "
        "or dates for levels, labels and column names."
    )


def _arrow_bytes(dtype: pd.ArrowDtype) -> bytes:
    """pandas cannot parse the name of an Arrow type with parameters, so Arrow writes it."""
    import pyarrow as pa

    return pa.schema([("column", dtype.pyarrow_dtype)]).serialize().to_pybytes()


def _arrow_dtype(content: bytes) -> pd.ArrowDtype:
    import pyarrow as pa

    return pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(content)).types[0])


def _zone_name(zone: datetime.tzinfo) -> str:
    """A name that pandas knows a time zone by."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo, pytz
        return name
    if path := getattr(zone, "_filename", None):  # dateutil
        return "dateutil/" + path.rpartition("zoneinfo/")[2]
    if type(zone).__name__ == "tzlocal":
        return "tzlocal()"
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    raise TypeError(
        f"The time zone {brief(zone)} has no name, and cannot be saved. Convert that column with "
        ".dt.tz_convert('UTC')."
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
    series = [_column(values, dtype) for values, dtype in zip(cells, dtypes, strict=True)]
    return pd.concat(series, axis=1).set_axis(columns, axis=1).set_axis(index)


def _column(values: list[Any], dtype: Any) -> pd.Series:
    if isinstance(dtype, pd.ArrowDtype):
        import pyarrow as pa

        return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, dtype.pyarrow_dtype)))
    return pd.Series(values, dtype=object).astype(dtype)


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "dict": dict,
    "bytes": base64.b64decode,
    "interval": lambda parts: pd.Interval(*parts),
    "period": lambda parts: pd.Period(*parts),
    "category": lambda parts: pd.CategoricalDtype(pd.Index(parts[0], dtype=parts[1]), parts[2]),
    "dtype": _dtype,
    "arrow": _arrow_dtype,
    "zoned": lambda parts: pd.DatetimeTZDtype(*parts),
    "frame": lambda parts: _frame(*parts),
}
