"""The few values of each feature that matter to a model which has been read.

Trees score all the numbers between two thresholds alike, so of those only the one nearest to the
row is a *move*. A linear model has no thresholds, and gets an even spread.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._core.arrays import rank_within, true_cells
from ..._core.features import changed_cells
from ..._core.reading import Cuts
from ..._core.scoring import ModelStructure
from ..problem import Problem

_SLACK = 1e-7


@dataclass(frozen=True, kw_only=True)
class Moves:
    """Flat arrays, sorted by row, feature and value. Each cell's own value is one of its moves."""

    line: np.ndarray  # which of the positions asked for
    feature: np.ndarray
    value: np.ndarray
    price: np.ndarray  # its part of the objective; all levels are listed, some at an infinite price
    start: np.ndarray  # (n_lines * n_features + 1,)
    own: np.ndarray  # (n_lines, n_features): the move that stays put

    def towards(self, values: np.ndarray) -> np.ndarray:
        """For one candidate a row, the move of each cell that comes nearest without passing it."""
        origin = self.value[self.own]
        values = values[:, : origin.shape[1]]
        wanted = values[self.line, self.feature]
        start = self.start[:-1].reshape(self.own.shape)
        cell = self.line * self.own.shape[1] + self.feature
        n_below = np.bincount(cell, self.value < wanted, start.size).reshape(start.shape)
        n_up_to = np.bincount(cell, self.value <= wanted, start.size).reshape(start.shape)
        moves = start + np.where(values < origin, n_below, np.maximum(n_up_to - 1, 0)).astype(int)
        return np.where(changed_cells(values, origin), moves, self.own)


def list_moves(
    problem: Problem,
    model: ModelStructure,
    positions: np.ndarray,
    bound: np.ndarray,
    n_even: np.ndarray,
    most_cuts: int,
) -> Moves:
    """The moves that cost at most each position's `bound`.

    `n_even` asks, by feature, for that many further numbers each way, evenly spread. A cell with
    more than `most_cuts` thresholds in reach gets only some, so such a list can prove nothing.
    """
    limits = problem.limits
    cost = problem.cost
    n_features = len(model.reading.is_number)  # an action is no move, as the model does not see it
    origin = limits.origin[:, :n_features]
    lines, features = true_cells(limits.free[positions, :n_features])
    is_number = limits.is_number[features]
    cells = lines * n_features + features
    room = bound[lines] + _SLACK - cost.change_cost * cost.counts[features]
    numbers = _Numbers(problem, positions[lines[is_number]], features[is_number], room[is_number])
    parts = [*numbers.beside(model.cuts, most_cuts), *numbers.evenly(n_even)]
    parts = [(cells[is_number][at], values) for at, values in parts]
    n_levels = np.diff(limits.level_start)[features]
    parts.append(
        (np.repeat(cells, n_levels), rank_within(np.repeat(cells, n_levels)).astype(float))
    )

    cell = np.concatenate([part[0] for part in parts])
    value = np.concatenate([part[1] for part in parts])
    line, feature = np.divmod(cell, n_features)
    price = cost.of_cells(positions[line], feature, value) + cost.change_cost * cost.counts[feature]
    is_level = ~limits.is_number[feature]
    slots = np.where(is_level, limits.level_start[feature] + value, -1).astype(np.intp)
    price[~limits.allowed[positions[line], slots] | (price > bound[line] + _SLACK)] = np.inf
    kept = np.isfinite(price) | is_level
    kept &= value != origin[positions[line], feature]

    every_cell = np.arange(len(positions) * n_features)
    cell = np.concatenate([every_cell, cell[kept]])
    value = np.concatenate([origin[positions].ravel(), value[kept]])
    price = np.concatenate([np.zeros(len(every_cell)), price[kept]])
    order = np.lexsort((value, cell))  # a missing cell's own move comes last
    is_repeat = (np.diff(cell[order]) == 0) & (np.diff(value[order]) == 0)
    order = np.delete(order, 1 + np.flatnonzero(is_repeat))
    line, feature = np.divmod(cell[order], n_features)
    return Moves(
        line=line,
        feature=feature,
        value=value[order],
        price=price[order],
        start=np.searchsorted(cell[order], np.arange(len(every_cell) + 1)),
        own=np.flatnonzero(order < len(every_cell)).reshape(len(positions), n_features),
    )


class _Numbers:
    """Lists the moves of some numeric cells, as two arrays: which cell, and its new value."""

    def __init__(
        self, problem: Problem, sources: np.ndarray, features: np.ndarray, room: np.ndarray
    ) -> None:
        limits = problem.limits
        self._grid = grid = limits.grid
        self._features = features
        self._origin = origin = limits.origin[sources, features]
        low = limits.low[sources, features]
        high = limits.high[sources, features]
        lowest = problem.cost.reach(sources, features, np.fmin(low, origin), room)
        highest = problem.cost.reach(sources, features, np.fmax(high, origin), room)
        self._low = np.fmax(low, grid.inwards(lowest, features, -1))
        self._high = np.fmin(high, grid.inwards(highest, features, 1))

    def beside(self, cuts: Cuts, most: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The least step each way, and the first point past each threshold."""
        grid = self._grid
        every = np.arange(len(self._features))
        step_up = grid.at_least(np.nextafter(self._origin, np.inf), self._features)
        step_down = grid.at_most(np.nextafter(self._origin, -np.inf), self._features)
        parts = [(every, np.fmax(step_up, self._low)), (every, np.fmin(step_down, self._high))]
        for j in np.unique(self._features).tolist():
            if not len(cuts[j]):
                continue
            mine = np.flatnonzero(self._features == j)
            first = np.searchsorted(cuts[j], self._low[mine])
            counts = np.maximum(np.searchsorted(cuts[j], self._high[mine]) - first, 0)
            line, place = _spread_places(counts, most)
            taken = cuts[j][first[line] + place]
            below = grid.at_most(taken, np.array(j))
            above = grid.at_least(np.nextafter(taken, np.inf), np.array(j))
            at = mine[line]
            parts.append((at, np.where(taken < self._origin[at], below, above)))
        return [self._within(*part) for part in parts]

    def evenly(self, n_even: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        counts = n_even[self._features]
        at = np.repeat(np.arange(len(counts)), counts)
        share = (rank_within(at) + 1) / counts[at]
        middle = np.clip(np.nan_to_num(self._origin), self._low, self._high)[at]
        parts = []
        for end in (self._low[at], self._high[at]):
            values = self._grid.nearest(middle + share * (end - middle), self._features[at])
            parts.append(self._within(at, values))
        return parts

    def _within(self, at: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inside = (values >= self._low[at]) & (values <= self._high[at])
        return at[inside], values[inside]


def _spread_places(counts: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """From lists of these lengths, take up to `most` places each, evenly from first to last.

    Returns, for each place taken, which list it is in and where in that list.
    """
    n_taken = np.minimum(counts, most)
    stride = (counts - 1) / np.maximum(n_taken - 1, 1)
    line = np.repeat(np.arange(len(counts)), n_taken)
    place = np.rint(rank_within(line) * stride[line])
    return line, place.astype(int)
