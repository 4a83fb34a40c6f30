"""The order of a category's levels, where their words or their numbers give one."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

from . import words
from .words import word_among, words_of

_NUMBER = re.compile(r"(?<![A-Za-z\d.])\d+(?:,\d{3})*(?:\.\d+)?")
_RANGE = re.compile(r"[<>≤≥+]|\d\s*\w*\s*(?:-|\u2013|to|and)\s*\D?\d")


def order_of(levels: Sequence[Any]) -> list[Any] | None:
    """The levels from low to high, with an inner list for a tie; None if they have no order."""
    if len(levels) < 2 or not all(isinstance(level, str) for level in levels):
        return None
    for heights in (_by_number(levels), *(_on_scale(levels, scale) for scale in words.SCALES)):
        if heights and len(set(heights)) > max(1, len(levels) / 2):
            tiers = [
                [level for level, own in zip(levels, heights, strict=True) if own == height]
                for height in sorted(set(heights))
            ]
            return [tier[0] if len(tier) == 1 else tier for tier in tiers]
    return None


def _on_scale(levels: Sequence[str], scale: str) -> list[Any] | None:
    """Each level's highest rung, and then its first number, as "9th grade" has.

    "Very" takes a level half a rung further from the middle, and "below" a little under its rung.
    """
    rungs = scale.split()
    heights: list[Any] = []
    for level in levels:
        places = [place for place, rung in enumerate(rungs) if word_among(level, rung)]
        if not places:
            return None
        outwards = math.copysign(0.5, places[-1] - (len(rungs) - 1) / 2)
        height = places[-1] + outwards * bool(word_among(level, words.STRONGER))
        number = _NUMBER.search(level)
        heights.append((height, float(number[0].replace(",", "")) if number else 0, _side(level)))
    return heights


def _by_number(levels: Sequence[str]) -> list[Any] | None:
    """Each level's first number, and whether the level lies below it, at it or above it.

    The numbers must be amounts, as ranges or units show. "Branch 1" and "A12" are only names.
    """
    heights = list(map(_height, levels))
    numbered = [level for level, height in zip(levels, heights, strict=True) if height]
    has_range = any(_RANGE.search(level) or _side(level) for level in numbered)
    starts_with_number = all(re.match(r"\W?\d+\W*[A-Za-z]", level) for level in numbered)
    if len(numbered) < 2 or not (has_range or starts_with_number):
        return None
    for at, level in enumerate(levels):
        if heights[at] is None and not word_among(level, words.NOTHING):
            return None
        heights[at] = heights[at] or (-math.inf, 0)
    return heights


def _height(level: str) -> tuple[float, int] | None:
    match = _NUMBER.search(level)
    spelled = word_among(level, words.NUMBERS)
    if match is None and spelled not in words.NUMBERS.split():
        return None
    number = (
        float(match[0].replace(",", "")) if match else words.NUMBERS.split().index(spelled or "")
    )
    unit = next(iter(words_of(level[match.end() :] if match else level)), "").removesuffix("s")
    if unit == "to":
        unit = next(iter(words_of(level.partition(" to ")[2])), "").removesuffix("s")
    return number * words.UNITS.get(unit, 1), _side(level)


def _side(level: str) -> int:
    is_below = level.lstrip(" .").startswith(("<", "≤")) or word_among(level, words.BELOW)
    is_above = re.search(r"[>≥+]", level) or word_among(level, words.ABOVE)
    return -1 if is_below else int(bool(is_above))
