"""The one question that a solver asks of a model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .reading import Cuts, RawGoals, Reading, raw_scores


@dataclass(frozen=True)
class Scores:
    valid: np.ndarray  # whether each candidate reaches its row's goal
    # By how much, in logits. It only guides the search, and goes on rising past the far end of a
    # regressor's interval, so that a miss on that side can be told from one on this.
    margin: np.ndarray


class RawScale(NamedTuple):
    """How the raw score that is needed rises with a cut-off. `on_raw_scale` takes the last two."""

    offset: float = 0.0  # added to the cut-off: the headroom, less what rounding may give
    scale: float = 0.0  # 0 if no rise is known
    is_logit: bool = False


@dataclass(frozen=True)
class ModelStructure:
    reading: Reading
    cuts: Cuts
    goals: RawGoals
    slack: np.ndarray  # by row: the model may still accept a raw margin this far below 0
    leaf_slack: np.ndarray  # by leaf: what it adds to that
    domain: np.ndarray  # (n_features, 2): the range of each number in which the reading holds
    # If the cut-off moves, `goals` are those of each row's lowest, which is `base` on this scale.
    raw_scale: RawScale
    base: np.ndarray

    @property
    def has_trees(self) -> bool:
        return len(self.reading.roots) > 0

    def raw_of(self, values: np.ndarray) -> np.ndarray:
        """The raw scores of outcomes. Any columns for actions are ignored."""
        return raw_scores(
            self.reading, np.array(values[:, : len(self.reading.is_number)], order="C")
        )


class Scorer:
    """Says whether candidates reach the goal, and by how much. A subclass needs only `score`."""

    price = 1  # the model rows that one candidate takes from the budget
    takes_model_rows = True  # otherwise a budget only measures the effort
    is_decisive = True  # `score` says what the model decides, and is no estimate of that

    def score(self, outcomes: np.ndarray, sources: np.ndarray) -> Scores:
        raise NotImplementedError

    def decide(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Which candidates the model's own decision accepts. It takes one model row each."""
        return self.score(outcomes, sources).valid

    def structure(self) -> ModelStructure | None:
        """The model's trees or weights, for a solver that can use them."""
        return None
