"""Leave identifiers, free text and dates out of a `save` file.

The file keeps a few rows by which `load` recognises the model and the rules. Explaining never
changes those columns, so made-up cells of the same kind serve in their place.
"""

from __future__ import annotations

import datetime
import uuid
from dataclasses import replace
from numbers import Number
from typing import Any

import pandas as pd

from .forms import Form
from .schema import Schema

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
