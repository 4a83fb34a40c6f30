"""The generator's draws as they come, rounded but not repaired, for diagnosis."""

from __future__ import annotations

import copy
from dataclasses import dataclass

import numpy as np
import torch

from .._core.features import changed_cells
from .._models.goals import Oracle
from .._tables.table import Table
from ..constraints._bound_rules import BoundRules
from .engine import Engine
from .proposals import Generator


@dataclass(frozen=True)
class RawDraws:
    rows: np.ndarray
    values: np.ndarray
    codes: np.ndarray
    feasible: np.ndarray
    valid: np.ndarray
    cost: np.ndarray
    n_changes: np.ndarray


def raw_draws(engine: Engine, table: Table, n_draws: int, most_rows: int) -> RawDraws:
    """Unlike in `explain`, each row gets noise of its own, so that the draws fill the space."""
    known = engine.knowledge
    oracle = Oracle(known.blackbox, engine.request.goal, table)
    rules = BoundRules(engine.request.rules, table)
    needy, module = np.flatnonzero(~oracle.already)[:most_rows], copy.copy(known.generator.module)
    module._generator = torch.Generator().manual_seed(known.seed)
    generator = Generator(module, *(part.numpy() for part in module._noise(n_draws, len(needy))))
    values, codes = generator.propose(table.origin[needy], oracle.wanted[needy])
    rows, grid, every = np.repeat(needy, n_draws), rules.limits.grid, np.arange(values.shape[1])
    origin, n_seen = table.origin[rows], [sum(f.seen) or np.inf for f in table.schema.features]
    rounded = grid.nearest(values, every)
    values = np.where(changed_cells(values, origin) & (rounded < n_seen), rounded, origin)
    values, _ = rules.derive(values, rows)
    measures = engine.cost(table).measure(values, rows)
    return RawDraws(
        rows, values, codes, rules.check(values, rows), oracle(values, rows)[0], *measures
    )
