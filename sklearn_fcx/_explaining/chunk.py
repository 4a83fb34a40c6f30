"""Some rows, with the model, rules, cost and plausibility bound to them."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pandas as pd
import torch

from .._core.arrays import Candidates
from .._core.budget import Budget
from .._core.cost import Cost
from .._core.density import USUAL_QUANTILE, Plausibility
from .._core.scoring import Scorer
from .._models.goals import Verdict
from .._models.readers.read import ReadModel, agrees
from .._models.robust_scoring import RobustScorer
from .._models.scoring import ask, price_of_asking
from .._solvers.problem import Problem
from .._tables.table import Table
from ..constraints._bound_rules import BoundRules
from ..nn._proposer import MenuProposer, RedrawingProposer
from .request import USUAL_BUDGET, FittedState, Request

_LARGEST_SHORTFALL = 20.0
_MOST_ACCEPTED = 1000
_NEAREST_IF_NONE_ACCEPTED = 20


class WrongPresumptionError(Exception):
    """The model does not say of the rows what its reading does."""


class Chunk:
    """Arrays by row, and `sources`, count from the chunk's own first row.

    A call to a Pipeline takes longer than solving a row. So with `presumes`, the reading stands in
    for the model until the first `verify`, which asks about the rows and their answers together.
    """

    def __init__(
        self, fitted: FittedState, request: Request, table: Table, presumes: bool = False
    ) -> None:
        self.fitted = fitted
        self.request = request
        self.table = table
        goal = request.goal
        price = price_of_asking(goal)
        self.budget = Budget(len(table), request.first_budget, request.further_budget, price)
        self.budget.charge(np.arange(len(table)), price)
        self._accepted_by_aim: dict[bytes, np.ndarray] = {}

        is_covered, read_scores = self._read_rows()
        self._is_presumed = presumes and len(table) > 0 and is_covered.all()
        if self._is_presumed:
            self._take_in(read_scores, goal.implied_labels(read_scores))
        else:
            self._take_in(*ask(fitted.model, goal, table.frame))

        # The reading is trusted on the rows that it covers and scores right. Their margins are
        # always its own, so that a presumption, which depends on the batch, changes no answer.
        self.is_read = is_covered.copy()
        self.margin = self.before.margin.copy()
        if is_covered.any():
            self.is_read[is_covered] = agrees(fitted.model, read_scores, self.scores[is_covered])
            trusted = read_scores[self.is_read[is_covered]]
            aims = self.aims[self.is_read]
            verdict = goal.judge(trusted, goal.implied_labels(trusted), aims, goal.headroom)
            self.margin[self.is_read] = verdict.margin

    def _read_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Which rows the reading covers, and its scores for those."""
        read = self.fitted.read
        if self.request.reading_scorer is None or not isinstance(read, ReadModel):
            return np.zeros(len(self.table), bool), np.zeros((0, 1))
        is_covered = read.covers(self.table)
        return is_covered, read.scores(self.table.origin[is_covered])

    def _take_in(self, scores: np.ndarray, labels: np.ndarray) -> None:
        """Note what the model says of the rows as they are."""
        goal = self.request.goal
        self.scores = scores
        self.labels = labels
        self.aims = goal.aims(scores, labels, self.table.positions)
        self.before = goal.judge(scores, labels, self.aims, goal.headroom)
        # Headroom is asked of answers, and does not make an accepted row need one.
        self.needs_change = ~goal.judge(scores, labels, self.aims, 0.0).valid

    @cached_property
    def cost(self) -> Cost:
        return Cost(
            self.fitted.schema.features,
            self.table.origin,
            self.request.cell_costs(self.table),
            self.request.weights,
            self.request.rules.facts.counts,
            self.request.settings.change_cost,
        )

    @cached_property
    def rules(self) -> BoundRules:
        return BoundRules(self.request.rules, self.table, self.cost)

    @cached_property
    def plausibility(self) -> Plausibility:
        """Also for reporting, where the search is not to heed it."""
        quantile = self.request.settings.plausibility or USUAL_QUANTILE
        return Plausibility(self.fitted.density, quantile, self.table.origin)

    @property
    def shortfall(self) -> np.ndarray:
        """How many logits each row is from its goal."""
        return np.clip(-self.margin, 0, _LARGEST_SHORTFALL)

    @property
    def robustness(self) -> float | None:
        return self.request.settings.robustness

    def thresholds(self, position: int, j: int) -> np.ndarray:
        """Where the model's trees split the number `j`; nowhere, if this row is not read."""
        read = self.fitted.read
        return (
            read.cuts[j] if isinstance(read, ReadModel) and self.is_read[position] else np.zeros(0)
        )

    @property
    def caution(self) -> float | None:
        """What the share asked for takes; None without `robustness`."""
        share = self.request.settings.robustness
        retrained = self.fitted.retrained
        return None if share is None or retrained is None else retrained.caution_for(share)

    def scorer(self, reads: bool, caution: float | None = None) -> Scorer:
        """With `reads`, for the rows that are read. With a caution, the guides have a say."""
        own = self.request.scorer(self.table, self.aims)
        if reads and self.request.reading_scorer is not None:
            own = self.request.reading_scorer(self.aims, self.rules.limits, own)
        retrained = self.fitted.retrained
        if caution is None or retrained is None:
            return own
        return RobustScorer(own, retrained, self.request.goal, self.table, self.aims, caution)

    def survival(
        self, frame: pd.DataFrame, sources: np.ndarray, were_guided: bool = False
    ) -> np.ndarray:
        """The share of retrained models that accept finished rows; NaN if there are none."""
        retrained = self.fitted.retrained
        if retrained is None:
            return np.full(len(frame), np.nan)
        were_guided |= self.request.settings.robustness is not None
        return retrained.survival(self.request.goal, frame, self.aims[sources], were_guided)

    def problem(self, scorer: Scorer) -> Problem:
        budget = self.budget
        if not scorer.takes_model_rows:
            effort = max(budget.first_option, USUAL_BUDGET)
            if isinstance(scorer, RobustScorer):
                effort //= 2  # each candidate takes many models, and more would only overfit them
            budget = Budget(len(self.table), effort, effort, reserve=0)
        margin = self.margin
        if isinstance(scorer, RobustScorer) and len(margin):
            each = np.arange(len(margin))
            margin = np.minimum(margin, scorer.cautious_margin(self.table.origin, each))
        heeds_plausibility = self.request.settings.plausibility is not None
        return Problem(
            features=self.fitted.schema.features,
            rules=self.rules,
            cost=self.cost,
            scorer=scorer,
            budget=budget,
            plausibility=self.plausibility if heeds_plausibility else None,
            margin=margin,
            accepted=self._accepted,
            seed=self.fitted.seed,
            n_threads=torch.get_num_threads(),  # which heeds OMP_NUM_THREADS, and so joblib too
        )

    def proposals(self, positions: np.ndarray) -> Candidates:
        """The generator's draws for these rows."""
        proposer = self.fitted.proposer
        if proposer is None:
            return Candidates(positions[:0], self.table.origin[:0])
        if isinstance(proposer, MenuProposer) and not self.request.settings.refine:
            proposer = RedrawingProposer(proposer, self.fitted.seed)
        goals = self.request.goal.for_generator(self.scores, self.aims).goal
        return proposer.propose(
            self.rules.limits, positions, goals[positions], self.shortfall[positions]
        )

    def verify(self, frame: pd.DataFrame, sources: np.ndarray, headroom: bool = True) -> Verdict:
        """The last word on finished rows, which is always the user's own model's."""
        goal = self.request.goal
        if self._is_presumed:
            scores, labels = self._confirm_and_ask(frame)
        else:
            scores, labels = ask(self.fitted.model, goal, frame)
        self.budget.charge(sources, price_of_asking(goal))
        return goal.judge(scores, labels, self.aims[sources], goal.headroom if headroom else 0.0)

    def _confirm_and_ask(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        model = self.fitted.model
        n_rows = len(self.table)
        own = self.table.frame
        both = pd.concat([own, frame], ignore_index=True) if len(frame) else own
        scores, labels = ask(model, self.request.goal, both)

        presumed_aims = self.aims
        presumed_needs = self.needs_change
        holds = agrees(model, self.scores, scores[:n_rows]).all()
        self._take_in(scores[:n_rows], labels[:n_rows])
        self._is_presumed = False
        holds &= (self.aims == presumed_aims).all() & (self.needs_change == presumed_needs).all()
        if not holds:
            raise WrongPresumptionError
        return scores[n_rows:], labels[n_rows:]

    def _accepted(self, position: int) -> np.ndarray:
        """Training rows that reach a row's aim, inliers first, or else those that come nearest."""
        key = self.aims[position].tobytes()
        if key not in self._accepted_by_aim:
            goal = self.request.goal
            density = self.fitted.density
            scores = self.fitted.reference_scores
            aims = np.tile(self.aims[position], (len(scores), 1))
            margin = goal.judge(scores, scores.argmax(1), aims, goal.headroom).margin
            chosen = np.flatnonzero(margin > 0)
            if not len(chosen):
                chosen = np.argsort(-margin, kind="stable")[:_NEAREST_IF_NONE_ACCEPTED]
            is_outlier = density.factors[chosen] > density.limit(USUAL_QUANTILE)
            self._accepted_by_aim[key] = chosen[np.argsort(is_outlier, kind="stable")]
        return self.fitted.density.values[self._accepted_by_aim[key][:_MOST_ACCEPTED]]
