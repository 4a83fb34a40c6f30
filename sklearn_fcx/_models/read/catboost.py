"""A reader for CatBoost, from the JSON that it can write of itself."""

from __future__ import annotations

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .source import (
    IDENTITY,
    LOGISTIC,
    NodeLists,
    Source,
    Unreadable,
    as_numbers,
)

_HASHES = 2**32


CATBOOST_TYPES = ("catboost.CatBoostClassifier", "catboost.CatBoostRegressor")


def read_catboost(estimator: Any) -> Source:
    dump = _dump(estimator)
    if "oblivious_trees" not in dump:
        raise Unreadable("its trees are not symmetric")
    if dump["features_info"].get("ctrs"):
        raise Unreadable(
            "it splits on CatBoost's own statistics of levels; raise one_hot_max_size above "
            "their number, or encode them in a Pipeline"
        )
    scale, bias = dump["scale_and_bias"]
    trees = []
    for tree in dump["oblivious_trees"]:
        lists = NodeLists()
        leaves = scale * np.reshape(tree["leaf_values"], (-1, len(bias)))
        _add_levels(lists, tree["splits"] or [], dump["features_info"], leaves)
        trees.append(lists.tree(len(bias)))
    is_classifier = type(estimator).__name__ == "CatBoostClassifier"
    link = LOGISTIC if is_classifier else IDENTITY
    inputs = partial(_catboost_inputs, estimator, {})
    return Source(
        bias=np.array(bias, float), link=link, trees=trees, inputs=inputs, precision=np.float32
    )


def _catboost_inputs(estimator: Any, hash_of: dict[str, int], X: Any) -> np.ndarray:
    """A split names a level by its hash. `hash_of` keeps those that were looked up."""
    from catboost import Pool

    if isinstance(X, pd.DataFrame) and set(estimator.feature_names_) == set(X.columns):
        X = X[estimator.feature_names_]  # CatBoost matches them by name
    categorical = estimator.get_cat_feature_indices()
    if not categorical:
        return as_numbers(X)
    cells = pd.DataFrame(X).to_numpy(object, copy=True, na_value=np.nan)
    if any(isinstance(cell, float) for cell in cells[:, categorical].ravel()):
        raise ValueError("a level of cat_features is missing, or is not in categorical_features")
    levels = cells[:, categorical].astype(str)
    if not set(levels.ravel()) <= set(hash_of):
        pool = Pool(cells, cat_features=categorical)
        for entry in _dump(estimator, pool)["features_info"]["cat_features_hash"]:
            hash_of[entry["value"]] = entry["hash"] % _HASHES
    cells[:, categorical] = np.vectorize(hash_of.__getitem__)(levels)
    return cells.astype(float)


def _dump(estimator: Any, pool: Any = None) -> dict[str, Any]:
    """With a pool, the dump also gives the hash of each level in it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        estimator.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _add_levels(lists: NodeLists, splits: list[Any], features: Any, leaves: np.ndarray) -> int:
    """Each level of a tree has one split, and the last is the highest bit of a leaf's number."""
    if not splits:
        return lists.add(value=leaves[0].tolist())
    split = splits[-1]
    half = len(leaves) // 2
    left, right = leaves[:half], leaves[half:]
    if split["split_type"] == "OneHotFeature":
        column = features["categorical_features"][split["cat_feature_index"]]
        at = lists.add(column=column["flat_feature_index"])
        lists.categories[at] = (split["value"] % _HASHES,)
        left, right = right, left  # that level sets the bit
    else:
        column = features["float_features"][split["float_feature_index"]]
        at = lists.add(
            column=column["flat_feature_index"],
            threshold=split["border"],
            missing_left=column["nan_value_treatment"] != "AsTrue",
        )
    lists.nodes[at]["left"] = _add_levels(lists, splits[:-1], features, left)
    lists.nodes[at]["right"] = _add_levels(lists, splits[:-1], features, right)
    return at
