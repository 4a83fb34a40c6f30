import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from sklearn_fcx._core.density import learn_density
from sklearn_fcx._core.encoding import Encoding
from sklearn_fcx._core.neighbors import index_points, nearest
from sklearn_fcx._tables.schema import learn_schema
from sklearn_fcx._tables.table import read_matrix


def as_matrix(X):
    schema = learn_schema(X)
    return schema.features, read_matrix(schema, X)


def mixed(n_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=n_rows), "b": rng.integers(0, 9, n_rows) / 2})
    X["c"] = rng.choice(list("xyz"), n_rows)
    X["d"] = rng.choice(list("pqrstuv"), n_rows)
    return X.mask(rng.random(X.shape) < 0.1)


@pytest.mark.parametrize("n_rows", [25, 65, 1500])
@pytest.mark.parametrize("columns", ["abcd", "ab", "cd"])
def test_distances_are_those_of_the_one_hot_encoding(n_rows, columns):
    features, values = as_matrix(mixed(n_rows + 50)[list(columns)])
    points, queries = values[50:], values[:50].copy()
    encode = Encoding(features).encode
    every = cdist(encode(queries, fill=True), encode(points, fill=True))
    distances, found = nearest(index_points(features, points), queries, 20)
    np.testing.assert_allclose(distances, np.sort(every)[:, :20], atol=1e-6)
    np.testing.assert_allclose(distances, np.take_along_axis(every, found, 1), atol=1e-12)


def test_ties_go_to_the_earlier_point():
    features, values = as_matrix(pd.DataFrame({"job": [f"j{i % 100}" for i in range(300)]}))
    _, found = nearest(index_points(features, values), values[50:51].copy(), 6)
    assert found.tolist() == [[50, 150, 250, 0, 1, 2]]


def test_tied_distances_take_no_more_memory_than_others():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.integers(2000, size=5000).astype(str)})
    X[["a", "b"]] = rng.random((5000, 2)) < 0.5
    features, values = as_matrix(X.drop_duplicates())
    learn_density(features, values[:30])  # compiling takes memory of its own
    tracemalloc.start()
    learn_density(features, values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_one_huge_value_does_not_blur_the_other_distances():
    X = pd.DataFrame({"a": [*range(999), 99_999_999_999]})
    features, values = as_matrix(X)
    _, found = nearest(index_points(features, values), np.array([[700.2]]), 4)
    assert found.tolist() == [[700, 701, 699, 702]]
