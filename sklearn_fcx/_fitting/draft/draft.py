"""A first draft of the rules, read off a table."""

from __future__ import annotations

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ..._messages import brief, unknown
from ..._problem.draft import Draft
from ..._tables.forms import read_training
from ..._tables.schema import learn_schema
from ..._tables.selecting import as_entries
from ..._tables.table import Table
from ..invariants.sample import FEWEST_ROWS
from .deciding import decide
from .source import as_draft

_MOST_ROWS = 20_000


def draft_rules(X: Any, y: Any, target: Any) -> Draft:
    """Draft the rules for a table, to be printed, pasted and edited.

    A column is left open only if the data show which way helps, and nothing suggests that it cannot
    be changed. It then gets that direction, a round step, and a largest move. The data show what
    goes with the target, and not what causes it, so read the draft before you use it.

    Parameters
    ----------
    X : DataFrame or array of shape (n_samples, n_features)
        The training rows.
    y : array of shape (n_samples,)
        Their labels, or the model's predictions.
    target : label, set of labels or (low, high)
        What people want, as the explainer takes it.

    Returns
    -------
    draft
        Pass it as the explainer's ``constraints``. It has ``constraints``, ``ordinal_features`` and
        ``categorical_features``, for the explainer's parameters of those names. Its ``str`` is
        Python that assigns them, with the reason for each line.

    Examples
    --------
    >>> from sklearn_fcx.datasets import load_adult
    >>> from sklearn_fcx.inspection import draft_rules
    >>> X, y = load_adult(return_X_y=True)
    >>> draft = draft_rules(X[["age", "hours_per_week"]], y, target=1)
    >>> draft.constraints
    [NonDecreasing('hours_per_week'), MaxStep('hours_per_week', up=16), Immutable('age')]
    """
    frame, _ = read_training(X)
    # Python's own values, as the draft prints their reprs.
    frame = frame.set_axis(pd.Index(as_entries(frame.columns), tupleize_cols=False), axis=1)
    target = target.item() if isinstance(target, np.generic) else target
    for name in frame.columns.tolist():
        if not isinstance(name, str | int | tuple):
            raise TypeError(f"A draft cannot write the name {name!r}. Use X.rename(columns=str).")
    merit = _merit(y, target, len(frame))
    at = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(merit)))[:_MOST_ROWS]
    rows = frame.iloc[np.sort(at)]
    with warnings.catch_warnings(action="ignore"):  # the draft itself names dates and identifiers
        sample = Table(learn_schema(rows, groups=[]), rows)

    columns = decide(sample, frame, merit[np.sort(at)])
    heading = [
        f"A draft for target={brief(target)}, from {len(frame):,} rows. Read it, and edit it."
    ]
    if len(at) < FEWEST_ROWS:
        heading.append(f"The table is too small to tell much: give {FEWEST_ROWS} rows or more.")
    if not any(column.is_undecided for column in columns):
        heading.append("No column is open, so nobody can get an answer yet.")
    return as_draft(columns, heading)


def _merit(y: Any, target: Any, n_rows: int) -> np.ndarray:
    """For each row, a number that is higher the nearer `y` is to the target; NaN if missing."""
    labels = np.asarray(y, object)
    if labels.ndim == 0 or labels.size != n_rows or len(labels) != n_rows:
        raise ValueError(
            f"y has the shape {labels.shape}, and X has {n_rows} rows. Give one label for each row."
        )
    labels = pd.Series(labels.ravel())
    if isinstance(target, tuple | list):
        return _merit_of_numbers(labels, target)
    classes = labels.dropna().unique().tolist()
    wanted = list(target) if isinstance(target, set | frozenset) else [target]
    for label in wanted or [target]:
        if np.ndim(label) or label not in classes:
            error = unknown("class", label, classes, "target")
            raise ValueError(f"{error} If y holds amounts, give target=(low, high).")
    is_wanted = labels.isin([label for label in classes if label in wanted])
    if is_wanted.sum() == labels.count():
        raise ValueError(f"Every row of y is in target={brief(target)}. Include rows that are not.")
    return np.where(labels.isna(), np.nan, is_wanted)


def _merit_of_numbers(labels: pd.Series, target: Any) -> np.ndarray:
    """With one end, further that way is better. With two, nearer the interval is better."""
    numbers = pd.to_numeric(labels, errors="coerce").to_numpy(float)
    ends = [end for end in target if end is not None]
    has_two_numbers = len(ends) == 2 and all(isinstance(end, Real) for end in ends)
    is_interval = len(target) == 2 and (len(ends) == 1 or (has_two_numbers and ends[0] <= ends[1]))
    if not is_interval or (np.isnan(numbers) != labels.isna()).any() or not labels.count():
        raise ValueError(
            f"target is {brief(target)}. Give (low, high) for a y of numbers, with None for an "
            "open end; a label; or a set of labels."
        )
    if has_two_numbers:
        numbers = -np.abs(numbers - numbers.clip(*ends))
    return rankdata(-numbers if target[0] is None else numbers, nan_policy="omit")
