"""What every rule has in common."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np

from .._expressions.per_row import PerRowReader, Specification
from .._messages import brief
from .._models.second import SecondModel
from .cell_limits import LimitsBuilder
from .facts import RuleFacts
from .lowering import Lowering
from .rows import RuleRows


class Rule(Specification):
    """A rule holds its arguments, and overrides the hooks that it needs.

    It is lowered twice over. `_narrow` says what it allows of single cells, and `_lower` states any
    other condition. The solvers, the repair and the training penalty then need nothing more.
    `_check` says the same in plain NumPy, for the last check of an answer and for `check`.
    """

    _concerns_actions = False  # it sees only the person's own changes, not what follows from them
    _describes_table = False  # so it cannot hold for some rows only
    _narrows_last = False  # its bounds are tighter for knowing those of the other rules
    _is_knock_out = False  # a row that fails it needs a change, whatever the model says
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

    def _with_names(self, names: Callable[[Iterable[Any]], list[Any]]) -> Rule:
        """The rule with its selectors replaced by the `names` that they choose."""
        return self

    def _with_model(self, set_up: Callable[[Any, Any], SecondModel]) -> Rule:
        """The rule with its own model set up. `set_up` takes the model and its target."""
        return self

    def _parts(self) -> list[Rule]:
        """The plain rules that it consists of."""
        return [self]

    def _declare(self, facts: RuleFacts) -> None:
        """Raise if the rule makes no sense for the table, and note what holds for all rows."""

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


class FeatureListRule(Rule):
    """A rule about any number of named features."""

    _fewest = 0

    def __init__(self, *features: Any) -> None:
        names = []
        for entry in features:
            # `Immutable(["a", "b"])` can only mean `Immutable("a", "b")`.
            is_list = np.iterable(entry) and not isinstance(entry, str | tuple)
            names += list(entry) if is_list else [entry]
        self.features = tuple(names)
        if not any(map(is_selector, self.features)):
            self._require_enough()

    def _require_enough(self) -> None:
        if len(self.features) < self._fewest:
            raise ValueError(f"{self!r} needs at least {self._fewest} features. Name them.")

    def _with_names(self, names: Callable[[Iterable[Any]], list[Any]]) -> Rule:
        if not any(map(is_selector, self.features)):
            return self
        rule = self._with(features=tuple(names(self.features)))
        rule._require_enough()
        return rule

    def _declare(self, facts: RuleFacts) -> None:
        for name in self.features:
            facts.column(name, self)


def is_selector(entry: Any) -> bool:
    """scikit-learn's column selector is a function of a frame, and skrub's has `expand`."""
    return callable(entry) or hasattr(entry, "expand")


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not math.isnan(value)


def check_amount(rule: Rule, name: str, value: Any, *, zero_allowed: bool) -> None:
    if not is_number(value) or value < 0 or (value == 0 and not zero_allowed):
        wanted = "zero or more" if zero_allowed else "positive"
        raise ValueError(
            f"{rule!r} received {name}={brief(value)}. Give a number that is {wanted}."
        )
