"""The direct solver: the compiled search first, and the general one for what that leaves open."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ..._core.arrays import Candidates
from ..._core.reading import RawGoals
from ..._core.relations import Relation
from ..._core.scoring import OpenModel
from ..._core.threads import in_threads, n_threads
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
_PROOF_WORK = 10_000  # points times trees that a proof of an answer may take
_LONGEST_PROOF = 525
_BREADTH = 5 / 3  # with one model read, a round takes long and its candidates hardly any time


def solve_directly(state: SearchState, positions: np.ndarray) -> np.ndarray:
    model = state.problem.scorer.opened()
    assert model is not None
    relations, knows_every_rule = state.problem.rules.relations()
    _CompiledSearch(state, model, relations).run(positions)

    # The compiled search knows nothing of plausibility, nor of rules that are no relations.
    is_open = (state.bound > state.cheapest.objective) | np.isinf(state.bound)
    is_open |= not knows_every_rule
    if is_open[positions].any():
        breadth = _BREADTH if knows_every_rule and not _is_joint(model) else 1.0
        Rounds(state, positions[is_open[positions]], breadth).run()
    if state.admit is None:
        most = min(_PROOF_WORK // max(len(model.reading.roots), 1), _LONGEST_PROOF)
        try_to_prove(state, positions[~is_open[positions]], most)
        if not knows_every_rule:  # the search was blind, and listing costs no model rows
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
        n_cuts = sum(min(len(cuts), _MOST_CUTS) for cuts in self._model.cuts)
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
            _JOINT_EFFORT if _is_joint(model) else _EFFORT,
        )
        kept = in_threads(search_lines, len(positions), n_threads())
        values = moves.value[kept].reshape(-1, len(problem.features))
        return Candidates(np.repeat(positions, kept.shape[1]), values)

    def _goals(self, positions: np.ndarray) -> RawGoals:
        """Even moves could step over a linear model's narrow interval, so its far end is lifted."""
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


def _is_joint(model: OpenModel) -> bool:
    """Whether several raw scores must each reach a goal."""
    return model.goals.low.shape[1] > 1


def _n_even_moves(state: SearchState, model: OpenModel, relations: list[Relation]) -> np.ndarray:
    """A number needs more moves than its thresholds if it has a weight, or is in a relation."""
    is_number = state.problem.limits.is_number
    needs_more = np.full(len(is_number), not model.has_trees)
    needs_more[[term.feature for relation in relations for term in relation.terms]] = True
    needs_more &= is_number
    each = _EVEN_MOVES // (2 * max(needs_more.sum(), 1))
    return needs_more * np.clip(each, _FEWEST_EVEN_MOVES, _MOST_EVEN_MOVES)
