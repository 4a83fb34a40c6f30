"""What a point of the best-first search must obey besides its limits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.compiled import helper
from ..._core.features import changed_cells
from ..._core.program import NO_CONDITION, Program, may_hold, next_broken, set_point
from ..options import DiffersFrom
from .moves import Moves
from .scan import Scan

_MOST_REPAIRS = 8


class Conditions(NamedTuple):
    """The rules for one row."""

    program: Program
    row: int
    values: np.ndarray  # the program's
    differs: np.ndarray  # (n_moves, n_earlier_options), from `differing_moves`


def differing_moves(
    admit: DiffersFrom | None, origin: np.ndarray, sources: np.ndarray, moves: Moves
) -> np.ndarray:
    """For each move and earlier option, whether the move differs enough from a change of it."""
    if admit is None:
        return np.zeros((len(sources), 0), bool)
    own = origin[sources, moves.feature]
    theirs = admit.earlier[:, sources, moves.feature]
    differs = admit.differs(moves.value, theirs, own, admit.is_number[moves.feature])
    return np.array((changed_cells(theirs, own) & differs).T, order="C")


@helper
def broken_at(conditions: Conditions, scan: Scan, point: np.ndarray) -> int:
    """The first condition that a point breaks, or NO_CONDITION."""
    if not len(conditions.program.conditions):
        return NO_CONDITION
    for j in range(len(point)):
        set_point(conditions.program, conditions.row, conditions.values, j, scan.value[point[j]])
    return next_broken(
        conditions.program, conditions.row, conditions.values, np.int64(NO_CONDITION)
    )


@helper
def is_admitted(conditions: Conditions, point: np.ndarray, own: np.ndarray) -> bool:
    """Whether a point has few enough changes, and differs from the earlier options."""
    n_changes = 0.0
    for j in range(len(point)):
        n_changes += conditions.program.choices[j].count * (point[j] != own[j])
    for option in range(conditions.differs.shape[1]):
        differs = False
        for move in point:
            differs |= conditions.differs[move, option]
        if not differs:
            return False
    return n_changes <= conditions.program.max_changes[conditions.row]


@helper
def mend(conditions: Conditions, scan: Scan, point: np.ndarray, own: np.ndarray) -> bool:
    """Mend each broken condition in place, by the cheapest move of a feature that is unchanged."""
    program, row, values = conditions.program, conditions.row, conditions.values
    for _ in range(_MOST_REPAIRS):
        c = broken_at(conditions, scan, point)
        if c == NO_CONDITION or program.conditions[c].reads_model:
            return c == NO_CONDITION
        mover, best, lowest = 0, 0, np.inf
        for j in program.reads[program.conditions[c].first : program.conditions[c].stop]:
            if j < len(point) and point[j] == own[j]:
                for move in range(scan.start[j], scan.start[j + 1]):
                    if scan.price[move] < lowest:
                        set_point(program, row, values, j, scan.value[move])
                        if may_hold(program, row, c, values):
                            mover, best, lowest = j, move, scan.price[move]
                set_point(program, row, values, j, scan.value[own[j]])
        if lowest == np.inf:
            return False
        point[mover] = best
    return False
