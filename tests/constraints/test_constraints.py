"""Each rule against a cheapest answer that breaks it."""

import numpy as np
import pandas as pd
import pytest

from sklearn_fcx._problem.rule import Rule
from sklearn_fcx.constraints import (
    Allowed,
    Custom,
    Derived,
    Immutable,
    IncreaseImplies,
    LessEqual,
    MaxChanges,
    MaxStep,
    Mutable,
    NonDecreasing,
    NonIncreasing,
    OneHot,
    Range,
    SeenTogether,
    Step,
)
from tests.helpers import answer, at_least, changed, fit, grid

ROW = {"a": 4, "b": 4}
JOBS = {"clerk": 0, "cook": 2, "pilot": 3}


@pytest.fixture(scope="module")
def numbers():
    """From ROW, raising a by 2 is cheapest; lowering b by 4 works too."""
    return fit(grid(a=range(9), b=range(9)), at_least(lambda X: 2 * X["a"] - X["b"], 8))


@pytest.fixture(scope="module")
def jobs():
    X = grid(job=list(JOBS), place=["air", "land"], n=range(9))
    X = X[(X["job"] == "pilot") == (X["place"] == "air")]
    model = at_least(lambda X: X["job"].map(JOBS) + X["n"] / 4, 3)
    return fit(X, model, ordinal_features={"job": [["clerk"], ["cook", "pilot"]]})


def repaired(explainer, rules, row, candidate):
    """What projection alone makes of a candidate."""
    chunk = changed(explainer, constraints=rules)._task(pd.DataFrame([row])).bind()
    wanted = explainer._task(pd.DataFrame([row | candidate])).table.origin
    sources = np.array([0])
    _, outcomes, shortfall = chunk.rules.finish(chunk.rules.repair(wanted, sources)[0], sources)
    assert not shortfall.any()
    return chunk.table.build(outcomes, sources).iloc[0].tolist()


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([], (6, 4)),
        ([Immutable("a")], (4, 0)),
        ([Mutable("b")], (4, 0)),
        ([NonIncreasing("a")], (4, 0)),
        ([Range("a", high=5)], (5, 2)),
        ([Range("a", low=7)], (7, 4)),
        ([MaxStep("a", up=1)], (5, 2)),
        ([Step("a", 5)], (5, 2)),
        ([IncreaseImplies("a", "b")], (4, 0)),
        ([IncreaseImplies("a", "b", by=2), NonDecreasing("b")], (7, 6)),
        ([LessEqual("a", "b")], (8, 8)),
        ([Range("a", high=5), MaxChanges(1)], (4, 0)),
        ([Custom(lambda before, after: after["a"] != 6)], (7, 4)),
        ([Derived("b", lambda before, after: after["a"])], (8, 8)),
        (
            [Mutable("a"), Derived("b", lambda old, new: old["b"] + 5 * (old["a"] - new["a"]))],
            (5, -1),
        ),
    ],
    ids=str,
)
def test_the_cheapest_answer_that_obeys_the_rules_is_found(numbers, rules, expected):
    assert tuple(answer(numbers, ROW, constraints=rules).values()) == expected


def test_a_direction_rules_out_the_cheap_fall(numbers):
    explainer = changed(numbers, feature_weights={"a": 5})
    assert answer(explainer, ROW) == {"a": 4, "b": 0}
    assert answer(explainer, ROW, constraints=[NonDecreasing("b")]) == {"a": 6, "b": 4}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([], ("pilot", "land", 3)),
        ([Allowed("job", ["cook"])], ("cook", "land", 4)),
        ([Allowed("job", {"clerk": ["cook"], "cook": ["pilot"]})], ("cook", "land", 4)),
        ([SeenTogether("job", "place")], ("cook", "land", 4)),
        ([SeenTogether("job", "place"), Immutable("n")], ("pilot", "air", 3)),
        (
            [Derived("place", lambda _, new: np.where(new["job"] == "pilot", "air", "land"))],
            ("pilot", "air", 3),
        ),
    ],
    ids=str,
)
def test_rules_on_levels(jobs, rules, expected):
    row = {"job": "clerk", "place": "land", "n": 3}
    assert tuple(answer(jobs, row, constraints=rules).values()) == expected


