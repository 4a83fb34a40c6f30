"""Solve some rows by a row of steps, once for each option.

A step looks for better answers through `state.offer` and `state.ask`, and returns the rows that
are still open, for the next step. A solver is nothing but its list of steps.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from .._core.arrays import Candidates, best_within
from .options import DiffersFrom, is_part_of
from .problem import Answers, Problem, Solution
from .state import Scored, SearchState

Step = Callable[[SearchState, np.ndarray], np.ndarray]

_SPARE_TRIES = 2  # for the options that are passed over
_STARTS_FOR_AN_OPTION = 16
_STRICT_SHARE = 2 / 3  # of the budget left; the rest is kept for the laxer test of an option


def solve(
    problem: Problem,
    steps: Sequence[Step],
    positions: np.ndarray,
    starts: Candidates,
    n_options: int,
    keeps_apart: bool = False,
) -> Solution:
    """Find up to `n_options` answers for each row. The first ignores how many are wanted.

    With `keeps_apart`, no option changes all that another does.
    """
    first = SearchState(problem, problem.budget.limit(rank=0))
    if problem.may_do_nothing:
        first.offer(Candidates(positions, problem.origin[positions]))
    first.offer(starts)
    first.ask()
    _run(steps, first, positions)
    found = [first.answers()]
    shown = list(found)
    n_shown = np.bincount(found[0].sources, minlength=len(problem.origin))
    for _ in range(1, n_options + _SPARE_TRIES * keeps_apart):
        positions = found[-1].sources[n_shown[found[-1].sources] < n_options]
        latest = _next_option(problem, steps, positions, found, first.history, keeps_apart)
        found.append(latest)
        # No later answer holds an earlier one. One that is part of an earlier one is passed over.
        shown.append(latest[~is_part_of(problem.limits, latest, shown)] if keeps_apart else latest)
        n_shown[shown[-1].sources] += 1

    answers = Answers.join(shown)
    is_further = np.arange(len(answers)) >= len(found[0])
    order = np.lexsort((answers.objective, ~answers.plausible, is_further, answers.sources))
    return Solution(answers[order], first.is_impossible, first.closest.values)


def _run(steps: Sequence[Step], state: SearchState, positions: np.ndarray) -> None:
    for step in steps:
        if len(positions):
            positions = step(state, positions)


def _next_option(
    problem: Problem,
    steps: Sequence[Step],
    positions: np.ndarray,
    found: list[Answers],
    history: list[Scored],
    only_strictly: bool,
) -> Answers:
    """For each of these rows, an answer that differs from those `found`."""
    if not len(positions):
        return found[0][:0]
    known = Scored.join([part[part.valid] for part in history])
    limit = problem.budget.limit(rank=len(found))
    positions = positions[problem.budget.spent[positions] <= limit]
    parts = [found[0][:0]]
    for strictly in (True,) if only_strictly else (True, False):
        if not len(positions):
            break
        spent = problem.budget.spent
        share = spent + (_STRICT_SHARE * (limit - spent)).astype(int) if strictly else limit
        admit = DiffersFrom(problem.limits, found, strictly)
        starts = known[np.isin(known.sources, positions) & admit(known.values, known.sources)]
        state = SearchState(problem, share, admit)
        state.adopt(starts[best_within(starts.sources, starts.objective, _STARTS_FOR_AN_OPTION)])
        _run(steps, state, positions)
        answers = state.answers()
        # What was proved holds only among the admitted points.
        parts.append(answers.unproved())
        positions = np.setdiff1d(positions, answers.sources)
    return Answers.join(parts)


def try_draws(state: SearchState, positions: np.ndarray) -> np.ndarray:
    """Score the generator's draws, on at most half of the budget.

    A further option starts from what the first one has scored, so it needs no new draws.
    """
    wanted = positions[~state.proved[positions]]
    if state.admit is None and len(wanted):
        state.offer(state.problem.draws(wanted), np.maximum(state.left // 2, 1))
        state.ask()
    return positions
