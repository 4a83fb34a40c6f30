"""Learn what a table holds: its features, their levels, ranges and units."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .._core.features import Feature
from .._messages import did_you_mean, listing, warn
from .groups import DeclaredGroup, merge_groups
from .numbers import learn_number, storage_of
from .selecting import column_names, require_column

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
    def feature_of(self) -> dict[Any, int]:
        return {self.columns[c]: j for j, f in enumerate(self.features) for c in f.columns}

    @property
    def passive_columns(self) -> list[int]:
        """The positions of the dates, identifiers and free text."""
        return [feature.columns[0] for feature in self.features if feature.kind == "passive"]

    def with_codes(self, codes: Mapping[int, Sequence[float]]) -> Schema:
        """The same table with these codes, by feature, in place of those that `fit` knew."""
        features = list(self.features)
        if all(f.codes == tuple(codes.get(j, ())) for j, f in enumerate(features)):
            return self  # so that what is cached for it still serves
        for j, feature in enumerate(features):
            features[j] = replace(feature, codes=tuple(codes.get(j, ())))
        return replace(self, features=tuple(features))

    def storage(self, j: int) -> np.dtype:
        """The NumPy type that held feature `j` in training."""
        return storage_of(self.dtypes[self.features[j].columns[0]])

    def fixed_decimals(self, j: int) -> int | None:
        """The decimals of a column of integers or `Decimal`s, which can hold no more."""
        places = self.features[j].decimal_places
        return 0 if places is None and self.storage(j).kind != "f" else places

    def locate(self, name: Any, where: str) -> int:
        """The position of the feature that holds the column `name`."""
        if not isinstance(name, str) or name not in self.feature_of:
            require_column(name, self.columns, where)
        return self.feature_of[name]


def learn_schema(
    frame: pd.DataFrame,
    categorical: Any = None,
    ordinal: Mapping[Any, Sequence[Any]] | None = None,
    groups: Sequence[DeclaredGroup] | None = None,
    like_text: Collection[Any] = (),
    apart: Sequence[Collection[Any]] = (),
) -> Schema:
    """Describe `frame`. Unless `groups` is None, further one-hot groups are looked for too.

    The numbers in the columns `like_text` are no quantities: they are levels, or identifiers.
    No group is guessed of which an entry of `apart` names only some columns.
    """
    columns = tuple(frame.columns.tolist())
    if not isinstance(ordinal, Mapping | None):
        raise TypeError(
            f"ordinal_features is a {type(ordinal).__name__}. Give a dict from column to levels, "
            "lowest first, such as {'size': ['S', 'M', 'L']}."
        )
    ordinal = ordinal or {}
    declared = column_names(categorical, columns, "categorical_features")
    for name in ordinal:
        require_column(name, columns, "ordinal_features")
    features = [
        _learn_column(
            frame.iloc[:, c], c, name, name in declared, ordinal.get(name), name in like_text
        )
        for c, name in enumerate(columns)
    ]
    if groups is not None:
        features = merge_groups(frame, features, groups, apart)
    _warn_of_passive(frame, features)
    _check_width(features)
    return Schema(columns, tuple(frame.dtypes), tuple(features))


def _learn_column(
    column: pd.Series,
    position: int,
    name: Any,
    declared: bool,
    order: Sequence[Any] | None,
    is_like_text: bool,
) -> Feature:
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    content = "categorical" if is_category else infer_dtype(column, skipna=True)
    if content == "unknown-array":  # an Arrow type that pandas has no word for
        content = infer_dtype(column.astype(object), skipna=True)
    declared = declared or order is not None
    if content in _NUMBERS and not declared and not is_like_text:
        return learn_number(column, position, name)
    if content in _DATES and not declared:
        return Feature(name, (position,), "passive")
    levels = _distinct_levels(column, name)
    if not declared and len(levels) > max(_FEW_LEVELS, column.count() / 2):
        return Feature(name, (position,), "passive")
    if is_category and column.cat.ordered and order is None:
        order = column.cat.categories.tolist()
    if content == "boolean" and order is None:
        order = [False, True]
    if is_like_text and levels == [0, 1] and order is None:
        order = levels  # a flag keeps its order, as a bool does
    if order is not None:
        return _learn_ordinal(position, name, levels, order)
    return Feature(name, (position,), "category", tuple(levels), (True,) * len(levels))


def _distinct_levels(column: pd.Series, name: Any) -> list[Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories().cat.categories.tolist()
    try:
        levels = column.dropna().astype(object).unique().tolist()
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


def _warn_of_passive(frame: pd.DataFrame, features: list[Feature]) -> None:
    reasons = []
    for feature in (f for f in features if f.kind == "passive"):
        column = frame.iloc[:, feature.columns[0]]
        if infer_dtype(column, skipna=True) in _DATES:
            why = "dates; derive a number from them to let it change"
        elif column.dtype.kind not in "iuf" and _is_mostly_numbers(column):
            why = "numbers stored as text; convert with pd.to_numeric(..., errors='coerce')"
        else:
            n_levels = column.astype(object).nunique()
            why = f"{n_levels} levels in {len(column)} rows, like an identifier"
        reasons.append(f"{feature.name!r} ({why})")
    if reasons:
        warn(
            f"These columns are never changed and are left out of the encoding: "
            f"{'; '.join(reasons)}. List a column in categorical_features to override this.",
        )


def _is_mostly_numbers(column: pd.Series) -> bool:
    return bool(pd.to_numeric(column.astype(object), errors="coerce").count() > column.count() / 2)


def _check_width(features: list[Feature]) -> None:
    width = sum(len(f.levels) + f.is_number for f in features)
    if width > MAX_WIDTH:
        widest = max(features, key=lambda f: len(f.levels))
        culprit = f"{widest.name!r} has {len(widest.levels)} levels. " if widest.levels else ""
        raise ValueError(
            f"X would encode to {width} columns, and the limit is {MAX_WIDTH}. {culprit}"
            "Merge rare levels, or drop columns."
        )
