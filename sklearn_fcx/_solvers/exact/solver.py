"""The exact solver: the direct answer first, and then a program that proves or betters it."""

from __future__ import annotations

import numpy as np

from ..._core.arrays import Candidates
from ..._core.scoring import OpenModel
from ..problem import Problem
from ..state import SearchState
from .statement import Statement

_MOST_TIES = 8  # solutions that the program takes for valid, and the model does not


def solve_exactly(state: SearchState, positions: np.ndarray) -> np.ndarray:
    problem = state.problem
    model = problem.scorer.opened()
    if model is None or state.admit is not None:
        return positions
    positions = positions[~state.proved[positions] & problem.limits.exact[positions]]
    lower_bounds = np.zeros(len(positions))
    for line, position in enumerate(positions.tolist()):
        known = state.cheapest.objective[position]
        wanted = np.flatnonzero(model.goals.wanted[position]).tolist()
        results = [_solve(problem, model, position, known, own) for own in wanted]
        lower_bounds[line] = np.min([bound for bound, _ in results])
        # A known answer that the program rules out shows that the program is not to be trusted.
        if lower_bounds[line] == np.inf and known < np.inf:
            lower_bounds[line] = np.nan
        state.offer_unlimited(Candidates.join([found for _, found in results]))
    state.ask()
    state.accept_lower_bounds(positions, lower_bounds)
    return positions


def _solve(
    problem: Problem, model: OpenModel, position: int, known: float, own_class: int
) -> tuple[float, Candidates]:
    """A lower bound on the row's objective, and the program's solution if it has one."""
    statement = Statement(problem, model, position, known, own_class)
    sources = np.array([position])
    for _ in range(_MOST_TIES):
        result = statement.program.solve()
        if result.x is None:
            return result.lower_bound, Candidates(sources[:0], problem.origin[:0])
        values = np.array([[cell.value_in(result.x) for cell in statement.cells]])
        values = problem.limits.snap(values, sources)
        # Trees score all the points of these moves alike, so if one fails they all do.
        if not model.has_trees or problem.scorer.score(values, sources).valid[0]:
            break
        statement.rule_out(result.x)
    return result.lower_bound, Candidates(sources, values)
