"""The Adult table, with FCX's columns and merged levels."""

from __future__ import annotations

from typing import Any

from ._base import bundle, fcx_rules, read_bundled, with_published_filter

_DESCR = """Adult: whether a person in the 1994 US census earns over $50,000 (1) or not (0).
Barry Becker and Ronny Kohavi, UCI Machine Learning Repository (1996), CC BY 4.0.
Eight columns are kept, and their levels merged, as in FCX."""

_FILE_COLUMNS = (
    "age workclass weight education education_years marital_status occupation relationship race "
    "gender gains losses hours_per_week country income"
)
_KEPT = "age hours_per_week workclass education marital_status occupation race gender"
_MERGED = {
    "workclass": {
        r".*-gov": "Government",
        r"Self-emp-.*": "Self-Employed",
        r"\?|Without-pay|Never-worked": "Other/Unknown",
    },
    "education": {r"Assoc-.*": "Assoc", r"Preschool|\d.*": "School"},
    "marital_status": {r"Married-.*": "Married", r"Never-married": "Single"},
    "occupation": {
        r"(Adm|Exec)-.*": "White-Collar",
        r"(Craft|Farming|Handlers|Machine|Transport)-.*": "Blue-Collar",
        r"(Other|Priv|Protective|Tech)-.*": "Service",
        r"Prof-specialty": "Professional",
        r"\?|Armed-Forces": "Other/Unknown",
    },
    "race": {r"Black|Asian-.*|Amer-.*": "Other"},
}
_EDUCATION = [
    ["School", "HS-grad"],
    ["Some-college", "Assoc", "Bachelors"],
    ["Masters", "Prof-school"],
    ["Doctorate"],
]


def load_adult(
    *, rule: str = "binary", published_filter: bool = False, return_X_y: bool = False
) -> Any:
    """Load Adult: 32,561 people, and whether each earns over $50,000.

    Parameters
    ----------
    rule : {"binary", "unary"}, default="binary"
        Race and gender are immutable, and age does not fall. Under the binary rule, nor does
        education, and more education takes a higher age.
    published_filter : bool, default=False
        Keep only low earners over 35 and high earners under 45, as FCX's authors do. A model
        then learns that youth pays, so use this only to compare with them.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch or tuple

    Examples
    --------
    >>> from sklearn_fcx.datasets import load_adult
    >>> adult = load_adult(rule="unary")
    >>> adult.data.shape, adult.constraints
    ((32561, 8), [Immutable('race', 'gender'), NonDecreasing('age')])
    """
    rules = fcx_rules(rule, ["race", "gender"], "age", "education")
    table = read_bundled("adult.data.xz", names=_FILE_COLUMNS.split(), skipinitialspace=True)
    for name, merged in _MERGED.items():
        table[name] = table[name].replace({f"^({k})$": v for k, v in merged.items()}, regex=True)
    X = table[_KEPT.split()].copy()
    y = (table["income"] == ">50K").astype(int)
    if published_filter:
        X, y = with_published_filter(X, y)
    return bundle(X, y, rules, {"education": _EDUCATION}, _DESCR, return_X_y)
