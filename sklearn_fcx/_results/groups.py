"""Read `by`: the group of each row of an explanation."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._messages import unknown
from .record import Record

_MOST_NUMBERS = 25  # more distinct ones are a quantity, and no groups


def groups_of(explanation: Record, by: Any) -> tuple[np.ndarray, pd.Index]:
    """Each row's group as a code, and the groups' names."""
    original = explanation.original
    keys = [_read_key(original, key) for key in _keys(original, by)]
    for key in keys:
        _refuse_quantity(key)
    coded = [pd.factorize(key, sort=True, use_na_sentinel=False) for key in keys]
    if len(keys) == 1:
        return coded[0][0], pd.Index(coded[0][1], name=keys[0].name)
    lines = np.column_stack([codes for codes, _ in coded])
    distinct, codes = np.unique(lines, axis=0, return_inverse=True)
    labels = [names.take(distinct[:, k]) for k, (_, names) in enumerate(coded)]
    return codes.ravel(), pd.MultiIndex.from_arrays(labels, names=[key.name for key in keys])


def _keys(original: pd.DataFrame, by: Any) -> list[Any]:
    if isinstance(by, pd.DataFrame):
        return [column for _, column in by.items()]
    if not isinstance(by, list) or not by:
        return [by]
    if any(np.ndim(item) and not isinstance(item, tuple) for item in by):
        return by
    # A plain list that is as long as the table holds a label for each row.
    are_columns = len(by) != len(original) and by[0] in list(original.columns)
    return by if are_columns else [by]


def _read_key(original: pd.DataFrame, key: Any) -> pd.Series:
    if key is None:
        return pd.Series("all", index=range(len(original)), dtype=object)
    if np.ndim(key) == 0:
        if key not in original.columns:
            raise unknown("column", key, original.columns, "by")
        key = original[key]
    if isinstance(key, pd.Series) and not key.index.equals(original.index):
        raise ValueError(
            "by is a Series whose index differs from the rows'. Align it with by.loc[X.index], "
            "or pass by.to_numpy() to match by position."
        )
    if np.shape(key) != (len(original),):
        raise ValueError(
            f"by has the shape {np.shape(key)}, for {len(original)} rows. Give column names, "
            "or one group for each row."
        )
    return pd.Series(key).reset_index(drop=True)


def _refuse_quantity(groups: pd.Series) -> None:
    if not pd.api.types.is_numeric_dtype(groups) or groups.nunique() <= _MOST_NUMBERS:
        return
    values = "values" if groups.name is None else f"X[{groups.name!r}]"
    raise ValueError(
        f"by has {groups.nunique()} different numbers. Put them into bands, as in "
        f"by=pd.qcut({values}, 4), or if they are codes, pass {values}.astype(str)."
    )
