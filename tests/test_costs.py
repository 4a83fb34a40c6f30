"""Each cost against a planted optimum."""

import numpy as np
import pandas as pd
import pytest

from sklearn_fcx.costs import Linear, Percentile, Transitions
from sklearn_fcx.metrics import evaluate
from tests.helpers import answer, at_least, changed, fit, grid

ROW = {"a": 4, "b": 4}


@pytest.fixture(scope="module")
def numbers():
    """From ROW, raise a by 2 or lower b by 4, or mix the two. Both MADs are 2."""
    return fit(
        grid(a=range(9), b=range(9)), at_least(lambda X: 2 * X["a"] - X["b"], 8), change_cost=0
    )


@pytest.mark.parametrize(
    ("costs", "expected", "cost"),
    [
        ({}, (6, 4), 1),
        ({"a": Linear(up=3)}, (4, 0), 2),
        ({"a": Linear(down=50)}, (6, 4), 1),
        ({"b": Linear(down=1, per=10)}, (4, 0), 0.4),
        ({"a": Linear(up=np.inf), "b": Linear(down=100)}, (4, 0), 200),
        ({"a": Linear(up=lambda rows: rows["b"])}, (4, 0), 2),
        ({"a": lambda before, after: 0.9 * (after - before) ** 2}, (5, 2), 1.9),
        ({"a": lambda old, new: np.where(new - old > 1, np.inf, 0.1)}, (5, 2), 1.1),
        ({"a": Percentile()}, (6, 4), 4 * 18 / 80),
    ],
)
def test_the_cheapest_answer_under_a_cost_is_found_and_proved(numbers, costs, expected, cost):
    explanation = numbers.explain(ROW, costs=costs)
    assert tuple(explanation.counterfactuals.iloc[0]) == expected
    assert explanation.details["cost"].item() == pytest.approx(cost)
    assert explanation.details["optimal"].item()
    judged = evaluate(
        changed(numbers, costs=costs), pd.DataFrame([ROW]), explanation.counterfactuals
    )
    assert judged["proximity"] == pytest.approx(cost)


def test_weights_multiply_and_a_call_updates_the_fitted_costs(numbers):
    costs = {"a": Linear(up=9), "b": Linear(down=2)}
    explainer = changed(numbers, costs=costs, feature_weights={"a": 1.5})
    assert explainer.explain(ROW).details["cost"].item() == 4
    assert explainer.explain(ROW, costs={"a": Linear(up=2)}).details["cost"].item() == 3


def test_a_percentile_cost_counts_rows_and_not_distance():
    X = grid(a=[*range(100), *range(1000, 11000, 100)], b=[0])
    explainer = fit(X, lambda X: X["a"] >= 5900, costs={"a": Percentile()})
    assert explainer.explain({"a": 99, "b": 0}).details["cost"].item() == pytest.approx(1, abs=0.01)


@pytest.fixture(scope="module")
def jobs():
    X = grid(job=["clerk", "cook", "pilot"], size=["S", "M", "L"], n=range(3))
    model = at_least(lambda X: (X["job"] != "clerk") | (X["size"] == "L"), 1)
    return fit(X, model, ordinal_features={"size": ["S", "M", "L"]})


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ({"job": Transitions({("clerk", "pilot"): 0.5})}, ["pilot", "S"]),
        ({"job": Transitions({("clerk", "cook"): 1.5}, default=np.inf)}, ["cook", "S"]),
        ({"job": Transitions({("cook", "clerk"): 0}, default=3)}, ["clerk", "L"]),
        ({"size": Linear(up=0.4)}, ["clerk", "L"]),
    ],
)
def test_costs_of_levels(jobs, costs, expected):
    found = answer(jobs, {"job": "clerk", "size": "S", "n": 0}, costs=costs)
    assert [found["job"], found["size"]] == expected


def test_forbidding_every_way_is_a_proof(numbers):
    costs = dict.fromkeys("ab", Linear(np.inf, np.inf))
    assert numbers.explain(ROW, costs=costs).status.item() == "impossible"


def test_the_generator_learns_under_the_costs():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
    params = {"costs": {"a": Linear(up=20)}, "max_epochs": 80, "refine": False}
    moves = (fit(X, at_least(lambda X: X["a"] + X["b"], 0), **params).transform(X) - X).mean()
    assert moves["b"] > 3 * moves["a"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: {"n": Linear(up=-1)}, "zero or more"),
        (lambda: {"n": Linear(per=0)}, "positive"),
        (lambda: {"n": Linear(up=[-1])}, r"costs\['n'\] is below 0 for the row 0"),
        (
            lambda: {"n": lambda before, after: after - before},
            r"costs\['n'\] is -1.*never negative",
        ),
        (lambda: {"n": lambda old, new: 1 / abs(new - old)}, r"costs\['n'\] falls as a move grows"),
        (lambda: {"n": lambda before: before}, r"costs\['n'\] raised TypeError"),
        (lambda: {"n": 3}, "Give Linear"),
        (lambda: {"m": Linear()}, "unknown feature 'm'"),
        (lambda: {"n": Transitions({})}, "needs levels"),
        (lambda: {"job": Linear()}, "Use Transitions"),
        (lambda: {"job": Transitions({("clerk", "pilto"): 1})}, "Did you mean 'pilot'"),
        (lambda: {"job": Transitions({("clerk", "cook"): -1})}, "zero or more"),
    ],
)
def test_a_bad_cost_is_named(jobs, make, message):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        jobs.explain({"job": "clerk", "size": "S", "n": 0}, costs=make())


def test_a_function_is_recorded_by_its_name():
    def squared(before, after):
        return (after - before) ** 2

    explainer = fit(grid(a=range(9)), at_least(lambda X: X["a"], 5), costs={"a": squared})
    assert '"costs": {"a": "squared"}' in explainer.explain({"a": 1}).to_json()
