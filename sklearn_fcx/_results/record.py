"""The tables of an explanation, which its text, HTML, JSON and plots are all made from."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import pandas as pd

from .._core.features import Feature
from .._messages import brief

STATUSES = ("found", "already_target", "impossible", "not_found")


@dataclass(frozen=True, kw_only=True)
class Context:
    """What the views need to know besides the tables. Columns go by the query's names."""

    condition: str
    derived: frozenset[Any]
    categories: dict[Any, Feature]
    groups: tuple[tuple[Any, ...], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """The fields of `Explanation`, which documents them."""

    original: pd.DataFrame
    status: pd.Series
    counterfactuals: pd.DataFrame
    details: pd.DataFrame
    changes: pd.DataFrame
    closest: pd.DataFrame
    _context: Context = field(kw_only=True)


def options_of(explanation: Record, position: int) -> pd.DataFrame:
    """The details of one row's answers, by rank."""
    n_rows = len(explanation.status)
    if not isinstance(position, Integral) or not 0 <= position < n_rows:
        raise IndexError(
            f"position is {brief(position)}, and there are {n_rows} rows. It counts rows from 0, "
            "and is not an index label: use explanation.original.index.get_loc(label)."
        )
    details = explanation.details
    return details[details.index.get_level_values("position") == position].droplevel("position")


def changes_of(explanation: Record, position: int, rank: int) -> list[tuple[Any, Any, Any]]:
    """Feature, before and after, with derived features last."""
    table = explanation.changes
    mine = table[(table["position"] == position) & (table["rank"] == rank)]
    cells = zip(mine["feature"], mine["before"], mine["after"], strict=True)
    return sorted(cells, key=lambda cell: cell[0] in explanation._context.derived)


def row_label(explanation: Record, position: int) -> str:
    label = explanation.original.index[position]
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
