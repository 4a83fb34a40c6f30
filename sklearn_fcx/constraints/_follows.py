"""The rule that makes one feature follow others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .._core.features import LevelTable
from .._core.linear import Term
from .._messages import brief
from .._problem.columns import RuleColumn
from .._problem.facts import RuleFacts
from .._problem.rule import Rule, is_number, is_selector


class Follows(Rule):
    """A structural equation: ``effect`` moves by ``slope * change`` of each cause.

    That part is free, comes on top of any action of the person's own, and is rounded to the
    column's decimals. Chains propagate. Cost, change counts and :class:`Mutable` concern only the
    effect's own action; every other rule, and the range, concern its final value.

    The equation is your claim about the world. A learned slope shows dependence, not cause.

    Parameters
    ----------
    effect : str or int
        A numeric column.
    causes : dict or list
        A dict gives each cause's slope, per unit or per tier, or a dict of offsets by level. For a
        list or a selector, ``fit`` learns them by least squares, as ``explainer.effects_`` shows.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Follows
    >>> Follows("age", {"education": 3})
    Follows('age', {'education': 3})
    """

    _describes_table = True

    def __init__(self, effect: Any, causes: Any) -> None:
        self.effect = effect
        self.causes: Any
        if hasattr(causes, "items"):
            self.causes = dict(causes.items())
        else:
            is_list = np.iterable(causes) and not isinstance(causes, str)
            self.causes = list(causes) if is_list else [causes]
        if not self.causes:
            raise ValueError(f"{self!r} names no cause. Give a list of them, or a dict of slopes.")

    @property
    def _is_learned(self) -> bool:
        return isinstance(self.causes, list)

    def _with_names(self, names: Callable[[Iterable[Any]], list[Any]]) -> Rule:
        if not self._is_learned or not any(map(is_selector, self.causes)):
            return self
        return self._with(causes=[name for name in names(self.causes) if name != self.effect])

    def _columns(self, facts: RuleFacts) -> tuple[RuleColumn, list[RuleColumn]]:
        effect = facts.column(self.effect, self)
        if not effect.feature.is_number:
            raise ValueError(
                f"{self!r} needs a numeric effect, but {self.effect!r} is not. Use Derived."
            )
        causes = [facts.column(name, self) for name in self.causes]
        for cause in causes:
            cause.require_changeable(self)
        return effect, causes

    def _declare(self, facts: RuleFacts) -> None:
        effect, causes = self._columns(facts)
        for cause in causes:
            slope = self.causes[cause.name]
            if cause.feature.is_number:
                facts.add_link(effect.index, cause.term, self._finite(slope), self)
            else:
                offsets = LevelTable(self._offsets(cause, slope))
                facts.add_link(effect.index, Term(cause.index, offsets), 1.0, self)

    def _offsets(self, cause: RuleColumn, slope: Any) -> np.ndarray:
        """For a categorical cause, what each level adds to the effect."""
        if isinstance(slope, Mapping):
            offsets = np.zeros(len(cause.feature.levels))
            for level, offset in slope.items():
                offsets[cause.code(level, self)] = self._finite(offset)
            return offsets
        cause.require_order(self)
        levels = np.arange(len(cause.feature.levels))
        return self._finite(slope) * cause.read_cells(levels)

    def _finite(self, slope: Any) -> float:
        if not is_number(slope) or abs(slope) == np.inf:
            raise ValueError(f"{self!r} received the slope {brief(slope)}. Give a finite number.")
        return float(slope)

    def _review(self, facts: RuleFacts) -> None:
        is_derived = facts.derived[facts.column(self.effect).index]
        if is_derived or self.effect in facts.immutable:
            raise ValueError(
                f"{self!r} moves {self.effect!r}, which is "
                f"{'Derived' if is_derived else 'Immutable'}. Drop one of the two rules. To let it "
                "only follow, and never be changed directly, leave it out of Mutable."
            )

    def _learn(self, facts: RuleFacts, values: np.ndarray) -> dict[Any, Any]:
        """The least-squares slopes on a candidate matrix, as `causes` would give them."""
        effect, causes = self._columns(facts)
        values = values[~np.isnan(values[:, [c.index for c in (effect, *causes)]]).any(1)]
        blocks = [_regressors(cause, values) for cause in causes]
        design = np.hstack(blocks)
        if len(values) <= design.shape[1]:
            raise ValueError(
                f"{self!r} has only {len(values)} complete rows to learn from. Give the slopes in "
                "a dict."
            )
        spread = np.where(design.std(0) > 0, design.std(0), 1)
        centred_effect = effect.read(values) - effect.read(values).mean()
        standardised = (design - design.mean(0)) / spread
        solution = np.linalg.lstsq(standardised, centred_effect, rcond=None)[0]
        parts = np.split(solution / spread, np.cumsum([block.shape[1] for block in blocks])[:-1])

        learned: dict[Any, Any] = {}
        for cause, part in zip(causes, parts, strict=True):
            if cause.feature.kind == "category":
                learned[cause.name] = dict(
                    zip(cause.feature.levels, [0.0, *part.tolist()], strict=True)
                )
            else:
                learned[cause.name] = part.item()
        return learned


def _regressors(cause: RuleColumn, values: np.ndarray) -> np.ndarray:
    if cause.feature.kind != "category":
        return cause.read(values)[:, None]
    # Offsets count from the first level.
    return (values[:, cause.index, None] == np.arange(1, len(cause.feature.levels))).astype(float)
