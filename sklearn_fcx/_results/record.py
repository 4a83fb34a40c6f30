"""The tables of an explanation, which its text, HTML, JSON and plots are all made from."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import Feature
from .._messages import brief

STATUSES = ("found", "already_target", "impossible", "not_found")


@dataclass(frozen=True, kw_only=True)
class Taken:
    """An `Action` in one answer."""

    name: str
    amount: float
    cost: float
    action: Any  # the `Action` itself
    rows: tuple[Any, Any]  # the cells of the row before and after
    role: str | None = None  # this and the next are known only from annotations
    working: tuple[float, ...] = ()  # the values that work, in the terms of the action's sentence


@dataclass(frozen=True, kw_only=True)
class Context:
    """What the views need to know besides the tables. Columns go by the query's names."""

    condition: str  # the goal in words
    conditions: list[str]  # the same for each row, with its own class or limits
    robustness: float | None
    features: dict[Any, Feature]
    follows: np.ndarray  # for each line of `changes`: nothing of it is the person's own action
    change_costs: np.ndarray  # for each line of `changes`
    steps: dict[Any, float]  # of the numbers that a `Step` rule spaces out
    listed: dict[Any, tuple[float, ...]]  # the only values of the numbers that have few
    terms: dict[str, Any]  # what the answers were found under, as plain values
    # Where an effect has an action of its own too: by position and rank, each one's value without
    # the part that follows.
    own_values: dict[tuple[int, int], dict[Any, float]]
    columns: list[Any]
    action_names: list[str]
    own_columns: list[Any]  # those that `Mutable` leaves to the person, beside any actions
    taken: dict[tuple[int, int], list[Taken]]  # by position and rank
    # The user's own words, by feature, from `with_words`.
    labels: dict[Any, str] = field(default_factory=dict)
    formats: dict[Any, Any] = field(default_factory=dict)
    templates: dict[Any, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """The fields of `Explanation`, which documents them."""

    original: pd.DataFrame
    status: pd.Series
    counterfactuals: pd.DataFrame
    details: pd.DataFrame
    changes: pd.DataFrame
    closest: pd.DataFrame
    annotations: pd.DataFrame | None = None
    _context: Context = field(kw_only=True)


@dataclass(frozen=True, kw_only=True)
class Change:
    """One line of advice: an action, or a consequence of the others."""

    feature: Any
    before: Any
    after: Any
    follows: bool
    role: str | None = None  # this and the range are known only from annotations
    low: float = np.nan
    high: float = np.nan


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


def annotated_changes(explanation: Record) -> pd.DataFrame:
    """The lines of `changes`, with any annotations. Those of actions come after them."""
    if explanation.annotations is None:
        return explanation.changes
    return explanation.annotations.iloc[: len(explanation.changes)]


def taken_in(explanation: Record, position: int, rank: int) -> list[Taken]:
    return explanation._context.taken.get((position, rank), [])


def changes_of(explanation: Record, position: int, rank: int) -> list[Change]:
    """An answer's actions, and then its consequences. An effect can be among both."""
    table = annotated_changes(explanation).assign(follows=explanation._context.follows)
    mine = table[(table["position"] == position) & (table["rank"] == rank)]
    fields = [name for name in Change.__dataclass_fields__ if name in mine]
    lines = zip(*(mine[name] for name in fields), strict=True)
    changes = {line[0]: Change(**dict(zip(fields, line, strict=True))) for line in lines}

    consequences = []
    for name, own in explanation._context.own_values.get((position, rank), {}).items():
        # An action that only cancels what follows leaves no line in `changes`.
        before = explanation.original[name].iloc[position]
        whole = changes.get(name) or Change(
            feature=name, before=before, after=before, follows=False
        )
        decimals = explanation._context.features[name].decimals
        low, high = np.round(np.array([whole.low, whole.high]) + own - float(whole.after), decimals)
        changes[name] = Change(
            feature=name,
            before=before,
            after=own,
            follows=False,
            role=whole.role,
            low=low,
            high=high,
        )
        consequences.append(Change(feature=name, before=own, after=whole.after, follows=True))
    return sorted([*changes.values(), *consequences], key=lambda change: change.follows)


def comes_first(change: Change, actions: list[Taken]) -> bool:
    """Whether a person's own change must be told before the actions, which go on from it."""
    moves = [{**(taken.action.shifts or {}), **(taken.action.sets or {})} for taken in actions]
    return not change.follows and any(change.feature in moved for moved in moves)


def actions_of(explanation: Record) -> pd.DataFrame:
    """What the person does: `position`, `rank`, and as `feature` a column or an action's name."""
    own = explanation.changes.loc[~explanation._context.follows, ["position", "rank", "feature"]]
    taken = explanation._context.taken
    lines = [(*answer, each.name) for answer, some in taken.items() for each in some]
    return pd.DataFrame([*lines, *own.itertuples(index=False)], columns=own.columns, dtype=object)


def row_label(explanation: Record, position: int) -> str:
    label = explanation.original.index[position]
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
