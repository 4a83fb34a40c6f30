"""Compare groups: who is declined, who has a way out, and what it costs."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._messages import brief, listing, unknown, warn
from .._parameters import seeded
from .._results.explanation import Explanation
from .._results.groups import groups_of
from .._results.tables import best_details
from ._intervals import FEWEST_ROWS, median_interval, rate_interval

MEASURES = ("declined", "found", "median_cost")
_ENDINGS = ("", "_low", "_high", "_ratio")


def audit(
    explanation: Explanation,
    by: Any,
    *,
    reference: Any = None,
    confidence_level: float = 0.95,
    random_state: Any = None,
) -> pd.DataFrame:
    """Compare the decline rate, the share with an answer, and its cost, between groups.

    Explain all applicants, and not only the declined ones, or ``declined`` will be 1. The
    intervals cover the sampling of rows. They are not corrected for comparing many groups, and a
    gap does not show its cause.

    Parameters
    ----------
    explanation : Explanation
        From ``explain``.
    by : column name, array, or a list or DataFrame of several
        The groups, as in :meth:`sklearn_fcx.Explanation.summary`.
    reference : label or tuple of labels, default=None
        The group that ratios are taken to; the largest by default.
    confidence_level : float, default=0.95
        Of Wilson intervals for the rates, and bootstrap intervals for the median.
    random_state : int, RandomState or None, default=None
        Seeds the bootstrap.

    Returns
    -------
    DataFrame
        A row for each group: ``n_rows``; ``declined``, the share that needs a change; ``found``,
        the share of those with an answer; and the ``median_cost`` of the best answers. Each comes
        with ``_low``, ``_high`` and ``_ratio``. A figure that rests on fewer than 10 rows has no
        interval, and ``note`` and a warning say so.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXCounterfactualExplainer
    >>> from sklearn_fcx.inspection import audit
    >>> X = pd.DataFrame({"hours": range(10, 70), "site": ["north", "south"] * 30})
    >>> explainer = FCXCounterfactualExplainer(target=1, max_epochs=5)
    >>> explainer = explainer.fit(X, blackbox=lambda rows: rows["hours"] >= 35)
    >>> audit(explainer.explain(X), "site")[["declined", "declined_ratio"]].round(2)
           declined  declined_ratio
    site
    north      0.43            1.00
    south      0.40            0.92
    """
    if not (isinstance(confidence_level, Real) and 0 < confidence_level < 1):
        raise ValueError(f"confidence_level is {brief(confidence_level)}. Give one such as 0.95.")
    rng = seeded(random_state)
    codes, names = groups_of(explanation, by)
    declined = (explanation.status != "already_target").to_numpy()
    costs = best_details(explanation)["cost"].reindex(range(len(codes))).to_numpy(float)
    lines = [
        _one_group(declined[codes == code], costs[codes == code], confidence_level, rng)
        for code in range(len(names))
    ]
    columns = ["n_rows", *(name + end for name in MEASURES for end in _ENDINGS), "note"]
    table = pd.DataFrame(lines, names, columns)
    if table.empty:
        return table

    place = _place_of(reference, table)
    for name in MEASURES:
        base = table[name].iloc[place]
        table[f"{name}_ratio"] = table[name] / base if base > 0 else np.nan
    if len(small := names[(table["note"] != "").to_numpy()]):
        warn(f"The groups {listing(small)} are too small for some intervals. See the note column.")
    return table


def _one_group(
    declined: np.ndarray, costs: np.ndarray, level: float, rng: np.random.Generator
) -> dict[str, Any]:
    """`costs` is NaN for a row with no answer."""
    costs = costs[~np.isnan(costs)]
    n_declined = declined.sum()
    figures = {
        "declined": (declined.mean(), *rate_interval(n_declined, len(declined), level)),
        "found": (
            len(costs) / n_declined if n_declined else np.nan,
            *rate_interval(len(costs), n_declined, level),
        ),
        "median_cost": (
            np.median(costs) if len(costs) else np.nan,
            *median_interval(costs, level, rng),
        ),
    }
    line: dict[str, Any] = {"n_rows": len(declined), "note": ""}
    for name, (value, low, high) in figures.items():
        line |= {name: value, f"{name}_low": low, f"{name}_high": high}
    if lacking := [name for name, (_, low, _) in figures.items() if np.isnan(low)]:
        line["note"] = f"too small (under {FEWEST_ROWS} rows) for an interval: {', '.join(lacking)}"
    return line


def _place_of(reference: Any, table: pd.DataFrame) -> int:
    if reference is None:
        return int(table["n_rows"].argmax())
    names = table.index.tolist()
    if reference not in names:
        raise unknown("group", reference, names, "reference")
    return names.index(reference)
