"""Rules about one feature at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from .._core.features import Feature, changed_cells
from .._core.intervals import IS_MULTIPLE, MULTIPLE_TOLERANCE
from .._expressions.per_row import PerRowReader, is_per_row
from .._messages import brief, warn
from .._problem.cell_limits import LimitsBuilder
from .._problem.columns import RuleColumn
from .._problem.definitions import Stage
from .._problem.facts import Declaration, RuleFacts
from .._problem.lowering import Lowering
from .._problem.relaxations import NUDGE, Dial, Relaxation, size_of, spent
from .._problem.rows import RuleRows
from .._problem.rule import FeatureListRule, Rule, check_amount, is_number
from .._problem.story import Story
from .._problem.words import RuleWords

_LIMITS = {
    "down": "the largest fall",
    "up": "the largest rise",
    "low": "the lowest value",
    "high": "the highest value",
}


class Immutable(FeatureListRule):
    """These features stay bit-identical to the input.

    Parameters
    ----------
    *features : str, int or selector
        The columns to freeze.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Immutable
    >>> Immutable("race", "gender")
    Immutable('race', 'gender')
    """

    def _columns_apart(self) -> list[Collection[Any]]:
        return [self.features]

    def _declare(self, facts: RuleFacts) -> Declaration:
        return replace(super()._declare(facts), frozen=self.features)

    def _meaning(self, words: RuleWords) -> str:
        return f"Never changed: {words.names(self.features)}"

    def _relaxations(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        return self._without_each()

    def _narrow(self, limits: LimitsBuilder) -> None:
        for name in self.features:
            limits.freeze(limits.facts.column(name))


class Mutable(FeatureListRule):
    """Only these features may be changed. :class:`Derived` and :class:`Follows` still apply.

    Parameters
    ----------
    *features : str, int or selector
        The columns that may change.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Mutable
    >>> Mutable("amount", "term")
    Mutable('amount', 'term')
    """

    def _columns_apart(self) -> list[Collection[Any]]:
        return [self.features]

    def _declare(self, facts: RuleFacts) -> Declaration:
        closed = set(facts.schema.columns) - set(self.features)
        return replace(super()._declare(facts), closed=closed)

    def _meaning(self, words: RuleWords) -> str:
        if not self.features:
            return "No column may be changed, except by an action"
        start = "Apart from the actions, only" if words.facts.action_names else "Only"
        return f"{start} these may be changed: {words.names(self.features)}"

    def _relaxations(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        def opening(name: Any, rule: Mutable) -> Rule:
            return rule._with(features=(*rule.features, name))

        listed = set(self.features)
        for name in facts.schema.columns:
            if name not in listed and not facts[facts.column(name).index].is_recomputed:
                yield Relaxation(name, partial(opening, name), unfreezes=True)

    def _narrow(self, limits: LimitsBuilder) -> None:
        listed = set(self.features)
        for name in limits.facts.schema.columns:
            if name not in listed:
                limits.forbid_action(limits.facts.column(name))


class _Direction(FeatureListRule):
    _down = math.inf
    _up = math.inf

    def _declare(self, facts: RuleFacts) -> Declaration:
        for name in self.features:
            facts.column(name, self).require_order(self)
        return super()._declare(facts)

    def _meaning(self, words: RuleWords) -> str:
        return f"Never {'raised' if self._down else 'lowered'}: {words.names(self.features)}"

    def _relaxations(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        return self._without_each()

    def _narrow(self, limits: LimitsBuilder) -> None:
        for name in self.features:
            limits.limit_own_move(limits.facts.column(name), self._down, self._up)


class NonDecreasing(_Direction):
    """These features never fall. This is FCX's unary rule.

    On an effect of :class:`Follows`, it binds only the person's own move. So do
    :class:`NonIncreasing`, :class:`MaxStep` and :class:`Step`.

    Parameters
    ----------
    *features : str, int or selector
        Numeric or ordinal columns.

    Examples
    --------
    >>> from sklearn_fcx.constraints import NonDecreasing
    >>> NonDecreasing("age", "education")
    NonDecreasing('age', 'education')
    """

    _down = 0


class NonIncreasing(_Direction):
    """These features never rise.

    Parameters
    ----------
    *features : str, int or selector
        Numeric or ordinal columns.

    Examples
    --------
    >>> from sklearn_fcx.constraints import NonIncreasing
    >>> NonIncreasing("debt")
    NonIncreasing('debt')
    """

    _up = 0


class Range(Rule):
    """A changed value lies from ``low`` to ``high``. A value outside may stay as it is.

    Parameters
    ----------
    feature : str or int
        A numeric or ordinal column.
    low, high : float, level or per-row value, default=None
        Inclusive ends; levels, for an ordinal column. ``None`` leaves an end open.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Range
    >>> Range("hours_per_week", high=60)
    Range('hours_per_week', high=60)
    """

    _per_row_arguments = ("low", "high")

    def __init__(self, feature: Any, low: Any = None, high: Any = None) -> None:
        self.feature = feature
        self.low = low
        self.high = high

    def _declare(self, facts: RuleFacts) -> Declaration:
        column = facts.column(self.feature, self)
        column.require_order(self)
        low, high = self._ends(column)
        if low > high:
            raise ValueError(f"{self!r} has low above high. Swap them.")
        return Declaration(named=[column.index])

    def _meaning(self, words: RuleWords) -> str:
        ends = {"at least": self.low, "at most": self.high}
        limits = words.limits(ends, partial(words.cell, self.feature)) or "anything"
        return f"If {words.name(self.feature)} changes, it becomes {limits}"

    def _relaxations(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        column = facts.column(self.feature)
        for side, sign in (("low", -1), ("high", 1)):
            if getattr(self, side) is not None:
                dial = None  # the ends of levels are no numbers
                if column.feature.is_number:
                    dial = _dial(self, side, lambda story: column.read(story.final), facts, per_row)
                    dial = replace(dial, sign=sign)
                yield Relaxation(self.feature, partial(_with_limit, side, None), dial, side)

    def _review(self, facts: RuleFacts) -> None:
        column = facts.column(self.feature)
        if not column.feature.is_number or facts[column.index].is_recomputed:
            return
        low, high = self._ends(column)
        least, most = facts[column.index].low, facts[column.index].high
        if low > most or high < least:
            remedy = (
                "Rules only narrow that range; to widen it, pass "
                f"feature_ranges={{{column.name!r}: (low, high)}}."
            )
            if _looks_scaled(column.feature):
                remedy = (
                    "The column looks scaled. To write rules in raw units, pass the whole Pipeline "
                    "as the model, and the raw X to the explainer."
                )
            warn(
                f"{self!r} lies wholly outside the column's range, {least:g} to {most:g}, so "
                f"{column.name!r} cannot move. {remedy}"
            )

    def _resolved(self, facts: RuleFacts, per_row: PerRowReader) -> Rule:
        column = facts.column(self.feature)
        low, high = self._ends(column)
        if _varies(self.low, column):
            low = self._per_row_readings(column, self.low, per_row)
        if _varies(self.high, column):
            high = self._per_row_readings(column, self.high, per_row)
        return self._with(low=low, high=high)

    def _per_row_readings(self, column: RuleColumn, end: Any, per_row: PerRowReader) -> Any:
        where = f"A limit of {self!r}"
        if column.feature.tiers is None:
            return per_row.numbers(end, where)
        levels = per_row.cells(end, where).astype(object)
        readings = {math.inf: math.inf, -math.inf: -math.inf}
        readings |= dict(zip(column.feature.levels, column.feature.tiers, strict=True))
        per_row.require(
            levels.isin(list(readings)), f"{where} is no level", "Give one of its levels."
        )
        return levels.map(readings).to_numpy(float)

    def _narrow(self, limits: LimitsBuilder) -> None:
        low = limits.table.of_rows(self.low)
        high = limits.table.of_rows(self.high)
        limits.narrow(limits.facts.column(self.feature), low, high)

    def _ends(self, column: RuleColumn) -> tuple[float, float]:
        """The readings of the constant ends. The others count as open here."""
        low = (
            -math.inf
            if self.low is None or _varies(self.low, column)
            else self._reading(column, self.low)
        )
        high = (
            math.inf
            if self.high is None or _varies(self.high, column)
            else self._reading(column, self.high)
        )
        # On grades that run from 5 down to 1, "2 to 4" can only mean the same as "4 to 2".
        if is_number(self.low) and is_number(self.high) and self.low < self.high and low > high:
            return high, low
        return low, high

    def _reading(self, column: RuleColumn, end: Any) -> float:
        if column.feature.tiers is not None:
            return column.feature.tiers[column.code(end, self)]
        if not is_number(end):
            raise ValueError(
                f"{self!r} received {brief(end)}. Give a number, or None for no limit."
            )
        return float(end)


def _with_limit(side: str, limit: Any, rule: Rule) -> Rule:
    return rule._with(**{side: limit})


def _dial(
    rule: Range | MaxStep,
    side: str,
    used_by: Callable[[Story], np.ndarray],
    facts: RuleFacts,
    per_row: PerRowReader,
) -> Dial:
    column = facts.column(rule.feature)
    size = size_of(column, facts, per_row.rows.origin)
    return Dial(
        rule_at=lambda limit: _with_limit(side, limit, rule),
        used_by=used_by,
        now=per_row.numbers(getattr(rule, side), side),
        nudge=min(NUDGE * size, float(facts[column.index].step) / 2),
        what=_LIMITS[side],
        given=getattr(rule, side),
    )


def _looks_scaled(feature: Feature) -> bool:
    """True for fractions that run from 0 to 1, or that lie around 0 with a spread of about 1."""
    spans_0_to_1 = np.allclose([feature.minimum, feature.maximum], [0, 1], atol=0.05)
    is_standardised = feature.minimum < 0 < feature.maximum and abs(feature.median) < 1
    return feature.decimals > 0 and (spans_0_to_1 or (is_standardised and feature.scale < 1.5))


def _varies(end: Any, column: RuleColumn) -> bool:
    """For an ordinal column, text is a level and not an expression."""
    return is_per_row(end) and not (isinstance(end, str) and column.feature.tiers is not None)


class MaxStep(Rule):
    """A feature moves no further than this from where it is.

    Parameters
    ----------
    feature : str or int
        A numeric or ordinal column.
    down, up : float or per-row value, default=None
        The largest fall and rise, both as positive amounts; tiers, for an ordinal column.

    Examples
    --------
    >>> from sklearn_fcx.constraints import MaxStep
    >>> MaxStep("age", down=0, up=5)
    MaxStep('age', down=0, up=5)
    """

    _per_row_arguments = ("down", "up")

    def __init__(self, feature: Any, down: Any = None, up: Any = None) -> None:
        self.feature = feature
        self.down = down
        self.up = up
        for name, amount in (("down", down), ("up", up)):
            if amount is not None and not is_per_row(amount):
                check_amount(self, name, amount, zero_allowed=True)

    def _declare(self, facts: RuleFacts) -> Declaration:
        column = facts.column(self.feature, self)
        column.require_order(self)
        return Declaration(named=[column.index])

    def _meaning(self, words: RuleWords) -> str:
        has_units = words.facts.column(self.feature).feature.is_number
        say = partial(words.of, column=self.feature if has_units else None)
        unit = "" if has_units else ", counted in tiers"
        limits = " and ".join(
            f"never {way}"
            if is_number(limit) and not limit
            else f"{way} by at most {say(limit)}{unit}"
            for way, limit in (("falls", self.down), ("rises", self.up))
            if limit is not None
        )
        return f"{words.name(self.feature)} {limits or 'moves freely'}"

    def _relaxations(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        def moved(way: int, story: Story) -> np.ndarray:
            terms = [(facts.column(self.feature), float(way))]
            is_own = facts[terms[0][0].index].limits_own_move
            rows = story.after(Stage.STEP) if is_own else story.final
            return np.maximum(spent(terms, rows, story.origin), 0)

        for side, way in (("down", -1), ("up", 1)):
            if (limit := getattr(self, side)) is not None:
                dial = _dial(self, side, partial(moved, way), facts, per_row)
                is_direction = is_number(limit) and limit == 0
                lift = partial(_with_limit, side, None)
                yield Relaxation(self.feature, lift, dial, side, unfreezes=is_direction)

    def _resolved(self, facts: RuleFacts, per_row: PerRowReader) -> Rule:
        def read(amount: Any) -> Any:
            if is_per_row(amount):
                return per_row.numbers(amount, f"A limit of {self!r}", least=0)
            return math.inf if amount is None else float(amount)

        return self._with(down=read(self.down), up=read(self.up))

    def _narrow(self, limits: LimitsBuilder) -> None:
        down = limits.table.of_rows(self.down)
        up = limits.table.of_rows(self.up)
        limits.limit_own_move(limits.facts.column(self.feature), down, up)


class Step(Rule):
    """A changed value is a multiple of ``size``.

    Parameters
    ----------
    feature : str or int
        A numeric column.
    size : float
        A positive number.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Step
    >>> Step("amount", 100)
    Step('amount', 100)
    """

    _limits_own_move = True

    def __init__(self, feature: Any, size: float) -> None:
        self.feature = feature
        self.size = size
        is_infinite = is_number(size) and size == math.inf
        check_amount(self, "size", math.nan if is_infinite else size, zero_allowed=False)

    def _declare(self, facts: RuleFacts) -> Declaration:
        column = facts.column(self.feature, self)
        column.require_number(self)
        return Declaration(
            named=[column.index], steps={column.index: Fraction(f"{self.size:.15g}")}
        )

    def _meaning(self, words: RuleWords) -> str:
        size = words.value(self.feature, self.size)
        return f"If {words.name(self.feature)} changes, it becomes a multiple of {size}"

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        j = rows.facts.column(self.feature).index
        moved = changed_cells(values[:, j], rows.origin[sources, j])
        nearest = np.rint(values[:, j] / float(self.size)) * float(self.size)
        return np.isclose(values[:, j], nearest, MULTIPLE_TOLERANCE, 0) | ~moved

    def _lower(self, lowering: Lowering) -> None:
        j = lowering.facts.column(self.feature).index
        if lowering.rows is None and not lowering.facts[j].definitions:
            return  # the grid sees to it
        cell = lowering.after_steps[j] if lowering.facts[j].limits_own_move else lowering.cell(j)
        is_multiple = cell.apply(IS_MULTIPLE, constant=float(self.size))
        lowering.require(is_multiple.equals(1), cell.differs_from(lowering.cell(j, True)))


class Allowed(Rule):
    """A change may reach only these levels.

    Parameters
    ----------
    feature : str or int
        A categorical column.
    values : list or dict
        The levels. A dict gives a list for each current level, and a level left out stays.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Allowed
    >>> Allowed("housing", {"rent": ["own"]})
    Allowed('housing', {'rent': ['own']})
    """

    def __init__(self, feature: Any, values: Any) -> None:
        self.feature = feature
        self.values: Any
        if isinstance(values, Mapping):
            self.values = {level: _as_list(reach) for level, reach in values.items()}
        else:
            self.values = _as_list(values)

    def _declare(self, facts: RuleFacts) -> Declaration:
        column = facts.column(self.feature, self)
        column.require_levels(self)
        self._moves(column, np.zeros(0))
        return Declaration(named=[column.index])

    def _meaning(self, words: RuleWords) -> str:
        name = self.feature
        if not isinstance(self.values, dict):
            return f"{words.name(name)} may change only to {words.values(name, self.values)}"
        moves = [
            f"from {words.value(name, old)} to {words.values(name, new)}"
            for old, new in self.values.items()
        ]
        return f"{words.name(name)} may change only {'; '.join(moves)}"

    def _narrow(self, limits: LimitsBuilder) -> None:
        column = limits.facts.column(self.feature)
        limits.allow(column, self._moves(column, limits.origin[:, column.index]))

    def _moves(self, column: RuleColumn, cells: np.ndarray) -> np.ndarray:
        """Whether each of `cells` may move to each level."""
        levels = np.arange(len(column.feature.levels))
        moves = np.zeros((len(cells), len(levels)), bool)
        if isinstance(self.values, dict):
            for level, reach in self.values.items():
                moves[self._among(column, cells, [level])] |= self._among(column, levels, reach)
        else:
            moves[:] = self._among(column, levels, self.values)
        if column.feature.kind == "group":  # its other members may still swap
            moves |= column.read_cells(cells)[:, None] == column.read_cells(levels)
        return moves

    def _among(self, column: RuleColumn, cells: np.ndarray, levels: list[Any]) -> np.ndarray:
        if column.feature.kind != "group":
            return np.isin(cells, [column.code(level, self) for level in levels])
        if not set(levels) <= {0, 1}:
            raise ValueError(f"{self!r} names a one-hot column, whose levels are 0 and 1.")
        return np.isin(column.read_cells(cells), levels)


def _as_list(levels: Any) -> list[Any]:
    return list(levels) if np.iterable(levels) and not isinstance(levels, str) else [levels]
