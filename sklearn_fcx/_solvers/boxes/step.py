"""The branch and bound as a step of a solver."""

from __future__ import annotations

import numpy as np

from ..._core.arrays import Candidates
from ..._core.margins import TIE
from ..._core.program import VALUE
from ..._core.reading import WORD
from ..._core.scoring import ModelStructure
from ..._core.threads import in_threads
from ..problem import Problem
from ..state import SearchState
from .branching import halves_at, solve_lines
from .following import RowProgram
from .future_space import futures_of
from .gains import N_SHARES
from .leaves import BY_TREE, ENTRY, PENDING, Lists
from .records import DEEPEST, N_KEPT, OPEN_BOX, STATE, Aim, Scratch
from .sets import SET, STAY, Space
from .statement import Statement
from .sums import ADDED, Sums

# Work for one row, in leaves looked at. 25,000 take about a millisecond.
_QUICK_WORK = 60_000
_USUAL_WORK = 200_000
_PATIENT_WORK = 5_000_000  # for a row that no other step can answer well
EXACT_WORK = 1_000_000_000
_COUNT_SLOWDOWN = 4  # retrained models get this many times the work
_FEW_CHOICES = 5  # with more, the climb finds as good an answer under a count, and much sooner
_PROVABLE_GAP = 2.0  # work grows so fast with the cap that a wider gap to the bound is not closed
_MOST_LEAVES = 200_000  # within reach of one row; with more, it gets no proof
_MOST_ENTRIES = 4_000_000


def branch_quickly(state: SearchState, positions: np.ndarray) -> np.ndarray:
    """Make a short try, which settles the easy rows.

    It leaves out the retrained models and, for a first answer, the invariants. That gives the lower
    bound that is reported, and settles the rows for which they make no difference.
    """
    heeds_counts = not state.problem.counting.has_other_models
    return branch(state, positions, _QUICK_WORK, state.admit is not None, heeds_counts)


def branch_where_it_pays(state: SearchState, positions: np.ndarray) -> np.ndarray:
    """Give each row as much work as is likely to give it an answer or a proof."""
    problem = state.problem
    model = problem.scorer.structure()
    assert model is not None
    has_other_models = problem.counting.has_other_models
    if problem.rules.lowered.misleads_climb:
        is_nearly_settled = state.has_answer & _has_loose_bounds(problem)
        work = np.where(is_nearly_settled, 2 * _USUAL_WORK, _PATIENT_WORK)
        return branch(state, positions, work * (_COUNT_SLOWDOWN if has_other_models else 1))
    if has_other_models:
        has_few_choices = problem.limits.free.sum(1) <= _FEW_CHOICES
        return branch(state, positions, has_few_choices * _USUAL_WORK * _COUNT_SLOWDOWN)
    if state.admit is not None:
        return positions  # no proof of such an answer is reported, so the quick try will do
    is_far = model.has_trees & (state.cheapest.objective > _PROVABLE_GAP * state.lower_bound)
    work = np.where(state.has_answer, np.where(is_far, 0, _USUAL_WORK), _PATIENT_WORK)
    return branch(state, positions, work)


def _has_loose_bounds(problem: Problem) -> np.ndarray:
    """By row: whether a freely chosen number has effects that only intervals can bound.

    The last digits of such an answer take most of the work, and hardly change its cost.
    """
    lowered = problem.rules.lowered
    if not lowered.has_loose_effects:
        return np.zeros(len(problem.origin), bool)
    is_free = problem.limits.free & problem.limits.is_number
    return np.asarray(is_free[:, : len(lowered.program.cells)].any(1))


def branch(
    state: SearchState,
    positions: np.ndarray,
    work: float | np.ndarray,
    heeds_invariants: bool = True,
    heeds_counts: bool = True,
) -> np.ndarray:
    """Run the branch and bound on the unproved rows. `state` gets the answers and lower bounds.

    `work` is a number, or one for each row of the problem.
    """
    problem = state.problem
    model = problem.scorer.structure()
    lowered = problem.rules.lowered
    wanted = state.unsettled(positions)
    if model is None or lowered.calls or (len(positions) and not len(wanted)):
        return positions
    if "boxes" not in problem.memo:
        problem.memo["boxes"] = Statement(problem, model)
    statement: Statement = problem.memo["boxes"]
    work = np.broadcast_to(work, len(problem.origin))
    wanted = wanted[(statement.dimensions.is_stated & (work > 0))[wanted]]

    rows = statement.rows
    states = np.zeros(len(rows), STATE)
    states["row"] = rows
    states["slack"] = model.slack[rows] + 2 * TIE  # the goals see to ties
    states["known"] = state.cheapest.objective[rows]
    states["lower_bound"] = np.nan_to_num(state.lower_bound[rows])
    states["work_left"] = work[rows]
    states["has_counts"] = heeds_counts and bool(problem.counting.counts)
    states["cutoff"] = lowered.cutoff
    states["offset"], states["scale"], states["is_logit"] = model.raw_scale
    states["base"] = model.base[rows]
    applies = lowered.program.applies if heeds_invariants else lowered.without_invariants
    lines = np.flatnonzero(np.isin(rows, wanted))
    differing = statement.differing(state.admit)
    results = run(problem, statement, model, states, applies, differing, lines)

    sources = np.repeat(rows[lines], N_KEPT)
    points = results.reshape(len(sources), results.shape[2])
    state.offer_unlimited(Candidates(sources, statement.dimensions.plans(points, sources)))
    state.ask()
    lower_bound = np.full(len(problem.origin), np.inf)
    np.minimum.at(lower_bound, rows[lines], states["lower_bound"][lines])
    state.accept_lower_bounds(wanted, lower_bound[wanted], heeds_invariants)
    return state.still_open(positions)


