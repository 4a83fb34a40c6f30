"""Fit a copy of the user's model that starts afresh, and that writes none of the user's files.

`sklearn.base.clone` copies a model's settings as they are. Those may hold a trained network, from
which the copy would go on, or the name of a file, which the copy would overwrite.
"""

from __future__ import annotations

import contextlib
import copy
import os
import random
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from ..ask.adapters import is_from

_SEEDS = ("random_state", "random_seed", "seed")
_PLACE = re.compile(r"(^|_)(dir|dirname|directory|folder|path|file|filename)$")
# Any other callback may write, and is dropped. These only shape the training.
_TRAINING_CALLBACKS = re.compile(
    "EarlyStopping|Scheduler|ReduceLR|Clipping|reezer|Initializer|Scoring|InputShapeSetter"
)
_CALLBACK_LIBRARIES = ("skorch", "xgboost", "lightgbm", "keras")


def parts_of(model: Any) -> list[tuple[str, Any]]:
    """The model and every estimator within it, each under the name of its parameter."""
    params = model.get_params() if hasattr(model, "get_params") else {}
    inner = [(name, part) for name, part in params.items() if hasattr(part, "fit")]
    return [("", model), *inner]


def template_of(model: Any) -> Any:
    """An unfitted copy, with no callback that could write a file."""
    template = clone(_with_plain_catboost(model))
    for _, part in parts_of(template):
        params = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        if params.get("memory") is not None:
            part.set_params(memory=None)
        callbacks = params.get("callbacks")
        if isinstance(callbacks, list | tuple):
            part.set_params(callbacks=list(filter(_only_trains, callbacks)))
    return template


def fit_clone(template: Any, X: Any, y: np.ndarray, seed: int) -> Any:
    with _seeded(seed), tempfile.TemporaryDirectory() as scratch:
        model = clone(template)
        changes = {}
        for name, value in model.get_params().items():
            setting = name.split("__")[-1]
            if setting in _SEEDS:
                changes[name] = seed
            elif _is_a_place(setting, value):
                changes[name] = _stand_in(value, Path(scratch, str(len(changes))))
            elif is_from(value, "torch", "Module") or is_from(value, "keras", "Model"):
                _reset(value)
        model.set_params(**changes)
        model.fit(X, y)
    return model


def _with_plain_catboost(model: Any) -> Any:
    """The model with each CatBoost part stated so that `clone` takes it, seed and all."""
    restated = {}
    for _, part in parts_of(model):
        if is_from(part, "catboost"):
            params = {k: v for k, v in part.get_params().items() if k not in _SEEDS}
            if part.is_fitted() and part.get_cat_feature_indices():
                params["cat_features"] = part.get_cat_feature_indices()
            # CatBoost copies a list that it is given, which `clone` takes for a change.
            params = {k: tuple(v) if isinstance(v, list) else v for k, v in params.items()}
            # It writes a folder even if none is named.
            params.update(random_seed=0, allow_writing_files=False, save_snapshot=None)
            restated[id(part)] = type(part)(**params)
    return copy.deepcopy(model, restated) if restated else model


def _only_trains(entry: Any) -> bool:
    callback = entry[1] if isinstance(entry, tuple) else entry  # skorch lets a callback have a name
    kind = callback if isinstance(callback, type) else type(callback)
    is_built_in = kind.__module__.split(".")[0] in _CALLBACK_LIBRARIES
    return is_built_in and _TRAINING_CALLBACKS.search(kind.__name__) is not None


def _is_a_place(setting: str, value: Any) -> bool:
    """Whether a setting names a file or a folder. What a fitted model writes exists by now."""
    if not isinstance(value, str) or not value:
        return isinstance(value, os.PathLike)
    folder, name = os.path.split(value)
    is_in_a_folder = os.path.isdir(folder)
    is_a_file_here = "." in name and os.path.isfile(value)
    return is_in_a_folder or is_a_file_here or _PLACE.search(setting) is not None


def _stand_in(place: Any, folder: Path) -> Any:
    """A place of the same name in `folder`. A file is copied there, in case the model reads it."""
    folder.mkdir()
    stand_in = folder / Path(place).name
    if os.path.isfile(place):
        shutil.copyfile(place, stand_in)
    elif os.path.isdir(place):
        stand_in.mkdir(exist_ok=True)
    return str(stand_in) if isinstance(place, str) else stand_in


def _reset(network: Any) -> None:
    """Draw new values for all the weights that training changes."""
    if is_from(network, "keras"):
        raise ValueError("it would go on from the weights of its trained network")
    frozen = [(w, w.detach().clone()) for w in network.parameters() if not w.requires_grad]
    for weight in network.parameters():
        weight.detach().fill_(np.nan)
    for layer in reversed(list(network.modules())):  # a layer may set those inside it anew
        for method in ("reset_parameters", "_reset_parameters"):
            getattr(layer, method, lambda: None)()
    for weight, values in frozen:
        weight.detach().copy_(values)
    for name, weight in network.named_parameters():
        if weight.isnan().any():
            raise ValueError(f"its weight {name!r} cannot be reset; pass the module as a class")


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, which a model with no seed of its own uses, and restore them."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng())
            torch.manual_seed(seed)
        yield
