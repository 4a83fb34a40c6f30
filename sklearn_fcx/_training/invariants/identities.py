"""Exact sums and multiples, such as charge = 0.17 * minutes.

The columns are taken in turn, and each is regressed on those before it that nothing explained. One
that is almost explained is fitted again on its few strong terms alone. It is an identity if that
fit is as exact as the columns' rounding allows. So no identity follows from the others.
"""

from __future__ import annotations

import math

import numpy as np

from .sample import ALWAYS, Sample, is_confirmed, written

_UNEXPLAINED = 0.02  # of a column's variance, which leaves room for a few faulty rows
_WEAKEST_TERM = 0.01  # in standard deviations
_MOST_TERMS = 8
_FEWEST_ROWS = 40
_LOOSEST = 0.05  # of the column's standard deviation, however coarse its rounding
_MOST_DIGITS = 9


def identities(sample: Sample) -> list[tuple[str, list[int]]]:
    """Each identity as a condition, with its features."""
    numbers = np.array(sample.numbers, int)
    covariance = _covariance(sample.first_half[:, numbers])
    is_basis = np.zeros(len(numbers), bool)
    found = []
    for c in range(len(numbers)):
        if covariance[c, c] < _UNEXPLAINED:
            strength = np.abs(covariance[:, c]) * is_basis
            strongest = np.argsort(-strength, kind="stable")[:_MOST_TERMS]
            terms = np.sort(strongest[strength[strongest] > _WEAKEST_TERM])
            if identity := _simplest(sample, numbers[[c, *terms]].tolist()):
                found.append(identity)
                continue
        if covariance[c, c] > 1e-9:
            _sweep(covariance, c)
            is_basis[c] = True
    return found


def _covariance(cells: np.ndarray) -> np.ndarray:
    """The covariance of the standardised columns, over the complete rows if there are enough."""
    is_complete = ~np.isnan(cells).any(1)
    if is_complete.sum() >= _FEWEST_ROWS + 2 * cells.shape[1]:
        cells = cells[is_complete]
    n_known = np.maximum((~np.isnan(cells)).sum(0), 1)
    centred = np.nan_to_num(cells - np.nansum(cells, 0) / n_known)
    size = np.abs(centred).max(0, initial=0)
    centred /= np.where(size > 0, size, 1)  # squares of the raw numbers could overflow
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    return centred.T @ centred


def _sweep(covariance: np.ndarray, c: int) -> None:
    """Regress all columns on this one too. Its line then holds their coefficients."""
    coefficients = covariance[c] / covariance[c, c]
    covariance -= np.outer(covariance[:, c], coefficients)
    covariance[c] = coefficients


def _simplest(sample: Sample, features: list[int]) -> tuple[str, list[int]] | None:
    """An identity among the fewest of these features, solved for the one that reads best."""
    if len(features) < 2 or _fitted(sample, features[0], features[1:]) is None:
        return None
    for j in features[1:]:
        rest = [other for other in features[1:] if other != j]
        if rest and _fitted(sample, features[0], rest):
            features = [features[0], *rest]
    texts = [_fitted(sample, j, [other for other in features if other != j]) for j in features]
    return min(filter(None, texts), key=_awkwardness), features


def _awkwardness(text: str) -> tuple[int, int]:
    return sum(map(text.count, "123456789")), text.count("+")


def _fitted(sample: Sample, target: int, terms: list[int]) -> str | None:
    """The identity, with the shortest coefficients that serve; None if it does not hold."""
    counts = ~np.isnan(sample.values[:, [target, *terms]]).any(1)
    half = sample.first_half[counts[: len(sample.first_half)]]
    if len(half) < _FEWEST_ROWS or not np.ptp(half[:, target]):
        return None
    design = np.column_stack([half[:, terms], np.ones(len(half))])
    usual = np.ones(len(half), bool)
    for _ in range(3):  # a few faulty rows must not bend the fit
        solution = np.linalg.lstsq(design[usual], half[usual, target], rcond=None)[0]
        misses = np.abs(design @ solution - half[:, target])
        usual = misses <= 4 * np.quantile(misses, 0.95)

    steps = 10.0 ** -np.array([sample.features[j].decimals for j in [target, *terms]])
    rounding = 0.51 * steps @ np.abs([1, *solution[:-1]])
    allowed = min(rounding, _LOOSEST * half[:, target].std())
    for digits in range(1, _MOST_DIGITS):
        slopes = np.array([float(f"{slope:.{digits}g}") for slope in solution[:-1]])
        rest = sample.values[:, target] - sample.values[:, terms] @ slopes
        for constant in (0.0, float(f"{np.median(rest[counts]):.{digits}g}")):
            misses = np.abs(rest - constant)
            if is_confirmed(misses > allowed, counts):
                worst = np.quantile(misses[counts], ALWAYS, method="higher")
                worst = misses[misses <= min(allowed, 2 * worst)].max(initial=0)
                is_whole = not worst and (np.r_[steps, slopes, constant] % 1 == 0).all()
                room = 0 if is_whole else max(worst, steps[0] / 2)
                return _text(sample, target, dict(zip(terms, slopes, strict=True)), constant, room)
    return None


def _text(
    sample: Sample, target: int, slopes: dict[int, float], constant: float, room: float
) -> str:
    left = sample.name(target)
    for j, slope in slopes.items():
        factor = "" if abs(slope) == 1 else f"{written(abs(slope))} * "
        left += f" {'-' if slope > 0 else '+'} {factor}{sample.name(j)}"
    if not room:
        return f"{left} == {written(constant)}"
    last_digit = 10.0 ** (math.floor(math.log10(room)) - 1)
    room = (math.floor(room / last_digit + 1e-6) + 1) * last_digit
    return f"{written(constant - room)} <= {left} <= {written(constant + room)}"
