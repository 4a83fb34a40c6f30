"""Bring the contents of an older `save` file up to the present format."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.common import common_values
from .._core.features import as_typed
from .._core.shares import learn_shares
from .._tables.numbers import decimal_places, listed_values, storage_of
from .._tables.schema import Schema

_LEAST_STEP = 0.005


def upgrade(document: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Fill in, in place, whatever the file's format did not hold."""
    if "costs" not in document:
        _from_format_1(document, arrays)
    if "invariants" not in document:  # format 2 had none, and its answers stay as they were
        document["invariants"] = None
        document["params"]["invariants"] = None
    # Up to format 3 the kept rows were real, so `load` can see for itself what the model uses.
    document.setdefault("was_read", True)
    document.setdefault("identity", hashlib.sha256(arrays["document"].tobytes()).hexdigest())
    if "is_summary" not in document:
        document["is_summary"] = False
        _add_common_values(document["schema"], arrays)
    document.setdefault("is_trained_briefly", False)
    if "equations" not in document:  # they were straight, with no tolerance, and a graph made none
        learned = document["slopes"].items()
        document["equations"] = {key: {"slopes": own, "tolerance": 0.0} for key, own in learned}
        document["limits_whole_change"] = True
        arrays["edges"] = np.zeros((len(document["schema"].features),) * 2, bool)


def _add_common_values(schema: Schema, arrays: dict[str, np.ndarray]) -> None:
    """Up to format 4, only the kept rows can tell. Without any, levels count as common."""
    kept = arrays["density.values"]
    for j, feature in enumerate(schema.features):
        common = common_values(kept[:, j])
        if not len(kept) and feature.is_categorical:
            common = np.arange(len(feature.levels), dtype=float)
        elif not len(kept):
            common = np.array(feature.listed or _steps_of(*arrays[f"shares.{j}"]))
        arrays[f"common.{j}"] = common


def _steps_of(points: np.ndarray, shares: np.ndarray) -> list[float]:
    """The ends of a number's range that many rows share. One row alone has the share 0 or 1."""
    return points[[0, -1]][[shares[0] > _LEAST_STEP, shares[-1] < 1 - _LEAST_STEP]].tolist()


def _from_format_1(document: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """What format 2 learns from all training rows is learned here from those that were kept."""
    document.update(costs={}, cost_outputs={}, slopes={}, n_retrained=0)
    arrays.update({f"menu.{name}": np.zeros(0) for name in ("feature", "kind", "value")})
    schema = document["schema"]
    features = []
    for j, feature in enumerate(schema.features):
        cells = arrays["density.values"][:, j]
        shares = learn_shares(feature, cells)
        arrays[f"shares.{j}"] = np.array([shares.points, shares.shares])
        if feature.is_number:
            c = feature.columns[0]
            known = cells[~np.isnan(cells)]
            distinct = as_typed(np.unique(known), feature.decimals, storage_of(schema.dtypes[c]))
            listed = listed_values(distinct, len(known), feature.decimals) if len(known) else ()
            places = decimal_places(document["probe"].iloc[:, c])
            feature = replace(feature, listed=listed, decimal_places=places)
        features.append(feature)
    document["schema"] = replace(schema, features=tuple(features))
