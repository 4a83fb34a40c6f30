"""What a solver is given, and what it gives back.

A solver works on *actions*: the source row with the person's own changes. The rules turn those
into *outcomes*, in which other features have followed. Cost is on the actions; the model and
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
from .._core.density import Plausibility
from .._core.features import Feature
from .._core.limits import Limits
from .._core.relations import Equation, Relation
from .._core.scoring import Scorer


class Rules(Protocol):
    """What a solver needs of the rules. Methods that take candidates also say which obey them."""

    limits: Limits
    max_changes: float
    has_consequences: bool  # outcomes can differ from actions

    def relations(self) -> tuple[list[Relation], bool]:
        """The rules that are sums of changes in the outcomes, and whether that is all of them."""

    def equations(self) -> list[Equation] | None:
        """How outcomes follow from actions; None if that cannot be stated."""

    def repair(self, actions: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bring actions within the limits and mend them, without running the user's functions."""

    def finish(
        self, actions: np.ndarray, sources: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Run the user's functions on repaired actions. Returns actions, outcomes, verdicts."""

    def shortfall(self, outcomes: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """How far each outcome is from passing the knock-out rules, which `finish` ignores."""

    def complete(self, actions: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes of actions within the limits, and which obey. Nothing is mended."""


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Some rows to solve. Arrays by row cover the whole chunk, solved or not."""

    features: tuple[Feature, ...]
    rules: Rules
    cost: Cost
    scorer: Scorer
    budget: Budget
    plausibility: Plausibility | None
    margin: np.ndarray  # of each row as it is
    accepted: Callable[[int], np.ndarray]  # training rows that reach the goal of this position
    draws: Callable[[np.ndarray], Candidates]  # the generator's, for these positions
    seed: int
    memo: dict[str, Any] = field(default_factory=dict)  # what a step keeps for further options

    @property
    def limits(self) -> Limits:
        return self.rules.limits

    @property
    def origin(self) -> np.ndarray:
        return self.rules.limits.origin

    @property
    def scales(self) -> np.ndarray:
        return np.array([feature.scale for feature in self.features])


@dataclass(frozen=True)
class Answers(Candidates):
    """The answers that a solver found. `values` holds actions, before anything follows."""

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
    closest: np.ndarray  # by row: the actions that came nearest to the goal


def less_shortfall(margin: np.ndarray, shortfall: np.ndarray) -> np.ndarray:
    """The margin, less the shortfall on knock-out rules. It is negative where one fails."""
    return np.where(shortfall > 0, np.minimum(margin, 0) - shortfall, margin)
