"""What the loaders share."""

from __future__ import annotations

import copy
import csv
import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from .._messages import listing
from ..constraints import Immutable, IncreaseImplies, NonDecreasing


def read_bundled(name: str, **options: Any) -> pd.DataFrame:
    with (resources.files("sklearn_fcx.data") / name).open("rb") as file:
        return pd.read_csv(file, compression="xz", **options)


def read_numbers(
    source: str | os.PathLike[str] | pd.DataFrame, columns: Sequence[str], origin: str
) -> pd.DataFrame:
    """The numeric `columns` of a user's copy of a public table, without rows that have a blank."""
    if isinstance(source, pd.DataFrame):
        table = source
        name = "The frame"
    else:
        table = _read_csv(source, origin)
        name = str(source)
    spelling = {column.casefold(): column for column in columns}
    exact = {str(column).strip() for column in table}
    spelling = {key: column for key, column in spelling.items() if column not in exact}
    table = table.rename(columns=lambda c: spelling.get(str(c).strip().casefold(), str(c).strip()))
    if absent := [column for column in columns if column not in table]:
        raise ValueError(
            f"{name} lacks the columns {listing(absent)}; it has {listing(table.columns, 4)}. "
            f"Expected a table with its header on the first line. {origin}"
        )
    cells = table[list(columns)].astype(object).replace(r"^\s*$", None, regex=True)
    numbers = cells.apply(pd.to_numeric, errors="coerce").astype(float)
    unreadable = ~(numbers.abs() < float("inf")) & cells.notna()
    for column in unreadable.columns[unreadable.any()]:
        row = unreadable[column].to_numpy().argmax()
        raise ValueError(
            f"{name} has {cells[column].iloc[row]!r} in column {column!r}, data row {row + 1}, "
            f"where a number such as 3.5 belongs. {origin}"
        )
    if numbers.dropna().empty:
        empty = numbers.columns[numbers.isna().all()] if len(numbers) else []
        cause = f": nothing is filled in under {listing(empty)}" if len(empty) else ""
        raise ValueError(f"{name} has no complete row{cause}. {origin}")
    return numbers.dropna().reset_index(drop=True)


def _read_csv(path: str | os.PathLike[str], origin: str) -> pd.DataFrame:
    if not Path(path).expanduser().is_file():
        raise FileNotFoundError(f"There is no file {path}. {origin}")
    try:
        return pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig", index_col=False)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path} is no table in UTF-8 text ({error}). {origin}") from None


def require_codes(column: pd.Series, codes: Any, origin: str) -> pd.Series:
    if not (known := column.isin(list(codes))).all():
        raise ValueError(
            f"Column {column.name!r} holds {column[~known].iloc[0]:g}, and its codes are "
            f"{listing(codes)}. {origin}"
        )
    return column.astype(int)


def fcx_rules(rule: str, immutable: Sequence[str], effect: str, cause: str) -> list[Any]:
    if rule == "unary":
        return [Immutable(*immutable), NonDecreasing(effect)]
    if rule == "binary":
        return [Immutable(*immutable), NonDecreasing(effect, cause), IncreaseImplies(cause, effect)]
    raise ValueError(f"rule is {rule!r}. Give 'binary' or 'unary'.")


def with_published_filter(X: pd.DataFrame, y: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    kept = ((y == 0) & (X["age"] > 35)) | ((y == 1) & (X["age"] < 45))
    return X[kept].reset_index(drop=True), y[kept].reset_index(drop=True)


def bundle(
    X: pd.DataFrame,
    y: pd.Series,
    rules: list[Any],
    ordinal: dict[str, Any],
    text: str,
    as_pair: bool,
) -> Any:
    if as_pair:
        return X, y
    return Bunch(
        data=X, target=y, constraints=rules, ordinal_features=copy.deepcopy(ordinal), DESCR=text
    )
