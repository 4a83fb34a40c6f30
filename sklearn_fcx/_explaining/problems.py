"""State a chunk's rows as a `Problem`, and choose the steps that solve it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .._core.arrays import Candidates
from .._core.budget import Budget
from .._core.density import USUAL_QUANTILE
from .._core.margins import TIE
from .._core.scoring import Scorer
from .._models.ask.scoring import AskingScorer
from .._models.floor_scoring import FloorScorer
from .._models.read.read import ReadModel
from .._models.read.scoring import ReadingScorer
from .._models.robust_scoring import RobustScorer
from .._problem.bound_rules import BoundRules
from .._solvers.boxes.step import EXACT_WORK, branch, branch_quickly, branch_where_it_pays
from .._solvers.climb.solver import climb, search_rest
from .._solvers.problem import Problem, Rules, less_shortfall
from .._solvers.proofs import try_cheapest_first
from .._solvers.search.rounds import search
from .._solvers.sifting import Sifter
from .._solvers.solver import Step, try_draws
from .chunk import Chunk
from .request import MOST_PLANS, FittedState, Request, n_plans

SOLVERS: dict[str, Sequence[Step]] = {
    "search": (try_draws, search),
    "direct": (branch_quickly, try_draws, climb, branch_where_it_pays, search_rest),
    "exact": (branch_quickly, try_draws, climb, partial(branch, work=EXACT_WORK), search_rest),
}
_FOR_ACTIONS = (try_cheapest_first, try_draws, search)
_CELLS_AT_ONCE = 16_000_000  # rows x features x candidates
_DRAWS_PER_ASKED = 8  # with `refine=False`
_MOST_ACCEPTED = 1000
_NEAREST_IF_NONE_ACCEPTED = 20


def rows_at_once(fitted: FittedState, request: Request, n_candidates: int) -> int:
    """How many rows can be searched together, with this many candidates for each option."""
    n_candidates *= request.n_options
    if not request.refine:
        n_candidates = max(n_candidates, _DRAWS_PER_ASKED * fitted.proposer.n_draws)
    return max(_CELLS_AT_ONCE // (len(fitted.schema.features) * n_candidates), 1)


def make_scorer(
    fitted: FittedState,
    chunk: Chunk,
    reads: bool,
    n_std: float | None,
    asks_predict: bool = False,
) -> Scorer:
    """Make the scorer of candidates: by the reading if `reads`, or else by asking the model.

    If `n_std` is set, a candidate must also pass the retrained models that guide the search, by
    that many standard deviations.
    """
    model = fitted.model
    asks_predict |= reads or model.profile.ask_predict
    asking = AskingScorer(model, chunk.goal, chunk.table, chunk.aims, asks_predict)
    scorer: Scorer = asking
    aims = chunk.aims.copy()
    if chunk.goal.moving_cutoff:
        aims[:, -1] = np.fmax(np.fmin(chunk.rules.lowered.lowest_cutoff, aims[:, -1]), TIE)
    if reads and isinstance(fitted.read, ReadModel):
        scorer = ReadingScorer(fitted.read, chunk.goal, aims, chunk.rules.lowered.extent, asking)
    if n_std is None or fitted.retrained is None:
        return scorer
    return RobustScorer(scorer, fitted.retrained, chunk.goal, chunk.table, aims, n_std)


def n_candidates(request: Request, scorer: Scorer, rules: BoundRules) -> int:
    """The most candidates for a row's first option. Few enough plans can all be tried."""
    if scorer.takes_model_rows:
        return request.first_budget
    if _lacks_boxes(scorer, rules):
        return max(request.first_budget, request.effort)
    if isinstance(scorer, RobustScorer):
        return request.effort // 2  # each takes many models, and more would only overfit them
    return request.effort + n_plans(request.rules) * (n_plans(request.rules) <= MOST_PLANS)


def _lacks_boxes(scorer: Scorer, rules: Rules) -> bool:
    return scorer.structure() is None or bool(rules.lowered.calls)


