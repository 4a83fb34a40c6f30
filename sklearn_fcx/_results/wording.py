"""One change as one sentence, in the user's own words where they have given some."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._messages import brief, brief_error, unknown
from .._tables.format_strings import formatted, pieces_of, units_around
from .digits import exactly
from .record import Change, Context
from .values import amount, as_float, distance, is_flag, is_short, rise, shown, shown_ends

_FIELDS = ("name", "before", "after", "amount")
_DIRECTIONS = {1: "up", -1: "down"}
_ACTION_VERBS = {1: "Raise", -1: "Lower", 0: "Change"}
_CONSEQUENCE_VERBS = {1: "rises", -1: "falls", 0: "changes"}
_ROLE_NOTES = {
    "rule": "a rule needs this, not the decision",
    "invariant": "a cheaper change would not fit the other values",
    "plausibility": "the decision does not need this, but it keeps the result realistic",
}


@dataclass(frozen=True)
class Field:
    """Reads as its text in a template, unless the template formats the value itself."""

    value: Any
    text: str
    precision: float | None = None  # of a number that must be shown exactly

    def __format__(self, spec: str) -> str:
        if not spec or pd.isna(self.value):
            return self.text
        if self.precision is None:
            return formatted(self.value, spec)
        return exactly(lambda value: formatted(value, spec), self.value, self.precision)

    def __str__(self) -> str:
        return self.text

    __repr__ = __str__


class Wording:
    """Only `formats` and `templates` are read as format strings. Names and levels never are."""

    def __init__(
        self,
        context: Context,
        labels: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Any] | None = None,
        templates: Mapping[Any, str] | None = None,
    ) -> None:
        self._features = context.features
        self._steps = context.steps
        self._listed = context.listed
        self._context = context
        self.columns = context.columns
        self._labels = context.labels | self._by_feature(labels, "labels", context.action_names)
        self._formats = context.formats | self._by_feature(formats, "formats")
        self._templates = context.templates | _as_dict(templates, "templates")
        for name, style in self._formats.items():
            _check_format(name, style)
        for key, template in self._templates.items():
            self._check_template(key, template)

    def as_context(self) -> Context:
        """The context, with these words as its own."""
        return replace(
            self._context, labels=self._labels, formats=self._formats, templates=self._templates
        )

    def value(self, feature: Any, value: Any) -> str:
        """A level, or a number that a person must reach."""
        own = self._features.get(feature)
        precision = 10.0**-own.decimals if own and own.is_number else None
        return self._formatted(feature, value, shown(value), precision)

    def cells(self, change: Change) -> list[str]:
        """For a table: the name and both ends or, where there is a template, one sentence."""
        if (sentence := self._from_template(change)) is not None:
            return [sentence]
        name = self.name(change.feature) + (" (follows)" if change.follows else "")
        return [name, *self._ends(change)]

    def shared_sentence(self, feature: Any, is_amount: bool, way: int, value: str) -> str | None:
        """The template, for a move that many rows share, if it needs nothing of any one row."""
        directed = self._templates.get((feature, _DIRECTIONS.get(way)))
        template = directed or self._templates.get(feature)
        known = "amount" if is_amount else "after"
        if template is None:
            return None
        fields = [(name, spec) for _, name, spec in pieces_of(template, "templates") if name]
        names = {name for name, _ in fields} - {"name"}
        # Words that give no value would not say how far to move a number.
        is_whole = names == {known} or not (names or self._features[feature].is_number)
        if not is_whole or any(spec for _, spec in fields):
            return None
        return template.format(name=self.name(feature), **{known: value})

    def sentences(self, changes: list[Change]) -> list[str]:
        lines = []
        for change in changes:
            feature = self._features[change.feature]
            if feature.kind != "group":
                line = self._from_template(change) or self._sentence(change)
                lines.append(with_notes(line, change.role, self._range(change)))
                continue
            # A switch within a one-hot group is one sentence, at the column that comes on.
            members = [c for c in changes if self._features[c.feature] is feature]
            if change is max(members, key=lambda member: bool(member.after)):
                line = self._from_template(change) or self._switch(members)
                lines.append(with_notes(line, change.role, self._range(change)))
        return lines

    def name(self, feature: Any) -> str:
        return str(self._labels.get(feature, feature))

    def _ends(self, change: Change) -> tuple[str, str]:
        before, after = shown_ends(change, self._features[change.feature])
        return (
            self._formatted(change.feature, change.before, before, self._quoting(change)),
            self._formatted(change.feature, change.after, after, self._precision(change)),
        )

    def _precision(self, change: Change) -> float | None:
        """The column's smallest step, for a number that the person must reach."""
        feature = self._features[change.feature]
        return 10.0**-feature.decimals if feature.is_number and not change.follows else None

    def _quoting(self, change: Change) -> float | None:
        """The same for the present value, which a format must not misquote either."""
        return self._precision(change) if is_short(change.before) else None

    def _formatted(
        self, feature: Any, value: Any, default: str, precision: float | None = None
    ) -> str:
        """With a `precision`, the text gets more digits where the format would round the value."""
        style = self._formats.get(feature)
        if style is None or pd.isna(value):
            return default
        if isinstance(style, Mapping):
            return str(style.get(value, default))

        def styled(value: Any) -> str:
            try:
                return style.format(value) if isinstance(style, str) else str(style(value))
            except Exception as error:
                raise ValueError(
                    f"formats[{feature!r}] fails on {brief(value)} ({brief_error(error)}). Give a "
                    "format string such as '${:,.0f}', a function, or a dict of words by level."
                ) from error

        value = as_float(value) if isinstance(value, np.floating) else value
        return styled(value) if precision is None else exactly(styled, value, precision)

    def _direction(self, change: Change) -> int:
        return int(np.sign(np.nan_to_num(rise(change, self._features[change.feature]))))

    def _sentence(self, change: Change) -> str:
        feature = self._features[change.feature]
        name = self.name(change.feature)
        before, after = self._ends(change)
        is_quantity = feature.is_number and not is_flag(feature)
        direction = self._direction(change) if is_quantity else 0
        if change.follows:
            return f"As a result, {name} {_CONSEQUENCE_VERBS[direction]} from {before} to {after}"
        if pd.isna(change.before):
            return f"Supply {name}, which is missing, as {after}"
        return f"{_ACTION_VERBS[direction]} {name} from {before} to {after}"

    def _switch(self, members: list[Change]) -> str:
        on = [self.name(change.feature) for change in members if change.after]
        off = [self.name(change.feature) for change in members if not change.after]
        if not on:
            return f"Switch off {off[0]}"
        return f"Switch from {off[0]} to {on[0]}" if off else f"Switch to {on[0]}"

    def _template_key(self, change: Change) -> Any:
        directed = (change.feature, _DIRECTIONS.get(self._direction(change)))
        return directed if directed in self._templates else change.feature

    def _amount_text(self, change: Change, size: float) -> str:
        has_words = isinstance(self._formats.get(change.feature), Mapping)
        if has_words or not self._features[change.feature].is_number:
            return shown(size)
        return self._formatted(change.feature, size, shown(size), self._precision(change))

    def _from_template(self, change: Change) -> str | None:
        key = self._template_key(change)
        if key not in self._templates:
            return None
        before, after = self._ends(change)
        size = amount(change, self._features[change.feature])
        fields = {
            "name": self.name(change.feature),
            "before": Field(change.before, before, self._quoting(change)),
            "after": Field(change.after, after, self._precision(change)),
            "amount": Field(size, self._amount_text(change, size), self._precision(change)),
        }
        try:
            return self._templates[key].format(**fields)
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(f"templates[{key!r}] cannot be filled: {brief_error(error)}") from None

    def _range(self, change: Change) -> str | None:
        """The values that work, in the terms and the format of the sentence that they follow."""
        if not change.low < change.high or is_flag(self._features[change.feature]):
            return None
        pieces = pieces_of(self._templates.get(self._template_key(change), "{after}"), "templates")
        fields = [piece.field for piece in pieces]
        listed = self._listed[change.feature]
        values = [v for v in listed if change.low <= v <= change.high] or [change.low, change.high]
        is_by_amount = "amount" in fields and "after" not in fields and not pd.isna(change.before)
        field = "amount" if is_by_amount else "after"
        subject = "" if field in fields else f"{self.name(change.feature)} at "
        if subject:
            pieces, fields = pieces_of("{after}", "templates"), ["after"]
        place = fields.index(field)
        before, after = units_around(pieces, place)

        def written(value: float, text: str) -> str:
            own = format(Field(value, text, self._precision(change)), pieces[place].spec)
            return before + own + after

        if is_by_amount:
            texts = [
                written(v, self._amount_text(change, v)) for v in self._amounts(change, values)
            ]
        else:
            texts = [written(value, self._range_end(change, value)) for value in values]
        text = f"{subject}{(' or ' if listed else ' to ').join(texts)} works"
        if change.feature in self._steps:
            step = distance(0, self._steps[change.feature])
            text += f", in steps of {written(step, self._amount_text(change, step))}"
        return text

    def _amounts(self, change: Change, values: list[float]) -> list[float]:
        """The sizes of the moves to these values, rising. None goes the other way."""
        sizes = sorted(self._direction(change) * distance(change.before, value) for value in values)
        own = amount(change, self._features[change.feature])
        return sorted({size if size > 0 else own for size in sizes})

    def _range_end(self, change: Change, end: float) -> str:
        value = int(end) if isinstance(change.after, int | np.integer) else end
        return self._formatted(change.feature, value, shown(value), self._precision(change))

    def _by_feature(self, given: Any, where: str, others: Sequence[str] = ()) -> dict[Any, Any]:
        entries = _as_dict(given, where)
        for name in entries:
            if name not in self._features and name not in others:
                raise unknown("feature", name, [*self._features, *others], where)
        return entries

    def _check_template(self, key: Any, template: Any) -> None:
        is_directed = key not in self._features and isinstance(key, tuple) and len(key) == 2
        name = key[0] if is_directed else key
        if name not in self._features:
            raise unknown("feature", name, self._features, "templates")
        if is_directed and key[1] not in _DIRECTIONS.values():
            raise unknown("direction", key[1], _DIRECTIONS.values(), "templates")
        pieces = pieces_of(template, f"templates[{key!r}]")
        fields = [piece.field for piece in pieces if piece.field is not None]
        for field in fields:
            if field not in _FIELDS:
                raise unknown("field", field, _FIELDS, f"templates[{key!r}]")
        feature = self._features[name]
        is_unordered = feature.kind == "category" and feature.tiers is None
        if is_unordered and (is_directed or "amount" in fields):
            raise ValueError(
                f"templates[{key!r}] needs a direction or an amount, but {name!r} has no order. "
                "Use {before} and {after}."
            )


def with_notes(sentence: str, role: str | None, working_range: str | None) -> str:
    """A sentence, and in brackets why the change is there and what else works, if that is known."""
    notes = [note for note in (_ROLE_NOTES.get(role or ""), working_range) if note]
    return f"{sentence} ({'; '.join(notes)})" if notes else sentence


def _check_format(name: Any, style: Any) -> None:
    where = f"formats[{name!r}]"
    for piece in pieces_of(style, where) if isinstance(style, str) else ():
        if piece.field not in (None, "", "0"):
            raise ValueError(
                f"{where} has the field {brief(piece.field)}. Leave it empty, as in '${{:,.0f}}'."
            )


def _as_dict(given: Any, where: str) -> dict[Any, Any]:
    if given is not None and not hasattr(given, "items"):
        raise TypeError(f"{where} is {brief(given)}. Give a dict by feature.")
    return {} if given is None else dict(given.items())
