import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx._solvers.climb.moves import list_moves
from tests.helpers import fit, problem_of


def test_too_many_thresholds_are_thinned_evenly_and_the_farthest_is_kept():
    X = pd.DataFrame({"a": np.arange(42)})
    model = DecisionTreeClassifier().fit(X, X["a"] % 2)  # a threshold between any two numbers
    problem = problem_of(fit(X, model), X[:1], reads=True)
    asked = (problem, problem.scorer.structure(), np.array([0]), np.array([np.inf]))
    n_even = np.array([0])
    assert list_moves(*asked, n_even, most_cuts=41).value.tolist() == list(range(42))
    assert list_moves(*asked, n_even, most_cuts=5).value.tolist() == [0, 1, 11, 21, 31, 41]
