"""A knock-out by another fitted model.

The rule is judged at points, as the explained model is. If the model can be read, it is also
lowered to a condition on its raw score, which lets the branch and bound rule out whole boxes. That
condition may only be laxer than the model, so it holds wherever the reading is in any doubt.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import intervals as ops
from .._core.features import LevelTable
from .._core.linear import Term
from .._core.margins import TIE
from .._core.nodes import Node, any_of
from .._core.reading import Reading, knots_of, terms_of
from .._core.scoring import ModelStructure
from .._expressions.lowering import Text
from .._expressions.per_row import PerRowReader
from .._models.ask.scoring import AskingScorer, ask
from .._models.goals import Goal, make_goal
from .._models.read.read import ReadModel
from .._models.read.scoring import ReadingScorer
from .._models.second import SecondModel, is_straight
from .._problem.facts import Declaration, RuleFacts
from .._problem.lowering import Lowering
from .._problem.rows import RuleRows
from .._problem.rule import Rule
from .._problem.words import RuleWords

_LEAST_SHORTFALL = 0.01
_FAR = 1000  # times a number's range: the rounding of a sum is allowed for up to there


@dataclass(frozen=True)
class _Bound:
    """What the model says of a chunk's rows, and how to score their candidates."""

    aims: np.ndarray
    asking: AskingScorer
    reading: ReadingScorer | None
    is_read: np.ndarray  # by row
    extent: np.ndarray  # (2, n_rows, n_features): the cells for which rounding is allowed for


