"""Check that refitting a clone gives a model like the user's. If not, `survival` would be false.

A clone has the constructor's parameters, and nothing of what was passed to `fit`. Some libraries
record such settings, and those are looked for by name. Any other loss shows only if it moves the
scores far more than a new sample does.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..ask.adapters import is_from
from ..ask.asking import Model

_MOST_SPREADS = 4.0  # the model may be this many times as far from a refit as two refits are
_NEGLIGIBLE = 0.05  # as a probability, or as a share of a regressor's unit
_XGBOOST_SETTINGS = ("n_estimators", "learning_rate", "eta", "max_depth", "max_leaves")


def lost_setting(model: Any) -> str | None:
    """What the model, or a part of it, was fitted with and a clone lacks; None if nothing shows."""
    parts = [step for _, step in model.steps] if hasattr(model, "steps") else _inner_models(model)
    return _lost_by(model) or next(filter(None, map(lost_setting, parts)), None)


def _inner_models(model: Any) -> list[Any]:
    """The fitted models directly within a wrapper, a vote, a stack or a scorecard."""
    held = getattr(model, "__dict__", {})
    if "named_estimators_" in held:
        return list(held["estimators_"])
    if "calibrated_classifiers_" in held:
        return [each.estimator for each in held["calibrated_classifiers_"]]
    names = ("binning_process_", "best_estimator_", "estimator_", "estimator")
    is_ensemble = "estimators_" in held  # its `estimator_` is only an unfitted template
    return [held[name] for name in names if held.get(name) is not None and not is_ensemble][:1]


def _lost_by(part: Any) -> str | None:
    if is_from(part, "lightgbm", "LGBMModel"):
        params = part.booster_.params
        if 0 < part.best_iteration_ < params["num_iterations"]:
            return f"early stopping, after {part.best_iteration_} trees"
        n_by_dtype = len(part.booster_.pandas_categorical or ())
        is_set = any(name.startswith("cat") and "_feature" in name for name in part.get_params())
        if len(params.get("categorical_column", ())) > n_by_dtype and not is_set:
            return "the categorical_feature that was passed to its fit"
    if is_from(part, "catboost", "CatBoost") and "eval_fraction" not in part.get_params():
        has_stopped = part.tree_count_ < part.get_all_params()["iterations"]
        return f"early stopping, after {part.tree_count_} trees" if has_stopped else None
    if is_from(part, "xgboost", "XGBModel"):
        params = part.get_params()
        # `load_model` sets the base score, and none of the settings for training.
        is_bare = all(params.get(name) is None for name in _XGBOOST_SETTINGS)
        if is_bare and params["base_score"] is not None:
            return "its hyperparameters, which load_model does not restore"
        if (n_rounds := part.get_booster().num_boosted_rounds()) != part.get_num_boosting_rounds():
            return f"its {n_rounds} rounds of boosting"
    if is_from(part, "optbinning", "Scorecard") and (part._metric_special or part._metric_missing):
        return "the metric_special and metric_missing that were passed to its fit"
    return None


def scores_alike(model: Model, refits: list[Model], frame: pd.DataFrame) -> bool:
    """Whether the model's scores for these rows could be those of one more refit."""
    if len(refits) < 2 or model.output.is_label:
        return True
    own = model.scores(frame)
    others = [refit.scores(frame) for refit in refits]
    spread = np.median([_distance(first, second) for first, second in pairwise(others)])
    distance = np.median([_distance(own, other) for other in others])
    return bool(distance <= max(_MOST_SPREADS * spread, _NEGLIGIBLE * model.profile.unit))


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.sqrt(np.mean((first - second) ** 2)))
