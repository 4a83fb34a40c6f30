"""A best-first search over one row's moves.

Each step takes a waiting point and scans all its single changes. A change that reaches the goal
more cheaply than the best so far becomes the best. The other promising ones wait their turn, which
goes to the lowest `objective + rate * shortfall`. No single rate suits every row, so the search
cycles through several. It also starts from a leap: the moves that would be best if gains added up.
A row with no answer may have climbed the wrong peak, so it starts afresh from scattered points.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.compiled import compiled, helper
from ..._core.program import NO_CONDITION, VALUE, Program, start_row
from ..._core.reading import RawGoals, Reading
from .conditions import Conditions, broken_at, is_admitted, mend
from .scan import Scan, make_scan, scan_point

N_KEPT = 4  # the last few best points, and then the nearest miss
_RATES = np.array([1.0, 0.5, 2.0, 0.25, 1.0, 0.1, 4.0, 0.7])  # of the best's cost per margin
_CHILDREN = 24  # of a scan that may wait
_CHILDREN_A_FEATURE = 3
_N_LEAPS = 3
_LEAP_BISECTIONS = 14
_IMPROVEMENT = 1e-9
_REAL_GAIN = 0.002  # of the bound; less does not renew the patience
_TURNS_A_SCAN = 20  # a turn may end without a scan, at a point that is old or breaks a rule
_SCANS_A_START = 15  # while there is no answer; a climb has reached its peak by then
_NO_BOUND = 1e6  # stands in for the best's cost, until there is one
_RATE_STEP = 4.0  # between the rates at which one feature's children are chosen
_HASH_FACTOR = 6364136223846793005  # any large odd number would do
_STAYS = -1
# The places in `Search.figures`. A compiled function can change an array, but not a field.
_BOUND, _MISS_MARGIN, _MISS_OBJECTIVE = range(3)


class Effort(NamedTuple):
    patience: int  # scans without a gain, for each pair of changes in the best
    patience_if_lost: int
    most_scans: int


class Search(NamedTuple):
    """The state of one row's search. A waiting point is a scanned one with one further move."""

    own: np.ndarray
    scanned: np.ndarray  # (most_scans + 1, n_features)
    keys: np.ndarray  # a hash of each
    parent: np.ndarray  # by waiting point, like the next four
    feature: np.ndarray
    move: np.ndarray
    objective: np.ndarray  # infinite once it has had its turn
    shortfall: np.ndarray
    kept: np.ndarray  # (N_KEPT + 1, n_features), the best first
    figures: np.ndarray  # the bound, and the nearest miss's margin and objective


@compiled
def search_rows(
    reading: Reading,
    goals: RawGoals,
    program: Program,
    differs: np.ndarray,
    positions: np.ndarray,
    bounds: np.ndarray,
    start: np.ndarray,
    own: np.ndarray,
    known: np.ndarray,
    value: np.ndarray,
    price: np.ndarray,
    effort: Effort,
    lines: np.ndarray,
) -> np.ndarray:
    """(n_lines, N_KEPT + 1, n_features) moves. `known` holds those of the best answer so far.

    Only `lines`, which are places in `positions`, are searched, so that threads can share them.
    """
    n_features = own.shape[1]
    kept = np.empty((len(lines), N_KEPT + 1, n_features), np.int64)
    values = np.zeros(len(program.nodes), VALUE)
    room = (effort.most_scans + 2) * (_CHILDREN + 2)
    for place in range(len(lines)):
        line = lines[place]
        offset = start[line * n_features]
        stop = start[(line + 1) * n_features]
        own_starts = start[line * n_features : (line + 1) * n_features + 1].copy()
        own_moves = own[line].copy()
        known_moves = known[line].copy()
        for j in range(n_features):
            own_starts[j] -= offset
            own_moves[j] -= offset
            known_moves[j] -= offset
        own_starts[n_features] -= offset
        scan = make_scan(own_starts, value[offset:stop], price[offset:stop], len(reading.bias))
        search = Search(
            own_moves,
            np.empty((effort.most_scans + 1, n_features), np.int64),
            np.empty(effort.most_scans + 1, np.int64),
            np.empty(room, np.int64),
            np.empty(room, np.int64),
            np.empty(room, np.int64),
            np.empty(room),
            np.empty(room),
            kept[place],
            np.empty(3),
        )
        search.figures[_BOUND] = bounds[line]
        conditions = Conditions(program, positions[line], values, differs[offset:stop])
        start_row(program, positions[line], values)
        _search_row(search, scan, reading, goals, conditions, known_moves, effort)
        for rank in range(N_KEPT + 1):
            for j in range(n_features):
                kept[place, rank, j] += offset
    return kept


