"""The single ways in which a rule can be relaxed, to find out what blocks a row."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from .columns import RuleColumn
from .facts import RuleFacts
from .story import Story

NUDGE = 1e-11  # of the numbers compared; ten times the rounding error that the rules forgive
MOST_TIMES = 3  # an amount beyond this many times the largest on offer is of no use to anyone


@dataclass(frozen=True)
class Dial:
    """A limit that can be turned, row by row. Times `sign`, a larger one allows more."""

    rule_at: Callable[[np.ndarray], Any]  # with this limit for each row of the query
    used_by: Callable[[Story], np.ndarray]  # the least limit that each of these answers needs
    now: np.ndarray
    nudge: float  # a limit that falls short by this much fails, whatever a rule allows for rounding
    what: str  # its name, such as "the largest fall"
    given: Any  # the limit as the user wrote it
    sign: int = 1


@dataclass(frozen=True)
class Relaxation:
    """`lift` takes the rule, perhaps already relaxed in other ways, and gives it relaxed."""

    feature: Any  # the column that it concerns, if that is one
    lift: Callable[[Any], Any]
    dial: Dial | None = None
    side: str = ""  # of a rule with two limits, the one that is lifted
    unfreezes: bool = False  # it opens a column or a direction, which nobody can be asked to do
    part: Any = None  # of a `When`, the one rule in it that gives way


def spent(
    terms: list[tuple[RuleColumn, float]], after: np.ndarray, before: np.ndarray
) -> np.ndarray:
    """The weighted sum of each answer's changes, worked out in decimals: 0.7 - 0.4 is 0.3."""
    totals = [Decimal(0)] * len(after)
    for column, weight in terms:
        ends = zip(column.read(after).tolist(), column.read(before).tolist(), strict=True)
        for at, (new, old) in enumerate(ends):
            if not math.isnan(new - old):
                totals[at] += Decimal(str(weight)) * (Decimal(str(new)) - Decimal(str(old)))
    return np.array(totals, float)


def size_of(column: RuleColumn, facts: RuleFacts, origin: np.ndarray) -> float:
    """How large a column's numbers or tiers get, in training or in the rows asked about."""
    own = facts[column.index]
    readings = np.r_[own.low, own.high, len(column.feature.levels), column.read(origin)]
    return float(np.nanmax(np.abs(readings)))
