"""The parameters that shape what `fit` learns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..nn._loss import Weights


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    categorical_features: Any
    ordinal_features: Any
    causal_graph: Any
    architecture: str
    weights: Weights
    n_proposals: int
    n_examples: int | None  # None chooses by the table and the length of training
    retrained: int | list[Any] | None  # None chooses by `robustness`
    latent_dim: int
    mc_samples: int
    batch_size: int
    learning_rate: float
    max_epochs: int | None  # None aims at the recipe's number of steps
    device: Any
    verbose: int
    rng: np.random.Generator
