"""The parameters that shape what `fit` learns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.loss_settings import Weights

# What "auto" means for each parameter, by architecture.
DEFAULTS: dict[str, dict[str, float]] = {
    "residual": {
        "mc_samples": 2,
        "margin": 0.3,
        "validity_weight": 4.0,
        "feasibility_weight": 5.0,
        "sparsity_weight": 0.3,
        "causal_weight": 1.5,
        "lof_weight": 12.0,
        "batch_size": 256,
        "learning_rate": 3e-3,
    },
    "published": {
        "mc_samples": 50,
        "margin": 0.764,
        "validity_weight": 29.0,
        "feasibility_weight": 192.0,
        "sparsity_weight": 1.0,
        "causal_weight": 5.0,
        "lof_weight": 10.0,
        "batch_size": 2048,
        "learning_rate": 0.01,
    },
}


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    categorical_features: Any
    ordinal_features: Any
    draft: Any  # a `Draft`, "draft" or None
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
    max_epochs: int | None  # None aims at the recipe's number of steps, and 0 trains nothing
    device: Any
    verbose: int
    rng: np.random.Generator
