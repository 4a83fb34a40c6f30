"""Bring the contents of an older `save` file up to the present format."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.features import as_typed
from .._core.shares import learn_shares
from .._tables.numbers import decimal_places, listed_values, storage_of
from .._training.calibration import UNCALIBRATED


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


def _from_format_1(document: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """What format 2 learns from all training rows is learned here from those that were kept."""
    document.update(costs={}, cost_outputs={}, slopes={}, n_retrained=0)
    arrays["calibration"] = UNCALIBRATED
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
