"""The Census-Income table, with FCX's columns."""

from __future__ import annotations

from typing import Any

from ._base import bundle, fcx_rules, read_bundled

_DESCR = """Census-Income (KDD): whether a person surveyed in 1994 or 1995 earns over $50,000.
US Census Bureau, UCI Machine Learning Repository (2000), CC BY 4.0. Training file, 23 columns."""

_EDUCATION = [
    ["Children", "Less than 1st grade"],
    ["1st 2nd 3rd or 4th grade", "5th or 6th grade"],
    [
        "7th and 8th grade",
        "9th grade",
        "10th grade",
        "11th grade",
        "12th grade no diploma",
        "High school graduate",
    ],
    ["Some college but no degree"],
    ["Associates degree-academic program", "Associates degree-occup /vocational"],
    ["Bachelors degree(BA AB BS)"],
    ["Masters degree(MA MS MEng MEd MSW MBA)", "Prof school degree (MD DDS DVM LLB JD)"],
    ["Doctorate degree(PhD EdD)"],
]


def load_census(*, rule: str = "binary", return_X_y: bool = False) -> Any:
    """Load Census-Income: 199,523 people, and whether each earns over $50,000.

    Parameters
    ----------
    rule : {"binary", "unary"}, default="binary"
        Race and sex are immutable, and age does not fall. Under the binary rule, nor does
        education, and more education takes a higher age.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch or tuple

    Examples
    --------
    >>> from sklearn_fcx.datasets import load_census
    >>> load_census().data.shape
    (199523, 23)
    """
    rules = fcx_rules(rule, ["race", "sex"], "age", "education")
    coded = dict.fromkeys(["own_business", "veterans_benefits", "year"], str)
    X = read_bundled("census-income.csv.xz", dtype=coded, keep_default_na=False)
    y = (X.pop("income") == "50000+.").astype(int)
    return bundle(X, y, rules, {"education": _EDUCATION}, _DESCR, return_X_y)
