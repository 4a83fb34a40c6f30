"""What a change costs a person.

Give them by feature, as ``FCXCounterfactualExplainer(costs={feature: cost})``, or for one call as
``explain(X, costs=...)``. Other features keep the default, and ``feature_weights`` still
multiplies. An infinite cost forbids a move. Supplying a missing number always costs 1.

A cost can also be a function, ``function(before, after)``, on two arrays of one numeric column. It
must not be negative, nor fall as a move grows.

Examples
--------
>>> from sklearn_fcx.costs import Linear
>>> costs = {"income": Linear(up=5, per=1000), "loan": lambda old, new: (new - old) ** 2}
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ._core.cost import CellCost, PerTier, PerUnit
from ._core.features import Feature, LevelTable
from ._core.shares import Shares
from ._expressions.per_row import PerRowReader, Specification, is_per_row, shown_argument
from ._messages import brief, brief_error, unknown
from ._tables.table import Table

__all__ = ["Linear", "Percentile", "Transitions"]

_QUARTILES = 4
_N_PROBES = 41


@dataclass(frozen=True, kw_only=True)
class _Priced:
    """The feature that a cost was given for."""

    feature: Feature
    ends: np.ndarray  # of its range
    shares: Shares
    where: str  # names the cost in errors


class _Cost(Specification):
    def _resolved(self, priced: _Priced, per_row: PerRowReader) -> _Cost:
        """Raise if the cost makes no sense for the feature, and read its per-row values."""
        raise NotImplementedError

    def _for_rows(self, priced: _Priced, table: Table) -> CellCost:
        raise NotImplementedError

    def _check_amount(self, name: str, value: Any) -> None:
        if not isinstance(value, Real) or not float(value) >= 0:
            raise ValueError(
                f"{self!r} received {name}={brief(value)}. A cost is a number of zero or more, "
                "and inf forbids the move."
            )


def _require_order(priced: _Priced) -> None:
    if not priced.feature.is_number and priced.feature.tiers is None:
        raise ValueError(
            f"{priced.where} needs a number or an ordered column. Use Transitions, or give the "
            "order in ordinal_features."
        )


class Linear(_Cost):
    """A rate for going up, and one for going down.

    Parameters
    ----------
    up, down : float or per-row value, default=1
        The cost of each ``per`` units or, for an ordinal column, of each tier.
    per : float, default=None
        An amount in raw units. ``None`` is one median absolute deviation.

    Examples
    --------
    >>> from sklearn_fcx.costs import Linear
    >>> Linear(up=5, down=float("inf"), per=1000)
    Linear(up=5, down=inf, per=1000)
    """

    _per_row_arguments = ("up", "down")

    def __init__(self, up: Any = 1, down: Any = 1, per: float | None = None) -> None:
        self.up = up
        self.down = down
        self.per = per
        for name, rate in (("up", up), ("down", down)):
            if not is_per_row(rate):
                self._check_amount(name, rate)
        if per is not None and not (isinstance(per, Real) and 0 < per < math.inf):
            raise ValueError(f"{self!r} received per={brief(per)}. Give a positive amount.")

    def _resolved(self, priced: _Priced, per_row: PerRowReader) -> _Cost:
        _require_order(priced)
        rates = {
            name: per_row.numbers(rate, f"The rate {name} of {priced.where}", least=0)
            for name, rate in (("up", self.up), ("down", self.down))
            if is_per_row(rate)
        }
        return self._with(**rates)

    def _for_rows(self, priced: _Priced, table: Table) -> CellCost:
        feature = priced.feature
        unit = self.per or feature.scale
        up = table.of_rows(self.up) / unit
        down = table.of_rows(self.down) / unit
        return PerUnit(up, down) if feature.is_number else PerTier(feature, up, down)


class Percentile(_Cost):
    """The share of the training rows that a move passes over. A quartile costs 1.

    Examples
    --------
    >>> from sklearn_fcx.costs import Percentile
    >>> {"income": Percentile()}
    {'income': Percentile()}
    """

    def _resolved(self, priced: _Priced, per_row: PerRowReader) -> _Cost:
        _require_order(priced)
        return self

    def _for_rows(self, priced: _Priced, table: Table) -> CellCost:
        return _SharePassed(priced.feature, priced.shares)


@dataclass(frozen=True)
class _SharePassed(CellCost):
    feature: Feature
    shares: Shares

    def price(self, before: np.ndarray, after: np.ndarray, sources: np.ndarray) -> np.ndarray:
        if self.feature.tiers is not None:
            tiers = LevelTable(self.feature.tiers)
            before = tiers.read(before)
            after = tiers.read(after)
        passed = np.abs(self.shares.below(after) - self.shares.below(before))
        return np.nan_to_num(_QUARTILES * passed, nan=1.0)

    def reach(
        self, before: np.ndarray, end: np.ndarray, amount: np.ndarray, sources: np.ndarray
    ) -> np.ndarray:
        share = self.shares.below(before) + np.sign(end - before) * amount / _QUARTILES
        affords_end = self.price(before, end, sources) <= amount
        return np.where(affords_end, end, self.shares.value_at(share))


class Transitions(_Cost):
    """A cost for each pair of levels.

    Parameters
    ----------
    costs : dict
        By ``(before, after)``. The levels of a one-hot group are the names of its columns.
    default : float, default=1
        For the pairs that are not listed.

    Examples
    --------
    >>> from sklearn_fcx.costs import Transitions
    >>> Transitions({("rent", "own"): 8}, default=2)
    Transitions({('rent', 'own'): 8}, default=2)
    """

    def __init__(self, costs: Mapping[tuple[Any, Any], float], default: float = 1) -> None:
        self.costs = costs
        self.default = default
        is_dict = isinstance(costs, Mapping)
        if not is_dict or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in costs):
            raise TypeError(f"{self!r} needs a dict by pair, such as {{('rent', 'own'): 8}}.")
        self._check_amount("default", default)
        for pair, cost in costs.items():
            self._check_amount(repr(pair), cost)

    def _resolved(self, priced: _Priced, per_row: PerRowReader) -> _Cost:
        levels = priced.feature.levels
        if not priced.feature.is_categorical:
            raise ValueError(
                f"{priced.where} needs levels. Use Linear, or name the column in "
                "categorical_features."
            )
        for pair in self.costs:
            for level in pair:
                if level not in levels:
                    raise unknown("level", level, levels, priced.where)
        return self

    def _for_rows(self, priced: _Priced, table: Table) -> CellCost:
        code = priced.feature.levels.index
        by_codes = {(code(a), code(b)): cost for (a, b), cost in self.costs.items()}
        return _PairPrices(by_codes, self.default)


@dataclass(frozen=True)
class _PairPrices(CellCost):
    by_codes: dict[tuple[int, int], float]
    default: float

    def price(self, before: np.ndarray, after: np.ndarray, sources: np.ndarray) -> np.ndarray:
        prices = np.full(len(after), self.default, float)
        for (start, end), cost in self.by_codes.items():
            prices[(before == start) & (after == end)] = cost
        return prices


class _Function(_Cost):
    """A function that the user gave as a cost."""

    def __init__(self, function: Callable[[np.ndarray, np.ndarray], Any]) -> None:
        self.function = function

    def __repr__(self) -> str:
        return shown_argument(self.function, longest=0)

    def _resolved(self, priced: _Priced, per_row: PerRowReader) -> _Cost:
        if not priced.feature.is_number:
            raise ValueError(f"{priced.where} is a function, which needs numbers. Use Transitions.")
        self._probe(priced)
        return self

    def _for_rows(self, priced: _Priced, table: Table) -> CellCost:
        return _FunctionPrices(self.function, priced.where)

    def _probe(self, priced: _Priced) -> np.ndarray:
        """Try moves all over the range, as the solvers rely on a cost that never falls."""
        evenly = np.linspace(priced.ends[0], priced.ends[1], _N_PROBES)
        by_share = priced.shares.value_at(np.linspace(0, 1, _N_PROBES))
        points = np.unique(np.round(np.r_[evenly, by_share], priced.feature.decimals))
        before, after = np.meshgrid(points, points, indexing="ij")
        moves = before != after
        prices = np.zeros(before.shape)
        if moves.any():
            function = _FunctionPrices(self.function, priced.where)
            prices[moves] = function.price(before[moves], after[moves], np.zeros(0))

        goes_up = after[:, 1:] > before[:, 1:]
        nearer = np.where(goes_up, prices[:, :-1], prices[:, 1:])
        further = np.where(goes_up, prices[:, 1:], prices[:, :-1])
        for start, step in np.argwhere(further < nearer * (1 - 1e-9))[:1]:
            ends = points[step : step + 2][:: 1 if goes_up[start, step] else -1]
            raise ValueError(
                f"{priced.where} falls as a move grows: from {points[start]:g}, going to "
                f"{ends[0]:g} costs {nearer[start, step]:g}, and going on to {ends[1]:g} costs "
                f"{further[start, step]:g}. A longer move must cost at least as much."
            )
        return prices


@dataclass(frozen=True)
class _FunctionPrices(CellCost):
    function: Callable[[np.ndarray, np.ndarray], Any]
    where: str

    def price(self, before: np.ndarray, after: np.ndarray, sources: np.ndarray) -> np.ndarray:
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(self.function(before.copy(), after.copy()), float)
            prices = np.where(before == after, 0.0, np.broadcast_to(result, after.shape))
        except Exception as error:
            raise RuntimeError(
                f"{self.where} raised {brief_error(error)}\nIt receives two arrays, before and "
                "after, and returns a cost for each pair."
            ) from error
        for at in np.flatnonzero(~(prices >= 0))[:1]:
            raise ValueError(
                f"{self.where} is {prices[at]:g} for the move from {before[at]:g} to "
                f"{after[at]:g}. A cost is never negative or missing; inf forbids a move."
            )
        return prices
