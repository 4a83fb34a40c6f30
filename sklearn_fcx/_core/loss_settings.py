"""What FCX's loss is given, as plain data, so that parameters can be checked without torch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

TERMS = ("kl", "proximity", "validity", "sparsity", "feasibility", "causal", "lof")


@dataclass(frozen=True, kw_only=True)
class Weights:
    validity: float
    feasibility: float
    sparsity: float
    causal: float
    lof: float
    margin: float
    n_neighbors: int


@dataclass(frozen=True, kw_only=True)
class Links:
    """The causal graph in the encoding, with an entry or column for each edge."""

    causes: np.ndarray  # (width, n_edges): the direction in which the cause moves
    effects: np.ndarray
    correlations: np.ndarray
    shares: np.ndarray  # of the cause, so that one with many links does not drag them all along
