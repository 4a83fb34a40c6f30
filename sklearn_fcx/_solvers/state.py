"""The state of one search, for all its rows together.

Every candidate passes through `SearchState`: it is repaired, dropped unless it is new and cheaper
than its row's best answer, and queued. `ask` then scores the whole queue at once, because one call
to a Pipeline costs as much as thousands of rows. Only `SearchState` writes to the state; the moves
of a search read it and offer candidates.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.arrays import Candidates, best_within, fingerprints, first_within, rank_within
from .._core.scoring import Scores
from .options import DiffersFrom
from .problem import Answers, Problem, less_shortfall

# LOF costs more than the model, so it sees a row's valid candidates in batches, cheapest first.
_LOF_BATCHES = (1, 8, 32, 128)
_PROOF_TOLERANCE = 3e-9  # objectives are rounded to nine places
_NOTABLE_PREMIUM = 1.15  # of a plausible answer's objective over an outlier's


@dataclass(frozen=True)
class Queued(Candidates):
    objective: np.ndarray
    keys: np.ndarray


@dataclass(frozen=True)
class Scored(Candidates):
    objective: np.ndarray
    margin: np.ndarray  # minus infinity where the user's own rules threw the candidate out
    valid: np.ndarray
    excess: np.ndarray  # of LOF over what is plausible; NaN where it was not computed


class Best:
    """One candidate for each row, with its objective: infinite until there is one."""

    def __init__(self, origin: np.ndarray, objective: float = np.inf) -> None:
        self.values = origin.copy()
        self.objective = np.full(len(origin), objective)

    def take(self, candidates: Scored) -> None:
        self.values[candidates.sources] = candidates.values
        self.objective[candidates.sources] = candidates.objective


class SearchState:
    """What is known of each row so far. For a further option, `admit` filters the candidates."""

    def __init__(
        self, problem: Problem, spending_limit: Any, admit: DiffersFrom | None = None
    ) -> None:
        origin = problem.origin
        self.problem = problem
        self.admit = admit
        self.best = Best(origin)  # the cheapest plausible answer or, failing that, the cheapest
        self.cheapest = Best(origin)  # plausible or not
        self.closest = Best(origin, objective=0.0)  # the nearest miss, while there is no answer
        self.closest_margin = problem.margin.copy()
        self.bound = np.full(len(origin), np.inf)  # the best's objective, once it is plausible
        self.proved = np.zeros(len(origin), bool)  # nothing under the bound is an answer
        self.lower_bound = np.full(len(origin), np.nan)  # on the objective, plausible or not
        self._bound_without_invariants = self.lower_bound.copy()
        self.history: list[Scored] = []
        self.n_asks = 0

        self._spending_limit = spending_limit
        self._queue = [Queued(np.zeros(0, int), origin[:0], np.zeros(0), np.zeros(0, np.uint64))]
        self._n_queued = np.zeros(len(origin), int)
        self._settled_keys = np.zeros(0, np.uint64)
        self._proof_queued = np.zeros(len(origin), bool)

    @property
    def left(self) -> np.ndarray:
        """How many more candidates each row can afford."""
        unspent = self._spending_limit - self.problem.budget.spent
        unspent = unspent - self.problem.held_back * ~self.has_answer
        price = self.problem.scorer.price * (1 + self._n_further_asks)
        return np.maximum(unspent // price - self._n_queued, 0)

    @property
    def _n_further_asks(self) -> int:
        """How many more times the user's model may be shown a candidate that it accepts."""
        return self.problem.counting.n_other_stories * self.problem.scorer.takes_model_rows

    @property
    def has_answer(self) -> np.ndarray:
        return np.isfinite(self.best.objective)

    @property
    def needs_plausible(self) -> np.ndarray:
        """True for rows with no plausible answer, or one much dearer than their outlier."""
        return np.isinf(self.bound) | (self.bound > _NOTABLE_PREMIUM * self.cheapest.objective)

    @property
    def proof_under_way(self) -> np.ndarray:
        return self.proved | self._proof_queued

    @property
    def is_impossible(self) -> np.ndarray:
        """True for rows that are proved to have no answer, even one that breaks an invariant."""
        is_free = ~self.problem.rules.lowered.has_invariants
        return self.proved & ~self.has_answer & (is_free | np.isinf(self._bound_without_invariants))

    def answers(self) -> Answers:
        cheapest = self.cheapest.objective
        lower_bound = np.where(self.proved, cheapest, self.lower_bound)
        has_invariants = self.problem.rules.lowered.has_invariants
        lower_bound = np.where(has_invariants, self._bound_without_invariants, lower_bound)
        every = Answers(
            sources=np.arange(len(self.bound)),
            values=self.best.values,
            objective=self.best.objective,
            plausible=np.isfinite(self.bound),
            optimal=self.proved,
            lower_bound=np.minimum(lower_bound, cheapest),
        )
        return every[self.has_answer]

    def offer(self, candidates: Candidates, most: Any = np.inf) -> slice:
        """Repair candidates, and queue at most `most` a row, earlier ones first.

        Returns where they will be in the result of the next `ask`.
        """
        if not len(candidates):
            return slice(0, 0)
        values, feasible = self.problem.rules.repair(candidates.values, candidates.sources)
        fresh = self._worth_asking(Candidates(candidates.sources, values)[feasible])
        return self._enqueue(fresh, most)

    def offer_unlimited(self, candidates: Candidates) -> None:
        """Queue candidates even if the budget is spent: for a few that were hard to find."""
        values, feasible = self.problem.rules.repair(candidates.values, candidates.sources)
        self._queue.append(self._worth_asking(Candidates(candidates.sources, values)[feasible]))

    def offer_proof(self, points: Candidates, listed: np.ndarray, quota: np.ndarray) -> None:
        """Try `points`: every feasible point under the bound, for the rows that are `listed`.

        A row with more than its `quota` of points to try is left alone.
        """
        is_decisive = self.problem.scorer.is_decisive
        fresh = self._worth_asking(points, skip_settled=is_decisive)
        listed = listed & (np.bincount(fresh.sources, minlength=len(quota)) <= quota)
        fresh = fresh[listed[fresh.sources]]
        if is_decisive:
            self._enqueue(fresh)
            self._proof_queued |= listed
        else:
            self._prove_by_deciding(fresh, listed)

    def accept_lower_bounds(
        self, positions: np.ndarray, lower_bound: np.ndarray, heeds_invariants: bool
    ) -> None:
        """Record bounds that a solver has proved. Infinity means that there is no answer."""
        if not heeds_invariants:
            self._bound_without_invariants[positions] = lower_bound
        self.lower_bound[positions] = np.fmax(self.lower_bound[positions], lower_bound)
        self.proved |= self._meets_lower_bound(self.bound)

    def unsettled(self, positions: np.ndarray) -> np.ndarray:
        """The rows that may have a cheaper answer than any known, plausible or not."""
        return positions[
            ~(self.proved | self._meets_lower_bound(self.cheapest.objective))[positions]
        ]

    def still_open(self, positions: np.ndarray) -> np.ndarray:
        """The rows with more to find: a better answer or, if there is none, the nearest miss."""
        wants_miss = ~self.has_answer & (self.admit is None and self.problem.finds_closest)
        return positions[(~self.proved | wants_miss)[positions]]

    def _meets_lower_bound(self, objective: np.ndarray) -> np.ndarray:
        return objective <= self.lower_bound * (1 + _PROOF_TOLERANCE) + _PROOF_TOLERANCE

    def ask(self) -> Scored:
        """Score the queue, and take in the results."""
        queued = Queued.join(self._queue)
        if not len(queued) and self.history and not self._proof_queued.any():
            self.n_asks += 1
            return self.history[0][:0]
        scored, outcomes = self._score(queued)
        unjudged = self._record(scored, outcomes)

        self.proved |= self._proof_queued | self._meets_lower_bound(self.bound)
        # A candidate that LOF has not judged may be offered again.
        keys = np.sort(np.delete(queued.keys, unjudged))
        self._settled_keys = np.sort(np.concatenate([self._settled_keys, keys]), kind="stable")
        self._queue = [queued[:0]]
        self._n_queued[:] = 0
        self._proof_queued[:] = False
        self.n_asks += 1
        return scored

    def adopt(self, known: Scored) -> None:
        """Take in candidates that were scored elsewhere."""
        outcomes, feasible = self.problem.rules.complete(known.values, known.sources)
        self._record(known[feasible], outcomes[feasible])

    def _worth_asking(self, candidates: Candidates, skip_settled: bool = True) -> Queued:
        """The distinct candidates that would beat their row's best, sorted by source."""
        objective = self.problem.cost.objective(candidates.values, candidates.sources)
        at = np.flatnonzero(self._would_improve(candidates, objective))
        keys = fingerprints(candidates.values[at], candidates.sources[at])
        keys, first = np.unique(keys, return_index=True)
        if skip_settled and len(self._settled_keys):
            places = np.searchsorted(self._settled_keys, keys).clip(max=len(self._settled_keys) - 1)
            is_new = self._settled_keys[places] != keys
            keys = keys[is_new]
            first = first[is_new]
        at = at[first]
        order = np.argsort(candidates.sources[at] * len(candidates) + at)
        at = at[order]
        return Queued(candidates.sources[at], candidates.values[at], objective[at], keys[order])

    def _would_improve(self, candidates: Candidates, objective: np.ndarray) -> np.ndarray:
        improves = objective < self.bound[candidates.sources]
        improves &= (objective > 0) | self.problem.may_do_nothing
        if self.admit is not None:
            hopeful = candidates[improves]
            improves[improves] = self.admit(hopeful.values, hopeful.sources)
        return improves

    def _enqueue(self, fresh: Queued, most: Any = np.inf) -> slice:
        fresh = fresh[rank_within(fresh.sources) < np.minimum(self.left, most)[fresh.sources]]
        start = sum(map(len, self._queue))
        self._queue.append(fresh)
        self._n_queued += np.bincount(fresh.sources, minlength=len(self.bound))
        return slice(start, start + len(fresh))

    def _score(self, queued: Queued) -> tuple[Scored, np.ndarray]:
        problem = self.problem
        sources = queued.sources
        values, outcomes, shortfall = problem.rules.finish(queued.values, sources)
        kept = shortfall < np.inf
        objective = queued.objective
        if values is not queued.values:
            objective = problem.cost.objective(values, sources)
            kept &= self._would_improve(Candidates(sources, values), objective)

        valid = np.zeros(len(queued), bool)
        margin = np.full(len(queued), -np.inf)
        if kept.any():
            scores = problem.scorer.score(outcomes[kept], sources[kept])
            price = problem.scorer.price * self._n_further_asks
            problem.budget.charge(sources[kept][scores.valid], price)
            scores = problem.counting.judged(scores, values[kept], outcomes[kept], sources[kept])
            problem.budget.charge(sources[kept], problem.scorer.price)
            valid[kept] = scores.valid & (shortfall[kept] == 0)
            margin[kept] = less_shortfall(scores.margin, shortfall[kept])
        excess = np.full(len(queued), np.nan)
        return Scored(sources, values, objective, margin, valid, excess), outcomes

    def _prove_by_deciding(self, points: Queued, listed: np.ndarray) -> None:
        """Ask `predict` about every listed point, as it may disagree with the scores."""
        self.proved |= listed
        if not len(points):
            return
        outcomes, _ = self.problem.rules.complete(points.values, points.sources)
        valid = self.problem.scorer.decide(outcomes, points.sources)
        self.problem.budget.charge(points.sources[valid], self._n_further_asks)
        decided = Scores(valid, np.zeros(len(points)))
        valid = self.problem.counting.judged(decided, points.values, outcomes, points.sources).valid
        self.problem.budget.charge(points.sources, 1)
        scored = Scored(
            sources=points.sources,
            values=points.values,
            objective=points.objective,
            margin=np.zeros(len(points)),
            valid=valid,
            excess=np.full(len(points), np.nan),
        )[valid]
        unjudged = self._record(scored, outcomes[valid])
        self.proved[scored.sources[unjudged]] = False
        # A row with no answer still wants its nearest miss, and that takes scores.
        self._enqueue(points[~self.has_answer[points.sources]])

    def _record(self, scored: Scored, outcomes: np.ndarray) -> np.ndarray:
        """Update each row's best answers. Returns the valid candidates that LOF has not judged."""
        self.history.append(scored)
        waiting = np.flatnonzero(scored.valid & (scored.objective < self.bound[scored.sources]))
        waiting = waiting[best_within(scored.sources[waiting], scored.objective[waiting], np.inf)]
        self._record_cheapest(scored[waiting[first_within(scored.sources[waiting])]])
        self._record_closest(scored[~self.has_answer[scored.sources]])

        for size in _LOF_BATCHES:
            if not len(waiting):
                break
            sources = scored.sources[waiting]
            picked = rank_within(sources) < size
            self._record_plausible(scored, outcomes, waiting[picked])
            waiting = waiting[~picked & (scored.objective[waiting] < self.bound[sources])]
        for_proof = self._proof_queued[scored.sources[waiting]]
        if for_proof.any():
            self._record_plausible(scored, outcomes, waiting[for_proof])
        return waiting[~for_proof]

    def _record_cheapest(self, top: Scored) -> None:
        top = top[top.objective < self.cheapest.objective[top.sources]]
        self.cheapest.take(top)
        self.best.take(top[np.isinf(self.bound[top.sources])])

    def _record_plausible(self, scored: Scored, outcomes: np.ndarray, at: np.ndarray) -> None:
        plausibility = self.problem.plausibility
        if plausibility is None:
            scored.excess[at] = 0
        else:
            scored.excess[at] = plausibility.excess(outcomes[at], scored.sources[at])
        at = at[scored.excess[at] == 0]
        top = scored[at[first_within(scored.sources[at])]]
        self.best.take(top)
        self.bound[top.sources] = top.objective

    def _record_closest(self, misses: Scored) -> None:
        order = np.lexsort((misses.objective, np.abs(misses.margin), misses.sources))
        top = misses[order[first_within(misses.sources[order])]]
        gap, gap_so_far = np.abs(top.margin), np.abs(self.closest_margin[top.sources])
        is_cheaper = top.objective < self.closest.objective[top.sources]
        top = top[(gap < gap_so_far) | ((gap == gap_so_far) & np.isfinite(gap) & is_cheaper)]
        self.closest.take(top)
        self.closest_margin[top.sources] = top.margin
