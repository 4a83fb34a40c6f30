import numpy as np
import pandas as pd
import pytest

from sklearn_fcx import constraints as c
from sklearn_fcx.inspection import why_not
from tests.helpers import at_least, fit, grid

X = grid(a=range(61), b=range(11))
MODEL = at_least(lambda X: X["a"] + X["b"], 50)
ROWS = pd.DataFrame({"a": [45, 10, 55], "b": [0, 0, 0]})


def explainer_with(*rules):
    return fit(X, MODEL, constraints=list(rules), max_epochs=0)


@pytest.mark.parametrize(
    ("rule", "needed"),
    [
        (c.MaxStep("a", up=10), 30),
        (c.When("a < 20", c.MaxStep("a", up="a")), 30),
        (c.Range("a", high=20), 40),
        (c.MaxTotal({"a": 2}, 20), 60),
    ],
)
def test_the_least_limit_is_found_though_the_cheapest_answer_uses_more(rule, needed):
    table = why_not(explainer_with(rule.named("Slow"), c.NonDecreasing("b")), ROWS)
    assert table.index.tolist() == [(1, 0)]
    assert table[["rule", "needed"]].iloc[0].tolist() == ["Slow", needed]
    assert table["cost"].item() == pytest.approx(30 / 15 + 10 / 3)
    assert table["best"].item() == pytest.approx(MODEL(pd.DataFrame({"a": [20], "b": [10]})).item())


def test_actions_knock_outs_and_counts_are_covered():
    grow = c.Action("grow", shifts={"a": 1}, amounts=range(5, 55, 5), limit=10)
    extra = c.Action("extra", shifts={"b": 10})
    table = why_not(explainer_with(grow, extra), ROWS)
    assert table[["rule", "feature", "needed"]].to_numpy().tolist() == [["grow", "a", 30]]

    rules = (
        grow._with(limit=30),
        extra,
        c.MaxChanges(1).named("One"),
        c.Require("a <= 50").named("Cap"),
    )
    table = why_not(explainer_with(*rules), ROWS).fillna({"needed": -1})
    assert table.loc[1, ["rule", "needed"]].to_numpy().tolist() == [["grow", 40], ["One", 2]]
    assert table.loc[2, "rule"].tolist() == ["Cap"]


def test_a_row_that_nothing_helps_has_one_line_and_no_rows_give_no_lines():
    explainer = explainer_with(c.Immutable("a"), c.MaxStep("a", up=1))
    table = why_not(explainer, ROWS)
    assert table["rule"].tolist() == [None]
    empty = why_not(explainer, ROWS.tail(1))
    assert list(empty) == list(table) == ["best", "rule", "feature", "needed", "cost"]
    assert np.shape(empty) == (0, 5)


def test_the_least_total_need_not_be_a_whole_step_away():
    X = grid(a=range(5), b=range(5))
    rules = [c.MaxTotal({"a": 4, "b": 9}, 0)]
    explainer = fit(X, lambda X: (X["a"] >= 2) | (X["b"] >= 1), constraints=rules, max_epochs=0)
    assert why_not(explainer, X[:1])["needed"].tolist() == [8]


@pytest.mark.parametrize("scale", [1e-9, 1 / 3, 1e9])
def test_the_least_limit_of_an_action_opens_an_answer_at_any_scale(scale):
    X = grid(a=np.arange(40) * scale / 4)

    def explainer(limit):
        amounts = scale * np.array([1, 1.5, 4, 7])
        cheap_if_large = f"9 - amount / {scale}"
        grow = c.Action("grow", shifts={"a": 1}, amounts=amounts, limit=limit, cost=cheap_if_large)
        return fit(X, lambda X: X["a"] >= 3.9 * scale, constraints=[grow], max_epochs=0)

    needed = why_not(explainer(0), X[:1])["needed"].item()
    assert needed == pytest.approx(4 * scale)
    assert explainer(needed).explain(X[:1]).status.item() == "found"


def test_a_tiny_step_is_not_rounded_away():
    X = grid(a=np.round(np.arange(100) * 1e-11, 11))
    explainer = fit(
        X, lambda X: X["a"] > 3.25e-10, constraints=[c.MaxStep("a", up=0)], max_epochs=0
    )
    assert why_not(explainer, X[1:2])["needed"].tolist() == [3.2e-10]


def test_amounts_go_on_in_their_last_step_and_a_condition_on_who_may_act_stays():
    grow = c.Action("grow", shifts={"a": 1}, amounts=[1, 4, 7], cost="3 - amount / 5")
    verify = c.Action("verify", shifts={"a": 50}, when="b > 0")
    table = why_not(explainer_with(grow, verify), ROWS)
    assert table[["rule", "needed"]].to_numpy().tolist() == [["grow", 40]]


def test_a_row_that_only_the_floor_blocks_gets_the_highest_floor_that_it_meets():
    others = [at_least(lambda X: X["a"] + X["b"], limit) for limit in range(48, 68, 2)]
    rules = [c.MaxStep("a", up=10).named("Slow"), c.Immutable("b")]
    explainer = fit(X, MODEL, constraints=rules, retrained=others, max_epochs=0)
    assert why_not(explainer, ROWS[:1]).empty
    table = why_not(explainer, ROWS[:2], min_survival=0.9).droplevel("rank")
    floor = table.query("rule == 'min_survival'")["needed"]
    assert floor.to_dict() == {0: 0.4}
    assert explainer.explain(ROWS[:1], min_survival=0.4).status.item() == "found"
    assert table.query("rule == 'Slow'").empty  # that floor lies beyond the training range of a
