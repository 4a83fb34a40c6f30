"""The direct solver: the compiled search first, and the general one for what that leaves open."""

from __future__ import annotations

import numpy as np

from ..._core.arrays import Candidates, best_within
from ..._core.relations import Relation
from ..._core.scoring import OpenModel
from ..moves import list_moves
from ..options import DiffersFrom
from ..proofs import try_to_prove
from ..search.rounds import SearchSolver
from ..state import SearchState
from .best_first import Effort, search_rows
from .conditions import tabulate

_EFFORT = Effort(patience=4, patience_if_lost=150, most_scans=400)
# A scan of many models takes as many times longer, and a long search only overfits them.
_JOINT_EFFORT = Effort(patience=1, patience_if_lost=10, most_scans=12)
_MOVES_AT_ONCE = 1_000_000
_EVEN_MOVES = 400  # a row, shared among the numbers whose exact value matters
_MOST_EVEN_MOVES = 24  # for one number, each way
_FEWEST_EVEN_MOVES = 4
_PROOF_WORK = 10_000  # points times trees that a proof of an answer may take
_LONGEST_PROOF = 525
_MOST_TIGHTENED = 8
_TIGHTENING_ROUNDS = 40


class DirectSolver(SearchSolver):
    """Rows that cannot be read fall to the general search, which this class extends."""

    def improve(self, state: SearchState, positions: np.ndarray) -> None:
        model = state.problem.scorer.opened()
        if model is None or not len(positions):
            super().improve(state, positions)
            return
        relations, knows_every_rule = state.problem.rules.relations()
        n_even = _n_even_moves(state, model, relations)
        n_moves = (
            sum(map(len, model.cuts)) + 2 * n_even.sum() + state.problem.limits.allowed.shape[1]
        )
        for part in np.array_split(positions, 1 + len(positions) * n_moves // _MOVES_AT_ONCE):
            found = _search(state, model, relations, part, n_even)
            state.offer(found)
            if not model.has_trees:
                state.offer(_tightened(state, found))
        state.ask()

        # The compiled search knows nothing of plausibility, nor of rules that are no relations.
        is_open = (state.bound > state.cheapest.objective) | np.isinf(state.bound)
        is_open |= not knows_every_rule
        super().improve(state, positions[is_open[positions]])
        if state.admit is None:
            most = min(_PROOF_WORK // max(len(model.reading.roots), 1), _LONGEST_PROOF)
            try_to_prove(state, positions[~is_open[positions]], most)
            if not knows_every_rule:  # the search was blind, and listing costs no model rows
                try_to_prove(state, positions[~state.proved[positions]], np.inf)
            state.ask()


def _n_even_moves(state: SearchState, model: OpenModel, relations: list[Relation]) -> np.ndarray:
    """A number needs more moves than its thresholds if it has a weight, or is in a relation."""
    is_number = state.problem.limits.is_number
    needs_more = np.full(len(is_number), not model.has_trees)
    needs_more[[term.feature for relation in relations for term in relation.terms]] = True
    needs_more &= is_number
    each = _EVEN_MOVES // (2 * max(needs_more.sum(), 1))
    return needs_more * np.clip(each, _FEWEST_EVEN_MOVES, _MOST_EVEN_MOVES)


def _search(
    state: SearchState,
    model: OpenModel,
    relations: list[Relation],
    positions: np.ndarray,
    n_even: np.ndarray,
) -> Candidates:
    problem = state.problem
    bound = state.cheapest.objective[positions]
    known = state.cheapest.values[positions]
    moves = list_moves(problem, model, positions, bound, n_even)
    admit = state.admit if isinstance(state.admit, DiffersFrom) else None
    goals = model.goals
    if not model.has_trees and goals.wanted.shape[1] == 1 and goals.low.shape[1] == 1:
        # Even moves could step over a narrow interval, so aim past its near end and tighten.
        raw_now = model.raw_of(problem.origin[positions])[:, 0]
        goals = goals._replace(low=goals.low.copy(), high=goals.high.copy())
        goes_up = raw_now < goals.low[positions, 0]
        goals.high[positions[goes_up]] = np.inf
        goals.low[positions[~goes_up]] = -np.inf
    kept = search_rows(
        model.reading,
        goals,
        tabulate(problem, relations, admit, positions, moves),
        positions,
        bound,
        moves.start,
        moves.own,
        moves.towards(known),
        moves.value,
        moves.price,
        _EFFORT if goals.low.shape[1] == 1 else _JOINT_EFFORT,
    )
    values = moves.value[kept].reshape(-1, known.shape[1])
    return Candidates(np.repeat(positions, kept.shape[1]), values)


def _tightened(state: SearchState, found: Candidates) -> Candidates:
    """For a linear model: each answer with one number taken back to the boundary, by bisection."""
    problem = state.problem
    limits = problem.limits
    grid = limits.grid
    found = found[problem.scorer.score(found.values, found.sources).margin > 0]
    origin = limits.origin[found.sources]
    at, features = np.nonzero((np.abs(found.values - origin) > 0) & limits.is_number)
    cells = found.values[at, features]
    # The numbers short of their limits are the ones that were bought last, and so go back first.
    at_limit = (cells == limits.low[found.sources[at], features]) | (
        cells == limits.high[found.sources[at], features]
    )
    price = problem.cost.of_cells(found.sources[at], features, cells)
    chosen = best_within(at, np.where(at_limit, -price, -np.inf), _MOST_TIGHTENED)
    tight = found[at[chosen]]
    features = features[chosen]
    each = np.arange(len(tight))

    enough = grid.index(cells[chosen], features)
    too_little = grid.index(origin[at[chosen], features], features)
    for _ in range(_TIGHTENING_ROUNDS):
        is_open = np.abs(enough - too_little) > 1
        if not is_open.any():
            break
        middle = np.where(is_open, np.floor((enough + too_little) / 2), enough)
        tight.values[each, features] = grid.value(middle, features)
        scores = problem.scorer.score(tight.values, tight.sources)
        passes = scores.valid | (scores.margin > 0)
        enough = np.where(passes, middle, enough)
        too_little = np.where(passes, too_little, middle)
    tight.values[each, features] = grid.value(enough, features)
    return tight
