"""Get models like the ones that retraining will give: refit clones, or check the user's own."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from tqdm.auto import tqdm

from ..._messages import brief, brief_error, listing
from ..._tables.table import Table
from ..ask.adapters import is_from, wrapped_models
from ..ask.asking import Model
from ..ask.cutoffs import has_cutoff
from .cloning import fit_clone, parts_of, template_of
from .likeness import lost_setting, scores_alike

# If k of n refits accept an answer, about k in n + 1 others do. So 45 of 49 stand for 90%, where
# 36 of 40 would stand for 88%. The same holds for any tenth.
_USUAL_REFITS = 49
_MOST_REFITS = 400
_GIVE_A_LIST = "Pass fitted models instead: retrained=[model_1, model_2, ...]."


def fewest_for(share: float) -> int:
    """With fewer models, a share cannot be told from all of them."""
    return math.ceil(round(1 / (1 - share), 6))


def usual_number(share: float | None) -> int:
    if share is None:
        return 0
    return int(np.clip(2 * fewest_for(share) - 1, _USUAL_REFITS, _MOST_REFITS))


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
    """Clones of `blackbox`, each fitted on its own sample of the rows with its own seed.

    `labels` have the shape that the user gave them, as some models take no other.
    """
    _require_refittable(blackbox)
    if labels is None:
        raise ValueError(f"Retraining the model needs labels. Call fit(X, y). Or: {_GIVE_A_LIST}")
    holds_out = any(_holds_rows_out(part) for _, part in parts_of(blackbox))
    samples = [_sample(table, holds_out, rng) for _ in range(n_models)]
    with _cloning():
        template = template_of(blackbox)
    if model.profile.classes:
        _require_every_class(labels.ravel(), samples)
    jobs = (
        joblib.delayed(fit_clone)(
            template,
            model.as_input(table.frame.iloc[sample].reset_index(drop=True)),
            labels[sample],
            int(rng.integers(2**31)),
        )
        for sample in samples
    )
    with _cloning():
        fitted = joblib.Parallel(n_jobs, return_as="generator")(jobs)
        fitted = list(tqdm(fitted, "Retraining", n_models, unit="model", disable=not verbose))
    return [_with_cutoff_of(blackbox, refitted) for refitted in fitted]


def _require_refittable(blackbox: Any) -> None:
    for name, part in parts_of(blackbox):
        # `clone` hands back a frozen model as it is, so every refit would be the same.
        if isinstance(part, FrozenEstimator) and not hasattr(part, "transform"):
            subject = f"The model's step {name!r}" if name else "The model"
            raise ValueError(
                f"{subject} is frozen ({brief(part.estimator)} in a FrozenEstimator), so it "
                f"cannot be retrained. {_GIVE_A_LIST}"
            )
    has_estimator_methods = hasattr(blackbox, "get_params") and hasattr(blackbox, "fit")
    if not isinstance(blackbox, BaseEstimator) and not has_estimator_methods:
        raise ValueError(
            f"A {type(blackbox).__name__} cannot be cloned and retrained. {_GIVE_A_LIST}"
        )
    if lost := lost_setting(blackbox):
        raise ValueError(f"A refit would be unlike the model: it loses {lost}. {_GIVE_A_LIST}")


def require_like(model: Model, refits: list[Model], frame: pd.DataFrame) -> None:
    if not scores_alike(model, refits, frame):
        raise ValueError(
            "The refits agree with each other, and not with the model. It may have been fitted "
            f"with sample weights or other arguments, or on other rows or labels. {_GIVE_A_LIST}"
        )


def _holds_rows_out(part: Any) -> bool:
    """Whether an estimator validates on some of its training rows: in folds, or to stop early."""
    settings = getattr(part, "__dict__", {})
    if "n_iter_no_change" in settings and "early_stopping" not in settings:
        return settings["n_iter_no_change"] is not None
    stops_early = settings.get("do_early_stopping_", settings.get("early_stopping"))
    return "cv" in settings or stops_early is True or bool(settings.get("validation_size"))


def _sample(table: Table, holds_out: bool, rng: np.random.Generator) -> np.ndarray:
    """A bootstrap sample, plus a row for each level that it lacks: encoders refuse new ones.

    A model that `holds_out` rows would validate on copies of its training rows. It gets half of
    the rows instead, each once, which varies a fit as much as the bootstrap does.
    """
    if holds_out:
        sample = rng.permutation(len(table))[: (len(table) + 1) // 2]
    else:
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
                f"A refit's sample has no row of the class {listing(sorted(lacking))}, which is "
                f"too rare in y. Fit on more rows. Or: {_GIVE_A_LIST}"
            )


@contextmanager
def _cloning() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ValueError(
            f"Retraining a clone of the model failed ({brief_error(error)}). {_GIVE_A_LIST}"
        ) from error


def _with_cutoff_of(blackbox: Any, refitted: Any) -> Any:
    """CatBoost keeps its threshold with the fitted trees, so a clone has lost it."""
    old = wrapped_models(blackbox)[-1]
    if is_from(old, "catboost", "CatBoostClassifier") and has_cutoff(old):
        wrapped_models(refitted)[-1].set_probability_threshold(old.get_probability_threshold())
    return refitted
