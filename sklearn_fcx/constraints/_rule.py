"""What every rule has in common, and how a rule reads a column."""

from __future__ import annotations

import inspect
import math
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.features import Feature, as_codes
from .._messages import brief, unknown
from .._tables.schema import Schema

if TYPE_CHECKING:
    from torch import Tensor

    from ._bound_rules import BoundRules
    from ._cell_limits import Bounds
    from ._ruleset import RuleSet


class Rule:
    """A rule overrides the hooks that it needs.

    What it says of single cells goes into `_bounds`, and is then projected, checked and
    penalised for it. Anything else needs `_check`, and may add `_project` and `_penalty`.
    """

    def _declare(self, rules: RuleSet) -> None:
        """Raise if the rule makes no sense for the table, and note what holds for all rows."""

    def _bounds(self, bounds: Bounds) -> None:
        """Narrow the values that cells may move to."""

    def _project(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> None:
        """Repair candidates in place."""

    def _check(self, bound: BoundRules, values: np.ndarray, rows: np.ndarray) -> Any:
        return True

    def _penalty(
        self, rules: RuleSet, before: Tensor, after: Tensor
    ) -> tuple[Tensor, Column] | None:
        """How far encoded draws are from obeying the rule, in the raw units of a column."""
        return None

    def _built_in_class(self) -> type[Rule]:
        """The rule's class or, for a user's subclass, the nearest one of this package."""
        return next(cls for cls in type(self).__mro__ if cls.__module__.startswith(__package__))

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The call that makes this rule."""
        positional: list[Any] = []
        keywords = {}
        for name, parameter in inspect.signature(self._built_in_class()).parameters.items():
            value = getattr(self, name)
            if parameter.kind is parameter.VAR_POSITIONAL:
                positional += value
            elif parameter.default is parameter.empty:
                positional.append(value)
            elif value is not parameter.default:
                keywords[name] = value
        return tuple(positional), keywords

    def __repr__(self) -> str:
        positional, keywords = self._arguments()
        texts = [getattr(v, "__name__", None) or brief(v) for v in positional]
        texts += [f"{name}={brief(value)}" for name, value in keywords.items()]
        return f"{type(self).__name__}({', '.join(texts)})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(type(self))


class FeatureListRule(Rule):
    _fewest = 1

    def __init__(self, *features: Any) -> None:
        # `Immutable(["a", "b"])` can only mean `Immutable("a", "b")`.
        lists = [f if np.iterable(f) and not isinstance(f, str | tuple) else [f] for f in features]
        self.features = tuple(name for names in lists for name in names)
        if len(self.features) < self._fewest:
            raise ValueError(f"{self!r} needs at least {self._fewest} features. Name them.")

    def _declare(self, rules: RuleSet) -> None:
        for name in self.features:
            rules.column(name, self)


@dataclass(frozen=True)
class Column:
    """A named column as rules see it: a number, an ordinal's tier, or a one-hot member's 0 or 1."""

    name: Any
    index: int
    feature: Feature
    by_code: np.ndarray | None  # ends with the readings of missing and unseen

    @classmethod
    def named(cls, schema: Schema, name: Any, where: str) -> Column:
        index = schema.locate(name, where)
        feature, by_code = schema.features[index], None
        if feature.kind == "group":
            by_code = np.array([*(level == name for level in feature.levels), np.nan, 0])
        elif feature.tiers is not None:
            by_code = np.array([*feature.tiers, np.nan, np.nan])
        return cls(name, index, feature, by_code)

    def read(self, values: np.ndarray) -> np.ndarray:
        cells = values[:, self.index]
        return cells if self.by_code is None else self.by_code[as_codes(cells)]

    def code(self, level: Any, rule: Rule) -> int:
        if level not in self.feature.levels:
            raise unknown("level", level, self.feature.levels, repr(rule))
        return self.feature.levels.index(level)

    def require_order(self, rule: Rule) -> None:
        if self.feature.kind == "category" and self.feature.levels and self.by_code is None:
            raise ValueError(
                f"{rule!r} needs an order, but {self.name!r} is an unordered category. Pass "
                f"ordinal_features={{{self.name!r}: [lowest, ..., highest]}}, or use Allowed."
            )

    def require_number(self, rule: Rule) -> None:
        if not self.feature.is_number:
            raise ValueError(f"{rule!r} needs numbers, but {self.name!r} holds none. Use Allowed.")

    def require_levels(self, rule: Rule) -> None:
        if not self.feature.is_categorical:
            raise ValueError(
                f"{rule!r} needs levels, but {self.name!r} is not categorical. "
                f"Pass categorical_features=[{self.name!r}], or use Range and Step."
            )


def check_amount(rule: Rule, name: str, value: Any, *, zero_allowed: bool) -> None:
    if (
        not isinstance(value, Real | Decimal)
        or math.isnan(value)
        or value < 0
        or not (value or zero_allowed)
    ):
        wanted = "zero or more" if zero_allowed else "positive"
        raise ValueError(
            f"{rule!r} received {name}={brief(value)}. Give a number that is {wanted}."
        )
