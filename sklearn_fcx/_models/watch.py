"""Notice that a model has been fitted again in place, without asking it anything.

A reading of the old model would give false proofs. Fitting replaces a model's fitted attributes, or
writes into them. So it is enough to remember which objects they were, and the small arrays' bytes.
"""

from __future__ import annotations

from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from .ask.adapters import is_from
from .fingerprint import is_installed, names_used_by

_MOST_ITEMS = 50  # of a longer list, such as a forest's trees, only the length is watched
_MOST_CELLS = 10_000


class Watch:
    def __init__(self, models: list[Any], has_changed: bool = False) -> None:
        self._models = models
        self._marks = [] if has_changed else self._take_marks()

    @property
    def has_changed(self) -> bool:
        marks = self._take_marks()
        return len(marks) != len(self._marks) or not all(map(_is_same, marks, self._marks))

    def _take_marks(self) -> list[Any]:
        visited: set[int] = set()
        return [mark for model in self._models for mark in (model, *_marks_of(model, visited))]

    def __reduce__(self) -> tuple[Any, ...]:
        return Watch, (self._models, self.has_changed)


def _is_same(now: Any, then: Any) -> bool:
    return now is then or (type(now) is type(then) and type(now) in (int, bytes) and now == then)


def _marks_of(part: Any, visited: set[int]) -> Iterator[Any]:
    if isinstance(part, str | float | int | None) or id(part) in visited:
        return
    visited.add(id(part))
    if isinstance(part, np.ndarray):
        yield part.ravel()[:_MOST_CELLS].tobytes()
    elif isinstance(part, list | tuple):
        for item in part if len(part) <= _MOST_ITEMS else ():
            yield from _marks_of(item, visited)
    elif isinstance(part, MethodType):
        yield from _marks_of(part.__self__, visited)
    elif isinstance(part, FunctionType) and not is_installed(part.__module__):
        for value in names_used_by(part):
            if hasattr(value, "predict") or isinstance(value, FunctionType):
                yield from (value, *_marks_of(value, visited))
    elif hasattr(part, "fit") and not isinstance(part, type):
        for name, value in getattr(part, "__dict__", {}).items():
            if name.endswith("_") or name.startswith("_"):
                yield value
                yield len(value) if isinstance(value, list) else None
            yield from _marks_of(value, visited)
    elif callable(part) and is_from(part, "torch", "Module"):
        for weight in part.parameters():
            yield from _marks_of(weight.detach().cpu().float().numpy(), set())
