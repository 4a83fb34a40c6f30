"""What every rule has in common."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from .._expressions.per_row import PerRowReader, Specification
from .._messages import brief
from .._models.second import SecondModel
from .._tables.selecting import as_entries, is_flag
from .cell_limits import LimitsBuilder
from .facts import Declaration, RuleFacts
from .lowering import Lowering
from .relaxations import Relaxation
from .rows import RuleRows
from .words import RuleWords


class Rule(Specification):
    """A rule holds its arguments, and overrides the hooks that it needs.

    It is lowered twice over. `_narrow` says what it allows of single cells, and `_lower` states any
    other condition. The solvers, the repair and the training penalty then need nothing more.
    `_check` says the same in plain NumPy, for the last check of an answer and for `check`. A rule
    that moves a column needs none of these, and only declares its definitions. `_meaning` gives its
    words, and `_relaxations` the ways in which it could give way.
    """

    _concerns_actions = False  # it sees only the person's own changes, not what follows from them
    _limits_own_move = False  # the same, but only on an effect
    _describes_table = False  # so it cannot hold for some rows only
    _narrows_last = False  # its bounds are tighter for knowing those of the other rules
    _is_knock_out = False  # a row that fails it needs a change, whatever the model says
    _is_relation = False  # it only relates columns, and so can serve as an invariant
    _calls_function = False
    _action_name: str | None = None
    _name: str | None = None

    def named(self, name: str) -> Self:
        """Give the rule a name, for ``check``, the rule book and the JSON.

        Parameters
        ----------
        name : str
            Such as ``"Affordability"``.

        Returns
        -------
        rule
            A copy.
        """
        if not isinstance(name, str) or not name.strip():
            raise TypeError(f"{self!r} cannot be named {brief(name)}. Give some text.")
        return self._with(_name=name)

    @property
    def _label(self) -> str:
        return self._name or repr(self)

    def __repr__(self) -> str:
        return super().__repr__() + (f".named({self._name!r})" if self._name else "")

    @property
    def _has_check(self) -> bool:
        """True if the rule overrides `_check`, as limits on single cells do not say all of it."""
        return type(self)._check is not Rule._check

    def _mapped(self, change: Callable[[Rule], Rule]) -> Rule:
        """The rule after `change`, which `When` passes on to the rules inside it."""
        return change(self)

    def _with_names(
        self, names: Callable[[Iterable[Any]], list[Any]], columns: Collection[Any]
    ) -> Rule:
        """The rule with its selectors replaced by the `names` that they choose of the `columns`."""
        return self

    def _with_model(self, set_up: Callable[[Any, Any], SecondModel]) -> Rule:
        """The rule with its own model set up. `set_up` takes the model and its target."""
        return self

    @property
    def _bare(self) -> Rule:
        """Of a part: the rule itself, without the conditions of any `When` around it."""
        return self

    def _parts(self) -> list[Rule]:
        """The plain rules that it consists of."""
        return [self]

    def _columns_apart(self) -> list[Collection[Any]]:
        """Sets of columns that it treats otherwise than the rest, as no one-hot group could be."""
        return []

    def _declare(self, facts: RuleFacts) -> Declaration:
        """Raise if the rule makes no sense for the table, and say what holds for all rows."""
        return Declaration()

    def _review(self, facts: RuleFacts) -> None:
        """Raise or warn if the rule is at odds with the others, now that all are declared."""

    def _resolved(self, facts: RuleFacts, per_row: PerRowReader) -> Rule:
        """The rule with each per-row value as an array. The hooks below are called on that."""
        return self

    def _narrow(self, limits: LimitsBuilder) -> None:
        """Narrow the values that cells may move to."""

    def _lower(self, lowering: Lowering) -> None:
        """State the conditions. A rule that states none has its `_check` run on each candidate."""
        if self._has_check:
            lowering.at_points.append((self, lowering.rows))

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> Any:
        """Which candidates obey the rule. `sources` gives the position of each one's row.

        `values` may have a further column for the amount of each action.
        """
        return True

    def _shortfall(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """For a search: 0 where a candidate obeys. Failing a knock-out is worth a finite amount."""
        return np.where(self._check(rows, values, sources), 0, 1 if self._is_knock_out else np.inf)

    def _is_kept(self, rows: RuleRows) -> np.ndarray:
        """Which rows obey the rule as they are, whether or not it is in force for them."""
        return np.asarray(self._check(rows, rows.origin, np.arange(len(rows.origin))))

    def _refuse_positions(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> None:
        """Raise if the rule's function depends on the order of these candidates."""

    def _meaning(self, words: RuleWords) -> str:
        """The rule as one or more sentences, with no full stop at the end."""
        return f"A rule of your own, {self!r}"

    def _statement(self, words: RuleWords) -> str:
        """The same for an invariant, which says what is so rather than what is offered."""
        return self._meaning(words)

    def _single_limits(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        """Like `_relaxations`, but none of them lifts two limits at once."""
        return self._relaxations(facts, per_row)

    def _relaxations(self, facts: RuleFacts, per_row: PerRowReader) -> Iterator[Relaxation]:
        """A rule that describes the table is no obstacle that anyone could lift."""
        if not self._describes_table:
            named = list(self._declare(facts).named)
            yield Relaxation(facts[named[0]].feature.name if len(named) == 1 else None, lifted)


class _NoRule(Rule):
    """It holds the place of a rule that is lifted."""


def lifted(rule: Rule) -> Rule:
    return _NoRule()


class FeatureListRule(Rule):
    """A rule about any number of named features."""

    _fewest = 0

    def __init__(self, *features: Any) -> None:
        # `Immutable(["a", "b"])` can only mean `Immutable("a", "b")`.
        self.features = tuple(name for entry in features for name in as_entries(entry))
        if not any(map(is_selector, self.features)):
            self._require_enough()

    def _require_enough(self) -> None:
        if len(self.features) < self._fewest:
            raise ValueError(f"{self!r} needs at least {self._fewest} features. Name them.")

    def _with_names(
        self, names: Callable[[Iterable[Any]], list[Any]], columns: Collection[Any]
    ) -> Rule:
        if not any(map(is_selector, self.features)):
            return self
        rule = self._with(features=tuple(names(self.features)))
        rule._require_enough()
        return rule

    def _declare(self, facts: RuleFacts) -> Declaration:
        return Declaration(named={facts.column(name, self).index for name in self.features})

    def _without_each(self) -> Iterator[Relaxation]:
        def without(name: Any, rule: FeatureListRule) -> Rule:
            return rule._with(features=tuple(other for other in rule.features if other != name))

        for name in self.features:
            yield Relaxation(name, partial(without, name), unfreezes=True)


def is_selector(entry: Any) -> bool:
    """Whether an entry needs the table to say which columns it means.

    scikit-learn's selector is a function of a frame, skrub's has `expand`, and a mask has flags.
    """
    is_function = callable(entry) and not isinstance(entry, type)
    return is_function or hasattr(entry, "expand") or is_flag(entry)


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not math.isnan(value)


def check_amount(rule: Rule, name: str, value: Any, *, zero_allowed: bool) -> None:
    if not is_number(value) or value < 0 or (value == 0 and not zero_allowed):
        wanted = "zero or more" if zero_allowed else "positive"
        raise ValueError(
            f"{rule!r} received {name}={brief(value)}. Give a number that is {wanted}."
        )
