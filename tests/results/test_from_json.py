"""A stored reply can be checked later, under another model or cut-off."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.constraints import Action, Custom, Follows, MaxStep, Meanwhile, Mutable, Passes
from sklearn_fcx.costs import Linear
from tests.helpers import ROOT, changed, encoded, fit, make_loans

X, y = make_loans()
X = X.set_axis(X.index + 1000)
MODEL = encoded(LogisticRegression()).fit(X, y)
NEXT_MODEL = encoded(LogisticRegression(C=0.05)).fit(X, y)
ROWS = X[MODEL.predict(X) == "bad"].head(12)
EARN = Action("earn", shifts={"income": 1}, amounts=range(1, 30), limit="income / 2")
FLY = Action("fly", sets={"job": "pilot"}, when="age < 50")
COOK = Action("cook", sets={"job": "cook"})
POLICIES = {
    "columns": [],
    "effects": [Follows("income", {"age": 0.5}), Mutable("age", "income")],
    "actions": [EARN, FLY, Mutable("school", "age"), Meanwhile("age", "age + 1")],
}


def fitted(rules, table=X, model=MODEL):
    return fit(table, model, target="good", threshold=0.7, constraints=rules, max_epochs=0)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_reply_checks_as_its_finished_rows_do(policy):
    explainer = fitted(POLICIES[policy])
    explanation = explainer.explain(ROWS, n_counterfactuals=2)
    checked = explainer.check(ROWS, explanation.to_json())
    assert checked[["valid", "feasible"]].all(axis=None)
    columns = ["probability", "cost", "n_changes"]
    pd.testing.assert_frame_equal(checked[columns], explanation.details[columns], check_dtype=False)

    later = explainer.check(ROWS, explanation.to_json(), blackbox=NEXT_MODEL, threshold=0.6)
    expected = NEXT_MODEL.predict_proba(explanation.counterfactuals)[:, 1] >= 0.6
    assert later["valid"].tolist() == expected.tolist()
    assert 0 < expected.mean() < 1


def test_a_parsed_reply_checks_as_its_text_does():
    explainer = fitted(POLICIES["actions"])
    text = explainer.explain(ROWS, n_counterfactuals=2).to_json()
    parsed = explainer.check(ROWS, json.loads(text))
    pd.testing.assert_frame_equal(parsed, explainer.check(ROWS, text))


def test_a_column_named_rows_is_not_taken_for_a_reply():
    table = X[["income", "age"]].rename(columns={"income": "rows"})
    explainer = fitted([], table, LogisticRegression().fit(table, y))
    assert explainer.check(table.head(2), {"rows": [90.0, 95.0]})["n_changes"].tolist() == [1, 1]


def test_a_switch_of_one_hot_columns_is_followed():
    table = pd.get_dummies(X[["job", "income"]], dtype=int)
    model = LogisticRegression().fit(table, y)
    explainer = fitted([Mutable(*table.columns[1:])], table, model)
    explanation = explainer.explain(table.head(30))
    assert len(explanation.details)
    assert explainer.check(table.head(30), explanation.to_json())["valid"].all()


@pytest.mark.parametrize("release", ["0.1.0-first", "0.1.0-second", "0.3.0"])
def test_the_replies_of_earlier_releases_are_read(release):
    text = (ROOT / "tests" / "fixtures" / f"reply-{release}.json").read_text()
    rules = [EARN, FLY] if release == "0.3.0" else []
    stored = [o["probability"] for row in json.loads(text)["rows"] for o in row["counterfactuals"]]
    checked = fitted(rules).check(ROWS.head(3), text)
    assert checked["probability"].tolist() == pytest.approx(stored, abs=0.01)
    assert checked["feasible"].all()


def test_broken_says_why_an_action_fails():
    explainer = fitted([EARN, FLY, COOK])
    row = ROWS.iloc[0].to_dict() | {"age": 55, "income": 30.0}

    def broken(**amounts):
        return explainer.check(row, amounts)["broken"].item()

    assert broken(earn=2.5) == ("earn", "earn: the amount is not on offer")
    assert broken(earn=16) == ("earn", "earn: the amount is above its limit")
    assert broken(fly=1) == ("fly", "fly: it is not open to this row")
    assert "cook: it cannot be taken with fly" in broken(fly=1, cook=1)
    reply = explainer.explain(ROWS).to_json()
    later = changed(explainer, constraints=[FLY]).check(ROWS, reply)
    assert later["valid"].all()
    assert "earn: it is no longer on offer" in later["broken"].iloc[0]


def test_the_json_names_the_floor_and_a_fingerprint_of_the_models(tmp_path):
    def model_of(explainer, **arguments):
        return json.loads(explainer.explain(ROWS.head(1), **arguments).to_json())["model"]

    explainer = fitted([])
    explainer.save(tmp_path / "file", rows=False)
    own = model_of(explainer)
    assert model_of(FCXCounterfactualExplainer.load(tmp_path / "file", MODEL)) == own
    assert model_of(fitted([EARN]), threshold=0.6) == own
    assert model_of(fitted([], model=NEXT_MODEL)) != own
    assert model_of(explainer, constraints=[Passes(NEXT_MODEL, "good")]) != own
    robust = fit(X, MODEL, target="good", retrained=[NEXT_MODEL], max_epochs=0)
    assert (
        json.loads(robust.explain(ROWS.head(1), min_survival=0.5).to_json())["min_survival"] == 0.5
    )


@pytest.mark.parametrize(
    ("rows", "edit", "message"),
    [
        (ROWS.head(3), {}, "for 12 rows, and X has 3"),
        (ROWS[::-1], {}, "for other rows: it has 10"),
        (ROWS[::-1].reset_index(drop=True), {}, "for other rows: at position 0"),
        (ROWS, {"version": 2}, "later release"),
        (ROWS, {"package_version": "0.10.0"}, "later release"),
        (ROWS, {"rows": np.nan}, "not what to_json wrote"),
    ],
)
def test_json_that_does_not_fit_is_refused(rows, edit, message):
    explainer = fitted([])
    document = json.loads(explainer.explain(ROWS).to_json())
    with pytest.raises(ValueError, match=message):
        explainer.check(rows, json.dumps(document | edit))


def test_a_path_in_place_of_its_text_is_refused(tmp_path):
    with pytest.raises(TypeError, match="read_text"):
        fitted([]).check(ROWS, tmp_path / "reply.json")


def as_stored(explanation, is_old):
    document = json.loads(explanation.to_json())
    return {key: value for key, value in document.items() if not (is_old and key == "call")}


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize(
    "threshold",
    [0.9, "0.95 if age > 40 else 0.9", np.linspace(0.88, 0.99, 12), lambda X: X["age"] * 0 + 0.9],
)
def test_the_stored_cutoff_is_used_unless_another_is_given(threshold, is_old):
    explainer = fitted([])
    reply = as_stored(explainer.explain(ROWS, threshold=threshold), is_old)
    assert not explainer.check(ROWS, reply, blackbox=NEXT_MODEL)["valid"].all()
    assert explainer.check(ROWS, reply, blackbox=NEXT_MODEL, threshold=0.5)["valid"].all()
    assert explainer.check(ROWS, reply)["valid"].mean() > 0.9


@pytest.mark.parametrize("is_old", [False, True])
def test_the_stored_interval_of_a_regressor_is_used(is_old):
    table = X[["age", "income"]]
    explainer = fit(table, lambda X: 2.0 * X["income"], target=(60, None), max_epochs=0)
    reply = as_stored(explainer.explain(table[:5], target=("prediction + 9", 130)), is_old)
    lower = explainer.check(table[:5], reply, blackbox=lambda X: 2.0 * X["income"] - 1)
    assert explainer.check(table[:5], reply)["valid"].all()
    assert not lower["valid"].any()


def test_the_rules_and_costs_of_the_call_are_used():
    explainer = fitted([])
    rules = [EARN, MaxStep("income", up=ROWS["income"]).named("Own"), Meanwhile("age", "age + 1")]
    explanation = explainer.explain(ROWS, constraints=rules, costs={"income": Linear(up=3)})
    checked = explainer.check(ROWS, explanation.to_json())
    assert checked["feasible"].all()
    columns = ["probability", "cost"]
    pd.testing.assert_frame_equal(checked[columns], explanation.details[columns])


@pytest.mark.parametrize("is_old", [False, True])
def test_a_rule_that_cannot_be_rebuilt_must_be_given_again(is_old):
    explainer = fitted([])
    rules = [Custom(lambda before, after: after["age"] == before["age"])]
    reply = as_stored(explainer.explain(ROWS, constraints=rules), is_old)
    with pytest.raises(ValueError, match=r"cannot be rebuilt.*constraints=\[\]"):
        explainer.check(ROWS, reply)
    assert explainer.check(ROWS, reply, constraints=rules)["feasible"].all()


def test_a_reply_runs_no_code():
    reply = as_stored(fitted([]).explain(ROWS), is_old=False)
    reply["call"]["constraints"] = "[print('run')]"
    with pytest.raises(ValueError, match="cannot be rebuilt"):
        fitted([]).check(ROWS, reply)
