"""The steps for a model that is read, which take over where the branch and bound leaves off."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._core.arrays import Candidates
from ..._core.scoring import ModelStructure
from ..._core.threads import in_threads
from ..proofs import try_to_prove
from ..search.rounds import Rounds
from ..state import SearchState
from .best_first import Effort, search_rows
from .conditions import differing_moves
from .moves import list_moves

_EFFORT = Effort(patience=4, patience_if_lost=150, most_scans=400)
# A scan of many models takes as many times longer, and a long search only overfits them.
_JOINT_EFFORT = Effort(patience=1, patience_if_lost=10, most_scans=16)
_MOVES_AT_ONCE = 1_000_000
_EVEN_MOVES = 400  # a row, shared among the numbers whose exact value matters
_MOST_EVEN_MOVES = 24  # for one number, each way
_FEWEST_EVEN_MOVES = 4
_MOST_CUTS = 1024  # for one number; a forest of deep trees has tens of thousands
_MOST_JOINT_CUTS = 64  # a count of many models is smooth, so more would only take time
# With one model read, a round takes long and its candidates hardly any time.
_BREADTH_FOR_AN_OPTION = 4.0


def climb(state: SearchState, positions: np.ndarray) -> np.ndarray:
    """Run the compiled best-first search on the rows whose cheapest answer is not yet known.

    It scores the person's own changes, and is blind to actions and to what follows.
    """
    problem = state.problem
    model = problem.scorer.structure()
    assert model is not None
    counting = problem.counting
    is_joint = counting.has_other_models
    if is_joint and counting.joint is not None:
        joint = counting.joint
        model = replace(model, reading=joint.reading, cuts=joint.cuts, goals=counting.goals)
    n_even = _n_even_moves(state, model)
    climbing = np.union1d(state.unsettled(positions), positions[~state.has_answer[positions]])
    climbing = climbing[problem.limits.free[climbing, : len(model.reading.is_number)].any(1)]
    most_cuts = _MOST_JOINT_CUTS if is_joint else _MOST_CUTS
    n_cuts = np.diff(model.cuts.start).clip(max=most_cuts).sum()
    n_moves = n_cuts + 2 * n_even.sum() + problem.limits.allowed.shape[1]
    for part in np.array_split(climbing, 1 + len(climbing) * n_moves // _MOVES_AT_ONCE):
        if len(part) or not len(positions):  # a call with no rows is made in order to compile
            state.offer(best_first(state, model, part, n_even, most_cuts))
    state.ask()
    return state.still_open(positions)


def search_rest(state: SearchState, positions: np.ndarray) -> np.ndarray:
    """Run the general search where the compiled ones are blind: on LOF, and on users' functions."""
    is_joint = state.problem.counting.has_other_models
    lowered = state.problem.rules.lowered
    is_blind = lowered.misleads_climb or bool(lowered.at_points)
    hopeless = positions[state.proved[positions]]
    if len(hopeless) and lowered.definitions:
        Rounds(state, hopeless).approach()
    positions = positions[~state.proved[positions]]
    lacks_plausible = (state.bound > state.cheapest.objective) | np.isinf(state.bound)
    if state.admit is not None:
        lacks_plausible = state.needs_plausible  # a small premium is not worth a search
    searching = positions[lacks_plausible[positions]]
    # A climb cannot trade one feature for another within a total.
    has_total: Any = lowered.program.applies[:, [c for c, _ in lowered.sums]].any(1)
    searching = np.union1d(searching, state.unsettled(positions[has_total[positions] | is_blind]))
    if len(searching):
        is_thorough = state.admit is None or is_blind or is_joint
        Rounds(state, searching, 1.0 if is_thorough else _BREADTH_FOR_AN_OPTION).run()
    if is_blind and state.admit is None:  # listing costs no model rows
        try_to_prove(state, positions[~state.proved[positions]], np.inf)
        state.ask()
    return positions[~state.proved[positions]]


def best_first(
    state: SearchState,
    model: ModelStructure,
    positions: np.ndarray,
    n_even: np.ndarray,
    most_cuts: int,
) -> Candidates:
    """The last few best points of each row's search, and its nearest miss."""
    problem = state.problem
    bound = state.cheapest.objective[positions]
    moves = list_moves(problem, model, positions, bound, n_even, most_cuts)
    search_lines = partial(
        search_rows,
        model.reading,
        model.goals,
        problem.program,
        differing_moves(state.admit, problem.origin, positions[moves.line], moves),
        positions,
        bound,
        moves.start,
        moves.own,
        moves.towards(state.cheapest.values[positions]),
        moves.value,
        moves.price,
        _JOINT_EFFORT if problem.counting.has_other_models else _EFFORT,
    )
    kept = in_threads(search_lines, np.arange(len(positions)))
    sources = np.repeat(positions, kept.shape[1])
    plans = problem.origin[sources]
    plans[:, : kept.shape[2]] = moves.value[kept].reshape(-1, kept.shape[2])
    return Candidates(sources, plans)


def _n_even_moves(state: SearchState, model: ModelStructure) -> np.ndarray:
    """By feature, how many evenly spread moves to list besides those at its thresholds.

    A number needs them if the model is linear, or if a condition reads it.
    """
    is_number = state.problem.limits.is_number
    needs_more = np.full(len(is_number), not model.has_trees)
    needs_more[state.problem.program.reads] = True
    needs_more &= is_number
    each = _EVEN_MOVES // (2 * max(needs_more.sum(), 1))
    return needs_more * np.clip(each, _FEWEST_EVEN_MOVES, _MOST_EVEN_MOVES)
