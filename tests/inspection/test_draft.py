"""A draft of the rules reads what was planted in a table, and prints as Python."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from sklearn_fcx._fitting.draft.orders import order_of
from sklearn_fcx._fitting.draft.words import FROZEN, is_about_kin, word_among
from sklearn_fcx.constraints import (
    Allowed,
    Codes,
    Derived,
    Follows,
    Immutable,
    MaxStep,
    NonDecreasing,
    NonIncreasing,
    Step,
)
from sklearn_fcx.inspection import draft_rules
from tests.helpers import encoded, fit

AWKWARD = 'it\'s "odd"\n# import os'


def planted(n=3000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "row": np.arange(n),
            "CustomerAge": rng.integers(20, 70, n),
            "opened": rng.integers(1990, 2020, n),
            "income": rng.normal(50_000, 12_000, n).round(),
            "debt": rng.integers(0, 20_000, n),
            "first": rng.integers(400, 2000, n),
            "second": rng.integers(0, 1200, n),
            "days": np.where(rng.random(n) < 0.2, 999, rng.integers(0, 60, n)),
            "late": np.where(rng.random(n) < 0.1, -9, rng.poisson(2, n)),
            "branch": rng.integers(1, 8, n),
            "rating": rng.choice(["Good", "Poor", "Fair"], n),
            AWKWARD: rng.choice([AWKWARD, "plain"], n),
            "noise": rng.normal(size=n).round(2),
        }
    )
    X["area"] = X["first"] + X["second"] + (rng.random(n) < 0.05) * rng.integers(50, 900, n)
    X["burden"] = (X["debt"] / X["income"]).round(3)
    X["retired"] = (X["CustomerAge"] > 64).astype(int)
    merit = X["income"] / 8000 - X["debt"] / 5000 + X["area"] / 800 + X["CustomerAge"] / 30
    merit += X["rating"].map({"Poor": 0, "Fair": 1, "Good": 2}) + (X[AWKWARD] == AWKWARD)
    merit += X["branch"].map({1: 0, 2: 2, 3: -1, 4: 1, 5: -1, 6: 2, 7: 0}) + X["retired"]
    return X, np.where(merit + rng.normal(size=n) > merit.median(), "yes", "no")


X, y = planted()
DRAFT = draft_rules(X, y, "yes")


def frozen(draft):
    return {name for rule in draft.constraints if type(rule) is Immutable for name in rule.features}


def pasted(draft):
    names = {}
    exec(str(draft), names)
    return [names[name] for name in ("constraints", "ordinal_features", "categorical_features")]


def test_what_was_planted_is_found():
    expected = [
        NonDecreasing("income"),
        MaxStep("income", up=16_000),
        Step("income", 1000),
        NonIncreasing("debt"),
        NonDecreasing("rating"),
        Allowed(AWKWARD, [AWKWARD]),
        Derived("area", "first + second"),
        Derived("burden", "round(debt / income, 3)"),
        Derived("retired", "0 if CustomerAge < 65 else 1"),
        Codes("days", [999]),
        Codes("late", [-9]),
    ]
    assert [rule for rule in expected if rule not in DRAFT.constraints] == []
    assert DRAFT.constraints[0] == NonDecreasing("income")
    assert frozen(DRAFT) == set(X) - {"income", "debt", "first", "second", "rating", AWKWARD} - {
        "area",
        "burden",
        "retired",
    }
    assert DRAFT.ordinal_features == {"rating": ["Poor", "Fair", "Good"]}
    assert DRAFT.categorical_features == ["branch"]


def test_pasting_the_draft_gives_the_same_rules_and_each_line_gives_its_reason():
    assert pasted(DRAFT) == [DRAFT.constraints, DRAFT.ordinal_features, DRAFT.categorical_features]
    assert all("# " in line for line in str(DRAFT).splitlines() if line.startswith("    "))


def test_under_the_draft_alone_most_rows_are_served_in_round_steps_the_right_way():
    model = encoded(LogisticRegression()).fit(X, y)
    params = dict(
        zip(("constraints", "ordinal_features", "categorical_features"), pasted(DRAFT), strict=True)
    )
    rows = X[model.predict(X) == "no"].head(40)
    explanation = fit(X, model, target="yes", max_epochs=0, **params).explain(rows)
    assert (explanation.status == "found").mean() > 0.9
    pay = explanation.changes.query("feature == 'income'")
    assert ((pay["after"] > pay["before"]) & (pay["after"] % 1000 == 0)).all()
    assert len(pay)


def test_other_kinds_of_table_and_target_give_the_same_directions():
    assert str(draft_rules(pl.from_pandas(X), pl.Series(y), "yes")) == str(DRAFT)
    assert NonIncreasing("income") in draft_rules(X, y, {"no"}).constraints
    numbers = X[["income", "debt"]].to_numpy()
    assert NonDecreasing(0) in pasted(draft_rules(numbers, numbers[:, 0], (60_000, None)))[0]
    assert NonIncreasing(0) in draft_rules(numbers, numbers[:, 0], (None, 40_000)).constraints
    assert NonDecreasing(0) in draft_rules(numbers, numbers[:, 0], (8e4, 9e4)).constraints


def test_a_wide_table_gets_a_short_draft():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 80)).round(2)).add_prefix("feature_")
    draft = draft_rules(table, table.iloc[:, :30].sum(axis=1) > 0, True)
    assert len(frozen(draft)) == 68
    assert len(str(draft).splitlines()) < 40


def test_a_table_too_small_to_tell_gets_a_draft_that_says_so():
    for n_rows in (3, 12):
        draft = draft_rules(X.head(n_rows), y[:n_rows], "yes")
        assert "too small to tell" in str(draft)
        assert pasted(draft)[0] == draft.constraints


def test_columns_that_are_empty_constant_dates_or_flags_do_no_harm():
    table = X.assign(empty=np.nan, same=1, day=pd.Timestamp(0), flag=y == "yes")
    table["income"] = table["income"].mask(table.index % 7 == 0).astype("Float64")
    draft = draft_rules(table, pd.Series(y).mask(table.index % 9 == 0), "yes")
    assert {"empty", "same", "day"} <= frozen(draft)
    assert NonDecreasing("flag") in draft.constraints
    assert NonDecreasing("income") in draft.constraints


@pytest.mark.parametrize(
    ("labels", "target", "message"),
    [
        (y, "Yes", "unknown class 'Yes'. Did you mean 'yes'"),
        (y[:10], "yes", r"shape \(10,\), and X has 3000 rows"),
        (y, (0, None), "for a y of numbers"),
        (y, {"yes", "no"}, "Every row"),
        (None, "yes", "one label for each row"),
    ],
)
def test_bad_input_is_named(labels, target, message):
    with pytest.raises(ValueError, match=message):
        draft_rules(X, labels, target)


@pytest.mark.parametrize(
    "order",
    [
        ["Low", "Medium", "High", "Very High"],
        ["very_poor", "poor", "fair", "good", "very_good", "excellent"],
        ["<1 yr", "1-4 yr", "5-9 yr", "10+ yr"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
        ["none", "under 6 months", "6 to 11 months", "1 to 2 years", "over 2 years"],
        ["Less than $40K", "$40K - $60K", "$60K - $120K", "$120K +"],
        ["Non-Travel", "Travel_Rarely", "Travel_Frequently"],
        ["Below College", "College", "Bachelor", "Master"],
        ["Children", "9th grade", "10th grade", "High school graduate", "Some college", "Masters"],
        ["High School", "Bachelor's", "Master's", "PhD"],
    ],
)
def test_levels_are_put_in_order(order):
    assert order_of(sorted(order)) == order


@pytest.mark.parametrize(
    "levels", [["A11", "A12", "A14"], ["Branch 1", "Branch 2"], ["Low", "Red"]]
)
def test_mere_names_have_no_order(levels):
    assert order_of(levels) is None


@pytest.mark.parametrize(
    ("name", "is_frozen"),
    [
        *[(name, True) for name in ("AGE", "customer.age", "YearBuilt", "home-zip", "userID")],
        *[(name, False) for name in ("mortgage", "wage", "pay_per_year", "paid", "MonthlyRate")],
        *[(name, True) for name in ("Pregnancies", "prior_loans", "family_size", "household")],
        *[(name, False) for name in ("idée", "IDÉE", "family income", "CoursesLastYear")],
    ],
)
def test_names_are_matched_by_whole_words(name, is_frozen):
    is_known = any(word_among(name, known) for known in FROZEN.values())
    assert (is_known or is_about_kin(name)) == is_frozen


def test_a_near_product_follows_its_parts_and_a_lever_that_works_through_others_is_open():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"months": rng.integers(1, 72, 2000), "fee": rng.integers(20, 99, 2000)})
    rows["total"] = (rows["months"] * rows["fee"] * rng.uniform(0.96, 1.04, 2000)).round(2)
    rows["attendance"] = rng.integers(0, 30, 2000)
    rows["marks"] = (rows["attendance"] / 3 + rng.normal(50, 10, 2000)).round()
    merit = rows["marks"] / 10 + rows["months"] / 30 - rows["fee"] / 30 + rng.normal(size=2000)
    rules = draft_rules(rows, merit > merit.median(), True).constraints
    assert rules.count(Follows("total", "months * fee")) == 1
    assert MaxStep("total", down=0, up=0) in rules
    assert NonDecreasing("attendance") in rules


def counts_and(**formulas):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"lessons": rng.integers(1, 33, 900), "fee": rng.integers(20, 99, 900)})
    passes = rows["lessons"] / 8 - rows["fee"] / 30 + rng.normal(size=900) > 0
    return rows.assign(**formulas), passes


def test_a_percentage_follows_from_its_count_and_not_the_other_way_round():
    rows, passes = counts_and(percent=lambda rows: 3.125 * rows["lessons"])
    assert Derived("percent", "3.125 * lessons") in draft_rules(rows, passes, True).constraints


@pytest.mark.parametrize(
    "formulas",
    [
        {"percent": lambda rows: 3.125 * rows["lessons"]},
        {"fee": lambda rows: 2 * rows["fee"], "half": lambda rows: rows["fee"] // 2},
        {"fee": lambda rows: 2 * rows["fee"], "due": lambda r: r["fee"] * r["lessons"] // 2},
        {"fee": lambda rows: 4 * rows["fee"], "due": lambda r: r["fee"] // 4 + r["lessons"]},
        # Changes of the fee are whole, but each row's own fee has a fraction.
        {
            "fee": lambda rows: 1000 * rows["fee"] + rows.index % 7 / 4,
            "due": lambda rows: (rows["fee"] * rows["lessons"]).round().astype(int),
        },
    ],
)
def test_a_drafted_formula_gives_whole_numbers_for_values_that_training_lacks(formulas):
    rows, passes = counts_and(**formulas)
    derived = [r for r in draft_rules(rows, passes, True).constraints if isinstance(r, Derived)]
    assert len(derived) == 1
    model = LogisticRegression(max_iter=1000).fit(rows, passes)
    explainer = fit(rows, model, target=True, constraints=derived, max_epochs=0)
    explanation = explainer.explain(rows[~model.predict(rows)].head(40))
    assert (explanation.status == "found").all()
