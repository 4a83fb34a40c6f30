"""The steps for a model that is read, which take over where the branch and bound leaves off."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ..._core.arrays import Candidates
from ..._core.reading import RawGoals
from ..._core.relations import Relation
from ..._core.scoring import OpenModel
from ..._core.threads import in_threads
from ..moves import list_moves
from ..options import DiffersFrom
from ..proofs import try_to_prove
from ..search.rounds import Rounds
from ..state import SearchState
from .best_first import Effort, search_rows
from .conditions import tabulate
from .tightening import tightened

_EFFORT = Effort(patience=4, patience_if_lost=150, most_scans=400)
# A scan of many models takes as many times longer, and a long search only overfits them.
_JOINT_EFFORT = Effort(patience=1, patience_if_lost=10, most_scans=24)
_MOVES_AT_ONCE = 1_000_000
_EVEN_MOVES = 400  # a row, shared among the numbers whose exact value matters
_MOST_EVEN_MOVES = 24  # for one number, each way
_FEWEST_EVEN_MOVES = 4
_MOST_CUTS = 1024  # for one number; a forest of deep trees has tens of thousands
# With one model read, a round takes long and its candidates hardly any time.
_BREADTH_FOR_AN_OPTION = 4.0


def climb(state: SearchState, positions: np.ndarray) -> np.ndarray:
    """Run the compiled best-first search on the rows whose cheapest answer is not yet known."""
    model = state.problem.scorer.opened()
    assert model is not None
    rules = state.problem.rules
    # It takes actions for outcomes, so with consequences the relations do not apply as they are.
    relations = [] if rules.has_consequences else rules.relations()[0]
    climbing = np.union1d(state.unsettled(positions), positions[~state.has_answer[positions]])
    if len(climbing):
        _CompiledSearch(state, model, relations).run(climbing)
    return state.still_open(positions)


def search_rest(state: SearchState, positions: np.ndarray) -> np.ndarray:
    """Run the general search where the compiled ones are blind: on LOF, and on unread rules."""
    model = state.problem.scorer.opened()
    assert model is not None
    rules = state.problem.rules
    relations, knows_every_rule = rules.relations()
    is_blind = rules.has_consequences or not knows_every_rule
    positions = positions[~state.proved[positions]]
    lacks_plausible = (state.bound > state.cheapest.objective) | np.isinf(state.bound)
    if state.admit is not None:
        lacks_plausible = state.needs_plausible  # a small premium is not worth a search
    searching = positions[lacks_plausible[positions] | is_blind]
    # A climb mends an implication, but cannot trade one feature for another within a total.
    if any(relation.is_total for relation in relations):
        searching = np.union1d(searching, state.unsettled(positions))
    if len(searching):
        is_thorough = state.admit is None or is_blind or model.is_joint
        Rounds(state, searching, 1.0 if is_thorough else _BREADTH_FOR_AN_OPTION).run()
    if is_blind and state.admit is None:  # listing costs no model rows
        try_to_prove(state, positions[~state.proved[positions]], np.inf)
        state.ask()
    return positions[~state.proved[positions]]


class _CompiledSearch:
    """Runs `search_rows`, and gives what it finds to the state."""

    def __init__(self, state: SearchState, model: OpenModel, relations: list[Relation]) -> None:
        self._state = state
        self._model = model
        self._relations = relations
        self._n_even = _n_even_moves(state, model, relations)

    def run(self, positions: np.ndarray) -> None:
        state = self._state
        n_levels = state.problem.limits.allowed.shape[1]
        n_cuts = np.diff(self._model.cuts.start).clip(max=_MOST_CUTS).sum()
        n_moves = n_cuts + 2 * self._n_even.sum() + n_levels
        for part in np.array_split(positions, 1 + len(positions) * n_moves // _MOVES_AT_ONCE):
            model = replace(self._model, goals=self._goals(part))
            found = self._search(model, part)
            state.offer(found)
            if not model.has_trees:
                state.offer(tightened(state.problem, model, found))
        state.ask()

    def _search(self, model: OpenModel, positions: np.ndarray) -> Candidates:
        state = self._state
        problem = state.problem
        known = state.cheapest
        bound = known.objective[positions]
        admit = state.admit if isinstance(state.admit, DiffersFrom) else None
        moves = list_moves(problem, model, positions, bound, self._n_even, _MOST_CUTS)
        search_lines = partial(
            search_rows,
            model.reading,
            model.goals,
            tabulate(problem, self._relations, admit, positions, moves),
            positions,
            bound,
            moves.start,
            moves.own,
            moves.towards(known.values[positions]),
            moves.value,
            moves.price,
            _JOINT_EFFORT if model.is_joint else _EFFORT,
        )
        kept = in_threads(search_lines, np.arange(len(positions)))
        values = moves.value[kept].reshape(-1, len(problem.features))
        return Candidates(np.repeat(positions, kept.shape[1]), values)

    def _goals(self, positions: np.ndarray) -> RawGoals:
        """The goals, without the far end of a linear model's interval.

        Evenly spread moves could step over a narrow interval. `tightened` goes back into it.
        """
        model = self._model
        goals = model.goals
        if model.has_trees or len(model.reading.bias) > 1:
            return goals
        raw_now = model.raw_of(self._state.problem.origin[positions])[:, 0]
        goes_up = raw_now < goals.low[positions, 0]
        goals = goals._replace(low=goals.low.copy(), high=goals.high.copy())
        goals.high[positions[goes_up]] = np.inf
        goals.low[positions[~goes_up]] = -np.inf
        return goals


def _n_even_moves(state: SearchState, model: OpenModel, relations: list[Relation]) -> np.ndarray:
    """By feature, how many evenly spread moves to list besides those at its thresholds.

    A number needs them if the model is linear, or if a relation reads it.
    """
    is_number = state.problem.limits.is_number
    needs_more = np.full(len(is_number), not model.has_trees)
    needs_more[[term.feature for relation in relations for term in relation.terms]] = True
    needs_more &= is_number
    each = _EVEN_MOVES // (2 * max(needs_more.sum(), 1))
    return needs_more * np.clip(each, _FEWEST_EVEN_MOVES, _MOST_EVEN_MOVES)
