"""Rules that the user writes as functions of two frames."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import UNSEEN, changed_cells
from .._messages import brief_error
from .._tables.table import Table, read_levels
from ._facts import RuleFacts
from ._rows import RuleRows
from ._rule import Rule

_FRESH_INDEX = "Their index counts candidates from 0, and is not the index of X."


class FunctionRule(Rule):
    function: Callable[..., Any]

    def _require_function(self) -> None:
        if not callable(self.function):
            raise TypeError(f"{self!r} needs a function, such as lambda before, after: ...")

    def _call(self, table: Table, values: np.ndarray, sources: np.ndarray) -> pd.Series:
        before = table.build(table.origin[sources], sources)
        after = table.build(values, sources)
        try:
            result = self.function(before, after)
        except Exception as error:
            raise RuntimeError(
                f"{self!r} raised {brief_error(error)}\nIts function receives two DataFrames, "
                f"before and after, with a row for each candidate. {_FRESH_INDEX}"
            ) from error
        if np.shape(result) != (len(sources),):
            raise ValueError(
                f"{self!r} returned the shape {np.shape(result)} for {len(sources)} rows. "
                "Return one value for each row."
            )
        return pd.Series(result)

    def _refuse_positions(self, table: Table, values: np.ndarray, sources: np.ndarray) -> None:
        """Raise if a candidate's result depends on where it stands among the others."""
        forwards = self._call(table, values, sources).reset_index(drop=True)
        backwards = self._call(table, values[::-1], sources[::-1]).iloc[::-1].reset_index(drop=True)
        if not same_results(forwards, backwards):
            raise ValueError(
                f"{self!r} gives other results when the candidates come in reverse order, so it "
                f"reads their index or position. {_FRESH_INDEX} Compute each result from that "
                "candidate's own cells."
            )


def same_results(first: pd.Series, second: pd.Series) -> bool:
    """Whether two runs of a function agree, but for the last bits of a number."""
    known = first.notna()
    if not known.equals(second.notna()):
        return False
    first = first[known].infer_objects()
    second = second[known].infer_objects()
    if first.dtype.kind in "iuf" and second.dtype.kind in "iuf":
        return bool(np.allclose(first, second, 1e-6, 0))
    return first.tolist() == second.tolist()


class Derived(FunctionRule):
    """A feature that follows from others, and is recomputed when they change.

    It becomes ``function(before, after)`` wherever that differs from
    ``function(before, before)``. It is exempt from cost, change counts, :class:`Mutable`,
    rounding and the training range; :class:`Range` binds it. Several are recomputed in
    list order.

    Parameters
    ----------
    feature : str or int
        The column to recompute.
    function : callable
        Takes two DataFrames, ``before`` and ``after``, and returns a value for each row.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Derived
    >>> Derived("burden", lambda before, after: after["debt"] / after["income"])
    Derived('burden', <lambda>)
    """

    def __init__(self, feature: Any, function: Callable[..., Any]) -> None:
        self.feature = feature
        self.function = function
        self._require_function()

    def _declare(self, facts: RuleFacts) -> None:
        column = facts.column(self.feature, self)
        if column.feature.kind in ("group", "passive") or facts.derived[column.index]:
            raise ValueError(
                f"{self!r} names a one-hot column, a date, an identifier, or a feature that is "
                "derived already. Derive a numeric or categorical column, once."
            )
        facts.derived[column.index] = True
        facts.counts[column.index] = 0

    def _review(self, facts: RuleFacts) -> None:
        if self.feature in facts.immutable:
            raise ValueError(
                f"{self.feature!r} is both Derived and Immutable. Drop one of the two rules; to "
                "keep it fixed, freeze the features that it is derived from."
            )

    def _recompute(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Set the feature in place, and say where the result is a value that it may hold."""
        j = rows.facts.column(self.feature).index
        distinct, source_of = np.unique(sources, return_inverse=True)
        was = self._result(rows, rows.origin[distinct], distinct)[source_of]
        now = self._result(rows, values, sources)
        differs = changed_cells(now, was) | (np.isnan(now) & ~np.isnan(was))
        usable = np.isfinite(now) & (rows.limits.is_number[j] | (now != UNSEEN))

        cells = rows.origin[sources, j]
        cells[differs & usable] = self._stored(rows, now[differs & usable])
        inside = rows.inside(cells, sources, j)
        # Frames are still built from rejected candidates, so they keep a storable value.
        values[:, j] = np.where(inside, cells, rows.origin[sources, j])
        return inside & (usable | ~differs)

    def _result(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        feature = rows.facts.column(self.feature, self).feature
        result = self._call(rows.table, values, sources)
        if feature.is_number:
            return result.to_numpy(float, na_value=np.nan)
        codes = read_levels(feature, result)
        return np.where(codes >= sum(feature.seen), UNSEEN, codes)

    def _stored(self, rows: RuleRows, numbers: np.ndarray) -> np.ndarray:
        feature = rows.facts.column(self.feature, self).feature
        if not feature.is_number:
            return numbers
        j = rows.facts.column(self.feature, self).index
        if feature.decimal_places is not None:
            return np.round(numbers, feature.decimal_places)
        if rows.table.storage[j].kind == "f":
            return rows.limits.grid.stored(numbers, np.array(j))
        if (fractional := np.abs(numbers - np.rint(numbers)) > 1e-9).any():
            raise ValueError(
                f"{self!r} returned {numbers[fractional][0]}, but the column holds integers. "
                "Round in the function, or make the column float."
            )
        return np.rint(numbers)


class Custom(FunctionRule):
    """Any other condition. Candidates that fail it are discarded, not repaired.

    Parameters
    ----------
    function : callable
        Takes two DataFrames, ``before`` and ``after``, and returns a boolean for each row:
        true where the change is acceptable. Their index counts the candidates from 0, and is
        not that of ``X``; a function whose result depends on it raises.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Custom
    >>> Custom(lambda before, after: after["savings"] <= 1.5 * before["savings"])
    Custom(<lambda>)
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._require_function()

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        mask = self._call(rows.table, values, sources).infer_objects()
        if not pd.api.types.is_bool_dtype(mask):
            raise TypeError(f"{self!r} returned {mask.dtype} values. Return True or False.")
        return mask.to_numpy(bool, na_value=False)
