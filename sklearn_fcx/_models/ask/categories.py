"""Find the numeric columns that a model takes for categories, by asking it.

The model is shown values that the column does not have. With the regions 8, 20 and 32, these are
such as 9 and 31. A model of a quantity scores 9 almost as it scores 8, and not as it scores 31. A
model of codes sends 9 and 31 to one place, which is not that of 8; or else it refuses them.
"""

from __future__ import annotations

import contextlib
import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..._tables.dtypes import Reach
from ..._tables.forms import Form
from ..._tables.schema import Schema
from .adapters import adapt
from .asking import Model
from .outputs import ModelProfile

_N_ROWS = 200
_ROUNDING = 1e-6  # of the model's largest score
_REFUSED = (RuntimeError, ValueError)  # as `Model.call` reports it


def categorical_columns(model: Any, frame: pd.DataFrame, form: Form, target: Any) -> list[Any]:
    """The names of the numeric columns of `frame` that `model` takes for categories."""
    estimator = adapt(model, wants_number=isinstance(target, tuple | list))
    schema = Schema(tuple(frame.columns), tuple(frame.dtypes), features=())
    asked = Model(estimator, ModelProfile(form, "regression"), schema)
    rows = frame.iloc[np.random.default_rng(0).integers(len(frame), size=_N_ROWS)]
    probe = _Probe(asked, rows.reset_index(drop=True))
    # A function may well test `children == 2`. That matters only if a change can miss the codes.
    is_fitted = hasattr(model, "predict") or hasattr(model, "__self__")

    names = []
    with warnings.catch_warnings(action="ignore"):
        if not probe.takes_rows():  # asking it properly will say why
            return []
        for name, column in frame.select_dtypes("number").items():
            if probe.finds_codes(name, column.dropna().to_numpy(float), is_fitted):
                names.append(name)
    return names


class _Probe:
    """Puts values into one column of some training rows, and asks the model."""

    def __init__(self, model: Model, rows: pd.DataFrame) -> None:
        self._model = model
        self._rows = rows
        methods = ("predict_proba", "decision_function")
        self._method = next((m for m in methods if hasattr(model.estimator, m)), "predict")

    def takes_rows(self) -> bool:
        try:
            self._model.call(self._method, self._rows)
        except _REFUSED:
            return False
        return True

    def finds_codes(self, name: Any, cells: np.ndarray, even_without_gaps: bool) -> bool:
        seen = np.unique(cells)
        if len(seen) < 2 or not np.isfinite(seen).all():
            return False
        is_whole = not (seen % 1).any()
        if not is_whole and 2 * len(seen) > len(cells):
            return False

        step = 1.0 if is_whole else np.diff(seen).min() / 4
        inside, outside = _unseen_values(seen, step)
        if not len(inside) and not even_without_gaps:
            return False

        for tried in (np.vstack([inside, outside]), inside):
            with contextlib.suppress(*_REFUSED):
                if len(tried) > 1:
                    return self._sends_to_one_place(name, tried)
        # A model of a quantity may refuse what is out of range, but not what lies in between.
        between = inside[0, 0] if len(inside) else seen[0] + step / 4
        return self._refuses(name, between) and self._refuses(name, outside[0, 0])

    def _sends_to_one_place(self, name: Any, tried: np.ndarray) -> bool:
        rng = np.random.default_rng(0)
        at = rng.integers(len(tried), size=len(self._rows))
        first = tried[at]
        second = tried[(at + rng.integers(1, len(tried), len(at))) % len(tried)]
        unseen, other_unseen, seen = self._scores(name, [first[:, 0], second[:, 0], first[:, 1]])
        # The rows may lack a few codes that the model knows, so the places need not all be one.
        apart = np.abs(unseen - other_unseen).mean()
        jump = np.abs(unseen - seen).mean()
        return bool(jump > 4 * apart + _ROUNDING * np.abs(seen).max())

    def _refuses(self, name: Any, value: float) -> bool:
        try:
            self._scores(name, [np.full(len(self._rows), value)])
        except _REFUSED:
            return True
        return False

    def _scores(self, name: Any, columns: list[np.ndarray]) -> np.ndarray:
        """(n_columns, n_rows, n_scores): what the model says with each of these columns."""
        frame = pd.concat([self._rows] * len(columns), ignore_index=True)
        cells = pd.Series(np.concatenate(columns))
        frame[name] = cells.astype(_dtype_for(cells, frame[name].dtype))
        result = self._model.call(self._method, frame)
        if result.dtype.kind not in "fiub":
            result = pd.factorize(result.ravel())[0]
        scores = np.nan_to_num(result.astype(float))
        return scores.reshape(len(columns), len(self._rows), -1)


def _unseen_values(seen: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Values within the range of `seen`, and beyond it. Each line also has the nearest seen value.

    Those beyond go on at the column's own spacing, as a model of a quantity may need that.
    """
    beside = np.column_stack([np.r_[seen[:-1] + step, seen[1:] - step], np.r_[seen[:-1], seen[1:]]])
    beside = beside[np.unique(beside[:, 0], return_index=True)[1]]
    inside = beside[~np.isin(beside[:, 0], seen)]

    spacing = np.diff(seen).min()
    further = seen[-1] + spacing * np.arange(1, max(len(inside) // 2, 2) + 1)
    above = np.column_stack([further, np.full(len(further), seen[-1])])
    return inside, np.vstack([above, [seen[0] - spacing, seen[0]]])


def _dtype_for(cells: pd.Series, own: Any) -> Any:
    """The column's own dtype if it can hold these numbers, as a model may take no other."""
    is_whole = not (cells % 1).any()
    if Reach(cells.min(), cells.max(), is_whole).fits(own):
        return own
    return "int64" if is_whole else float
