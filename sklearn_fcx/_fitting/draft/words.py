"""All the words that a draft knows. They are English, and are matched whole."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

# By the reason for freezing a column, the words of its name.
FROZEN = {
    "an identifier": "id uuid guid key",
    "who someone is": (
        "age sex gender male female race ethnic ethnicity religion marital married marriage "
        "nationality citizen citizenship foreign native international birth born dob disability "
        "veteran senior height children kid dependant dependent mother father parent spouse "
        "partner pedigree heredity hereditary genetic inherited ancestry"
    ),
    "where something is": (
        "country state region province county city district neighborhood neighbourhood location "
        "geography address zip zipcode postcode postal latitude longitude lat lon distance"
    ),
    "when something was": "date year yr month mo weekday season quarter built",
    "only time changes it": "years yrs tenure since seniority experience history previous past",
    "what has happened cannot be undone": (
        "prior former ever lifetime record pregnancy parity miscarriage surgery arrest conviction "
        "bankruptcy accident failure"
    ),
    "what the request is for": "purpose reason",
}
# These say who someone is, unless they only say whose a quantity is, as in "family income".
KIN = "family household relationship"
KIN_DETAILS = "size member type detail status composition structure role"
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
    "none/child/children/preschool school/primary/elementary/grade/th hs/high/secondary "
    "college/assoc/associate bachelor/tertiary master prof/doctor/doctorate/phd/ph",
)

_LETTERS = re.compile(r"[^\W\d_]+")
_NEW_WORD = re.compile(r"(?<=[^A-Z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][^A-Z]{2})")
_BEFORE_A_UNIT = ("per", "last", "this", "next", "each", "every")


def words_of(name: Any) -> list[str]:
    """The words of "YearsAtCompany", "years_at_company" or "YEARS AT COMPANY", in lower case.

    The unit in "per month" or "last year" is left out, as it says nothing of what is measured.
    """
    runs = _LETTERS.findall(unicodedata.normalize("NFC", str(name)))
    words = [
        w.casefold() for run in runs for w in ([run] if run.isupper() else _NEW_WORD.split(run))
    ]
    pairs = zip(words, ["", *words], strict=False)
    return [
        word for word, before in pairs if before not in _BEFORE_A_UNIT or not _is_unit(word, before)
    ]


def _is_unit(word: str, before: str) -> bool:
    return before == "per" or word in FROZEN["when something was"].split()


def word_among(name: Any, known: str) -> str | None:
    """The first word of `name` that is one of the `known` words, or the plural of one."""
    forms = {form for word in re.split("[ /]", known) for form in (word, _plural(word))}
    return next((word for word in words_of(name) if word in forms), None)


def is_about_kin(name: Any) -> bool:
    """True for "household" and "family size", but not for "family income"."""
    last = " ".join(words_of(name)[-1:])
    return bool(word_among(name, KIN) and word_among(last, f"{KIN} {KIN_DETAILS}"))


def _plural(word: str) -> str:
    """A year is a point in time, but years and months are a length of it."""
    if word in ("year", "yr", "month", "mo"):
        return word
    return re.sub(r"(?<=[^aeiou])y$", "ie", word) + "s"
