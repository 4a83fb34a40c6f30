"""Learn what a table holds: its features, their levels, ranges and units."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ._feature import Feature
from ._messages import did_you_mean, listing, unknown

MAX_WIDTH = 5000
_NUMBERS = {"integer", "floating", "mixed-integer-float", "integer-na", "decimal"}
_DATES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}
_FEW_LEVELS = 20  # below this, distinct values are no sign of an identifier


@dataclass(frozen=True)
class Schema:
    columns: tuple[Any, ...]
    dtypes: tuple[Any, ...]
    features: tuple[Feature, ...]

    @cached_property
    def _feature_of(self) -> dict[Any, int]:
        return {self.columns[c]: j for j, f in enumerate(self.features) for c in f.columns}

    def locate(self, name: Any, where: str) -> int:
        """The position of the feature that holds the column `name`."""
        if isinstance(name, list | set) or name not in self._feature_of:
            raise unknown("feature", name, self.columns, where)
        return self._feature_of[name]


def learn_schema(
    frame: pd.DataFrame,
    categorical: Any = None,
    ordinal: Mapping[Any, Sequence[Any]] | None = None,
    groups: Sequence[Sequence[Any]] | None = None,
) -> Schema:
    """Describe `frame`. Unless `groups` is None, further one-hot groups are looked for too."""
    columns = tuple(frame.columns.tolist())
    if not isinstance(ordinal, Mapping | None):
        raise TypeError(
            f"ordinal_features is a {type(ordinal).__name__}. Give a dict from column to levels, "
            "lowest first, such as {'size': ['S', 'M', 'L']}."
        )
    ordinal = ordinal or {}
    declared = column_names(categorical, columns, "categorical_features")
    column_names(list(ordinal), columns, "ordinal_features")
    features = [
        _learn_column(frame.iloc[:, c], c, name, name in declared, ordinal.get(name))
        for c, name in enumerate(columns)
    ]
    if groups is not None:
        features = _merge_groups(frame, features, groups)
    _warn_of_passive(frame, features)
    _check_width(features)
    return Schema(columns, tuple(frame.dtypes), tuple(features))


def column_names(given: Any, columns: Sequence[Any], where: str) -> list[Any]:
    """Read a parameter that names columns: one name, several, or a mask."""
    names = [] if given is None else [given] if np.ndim(given) == 0 else list(given)
    if isinstance(given, set | frozenset):
        names = list(given)
    if len(names) == len(columns) and all(isinstance(n, bool | np.bool_) for n in names):
        return [name for name, chosen in zip(columns, names, strict=True) if chosen]
    for name in names:
        if name not in columns:
            raise unknown("feature", name, columns, where)
    return names


def as_floats(column: pd.Series, name: Any) -> np.ndarray:
    numbers = column.to_numpy(float, na_value=np.nan)
    if np.isinf(numbers).any():
        raise ValueError(
            f"Column {name!r} holds infinity (inf), first at position "
            f"{np.isinf(numbers).argmax()}. Replace it with a number, or with NaN for missing."
        )
    return numbers


def _learn_column(
    column: pd.Series, position: int, name: Any, declared: bool, order: Sequence[Any] | None
) -> Feature:
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    content = "categorical" if is_category else infer_dtype(column, skipna=True)
    declared = declared or order is not None
    if content in _NUMBERS and not declared:
        return _learn_number(column, position, name)
    if content in _DATES and not declared:
        return Feature(name, (position,), "passive")
    levels = _distinct_levels(column, name)
    if is_category and column.cat.ordered and order is None:
        order = column.cat.categories.tolist()
    if content == "boolean" and order is None:
        order = [False, True]
    if order is not None:
        return _learn_ordinal(position, name, levels, order)
    if not declared and len(levels) > max(_FEW_LEVELS, column.count() / 2):
        return Feature(name, (position,), "passive")
    return Feature(name, (position,), "category", tuple(levels), (True,) * len(levels))


def _distinct_levels(column: pd.Series, name: Any) -> list[Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories().cat.categories.tolist()
    try:
        levels = column.dropna().unique().tolist()
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} holds an {error}. Each cell of the argument must be a string, "
            "a bool, a date or a number."
        ) from None
    levels = [level.item() if isinstance(level, np.generic) else level for level in levels]
    return sorted(levels, key=lambda level: (isinstance(level, str), level))


def _learn_ordinal(position: int, name: Any, seen: list[Any], order: Iterable[Any]) -> Feature:
    tier_of: dict[Any, int] = {}
    for tier, entry in enumerate(order):
        for level in entry if isinstance(entry, list | tuple | set) else [entry]:
            if tier_of.setdefault(level, tier) != tier:
                raise ValueError(f"ordinal_features[{name!r}] lists {level!r} twice. Keep one.")
    spare = [level for level in tier_of if level not in seen]
    if absent := [level for level in seen if level not in tier_of]:
        hint = "".join(f" It lists {s!r}.{h}" for s in spare if (h := did_you_mean(s, absent)))
        raise ValueError(
            f"ordinal_features[{name!r}] misses the levels {listing(absent)}.{hint} "
            "List every level, lowest first; an inner list ties levels."
        )
    levels = (*seen, *spare)
    tiers = tuple(tier_of[level] for level in levels)
    shown = (True,) * len(seen) + (False,) * len(spare)
    return Feature(name, (position,), "category", levels, shown, tiers)


def _learn_number(column: pd.Series, position: int, name: Any) -> Feature:
    numbers = as_floats(column, name)
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        return Feature(name, (position,), "category")
    median = float(np.median(numbers))
    deviation = np.abs(numbers - median)
    mad = float(np.median(deviation))
    scale = mad or float(deviation.mean()) or 1.0
    distinct = np.unique(numbers)
    knots = distinct
    if len(distinct) > 12:
        # The second sample resolves the tail of a column that is mostly one value.
        samples = [numbers] if mad else [numbers, numbers[deviation > 0]]
        knots = np.unique([np.quantile(v, np.linspace(0, 1, 9), method="nearest") for v in samples])
    return Feature(
        name,
        (position,),
        "number",
        minimum=float(distinct[0]),
        maximum=float(distinct[-1]),
        median=median,
        mad=mad,
        scale=scale,
        decimals=_fewest_decimals(distinct, scale, storage_of(column.dtype)),
        knots=tuple(knots.tolist()),
    )


def storage_of(dtype: Any) -> np.dtype:
    """The NumPy type in which a numeric column keeps its values."""
    storage = getattr(dtype, "numpy_dtype", dtype)
    return storage if isinstance(storage, np.dtype) and storage.kind in "iuf" else np.dtype(float)


def _fewest_decimals(distinct: np.ndarray, scale: float, storage: np.dtype) -> int:
    most = max(0, math.ceil(round(-math.log10(scale / 1000), 9)))
    if storage.kind != "f":
        return 0
    for decimals in range(most):
        rounded = np.round(distinct, decimals).astype(storage)
        if np.allclose(rounded, distinct, rtol=1e-14, atol=0):
            return decimals
    return most


def _merge_groups(
    frame: pd.DataFrame, features: list[Feature], declared: Sequence[Sequence[Any]]
) -> list[Feature]:
    """Replace the columns of each one-hot group by one categorical feature."""
    flags = {c: on for c, f in enumerate(features) if (on := _flag(frame, f)) is not None}
    groups: list[list[int]] = []
    for names in declared:
        column_names(names, list(frame.columns), "OneHot")
        group = sorted({frame.columns.get_loc(name) for name in names})
        if group not in groups:
            _check_group(frame, group, flags, groups)
            groups.append(group)
    taken = {c for group in groups for c in group}
    groups += _find_groups({c: on for c, on in flags.items() if c not in taken})
    merged = dict(enumerate(features))
    for group in groups:
        names = tuple(merged.pop(c).name for c in group)
        seen = tuple(bool(flags[c].any()) for c in group)
        merged[group[0]] = Feature(names[0], tuple(group), "group", names, seen)
    return [merged[c] for c in sorted(merged)]


def _flag(frame: pd.DataFrame, feature: Feature) -> np.ndarray | None:
    """Where a 0/1 column is on, or None for any other column."""
    binary = feature.is_number and feature.minimum >= 0 and feature.maximum <= 1
    if not binary and not (feature.levels and set(feature.levels) <= {0, 1}):
        return None
    numbers = frame.iloc[:, feature.columns[0]].to_numpy(float, na_value=np.nan)
    return numbers == 1 if ((numbers == 0) | (numbers == 1)).all() else None


def _check_group(
    frame: pd.DataFrame, group: list[int], flags: dict[int, np.ndarray], others: list[list[int]]
) -> None:
    for c in group:
        if c not in flags or any(c in other for other in others):
            raise ValueError(
                f"OneHot names {frame.columns[c]!r}, which is in another group or holds more "
                "than 0 and 1. Name each 0/1 column of one category once."
            )


def _find_groups(flags: dict[int, np.ndarray]) -> list[list[int]]:
    """Runs of adjacent 0/1 columns that sum to 1 in every row."""
    groups: list[list[int]] = []
    for start in flags:
        if groups and start <= groups[-1][-1]:
            continue
        covered, stop = flags[start], start + 1
        while stop in flags and not covered.all() and not (covered & flags[stop]).any():
            covered, stop = covered | flags[stop], stop + 1
        if covered.all() and stop - start > 1:
            groups.append(list(range(start, stop)))
    return groups


def _warn_of_passive(frame: pd.DataFrame, features: list[Feature]) -> None:
    reasons = []
    for feature in (f for f in features if f.kind == "passive"):
        column = frame.iloc[:, feature.columns[0]]
        if infer_dtype(column, skipna=True) in _DATES:
            why = "dates; derive a number from them to let it change"
        elif pd.to_numeric(column.astype(object), errors="coerce").count() > column.count() / 2:
            why = "numbers stored as text; convert with pd.to_numeric(..., errors='coerce')"
        else:
            why = f"{column.nunique()} levels in {len(column)} rows, like an identifier"
        reasons.append(f"{feature.name!r} ({why})")
    if reasons:
        warnings.warn(
            f"These columns are never changed and are left out of the encoding: "
            f"{'; '.join(reasons)}. List a column in categorical_features to override this.",
            stacklevel=4,
        )


def _check_width(features: list[Feature]) -> None:
    width = sum(len(f.levels) + f.is_number for f in features)
    if width > MAX_WIDTH:
        widest = max(features, key=lambda f: len(f.levels))
        culprit = f"{widest.name!r} has {len(widest.levels)} levels. " if widest.levels else ""
        raise ValueError(
            f"X would encode to {width} columns, and the limit is {MAX_WIDTH}. {culprit}"
            "Merge rare levels, or drop columns."
        )
