"""Find out, on training rows, how much survival each caution buys."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from .._explaining.chunk import Chunk
from .._explaining.request import FittedState, Request, for_training
from .._explaining.solving import Attempt, solve_rows
from .._models.retrained import TRIED_CAUTIONS
from .._models.retraining import FEWEST_TO_SPLIT
from .._tables.table import Table

UNCALIBRATED = ndtr(TRIED_CAUTIONS)  # what would hold if a search could not overfit its guides
_N_READ_ROWS = 256
_N_ASKED_ROWS = 96  # each of their candidates goes to every guide
_FEWEST_ANSWERS = 5


def calibrate(fitted: FittedState, request: Request, sample: Table) -> np.ndarray:
    """The judges' mean survival of the answers found at each caution."""
    retrained = fitted.retrained
    if retrained is None or len(retrained.estimators) < FEWEST_TO_SPLIT:
        return UNCALIBRATED
    request = for_training(fitted, request)
    n_rows = _N_ASKED_ROWS if retrained.joint is None else _N_READ_ROWS
    needy = np.flatnonzero(Chunk(fitted, request, sample).needs_change)[:n_rows]
    calibration = UNCALIBRATED.copy()
    for place, caution in enumerate(TRIED_CAUTIONS):
        chunk = Chunk(fitted, request, sample.take(needy))
        found = solve_rows(
            fitted,
            request,
            chunk,
            np.flatnonzero(chunk.needs_change),
            Attempt(np.ones_like, caution),
            ~chunk.needs_change,
        )
        if len(found.actions) >= _FEWEST_ANSWERS:
            survival = chunk.survival(found.answers, found.actions.sources, were_guided=True)
            calibration[place] = survival.mean()
    return calibration
