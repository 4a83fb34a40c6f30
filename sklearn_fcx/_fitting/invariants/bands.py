"""A level that a number decides, such as premature for weeks < 37, or a grade for a score.

The levels then take turns along the number: each has a band of it, and no two bands overlap.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

import numpy as np

from ..._expressions.writing import written_value
from .formulas import Identity
from .sample import ALWAYS, MANY_VALUES, Sample, is_confirmed

_MOST_BANDS = 8
_FEWEST_IN_BAND = 10
_SCREENED_ROWS = 200


def bands(sample: Sample) -> list[Identity]:
    numbers = [j for j in sample.numbers if len(np.unique(sample.values[:, j])) >= MANY_VALUES]
    # Along a number that decides them, the levels change only a few times.
    orders = np.argsort(sample.values[:_SCREENED_ROWS, numbers], axis=0)
    is_known = np.take_along_axis(~np.isnan(sample.values[:_SCREENED_ROWS, numbers]), orders, 0)
    found = []
    for j, feature in enumerate(sample.features):
        cells = sample.values[:, j]
        levels = np.unique(cells[~np.isnan(cells)])
        if feature.kind == "group" or not 2 <= len(levels) <= _MOST_BANDS:
            continue
        n_changes = ((np.abs(np.diff(cells[orders], axis=0)) > 0) & is_known[1:]).sum(0)
        for place in np.flatnonzero(n_changes <= len(levels) + 3):
            if identity := _decided_by(sample, j, numbers[place], levels):
                found.append(identity)
                break
    return found


def _decided_by(sample: Sample, j: int, number: int, levels: np.ndarray) -> Identity | None:
    cells, along = sample.values[:, [j, number]].T
    counts = ~np.isnan(cells + along)
    members = [along[counts & (cells == level)] for level in levels]
    if min(map(len, members)) < _FEWEST_IN_BAND:
        return None
    order = np.argsort(list(map(np.median, members)))
    cuts = [_cut_between(members[low], members[high]) for low, high in pairwise(order)]
    breaks = levels[order][np.searchsorted(np.sort(cuts), along, "right")] != cells
    # A rare level must keep to its own band too.
    if not is_confirmed(breaks, counts) or any(
        breaks[counts & (cells == level)].mean() > 10 * (1 - ALWAYS) for level in levels
    ):
        return None

    feature = sample.features[j]
    values: list[Any] = levels[order].tolist()
    if not feature.is_number:
        values = [feature.levels[int(code)] for code in values]
    parts = [
        f"{written_value(value)} if {sample.name(number)} < {written_value(cut)} else "
        for value, cut in zip(values, cuts, strict=False)
    ]
    formula = "".join(parts) + written_value(values[-1])
    return Identity(
        features=[j, number],
        condition=f"{sample.name(j)} == ({formula})",
        formula=formula,
        share=1 - breaks[counts].mean(),
    )


def _cut_between(lower: np.ndarray, upper: np.ndarray) -> float:
    """The roundest number that parts the two best: `lower` is under it, and `upper` is not."""
    values = np.unique(np.r_[lower, upper])
    n_under = np.searchsorted(np.sort(lower), values)
    n_wrong = len(lower) - n_under + np.searchsorted(np.sort(upper), values)
    at = max(int(n_wrong.argmin()), 1)
    low, high = values[[at - 1, min(at, len(values) - 1)]].tolist()
    for decimals in range(-math.ceil(math.log10(abs(low) + abs(high) + 1)), 12):
        cut = round(math.floor(high * 10.0**decimals + 1e-9) / 10.0**decimals, max(decimals, 0))
        if cut > low:
            return cut
    return high
