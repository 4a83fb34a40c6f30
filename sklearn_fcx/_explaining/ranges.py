"""Ranges for the numbers of an answer, within which a person may choose all of them at once.

First each number is moved alone, outwards from the answer, until a value fails. Together those
ranges form a box, whose corners may fail. So points all over the box are tried, the box is cut
back until it holds none of the failures, and that is repeated until a whole trial passes.

A small box is tried in full. Of a larger one, the trial takes a lattice and some random points.
Where the model is read as trees, the lattice has a point between every two thresholds.

All positions here are grid steps from the answer, so the answer itself is 0.
"""

from __future__ import annotations

import numpy as np

from .._core.arrays import Candidates, rank_within
from .._core.counting import AS_EXPECTED
from .chunk import Chunk

_FIRST_TRIES = 200  # of one number, each way
_FINER_TRIES = 32
_FINER_ROUNDS = 4
_LATTICE_POINTS = 2000
_RANDOM_POINTS = 1000
_MOST_TRIALS = 12  # a box that still fails then shrinks to the answer alone
_ANSWERS_AT_ONCE = 40


def working_ranges(
    chunk: Chunk, answers: Candidates, at: np.ndarray, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(2, n): the lowest and highest value of the choice `features[i]` in the answer `at[i]`.

    Also, in the same shape, whether the person may be declined beyond that end.
    """
    boxes = [_Box(chunk, answers[[i]], features[at == i]) for i in np.unique(at)]
    is_risky = [np.zeros((2, 0), bool)]
    for start in range(0, len(boxes), _ANSWERS_AT_ONCE):
        some = boxes[start : start + _ANSWERS_AT_ONCE]
        judge = _Judge(chunk, some)
        is_declined = judge.declines(_stretch(judge, some))
        stretched = [box.ends.copy() for box in some]
        _shrink(judge, some)
        for box, ends, declined in zip(some, stretched, is_declined, strict=True):
            is_risky.append(declined | (box.ends != ends))
    ends = np.hstack([np.zeros((2, 0)), *(box.values_at_ends() for box in boxes)])
    return ends, np.hstack(is_risky)


class _Box:
    """One answer, and for each of its numbers the `ends` of a range: (2, n_numbers)."""

    def __init__(self, chunk: Chunk, answer: Candidates, features: np.ndarray) -> None:
        self.answer = answer
        self.ends = np.zeros((2, len(features)))
        self._features = features
        limits = chunk.rules.limits
        self._grid = grid = limits.grid
        self._start = grid.index(answer.values[0, features], features)
        bounds = np.array([limits.low, limits.high])[:, answer.sources[0], features]
        self.widest = grid.index(bounds, features) - self._start
        self._past_cuts = []  # by number: the first position above each threshold
        for j, start in zip(features, self._start, strict=True):
            above = np.nextafter(chunk.thresholds(answer.sources[0], j), np.inf)
            self._past_cuts.append(grid.index(grid.at_least(above, j), j) - start)

    def candidates(self, points: np.ndarray) -> Candidates:
        candidates = self.answer[np.zeros(len(points), int)]
        cells = self._grid.value(self._start + points, self._features)
        candidates.values[:, self._features] = cells
        return candidates

    def values_at_ends(self) -> np.ndarray:
        return self._grid.value(self._start + self.ends, self._features)

    def trial(self, rng: np.random.Generator) -> np.ndarray:
        """The points to try: (n_points, n_numbers)."""
        self._axes = self._lattice()
        points = np.stack(np.meshgrid(*self._axes), -1).reshape(-1, len(self._axes))
        low, high = self.ends
        if len(points) == np.prod(high - low + 1):
            return points
        anywhere = low + np.floor(rng.random((_RANDOM_POINTS, len(low))) * (high - low + 1))
        # Failures gather at the ends, so half of the cells are put there.
        at_an_end = np.where(rng.random(anywhere.shape) < 0.5, low, high)
        return np.vstack([points, np.where(rng.random(anywhere.shape) < 0.5, anywhere, at_an_end)])

    def _lattice(self) -> list[np.ndarray]:
        """The positions to try on each axis. A box with too many thresholds is shrunk first."""
        axes = [
            np.unique([low, 0, high, *past[(past > low) & (past < high)]])
            for low, high, past in zip(*self.ends, self._past_cuts, strict=True)
        ]
        while np.prod(list(map(len, axes)), dtype=float) > _LATTICE_POINTS:
            k = int(np.argmax(list(map(len, axes))))
            has_more_above = (axes[k] > 0).sum() > (axes[k] < 0).sum()
            axes[k] = axes[k][:-1] if has_more_above else axes[k][1:]
        self.ends = np.array([axis[[0, -1]] for axis in axes]).T

        # What is left of the allowance goes into even positions, short axes first.
        order = np.argsort(self.ends[1] - self.ends[0], kind="stable")
        for n_done, k in enumerate(order):
            spare = _LATTICE_POINTS / np.prod(list(map(len, axes)), dtype=float)
            n_even = int(len(axes[k]) * spare ** (1 / (len(axes) - n_done)))
            even = np.linspace(axes[k][0], axes[k][-1], n_even)
            axes[k] = np.union1d(axes[k], np.rint(even))
        return axes

    def cut_off(self, failures: np.ndarray) -> None:
        """Shrink the box until none of these points of the last trial is in it."""
        extent = np.where(failures < 0, self.ends[0], self.ends[1])
        shares = failures / np.where(extent == 0, 1, extent)
        while len(failures):
            # The innermost failure goes first, on the axis where that loses the smallest share.
            first = shares.max(1).argmin()
            k = shares[first].argmax()
            position = failures[first, k]
            axis = self._axes[k]
            if position == 0:  # the answer itself, which only an erratic model can refuse
                self.ends[:] = 0
                return
            if position > 0:
                self.ends[1, k] = axis[axis < position].max()
            else:
                self.ends[0, k] = axis[axis > position].min()
            inside = ((failures >= self.ends[0]) & (failures <= self.ends[1])).all(1)
            failures = failures[inside]
            shares = shares[inside]


class _Judge:
    """Asks the rules, the model and any retrained models about points of several boxes at once."""

    def __init__(self, chunk: Chunk, boxes: list[_Box]) -> None:
        self._chunk = chunk
        self._boxes = boxes
        self._least_survival = np.full(len(boxes), chunk.min_survival)
        if chunk.robustness is not None:
            answers = Candidates.join([box.answer for box in boxes])
            own = chunk.judge(answers.values, answers.sources).survival
            # An answer that falls short of the share must at least get no worse.
            self._least_survival = np.minimum(own, chunk.robustness).clip(min=chunk.min_survival)

    def works(self, points: list[np.ndarray]) -> list[np.ndarray]:
        """For each box, which of its points work."""
        chunk = self._chunk
        sizes = list(map(len, points))
        tried = Candidates.join(list(map(_Box.candidates, self._boxes, points)))
        # The model is shown no row that breaks a rule, as it may refuse such a row.
        works = chunk.rules.complete(tried.values, tried.sources)[1]
        judgement = chunk.judge(tried.values[works], tried.sources[works])
        works[works] = judgement.works(self._least_survival.repeat(sizes)[works])
        return np.split(works, np.cumsum(sizes)[:-1])

    def declines(self, failing: list[np.ndarray]) -> list[np.ndarray]:
        """For each box, which of its `failing` ends the decision refuses, and not just a limit."""
        rules = self._chunk.rules
        verdicts = []
        for box, fails in zip(self._boxes, failing, strict=True):
            is_declined = (box.widest[0] <= fails) & (fails <= box.widest[1])
            if is_declined.any():
                points = np.vstack([np.diag(fails[0]), np.diag(fails[1])])
                tried = box.candidates(points[is_declined.ravel()])
                is_allowed = rules.complete(tried.values, tried.sources)[1]
                passes_knock_outs = rules.outcomes_in(tried.values, tried.sources, AS_EXPECTED)[1]
                is_declined[is_declined] = is_allowed | ~passes_knock_outs
            verdicts.append(is_declined)
        return verdicts


def _stretch(judge: _Judge, boxes: list[_Box]) -> list[np.ndarray]:
    """Move each end of each box outwards, up to the first value that fails. Returns those."""
    # For each end, the nearest position that fails or is beyond the limits.
    failing = [box.widest + np.array([[-1], [1]]) for box in boxes]
    for n_tries in (_FIRST_TRIES, *[_FINER_TRIES] * _FINER_ROUNDS):
        tries = [
            _points_between(box.ends, fails, n_tries)
            for box, fails in zip(boxes, failing, strict=True)
        ]
        if not any(map(len, tries)):
            break
        for box, fails, points, works in zip(
            boxes, failing, tries, judge.works(tries), strict=True
        ):
            failed = np.vstack([fails, points[~works]])
            fails[0] = np.where(failed < 0, failed, -np.inf).max(0)
            fails[1] = np.where(failed > 0, failed, np.inf).min(0)
            is_before_failure = (points > fails[0]) & (points < fails[1])
            passed = np.vstack([box.ends, points * is_before_failure])
            box.ends = np.array([passed.min(0), passed.max(0)])
    return failing


def _points_between(ends: np.ndarray, fails: np.ndarray, n_tries: int) -> np.ndarray:
    """Points that move one number to between its end and its failure, denser near the end."""
    n_numbers = ends.shape[1]
    n_between = np.maximum(np.abs(fails - ends).ravel() - 1, 0)
    counts = np.minimum(n_between, n_tries).astype(int)
    at = np.repeat(np.arange(ends.size), counts)
    turn = rank_within(at) + 1
    skipped = np.floor((n_between - counts)[at] * (turn / counts[at]) ** 2)
    outwards = np.where(at < n_numbers, -1, 1)
    points = np.zeros((len(at), n_numbers))
    points[np.arange(len(at)), at % n_numbers] = ends.ravel()[at] + outwards * (turn + skipped)
    return points


def _shrink(judge: _Judge, boxes: list[_Box]) -> None:
    """Cut each box back until a whole trial of it passes."""
    is_open = [True] * len(boxes)
    for turn in range(_MOST_TRIALS):
        # Each box draws its own numbers, so that its range does not depend on the batch.
        trials = [
            box.trial(np.random.default_rng(turn)) if needs_trial else box.ends[:0]
            for box, needs_trial in zip(boxes, is_open, strict=True)
        ]
        results = judge.works(trials)
        is_open = [not works.all() for works in results]
        if not any(is_open):
            return
        for box, points, works in zip(boxes, trials, results, strict=True):
            box.cut_off(points[~works])
    for box, has_failed in zip(boxes, is_open, strict=True):
        box.ends *= not has_failed
