"""What sums and products have in common: how they are recorded, and when they count as true."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .sample import ALWAYS, MANY_VALUES, MOSTLY, Sample, is_confirmed

FEWEST_COMPLETE = 40  # rows in which all of a formula's columns are known
_LOOSEST = 0.05  # of the column's standard deviation, however coarse its rounding
_REWEIGHTINGS = 8
_LEAST_PROGRESS = 0.9  # a fit whose usual miss shrinks by less has settled
FITTED_ROWS = 400
_MOST_DECIMALS = 8


@dataclass(frozen=True, kw_only=True)
class Identity:
    """The first of the `features` follows from the others, in this `share` of the rows."""

    features: list[int]
    condition: str
    formula: str | None  # what the first feature is; None if only a band around it is known
    share: float
    middle: str | None = None  # of such a band
    is_exact: bool = False  # of a sum: it holds to the last digit, with no rounding


def robust_fit(target: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress `target` on the columns of `terms`, giving rows that miss by far almost no weight.

    Returns the slopes, and by how much each row misses.
    """
    scales = np.maximum(terms.std(0), np.finfo(float).tiny)
    design = np.column_stack([(terms - terms.mean(0)) / scales, np.ones(len(terms))])
    weights = np.ones(len(target))
    usual = np.inf
    for _ in range(_REWEIGHTINGS):
        weighted = design.T * weights
        solution = np.linalg.lstsq(weighted @ design, weighted @ target, rcond=None)[0]
        misses = np.abs(design @ solution - target)
        usual, before = np.sort(misses)[len(misses) * 3 // 4], usual
        if not 0 < usual < _LEAST_PROGRESS * before:
            break
        weights = 1 / (1 + (misses / usual) ** 2)
    return solution[:-1] / scales, misses


def complete_rows(cells: np.ndarray) -> np.ndarray:
    return cells[~np.isnan(cells.sum(1))]


def tolerance(cells: np.ndarray, rounding: float) -> float:
    """How far rounding may take a column with these cells from its formula."""
    return min(rounding, _LOOSEST * cells[~np.isnan(cells)].std())


def share_that_holds(sample: Sample, features: list[int], breaks: np.ndarray) -> float:
    """The share of the complete rows that keep an exact formula; 0 if it does not count as true.

    A formula that fails in some rows must also hold where each column is not at its usual value.
    Otherwise two columns that are mostly 0 would count as equal.
    """
    cells = sample.values[:, features]
    counts = ~np.isnan(cells).any(1)
    is_true = is_confirmed(breaks, counts, ALWAYS)
    if not is_true and len(np.unique(cells[counts, 0])) >= MANY_VALUES:
        is_unusual = cells != np.median(cells[counts], axis=0)
        is_true = all(is_confirmed(breaks, counts & some, MOSTLY) for some in is_unusual.T)
    return float(is_true * (1 - breaks[counts].mean()))


def largest_miss(misses: np.ndarray, allowed: float) -> float:
    """The largest miss that rounding explains, and not a faulty row that happens to be near."""
    usual = np.quantile(misses[misses <= allowed], 0.98, method="higher")
    return float(misses[misses <= min(allowed, 2 * usual)].max())


def rounded_up(room: float) -> float:
    """A little more than `room`, in two digits."""
    last_digit = 10.0 ** (math.floor(math.log10(room)) - 1)
    return (math.floor(room / last_digit + 1e-6) + 1) * last_digit


def decimals_of(cells: np.ndarray) -> int | None:
    """The decimals that a column was rounded to; None if it was not."""
    allowed = 1e-13 * np.abs(cells)
    fits = (
        decimals
        for decimals in range(_MOST_DECIMALS)
        if not (np.abs(cells.round(decimals) - cells) > allowed).any()
    )
    return next(fits, None)


def last_digit_of(sample: Sample, j: int) -> float:
    """What a column's cells are multiples of, changed or not; NaN if they were not rounded."""
    decimals = decimals_of(sample.values[:, j])
    return np.nan if decimals is None else 10.0 ** -max(decimals, sample.features[j].decimals)


def as_stored(formula: str, units: np.ndarray, cells: np.ndarray) -> str:
    """The formula, rounded as its column's `cells` are, if it can give more decimals.

    Whatever its terms become, its result is a sum of multiples of `units`, unless one is NaN. The
    training rows cannot tell: 0.32 * percent is whole in all of them, but not for 94 percent.
    """
    decimals = decimals_of(cells)
    if decimals is None:
        return formula
    if not np.isnan(units).any() and decimals_of(units) in range(decimals + 1):
        return formula
    return f"round({formula}, {decimals})" if decimals else f"round({formula})"
