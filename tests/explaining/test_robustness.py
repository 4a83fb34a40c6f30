"""Answers that retrained models accept too."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.constraints import Immutable, MaxStep
from sklearn_fcx.inspection import PHRASES, notices, why_not
from sklearn_fcx.metrics import scorer
from sklearn_fcx.plot import SurvivalDisplay
from tests.helpers import at_least, changed, fit, grid

LINE = pd.DataFrame({"a": range(100)})
LIMITS = np.random.default_rng(0).permutation(np.arange(40, 60))
MOVING = [at_least(lambda X: X["a"], limit) for limit in LIMITS]
FIFTY = at_least(lambda X: X["a"], 50)


def noisy(n_rows=500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)).round(2), columns=list("abc"))
    return X, X["a"] + X["b"] / 2 + rng.normal(size=n_rows)


def refits(model, X, y, n=30):
    samples = [np.random.default_rng(500 + i).integers(len(X), size=len(X)) for i in range(n)]
    return [clone(model).fit(X.iloc[at], y.iloc[at]) for at in samples]


@pytest.fixture(scope="module")
def linear():
    X, merit = noisy()
    model = LogisticRegression().fit(X, merit > 0)
    return X, merit > 0, model, fit(X, model, merit > 0, target=True, robustness=0.9)


@pytest.fixture(scope="module")
def listed():
    return fit(LINE, FIFTY, robustness=0.9, retrained=MOVING)


@pytest.mark.parametrize("solver", ["direct", "search"])
def test_models_that_it_has_not_seen_accept_the_share_asked_for(linear, solver):
    X, y, model, explainer = linear
    rows = X[~model.predict(X)][:40]
    robust = changed(explainer, solver=solver).explain(rows)
    plain = changed(explainer, solver=solver, robustness=None).explain(rows)
    others = refits(model, X, y)
    held, fragile = (
        np.mean([other.predict(e.counterfactuals) for other in others]) for e in (robust, plain)
    )
    assert robust.status.eq("found").all()
    assert fragile < 0.7 < 0.85 < held
    assert robust.details["survival"].mean() == pytest.approx(held, abs=0.08)
    own = np.mean([other.predict(robust.counterfactuals) for other in explainer.retrained_], axis=0)
    assert robust.details["survival"].tolist() == own.tolist()
    assert own.min() >= 0.9
    assert explainer.check(rows, robust.counterfactuals)["survival"].tolist() == own.tolist()


def test_a_floor_gives_the_same_answers_whatever_robustness_is_under_it(listed):
    answers = [
        changed(listed, robustness=share).explain(LINE[:50], min_survival=0.8).details
        for share in (None, 0.5, 0.8)
    ]
    assert answers[0]["optimal"].all()
    assert answers[0].equals(answers[1])
    assert answers[0].equals(answers[2])


def test_refits_see_only_what_the_model_accepts_and_only_until_the_count_is_settled():
    shown = [[] for _ in range(10)]

    def watched(k):
        return lambda X: shown[k].extend(X["a"]) or at_least(lambda X: X["a"], 60)(X)

    explainer = fit(LINE, FIFTY, retrained=list(map(watched, range(10))), max_epochs=0)
    for own in shown:
        own.clear()
    changed(explainer, robustness=0.8).transform(LINE[45:46])
    assert min(set(shown[0]) - {45}) >= 50
    assert min(shown[3]) >= 60  # three refusals settle it
    assert not shown[8]  # and so do eight acceptances


def test_the_generator_also_learns_the_rows_that_have_no_robust_answer():
    X = grid(a=range(0, 1000, 7))

    def window(rows):
        return (rows["a"] == 873).astype(float)

    never_agree = [at_least(lambda X: X["a"], 2000)] * 4
    settings = {"robustness": 0.5, "retrained": never_agree, "n_examples": 60, "max_epochs": 100}
    explainer = fit(X, window, refine=False, **settings)
    assert explainer.transform(X[:20])["a"].eq(873).all()


def test_refits_differ_and_leave_the_model_alone(linear):
    X, y, model, explainer = linear
    assert len({other.coef_.tobytes() for other in explainer.retrained_}) == 49
    np.testing.assert_array_equal(model.coef_, LogisticRegression().fit(X, y).coef_)


def test_a_regressor_clears_its_limit_under_retraining():
    X, y = noisy()
    model = LinearRegression().fit(X, y)
    # The answers all stand or fall together, so it takes many models to measure the share.
    explainer = fit(X, model, y, target=(1, None), robustness=0.8, retrained=150)
    explanation = explainer.explain(X[model.predict(X) < 1][:30], n_counterfactuals=2)
    held = [other.predict(explanation.counterfactuals) >= 1 for other in refits(model, X, y, 200)]
    assert np.mean(held) == pytest.approx(0.8, abs=0.07)
    assert len(explanation.details) > 30


def test_a_row_that_cannot_get_there_keeps_an_answer_that_says_so(listed):
    explanation = listed.explain(LINE[45:46], constraints=[MaxStep("a", up=7)])
    assert explanation.counterfactuals["a"].item() == 52
    assert explanation.details[["survival", "optimal"]].values.tolist() == [[0.65, False]]
    assert PHRASES["letter_fragile"] in notices(listed, explanation)["options"].item()[0]
    assert (
        PHRASES["letter_fragile"] not in notices(listed, listed.explain(LINE[45:46]))["text"].item()
    )
    assert "short of the 90% asked for" in explanation.describe(position=0)


def test_a_row_that_only_the_floor_blocks_is_told_so(listed):
    options = {"constraints": [MaxStep("a", up=7)], "min_survival": 0.9}
    explanation = listed.explain(LINE.loc[[45, 20]], **options)
    assert explanation.status.tolist() == ["not_found", "impossible"]
    assert notices(listed, explanation)["obstacle"][0] == PHRASES["obstacle_floor"] + "."
    lines = why_not(listed, LINE.loc[[45]], **options)
    assert lines[["rule", "needed"]].values.tolist() == [
        ["min_survival", 0.65],
        ["MaxStep('a', up=7)", 12],
    ]


def test_robustness_changes_no_status(listed):
    for rules in ([], [Immutable("a")]):
        robust = listed.explain(LINE, constraints=rules)
        plain = changed(listed, robustness=None).explain(LINE, constraints=rules)
        assert robust.status.equals(plain.status)
    assert (listed.transform(LINE[:50])["a"] >= 56).all()


def test_check_and_the_scorer_report_survival(listed):
    unguided = changed(listed, robustness=None)
    assert unguided.check(LINE[:1], {"a": 54})["survival"].item() == 0.75
    assert scorer(unguided, LINE)["survival"] == pytest.approx(0.55)
    assert fit(LINE, FIFTY).explain(LINE).details["survival"].isna().all()


def test_a_budget_holds_over_all_the_attempts():
    shown = []
    explainer = fit(LINE, lambda X: shown.append(len(X)) or FIFTY(X), retrained=MOVING)
    shown.clear()
    changed(explainer, robustness=0.9, max_evaluations=20).explain(LINE[:1])
    assert sum(shown) <= 20


def test_the_models_survive_clone_and_are_passed_again_at_load(listed, tmp_path):
    assert clone(listed).retrained is MOVING
    listed.save(tmp_path / "file")
    with pytest.raises(ValueError, match="had 20 retrained models"):
        FCXCounterfactualExplainer.load(tmp_path / "file", FIFTY)
    loaded = FCXCounterfactualExplainer.load(tmp_path / "file", FIFTY, retrained=MOVING)
    assert loaded.explain(LINE).to_json() == listed.explain(LINE).to_json()


def test_the_plot_shows_cost_rising_with_survival(listed):
    curve = SurvivalDisplay.from_estimator(listed, LINE[:20], shares=[0.7, 0.95]).curve
    assert curve["cost"].is_monotonic_increasing
    assert curve["survival"].iloc[-1] > curve["survival"].iloc[0] + 0.2
    assert listed.robustness == 0.9


class FitsOnce(DecisionTreeClassifier):
    def fit(self, X, y):
        if X["a"].duplicated().any():
            raise RuntimeError("repeated rows")
        return super().fit(X, y)


Y = (LINE["a"] >= 50).astype(int)
RARE = (LINE["a"] >= 99).astype(int)
TREE = DecisionTreeClassifier().fit(LINE, Y)


@pytest.mark.parametrize(
    ("model", "y", "params", "message"),
    [
        (TREE, None, {}, r"needs labels. Call fit\(X, y\)"),
        (FIFTY, Y, {}, r"cannot be cloned.*retrained=\["),
        (FrozenEstimator(TREE), Y, {}, r"is frozen.*retrained=\["),
        (FitsOnce().fit(LINE, Y), Y, {}, "failed.*repeated rows"),
        (clone(TREE).fit(LINE, RARE), RARE, {}, "no row of the class 1"),
        (TREE, Y, {"robustness": 1}, "above 0 and below 1"),
        (TREE, Y, {"retrained": 5}, "at least 10 retrained models"),
        (TREE, Y, {"retrained": TREE}, "a list of fitted models"),
        (TREE, Y, {"retrained": [clone(TREE).fit(LINE, Y + 1)] * 10}, "has the classes"),
        (TREE, Y, {"retrained": [clone(TREE).fit(LINE.add_prefix("x"), Y)] * 10}, "the columns"),
    ],
)
def test_bad_input_names_its_remedy(model, y, params, message):
    with pytest.raises(ValueError, match=message):
        fit(LINE, model, y, **{"robustness": 0.9} | params)
