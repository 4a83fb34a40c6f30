"""The result of `explain`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core.features import changed_cells
from .._tables.dtypes import in_dtypes_of
from .._tables.table import Table, read_matrix
from . import tables as _report
from . import text as _wording

if TYPE_CHECKING:
    from .._explaining.engine import Engine, Outcome


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Counterfactuals for some rows, as returned by ``explain``.

    ``position`` counts the rows asked about from 0, and ``rank`` counts a row's options.
    All tables are pandas, whatever the input was.

    Attributes
    ----------
    original : DataFrame
        The rows asked about.
    status : Series
        Indexed like them: ``"found"``, ``"already_target"``, ``"impossible"`` (every allowed
        change was tried) or ``"not_found"`` (the search ended without one).
    counterfactuals : DataFrame
        The verified answers, in the input's columns and dtypes, by ``position`` and ``rank``.
    details : DataFrame
        With the same index: ``cost``, ``n_changes``, ``prediction``, ``probability`` and
        ``probability_before`` (of the target; NaN if the model has none), ``plausible``, and
        ``optimal`` (proved to have the lowest objective, plausible points first).
    changes : DataFrame
        A row for each changed cell: ``position``, ``rank``, ``feature``, ``before``, ``after``.
    closest : DataFrame
        For rows with no answer, the feasible row that came nearest, by ``position``.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXCounterfactualExplainer
    >>> X = pd.DataFrame({"hours": [10, 20, 30, 40, 50]}, index=list("abcde"))
    >>> explainer = FCXCounterfactualExplainer(target=1, plausibility=None, max_epochs=5)
    >>> explainer = explainer.fit(X, blackbox=lambda rows: rows["hours"] >= 35)
    >>> explanation = explainer.explain(X)
    >>> explanation
    Explanation(prediction = 1; 5 rows: 3 found, 2 already_target, 0 impossible, 0 not_found)
    >>> explanation.changes
       position  rank feature before after
    0         0     0   hours     10    35
    1         1     0   hours     20    35
    2         2     0   hours     30    35
    """

    original: pd.DataFrame
    status: pd.Series
    counterfactuals: pd.DataFrame
    details: pd.DataFrame
    changes: pd.DataFrame
    closest: pd.DataFrame
    _context: _wording.Context = field(kw_only=True)

    def describe(
        self, *, position: int, rank: int = 0, labels: Mapping[Any, str] | None = None
    ) -> str:
        """Put one answer into plain sentences, headed by the row's index label.

        Parameters
        ----------
        position : int
            Which row, counting from 0.
        rank : int, default=0
            Which of its options.
        labels : dict, default=None
            Words to use in place of column names.
        """
        return _wording.describe(self, position, rank, labels)

    def summary(self, by: Any = None) -> pd.DataFrame:
        """Who is offered a way out, and at what cost, among the rows that need a change.

        Parameters
        ----------
        by : column name or array of shape (n_rows,), default=None
            The groups. A Series must have the rows' index. Missing values form a group.

        Returns
        -------
        DataFrame
            A row for each group, or one named ``"all"``: ``n_rows``; the shares ``found``,
            ``impossible`` and ``not_found``; ``median_cost``, ``mean_cost`` and
            ``mean_changes`` of the best answers; and ``most_changed``, a dict of up to three
            features with the share of those answers that change them.
        """
        return _report.summary(self, by)

    def to_frame(self) -> pd.DataFrame:
        """Join everything into one table under the input's index, with a line for each option.

        A row with no answer has one line, with its own values. If one of your columns is named
        like an added one, such as ``status``, the added one gets a trailing underscore.
        """
        return _report.flat_frame(self)

    def to_json(self) -> str:
        """Write the answers as JSON, in the schema described in :doc:`/production`."""
        return _report.as_json(self)

    def __repr__(self) -> str:
        return f"Explanation({_wording.headline(self)})"

    def _repr_html_(self) -> str:
        return _wording.as_html(self)


def assemble(engine: Engine, query: pd.DataFrame, table: Table, outcome: Outcome) -> Explanation:
    schema, derived = table.schema, engine.request.rules.derived
    answers = in_dtypes_of(query, schema, outcome.answers)
    named = [[query.columns[c] for c in feature.columns] for feature in schema.features]
    context = _wording.Context(
        str(engine.request.goal),
        frozenset(named[j][0] for j in np.flatnonzero(derived)),
        {named[j][0]: f for j, f in enumerate(schema.features) if f.kind == "category"},
        tuple(tuple(named[j]) for j, f in enumerate(schema.features) if f.kind == "group"),
    )
    return Explanation(
        query.copy(),
        pd.Series(outcome.status, index=query.index, name="status", dtype=object),
        answers,
        outcome.details,
        _changes(query, table, outcome.answers, answers),
        in_dtypes_of(query, schema, outcome.closest),
        _context=context,
    )


def _changes(
    query: pd.DataFrame, table: Table, conformed: pd.DataFrame, answers: pd.DataFrame
) -> pd.DataFrame:
    rows = answers.index.get_level_values("position").to_numpy()
    moved = changed_cells(read_matrix(table.schema, conformed), table.origin[rows])
    cells = np.zeros(answers.shape, bool)
    for j, feature in enumerate(table.schema.features):
        for c in feature.columns:
            cells[:, c] = moved[:, j]
            if feature.kind == "group":  # only two of its columns switch
                at = np.flatnonzero(moved[:, j])
                cells[at, c] = answers.iloc[at, c].to_numpy() != query.iloc[rows[at], c].to_numpy()
    at, columns = np.nonzero(cells)
    before, after = np.empty((2, len(at)), object)
    for c in np.unique(columns):
        mine = columns == c
        before[mine] = query.iloc[rows[at[mine]], c].astype(object).to_numpy()
        after[mine] = answers.iloc[at[mine], c].astype(object).to_numpy()
        if table.frame.dtypes.iloc[c] in ("float32", "Float32"):
            for side in (before, after):
                side[mine] = [v if pd.isna(v) else np.float32(v) for v in side[mine]]
    texts = {"feature": query.columns.to_numpy(object)[columns], "before": before, "after": after}
    changes = answers.index[at].to_frame(index=False)
    return changes.assign(**{name: pd.Series(v, dtype=object) for name, v in texts.items()})
