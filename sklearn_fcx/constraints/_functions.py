"""Rules that the user writes as an expression, or as a function of two frames."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.features import UNSEEN, same_cells
from .._expressions.evaluating import CONDITION, LEVEL, NUMBER
from .._expressions.lowering import Text
from .._expressions.parsing import parse
from .._expressions.per_row import PerRowReader
from .._messages import brief_error
from .._problem.facts import RuleFacts
from .._problem.lowering import Lowering
from .._problem.rows import RuleRows
from .._problem.rule import Rule
from .._tables.table import Table

_FRESH_INDEX = (
    "Their index counts candidates from 0, and is not the index of X. For values of each row's "
    "own, call explain(X, constraints=[Custom(function, data=values)]): the function then gets "
    "them as a third argument."
)


class FunctionRule(Rule):
    function: Any
    data: Any = None

    def _require_function(self) -> None:
        if self._is_text:
            parse(self.function)
        elif not callable(self.function):
            raise TypeError(
                f"{self!r} needs an expression as text, or a function such as "
                "lambda before, after: ..."
            )
        if self._is_text and self.data is not None:
            raise ValueError(f"{self!r} cannot read data from text. Give a function.")

    @property
    def _is_text(self) -> bool:
        return isinstance(self.function, str)

    def _kind(self, facts: RuleFacts) -> str:
        """The kind of result that the rule's expression must have."""
        return CONDITION

    def _declare(self, facts: RuleFacts) -> None:
        if self._is_text:
            facts.declare_text(self.function, self._kind(facts))

    def _resolved(self, facts: RuleFacts, per_row: PerRowReader) -> Rule:
        return self._with_data(per_row)

    def _with_data(self, per_row: PerRowReader) -> Self:
        if self.data is None:
            return self
        return self._with(data=per_row.table(self.data, f"The data of {self!r}"))

    def _call(self, table: Table, after: pd.DataFrame, sources: np.ndarray) -> pd.Series:
        arguments = [table.frame.take(sources).reset_index(drop=True), after]
        if self.data is not None:
            arguments.append(self.data.take(table.positions[sources]).reset_index(drop=True))
        try:
            result = self.function(*arguments)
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

    def _call_on(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> pd.Series:
        if self._is_text:
            evaluator = rows.facts.evaluator(self.function, rows.table, values, sources)
            return pd.Series(evaluator.result(self._kind(rows.facts)))
        return self._call(rows.table, rows.frame_of(values, sources), sources)

    def _refuse_positions(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> None:
        forwards = self._call_on(rows, values, sources).reset_index(drop=True)
        backwards = self._call_on(rows, values[::-1], sources[::-1])
        if not same_results(forwards, backwards.iloc[::-1].reset_index(drop=True)):
            raise ValueError(
                f"{self!r} gives other results when the candidates come in reverse order, so it "
                f"reads their index or position. {_FRESH_INDEX}"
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

    It becomes the result for the changed row, wherever that differs from the result for the
    row as it was. It is exempt from cost, change counts, :class:`Mutable`,
    rounding and the training range; :class:`Range` binds it. Several are recomputed in
    list order.

    Parameters
    ----------
    feature : str or int
        The column to recompute.
    function : str or callable
        An expression, in which ``income`` is the changed row's, ``before.income`` is the
        original's, and an action's name is its amount, or 0 if it is not taken. Or a function that
        takes two DataFrames, ``before`` and ``after``, and returns a value for each row.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Derived
    >>> Derived("burden", "debt / income")
    Derived('burden', 'debt / income')
    """

    _describes_table = True

    def __init__(self, feature: Any, function: str | Callable[..., Any]) -> None:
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
        facts.derived_in_order.append(column.index)
        facts.counts[column.index] = 0
        super()._declare(facts)
        if self._is_text:
            facts.add_definition(column.index, self.function, self)

    def _kind(self, facts: RuleFacts) -> str:
        return NUMBER if facts.column(self.feature).feature.is_number else LEVEL

    def _review(self, facts: RuleFacts) -> None:
        if self.feature in facts.immutable:
            raise ValueError(
                f"{self.feature!r} is both Derived and Immutable. Drop one of the two rules; to "
                "keep it fixed, freeze the features that it is derived from."
            )

    def _lower(self, lowering: Lowering) -> None:
        """It is a definition, and no condition."""

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        if not len(sources):
            return np.ones(0, bool)
        column = rows.facts.column(self.feature)
        j, feature = column.index, column.feature
        still_to_come = rows.facts.derived_in_order[rows.facts.derived_in_order.index(j) :]
        so_far = values.copy()
        so_far[:, still_to_come] = rows.origin[sources][:, still_to_come]
        now = self._result(rows, so_far, sources)
        differs = ~same_cells(now, self._unchanged_result(rows)[sources])
        is_a_value = np.isfinite(now) & (feature.is_number | (now != UNSEEN))
        if feature.decimal_places is not None:
            now = np.round(now, feature.decimal_places)
        expected = np.where(differs & is_a_value, now, rows.origin[sources, j])
        return (is_a_value | ~differs) & rows.is_close(values[:, j], expected, j)

    def _result(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return rows.cells_of(
            self._call_on(rows, values, sources), rows.facts.column(self.feature).index
        )

    def _unchanged_result(self, rows: RuleRows) -> np.ndarray:
        if id(self) not in rows.memo:
            each = np.arange(len(rows.table))
            if self._is_text:
                result = self._call_on(rows, rows.origin, each)
            else:
                result = self._call(rows.table, rows.table.frame.copy(), each)
            rows.memo[id(self)] = rows.cells_of(result, rows.facts.column(self.feature).index)
        return rows.memo[id(self)]

    def _refuse_fractions(self, rows: RuleRows, outcomes: np.ndarray) -> None:
        j = rows.facts.column(self.feature).index
        if rows.untouched_from.storage[j].kind != "f":
            for number in outcomes[outcomes[:, j] % 1 > 0, j][:1]:
                raise ValueError(
                    f"{self!r} returned {number}, but the column holds integers. "
                    "Round in the function, or make the column float."
                )


class _Condition(FunctionRule):
    """A rule whose expression or function says which candidates obey it."""

    def _lower(self, lowering: Lowering) -> None:
        if self._is_text:
            Text(self.function, lowering).require(self._is_knock_out)
        else:
            super()._lower(lowering)

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        if not len(sources):
            return np.ones(0, bool)
        if self._is_text:
            evaluator = rows.facts.evaluator(self.function, rows.table, values, sources)
            return evaluator.result(CONDITION)
        mask = self._call_on(rows, values, sources).infer_objects()
        if not pd.api.types.is_bool_dtype(mask):
            raise TypeError(f"{self!r} returned {mask.dtype} values. Return True or False.")
        return mask.to_numpy(bool, na_value=False)


class Custom(_Condition):
    """Any other condition. The solvers keep to text, and discard what fails a function.

    Like :class:`LessEqual`, text binds a row only once one of its columns changes, and a comparison
    with a missing cell does not break it. A function is asked about every change.


    Parameters
    ----------
    function : str or callable
        An expression, as in :class:`Derived`, that is true where the change is acceptable. Or a
        function that takes two DataFrames, ``before`` and ``after``, and returns a boolean for
        each row. Their index counts the candidates from 0, and is not that of ``X``; a function
        whose result depends on it raises.
    data : Series or DataFrame, default=None
        With a row for each row of ``X``, so only for one call. The function is then called as
        ``function(before, after, data)``, row for row.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Custom
    >>> Custom("savings <= 1.5 * before.savings")
    Custom('savings <= 1.5 * before.savings')
    """

    _per_row_arguments = ("data",)

    def __init__(self, function: str | Callable[..., Any], data: Any = None) -> None:
        self.function = function
        self.data = data
        self._require_function()

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        if not self._is_text:
            return super()._check(rows, values, sources)
        holds = rows.facts.evaluator(self.function, rows.table, values, sources).may_hold()
        return holds | ~rows.touched(values, sources, rows.facts.read_by(self.function))

    def _is_kept(self, rows: RuleRows) -> np.ndarray:
        return rows.facts.evaluator(self.function, rows.table).may_hold()


class Require(_Condition):
    """A knock-out rule of the decision itself, which every answer must meet.

    Unlike other rules, it forces a change: a row that fails it is not ``already_target``, whatever
    the model says.

    Parameters
    ----------
    condition : str or callable
        As in :class:`Custom`. The search can tell how near text is to holding, but not a function.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Require
    >>> Require("debt <= 0.4 * income").named("Affordability")
    Require('debt <= 0.4 * income').named('Affordability')
    """

    _is_knock_out = True

    def __init__(self, condition: str | Callable[..., Any]) -> None:
        self.condition = condition
        self.function = condition
        self._require_function()
