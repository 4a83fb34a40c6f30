"""A budget that several changes share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._core.nodes import any_of
from .._expressions.per_row import PerRowReader, is_per_row
from .._messages import brief
from .._problem.cell_limits import LimitsBuilder
from .._problem.columns import RuleColumn
from .._problem.facts import Declaration, RuleFacts
from .._problem.lowering import Lowering
from .._problem.relaxations import NUDGE, Dial, Relaxation, size_of, spent
from .._problem.rows import RuleRows
from .._problem.rule import Rule, is_number, lifted
from .._problem.words import RuleWords
from .._tables.table import Table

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

    def _declare(self, facts: RuleFacts) -> Declaration:
        for column, _ in self._terms(facts):
            column.require_order(self)
            column.require_changeable(self)
        return Declaration(named=[facts.column(name).index for name in self.weights])

    def _meaning(self, words: RuleWords) -> str:
        total = words.weighted_changes(self.weights)
        return f"{total[0].upper()}{total[1:]} is at most {words.of(self.limit)}"

    def _relaxations(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        terms = self._terms(facts)
        sizes = [abs(weight) * size_of(c, facts, per_row.rows.origin) for c, weight in terms]
        dial = Dial(
            rule_at=lambda limit: self._with(limit=limit),
            used_by=lambda story: spent(terms, story.final, story.origin),
            now=per_row.numbers(self.limit, "limit"),
            nudge=NUDGE * sum(sizes),
            what="the limit",
            given=self.limit,
        )
        yield Relaxation(None, lifted, dial)

    def _resolved(self, facts: RuleFacts, per_row: PerRowReader) -> Rule:
        if not is_per_row(self.limit):
            return self._with(limit=float(self.limit))
        return self._with(limit=per_row.numbers(self.limit, f"The limit of {self!r}"))

    def _narrow(self, limits: LimitsBuilder) -> None:
        """Each column may spend the limit, and whatever the others could give back."""
        terms = self._terms(limits.facts)
        for column, _ in terms:
            limits.freeze(column, np.isnan(limits.facts.quantities(column, limits.origin)))
        refunds = [-np.min(weight * limits.room(column), axis=0) for column, weight in terms]
        for place, (column, weight) in enumerate(terms):
            others = sum(refunds[:place] + refunds[place + 1 :])
            most = np.maximum(limits.table.of_rows(self.limit) + others, 0) / abs(weight)
            if weight > 0:
                limits.limit_change(column, up=most)
            else:
                limits.limit_change(column, down=most)

    def _slack(self, facts: RuleFacts, table: Table) -> np.ndarray:
        """By row, how far rounding error may take the sum past the limit."""
        size = np.abs(np.nan_to_num(table.of_rows(self.limit), posinf=0)) + np.zeros(len(table))
        for column, weight in self._terms(facts):
            size += np.abs(np.nan_to_num(weight * column.read(table.origin)))
        return _SLACK * size

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        spending = np.zeros((len(self._terms(rows.facts)), len(values)))
        for line, (column, weight) in zip(spending, self._terms(rows.facts), strict=True):
            line[:] = np.nan_to_num(
                weight * (column.read(values) - column.read(rows.origin)[sources])
            )
        allowance = rows.table.of_rows(self.limit) + self._slack(rows.facts, rows.table)
        return (spending.sum(0) <= allowance[sources]) | ~spending.any(0)

    def _lower(self, lowering: Lowering) -> None:
        facts, table, graph = lowering.facts, lowering.table, lowering.graph
        total = graph.node(0)
        moves = []
        for column, weight in self._terms(facts):
            before, after = lowering.read(column, is_before=True), lowering.read(column)
            is_unknown = np.isnan(facts.quantities(column, table.origin))
            total += ((after - before) * weight).unless(is_unknown, 0)
            moves.append(after.differs_from(before))
        limit = graph.node(table.of_rows(self.limit))
        allowance = graph.node(table.of_rows(self.limit) + self._slack(facts, table))
        sides = total, allowance.weighing(limit.weights)
        lowering.require(total <= allowance, any_of(graph, moves), sides=sides, scales_back=True)
