"""Rules between features. A row that breaks one is held to it only once its columns change."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from .._core.features import changed_cells
from .._expressions.per_row import PerRowReader
from .._messages import brief
from .._problem.cell_limits import LimitsBuilder
from .._problem.columns import RuleColumn
from .._problem.facts import Declaration, RuleFacts
from .._problem.lowering import Lowering
from .._problem.relaxations import Dial, Relaxation
from .._problem.rows import RuleRows
from .._problem.rule import Rule, check_amount, lifted
from .._problem.story import Story
from .._problem.words import RuleWords
from ._when import When

_SLACK = 1 - 1e-12  # it keeps 0.1 + 0.2 from excluding 0.3


class _Pair(Rule):
    """A rule that compares two ordered columns."""

    _is_relation = True

    def _columns(self, facts: RuleFacts) -> tuple[RuleColumn, RuleColumn]:
        raise NotImplementedError

    def _declare(self, facts: RuleFacts) -> Declaration:
        first, second = self._columns(facts)
        if first.name == second.name:
            raise ValueError(f"{self!r} names one feature twice. Name two features.")
        for column in (first, second):
            column.require_order(self)
            column.require_changeable(self)
        return Declaration(named=[first.index, second.index])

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

    def _meaning(self, words: RuleWords) -> str:
        by = "" if self.by is None else f", by at least {words.of(self.by)}"
        return f"If {words.name(self.cause)} rises, {words.name(self.effect)} rises too{by}"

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

    def _meaning(self, words: RuleWords) -> str:
        return f"If either changes, {self._statement(words)}"

    def _statement(self, words: RuleWords) -> str:
        return f"{words.name(self.a)} is at most {words.name(self.b)}"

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
        n_own = changed_cells(own, rows.origin[sources]) @ rows.facts.each("count")
        return np.asarray(n_own + (actions > 0).sum(1) <= self.n)

    def _meaning(self, words: RuleWords) -> str:
        steps = "1 change or action is" if self.n == 1 else f"{self.n} changes or actions are"
        return f"At most {steps} asked of one person"

    def _relaxations(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        def rule_at(limit: np.ndarray) -> Rule:
            """`MaxChanges` takes no per-row value, so each number gets a `When`."""
            counts = np.floor(limit)
            return When(True, *(When(counts == n, MaxChanges(int(n))) for n in np.unique(counts)))

        def used_by(story: Story) -> np.ndarray:
            n_own = changed_cells(story.own, story.origin) @ facts.each("count")
            return np.asarray(n_own + (story.amounts > 0).sum(1))

        now = np.full(len(per_row.rows), float(self.n))
        yield Relaxation(
            None, lifted, Dial(rule_at, used_by, now, 0.5, "the number of steps", self.n)
        )
