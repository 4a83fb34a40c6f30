"""Some rows, bound to a goal, rules and costs, with what the model says of them."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core.budget import Budget
from .._core.cost import Cost
from .._core.counting import STRONGER, WEAKER
from .._core.density import USUAL_QUANTILE, Plausibility
from .._core.features import same_cells
from .._models.ask.scoring import ask, price_of_asking
from .._models.goals import Verdict
from .._models.read.read import ReadModel
from .._problem.bound_rules import BoundRules
from .._problem.invariant import broken_invariants
from .._tables.table import Table, read_matrix
from .request import FittedState, Request

_LARGEST_SHORTFALL = 20.0
_STORIES = (WEAKER, STRONGER)


class Misread(Exception):
    """The model disagrees with the reading that has stood in for it."""


@dataclass(frozen=True)
class Judgement:
    """What the rules and the models say of some plans."""

    outcomes: np.ndarray
    is_feasible: np.ndarray
    verdict: Verdict
    aims: np.ndarray
    survival: np.ndarray  # NaN where it makes no difference

    def works(self, least_survival: Any) -> np.ndarray:
        return np.asarray(self.is_feasible & self.verdict.valid & ~(self.survival < least_survival))


class Chunk:
    """Arrays by row, and `sources`, count from the chunk's own first row.

    A call to a Pipeline takes longer than solving a row. So with `defer_model_check`, the reading
    stands in for the model until the first `verify`, which asks about the rows and their answers
    together. If the model then disagrees, that raises `Misread`, and the engine starts again.
    """

    def __init__(
        self, fitted: FittedState, request: Request, table: Table, defer_model_check: bool = False
    ) -> None:
        self._fitted = fitted
        self._request = request
        self.table = table
        self.goal = goal = request.goal
        price = price_of_asking(goal)
        # A number given by the user is a row's total, so further options add nothing to it.
        further = 0 if request.max_evaluations else request.first_budget
        reserve = price * (len(_STORIES) + 1 if self.has_tolerance else 1)
        self.budget = Budget(len(table), request.first_budget, further, reserve)
        self.budget.charge(np.arange(len(table)), price)

        is_covered, read_scores = self._read_rows()
        self._is_presumed = defer_model_check and len(table) > 0 and is_covered.all()
        if self._is_presumed:
            self._take_in(read_scores, goal.implied_labels(read_scores))
        else:
            self._take_in(*ask(fitted.model, goal, table.frame))

        # The reading is trusted on the rows that it covers and scores right. Their margins are
        # always its own, so that a presumption, which depends on the batch, changes no answer.
        self.is_read = is_covered.copy()
        self.margin = self.before.margin.copy()
        if is_covered.any() and not self._is_presumed:
            self.is_read[is_covered] = self._agree(is_covered, self.scores)
            trusted = read_scores[self.is_read[is_covered]]
            aims = self.aims[self.is_read]
            verdict = goal.judge(trusted, goal.implied_labels(trusted), aims, goal.headroom)
            self.margin[self.is_read] = verdict.margin

    def _read_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Which rows the reading covers, and its scores for those."""
        read = self._fitted.read
        if self._request.solver == "search" or not isinstance(read, ReadModel):
            return np.zeros(len(self.table), bool), np.zeros((0, 1))
        is_covered = read.covers(self.table)
        return is_covered, read.scores(self.table.origin[is_covered])

    def _agree(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """For the rows where `rows` is true, whether the model's `scores` are the reading's."""
        read = self._fitted.read
        assert isinstance(read, ReadModel)
        return read.agrees(self.table.origin[rows], scores[rows], self.goal.profile.unit)

    def _take_in(self, scores: np.ndarray, labels: np.ndarray) -> None:
        """Store the model's scores and labels for the unchanged rows, and who needs a change."""
        goal = self.goal
        self.scores = scores
        self.labels = labels
        self.aims = goal.aims(scores, labels, self.table.positions)
        self.before = goal.judge(scores, labels, self.aims, goal.headroom)
        # Headroom is asked of answers, and does not make an accepted row need one.
        as_is = goal.judge(scores, labels, self.aims, 0.0) if goal.headroom else self.before
        self.is_declined = ~as_is.valid  # by the model, whatever the knock-out rules say
        self.needs_change = self.is_declined | self.is_knocked_out

    @cached_property
    def is_knocked_out(self) -> np.ndarray:
        return np.any([np.zeros(len(self.table), bool), *self.failed_knock_outs().values()], axis=0)

    def failed_knock_outs(self) -> dict[int, np.ndarray]:
        """By the place of each knock-out among the rules, the rows that fail it as they are."""
        each = np.arange(len(self.table))
        return {
            place: ~rule._check(self.rules.rows, self.table.origin, each)
            for place, rule in enumerate(self._request.rules.rules)
            if rule._is_knock_out
        }

    @cached_property
    def cost(self) -> Cost:
        request = self._request
        return Cost(
            self._fitted.schema.features,
            self.table.origin,
            request.cell_costs(self.table),
            request.weights,
            request.rules.facts.each("count"),
            request.change_cost,
        )

    @cached_property
    def rules(self) -> BoundRules:
        request = self._request
        invariants = request.invariants if request.plausibility is not None else []
        return BoundRules(request.rules, self.table, self.cost, invariants)

    @cached_property
    def inliers(self) -> Plausibility:
        """The LOF test of plausibility. The other test is `unusual`."""
        quantile = self._request.plausibility or USUAL_QUANTILE
        return Plausibility(self._fitted.density, quantile, self.table.origin)

    def unusual(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """(n_outcomes, n_invariants): true where an outcome breaks one that its own row keeps."""
        return broken_invariants(self._request.invariants, self.rules.rows, outcomes, sources)

    def plausibility(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Which outcomes are inliers and break no invariant, whatever the call asked for."""
        return self.inliers(outcomes, sources) & ~self.unusual(outcomes, sources).any(1)

    @property
    def shortfall(self) -> np.ndarray:
        """How many logits each row is from its goal."""
        return np.clip(-self.margin, 0, _LARGEST_SHORTFALL)

    @property
    def robustness(self) -> float | None:
        return self._request.robustness

    @property
    def min_survival(self) -> float:
        return self._request.min_survival or 0.0

    @property
    def has_tolerance(self) -> bool:
        return self._request.rules.tolerance > 0

    def without_tolerance(self) -> Chunk:
        """The same rows, with the same budget."""
        if not self.has_tolerance:
            return self
        plain = copy.copy(self)
        plain._request = replace(self._request, rules=self._request.rules.with_tolerance_up_to(0))
        del plain.rules
        return plain

    def is_tolerant(self, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Whether the decision still turns with the effects weaker, and with them stronger."""
        if not self.has_tolerance:
            return np.ones(len(sources), bool)
        played = [self.rules.outcomes_in(plans, sources, story) for story in _STORIES]
        outcomes, passes = map(np.concatenate, zip(*played, strict=True))
        each = np.tile(sources, len(_STORIES))
        passes &= self.verify(self.table.build(outcomes, each), each).valid
        return np.asarray(passes.reshape(len(_STORIES), -1).all(0))

    def fewest_accepting(self, share: float | None) -> int:
        retrained = self._fitted.retrained
        return 0 if retrained is None else retrained.fewest_accepting(share)

    def thresholds(self, position: int, j: int) -> np.ndarray:
        """The values of the number `j` at which the scores of the models that are read jump."""
        reads = [self._fitted.read] * bool(self.is_read[position])
        reads += [second.read for second in self.rules.facts.second_models]
        is_column = j < self.table.origin.shape[1]
        jumps = [read.jumps(j) for read in reads if isinstance(read, ReadModel) and is_column]
        return np.unique(np.concatenate([[], *jumps]))

    def aims_of(self, frame: pd.DataFrame, sources: np.ndarray) -> np.ndarray:
        """The aim of each finished row, with the cut-off that applies to it."""
        if self.goal.moving_cutoff is None:
            return self.aims[sources]
        outcomes = read_matrix(self.table.schema, frame)
        return self.goal.aims_at(self.aims, self.table, outcomes, sources)

    def survival(self, frame: pd.DataFrame, sources: np.ndarray) -> np.ndarray:
        """The share of retrained models that accept finished rows; NaN if there are none."""
        retrained = self._fitted.retrained
        if retrained is None:
            return np.full(len(frame), np.nan)
        return retrained.survival(self.goal, frame, self.aims_of(frame, sources))

    def judge(self, plans: np.ndarray, sources: np.ndarray) -> Judgement:
        """Put plans to the rules, the user's own model and, if they count, the retrained ones."""
        rules = self.rules
        outcomes = rules.rows.storable(rules.play(rules.amounts(plans), sources).final)
        is_feasible = rules.complete(plans, sources)[1]
        frame = self.table.build(outcomes, sources)
        verdict = self.verify(frame, sources)
        at = np.flatnonzero(is_feasible & verdict.valid)
        is_feasible[at] = self.is_tolerant(plans[at], sources[at])
        survival = np.full(len(sources), np.nan)
        if self.min_survival or self.robustness is not None:
            at = np.flatnonzero(is_feasible & verdict.valid)
            survival[at] = self.survival(frame.iloc[at], sources[at])
        return Judgement(outcomes, is_feasible, verdict, self.aims_of(frame, sources), survival)

    def verify(self, frame: pd.DataFrame, sources: np.ndarray) -> Verdict:
        """Ask the user's own model about finished rows. A reading never stands in here."""
        goal = self.goal
        if self._is_presumed:
            scores, labels = self._confirm_and_ask(frame)
        else:
            scores, labels = ask(self._fitted.model, goal, frame)
        self.budget.charge(sources, price_of_asking(goal))
        return goal.judge(scores, labels, self.aims_of(frame, sources), goal.headroom)

    def _confirm_and_ask(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        model = self._fitted.model
        n_rows = len(self.table)
        own = self.table.frame
        both = pd.concat([own, frame], ignore_index=True) if len(frame) else own
        scores, labels = ask(model, self.goal, both)
        presumed_aims = self.aims
        presumed_needs = self.needs_change
        holds = self._agree(self.is_read, scores[:n_rows]).all()
        self._take_in(scores[:n_rows], labels[:n_rows])
        self._is_presumed = False
        holds &= (
            same_cells(self.aims, presumed_aims).all() & (self.needs_change == presumed_needs).all()
        )
        if not holds:
            raise Misread
        return scores[n_rows:], labels[n_rows:]
