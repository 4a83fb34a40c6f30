"""Products and ratios, such as total = months * monthly: exact, or within a narrow band.

Among the logarithms, a product is a sum whose slopes are whole numbers.
"""

from __future__ import annotations

import math

import numpy as np

from ..._expressions.writing import written_value
from .formulas import (
    FEWEST_COMPLETE,
    FITTED_ROWS,
    Identity,
    as_stored,
    decimals_of,
    largest_miss,
    last_digit_of,
    robust_fit,
    rounded_up,
    share_that_holds,
    tolerance,
)
from .sample import ALWAYS, MANY_VALUES, MOSTLY, Sample, is_confirmed

_MOST_FACTORS = 3
_MOST_DIGITS = 7
_OFF_WHOLE = 0.2  # how far a fitted power may be from a whole number
_WIDEST_BAND = 0.15  # how far most rows may be from the product, as a logarithm
_NARROWING = 3  # each column must make the band this many times narrower


def logarithms(cells: np.ndarray) -> np.ndarray:
    """NaN where a number is not positive, and in all of a column that is so in most rows."""
    is_positive = cells > 0
    is_usable = 2 * is_positive.sum(0) > (~np.isnan(cells)).sum(0)
    return np.log(np.where(is_positive & is_usable, cells, np.nan))


def find_product(sample: Sample, features: list[int]) -> Identity | None:
    """A product among these features, solved for the one that seems to be computed from it."""
    powers = _powers(sample, features)
    if powers is None:
        return None
    turned = [_solved_for(j, powers) for j in powers if abs(powers[j]) == 1]
    exact = [found for each in turned if (found := _exact(sample, *each))]
    if exact:
        return max(exact, key=lambda found: found[0])[1]
    if max(map(abs, powers.values())) > 1:  # c * c is near a * b wherever c is their mean
        return None
    return _band(sample, *max(turned, key=lambda each: sum(each[1].values())))


def _powers(sample: Sample, features: list[int]) -> dict[int, int] | None:
    """By feature, the powers at which their product is nearly constant; None if there are none."""
    cells = sample.first_half[:, features]
    logs = np.log(cells[cells.min(1) > 0][:FITTED_ROWS])
    if len(features) < 3 or len(logs) < FEWEST_COMPLETE:
        return None
    slopes = np.r_[-1, robust_fit(logs[:, 0], logs[:, 1:])[0]]
    if (np.abs(np.abs(slopes) - 0.5) < _OFF_WHOLE / 2).any():  # the first is a square, as height is
        slopes *= 2
    powers = np.rint(slopes)
    used = np.flatnonzero(powers)
    is_whole = np.abs(slopes - powers)[used].max() <= _OFF_WHOLE and np.abs(powers).max() <= 2
    if not is_whole or not 3 <= len(used) <= _MOST_FACTORS + 1:
        return None
    rest = logs @ powers
    spread = _spread(rest)
    without_each = (_spread(rest - logs[:, k] * powers[k]) for k in used)
    if spread > _WIDEST_BAND or any(wider < _NARROWING * spread for wider in without_each):
        return None
    return {features[k]: int(powers[k]) for k in used}


def _spread(numbers: np.ndarray) -> float:
    """How far most of the numbers are from their median."""
    known = numbers[~np.isnan(numbers)]
    return float(np.sort(np.abs(known - np.median(known)))[int(MOSTLY * len(known))])


def _solved_for(target: int, powers: dict[int, int]) -> tuple[int, dict[int, int]]:
    return target, {j: -power * powers[target] for j, power in powers.items() if j != target}


def _product(sample: Sample, powers: dict[int, int], constant: float) -> tuple[str, np.ndarray]:
    """The product as text, and its value in each row."""
    text, values = written_value(constant), np.full(len(sample.values), constant)
    for j, power in sorted(powers.items(), key=lambda item: (item[1] < 0, item[0])):
        text += f" {'*' if power > 0 else '/'} {sample.name(j)}" + " ** 2" * (abs(power) == 2)
        factor = sample.values[:, j] ** abs(power)
        values = values * factor if power > 0 else values / factor
    return text.removeprefix("1 * "), np.where(np.isfinite(values), values, np.nan)


def _unit(sample: Sample, powers: dict[int, int], constant: float) -> float:
    """What every value of the product is a multiple of; NaN if it divides."""
    if min(powers.values()) < 0:
        return np.nan
    return constant * math.prod(last_digit_of(sample, j) ** power for j, power in powers.items())


def _ratios(sample: Sample, target: int, powers: dict[int, int]) -> np.ndarray:
    ratios = sample.values[:, target] / _product(sample, powers, 1.0)[1]
    return np.where(np.isfinite(ratios), ratios, np.nan)


def _exact(
    sample: Sample, target: int, powers: dict[int, int]
) -> tuple[tuple[float, ...], Identity] | None:
    """The identity, if only rounding parts the target from the product.

    With it comes how much the target looks computed: how often it is the product to the last
    digit, then how many decimals it has, then how few divisions it takes.
    """
    cells = sample.values[:, target]
    features = [target, *sorted(powers)]
    step = 10.0 ** -sample.features[target].decimals
    allowed = tolerance(cells, 0.51 * step)
    typical = float(np.nanmedian(_ratios(sample, target, powers)))
    constants = [float(f"{typical:.{digits}g}") for digits in range(1, _MOST_DIGITS)]
    results = [_product(sample, powers, constant) for constant in constants]
    n_kept = np.array([np.sum(np.abs(cells - values) <= allowed) for _, values in results])
    shortest = int(np.argmax(n_kept >= ALWAYS * n_kept.max()))
    text, values = results[shortest]
    misses = np.abs(cells - values)
    if n_kept.max() < MOSTLY * np.sum(misses >= 0):
        return None
    share = share_that_holds(sample, features, ~(misses <= allowed))
    if not share:
        return None
    room = written_value(rounded_up(max(largest_miss(misses, allowed), step / 2)))
    identity = Identity(
        features=features,
        condition=f"-{room} <= {sample.name(target)} - {text} <= {room}",
        formula=as_stored(text, np.array([_unit(sample, powers, constants[shortest])]), cells),
        share=share,
    )
    decimals = decimals_of(cells)
    is_same = cells == (values if decimals is None else values.round(decimals))
    n_digits = np.inf if decimals is None else decimals
    return (round(is_same.mean(), 1), n_digits, sum(powers.values())), identity


def _band(sample: Sample, target: int, powers: dict[int, int]) -> Identity | None:
    """The identity that keeps the target between two multiples of the product."""
    ratios = _ratios(sample, target, powers)
    logs = logarithms(ratios)
    usual = ratios[np.abs(logs - np.nanmedian(logs)) <= 4 * _spread(logs)]
    if len(np.unique(sample.values[:, target])) < MANY_VALUES or not len(usual):
        return None
    last_digit = 10.0 ** (np.floor(np.log10(np.median(usual) / 2)) - 1)
    low, high = np.quantile(usual, [1 - ALWAYS, ALWAYS]) / last_digit
    low, high = float(np.floor(low) * last_digit), float(np.ceil(high) * last_digit)
    breaks = (ratios < low) | (ratios > high)
    if not is_confirmed(breaks, ~np.isnan(ratios), MOSTLY):
        return None
    least, most = (_product(sample, powers, end)[0] for end in (low, high))
    return Identity(
        features=[target, *sorted(powers)],
        condition=f"{least} <= {sample.name(target)} <= {most}",
        formula=None,
        middle=_product(sample, powers, float(f"{np.median(usual):.2g}"))[0],
        share=1 - breaks[~np.isnan(ratios)].mean(),
    )
