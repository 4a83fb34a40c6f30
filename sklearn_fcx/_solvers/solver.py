"""One search for each option, and how the budget is shared among them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .options import differs_from
from .problem import Answers, Problem, best_within
from .search.rounds import Search
from .state import Ledger, Tried


@dataclass(frozen=True)
class Solution:
    answers: Answers  # sorted by row, then rank
    impossible: np.ndarray
    closest: np.ndarray


def solve(
    problem: Problem,
    draws: np.ndarray,
    sources: np.ndarray,
    rows: np.ndarray,
    n_options: int,
    refine: bool,
    extra: int,
) -> Solution:
    """Find up to `n_options` answers for each of `rows`, starting from the generator's draws.

    The first is the same whatever `n_options` is. Each further one adds `extra` to the budget.
    """
    first = Ledger(problem, problem.budget - problem.model.verify_price)
    first.offer(draws, sources, np.maximum(first.left // 2, 1) if refine else np.inf)
    first.ask()
    if refine:
        Search(first, rows).run()
    found = [first.answers()]
    known = Tried.join(first.log)
    for rank in range(1, n_options):
        limit = problem.budget + rank * extra - (rank + 1) * problem.model.verify_price
        found.append(_next_option(problem, found, known[known.valid], limit, refine))
    answers = Answers.join(found)
    later = np.arange(len(answers)) >= len(found[0])
    order = np.lexsort((answers.objective, ~answers.plausible, later, answers.rows))
    return Solution(answers[order], first.proved & np.isinf(first.objective), first.closest)


def _next_option(
    problem: Problem, found: list[Answers], known: Tried, limit: int, refine: bool
) -> Answers:
    rows, parts = found[-1].rows, []
    rows = rows[problem.model.spent[rows] <= limit]
    for strictly in (True, False):
        # Leave a part of the budget for the laxer test.
        spent = problem.model.spent
        share = spent + (limit - spent) * 2 // 3 if strictly else limit
        admit = differs_from(problem, found, strictly)
        ledger = Ledger(problem, share, admit)
        starts = known[np.isin(known.rows, rows) & admit(known.values, known.rows)]
        ledger.record(starts[best_within(starts.rows, starts.objective, 16)])
        if refine:
            Search(ledger, rows).run()
        ledger.proved[:] = False  # only among the admitted points
        parts.append(ledger.answers())
        rows = np.setdiff1d(rows, parts[-1].rows)
    return Answers.join(parts)
