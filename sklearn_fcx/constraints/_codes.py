"""Numbers that stand for something else."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core.features import changed_cells
from .._expressions.saying import listed
from .._problem.cell_limits import LimitsBuilder
from .._problem.facts import Declaration, RuleFacts
from .._problem.lowering import Lowering
from .._problem.rows import RuleRows
from .._problem.rule import Rule, is_number
from .._problem.words import RuleWords


class Codes(Rule):
    """These numbers are codes, such as -7 for "never late". No change leads to or from one.

    Only a value that is set, by an :class:`Action` or by :class:`Meanwhile`, may replace a code or
    be one.
    If ``fit`` has the rule, ranges, MADs and plausibility do not take them for quantities either.

    Parameters
    ----------
    feature : str or int
        A numeric column.
    values : number or list of numbers
        The codes.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Codes
    >>> Codes("days_since_contact", [999])
    Codes('days_since_contact', [999])
    """

    _describes_table = True

    def __init__(self, feature: Any, values: Any) -> None:
        self.feature = feature
        self.values = list(values) if np.iterable(values) else [values]
        if not all(is_number(value) and math.isfinite(value) for value in self.values):
            raise ValueError(f"{self!r} needs finite numbers, such as [-7, 999].")

    def _declare(self, facts: RuleFacts) -> Declaration:
        column = facts.column(self.feature, self)
        column.require_number(self)
        return Declaration(
            named=[column.index], codes={column.index: list(map(float, self.values))}
        )

    def _meaning(self, words: RuleWords) -> str:
        codes = listed(map(words.of, self.values), "or")
        return (
            f"In {words.name(self.feature)}, {codes} is a code, and no quantity to raise or lower"
        )

    def _narrow(self, limits: LimitsBuilder) -> None:
        column = limits.facts.column(self.feature)
        limits.forbid_action(column, limits.facts.is_code(limits.origin, column.index))

    def _lower(self, lowering: Lowering) -> None:
        j = lowering.facts.column(self.feature).index
        lowering.require(
            ~lowering.cell(j).is_among(_barred(lowering.facts, j)), lowering.touched([j])
        )

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        j = rows.facts.column(self.feature).index
        moved = changed_cells(values[:, j], rows.origin[sources, j])
        return ~(moved & np.isin(values[:, j], _barred(rows.facts, j)))


def _barred(facts: RuleFacts, j: int) -> list[float]:
    return [code for code in facts[j].codes if code not in facts[j].codes_set]
