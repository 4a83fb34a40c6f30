"""Pass only the candidates that enough retrained models accept."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core.scoring import Scorer, Scores

_LOGITS_PER_SHARE = 4.0  # the slope of a logit at a half


@dataclass
class FloorScorer(Scorer):
    """Of what `own` passes, it passes those whose `survival` is at least `floor`.

    What a candidate lacks comes off its margin, so that a search climbs towards the floor.
    """

    own: Scorer
    survival: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of outcomes and their sources
    floor: float

    def __post_init__(self) -> None:
        self.price = self.own.price
        self.takes_model_rows = self.own.takes_model_rows
        self.is_decisive = self.own.is_decisive

    def score(self, outcomes: np.ndarray, sources: np.ndarray) -> Scores:
        own = self.own.score(outcomes, sources)
        lack = self._lack(outcomes, sources, own.valid)
        margin = np.where(own.valid, 0, np.minimum(own.margin, 0)) - _LOGITS_PER_SHARE * lack
        return Scores(own.valid & (lack <= 0), margin)

    def decide(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        valid = self.own.decide(outcomes, sources)
        return valid & (self._lack(outcomes, sources, valid) <= 0)

    def margin_without_support(self, own_margin: np.ndarray) -> np.ndarray:
        return np.minimum(own_margin, 0) - _LOGITS_PER_SHARE * self.floor

    def _lack(self, outcomes: np.ndarray, sources: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """`floor` less each candidate's survival. To save calls, an invalid one has survival 0."""
        survival = np.zeros(len(sources))
        if valid.any():
            survival[valid] = self.survival(outcomes[valid], sources[valid])
        return self.floor - survival
