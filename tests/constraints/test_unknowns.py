"""A rule that cannot be worked out permits no step that it names."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx.constraints import Action, Custom, Mutable
from tests.helpers import fit, grid

X = grid(debt=range(10), months=range(4), income=[4.0, 20.0])
MODEL = DecisionTreeClassifier().fit(X, X["debt"] <= 4)
PAY = Action("pay", shifts={"debt": -1}, amounts=range(1, 10), cost="amount")
WAIT = Action("wait", shifts={"months": 1}, amounts=range(1, 4), cost="amount")
ROWS = grid(debt=[8], months=[0], income=[4.0, 20.0, np.nan])

pytestmark = pytest.mark.parametrize("solver", ["direct", "search"])


@pytest.mark.parametrize(
    "rules",
    [
        [PAY, Custom("pay <= 0.5 * income")],
        [PAY, Custom("not (pay > 0.5 * income)")],
        [Mutable("debt"), Custom("before.debt - debt <= 0.5 * income")],
    ],
    ids=str,
)
def test_a_missing_income_sets_no_limit_free(rules, solver):
    explainer = fit(X, MODEL, target=True, constraints=rules, solver=solver, max_epochs=0)
    assert explainer.explain(ROWS).status.tolist() == ["impossible", "found", "impossible"]
    assert explainer.check(ROWS, {"debt": 4})["feasible"].tolist() == [False, True, False]


def test_steps_that_the_rule_does_not_name_stay_open(solver):
    rules = [PAY, WAIT, Custom("wait <= income")]
    explainer = fit(X, MODEL, target=True, constraints=rules, solver=solver, max_epochs=0)
    assert explainer.explain(ROWS).status.eq("found").all()


def test_a_condition_on_actions_always_binds(solver):
    rules = [PAY, WAIT, Custom("wait >= 1")]
    explainer = fit(X, MODEL, target=True, constraints=rules, solver=solver, max_epochs=0)
    explanation = explainer.explain(ROWS[:1])
    assert explanation.actions[["action", "amount"]].values.tolist() == [["pay", 4], ["wait", 1]]
    assert explanation.details["optimal"].item()
    assert not explainer.check(ROWS[:1], {"pay": 4})["feasible"].item()