@pytest.mark.parametrize(
    "rule",
    [
        Allowed("job", {"cook": ["pilot"]}),
        Range("job", high="clerk"),
        MaxStep("job", up=0),
        MaxChanges(0),
    ],
    ids=str,
)
def test_a_rule_that_leaves_no_room_is_a_status_not_an_error(jobs, rule):
    explanation = jobs.explain({"job": "clerk", "place": "land", "n": 3}, constraints=[rule])
    assert explanation.status.item() == "impossible"
    assert explanation.closest["n"].item() == (3 if rule == MaxChanges(0) else 8)


@pytest.mark.parametrize(
    ("rules", "candidate", "expected"),
    [
        ([Range("a", 2, 6), Step("a", 3)], {"a": 8}, [6, 4]),
        ([NonDecreasing("a")], {"a": 1, "b": 1}, [4, 1]),
        ([IncreaseImplies("a", "b", by=2)], {"a": 5}, [5, 6]),
        ([IncreaseImplies("a", "b"), Immutable("b")], {"a": 5}, [4, 4]),
        ([LessEqual("a", "b")], {"a": 7}, [7, 7]),
        ([LessEqual("a", "b")], {"b": 1}, [1, 1]),
        ([LessEqual("a", "b"), Immutable("b")], {"a": 7}, [4, 4]),
        ([MaxChanges(1)], {"a": 5, "b": 1}, [4, 1]),
        ([Derived("b", lambda _, new: 3 * new["a"]), Range("b", high=18)], {"a": 8}, [6, 18]),
    ],
    ids=str,
)
def test_candidates_are_repaired_not_discarded(numbers, rules, candidate, expected):
    assert repaired(numbers, rules, ROW, candidate) == expected


def test_a_new_combination_is_repaired_to_a_seen_one(jobs):
    row = {"job": "clerk", "place": "land", "n": 3}
    assert repaired(jobs, [SeenTogether("job", "place")], row, {"job": "pilot"}) == [
        "pilot",
        "air",
        3,
    ]


def test_a_rule_that_is_broken_already_forces_nothing():
    X = grid(a=range(5), b=range(5), c=range(5))
    rules = [
        LessEqual("a", "b"),
        Range("a", high=2),
        Step("b", 2),
        Derived("b", lambda _, new: new["a"]),
    ]
    explainer = fit(X, at_least(lambda X: X["c"], 3), constraints=rules)
    assert answer(explainer, {"a": 4, "b": 1, "c": 0}) == {"a": 4, "b": 1, "c": 3}


def test_derived_features_chain_and_are_free_and_unrounded():
    X = grid(debt=range(1, 9), pay=range(1, 9)).assign(ratio=1.0, twice=2.0)
    rules = [
        Mutable("pay"),
        MaxChanges(1),
        Derived("ratio", lambda _, new: new["debt"] / new["pay"]),
        Derived("twice", lambda _, new: 2 * new["ratio"]),
    ]
    explanation = fit(X, lambda X: X["twice"] < 0.7, constraints=rules).explain(X[:1])
    assert explanation.counterfactuals.iloc[0].tolist() == [1, 3, 1 / 3, 2 / 3]
    assert explanation.details[["cost", "n_changes"]].iloc[0].tolist() == [1, 1]


def test_a_derived_value_that_is_not_finite_is_no_answer():
    X = grid(pay=range(4)).assign(ratio=1.0)
    rules = [Derived("ratio", lambda _, new: 1 / new["pay"])]
    assert (
        fit(X, lambda X: X["pay"] == 0, constraints=rules).explain(X[1:2]).status.item()
        == "impossible"
    )


@pytest.mark.parametrize("per_call", [False, True])
def test_one_hot_keeps_scattered_columns_whole(per_call):
    X = pd.get_dummies(grid(n=range(3), job=list(JOBS)), dtype=int).iloc[:, [1, 0, 2, 3]]
    X.columns = X.columns.str.removeprefix("job_")
    rules = [OneHot("clerk", "cook", "pilot")]
    explainer = fit(X, lambda X: X["pilot"], constraints=None if per_call else rules)
    explanation = explainer.explain(X[:1], constraints=rules)
    assert explanation.counterfactuals.iloc[0].tolist() == [0, 0, 0, 1]
    assert explanation.details[["cost", "n_changes"]].iloc[0].tolist() == [1, 1]
    if per_call:
        assert explainer.transform(X[:1]).iloc[0].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    "rule",
    [
        Immutable("job_cook"),
        NonIncreasing("job_cook"),
        Allowed("job_cook", [0]),
        Mutable("job_clerk", "job_pilot"),
    ],
    ids=str,
)
def test_a_rule_on_one_dummy_leaves_the_other_levels_open(rule):
    X = pd.get_dummies(grid(job=list(JOBS)), dtype=int)
    explainer = fit(X, lambda X: 1 - X["job_clerk"], constraints=[rule])
    answers = explainer.explain(X[:1], n_counterfactuals=2).counterfactuals
    assert answers.to_numpy().tolist() == [[0, 0, 1]]


