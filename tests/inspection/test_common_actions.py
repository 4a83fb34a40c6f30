import numpy as np
import pandas as pd
import pytest

from sklearn_fcx import constraints as c
from sklearn_fcx.costs import Linear
from sklearn_fcx.inspection import common_actions
from sklearn_fcx.inspection._common import assigning, choosing
from sklearn_fcx.plot import CommonActionsDisplay
from tests.helpers import SCRIPT, at_least, changed, fit, grid

X = grid(kind=["p", "q"], a=range(10), b=range(10), plan=["free", "gold"])


def planted(rows):
    """Kind p needs `a` of 7, and kind q the gold plan."""
    return np.where(rows["kind"] == "p", rows["a"] >= 7, rows["plan"] == "gold").astype(float)


@pytest.fixture(scope="module")
def explainer():
    return fit(X, planted, constraints=[c.Immutable("kind")])


def moves(result):
    return set(result.actions[["feature", "kind", "value"]].itertuples(index=False, name=None))


def test_the_planted_actions_are_found(explainer):
    result = common_actions(explainer, X, 2)
    assert moves(result) == {("a", "up to", 7), ("plan", "set", "gold")}
    assert result.coverage == 1
    assert result.summary()["n_rows"].tolist() == [140, 100]
    assert result.cost == pytest.approx((140 * 4 / 2.5 + 100) / 240)
    assert result.assignment.isna().tolist() == planted(X).astype(bool).tolist()
    assert planted(result.counterfactuals).all()


def test_one_action_serves_everyone_before_it_saves_cost(explainer):
    result = common_actions(explainer, X, 1)
    assert result.coverage == 1
    assert result.summary()["description"].item() == "Raise a to at least 7; Set plan to gold"


def test_a_flag_is_set_and_not_raised_or_lowered():
    rows = grid(debtor=[0, 1], paid=[0, 1], a=range(10))
    explainer = fit(rows, lambda X: ((X["debtor"] == 0) & (X["paid"] == 1)).astype(float))
    result = common_actions(explainer, rows, 1)
    assert result.summary()["description"].item() == "Set debtor to 0; Set paid to 1"


def test_a_flag_whose_range_is_widened_is_worded_as_a_number():
    rows = grid(cards=[0, 1], a=range(10))
    explainer = fit(rows, at_least(lambda X: X["cards"], 3), feature_ranges={"cards": (0, 5)})
    result = common_actions(explainer, rows, 1)
    assert result.summary()["description"].item() == "Raise cards to at least 3"


def test_an_amount_is_chosen_where_no_value_serves_all():
    rows = pd.DataFrame({"a": range(50), "b": range(3, 53)})
    explainer = fit(grid(a=range(60), b=range(60)), at_least(lambda X: X["a"] - X["b"], 0))
    result = common_actions(explainer, rows, 1, constraints=[c.Immutable("b")])
    assert moves(result) == {("a", "by", 3)}


def test_lenient_attempts_find_cheaper_actions_that_still_serve_everyone(monkeypatch):
    rows = grid(a=range(6), b=range(6), c=range(6))
    explainer = fit(rows, at_least(lambda X: 3 * X["a"] + 2 * X["b"] + 2 * X["c"], 17.5))
    result = common_actions(explainer, rows, 2)
    monkeypatch.setattr(choosing, "_LENIENT", np.zeros(0))
    assert result.coverage == 1
    assert result.cost < common_actions(explainer, rows, 2).cost - 0.1


def test_per_row_rules_and_costs_bind_each_row(explainer, monkeypatch):
    monkeypatch.setattr(assigning, "_CHUNK_ROWS", 70)
    rows = X.set_axis(range(1000, 1400))
    rules = [c.MaxStep("a", up=rows["b"])]
    costs = {"a": Linear(up=rows["b"] + 1, per=1)}
    result = common_actions(explainer, rows, 2, constraints=rules, costs=costs)
    checked = explainer.check(rows, result.counterfactuals, constraints=rules, costs=costs)
    assert checked[["valid", "feasible"]].all(axis=None)
    assert checked["cost"].mean() == pytest.approx(result.cost)
    can = (planted(rows) == 0) & ((rows["kind"] == "q") | (rows["a"] + rows["b"] >= 7))
    assert result.assignment.notna().equals(can)


def test_actions_are_robust_if_the_explainer_is():
    line = pd.DataFrame({"a": range(100)})
    models = [at_least(lambda X: X["a"], limit) for limit in [*range(46, 56), *range(55, 45, -1)]]
    explainer = fit(line, at_least(lambda X: X["a"], 50), robustness=0.9, retrained=models)
    assert common_actions(explainer, line).details["survival"].min() >= 0.9
    assert common_actions(changed(explainer, robustness=None), line).details["survival"].max() < 0.7


def test_apply_offers_the_same_actions_to_other_rows(explainer):
    result = common_actions(explainer, X[X["kind"] == "q"])
    other = result.apply(X)
    assert other.actions.equals(result.actions)
    assert other.coverage == pytest.approx(100 / 240)


def test_rows_that_need_or_have_nothing_give_no_actions(explainer):
    accepted = common_actions(explainer, X[planted(X) == 1])
    stuck = common_actions(explainer, X, constraints=[c.Mutable("b")])
    assert np.isnan(accepted.coverage)
    assert stuck.coverage == 0
    assert stuck.summary().empty
    assert stuck.describe() == "0 of the 240 rows that need a change are served."


def test_users_text_stays_text():
    rows = pd.DataFrame({SCRIPT: ["$5 - $10", r"$\bad{$"] * 2})
    result = common_actions(fit(rows, lambda X: X[SCRIPT] != "$5 - $10"), rows)
    assert "<script>" not in result._repr_html_()
    assert "&lt;script&gt;" in result._repr_html_()
    display = CommonActionsDisplay.from_actions(result)
    display.figure_.canvas.draw()
    assert r"$\bad{$" in display.ax_.get_yticklabels()[0].get_text()


def test_filling_a_cell_is_an_action_of_its_own():
    rows = pd.DataFrame({"a": [*range(10), np.nan, np.nan]})
    explainer = fit(rows, lambda X: (X["a"] >= 9).astype(float), fill_missing=True)
    assert moves(common_actions(explainer, rows)) == {("a", "up to", 9), ("a", "fill", 9)}
