"""Rules that the user writes as an expression, or as a function of two frames."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from .._expressions.lowering import Text
from .._expressions.parsing import parse
from .._expressions.per_row import PerRowReader
from .._expressions.tree import (
    CONDITION,
    Column,
    Comparison,
    Part,
    conjuncts,
    failing_if_missing,
)
from .._messages import brief_error
from .._problem.definitions import Definition, Stage, Way
from .._problem.facts import Declaration, RuleFacts
from .._problem.formulas import Called, Formula, Written, kind_for
from .._problem.lowering import Lowering
from .._problem.rows import RuleRows
from .._problem.rule import Rule
from .._problem.words import RuleWords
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

    @property
    def _calls_function(self) -> bool:  # type: ignore[override]
        return not self._is_text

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

    def _declare(self, facts: RuleFacts) -> Declaration:
        column = facts.column(self.feature, self)
        if column.feature.kind in ("group", "passive"):
            raise ValueError(
                f"{self!r} names a one-hot column, a date or an identifier. Derive a numeric or "
                "categorical column, once."
            )
        named = {column.index}
        formula: Formula = Called(self._call)
        if self._is_text:
            formula = facts.written(self.function, kind_for(column.feature))
            named |= formula.features
        definition = Definition(
            feature=column.index,
            stage=Stage.CONSEQUENCE,
            way=Way.RECOMPUTE,
            formula=formula,
            rule=self,
        )
        return Declaration(named=named, definitions=[definition])

    def _review(self, facts: RuleFacts) -> None:
        own = facts[facts.column(self.feature).index].definitions
        if sum(each.way is Way.RECOMPUTE for each in own) > 1:
            raise ValueError(f"{self!r} names a feature that is derived already. Derive it once.")
        if self.feature in facts.frozen:
            raise ValueError(
                f"{self.feature!r} is both Derived and Immutable. Drop one of the two rules; to "
                "keep it fixed, freeze the features that it is derived from."
            )

    def _meaning(self, words: RuleWords) -> str:
        return (
            f"{words.name(self.feature)} is recomputed as {words.of(self.function, self.feature)}"
        )

    def _lower(self, lowering: Lowering) -> None:
        if self._later(lowering.facts) is not None:
            super()._lower(lowering)

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> Any:
        """A function must not read its own effects, and only running it again can tell."""
        later = self._later(rows.facts)
        if later is None:
            return True
        j = later[0].feature
        recomputed = {each.feature for each in later if not each.is_effect}
        so_far = {k: cells for k, cells in enumerate(values.T) if k not in recomputed}
        cells, _ = later[0].played(rows.moment(sources, so_far), rows.origin[sources, j])
        return rows.is_close(values[:, j], cells, j)

    def _later(self, facts: RuleFacts) -> tuple[Definition, ...] | None:
        """The definitions from its own on, if it is a function and some effect comes after it."""
        if self._is_text:
            return None
        [own] = facts[facts.column(self.feature).index].definitions
        later = facts.definitions[facts.definitions.index(own) :]
        return later if any(each.is_effect for each in later) else None


class _Condition(FunctionRule):
    """A rule whose expression or function says which candidates obey it."""

    def _declare(self, facts: RuleFacts) -> Declaration:
        return Declaration(named=self._written(facts).features if self._is_text else ())

    def _written(self, facts: RuleFacts) -> Written:
        return facts.written(self.function, CONDITION)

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
    with a missing cell does not break it. But text that names an action always binds. And where it
    cannot be worked out, it bars the steps that it names: its actions, and any change of a column
    that it compares with ``before``. A function is asked about every change.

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
        read, steps, always_binds = self._scope(rows.facts)
        evaluator = rows.facts.evaluator(self.function, rows.table, values, sources)
        holds = evaluator.may_be(True)
        if steps:
            holds &= ~(rows.touched(values, sources, steps) & evaluator.may_be(False))
        return holds if always_binds else holds | ~rows.touched(values, sources, read)

    def _lower(self, lowering: Lowering) -> None:
        if not self._is_text:
            return super()._lower(lowering)
        read, steps, always_binds = self._scope(lowering.facts)
        text = lowering.text(self.function)
        once = None if always_binds else lowering.touched(read)
        for part in conjuncts(text.tree):
            holds = text.may_be(True, part)
            if steps and text.unknowns_in(part):
                holds &= ~(lowering.touched(steps) & text.may_be(False, part))
            lowering.require(holds, once, always_binds=always_binds, **_sides(text, part))
        return None

    def _scope(self, facts: RuleFacts) -> tuple[list[int], list[int], bool]:
        """What the text reads, the steps among those, and whether one of them is an action."""
        written = self._written(facts)
        actions = written.reads - written.expression.features
        compared = written.expression.features & written.expression.features_before
        return sorted(written.reads), sorted(actions | compared), bool(actions)

    def _is_kept(self, rows: RuleRows) -> np.ndarray:
        return rows.facts.evaluator(self.function, rows.table).may_be(True)

    @property
    def _is_relation(self) -> bool:  # type: ignore[override]
        return self._is_text

    def _meaning(self, words: RuleWords) -> str:
        is_about_columns = self._is_text and not self._scope(words.facts)[2]
        subject = "A change of these columns" if is_about_columns else "A change"
        return f"{subject} is offered only if {self._statement(words)}"

    def _statement(self, words: RuleWords) -> str:
        return words.of(self.function)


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

    def _lower(self, lowering: Lowering) -> None:
        if not self._is_text:
            return super()._lower(lowering)
        text = lowering.text(self.function)
        for part in conjuncts(text.tree):
            holds = text.condition(part)
            lowering.require(holds, is_knock_out=True, always_binds=True, **_sides(text, part))
        return None

    def _failing_if_missing(self, facts: RuleFacts) -> list[Column]:
        return failing_if_missing(self._written(facts).expression.tree) if self._is_text else []

    def _meaning(self, words: RuleWords) -> str:
        meaning = f"Whatever the model says, nobody is accepted unless {words.of(self.condition)}"
        if not (columns := self._failing_if_missing(words.facts)):
            return meaning
        names = words.names((column.name for column in columns), "or")
        has_codes = any(words.facts[column.j].codes for column in columns)
        unknown = "missing or a code" if has_codes else "missing"
        return f"{meaning}. Where {names} is {unknown}, a comparison with it fails"


def _sides(text: Text, part: Part) -> dict[str, Any]:
    """The two sides of a comparison tell a search how near it is to holding."""
    if not isinstance(part, Comparison) or part.sign == "!=":
        return {}
    return {"sides": text.sides(part), "is_equality": part.sign == "=="}
