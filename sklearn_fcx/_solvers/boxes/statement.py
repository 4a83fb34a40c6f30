"""State each row's rules and goal as sums, for the compiled search.

A row has a *line* for each class that it may reach, and its answer is the best of its lines.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit

from ..._core.features import changed_cells
from ..._core.margins import TIE
from ..._core.reading import RawGoals, terms_of
from ..._core.relations import Equation, Relation, Term
from ..._core.scoring import OpenModel
from ..options import DiffersFrom
from ..problem import Problem
from .space import Dimensions
from .sums import ALWAYS, ONCE_TOUCHED, SUM

# By dimension, a function from raw values to what they add.
Form = dict[int, Callable[[np.ndarray], np.ndarray]]

_ROUNDING = 8 * np.finfo(float).eps


class Statement:
    """The arrays that `solve_row` needs, for all the rows of a problem."""

    def __init__(self, problem: Problem, model: OpenModel, equations: list[Equation]) -> None:
        self._problem = problem
        self._model = model
        self.dimensions = Dimensions(problem, model, equations)
        self._forms: list[Form] = []
        # By sum: the weight of each form in it, its allowance by row, and its trigger.
        self._sums: list[tuple[dict[int, float], np.ndarray | float, int]] = []
        for relation in problem.rules.relations()[0]:
            self._add_relation(relation)
        for equation in equations:
            self._add_equation(equation)
        self._count = self._add_count() if problem.rules.max_changes < np.inf else None

        self.rows, weights, needs = _goal_lines(model.goals, model.slack)
        needs -= weights @ model.reading.bias
        self._tabulate_sums(weights, needs)
        n_goals = weights.shape[1] * model.has_trees  # an additive model's are among the sums
        self.goal_weights = np.ascontiguousarray(weights[:, :n_goals])
        self.goal_needs = np.ascontiguousarray(needs[:, :n_goals])

    def spares(self, admit: DiffersFrom | None) -> np.ndarray:
        """The moves that differ from each earlier option, in the form of `Aim.spares`."""
        dimensions = self.dimensions
        origin = self._problem.origin
        earlier: Any = [] if admit is None else admit.earlier
        spares = np.full((len(origin), len(earlier), len(dimensions.feature), 2), np.nan)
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
            spares[rows, option, dimensions.of_action[features]] = ends
        return spares

    def _add_form(self, terms: list[tuple[int, Term]]) -> int:
        """Add a form that sums these (dimension, term) pairs. Returns its place among the forms."""
        by_dimension: dict[int, list[Term]] = {}
        for d, term in terms:
            by_dimension.setdefault(d, []).append(term)
        self._forms.append({d: partial(_total, own) for d, own in by_dimension.items()})
        return len(self._forms) - 1

    def _add_relation(self, relation: Relation) -> None:
        is_lenient = (relation.allowance < 0).any() and not relation.is_always_in_force
        trigger = ONCE_TOUCHED if is_lenient else ALWAYS
        if relation.trigger is not None:
            trigger = len(self._sums)
            form = self._add_form([(relation.trigger.feature, relation.trigger)])
            self._sums.append(({form: 1.0}, np.inf, ALWAYS))
        form = self._add_form([(term.feature, term) for term in relation.terms])
        self._sums.append(({form: 1.0}, relation.allowance, trigger))

    def _add_equation(self, equation: Equation) -> None:
        """Add two sums that keep an effect's change at its own part plus what follows.

        They allow half a step either way, as the effect is rounded to its grid.
        """
        j = equation.effect
        terms = [(term.feature, term) for term in equation.terms]
        terms += [(self.dimensions.of_action[j], Term(j, 1.0, None)), (j, Term(j, -1.0, None))]
        form = self._add_form(terms)
        half_step = self._problem.limits.grid.step[j] * 0.500001
        allowance = np.where(equation.applies, half_step, np.inf)
        self._sums += [({form: 1.0}, allowance, ALWAYS), ({form: -1.0}, allowance, ALWAYS)]

    def _add_count(self) -> int:
        counts = self.dimensions.counts
        self._forms.append({d: partial(np.full_like, fill_value=n) for d, n in enumerate(counts)})
        self._sums.append(({len(self._forms) - 1: 1.0}, self._problem.rules.max_changes, ALWAYS))
        return len(self._forms) - 1

    def _tabulate_sums(self, goal_weights: np.ndarray, needs: np.ndarray) -> None:
        """Fill the arrays of the sums: the rules', then an additive model's goals and scores."""
        n_outputs = 0 if self._model.has_trees else goal_weights.shape[2]
        n_goals = goal_weights.shape[1] if n_outputs else 0
        n_rules = len(self._sums)
        knots, values, own = self._tabulate(n_outputs)
        n_forms = own.shape[2]

        weights = np.zeros((len(self.rows), n_rules + n_goals + n_outputs, n_forms))
        allowance = np.full(weights.shape[:2], np.inf)
        sizes = np.nansum(np.abs(own[self.rows]), 1)
        sizes += sum(np.abs(table).max(0, initial=0) for table in values)
        for s, (mix, allowed, _) in enumerate(self._sums):
            weights[:, s, list(mix)] = list(mix.values())
            allowance[:, s] = np.broadcast_to(allowed, len(own))[self.rows]
        if n_outputs:
            raw_now = own[self.rows, :, -n_outputs:].sum(1)
            goals = slice(n_rules, n_rules + n_goals)
            weights[:, goals, -n_outputs:] = -goal_weights
            allowance[:, goals] = np.einsum("lgo,lo->lg", goal_weights, raw_now) - needs
            weights[:, -n_outputs:, -n_outputs:] = np.eye(n_outputs)
        allowance += _ROUNDING * np.einsum("lsf,lf->ls", np.abs(weights), sizes)
        triggers = [trigger for *_, trigger in self._sums] + [ALWAYS] * (n_goals + n_outputs)
        self.sums = np.zeros(allowance.shape, SUM)  # by line, like the weights
        self.sums["allowance"] = allowance
        self.sums["trigger"] = triggers
        self.weights = weights
        self.own = own  # by row
        self.knot_start = np.cumsum([0, *map(len, knots)], dtype=np.int64)
        self.knots = np.ascontiguousarray(
            np.column_stack([np.concatenate(knots), np.vstack(values)])
        )

    def _tabulate(self, n_outputs: int) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
        """Returns each dimension's knots, and the forms' values there and for the rows."""
        dimensions = self.dimensions
        n_forms = len(self._forms) + n_outputs
        own = np.zeros((*dimensions.origin.shape, n_forms))
        knots = [np.zeros(0)] * len(dimensions.feature)
        values = [np.zeros((0, n_forms))] * len(knots)
        in_use = {d for form in self._forms for d in form}
        in_use |= set(range(len(self._problem.features) * (n_outputs > 0)))
        for d in in_use:
            j = dimensions.feature[d]
            knots[d], at_knots = self._knots(j)
            cells = np.r_[at_knots, dimensions.origin[:, d]]
            table = np.zeros((len(cells), n_forms))
            for place, form in enumerate(self._forms):
                if d in form:
                    table[:, place] = form[d](cells)
            if n_outputs and d == j:
                table[:, -n_outputs:] = terms_of(self._model.reading, j, cells)
            values[d], own[:, d] = np.split(table, [len(at_knots)])
        if self._count is not None:
            own[:, :, self._count] = 0  # staying is no change
        return knots, values, own

    def _knots(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """At least two indices, between which each form is linear, and their raw values."""
        feature = self._problem.features[j]
        grid = self._problem.limits.grid
        if not feature.is_number or grid.is_listed[j]:
            n_moves = len(feature.levels or feature.listed)
            indices = np.arange(max(n_moves, 2), dtype=float)
            return indices, grid.value(indices.clip(max=max(n_moves - 1, 0)), np.array(j))
        ends = grid.index(np.array([feature.minimum, feature.maximum]), np.array(j))
        indices = ends if self._model.has_trees else np.r_[ends, self.dimensions.beside_cuts(j)]
        width = np.ptp(indices) + 1
        indices = np.unique([indices.min() - width, *indices[2:], indices.max() + width])
        return indices, indices * grid.numerator[j] / grid.denominator[j]


def _total(terms: list[Term], cells: np.ndarray) -> np.ndarray:
    return np.sum([term.of(cells) for term in terms], axis=0)


def _goal_lines(goals: RawGoals, slack: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row of each line, and its goals: `weights @ raw >= needs`, which every answer meets."""
    n_rows, n_outputs = goals.wanted.shape
    has_threshold = not np.isnan(goals.threshold)
    rows = np.arange(n_rows)
    if n_outputs == 1:
        needs = np.column_stack([goals.low[:, 0], -goals.high[:, 0]])
        weights = np.tile([[1.0], [-1.0]], (n_rows, 1, 1))
        # A classifier's rows each have one end, which then is their only goal.
        if np.isneginf(needs).any(1).all():
            end = needs.argmax(1)
            weights, needs = weights[rows, end, None], needs[rows, end, None]
    elif has_threshold and not goals.is_softmax:
        weights = goals.wanted[:, None].astype(float)
        needs = np.full((n_rows, 1), goals.threshold - TIE)
    else:
        # The class must lead each rival. Under a threshold, no less is needed of the best one.
        rows, own = np.nonzero(goals.wanted)
        rivals = np.nonzero(~goals.wanted[rows])[1].reshape(len(rows), -1)
        weights = np.eye(n_outputs)[own, None] - np.eye(n_outputs)[rivals]
        # Of equal scores the first class wins, and just meeting a headroom is enough.
        loses_tie = (rivals < own[:, None]) & (not goals.lead)
        lead = np.where(loses_tie, TIE, -TIE) + (0.0 if goals.is_softmax else goals.lead)
        if has_threshold:
            lead = logit(min(goals.threshold, 1 - 1e-12)) - np.log(n_outputs - rivals.shape[1])
        needs = np.zeros(rivals.shape) + lead
    return rows, weights, needs - slack[rows, None]
