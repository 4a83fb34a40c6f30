"""Score candidates by asking the user's model."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..._core.scoring import Scorer, Scores
from ..._tables.table import Table
from ..goals import Goal
from .asking import Model


def ask(model: Model, goal: Goal, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The scores and labels of a frame, from the model's own `predict` wherever that decides."""
    if not len(frame):
        return np.zeros((0, len(model.profile.classes) or 1)), np.zeros(0, int)
    if goal.predict_decides:
        return model.scores_and_labels(frame)
    scores = model.scores(frame)
    return scores, goal.implied_labels(scores)


def price_of_asking(goal: Goal) -> int:
    """The model rows that `ask` takes for each row."""
    return 1 + goal.predict_decides


class AskingScorer(Scorer):
    """Builds a frame of the candidates, and shows it to the model.

    Unless `asks_predict`, it takes the scores to imply the labels, which halves the calls.
    """

    def __init__(
        self, model: Model, goal: Goal, table: Table, aims: np.ndarray, asks_predict: bool
    ) -> None:
        self._model = model
        self._goal = goal
        self._table = table
        self._aims = aims
        self.is_decisive = asks_predict or not goal.predict_decides
        self.price = price_of_asking(goal) if self.is_decisive else 1

    def score(self, outcomes: np.ndarray, sources: np.ndarray) -> Scores:
        frame = self._table.build(outcomes, sources)
        if self.is_decisive:
            scores, labels = ask(self._model, self._goal, frame)
        else:
            scores = self._model.scores(frame)
            labels = self._goal.implied_labels(scores)
        verdict = self._goal.judge(
            scores, labels, self.aims_at(outcomes, sources), self._goal.headroom
        )
        return Scores(verdict.valid, verdict.margin)

    def decide(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        labels = self._model.labels(self._table.build(outcomes, sources))
        return self._aims[sources, labels] > 0

    def aims_at(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self._goal.aims_at(self._aims, self._table, outcomes, sources)
