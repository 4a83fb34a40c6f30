"""Confidence intervals. Each is NaN where there are too few rows for one."""

from __future__ import annotations

import numpy as np
from scipy import stats

FEWEST_ROWS = 10
_RESAMPLES = 2000
_CELLS_AT_ONCE = 2_000_000


def rate_interval(n_hits: int, n_rows: int, level: float) -> tuple[float, float]:
    """Wilson's, which stays sound near 0 and 1."""
    if n_rows < FEWEST_ROWS:
        return np.nan, np.nan
    low, high = stats.binomtest(int(n_hits), int(n_rows)).proportion_ci(level, method="wilson")
    return low, high


def median_interval(
    values: np.ndarray, level: float, rng: np.random.Generator
) -> tuple[float, float]:
    """By the percentile bootstrap, which ties do not trouble."""
    if len(values) < FEWEST_ROWS:
        return np.nan, np.nan
    low, high = stats.bootstrap(
        (values,),
        np.median,
        n_resamples=_RESAMPLES,
        batch=1 + _CELLS_AT_ONCE // len(values),
        confidence_level=level,
        method="percentile",
        random_state=rng,
    ).confidence_interval
    return low, high
