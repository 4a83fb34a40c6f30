import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx import constraints as c
from sklearn_fcx.constraints import Codes
from tests.helpers import answer, fit, grid

X = grid(days=[*range(30), *[999] * 40], calls=range(10))


@pytest.mark.parametrize("solver", ["direct", "search"])
def test_no_answer_leads_to_or_from_a_code(solver, tmp_path):
    tree = DecisionTreeClassifier().fit(X, X["days"].between(12, 29) | (X["calls"] > 8))
    rules = [Codes("days", [999, 12])]
    fit(X, tree, constraints=rules, solver=solver).save(tmp_path / "file")
    explainer = FCXCounterfactualExplainer.load(tmp_path / "file", tree)
    assert answer(explainer, {"days": 10, "calls": 0}) == {"days": 13, "calls": 0}
    assert answer(explainer, {"days": 999, "calls": 0}) == {"days": 999, "calls": 9}
    rows = pd.DataFrame({"days": [10, 999], "calls": 0})
    for broken in explainer.check(rows, {"days": [12, 20]})["broken"]:
        assert repr(rules[0]) in broken


def test_a_code_is_no_quantity():
    explainer = fit(X, lambda X: X["days"] >= 20, constraints=[Codes("days", 999)], max_epochs=0)
    state = explainer._fit_result.state
    days = state.schema.features[0]
    assert (days.maximum, days.mad) == (29, 7.5)
    coded, missing = state.density.factor(np.array([[999, 3], [np.nan, 3]]))
    assert coded == missing


PEOPLE = grid(debt=range(0, 50), income=[-9, *range(10, 100, 3)]).astype(float)
LOW_DEBT = DecisionTreeClassifier().fit(PEOPLE, PEOPLE["debt"] <= 20)
CODES = Codes("income", [-9])


@pytest.fixture(params=["at fit", "in the call"])
def explain(request):
    def explain(row, *rules):
        given = [CODES] if request.param == "at fit" else []
        explainer = fit(PEOPLE, LOW_DEBT, constraints=given, max_epochs=0)
        return explainer.explain(row, constraints=[*rules] if given else [CODES, *rules])

    return explain


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("debt / income <= 0.4", False),
        ("income < 50", False),
        ("min(income, 5) <= 5", False),
        ("(income if debt > 0 else 1) < 0", False),
        ("missing(income)", True),
        ("income == -9", True),
        ("income != 5", True),
        ("income in (-9, -8)", True),
        ("income not in (-9, -8)", False),
    ],
)
def test_a_code_is_missing_in_arithmetic_and_in_order(explain, condition, holds):
    explanation = explain({"debt": 10, "income": -9}, c.Require(condition), c.Immutable("debt"))
    assert explanation.status.item() == ("already_target" if holds else "impossible")


@pytest.mark.parametrize(
    "rule",
    [
        c.LessEqual("debt", "income"),
        c.Follows("income", {"debt": 1}),
        c.When("income < 10", c.Immutable("debt")),
    ],
    ids=repr,
)
def test_a_code_holds_another_column_back_no_more_than_a_missing_cell(explain, rule):
    explanation = explain({"debt": 30, "income": -9}, rule)
    assert explanation.counterfactuals.to_numpy().tolist() == [[20, -9]]
    assert explanation.details["optimal"].all()


@pytest.mark.parametrize("income", [-9, np.nan])
@pytest.mark.parametrize(("slope", "status"), [(-1, "impossible"), (1, "found")])
def test_nobody_pays_out_of_an_amount_that_is_unknown(explain, income, slope, status):
    pay = c.Action("pay", shifts={"debt": -1, "income": slope}, amounts=[5, 10])
    assert explain({"debt": 30, "income": income}, pay).status.item() == status
