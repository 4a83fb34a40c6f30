"""The user's costs, checked against the table, and then bound to each chunk's rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.cost import CellCost, default_cost
from .._core.shares import Shares
from .._expressions.per_row import PerRowReader
from .._messages import brief, check_number
from .._problem.facts import RuleFacts
from .._tables.schema import Schema
from .._tables.table import Table
from ..costs import _Cost, _Function, _Priced


def as_cost_dict(costs: Any) -> dict[Any, _Cost]:
    if not isinstance(costs, Mapping | None):
        raise TypeError(f"costs is {brief(costs)}. Give a dict, such as {{'age': Linear(up=2)}}.")
    specified = {}
    for name, cost in (costs or {}).items():
        is_function = callable(cost) and not isinstance(cost, type)
        if not is_function and not isinstance(cost, _Cost):
            raise TypeError(
                f"costs[{name!r}] is {brief(cost)}. Give Linear(...), Percentile(), "
                "Transitions(...), or a function of before and after."
            )
        specified[name] = _Function(cost) if is_function else cost
    return specified


@dataclass(frozen=True)
class CellCosts:
    """Gives each feature's cost for some rows: the user's, or else the default."""

    counts: np.ndarray
    given: dict[int, tuple[_Cost, _Priced]] = field(default_factory=dict)

    def __call__(self, table: Table) -> list[CellCost]:
        costs = list(map(default_cost, table.schema.features, self.counts))
        for j, (cost, priced) in self.given.items():
            costs[j] = cost._for_rows(priced, table)
        return costs


def resolve_costs(
    costs: dict[Any, _Cost], facts: RuleFacts, shares: Sequence[Shares], per_row: PerRowReader
) -> CellCosts:
    given = {}
    for name, cost in costs.items():
        column = facts.column(name, "costs")
        j = column.index
        where = f"costs[{name!r}]"
        priced = _Priced(
            feature=column.feature,
            ends=np.array([facts[j].low, facts[j].high]),
            shares=shares[j],
            where=where,
        )
        given[j] = cost._resolved(priced, per_row), priced
    return CellCosts(facts.each("count"), given)


def read_weights(given: Mapping[Any, Any] | None, schema: Schema) -> np.ndarray:
    weights = np.ones(len(schema.features))
    if given is None:
        return weights
    if not hasattr(given, "items"):
        raise TypeError(f"feature_weights is {brief(given)}. Give a dict, such as {{'age': 2.0}}.")
    for name, weight in given.items():
        j = schema.locate(name, "feature_weights")
        weights[j] = check_number(f"feature_weights[{name!r}]", weight, 0)
    return weights
