"""Solve a chunk's rows, by the quickest way that each allows, until their answers pass."""

from __future__ import annotations

import numpy as np

from .._core.arrays import Candidates
from .._core.scoring import Scorer
from .chunk import Chunk
from .verification import Verified, verify


class Results:
    """Collects the attempts on one chunk. A row's answers all come from one attempt."""

    def __init__(self, chunk: Chunk) -> None:
        self._chunk = chunk
        self.verified: list[Verified] = []
        self.impossible = np.zeros(len(chunk.table), bool)
        self.closest = chunk.table.origin.copy()

    def solve_all(self) -> None:
        chunk = self._chunk
        is_read = chunk.is_read()
        read = np.flatnonzero(chunk.needs_change & is_read)
        asked = np.flatnonzero(chunk.needs_change & ~is_read)
        if len(read):
            self._solve(chunk.scorer(reads=True), read)
        if len(asked) or not self.verified:  # even no answers have their columns and dtypes
            self._solve(chunk.scorer(reads=False), asked)

    def actions(self) -> Candidates:
        """Of the verified answers, by source and rank."""
        actions = Candidates.join([part.actions for part in self.verified])
        return actions[np.argsort(actions.sources, kind="stable")]

    def _solve(self, scorer: Scorer, positions: np.ndarray) -> None:
        """Where verification refuses a row's best answer, try again with a stricter scorer."""
        chunk = self._chunk
        request = chunk.request
        starts = chunk.proposals(positions)
        n_options = request.settings.n_options
        solution = request.solver.solve(chunk.problem(scorer), positions, starts, n_options)
        verified = verify(chunk, solution.answers)
        self.verified.append(verified)
        self.impossible[positions] = solution.impossible[positions]
        self.closest[positions] = solution.closest[positions]

        refused = np.setdiff1d(solution.answers.sources, verified.actions.sources)
        refused = refused[chunk.budget.spent[refused] < chunk.budget.limit(rank=0)]
        if len(refused) and (stricter := scorer.stricter()) is not None:
            self._solve(stricter, refused)
