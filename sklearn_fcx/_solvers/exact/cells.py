"""One row's cells as variables.

A cell takes one of its moves. A number's move stands for all the grid points from it up to the next
one, away from the row: the trees score those alike. Where the exact value matters too, for a weight
or a relation, a further variable counts the steps taken within that stretch.
"""

from __future__ import annotations

import numpy as np

from ..._core.relations import Term
from ..moves import Moves
from ..problem import Problem
from .program import Program, Sum


class Cell:
    def __init__(
        self, program: Program, problem: Problem, position: int, moves: Moves, j: int, exact: bool
    ) -> None:
        """`moves` are those of this one row. With `exact`, the steps within a stretch count."""
        part = np.arange(moves.start[j], moves.start[j + 1])
        part = part[np.isfinite(moves.price[part])]
        self._program = program
        self.values = moves.value[part]
        self.prices = moves.price[part]
        self.own = int(np.flatnonzero(part == moves.own[0, j])[0])
        self.is_number = bool(problem.limits.is_number[j])
        # Branching on "at most this move" halves a number's range, so those are the integers.
        self.takes = [program.variable(p, is_whole=not self.is_number) for p in self.prices]
        program.require(dict.fromkeys(self.takes, 1.0), 1, 1)
        self._at_most: list[int] = []
        if self.is_number:
            for variable in self.takes:
                self._at_most.append(program.variable(is_whole=True))
                earlier = {self._at_most[-2]: 1.0} if len(self._at_most) > 1 else {}
                program.require({self._at_most[-1]: -1.0, variable: 1.0, **earlier}, 0, 0)
        self._steps: dict[int, tuple[int, float]] = {}  # by move: a variable, and its signed step
        if self.is_number and exact and len(part) > 1:
            self._add_steps(problem, position, j)

    def _add_steps(self, problem: Problem, position: int, j: int) -> None:
        """For each move, count the grid points from it to the next move or the limit."""
        limits = problem.limits
        grid = limits.grid
        feature = np.array(j)
        origin = self.values[self.own]
        others = np.flatnonzero(np.arange(len(self.values)) != self.own)
        values = self.values[others]
        # A filled cell has no side, and its moves are the first points after each threshold.
        sign = np.where(values < origin, -1.0, 1.0)
        index = grid.index(values, feature)
        ends = grid.index(np.array([limits.low[position, j], limits.high[position, j]]), feature)
        next_index = np.where(
            sign > 0, np.r_[index[1:], ends[1] + 1], np.r_[ends[0] - 1, index[:-1]]
        )
        n_steps = np.abs(next_index - index) - 1

        sources = np.full(len(values), position)
        last = grid.value(index + sign * n_steps, feature)
        price = np.zeros(len(values))  # on a curve, free steps keep the program a lower bound
        if problem.cost.is_straight(j):
            at_first = problem.cost.of_cells(sources, feature, values)
            at_last = problem.cost.of_cells(sources, feature, last)
            price = (at_last - at_first) / np.maximum(n_steps, 1)
        for k in np.flatnonzero(n_steps > 0).tolist():
            variable = self._program.variable(price[k], n_steps[k], is_whole=True)
            self._program.require({variable: 1.0, self.takes[others[k]]: -n_steps[k]}, high=0)
            self._steps[others[k]] = variable, (last[k] - values[k]) / n_steps[k]

    def among(self, chosen: np.ndarray) -> Sum:
        """1 if the cell takes one of the chosen moves."""
        places = np.flatnonzero(chosen)
        if self.is_number and len(places) and places[-1] == len(places) - 1:
            return {self._at_most[places[-1]]: 1.0}
        return {self.takes[place]: 1.0 for place in places}

    def weighted(self, by_move: np.ndarray, slope: float) -> Sum:
        """What the move taken is worth, and `slope` for each raw unit beyond it."""
        total = dict(zip(self.takes, by_move.tolist(), strict=True))
        return total | {variable: slope * step for variable, step in self._steps.values()}

    def change_by_move(self, term: Term) -> np.ndarray:
        readings = term.of(self.values)
        return np.nan_to_num(readings - readings[self.own])

    def change(self, term: Term) -> Sum:
        is_known = not np.isnan(self.values[self.own])
        return self.weighted(self.change_by_move(term), term.weight * is_known)

    def move_in(self, x: np.ndarray) -> int:
        return int(x[self.takes].argmax())

    def value_in(self, x: np.ndarray) -> float:
        move = self.move_in(x)
        variable, step = self._steps.get(move, (0, 0.0))
        return self.values[move] + step * round(x[variable])
