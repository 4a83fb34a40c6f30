"""Tell the user at `fit` of a `Mutable` column that an invariant ties to frozen ones."""

from __future__ import annotations

import numpy as np

from .._core.features import changed_cells
from .._explaining.chunk import Chunk
from .._explaining.request import FittedState, Request
from .._messages import listing, warn
from .._tables.table import Table
from ..constraints import Mutable

_TRIED_ROWS = 200
_NOTABLE_SHARE = 0.5  # of the rows in which the rules alone would let the column move


def warn_if_tied(fitted: FittedState, request: Request, sample: Table) -> None:
    """Move each such column to its limits, and see whether repair can keep any of the move."""
    facts = request.rules.facts
    frozen = set(np.flatnonzero(facts.each("is_still")).tolist())
    lists = [rule for rule in request.rules.rules if isinstance(rule, Mutable)]
    opened = {facts.column(name).index for rule in lists for name in rule.features} - frozen
    suspects = {j for _, named in request.invariants if frozen & {*named} for j in named} & opened
    if request.plausibility is None or not suspects:
        return
    chunk = Chunk(fitted, request, sample.take(slice(0, _TRIED_ROWS)))
    keeping = chunk.rules.keeping_invariants(np.ones(len(chunk.table), bool))
    for j in sorted(suspects):
        plans, sources = _furthest_moves(chunk, j)
        could_move, can_move = (
            np.unique(sources[_moves(*rules.repair(plans, sources), chunk, sources, j)])
            for rules in (chunk.rules, keeping)
        )
        share = 1 - len(can_move) / len(could_move) if len(could_move) else 0
        if share >= _NOTABLE_SHARE:
            is_broken = chunk.unusual(chunk.rules.outcomes(plans, sources), sources)
            ties = [
                (rule, frozen & {*named})
                for (rule, named), broken in zip(request.invariants, is_broken.T, strict=True)
                if broken.any() and j in named and frozen & {*named}
            ]
            names = [feature.name for feature in facts.schema.features]
            partners = [names[k] for k in sorted({k for _, tied in ties for k in tied})]
            warn(
                f"{names[j]!r} is Mutable, but cannot move in {share:.0%} of the training rows. "
                f"The invariant {listing((rule for rule, _ in ties), most=2)} ties it to "
                f"{listing(partners)}, which may not change. Let that column change too, or "
                "make it Derived. If the tie is not real, pass invariants= without it."
            )


def _furthest_moves(chunk: Chunk, j: int) -> tuple[np.ndarray, np.ndarray]:
    """Plans and their sources, which move feature `j` to each of its ends or levels."""
    limits = chunk.rules.limits
    n_levels = len(chunk.rules.features[j].levels)
    levels = np.arange(n_levels)[:, None] + np.zeros(len(limits.origin))
    cells = levels if n_levels else np.array([limits.low[:, j], limits.high[:, j]])
    sources = np.tile(np.arange(len(limits.origin)), len(cells))
    plans = limits.origin[sources]
    plans[:, j] = cells.ravel()
    return limits.snap(plans, sources), sources


def _moves(
    plans: np.ndarray, feasible: np.ndarray, chunk: Chunk, sources: np.ndarray, j: int
) -> np.ndarray:
    return feasible & changed_cells(plans[:, j], chunk.table.origin[sources, j])
