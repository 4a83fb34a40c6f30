"""Rules between features. A row that breaks one is held to it only once its columns change."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from .._core.features import changed_cells
from .._core.relations import Relation
from .._messages import brief
from ._cell_limits import LimitsBuilder
from ._columns import Drawn, RuleColumn
from ._facts import RuleFacts
from ._rows import RuleRows
from ._rule import Rule, check_amount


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
        # The slack keeps 0.1 + 0.2 from excluding 0.3.
        enough = before + float(self.by or 0) * (1 - 1e-12)
        return np.maximum(enough, np.nextafter(before, np.inf))

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        cause, effect = self._columns(rows.facts)
        rose = cause.read(values) > cause.read(rows.origin)[sources]
        return ~rose | (effect.read(values) >= self._least_effect(rows)[sources])

    def _repair(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> None:
        """Raise the effect or, where it cannot rise, undo the cause."""
        cause, effect = self._columns(rows.facts)
        at = np.flatnonzero(~self._check(rows, values, sources))
        raised = rows.move(values, sources, at, effect, self._least_effect(rows)[sources[at]], 1)
        if not rows.facts.derived[effect.index]:
            rows.revert(values, sources, at[~raised], [cause.index])

    def _relations(self, rows: RuleRows) -> list[Relation]:
        cause, effect = self._columns(rows.facts)
        least_rise = np.nan_to_num(self._least_effect(rows) - effect.read(rows.origin), nan=1.0)
        # However small, a rise must not be lost in a solver's tolerance.
        least_rise = np.maximum(least_rise, 1e-5 * rows.limits.grid.step[effect.index])
        return [Relation((effect.term(-1),), -least_rise, trigger=cause.term(1))]

    def _penalty(self, facts: RuleFacts, drawn: Drawn) -> Any:
        cause, effect = self._columns(facts)
        rise = drawn.after(cause) - drawn.before(cause)
        rose = (rise / float(facts.exact_step(cause.index))).clamp(0, 1)
        needed = max(float(self.by or 0), float(facts.exact_step(effect.index)))
        shortfall = needed * rose - (drawn.after(effect) - drawn.before(effect))
        return shortfall.clamp(min=0) * (rose > 0) / drawn.unit(effect)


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

    def _repair(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> None:
        """The other feature gives way to the one that moved; where it cannot, the mover stops."""
        a, b = self._columns(rows.facts)

        def lower_a(at: np.ndarray) -> np.ndarray:
            return at[~rows.move(values, sources, at, a, b.read(values[at]), -1)]

        def raise_b(at: np.ndarray) -> np.ndarray:
            return at[~rows.move(values, sources, at, b, a.read(values[at]), 1)]

        broken = np.flatnonzero(~self._check(rows, values, sources))
        b_fell = b.read(values[broken]) < b.read(rows.origin)[sources[broken]]
        still_broken = np.concatenate([broken[~b_fell], lower_a(broken[b_fell])])
        lower_a(raise_b(still_broken))

    def _relations(self, rows: RuleRows) -> list[Relation]:
        a, b = self._columns(rows.facts)
        gap = self._gap(rows, rows.origin)
        allowance = np.where(np.isnan(gap), np.inf, gap + 1e-9 * rows.limits.grid.step[a.index])
        return [Relation((a.term(1), b.term(-1)), allowance)]

    def _penalty(self, facts: RuleFacts, drawn: Drawn) -> Any:
        a, b = self._columns(facts)
        excess_before = (drawn.before(a) - drawn.before(b)).clamp(min=0)
        excess_after = drawn.after(a) - drawn.after(b)
        return (excess_after - excess_before).clamp(min=0) / drawn.unit(a)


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

    def _declare(self, facts: RuleFacts) -> None:
        facts.max_changes = min(facts.max_changes, self.n)

    def _is_in_facts(self, facts: RuleFacts) -> bool:
        return True

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        own, actions = np.hsplit(values, [rows.origin.shape[1]])  # a plan has further columns
        n_own = changed_cells(own, rows.origin[sources]) @ rows.facts.counts
        return np.asarray(n_own + (actions > 0).sum(1) <= self.n)

    def _repair(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> None:
        """Keep the largest changes, which most likely carry the decision."""
        at = np.flatnonzero(~self._check(rows, values, sources))
        origin = rows.origin[sources[at]]
        scales = [f.scale if f.is_number else np.nan for f in rows.facts.schema.features]
        size = np.nan_to_num(np.abs(values[at] - origin) / scales, nan=1.0)
        largest_first = np.argsort(-size, axis=1, kind="stable")

        counts = changed_cells(values[at], origin) * rows.facts.counts
        running_count = np.take_along_axis(counts, largest_first, 1).cumsum(1)
        too_many = np.empty(counts.shape, bool)
        np.put_along_axis(too_many, largest_first, running_count > self.n, 1)
        values[at] = np.where(too_many, origin, values[at])
