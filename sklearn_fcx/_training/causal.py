"""Which features are linked, and how they move together in the data."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import pandas as pd
from sklearn.covariance import ShrunkCovariance

from .._core.encoding import Encoding
from .._core.loss_settings import Links
from .._messages import brief
from .._tables.schema import Schema

_LEAST_STRENGTH = 0.15
_CHANCE_SPARE = 1.5
_MOST_EDGES = 500


def feature_graph(
    graph: Any, schema: Schema, encoding: Encoding, encoded: np.ndarray
) -> np.ndarray:
    """A boolean matrix over features: true where the column's feature follows the row's."""
    edges = named_graph(graph, schema)
    if _is_auto(graph):
        for i, j in _learn_pairs(encoding, encoded):
            edges[i, j] = edges[j, i] = True
    return edges


def named_graph(graph: Any, schema: Schema) -> np.ndarray:
    """The same matrix, with only the edges that the user has named."""
    edges = np.zeros((len(schema.features),) * 2, bool)
    if graph is not None and not _is_auto(graph):
        for cause, effect in _named_pairs(graph):
            where = f"the edge {(cause, effect)!r} of causal_graph"
            i, j = schema.locate(cause, where), schema.locate(effect, where)
            edges[i, j] = i != j
    return edges


def _is_auto(graph: Any) -> bool:
    return isinstance(graph, str) and graph == "auto"


def as_adjacency_frame(edges: np.ndarray, schema: Schema) -> pd.DataFrame:
    index = [schema.locate(name, "X") for name in schema.columns]
    names = list(schema.columns)
    return pd.DataFrame(edges[np.ix_(index, index)], index=names, columns=names)


def _named_pairs(graph: Any) -> list[Any]:
    if isinstance(graph, pd.DataFrame):
        causes, effects = np.nonzero(graph.fillna(0).to_numpy(float))
        return list(zip(graph.index[causes], graph.columns[effects], strict=True))
    pairs = list(graph) if np.iterable(graph) else [graph]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise ValueError(
            f"causal_graph is {brief(graph)}. Give 'auto', None, a list of (cause, effect) "
            "pairs, or an adjacency DataFrame whose rows are causes."
        )
    return pairs


def _whiten(encoding: Encoding, encoded: np.ndarray) -> dict[int, np.ndarray]:
    """For each feature, a map from its block to uncorrelated scores of unit variance."""
    maps = {}
    for j, block in encoding.slices.items():
        centred = encoded[:, block] - encoded[:, block].mean(0)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        kept = variances > 1e-10
        if kept.any():
            maps[j] = axes[:, kept] / np.sqrt(variances[kept])
    return maps


def _learn_pairs(encoding: Encoding, encoded: np.ndarray) -> list[tuple[int, int]]:
    """Pairs whose partial (canonical) correlation stands clear of chance."""
    maps = _whiten(encoding, encoded)
    if len(maps) < 2:
        return []
    scores = np.hstack([encoded[:, encoding.slices[j]] @ m for j, m in maps.items()])
    precision = ShrunkCovariance(shrinkage=0.01).fit(scores).precision_
    stops = np.cumsum([m.shape[1] for m in maps.values()])
    blocks = {j: slice(s - m.shape[1], s) for (j, m), s in zip(maps.items(), stops, strict=True)}
    # With its own blocks scaled to the identity, the precision holds the partial correlations.
    for block in blocks.values():
        root = np.linalg.inv(np.linalg.cholesky(precision[block, block]))
        precision[block] = root @ precision[block]
        precision[:, block] = precision[:, block] @ root.T
    strengths = {}
    for i, j in itertools.combinations(blocks, 2):
        partial = precision[blocks[i], blocks[j]]
        # About the largest singular value of a block of noise, and a little to spare.
        chance = (np.sqrt(partial.shape).sum() + _CHANCE_SPARE) / np.sqrt(
            max(len(scores) - stops[-1], 1)
        )
        strength = abs(partial.item()) if partial.size == 1 else np.linalg.norm(partial, 2)
        if strength > max(_LEAST_STRENGTH, chance):
            strengths[i, j] = strength
    return sorted(strengths, key=lambda pair: -strengths[pair])[:_MOST_EDGES]


def link_axes(edges: np.ndarray, encoding: Encoding, encoded: np.ndarray) -> Links:
    """For each edge between mutable features, the two most correlated scores of its ends."""
    maps = {j: m for j, m in _whiten(encoding, encoded).items() if j not in encoding.immutable}
    pairs = [(i, j) for i, j in zip(*np.nonzero(edges), strict=True) if i in maps and j in maps]
    causes, effects = np.zeros((2, encoding.width, len(pairs)))
    correlations = np.zeros(len(pairs))
    centred = encoded - encoded.mean(0)
    for e, (i, j) in enumerate(pairs):
        first = encoding.slices[i]
        second = encoding.slices[j]
        covariance = centred[:, first].T @ centred[:, second] / len(centred)
        left, values, right = np.linalg.svd(maps[i].T @ covariance @ maps[j], full_matrices=False)
        causes[first, e] = maps[i] @ left[:, 0]
        effects[second, e] = maps[j] @ right[0]
        correlations[e] = values[0]
    owners = np.array([i for i, _ in pairs], int)
    shares = 1 / np.bincount(owners)[owners]
    return Links(causes=causes, effects=effects, correlations=correlations, shares=shares)


def column_graph(edges: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Expand a graph over features to one over their encoded columns."""
    return edges[np.ix_(encoding.feature_of_column, encoding.feature_of_column)]


def signed_links(adjacency: np.ndarray, encoded: np.ndarray) -> np.ndarray:
    """Each linked pair of columns gets the sign of its covariance in the data."""
    centred = encoded - encoded.mean(0)
    return np.sign(centred.T @ centred) * (adjacency | adjacency.T)
