"""A cut-off that moves and a second model are carried through everything."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from sklearn_fcx import FCXCounterfactualExplainer, inspection
from sklearn_fcx.constraints import Immutable, MaxStep, Passes, When
from tests.helpers import boost, changed, encoded, fit, make_loans

X, y = make_loans()
MODEL = encoded(LogisticRegression()).fit(X, y)
CUTOFF = "0.9 if age < 40 else 0.6"
ROWS = X.head(40)


def cutoffs(rows):
    return np.where(rows["age"] < 40, 0.9, 0.6)


def fitted(**params):
    return fit(X, MODEL, y, **{"target": "good", "max_epochs": 0} | params)


@pytest.mark.parametrize("params", [{}, {"solver": "search"}, {"max_epochs": 2}])
def test_each_answer_passes_the_cutoff_of_the_changed_row(params):
    explanation = fitted(threshold=CUTOFF, **params).explain(ROWS, annotate=True)
    accepted = MODEL.predict_proba(ROWS)[:, 1] >= cutoffs(ROWS)
    assert (explanation.status == "already_target").tolist() == accepted.tolist()
    answers = explanation.counterfactuals
    assert len(answers) == (~accepted).sum()
    assert (MODEL.predict_proba(answers)[:, 1] >= cutoffs(answers)).all()
    assert ((answers["age"] == 40) & (explanation.details["probability"] < 0.9)).any()


@pytest.mark.parametrize("floor", [None, 0.8])
def test_survival_is_the_share_of_refits_that_pass_the_cutoff_of_that_answer(floor):
    explainer = fitted(threshold=CUTOFF, robustness=0.8, retrained=12)
    explanation = explainer.explain(ROWS, min_survival=floor)
    answers = explanation.counterfactuals
    refits = explainer.retrained_
    shares = np.mean([m.predict_proba(answers)[:, 1] >= cutoffs(answers) for m in refits], axis=0)
    assert explanation.details["survival"].tolist() == shares.tolist()
    assert explainer.check(ROWS, answers)["survival"].tolist() == shares.tolist()
    assert shares.mean() > 0.75


def test_a_call_takes_a_cutoff_for_each_row():
    own = np.linspace(0.5, 0.95, len(ROWS))
    explainer = fitted()
    details = explainer.explain(ROWS, threshold=own).details.droplevel("rank")
    assert details["optimal"].all()
    assert (details["probability"] - own[details.index]).between(0, 0.02).mean() > 0.7
    assert not explainer.check(ROWS, {}, threshold=lambda rows: 1 + 0 * rows["age"])["valid"].any()


@pytest.mark.parametrize(
    ("second", "target", "is_read"),
    [
        (boost(X, X["age"] > 30), True, True),
        (encoded(LinearRegression()).fit(X, X["age"]), (30.5, 70), True),
        (encoded(KNeighborsClassifier()).fit(X, X["age"] > 30), True, False),
        (lambda rows: rows["age"] > 30, 1, False),
    ],
)
def test_a_second_model_of_any_kind_is_a_knock_out(second, target, is_read):
    def passes(rows):
        result = second(rows) if callable(second) else second.predict(rows)
        return np.asarray(result > 30.5 if isinstance(target, tuple) else result)

    explainer = fitted(constraints=[Passes(second, target).named("Age"), Immutable("sex", "job")])
    explanation = explainer.explain(ROWS)
    needs_none = passes(ROWS) & (MODEL.predict(ROWS) == "good")
    assert (explanation.status == "already_target").tolist() == needs_none.tolist()
    assert len(explanation.details) == (~needs_none).sum()
    assert passes(explanation.counterfactuals).all()
    assert explanation.details["optimal"].mean() >= 0.9 * is_read
    assert [bool(names) for names in explainer.check(ROWS, {})["broken"]] == (
        ~passes(ROWS)
    ).tolist()


def test_a_second_model_reaches_when_why_not_common_actions_the_rule_book_and_searches():
    second = boost(X, X["age"] > 30)
    rules = [When("sex == 'f'", Passes(second, True, 0.6)).named("Age"), MaxStep("age", up=2)]
    explainer = fitted(constraints=rules)
    young = X[(X["age"] < 25) & (MODEL.predict(X) == "good")].head(8)
    is_impossible = explainer.explain(young).status == "impossible"
    assert is_impossible.tolist() == (young["sex"] == "f").tolist()
    assert set(inspection.why_not(explainer, young)["rule"]) == {"Age", repr(rules[1])}
    common = inspection.common_actions(explainer, ROWS).counterfactuals
    assert ((common["age"] > 30) | (common["sex"] == "m")).all()
    assert "by a second model, the probability" in explainer.rulebook()["meaning"][0]
    search = GridSearchCV(changed(explainer, blackbox=MODEL), {"change_cost": [0.1]}, cv=2)
    assert search.fit(X.head(100)).best_score_ > 0


def test_load_needs_the_same_second_model_again(tmp_path):
    fitted(constraints=[Passes(MODEL, "good")]).save(tmp_path / "file")
    with pytest.raises(ValueError, match=r"Passes\(\.\.\., 'good'\)"):
        FCXCounterfactualExplainer.load(tmp_path / "file", MODEL)
    other = [Passes(boost(X, y), "good")]
    with pytest.raises(ValueError, match="other results"):
        FCXCounterfactualExplainer.load(tmp_path / "file", MODEL, constraints=other)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"threshold": "age / 50"}, r"threshold='age / 50' is no probability for the row"),
        ({"threshold": "agee / 100"}, "Did you mean 'age'"),
        ({"threshold": np.full(len(X), 0.5)}, "particular rows"),
        ({"constraints": [Passes(MODEL, "god").named("Fraud")]}, "'Fraud'.*unknown class 'god'"),
        ({"constraints": [Passes(MODEL, "good", "age")]}, r"Passes\(.*no probability"),
        ({"constraints": [Passes(boost(X.assign(z=1), y), "good")]}, r"(?s)Passes\(.*'z'"),
        ({"constraints": [Passes(LogisticRegression(), 1)]}, r"Passes\(.*fit"),
    ],
)
def test_bad_input_names_the_rule(params, message):
    with pytest.raises(ValueError, match=message):
        fitted(**params)
