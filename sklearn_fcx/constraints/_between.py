"""Rules between features. A row that breaks one is held to it only once its columns change."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.features import NONE_ON, UNSEEN, as_codes, changed_cells
from ._rule import Column, FeatureListRule, Rule, check_amount

if TYPE_CHECKING:
    from torch import Tensor

    from ._bound_rules import BoundRules
    from ._cell_limits import Bounds
    from ._ruleset import RuleSet


class _Pair(Rule):
    def _columns(self, rules: RuleSet) -> tuple[Column, Column]:
        raise NotImplementedError

    def _declare(self, rules: RuleSet) -> None:
        first, second = self._columns(rules)
        if first.name == second.name:
            raise ValueError(f"{self!r} names one feature twice. Name two features.")
        for column in (first, second):
            column.require_order(self)
            if column.feature.kind == "passive":
                raise ValueError(
                    f"{self!r} cannot compare {column.name!r}, which holds dates or identifiers. "
                    "Use Custom."
                )

    def _bounds(self, bounds: Bounds) -> None:
        # An unseen level has no tier, so nobody can tell whether leaving it is a rise.
        for column in self._columns(bounds.rules):
            if column.feature.tiers is not None:
                bounds.freeze(column, bounds.origin[:, column.index] == UNSEEN)


class IncreaseImplies(_Pair):
    """If ``cause`` rises, ``effect`` rises too. This is FCX's binary rule.

    Parameters
    ----------
    cause, effect : str or int
        Numeric or ordinal columns.
    by : float, default=None
        The least rise of ``effect``. With ``None``, any rise will do.
    """

    def __init__(self, cause: Any, effect: Any, by: float | None = None) -> None:
        self.cause, self.effect, self.by = cause, effect, by
        if by is not None:
            check_amount(self, "by", by, zero_allowed=True)

    def _columns(self, rules: RuleSet) -> tuple[Column, Column]:
        return rules.column(self.cause, self), rules.column(self.effect, self)

    def _least(self, before: np.ndarray) -> np.ndarray:
        # The slack keeps 0.1 + 0.2 from excluding 0.3.
        enough = before + (self.by or 0) * (1 - 1e-12)
        return np.maximum(enough, np.nextafter(before, np.inf))

    def _check(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        cause, effect = self._columns(bound.rules)
        rose = cause.read(values) > cause.read(bound.origin)[rows]
        return ~rose | (effect.read(values) >= self._least(effect.read(bound.origin))[rows])

    def _project(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> None:
        cause, effect = self._columns(bound.rules)
        at = np.flatnonzero(~self._check(bound, values, rows))
        least = self._least(effect.read(bound.origin))[rows[at]]
        stuck = at[~bound.move(values, rows, at, effect, low=least)]
        if not bound.rules.derived[effect.index]:
            values[stuck, cause.index] = bound.origin[rows[stuck], cause.index]

    def _penalty(self, rules: RuleSet, before: Tensor, after: Tensor) -> tuple[Tensor, Column]:
        cause, effect = self._columns(rules)
        rise = rules.read_encoded(cause, after) - rules.read_encoded(cause, before)
        follow = rules.read_encoded(effect, after) - rules.read_encoded(effect, before)
        rose = (rise / rules.step(cause.index)).clamp(0, 1)
        needed = max(self.by or 0, rules.step(effect.index))
        return (needed * rose - follow).clamp(min=0) * (rose > 0), effect


class LessEqual(_Pair):
    """``a`` is at most ``b``. A missing value satisfies the rule.

    Parameters
    ----------
    a, b : str or int
        Numeric columns, or ordinal ones, which are compared by tier.
    """

    def __init__(self, a: Any, b: Any) -> None:
        self.a, self.b = a, b

    def _columns(self, rules: RuleSet) -> tuple[Column, Column]:
        return rules.column(self.a, self), rules.column(self.b, self)

    def _check(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        a, b = self._columns(bound.rules)
        return ~(a.read(values) > b.read(values)) | ~bound.touched(values, rows, [a.index, b.index])

    def _project(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> None:
        """The other feature gives way to the one that moved; where it cannot, the mover stops."""
        a, b = self._columns(bound.rules)
        at = np.flatnonzero(~self._check(bound, values, rows))
        b_fell = b.read(values[at]) < b.read(bound.origin)[rows[at]]
        first, rest = at[b_fell], at[~b_fell]
        stuck = first[~bound.move(values, rows, first, a, high=b.read(values[first]))]
        rest = np.concatenate([rest, stuck])
        stuck = rest[~bound.move(values, rows, rest, b, low=a.read(values[rest]))]
        bound.move(values, rows, stuck, a, high=b.read(values[stuck]))

    def _penalty(self, rules: RuleSet, before: Tensor, after: Tensor) -> tuple[Tensor, Column]:
        a, b = self._columns(rules)
        was, now = (rules.read_encoded(a, x) - rules.read_encoded(b, x) for x in (before, after))
        return (now - was.clamp(min=0)).clamp(min=0), a


class OneHot(FeatureListRule):
    """These 0/1 columns are one categorical feature: after a change, exactly one is on.

    Columns that share a prefix and never have two on, and adjacent ones that always have exactly
    one on, are recognised without this rule.

    Parameters
    ----------
    *features : str or int
        The columns of the group.
    allow_none : bool, default=False
        Whether all zeros is a level too, as with ``get_dummies(drop_first=True)``.

    Examples
    --------
    >>> from sklearn_fcx.constraints import OneHot
    >>> OneHot("rents", "owns", allow_none=True)
    OneHot('rents', 'owns', allow_none=True)
    """

    _fewest = 2

    def __init__(self, *features: Any, allow_none: bool = False) -> None:
        self.allow_none = bool(allow_none)
        super().__init__(*features)

    def _loose(self, rules: RuleSet) -> list[Column]:
        """The columns, unless `fit` has made them one feature, which is always whole."""
        columns = [rules.column(name, self) for name in self.features]
        one_feature = len({column.index for column in columns}) == 1
        is_merged = one_feature and len(set(self.features)) == len(columns[0].feature.columns)
        return [] if is_merged else columns

    def _declare(self, rules: RuleSet) -> None:
        for column in self._loose(rules):
            f = column.feature
            numeric = f.is_number and f.decimals == 0 and f.minimum >= 0 and f.maximum <= 1
            if numeric or (f.tiers is not None and set(f.levels) == {0, 1}):
                rules.counts[column.index] = 0.5  # one goes off and one comes on
            elif f.kind != "group":
                raise ValueError(
                    f"{self!r} names {column.name!r}, which is in another group or holds more "
                    "than 0 and 1. Name each 0/1 column of one category once."
                )

    def _bounds(self, bounds: Bounds) -> None:
        column = bounds.column(self.features[0])
        if column.feature.allows_none and not self.allow_none and not self._loose(bounds.rules):
            bounds.allow(column, [level is not NONE_ON for level in column.feature.levels])

    def _check(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> Any:
        if not (columns := self._loose(bound.rules)):
            return True
        n_on = sum(column.read(values) for column in columns)
        whole = (n_on == 1) | ((n_on == 0) & self.allow_none)
        return whole | ~bound.touched(values, rows, [column.index for column in columns])

    def _project(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> None:
        if not (columns := self._loose(bound.rules)):
            return
        at = np.flatnonzero(~self._check(bound, values, rows))
        rises = [c.read(values[at]) - c.read(bound.origin)[rows[at]] for c in columns]
        chosen = np.where(np.max(rises, 0) > 0, np.argmax(rises, 0), -1)
        for k, column in enumerate(columns):
            others = at[(chosen != k) & (chosen >= 0)]
            bound.move(values, rows, others, column, high=np.zeros(len(others)))
        bound.revert(values, rows, ~self._check(bound, values, rows), [c.index for c in columns])


class SeenTogether(FeatureListRule):
    """These features take only combinations of levels that occur in the training rows.

    Parameters
    ----------
    *features : str or int
        Categorical columns.
    """

    _fewest = 2

    def _indexes(self, rules: RuleSet) -> list[int]:
        return sorted({rules.column(name, self).index for name in self.features})

    def _declare(self, rules: RuleSet) -> None:
        for name in self.features:
            rules.column(name, self).require_levels(self)

    def _check(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        indexes = self._indexes(bound.rules)
        seen = bound.rules.seen_together(indexes)
        known = np.isin(_as_keys(as_codes(values[:, indexes])), _as_keys(seen))
        return known | ~bound.touched(values, rows, indexes)

    def _project(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> None:
        """Take the permitted combination that keeps most of the change, and adds least."""
        indexes = self._indexes(bound.rules)
        seen = bound.rules.seen_together(indexes)
        broken = np.flatnonzero(~self._check(bound, values, rows))
        for at in np.array_split(broken, 1 + len(broken) * len(seen) // 1_000_000):
            distance = np.zeros((len(at), len(seen)))
            for j, levels in zip(indexes, seen.T, strict=True):
                wanted = as_codes(values[at, j, None])
                was = as_codes(bound.origin[rows[at], j, None])
                allowed = bound.limits.levels(j)[rows[at]][:, levels.clip(0)] & (levels >= 0)
                distance += (levels != wanted) * np.where(wanted != was, len(indexes), 1)
                distance[~allowed & (levels != was)] = np.inf
            nearest = seen[distance.argmin(1)].astype(float)
            nearest[(nearest < 0) | np.isinf(distance.min(1, keepdims=True))] = np.nan
            cells = at[:, None], np.array(indexes)
            values[cells] = np.where(np.isnan(nearest), bound.origin[rows[at]][:, indexes], nearest)


def _as_keys(codes: np.ndarray) -> np.ndarray:
    packed = np.ascontiguousarray(codes, np.int16)
    return packed.view(f"V{2 * codes.shape[1]}").ravel()


class MaxChanges(Rule):
    """At most ``n`` features change. :class:`Derived` ones do not count.

    Parameters
    ----------
    n : int
        Zero or more.
    """

    def __init__(self, n: int) -> None:
        self.n = n
        if not isinstance(n, Integral) or n < 0:
            raise ValueError(f"{self!r} received n={n!r}. Give a whole number, zero or more.")

    def _declare(self, rules: RuleSet) -> None:
        rules.max_changes = min(rules.max_changes, self.n)

    def _check(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return changed_cells(values, bound.origin[rows]) @ bound.rules.counts <= self.n

    def _project(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> None:
        """Keep the largest changes, which most likely carry the decision."""
        at = np.flatnonzero(~self._check(bound, values, rows))
        origin = bound.origin[rows[at]]
        counts = changed_cells(values[at], origin) * bound.rules.counts
        scales = [f.scale if f.is_number else np.nan for f in bound.rules.schema.features]
        size = np.nan_to_num(np.abs(values[at] - origin) / scales, nan=1.0)
        order = np.argsort(-size, axis=1, kind="stable")
        excess = np.empty(counts.shape, bool)
        np.put_along_axis(excess, order, np.take_along_axis(counts, order, 1).cumsum(1) > self.n, 1)
        values[at] = np.where(excess, origin, values[at])
