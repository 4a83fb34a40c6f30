"""State each row's linear conditions and goal as sums, for the compiled search.

A row has a *line* for each class that it may reach, and its answer is the best of its lines.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logit

from ..._core.features import changed_cells
from ..._core.linear import Linear, LinearStory, WeightedChange, in_choices
from ..._core.margins import TIE
from ..._core.program import NO_CONDITION
from ..._core.reading import RawGoals, Reading, knots_of, terms_of
from ..._core.scoring import ModelStructure
from ..options import DiffersFrom
from ..problem import Problem
from .sets import NOTHING
from .space import Dimensions
from .sums import SUM

Form = tuple[int, Any]  # a dimension, and which function of its raw value
_COUNT = "count"
_ROUNDING = 64 * np.finfo(float).eps


class Statement:
    """The arrays that `solve_lines` needs, for all the rows of a problem."""

    def __init__(self, problem: Problem, model: ModelStructure) -> None:
        self._problem = problem
        self._model = model
        self.dimensions = Dimensions(problem, model)
        self.rows, weights, needs = _goal_lines(model.goals)
        needs = needs - model.slack[self.rows, None] - weights @ model.reading.bias
        n_goals = weights.shape[1] * model.has_trees  # an additive model's are among the sums
        self.goal_weights = np.array(weights[:, :n_goals], order="C")
        self.goal_needs = np.array(needs[:, :n_goals], order="C")
        self._functions: dict[Form, Callable[[np.ndarray], np.ndarray]] = {}
        # By sum: the weight of each form and its limit, both by line, and the condition behind it.
        self._sums: list[tuple[dict[Form, Any], np.ndarray, int]] = []
        self._add_conditions()
        self._n_conditions = len(self._sums)
        lowered = problem.rules.lowered
        for goal in range(n_goals, weights.shape[1]):
            mix, need = weights[:, goal], needs[:, goal]
            self._sums.append((*self._goal(mix, need, lowered.definitions), NOTHING))
            for story in filter(self._has_straight_goal, lowered.other_stories):
                self._add_goal_in(story, mix, need)
        self._tabulate()

    def sums(self, applies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By line: the sums, their weights, and how many come first as they apply to that line."""
        sums = self._records.copy()
        for s, (_, _, c) in enumerate(self._sums[: self._n_conditions]):
            if c != NOTHING:
                sums["limit"][~applies[self.rows, c], s] = np.inf
        is_void = ~(sums["limit"] < np.inf)
        order = np.argsort(is_void, axis=1, kind="stable")
        lines = np.arange(len(sums))[:, None]
        return (
            np.array(sums[lines, order], order="C"),
            np.array(self._weights[lines, order], order="C"),
            (~is_void).sum(1),
        )

    def differing(self, admit: DiffersFrom | None) -> np.ndarray:
        """The moves that differ from each earlier option, in the form of `Aim.differing`."""
        dimensions = self.dimensions
        origin = self._problem.origin
        earlier: Any = [] if admit is None else admit.earlier
        differing = np.full((len(origin), len(earlier), len(dimensions.feature), 2), np.nan)
        for option, theirs in enumerate(earlier):
            rows, features = np.nonzero(changed_cells(theirs, origin))
            ends = np.tile([np.inf, -np.inf], (len(rows), 1))
            if admit is not None and not admit.strictly:
                before = origin[rows, features]
                after = theirs[rows, features]
                half = (before + after) / 2
                up_to = dimensions.last_index(half, features)
                down_to = dimensions.last_index(np.nextafter(half, -np.inf), features) + 1
                is_number = self._problem.limits.is_number[features]
                rose = is_number & (after > before)
                fell = is_number & (after < before)
                ends[:, 0] = np.select([rose, fell, ~is_number], [-np.inf, down_to, after], np.inf)
                ends[:, 1] = np.select([rose, fell | ~is_number], [up_to, np.inf], -np.inf)
            differing[rows, option, dimensions.of_choice[features]] = ends
        return differing

    def _add_conditions(self) -> None:
        lowered = self._problem.rules.lowered
        for c, change in lowered.sums:
            if (of_choices := in_choices(change.weights, lowered.definitions)) is not None:
                limit = self._by_line(change.margin + of_choices.margin)
                self._sums.append((self._forms_of(of_choices), limit, c))
        if (lowered.program.max_changes < np.inf).any():
            counts = {
                (d, _COUNT): n for d, n in enumerate(self.dimensions.records["count"][0]) if n
            }
            self._functions |= dict.fromkeys(counts, np.ones_like)
            self._sums.append((counts, self._by_line(lowered.program.max_changes), NOTHING))

    def _has_straight_goal(self, story: LinearStory) -> bool:
        """Whether each line's goal is the same in this story, and is a sum of the choices there."""
        has_one_goal = len(np.unique(self.rows)) == len(self.rows)
        has_one_goal &= self._problem.rules.lowered.cutoff == NO_CONDITION
        return has_one_goal and all(
            definition is not None and len(knots_of(self._model.reading, j)) == 2
            for j, definition in story.definitions.items()
        )

    def _add_goal_in(self, story: LinearStory, mix: np.ndarray, need: np.ndarray) -> None:
        """Intervals bound a story too, but too loosely to prove an answer on a fine grid."""
        weights, limit = self._goal(mix, need, story.definitions)
        defined = list(story.definitions)
        low, high = story.extent[:, self.rows][..., defined]
        lowest, highest = self._model.domain[defined].T
        is_unread = ((low < lowest) | (high > highest)).any(1)
        self._sums.append((weights, np.where(is_unread, np.inf, limit), story.condition))

    def _goal(
        self, mix: np.ndarray, need: np.ndarray, definitions: Linear
    ) -> tuple[dict[Form, Any], np.ndarray]:
        """The weights and the limit of an additive model's goal: `mix @ raw >= need`, by line.

        A straight term of a linear definition goes to the choices. Other defined terms stay with
        their cells, where the search can take any value of the cell's interval for nothing.
        """
        reading = self._model.reading
        weights: dict[Form, Any] = {}
        limit = -need
        for j in range(self.dimensions.n_cells):
            limit = limit + (mix * terms_of(reading, j, self.dimensions.origin[self.rows, j])).sum(
                1
            )
            definition = definitions.get(j)
            if definition is not None and len(knots := knots_of(reading, j)) == 2:
                slope = mix @ np.diff(terms_of(reading, j, knots), axis=0)[0] / np.ptp(knots)
                limit = limit + np.abs(slope) * self._by_line(definition.margin)
                for form, weight in self._forms_of(definition).items():
                    weights[form] = weights.get(form, 0) - slope * weight
                continue
            for output in range(mix.shape[1]):
                self._functions[j, output] = partial(_term, reading, j, output)
                weights[j, output] = -mix[:, output]
        return weights, limit

    def _forms_of(self, change: WeightedChange) -> dict[Form, np.ndarray]:
        """The weights of a change of choices, by line."""
        weights = {}
        for term, weight in change.weights.items():
            form = int(self.dimensions.of_choice[term.feature]), term.readings
            self._functions[form] = term.of
            weights[form] = self._by_line(weight)
        return weights

    def _by_line(self, by_row: Any) -> np.ndarray:
        return np.broadcast_to(by_row, len(self._problem.origin))[self.rows]

    def _tabulate(self) -> None:
        """Fill the arrays of `Sums`."""
        origin = self.dimensions.origin
        forms = sorted(self._functions, key=lambda form: form[0])
        place_of = {form: place for place, form in enumerate(forms)}
        form_start = np.searchsorted([d for d, _ in forms], np.arange(origin.shape[1] + 1))
        self.own = np.zeros((len(origin), len(forms)))
        sizes = np.zeros(len(forms))
        tables = []
        for d, (first, stop) in enumerate(pairwise(form_start)):
            moves, values = self._knots(d) if first < stop else (np.zeros(0),) * 2
            tables.append(np.zeros((len(moves), 1 + np.diff(form_start).max())))
            tables[d][:, 0] = moves
            for place in range(first, stop):
                function = self._functions[forms[place]]
                tables[d][:, 1 + place - first] = function(values)
                sizes[place] = np.abs(tables[d][:, 1 + place - first]).max()
                self.own[:, place] = 0 if forms[place][1] == _COUNT else function(origin[:, d])
        self.starts = np.column_stack([np.cumsum([0, *map(len, tables)]), form_start]).astype(
            np.int64
        )
        self.knots = np.vstack(tables)

        self._weights = np.zeros((len(self.rows), len(self._sums), len(forms)))
        self._records = np.zeros(self._weights.shape[:2], SUM)
        for s, (weights, limit, c) in enumerate(self._sums):
            for form, weight in weights.items():
                self._weights[:, s, place_of[form]] = weight
            size = (
                np.abs(self._weights[:, s]) * (sizes + np.nan_to_num(np.abs(self.own[self.rows])))
            ).sum(1)
            self._records["limit"][:, s] = limit + _ROUNDING * size
            is_goal = s >= self._n_conditions
            self._records["condition"][:, s] = np.where(is_goal | (limit < 0), c, NOTHING)
            self._records["is_goal"][:, s] = is_goal
            self._records["is_of_story"][:, s] = is_goal and c != NOTHING

    def _knots(self, d: int) -> tuple[np.ndarray, np.ndarray]:
        """Two or more moves, between which a dimension's forms are linear; and their values."""
        j = self.dimensions.feature[d]
        feature = self._problem.features[j]
        grid = self._problem.limits.grid
        if j >= self.dimensions.n_cells:
            places = np.zeros((int(feature.maximum) + 1, len(self._problem.features)))
            places[:, j] = np.arange(len(places))
            amounts = self._problem.rules.amounts(places)[:, j]
            bends = np.abs(np.diff(amounts, 2)) > np.finfo(float).eps * 4 * amounts[-1]
            return places[np.r_[True, bends, True], j], amounts[np.r_[True, bends, True]]
        if feature.is_number and d in self.dimensions.defined:
            return (knots_of(self._model.reading, j),) * 2
        if not feature.is_number or grid.is_listed[j]:
            n_moves = len(feature.levels or feature.listed)
            indices = np.arange(max(n_moves, 2), dtype=float)
            return indices, grid.value(indices.clip(max=max(n_moves - 1, 0)), np.array(j))
        ends = grid.index(np.array([feature.minimum, feature.maximum]), np.array(j))
        indices = ends if self._model.has_trees else np.r_[ends, self.dimensions.beside_cuts(d)]
        width = np.ptp(indices) + 1
        indices = np.unique([indices.min() - width, *indices[2:], indices.max() + width])
        return indices, indices * grid.numerator[j] / grid.denominator[j]


