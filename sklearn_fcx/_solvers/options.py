"""What makes a further option really different from the earlier ones."""

from __future__ import annotations

import numpy as np

from .._core.features import changed_cells
from .._core.limits import Limits
from .problem import Answers


class DiffersFrom:
    """Admits the candidates that differ from some change of each earlier option.

    Strictly, that is to leave the changed feature alone. Otherwise another level, the other
    direction, or at most half the amount will do. Dropping a change never makes a candidate fail.
    """

    def __init__(self, limits: Limits, earlier: list[Answers], strictly: bool) -> None:
        self.strictly = strictly
        self._limits = limits
        self.is_number = limits.is_number
        # (n_options, n_rows, n_features); a row that lacks an option holds its origin.
        self.earlier = np.tile(limits.origin, (len(earlier), 1, 1))
        self._is_absent = np.ones(self.earlier.shape[:2], bool)
        for place, answers in enumerate(earlier):
            self.earlier[place, answers.sources] = answers.values
            self._is_absent[place, answers.sources] = False

    def __call__(self, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        origin = self._limits.origin[sources]
        admitted = np.ones(len(sources), bool)
        for option, is_absent in zip(self.earlier, self._is_absent, strict=True):
            theirs = option[sources]
            changed = changed_cells(theirs, origin)
            differs = self.differs(values, theirs, origin, self.is_number) & changed
            admitted &= differs.any(1) | is_absent[sources]
        return admitted

    def differs(
        self, values: np.ndarray, theirs: np.ndarray, origin: np.ndarray, is_number: np.ndarray
    ) -> np.ndarray:
        """Cell by cell, whether `values` differ enough from the change that `theirs` make."""
        untouched = ~changed_cells(values, origin)
        if self.strictly:
            return untouched
        their_move = theirs - origin
        halved = (values - origin) * np.sign(their_move) <= np.abs(their_move) / 2
        return untouched | np.where(is_number, halved, values != theirs)


def is_part_of(limits: Limits, answers: Answers, earlier: list[Answers]) -> np.ndarray:
    """Which answers change only features that one earlier option of their row also changes."""
    origin = limits.origin[answers.sources]
    own = changed_cells(answers.values, origin)
    theirs = changed_cells(DiffersFrom(limits, earlier, True).earlier[:, answers.sources], origin)
    return np.asarray(((theirs | ~own).all(2) & theirs.any(2)).any(0))
