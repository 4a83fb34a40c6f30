"""One change of a cell as one sentence, and the range that works in the terms of that sentence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._messages import brief_error
from .._tables.format_strings import pieces_of, shown, units_around
from .record import Change
from .values import amount, distance, is_flag, is_short, rise, shown_ends
from .wording import DIRECTIONS, Wording

_OWN = {1: "raise", -1: "lower", 0: "change"}
_FOLLOWING = {1: "rises", -1: "falls", 0: "changes"}


class ChangeWords:
    """`own` are the person's own steps in the same answer."""

    def __init__(self, change: Change, wording: Wording, own: Sequence[Any] = ()) -> None:
        self._change = change
        self._wording = wording
        self._feature = feature = wording.features[change.feature]
        self._direction = int(np.sign(np.nan_to_num(rise(change, feature))))
        # The column's smallest step, for a number that the person must reach.
        is_to_reach = feature.is_number and not change.follows
        self._precision = 10.0**-feature.decimals if is_to_reach else None
        # A format must not misquote the present value either.
        self._quoting = self._precision if is_short(change.before) else None
        self.name = wording.name(change.feature)

        directed = (change.feature, DIRECTIONS.get(self._direction))
        self._key: Any = directed if directed in wording.templates else change.feature
        self._template = wording.templates.get(self._key)
        if change.is_assumed and self._is_template_an_order(own):
            self._template = None

    def _is_template_an_order(self, own: Sequence[Any]) -> bool:
        """Whether the template is what the person is told for a change of their own."""
        name, context = self._change.feature, self._wording.context
        steps = [step for step in own if isinstance(step, Change) and step.feature == name]
        if self._key != name:
            return any(np.sign(rise(step, self._feature)) == self._direction for step in steps)
        is_named_as_open = name in context.own_columns and context.own_columns != context.columns
        return bool(steps) or is_named_as_open

    def ends(self) -> tuple[str, str]:
        change, formatted = self._change, self._wording.formatted
        before, after = shown_ends(change, self._feature)
        return (
            formatted(change.feature, change.before, before, self._quoting),
            formatted(change.feature, change.after, after, self._precision),
        )

    def sentence(self) -> str:
        if (own := self.from_template()) is not None:
            return own
        change = self._change
        is_quantity = self._feature.is_number and not is_flag(self._feature)
        key = (_FOLLOWING if change.follows else _OWN)[self._direction * is_quantity]
        if change.is_assumed:
            key = "meanwhile"
        elif pd.isna(change.before) and not change.follows:
            key = "supply"
        before, after = self.ends()
        return self._wording.say(key, name=self.name, before=before, after=after)

    def from_template(self) -> str | None:
        if self._template is None:
            return None
        change, field = self._change, self._wording.field
        before, after = self.ends()
        size = amount(change, self._feature)
        try:
            return self._template.format(
                name=self.name,
                before=field(change.before, before, self._quoting),
                after=field(change.after, after, self._precision),
                amount=field(size, self._amount_text(size), self._precision),
            )
        except (ValueError, TypeError, KeyError) as error:
            message = f"templates[{self._key!r}] cannot be filled: {brief_error(error)}"
            raise ValueError(message) from None

    def working_range(self) -> str | None:
        change, wording = self._change, self._wording
        if not change.low < change.high or is_flag(self._feature):
            return None
        pieces = pieces_of(self._template or "{after}", "templates")
        fields = [piece.field for piece in pieces]
        listed = wording.context.listed[change.feature]
        values = [v for v in listed if change.low <= v <= change.high] or [change.low, change.high]
        is_by_amount = "amount" in fields and "after" not in fields and not pd.isna(change.before)
        field = "amount" if is_by_amount else "after"
        needs_name = field not in fields
        if needs_name:
            pieces, fields = pieces_of("{after}", "templates"), ["after"]
        place = fields.index(field)
        before, after = units_around(pieces, place)

        def written(value: float, text: str) -> str:
            own = format(wording.field(value, text, self._precision), pieces[place].spec)
            return before + own + after

        if is_by_amount:
            texts = [written(size, self._amount_text(size)) for size in self._amounts(values)]
        else:
            texts = [written(value, self._range_end(value)) for value in values]
        step = distance(0, wording.context.steps.get(change.feature, 0))
        step_text = written(step, self._amount_text(step)) if step else None
        return wording.works(texts, not listed, step_text, self.name * needs_name)

    def _amounts(self, values: list[float]) -> list[float]:
        """The sizes of the moves to these values, rising. None goes the other way."""
        sizes = [self._direction * distance(self._change.before, value) for value in values]
        own = amount(self._change, self._feature)
        return sorted({size if size > 0 else own for size in sizes})

    def _amount_text(self, size: float) -> str:
        name = self._change.feature
        is_plain = (
            isinstance(self._wording.formats.get(name), Mapping) or not self._feature.is_number
        )
        return self._wording.formatted(
            None if is_plain else name, size, shown(size), self._precision
        )

    def _range_end(self, end: float) -> str:
        value = int(end) if isinstance(self._change.after, int | np.integer) else end
        return self._wording.formatted(self._change.feature, value, shown(value), self._precision)


def switch_sentence(members: list[Change], wording: Wording) -> str:
    """A switch within a one-hot group, whose `members` are the columns that go off and come on."""
    on = [wording.name(change.feature) for change in members if change.after]
    off = [wording.name(change.feature) for change in members if not change.after]
    if on and off:
        return wording.say("switch", before=off[0], after=on[0])
    return wording.say("switch_on" if on else "switch_off", name=(on or off)[0])


def shared_sentence(feature: Any, field: str, way: int, value: str, wording: Wording) -> str | None:
    """The template, for a move that many rows share, if it needs only this one `field`."""
    directed = wording.templates.get((feature, DIRECTIONS.get(way)))
    template = directed or wording.templates.get(feature)
    if template is None:
        return None
    fields = [(name, spec) for _, name, spec in pieces_of(template, "templates") if name]
    names = {name for name, _ in fields} - {"name"}
    # Words that give no value would not say how far to move a number.
    is_whole = names == {field} or not (names or wording.features[feature].is_number)
    if not is_whole or any(spec for _, spec in fields):
        return None
    return template.format(name=wording.name(feature), **{field: value})
