"""Made-up cells and rows, by which a model or a rule is recognised without anybody's data.

Files hold what models and rules said of these rows, so they must stay exactly as they are.
"""

from __future__ import annotations

import datetime
import uuid
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import Feature
from .forms import Form
from .schema import Schema
from .table import Table

_FIRST_DAY = pd.Timestamp("2000-01-01")


def anonymous(schema: Schema, form: Form, probe: pd.DataFrame) -> tuple[Schema, Form, pd.DataFrame]:
    """The same three, with no value of a passive column in a cell or in a dtype."""
    probe = probe.copy()
    dtypes = list(schema.dtypes)
    for c in schema.passive_columns:
        cells = [_made_up(cell, n) for n, cell in enumerate(probe.iloc[:, c])]
        if isinstance(dtypes[c], pd.CategoricalDtype):
            dtypes[c] = pd.CategoricalDtype(dtypes[c].categories[:0])
            probe.isetitem(c, pd.Series(cells, probe.index, "category"))
        else:
            probe.isetitem(c, pd.Series(cells, probe.index, object).astype(dtypes[c]))
    schema = replace(schema, dtypes=tuple(dtypes))
    return schema, form.without_enums(schema.passive_columns), probe


def made_up_rows(schema: Schema, like: pd.DataFrame, n_rows: int) -> Table:
    """Rows whose cells are drawn each on its own, from what the schema says of their column.

    Dates and identifiers are of the same kinds as in `like`, of which no other column is read.
    """
    values = np.zeros((n_rows, len(schema.features)))
    columns = {}
    for j, feature in enumerate(schema.features):
        # Unlike NumPy's newer generators, this one is promised to give the same numbers for ever.
        values[:, j] = _drawn(feature, np.random.RandomState(j).random_sample(n_rows))
        for c in feature.columns:
            columns[c] = _any_cells(feature, schema.dtypes[c], like.get(schema.columns[c]), n_rows)
    blank = pd.DataFrame(dict(sorted(columns.items()))).set_axis(list(schema.columns), axis=1)
    return Table(schema, Table(schema, blank).build(values, np.arange(n_rows)))


def _drawn(feature: Feature, shares: np.ndarray) -> np.ndarray:
    if feature.is_number and not feature.listed:
        numbers = np.interp(shares, np.linspace(0, 1, len(feature.knots)), feature.knots)
        return numbers.round(feature.decimals)
    choices = np.array(feature.listed) if feature.is_number else np.flatnonzero(feature.seen)
    return choices[(shares * len(choices)).astype(int)] if len(choices) else np.nan * shares


def _any_cells(feature: Feature, dtype: Any, like: pd.Series | None, n_rows: int) -> pd.Series:
    """A column of the right dtype."""
    cell: Any = feature.minimum if feature.is_number else 0
    if feature.kind == "category":
        cell = feature.levels[0] if feature.levels else np.nan
    cells = [cell] * n_rows
    if feature.kind == "passive":
        example = None if like is None else next(iter(like.dropna()), None)
        cells = [_made_up(example, n) for n in range(n_rows)]
        dtype = "category" if isinstance(dtype, pd.CategoricalDtype) else dtype
    return pd.Series(cells, dtype=float if feature.is_number else object).astype(dtype)


def _made_up(cell: Any, n: int) -> Any:
    """The `n`-th value of the same kind as `cell`."""
    day = _FIRST_DAY + pd.Timedelta(days=n)
    match cell:
        case _ if pd.isna(cell):
            return cell
        case datetime.datetime():
            return day.tz_localize(cell.tzinfo)
        case datetime.date():
            return day.date()
        case datetime.time():
            return day.time()
        case datetime.timedelta():
            return day - _FIRST_DAY
        case pd.Period():
            return day.to_period(cell.freq)
        case uuid.UUID():
            return uuid.UUID(int=n)
        case bytes():
            return str(n).encode()
    return n if isinstance(cell, Number) else str(n)
