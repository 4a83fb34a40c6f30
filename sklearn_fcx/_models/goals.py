"""What counts as a success, and the one question that the search asks of the model."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from .._messages import brief, unknown
from .._tables.table import Table
from .asking import Model
from .outputs import ModelProfile


@dataclass(frozen=True)
class Goal:
    target: Any
    threshold: float | None
    headroom: float

    def __str__(self) -> str:
        if is_interval(self.target):
            ends = zip((">=", "<="), self.target, strict=True)
            text = " and ".join(f"prediction {sign} {end}" for sign, end in ends if end is not None)
        elif self.threshold is not None:
            text = f"P({self.target}) >= {self.threshold:g}"
        else:
            text = f"prediction = {'the runner-up class' if self.target is None else self.target}"
        return text + (f", with headroom {self.headroom:g}" if self.headroom else "")

    @property
    def interval(self) -> tuple[float, float]:
        low, high = self.target
        return -math.inf if low is None else low, math.inf if high is None else high


def is_interval(target: Any) -> bool:
    return isinstance(target, tuple | list)


def make_goal(
    protocol: ModelProfile, target: Any, threshold: float | None, headroom: float
) -> Goal:
    goal = Goal(target, threshold, headroom)
    if protocol.kind == "regression":
        _check_interval(goal)
        return goal
    if target is not None and (np.ndim(target) or target not in protocol.classes):
        raise unknown("class", target, protocol.classes, "target")
    if threshold is not None and target is None:
        raise ValueError(f"threshold={threshold} needs a target: the class that must reach it.")
    if (threshold is not None or headroom) and protocol.kind != "probability":
        raise ValueError(
            "threshold and headroom need probabilities, and the model has no predict_proba. "
            "Drop them, or wrap the model in CalibratedClassifierCV."
        )
    if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold <= 1):
        raise ValueError(f"threshold is {brief(threshold)}. Give a probability above 0, at most 1.")
    if (threshold or 0) + headroom > 1:
        raise ValueError(f"{goal} asks for a probability above 1. Lower the headroom.")
    return goal


def _check_interval(goal: Goal) -> None:
    ends = [end for end in goal.target if end is not None] if is_interval(goal.target) else []
    numeric = all(isinstance(end, Real) and not math.isnan(end) for end in ends)
    if not ends or len(goal.target) != 2 or not numeric or np.diff(goal.interval) < 0:
        raise ValueError(
            f"The model is a regressor, and target is {brief(goal.target)}. Give "
            "target=(low, high), in that order, with None for an open end."
        )
    if goal.threshold is not None:
        raise ValueError("A regressor takes no threshold. Put the limit in target=(low, high).")
    if np.diff(goal.interval) < 2 * goal.headroom:
        raise ValueError(f"{goal} leaves no room. Lower the headroom, or widen the target.")


def runner_up(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    others = np.where(np.arange(scores.shape[1]) == labels[:, None], -np.inf, scores)
    return others.argmax(1)


@dataclass(frozen=True)
class Verdict:
    valid: np.ndarray
    margin: np.ndarray  # in logits; it only guides the search
    probability: np.ndarray
    prediction: np.ndarray


class Oracle:
    """Asks the model about candidates for the rows of a table, and counts what it asks."""

    def __init__(self, blackbox: Model, goal: Goal, table: Table) -> None:
        self.blackbox, self.goal, self.table = blackbox, goal, table
        self.spent = np.zeros(len(table), int)
        self._protocol = blackbox.profile
        self._predict_decides = goal.threshold is None and blackbox.has_own_predict
        second_call = self._predict_decides
        self.verify_price = 1 + second_call
        self.price = 1 + (second_call and self._protocol.ask_predict)
        rows = np.arange(len(table))
        scores, labels = self._ask(table.frame.copy(), rows, exact=True)
        self.wanted = self._wanted(scores, labels)
        self.already = self._judge(scores, labels, self.wanted, 0.0).valid
        self.before = self._judge(scores, labels, self.wanted, goal.headroom)

    def __call__(self, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each candidate reaches the target, and by how much."""
        answer = self._ask(self.table.build(values, rows), rows, self.price == 2)
        verdict = self._judge(*answer, self.wanted[rows], self.goal.headroom)
        return verdict.valid, verdict.margin

    @property
    def is_decisive(self) -> bool:
        """Whether a call says what the model decides, and not just what its scores suggest."""
        return self.price == self.verify_price

    def always_ask_predict(self) -> None:
        self.price = self.verify_price

    def predicts_target(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        self.spent += np.bincount(rows, minlength=len(self.spent))
        return self.blackbox.labels(self.table.build(values, rows)) == self.wanted[rows]

    def verify(self, frame: pd.DataFrame, rows: np.ndarray, headroom: bool = True) -> Verdict:
        """The last word on a frame, from the model's own `predict` wherever that decides."""
        answer = self._ask(frame, rows, exact=True)
        return self._judge(*answer, self.wanted[rows], self.goal.headroom if headroom else 0.0)

    def margins_of(self, scores: np.ndarray, wanted: int) -> np.ndarray:
        """The margins of rows whose scores are known."""
        goals = np.full(len(scores), wanted)
        return self._judge(scores, scores.argmax(1), goals, self.goal.headroom).margin

    def _ask(
        self, frame: pd.DataFrame, rows: np.ndarray, exact: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        if not len(rows):
            return np.zeros((0, len(self._protocol.classes) or 1)), np.zeros(0, int)
        scores = self.blackbox.scores(frame)
        twice = exact and self.verify_price == 2
        self.spent += np.bincount(rows, minlength=len(self.spent)) * (1 + twice)
        if twice:
            return scores, self.blackbox.labels(frame)
        if self._protocol.cutoff:
            gaps = np.diff(self.blackbox.output.logits(scores)).ravel()
            return scores, (gaps >= self._protocol.cutoff).astype(int)
        return scores, scores.argmax(1)

    def _wanted(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if self._protocol.kind == "regression":
            return (scores[:, 0] < self.goal.interval[0]).astype(int)
        if self.goal.target is None:
            return runner_up(scores, labels)
        return np.full(len(scores), self._protocol.classes.index(self.goal.target))

    def _judge(
        self, scores: np.ndarray, labels: np.ndarray, wanted: np.ndarray, headroom: float
    ) -> Verdict:
        nothing = np.full(len(wanted), np.nan)
        if self._protocol.kind == "regression":
            low, high = self.goal.interval
            room = np.minimum(scores[:, 0] - low, high - scores[:, 0]) - headroom
            return Verdict(room >= 0, _steady(room / self._protocol.unit), nothing, scores[:, 0])
        each = np.arange(len(wanted))
        own, rival = scores[each, wanted], scores[each, runner_up(scores, wanted)]
        valid, prediction = labels == wanted, np.array(self._protocol.classes, object)[labels]
        cutoff = self._protocol.cutoff * (2 * wanted - 1)
        if self._protocol.kind != "probability":
            return Verdict(valid, _steady(own - rival - cutoff), nothing, prediction)
        floor = self._protocol.floor
        if self.goal.threshold is None and scores.shape[1] > 2:
            needed = rival + 2 * headroom  # what one class gains, its rival loses
            margin = np.log(np.maximum(own, floor) / np.maximum(needed, floor))
        else:
            needed = (self.goal.threshold or expit(cutoff)) + headroom
            margin = logit(own.clip(floor, 1 - floor)) - logit(np.clip(needed, floor, 1 - floor))
        if not self.blackbox.has_own_predict:
            valid &= own > rival  # nobody knows how the user would break a tie
        if self.goal.threshold is not None:
            valid = own >= needed
        elif headroom:
            valid &= own >= needed
        return Verdict(valid, _steady(margin), own, prediction)


def _steady(margin: np.ndarray) -> np.ndarray:
    """A model's last bits can vary with the batch, and must not steer the search."""
    return np.round(margin, 4)
