"""What counts as a success.

A goal is the same for a whole call, but each row has an *aim* of its own: the classes that would
do for it and its cut-off, or the ends of its interval. Aims are a matrix with a line for each row.
A cut-off that is an expression *moves*: each candidate then has an aim of its own.
"""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._core.margins import TIE
from .._messages import brief, listing, unknown
from .._tables.expressions import NUMBER, Evaluator
from .._tables.parsing import new_names_in
from .._tables.per_row import PerRowReader, is_per_row
from .._tables.table import Table
from .asking import Model
from .outputs import ModelProfile

_MARGIN_DECIMALS = 5  # a model's last bits can vary with the batch, and must not steer the search
_OWN_LIMIT = "the row's own limit"
_OWN_CUTOFF = "the row's own cut-off"
_UNREACHABLE = 2.0  # stands for a cut-off that is no probability
_SUREST = 1 - 1e-4  # the highest probability that training aims for
_TRAINING_STRIDE = 2.0  # how far a regressor's spare examples aim, in logits: one deviation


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


def make_goal(
    model: Model,
    target: Any,
    threshold: Any,
    headroom: float,
    per_row: PerRowReader,
) -> Goal:
    if model.profile.classes:
        goal = ClassGoal(model, target, headroom)
        return goal if threshold is None else goal.with_threshold(model, threshold, per_row)
    if threshold is not None:
        raise ValueError("A regressor takes no threshold. Put the limit in target=(low, high).")
    rows = per_row.rows.frame
    present = cache(lambda: model.scores(rows)[:, 0] if len(rows) else np.zeros(0))
    return IntervalGoal(model.profile, target, headroom, per_row.with_name("prediction", present))


