"""`refine=False`: choose among the generator's draws, and change none of them.

Draws are cheap and model rows are not, so there may be more draws than can be asked about. They go
to the model in a few waves. Each wave takes only draws that would beat the best answer so far: the
bolder ones, those that cost more than the draws that failed, and plausible ones first.
"""

from __future__ import annotations

import numpy as np

from .._core.arrays import Candidates, best_within, fingerprints, rank_within
from .problem import Problem, Solution
from .solver import Solver
from .state import SearchState

_N_WAVES = 4  # each is a call to the model
_BOLD_ODDS = 4.0  # how much likelier the boldest draw is to work than the most timid
_JUDGED_PER_ASKED = 3  # LOF is too slow to see every draw


class SiftingSolver(Solver):
    """Asks about at most `n_asked` starts for each option. A row's starts come timid first."""

    def __init__(self, n_asked: int) -> None:
        self._n_asked = n_asked

    def solve(
        self, problem: Problem, positions: np.ndarray, starts: Candidates, n_options: int
    ) -> Solution:
        waves = _Waves(problem, starts, self._n_asked)
        return waves.solve(problem, positions, starts[:0], n_options)


class _Waves(Solver):
    """Holds the distinct draws of one problem, sorted by source and then objective."""

    def __init__(self, problem: Problem, starts: Candidates, n_asked: int) -> None:
        starts = starts[np.argsort(starts.sources, kind="stable")]
        boldness = rank_within(starts.sources) / np.bincount(starts.sources)[starts.sources]
        values, feasible = problem.rules.repair(starts.values, starts.sources)
        keys = fingerprints(values, starts.sources)
        _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
        boldness = np.bincount(copies, boldness) / np.bincount(copies)

        draws = Candidates(starts.sources, values)[first]
        objective = problem.cost.objective(draws.values, draws.sources)
        usable = np.flatnonzero(feasible[first] & (objective > 0))
        order = usable[best_within(draws.sources[usable], objective[usable], np.inf)]
        self._draws = draws[order]
        self._objective = objective[order]
        self._odds = _BOLD_ODDS ** boldness[order]
        self._was_asked = np.zeros(len(order), bool)
        self._n_asked = n_asked

    def improve(self, state: SearchState, positions: np.ndarray) -> None:
        draws = self._draws
        is_wanted = np.isin(draws.sources, positions)
        if state.admit is not None:
            is_wanted &= state.admit(draws.values, draws.sources)
        left = np.minimum(state.left, self._n_asked)
        for waves_left in range(_N_WAVES, 0, -1):
            sizes = np.ceil(left / waves_left)
            wave = self._next_wave(state, is_wanted, sizes)
            self._was_asked[wave] = True
            left = left - np.bincount(draws.sources[wave], minlength=len(left))
            state.offer(draws[wave])
            state.ask()

    def _next_wave(
        self, state: SearchState, is_wanted: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """Where the next draws to ask about are. `sizes` is by row."""
        sources = self._draws.sources
        bound = state.bound[sources]
        at = np.flatnonzero(is_wanted & ~self._was_asked & (self._objective < bound))
        saving = np.where(np.isinf(bound[at]), 1, bound[at] - self._objective[at])
        chance = self._odds[at] * (1 + self._n_cheaper_asked()[at]) ** 2
        at = at[best_within(sources[at], -chance * saving, np.inf)]

        plausibility = state.problem.plausibility
        if plausibility is not None and len(at):
            at = at[rank_within(sources[at]) < _JUDGED_PER_ASKED * sizes[sources[at]]]
            outcomes, _ = state.problem.rules.complete(self._draws.values[at], sources[at])
            is_outlier = plausibility.excess(outcomes, sources[at]) > 0
            at = at[best_within(sources[at], is_outlier, np.inf)]
        return at[rank_within(sources[at]) < sizes[sources[at]]]

    def _n_cheaper_asked(self) -> np.ndarray:
        """For each draw, how many cheaper ones were asked about. Under the bound, they failed."""
        n_before = np.cumsum(self._was_asked) - self._was_asked
        row_start = np.arange(len(n_before)) - rank_within(self._draws.sources)
        return n_before - n_before[row_start]
