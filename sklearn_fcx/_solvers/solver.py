"""What every solver does: score the starts, improve on them, and repeat for further options."""

from __future__ import annotations

import numpy as np

from .._core.arrays import Candidates, best_within
from .options import DiffersFrom
from .problem import Answers, Problem, Solution
from .state import Scored, SearchState

_STARTS_FOR_AN_OPTION = 16
_STRICT_SHARE = 2 / 3  # of the budget left; the rest is kept for the laxer test of an option


class Solver:
    """What is the best candidate, from these starts? A subclass needs only `improve`."""

    share_for_starts = 1.0  # of the budget

    def improve(self, state: SearchState, positions: np.ndarray) -> None:
        """Find better answers for these rows, through `state.offer` and `state.ask`."""

    def solve(
        self, problem: Problem, positions: np.ndarray, starts: Candidates, n_options: int
    ) -> Solution:
        """Find up to `n_options` answers for each row. The first ignores how many are wanted."""
        first = SearchState(problem, problem.budget.limit(rank=0))
        first.offer(starts, np.maximum(first.left * self.share_for_starts // 1, 1))
        first.ask()
        self.improve(first, positions)

        found = [first.answers()]
        for _ in range(1, n_options):
            found.append(self._next_option(problem, found, first.history))
        answers = Answers.join(found)
        is_further = np.arange(len(answers)) >= len(found[0])
        order = np.lexsort((answers.objective, ~answers.plausible, is_further, answers.sources))
        impossible = first.proved & ~first.has_answer
        return Solution(answers[order], impossible, first.closest.values)

    def _next_option(
        self, problem: Problem, found: list[Answers], history: list[Scored]
    ) -> Answers:
        known = Scored.join([part[part.valid] for part in history])
        limit = problem.budget.limit(rank=len(found))
        positions = found[-1].sources
        positions = positions[problem.budget.spent[positions] <= limit]
        parts = []
        for strictly in (True, False):
            spent = problem.budget.spent
            share = spent + (_STRICT_SHARE * (limit - spent)).astype(int) if strictly else limit
            admit = DiffersFrom(problem.limits, found, strictly)
            starts = known[np.isin(known.sources, positions) & admit(known.values, known.sources)]

            state = SearchState(problem, share, admit)
            state.adopt(
                starts[best_within(starts.sources, starts.objective, _STARTS_FOR_AN_OPTION)]
            )
            self.improve(state, positions)
            answers = state.answers()
            # What was proved holds only among the admitted points.
            parts.append(answers.unproved())
            positions = np.setdiff1d(positions, answers.sources)
        return Answers.join(parts)
