"""Make what scores a chunk's candidates: by the user's model, and in the other futures."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from .._core.counting import OWN_MODEL, STRONGER, WEAKER, Count, Counting, Future
from .._core.margins import TIE
from .._core.scoring import Scorer, Scores
from .._models.ask.asking import Model
from .._models.ask.scoring import AskingScorer
from .._models.goals import Goal
from .._models.read.read import ReadModel
from .._models.read.scoring import ReadingScorer
from .._models.retrained.models import joined
from .chunk import Chunk
from .request import FittedState


class Scorers:
    """They use the readings if `reads`, and otherwise ask the models."""

    def __init__(
        self, fitted: FittedState, chunk: Chunk, reads: bool, asks_predict: bool = False
    ) -> None:
        self._fitted = fitted
        self._chunk = chunk
        self._reads = reads
        read = fitted.read if reads and isinstance(fitted.read, ReadModel) else None
        self.own = self._scorer(fitted.model, read, chunk.goal, asks_predict)

    def counting(self, needed: np.ndarray | None = None) -> Counting:
        """The count of any tolerance, and that of `needed` retrained models, which is by row."""
        counting = self._of_tolerance
        retrained = self._fitted.retrained
        if retrained is None or needed is None or not needed.any():
            return counting
        count = Count([Future(m) for m in range(1, len(retrained.models) + 1)], needed.copy())
        counting = replace(
            counting,
            counts=[*counting.counts, count],
            scorers=[self.own, *self._of_retrained],
            joint=retrained.joint if self._reads else None,
        )
        chunk = self._chunk
        at = np.flatnonzero((needed > 0) & (chunk.is_read | (not self._reads)))
        as_it_is = counting.tally(count, chunk.rules.limits.origin[at], chunk.table.origin[at], at)
        gap = np.zeros(len(needed))
        gap[at] = np.nan_to_num(chunk.margin[at] - as_it_is.margin, posinf=0).clip(min=0)
        return replace(counting, gap=gap)

    @cached_property
    def _of_tolerance(self) -> Counting:
        chunk, read = self._chunk, self._fitted.read
        if not chunk.has_tolerance:
            return Counting()
        futures = [Future(OWN_MODEL, WEAKER), Future(OWN_MODEL, STRONGER)]
        return Counting(
            counts=[Count(futures, np.full(len(chunk.table), len(futures)))],
            scorers=[self.own],
            joint=joined([read]) if self._reads and isinstance(read, ReadModel) else None,
            gap=np.zeros(len(chunk.table)),
            follow=chunk.rules.outcomes_in,
        )

    @cached_property
    def _of_retrained(self) -> list[Scorer]:
        retrained = self._fitted.retrained
        assert retrained is not None
        reads = (
            retrained.reads if self._reads and retrained.reads else [None] * len(retrained.models)
        )
        goal = self._chunk.goal
        return [
            self._scorer(model, read, goal.for_model(model), asks_predict=False)
            for model, read in zip(retrained.models, reads, strict=True)
        ]

    def _scorer(
        self, model: Model, read: ReadModel | None, goal: Goal, asks_predict: bool
    ) -> Scorer:
        chunk = self._chunk
        asks_predict |= read is not None or model.profile.ask_predict
        asking = AskingScorer(model, goal, chunk.table, chunk.aims, asks_predict)
        if read is None:
            return asking
        aims = chunk.aims.copy()
        if goal.moving_cutoff:
            aims[:, -1] = np.fmax(np.fmin(chunk.rules.lowered.lowest_cutoff, aims[:, -1]), TIE)
        return ReadingScorer(read, goal, aims, chunk.rules.lowered.extent, asking)


class AnyRow:
    """Scores plans outside a search, each by the reading if that holds for its row."""

    def __init__(self, fitted: FittedState, chunk: Chunk, robustness: float | None) -> None:
        self._is_read = chunk.is_read
        needed = np.full(len(chunk.table), chunk.fewest_accepting(robustness))
        self._ways = {}
        for reads in np.unique(chunk.is_read).tolist():
            scorers = Scorers(fitted, chunk, reads)
            self._ways[reads] = scorers.own, scorers.counting(needed)

    def score(
        self, plans: np.ndarray, outcomes: np.ndarray, sources: np.ndarray, wanted: np.ndarray
    ) -> Scores:
        """Those that are not `wanted` count as invalid."""
        valid = np.zeros(len(sources), bool)
        margin = np.full(len(sources), -np.inf)
        for reads, (scorer, counting) in self._ways.items():
            at = np.flatnonzero(wanted & (self._is_read[sources] == reads))
            if len(at):
                own = scorer.score(outcomes[at], sources[at])
                scores = counting.judged(own, plans[at], outcomes[at], sources[at])
                valid[at] = scores.valid
                margin[at] = scores.margin
        return Scores(valid, margin)
