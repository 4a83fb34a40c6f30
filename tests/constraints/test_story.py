"""The solver, the last check and the words tell the same story of a change."""

import numpy as np
import pandas as pd
import pytest

from sklearn_fcx import constraints as c
from sklearn_fcx.inspection import PHRASES, notices, reasons, why_not
from tests.helpers import answer, at_least, fit, grid

X = grid(debt=range(0, 10_001, 500), age=[30, 31, 40, 65], income=[10, 20, 30])
LOW_DEBT = at_least(lambda X: -X["debt"] / 1000, -5)
ROW = {"debt": 7000, "age": 30, "income": 20}


def fitted(*rules, model=LOW_DEBT, X=X, **params):
    return fit(X, model, constraints=list(rules), max_epochs=0, **params)


def letter(explainer, row=ROW, **options):
    return notices(explainer, explainer.explain(row), **options)["text"].item()


def pay(amounts=range(500, 5001, 500), text="Pay off {amount}", **arguments):
    return c.Action("pay", shifts={"debt": -1}, amounts=amounts, text=text, **arguments)


@pytest.mark.parametrize(
    "later",
    [
        [c.Meanwhile("debt", "debt + 500")],
        [c.Meanwhile("age", "age + 1"), c.Follows("debt", {"age": 500})],
    ],
)
def test_an_action_tells_the_value_right_after_its_own_step(later):
    explainer = fitted(pay(text="Bring your debt down to {debt}"), *later)
    assert answer(explainer, ROW)["debt"] == 5000
    assert "Bring your debt down to 4500." in letter(explainer)


def test_steps_are_told_in_the_order_in_which_they_are_played():
    settle = c.Action("settle", sets={"debt": "debt / 2"}, text="Settle half")
    explainer = fitted(pay([1000]), settle, model=at_least(lambda X: -X["debt"] / 1000, -2.5))
    assert answer(explainer, ROW)["debt"] == 7000 / 2 - 1000
    assert "Settle half. Pay off 1000." in letter(explainer)


LOANS = grid(since=[-9, 0, 5, 20], home=["own", "rent", None], rate=[3, 9])


@pytest.mark.parametrize(
    "rule", [c.Action("refinance", sets={"rate": 3, "since": 0}), c.Meanwhile("since", 0)]
)
def test_a_code_that_is_set_is_set(rule):
    rules = [rule, c.Codes("since", [-9])]
    row = {"since": -9, "home": "own", "rate": 9}
    lenient = fitted(*rules, X=LOANS, model=lambda X: X["rate"] == 3)
    assert answer(lenient, row)["since"] == 0
    strict = fitted(*rules, X=LOANS, model=lambda X: (X["rate"] == 3) & (X["since"] != 0))
    assert strict.explain(row).status.item() != "found"


def test_a_missing_level_that_is_set_is_set():
    explainer = fitted(
        c.Action("buy", sets={"home": "own"}), X=LOANS, model=lambda X: X["home"] == "own"
    )
    assert answer(explainer, {"since": 5, "home": None, "rate": 9})["home"] == "own"


def test_only_whole_units_count():
    wait = c.Action("wait", shifts={"age": 1 / 12}, amounts=range(1, 25), cost="amount")
    explanation = fitted(wait, model=lambda X: X["age"] >= 31).explain(ROW)
    assert explanation.actions["amount"].item() == 12


@pytest.mark.parametrize(
    "rules",
    [[pay([500, 20_000])], [pay([500]), c.Follows("debt", {"income": 1})]],
    ids=["more than is owed", "an effect"],
)
def test_a_column_that_a_step_moves_is_not_said_to_stay(rules):
    model = at_least(lambda X: X["age"] / 5 - X["debt"] / 5000, 7.5)
    explainer = fitted(*rules, model=model)
    assert letter(explainer).endswith("None of them would change the following: age.")
    actionable = reasons(explainer, ROW).set_index("reason")["actionable"]
    assert actionable.to_dict() == {"age": False, "debt": True}


def test_a_row_that_misses_only_the_headroom_is_told_so():
    explainer = fitted(pay([500, 2500]), headroom=0.2)
    assert letter(explainer).endswith(PHRASES["obstacle_floor"] + ".")
    line = why_not(explainer, ROW).set_index("rule").loc["headroom"]
    assert line["needed"] == 0.12  # paying 2500 gives 0.622


