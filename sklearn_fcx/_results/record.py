"""The tables of an explanation, which its text, HTML, JSON and plots are all made from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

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
    rows: tuple[Any, Any]  # the cells of the row just before this step, and just after
    uses: list[Any]  # the columns that it moves or reads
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
    is_expected: bool = False  # it is an effect whose size is not sure
    role: str | None = None  # this and the range are known only from annotations
    low: float = np.nan
    high: float = np.nan


class Stops(NamedTuple):
    """A cell's value after each stage of an answer; None where that stage leaves it alone."""

    own: Any
    steps: Any
    meanwhile: Any
    consequences: Any
    own_range: tuple[float, ...]  # the ends of the person's own change that work, if known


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
    call: dict[str, str]  # the Python text of each argument that `check` needs again
    stops: dict[Answer, dict[Any, Stops]]  # by column, for the cells that a definition moves
    unsure: list[Any]  # the columns that are effects with a tolerance
    columns: list[Any]
    actions: dict[str, Any]  # each `Action` by its name, with nothing but its words
    rule_names: list[str]
    own_columns: list[Any]  # those that `Mutable` leaves to the person, beside any actions
    taken: dict[Answer, list[Taken]]
    overshooting: set[tuple[Answer, Any]]  # the columns and actions in which to go further may fail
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
    """An answer in the order of its story: what the person does, what is assumed, and what follows.

    A person's own change of a column comes before the actions if they go on from it.
    """
    context = explanation._context
    actions = context.taken.get(answer, [])
    stops = context.stops.get(answer, {})
    whole = {change.feature: change for change in explanation._changes.get(answer, [])}
    own = [change for name, change in whole.items() if name not in stops and not change.follows]
    of_steps = [change for name, change in whole.items() if name not in stops and change.follows]
    assumed: list[Change] = []
    following: list[Change] = []
    for name, (chosen, stepped, later, final, own_range) in stops.items():
        # Moves that cancel each other leave no line in `changes`.
        now = explanation.original[name].iloc[answer[0]]
        total = whole.get(name) or Change(feature=name, before=now, after=now, follows=True)
        legs = [(own, chosen), (of_steps, stepped), (assumed, later), (following, final)]
        legs = [(told, value) for told, value in legs if value is not None]
        before = total.before
        for told, value in legs:
            after = total.after if told is legs[-1][0] else value
            change = Change(feature=name, before=before, after=after, follows=told is not own)
            if told is own:
                change = replace(change, role=total.role, low=own_range[0], high=own_range[1])
            is_expected = told is following and name in context.unsure
            told.append(replace(change, is_assumed=told is assumed, is_expected=is_expected))
            before = after

    first = [change for change in own if any(change.feature in each.uses for each in actions)]
    rest = [change for change in own if change not in first]
    return [*first, *actions, *rest, *of_steps, *assumed, *following]


def actions_of(explanation: Record) -> pd.DataFrame:
    """What the person does: `position`, `rank`, and as `feature` a column or an action's name."""
    own = explanation.changes.loc[~explanation._context.follows, ["position", "rank", "feature"]]
    taken = explanation._context.taken
    lines = [(*answer, each.name) for answer, some in taken.items() for each in some]
    return pd.DataFrame([*lines, *own.itertuples(index=False)], columns=own.columns, dtype=object)


def row_label(explanation: Record, position: int) -> str:
    label = explanation.original.index[position]
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
