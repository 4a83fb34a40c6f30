"""The generator's draws as they come, rounded but not repaired, for diagnosis."""

from __future__ import annotations

import copy
from dataclasses import dataclass

import numpy as np
import torch

from .._core.features import changed_cells, same_cells
from .._explaining.task import Task
from ..nn._proposer import Proposals, Proposer


@dataclass(frozen=True)
class RawDraws(Proposals):
    """The generator's draws before any repair. `values` holds outcomes."""

    feasible: np.ndarray
    valid: np.ndarray
    cost: np.ndarray
    n_changes: np.ndarray


def raw_draws(task: Task, n_draws: int, most_rows: int) -> RawDraws:
    """Unlike in `explain`, each row gets noise of its own, so that the draws fill the space."""
    chunk = task.bind()
    positions = np.flatnonzero(chunk.needs_change)[:most_rows]
    module = copy.copy(task.fitted.proposer.module)
    module._generator = torch.Generator().manual_seed(task.fitted.seed)
    noise, gumbel = module._noise(n_draws, len(positions))
    goals = chunk.goal.for_generator(chunk.scores, chunk.aims).goal[positions]
    limits = chunk.rules.cell_limits
    proposer = Proposer(module, noise.numpy(), gumbel.numpy())
    draws = proposer.propose(limits, positions, goals, chunk.shortfall[positions])

    sources = draws.sources
    origin = limits.origin[sources]
    rounded = limits.grid.nearest(draws.values, np.arange(origin.shape[1]))
    can_be_stored = changed_cells(draws.values, origin)
    for j, feature in enumerate(chunk.table.schema.features):
        if feature.is_categorical:
            can_be_stored[:, j] &= feature.is_seen(rounded[:, j])
    actions = np.where(can_be_stored, rounded, origin)
    outcomes = chunk.rules.outcomes(actions, sources)
    no_amounts = np.zeros((len(actions), len(chunk.rules.actions.amounts)))
    story = chunk.rules.play(np.hstack([actions, no_amounts]), sources)
    is_permitted = same_cells(limits.snap(actions, sources), actions).all(1)
    cost, n_changes = chunk.cost.measure(actions, sources)
    return RawDraws(
        sources=sources,
        values=outcomes,
        codes=draws.codes,
        feasible=is_permitted & chunk.rules.obeys(outcomes, story, sources),
        valid=chunk.verify(chunk.table.build(outcomes, sources), sources).valid,
        cost=cost,
        n_changes=n_changes,
    )
