"""A short text that differs if a model does.

It is a hash of what the model consists of: its classes and their attributes or, for a function, its
code and the objects that it names. A hash of its pickle would not do, as that changes whenever the
model is stored and read again.
"""

from __future__ import annotations

import hashlib
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from functools import cache
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from .._tables.made_up import made_up_rows
from .ask.adapters import is_from
from .ask.asking import Model

_N_ROWS = 500
_DIGITS = 6  # a model's last bits can vary with its threads
# These attributes record how a model was trained or is run, and change no prediction.
_INCIDENTAL = {"cv_results_", "refit_time_", "history_", "optimizer_", "callbacks_", "training"}
_INCIDENTAL |= {"verbose", "n_jobs", "_sklearn_version"}
_INCIDENTAL |= {"random_state", "_random_seed", "_feature_subsample_rng"}
_INSTALLED = tuple(sysconfig.get_paths()[name] for name in ("stdlib", "purelib", "platlib"))


def fingerprint(model: Model, rows: pd.DataFrame) -> str | None:
    """None if the model can neither be taken apart nor be asked."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Hasher().of(model.estimator).hex()[:16]
    except Exception:  # it holds a connection, a lock or a handle of compiled code
        return _of_scores(model, rows)


def combined(texts: list[str | None]) -> str | None:
    return None if None in texts else hashlib.sha256(repr(texts).encode()).hexdigest()[:16]


def _of_scores(model: Model, rows: pd.DataFrame) -> str | None:
    """A hash of the scores for made-up rows or, if the model refuses those, for these real ones."""
    try:
        with warnings.catch_warnings(action="ignore"):
            scores = model.scores(made_up_rows(model.schema, rows, _N_ROWS).frame)
    except (RuntimeError, ValueError):
        if not len(rows):
            return None
        scores = model.scores(rows)
    numbers = [*scores.ravel().tolist(), model.profile.cutoff]
    return combined([f"{number:.{_DIGITS}g}" for number in numbers])


def names_used_by(function: FunctionType) -> Iterator[Any]:
    """What a function reads: its closure, its defaults and the globals that it names."""
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    names = _names_in(function.__code__)
    for value in (function.__globals__[name] for name in names if name in function.__globals__):
        yield value
        if isinstance(value, ModuleType) and not is_installed(value.__name__):
            yield from (vars(value)[name] for name in names if name in vars(value))


def _names_in(code: CodeType) -> list[str]:
    inner = [part for part in code.co_consts if isinstance(part, CodeType)]
    return [*code.co_names, *(name for part in inner for name in _names_in(part))]


@cache
def is_installed(module: str | None) -> bool:
    """Whether a module is a library's, so that a name says all about its code."""
    if module == "__main__" or module not in sys.modules:
        return False
    path = getattr(sys.modules[module], "__file__", None)
    return path is None or path.startswith(_INSTALLED) or module.startswith("sklearn_fcx")


class _Hasher:
    def __init__(self) -> None:
        # By id. Each object is held too, so that its id stays its own.
        self._done: dict[int, tuple[Any, bytes]] = {}

    def of(self, value: Any) -> bytes:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).digest()
        if isinstance(value, str | int | float | complex | np.dtype | None):
            return hashlib.sha256(repr(value).encode()).digest()
        if id(value) not in self._done:
            self._done[id(value)] = value, b"a cycle"
            parts = [self.of(part) for part in self._parts(value)]
            self._done[id(value)] = value, hashlib.sha256(b"".join(parts)).digest()
        return self._done[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        match value:
            case list() | tuple():
                return list(value)
            case set() | frozenset():
                return sorted(map(self.of, value))
            case dict():
                return sorted(self.of(key) + self.of(item) for key, item in value.items())
            case np.ndarray():
                return _parts_of_array(value)
            case pd.DataFrame():
                return [value.columns, *(column for _, column in value.items())]
            case pd.Series():
                return [value.index, value.to_numpy()]
            case pd.Index():
                return [value.to_numpy()]
            case type() | FunctionType() | BuiltinFunctionType() | np.ufunc() | ModuleType():
                return _parts_of_code(value)
            case CodeType():
                return [value.co_code, value.co_consts, value.co_names]
            case MethodType():
                return [value.__self__, value.__name__]
        return _parts_of_object(value)


def _parts_of_array(array: np.ndarray) -> list[Any]:
    if array.dtype.names:  # the bytes between its fields are arbitrary
        return [array[name] for name in array.dtype.names]
    cells = array.ravel().tolist() if array.dtype == object else array.tobytes()
    return [array.shape, array.dtype.kind, cells]


def _parts_of_code(value: Any) -> list[Any]:
    if isinstance(value, FunctionType) and not is_installed(value.__module__):
        return [value.__code__, *names_used_by(value)]
    if isinstance(value, FunctionType):
        return [value.__qualname__, *(cell.cell_contents for cell in value.__closure__ or ())]
    if isinstance(value, type) and not is_installed(value.__module__):
        methods = [part for part in vars(value).values() if isinstance(part, FunctionType)]
        return [value.__name__, value.__bases__, *(method.__code__ for method in methods)]
    return [value.__name__]


def _parts_of_object(value: Any) -> list[Any]:
    if is_from(value, "torch", "Tensor"):
        return [value.detach().cpu().numpy()]
    if is_from(value, "catboost"):  # its own pickle lists its settings in no fixed order
        trees = [value.get_leaf_values(), value.get_borders(), value.get_scale_and_bias()]
        return [*trees, value.classes_, value.get_metadata().get("binclass_probability_threshold")]
    if hasattr(value, "get_params") or is_from(value, "torch", "Module"):
        return [type(value), _without_incidental(vars(value))]
    recipe = value.__reduce_ex__(4)  # what pickle would store: a name, or a call and a state
    if isinstance(recipe, str):
        return [recipe]
    return [
        list(part) if isinstance(part, Iterator) else _without_incidental(part) for part in recipe
    ]


def _without_incidental(state: Any) -> Any:
    if not isinstance(state, dict):
        return state
    return {name: part for name, part in state.items() if name not in _INCIDENTAL}
