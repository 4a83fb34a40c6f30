"""Dummies, as users make them."""

import pandas as pd
import pytest

from sklearn_fcx.constraints import Action, Immutable, Mutable, OneHot
from tests.helpers import fit, grid

RAW = grid(n=range(3), job=["clerk", "head_cook", "head_pilot"], home=["own", "rent", "van"])
DROPPED = pd.get_dummies(RAW, drop_first=True, dtype=int)
JOBS = ["job_head_cook", "job_head_pilot"]
COOK = DROPPED[RAW["job"] == "head_cook"][:1]


def no_job(X):
    return X[JOBS].sum(axis=1) == 0


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("dtype", [bool, int, float])
def test_dummies_in_any_order_never_have_two_levels_on(drop_first, dtype):
    X = pd.get_dummies(RAW, drop_first=drop_first, dtype=dtype)
    X = X[sorted(X, key=lambda name: name[::-1])]
    after = fit(
        X, lambda X: X["job_head_pilot"].astype(bool) & X["home_van"].astype(bool)
    ).transform(X)
    assert after.filter(like="job_").sum(axis=1).eq(1).all()
    assert after.filter(like="home_").sum(axis=1).eq(1).all()


@pytest.mark.parametrize("rules", [[], [OneHot(*JOBS, allow_none=True)]], ids=str)
def test_the_dropped_level_can_be_reached(rules):
    explanation = fit(DROPPED, no_job, constraints=rules).explain(COOK)
    assert explanation.details[["cost", "n_changes"]].iloc[0].tolist() == [1, 1]
    assert explanation.describe(position=0).endswith("Switch off job_head_cook")


def test_allow_none_also_works_for_one_call_on_columns_with_no_prefix():
    X = DROPPED[JOBS].set_axis(["cook", "pilot"], axis=1)
    explainer = fit(X, lambda X: X["cook"] == X["pilot"])
    rules = [OneHot("cook", "pilot", allow_none=True)]
    options = explainer.explain({"cook": 1, "pilot": 0}, constraints=rules, n_counterfactuals=2)
    assert options.counterfactuals.to_numpy().tolist() == [[0, 0]]


def test_one_hot_without_allow_none_says_what_it_rules_out():
    with pytest.warns(UserWarning, match="allow_none=True"):
        explainer = fit(DROPPED, no_job, constraints=[OneHot(*JOBS)])
    assert explainer.explain(COOK).status.item() == "impossible"
    per_call = fit(DROPPED, no_job).explain(COOK, constraints=[OneHot(*JOBS)])
    assert per_call.status.item() == "impossible"


def test_flags_that_are_on_together_stay_apart():
    X = grid(has_car=[0, 1], has_boat=[0, 1])
    assert fit(X, lambda X: X.all(axis=1)).transform(X).eq(1).all(axis=None)


def flags(n_on):
    X = pd.DataFrame({"income": range(400), "has_guarantor": 0, "has_default": 0})
    X.loc[: n_on - 1, "has_default"] = 1
    X.loc[400 - n_on :, "has_guarantor"] = 1
    return X


def test_rare_flags_that_never_meet_by_chance_stay_apart():
    X = flags(8)
    rules = [Action("ask", sets={"has_guarantor": 1})]
    with pytest.warns(UserWarning, match="may be chance"):
        explainer = fit(X, lambda X: X["has_guarantor"] == 1, constraints=rules, max_epochs=0)
    assert explainer.transform(X[:1]).to_numpy().tolist() == [[0, 1, 1]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rule",
    [
        Immutable("has_default"),
        Mutable("has_guarantor"),
        Action("ask", shifts={"has_guarantor": 1}),
    ],
    ids=str,
)
@pytest.mark.parametrize("n_on", [8, 150])
def test_no_group_is_guessed_against_a_rule(rule, n_on):
    X = flags(n_on)
    model = lambda X: X["has_guarantor"] == 1  # noqa: E731
    explanation = fit(X, model, constraints=[rule], max_epochs=0).explain(X[:1])
    assert explanation.counterfactuals.to_numpy().tolist() == [[0, 1, 1]]
    assert not (n_on > 8 and explanation.details["plausible"].item())


def test_the_rule_book_lists_each_guessed_group():
    book = fit(DROPPED, no_job, constraints=[OneHot(*JOBS, allow_none=True)]).rulebook()
    guessed = book[book["name"] == "One category"]
    assert guessed["meaning"].tolist() == [
        "Guessed from the table: At most one of home_rent and home_van is on."
    ]
