"""Something that a person does, and what it does to each row."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from .._expressions.action_text import AMOUNT, check_text
from .._expressions.evaluating import NUMBER, Evaluator
from .._expressions.parsing import new_names_in, parse
from .._expressions.per_row import PerRowReader, is_per_row, refuse_column
from .._messages import brief
from .._problem.cell_limits import LimitsBuilder
from .._problem.facts import RuleFacts
from .._problem.rule import Rule, check_amount, is_number
from .._tables.table import Table

MOST_AMOUNTS = 2000


@dataclass(frozen=True)
class PerRowAction:
    """An action's per-row values, as arrays over the whole query. NaN is unknown."""

    slopes: dict[int, np.ndarray]  # by feature, like `values`
    values: dict[
        int, np.ndarray | str
    ]  # numbers, the codes of levels, or text that needs the amount
    limit: np.ndarray
    is_open: np.ndarray


class Action(Rule):
    """Something that a person does. It may move several columns at once.

    Once there is an action, columns change only through actions, unless :class:`Mutable` names
    them. Shifts add up, and actions that set the same column exclude each other. A missing cell or
    a code stays as it is. A result may leave the training range, but a column that was never
    negative cannot become so, and every other rule binds it.

    Parameters
    ----------
    name : str
        Not that of a column, or of another action.
    shifts : dict, default=None
        By numeric column, a slope, as a per-row value. ``slope * amount`` is added to the column.
    sets : dict, default=None
        By column, a level or, for a number, a per-row value. An expression may use ``amount``.
    amounts : list or range, default=None
        Up to 2,000 positive numbers. The action is taken at one of them, or not at all. ``None``
        is the one amount 1.
    limit : float or per-row value, default=None
        The largest amount.
    when : per-row value, default=None
        To whom it is open. It is closed, too, where a value that it needs is missing, and where it
        would take from a missing cell or a code of a column that is never negative.
    cost : float or str, default=None
        A number, or an expression of ``amount`` and the row. ``None`` is the usual cost of the
        cells that it moves.
    text : str, default=None
        What to tell the person. Its fields are ``amount``, each column for its new value, and
        ``before.`` each column, with any format specification. A number that the person must reach
        gets more digits where the format would round it. A field may also be an expression. If that
        uses ``amount``, its names read the row as it was, as in ``cost``.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Action
    >>> Action("pay", shifts={"debt": -1}, amounts=[500, 1000], text="Pay off ${amount:,.0f}")
    Action('pay', shifts={'debt': -1}, amounts=[500, 1000], text='Pay off ${amount:,.0f}')
    """

    _per_row_arguments = ("limit", "when")
    _describes_table = True  # `when` takes the place of `When`
    _per_row: PerRowAction  # once it is resolved

    def __init__(
        self,
        name: str,
        *,
        shifts: Mapping[Any, Any] | None = None,
        sets: Mapping[Any, Any] | None = None,
        amounts: Any = None,
        limit: Any = None,
        when: Any = None,
        cost: float | str | None = None,
        text: str | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise TypeError(f"Action received the name {brief(name)}. Give some text, as 'pay'.")
        self.name = name
        self.shifts = _as_dict(shifts, name, "shifts")
        self.sets = _as_dict(sets, name, "sets")
        self.amounts = _as_amounts(amounts, name)
        self.limit = limit
        self.when = when
        self.cost = cost
        self.text = text
        self._check_arguments()

    def _check_arguments(self) -> None:
        if not self.shifts and not self.sets:
            raise ValueError(f"{self!r} does nothing. Give shifts or sets.")
        if self.limit is not None and not is_per_row(self.limit):
            check_amount(self, "limit", self.limit, zero_allowed=True)
        if self.cost is not None and not isinstance(self.cost, str):
            check_amount(self, "cost", self.cost, zero_allowed=True)
        if not isinstance(self.text, str | None):
            raise TypeError(f"{self!r} needs a format string as its text.")
        for value in (self.limit, self.when, self.cost, *(self.shifts or {}).values()):
            if isinstance(value, str):
                parse(value)

    @property
    def _label(self) -> str:
        return self._name or self.name

    @property
    def _moved_columns(self) -> list[Any]:
        return [*(self.shifts or {}), *(self.sets or {})]

    @property
    def _choices(self) -> np.ndarray:
        """The amounts to choose from, rising. The first is 0, which is not to take the action."""
        return np.array([0, *(self.amounts or [1])], float)

    def _only_words(self) -> Action:
        """A copy with no functions or per-row values, so that a result can be pickled."""
        shifts = {name: k if is_number(k) else None for name, k in (self.shifts or {}).items()}
        sets = dict.fromkeys(self.sets or {})
        return self._with(shifts=shifts, sets=sets, limit=None, when=None, _per_row=None)

    def _refuse_columns(self) -> None:
        super()._refuse_columns()
        for value in (*(self.shifts or {}).values(), *(self.sets or {}).values()):
            refuse_column(value, repr(self))

    def _declare(self, facts: RuleFacts) -> None:
        if facts.action_names.count(self.name) > 1 or self.name in map(str, facts.schema.columns):
            raise ValueError(
                f"The action {self.name!r} is named like a column or another action. Rename it."
            )
        for name in self._moved_columns:
            column = facts.column(name, self)
            column.require_changeable(self)
            facts.acted[column.index] = True
        for name in self.shifts or {}:
            if not facts.column(name).feature.is_number:
                raise ValueError(f"{self!r} shifts {name!r}, which holds no numbers. Use sets.")
        where = f"The text of the action {self.name!r}"
        check_text(self.text or "", self.name, self.amounts or [1], facts.no_rows, where)
        if isinstance(self.cost, str):
            self._evaluated(self.cost, facts.no_rows, np.zeros(0, int), np.zeros(0))

    def _review(self, facts: RuleFacts) -> None:
        for name in self._moved_columns:
            if facts.derived[facts.column(name).index]:
                raise ValueError(
                    f"The action {self.name!r} moves {name!r}, which is Derived. Move the columns "
                    "that it is derived from."
                )

    def _resolved(self, facts: RuleFacts, per_row: PerRowReader) -> Rule:
        def numbers(value: Any, what: str) -> np.ndarray:
            return per_row.numbers(value, f"{what} of the action {self.name!r}", may_lack=True)

        slopes = {}
        for name, slope in (self.shifts or {}).items():
            slopes[facts.column(name).index] = numbers(slope, f"The slope for {name!r}")
        values: dict[int, np.ndarray | str] = {}
        for name, value in (self.sets or {}).items():
            column = facts.column(name)
            if column.feature.is_number and self._needs_amount(value, facts):
                self._evaluated(value, facts.no_rows, np.zeros(0, int), np.zeros(0))
                values[column.index] = value
                continue
            cell = value if column.feature.is_number else self._level_code(facts, name, value)
            values[column.index] = numbers(cell, f"The value for {name!r}")
        when = True if self.when is None else self.when
        resolved = PerRowAction(
            slopes=slopes,
            values=values,
            limit=numbers(math.inf if self.limit is None else self.limit, "The limit"),
            is_open=per_row.flags(when, f"The condition of the action {self.name!r}"),
        )
        return self._with(_per_row=resolved)

    def _needs_amount(self, value: Any, facts: RuleFacts) -> bool:
        """Whether a value of `sets` uses the amount. Without amounts, `amount` is a column."""
        names = new_names_in(value) if isinstance(value, str) else set()
        has_column = AMOUNT in facts.schema.columns
        if AMOUNT in names and has_column and self.amounts is not None and self.shifts:
            raise ValueError(
                f"The action {self.name!r} sets a column to {value!r}, where {AMOUNT} may be its "
                f"own or the column. Write `{self.name}` for its own, or before.{AMOUNT} for the "
                "column."
            )
        return self.name in names or (AMOUNT in names and not (has_column and self.amounts is None))

    def _evaluated(
        self, text: str, table: Table, sources: np.ndarray, amount: np.ndarray
    ) -> np.ndarray:
        """An expression of the amount and of the rows as they are."""
        extra = dict.fromkeys([AMOUNT, self.name], lambda: amount)
        return Evaluator(text, table, None, sources, extra).result(NUMBER)

    def _level_code(self, facts: RuleFacts, name: Any, level: Any) -> int:
        column = facts.column(name)
        if column.feature.kind == "group" and level != 1:
            raise ValueError(f"{self!r} names a one-hot column. Set the one that comes on to 1.")
        code = column.code(name if column.feature.kind == "group" else level, self)
        if not column.feature.seen[code]:
            raise ValueError(f"{self!r} sets the level {level!r}, which no training row has.")
        return code


def bound_by_reach(limits: LimitsBuilder, actions: list[Action]) -> None:
    """Give finite limits to the numbers that actions move, which all their results lie within."""
    of_rows = limits.table.of_rows
    facts = limits.facts
    for j in np.flatnonzero(facts.acted & ~facts.is_meanwhile).tolist():
        low = np.fmin(facts.ranges[j, 0], limits.origin[:, j])
        high = np.fmax(facts.ranges[j, 1], limits.origin[:, j])
        for action in (action for action in actions if j in action._per_row.values):
            for value in _values_set(action, j, limits.table):
                low, high = np.fmin(low, value), np.fmax(high, value)
        for action in (action for action in actions if j in action._per_row.slopes):
            furthest = of_rows(action._per_row.slopes[j]) * action._choices[-1]
            furthest = np.where(np.isfinite(furthest), furthest, 0)
            low += np.minimum(furthest, 0)
            high += np.maximum(furthest, 0)
        spare = 10.0 ** -facts.schema.features[j].decimals  # results are rounded
        limits.low[:, j] = np.fmax(limits.low[:, j], low - spare)
        limits.high[:, j] = np.fmin(limits.high[:, j], high + spare)


def _values_set(action: Action, j: int, table: Table) -> Iterator[np.ndarray]:
    """By row, each value to which an action can set the feature `j`."""
    value = action._per_row.values[j]
    if not isinstance(value, str):
        yield table.of_rows(value)
        return
    for amount in action._choices[1:, None]:
        yield action._evaluated(value, table, np.arange(len(table)), amount)


def _as_dict(given: Any, name: str, argument: str) -> dict[Any, Any] | None:
    if given is not None and not hasattr(given, "items"):
        raise TypeError(
            f"The action {name!r} has {argument}={brief(given)}. Give a dict by column."
        )
    return None if given is None else dict(given.items())


def _as_amounts(given: Any, name: str) -> list[float] | range | None:
    """Sort the amounts and drop 0. Evenly spaced whole numbers become a range, to print short."""
    if given is None:
        return None
    amounts = list(islice(given, MOST_AMOUNTS + 2)) if np.iterable(given) else [given]
    are_numbers = all(is_number(amount) and 0 <= amount < math.inf for amount in amounts)
    if not are_numbers or not 0 < sum(amount != 0 for amount in amounts) <= MOST_AMOUNTS:
        raise ValueError(
            f"The action {name!r} has amounts={brief(given)}. Give from 1 to {MOST_AMOUNTS} "
            "positive numbers; the slopes in shifts say which way the columns move."
        )
    distinct = sorted({float(f"{amount:.15g}") for amount in amounts} - {0})
    if any(amount % 1 for amount in distinct):
        return distinct
    whole: list[Any] = list(map(int, distinct))
    if len(whole) > 4 and len(set(np.diff(whole))) == 1:
        return range(whole[0], whole[-1] + 1, whole[1] - whole[0])
    return whole
