"""A few actions that serve many rows."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._core.features import NONE_ON
from ..._explainer import FCXCounterfactualExplainer
from ..._explaining.engine import explain_table
from ..._explaining.task import Task
from ..._messages import check_number
from ..._results.action_words import ActionWords
from ..._results.assembly import assemble
from ..._results.change_words import shared_sentence
from ..._results.html import in_notebook
from ..._results.record import Context
from ..._results.values import is_flag
from ..._results.wording import Wording, with_words
from .._checks import require_explainer
from .actions import BY, DOWN_TO, FILL, SET, TAKE, UP_TO, Action, Move, Taker
from .assigning import NO_ACTION, assign
from .choosing import choose

_SCREENED_ROWS = 20_000  # in which to look for rows that need a change
_CHOSEN_ON = 400
_SOLVED = 200  # of those, for their own answers


def common_actions(
    explainer: FCXCounterfactualExplainer,
    X: Any,
    n_actions: int = 3,
    *,
    constraints: Any = None,
    costs: Any = None,
) -> CommonActions:
    """Find a few actions that serve as many rows as possible, and then as cheaply as possible.

    An action moves numbers by an amount, or up or down to a value, and sets levels. A row takes
    its cheapest action that the model, the rules and any ``robustness`` accept, plausible or not.
    It takes an action whole, but for what it already meets. The actions are chosen on up to 400
    rows, by a local search that proves nothing, and are then offered to all.

    Parameters
    ----------
    explainer : FCXCounterfactualExplainer
        Fitted.
    X : DataFrame or array
        The rows.
    n_actions : int, default=3
        The most actions. One that no row would take is left out.
    constraints, costs : default=None
        As in ``explain``.

    Returns
    -------
    CommonActions

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXCounterfactualExplainer
    >>> from sklearn_fcx.inspection import common_actions
    >>> X = pd.DataFrame({"hours": [10, 20, 30, 40, 50]})
    >>> explainer = FCXCounterfactualExplainer(target=1, plausibility=None, max_epochs=5)
    >>> explainer = explainer.fit(X, blackbox=lambda rows: rows["hours"] >= 35)
    >>> print(common_actions(explainer, X).describe())
    3 of the 3 rows that need a change are served, at a mean cost of 1.50.
    Action 0, for 3 rows:
    - Raise hours to at least 35
    """
    n_actions = check_number("n_actions", n_actions, 1, whole=True)
    require_explainer(explainer)
    source = _Source(copy.copy(explainer), constraints, costs)
    task = source.task(X)
    return _result(source, task, _choose_on_a_sample(task, n_actions))


@dataclass(frozen=True)
class _Source:
    """All that the actions were offered under."""

    explainer: FCXCounterfactualExplainer
    constraints: Any
    costs: Any

    def task(self, X: Any) -> Task:
        settings = self.explainer._settings(self.constraints, self.costs)
        return self.explainer._task(X, settings, records=True)


def _choose_on_a_sample(task: Task, n_actions: int) -> list[Action]:
    order = np.random.default_rng(task.fitted.seed).permutation(len(task.table))
    screened = order[:_SCREENED_ROWS]
    needy = screened[task.bind(screened).needs_change][:_CHOSEN_ON]
    if not len(needy):
        return []
    outcome = explain_table(task.fitted, task.request, task.table.take(needy[:_SOLVED]))
    return choose(Taker(task.fitted, task.bind(needy)), outcome.planned, n_actions)


def _result(source: _Source, task: Task, actions: list[Action]) -> CommonActions:
    outcome, taken = assign(task, actions)
    explanation = assemble(task, outcome)
    n_needy = int((outcome.status != "already_target").sum())
    parts = [[_part(move, task) for move in action] for action in actions]
    lines = [(number, p.name, p.kind, p.value) for number, some in enumerate(parts) for p in some]
    moves = pd.DataFrame(lines, columns=["action", "feature", "kind", "value"], dtype=object)
    assignment = pd.Series(taken, task.query.index, "Int64", name="action")
    return CommonActions(
        actions=moves.astype({"action": int}),
        assignment=assignment.mask(taken == NO_ACTION),
        counterfactuals=explanation.counterfactuals,
        details=explanation.details,
        coverage=len(explanation.details) / n_needy if n_needy else np.nan,
        cost=float(explanation.details["cost"].mean()),
        _n_needy=n_needy,
        _parts=parts,
        _context=explanation._context,
        _moves=actions,
        _source=source,
    )


class _Part(NamedTuple):
    """A move as the user sees it."""

    name: Any
    kind: str
    value: Any
    subject: Any  # the `Feature`, or the user's own `Action`


def _part(move: Move, task: Task) -> _Part:
    features = task.table.schema.features
    if move.kind == TAKE:
        action = task.request.rules.actions[move.feature - len(features)]
        return _Part(action.name, TAKE, float(action._choices[int(move.value)]), action)
    feature = features[move.feature]
    value = float(move.value) if feature.is_number else feature.levels[int(move.value)]
    return _Part(feature.name, move.kind, value, feature)


def _sentence(part: _Part, wording: Wording) -> str:
    if part.kind == TAKE:
        return ActionWords(part.name, part.value, wording, None).sentence()
    feature = part.subject
    field = "amount" if part.kind == BY else "after"
    value = wording.value(part.name, abs(part.value) if part.kind == BY else part.value)
    if (own := shared_sentence(part.name, field, _way(part), value, wording)) is not None:
        return own
    key = {UP_TO: "raise_to", DOWN_TO: "lower_to", FILL: "fill", SET: "set"}.get(part.kind)
    if part.kind == BY:
        key = "raise_by" if part.value > 0 else "lower_by"
    elif is_flag(feature) and (part.kind, part.value) in ((UP_TO, 1), (DOWN_TO, 0)):
        key = "set"
    elif feature.allows_none and part.value is NONE_ON:
        key = "switch_off"
    return wording.say(str(key), name=wording.name(part.name), **{field: value})


def _way(part: _Part) -> int:
    return (
        int(np.sign(part.value)) if part.kind == BY else {UP_TO: 1, DOWN_TO: -1}.get(part.kind, 0)
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CommonActions:
    """A few actions, and who takes which, as returned by :func:`common_actions`.

    Attributes
    ----------
    actions : DataFrame
        A row for each part of an action: ``action`` (its number), ``feature``, ``kind`` (``"by"``,
        ``"up to"``, ``"down to"``, ``"set"``, ``"fill"`` for missing cells, or ``"take"`` for an
        :class:`~sklearn_fcx.constraints.Action`, whose name is then the feature) and ``value``.
    assignment : Series
        Indexed like ``X``: each row's action, or missing if it needs none or none serves it.
    counterfactuals, details : DataFrame
        As in :class:`~sklearn_fcx.Explanation`. ``details["plausible"]`` says which are realistic.
    coverage : float
        The share served, of the rows that need a change.
    cost : float
        The mean over the rows served.
    """

    actions: pd.DataFrame
    assignment: pd.Series
    counterfactuals: pd.DataFrame
    details: pd.DataFrame
    coverage: float
    cost: float
    _n_needy: int
    _parts: list[list[_Part]]
    _context: Context
    _moves: list[Action]
    _source: _Source

    def summary(self) -> pd.DataFrame:
        """Sum up each action.

        Returns
        -------
        DataFrame
            By action: its ``description``, the ``n_rows`` that take it, their ``share`` of the
            rows that need a change, and their mean ``cost``, ``plausible`` and ``survival``.
        """
        numbers = pd.RangeIndex(len(self._moves), name="action")
        taken = self.assignment.dropna().to_numpy(int)
        n_rows = np.bincount(taken, minlength=len(numbers))
        columns = {
            "description": ["; ".join(sentences) for sentences in self._sentences],
            "n_rows": n_rows,
            "share": n_rows / max(self._n_needy, 1),
        }
        means = self.details[["cost", "plausible", "survival"]].astype(float).groupby(taken).mean()
        return pd.DataFrame(columns, numbers).join(means)

    def describe(self) -> str:
        """Put the actions into plain sentences.

        Returns
        -------
        str
        """
        lines = [self._headline()]
        for number, n_rows in self.summary()["n_rows"].items():
            key = "common_action_one" if n_rows == 1 else "common_action"
            lines.append(Wording(self._context).say(key, number=number, rows=n_rows))
            lines += [f"- {sentence}" for sentence in self._sentences[number]]
        return "\n".join(lines)

    def with_words(
        self, labels: Any = None, formats: Any = None, templates: Any = None, phrases: Any = None
    ) -> CommonActions:
        """Make a copy whose sentences use these words.

        Parameters
        ----------
        labels, formats, templates : dict, default=None
            As in :meth:`sklearn_fcx.Explanation.describe`. A template serves only if it needs
            nothing but the move's own ``{after}`` or ``{amount}``, with no format specification.
        phrases : dict, default=None
            Replacements for any of :data:`PHRASES`.

        Returns
        -------
        CommonActions
        """
        context = with_words(self._context, labels, formats, templates, phrases)
        return replace(self, _context=context)

    @property
    def _sentences(self) -> list[list[str]]:
        wording = Wording(self._context)
        sentences = [[_sentence(part, wording) for part in parts] for parts in self._parts]
        return [own or [wording.say("no_action")] for own in sentences]

    def apply(self, X_new: Any, *, constraints: Any = None, costs: Any = None) -> CommonActions:
        """Offer the same actions to other rows.

        Parameters
        ----------
        X_new : DataFrame or array
            The rows.
        constraints, costs : default=None
            In place of those given to :func:`common_actions`. They are needed again if those held
            a Series or array, which belongs to the first rows.

        Returns
        -------
        CommonActions
        """
        source = self._source
        if constraints is not None:
            source = replace(source, constraints=constraints)
        if costs is not None:
            source = replace(source, costs=costs)
        result = _result(source, source.task(X_new), self._moves)
        return replace(result, _context=replace(result._context, words=self._context.words))

    def _headline(self) -> str:
        key = "common_served" if len(self.details) else "common_unserved"
        figures = {"served": len(self.details), "rows": self._n_needy, "cost": f"{self.cost:.2f}"}
        return Wording(self._context).say(key, **figures)

    def __repr__(self) -> str:
        return f"CommonActions({len(self._moves)} actions; {self._headline().rstrip('.')})"

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            table = self.summary().dropna(axis=1, how="all").to_html(float_format="{:.2f}".format)
        return in_notebook(self._headline(), table)
