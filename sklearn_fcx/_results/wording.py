"""Names, values and phrases, in the user's own words where they have given some."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from .._expressions.action_text import check_fields
from .._messages import brief, brief_error, unknown
from .._tables.format_strings import formatted, pieces_of, shown
from .digits import exactly
from .phrases import PHRASES, check_phrase
from .record import Context, Words
from .values import as_float

DIRECTIONS = {1: "up", -1: "down"}
_FIELDS = ("name", "before", "after", "amount")


@dataclass(frozen=True)
class Field:
    """Reads as its text in a template, unless the template formats the value itself."""

    value: Any
    text: str
    precision: float | None  # of a number that must be shown exactly
    exact_phrase: str

    def __format__(self, spec: str) -> str:
        if not spec or pd.isna(self.value):
            return self.text
        if self.precision is None:
            return formatted(self.value, spec)
        return exactly(
            lambda value: formatted(value, spec), self.value, self.precision, self.exact_phrase
        )

    def __str__(self) -> str:
        return self.text

    __repr__ = __str__


class Wording:
    """Formats, templates and phrases are read as format strings. Names and levels never are.

    `is_for_public` is for letters and the report, whose readers do not know the table's columns.
    """

    def __init__(self, context: Context, is_for_public: bool = False) -> None:
        self.context = context
        self._is_for_public = is_for_public
        self.features = context.features
        self.formats = context.words.formats
        self.templates = context.words.templates
        self._phrases = PHRASES | context.words.phrases

    def say(self, key: str, /, **fields: Any) -> str:
        return self._phrases[key].format(**fields)

    def joined(self, key: str, texts: Iterable[str]) -> str:
        """One or more texts, with the phrase `key` between each two."""
        return reduce(lambda first, second: self.say(key, first=first, second=second), texts)

    def name(self, name: Any) -> str:
        """The label of a column, an action or a rule."""
        labels = self.context.words.labels
        is_in_code = name in self.features or name in self.context.actions
        if self._is_for_public and is_in_code and name not in labels:
            return str(name).replace("_", " ").strip() or str(name)
        return str(labels.get(name, name))

    def with_context(self, context: Context) -> Wording:
        """The same words, for other answers."""
        return Wording(replace(context, words=self.context.words), self._is_for_public)

    def field(self, value: Any, text: str, precision: float | None = None) -> Field:
        return Field(value, text, precision, self._phrases["exactly"])

    def value(self, feature: Any, value: Any) -> str:
        """A level, or a number that a person must reach."""
        own = self.features.get(feature)
        precision = 10.0**-own.decimals if own and own.is_number else None
        return self.formatted(feature, value, shown(value), precision)

    def formatted(self, key: Any, value: Any, default: str, precision: float | None = None) -> str:
        """With a `precision`, the text gets more digits where the format would round the value."""
        style = self.formats.get(key)
        if pd.isna(value):
            return self.say("missing")
        if style is None:
            return default
        if isinstance(style, Mapping):
            return str(style.get(value, default))

        def styled(value: Any) -> str:
            try:
                return style.format(value) if isinstance(style, str) else str(style(value))
            except Exception as error:
                raise ValueError(
                    f"formats[{key!r}] fails on {brief(value)} ({brief_error(error)}). Give a "
                    "format string such as '${:,.0f}', a function, or a dict of words by level."
                ) from error

        value = as_float(value) if isinstance(value, np.floating) else value
        if precision is None:
            return styled(value)
        return exactly(styled, value, precision, self._phrases["exactly"])

    def noted(self, step: str, role: str | None, working_range: str | None) -> str:
        """A step, with why it is there and what else works, as far as that is known."""
        notes = [self.say(f"role_{role}")] if f"role_{role}" in PHRASES else []
        notes += [working_range] if working_range else []
        return self.say("noted", step=step, notes=self.joined("notes", notes)) if notes else step

    def works(self, texts: list[str], is_range: bool, step: str | None, name: str = "") -> str:
        """The values that work: a list, or the two ends of a range."""
        values = self.say("range", low=texts[0], high=texts[-1])
        values = values if is_range and len(texts) > 1 else self.joined("or", texts)
        values = self.say("range_named", name=name, values=values) if name else values
        return self.say("works_in_steps" if step else "works", values=values, step=step)


def with_words(
    context: Context, labels: Any, formats: Any, templates: Any, phrases: Any
) -> Context:
    """The context with these words added to its own, once they are checked."""
    columns_and_actions = [*context.features, *context.actions]
    labels = _by_name(labels, "labels", [*columns_and_actions, *context.rule_names])
    formats = _by_name(formats, "formats", columns_and_actions)
    templates, phrases = _as_dict(templates, "templates"), _as_dict(phrases, "phrases")
    for name, style in formats.items():
        _check_format(name, style)
    for key, template in templates.items():
        _check_template(context, key, template)
    for key, phrase in phrases.items():
        check_phrase(key, phrase)
    old = context.words
    words = Words(
        labels=old.labels | labels,
        formats=old.formats | formats,
        templates=old.templates | templates,
        phrases=old.phrases | phrases,
    )
    return replace(context, words=words)


def _by_name(given: Any, where: str, known: list[Any]) -> dict[Any, Any]:
    entries = _as_dict(given, where)
    for name in entries:
        if name not in known:
            raise unknown("feature", name, dict.fromkeys(known), where)
    return entries


def _check_template(context: Context, key: Any, template: Any) -> None:
    where = f"templates[{key!r}]"
    if key in context.actions:
        return check_fields(template, key, context.columns, where)
    is_directed = key not in context.features and isinstance(key, tuple) and len(key) == 2
    name = key[0] if is_directed else key
    if name not in context.features:
        raise unknown("feature", name, [*context.features, *context.actions], "templates")
    if is_directed and key[1] not in DIRECTIONS.values():
        raise unknown("direction", key[1], DIRECTIONS.values(), "templates")
    fields = [piece.field for piece in pieces_of(template, where) if piece.field is not None]
    for field in fields:
        if field not in _FIELDS:
            raise unknown("field", field, _FIELDS, where)
    feature = context.features[name]
    is_unordered = feature.kind == "category" and feature.tiers is None
    if is_unordered and (is_directed or "amount" in fields):
        raise ValueError(
            f"{where} needs a direction or an amount, but {name!r} has no order. "
            "Use {before} and {after}."
        )
    return None


def _check_format(name: Any, style: Any) -> None:
    where = f"formats[{name!r}]"
    for piece in pieces_of(style, where) if isinstance(style, str) else ():
        if piece.field not in (None, "", "0"):
            raise ValueError(
                f"{where} has the field {brief(piece.field)}. Leave it empty, as in '${{:,.0f}}'."
            )


def _as_dict(given: Any, where: str) -> dict[Any, Any]:
    if given is not None and not hasattr(given, "items"):
        raise TypeError(f"{where} is {brief(given)}. Give a dict.")
    return {} if given is None else dict(given.items())