def test_no_step_is_blamed_for_a_limit_that_time_alone_passes():
    limit = c.Range("age", high=65)
    rules = [pay(), c.Meanwhile("age", "age + 1")]
    ending = "condition: {}. We assume that meanwhile age goes from 65 to 66."
    row = ROW | {"age": 65}
    assert letter(fitted(*rules, limit), row).endswith(ending.format("age (too high)"))
    assert letter(fitted(*rules, limit.named("Retirement")), row).endswith(
        ending.format("Retirement")
    )


def test_an_obstacle_tells_what_it_assumes():
    explainer = fitted(pay([500, 1000]), c.Meanwhile("debt", "debt + 500"))
    ending = (
        "beyond our limits: Pay off 2500. We assume that meanwhile debt goes from 4500 to 5000."
    )
    assert letter(explainer).endswith(ending)


def test_the_range_of_an_effect_is_that_of_the_own_change():
    rules = [c.Mutable("debt", "income"), c.Follows("debt", {"income": 100})]
    explainer = fitted(*rules, model=lambda X: (X["debt"] <= 5000) & (X["income"] >= 30))
    text = explainer.explain(ROW, annotate=True).describe()
    assert "Lower debt from 7000 to 4000 (0 to 4000 works)" in text
    assert "As a result, debt rises from 4000 to 5000" in text


def test_why_not_looks_beyond_the_longest_list_of_amounts():
    explainer = fitted(pay(range(1, 2001)))
    assert why_not(explainer, ROW | {"debt": 7001})["needed"].tolist() == [2001]


RATIOS = grid(debt=range(1000, 9001, 1000), income=range(10_000, 50_001, 5000))
RATIOS["ratio"] = RATIOS["debt"] / RATIOS["income"]
RATIO = c.Derived("ratio", "debt / income")
RICH = {"debt": 9000, "income": 45_000, "ratio": 0.2}


def test_a_reason_takes_what_is_derived_from_it_along():
    model = at_least(lambda X: -30 * X["ratio"] - X["income"] / 15_000, -7)
    assert "income" in set(reasons(fitted(X=RATIOS, model=model), RICH)["reason"])
    assert set(reasons(fitted(RATIO, X=RATIOS, model=model), RICH)["reason"]) == {"debt", "ratio"}


def test_reasons_about_a_derived_column_or_a_group_have_a_direction():
    explainer = fitted(RATIO, X=RATIOS, model=at_least(lambda X: -30 * X["ratio"], -5))
    row = {"debt": 9000, "income": 15_000, "ratio": 0.6}
    assert "- debt (too high) and income (too low), taken together" in letter(explainer, row)
    labelled = explainer.explain(row).with_words({"ratio": "Your burden"})
    assert "- Your burden (too high)" in notices(explainer, labelled)["text"].item()
    text = letter(explainer, row, groups={"Debts": ["debt", "ratio"]})
    assert "- Debts (too high)" in text
    text = letter(explainer, row, groups={"Means": ["debt", "income"]})
    assert "- Means: debt (too high) and income (too low)" in text


def test_deeply_nested_derived_columns_are_named_by_their_parts():
    rows = pd.DataFrame({"d0": np.arange(50.0), "d1": np.arange(50.0)[::-1] % 7})
    rules = []
    for n in range(2, 60):
        rules.append(c.Derived(f"d{n}", f"(d{n - 1} + d{n - 2}) / 2"))
        rows[f"d{n}"] = (rows[f"d{n - 1}"] + rows[f"d{n - 2}"]) / 2
    explainer = fitted(*rules, X=rows, model=at_least(lambda X: X["d59"], 12))
    assert "d0 (too low) and d1 (too low), taken together" in letter(explainer, rows.head(1))


def test_rules_that_block_nobody_are_tried_together():
    calls = []

    def model(X):
        calls.append(len(X))
        return LOW_DEBT(X)

    def n_calls(n_rules):
        rules = [c.Custom(f"debt > {-n}").named(f"Rule {n}") for n in range(1, n_rules)]
        explainer = fitted(pay([500]), *rules, model=model)
        explanation = explainer.explain(ROW)
        calls.clear()
        notices(explainer, explanation)
        return len(calls)

    assert n_calls(101) == n_calls(9)


def test_a_column_that_moves_meanwhile_has_the_range_of_the_own_change():
    explainer = fitted(c.Mutable("debt"), c.Meanwhile("debt", "debt + 500"), c.Step("debt", 500))
    assert "to 4500 (0 to 4500 works" in explainer.explain(ROW, annotate=True).describe()
