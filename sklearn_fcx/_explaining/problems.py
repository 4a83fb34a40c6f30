"""State a chunk's rows as a `Problem`, and choose the steps that solve it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .._core.arrays import Candidates
from .._core.budget import Budget
from .._core.density import USUAL_QUANTILE
from .._core.scoring import Scorer
from .._models.floor_scoring import FloorScorer
from .._models.read_scoring import ReadingScorer
from .._models.readers.read import ReadModel
from .._models.robust_scoring import RobustScorer
from .._models.scoring import AskingScorer
from .._solvers.boxes.step import EXACT_WORK, QUICK_WORK, USUAL_WORK, branch
from .._solvers.direct.solver import climb, search_rest
from .._solvers.problem import Problem, less_shortfall
from .._solvers.proofs import try_cheapest_first
from .._solvers.search.rounds import search
from .._solvers.sifting import Sifter
from .._solvers.solver import Step, try_draws
from .chunk import Chunk
from .request import USUAL_BUDGET, FittedState, Request

_QUICK = partial(branch, work=QUICK_WORK)
SOLVERS: dict[str, Sequence[Step]] = {
    "search": (try_draws, search),
    "direct": (_QUICK, try_draws, climb, partial(branch, work=USUAL_WORK), search_rest),
    "exact": (_QUICK, try_draws, climb, partial(branch, work=EXACT_WORK), search_rest),
}
_FOR_ACTIONS = (try_cheapest_first, try_draws, search)
_MOST_ACCEPTED = 1000
_NEAREST_IF_NONE_ACCEPTED = 20


def make_scorer(fitted: FittedState, chunk: Chunk, reads: bool, caution: float | None) -> Scorer:
    """Make the scorer of candidates: by the reading if `reads`, or else by asking the model.

    If `caution` is set, a candidate must also pass the retrained models that guide the search, by
    that many standard deviations.
    """
    model = fitted.model
    scorer: Scorer = AskingScorer(
        model, chunk.goal, chunk.table, chunk.aims, asks_predict=model.profile.ask_predict
    )
    if reads and isinstance(fitted.read, ReadModel):
        scorer = ReadingScorer(fitted.read, chunk.goal, chunk.aims, chunk.rules.limits, scorer)
    if caution is None or fitted.retrained is None:
        return scorer
    return RobustScorer(scorer, fitted.retrained, chunk.goal, chunk.table, chunk.aims, caution)


def make_problem(fitted: FittedState, request: Request, chunk: Chunk, scorer: Scorer) -> Problem:
    budget = chunk.budget
    margin = chunk.margin
    if not scorer.takes_model_rows:
        effort = max(budget.first_option, USUAL_BUDGET)
        if isinstance(scorer, RobustScorer):
            effort //= 2  # each candidate takes many models, and more would only overfit them
        budget = Budget(len(chunk.table), effort, effort, reserve=0)
    if isinstance(scorer, FloorScorer):
        margin = scorer.margin_without_support(margin)
    if isinstance(scorer, RobustScorer) and len(margin):
        each = np.arange(len(margin))
        margin = np.minimum(margin, scorer.cautious_margin(chunk.table.origin, each))
    return Problem(
        features=chunk.space.features,
        rules=chunk.space,
        cost=chunk.space_cost,
        scorer=scorer,
        budget=budget,
        plausibility=None if request.plausibility is None else chunk.inliers,
        margin=less_shortfall(margin, chunk.knock_out_shortfall),
        accepted=_accepted_rows(fitted, chunk),
        draws=partial(_draws, fitted, request, chunk),
        seed=fitted.seed,
    )


def choose_steps(
    fitted: FittedState, request: Request, problem: Problem, positions: np.ndarray
) -> Sequence[Step]:
    if not request.refine:
        return [Sifter(problem, problem.draws(positions), fitted.proposer.n_draws)]
    if request.rules.has_actions:
        return _FOR_ACTIONS
    return SOLVERS["search" if problem.scorer.opened() is None else request.solver]


def _draws(
    fitted: FittedState, request: Request, chunk: Chunk, positions: np.ndarray
) -> Candidates:
    proposer = fitted.proposer
    if proposer is None or not len(positions):
        return Candidates(positions[:0], chunk.space.limits.origin[:0])
    if not request.refine:  # more draws pay only where no solver goes on from them
        proposer = proposer.widened(fitted.seed)
    goals = chunk.goal.for_generator(chunk.scores, chunk.aims).goal[positions]
    draws = proposer.propose(chunk.rules.limits, positions, goals, chunk.shortfall[positions])
    return Candidates(draws.sources, chunk.space.nearest(draws.values, draws.sources))


def _accepted_rows(fitted: FittedState, chunk: Chunk) -> Callable[[int], np.ndarray]:
    """A function that gives the training rows which reach a row's aim, inliers first.

    If none reaches it, it gives those that come nearest.
    """
    density = fitted.density
    scores = fitted.reference_scores
    by_aim: dict[bytes, np.ndarray] = {}

    def accepted(position: int) -> np.ndarray:
        key = chunk.aims[position].tobytes()
        if key not in by_aim:
            aims = np.tile(chunk.aims[position], (len(scores), 1))
            margin = chunk.goal.judge(scores, scores.argmax(1), aims, chunk.goal.headroom).margin
            chosen = np.flatnonzero(margin > 0)
            if not len(chosen):
                chosen = np.argsort(-margin, kind="stable")[:_NEAREST_IF_NONE_ACCEPTED]
            is_outlier = density.factors[chosen] > density.limit(USUAL_QUANTILE)
            by_aim[key] = chosen[np.argsort(is_outlier, kind="stable")][:_MOST_ACCEPTED]
        rows = density.values[by_aim[key]]
        return chunk.space.nearest(rows, np.full(len(rows), position))

    return accepted
