"""Notices are true to the letter, hold only what a customer may read, and speak any language."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx import constraints as c
from sklearn_fcx.inspection import PHRASES, common_actions, notices
from tests.helpers import SCRIPT, fit
from tests.reference import drawn

LABELS = {"debt": "Your debt", "months": "Your time with us", "marks": "Your marks"}


def table(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": 100 * rng.integers(0, 40, 500),
            "income": 100 * rng.integers(20, 60, 500),
            "months": rng.integers(0, 40, 500),
            "marks": rng.integers(0, 5, 500),
        }
    )
    X["ratio"] = (X["debt"] / X["income"]).round(3)
    merit = X["months"] / 10 - 2 * X["ratio"] - X["marks"] + rng.normal(0, 0.4, 500)
    return X, (merit > -0.5).astype(int)


def policy(most_paid=500, most_months=6):
    return [
        c.Action(
            "pay",
            shifts={"debt": -1},
            amounts=range(100, 2001, 100),
            limit=most_paid,
            text="Pay {amount} off",
        ),
        c.Action(
            "wait", shifts={"months": 1}, amounts=range(1, most_months + 1), text="Wait {amount}"
        ),
        c.Derived("ratio", "round(debt / income, 3)"),
        c.Require("debt <= 3000").named("Debt cap"),
    ]


X, y = table()
MODEL = LogisticRegression(max_iter=5000).fit(X, y)
ROWS = X.head(60)


@pytest.fixture(scope="module")
def explainer():
    return fit(X, MODEL, y, constraints=policy(), max_epochs=0, retrained=10)


def followed(row, text):
    """The row after the steps that a text names."""
    amounts = {verb: int(number) for verb, number in re.findall(r"(Pay|Wait) (\d+)", text)}
    after = row.assign(debt=row["debt"] - amounts.get("Pay", 0))
    after = after.assign(months=row["months"] + amounts.get("Wait", 0))
    return after.assign(ratio=(after["debt"] / after["income"]).round(3)), amounts


@drawn(8)
@given(
    seed=st.integers(0, 99),
    is_boosted=st.booleans(),
    most_paid=st.sampled_from([0, 300, 1000]),
    most_months=st.sampled_from([2, 6]),
)
def test_each_notice_is_true_to_the_letter(seed, is_boosted, most_paid, most_months):
    X, y = table(seed)
    model = (
        HistGradientBoostingClassifier(max_iter=20)
        if is_boosted
        else LogisticRegression(max_iter=5000)
    )
    model.fit(X, y)
    explainer = fit(X, model, constraints=policy(most_paid, most_months), max_epochs=0)
    rows = X.head(20)
    written = notices(explainer, explainer.explain(rows, n_counterfactuals=2))
    is_declined, is_capped = model.predict(rows) == 0, (rows["debt"] > 3000).to_numpy()
    assert written.index.tolist() == np.flatnonzero(is_declined | is_capped).tolist()
    for position, notice in written.iterrows():
        row = rows.iloc[[position]]
        assert (notice["reasons"][0] == "Debt cap") == is_capped[position]
        assert (notice["reasons"] != ("Debt cap",)) == is_declined[position]
        assert bool(notice["options"]) == pd.isna(notice["obstacle"])
        for option in notice["options"]:
            after, _ = followed(row, option)
            assert model.predict(after).item() == 1
            assert after["debt"].item() <= 3000
            assert option in notice["text"]
        if amounts := followed(row, notice["obstacle"] or "")[1]:
            wider = policy(amounts.get("Pay", most_paid), amounts.get("Wait", most_months))
            wider[0] = wider[0]._with(amounts=range(100, 6001, 100))
            assert len(amounts) == 1
            assert explainer.explain(row, constraints=wider[:2]).status.item() == "found"


def test_a_notice_holds_only_what_a_customer_may_read(explainer):
    explanation = explainer.explain(ROWS, annotate=True, constraints=[c.Require("income > 2100")])
    written = notices(explainer, explanation.with_words(LABELS | {"income": SCRIPT}))
    text = "\n".join(written["text"])
    assert not re.search(r"ratio|\bmonths|0\.\d|Require|As a result|works", text)
    assert f"- Your debt (too high)\n- {SCRIPT} (too low)" in text
    assert "- Your marks (too high)" in text
    assert PHRASES["reason_rule"] in text
    assert "None of them would change the following: Your marks" in text
    assert "it goes beyond our limits: Wait " in text


def test_with_all_words_replaced_no_english_is_left():
    rules = [*policy(), c.Meanwhile("marks", "min(marks + 1, 4)"), c.Mutable("income")]
    params = {"threshold": "0.6 if debt > 900 else 0.5", "headroom": 0.01, "robustness": 0.8}
    explainer = fit(X, MODEL, y, constraints=rules, max_epochs=0, retrained=10, **params)
    names = [*X, "pay", "wait", "Debt cap"]
    words = {
        "labels": {name: f"名{place}" for place, name in enumerate(names)},
        "templates": {"pay": "払 {amount}", "wait": "待 {months}"},
        "phrases": {
            key: "句" + "".join(re.findall(r"{\w+}", text)) for key, text in PHRASES.items()
        },
    }
    explanation = explainer.explain(ROWS[:25], n_counterfactuals=2, annotate=True, min_survival=0.8)
    explanation = explanation.with_words(**words)
    written = notices(explainer, explanation).drop(columns="status")
    texts = [explanation.describe(position, rank="all") for position in range(25)]
    texts += [str(cell) for cell in written.to_numpy().ravel() if cell is not None]
    texts.append(common_actions(explainer, ROWS[:25]).with_words(**words).describe())
    assert re.findall("[A-Za-z]+", " ".join(texts)) == []
    assert set(written["obstacle"].isna()) == {True, False}


def test_it_works_under_the_settings_of_the_call(explainer):
    rows = ROWS[MODEL.predict_proba(ROWS)[:, 1] > 0.5]
    rows = rows[rows["debt"] <= 3000]
    assert notices(explainer, explainer.explain(rows)).shape == (0, 5)
    cannot_wait = [c.Custom("wait == 0").named("You cannot wait")]
    strict = explainer.explain(rows, threshold=0.9, constraints=cannot_wait)
    written = notices(explainer, strict)
    assert len(written) == (MODEL.predict_proba(rows)[:, 1] < 0.9).sum()
    assert written["obstacle"].str.contains("You cannot wait").any()
    with pytest.raises(ValueError, match="pickled explanation holds no rules"):
        notices(explainer, pickle.loads(pickle.dumps(strict)))


def test_someone_whom_only_the_floor_blocks_is_told_so(explainer):
    plain, floored = explainer.explain(X[:200]), explainer.explain(X[:200], min_survival=1.0)
    blocked = np.flatnonzero((plain.status == "found") & (floored.status != "found"))
    obstacles = notices(explainer, floored)["obstacle"]
    assert (
        obstacles.index[obstacles.str.contains("only just", na=False)].tolist() == blocked.tolist()
    )
    assert len(blocked)


def test_a_stored_explainer_takes_a_pickled_explanation_and_another_does_not(explainer, tmp_path):
    explanation = explainer.explain(ROWS[:10])
    explainer.save(tmp_path / "file")
    loaded = FCXCounterfactualExplainer.load(
        tmp_path / "file", MODEL, retrained=explainer.retrained_
    )
    expected = notices(explainer, explanation)
    assert notices(loaded, pickle.loads(pickle.dumps(explanation))).equals(expected)
    with pytest.raises(ValueError, match="another explainer"):
        notices(fit(X, MODEL, constraints=policy(), max_epochs=0), explanation)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({"phrases": {"optoin": "x"}}, "Did you mean 'option'"),
        ({"phrases": {"option": "{numbr}"}}, "unknown field 'numbr'"),
        ({"phrases": {"option": "{number.__class__}"}}, "unknown field"),
        ({"labels": {"Debt cup": "x"}}, "Did you mean 'Debt cap'"),
        ({"templates": {"pey": "x"}}, "Did you mean 'pay'"),
        ({"templates": {"pay": "{dept}"}}, "Did you mean 'debt'"),
    ],
)
def test_unknown_words_are_named(explainer, words, message):
    with pytest.raises(ValueError, match=message):
        explainer.explain(ROWS[:1]).with_words(**words)


def test_the_obstacle_is_the_cheapest_one_whoever_else_is_in_the_batch():
    rows = pd.DataFrame({"a": [0, 0, 3], "b": [0, 3, 0]})
    actions = [
        c.Action(name, shifts={name[-1]: 1}, amounts=[1, 2], cost=f"{rate} * amount")
        for name, rate in {"more a": 2, "more b": 1}.items()
    ]
    table = pd.DataFrame({"a": range(9), "b": range(8, -1, -1)})
    explainer = fit(
        table, lambda X: X["a"] + X["b"] >= 8, constraints=actions, max_epochs=0, invariants=None
    )
    together = notices(explainer, explainer.explain(rows))["obstacle"].tolist()
    assert [text.rpartition("limits: ")[2] for text in together] == [
        "more b: 6.",  # and not 8, as no amount is tried beyond three times the largest
        "more b: 5.",
        "more b: 5.",
    ]
    alone = [
        notices(explainer, explainer.explain(rows[k : k + 1]))["obstacle"][0] for k in range(3)
    ]
    assert alone == together


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_rules_that_are_functions_raise_no_numeric_warning(explainer):
    rules = [
        c.Custom(lambda before, after: after["months"] <= 20),
        c.Require(lambda before, after: after["income"] > 3000),
    ]
    letters = notices(explainer, explainer.explain(ROWS, constraints=rules))
    assert set(np.flatnonzero(ROWS["income"] <= 3000)) <= set(letters.index)
