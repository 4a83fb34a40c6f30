"""Actions that many rows can share, and what taking one costs a row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Candidates
from ..._core.features import Feature, LevelTable, changed_cells
from ..._explaining.chunk import Chunk
from ..._explaining.request import FittedState
from ..._explaining.scorers import AnyRow

BY = "by"
UP_TO = "up to"
DOWN_TO = "down to"
SET = "set"
FILL = "fill"
TAKE = "take"  # one of the user's own actions, at the amount with this place
_CELLS_AT_ONCE = 2_000_000
_ROUNDING = 1e-15  # relative; 0.1 + 0.2 is meant to be 0.3


class Move(NamedTuple):
    feature: int
    kind: str
    value: float  # an amount, a value, or the code of a level


Action = tuple[Move, ...]  # in the order of the features


def ways_to_say(j: int, feature: Feature, step: float, before: float, after: float) -> list[Move]:
    """The moves that make this change in this cell. The first names its end."""
    if not feature.columns:
        return [Move(j, TAKE, after)]
    if np.isnan(before):
        return [Move(j, FILL, after)]
    if feature.is_number:
        n_steps = np.sign(after - before) * np.ceil(round(abs(after - before) / step, 6))
        by_amount = Move(j, BY, float(f"{n_steps * step:.15g}"))
        return [Move(j, DOWN_TO if after < before else UP_TO, after), by_amount]
    old, new = _heights(feature, np.array([before, after]))
    return [Move(j, UP_TO if new > old else DOWN_TO if new < old else SET, after)]


def _heights(feature: Feature, cells: np.ndarray) -> np.ndarray:
    """Numbers or tiers; NaN for levels with no order."""
    if feature.is_number:
        return cells
    return LevelTable(feature.tiers or np.full(len(feature.levels), np.nan)).read(cells)


class Taker:
    """Applies actions to a chunk's rows. A row takes an action whole, or not at all."""

    def __init__(self, fitted: FittedState, chunk: Chunk) -> None:
        self.chunk = chunk
        self.rows = np.flatnonzero(chunk.needs_change)
        self._scorer = AnyRow(fitted, chunk, chunk.robustness)
        self._columns: dict[Move, tuple[np.ndarray, np.ndarray]] = {}

    def taken(self, action: Action) -> tuple[np.ndarray, np.ndarray]:
        """Each row in need after the action, and the objective: infinite if it may not take it."""
        origin = self.chunk.rules.limits.origin[self.rows]
        values = origin.copy()
        objective = np.zeros(len(origin))
        for move in action:
            values[:, move.feature], price = self._column(move)
            objective += price
        does_anything = changed_cells(values, origin).any(1) | self.chunk.rules.facts.may_do_nothing
        return values, np.where(does_anything, objective, np.inf)

    def objectives(self, actions: list[Action], to_beat: np.ndarray) -> np.ndarray:
        """(n_actions, n_rows): infinite where the action fails, or does not beat `to_beat`."""
        table = np.full((len(actions), len(self.rows)), np.inf)
        step = 1 + _CELLS_AT_ONCE // max(self.chunk.rules.limits.origin.size, 1)
        for start in range(0, len(actions), step):
            taken = [self.taken(action) for action in actions[start : start + step]]
            objective = np.array([objective for _, objective in taken])
            lines, rows = np.nonzero(objective < to_beat)
            values = np.array([values for values, _ in taken])[lines, rows]
            works = self._works(Candidates(self.rows[rows], values))
            table[start + lines[works], rows[works]] = objective[lines[works], rows[works]]
        return table

    def _works(self, candidates: Candidates) -> np.ndarray:
        sources = candidates.sources
        if not len(sources):
            return np.zeros(0, bool)
        outcomes, works = self.chunk.rules.complete(candidates.values, sources)
        return self._scorer.score(candidates.values, outcomes, sources, works).valid

    def _column(self, move: Move) -> tuple[np.ndarray, np.ndarray]:
        """The cells after a move, and their part of the objective."""
        if move not in self._columns:
            chunk = self.chunk
            limits = chunk.rules.limits
            features = np.full(len(self.rows), move.feature)
            origin = limits.origin[self.rows, move.feature]
            wanted = self._wanted(move, origin)
            moves = changed_cells(wanted, origin)
            cells = limits.snap_cells(self.rows, features, wanted)
            # The person follows the words to the letter, so the move must land on the grid itself.
            is_whole = np.isclose(cells, wanted, _ROUNDING, _ROUNDING * abs(move.value))
            price = np.where(moves & ~is_whole, np.inf, 0.0)
            at = np.flatnonzero(changed_cells(cells, origin) & is_whole)
            price[at] = chunk.rules.cost.of_cells(self.rows[at], features[at], cells[at])
            price[at] += chunk.rules.cost.change_cost * chunk.rules.cost.counts[move.feature]
            self._columns[move] = cells, price
        return self._columns[move]

    def _wanted(self, move: Move, origin: np.ndarray) -> np.ndarray:
        if move.kind in (BY, TAKE):
            return origin + move.value
        if move.kind == FILL:
            return np.where(np.isnan(origin), move.value, origin)
        feature = self.chunk.rules.features[move.feature]
        ahead = _heights(feature, origin) - _heights(feature, np.array([move.value]))
        is_there = {UP_TO: ahead >= 0, DOWN_TO: ahead <= 0, SET: origin == move.value}[move.kind]
        return np.where(is_there | np.isnan(origin), origin, move.value)
