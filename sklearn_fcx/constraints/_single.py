"""Rules about one feature at a time."""

from __future__ import annotations

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.features import as_codes
from .._messages import brief
from ._rule import Column, FeatureListRule, Rule, check_amount

if TYPE_CHECKING:
    from ._cell_limits import Bounds
    from ._ruleset import RuleSet


class Immutable(FeatureListRule):
    """These features stay bit-identical to the input.

    Parameters
    ----------
    *features : str or int
        The columns to freeze.
    """

    _fewest = 0

    def _declare(self, rules: RuleSet) -> None:
        super()._declare(rules)
        rules.immutable.update(self.features)

    def _bounds(self, bounds: Bounds) -> None:
        for name in self.features:
            bounds.freeze(bounds.column(name))


class Mutable(FeatureListRule):
    """Only these features may change. :class:`Derived` ones still follow.

    Parameters
    ----------
    *features : str or int
        The columns that may change.
    """

    _fewest = 0

    def _declare(self, rules: RuleSet) -> None:
        super()._declare(rules)
        rules.unlisted.update(set(rules.schema.columns) - set(self.features))

    def _bounds(self, bounds: Bounds) -> None:
        for name in bounds.rules.schema.columns:
            column = bounds.column(name)
            if name not in self.features and not bounds.rules.derived[column.index]:
                bounds.freeze(column)


class _Direction(FeatureListRule):
    _fewest = 0
    _limit: str

    def _declare(self, rules: RuleSet) -> None:
        for name in self.features:
            rules.column(name, self).require_order(self)

    def _bounds(self, bounds: Bounds) -> None:
        for name in self.features:
            bounds.limit_change(bounds.column(name), **{self._limit: 0})


class NonDecreasing(_Direction):
    """These features never fall. This is FCX's unary rule.

    Parameters
    ----------
    *features : str or int
        Numeric or ordinal columns.
    """

    _limit = "down"


class NonIncreasing(_Direction):
    """These features never rise.

    Parameters
    ----------
    *features : str or int
        Numeric or ordinal columns.
    """

    _limit = "up"


class Range(Rule):
    """A changed value lies from ``low`` to ``high``. A value outside may stay as it is.

    Parameters
    ----------
    feature : str or int
        A numeric or ordinal column.
    low, high : float or level, default=None
        Inclusive ends; levels, for an ordinal column. ``None`` leaves an end open.
    """

    def __init__(self, feature: Any, low: Any = None, high: Any = None) -> None:
        self.feature, self.low, self.high = feature, low, high

    def _declare(self, rules: RuleSet) -> None:
        column = rules.column(self.feature, self)
        column.require_order(self)
        low, high = self._ends(column)
        if low > high:
            raise ValueError(f"{self!r} has low above high. Swap them.")
        least, most = rules.ranges[column.index]
        is_outside = low > most or high < least
        if is_outside and column.feature.is_number:
            rules.ranges_outside.append((self, column))

    def _bounds(self, bounds: Bounds) -> None:
        column = bounds.column(self.feature)
        bounds.narrow(column, *self._ends(column))

    def _ends(self, column: Column) -> tuple[float, float]:
        low = -math.inf if self.low is None else self._reading(column, self.low)
        high = math.inf if self.high is None else self._reading(column, self.high)
        # On grades that run from 5 down to 1, "2 to 4" can only mean the same as "4 to 2".
        are_numbers = isinstance(self.low, Real) and isinstance(self.high, Real)
        if low > high and are_numbers and self.low < self.high:
            return high, low
        return low, high

    def _reading(self, column: Column, end: Any) -> float:
        if column.feature.tiers is not None:
            return column.feature.tiers[column.code(end, self)]
        if not isinstance(end, Real | Decimal) or math.isnan(end):
            raise ValueError(
                f"{self!r} received {brief(end)}. Give a number, or None for no limit."
            )
        return float(end)


class MaxStep(Rule):
    """A feature moves no further than this from where it is.

    Parameters
    ----------
    feature : str or int
        A numeric or ordinal column.
    down, up : float, default=None
        The largest fall and rise, both as positive amounts; tiers, for an ordinal column.
    """

    def __init__(self, feature: Any, down: float | None = None, up: float | None = None) -> None:
        self.feature, self.down, self.up = feature, down, up
        for name, amount in self._arguments()[1].items():
            check_amount(self, name, amount, zero_allowed=True)

    def _declare(self, rules: RuleSet) -> None:
        rules.column(self.feature, self).require_order(self)

    def _bounds(self, bounds: Bounds) -> None:
        amounts = {name: float(amount) for name, amount in self._arguments()[1].items()}
        bounds.limit_change(bounds.column(self.feature), **amounts)


class Step(Rule):
    """A changed value is a multiple of ``size``.

    Parameters
    ----------
    feature : str or int
        A numeric column.
    size : float
        A positive number.
    """

    def __init__(self, feature: Any, size: float) -> None:
        self.feature, self.size = feature, size
        check_amount(self, "size", size if size != math.inf else math.nan, zero_allowed=False)

    def _declare(self, rules: RuleSet) -> None:
        column = rules.column(self.feature, self)
        column.require_number(self)
        rules.steps.setdefault(column.index, []).append(Fraction(f"{self.size:.15g}"))


class Allowed(Rule):
    """A change may reach only these levels.

    Parameters
    ----------
    feature : str or int
        A categorical column.
    values : list or dict
        The levels. A dict gives a list for each current level, and a level left out stays.
    """

    def __init__(self, feature: Any, values: Any) -> None:
        self.feature = feature
        self.values: Any = (
            {level: _as_list(reach) for level, reach in values.items()}
            if isinstance(values, Mapping)
            else _as_list(values)
        )

    def _declare(self, rules: RuleSet) -> None:
        column = rules.column(self.feature, self)
        column.require_levels(self)
        self._moves(column)

    def _bounds(self, bounds: Bounds) -> None:
        column = bounds.column(self.feature)
        codes = as_codes(bounds.origin[:, column.index])
        bounds.allow(column, self._moves(column)[codes])

    def _moves(self, column: Column) -> np.ndarray:
        """Whether each level, then missing and unseen, may move to each level."""
        n_levels = len(column.feature.levels)
        moves = np.zeros((n_levels + 2, n_levels), bool)
        if isinstance(self.values, dict):
            for level, reach in self.values.items():
                moves[self._matching(column, [level])] |= self._matching(column, reach)[:-2]
        else:
            moves[:] = self._matching(column, self.values)[:-2]
        if column.feature.kind == "group" and column.by_code is not None:
            moves |= column.by_code[:, None] == column.by_code[:-2]
        return moves

    def _matching(self, column: Column, levels: list[Any]) -> np.ndarray:
        if column.feature.kind == "group" and column.by_code is not None:
            if not set(levels) <= {0, 1}:
                raise ValueError(f"{self!r} names a one-hot column, whose levels are 0 and 1.")
            return np.isin(column.by_code, levels)
        codes = [column.code(level, self) for level in levels]
        return np.isin(np.arange(len(column.feature.levels) + 2), codes)


def _as_list(levels: Any) -> list[Any]:
    return list(levels) if np.iterable(levels) and not isinstance(levels, str) else [levels]