def test_feature_ranges_replace_the_training_range_and_rules_only_narrow_it():
    explainer = fit(
        grid(a=range(9)), at_least(lambda X: X["a"], 12), constraints=[Range("a", high=99)]
    )
    assert explainer.explain({"a": 0}).status.item() == "impossible"
    assert answer(changed(explainer, feature_ranges={"a": (None, 20)}), {"a": 0}) == {"a": 12}


def test_decimal_limits_are_reached_exactly():
    explainer = fit(grid(a=np.arange(11) / 10), at_least(lambda X: X["a"], 0.8))
    assert answer(explainer, {"a": 0.7}, constraints=[MaxStep("a", up=0.1)]) == {"a": 0.8}
    assert answer(explainer, {"a": 0.1}, constraints=[Step("a", 0.3)]) == {"a": 0.9}
    assert answer(explainer, {"a": 0.1}, constraints=[Step("a", 0.25)]) == {"a": 1.0}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [Immutable("Plaec")], "Immutable.*unknown feature 'Plaec'. Did you mean 'place'"),
        (lambda: [Allowed("job", ["pilto"])], "unknown level 'pilto'. Did you mean 'pilot'"),
        (lambda: [NonDecreasing("place")], "unordered category. Pass ordinal_features"),
        (lambda: [IncreaseImplies("place", "n")], "unordered category"),
        (lambda: [LessEqual("n", "n")], "twice"),
        (lambda: [Range("n", 5, 1)], "low above high"),
        (lambda: [Range("job", "cook", "clerk")], "low above high"),
        (lambda: [Range("n", float("nan"))], "Give a number"),
        (lambda: [Step("n", 0)], "positive"),
        (lambda: [Step("job", 1)], "needs numbers"),
        (lambda: [MaxStep("n", down=-1)], "zero or more"),
        (lambda: [MaxChanges(1.5)], "whole number"),
        (lambda: [Allowed("n", [1])], "categorical_features"),
        (lambda: [OneHot("n", "job")], "more than 0 and 1"),
        (
            lambda: [Derived("n", lambda _, new: new["n"]), Immutable("n")],
            "both Derived and Immutable",
        ),
        (lambda: [Derived("n", lambda _, new: new["job"].map(JOBS) / 4)], "holds integers"),
        (lambda: [Custom(1)], "needs an expression as text, or a function"),
        (lambda: [Custom(lambda before, after: True)], "one value for each row"),
        (lambda: [Custom(lambda before, after: after["n"])], "Return True or False"),
        (lambda: [Custom(lambda before, after: after["m"])], "Custom.* raised KeyError"),
    ],
)
def test_a_bad_rule_raises_and_names_itself(jobs, make, message):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        jobs.explain({"job": "clerk", "place": "land", "n": 3}, constraints=make())


def test_an_ordinal_list_that_misses_a_level_points_at_the_typo():
    with pytest.raises(ValueError, match=r"misses the levels 'cook'\. It lists 'Cook'"):
        fit(grid(job=list(JOBS)), len, ordinal_features={"job": ["clerk", "Cook", "pilot"]})


@pytest.mark.parametrize("n_rows", [1, 30])
def test_a_function_that_reads_the_index_is_refused(numbers, n_rows):
    savings = pd.Series(np.random.default_rng(0).integers(0, 5, 5000))
    rule = Custom(lambda before, after: before["b"] - after["b"] <= savings.loc[before.index])
    with pytest.raises(ValueError, match="reads their index or position"):
        numbers.explain(pd.DataFrame([ROW] * n_rows), constraints=[rule])


def test_a_function_gets_a_fresh_index(numbers):
    rule = Custom(lambda before, after: after.index == np.arange(len(before)))
    assert answer(numbers, pd.DataFrame([ROW], index=[77]), constraints=[rule])["a"] == 6


def test_a_rule_with_only_a_check_is_checked(numbers):
    class Odd(Rule):
        def _check(self, bound, values, rows):
            return values[:, 0] % 2 == 1

    assert answer(numbers, ROW, constraints=[Odd(), Immutable("b")]) == {"a": 7, "b": 4}
