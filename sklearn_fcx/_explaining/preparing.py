"""Column selectors, from scikit-learn or skrub, in place of the names that a rule takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from .._messages import brief_error, listing


def is_selector(entry: Any) -> bool:
    """scikit-learn's is a function of a frame, and skrub's has the method `expand`."""
    return callable(entry) or hasattr(entry, "expand")


class Selections:
    """Turns selectors into names, and remembers them, so that those of `fit` keep their meaning."""

    def __init__(self) -> None:
        self._known: list[tuple[Any, list[Any]]] = []

    def names(self, entries: Iterable[Any], rows: Callable[[], pd.DataFrame]) -> list[Any]:
        """The entries, with each selector replaced. A new one chooses among `rows()`."""
        names = []
        for entry in entries:
            names += self._chosen_by(entry, rows) if is_selector(entry) else [entry]
        return list(dict.fromkeys(names))

    def _chosen_by(self, selector: Any, rows: Callable[[], pd.DataFrame]) -> list[Any]:
        for known, names in self._known:
            if known is selector:
                return names
        frame = rows()
        try:
            names = list(getattr(selector, "expand", selector)(frame))
        except Exception as error:
            raise ValueError(
                f"The selector {_shown(selector)} raised {brief_error(error)}"
            ) from error
        if not names:
            raise ValueError(
                f"The selector {_shown(selector)} matches no column. The columns are "
                f"{listing(frame.columns)}."
            )
        self._known.append((selector, names))
        return names

    def copy(self) -> Selections:
        selections = Selections()
        selections._known = list(self._known)
        return selections


def _shown(selector: Any) -> str:
    """scikit-learn's selector has no repr of its own."""
    if type(selector).__repr__ is not object.__repr__:
        return repr(selector)
    arguments = [f"{name}={value!r}" for name, value in vars(selector).items() if value is not None]
    return f"{type(selector).__name__}({', '.join(arguments)})"
