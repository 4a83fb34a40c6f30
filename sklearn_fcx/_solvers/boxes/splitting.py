"""The third step at a box: choose where to split it, by what was wrong with its point."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.compiled import helper, merged
from ..._core.reading import Reading, term
from .following import (
    RowProgram,
    halve,
    most_pulled,
    pull_at_choices,
    span_of,
    split_for_condition,
    widest,
)
from .futures import Futures
from .gains import add_pulls, most_needed
from .leaves import Lists, Trees
from .records import (
    BREAKS_CONDITION,
    GAIN,
    MISSES_COUNT,
    MISSES_CUTOFF,
    MISSES_GOAL,
    PASSES,
    SETTLED,
    TOO_ALIKE,
    UNREAD,
    Aim,
)
from .sets import NOTHING, STAY, Space


@merged
def choose_split(
    state: Any,
    space: Space,
    trees: Trees | None,
    lists: Lists,
    rules: RowProgram,
    aim: Aim,
    futures: Futures,
    box: Any,
    fault: int,
) -> tuple[int, float]:
    """A set that is wanted, and a move that lies outside it. The set is NOTHING for no split."""
    room = state.room
    if fault == SETTLED:
        return NOTHING, STAY
    if fault == TOO_ALIKE:
        return state.wanted, state.unwanted
    if fault == BREAKS_CONDITION:
        wanted, unwanted = split_for_condition(space, rules, state.condition, room)
        if wanted != NOTHING:
            return wanted, unwanted
        return _halved(state, space, most_pulled(space, rules, room)[0], np.inf)
    if fault == MISSES_COUNT:
        _pull_at_largest(space, futures.pools.pulls, room)
        d = most_pulled(space, rules, room)[0]
        return _halved(state, space, widest(space, room) if d == NOTHING else d, np.inf)
    if fault == MISSES_CUTOFF:
        pull_at_choices(space, rules, state.cutoff, room)
    if fault in (UNREAD, MISSES_CUTOFF):
        return _halved(state, space, most_pulled(space, rules, room)[0], state.bound)

    # Split where the model, or else a sum, suggests.
    if trees is not None and fault == MISSES_GOAL:
        return _split_for_trees(state, space, lists, rules, box, state.goal, room)
    if trees is None:
        _pull_at_defined_terms(space, rules, aim.reading)
        d = most_pulled(space, rules, room)[0]
        if d != NOTHING:
            return halve(space, d)
    is_of_use = state.broken_sum != NOTHING or fault == PASSES or len(rules.defined) > 0
    if state.wanted != NOTHING and is_of_use:
        return state.wanted, state.unwanted
    if len(rules.defined):
        return _halved(state, space, widest(space, room), np.inf)
    # The sums are laxer than the goal, and there is no telling where to split.
    return _halved(state, space, NOTHING, state.bound)


@helper
def _halved(state: Any, space: Space, d: int, bound: float) -> tuple[int, float]:
    """Halve the choice `d`. If that is NOTHING, the box is left with this lower bound."""
    if d != NOTHING:
        return halve(space, d)
    state.unsettled = min(state.unsettled, bound)
    return NOTHING, STAY


@helper
def _split_for_trees(
    state: Any, space: Space, lists: Lists, rules: RowProgram, box: Any, goal: int, room: float
) -> tuple[int, float]:
    add_pulls(space, lists, goal)
    d, is_handed_on = most_pulled(space, rules, room)
    if is_handed_on:
        return halve(space, d)
    wanted = most_needed(space, lists, box.first, box.stop, goal, max(d, 0))
    if wanted == NOTHING:
        return NOTHING, STAY
    dimension = space.dimensions[space.sets[wanted].dimension]
    if dimension.choice != NOTHING:
        return wanted, dimension.point
    dimension.pull = 1.0
    return _halved(state, space, most_pulled(space, rules, room)[0], np.inf)


@helper
def _pull_at_defined_terms(space: Space, rules: RowProgram, reading: Reading) -> None:
    """Pull at each defined cell whose term the sums know only by its interval."""
    for j in rules.defined:
        low, high = space.sets[j].low, space.sets[j].high
        if space.dimensions[j].is_in_sums and low < high:
            for output in range(len(reading.bias)):
                spread = abs(term(reading, j, high, output) - term(reading, j, low, output))
                space.dimensions[j].pull += spread + GAIN


@helper
def _pull_at_largest(space: Space, pulls: np.ndarray, room: float) -> None:
    """Pull only at the feature on which the open futures hang most."""
    largest = 0
    for j in range(len(pulls)):
        largest = j if pulls[j] > pulls[largest] else largest
    is_defined = space.dimensions[largest].choice == NOTHING
    space.dimensions[largest].pull = 1.0 if is_defined else span_of(space, largest, room)
