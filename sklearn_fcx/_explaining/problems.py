"""State a chunk's rows as a `Problem`, and choose the steps that solve it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._core.arrays import Candidates
from .._core.budget import Budget
from .._core.density import USUAL_QUANTILE
from .._core.scoring import Scorer
from .._solvers.boxes.step import EXACT_WORK, branch, branch_quickly, branch_where_it_pays
from .._solvers.climb.solver import climb, search_rest
from .._solvers.problem import Problem, less_shortfall
from .._solvers.proofs import try_cheapest_first
from .._solvers.search.rounds import search
from .._solvers.sifting import Sifter
from .._solvers.solver import Step, try_draws
from .chunk import Chunk
from .request import MOST_PLANS, FittedState, Request, n_plans
from .scorers import Scorers
from .wishes import Wish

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


def n_candidates(request: Request, problem: Problem) -> int:
    """The most candidates for a row's first option. Few enough plans can all be tried."""
    if problem.scorer.takes_model_rows:
        return request.first_budget
    if _lacks_boxes(problem):
        return max(request.first_budget, request.effort)
    if problem.counting.has_other_models:
        return request.effort // 2  # each takes many models, and more would only overfit them
    return request.effort + n_plans(request.rules) * (n_plans(request.rules) <= MOST_PLANS)


def _is_read(problem: Problem) -> bool:
    counting = problem.counting
    return problem.scorer.structure() is not None and (not counting.counts or bool(counting.joint))


def _lacks_boxes(problem: Problem) -> bool:
    return not _is_read(problem) or bool(problem.rules.lowered.calls)


def make_problem(
    fitted: FittedState,
    request: Request,
    chunk: Chunk,
    scorers: Scorers,
    wishes: Sequence[Wish] = (),
) -> Problem:
    """The problem under the rules, and under as much of each wish as its rows still hold to."""
    rules = chunk.rules
    problem = Problem(
        features=rules.features,
        rules=rules,
        cost=rules.cost,
        scorer=scorers.own,
        counting=scorers.counting(),
        budget=chunk.budget,
        effort=request.first_budget,
        margin=_margin_of_no_change(chunk, scorers.own),
        accepted=_accepted_rows(fitted, chunk),
        draws=partial(_draws, fitted, request, chunk),
        seed=fitted.seed,
        finds_closest=request.finds_closest,
        may_do_nothing=rules.facts.may_do_nothing,
    )
    for wish in wishes:
        problem = wish.imposed(problem, scorers)
    if problem.counting.counts:  # a row that misses them is solved again, and gets its nearest miss
        problem = replace(
            problem, margin=problem.margin - problem.counting.gap, finds_closest=False
        )

    if not scorers.own.takes_model_rows:
        effort = n_candidates(request, problem)
        budget = Budget(len(chunk.table), effort, effort, reserve=0)
        return replace(problem, budget=budget, effort=min(effort, request.effort))
    # A number given as `max_evaluations` must also pay for the attempts that give up a wish.
    if request.max_evaluations and (problem.counting.counts or problem.rules is not rules):
        return replace(problem, held_back=chunk.budget.first_option // 3)
    return problem


def _margin_of_no_change(chunk: Chunk, scorer: Scorer) -> np.ndarray:
    """By row, the margin that a search starts from."""
    rules = chunk.rules
    each = np.arange(len(chunk.table))
    margin = chunk.margin
    if rules.facts.may_do_nothing and len(each):
        margin = scorer.score(rules.outcomes(rules.limits.origin, each), each).margin
        chunk.budget.charge(each, scorer.price * scorer.takes_model_rows)
    if chunk.is_knocked_out.any():
        margin = less_shortfall(margin, rules.finish(rules.limits.origin, each)[2])
    return margin


def choose_steps(
    fitted: FittedState, request: Request, problem: Problem, positions: np.ndarray
) -> Sequence[Step]:
    if not request.refine:
        return [Sifter(problem, problem.draws(positions), fitted.proposer.n_draws)]
    if request.rules.actions and _lacks_boxes(problem):
        return _FOR_ACTIONS
    return SOLVERS[request.solver if _is_read(problem) else "search"]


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
