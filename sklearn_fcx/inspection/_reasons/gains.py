"""How much the model's score would rise if a row had other people's values.

Each feature, or group of features, is first given its typical value in the reference. Only if that
helps is it given the value of every reference row, and its *gain* is the mean rise. Where no
feature helps alone, the row is turned into reference rows one feature at a time, and the largest
step counts. Whatever follows from a swapped cell, such as a ratio, moves with it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from ..._core.features import changed_cells
from ..._explaining.chunk import Chunk
from ..._explaining.task import Task
from ..._models.read.read import ReadModel

_N_REFERENCE = 100
_CELLS_AT_ONCE = 4_000_000
_LEAST_GAIN = 1e-12  # anything less is rounding error
_LEAST_SHARE = 0.05  # of a row's largest gain
_MOST_STEPS = 32  # on the way to a reference row; a wide table takes several features in each
_SPARE_REASONS = 8  # are measured in full, besides as many as are wanted


@dataclass(frozen=True)
class Gain:
    row: int  # in the chunk
    reason: int
    size: float
    typical: np.ndarray  # by feature
    helpful: np.ndarray  # the reason's cells in each reference row that would help
    hurting: tuple[int, ...] = ()  # the reason's features whose typical value would help alone


def rows_at_once(task: Task, given: np.ndarray | None) -> int:
    n_features = len(task.table.schema.features)
    n_each = max(_N_REFERENCE if given is None else len(given), n_features)
    return 1 + _CELLS_AT_ONCE // (n_each * n_features)


def largest_gains(
    task: Task, chunk: Chunk, reasons: list[list[int]], given: np.ndarray | None, most: int
) -> Iterator[Gain]:
    """For each row that the model declines. Without a `given` reference, it is the borderline."""
    by_aim: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(chunk.is_declined).tolist():
        by_aim.setdefault(chunk.aims[row].tobytes() if given is None else b"", []).append(row)
    for rows in by_aim.values():
        reference = _borderline(task, chunk, rows[0]) if given is None else given
        swaps = _Swaps(task, chunk, np.array(rows), reference)
        by_row: dict[int, list[Gain]] = {row: [] for row in rows}
        for gain in swaps.one_at_a_time(reasons, most + _SPARE_REASONS):
            by_row[gain.row].append(gain)
        largest = []
        for gains in by_row.values():
            gains.sort(key=lambda gain: -gain.size)
            largest += [gain for gain in gains[:most] if gain.size >= _LEAST_SHARE * gains[0].size]
        if lacking := [row for row in rows if not by_row[row]]:
            largest += _Swaps(task, chunk, np.array(lacking), reference).in_turn(reasons)
        yield from swaps.with_hurting_features(largest, reasons)


def _borderline(task: Task, chunk: Chunk, row: int) -> np.ndarray:
    """The accepted training rows nearest to the cut-off; if there are none, the best of all."""
    task.fitted.require_rows("Finding reasons")
    scores = task.fitted.reference_scores
    values = task.fitted.density.values[: len(scores)]
    aims = chunk.goal.aims_at(chunk.aims, chunk.table, values, np.full(len(scores), row))
    verdict = chunk.goal.judge(scores, chunk.goal.implied_labels(scores), aims, 0.0)
    among = np.flatnonzero(verdict.valid | ~verdict.valid.any())
    distances = verdict.margin[among] * (1 if verdict.valid.any() else -1)
    return values[among[np.argsort(distances, kind="stable")[:_N_REFERENCE]]]


@dataclass(frozen=True)
class _Swap:
    features: list[int]
    cells: np.ndarray  # (n_candidates, len(features)); a missing one changes nothing
    at: np.ndarray  # each candidate's row


class _Swaps:
    """Puts cells of the reference into some rows of a chunk."""

    def __init__(self, task: Task, chunk: Chunk, rows: np.ndarray, reference: np.ndarray) -> None:
        self._model = task.fitted.model
        self._read = task.fitted.read
        self._chunk = chunk
        self._rows = rows
        self._features = features = chunk.table.schema.features
        # A level that training lacks cannot be put into a row, any more than a missing value.
        is_unseen = (reference < 0) & [feature.is_categorical for feature in features]
        self._donors = np.where(is_unseen, np.nan, reference)
        self._origin = chunk.table.origin[rows]
        self._now = self._score(self._origin, rows)

    def one_at_a_time(self, reasons: list[list[int]], most: int) -> Iterator[Gain]:
        middle = self._middle(self._donors)
        typical = middle.mean(0)
        # A median may lie between two whole numbers, of which the further one is tried.
        tried = np.where(self._origin < typical, middle[1], middle[0])
        tried[self._origin == typical] = np.nan
        each = np.arange(len(self._rows))
        first = np.array(self._rises([_Swap(among, tried[:, among], each) for among in reasons])).T
        is_hopeful = (first > _LEAST_GAIN) & ((-first).argsort(1, "stable").argsort(1) < most)

        hopeful = {r: np.flatnonzero(is_hopeful[:, r]) for r in np.flatnonzero(is_hopeful.any(0))}
        donated = {reason: _distinct(self._donors[:, reasons[reason]]) for reason in hopeful}
        swaps = [
            _Swap(reasons[r], np.tile(cells, (len(hopeful[r]), 1)), hopeful[r].repeat(len(cells)))
            for r, (cells, _) in donated.items()
        ]
        for (reason, (cells, counts)), rises in zip(
            donated.items(), self._rises(swaps), strict=True
        ):
            at = hopeful[reason]
            rises = rises.reshape(-1, len(cells))
            sizes = (rises * counts).sum(1) / counts.sum()
            is_real = sizes > _LEAST_GAIN
            j, *others = reasons[reason]
            if self._features[j].is_number and not others:
                is_real &= ~_is_a_dent(cells[:, 0], counts, rises, typical[j] - self._origin[at, j])
            for k in np.flatnonzero(is_real).tolist():
                row = int(self._rows[at[k]])
                yield Gain(row, int(reason), sizes[k], typical, cells[rises[k] > 0])

    def in_turn(self, reasons: list[list[int]]) -> Iterator[Gain]:
        """The one reason whose step adds most, on the way from each row to the reference rows."""
        every = np.arange(len(self._rows))
        for place, reason, own in self._largest_steps(reasons, every, 0, len(reasons)):
            among = reasons[reason]
            if own.mean() > _LEAST_GAIN:
                typical = np.mean(self._middle(self._donors[own > 0]), axis=0)
                if not changed_cells(typical, self._origin[place])[among].any():
                    typical = self._donors[own.argmax()]
                helpful = self._donors[own > 0][:, among]
                yield Gain(int(self._rows[place]), reason, own.mean(), typical, helpful)

    def _largest_steps(
        self, reasons: list[list[int]], places: np.ndarray, start: int, stop: int
    ) -> Iterator[tuple[int, int, np.ndarray]]:
        """For each row, the best of the reasons from `start` to `stop`, with its rise by donor.

        If they are many, a step takes several of them, and the best step is then taken apart.
        """
        edges = np.unique(np.linspace(start, stop, _MOST_STEPS + 1).astype(int)).tolist()
        at = places.repeat(len(self._donors))
        cells = np.tile(self._donors, (len(places), 1))
        so_far = []
        for edge in edges:
            among = [j for features in reasons[:edge] for j in features]
            so_far += self._rises([_Swap(among, cells[:, among], at)])
        steps = np.diff(so_far, axis=0).reshape(len(edges) - 1, len(places), -1)
        best = steps.mean(2).argmax(0)
        for step in np.unique(best).tolist():
            own = np.flatnonzero(best == step)
            if edges[step + 1] - edges[step] > 1:
                yield from self._largest_steps(reasons, places[own], *edges[step : step + 2])
            else:
                yield from ((int(places[k]), edges[step], steps[step, k]) for k in own)

    def with_hurting_features(self, gains: list[Gain], reasons: list[list[int]]) -> Iterator[Gain]:
        """Of a group, not every member need be to blame."""
        groups = [gain for gain in gains if len(reasons[gain.reason]) > 1]
        swaps = []
        for gain in groups:
            among = reasons[gain.reason]
            cells = np.where(
                np.eye(len(among)), self._as_cells(gain.typical, gain.row)[among], np.nan
            )
            swaps.append(_Swap(among, cells, self._rows.searchsorted([gain.row] * len(among))))
        for gain, swap, rises in zip(groups, swaps, self._rises(swaps), strict=True):
            yield replace(
                gain, hurting=tuple(np.array(swap.features)[rises > _LEAST_GAIN].tolist())
            )
        for gain in (gain for gain in gains if len(reasons[gain.reason]) == 1):
            yield replace(gain, hurting=tuple(reasons[gain.reason]))

    def _as_cells(self, typical: np.ndarray, row: int) -> np.ndarray:
        """A median may lie between two whole numbers, of which the further one is tried."""
        further = np.where(
            self._chunk.table.origin[row] < typical, np.ceil(typical), np.floor(typical)
        )
        return np.where([feature.decimals == 0 for feature in self._features], further, typical)

    def _middle(self, donors: np.ndarray) -> np.ndarray:
        """(2, n_features): each number's two middle values, or twice the commonest level."""
        middle = np.full((2, len(self._features)), np.nan)
        for j, feature in enumerate(self._features):
            cells = np.sort(donors[~np.isnan(donors[:, j]), j])
            if len(cells) and feature.is_number:
                middle[:, j] = cells[[(len(cells) - 1) // 2, len(cells) // 2]]
            elif len(cells):
                middle[:, j] = np.bincount(cells.astype(int)).argmax()
        return middle

    def _rises(self, swaps: list[_Swap]) -> list[np.ndarray]:
        """What each candidate of each swap gains.

        The model is asked about many swaps together, as each call of a wide table takes long.
        """
        rises = [np.zeros(len(swap.at)) for swap in swaps]
        ends = np.cumsum([len(swap.at) * len(self._features) for swap in swaps])
        for _, places in groupby(range(len(swaps)), lambda k: ends[k] // _CELLS_AT_ONCE):
            swapped = {k: self._swapped(swaps[k]) for k in places}
            at = np.concatenate([swaps[k].at[moves] for k, (moves, _) in swapped.items()])
            values = np.concatenate([values for _, values in swapped.values()])
            values = self._chunk.rules.with_consequences(values, self._rows[at])
            together = self._score(values, self._rows[at]) - self._now[at]
            for k, (moves, _) in swapped.items():
                rises[k][moves], together = np.split(together, [len(moves)])
        return rises

    def _swapped(self, swap: _Swap) -> tuple[np.ndarray, np.ndarray]:
        """The candidates of a swap that change anything, and their rows."""
        own = self._origin[:, swap.features][swap.at]
        is_new = changed_cells(swap.cells, own)
        moves = np.flatnonzero(is_new.any(1))
        values = self._origin[swap.at[moves]]
        values[:, swap.features] = np.where(is_new, swap.cells, own)[moves]
        return moves, values

    def _score(self, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The target's probability less its cut-off, or what stands for that. More is better."""
        chunk, read = self._chunk, self._read
        goal, profile = chunk.goal, chunk.goal.profile
        scores = np.zeros((len(sources), len(profile.classes) or 1))
        is_read = chunk.is_read[sources]
        if isinstance(read, ReadModel):
            is_read &= read.holds_between(values, values)
            scores[is_read] = read.scores(values[is_read])
        if not is_read.all():
            asked = np.flatnonzero(~is_read) if is_read.any() else slice(None)  # without a copy
            scores[asked] = self._model.scores(chunk.table.build(values[asked], sources[asked]))
        aims = goal.aims_at(chunk.aims, chunk.table, values, sources)
        verdict = goal.judge(scores, goal.implied_labels(scores), aims, 0.0)
        if not profile.classes:
            return verdict.margin * profile.unit
        if profile.output.is_probability:
            return verdict.probability - np.nan_to_num(goal.cutoffs(aims))
        return 1.0 * verdict.valid if profile.output.is_label else verdict.margin


def _is_a_dent(
    numbers: np.ndarray, counts: np.ndarray, rises: np.ndarray, ways: np.ndarray
) -> np.ndarray:
    """Which rows gain by going their way only because of a dent in a curve that runs the other way.

    `rises` is each row's curve over the rising `numbers`. Trees have such dents by chance.
    """
    known = ~np.isnan(numbers)
    counts, rises = counts[known], rises[:, known]
    ranks = np.cumsum(counts) - (counts + counts.sum()) / 2
    trends = rises @ (ranks * counts)
    return (trends * ways < 0) & (rises.min(1) < 0)


def _distinct(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct lines, and how often each occurs."""
    keys = np.nan_to_num(cells, nan=np.inf)
    _, first, counts = np.unique(keys, return_index=True, return_counts=True, axis=0)
    return cells[first], counts
