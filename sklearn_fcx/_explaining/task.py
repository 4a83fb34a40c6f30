"""One call, ready to run. The estimator, metrics, plots and benchmarks all start from here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._expressions.per_row import PerRowReader
from .._tables.dtypes import conform
from .._tables.forms import Form, is_record, read_query, read_record
from .._tables.table import Table, warn_of_unseen
from .chunk import Chunk
from .engine import explain_table
from .outcome import Outcome
from .request import ExplainSettings, FittedState, Request, make_request, make_rules


@dataclass(frozen=True, kw_only=True)
class Task:
    fitted: FittedState
    settings: ExplainSettings
    request: Request
    query: pd.DataFrame  # the rows as the user gave them, with their index and dtypes
    form: Form
    table: Table
    per_row: PerRowReader

    def run(self) -> Outcome:
        return explain_table(self.fitted, self.request, self.table)

    def bind(self, at: np.ndarray | slice | None = None) -> Chunk:
        """The rows `at`, or else all, as one chunk: for judging candidates, not for searching."""
        return Chunk(self.fitted, self.request, self.table if at is None else self.table.take(at))

    def in_users_form(self, frame: pd.DataFrame) -> Any:
        """The kind of table that was asked about, or an array if `fit` was given one."""
        fitted_form = self.fitted.model.profile.form
        # scikit-learn ignores names that `fit` did not see.
        ignores_names = fitted_form.library == "numpy" and self.form.library != "numpy"
        return (fitted_form if ignores_names else self.form).restore(frame)


def make_task(
    estimator: Any, fitted: FittedState, settings: ExplainSettings, X: Any, records: bool
) -> Task:
    """With `records`, a dict or Series is one row. `estimator` only checks the column names."""
    rules = make_rules(fitted, settings)
    schema = fitted.schema.with_codes(rules.facts.codes)
    from_record = records and is_record(X)
    rows = read_record(X, schema.columns) if from_record else X
    query, form = read_query(estimator, rows, schema.columns)
    table = Table(schema, conform(schema, query, rules.facts.reaches(), from_record))
    warn_of_unseen(table)
    if from_record:
        query = table.frame.set_axis(query.index)
    per_row = PerRowReader(query, table)
    request = make_request(fitted, settings, rules, per_row)
    return Task(
        fitted=fitted,
        settings=settings,
        request=request,
        query=query,
        form=form,
        table=table,
        per_row=per_row,
    )