def _term(reading: Reading, j: int, output: int, cells: np.ndarray) -> np.ndarray:
    return terms_of(reading, j, cells)[:, output]


def _goal_lines(goals: RawGoals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row of each line, and its goals: `weights @ raw >= needs`, which every answer meets."""
    n_rows, n_outputs = goals.wanted.shape
    has_threshold = not np.isnan(goals.threshold).all()
    rows = np.arange(n_rows)
    if n_outputs == 1:
        needs = np.hstack([goals.low, -goals.high])
        weights = np.tile([[1.0], [-1.0]], (n_rows, 1, 1))
        # A classifier's rows each have one end, which then is their only goal.
        if np.isneginf(needs).any(1).all():
            end = needs.argmax(1)
            weights, needs = weights[rows, end][:, None], needs[rows, end][:, None]
        return rows, weights, needs
    if has_threshold and not goals.is_softmax:
        weights = goals.wanted[:, None].astype(float)
        needs = goals.threshold - TIE
    else:
        # The class must lead each rival. Under a threshold, no less is needed of the best one.
        rows, own = np.nonzero(goals.wanted)
        rivals = np.nonzero(~goals.wanted[rows])[1].reshape(len(rows), -1 if n_rows else 1)
        weights = np.eye(n_outputs)[own, None] - np.eye(n_outputs)[rivals]
        # Of equal scores the first class wins, and just meeting a headroom is enough.
        loses_tie = (rivals < own[:, None]) & (not goals.lead[0])
        lead = np.where(loses_tie, TIE, -TIE) + (0.0 if goals.is_softmax else goals.lead[0])
        if has_threshold:
            lead = logit(np.minimum(goals.threshold[rows], 1 - 1e-12)) - np.log(
                n_outputs - rivals.shape[1]
            )
        needs = np.zeros(rivals.shape) + lead
    return rows, weights, needs