@helper
def _search_row(
    search: Search,
    scan: Scan,
    reading: Reading,
    goals: RawGoals,
    conditions: Conditions,
    known: np.ndarray,
    effort: Effort,
) -> None:
    """Scan the row itself, a few leaps, the known answer, and then waiting points in turn."""
    figures = search.figures
    for rank in range(N_KEPT + 1):
        _copy(search.own, search.kept[rank])
    figures[_MISS_MARGIN] = -np.inf
    n_scanned = 0
    n_waiting = 0
    last_gain = 0
    last_start = 0
    has_many_peaks = len(reading.roots) > 0  # trees do, and a linear model does not
    row_shortfall = 0.0
    for turn in range(_TURNS_A_SCAN * effort.most_scans):
        point = search.scanned[n_scanned]
        bound = figures[_BOUND]
        if turn == 0:
            _copy(search.own, point)
        elif turn <= _N_LEAPS:
            if not n_scanned or not _leap(scan, search.scanned[n_scanned - 1], point):
                continue
        elif turn == _N_LEAPS + 1:
            _copy(known, point)
        else:
            rate = _RATES[turn % len(_RATES)] * min(bound, _NO_BOUND) / row_shortfall
            has_next = _take_waiting(search, n_waiting, rate, point)
            is_at_peak = not has_next or n_scanned - last_start >= _SCANS_A_START
            if is_at_peak and bound == np.inf and has_many_peaks:
                _scatter(scan, search.own, turn, point)
                last_start = n_scanned
                n_waiting = 0
            elif not has_next:
                break
        # The row itself is scanned even if it fails a knock-out, as all else starts from there.
        if turn and not mend(conditions, scan, point, search.own):
            continue
        if not is_admitted(conditions, point, search.own):
            continue
        if _is_old(search, n_scanned):
            continue

        objective = _objective(scan, point)
        margin = scan_point(scan, reading, goals, conditions.row, point, bound - objective)
        if turn == 0:
            row_shortfall = max(-margin, _IMPROVEMENT)
        _note(search, point, objective, margin)
        _take_valid_changes(search, scan, conditions, point, objective)
        rate = min(figures[_BOUND], _NO_BOUND) / row_shortfall
        n_waiting = _add_waiting(search, scan, n_scanned, objective, margin, rate, n_waiting)
        n_scanned += 1

        if figures[_BOUND] < bound * (1 - _REAL_GAIN):
            last_gain = n_scanned
        patience = _patience(search, known, effort)
        if n_scanned == effort.most_scans or n_scanned - last_gain > patience:
            break


@helper(inline=True)
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@helper(inline=True)
def _objective(scan: Scan, point: np.ndarray) -> float:
    objective = 0.0
    for move in point:
        objective += scan.price[move]
    return objective


