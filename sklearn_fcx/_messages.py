"""Warnings, checks of plain parameters, and the wording that errors share."""

from __future__ import annotations

import difflib
import inspect
import math
import warnings
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

_LONGEST_SHOWN = 80
_LIBRARIES = ("sklearn_fcx", "sklearn", "joblib", "contextlib")


class NoCounterfactualWarning(UserWarning):
    """Some rows have no counterfactual, so ``transform`` left them unchanged."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep the call is."""
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").split(".")[0] in _LIBRARIES:
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def brief(value: Any, longest: int = _LONGEST_SHOWN) -> str:
    """A value as an error shows it: never a whole table or model."""
    if getattr(value, "shape", ()) != () or (hasattr(value, "fit") and not isinstance(value, type)):
        return f"<{type(value).__name__}>"
    text = repr(value)
    if "\n" in text:
        return f"<{type(value).__name__}>"
    return text if len(text) <= longest else f"{text[:longest]}..."


def brief_error(error: BaseException) -> str:
    """Someone else's error, on one line. The traceback still holds all of it."""
    first_line = str(error).strip().split("\n")[0]
    return f"{type(error).__name__}: {first_line[: 3 * _LONGEST_SHOWN]}"


def did_you_mean(value: Any, known: Iterable[Any]) -> str:
    """Suggest the nearest known value, ignoring letter case and stray spaces."""
    by_text = {str(item).strip().casefold(): item for item in known}
    text = str(value).strip().casefold()
    # The code 15 is no misspelling of 5.
    close = difflib.get_close_matches(text, by_text, n=1, cutoff=1 if text.isdigit() else 0.6)
    return f" Did you mean {by_text[close[0]]!r}?" if close else ""


def listing(values: Iterable[Any], most: int = 12) -> str:
    items = [brief(value) for value in values]
    more = f", and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def unknown(what: str, value: Any, known: Iterable[Any], where: str) -> ValueError:
    known = list(known)
    return ValueError(
        f"{where} names the unknown {what} {brief(value)}.{did_you_mean(value, known)} "
        f"Choose from {listing(known)}."
    )


def check_number(
    name: str, value: Any, least: float, *, whole: bool = False, above: bool = False
) -> Any:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not is_number or not math.isfinite(value) or value < least or (above and value == least):
        kind = "whole number" if whole else "number"
        limit = f"above {least:g}" if above else f"of at least {least:g}"
        raise ValueError(f"{name} is {brief(value)}. Give a {kind} {limit}.")
    return int(value) if whole else float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} is {brief(value)}. Give True or False.")
    return bool(value)


def check_share(name: str, value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} is {brief(value)}. Give a share from 0 to 1, or None.")
    return float(value)
