"""The condition that a plan reaches the goal in at least so many futures.

A *future* is one way that things may turn out: a model, and a story of what follows from the plan.
`robustness=0.9` with 40 retrained models is the count "at least 36 of those 40". A tolerance is the
count "both of these two": the user's model, with the effects weaker and with them stronger.

A candidate goes to the futures only once the user's model accepts it, and only until its count is
settled: until 36 have accepted it, or 5 have refused. Its margin is then the 36th best, as far as
the futures that were asked can tell.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .reading import Cuts, RawGoals, Reading
from .scoring import ModelStructure, Scorer, Scores

OWN_MODEL = 0  # the retrained models come after it
# The stories of a plan. The first gives the row that is returned, and the others test a tolerance.
AS_EXPECTED, WEAKER, STRONGER = range(3)


class Future(NamedTuple):
    model: int
    story: int = AS_EXPECTED


@dataclass(frozen=True)
class Count:
    futures: Sequence[Future]
    needed: np.ndarray  # by row: in how many of them the goal must be reached


@dataclass(frozen=True)
class SideBySide:
    """The readings of the user's model and the retrained ones, as one."""

    reading: Reading
    cuts: Cuts
    leaf_slack: np.ndarray
    first_tree: np.ndarray  # (n_models + 1,)


@dataclass(frozen=True)
class Counting:
    """The counts of a problem.

    With none, it leaves every candidate as the user's model judged it.
    """

    counts: Sequence[Count] = ()
    scorers: Sequence[Scorer] = ()  # by model
    joint: SideBySide | None = None  # None unless all the models are read
    # By row, how far the margin of the counts is under that of the user's model, before any change.
    gap: np.ndarray = field(default_factory=lambda: np.zeros(0))
    # It takes plans, their sources and a story. It gives their rows, and which pass the knock-outs.
    follow: Callable[[np.ndarray, np.ndarray, int], tuple[np.ndarray, np.ndarray]] | None = None

    def judged(
        self, own: Scores, plans: np.ndarray, outcomes: np.ndarray, sources: np.ndarray
    ) -> Scores:
        """The scores of candidates under all counts, from their `own` by the user's model."""
        if not self.counts:
            return own
        valid = own.valid.copy()
        margin = np.where(valid, own.margin, own.margin - self.gap[sources] * (own.margin < 0))
        for count in self.counts:
            at = np.flatnonzero(valid & (count.needed[sources] > 0))
            scores = self.tally(count, plans[at], outcomes[at], sources[at])
            valid[at] = scores.valid
            margin[at] = np.minimum(margin[at], scores.margin)
        return Scores(valid, margin)

    def tally(
        self, count: Count, plans: np.ndarray, outcomes: np.ndarray, sources: np.ndarray
    ) -> Scores:
        """Whether each candidate meets one count, and its margin."""
        n_futures = len(count.futures)
        needed = count.needed[sources]
        n_fatal = n_futures - needed + 1  # so many refusals settle it
        n_accepting = np.zeros(len(sources), int)
        n_asked = np.zeros(len(sources), int)
        margins = np.full((len(sources), n_futures), np.inf)
        for place, (model, story) in enumerate(count.futures):
            at = np.flatnonzero((n_accepting < needed) & (n_asked - n_accepting < n_fatal))
            if not len(at):
                break
            rows, passes = outcomes[at], np.array(True)
            if story != AS_EXPECTED and self.follow is not None:
                rows, passes = self.follow(plans[at], sources[at], story)
            scores = self.scorers[model].score(rows, sources[at])
            n_asked[at] += 1
            n_accepting[at] += scores.valid & passes
            # A regressor's margin goes on rising past the far end of the interval.
            margins[at, place] = np.where(scores.valid & passes, 1, -1) * np.abs(scores.margin)

        # The 5th lowest of 40 is about the lowest of the first 8, or the 2nd lowest of 16.
        rank = np.maximum(-(-n_fatal * n_asked // n_futures), 1)
        margin = np.sort(margins, axis=1)[np.arange(len(sources)), rank - 1]
        return Scores(n_accepting >= needed, margin)

    @property
    def n_other_stories(self) -> int:
        """In how many futures the user's own model is asked again."""
        return sum(model == OWN_MODEL for count in self.counts for model, _ in count.futures)

    @property
    def has_other_models(self) -> bool:
        return len(self.scorers) > 1

    @cached_property
    def structures(self) -> list[ModelStructure]:
        """By model. It is empty unless they stand side by side."""
        structures = [scorer.structure() for scorer in self.scorers if self.joint is not None]
        return [each for each in structures if each is not None]

    @cached_property
    def goals(self) -> RawGoals:
        """Those of all the models that stand side by side."""
        parts = [each.goals for each in self.structures]
        by_model = ("low", "high", "threshold", "lead")
        joined: Any = {
            name: np.hstack([getattr(part, name) for part in parts]) for name in by_model
        }
        needed = np.zeros(len(parts[0].low), np.int64)
        for count in self.counts:
            if count.futures[0].model != OWN_MODEL:
                needed = count.needed.astype(np.int64)
        return parts[0]._replace(needed=needed, **joined)
