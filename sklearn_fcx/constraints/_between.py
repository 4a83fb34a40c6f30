"""Rules between features. A row that breaks one is held to it only once its columns change."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from .._core.features import changed_cells
from .._messages import brief
from .._problem.cell_limits import LimitsBuilder
from .._problem.columns import RuleColumn
from .._problem.facts import RuleFacts
from .._problem.lowering import Lowering
from .._problem.rows import RuleRows
from .._problem.rule import Rule, check_amount

_SLACK = 1 - 1e-12  # it keeps 0.1 + 0.2 from excluding 0.3


class _Pair(Rule):
    """A rule that compares two ordered columns."""

    def _columns(self, facts: RuleFacts) -> tuple[RuleColumn, RuleColumn]:
        raise NotImplementedError

    def _declare(self, facts: RuleFacts) -> None:
        first, second = self._columns(facts)
        if first.name == second.name:
            raise ValueError(f"{self!r} names one feature twice. Name two features.")
        for column in (first, second):
            column.require_order(self)
            column.require_changeable(self)

    def _narrow(self, limits: LimitsBuilder) -> None:
        for column in self._columns(limits.facts):
            limits.freeze_unranked(column)


class IncreaseImplies(_Pair):
    """If ``cause`` rises, ``effect`` rises too. This is FCX's binary rule.

    Parameters
    ----------
    cause, effect : str or int
        Numeric or ordinal columns.
    by : float, default=None
        The least rise of ``effect``. With ``None``, any rise will do.

    Examples
    --------
    >>> from sklearn_fcx.constraints import IncreaseImplies
    >>> IncreaseImplies("education", "age", by=2)
    IncreaseImplies('education', 'age', by=2)
    """

    def __init__(self, cause: Any, effect: Any, by: float | None = None) -> None:
        self.cause = cause
        self.effect = effect
        self.by = by
        if by is not None:
            check_amount(self, "by", by, zero_allowed=True)

    def _columns(self, facts: RuleFacts) -> tuple[RuleColumn, RuleColumn]:
        return facts.column(self.cause, self), facts.column(self.effect, self)

    def _least_effect(self, rows: RuleRows) -> np.ndarray:
        """For each row, what the effect must reach if the cause rises."""
        before = rows.facts.column(self.effect).read(rows.origin)
        enough = before + float(self.by or 0) * _SLACK
        return np.maximum(enough, np.nextafter(before, np.inf))

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        cause, effect = self._columns(rows.facts)
        rose = cause.read(values) > cause.read(rows.origin)[sources]
        return ~rose | (effect.read(values) >= self._least_effect(rows)[sources])

    def _lower(self, lowering: Lowering) -> None:
        cause, effect = self._columns(lowering.facts)
        rose = lowering.read(cause) > lowering.read(cause, is_before=True)
        before, after = lowering.read(effect, is_before=True), lowering.read(effect)
        enough = before + float(self.by or 0) * _SLACK
        holds = ~rose | ((after > before) & (after >= enough))
        lowering.require(holds, sides=(enough, after), rise=cause.term)


class LessEqual(_Pair):
    """``a`` is at most ``b``. A missing value or a code satisfies the rule.

    Parameters
    ----------
    a, b : str or int
        Numeric columns, or ordinal ones, which are compared by tier.

    Examples
    --------
    >>> from sklearn_fcx.constraints import LessEqual
    >>> LessEqual("balance", "credit_limit")
    LessEqual('balance', 'credit_limit')
    """

    def __init__(self, a: Any, b: Any) -> None:
        self.a = a
        self.b = b

    def _columns(self, facts: RuleFacts) -> tuple[RuleColumn, RuleColumn]:
        return facts.column(self.a, self), facts.column(self.b, self)

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        features = [column.index for column in self._columns(rows.facts)]
        return ~((self._gap(rows, values) < 0) & rows.touched(values, sources, features))

    def _gap(self, rows: RuleRows, values: np.ndarray) -> np.ndarray:
        """`b - a` for each candidate; NaN where either is missing or a code."""
        a, b = self._columns(rows.facts)
        return rows.facts.quantities(b, values) - rows.facts.quantities(a, values)

    def _is_kept(self, rows: RuleRows) -> np.ndarray:
        return ~(self._gap(rows, rows.origin) < 0)

    def _lower(self, lowering: Lowering) -> None:
        columns = self._columns(lowering.facts)
        a, b = map(lowering.read, columns)
        lowering.require(~(a > b), lowering.touched(each.index for each in columns), sides=(a, b))


class MaxChanges(Rule):
    """At most ``n`` features change, or actions are taken. What only follows does not count.

    Parameters
    ----------
    n : int
        Zero or more.

    Examples
    --------
    >>> from sklearn_fcx.constraints import MaxChanges
    >>> MaxChanges(2)
    MaxChanges(2)
    """

    _concerns_actions = True

    def __init__(self, n: int) -> None:
        self.n = n
        if not isinstance(n, Integral) or n < 0:
            raise ValueError(f"{self!r} received n={brief(n)}. Give a whole number, zero or more.")

    def _lower(self, lowering: Lowering) -> None:
        applies = True if lowering.rows is None else lowering.rows
        lowering.max_changes = np.fmin(lowering.max_changes, np.where(applies, self.n, np.inf))

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        own, actions = np.hsplit(values, [rows.origin.shape[1]])  # a plan has further columns
        n_own = changed_cells(own, rows.origin[sources]) @ rows.facts.counts
        return np.asarray(n_own + (actions > 0).sum(1) <= self.n)
