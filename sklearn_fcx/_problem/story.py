"""Play a plan, to see what happens to the person at each stage.

Whatever needs to know that reads a `Story`: the last check, `check`, words, ranges, reasons and
obstacles. With the definitions of the example in `definitions.py`,

    story = rules.play(plans, sources)      # the plan is pay = 1000
    story.after(Stage.STEP)                 # [[4000, 20000, 0.25]]: what the letter asks for
    story.final                             # [[4500, 20000, 0.225]]: what the model will see
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from .definitions import Definition, Stage
from .formulas import Moment


@dataclass(frozen=True)
class Move:
    """What one definition made of its column, for each candidate."""

    definition: Definition
    cells: np.ndarray
    is_possible: np.ndarray  # false where it needed a value that is unknown


@dataclass(frozen=True)
class Story:
    """Rows are (n_candidates, n_features). `plans` also have the amount of each action."""

    origin: np.ndarray
    plans: np.ndarray
    moves: list[Move]

    @property
    def own(self) -> np.ndarray:
        """The rows after the person's own changes of columns, which come first."""
        return self.plans[:, : self.origin.shape[1]]

    @property
    def amounts(self) -> np.ndarray:
        return self.plans[:, self.origin.shape[1] :]

    @cached_property
    def final(self) -> np.ndarray:
        return self._after(self.moves)

    @property
    def is_possible(self) -> np.ndarray:
        return np.all(
            [np.ones(len(self.plans), bool), *(m.is_possible for m in self.moves)], axis=0
        )

    def after(self, stage: Stage) -> np.ndarray:
        return self._after(move for move in self.moves if move.definition.stage <= stage)

    def around_step(self, action: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows just before and just after one action, given by its place in a plan."""
        own = [at for at, move in enumerate(self.moves) if move.definition.action == action]
        return self._after(self.moves[: own[0]]), self._after(self.moves[: own[-1] + 1])

    def _after(self, moves: Iterable[Move]) -> np.ndarray:
        rows = self.own.copy()
        for move in moves:
            rows[:, move.definition.feature] = move.cells
        return rows


def play(definitions: Sequence[Definition], moment: Moment) -> Iterator[Move]:
    """Each definition's move in turn, from a `moment` that holds the plans.

    The parts of one action happen at once, so each of them reads the row before that action.
    """
    for _, together in groupby(definitions, key=lambda each: each.action or each):
        changed = dict(moment.changed)
        for definition in together:
            j = definition.feature
            with np.errstate(all="ignore"):
                move = Move(definition, *definition.played(moment, changed.get(j, moment.cells(j))))
            changed[j] = move.cells
            yield move
        moment = replace(moment, changed=changed)
