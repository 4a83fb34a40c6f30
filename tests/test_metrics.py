import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_fcx import metrics
from sklearn_fcx.constraints import Derived, Immutable, NonDecreasing
from sklearn_fcx.metrics import evaluate
from tests.helpers import at_least, fit, grid

ROWS = pd.DataFrame({"a": [4, 4, 4, 8], "b": 4})


@pytest.fixture(scope="module")
def explainer():
    model = at_least(lambda X: X["a"] - X["b"], 2)
    return fit(grid(a=range(9), b=range(9)), model, constraints=[NonDecreasing("b")])


def test_one_answer_a_row_is_scored_by_the_formulas(explainer):
    answers = pd.DataFrame({"a": [6, 5, 4, 0], "b": [4, 1, 4, 0]})
    expected = {"validity": 2 / 3, "feasibility": 0.5, "proximity": 1.5, "sparsity": 1.5}
    result = evaluate(explainer, ROWS, answers)
    assert result[list(expected)].to_dict() == pytest.approx(expected)
    assert np.isnan(result["diversity"])


def test_several_answers_a_row_go_by_position_and_rank(explainer):
    index = pd.MultiIndex.from_tuples([(0, 0), (0, 1), (2, 0), (2, 1)], names=["position", "rank"])
    result = evaluate(explainer, ROWS, pd.DataFrame({"a": [6, 5, 5, 90], "b": [4, 3, 4, 4]}, index))
    assert result[["validity", "diversity"]].tolist() == pytest.approx([2 / 3, 0.5])
    assert result[["feasibility", "plausibility"]].tolist() == pytest.approx([1 / 3, 2 / 3])


def test_absent_answers_fail_validity_and_fractions_of_whole_numbers_fail_feasibility(explainer):
    answers = pd.DataFrame({"a": [6.5, None, None, None], "b": [4, None, None, None]})
    assert evaluate(explainer, ROWS, answers)[:2].tolist() == pytest.approx([1 / 3, 0])
    assert evaluate(explainer, ROWS, ROWS).fillna(-1).tolist() == [0] + [-1] * 5


def test_our_own_answers_score_as_their_details_say(explainer):
    explanation = explainer.explain(ROWS)
    result = evaluate(explainer, ROWS, explanation.counterfactuals)
    assert result[:3].tolist() == [1, 1, explanation.details["cost"].mean()]


def test_answers_that_do_not_match_the_rows_are_refused(explainer):
    with pytest.raises(ValueError, match="do not match the 4 rows"):
        evaluate(explainer, ROWS, ROWS[:2])


def test_a_stale_derived_column_is_pointed_out():
    X = grid(a=range(9)).assign(twice=lambda X: 2 * X["a"])
    rules = [Derived("twice", lambda _, after: 2 * after["a"])]
    explainer = fit(X, lambda X: X["a"] > 5, constraints=rules)
    with pytest.warns(UserWarning, match="Derived columns 'twice' do not follow"):
        assert evaluate(explainer, X[:1], X[:1].assign(a=6))["feasibility"] == 0


def test_the_scorer_measures_a_pipeline_in_a_search():
    X = grid(a=range(10), b=range(3)).sample(frac=1, random_state=0)
    shown = []
    model = at_least(lambda rows: shown.append(len(rows)) or rows["a"], 6)
    explainer = fit(X, model).set_params(blackbox=model)
    shown.clear()
    figures = metrics.scorer(explainer, X[X["a"] < 6])
    assert figures["model_rows"] == pytest.approx(sum(shown) / 18)
    assert figures["score"] == pytest.approx(explainer.score(X))
    assert [figures[name] for name in ("solved", "cost", "changes")] == pytest.approx([1, 1.4, 1])

    pipeline = Pipeline([("same", FunctionTransformer()), ("fcx", explainer)])
    choices = {"fcx__constraints": [[Immutable("a")], None]}
    search = GridSearchCV(pipeline, choices, scoring=metrics.scorer, refit="solved", cv=2).fit(X)
    assert search.cv_results_["mean_test_solved"].tolist() == [0, 1]
