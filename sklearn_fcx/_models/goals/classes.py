"""The goal of a classifier: a class, with or without a cut-off."""

from __future__ import annotations

import copy
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit

from ..._core.margins import TIE
from ..._expressions.parsing import new_names_in
from ..._expressions.per_row import PerRowReader, is_per_row
from ..._messages import brief, listing, unknown
from ..ask.asking import Model
from .base import Goal, GoalTerms, TrainingGoals, Verdict, clipped_logit, steady

_OWN_CUTOFF = "the row's own cut-off"
_SUREST = 1 - 1e-4  # the highest probability that training aims for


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
            return Verdict(valid, steady(margin), np.full(len(valid), np.nan), prediction)

        floor = self.profile.floor
        probability = (scores * wanted).sum(1)
        if not self._has_threshold and scores.shape[1] > 2:
            needed = rival + 2 * headroom  # what one class gains, its rival loses
            margin = np.log(np.maximum(own, floor) / np.maximum(needed, floor))
            reached = own >= needed
        else:
            needed = self.needed_probability(aims) + headroom
            margin = clipped_logit(probability, floor) - clipped_logit(needed, floor)
            reached = probability >= needed
        if self._has_threshold:
            valid = reached
        elif headroom:
            valid &= reached
        return Verdict(valid, steady(margin), probability, prediction)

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
        return TrainingGoals(goals, clipped_logit(needed + self.headroom, 1 - _SUREST))


def _classes_of(aims: np.ndarray) -> np.ndarray:
    return aims[..., :-1] > 0
