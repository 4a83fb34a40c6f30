"""Rules that hold for some rows only."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._expressions.parsing import parse
from .._expressions.per_row import PerRowReader, is_per_row
from .._messages import brief
from .._problem.cell_limits import LimitsBuilder
from .._problem.facts import Declaration, RuleFacts
from .._problem.lowering import Lowering
from .._problem.relaxations import Relaxation
from .._problem.rows import RuleRows
from .._problem.rule import Rule
from .._problem.words import RuleWords


class When(Rule):
    """These rules hold only for the rows where ``condition`` is true.

    Parameters
    ----------
    condition : per-row value
        Of the row as it is, not as it is changed.
    *rules : rules
        Any but :class:`OneHot`, :class:`Derived` and :class:`Follows`.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Immutable, When
    >>> When("age >= 60", Immutable("education"))
    When('age >= 60', Immutable('education'))
    """

    _per_row_arguments = ("condition",)

    def __init__(self, condition: Any, *rules: Any) -> None:
        self.condition = condition
        lists = [entry if isinstance(entry, list | tuple) else [entry] for entry in rules]
        self.rules = tuple(rule for entry in lists for rule in entry)
        if not is_per_row(condition) and not isinstance(condition, bool | np.bool_):
            raise TypeError(
                f"When received the condition {brief(condition)}. Give text such as 'age >= 60', "
                "or a function of the rows."
            )
        if isinstance(condition, str):
            parse(condition)
        for rule in self.rules:
            if not isinstance(rule, Rule):
                raise TypeError(f"When received {brief(rule)}. Give rules after the condition.")
            if rule._describes_table:
                raise ValueError(
                    f"When cannot hold {rule!r}, which describes the table and so holds for every "
                    "row. Give that rule on its own."
                )

    def _refuse_columns(self) -> None:
        super()._refuse_columns()
        for rule in self.rules:
            rule._refuse_columns()

    def _mapped(self, change: Callable[[Rule], Rule]) -> Rule:
        return self._with(rules=tuple(rule._mapped(change) for rule in self.rules))

    def _columns_apart(self) -> list[Collection[Any]]:
        return [names for rule in self.rules for names in rule._columns_apart()]

    def _parts(self) -> list[Rule]:
        parts = [part for rule in self.rules for part in rule._parts()]
        return [_Conditional(self.condition, part, self._name) for part in parts]

    def _meaning(self, words: RuleWords) -> str:
        return ". ".join(part._meaning(words) for part in self._parts())

    def _relaxations(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        for place, rule in enumerate(self.rules):
            for inner in rule._relaxations(facts, per_row):
                yield self._around(inner, place)

    def _around(self, inner: Relaxation, place: int) -> Relaxation:
        """A relaxation of the rule at `place`, as one of the whole."""

        def holding(when: When, rule: Rule) -> Rule:
            return when._with(rules=(*when.rules[:place], rule, *when.rules[place + 1 :]))

        outer = replace(
            inner,
            lift=lambda when: holding(when, inner.lift(when.rules[place])),
            part=self._with(rules=(inner.part or self.rules[place],)),
        )
        if (dial := inner.dial) is None:
            return outer
        turned = replace(dial, rule_at=lambda limit: holding(self, dial.rule_at(limit)))
        return replace(outer, dial=turned)


class _Conditional(Rule):
    """One rule of a `When`."""

    def __init__(self, condition: Any, rule: Rule, name: str | None) -> None:
        self.condition = condition
        self.rule = rule
        self._concerns_actions = rule._concerns_actions
        self._limits_own_move = rule._limits_own_move
        self._narrows_last = rule._narrows_last
        self._is_knock_out = rule._is_knock_out
        self._calls_function = rule._calls_function
        self._name = name or rule._name

    @property
    def _bare(self) -> Rule:
        return self.rule._bare

    def _call_text(self, longest: int) -> str:
        return When(self.condition, self.rule)._call_text(longest)

    def _declare(self, facts: RuleFacts) -> Declaration:
        """What the rule says of all rows does not hold, as it binds only some."""
        inner = self.rule._declare(facts)
        return Declaration(named=inner.named, models=inner.models)

    def _meaning(self, words: RuleWords) -> str:
        where = "Always" if self.condition is True else f"Where {words.of(self.condition)}"
        return f"{where}: {self.rule._meaning(words)}"

    def _refuse_positions(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> None:
        at = np.flatnonzero(rows.table.of_rows(self.condition)[sources])
        if len(at):
            self.rule._refuse_positions(rows, values[at], sources[at])

    def _resolved(self, facts: RuleFacts, per_row: PerRowReader) -> Rule:
        condition = per_row.flags(self.condition, f"The condition of {self!r}")
        return self._with(condition=condition, rule=self.rule._resolved(facts, per_row))

    def _narrow(self, limits: LimitsBuilder) -> None:
        with limits.only_for(limits.table.of_rows(self.condition)):
            self.rule._narrow(limits)

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        obeys = np.ones(len(sources), bool)
        at = np.flatnonzero(rows.table.of_rows(self.condition)[sources])
        if len(at):
            obeys[at] = self.rule._check(rows, values[at], sources[at])
        return obeys

    def _lower(self, lowering: Lowering) -> None:
        with lowering.only_for(lowering.table.of_rows(self.condition)):
            self.rule._lower(lowering)
