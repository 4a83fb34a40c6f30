"""Compile, in one go, all the machine code that an explainer can need."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from .._core.margins import deviations_of
from .._expressions.per_row import PerRowReader
from .._models.read.read import ReadModel
from .._solvers.boxes.step import branch_quickly
from .._solvers.climb.solver import climb
from .._solvers.state import SearchState
from .._tables.table import Table
from .chunk import Chunk
from .problems import make_problem, make_scorer
from .request import ExplainSettings, FittedState, make_request, make_rules


def compile_kernels(fitted: FittedState, settings: ExplainSettings, probe: pd.DataFrame) -> None:
    """Run each kernel on no rows, so that no later call stalls when it first needs one."""
    is_read = isinstance(fitted.read, ReadModel)
    table = Table(fitted.schema, probe.head(0))
    # Nothing of the user's is left that could hold a function, which would be given no rows.
    classes = fitted.model.profile.classes
    plain = replace(
        settings,
        target=classes[0] if classes else (0, None),
        threshold=None,
        headroom=0.0,
        rules=[],
        costs={},
        invariants=[],
        robustness=None,
        solver="auto",
    )
    per_row = PerRowReader(table.frame, table)
    request = make_request(fitted, plain, make_rules(fitted, plain), per_row)
    chunk = Chunk(fitted, request, table)
    scorer = make_scorer(fitted, chunk, is_read, None)
    problem = make_problem(fitted, request, chunk, scorer, chunk.rules)
    state = SearchState(problem, 0)
    no_rows = np.zeros(0, int)
    state.offer_unlimited(problem.draws(no_rows))
    fitted.density.factor(fitted.density.values[:1])
    if (model := scorer.structure()) is not None:
        deviations_of(model.raw_of(table.origin), model.goals)
        scorer.score(table.origin, no_rows)
        branch_quickly(state, no_rows)
        climb(state, no_rows)
