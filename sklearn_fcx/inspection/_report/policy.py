"""The policy as a report says it: the rule book, in the words that the user gave the letters."""

from __future__ import annotations

from typing import Any

from ..._explaining.task import Task
from ..._problem.rule import Rule
from ..._results.action_words import ActionWords
from ..._results.rulebook import RuleBook
from ..._results.wording import Wording
from ...constraints import Follows
from .._obstacles.obstacles import has_words


class Policy:
    def __init__(self, task: Task, wording: Wording) -> None:
        self._task = task
        self._wording = wording
        own_words = {"name": self._in_sentence, "value": self._value, "texts": wording.templates}
        self._book = RuleBook(task.fitted, task.settings, **own_words)
        self._own_labels = {rule._label for rule in task.settings.rules}
        self.words = self._book.words

    def _in_sentence(self, name: Any) -> str:
        """A label such as "Your savings" was written to start a line, so here it is quoted."""
        label = self._wording.name(name)
        return f"\u201c{label}\u201d" if label[:1].isupper() and " " in label else label

    def _value(self, name: Any, value: Any) -> str:
        """Of a column, or an amount of an action."""
        if name in self._wording.context.actions:
            return ActionWords(name, float(value), self._wording, None).amount_text()
        return self._wording.value(name, value)

    def figures(self) -> dict[str, Any]:
        book = self._book
        rules = [
            (self._heading(rule, features), meaning)
            for (rule, _), (_, features, meaning) in zip(
                book.ruleset.with_features, book.rules(), strict=True
            )
        ]
        rules += [(name, meaning) for name, _, meaning in (*book.costs(), *book.settings())]
        has_invariants = self._task.settings.plausibility is not None
        return {
            "decision": book.decision(),
            "has_rules": bool(book.ruleset.rules),
            "rules": [{"name": name, "meaning": meaning} for name, meaning in rules],
            "cost": book.cost_in_general(),
            "invariants": [meaning for *_, meaning in book.invariants()] if has_invariants else [],
        }

    def _heading(self, rule: Rule, features: tuple[Any, ...]) -> str:
        """A rule's label or name, or else what it is about."""
        # The rules of a graph are named for error messages.
        is_of_graph = isinstance(rule, Follows) and rule._label not in self._own_labels
        if (name := self.name_of(rule)) and not is_of_graph:
            return name
        defined = [each.feature for each in self._book.ruleset.definitions if each.rule is rule]
        features = tuple(self._task.table.schema.features[j].name for j in defined) or features
        if len(features) == 1:
            return self._wording.name(features[0])
        return "Several columns" if features else "All steps"

    def name_of(self, rule: Rule) -> str | None:
        is_named = has_words(rule, self._wording) or rule._action_name
        return self._wording.name(rule._label) if is_named else None

    def broken(self, label: str) -> str:
        """Words for an entry of `breaches`."""
        rules = [rule for rule in self._book.ruleset.rules if rule._label == label]
        if not rules:
            return "a value must be one that its column can take"
        return self.name_of(rules[0]) or rules[0]._meaning(self.words)
