"""What happens before the person comes back is part of every answer, and costs nothing."""

import pytest
from sklearn.linear_model import LinearRegression

from sklearn_fcx import FCXCounterfactualExplainer, inspection
from sklearn_fcx.constraints import Action, Derived, Follows, Immutable, Meanwhile, Mutable, Range
from tests.helpers import changed, fit, grid

X = grid(age=range(20, 24), inquiries=range(4), savings=range(0, 21, 2), total=[0])
X["total"] = X["savings"] + X["age"]
MODEL = LinearRegression().fit(X.assign(total=0), X["savings"] + X["age"] - 3 * X["inquiries"])
SAVE = Action("save", shifts={"savings": 1}, amounts=range(1, 15), cost="amount")
INQUIRY = Meanwhile("inquiries", "inquiries + 1")
ROW = {"age": 23, "inquiries": 3, "savings": 10, "total": 33}


def fitted(*rules, **params):
    params = {"max_epochs": 0, "change_cost": 0} | params
    return fit(X, MODEL, target=(25.5, None), constraints=list(rules), **params)


@pytest.mark.parametrize("solver", ["direct", "search"])
@pytest.mark.parametrize("lever", [SAVE, Mutable("savings")])
def test_an_answer_makes_up_for_it_even_beyond_the_training_range(lever, solver):
    explainer = fitted(lever, INQUIRY, Derived("total", "savings + age"), solver=solver)
    explanation = explainer.explain(ROW)
    assert explanation.counterfactuals.values.tolist() == [[23, 4, 15, 38]]
    assert explanation.details[["n_changes", "optimal"]].values.tolist() == [[1, True]]
    checked = explainer.check(ROW, explanation.counterfactuals)
    assert checked[["feasible", "cost"]].values.tolist() == [
        [True, explanation.details["cost"].item()]
    ]
    assert explainer.check(ROW, {"savings": 14})[["valid", "feasible"]].values.tolist() == [[0, 1]]
    without = explanation.counterfactuals.assign(inquiries=3)
    assert repr(INQUIRY) in explainer.check(ROW, without)["broken"].item()


@pytest.mark.parametrize("params", [{}, {"solver": "search"}, {"max_epochs": 2, "refine": False}])
@pytest.mark.parametrize("lever", [SAVE, Mutable("savings")])
def test_an_answer_may_hold_no_action_and_is_then_the_only_one(lever, params):
    explainer = fitted(lever, Meanwhile("age", "age + 2"), **params)
    explanation = explainer.explain(ROW, n_counterfactuals=3)
    assert explanation.details[["cost", "n_changes"]].values.tolist() == [[0, 0]]
    assert explanation.actions.empty
    assert explanation.counterfactuals["age"].tolist() == [25]
    assert inspection.common_actions(explainer, ROW).cost == 0


def test_a_row_is_accepted_as_it_stands():
    assert fitted(SAVE, INQUIRY).explain(ROW | {"savings": 12}).status.item() == "already_target"


def test_it_comes_after_the_actions_and_before_what_follows():
    wait = Action("wait", shifts={"age": 0.1}, amounts=[10, 20], cost="amount / 100")
    rules = [wait, Meanwhile("inquiries", "0 if wait >= 20 else inquiries + 1")]
    explainer = fitted(*rules, Follows("savings", {"inquiries": 2}), Mutable())
    assert explainer.transform(X.iloc[[-6]]).values.tolist() == [[25, 0, 4, 33]]
    assert explainer.check(ROW, {"wait": 10})["valid"].tolist() == [False]


def test_rules_bind_its_result_and_it_is_saved(tmp_path):
    fitted(SAVE, INQUIRY, Range("inquiries", high=3)).save(tmp_path / "file")
    explainer = FCXCounterfactualExplainer.load(tmp_path / "file", MODEL)
    assert explainer.explain(ROW).status.item() == "impossible"
    assert inspection.why_not(explainer, ROW)["needed"].tolist() == [4]
    assert changed(explainer, constraints=[INQUIRY]).rulebook()["meaning"][0].startswith("Before")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([INQUIRY, Immutable("inquiries")], r"Meanwhile\('inquiries'.* is Immutable"),
        ([Meanwhile("total", "1"), Derived("total", "age")], r"Meanwhile\('total'.* is Derived"),
        ([Meanwhile("age", "total"), Derived("total", "age")], "Derived.* cycle"),
        (
            [Meanwhile("age", "savings"), Follows("savings", {"age": 1})],
            "Follows.* cycle: .age. -> .sav",
        ),
        ([Derived("age", "total"), Derived("total", "age")], "Derived.* cycle"),
        ([Meanwhile("age", "agee + 1")], "Did you mean 'age'"),
    ],
)
def test_what_makes_no_sense_is_refused(rules, message):
    with pytest.raises(ValueError, match=message):
        fitted(*rules)


def test_describe_says_what_was_assumed():
    withdraw = Action("withdraw", shifts={"inquiries": -1}, amounts=[1, 2], cost="amount")
    assert fitted(withdraw, INQUIRY).explain(ROW).describe(0).splitlines()[1:] == [
        "- withdraw: 2",
        "- As a result, inquiries falls from 3 to 1",
        "- We assume that meanwhile inquiries goes from 1 to 2",
    ]
    assert fitted(Meanwhile("age", "age + 2")).explain(ROW).describe().splitlines()[1:3] == [
        "- Come back later, with no change of your own",
        "- We assume that meanwhile age goes from 23 to 25",
    ]


def test_an_own_change_that_it_cancels_is_told_and_stored():
    explainer = fitted(Mutable("inquiries"), INQUIRY, Meanwhile("age", "age + 2"))
    explanation = explainer.explain(ROW)
    assert explanation.changes["feature"].tolist() == ["age"]
    assert "- Lower inquiries from 3 to 2" in explanation.describe()
    checked = explainer.check(ROW, explanation.to_json())
    assert checked[["valid", "feasible", "n_changes"]].values.tolist() == [[True, True, 1]]
