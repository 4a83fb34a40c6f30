"""Rules whose values and conditions are text."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.constraints import (
    Custom,
    Derived,
    Immutable,
    LessEqual,
    MaxStep,
    Range,
    Require,
    When,
)
from sklearn_fcx.costs import Linear
from tests.helpers import answer, at_least, changed, fit, grid

SPACE = grid(debt=range(60), income=range(1, 61))
TREES = GradientBoostingClassifier(n_estimators=15, random_state=0)
TREES.fit(SPACE, SPACE["income"] - SPACE["debt"] / 3 > 22)
ROWS = SPACE.sample(40, random_state=0)


def test_text_gives_the_answers_of_a_function_and_is_saved_without_code(tmp_path):
    as_text = [
        When("debt > 30", MaxStep("income", up="0.5 * income")).named("Slow rise"),
        Range("debt", low="debt - 20"),
    ]
    as_code = [
        When(lambda X: X["debt"] > 30, MaxStep("income", up=lambda X: 0.5 * X["income"])),
        Range("debt", low=lambda X: X["debt"] - 20),
    ]
    costs = {"debt": Linear(down="1 + debt / 60")}
    explainer = fit(SPACE, TREES, constraints=as_text, costs=costs, max_epochs=0)
    explainer.save(tmp_path / "file")
    loaded = FCXCounterfactualExplainer.load(tmp_path / "file", TREES)
    assert loaded.constraints == as_text
    costs = {"debt": Linear(down=lambda X: 1 + X["debt"] / 60)}
    expected = changed(explainer, constraints=as_code, costs=costs).explain(ROWS)
    pd.testing.assert_frame_equal(loaded.explain(ROWS).counterfactuals, expected.counterfactuals)
    assert json.loads(loaded.explain(ROWS).to_json())["rules"][0] == "Slow rise"


def test_a_target_may_be_relative_to_the_prediction():
    model = LinearRegression().fit(SPACE, SPACE["income"])
    explainer = fit(SPACE, model, target=("1.5 * prediction - 0.01", None), max_epochs=0)
    assert answer(explainer, {"debt": 5, "income": 20}) == {"debt": 5, "income": 30}


def test_derived_text_gives_numbers_and_levels():
    X = SPACE.assign(ratio=SPACE["debt"] / SPACE["income"])
    X["band"] = np.where(X["ratio"] > 1, "high", "low")
    rules = [
        Immutable("income"),
        Derived("ratio", "debt / income"),
        Derived("band", "'high' if ratio > 1 else 'low'"),
    ]
    explainer = fit(X, at_least(lambda X: X["band"] == "low", 1), constraints=rules, max_epochs=0)
    found = answer(explainer, {"debt": 30, "income": 20, "ratio": 1.5, "band": "high"})
    assert found == {"debt": 20, "income": 20, "ratio": 1, "band": "low"}


@pytest.mark.parametrize("kind", [Custom, Require])
@pytest.mark.parametrize(
    "text",
    ["debt <= 0.4 * income", "2 * debt < income + 9 and income < 50", "debt / income <= 0.4"],
)
def test_a_condition_is_met_at_the_least_cost_and_a_linear_one_is_proved(kind, text):
    explainer = fit(SPACE, TREES, constraints=[kind(text).named("Afford")], max_epochs=0)
    explanation = explainer.explain(ROWS)
    is_done = TREES.predict(ROWS) & (ROWS.eval(text) | (kind is Custom))
    assert ((explanation.status == "already_target") == is_done).all()

    good = SPACE[TREES.predict(SPACE) & SPACE.eval(text)]
    moves = np.abs(good.to_numpy() - ROWS[~is_done].to_numpy()[:, None])
    least = (moves / 15 + 0.1 * (moves > 0)).sum(2).min(1)
    details = explanation.details
    objective = details["cost"] + 0.1 * details["n_changes"]
    assert objective.sum() <= 1.02 * least.sum()
    np.testing.assert_allclose(objective[details["optimal"]], least[details["optimal"]])
    assert details["optimal"].all() or "/" in text
    assert explainer.check({"debt": 50, "income": 45}, {"debt": "debt - 1"})["broken"].item() == (
        "Afford",
    )


def test_a_knock_out_that_nothing_can_mend_is_impossible():
    rules = [Require("income >= 50"), Immutable("income")]
    explainer = fit(SPACE, TREES, constraints=rules, max_epochs=0)
    assert explainer.explain({"debt": 0, "income": 45}).status.item() == "impossible"


def test_a_long_linear_condition_is_still_proved():
    rule = Require("+".join(["debt"] * 300) + " <= 3000")
    explainer = fit(SPACE, TREES, constraints=[rule], max_epochs=0)
    explanation = explainer.explain({"debt": 20, "income": 50})
    assert explanation.counterfactuals["debt"].tolist() == [10]
    assert explanation.details["optimal"].all()


SAVERS = grid(debt=range(30), savings=[np.nan, *range(-200, 400, 50)])
LOW_DEBT = DecisionTreeClassifier().fit(SAVERS, SAVERS["debt"] <= 10)


@pytest.mark.parametrize("solver", ["direct", "search"])
@pytest.mark.parametrize("savings", [np.nan, -200])
def test_custom_text_forces_no_change(savings, solver):
    rules = [Custom("savings <= 1.5 * before.savings")]
    explainer = fit(SAVERS, LOW_DEBT, constraints=rules, solver=solver, max_epochs=0)
    explanation = explainer.explain({"debt": 15, "savings": savings})
    assert explanation.changes[["feature", "after"]].to_numpy().tolist() == [["debt", 10]]
    assert explanation.details["optimal"].all()


@pytest.mark.parametrize("text", ["debt <= savings", "not debt > savings", "0 <= debt <= savings"])
def test_custom_text_behaves_as_less_equal_does(text):
    X = SAVERS.assign(age=np.resize(range(7), len(SAVERS)))
    model = DecisionTreeClassifier().fit(X, (X["debt"] <= 10) | (X["age"] == 6))
    as_text, as_rule = (
        fit(X, model, constraints=[rule], max_epochs=0).explain(X[::7])
        for rule in (Custom(text), LessEqual("debt", "savings"))
    )
    assert as_text.status.equals(as_rule.status)
    np.testing.assert_allclose(as_text.details["cost"], as_rule.details["cost"])


@pytest.mark.parametrize(
    ("text", "savings", "is_kept"),
    [
        ("debt / savings <= 0.4", np.nan, True),
        ("debt / savings <= 0.4", 0, False),
        ("debt <= savings and debt >= 12", np.nan, False),
        ("not missing(savings) and debt <= savings", np.nan, False),
    ],
)
def test_a_missing_cell_excuses_only_the_comparison_that_needs_it(text, savings, is_kept):
    explainer = fit(SAVERS, LOW_DEBT, constraints=[Custom(text)], max_epochs=0)
    verdict = explainer.check({"debt": 15, "savings": savings}, {"debt": 10})
    assert verdict["feasible"].item() == is_kept