def run(
    problem: Problem,
    statement: Statement,
    model: ModelStructure,
    states: np.ndarray,
    applies: np.ndarray,
    differing: np.ndarray,
    lines: np.ndarray,
) -> np.ndarray:
    """Share the lines among threads, each with scratch space of its own."""
    dimensions = statement.dimensions
    trees = dimensions.trees
    n_dimensions = len(dimensions.feature)
    n_goals = statement.goal_needs.shape[1]
    n_scores = len(model.reading.bias) + 1
    program = problem.program._replace(applies=applies)
    feeds = np.zeros((len(dimensions.defined), n_dimensions), bool)
    for line, j in zip(feeds, dimensions.defined, strict=True):
        line[dimensions.of_choice[problem.rules.lowered.feeds[j]]] = True
    read = np.union1d(dimensions.of_choice[program.reads], np.flatnonzero(feeds.any(0)))
    has_counts = bool(states["has_counts"].any())
    if has_counts:
        read = np.sort(dimensions.of_choice)
    sums, weights, states["n_sums"] = statement.sums(applies)
    aims = Aim(model.reading, model.goals, statement.goal_weights, statement.goal_needs, differing)
    walked = trees if model.has_trees else None
    stop = np.zeros(1, bool)
    # Their scratch space is slow to take anew.
    spare_futures = problem.memo.setdefault("futures", [])

    def solve(lines: np.ndarray) -> np.ndarray:
        # Memory is only taken as it is written to. Some trees reach a leaf by several paths.
        n_leaves = min(4 * len(trees.leaves), _MOST_LEAVES)
        n_sets = halves_at(n_dimensions, DEEPEST) + 6 * n_leaves + 2
        bits = np.empty((n_sets, dimensions.most_levels // WORD + 1), np.uint64)
        spaces = Space(
            dimensions.records[states["row"][lines]], dimensions.table, np.empty(n_sets, SET), bits
        )
        lists = Lists(
            entries=np.empty(min(200 * n_leaves, _MOST_ENTRIES) + 1, ENTRY),
            gains=np.empty((n_leaves, n_goals)),
            conditions=np.empty(12 * n_leaves + n_dimensions, np.uint32),
            by_tree=np.empty((n_goals, len(trees.roots)), BY_TREE),
            open_trees=np.zeros(len(trees.roots) + 1, np.int64),
            settled=np.zeros((DEEPEST, n_scores)),
        )
        n_corners = 6 * n_dimensions + len(statement.knots) + 3 * dimensions.table.shape[1]
        corners = np.empty((n_corners, ADDED + sums.shape[1]))
        places = np.zeros((4, n_dimensions + 1), np.int64)
        all_sums = Sums(
            sums, weights, statement.own, statement.starts, statement.knots, corners, places
        )
        values = np.zeros(len(program.nodes), VALUE)
        cells = np.zeros(dimensions.n_cells)
        rules = RowProgram(
            program,
            0,
            values,
            dimensions.of_choice,
            read,
            dimensions.defined,
            feeds,
            model.domain,
            cells,
            has_counts,
        )
        scratch = Scratch(
            path=np.empty(DEEPEST, OPEN_BOX),
            pending=np.empty(DEEPEST, PENDING),
            shares=np.zeros((3, n_dimensions, N_SHARES)),
            raw=np.empty((1, n_scores)),
            stop=stop,
        )
        kept = np.full((len(lines), N_KEPT, n_dimensions), STAY)
        try:
            futures = spare_futures.pop()
        except IndexError:
            futures = futures_of(problem, model)
        solve_lines(
            states, spaces, walked, lists, all_sums, rules, aims, futures, scratch, lines, kept
        )
        spare_futures.append(futures)
        return kept

    may_take_long = (states["work_left"][lines] > _USUAL_WORK).any()
    return in_threads(solve, lines, stop if may_take_long else None)
