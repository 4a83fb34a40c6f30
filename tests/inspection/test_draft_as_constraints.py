"""`constraints="draft"`, or a draft itself, alone or beside other rules."""

import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, metrics
from sklearn_fcx import constraints as c
from tests.helpers import encoded, fit
from tests.inspection.test_draft import DRAFT, X, y

MODEL = encoded(LogisticRegression()).fit(X, y)
ROWS = X[MODEL.predict(X) == "no"].head(10)


def fitted(constraints, labels=y, **params):
    return fit(X, MODEL, labels, target="yes", constraints=constraints, max_epochs=0, **params)


def rules_of(explainer):
    return set(explainer.rulebook()["name"])


def test_the_word_and_the_object_both_give_the_drafts_rules_and_features():
    by_hand = fitted(
        DRAFT.constraints,
        ordinal_features=DRAFT.ordinal_features,
        categorical_features=DRAFT.categorical_features,
    )
    for explainer in map(fitted, ["draft", DRAFT, ["draft"]]):
        assert rules_of(explainer) == rules_of(by_hand) > set(map(repr, DRAFT.constraints))
        assert explainer.transform(ROWS).equals(by_hand.transform(ROWS))


def test_with_no_labels_the_draft_goes_by_the_model():
    assert "NonDecreasing('income')" in rules_of(fitted("draft", None))
    numbers = X[["income", "debt"]]
    regressor = LinearRegression().fit(numbers, X["income"] - 2 * X["debt"])
    explainer = fit(numbers, regressor, target=(5e4, None), constraints="draft", max_epochs=0)
    assert "NonIncreasing('debt')" in rules_of(explainer)


def test_a_column_that_a_fitted_rule_names_gets_none_of_the_drafts():
    explainer = fitted([c.Immutable("income"), "draft", c.MaxStep("CustomerAge", down=0, up=1)])
    book = explainer.rulebook().set_index("name")["features"]
    about = {name for name, features in book.items() if features in [("income",), ("CustomerAge",)]}
    assert about == {"Immutable('income')", "MaxStep('CustomerAge', down=0, up=1)"}
    assert not any(name.startswith("Immutable") and "CustomerAge" in name for name in book.index)


def test_a_rule_of_a_call_only_adds_to_the_draft():
    explanation = fitted("draft").explain(ROWS, constraints=[c.Range("CustomerAge", high=99)])
    assert "CustomerAge" not in set(explanation.changes["feature"])


def test_it_works_in_a_search_and_survives_a_file(tmp_path):
    explainer = FCXCounterfactualExplainer(MODEL, target="yes", constraints="draft", max_epochs=0)
    grid = {"fcxcounterfactualexplainer__change_cost": [0, 1]}
    search = GridSearchCV(
        make_pipeline(explainer), grid, scoring=metrics.scorer, refit="score", cv=2
    )
    best = search.fit(X[:400], y[:400]).best_estimator_[-1]
    assert best.constraints == "draft"
    best.save(tmp_path / "file")
    loaded = FCXCounterfactualExplainer.load(tmp_path / "file", MODEL)
    assert loaded.rulebook().equals(best.rulebook())
    assert loaded.explain(ROWS).changes.equals(best.explain(ROWS).changes)
    assert rules_of(clone(loaded).fit(X[:400], y[:400])) == rules_of(best)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="needs a target"):
        fit(X, MODEL, y, target=None, constraints="draft")
    with pytest.raises(ValueError, match="2 drafts"):
        fitted(["draft", DRAFT])
    with pytest.raises(TypeError, match="or 'draft'"):
        fitted("drafts")
    explainer = fitted(None)
    with pytest.raises(TypeError, match="A draft needs a fit"):
        explainer.explain(ROWS, constraints="draft")
    with pytest.raises(NotFittedError, match="draft changed after fit"):
        explainer.set_params(constraints="draft").explain(ROWS)


@pytest.mark.parametrize("constraints", [None, [c.Immutable("row")]])
def test_an_explanation_with_no_rules_says_so(constraints):
    explanation = fitted(constraints).explain(ROWS[:1])
    for view in (repr(explanation), explanation._repr_html_()):
        assert ("any column may move either way" in view) == (constraints is None)
