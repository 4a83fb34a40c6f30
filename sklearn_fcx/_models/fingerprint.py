"""A short text that differs if a model does."""

from __future__ import annotations

import hashlib
import warnings

import numpy as np
import pandas as pd

from .._tables.made_up import made_up_rows
from .ask.asking import Model

_N_ROWS = 500
_DECIMALS = 6  # a model's last bits can vary with its threads


def fingerprint(model: Model, rows: pd.DataFrame) -> str | None:
    """A hash of the model's scores for made-up rows or, if it refuses those, for these real ones.

    A hash of its pickle would change whenever it is stored and read again.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            scores = model.scores(made_up_rows(model.schema, rows, _N_ROWS).frame)
    except (RuntimeError, ValueError):
        if not len(rows):
            return None
        scores = model.scores(rows)
    numbers = np.r_[scores.ravel() / model.profile.unit, model.profile.cutoff]
    return combined([str((numbers.round(_DECIMALS) + 0.0).tolist())])


def combined(texts: list[str | None]) -> str | None:
    return None if None in texts else hashlib.sha256(repr(texts).encode()).hexdigest()[:16]