@helper
def _patience(search: Search, known: np.ndarray, effort: Effort) -> int:
    """How many scans may pass with no gain. It grows with the changes in the best answer."""
    if search.figures[_BOUND] == np.inf:
        return effort.patience_if_lost
    n_best = 0
    n_known = 0
    for j in range(len(known)):
        n_best += search.kept[0, j] != search.own[j]
        n_known += known[j] != search.own[j]
    n_changes = n_best or n_known
    return effort.patience * (1 + n_changes * (n_changes + 1) // 2)


@helper(inline=True)
def _hashed(key: int, number: int) -> int:
    """Mix one more number into the hash `key`."""
    key = (key + number + 1) * _HASH_FACTOR
    return key ^ (key >> 29)


@helper
def _is_old(search: Search, at: int) -> bool:
    """Whether the point in line `at` has been scanned before. It also notes the point's hash."""
    key = 0
    for move in search.scanned[at]:
        key = _hashed(key, move)
    search.keys[at] = key
    is_old = False
    for earlier in range(at):
        is_old |= search.keys[earlier] == key
    return is_old


@helper
def _note(search: Search, point: np.ndarray, objective: float, margin: float) -> None:
    """Keep a point that obeys the conditions, if it is the best or the nearest miss."""
    figures = search.figures
    if margin >= 0 and 0 < objective < figures[_BOUND] - _IMPROVEMENT:
        figures[_BOUND] = objective
        for rank in range(N_KEPT - 1, 0, -1):
            _copy(search.kept[rank - 1], search.kept[rank])
        _copy(point, search.kept[0])
    elif margin < 0 and (
        margin > figures[_MISS_MARGIN]
        or (margin == figures[_MISS_MARGIN] and objective < figures[_MISS_OBJECTIVE])
    ):
        figures[_MISS_MARGIN] = margin
        figures[_MISS_OBJECTIVE] = objective
        _copy(point, search.kept[N_KEPT])


@helper
def _take_valid_changes(
    search: Search, scan: Scan, conditions: Conditions, point: np.ndarray, objective: float
) -> None:
    for j in range(len(point)):
        now = point[j]
        rest = objective - scan.price[now]
        # Going outwards from the row's own value meets the cheapest of a number's moves first.
        middle = min(max(search.own[j], scan.first[j]), scan.stop[j])
        for step in range(scan.stop[j] - scan.first[j]):
            move = middle + step if middle + step < scan.stop[j] else scan.stop[j] - 1 - step
            if (
                scan.margin[move] >= 0
                and rest + scan.price[move] < search.figures[_BOUND] - _IMPROVEMENT
            ):
                point[j] = move
                obeys = broken_at(conditions, scan, point) == NO_CONDITION
                if obeys and is_admitted(conditions, point, search.own):
                    _note(search, point, rest + scan.price[move], scan.margin[move])
        point[j] = now


@helper
def _add_waiting(
    search: Search,
    scan: Scan,
    parent: int,
    objective: float,
    margin: float,
    rate: float,
    n_waiting: int,
) -> int:
    """Queue, for each feature, its best move at a few rates, and the undoing of its change."""
    point = search.scanned[parent]
    first_child = n_waiting
    for j in range(len(point)):
        rest = objective - scan.price[point[j]]
        previous = point[j]
        # The first kind counts only the price, and so undoes the change if there is one.
        for kind in range(_CHILDREN_A_FEATURE + 1):
            own_rate = 0.0 if kind == 0 else rate * _RATE_STEP ** (kind - 2)
            best = _best_move(scan, j, point[j], margin, own_rate, search.figures[_BOUND] - rest)
            if kind == 0 and np.isnan(scan.value[search.own[j]]):
                best = search.own[j]  # not scanned, so its margin is only a guess
                scan.margin[best] = min(margin, 0) - scan.price[point[j]] / rate
            if best in (_STAYS, previous, point[j]):
                continue
            previous = best
            child_objective = rest + scan.price[best]
            shortfall = -scan.margin[best]
            slot = n_waiting
            if n_waiting - first_child < _CHILDREN:
                n_waiting += 1
            else:
                slot = _worst(search, first_child, n_waiting, rate)
                if _rank(search, slot, rate) <= child_objective + rate * max(shortfall, 0):
                    continue
            search.parent[slot] = parent
            search.feature[slot] = j
            search.move[slot] = best
            search.objective[slot] = child_objective
            search.shortfall[slot] = max(shortfall, 0)
    return n_waiting


@helper(inline=True)
def _best_move(scan: Scan, j: int, now: int, margin: float, rate: float, room: float) -> int:
    """The move of feature `j` with the lowest `price + rate * shortfall`, or _STAYS.

    Only moves within `room` count, and only if they cost less or gain more than the move `now`.
    """
    best = _STAYS
    lowest = np.inf
    for move in range(scan.first[j], scan.stop[j]):
        price = scan.price[move]
        is_worth_it = price < scan.price[now] or scan.margin[move] > margin + _IMPROVEMENT
        rank = price + rate * max(-scan.margin[move], 0)
        if is_worth_it and price <= room + _IMPROVEMENT and rank < lowest:
            best = move
            lowest = rank
    return best


@helper(inline=True)
def _rank(search: Search, at: int, rate: float) -> float:
    return search.objective[at] + rate * search.shortfall[at]


@helper(inline=True)
def _worst(search: Search, first: int, stop: int, rate: float) -> int:
    worst = first
    for at in range(first, stop):
        if _rank(search, at, rate) > _rank(search, worst, rate):
            worst = at
    return worst


@helper
def _take_waiting(search: Search, n_waiting: int, rate: float, point: np.ndarray) -> bool:
    """Write the waiting point whose turn it is into `point`, if there is any."""
    best = _STAYS
    lowest = np.inf
    for at in range(n_waiting):
        rank = _rank(search, at, rate)
        if rank < lowest and search.objective[at] <= search.figures[_BOUND] + _IMPROVEMENT:
            best = at
            lowest = rank
    if best == _STAYS:
        return False
    _copy(search.scanned[search.parent[best]], point)
    point[search.feature[best]] = search.move[best]
    search.objective[best] = np.inf
    return True


@helper
def _scatter(scan: Scan, own: np.ndarray, seed: int, point: np.ndarray) -> None:
    """Give each feature an arbitrary move that is allowed, the same in every batch."""
    key = seed
    for j in range(len(point)):
        key = _hashed(key, j)
        move = scan.start[j] + key % (scan.start[j + 1] - scan.start[j])
        point[j] = move if scan.price[move] < np.inf else own[j]


@helper
def _leap(scan: Scan, last: np.ndarray, point: np.ndarray) -> bool:
    """Write into `point` the cheapest moves whose gains, by the last scan, add up to the goal."""
    margin = scan.margin[-1]
    low = 1e-4
    high = 1e8
    for _ in range(_LEAP_BISECTIONS):
        rate = np.sqrt(low * high)
        if margin + _choose_at_rate(scan, last, point, margin, rate) >= 0:
            high = rate
        else:
            low = rate
    return _choose_at_rate(scan, last, point, margin, high) != 0


@helper
def _choose_at_rate(
    scan: Scan, last: np.ndarray, point: np.ndarray, margin: float, rate: float
) -> float:
    """Give each feature the move with the lowest `price - rate * gain`. Returns the total gain."""
    total = 0.0
    for j in range(len(point)):
        point[j] = last[j]
        lowest = scan.price[last[j]]
        chosen_gain = 0.0
        for move in range(scan.first[j], scan.stop[j]):
            gain = scan.margin[move] - margin
            if scan.price[move] - rate * gain < lowest:
                lowest = scan.price[move] - rate * gain
                point[j] = move
                chosen_gain = gain
        total += chosen_gain
    return total
