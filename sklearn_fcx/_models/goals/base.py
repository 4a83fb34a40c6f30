"""What every goal can do, and the records that it gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from ..._expressions.evaluating import Evaluator
from ..._expressions.tree import NUMBER
from ..._tables.table import Table
from ..ask.asking import Model
from ..ask.outputs import ModelProfile

_MARGIN_DECIMALS = 5  # a model's last bits can vary with the batch, and must not steer the search
_UNREACHABLE = 2.0  # stands for a cut-off that is no probability


@dataclass(frozen=True)
class Verdict:
    valid: np.ndarray
    margin: np.ndarray  # in logits; it only guides the search
    probability: np.ndarray  # of the target; NaN if the model has none
    prediction: np.ndarray


@dataclass(frozen=True)
class TrainingGoals:
    """For each row, a class (or down, 0, and up, 1) and the lead in logits that reaches it."""

    goal: np.ndarray
    lead: np.ndarray


@dataclass(frozen=True, kw_only=True)
class GoalTerms:
    """A goal as texts, ready to be put into words. Its `str` is for errors and the JSON."""

    classes: tuple[str, ...] = ()
    cutoff: str | None = None
    is_moving: bool = False
    low: str | None = None
    high: str | None = None
    headroom: float = 0.0

    def __str__(self) -> str:
        classes = " or ".join(self.classes)
        ends = [(">=", self.low), ("<=", self.high)]
        parts = [f"prediction {sign} {end}" for sign, end in ends if end is not None]
        if self.classes:
            parts = [f"P({classes}) >= {self.cutoff}" if self.cutoff else f"prediction = {classes}"]
        headroom = f", with headroom {self.headroom:g}" if self.headroom else ""
        return (" and ".join(parts) or "any prediction") + headroom


class Goal:
    """`scores` are the model's, and `labels` the positions of the classes that it predicts."""

    profile: ModelProfile
    headroom: float
    moving_cutoff: str | None = None
    predict_decides = False  # the labels must come from the model's own `predict`

    def aims(self, scores: np.ndarray, labels: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The aim of each row, from what the model says of it now."""
        raise NotImplementedError

    def aims_at(
        self, aims: np.ndarray, table: Table, outcomes: np.ndarray, sources: np.ndarray
    ) -> np.ndarray:
        """The aim of each changed row, from the `aims` of the rows of `table` as they are."""
        own = aims[sources]
        if self.moving_cutoff is not None:
            cutoffs = Evaluator(self.moving_cutoff, table, outcomes, sources).result(NUMBER)
            own[:, -1] = np.where((cutoffs > 0) & (cutoffs <= 1), cutoffs, _UNREACHABLE)
        return own

    def cutoffs(self, aims: np.ndarray) -> np.ndarray:
        """The probability that each aim must reach; NaN where there is no `threshold`."""
        return np.full(len(aims), np.nan)

    def needed_probability(self, aims: np.ndarray) -> np.ndarray:
        """The same, but also where `predict` cuts between two classes."""
        return self.cutoffs(aims)

    def judge(
        self, scores: np.ndarray, labels: np.ndarray, aims: np.ndarray, headroom: float
    ) -> Verdict:
        raise NotImplementedError

    def implied_labels(self, scores: np.ndarray) -> np.ndarray:
        """What `predict` most likely says, given the scores."""
        return scores.argmax(1)

    def for_generator(self, scores: np.ndarray, aims: np.ndarray) -> TrainingGoals:
        raise NotImplementedError

    def spare_goals(
        self, scores: np.ndarray, labels: np.ndarray, rng: np.random.Generator
    ) -> TrainingGoals:
        """A random other goal for each row, so that the generator can serve a new target."""
        raise NotImplementedError

    def others(self, model: Model, scores: np.ndarray) -> list[Goal]:
        """Goals that a later call may ask for instead. `scores` are those of training rows."""
        raise NotImplementedError

    def for_model(self, model: Model) -> Goal:
        """The same goal for another model with the same classes, and with no headroom."""
        raise NotImplementedError

    def last_score_between(self, aims: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest last score that meet each aim: for two classes or a regressor."""
        raise NotImplementedError

    def terms(self, aim: np.ndarray) -> GoalTerms:
        """One row's goal, with its own class, cut-off or limits."""
        raise NotImplementedError

    def for_aims(self, aims: np.ndarray) -> str:
        """The condition in words for all these rows together."""
        return str(self)


def clipped_logit(probability: Any, floor: float) -> np.ndarray:
    return logit(np.clip(probability, floor, 1 - floor))


def steady(margin: np.ndarray) -> np.ndarray:
    return np.round(margin, _MARGIN_DECIMALS)
