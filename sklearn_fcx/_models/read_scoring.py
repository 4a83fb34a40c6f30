"""Score candidates from a reading of the model, with no frames and no calls."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._core.reading import RawGoals
from .._core.scoring import OpenModel, Scorer, Scores
from .._tables.table import Table
from .goals import Goal
from .readers.read import ReadModel


class ReadingScorer(Scorer):
    """A candidate on the boundary is put to the model itself, wherever its last bits decide."""

    takes_model_rows = False

    def __init__(
        self,
        read: ReadModel,
        goal: Goal,
        asking: Callable[[Table, np.ndarray], Scorer],
        table: Table,
        aims: np.ndarray,
    ) -> None:
        self._read = read
        self._goal = goal
        self._aims = aims
        scorer = asking(table, aims)
        self._asking = scorer.stricter() or scorer

    def score(self, outcomes: np.ndarray, sources: np.ndarray) -> Scores:
        goal = self._goal
        scores = self._read.scores(outcomes)
        verdict = goal.judge(
            scores, goal.implied_labels(scores), self._aims[sources], goal.headroom
        )
        tied = np.flatnonzero(verdict.margin == 0)
        if len(tied):
            tied = tied[~self._read.settles_ties(outcomes[tied])]
        if len(tied):
            verdict.valid[tied] = self._asking.score(outcomes[tied], sources[tied]).valid
        return Scores(verdict.valid, verdict.margin)

    def stricter(self) -> Scorer:
        return self._asking

    def opened(self) -> OpenModel:
        return OpenModel(
            self._read.reading, self._read.cuts, raw_goals([self._read], [self._goal], self._aims)
        )


def raw_goals(reads: list[ReadModel], goals: list[Goal], aims: np.ndarray) -> RawGoals:
    """The goal of each of some models side by side, for rows with these aims."""
    link = reads[0].link
    n_outputs = len(reads[0].reading.bias)
    ends = np.zeros((2, len(aims), len(reads)))
    wanted = np.ones((len(aims), 1), bool)
    if n_outputs > 1:
        wanted = np.ascontiguousarray(aims)
    else:
        for place, (read, goal) in enumerate(zip(reads, goals, strict=True)):
            low, high = goal.last_score_between(aims)
            ends[0, :, place] = np.where(np.isinf(low), low, read.link.raw_of(low))
            ends[1, :, place] = np.where(np.isinf(high), high, read.link.raw_of(high))
    threshold = goals[0].threshold
    return RawGoals(
        low=ends[0],
        high=ends[1],
        wanted=wanted,
        threshold=np.nan if threshold is None else threshold + goals[0].headroom,
        lead=2.0 * goals[0].headroom,
        is_softmax=link.is_softmax,
        caution=np.zeros(len(aims)),
        least_deviation=np.zeros(len(aims)),
    )
