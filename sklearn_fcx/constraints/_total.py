"""A budget that several changes share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.relations import Relation
from .._messages import brief
from .._tables.per_row import PerRowReader, is_per_row
from ._cell_limits import LimitsBuilder
from ._columns import Drawn, RuleColumn
from ._facts import RuleFacts
from ._rows import RuleRows
from ._rule import Rule, is_number

_SLACK = 1e-12  # relative to the values summed; it keeps 0.1 + 0.2 from passing 0.3


class MaxTotal(Rule):
    """The sum of ``weight * (after - before)`` is at most ``limit``.

    A missing value in one of the columns stays missing, since its change cannot be measured.

    Parameters
    ----------
    weights : dict
        By numeric column, or by ordinal column, which counts in tiers.
    limit : float or per-row value
        The budget.

    Examples
    --------
    Two debts are paid off out of savings:

    >>> from sklearn_fcx.constraints import MaxTotal
    >>> MaxTotal({"card": -1, "loan": -1}, "savings")
    MaxTotal({'card': -1, 'loan': -1}, 'savings')
    """

    _per_row_arguments = ("limit",)
    _narrows_last = True

    def __init__(self, weights: Mapping[Any, float], limit: Any) -> None:
        self.weights = dict(weights.items()) if hasattr(weights, "items") else weights
        self.limit = limit
        is_dict = isinstance(self.weights, dict) and self.weights
        if not is_dict or not all(is_number(w) and abs(w) < np.inf for w in self.weights.values()):
            raise ValueError(f"{self!r} needs a dict of finite weights, such as {{'card': -1}}.")
        if not is_per_row(limit) and not is_number(limit):
            raise ValueError(f"{self!r} received limit={brief(limit)}. Give a number, or inf.")

    def _terms(self, facts: RuleFacts) -> list[tuple[RuleColumn, float]]:
        columns = [facts.column(name, self) for name in self.weights]
        weights = map(float, self.weights.values())
        return [(column, weight) for column, weight in zip(columns, weights, strict=True) if weight]

    def _declare(self, facts: RuleFacts) -> None:
        for column, _ in self._terms(facts):
            column.require_order(self)
            column.require_changeable(self)

    def _resolved(self, facts: RuleFacts, per_row: PerRowReader) -> Rule:
        limit = per_row.numbers(self.limit, f"The limit of {self!r}")
        return self._with(limit=limit, _is_constant=not is_per_row(self.limit))

    def _narrow(self, limits: LimitsBuilder) -> None:
        """Each column may spend the limit, and whatever the others could give back."""
        terms = self._terms(limits.facts)
        for column, _ in terms:
            limits.freeze(column, np.isnan(column.read(limits.origin)))
        refunds = [-np.min(weight * limits.room(column), axis=0) for column, weight in terms]
        for place, (column, weight) in enumerate(terms):
            others = sum(refunds[:place] + refunds[place + 1 :])
            most = np.maximum(limits.table.of_rows(self.limit) + others, 0) / abs(weight)
            if weight > 0:
                limits.limit_change(column, up=most)
            else:
                limits.limit_change(column, down=most)

    def _allowance(self, rows: RuleRows) -> np.ndarray:
        """Each row's limit, with room for rounding error."""
        limit = rows.table.of_rows(self.limit)
        sizes = [np.abs(w * column.read(rows.origin)) for column, w in self._terms(rows.facts)]
        return limit + _SLACK * np.nan_to_num(np.nansum([*sizes, np.abs(limit)], 0), posinf=0)

    def _spending(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """(n_terms, n_candidates): what each column's change takes from the limit."""
        spending = np.zeros((len(self._terms(rows.facts)), len(values)))
        for line, (column, weight) in zip(spending, self._terms(rows.facts), strict=True):
            line[:] = weight * (column.read(values) - column.read(rows.origin)[sources])
        return np.nan_to_num(spending)

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        spending = self._spending(rows, values, sources)
        return (spending.sum(0) <= self._allowance(rows)[sources]) | ~spending.any(0)

    def _repair(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> None:
        """Scale back the numbers that spend. If that cannot be enough, undo the levels too."""
        terms = self._terms(rows.facts)
        at = np.flatnonzero(~self._check(rows, values, sources))
        spending = self._spending(rows, values[at], sources[at])
        excess = spending.sum(0) - rows.table.of_rows(self.limit)[sources[at]]
        is_number = [column.feature.is_number for column, _ in terms]
        scalable = spending[is_number].clip(min=0).sum(0)
        kept = 1 - excess / np.maximum(scalable, 1e-300 + excess)

        for (column, weight), spent in zip(terms, spending, strict=True):
            j = column.index
            if not column.feature.is_number:
                rows.revert(values, sources, at[(spent > 0) & (excess > scalable)], [j])
                continue
            spenders = at[spent > 0]
            origin = rows.origin[sources[spenders], j]
            wanted = origin + kept[spent > 0] * (values[spenders, j] - origin)
            values[spenders, j] = rows.stop_short(wanted, sources[spenders], j, np.sign(weight))

    def _relations(self, rows: RuleRows) -> list[Relation]:
        terms = tuple(column.term(weight) for column, weight in self._terms(rows.facts))
        return [Relation(terms, self._allowance(rows))]

    def _penalty(self, facts: RuleFacts, drawn: Drawn) -> Any:
        # A limit that differs by row reaches training through the bounds alone.
        terms = self._terms(facts)
        if not terms or not getattr(self, "_is_constant", False) or np.isinf(self.limit[0]):
            return 0
        total: Any = sum(w * (drawn.after(column) - drawn.before(column)) for column, w in terms)
        unit = max(abs(weight) * drawn.unit(column) for column, weight in terms)
        return (total - max(self.limit[0], 0)).clamp(min=0) / unit
