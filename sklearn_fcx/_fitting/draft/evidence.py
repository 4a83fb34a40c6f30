"""What the cells of a column show: its codes, its relation to the target, and its usual moves.

`merit` is a number for each row that is higher the nearer the row's `y` is to the target.
"""

from __future__ import annotations

import math
import re

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.isotonic import isotonic_regression

from ..invariants.sample import MANY_VALUES

_BY_CHANCE = 0.005  # a relation that chance gives more often than this is none
_FALSE_IN_A_TABLE = 0.2  # how many columns chance alone may open, on average
_WEAKEST = 0.03  # as a correlation; in a large table, even weaker ones are no chance
_FEWEST_AT_LEVEL = 15
_SMOOTH_SHARE = 0.7  # of what a column's values explain, a quantity explains this much smoothly
_MOST_CODES = 3
_MOST_IN_A_ROW = 20
_NINES = re.compile(r"9*[789]|9{2,}\d")


def codes_of(cells: np.ndarray) -> list[float]:
    """The numbers at either end of a column that stand apart, as -9 or 999 do."""
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    codes = []
    n_negative = int((values < 0).sum())
    if 0 < n_negative <= _MOST_CODES < len(values) - n_negative:
        is_apart = values[n_negative] - values[n_negative - 1] > 2
        is_spike = counts[:n_negative].max() > 3 * counts[n_negative : n_negative + 2].max()
        are_whole = not (values[:n_negative] % 1).any()
        if are_whole and (is_apart or (is_spike and len(values) >= MANY_VALUES)):
            codes += values[:n_negative].tolist()
    kept = ~np.isin(values, codes)
    for way in (1, -1):
        codes += _far_out(values[kept][::way], counts[kept][::way])
    return sorted(codes)


def _far_out(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """The last few values, if a wide gap parts them from the rest, and they look like codes."""
    for n in range(1, min(_MOST_CODES + 1, len(values) - _MOST_CODES)):
        last = values[-n:]
        gap = abs(values[-n] - values[-n - 1]) / abs(values[-n - 1] - values[0])
        are_nines = all(_NINES.fullmatch(f"{abs(value):.0f}") for value in last)
        is_heap = counts[-n:].min() >= max(0.01 * counts.sum(), _FEWEST_AT_LEVEL)
        could_be_codes = last.all() and not (last % 1).any() and counts[-n:].sum() > 2
        if could_be_codes and ((are_nines and gap > 0.5) or (is_heap and gap > 3)):
            return last.tolist()
    return []


def trend(cells: np.ndarray, merit: np.ndarray, n_tried: int) -> float:
    """The rank correlation of a number or tier with `merit`; 0 if chance could explain it.

    The fewer columns are tried, the less often chance deceives, so the less evidence each needs.
    """
    known = ~np.isnan(cells)
    cells, merit = cells[known], merit[known]
    if len(cells) < 3 or not np.ptp(cells) or not np.ptp(merit):
        return 0.0
    by_rank, by_value = stats.pearsonr(stats.rankdata(cells), merit), stats.pearsonr(cells, merit)
    by_chance = np.clip(_FALSE_IN_A_TABLE / n_tried, _BY_CHANCE, 10 * _BY_CHANCE)
    agree = by_rank.statistic * by_value.statistic > 0
    is_real = (min(by_rank.pvalue, by_value.pvalue) if agree else by_rank.pvalue) < by_chance
    return float(by_rank.statistic) * bool(is_real and abs(by_rank.statistic) >= _WEAKEST)


def merit_by_level(cells: np.ndarray, merit: np.ndarray) -> pd.DataFrame:
    """The `mean` merit and the `size` of each value that enough rows have."""
    levels = pd.Series(merit).groupby(cells).agg(["mean", "size"])
    return levels[levels["size"] >= _FEWEST_AT_LEVEL]


def association(levels: pd.DataFrame, merit: np.ndarray) -> float:
    """How much the levels differ in merit, like a correlation; 0 if chance could explain it."""
    if len(levels) < 2:
        return 0.0
    explained = _unexplained(levels, np.average(levels["mean"], weights=levels["size"]), merit)
    strength = math.sqrt(explained / levels["size"].sum())
    return strength * (
        stats.chi2.sf(explained, len(levels) - 1) < _BY_CHANCE and strength >= _WEAKEST
    )


def is_jagged(levels: pd.DataFrame, merit: np.ndarray) -> bool:
    """True if merit jumps up and down from one value to the next, as it does for codes."""
    if len(levels) < 3 or 2 * levels["size"].sum() < len(merit):
        return False
    means, sizes = levels["mean"].to_numpy(), levels["size"].to_numpy(float)
    fits = [isotonic_regression(means, sample_weight=sizes, increasing=up) for up in (True, False)]
    if len(levels) >= 8:  # with fewer, a curve goes through almost anything
        places = np.linspace(-1, 1, len(levels))
        fits.append(np.polyval(np.polyfit(places, means, 3, w=np.sqrt(sizes)), places))
    whole = _unexplained(levels, np.average(means, weights=sizes), merit)
    rest = min(_unexplained(levels, fit, merit) for fit in fits)
    by_chance = len(levels) - 2
    is_real = stats.chi2.sf(rest, by_chance) < _BY_CHANCE and rest > 3 * by_chance
    return bool(is_real and rest - by_chance > (1 - _SMOOTH_SHARE) * (whole - by_chance))


def has_hollows(cells: np.ndarray) -> bool:
    """True if some of a few whole numbers are rare between common ones, unlike in a count."""
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    rims = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    is_hollow = (10 * counts < rims) & (rims >= max(0.01 * counts.sum(), _FEWEST_AT_LEVEL))
    return bool(np.ptp(values) < _MOST_IN_A_ROW and is_hollow.sum() >= 2)


def trends_beside_others(columns: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """For each column, the t statistic of its rank in a regression of `merit` on all the ranks."""
    ranks = stats.zscore(stats.rankdata(columns, axis=0, nan_policy="omit"), nan_policy="omit")
    design = np.nan_to_num(ranks)
    inverse = np.linalg.pinv(design.T @ design)
    return inverse @ design.T @ stats.zscore(merit) / np.sqrt(inverse.diagonal())


def _unexplained(levels: pd.DataFrame, fit: np.ndarray | float, merit: np.ndarray) -> float:
    """A chi-squared statistic: how far the levels' means are from a fit."""
    return float(levels["size"] @ (levels["mean"] - fit) ** 2 / (merit.var() or 1))


def determines(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether each code of `first` goes with one code of `second`, which is not nearly constant."""
    n_second = second.max() + 1
    table = np.bincount(first * n_second + second, minlength=(first.max() + 1) * n_second)
    table = table.reshape(-1, n_second)
    n_missed = len(first) - table.max(1).sum()
    return bool(100 * n_missed < len(first) - table.sum(0).max())


def manageable_move(cells: np.ndarray) -> float:
    """Half the span of the middle 80% of the rows; if most have one value, a usual step off it."""
    cells = cells[~np.isnan(cells)]
    low, median, high = np.quantile(cells, [0.1, 0.5, 0.9])
    others = cells[cells != median]
    step_off = np.median(np.abs(others - median)) if 2 * len(others) < len(cells) else 0
    return float(max((high - low) / 2, step_off))


def round_below(size: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is at most `size`."""
    power = math.floor(math.log10(size))
    return max(step for digit in (1, 2, 5) if (step := float(f"{digit}e{power}")) <= size * 1.001)
