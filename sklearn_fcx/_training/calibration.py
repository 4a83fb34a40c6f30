"""Find out, on training rows, how much survival each `n_std` buys."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from .._core.arrays import Candidates
from .._explaining.chunk import Chunk
from .._explaining.request import FittedState, Request, for_training
from .._explaining.solving import Attempt, solve_rows
from .._models.retrained.models import TRIED_N_STD
from .._models.retrained.retraining import FEWEST_TO_SPLIT
from .._tables.table import Table

UNCALIBRATED = ndtr(TRIED_N_STD)  # what would hold if a search could not overfit its guides
_N_ROWS = 256
_N_SLOW_ROWS = 32  # where the guides are asked, or the branch and bound is the only solver
_FEWEST_ANSWERS = 5


def calibrate(fitted: FittedState, request: Request, sample: Table) -> np.ndarray:
    """The judges' mean survival of the answers found at each `n_std`."""
    retrained = fitted.retrained
    if retrained is None or len(retrained.estimators) < FEWEST_TO_SPLIT:
        return UNCALIBRATED
    request = for_training(fitted, request)
    needy = np.flatnonzero(Chunk(fitted, request, sample).needs_change)[:_N_ROWS]
    chunk = Chunk(fitted, request, sample.take(needy))
    is_quick = retrained.joint is not None and not chunk.rules.defined
    starts = Candidates(needy[:0], chunk.rules.limits.origin[:0])
    rows = np.flatnonzero(chunk.needs_change)
    calibration = UNCALIBRATED.copy()
    # The plain solve comes first, so that no time goes to rows that have no answer at all.
    for place, n_std in enumerate([None, *TRIED_N_STD], -1):
        chunk.budget.renew()
        attempt = Attempt(n_std=n_std)
        found = solve_rows(
            fitted, request, chunk, rows, attempt, np.zeros(len(needy), bool), starts
        )
        rows = found.cells.sources[: _N_ROWS if is_quick else _N_SLOW_ROWS]
        if len(rows) < _FEWEST_ANSWERS:
            break
        if n_std is not None:
            survival = chunk.survival(found.answers, found.cells.sources, were_guided=True)
            calibration[place] = survival.mean()
    return calibration
