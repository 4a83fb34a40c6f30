"""The one question that a solver asks of a model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scores:
    valid: np.ndarray  # whether each candidate reaches its row's goal
    margin: np.ndarray  # by how much, in logits; it only guides the search


class Scorer:
    """Does this candidate reach the goal, and by how much? A subclass needs only `score`."""

    price = 1  # the model rows that one candidate takes from the budget
    is_decisive = True  # `score` says what the model decides, and is no estimate of that

    def score(self, outcomes: np.ndarray, sources: np.ndarray) -> Scores:
        raise NotImplementedError

    def decide(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Whether candidates are valid, by the call that decides, for one model row each."""
        return self.score(outcomes, sources).valid

    def stricter(self) -> Scorer | None:
        """A scorer to try again with, where verification has refused this one's answers."""
        return None