def make_problem(
    fitted: FittedState, request: Request, chunk: Chunk, scorer: Scorer, rules: BoundRules
) -> Problem:
    """`rules` are the chunk's own, or a copy that keeps the invariants."""
    budget = chunk.budget
    effort = n_candidates(request, scorer, rules)
    if not scorer.takes_model_rows:
        budget = Budget(len(chunk.table), effort, effort, reserve=0)
        effort = min(effort, request.effort)
    # A number given as `max_evaluations` must also pay for an answer that breaks an invariant.
    may_need_more = request.max_evaluations and scorer.takes_model_rows and rules is not chunk.rules
    return Problem(
        features=rules.features,
        rules=rules,
        cost=rules.cost,
        scorer=scorer,
        budget=budget,
        effort=effort,
        held_back=budget.first_option // 3 if may_need_more else 0,
        plausibility=None if request.plausibility is None else chunk.inliers,
        margin=_margin_of_no_change(chunk, scorer, rules, budget),
        accepted=_accepted_rows(fitted, chunk),
        draws=partial(_draws, fitted, request, chunk),
        seed=fitted.seed,
        finds_closest=request.finds_closest,
        may_do_nothing=bool(rules.facts.meanwhile),
    )


def _margin_of_no_change(
    chunk: Chunk, scorer: Scorer, rules: BoundRules, budget: Budget
) -> np.ndarray:
    """By row, the margin that a search starts from."""
    each = np.arange(len(chunk.table))
    margin = chunk.margin
    start = rules.outcomes(rules.limits.origin, each) if rules.facts.meanwhile else rules.origin
    if rules.facts.meanwhile and len(each):
        margin = (
            (scorer.own if isinstance(scorer, FloorScorer) else scorer).score(start, each).margin
        )
        budget.charge(each, scorer.price)
    if isinstance(scorer, FloorScorer):
        margin = scorer.margin_without_support(margin)
    if isinstance(scorer, RobustScorer) and len(margin):
        margin = np.minimum(margin, scorer.cautious_margin(start, each))
    if chunk.is_knocked_out.any():
        margin = less_shortfall(margin, rules.finish(rules.limits.origin, each)[2])
    return margin


def choose_steps(
    fitted: FittedState, request: Request, problem: Problem, positions: np.ndarray
) -> Sequence[Step]:
    if not request.refine:
        return [Sifter(problem, problem.draws(positions), fitted.proposer.n_draws)]
    if request.rules.has_actions and _lacks_boxes(problem.scorer, problem.rules):
        return _FOR_ACTIONS
    return SOLVERS["search" if problem.scorer.structure() is None else request.solver]


def _draws(
    fitted: FittedState, request: Request, chunk: Chunk, positions: np.ndarray
) -> Candidates:
    proposer = fitted.proposer
    if proposer is None or not len(positions):
        return Candidates(positions[:0], chunk.rules.limits.origin[:0])
    if not request.refine:  # more draws pay only where no solver goes on from them
        proposer = proposer.widened(fitted.seed)
    goals = chunk.goal.for_generator(chunk.scores, chunk.aims).goal[positions]
    draws = proposer.propose(chunk.rules.cell_limits, positions, goals, chunk.shortfall[positions])
    return Candidates(draws.sources, chunk.rules.nearest(draws.values, draws.sources))


def _accepted_rows(fitted: FittedState, chunk: Chunk) -> Callable[[int], np.ndarray]:
    """A function that gives the training rows which reach a row's aim, inliers first.

    If none reaches it, it gives those that come nearest.
    """
    density = fitted.density
    scores = fitted.reference_scores
    by_aim: dict[bytes, np.ndarray] = {}

    def accepted(position: int) -> np.ndarray:
        if not fitted.has_rows:
            return chunk.rules.limits.origin[[position]]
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
        return chunk.rules.nearest(rows, np.full(len(rows), position))

    return accepted
