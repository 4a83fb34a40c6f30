"""The Law School table, from the user's own copy."""

from __future__ import annotations

import os
from typing import Any

from ._base import bundle, fcx_rules, read_numbers, require_codes

_DESCR = """Law School: whether a student passed the bar examination (1) or not (0).
Linda Wightman, LSAC National Longitudinal Bar Passage Study (1998). No licence is stated."""
_ORIGIN = (
    "The table is not bundled: download bar_pass_prediction.csv (Law School Admissions Bar "
    "Passage, on Kaggle), and pass its path."
)
_NUMBERS = ["lsat", "decile1b", "decile3", "ugpa", "zfygpa", "zgpa"]
_CODES = {
    "fulltime": [1, 2],
    "fam_inc": [1, 2, 3, 4, 5],
    "tier": [1, 2, 3, 4, 5, 6],
    "male": [0, 1],
}


def load_law(
    path: str | os.PathLike[str], *, rule: str = "binary", return_X_y: bool = False
) -> Any:
    """Load the Law School table: 20,512 students, and whether each passed the bar.

    Rows with a blank in the ten columns used are dropped.

    Parameters
    ----------
    path : str or path
        ``bar_pass_prediction.csv`` as downloaded, compressed or not.
    rule : {"binary", "unary"}, default="binary"
        ``male`` is immutable, and ``lsat`` does not fall. Under the binary rule, nor does the
        school's ``tier`` (6 is the highest), and a higher tier takes a higher ``lsat``.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch or tuple
    """
    rules = fcx_rules(rule, ["male"], "lsat", "tier")
    X = read_numbers(path, [*_NUMBERS, *_CODES, "pass_bar"], _ORIGIN)
    y = require_codes(X.pop("pass_bar"), [0, 1], _ORIGIN)
    for name, codes in _CODES.items():
        X[name] = require_codes(X[name], codes, _ORIGIN).astype("category")
    return bundle(X, y, rules, {"tier": _CODES["tier"]}, _DESCR, return_X_y)
