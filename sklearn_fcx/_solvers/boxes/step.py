"""The branch and bound as a step of a solver."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._core.arrays import Candidates
from ..._core.margins import TIE
from ..._core.reading import WORD
from ..._core.scoring import OpenModel
from ..._core.threads import in_threads
from ..options import DiffersFrom
from ..state import SearchState
from .branching import DEEPEST, N_KEPT, OPEN_BOX, STATE, Aim, Scratch, halves_at, solve_row
from .gains import N_SHARES
from .leaves import BY_TREE, ENTRY, PENDING, Lists
from .sets import SET, STAY, Space
from .statement import Statement
from .sums import ADDED, Sums

# Work for one row, in leaves looked at. 25,000 take about a millisecond.
QUICK_WORK = 60_000
USUAL_WORK = 200_000
EXACT_WORK = 1_000_000_000
_MOST_LEAVES = 200_000  # within reach of one row; with more, it gets no proof
_MOST_ENTRIES = 4_000_000


def branch(state: SearchState, positions: np.ndarray, work: float) -> np.ndarray:
    """Run the branch and bound on the unproved rows. `state` gets the answers and lower bounds."""
    problem = state.problem
    model = problem.scorer.opened()
    equations = problem.rules.equations()
    if model is None or model.is_joint or equations is None or not len(state.unsettled(positions)):
        return positions
    if state.admit is not None and work == USUAL_WORK:
        return positions  # no proof of a further option is reported, so the quick try will do
    if "boxes" not in problem.memo:
        problem.memo["boxes"] = Statement(problem, model, equations)
    statement: Statement = problem.memo["boxes"]

    wanted = state.unsettled(positions)
    wanted = wanted[statement.dimensions.is_stated[wanted]]
    lines = np.flatnonzero(np.isin(statement.rows, wanted))
    if not len(lines):
        return positions
    states = np.zeros(len(statement.rows), STATE)
    states["row"] = statement.rows
    states["slack"] = model.slack[statement.rows] + 2 * TIE  # the goals see to ties
    states["max_changes"] = problem.rules.max_changes
    states["known"] = state.cheapest.objective[statement.rows]
    states["work_left"] = work
    spares = statement.spares(state.admit if isinstance(state.admit, DiffersFrom) else None)
    stop = np.zeros(1, bool)
    solve = partial(_solve_lines, statement, model, states, spares, stop)
    results = in_threads(solve, lines, stop if work > USUAL_WORK else None)

    rows = statement.rows[lines]
    sources = np.repeat(rows, N_KEPT)
    points = results[:, :N_KEPT].reshape(len(sources), -1)
    state.offer_unlimited(Candidates(sources, statement.dimensions.actions(points, sources)))
    state.ask()
    lower_bound = np.full(len(problem.origin), np.inf)
    np.minimum.at(lower_bound, rows, results[:, N_KEPT, 0])
    state.accept_lower_bounds(wanted, lower_bound[wanted])
    return state.still_open(positions)


def _solve_lines(
    statement: Statement,
    model: OpenModel,
    states: np.ndarray,
    spares: np.ndarray,
    stop: np.ndarray,
    lines: np.ndarray,
) -> np.ndarray:
    """(n_lines, N_KEPT + 1, n_dimensions): the best points, and last the lower bound, repeated."""
    dimensions = statement.dimensions
    trees = dimensions.trees
    n_dimensions = len(dimensions.feature)
    n_goals = statement.goal_needs.shape[1]
    n_sums = np.size(statement.sums, axis=1)
    # Memory is only taken as it is written to. Some trees reach a leaf by several paths.
    n_leaves = min(4 * len(trees.leaves), _MOST_LEAVES)
    n_sets = halves_at(n_dimensions, DEEPEST) + 6 * n_leaves + 2
    sets = np.empty(n_sets, SET)
    bits = np.empty((n_sets, dimensions.most_levels // WORD + 1), np.uint64)
    lists = Lists(
        entries=np.empty(min(200 * n_leaves, _MOST_ENTRIES) + 1, ENTRY),
        gains=np.empty((n_leaves, n_goals)),
        conditions=np.empty(12 * n_leaves + n_dimensions, np.uint32),
        by_tree=np.empty((n_goals, len(trees.roots)), BY_TREE),
    )
    n_corners = 6 * n_dimensions + len(statement.knots) + 3 * dimensions.table.shape[1]
    corners = np.empty((n_corners, ADDED + n_sums))
    places = np.zeros((4, n_dimensions + 1), np.int64)
    scratch = Scratch(
        path=np.empty(DEEPEST, OPEN_BOX),
        pending=np.empty(DEEPEST, PENDING),
        shares=np.zeros((3, n_dimensions, N_SHARES)),
        raw=np.empty((1, len(model.reading.bias))),
        kept=np.empty(0),
        stop=stop,
    )

    results = np.full((len(lines), N_KEPT + 1, n_dimensions), STAY)
    for result, line in zip(results, lines.tolist(), strict=True):
        row = statement.rows[line]
        space = Space(dimensions.records[row].copy(), dimensions.table[row], sets, bits)
        sums = None
        if n_sums:
            own = statement.own[row]
            knots = statement.knot_start, statement.knots
            sums = Sums(statement.sums[line], statement.weights[line], own, *knots, corners, places)
        aim = Aim(
            model.reading.bias,
            statement.goal_weights[line],
            statement.goal_needs[line],
            spares[row],
        )
        own_scratch = scratch._replace(kept=result[:N_KEPT])
        state = states[line : line + 1]
        result[N_KEPT] = solve_row(state, space, trees, lists, sums, model.goals, aim, own_scratch)
    return results
