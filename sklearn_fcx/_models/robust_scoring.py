"""Score candidates by the explained model and by the guides among the retrained ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.margins import deviations_of, margins_of
from .._core.scoring import ModelStructure, Scorer, Scores
from .._tables.table import Table
from .goals import Goal
from .read.scoring import raw_goals
from .retrained.models import Retrained, verdict_of

_LARGEST_MARGIN = 10.0  # in logits; one model that is certain must not outweigh the rest


@dataclass
class RobustScorer(Scorer):
    """Passes what `own` passes, if the guides' mean margin is `n_std` deviations above zero.

    A search would find the places where a few guides agree by chance. So they never count as
    agreeing better than they do on the row itself, which no search has picked.
    """

    own: Scorer
    retrained: Retrained
    goal: Goal
    table: Table
    aims: np.ndarray  # with each row's lowest cut-off, if that moves
    n_std: float

    def __post_init__(self) -> None:
        self.price = self.own.price
        self.takes_model_rows = self.own.takes_model_rows
        self.is_decisive = self.own.is_decisive

    def score(self, outcomes: np.ndarray, sources: np.ndarray) -> Scores:
        own = self.own.score(outcomes, sources)
        cautious = self.cautious_margin(outcomes, sources)
        return Scores(own.valid & (cautious >= 0), np.minimum(own.margin, cautious))

    def decide(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self.own.decide(outcomes, sources) & (self.cautious_margin(outcomes, sources) >= 0)

    def structure(self) -> ModelStructure | None:
        return self._structure

    def cautious_margin(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        model = self._structure
        if model is not None:
            margin = margins_of(model.raw_of(outcomes), model.goals, sources.astype(np.int64))
            if self.goal.moving_cutoff:
                aims = self.goal.aims_at(self.aims, self.table, outcomes, sources)
                margin -= model.rise(self.goal.cutoffs(aims), sources)
            return margin / self.goal.profile.unit
        margins = self._asked_margins(outcomes, sources)
        deviation = np.maximum(margins.std(0), self._asked_deviation_of_rows[sources])
        return margins.mean(0) - self.n_std * deviation

    @cached_property
    def _asked_deviation_of_rows(self) -> np.ndarray:
        return self._asked_margins(self.table.origin, np.arange(len(self.table))).std(0)

    def _asked_margins(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """(n_guides, n_candidates): each guide's margin, found by asking it."""
        frame = self.table.build(outcomes, sources)
        aims = self.goal.aims_at(self.aims, self.table, outcomes, sources)
        margins = []
        for guide in self.retrained.guides:
            verdict = verdict_of(guide, self.goal, frame, aims)
            # A regressor's margin goes on rising past the far end of the interval.
            margins.append(np.where(verdict.valid, 1, -1) * np.abs(verdict.margin))
        return np.clip(margins, -_LARGEST_MARGIN, _LARGEST_MARGIN)

    @cached_property
    def _structure(self) -> ModelStructure | None:
        joint = self.retrained.joint
        own = self.own.structure()
        if joint is None or own is None or (self.goal.moving_cutoff and not own.raw_scale.scale):
            return None
        others = [self.goal.for_model(guide) for guide in self.retrained.guides]
        goals = raw_goals(joint.parts, [self.goal, *others], self.aims)
        # No proof rests on the guides, so they need no slack.
        model = replace(
            own,
            reading=joint.reading,
            cuts=joint.cuts,
            goals=goals,
            slack=np.zeros(len(self.aims)),
            leaf_slack=np.zeros(len(joint.reading.leaves)),
        )
        cautious = goals._replace(
            n_std=np.full(len(self.aims), self.n_std),
            least_deviation=deviations_of(model.raw_of(self.table.origin), goals),
        )
        return replace(model, goals=cautious)
