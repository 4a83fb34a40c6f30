"""What a point must obey besides its limits, as tables by move."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.compiled import helper
from ..._core.features import changed_cells
from ..._core.relations import Relation, Term
from ..moves import Moves
from ..options import DiffersFrom
from ..problem import Problem

_NONE = -1


class Conditions(NamedTuple):
    """The rules as tables by move. The moves of all rows are numbered in one sequence."""

    change: np.ndarray  # (n_relations, n_moves): what a move adds to a relation's sum
    triggers: np.ndarray  # (n_relations, n_moves): whether it puts the relation in force
    allowance: np.ndarray  # (n_lines, n_relations)
    remedy: np.ndarray  # by relation: the feature that alone can mend it, if there is one
    counts: np.ndarray  # by feature
    max_changes: float
    spares: np.ndarray  # (n_earlier_options, n_moves): whether it spares a change of that option


def tabulate(
    problem: Problem,
    relations: list[Relation],
    admit: DiffersFrom | None,
    positions: np.ndarray,
    moves: Moves,
) -> Conditions:
    sources = positions[moves.line]
    origin = problem.origin[sources, moves.feature]

    def change_of(term: Term) -> np.ndarray:
        change = np.zeros(len(origin))
        at = np.flatnonzero(moves.feature == term.feature)
        change[at] = np.nan_to_num(term.of(moves.value[at]) - term.of(origin[at]))
        return change

    change = np.zeros((len(relations), len(origin)))
    triggers = np.zeros(change.shape, bool)
    allowance = np.zeros((len(positions), len(relations)))
    for r, relation in enumerate(relations):
        change[r] = sum(map(change_of, relation.terms))
        triggers[r] = (
            change[r] != 0 if relation.trigger is None else change_of(relation.trigger) > 0
        )
        allowance[:, r] = relation.allowance[positions]
    remedy = [r.terms[0].feature if r.trigger is not None else _NONE for r in relations]

    return Conditions(
        change=change,
        triggers=triggers,
        allowance=allowance,
        remedy=np.array(remedy, np.int64),
        counts=problem.cost.counts,
        max_changes=float(problem.rules.max_changes),
        spares=_spares(problem, admit, sources, moves),
    )


def _spares(
    problem: Problem, admit: DiffersFrom | None, sources: np.ndarray, moves: Moves
) -> np.ndarray:
    if admit is None:
        return np.zeros((0, len(sources)), bool)
    origin = problem.origin[sources, moves.feature]
    theirs = admit.earlier[:, sources, moves.feature]
    is_number = problem.limits.is_number[moves.feature]
    spared = admit.spares(moves.value, theirs, origin, is_number)
    return np.ascontiguousarray(changed_cells(theirs, origin) & spared)


@helper
def broken_relation(conditions: Conditions, line: int, offset: int, point: np.ndarray) -> int:
    """The first relation that a point breaks, or -1. `offset` is its row's first move."""
    for r in range(len(conditions.change)):
        total = 0.0
        in_force = False
        for move in point:
            total += conditions.change[r, offset + move]
            in_force |= conditions.triggers[r, offset + move]
        if in_force and total > conditions.allowance[line, r]:
            return r
    return _NONE


@helper
def is_admitted(conditions: Conditions, offset: int, point: np.ndarray, own: np.ndarray) -> bool:
    """Whether a point has few enough changes, and differs from the earlier options."""
    n_changes = 0.0
    for j in range(len(point)):
        n_changes += conditions.counts[j] * (point[j] != own[j])
    for option in range(len(conditions.spares)):
        is_spared = False
        for move in point:
            is_spared |= conditions.spares[option, offset + move]
        if not is_spared:
            return False
    return n_changes <= conditions.max_changes


@helper
def mend(
    conditions: Conditions,
    line: int,
    offset: int,
    point: np.ndarray,
    start: np.ndarray,
    price: np.ndarray,
) -> bool:
    """Give the effect of each broken implication its cheapest move that will do, in place."""
    for _ in range(len(conditions.change) + 1):
        r = broken_relation(conditions, line, offset, point)
        if r == _NONE:
            return True
        j = conditions.remedy[r]
        if j == _NONE:
            return False
        cheapest = np.inf
        for move in range(start[j], start[j + 1]):
            is_enough = conditions.change[r, offset + move] <= conditions.allowance[line, r]
            if is_enough and price[move] < cheapest:
                cheapest = price[move]
                point[j] = move
        if cheapest == np.inf:
            return False
    return False
