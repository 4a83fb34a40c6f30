"""Invariants of two columns: one is at most the other, or a level of one fixes the other."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..._expressions.writing import written_value
from .sample import ALWAYS, Sample, beats_chance, is_confirmed, without_implied

_SCREENED_ROWS = 64  # a pair that fails in these few is not looked at further
_MOST_PAIRS = 3000
_NEAR = 0.1  # relative; a true limit is nearly reached now and then, and "cars <= area" never is
_MOST_LEVELS = 30
_FEWEST_AT_LEVEL = 30
_MOST_FIXED = 40  # each one slows every call


def orders(sample: Sample) -> list[tuple[int, int]]:
    """The pairs of numbers of which the first is at most the second."""
    numbers = np.array(sample.numbers, int)
    first_rows = sample.values[:_SCREENED_ROWS, numbers]
    n_above = sum((row[:, None] > row for row in first_rows), np.zeros((len(numbers),) * 2))
    highest = np.array([sample.features[j].maximum for j in numbers])
    lowest = np.array([sample.features[j].minimum for j in numbers])
    may_hold = (n_above <= 2) & (n_above.T > 0) & (highest[:, None] > lowest)
    found = []
    for first, second in numbers[np.argwhere(may_hold)[:_MOST_PAIRS]].tolist():
        a, b = sample.values[:, first], sample.values[:, second]
        counts = ~np.isnan(a + b)
        if not is_confirmed(a > b, counts):
            continue
        a, b = a[counts], b[counts]
        by_chance = np.searchsorted(np.sort(b), a).mean() / len(a)
        is_reached = (b - a < _NEAR * np.abs(b)).mean() > 1 - ALWAYS
        if is_reached and beats_chance((a > b).sum(), len(a), by_chance, len(numbers) ** 2):
            found.append((first, second))
    return without_implied(found)


def fixed_by_levels(sample: Sample) -> list[str]:
    """Conditions which say that at some levels of one column, another has a certain value."""
    features = sample.features
    causes = [j for j, f in enumerate(features) if f.kind == "category" and _are_plain(f.levels)]
    effects = np.array([*causes, *sample.numbers], int)
    cells = sample.values[:, effects]
    n_tried = sum(len(features[j].levels) for j in causes) * len(effects)
    evidence = {}
    for j in (j for j in causes if len(features[j].levels) <= _MOST_LEVELS):
        for level in range(len(features[j].levels)):
            is_at_level = sample.values[:, j] == level
            if is_at_level.sum() < _FEWEST_AT_LEVEL:
                continue
            first_rows = np.sort(cells[is_at_level][:_FEWEST_AT_LEVEL], axis=0)
            usual = first_rows[_FEWEST_AT_LEVEL // 3]  # missing cells are sorted last
            n_others = ((first_rows != usual) & ~np.isnan(first_rows)).sum(0)
            for c in np.flatnonzero((n_others <= 1) & ~np.isnan(usual) & (effects != j)):
                differs = cells[:, c] != usual[c]
                is_known = ~np.isnan(cells[:, c])
                counts = is_at_level & is_known
                by_chance = differs[is_known].mean()
                if is_confirmed(differs, counts) and beats_chance(
                    differs[counts].sum(), counts.sum(), by_chance, n_tried
                ):
                    link = (j, float(level)), (int(effects[c]), float(usual[c]))
                    evidence[link] = counts.sum() * by_chance

    links = without_implied(sorted(evidence, key=lambda link: -evidence[link]))
    table = pd.DataFrame(
        [(*cause, *effect, evidence[cause, effect]) for cause, effect in links],
        columns=["cause", "level", "effect", "value", "evidence"],
    )
    groups = sorted(
        table.groupby(["cause", "effect", "value"]), key=lambda g: -g[1]["evidence"].sum()
    )
    return [
        _clause(sample, cause, effect, value, group["level"])
        for (cause, effect, value), group in groups[:_MOST_FIXED]
    ]


def _are_plain(levels: tuple[object, ...]) -> bool:
    """Whether an expression can name them: all text, or all numbers."""
    return any(all(isinstance(level, kind) for level in levels) for kind in (str, int | float))


def _clause(sample: Sample, cause: int, effect: int, value: float, codes: pd.Series) -> str:
    levels = [written_value(sample.features[cause].levels[int(code)]) for code in sorted(codes)]
    elsewhere = f"!= {levels[0]}" if len(levels) == 1 else f"not in ({', '.join(levels)})"
    feature = sample.features[effect]
    fixed = written_value(float(value) if feature.is_number else feature.levels[int(value)])
    return f"{sample.name(cause)} {elsewhere} or {sample.name(effect)} == {fixed}"
