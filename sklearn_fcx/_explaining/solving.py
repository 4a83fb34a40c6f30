"""Solve a chunk's rows, by the quickest way that each allows, until their answers pass."""

from __future__ import annotations

import numpy as np

from .._core.arrays import Candidates
from .._core.scoring import Scorer
from .._models.robust_scoring import RobustScorer
from .chunk import Chunk
from .verification import Verified, verify

# Rows that cannot meet the calibrated caution step down by these many deviations.
_CLIMB_DOWN = (0.0, 0.5, 1.0, 1.6, 2.4)


class Results:
    """Collects the attempts on one chunk. A row's answers all come from one attempt."""

    def __init__(self, chunk: Chunk) -> None:
        self._chunk = chunk
        self._is_read = chunk.is_read
        self._verified: list[Verified] = []
        self.impossible = np.zeros(len(chunk.table), bool)
        self.closest = chunk.table.origin.copy()

    def solve_all(self) -> None:
        """The plain answers come first, so that asking for robustness costs nobody theirs."""
        chunk = self._chunk
        left = self.solve(np.flatnonzero(chunk.needs_change), None)
        if chunk.caution is None:
            return
        for step in _CLIMB_DOWN:
            if chunk.request.settings.max_evaluations is None:
                chunk.budget.renew()
            left = left[chunk.budget.spent[left] < chunk.budget.limit(rank=0)]
            if not len(left):
                return
            left = np.setdiff1d(left, self.solve(left, chunk.caution - step))

    def solve(self, positions: np.ndarray, caution: float | None) -> np.ndarray:
        """The rows that got an answer, which replaces any earlier one."""
        read = positions[self._is_read[positions]]
        asked = positions[~self._is_read[positions]]
        answered = [positions[:0]]
        if len(read):
            answered.append(self._attempt(self._chunk.scorer(True, caution), read))
        # Even with no rows there is one verification: it gives the columns, and asks the model.
        if len(asked) or not self._verified:
            answered.append(self._attempt(self._chunk.scorer(False, caution), asked))
        return np.concatenate(answered)

    def merged(self) -> Verified:
        """All the answers, by source and rank."""
        return Verified.join(self._verified)

    def _attempt(self, scorer: Scorer, positions: np.ndarray) -> np.ndarray:
        """Where verification refuses a row's best answer, try again with a stricter scorer."""
        chunk = self._chunk
        request = chunk.request
        earlier = [
            part.actions[np.isin(part.actions.sources, positions)] for part in self._verified
        ]
        draws = chunk.proposals(positions)
        starts = Candidates.join([Candidates(draws.sources, draws.values), *earlier])
        n_options = request.settings.n_options
        solution = request.solver.solve(chunk.problem(scorer), positions, starts, n_options)
        answers = solution.answers
        if isinstance(scorer, RobustScorer):
            # What was proved holds only among the points that the guides accept.
            answers = answers.unproved()
        else:
            self.impossible[positions] = solution.impossible[positions]
            self.closest[positions] = solution.closest[positions]
        verified = verify(chunk, answers)
        answered = np.unique(verified.actions.sources)
        self._verified = [*(part.without(answered) for part in self._verified), verified]

        refused = np.setdiff1d(answers.sources, answered)
        refused = refused[chunk.budget.spent[refused] < chunk.budget.limit(rank=0)]
        if len(refused) and (stricter := scorer.stricter()) is not None:
            return np.r_[answered, self._attempt(stricter, refused)]
        return answered
