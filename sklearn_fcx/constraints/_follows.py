"""The rule that makes one feature follow others."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

from .._core.features import LevelTable
from .._core.linear import Term
from .._expressions.saying import listed
from .._expressions.tree import NUMBER
from .._messages import brief
from .._problem.columns import RuleColumn
from .._problem.definitions import Definition, Stage, Way
from .._problem.equations import Equation, learn_equation
from .._problem.facts import Declaration, RuleFacts
from .._problem.formulas import Curve, Formula, Moment, WeightedSum
from .._problem.rule import Rule, is_number, is_selector
from .._problem.words import RuleWords
from .._tables.format_strings import figure, shown
from .._tables.selecting import as_entries

_NUDGE = 0.1  # of a cause's MAD, to measure a slope


class Follows(Rule):
    """A structural equation: when its causes change, ``effect`` changes too.

    That part is free, comes on top of any move of the person's own, and is rounded to the column's
    decimals. Chains propagate. Cost, :class:`Mutable`, and limits on a step or a direction concern
    only the person's own move. :class:`Range` and other conditions concern the final value.

    The equation is your claim about the world; see :doc:`/causes`.

    Parameters
    ----------
    effect : str or int
        A numeric column.
    causes : dict, str or list
        A dict gives each cause's slope, per unit or per tier, or a dict of offsets by level. Text
        is an equation: the effect moves by its value on the changed row, less its value on the
        original row. For a list, a selector or the name of a column, ``fit`` learns the equation.
    tolerance : float, default=None
        From 0 to 1. The answer must also pass with what follows that much weaker, and that much
        stronger. ``None`` is 0.2 for a learned equation, and 0 for a given one.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Follows
    >>> Follows("age", {"education": 3})
    Follows('age', {'education': 3})
    >>> Follows("pay", "2 * min(hours, 40)", tolerance=0.1)
    Follows('pay', '2 * min(hours, 40)', tolerance=0.1)
    """

    _describes_table = True
    _equation: Equation | None = None  # what `fit` has learned or measured of it

    def __init__(self, effect: Any, causes: Any, *, tolerance: float | None = None) -> None:
        self.effect = effect
        self.causes: Any = causes
        self.tolerance = tolerance
        if hasattr(causes, "items"):
            self.causes = dict(causes.items())
        elif not isinstance(causes, str):
            self.causes = as_entries(list(causes) if isinstance(causes, tuple) else causes)
        if not self.causes:
            raise ValueError(f"{self!r} names no cause. Give a list of them, or a dict of slopes.")
        if tolerance is not None and not (is_number(tolerance) and 0 <= tolerance <= 1):
            raise ValueError(f"{self!r} needs a tolerance from 0 to 1, such as 0.2, or None.")

    @property
    def _is_learned(self) -> bool:
        return isinstance(self.causes, list)

    @property
    def _key(self) -> tuple[Any, ...]:
        """What its equation is stored under."""
        return (self.effect, *([self.causes] if isinstance(self.causes, str) else self.causes))

    @property
    def _tolerance(self) -> float:
        if self.tolerance is None:
            return self._equation.tolerance if self._is_learned and self._equation else 0.0
        return float(self.tolerance)

    @property
    def _text(self) -> str | None:
        """The equation, unless it is straight."""
        if isinstance(self.causes, str):
            return self.causes
        return self._equation.text if self._equation else None

    @property
    def _slopes(self) -> dict[Any, Any]:
        if isinstance(self.causes, dict):
            return self.causes
        return self._equation.slopes if self._equation else {}

    def _with_names(
        self, names: Callable[[Iterable[Any]], list[Any]], columns: Collection[Any]
    ) -> Rule:
        if isinstance(self.causes, str) and self.causes in columns:
            return self._with(causes=[self.causes])
        if not self._is_learned or not any(map(is_selector, self.causes)):
            return self
        return self._with(causes=[name for name in names(self.causes) if name != self.effect])

    def _columns_apart(self) -> list[Collection[Any]]:
        return [[self.effect]]

    def _effect_column(self, facts: RuleFacts) -> RuleColumn:
        effect = facts.column(self.effect, self)
        if not effect.feature.is_number:
            raise ValueError(
                f"{self!r} needs a numeric effect, but {self.effect!r} is not. Use Derived."
            )
        return effect

    def _cause_columns(self, facts: RuleFacts) -> list[RuleColumn]:
        names = self.causes
        if isinstance(names, str):
            read = facts.written(names, NUMBER).expression.tree.columns
            names = dict.fromkeys(column.name for column in read if not column.is_before)
        causes = [facts.column(name, self) for name in names]
        for cause in causes:
            cause.require_changeable(self)
        return causes

    def _declare(self, facts: RuleFacts) -> Declaration:
        effect, causes = self._effect_column(facts), self._cause_columns(facts)
        definition = Definition(
            feature=effect.index,
            stage=Stage.CONSEQUENCE,
            way=Way.ADD,
            formula=self._formula(facts),
            rule=self,
            tolerance=self._tolerance,
            least=0.0 if facts[effect.index].low >= 0 else -math.inf,
        )
        return Declaration(named=[c.index for c in (effect, *causes)], definitions=[definition])

    def _formula(self, facts: RuleFacts) -> Formula:
        slopes: dict[Term, float] = {}
        for name, slope in self._slopes.items():
            cause = facts.column(name, self)
            if cause.feature.is_number:
                slopes[cause.term] = self._finite(slope)
            else:
                slopes[Term(cause.index, LevelTable(self._offsets(cause, slope)))] = 1.0
        if self._text is None:
            return WeightedSum(slopes)
        written = facts.written(self._text, NUMBER)
        is_factor = self._equation is not None and self._equation.is_factor
        factor_of = facts.column(self.effect).index if is_factor else None
        return Curve(written.expression, written.amounts, slopes, factor_of)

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
        is_derived = facts[facts.column(self.effect).index].is_recomputed
        if is_derived or self.effect in facts.frozen:
            raise ValueError(
                f"{self!r} moves {self.effect!r}, which is "
                f"{'Derived' if is_derived else 'Immutable'}. Drop one of the two rules. To let it "
                "only follow, and never be changed directly, leave it out of Mutable."
            )

    def _meaning(self, words: RuleWords) -> str:
        name, equation = words.name(self.effect), self._equation
        if self._text is None:
            causes = listed(self._slope_in_words(words, *each) for each in self._slopes.items())
            sentences = [f"At no cost, {name} {causes}"]
        else:
            what = f"The logarithm of {name}" if equation and equation.is_factor else name
            sentences = [f"{what} moves, at no cost, by the change in this: {words.of(self._text)}"]
        if self._is_learned and equation and not math.isnan(equation.explained):
            share = f"{max(equation.explained, 0):.0%}"
            sentences.append(f"This was learned, and explains {share} of {name} in held-out rows")
        if self._tolerance:
            share = f"{shown(round(100 * self._tolerance, 6))}%"
            sentences.append(
                f"An answer must also pass if the effect is {share} weaker or stronger"
            )
        return ". ".join(sentences)

    def _slope_in_words(self, words: RuleWords, cause: Any, slope: Any) -> str:
        def size(number: float) -> str:
            return figure(number) if self._is_learned else shown(number)

        if isinstance(slope, Mapping):
            offsets = listed(
                f"{size(n)} for {words.value(cause, level)}" for level, n in slope.items()
            )
            return f"moves with {words.name(cause)}, which adds {offsets}"
        unit = "tier" if words.facts.column(cause).feature.kind == "category" else "unit"
        way = "falls" if slope < 0 else "rises"
        return f"{way} by {size(abs(slope))} for each further {unit} of {words.name(cause)}"

    def _learn(self, facts: RuleFacts, values: np.ndarray) -> Equation:
        """`values` is a candidate matrix of training rows."""
        effect, causes = self._effect_column(facts), self._cause_columns(facts)
        return learn_equation(effect, causes, values, self._label)

    def _mean_slopes(self, facts: RuleFacts, rows: Moment) -> dict[Any, Any]:
        """Of an equation that is text, over some training rows, in the form of `causes`."""
        formula, effect = self._formula(facts), self._effect_column(facts).feature

        def mean_change(j: int, cells: Any) -> float:
            moved = rows.with_cells(j, cells + 0 * rows.cells(j))
            change = formula.change(moved, effect)[~np.isnan(rows.cells(j))]
            return float(change.mean()) if len(change) else 0.0

        slopes: dict[Any, Any] = {}
        for cause in self._cause_columns(facts):
            j, feature = cause.index, cause.feature
            if feature.is_number:
                step = _NUDGE * feature.scale
                up, down = (mean_change(j, rows.cells(j) + way * step) for way in (1, -1))
                slopes[cause.name] = (up - down) / (2 * step)
                continue
            offsets = np.array([mean_change(j, code) for code in range(len(feature.levels))])
            if feature.kind == "category":
                slopes[cause.name] = dict(
                    zip(feature.levels, (offsets - offsets[0]).tolist(), strict=True)
                )
            else:
                is_on = cause.read_cells(np.arange(len(offsets))) > 0
                slopes[cause.name] = float(offsets[is_on].mean() - offsets[~is_on].mean())
        return slopes
