"""Keep other people's data out of an explanation, which may be stored or sent to one person."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import Any

import pandas as pd

from .._core.features import Feature
from .values import is_flag


def pared(feature: Feature, values: Collection[Any]) -> Feature:
    """What the views need of a feature whose changes lead from and to these `values`."""
    bare = partial(Feature, feature.name, feature.columns, feature.kind, decimals=feature.decimals)
    if feature.kind != "category":
        return bare(maximum=float(is_flag(feature)))
    codes = [code for code, level in enumerate(feature.levels) if level in values]
    tiers = feature.tiers and tuple(feature.tiers[code] for code in codes)
    return bare(levels=tuple(feature.levels[code] for code in codes), tiers=tiers)


def without_unused_labels(table: Any) -> Any:
    """A frame or Series with only the categories and index labels that its own rows hold.

    pandas leaves the others in the dtype and the index when some rows are taken out of a table.
    """
    if not isinstance(table, pd.DataFrame | pd.Series):
        return table
    table = table.set_axis(_used_labels(table.index))
    if isinstance(table, pd.DataFrame):
        for name in table.select_dtypes("category"):
            table[name] = table[name].cat.remove_unused_categories()
    return table


def _used_labels(index: pd.Index) -> pd.Index:
    if isinstance(index, pd.MultiIndex):
        index = index.remove_unused_levels()
        return index.set_levels(list(map(_used_labels, index.levels)))
    return index.remove_unused_categories() if isinstance(index, pd.CategoricalIndex) else index
