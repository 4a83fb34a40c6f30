"""Warnings, and the wording that errors share."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Any


class NoCounterfactualWarning(UserWarning):
    """Some rows have no counterfactual, so ``transform`` left them unchanged."""


def did_you_mean(value: Any, known: Iterable[Any]) -> str:
    """Suggest the nearest known value, ignoring letter case and stray spaces."""
    by_text = {str(item).strip().casefold(): item for item in known}
    text = str(value).strip().casefold()
    # The code 15 is no misspelling of 5.
    close = difflib.get_close_matches(text, by_text, n=1, cutoff=1 if text.isdigit() else 0.6)
    return f" Did you mean {by_text[close[0]]!r}?" if close else ""


def listing(values: Iterable[Any], most: int = 12) -> str:
    items = [repr(value) for value in values]
    more = f", and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def unknown(what: str, value: Any, known: Iterable[Any], where: str) -> ValueError:
    known = list(known)
    return ValueError(
        f"{where} names the unknown {what} {value!r}.{did_you_mean(value, known)} "
        f"Choose from {listing(known)}."
    )
