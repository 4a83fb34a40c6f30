"""Values as a reader needs them."""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import Feature, LevelTable
from .._tables.format_strings import EXACT_DIGITS, shown
from .record import Change

_READABLE_DIGITS = 3
_TYPED_DECIMALS = 2  # as money has
_TYPED_DIGITS = 6


def is_short(value: Any) -> bool:
    """Whether a number has few enough digits to have been typed, and not computed."""
    whole, _, fraction = shown(value).lstrip("-").partition(".")
    return len(fraction) <= _TYPED_DECIMALS or len((whole + fraction).lstrip("0")) <= _TYPED_DIGITS


def shown_ends(change: Change, feature: Feature) -> tuple[str, str]:
    """Before and after. Only a computed number is rounded, and never one that must be reached."""
    if not feature.is_number:
        return shown(change.before), shown(change.after)
    least = _readable_decimals(change) if change.follows else max(feature.decimals, _TYPED_DECIMALS)
    way = np.sign(rise(change, feature))
    for decimals in range(least, least + EXACT_DIGITS):
        before = shown(change.before, None if is_short(change.before) else decimals)
        is_exact = not change.follows or is_short(change.after)
        after = shown(change.after, None if is_exact else decimals)
        if np.isnan(way) or np.sign(float(after) - float(before)) == way:
            return before, after
    return shown(change.before), shown(change.after)


def _readable_decimals(change: Change) -> int:
    size = np.nanmax(np.abs([as_float(change.before), as_float(change.after)]))
    return max(_READABLE_DIGITS - 1 - math.floor(math.log10(size)), 0) if size else 0


def as_float(value: Any) -> float:
    """By way of its text, so that a float32 0.1 is 0.1."""
    if pd.isna(value):
        return np.nan
    return float(str(value) if isinstance(value, np.floating) else value)


def rise(change: Change, feature: Feature) -> float:
    """In raw units or tiers; NaN where there is no telling."""
    if feature.kind != "category":
        return as_float(change.after) - as_float(change.before)
    known = not pd.isna(change.before) and {change.before, change.after} <= set(feature.levels)
    if not feature.tiers or not known:
        return np.nan
    codes = np.array([feature.levels.index(change.before), feature.levels.index(change.after)])
    return float(np.diff(LevelTable(feature.tiers).read(codes))[0])


def amount(change: Change, feature: Feature) -> float | int:
    """The size of a change. An action's is exact, as more may fail just as less may."""
    size = abs(rise(change, feature))
    if np.isnan(size):
        return size
    if change.follows:
        return _plain(round(size, _readable_decimals(change)))
    return abs(distance(change.before, change.after)) if feature.is_number else _plain(size)


def distance(start: Any, end: Any) -> float | int:
    """`end - start` as a person would work it out, in decimals."""
    return _plain(float(Decimal(shown(as_float(end))) - Decimal(shown(as_float(start)))))


def _plain(size: float) -> float | int:
    return int(size) if size.is_integer() else size


def is_flag(feature: Feature) -> bool:
    return feature.is_number and (feature.minimum, feature.maximum, feature.decimals) == (0, 1, 0)
