"""Check the explainer's parameters, and resolve the ones that say "auto"."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch

from ._messages import brief
from ._tables.schema import Schema
from ._training.trainer import Settings
from .nn._loss import Weights

BUDGET = 1500
# These shape what `fit` learns. Every other parameter acts at the next call.
DEFINING = ("categorical_features", "ordinal_features")
TRAINING = (
    "causal_graph",
    "n_proposals",
    "architecture",
    "latent_dim",
    "mc_samples",
    "margin",
    "n_neighbors",
    "validity_weight",
    "feasibility_weight",
    "sparsity_weight",
    "causal_weight",
    "lof_weight",
    "max_epochs",
    "batch_size",
    "learning_rate",
    "device",
    "random_state",
)
_AUTO: dict[str, dict[str, Any]] = {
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
_STEPS = {"residual": 500, "published": 250}


def check_number(
    name: str, value: Any, least: float, *, whole: bool = False, above: bool = False
) -> Any:
    numeric = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not numeric or not math.isfinite(value) or value < least or (above and value == least):
        kind = "whole number" if whole else "number"
        limit = f"above {least:g}" if above else f"of at least {least:g}"
        raise ValueError(f"{name} is {brief(value)}. Give a {kind} {limit}.")
    return int(value) if whole else float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} is {brief(value)}. Give True or False.")
    return bool(value)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def training_settings(params: dict[str, Any]) -> Settings:
    architecture = params["architecture"]
    if architecture not in tuple(_AUTO):
        raise ValueError(f"architecture is {brief(architecture)}. Give 'residual' or 'published'.")
    params = params | {k: v for k, v in _AUTO[architecture].items() if is_auto(params[k])}

    def count(name: str) -> int:
        return check_number(name, params[name], 1, whole=True)

    terms = ("validity", "feasibility", "sparsity", "causal", "lof")
    weights = {t: check_number(f"{t}_weight", params[f"{t}_weight"], 0) for t in terms}
    margin = check_number("margin", params["margin"], 0)
    return Settings(
        architecture,
        Weights(**weights, margin=margin, n_neighbors=count("n_neighbors")),
        count("latent_dim"),
        count("mc_samples"),
        count("batch_size"),
        check_number("learning_rate", params["learning_rate"], 0, above=True),
        None if is_auto(params["max_epochs"]) else count("max_epochs"),
        _STEPS[architecture],
        _check_device(params["device"]),
        params["verbose"],
    )


def _check_device(device: Any) -> Any:
    try:
        torch.zeros(1, dtype=torch.float32, device=device)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ValueError(
            f"torch cannot use device={device!r}: {error}. Give device='cpu'."
        ) from None
    return device


def check_plausibility(value: Any) -> float | None:
    if value is not None and check_number("plausibility", value, 0, above=True) > 1:
        raise ValueError(f"plausibility is {brief(value)}. Give a quantile, such as 0.95, or None.")
    return value


def feature_weights(weights: Any, schema: Schema) -> np.ndarray:
    if not hasattr(weights, "items") and weights is not None:
        raise TypeError(
            f"feature_weights is {brief(weights)}. Give a dict, such as {{'age': 2.0}}."
        )
    given: Mapping[Any, Any] = {} if weights is None else weights
    table = np.ones(len(schema.features))
    for name, weight in given.items():
        j = schema.locate(name, "feature_weights")
        table[j] = check_number(f"feature_weights[{name!r}]", weight, 0)
    return table


def seeded(random_state: Any) -> np.random.Generator:
    """With None the seed is fresh, so that NumPy's global state is neither read nor advanced."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    if random_state is not None and not isinstance(random_state, np.random.Generator):
        check_number("random_state", random_state, 0, whole=True)
    return np.random.default_rng(random_state)
