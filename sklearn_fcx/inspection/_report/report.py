"""One page about a policy and its effects."""

from __future__ import annotations

import os
import tempfile
import webbrowser
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ..._explainer import FCXCounterfactualExplainer
from ..._messages import brief, check_number
from ..._results.explanation import Explanation
from ..._results.wording import Wording
from ..._storage.files import write_atomically
from ..._tables.format_strings import counted, percent
from ..._version import __version__
from .._checks import require_target, task_behind
from .._effects import line_name, score_name
from .._reasons.reasons import features_by_reason
from . import totals
from .blocks import blocks
from .people import People
from .policy import Policy


class Report:
    """One page about a policy and its effects, to look at and to hand over.

    It has the totals, the rule book, what the advice asks for, what blocks the rest, any groups,
    and a list of people with their notices and options. The page works offline, and shows itself in
    a notebook. Making it explains up to 400 rows with no answer again, twice for each limit.

    Parameters
    ----------
    explainer : FCXCounterfactualExplainer
        The one that made the explanation.
    explanation : Explanation
        From ``explain``, with any words from ``with_words``. Explain all applicants, and not only
        the declined ones, to see how many are declined.
    by : column name, array, or a list of several, default=None
        The groups to compare, as in :func:`audit`.
    groups : dict, default=None
        Lists of features that make one reason, as in :func:`reasons`.
    max_people : int, default=200
        The most declined people to list. **The page holds their data.** 0 leaves only totals.
    title : str, default=None
        The page's heading.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXCounterfactualExplainer
    >>> from sklearn_fcx.inspection import Report
    >>> X = pd.DataFrame({"hours": [10, 20, 30, 40, 50]})
    >>> explainer = FCXCounterfactualExplainer(target=1, max_epochs=0)
    >>> explainer = explainer.fit(X, blackbox=lambda rows: rows["hours"] >= 35)
    >>> Report(explainer, explainer.explain(X))
    Report(5 rows, 3 people listed; see write_html and open)
    """

    def __init__(
        self,
        explainer: FCXCounterfactualExplainer,
        explanation: Explanation,
        *,
        by: Any = None,
        groups: Mapping[Any, Any] | None = None,
        max_people: int = 200,
        title: str | None = None,
    ) -> None:
        task = task_behind(explainer, explanation)
        require_target(task, "Report")
        max_people = check_number("max_people", max_people, 0, whole=True)
        if not isinstance(title, str | None):
            raise TypeError(f"title is {brief(title)}. Give some text.")
        features_by_reason(task, groups)  # a bad name raises now, and not after the long work
        wording = Wording(explanation._context, is_for_public=True)
        policy = Policy(task, wording)
        listed = np.flatnonzero(explanation.status != "already_target")[:max_people]
        self._figures: dict[str, Any] = {
            "title": title or "Declined applicants and their options",
            "version": __version__,
            "model": explanation._context.terms["model"],
            "groups": None
            if by is None
            else totals.groups(explanation, by, wording, not max_people),
            "overview": totals.overview(explanation, not max_people),
            "policy": policy.figures(),
            "asked": totals.asked(explanation, wording, not max_people),
            "blocks": blocks(task, explanation, policy, not max_people),
            "columns": list(map(wording.name, explanation._context.columns)),
            "score_name": score_name(task),
            "line_name": line_name(task),
            "people": People(task, explanation, wording, policy).listed(listed, groups),
        }

    def html(self) -> str:
        """Make the whole page.

        Returns
        -------
        str
        """
        return _templates().get_template("page.html").render(self._figures)

    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Write the page to one file, whole or not at all.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        write_atomically(path, self.html().encode())

    def open(self) -> None:
        """Show the page in a web browser, from a temporary file that only you can read."""
        with tempfile.NamedTemporaryFile(suffix=".html", delete=False) as file:
            file.write(self.html().encode())
        webbrowser.open(Path(file.name).as_uri())

    def __repr__(self) -> str:
        n_rows, n_people = self._figures["overview"]["n_rows"], len(self._figures["people"])
        contents = f"{counted(n_rows, 'row')}, {counted(n_people, 'person', 'people')} listed"
        return f"Report({contents}; see write_html and open)"

    def _repr_html_(self) -> str:
        return _templates().get_template("notebook.html").render(self._figures, page=self.html())


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sklearn_fcx.inspection._report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(count="{:,}".format, percent=percent, counted=counted)
    return environment
