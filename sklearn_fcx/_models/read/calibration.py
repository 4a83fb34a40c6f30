"""`CalibratedClassifierCV` with one inner model, as a rising map of that model's raw score."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.arrays import last_passing
from .source import Link, Unreadable

_LARGEST_RAW = 1e12


class Calibrated:
    """A link from raw scores to probabilities, which calls the user's own fitted calibrator."""

    def __init__(self, inner: Link, calibrated: Any, final: Any) -> None:
        self._inner = inner
        self._calibrator = calibrated.calibrators[0]
        self._on_decision = hasattr(calibrated.estimator, "decision_function")
        # The exponential loss's decision function is half the logit.
        self._decision_scale = 0.5 if getattr(final, "loss", None) == "exponential" else 1.0
        self._known_ends: dict[float, float] = {}
        lowest, highest = self._probability(np.array([-_LARGEST_RAW, _LARGEST_RAW]))
        if lowest >= highest:
            raise Unreadable("its calibrator does not rise with the score")
        # An isotonic map is flat in places, often at exactly a half, whatever the rounding before.
        flats = np.asarray(getattr(self._calibrator, "y_thresholds_", [0.5 + 1e-12]))
        loses_exact_ties = not ((flats > 0.5) & (flats < 0.5 + 1e-9)).any()
        self.link = Link(self.scores, self.raw_of, loses_exact_ties=loses_exact_ties)

    def scores(self, raw: np.ndarray) -> np.ndarray:
        probability = self._probability(raw[:, 0])
        return np.column_stack([1 - probability, probability])

    def raw_of(self, score: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(score, return_inverse=True)
        return np.array([self._end(float(each)) for each in distinct], float)[places]

    def _end(self, probability: float) -> float:
        """The highest raw score that stays under this probability. A call asks for the same few."""
        if probability not in self._known_ends:

            def is_under(raw: np.ndarray) -> np.ndarray:
                return self._probability(raw) < probability

            ends = np.array([-_LARGEST_RAW, _LARGEST_RAW])
            self._known_ends[probability] = last_passing(is_under, ends[:1], ends[1:]).item()
        return self._known_ends[probability]

    def _probability(self, raw: np.ndarray) -> np.ndarray:
        if not len(raw):
            return raw
        on_probability = not self._on_decision
        response = (
            self._inner.scores(raw[:, None])[:, 1] if on_probability else raw * self._decision_scale
        )
        return np.minimum(self._calibrator.predict(response), 1).astype(float)
