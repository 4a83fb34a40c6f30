"""`check`: what if this person did that?"""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from sklearn_fcx import constraints as c
from sklearn_fcx.costs import Linear
from tests.helpers import at_least, fit, grid

X = grid(a=range(9), b=range(9), job=["clerk", "cook"]).assign(total=lambda X: X["a"] + X["b"])
ROWS = X[(X["a"] == 2) & (X["b"] == 2)].set_axis(["ann", "bo"])
RULES = [
    c.NonDecreasing("a"),
    c.Follows("b", {"a": 1}),
    c.Derived("total", lambda _, after: after["a"] + after["b"]),
]


@pytest.fixture(scope="module")
def explainer():
    return fit(X, at_least(lambda X: X["total"], 10), constraints=RULES)


def test_given_actions_are_followed_through_and_judged(explainer):
    result = explainer.check(ROWS, {"a": pd.Series([5, 1], ROWS.index)})
    assert result.index.tolist() == [(0, 0), (1, 0)]
    columns = "valid prediction probability cost n_changes plausible feasible broken unusual"
    assert " ".join(result) == columns
    assert result[["valid", "cost", "n_changes", "feasible"]].to_numpy().tolist() == [
        [True, 1.5, 1, True],
        [False, 0.5, 1, False],
    ]
    assert result["broken"].tolist() == [(), ("NonDecreasing('a')",)]


@pytest.mark.filterwarnings("ignore:Some categories were not seen")
@pytest.mark.parametrize(
    ("changes", "rules", "broken"),
    [
        ({"a": 4}, [c.Range("b", high=3), c.Step("a", 2)], ("Range('b', high=3)",)),
        ({"a": 3}, [c.Mutable("a"), c.Step("a", 2)], ("Step('a', 2)",)),
        ({"a": 3, "b": 3}, [c.Mutable("a"), c.MaxChanges(1)], ("Mutable('a')", "MaxChanges(1)")),
        ({"a": 3}, [c.When(True, c.Immutable("a"))], ("When(True, Immutable('a'))",)),
        ({"b": 20}, [], ("the values that 'b' can take",)),
        ({"b": 2.5}, [], ("the values that 'b' can take",)),
        ({"total": 9}, [], ("Derived('total', <lambda>)",)),
        (
            {"job": "poet"},
            [c.Immutable("job")],
            ("Immutable('job')", "the values that 'job' can take"),
        ),
        ({}, [], ()),
    ],
    ids=str,
)
def test_each_broken_rule_is_named(explainer, changes, rules, broken):
    result = explainer.check(ROWS.iloc[0], changes, constraints=rules)
    assert result["broken"].item() == broken


def test_our_own_answers_check_as_their_details_say(explainer):
    costs = {"a": Linear(up=3)}
    explanation = explainer.explain(ROWS, n_counterfactuals=2, costs=costs)
    result = explainer.check(ROWS, explanation.counterfactuals, costs=costs)
    shared = ["prediction", "probability", "cost", "n_changes", "plausible"]
    pd.testing.assert_frame_equal(result[shared], explanation.details[shared])
    assert result[["valid", "feasible"]].all(axis=None)


def test_another_model_can_be_asked(explainer):
    stricter = at_least(lambda X: X["total"], 12)
    result = explainer.check(ROWS, {"a": np.array([5, 6])}, blackbox=stricter)
    assert result["valid"].tolist() == [False, True]
    other_classes = LogisticRegression().fit(X[["a"]], X["job"])
    with pytest.raises(ValueError, match=r"blackbox has the classes \['clerk', 'cook'\]"):
        explainer.check(ROWS, {"a": 5}, blackbox=other_classes)
