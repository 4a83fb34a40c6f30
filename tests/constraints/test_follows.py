"""`Follows` against structural models worked out by hand."""

import numpy as np
import pandas as pd
import pytest

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx import constraints as c
from tests.helpers import SCHOOLS, answer, at_least, fit, grid

ROW = {"school": "none", "age": 22, "pay": 1.0}
CHAIN = [c.Follows("pay", {"age": 0.12, "school": 1}), c.Follows("age", {"school": 3})]


@pytest.fixture(scope="module")
def explainer():
    X = grid(school=SCHOOLS, age=range(20, 40), pay=np.arange(60) / 10)
    return fit(X, at_least(lambda X: X["pay"], 3.5), ordinal_features={"school": SCHOOLS})


def test_a_chain_propagates_and_only_the_action_is_charged(explainer):
    explanation = explainer.explain(ROW, constraints=[*CHAIN, c.Mutable("school"), c.MaxChanges(1)])
    # Two tiers add 6 years. Pay gains 2 + 0.72, rounded to one decimal.
    assert explanation.counterfactuals.iloc[0].tolist() == ["master", 28, 3.7]
    assert explanation.details[["cost", "n_changes", "optimal"]].iloc[0].tolist() == [2, 1, True]
    assert explanation.describe(position=0).splitlines()[1:] == [
        "- Change school from none to master",
        "- As a result, age rises from 22 to 28",
        "- As a result, pay rises from 1 to 3.7",
    ]


def test_an_effect_can_have_an_action_of_its_own_on_top(explainer):
    rules = [*CHAIN, c.Mutable("school", "pay"), c.Range("age", high=27)]
    explanation = explainer.explain(
        ROW, constraints=rules, costs={"pay": lambda a, b: (b - a) ** 2}
    )
    assert explanation.counterfactuals.iloc[0].tolist() == ["college", 25, 3.5]
    assert explanation.details["cost"].item() == pytest.approx(1 + 1.1**2)
    assert "- Raise pay from 1 to 2.1\n" in explanation.describe(position=0)
    assert explanation.describe(position=0).endswith("As a result, pay rises from 2.1 to 3.5")


def test_a_range_concerns_the_final_value(explainer):
    rules = [*CHAIN, c.Mutable("school"), c.Range("age", high=27)]
    assert explainer.explain(ROW, constraints=rules).status.item() == "impossible"


@pytest.mark.parametrize(
    "rule", [c.MaxStep("age", up=1), c.Step("age", 5), c.NonIncreasing("age")], ids=str
)
@pytest.mark.parametrize("by_action", [False, True])
def test_a_limit_on_a_step_or_a_direction_binds_only_the_own_move(explainer, rule, by_action):
    wait = [c.Action("wait", shifts={"age": 1}, amounts=[2, 4])] * by_action
    rules = [*CHAIN, *wait, c.Mutable("school", *["age"] * (not by_action)), rule]
    found = explainer.explain(ROW, constraints=rules).counterfactuals
    assert found.iloc[0].tolist() == ["master", 28, 3.7]
    assert explainer.check(ROW, found, constraints=rules)["feasible"].item()
    own = {"wait": 2} if by_action else {"age": 24}
    assert explainer.check(ROW, own, constraints=rules)["broken"].item() == (repr(rule),)


def test_a_limit_on_an_effect_scales_its_cause_back():
    X = grid(debt=range(0, 1001, 7), savings=range(0, 901, 30))
    rules = [c.Follows("savings", {"debt": 1}), c.Mutable("debt")]
    chunk = (
        fit(X, lambda X: X["debt"] < 99, constraints=rules)
        ._task(grid(debt=[900], savings=[333]))
        .bind()
    )
    repaired, feasible = chunk.rules.repair(np.array([[0.0, 333]]), np.array([0]))
    assert (repaired.tolist(), feasible.all()) == ([[567, 333]], True)


def test_slopes_and_offsets_are_learned_and_saved(tmp_path):
    X = grid(hours=range(40), job=["clerk", "pilot"])
    X["pay"] = 5 + 2 * X["hours"] + 30 * (X["job"] == "pilot")
    model = at_least(lambda X: X["pay"], 60)
    rules = [c.Follows("pay", ["hours", "job"], tolerance=0), c.Mutable("hours", "job")]
    fit(X, model, constraints=rules).save(tmp_path / "explainer")
    loaded = FCXCounterfactualExplainer.load(tmp_path / "explainer", model)
    assert loaded.effects_["pay"]["hours"] == pytest.approx(2)
    assert loaded.effects_["pay"]["job"] == pytest.approx({"clerk": 0, "pilot": 30})
    row = {"hours": 10, "job": "clerk", "pay": 26}
    expected = {"hours": 12, "job": "pilot", "pay": 60}
    assert answer(loaded, row) == answer(fit(X, model), row, constraints=rules) == expected


def test_an_effect_can_follow_a_derived_cause():
    X = grid(a=range(9), twice=range(17), b=range(17))
    rules = [c.Derived("twice", lambda _, new: 2 * new["a"]), c.Follows("b", {"twice": 1})]
    explainer = fit(X, lambda X: X["b"] >= 7, constraints=[*rules, c.Mutable("a")])
    assert answer(explainer, {"a": 1, "twice": 2, "b": 1}) == {"a": 4, "twice": 8, "b": 7}


def test_the_generator_trains_through_it():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["cause", "effect"])
    rules = [c.Follows("effect", {"cause": 2}), c.Mutable("cause")]
    explainer = fit(
        X, at_least(lambda X: X["effect"], 0), constraints=rules, max_epochs=60, refine=False
    )
    assert explainer.explain(X[X["effect"] < 0]).status.eq("found").mean() > 0.9


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([*CHAIN, c.Follows("age", {"pay": 1})], "closes a cycle: '(age|pay)' -> "),
        ([c.Follows("age", ["age"])], "closes a cycle"),
        ([*CHAIN, c.Immutable("age")], "'age', which is Immutable"),
        ([*CHAIN, c.Derived("pay", lambda _, new: new["pay"])], "'pay', which is Derived"),
        ([c.Follows("school", {"age": 1})], "needs a numeric effect"),
        ([c.Follows("age", {"pay": np.nan})], "Give a finite number"),
    ],
    ids=str,
)
def test_a_bad_equation_is_named(explainer, rules, message):
    with pytest.raises(ValueError, match=message):
        explainer.explain(ROW, constraints=rules)


def test_check_accepts_an_effect_that_keeps_its_cents_and_moves_by_whole_amounts():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"fee": rng.integers(20, 99, 300), "total": rng.uniform(1, 9000, 300)}).round(
        2
    )
    rules = [c.Follows("total", {"fee": 130}), c.Mutable("fee")]
    explainer = fit(X, at_least(lambda X: X["total"], 5000), constraints=rules, max_epochs=0)
    explanation = explainer.explain(X)
    assert (explanation.counterfactuals["total"] % 1 > 0).sum() > 50
    assert explainer.check(X, explanation.to_json())["feasible"].all()
    assert explainer.check(X, explanation.counterfactuals)["feasible"].all()
