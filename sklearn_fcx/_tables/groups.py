"""Recognise 0/1 columns that together encode one category, and make them one feature."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from .._core.features import NONE_ON, Feature
from .._messages import listing, warn
from .selecting import require_column

_BY_CHANCE = 0.02
_SEPARATOR = re.compile(r"[_=:.\[ -]")

Flags = dict[int, np.ndarray]  # by column position: 1, 0, or NaN where missing


@dataclass(frozen=True)
class DeclaredGroup:
    """What a `OneHot` rule says."""

    names: tuple[Any, ...]
    allow_none: bool


def merge_groups(
    frame: pd.DataFrame,
    features: list[Feature],
    declared: Sequence[DeclaredGroup],
    apart: Sequence[Collection[Any]] = (),
) -> list[Feature]:
    """Replace the columns of each one-hot group by one feature. `features` has one a column.

    Each entry of `apart` names columns that a rule treats otherwise than all the others.
    """
    flags = _read_flags(frame, dict(enumerate(features)))
    allows_none = _declared_groups(frame, flags, declared)
    allows_none |= dict.fromkeys(_adjacent_groups(_without(flags, allows_none)), False)
    for group in _groups_by_prefix(_without(flags, allows_none), frame.columns):
        names = frame.columns[list(group)].tolist()
        has_none = bool((_n_on(flags, group) == 0).any())
        if has_none and any(0 < len({*names} & {*some}) < len(names) for some in apart):
            continue
        if has_none and _chance_of_never_meeting(flags, group) > _BY_CHANCE:
            warn(
                f"No training row has two of {listing(names)} on, but they are so rare that this "
                "may be chance. They count as separate flags. If they are levels of one category, "
                "add OneHot(..., allow_none=True) to constraints."
            )
            continue
        allows_none[group] = has_none

    merged = dict(enumerate(features))
    for group, allow_none in allows_none.items():
        levels = [merged.pop(c).name for c in group]
        seen = [bool((flags[c] == 1).any()) for c in group]
        if allow_none:
            levels.append(NONE_ON)
            seen.append(True)
        merged[group[0]] = Feature(levels[0], group, "group", tuple(levels), tuple(seen))
    return [merged[c] for c in sorted(merged)]


def exclusive_flags(frame: pd.DataFrame, features: Sequence[Feature]) -> list[list[int]]:
    """The positions of columns that are never on together, and that a rule has kept apart."""
    alone = {feature.columns[0]: feature for feature in features if feature.kind != "group"}
    flags = _read_flags(frame, alone)
    groups = _groups_by_prefix(flags, frame.columns)
    return [list(group) for group in groups if _chance_of_never_meeting(flags, group) <= _BY_CHANCE]


def _without(flags: Flags, groups: Iterable[tuple[int, ...]]) -> Flags:
    taken = {c for group in groups for c in group}
    return {c: flag for c, flag in flags.items() if c not in taken}


def _chance_of_never_meeting(flags: Flags, group: Sequence[int]) -> float:
    """The chance that independent flags, each as often on as these, share no row."""
    n_rows = len(flags[group[0]])
    counts = np.array([np.nansum(flags[c]) for c in group])
    n_taken = np.cumsum(counts) - counts
    return float(np.prod(hypergeom.pmf(0, n_rows, n_taken, counts)))


def _read_flags(frame: pd.DataFrame, by_column: Mapping[int, Feature]) -> Flags:
    flags = {}
    for c, feature in by_column.items():
        small_numbers = feature.is_number and feature.minimum >= 0 and feature.maximum <= 1
        binary_levels = feature.levels and set(feature.levels) <= {0, 1}
        if small_numbers or binary_levels:
            numbers = frame.iloc[:, c].to_numpy(float, na_value=np.nan)
            if np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
                flags[c] = numbers
    return flags


def _n_on(flags: Flags, group: Sequence[int]) -> np.ndarray:
    return np.sum([flags[c] for c in group], axis=0)


def _declared_groups(
    frame: pd.DataFrame, flags: Flags, declared: Sequence[DeclaredGroup]
) -> dict[tuple[int, ...], bool]:
    """Each declared group's column positions, and whether all zeros is one of its levels."""
    groups: dict[tuple[int, ...], bool] = {}
    for entry in declared:
        for name in entry.names:
            require_column(name, frame.columns.tolist(), "OneHot")
        group = tuple(sorted({frame.columns.get_loc(name) for name in entry.names}))
        others = {c for other in groups if other != group for c in other}
        for c in group:
            if c not in flags or c in others:
                raise ValueError(
                    f"OneHot names {frame.columns[c]!r}, which is in another group or holds more "
                    "than 0 and 1. Name each 0/1 column of one category once."
                )
        groups[group] = entry.allow_none and groups.get(group, True)
        if not entry.allow_none and (_n_on(flags, group) == 0).any():
            warn(
                f"Some training rows have none of {listing(entry.names)} on, as with "
                "drop_first=True. To let an answer move to that level, write "
                "OneHot(..., allow_none=True)."
            )
    return groups


def _adjacent_groups(flags: Flags) -> list[tuple[int, ...]]:
    """Runs of adjacent columns of which exactly one is on in every row, whatever their names."""
    groups: list[tuple[int, ...]] = []
    for start in flags:
        if groups and start <= groups[-1][-1]:
            continue
        n_on = flags[start]
        stop = start + 1
        while stop in flags and (n_on == 0).any() and (n_on <= 1).all():
            n_on = n_on + flags[stop]
            stop += 1
        if (n_on == 1).all() and stop - start > 1:
            groups.append(tuple(range(start, stop)))
    return groups


def _groups_by_prefix(flags: Flags, names: pd.Index) -> list[tuple[int, ...]]:
    """Columns whose names start alike, such as job_cook and job_pilot, and never two on."""
    by_prefix = defaultdict(list)
    for c in flags:
        if isinstance(names[c], str):
            for separator in _SEPARATOR.finditer(names[c], 1):
                by_prefix[names[c][: separator.end()]].append(c)

    groups = []
    taken: set[int] = set()
    # Short prefixes go first, since a level's own name may hold a separator too.
    for prefix in sorted(by_prefix, key=len):
        group = tuple(c for c in by_prefix[prefix] if c not in taken)
        if len(group) > 1 and not (_n_on(flags, group) > 1).any():
            groups.append(group)
            taken.update(group)
    return groups
