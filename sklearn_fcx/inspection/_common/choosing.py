"""Choose a few actions: start from the rows' own answers, then improve one action at a time."""

from __future__ import annotations

import numpy as np

from ..._core.arrays import Candidates
from ..._core.features import changed_cells
from .actions import Action, Move, Taker, ways_to_say

_UNSERVED = 1e7  # as a cost, so that serving one more row beats any saving
_LENIENT = np.array([16.0, 6.0, 3.0])  # the same, in multiples of a typical answer
_MOVE_PRICE = 0.005  # in mean cost, so that no move is there for the sake of a trifle
_ROUNDS = 8
_MOST_VALUES = 12  # tried for one feature and kind of move
_MOST_MOVES = 150


def choose(taker: Taker, answers: Candidates, n_actions: int) -> list[Action]:
    """`answers` are those of the taker's own rows."""
    pool, moves = _from_answers(taker, answers)
    if not pool:
        return []
    search = _LocalSearch(taker, pool, moves)
    typical = taker.chunk.rules.cost.objective(answers.values, answers.sources).mean()
    attempts = [search.improved(search.greedy(n_actions, _UNSERVED), _UNSERVED)]
    # The hardest rows would shape every action, so further attempts care little for them at first.
    for unserved in _LENIENT * typical:
        draft = search.improved(search.greedy(n_actions, unserved), unserved)
        attempts.append(search.improved(draft, _UNSERVED))
    best = min(attempts, key=search.total)
    return _by_use(list(dict.fromkeys(best)), search.known)


class _LocalSearch:
    """`unserved` is what a row that takes no action counts as costing."""

    def __init__(self, taker: Taker, pool: list[Action], moves: list[Move]) -> None:
        self._taker = taker
        self._moves = moves
        self._nobody = np.full(len(taker.rows), _UNSERVED)
        self.known = dict(zip(pool, taker.objectives(pool, self._nobody), strict=True))

    def greedy(self, n_actions: int, unserved: float) -> list[Action]:
        chosen: list[Action] = []
        for _ in range(n_actions):
            chosen.append(_best(self.known, self._served(chosen, unserved)))
        return chosen

    def improved(self, actions: list[Action], unserved: float) -> list[Action]:
        chosen = list(actions)
        for _ in range(_ROUNDS):
            before = list(chosen)
            for place, action in enumerate(before):
                others = self._served(chosen[:place] + chosen[place + 1 :], unserved)
                chosen[place] = self._replacement(action, others)
            if chosen == before:
                break
        return chosen

    def total(self, actions: list[Action]) -> float:
        n_moves = sum(len(action) for action in set(actions))
        return self._served(actions, _UNSERVED).mean() + _MOVE_PRICE * n_moves

    def _replacement(self, action: Action, others: np.ndarray) -> Action:
        near = _variations(action, self._moves)
        # These figures are whole only where they beat the other actions, so they are not kept.
        trials = dict(zip(near, self._taker.objectives(near, others), strict=True))
        best = _best({action: self.known[action]} | trials | self.known, others)
        if best not in self.known:
            self.known[best] = self._taker.objectives([best], self._nobody)[0]
        return best

    def _served(self, actions: list[Action], unserved: float) -> np.ndarray:
        """Each row's objective under the best of these actions."""
        without = np.full(len(self._nobody), unserved)
        return np.min([without, *(self.known[action] for action in actions)], axis=0)


def _from_answers(taker: Taker, answers: Candidates) -> tuple[list[Action], list[Move]]:
    """Each answer as actions, by its ends and by its amounts, and the moves to vary them with."""
    space = taker.chunk.rules
    steps = space.limits.grid.step
    pool: list[Action] = []
    for source, after in zip(answers.sources, answers.values, strict=True):
        before = space.limits.origin[source]
        ways = [
            ways_to_say(int(j), space.features[j], steps[j], before[j], after[j])
            for j in np.flatnonzero(changed_cells(after, before))
        ]
        by_ends = tuple(way[0] for way in ways)
        pool += [by_ends, tuple(way[-1] for way in ways)]
        pool += [_with(by_ends, way[-1]) for way in ways]
    return list(dict.fromkeys(pool)), _common_moves(pool)


def _common_moves(pool: list[Action]) -> list[Move]:
    """For the features and kinds most used, moves spread from the smallest to the largest."""
    by_kind: dict[tuple[int, str], list[Move]] = {}
    for move in (move for action in pool for move in action):
        by_kind.setdefault((move.feature, move.kind), []).append(move)
    moves = []
    for used in sorted(by_kind.values(), key=len, reverse=True):
        distinct = sorted(set(used))
        places = np.unique(np.linspace(0, len(distinct) - 1, _MOST_VALUES).round().astype(int))
        moves += [distinct[place] for place in places]
    return moves[:_MOST_MOVES]


def _with(action: Action, move: Move) -> Action:
    return tuple(sorted([move, *(own for own in action if own.feature != move.feature)]))


def _variations(action: Action, moves: list[Move]) -> list[Action]:
    """The action with one move added, altered or dropped."""
    shorter = [action[:i] + action[i + 1 :] for i in range(len(action)) if len(action) > 1]
    return list(dict.fromkeys([*shorter, *(_with(action, move) for move in moves)]))


def _best(objectives: dict[Action, np.ndarray], others: np.ndarray) -> Action:
    """The action that adds most to the others; of equals, the first."""

    def total(action: Action) -> float:
        return np.minimum(objectives[action], others).mean() + _MOVE_PRICE * len(action)

    return min(objectives, key=total)


def _by_use(actions: list[Action], known: dict[Action, np.ndarray]) -> list[Action]:
    """The most taken first, and none that nobody takes."""
    table = np.array([known[action] for action in actions])
    n_rows = np.bincount(table.argmin(0)[np.isfinite(table.min(0))], minlength=len(actions))
    return [actions[place] for place in np.argsort(-n_rows, kind="stable") if n_rows[place]]
