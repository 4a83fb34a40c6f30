"""Get models like the ones that retraining will give: refit clones, or check the user's own."""

from __future__ import annotations

import math
from typing import Any

import joblib
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from tqdm.auto import tqdm

from .._messages import brief_error, listing
from .._tables.table import Table
from .asking import Model

FEWEST_TO_SPLIT = 4  # two to steer the search, and two to judge it
_USUAL_REFITS = 40
_MOST_REFITS = 400
_GIVE_A_LIST = "Pass fitted models instead: retrained=[model_1, model_2, ...]."
_SEEDS = ("random_state", "random_seed", "seed")


def fewest_for(share: float) -> int:
    """With fewer models, a share cannot be told from all of them."""
    return max(math.ceil(round(1 / (1 - share), 6)), FEWEST_TO_SPLIT)


def usual_number(share: float | None) -> int:
    if share is None:
        return 0
    return int(np.clip(2 * fewest_for(share), _USUAL_REFITS, _MOST_REFITS))


def require_enough(n_models: int, share: float | None) -> None:
    if share is not None and n_models < fewest_for(share):
        raise ValueError(
            f"robustness={share} needs at least {fewest_for(share)} retrained models, and there "
            f"are {n_models}. Fit again with that many or more as retrained=, or ask for less."
        )


def refit(
    blackbox: Any,
    model: Model,
    table: Table,
    labels: np.ndarray | None,
    n_models: int,
    *,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: int,
) -> list[Any]:
    """Clones of `blackbox`, each fitted on its own bootstrap sample with its own seed."""
    _require_refittable(blackbox)
    if labels is None:
        raise ValueError(f"Retraining the model needs labels. Call fit(X, y). Or: {_GIVE_A_LIST}")
    samples = [_bootstrap(table, rng) for _ in range(n_models)]
    if model.profile.classes:
        _require_every_class(labels, samples)
    jobs = (
        joblib.delayed(_fit_clone)(
            blackbox,
            model.as_input(table.frame.iloc[sample].reset_index(drop=True)),
            labels[sample],
            int(rng.integers(2**31)),
        )
        for sample in samples
    )
    fitted = joblib.Parallel(n_jobs, return_as="generator")(jobs)
    return list(tqdm(fitted, "Retraining", n_models, unit="model", disable=not verbose))


def _require_refittable(blackbox: Any) -> None:
    last = blackbox
    while isinstance(last, Pipeline):
        last = last[-1]
    if isinstance(last, FrozenEstimator):
        raise ValueError(f"The model is frozen, so it cannot be retrained. {_GIVE_A_LIST}")
    has_estimator_methods = hasattr(blackbox, "get_params") and hasattr(blackbox, "fit")
    if not isinstance(blackbox, BaseEstimator) and not has_estimator_methods:
        raise ValueError(
            f"A {type(blackbox).__name__} cannot be cloned and retrained. {_GIVE_A_LIST}"
        )


def _bootstrap(table: Table, rng: np.random.Generator) -> np.ndarray:
    """With a row added for each level that it lacks, as an encoder may refuse a new one."""
    sample = rng.integers(len(table), size=len(table))
    for feature, cells in zip(table.schema.features, table.origin.T, strict=True):
        if feature.is_categorical:
            levels = np.nan_to_num(cells, nan=-np.inf)
            lacking = np.flatnonzero(~np.isin(levels, levels[sample]))
            sample = np.r_[sample, lacking[np.unique(levels[lacking], return_index=True)[1]]]
    return sample


def _require_every_class(labels: np.ndarray, samples: list[np.ndarray]) -> None:
    classes = set(labels.tolist())
    for sample in samples:
        if lacking := classes - set(labels[sample].tolist()):
            raise ValueError(
                f"A bootstrap sample has no row of the class {listing(sorted(lacking))}, which is "
                f"too rare in y. Fit on more rows. Or: {_GIVE_A_LIST}"
            )


def _fit_clone(blackbox: Any, X: Any, y: np.ndarray, seed: int) -> Any:
    try:
        copy = clone(blackbox)
        seeds = [name for name in copy.get_params() if name.split("__")[-1] in _SEEDS]
        copy.set_params(**dict.fromkeys(seeds, seed))
        copy.fit(X, y)
    except Exception as error:
        raise ValueError(
            f"Retraining a clone of the model failed ({brief_error(error)}). {_GIVE_A_LIST}"
        ) from error
    return copy
