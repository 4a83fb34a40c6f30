"""What a solver is given, and what it gives back.

A solver works on *plans*: the person's own changes, and the amounts of any actions. The rules turn
those into *outcomes*, in which all else has followed. Cost is on the plans; the model and
plausibility see the outcomes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from .._core.arrays import Candidates
from .._core.budget import Budget
from .._core.cost import Cost
from .._core.counting import Counting
from .._core.density import Plausibility
from .._core.features import Feature
from .._core.limits import Limits
from .._core.program import LoweredRules, Program
from .._core.scoring import Scorer


class Rules(Protocol):
    """What a solver needs of the rules. Methods that take candidates also say which obey them."""

    @property
    def limits(self) -> Limits: ...

    @property
    def lowered(self) -> LoweredRules: ...

    def amounts(self, plans: np.ndarray) -> np.ndarray:
        """The plans as the program takes them, with an amount for each action."""

    def repair(self, plans: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bring plans within the limits and mend them, without running the user's functions."""

    def finish(
        self, plans: np.ndarray, sources: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Run the user's functions on repaired plans. Returns plans, outcomes and shortfalls.

        A shortfall says how far the knock-outs are from passing, and is infinite if a rule breaks.
        """

    def complete(self, plans: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes of plans within the limits, and which obey. Nothing is mended."""


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Some rows to solve. Arrays by row cover the whole chunk, solved or not."""

    features: tuple[Feature, ...]
    rules: Rules
    cost: Cost
    scorer: Scorer
    counting: Counting = field(default_factory=Counting)
    budget: Budget
    effort: int  # how many candidates a row's general search is laid out for
    held_back: int = 0  # of the budget, for a later attempt, while a row has no answer
    plausibility: Plausibility | None = None
    margin: np.ndarray  # of each row as it is
    accepted: Callable[[int], np.ndarray]  # training rows that reach the goal of this position
    draws: Callable[[np.ndarray], Candidates]  # the generator's, for these positions
    seed: int
    finds_closest: bool  # a row with no answer wants its nearest miss
    may_do_nothing: bool  # something happens meanwhile, so a plan with no change may be an answer
    memo: dict[str, Any] = field(default_factory=dict)  # what a step keeps for further options

    @property
    def limits(self) -> Limits:
        return self.rules.limits

    @property
    def program(self) -> Program:
        return self.rules.lowered.program

    @property
    def origin(self) -> np.ndarray:
        return self.rules.limits.origin

    @property
    def scales(self) -> np.ndarray:
        return np.array([feature.scale for feature in self.features])


@dataclass(frozen=True)
class Answers(Candidates):
    """The answers that a solver found. `values` holds plans."""

    objective: np.ndarray
    plausible: np.ndarray
    optimal: np.ndarray
    lower_bound: np.ndarray  # on the objective of any answer for that row; NaN if unknown

    def unproved(self) -> Answers:
        """The same answers, with no claim of a proof or a bound."""
        unknown = np.full(len(self), np.nan)
        return replace(self, optimal=np.zeros(len(self), bool), lower_bound=unknown)


@dataclass(frozen=True)
class Solution:
    answers: Answers  # sorted by source, then rank
    impossible: np.ndarray  # by row
    closest: np.ndarray  # by row: the plan that came nearest to the goal


def less_shortfall(margin: np.ndarray, shortfall: np.ndarray) -> np.ndarray:
    """The margin, less the shortfall on knock-out rules. It is negative where one fails."""
    return np.where(shortfall > 0, np.minimum(margin, 0) - shortfall, margin)
