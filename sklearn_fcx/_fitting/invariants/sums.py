"""Exact sums and multiples, such as area = first + second, or charge = 0.17 * minutes."""

from __future__ import annotations

import numpy as np

from ..._expressions.writing import written_value
from .formulas import (
    FEWEST_COMPLETE,
    FITTED_ROWS,
    Identity,
    as_stored,
    complete_rows,
    largest_miss,
    last_digit_of,
    robust_fit,
    rounded_up,
    share_that_holds,
    tolerance,
)
from .sample import ALWAYS, MOSTLY, Sample

_MOST_DIGITS = 9
_CLOSE = 1.1
_IDLE_TERM = 1e-3  # of the column's standard deviation


def find_sum(sample: Sample, features: list[int]) -> Identity | None:
    """A sum among the fewest of these features, solved for the one that reads best."""
    slopes = _slopes(sample, features)
    if slopes is None:
        return None
    spreads = np.nanstd(sample.values[:, features], axis=0)
    is_needed = np.abs(slopes) * spreads[1:] > _IDLE_TERM * spreads[0]
    features = [features[0], *np.compress(is_needed, features[1:]).tolist()]
    best = _fitted(sample, features)
    if best is None:
        return None
    for j in features[1:]:
        shorter = _fitted(sample, [other for other in best.features if other != j])
        if shorter is not None and shorter.share >= ALWAYS * best.share:
            best = shorter
    turned = [[j, *sorted(set(best.features) - {j})] for j in best.features[1:]]
    return min(filter(None, [best, *(_fitted(sample, each) for each in turned)]), key=_awkwardness)


def _awkwardness(identity: Identity) -> tuple[int, bool, int]:
    """A total reads better than a difference. Next, an exact formula; then short coefficients."""
    n_digits = sum(map(identity.condition.count, "123456789"))
    return identity.condition.count(" + "), not identity.is_exact, n_digits


def _allowed_miss(sample: Sample, features: list[int], slopes: np.ndarray) -> float:
    steps = 10.0 ** -np.array([sample.features[j].decimals for j in features])
    return tolerance(sample.values[:, features[0]], 0.51 * steps @ np.abs([1, *slopes]))


def _slopes(sample: Sample, features: list[int]) -> np.ndarray | None:
    """The slopes of the first feature on the others; None unless they explain most rows."""
    cells = complete_rows(sample.first_half[:, features])
    if len(features) < 2 or len(cells) < FEWEST_COMPLETE or not np.ptp(cells[:, 0]):
        return None
    some = cells[:FITTED_ROWS]
    slopes, misses = robust_fit(some[:, 0], some[:, 1:])
    allowed = _allowed_miss(sample, features, slopes)
    if not np.mean(misses <= 2 * allowed) >= MOSTLY:
        return None
    # All the rows that keep it give more digits than a few do.
    rest = cells[:, 0] - cells[:, 1:] @ slopes
    kept = cells[np.abs(rest - np.median(rest)) <= 2 * allowed]
    kept = kept - kept.mean(0)
    return np.linalg.lstsq(kept[:, 1:], kept[:, 0], rcond=None)[0] if len(kept) else None


def _fitted(sample: Sample, features: list[int]) -> Identity | None:
    """The sum, with the shortest coefficients that serve; None if it does not hold."""
    exact = _slopes(sample, features)
    if exact is None:
        return None
    cells = complete_rows(sample.values[:, features])
    allowed = _allowed_miss(sample, features, exact)
    rest = cells[:, 0] - cells[:, 1:] @ exact
    misses = np.abs(rest - np.median(rest))
    if not (misses <= allowed).any():
        return None
    # Shorter coefficients must fit about as closely as the exact ones do.
    last_digit = 10.0 ** -sample.features[features[0]].decimals
    close = min(allowed, max(_CLOSE * largest_miss(misses, allowed), 0.51 * last_digit))
    most = np.sum(misses <= close)
    for digits in range(1, _MOST_DIGITS):
        slopes = np.array([float(f"{slope:.{digits}g}") for slope in exact])
        rest = cells[:, 0] - cells[:, 1:] @ slopes
        for constant in (0.0, float(f"{np.median(rest):.{digits}g}")):
            if np.sum(np.abs(rest - constant) <= close) >= max(ALWAYS * most, 1):
                return _identity(sample, features, slopes, constant, allowed)
    return None


def _identity(
    sample: Sample, features: list[int], slopes: np.ndarray, constant: float, allowed: float
) -> Identity | None:
    cells = sample.values[:, features]
    results = cells[:, 1:] @ slopes + constant
    misses = np.abs(cells[:, 0] - results)
    share = share_that_holds(sample, features, misses > allowed)
    if not share or not slopes.all():
        return None
    target, *terms = map(sample.name, features)
    left = _weighted([1, *-slopes], [target, *terms])
    worst = largest_miss(misses, allowed)
    steps = 10.0 ** -np.array([sample.features[j].decimals for j in features])
    condition = f"{left} == {written_value(constant)}"
    if worst or (np.r_[steps, slopes, constant] % 1).any():
        room = rounded_up(max(worst, steps[0] / 2))
        condition = (
            f"{written_value(constant - room)} <= {left} <= {written_value(constant + room)}"
        )
    formula = _weighted(slopes, terms)
    if constant:
        formula += f" {'+' if constant > 0 else '-'} {written_value(abs(constant))}"
    units = slopes * [last_digit_of(sample, j) for j in features[1:]]
    stored = as_stored(formula, np.r_[units, constant], cells[:, 0])
    is_exact = stored == formula and worst < steps[0] / 2
    return Identity(
        features=features, condition=condition, formula=stored, share=share, is_exact=is_exact
    )


def _weighted(slopes: np.ndarray | list[float], names: list[str]) -> str:
    """Such as "a - 0.5 * b"."""
    text = ""
    for slope, name in zip(slopes, names, strict=True):
        factor = "" if abs(slope) == 1 else f"{written_value(float(abs(slope)))} * "
        text += f" {'+' if slope > 0 else '-'} {factor}{name}"
    return text.removeprefix(" + ").lstrip()