class Passes(Rule):
    """A knock-out by another fitted model, such as one for affordability or fraud.

    As with :class:`Require`, a row that fails it needs a change, whatever the explained model says.
    The model gets the same columns, and is read where it can be. It is never retrained, and
    ``load`` must be given this rule again.

    Parameters
    ----------
    model : estimator or callable
        Fitted.
    target : label, set of labels or (low, high)
        What the model must predict.
    threshold : float or per-row value, default=None
        The probability that ``target`` must reach. An expression reads the changed row.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn_fcx.constraints import Passes
    >>> fraud = DummyClassifier().fit([[0], [1]], ["fraud", "honest"])
    >>> Passes(fraud, "honest", threshold=0.95).named("Fraud check")
    Passes(<DummyClassifier>, 'honest', threshold=0.95).named('Fraud check')
    """

    _is_knock_out = True
    _per_row_arguments = ("target", "threshold")
    _second: SecondModel  # once it is set up
    _goal: Goal  # once it is resolved

    def __init__(self, model: Any, target: Any, threshold: Any = None) -> None:
        self.model = model
        self.target = tuple(target) if isinstance(target, list) else target
        self.threshold = threshold
        if target is None:
            raise ValueError(f"{self!r} needs a target: the class that passes, or (low, high).")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Passes) and self._as_given() == other._as_given()

    __hash__ = Rule.__hash__

    def _as_given(self) -> tuple[Any, ...]:
        return self.model, self.target, np.asarray(self.threshold).tolist(), self._name

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, RuntimeError) as error:
            rule = f"{self._name!r}" if self._name else repr(self)
            raise ValueError(f"The model of the rule {rule} cannot be used. {error}") from error

    def _with_model(self, set_up: Callable[[Any, Any], SecondModel]) -> Rule:
        with self._blamed():
            return self._with(_second=set_up(self.model, self.target))

    def _declare(self, facts: RuleFacts) -> Declaration:
        return Declaration(models=[self._second])

    def _meaning(self, words: RuleWords) -> str:
        goal = words.goal(self.target, self.threshold)
        return f"Nobody is accepted unless, by a second model, {goal}"

    def _resolved(self, facts: RuleFacts, per_row: PerRowReader) -> Rule:
        with self._blamed():
            goal = make_goal(self._second.model, self.target, self.threshold, 0.0, per_row)
        return self._with(_goal=goal)

    def _bound(self, rows: RuleRows) -> _Bound:
        if id(self) not in rows.memo:
            rows.memo[id(self)] = self._bind(rows)
        return rows.memo[id(self)]

    def _bind(self, rows: RuleRows) -> _Bound:
        table, goal, read = rows.table, self._goal, self._second.read
        scores, labels = ask(self._second.model, goal, table.frame)
        aims = goal.aims(scores, labels, table.positions)
        asking = AskingScorer(self._second.model, goal, table, aims, asks_predict=True)
        sizes = np.maximum(np.abs(rows.facts.each("low")), np.abs(rows.facts.each("high")))
        far = _FAR * np.fmax(sizes, np.abs(table.origin))
        low = np.fmax(np.fmin(rows.bounds.low, table.origin), -far)
        extent = np.array([low, np.fmin(np.fmax(rows.bounds.high, table.origin), far)])
        if not isinstance(read, ReadModel):
            return _Bound(aims, asking, None, np.zeros(len(table), bool), extent)
        is_read = read.covers(table)
        is_read[is_read] = read.agrees(table.origin[is_read], scores[is_read], goal.profile.unit)
        return _Bound(
            aims, asking, ReadingScorer(read, goal, aims, extent, asking), is_read, extent
        )

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Ask the user's own model. A reading never stands in here."""
        goal = self._goal
        scores, labels = ask(self._second.model, goal, rows.frame_of(values, sources))
        aims = self._bound(rows).asking.aims_at(values, sources)
        return goal.judge(scores, labels, aims, 0.0).valid

    def _shortfall(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        bound = self._bound(rows)
        shortfall = np.zeros(len(sources))
        is_read = bound.is_read[sources]
        for scorer, at in ((bound.reading, is_read), (bound.asking, ~is_read)):
            if scorer is not None and at.any():
                scores = scorer.score(values[at], sources[at])
                shortfall[at] = np.where(scores.valid, 0, _LEAST_SHORTFALL + np.abs(scores.margin))
        return shortfall

    def _lower(self, lowering: Lowering) -> None:
        super()._lower(lowering)
        if lowering.rule_rows is None or self._second.branches is None:
            return
        bound = self._bound(lowering.rule_rows)
        assert bound.reading is not None
        model = bound.reading.structure()
        if self._goal.moving_cutoff and not model.raw_scale.scale:
            return
        score, plain_score = self._raw_score(lowering, model.reading)
        unread = _unread(lowering, lowering.rule_rows, model, bound.extent)
        slack = lowering.graph.node(np.nan_to_num(model.slack, nan=np.inf))
        if self._goal.moving_cutoff:
            slack -= _rise(lowering, model, self._goal.moving_cutoff)
        for ends, sign in ((model.goals.low[:, 0], 1.0), (model.goals.high[:, 0], -1.0)):
            needed = lowering.graph.node(sign * ends) - slack
            holds = ~(score * sign < needed) | any_of(lowering.graph, unread)
            sides = (needed, (plain_score * sign).weighing(None) if unread else plain_score * sign)
            with lowering.only_for(bound.is_read & np.isfinite(ends)):
                if np.isfinite(ends).any():
                    lowering.require(
                        holds, sides=sides, is_knock_out=True, always_binds=True, reads_model=True
                    )

    def _raw_score(self, lowering: Lowering, reading: Reading) -> tuple[Node, Node]:
        """The raw score; and the same with its weights, which is missing where a cell is."""
        branches = self._second.branches
        assert branches is not None
        score = lowering.graph.node(reading.bias[0])
        if len(branches.records):
            tested = [
                lowering.cell(j) if marked is None else lowering.cell(j).looked_up(marked)
                for j, marked in branches.operands
            ]
            score += lowering.graph.trees(branches.records, tested).weighing(None)
        plain_score = score
        for j in range(0 if len(reading.roots) else len(reading.is_number)):
            knots = knots_of(reading, j)
            missing, *values = terms_of(reading, j, np.r_[np.nan, knots])[:, 0]
            if not is_straight(reading, j) or not any([missing, *values]):
                continue
            if reading.is_number[j]:
                slope = (values[1] - values[0]) / (knots[1] - knots[0])
                term = (lowering.cell(j) - knots[0]) * slope + values[0]
            else:
                term = lowering.term(Term(j, LevelTable(values)))
            plain_score += term
            score += lowering.cell(j).is_missing().where(missing, term)
        return score, plain_score


def _unread(
    lowering: Lowering, rows: RuleRows, model: ModelStructure, extent: np.ndarray
) -> list[Node]:
    """Conditions under which a number has left the range in which the reading is sure."""
    unread = []
    for j in np.flatnonzero(model.reading.is_number).tolist():
        low, high = model.domain[j, :, None] + np.zeros(len(rows.origin))
        if not model.has_trees:
            is_bounded = np.isfinite(rows.bounds.high[:, j] - rows.bounds.low[:, j])
            is_bounded |= rows.bounds.low[:, j] > rows.bounds.high[:, j]
            low = np.where(is_bounded, low, np.fmax(low, extent[0, :, j]))
            high = np.where(is_bounded, high, np.fmin(high, extent[1, :, j]))
        if (rows.bounds.low[:, j] < low).any() or (rows.bounds.high[:, j] > high).any():
            unread.append((lowering.cell(j) < low) | (lowering.cell(j) > high))
    return unread


def _rise(lowering: Lowering, model: ModelStructure, cutoff: str) -> Node:
    """As `ModelStructure.rise`, but negative where the cut-off has fallen."""
    offset, scale, is_logit = model.raw_scale
    text = Text(cutoff, lowering, extra={})
    value = text.number(text.tree) + offset
    if is_logit:
        value = value.apply(ops.MAXIMUM, TIE).apply(ops.MINIMUM, 1 - TIE)
        value = value.apply(ops.LOG) - (value * -1 + 1).apply(ops.LOG)
    return (value * scale - model.base).weighing(None)
