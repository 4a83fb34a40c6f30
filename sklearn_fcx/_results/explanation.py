"""The result of `explain`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from . import html, tables, text
from .as_json import as_json
from .privacy import without_unused_labels
from .record import Record
from .wording import Wording, with_words


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Record):
    """Counterfactuals for some rows, as returned by ``explain``.

    ``position`` counts the rows asked about from 0, and ``rank`` counts a row's options.
    All tables are pandas, whatever the input was. A pickled explanation holds nothing of other
    rows, so its categorical columns keep only the categories that they use.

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
        ``probability_before`` (of the target; NaN if the model has none), ``plausible``,
        ``optimal`` (proved to have the lowest objective, plausible points first),
        ``prediction_before``, ``lower_bound`` (on the objective; NaN if none is known), and
        ``survival`` (the share of retrained models that accept it; NaN without any).
    changes : DataFrame
        A row for each changed cell: ``position``, ``rank``, ``feature``, ``before``, ``after``.
    actions : DataFrame
        A row for each thing that the person does: ``position``, ``rank``, ``action``, ``amount``,
        ``cost`` and ``text``. A plain change of a column is an action named after it, and its
        amount is the signed change of a number. It holds no consequences.
    closest : DataFrame
        For rows with no answer, the feasible row that came nearest, by ``position``.
    annotations : DataFrame or None
        With ``annotate=True``, the rows of ``changes`` and: ``role``, why the change is there
        (``"decision"``, ``"rule"``, ``"plausibility"``, ``"follows"``, or ``"invariant"`` if a
        cheaper answer without it would break one; missing if nothing needs it);
        ``probability_without``, with that change undone; and for numbers ``low`` and
        ``high``. An option's ranges hold together: every combination tried from within them is
        valid, feasible, and as robust as was asked. Rows for the actions follow, each with its
        name as ``feature`` and its amount as ``after``.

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
    With no rules, any column may move either way. Start from constraints="draft".
    >>> explanation.changes
       position  rank feature before after
    0         0     0   hours     10    35
    1         1     0   hours     20    35
    2         2     0   hours     30    35
    """

    @cached_property
    def actions(self) -> pd.DataFrame:
        return tables.action_table(self)

    def describe(
        self,
        position: int | None = None,
        *,
        rank: int | str = 0,
        labels: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Any] | None = None,
        templates: Mapping[Any, str] | None = None,
    ) -> str:
        """Put answers into plain sentences, each headed by its row's index label.

        Parameters
        ----------
        position : int, default=None
            Which row, counting from 0. With ``None``, every row that needs a change.
        rank : int or "all", default=0
            Which of its options.
        labels : dict, default=None
            Words to use in place of the names of columns, actions and rules.
        formats : dict, default=None
            By feature: a format string such as ``"${:,.0f}"``, a function of one value, or a dict
            of words by level. A number that the person must reach gets more digits where the
            format would round it. An action's amount takes the format of the action's name, or else
            that of a column which it moves by just that amount.
        templates : dict, default=None
            By feature, a whole sentence with the fields ``name``, ``before``, ``after`` and
            ``amount``. A key ``(feature, "up")`` or ``(feature, "down")`` serves one direction.
            By action, a sentence in place of its ``text``.

        Returns
        -------
        str
        """
        wording = Wording(with_words(self._context, labels, formats, templates, None))
        if position is None:
            return text.describe_all(self, rank, wording)
        return text.describe(self, position, rank, wording)

    def with_words(
        self,
        labels: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Any] | None = None,
        templates: Mapping[Any, str] | None = None,
        phrases: Mapping[str, str] | None = None,
    ) -> Explanation:
        """Make a copy whose sentences, plots, notices and report all use these words.

        Parameters
        ----------
        labels, formats, templates : dict, default=None
            As in :meth:`describe`. They update any that were given before.
        phrases : dict, default=None
            Replacements for any of :data:`sklearn_fcx.inspection.PHRASES`.

        Returns
        -------
        Explanation
        """
        context = with_words(self._context, labels, formats, templates, phrases)
        return replace(self, _context=context)

    def summary(self, by: Any = None) -> pd.DataFrame:
        """Who is offered a way out, and at what cost, among the rows that need a change.

        Parameters
        ----------
        by : column name, array of shape (n_rows,), or a list of several, default=None
            The groups. A Series must have the rows' index. Missing values form a group.

        Returns
        -------
        DataFrame
            A row for each group, or one named ``"all"``: ``n_rows``; the shares ``found``,
            ``impossible`` and ``not_found``; ``median_cost``, ``mean_cost`` and
            ``mean_changes`` of the best answers; and ``most_changed``, a dict of up to three
            features with the share of those answers that change them.
        """
        return tables.summary(self, by)

    def to_frame(self) -> pd.DataFrame:
        """Join everything into one table under the input's index, with a line for each option.

        A row with no answer has one line, with its own values. If one of your columns is named
        like an added one, such as ``status``, the added one gets a trailing underscore.

        Returns
        -------
        DataFrame
        """
        return tables.flat_frame(self)

    def to_json(self) -> str:
        """Write the answers as JSON, in the schema described in :doc:`/formats`.

        Returns
        -------
        str
        """
        return as_json(self)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: without_unused_labels(value) for name, value in vars(self).items()}
        # The settings may hold functions, models, and values of other rows.
        return state | {"_context": replace(self._context, settings=None)}

    def __repr__(self) -> str:
        hint = text.hint(self)
        return f"Explanation({text.headline(self)})" + (f"\n{hint}" if hint else "")

    def _repr_html_(self) -> str:
        return html.as_html(self)
