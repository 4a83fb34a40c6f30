"""The ways in which an argument may name features."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._messages import brief, unknown

_FORMS = (
    "Name a column, or give its position if X is an array. Where several are taken, give a list of "
    "those, or a mask with True or False for each column. A rule about several features also takes "
    "scikit-learn's make_column_selector, or a selector of skrub's."
)


def is_flag(entry: Any) -> bool:
    return isinstance(entry, bool | np.bool_)


def as_entries(given: Any) -> list[Any]:
    """What an argument lists. A tuple is the name of one column, unless it is a mask."""
    if isinstance(given, pd.Series) and given.dtype == bool:
        is_by_name = not isinstance(given.index, pd.RangeIndex)
        return given.index[given].tolist() if is_by_name else given.tolist()
    is_mask = isinstance(given, tuple) and all(map(is_flag, given))
    if not np.iterable(given) or (isinstance(given, str | tuple) and not is_mask):
        given = [given]
    return [entry.item() if isinstance(entry, np.number | np.str_) else entry for entry in given]


def without_mask(entries: Sequence[Any], columns: Sequence[Any], where: str) -> list[Any]:
    """The names that the entries choose, if they are a mask; otherwise the entries."""
    if not len(entries) or not all(map(is_flag, entries)) or any(map(is_flag, columns)):
        return list(entries)
    if len(entries) != len(columns):
        raise ValueError(
            f"{where} received a mask of {len(entries)}, and X has {len(columns)} columns. {_FORMS}"
        )
    return [name for name, is_chosen in zip(columns, entries, strict=True) if is_chosen]


def require_column(name: Any, columns: Sequence[Any], where: str) -> None:
    # True equals 1, and would otherwise pass for that position.
    is_stray_flag = is_flag(name) and not any(map(is_flag, columns))
    is_pattern = isinstance(name, slice | type | np.dtype) or hasattr(name, "pattern")
    if is_stray_flag or is_pattern or callable(name) or not isinstance(name, Hashable):
        raise ValueError(f"{where} cannot take {brief(name)} for a feature. {_FORMS}")
    if name not in columns:
        raise unknown("feature", name, columns, where)


def column_names(given: Any, columns: Sequence[Any], where: str) -> list[Any]:
    """Read a parameter that names columns: one name, several, or a mask."""
    if isinstance(given, tuple) and given not in columns:
        given = list(given)
    names = without_mask([] if given is None else as_entries(given), columns, where)
    for name in names:
        require_column(name, columns, where)
    return names
