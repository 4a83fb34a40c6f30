"""How many rows the model has been shown, for each row that is explained."""

from __future__ import annotations

import numpy as np


class Budget:
    """Counts model rows against a limit that grows with each option asked for."""

    def __init__(self, n_rows: int, first_option: int, further_option: int, reserve: int) -> None:
        """`reserve` is how many model rows it takes to verify one answer."""
        self.first_option = first_option
        self._further_option = further_option
        self._reserve = reserve
        self.spent = np.zeros(n_rows, int)
        self._spent_before = np.zeros(n_rows, int)

    @property
    def total(self) -> np.ndarray:
        return self._spent_before + self.spent

    def renew(self) -> None:
        """Give every row its whole budget again, for another search. `total` keeps counting."""
        self._spent_before += self.spent
        self.spent = np.zeros_like(self.spent)

    def charge(self, sources: np.ndarray, price: int) -> None:
        self.spent += price * np.bincount(sources, minlength=len(self.spent))

    def limit(self, rank: int) -> int:
        """The most that a row may spend up to the option `rank`, leaving enough to verify."""
        return self.first_option + rank * self._further_option - (rank + 1) * self._reserve