class ClassGoal(Goal):
    """The goal of a classifier.

    A row's aim has a 1 for each class that would do for it, and then its cut-off or NaN.
    """

    def __init__(self, model: Model, target: Any, headroom: float) -> None:
        self.target = target
        self.headroom = headroom
        self._threshold: Any = None
        self._by_row = np.zeros(0)  # the cut-off of each row of the query, as it stands
        self._take_model(model)
        self._wanted = None if target is None else self._read_target(target)
        if headroom > 1:
            raise ValueError(f"{self} asks for a probability above 1. Lower the headroom.")

    def _take_model(self, model: Model) -> None:
        self.profile = model.profile
        self.predict_decides = model.has_own_predict and not self._has_threshold
        self.breaks_ties = model.has_own_predict or model.output.is_label
        self._output = model.output
        self._classes = np.array(self.profile.classes, object)
        if (self._has_threshold or self.headroom) and not self._output.is_probability:
            raise ValueError(
                "threshold and headroom need probabilities, and the model has no predict_proba or "
                "returns only labels. Drop them, pass its probability, or wrap the model in "
                "CalibratedClassifierCV."
            )

    @property
    def _has_threshold(self) -> bool:
        return self._threshold is not None

    def _read_target(self, target: Any) -> np.ndarray:
        classes = self.profile.classes
        wanted = list(target) if isinstance(target, set | frozenset) else [target]
        if not wanted:
            raise ValueError(f"target is an empty set. Choose from {listing(classes)}.")
        for label in wanted:
            if isinstance(label, list | tuple) or np.ndim(label) or label not in classes:
                error = unknown("class", label, classes, "target")
                raise ValueError(f"{error} For any of several classes, give a set.")
        return np.array([label in wanted for label in classes])

    def with_threshold(self, model: Model, threshold: Any, per_row: PerRowReader) -> ClassGoal:
        remedy = "Give a probability above 0, at most 1."
        is_probability = isinstance(threshold, Real) and 0 < float(threshold) <= 1
        if not is_probability and not is_per_row(threshold):
            raise ValueError(f"threshold is {brief(threshold)}. {remedy}")
        name = f"threshold={brief(threshold)}"
        if self.target is None:
            raise ValueError(f"{name} needs a target: the class that must reach it.")
        goal = copy.copy(self)
        goal._threshold = threshold if isinstance(threshold, str | Real) else _OWN_CUTOFF
        goal._take_model(model)
        goal._by_row = cutoffs = per_row.numbers(threshold, name)
        per_row.require((cutoffs > 0) & (cutoffs <= 1), f"{name} is no probability", remedy)
        if cutoffs.max(initial=0) + self.headroom > 1:
            raise ValueError(f"{goal} asks for a probability above 1. Lower the headroom.")
        if isinstance(threshold, str) and new_names_in(threshold):
            goal.moving_cutoff = threshold
        return goal

    def __str__(self) -> str:
        if self._wanted is None:
            return str(GoalTerms(classes=("the runner-up class",), headroom=self.headroom))
        return str(self._terms(self._wanted, self._threshold))

    def for_aims(self, aims: np.ndarray) -> str:
        if self._wanted is not None or not len(aims):
            return str(self)
        counts = zip(self._classes, _classes_of(aims).sum(0).tolist(), strict=True)
        classes = [f"{label} for {n} row{'s' * (n != 1)}" for label, n in counts if n]
        return str(GoalTerms(classes=(", ".join(classes),), headroom=self.headroom))

    def terms(self, aim: np.ndarray) -> GoalTerms:
        cutoff = self.moving_cutoff or (aim[-1] if self._has_threshold else None)
        return self._terms(_classes_of(aim), cutoff)

    def _terms(self, wanted: np.ndarray, cutoff: Any) -> GoalTerms:
        if isinstance(cutoff, Real):
            cutoff = f"{cutoff:g}"
        elif cutoff not in (None, _OWN_CUTOFF):
            cutoff = f"({cutoff.strip()})"
        return GoalTerms(
            classes=tuple(map(str, self._classes[wanted])),
            cutoff=cutoff,
            is_moving=self.moving_cutoff is not None,
            headroom=self.headroom,
        )

    def aims(self, scores: np.ndarray, labels: np.ndarray, positions: np.ndarray) -> np.ndarray:
        aims = np.full((len(scores), len(self._classes) + 1), np.nan)
        aims[:, :-1] = self._runners_up(scores, labels) if self._wanted is None else self._wanted
        if self._has_threshold:
            aims[:, -1] = self._by_row[positions]
        return aims

    def _runners_up(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        is_class = np.eye(len(self._classes), dtype=bool)
        return is_class[np.where(is_class[labels], -np.inf, scores).argmax(1)]

    def cutoffs(self, aims: np.ndarray) -> np.ndarray:
        return aims[:, -1]

    def implied_labels(self, scores: np.ndarray) -> np.ndarray:
        if not self.profile.cutoff:
            return scores.argmax(1)
        lead = np.diff(self._output.logits(scores)).ravel()
        return (lead >= self.profile.cutoff).astype(int)

    def judge(
        self, scores: np.ndarray, labels: np.ndarray, aims: np.ndarray, headroom: float
    ) -> Verdict:
        wanted = _classes_of(aims)
        own = np.where(wanted, scores, -np.inf).max(1)
        rival = np.where(wanted, -np.inf, scores).max(1)
        valid = wanted[np.arange(len(labels)), labels]
        if not self.breaks_ties:
            valid &= own > rival  # nobody knows how the user would break a tie
        prediction = self._classes[labels]
        if not self._output.is_probability:
            margin = own - rival - self._lead_for(aims)
            return Verdict(valid, _steady(margin), np.full(len(valid), np.nan), prediction)

        floor = self.profile.floor
        probability = (scores * wanted).sum(1)
        if not self._has_threshold and scores.shape[1] > 2:
            needed = rival + 2 * headroom  # what one class gains, its rival loses
            margin = np.log(np.maximum(own, floor) / np.maximum(needed, floor))
            reached = own >= needed
        else:
            needed = self.needed_probability(aims) + headroom
            margin = _clipped_logit(probability, floor) - _clipped_logit(needed, floor)
            reached = probability >= needed
        if self._has_threshold:
            valid = reached
        elif headroom:
            valid &= reached
        return Verdict(valid, _steady(margin), probability, prediction)

    def last_score_between(self, aims: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        wants_first, wants_second = _classes_of(aims).T
        if self._output.is_probability:
            own = self.needed_probability(aims) + self.headroom
            edge = np.where(wants_second, own, 1 - own)
        else:
            edge = np.full(len(aims), self.profile.cutoff / 2)
        # A tie goes to the first class, and just reaching a threshold is enough.
        wins_tie = wants_first | (self._has_threshold or self.headroom > 0)
        inwards = np.where(wins_tie, -TIE, TIE)
        low = np.where(wants_first, -np.inf, edge + inwards)
        high = np.where(wants_second, np.inf, edge - inwards)
        return low, high

    def _lead_for(self, aims: np.ndarray) -> np.ndarray:
        """The lead that `predict` asks of each aim. Only two classes ever have a cut-off."""
        return np.where(aims[:, 1], self.profile.cutoff, -self.profile.cutoff)

    def needed_probability(self, aims: np.ndarray) -> np.ndarray:
        is_by_predict = not self._has_threshold and len(self._classes) == 2
        return expit(self._lead_for(aims)) if is_by_predict else self.cutoffs(aims)

    def for_generator(self, scores: np.ndarray, aims: np.ndarray) -> TrainingGoals:
        return self._with_leads(np.where(_classes_of(aims), scores, -np.inf).argmax(1), aims[:, -1])

    def spare_goals(
        self, scores: np.ndarray, labels: np.ndarray, rng: np.random.Generator
    ) -> TrainingGoals:
        n_classes = len(self._classes)
        goals = (labels + rng.integers(1, n_classes, len(labels))) % n_classes
        return self._with_leads(goals, np.median(self._by_row) if self._has_threshold else np.nan)

    def others(self, model: Model, scores: np.ndarray) -> list[Goal]:
        if self._wanted is None:
            return []
        return [ClassGoal(model, label, 0.0) for label in self._classes[~self._wanted]]

    def for_model(self, model: Model) -> Goal:
        goal = copy.copy(self)
        goal.headroom = 0.0
        goal._take_model(model)
        return goal

    def _with_leads(self, goals: np.ndarray, cutoffs: Any) -> TrainingGoals:
        lead = np.where(goals == 1, self.profile.cutoff, -self.profile.cutoff)
        if not self._output.is_probability:
            return TrainingGoals(goals, lead)
        needed = expit(lead)
        if self._has_threshold and self._wanted is not None:
            needed = np.where(self._wanted[goals], cutoffs, needed)
        return TrainingGoals(goals, _clipped_logit(needed + self.headroom, 1 - _SUREST))


def _classes_of(aims: np.ndarray) -> np.ndarray:
    return aims[..., :-1] > 0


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
        margin = _steady(np.where(aims[:, 2], over_low, under_high) / self.profile.unit)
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


def _clipped_logit(probability: Any, floor: float) -> np.ndarray:
    return logit(np.clip(probability, floor, 1 - floor))


def _steady(margin: np.ndarray) -> np.ndarray:
    return np.round(margin, _MARGIN_DECIMALS)
