"""Score candidates from a reading of the model, with no frames and no calls."""

from __future__ import annotations

import numpy as np

from ..._core.margins import TIE, margins_of, on_raw_scale
from ..._core.reading import RawGoals
from ..._core.scoring import ModelStructure, RawScale, Scorer, Scores
from ..ask.scoring import AskingScorer
from ..goals import Goal
from .read import ReadModel

_LINK_ROUNDINGS = 4
_NEAR_MOVING_CUTOFF = 1e-3  # in logits; far more than rounding can give


class ReadingScorer(Scorer):
    """Scores by the reading, but asks the model wherever its own rounding could decide."""

    takes_model_rows = False

    def __init__(
        self,
        read: ReadModel,
        goal: Goal,
        aims: np.ndarray,
        extent: np.ndarray,
        asking: AskingScorer,
    ) -> None:
        """If the cut-off moves, `aims` must hold each row's lowest."""
        self._read = read
        self._goal = goal
        self._asking = asking
        raw_scale = _raw_scale(read, goal) if goal.moving_cutoff else RawScale()
        cutoffs = np.nan_to_num(goal.cutoffs(aims)) + goal.headroom
        self._model = ModelStructure(
            reading=read.reading,
            cuts=read.cuts,
            goals=_raw_goals(read, goal, aims),
            slack=_slack(read, goal, aims, extent),
            leaf_slack=read.leaf_slack,
            domain=read.domain,
            raw_scale=raw_scale,
            base=on_raw_scale(cutoffs, raw_scale.scale, raw_scale.is_logit),
        )

    def score(self, outcomes: np.ndarray, sources: np.ndarray) -> Scores:
        goal = self._goal
        raw = self._model.raw_of(outcomes)
        scores = self._read.link.scores(raw)
        labels = goal.implied_labels(scores)
        verdict = goal.judge(scores, labels, self._asking.aims_at(outcomes, sources), goal.headroom)
        raw_margin = margins_of(raw, self._model.goals, sources.astype(np.int64))
        in_doubt = (np.abs(raw_margin) <= self._model.slack[sources]) | (verdict.margin == 0)
        if goal.moving_cutoff:
            in_doubt |= np.abs(verdict.margin) <= _NEAR_MOVING_CUTOFF
        if in_doubt.any():
            in_doubt[in_doubt] = ~self._read.settles_ties(outcomes[in_doubt])
        is_outside = ~self._read.holds_between(outcomes, outcomes)  # a derived number can be
        asked = np.flatnonzero(in_doubt | is_outside)
        if len(asked):
            real = self._asking.score(outcomes[asked], sources[asked])
            verdict.valid[asked] = real.valid
            verdict.margin[is_outside] = real.margin[is_outside[asked]]
        return Scores(verdict.valid, verdict.margin)

    def structure(self) -> ModelStructure:
        return self._model


def _raw_scale(read: ReadModel, goal: Goal) -> RawScale:
    """Find whether raw scores rise in step with the probability, or with its logit."""
    offset = goal.headroom - 2 * TIE - 2 * _LINK_ROUNDINGS * read.rounding
    if len(read.reading.bias) > 1:
        return RawScale(offset, 1.0, read.link.is_softmax)
    probabilities = np.array([0.01, 0.2, 0.5, 0.7, 0.99])
    raw = read.link.raw_of(probabilities)
    for is_logit in (True, False):
        slopes = np.diff(raw) / np.diff(on_raw_scale(probabilities, 1.0, is_logit))
        if np.allclose(slopes, slopes[0], 1e-9, 0):
            return RawScale(offset, slopes.min(), is_logit)
    return RawScale()


def _slack(read: ReadModel, goal: Goal, aims: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """For each row, the most that rounding can add to a raw margin: in the sum, and after it."""
    error = read.error(*extent)
    tie = 0.0 if read.link.loses_exact_ties and not read.has_cutoff else 2 * TIE
    if len(read.reading.bias) > 1:
        to_spare = 1 - np.nan_to_num(goal.cutoffs(aims)) - goal.headroom
        steepness = 1 / np.maximum(to_spare, read.rounding) if read.link.is_softmax else 1.0
        return 2 * error + tie + _LINK_ROUNDINGS * read.rounding * steepness
    for end, outwards in zip(goal.last_score_between(aims), (-1, 1), strict=True):
        at = np.flatnonzero(np.isfinite(end))
        size = 1.0 if goal.profile.output.is_probability else np.abs(end[at])
        further = end[at] + outwards * (tie + _LINK_ROUNDINGS * read.rounding * size)
        with np.errstate(invalid="ignore"):
            gap = np.abs(read.link.raw_of(further) - read.link.raw_of(end[at]))
        error[at] += np.nan_to_num(gap, posinf=np.inf)
    return error


def _raw_goals(read: ReadModel, goal: Goal, aims: np.ndarray) -> RawGoals:
    """State the goal in terms of the model's raw scores, for rows with these aims."""
    low = high = np.zeros(len(aims))
    wanted = np.ones((len(aims), 1), bool)
    if len(read.reading.bias) > 1:
        wanted = np.ascontiguousarray(aims[:, :-1] > 0)
    else:
        ends = goal.last_score_between(aims)
        low, high = (np.where(np.isinf(end), end, read.link.raw_of(end)) for end in ends)
    return RawGoals(
        low=low.reshape(-1, 1),
        high=high.reshape(-1, 1),
        wanted=wanted,
        threshold=(goal.cutoffs(aims) + goal.headroom).reshape(-1, 1),
        lead=np.array([2.0 * goal.headroom]),
        is_softmax=read.link.is_softmax,
        needed=np.zeros(len(aims), np.int64),
    )
