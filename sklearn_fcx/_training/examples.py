"""Solved rows for the generator to learn from.

Some rows are solved in waves, each of which starts from the answers of the waves before. Their
answers are then replayed on further rows, which is far cheaper than solving those. Of all that
works for a row, the generator is shown the cheapest few, a bold one that clears the goal with room
to spare, and the best that does without the cheapest's main change.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._core.arrays import Candidates, best_within, fingerprints, first_within, rank_within
from .._core.encoding import Encoding
from .._core.features import changed_cells
from .._core.scoring import Scores
from .._explaining.chunk import Chunk
from .._explaining.engine import explain_table
from .._explaining.request import FittedState, Request
from .._explaining.scorers import AnyRow
from .._problem.definitions import Stage
from .._tables.table import Table
from .replay import Replayer
from .surrogate import swapped

NOTHING_FROZEN = -1
_WAVES = (0.1, 0.4, 1.0)  # the share of the rows solved by the end of each
_STARTS = 32
_REPLAYS = 48
_REPLAYED_PER_SOLVED = 3
_MOST_REPLAYED_CELLS = 6_000_000
_SHORTLIST = 12
_BOLD_PREMIUM = 2.0  # the most that a bold answer may cost, over the cheapest
# The range of boldness under which each kind of example is taught.
_CHEAPEST = (0.0, 0.55)
_RUNNERS_UP = (0.2, 0.8)
_BOLD = (0.8, 1.0)


@dataclass(frozen=True)
class Examples(Candidates):
    """Answers to teach the generator. `values` holds actions, before anything follows."""

    boldness: np.ndarray  # (n, 2)
    frozen: np.ndarray  # a feature that the example is to be taught as unable to change


def rows_in_need(
    fitted: FittedState, request: Request, table: Table, n_solved: int, rng: np.random.Generator
) -> Table:
    """Rows that need a change, with mixtures of such rows after them where there are too few."""
    n_features = table.origin.shape[1]
    n_rows = min(_REPLAYED_PER_SOLVED * n_solved, _MOST_REPLAYED_CELLS // (_REPLAYS * n_features))
    n_rows = max(n_rows, n_solved)
    chunk = Chunk(fitted, request, table)
    needy = rng.permutation(np.flatnonzero(chunk.needs_change))[:n_rows]
    if len(needy) in (0, n_rows) or chunk.rules.definitions:
        return table.take(needy)
    sources = np.r_[needy, rng.choice(needy, n_rows - len(needy))]
    values = table.origin[sources]
    mixed = swapped(table.origin, sources, np.ones(n_features, bool), rng)
    values[len(needy) :] = mixed[len(needy) :]
    rows = Table(table.schema, table.build(values, sources), table.positions[sources])
    is_new = np.zeros(len(rows), bool)
    is_new[np.unique(fingerprints(rows.origin, 0 * sources), return_index=True)[1]] = True
    return rows.take(np.flatnonzero(Chunk(fitted, request, rows).needs_change & is_new))


def solve_examples(
    fitted: FittedState, request: Request, chunk: Chunk, n_solved: int, encoding: Encoding
) -> Examples:
    """Solve the first rows of `chunk`, and make examples for all of them."""
    table = chunk.table
    goals = chunk.goal.for_generator(chunk.scores, chunk.aims).goal
    rules = chunk.rules
    solved = Candidates(np.zeros(0, int), rules.limits.origin[:0])

    def replayer(n_neighbors: int) -> Replayer:
        return Replayer(
            encoding=encoding,
            origin=table.origin[solved.sources],
            actions=_after_steps(chunk, solved.values, solved.sources),
            goals=goals[solved.sources],
            shortfall=chunk.shortfall[solved.sources],
            n_neighbors=n_neighbors,
        )

    stops = np.ceil(np.array(_WAVES) * min(n_solved, len(table))).astype(int)
    for start, stop in zip([0, *stops], stops, strict=False):
        so_far = replace(fitted, proposer=replayer(_STARTS) if len(solved) else None)
        found = explain_table(so_far, request, table.take(slice(start, stop))).planned
        solved = Candidates.join([solved, Candidates(start + found.sources, found.values)])
    if not len(solved):
        return _taught(Candidates(solved.sources, table.origin[:0]), _CHEAPEST)
    every_row = np.arange(len(table))
    replays = replayer(_REPLAYS).propose(chunk.rules.cell_limits, every_row, goals, chunk.shortfall)
    replays = Candidates(replays.sources, rules.nearest(replays.values, replays.sources))
    return _choose(chunk, *_working(fitted, request, chunk, Candidates.join([solved, replays])))


def _choose(
    chunk: Chunk, working: Candidates, margin: np.ndarray, objective: np.ndarray
) -> Examples:
    """The kinds of example that this module's docstring lists, for each row."""
    sources = working.sources
    rank = rank_within(sources)
    cheapest = np.flatnonzero(rank == 0)
    cheapest_of = np.arange(len(rank)) - rank

    affordable = np.flatnonzero(objective <= _BOLD_PREMIUM * objective[cheapest_of])
    bold = affordable[best_within(sources[affordable], -margin[affordable])]

    changed = changed_cells(working.values, chunk.table.origin[sources])
    row_of_answer = np.cumsum(rank == 0) - 1
    prices = chunk.cost.by_cell(working.values[cheapest], sources[cheapest])
    main_change = np.where(changed[cheapest], prices, -1).argmax(1)[row_of_answer]
    spares = np.flatnonzero(~changed[np.arange(len(rank)), main_change])
    without = spares[first_within(sources[spares])]
    return Examples.join(
        [
            _taught(working[cheapest], _CHEAPEST),
            _taught(working[cheapest], _CHEAPEST),  # it counts double
            _taught(working[(rank == 1) | (rank == 2)], _RUNNERS_UP),
            _taught(working[bold], _BOLD),
            replace(_taught(working[without], (0.0, 1.0)), frozen=main_change[without]),
        ]
    )


