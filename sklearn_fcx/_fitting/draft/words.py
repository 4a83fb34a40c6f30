"""All the words that a draft knows. They are English, and are matched whole."""

from __future__ import annotations

import re
from typing import Any

# By the reason for freezing a column, the words of its name.
FROZEN = {
    "an identifier": "id uuid guid key",
    "who someone is": (
        "age sex gender male female race ethnic ethnicity religion marital married marriage "
        "nationality citizen citizenship foreign native international birth born dob disability "
        "veteran senior height children kid dependant dependent mother father parent family "
        "household relationship spouse partner"
    ),
    "where something is": (
        "country state region province county city district neighborhood neighbourhood location "
        "geography address zip zipcode postcode postal latitude longitude lat lon distance"
    ),
    "when something was": "date year yr month mo weekday season quarter built",
    "only time changes it": "years yrs tenure since seniority experience history previous past",
    "what the request is for": "purpose reason",
}
FROZEN_LEVELS = {"who someone is": "male female", "when something was": "jan january mon monday"}
CATEGORY = "code type class category group kind status mode sex gender race marital marriage zip"
UNKNOWN = "unknown missing na"
VAGUE = f"{UNKNOWN} other no not"  # in levels that nobody can be told to move to
NOTHING = "no none never unemployed"  # a level that lies below those with a number
BELOW = "under less below fewer"
ABOVE = "over more above plus"
STRONGER = "very extremely strongly extra"
NUMBERS = "zero one two three four five"
UNITS = {"day": 1 / 365, "week": 1 / 52, "month": 1 / 12, "k": 1e3}
# Scales, from low to high. Words that a slash joins are tied.
SCALES = (
    "no/none low medium/moderate/mid/normal/average high",
    "no/none bad/poor/po fair/fa average/typical/ok/ta good/gd better/great best/excellent/ex "
    "outstanding",
    "tiny small medium large/big huge",
    "no/non/never rarely/seldom sometimes/occasionally often/frequently always",
    "disagree/dissatisfied neutral agree/satisfied",
    "free basic standard plus premium",
    "bronze silver gold platinum diamond",
    "entry/beginner/junior mid/intermediate advanced/senior expert/lead",
    "none school/primary/elementary hs/high/secondary college/assoc/associate bachelor/tertiary "
    "master prof/doctor/doctorate/phd/ph",
)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][a-z]*")


def words_of(name: Any) -> list[str]:
    """The words of "YearsAtCompany", "years_at_company" or "YEARS AT COMPANY", in lower case.

    A word after "per" is left out, as it only names a unit.
    """
    words = [word.casefold() for word in _WORD.findall(str(name))]
    return [word for word, before in zip(words, ["", *words], strict=False) if before != "per"]


def word_among(name: Any, known: str) -> str | None:
    """The first word of `name` that is one of the `known` words, or the plural of one."""
    forms = {form for word in re.split("[ /]", known) for form in (word, _plural(word))}
    return next((word for word in words_of(name) if word in forms), None)


def _plural(word: str) -> str:
    """A year is a point in time, but years and months are a length of it."""
    return word if word in ("year", "yr", "month", "mo") else f"{word}s"
