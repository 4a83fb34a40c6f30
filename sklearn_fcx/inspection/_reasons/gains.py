"""How much the model's score would rise if a row had other people's values.

Each feature, or group of features, is first given its typical value in the reference. Only if that
helps is it given the value of every reference row, and its *gain* is the mean rise. Where no
feature helps alone, the row is turned into reference rows one feature at a time, and the largest
step counts.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._core.features import changed_cells
from ..._explaining.chunk import Chunk
from ..._explaining.task import Task
from ..._models.read.read import ReadModel

_N_REFERENCE = 100
_CELLS_AT_ONCE = 4_000_000
_LEAST_GAIN = 1e-12  # anything less is rounding error
_LEAST_SHARE = 0.05  # of a row's largest gain
_SPARE_REASONS = 8  # are measured in full, besides as many as are wanted


@dataclass(frozen=True)
class Gain:
    row: int  # in the chunk
    reason: int
    size: float
    typical: np.ndarray  # by feature
    helpful: np.ndarray  # the reason's cells in each reference row that would help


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
        for gains in by_row.values():
            gains.sort(key=lambda gain: -gain.size)
            yield from (gain for gain in gains[:most] if gain.size >= _LEAST_SHARE * gains[0].size)
        if lacking := [row for row in rows if not by_row[row]]:
            yield from _Swaps(task, chunk, np.array(lacking), reference).in_turn(reasons)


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
        is_swapped = np.zeros((len(reasons), len(self._features)), bool)
        for line, among in zip(is_swapped, reasons, strict=True):
            line[among] = True
        values = np.where(is_swapped & (self._origin != typical)[:, None], tried[:, None], np.nan)
        each = np.arange(len(self._rows)).repeat(len(reasons))
        first = self._rises(values.reshape(len(each), -1), each).reshape(-1, len(reasons))
        is_hopeful = (first > _LEAST_GAIN) & ((-first).argsort(1, "stable").argsort(1) < most)

        for reason in np.flatnonzero(is_hopeful.any(0)).tolist():
            hopeful = np.flatnonzero(is_hopeful[:, reason])
            cells, counts = _distinct(self._donors[:, reasons[reason]])
            values = np.full((len(hopeful) * len(cells), len(self._features)), np.nan)
            values[:, reasons[reason]] = np.tile(cells, (len(hopeful), 1))
            rises = self._rises(values, hopeful.repeat(len(cells))).reshape(-1, len(cells))
            sizes = (rises * counts).sum(1) / counts.sum()
            is_real = sizes > _LEAST_GAIN
            j, *others = reasons[reason]
            if self._features[j].is_number and not others:
                ways = typical[j] - self._origin[hopeful, j]
                is_real &= ~_is_a_dent(cells[:, 0], counts, rises, ways)
            for at in np.flatnonzero(is_real).tolist():
                row = int(self._rows[hopeful[at]])
                yield Gain(row, reason, sizes[at], typical, cells[rises[at] > 0])

    def in_turn(self, reasons: list[list[int]]) -> Iterator[Gain]:
        """The one reason whose step adds most, on the way from each row to the reference rows."""
        n_donors = len(self._donors)
        at = np.arange(len(self._rows)).repeat(n_donors)
        values = np.full((len(at), len(self._features)), np.nan)
        so_far = [np.zeros(len(at))]
        for among in reasons:
            values[:, among] = np.tile(self._donors[:, among], (len(self._rows), 1))
            so_far.append(self._rises(values, at))
        steps = np.diff(so_far, axis=0).reshape(len(reasons), -1, n_donors)
        for place, row in enumerate(self._rows.tolist()):
            reason = int(steps[:, place].mean(1).argmax())
            own, among = steps[reason, place], reasons[reason]
            if own.mean() > _LEAST_GAIN:
                typical = np.mean(self._middle(self._donors[own > 0]), axis=0)
                if not changed_cells(typical, self._origin[place])[among].any():
                    typical = self._donors[own.argmax()]
                yield Gain(row, reason, own.mean(), typical, self._donors[own > 0][:, among])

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

    def _rises(self, values: np.ndarray, at: np.ndarray) -> np.ndarray:
        """What the rows `at` would gain by these cells, of which a missing one changes nothing."""
        is_new = changed_cells(values, self._origin[at])
        moves = np.flatnonzero(is_new.any(1))
        values = np.where(is_new[moves], values[moves], self._origin[at[moves]])
        rises = np.zeros(len(at))
        rises[moves] = self._score(values, self._rows[at[moves]]) - self._now[at[moves]]
        return rises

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
            scores[~is_read] = self._model.scores(
                chunk.table.build(values[~is_read], sources[~is_read])
            )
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
