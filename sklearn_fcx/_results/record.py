"""The tables of an explanation, which its text, HTML, JSON and plots are all made from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral, Number
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import Feature
from .._messages import brief
from .._models.goals import GoalTerms

STATUSES = ("found", "already_target", "impossible", "not_found")


Answer = tuple[int, int]  # a position and a rank


@dataclass(frozen=True, kw_only=True)
class Taken:
    """An `Action` in one answer."""

    answer: Answer
    name: str
    amount: float
    cost: float
    action: Any  # the `Action` itself
    rows: tuple[Any, Any]  # the cells of the row before and after
    role: str | None = None  # this and the next are known only from annotations
    # The amounts that work, under None; and under a column's position, its values at those.
    working: dict[int | None, tuple[float, ...]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Change:
    """A change of one cell: the person's own, or one that follows or is assumed."""

    feature: Any
    before: Any
    after: Any
    follows: bool
    is_assumed: bool = False  # it happens meanwhile, and then counts as following
    role: str | None = None  # this and the range are known only from annotations
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True, kw_only=True)
class Words:
    """The user's own words, from `with_words`."""

    labels: dict[Any, str] = field(default_factory=dict)
    formats: dict[Any, Any] = field(default_factory=dict)
    templates: dict[Any, str] = field(default_factory=dict)
    phrases: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Context:
    """What the views need to know besides the tables. Columns go by the query's names."""

    condition: str  # the goal in words
    asked_for: str  # the same, before the model has said which class each row needs
    goals: list[GoalTerms]  # by row
    features: dict[Any, Feature]
    follows: np.ndarray  # for each line of `changes`: nothing of it is the person's own action
    change_costs: np.ndarray  # for each line of `changes`
    steps: dict[Any, float]  # of the numbers that a `Step` rule spaces out
    listed: dict[Any, tuple[float, ...]]  # the only values of the numbers that have few
    terms: dict[str, Any]  # what the answers were found under, as plain values
    # Where something else moves a column too: its value after the person's own change alone.
    own_values: dict[Answer, dict[Any, Any]]
    assumed: dict[Answer, list[Change]]
    columns: list[Any]
    actions: dict[str, Any]  # each `Action` by its name, with nothing but its words
    rule_names: list[str]
    own_columns: list[Any]  # those that `Mutable` leaves to the person, beside any actions
    taken: dict[Answer, list[Taken]]
    plans: np.ndarray  # for each line of `details`, in the solvers' terms
    identity: str  # of the fit that found the answers
    settings: Any  # the call's `ExplainSettings`; None in a pickled copy
    words: Words = field(default_factory=Words)
    # By action and text, the values of a computed field for all answers.
    computed: dict[tuple[str, str], dict[Answer, Any]] = field(default_factory=dict)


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

    @cached_property
    def _changes(self) -> dict[Answer, list[Change]]:
        """The lines of `changes`, by answer."""
        table = annotated_changes(self).assign(follows=self._context.follows)
        names = [name for name in Change.__dataclass_fields__ if name in table]
        changes: dict[Answer, list[Change]] = {}
        columns = [table[name] for name in ("position", "rank", *names)]
        for position, rank, *cells in zip(*columns, strict=True):
            change = Change(**dict(zip(names, cells, strict=True)))
            changes.setdefault((position, rank), []).append(change)
        return changes

    @cached_property
    def _options(self) -> dict[int, list[dict[str, Any]]]:
        """The lines of `details`, by position and then rank."""
        options: dict[int, list[dict[str, Any]]] = {}
        lines = self.details.to_dict("records")
        for (position, _), line in zip(self.details.index, lines, strict=True):
            options.setdefault(position, []).append(line)
        return options


def options_of(explanation: Record, position: int) -> list[dict[str, Any]]:
    """The details of one row's answers, by rank."""
    n_rows = len(explanation.status)
    if not isinstance(position, Integral) or not 0 <= position < n_rows:
        raise IndexError(
            f"position is {brief(position)}, and there are {n_rows} rows. It counts rows from 0, "
            "and is not an index label: use explanation.original.index.get_loc(label)."
        )
    return explanation._options.get(position, [])


def annotated_changes(explanation: Record) -> pd.DataFrame:
    """The lines of `changes`, with any annotations. Those of actions come after them."""
    if explanation.annotations is None:
        return explanation.changes
    return explanation.annotations.iloc[: len(explanation.changes)]


def steps_of(explanation: Record, answer: Answer) -> list[Change | Taken]:
    """An answer in the order in which it is told: what the person does, and then what follows.

    A person's own change of a column comes before the actions if they go on from it.
    """
    actions = explanation._context.taken.get(answer, [])
    moved = {name for taken in actions for name in taken.action._moved_columns}
    changes = _changes_of(explanation, answer)
    first = [change for change in changes if not change.follows and change.feature in moved]
    rest = [change for change in changes if change.follows or change.feature not in moved]
    return [*first, *actions, *sorted(rest, key=lambda change: (change.follows, change.is_assumed))]


def _changes_of(explanation: Record, answer: Answer) -> list[Change]:
    """A cell that several things move is split: the person's part, the assumed, and the rest."""
    context = explanation._context
    whole = {change.feature: change for change in explanation._changes.get(answer, [])}
    own_values = context.own_values.get(answer, {})
    assumed = {change.feature: change for change in context.assumed.get(answer, [])}
    changes = []
    for name in whole | own_values | assumed:
        if name not in own_values and name not in assumed:
            changes.append(whole[name])
            continue
        # Moves that cancel each other leave no line in `changes`.
        now = explanation.original[name].iloc[answer[0]]
        total = whole.get(name) or Change(feature=name, before=now, after=now, follows=False)
        if name in own_values:
            changes.append(_own_part(total, own_values[name], context.features[name]))
            now = own_values[name]
        stops = [assumed[name].before, assumed[name].after] if name in assumed else []
        for leg, (old, new) in enumerate(pairwise([now, *stops, total.after])):
            is_assumed = leg == 1
            if not _is_same(old, new):
                changes.append(
                    Change(feature=name, before=old, after=new, follows=True, is_assumed=is_assumed)
                )
    return changes


def _is_same(a: Any, b: Any) -> bool:
    """One of two numbers may be a float32 or a Decimal, which equals the other only as text."""
    return float(str(a)) == float(str(b)) if _is_number(a) and _is_number(b) else bool(a == b)


def _is_number(value: Any) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def _own_part(total: Change, own: Any, feature: Feature) -> Change:
    shift = own - float(total.after) if feature.is_number else np.nan
    low, high = np.round(np.array([total.low, total.high]) + shift, feature.decimals)
    return replace(total, after=own, follows=False, low=low, high=high)


def actions_of(explanation: Record) -> pd.DataFrame:
    """What the person does: `position`, `rank`, and as `feature` a column or an action's name."""
    own = explanation.changes.loc[~explanation._context.follows, ["position", "rank", "feature"]]
    taken = explanation._context.taken
    lines = [(*answer, each.name) for answer, some in taken.items() for each in some]
    return pd.DataFrame([*lines, *own.itertuples(index=False)], columns=own.columns, dtype=object)


def row_label(explanation: Record, position: int) -> str:
    label = explanation.original.index[position]
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
