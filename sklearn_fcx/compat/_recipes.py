"""The published settings for each data set."""

from __future__ import annotations

from dataclasses import dataclass

from .._messages import unknown


@dataclass(frozen=True)
class Training:
    validity: float
    feasibility: float
    margin: float
    epochs: int
    lof_weight: float
    n_neighbors: int
    causal_weight: float


@dataclass(frozen=True)
class PublishedSetup:
    effect: str
    cause: str
    latent_dim: int
    unary: Training
    binary: Training


RECIPES = {
    "adult": PublishedSetup(
        "age",
        "education",
        10,
        Training(29, 192, 0.764, 50, 10, 20, 5),
        Training(76, 147, 0.344, 25, 80, 30, 5),
    ),
    "census": PublishedSetup(
        "age",
        "education",
        30,
        Training(29, 192, 0.764, 25, 1e-6, 50, 5),
        Training(29, 192, 0.764, 25, 10, 50, 5),
    ),
    "law": PublishedSetup(
        "lsat",
        "tier",
        10,
        Training(29, 192, 0.364, 25, 1, 30, 1),
        Training(76, 87, 0.344, 25, 10, 30, 10),
    ),
    "folktables_adult": PublishedSetup(
        "age",
        "education",
        30,
        Training(29, 192, 0.764, 25, 10, 20, 1),
        Training(76, 147, 0.344, 25, 80, 70, 2),
    ),
}


def recipe_for(dataset_name: str) -> PublishedSetup:
    if dataset_name not in RECIPES:
        raise unknown("data set", dataset_name, RECIPES, "dataset_name")
    return RECIPES[dataset_name]