def _working(
    fitted: FittedState, request: Request, chunk: Chunk, candidates: Candidates
) -> tuple[Candidates, np.ndarray, np.ndarray]:
    """Each row's best distinct answers among the candidates, with margins and objectives."""
    actions, feasible = chunk.rules.repair(candidates.values, candidates.sources)
    distinct = np.unique(fingerprints(actions, candidates.sources), return_index=True)[1]
    distinct = np.sort(distinct[feasible[distinct]])
    sources = candidates.sources[distinct]
    actions, outcome_values, shortfall = chunk.rules.finish(actions[distinct], sources)
    objective = chunk.rules.cost.objective(actions, sources)

    is_change = (shortfall == 0) & (objective > 0) & (objective < np.inf)
    scored = actions, outcome_values, sources
    scores = AnyRow(fitted, chunk, request.robustness).score(*scored, is_change)
    if request.robustness is not None:
        # The hardest rows have no robust answer, and the generator must not forget them.
        is_hard = is_change & ~np.isin(sources, sources[scores.valid])
        plain = AnyRow(fitted, chunk, None).score(*scored, is_hard)
        scores = Scores(scores.valid | plain.valid, np.where(is_hard, plain.margin, scores.margin))

    at = np.flatnonzero(scores.valid)
    at = at[best_within(sources[at], objective[at], 2 * _SHORTLIST)]
    if request.plausibility is not None:
        is_plausible = chunk.plausibility(outcome_values[at], sources[at])
        has_plausible = np.bincount(sources[at], is_plausible)[sources[at]] > 0
        at = at[is_plausible | ~has_plausible]
    at = at[rank_within(sources[at]) < _SHORTLIST]
    cells = _after_steps(chunk, actions[at], sources[at])
    return Candidates(sources[at], cells), scores.margin[at], objective[at]


def _after_steps(chunk: Chunk, plans: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The generator draws what the person does to the row, and knows nothing of amounts."""
    return chunk.rules.play(chunk.rules.amounts(plans), sources).after(Stage.STEP)


def _taught(answers: Candidates, boldness: tuple[float, float]) -> Examples:
    n = len(answers)
    return Examples(
        answers.sources, answers.values, np.tile(boldness, (n, 1)), np.full(n, NOTHING_FROZEN)
    )
