"""The goal of a regressor: a prediction between two ends."""

from __future__ import annotations

import copy
import math
from numbers import Real
from typing import Any

import numpy as np

from ..._core.margins import TIE
from ..._expressions.per_row import PerRowReader, is_per_row
from ..._messages import brief
from ..ask.asking import Model
from ..ask.outputs import ModelProfile
from .base import Goal, GoalTerms, TrainingGoals, Verdict, steady

_OWN_LIMIT = "the row's own limit"
_TRAINING_STRIDE = 2.0  # how far a regressor's spare examples aim, in logits: one deviation


class IntervalGoal(Goal):
    """The goal of a regressor. A row's aim is (lowest, highest, 1 if it must go up)."""

    def __init__(
        self, profile: ModelProfile, target: Any, headroom: float, per_row: PerRowReader
    ) -> None:
        _check_interval(target)
        self.profile = profile
        self.headroom = headroom
        self._texts = [_end_text(end) for end in target]
        low = per_row.numbers(
            -math.inf if target[0] is None else target[0], "The low end of target"
        )
        high = per_row.numbers(
            math.inf if target[1] is None else target[1], "The high end of target"
        )
        per_row.require(
            low <= high, "target has low above high", "Give (low, high), in that order."
        )
        has_room = low + headroom <= high - headroom
        per_row.require(
            has_room, f"{self} leaves no room", "Lower the headroom, or widen the target."
        )
        self._ends = np.column_stack([low, high])

    def __str__(self) -> str:
        return str(GoalTerms(low=self._texts[0], high=self._texts[1], headroom=self.headroom))

    def terms(self, aim: np.ndarray) -> GoalTerms:
        own = [None if math.isinf(end) else f"{end:.7g}" for end in aim[:2]]
        pairs = zip(self._texts, own, strict=True)
        low, high = (mine if text == _OWN_LIMIT else text for text, mine in pairs)
        return GoalTerms(low=low, high=high, headroom=self.headroom)

    def aims(self, scores: np.ndarray, labels: np.ndarray, positions: np.ndarray) -> np.ndarray:
        ends = self._ends[positions]
        # The nearer end is the one to pass; for a row that is already inside, too.
        goes_up = scores[:, 0] - ends[:, 0] < ends[:, 1] - scores[:, 0]
        return np.column_stack([ends, goes_up])

    def last_score_between(self, aims: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slack = TIE * self.profile.unit - self.headroom
        return aims[:, 0] - slack, aims[:, 1] + slack

    def judge(
        self, scores: np.ndarray, labels: np.ndarray, aims: np.ndarray, headroom: float
    ) -> Verdict:
        prediction = scores[:, 0]
        over_low = prediction - aims[:, 0] - headroom
        under_high = aims[:, 1] - prediction - headroom
        margin = steady(np.where(aims[:, 2], over_low, under_high) / self.profile.unit)
        valid = (over_low >= 0) & (under_high >= 0)
        return Verdict(valid, margin, np.full(len(valid), np.nan), prediction)

    def for_generator(self, scores: np.ndarray, aims: np.ndarray) -> TrainingGoals:
        goes_up = scores[:, 0] < aims[:, 0]
        lead = np.where(goes_up, aims[:, 0], -aims[:, 1]) + self.headroom
        return TrainingGoals(goes_up.astype(int), lead / self.profile.unit)

    def spare_goals(
        self, scores: np.ndarray, labels: np.ndarray, rng: np.random.Generator
    ) -> TrainingGoals:
        goes_up = rng.integers(2, size=len(scores))
        lead_now = np.where(goes_up, scores[:, 0], -scores[:, 0]) / self.profile.unit
        return TrainingGoals(goes_up, lead_now + _TRAINING_STRIDE)

    def others(self, model: Model, scores: np.ndarray) -> list[Goal]:
        low, high = np.quantile(scores, [0.25, 0.75])
        return [self._with_ends(high, math.inf), self._with_ends(-math.inf, low)]

    def for_model(self, model: Model) -> Goal:
        goal = copy.copy(self)
        goal.headroom = 0.0
        return goal

    def _with_ends(self, low: float, high: float) -> Goal:
        goal = copy.copy(self)
        goal.headroom = 0.0
        goal._ends = np.tile([low, high], (len(self._ends), 1))
        return goal


def _end_text(end: Any) -> str | None:
    if end is None:
        return None
    return _OWN_LIMIT if is_per_row(end) else str(end)


def _check_interval(target: Any) -> None:
    if isinstance(target, tuple | list) and len(target) == 2:
        given = [end for end in target if end is not None]
        constants = [end for end in given if not is_per_row(end)]
        are_numbers = all(isinstance(end, Real) and not math.isnan(end) for end in constants)
        if given and are_numbers and constants == sorted(constants):
            return
    raise ValueError(
        f"The model is a regressor, and target is {brief(target)}. Give target=(low, high), in "
        "that order, with None for an open end."
    )
