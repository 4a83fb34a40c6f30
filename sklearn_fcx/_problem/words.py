"""The words in which a rule says what it means, to someone who does not program."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._expressions.per_row import is_column, shown_argument
from .._expressions.saying import Saying, class_names, listed
from .._expressions.typing import typed
from .._tables.format_strings import shown
from .facts import RuleFacts


def _plain_value(column: Any, value: Any) -> str:
    return shown(value)


@dataclass(frozen=True)
class RuleWords:
    """`name` words a column or an action, and `value` a column's value.

    Either may be the user's.
    """

    facts: RuleFacts
    name: Callable[[Any], str] = str
    value: Callable[[Any, Any], str] = _plain_value
    texts: Mapping[Any, str] = field(default_factory=dict)  # by action, in place of its own

    def names(self, names: Iterable[Any], last: str = "and") -> str:
        return listed(map(self.name, names), last)

    def values(self, column: Any, values: Iterable[Any]) -> str:
        return listed((self.value(column, value) for value in values), "or")

    def of(self, value: Any, column: Any = None, extra: Mapping[str, str] | None = None) -> str:
        """A per-row value, perhaps in the units of a `column`.

        `extra` words the names in a text that are no columns. By default those are the actions.
        """
        if is_column(value):
            return "each row's own value"
        if callable(value):
            return f"what the function {shown_argument(value, longest=0)} says"
        if not isinstance(value, str):
            return shown(value) if column is None else self.value(column, value)
        if extra is None:
            extra = {name: f"the amount of {self.name(name)}" for name in self.facts.action_names}
        tree = typed(value, self.facts.schema, tuple(extra)).tree
        return Saying(self.name, self.value, extra.__getitem__).words(tree, column=column)

    def cell(self, column: Any, value: Any, extra: Mapping[str, str] | None = None) -> str:
        """A per-row value of a column. For a category, text is a level and no expression."""
        is_level = isinstance(value, str) and not self.facts.column(column).feature.is_number
        return self.value(column, value) if is_level else self.of(value, column, extra)

    def limits(self, by_words: Mapping[str, Any], say: Callable[[Any], str]) -> str:
        """Such as "at least 3 and at most 9", of the limits that are not None."""
        given = {words: limit for words, limit in by_words.items() if limit is not None}
        return " and ".join(f"{words} {say(limit)}" for words, limit in given.items())

    def goal(self, target: Any, threshold: Any) -> str:
        """What a model must say, as in "the probability of good is at least 0.7"."""
        if isinstance(target, tuple | list):
            ends = {"at least": target[0], "at most": target[1]}
            present = {"prediction": "the present prediction"}
            return f"its prediction is {self.limits(ends, lambda end: self.of(end, extra=present))}"
        classes = class_names(target)
        if threshold is None:
            return f"the row falls in {classes}"
        return f"the probability of {classes} is at least {self.of(threshold)}"

    def weighted_changes(self, weights: Mapping[Any, Any]) -> str:
        """Such as "2 times the rise in age plus the fall in debt"."""
        parts = []
        for name, weight in weights.items():
            factor = "" if abs(weight) == 1 else f"{shown(abs(weight))} times "
            parts.append(f"{factor}the {'fall' if weight < 0 else 'rise'} in {self.name(name)}")
        return " plus ".join(parts)
