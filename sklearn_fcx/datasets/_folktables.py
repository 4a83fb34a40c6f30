"""ACSIncome, from the user's own copy, in Adult's shape."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import pandas as pd

from ._base import bundle, fcx_rules, read_numbers, require_codes, with_published_filter

_DESCR = """ACSIncome: whether a person in the American Community Survey earns over $50,000.
US Census Bureau; the task is from Ding, Hardt, Miller and Schmidt (2021), in folktables."""
_ORIGIN = (
    "The table is not bundled: with the folktables package, run features, labels, _ = "
    "ACSIncome.df_to_pandas(acs_data), and pass features.join(labels), or its path as a CSV."
)
_SCHOOL = ["No schooling", "Preschool", "School, no diploma"]
_SECONDARY = ["HS diploma", "GED", "College under 1 year", "Some college", "Associate", "Bachelors"]
_EDUCATION = [_SCHOOL, _SECONDARY, ["Masters", "Professional degree"], ["Doctorate"]]
_WORK = (
    "Private|Non-profit|Local government|State government|Federal government|Self-employed"
    "|Self-employed, incorporated|Unpaid family work|Unemployed"
)
_RACES = (
    "White|Black|American Indian|Alaska Native|American Indian or Alaska Native|Asian"
    "|Pacific Islander|Other|Two or more"
)
_GRADES = _SCHOOL[-1:] * 12  # codes 3 to 15 are one level
# The name of each column, and its levels from code 1 on.
_CODED = {
    "COW": ("workclass", _WORK.split("|")),
    "SCHL": ("education", [*_SCHOOL, *_GRADES, *_SECONDARY, *_EDUCATION[2], *_EDUCATION[3]]),
    "MAR": ("marital_status", ["Married", "Widowed", "Divorced", "Separated", "Single"]),
    "RAC1P": ("race", _RACES.split("|")),
    "SEX": ("gender", ["Male", "Female"]),
}
_OCCUPATIONS = [
    "Management, science and arts",
    "Service",
    "Sales and office",
    "Farming, construction and repair",
    "Production and transport",
    "Military",
]
_OCCUPATION_CUTS = [3600, 4700, 6000, 7700, 9800]


def load_folktables_adult(
    path: str | os.PathLike[str] | pd.DataFrame,
    *,
    rule: str = "binary",
    published_filter: bool = False,
    return_X_y: bool = False,
) -> Any:
    """Load ACSIncome with Adult's eight column names and readable levels.

    Rows with a blank in the columns used are dropped.

    Parameters
    ----------
    path : str, path or DataFrame
        The ACSIncome features as numeric codes, with ``PINCP`` as a 0/1 label or in dollars.
    rule : {"binary", "unary"}, default="binary"
        As in :func:`load_adult`.
    published_filter : bool, default=False
        As in :func:`load_adult`.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch or tuple
    """
    rules = fcx_rules(rule, ["race", "gender"], "age", "education")
    table = read_numbers(path, ["AGEP", "WKHP", "OCCP", *_CODED, "PINCP"], _ORIGIN)
    X = pd.DataFrame({"age": table["AGEP"], "hours_per_week": table["WKHP"]}).round().astype(int)
    for code, (name, levels) in _CODED.items():
        level_of = dict(enumerate(levels, 1))
        X[name] = require_codes(table[code], level_of, _ORIGIN).map(level_of)
    X.insert(5, "occupation", np.take(_OCCUPATIONS, np.digitize(table["OCCP"], _OCCUPATION_CUTS)))
    income = table["PINCP"].rename("income")
    y = (income if income.isin([0, 1]).all() else income > 50_000).astype(int)
    if published_filter:
        X, y = with_published_filter(X, y)
    return bundle(X, y, rules, {"education": _EDUCATION}, _DESCR, return_X_y)
