"""An action's amount in expressions and in `sets`, and a call's action in place of a fitted one."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from sklearn_fcx.constraints import Action, Custom, Derived, Require
from tests.helpers import fit, grid

X = grid(score=range(590, 660, 10), months=range(0, 30, 6), bonus=[0, 5]).astype(float)
MODEL = LinearRegression().fit(X, X["score"] + X["months"] + X["bonus"])
WAIT = Action("wait", shifts={"months": 1}, amounts=range(1, 25), cost="amount / 10")
REPAIR = Action("fix it", sets={"score": "600 + amount"}, amounts=[10, 20, 40], cost="amount / 5")
ROW = {"score": 590.0, "months": 0.0, "bonus": 0.0}


def plan(*rules, fitted=(WAIT, REPAIR), solver="auto"):
    params = {"constraints": list(fitted), "max_epochs": 0, "change_cost": 0, "solver": solver}
    explainer = fit(X, MODEL, target=(613.5, None), **params)
    explanation = explainer.explain(ROW, constraints=list(rules))
    assert explanation.details["optimal"].all()
    assert explainer.check(ROW, explanation.counterfactuals, constraints=list(rules))[
        "feasible"
    ].all()
    return dict(explanation.actions[["action", "amount"]].values)


@pytest.mark.parametrize("solver", ["direct", "search"])
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (Custom("wait == 0"), {"fix it": 20}),
        (Custom("`fix it` == 0"), {"wait": 24}),
        (Custom("wait <= 3 + `fix it` / 10"), {"fix it": 10, "wait": 4}),
        (Require("wait >= 6 and `fix it` > 0"), {"fix it": 10, "wait": 6}),
        (Derived("bonus", "20 if wait >= 6 else before.bonus"), {"wait": 6}),
        (Action("wait", shifts={"months": 1}, amounts=[5], cost=0), {"fix it": 10, "wait": 5}),
    ],
)
def test_one_line_changes_what_is_on_offer(rule, expected, solver):
    assert plan(rule, solver=solver) == expected


def test_a_value_that_cannot_be_worked_out_closes_only_that_amount():
    odd = Action("odd", sets={"score": "620 + 0 / (amount - 1)"}, amounts=[1, 2], cost="amount")
    assert plan(fitted=[odd]) == {"odd": 2}


def test_a_column_named_amount_keeps_its_meaning_where_the_action_has_no_amounts():
    table = X.rename(columns={"months": "amount"})
    model = lambda rows: rows["score"] >= 610  # noqa: E731
    row = table.iloc[[8]]

    def score_after(**arguments):
        action = Action("a", sets={"score": "600 + amount"}, **arguments)
        return fit(table, model, constraints=[action], max_epochs=0).transform(row)["score"].item()

    assert score_after() == 600 + row["amount"].item()
    assert score_after(amounts=[15]) == 615
    with pytest.raises(ValueError, match="may be its own or the column"):
        score_after(amounts=[15], shifts={"bonus": np.float64(1)})
