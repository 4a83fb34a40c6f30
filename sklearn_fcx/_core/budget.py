"""How many rows the model has been shown, for each row that is explained."""

from __future__ import annotations

import numpy as np


class Budget:
    """Counts model rows against a limit that grows with each option asked for."""

    def __init__(self, n_rows: int, first_option: int, further_option: int, reserve: int) -> None:
        """`reserve` is what it takes to verify one answer."""
        self.first_option = first_option
        self._further_option = further_option
        self._reserve = reserve
        self.spent = np.zeros(n_rows, int)
        self._spent_before = np.zeros(n_rows, int)

    @property
    def total(self) -> np.ndarray:
        return self._spent_before + self.spent

    def renew(self) -> None:
        """Allow as much again, for another search."""
        self._spent_before += self.spent
        self.spent = np.zeros_like(self.spent)

    def charge(self, sources: np.ndarray, price: int) -> None:
        self.spent += price * np.bincount(sources, minlength=len(self.spent))

    def limit(self, rank: int) -> int:
        """What a row may have spent once it has this option, and can still verify them all."""
        return self.first_option + rank * self._further_option - (rank + 1) * self._reserve
