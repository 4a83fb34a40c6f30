"""`refine=False`: choose among the generator's draws, and change none of them.

Draws are cheap and model rows are not, so there may be more draws than can be asked about. They go
to the model in small waves. A wave takes the draws with the highest odds of working, times what
they would save on the best answer so far. Bold draws have better odds. Outliers have worse, and so
have draws that cost no more than those already taken.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from .._core.arrays import Candidates, best_within, fingerprints, rank_within
from .problem import Problem
from .state import SearchState

_N_WAVES = 8  # each is a call to the model; more would hardly find cheaper answers
_BOLD_ODDS = 4.0  # how much likelier the boldest draw is to work than the most timid
_JUDGED_PER_ASKED = 3  # LOF is too slow to see every draw
_OUTLIER_ODDS = 0.001  # an outlier is the last resort
_DOUBT = 0.25  # one failure says little, as a cheaper draw may change other features
_ALIKE_COSTS = 0.1  # as a share


class Sifter:
    """A step that asks about at most `n_asked` of a row's `starts` for each option.

    The starts come timid first. It keeps the distinct ones, sorted by source and then objective.
    """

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
        self._log_objective = np.log(self._objective)
        self._odds = _BOLD_ODDS ** boldness[order]
        self._was_asked = np.zeros(len(order), bool)
        self._was_judged = np.zeros(len(order), bool)
        self._n_asked = n_asked

    def __call__(self, state: SearchState, positions: np.ndarray) -> np.ndarray:
        draws = self._draws
        is_wanted = np.isin(draws.sources, positions)
        if state.admit is not None:
            is_wanted &= state.admit(draws.values, draws.sources)
        left = np.minimum(state.left, self._n_asked)
        for waves_left in range(_N_WAVES, 0, -1):
            sizes = np.ceil(left / waves_left)
            wave = draws[self._next_wave(state, is_wanted, sizes)]
            left = left - np.bincount(wave.sources, minlength=len(left))
            state.offer(wave)
            state.ask()
        return positions

    def _next_wave(
        self, state: SearchState, is_wanted: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """The indices of the draws to ask about next: up to `sizes[row]` for each row."""
        wave = [np.zeros(0, int)]
        for n_picked in range(int(sizes.max(initial=0))):
            has_room = (n_picked < sizes)[self._draws.sources]
            picks = self._pick(state, is_wanted & has_room)
            self._was_asked[picks] = True
            self._presume_failure(picks, n_rows=len(sizes))
            wave.append(picks)
        return np.concatenate(wave)

    def _pick(self, state: SearchState, is_wanted: np.ndarray) -> np.ndarray:
        """The index of each row's most promising draw that has not been asked about."""
        sources = self._draws.sources
        bound = state.bound[sources]
        saving = np.where(np.isinf(bound), 1, bound - self._objective)
        at = np.flatnonzero(is_wanted & ~self._was_asked & (self._objective < bound))
        at = at[best_within(sources[at], -self._odds[at] * saving[at], _JUDGED_PER_ASKED)]
        self._doubt_outliers(state.problem, at[~self._was_judged[at]])
        return at[best_within(sources[at], -self._odds[at] * saving[at])]

    def _doubt_outliers(self, problem: Problem, at: np.ndarray) -> None:
        if problem.plausibility is None or not len(at):
            return
        draws = self._draws[at]
        outcomes, _ = problem.rules.complete(draws.values, draws.sources)
        is_outlier = ~problem.plausibility(outcomes, draws.sources)
        self._odds[at[is_outlier]] *= _OUTLIER_ODDS
        self._was_judged[at] = True

    def _presume_failure(self, picks: np.ndarray, n_rows: int) -> None:
        """Doubt the draws that cost about as much as a pick, or less, so that a wave spreads out.

        If the pick works after all, every draw that is left under it has been doubted alike.
        """
        sources = self._draws.sources
        of_pick = np.full(n_rows, -np.inf)  # a row without a pick is not doubted
        of_pick[sources[picks]] = self._log_objective[picks]
        dearer_by = (self._log_objective - of_pick[sources]) / _ALIKE_COSTS
        # Near 1 for a cheaper draw, a half for one dearer by `_ALIKE_COSTS`, and then towards 0.
        share_of_doubt = expit(1 - dearer_by)
        self._odds *= 1 - _DOUBT * share_of_doubt
