"""What a newcomer tries first gets no needless warning, and a hint that is right."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from sklearn_fcx import FCXCounterfactualExplainer, inspection, metrics
from sklearn_fcx.constraints import Range
from sklearn_fcx.plot import SurvivalDisplay
from tests.helpers import fit, make_loans

LOANS, y = make_loans()
X = LOANS[["age", "income"]]
MODEL = LogisticRegression().fit(X, y)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
def test_a_range_in_raw_units_behind_a_scaler_points_to_the_whole_pipeline(scaler):
    scaler.set_output(transform="pandas")
    model = LogisticRegression().fit(scaler.fit_transform(X), y)
    rules = [Range("income", 30, 60)]
    explainer = FCXCounterfactualExplainer(model, target="good", constraints=rules, max_epochs=0)
    with pytest.warns(UserWarning, match="whole Pipeline as the model") as caught:
        make_pipeline(scaler, explainer).fit(X, y)
    assert "feature_ranges" not in str(caught[0].message)


@pytest.mark.filterwarnings("error")
def test_an_ordinary_search_gives_no_warning():
    explainer = FCXCounterfactualExplainer(MODEL, target="good", max_epochs=0)
    grid = {"change_cost": [0, 0.5]}
    search = GridSearchCV(explainer, grid, scoring=metrics.scorer, refit="score", cv=2).fit(X, y)
    assert "mean_test_survival" not in search.cv_results_
    assert np.isnan(metrics.scorer(search.best_estimator_, X)["survival"])


def test_the_survival_display_speaks_of_retrained_models_and_makes_do_with_few():
    with pytest.raises(ValueError, match=r"^SurvivalDisplay needs .* retrained=40") as error:
        SurvivalDisplay.from_estimator(fit(X, MODEL, y, target="good", max_epochs=0), X)
    assert "robustness" not in str(error.value)
    few = fit(X, MODEL, y, target="good", max_epochs=0, retrained=10)
    assert SurvivalDisplay.from_estimator(few, X[:20]).curve["robustness"].max() == 0.9


def with_label(labels):
    def predict(rows):
        p1 = MODEL.predict_proba(rows)[:, 1]
        return pd.DataFrame({"predict": np.where(p1 > 0.5, *labels), "p0": 1 - p1, "p1": p1})

    return predict


class Served:
    predict = staticmethod(with_label((1, 0)))


@pytest.mark.parametrize(
    ("model", "target", "column"),
    [
        (with_label((1, 0)), 1, "['p1']"),
        (with_label(("good", "bad")), "good", "['p1']"),
        (with_label(("good", "bad")), "bad", "['p0']"),
        (lambda rows: with_label((1, 0))(rows)[["p1", "p0", "predict"]], 1, "['p1']"),
        (Served(), 1, "['p1']"),
        (Served(), 0, "['p0']"),
        (MODEL.predict_proba, (0.8, 1), "[:, 1]"),
    ],
)
def test_a_hint_names_the_column_of_the_target(model, target, column):
    with pytest.raises(ValueError, match="a probability for each class") as error:
        fit(X, model, target=target, max_epochs=0)
    assert f"function(rows){column}" in str(error.value)


@pytest.mark.filterwarnings("error")
def test_an_unfitted_estimator_is_fitted_inside_a_pipeline():
    model = LogisticRegression()
    explainer = FCXCounterfactualExplainer(model, target="good", max_epochs=0)
    numbers = X[["age", "income"]]
    pipeline = make_pipeline(StandardScaler(), explainer).fit(numbers, y)
    assert (explainer.blackbox_.predict(pipeline.transform(numbers[:9])) == "good").all()
    assert not hasattr(model, "coef_")


class NoUnderscore(BaseEstimator):
    def fit(self, X, y):
        self.least = X["income"][y == "good"].median()
        return self

    def predict(self, X):
        return np.where(X["income"] >= self.least, "good", "bad")


@pytest.mark.filterwarnings("error")
def test_a_models_own_predict_says_whether_it_is_fitted():
    def explained(model):
        explainer = FCXCounterfactualExplainer(target="good", max_epochs=0)
        return explainer.set_params(blackbox=model).fit(X, y).blackbox_

    fitted = NoUnderscore().fit(X[:50], y[:50])
    assert explained(fitted) is fitted
    with pytest.warns(UserWarning, match="A copy is fitted"):
        assert explained(NoUnderscore()).least == NoUnderscore().fit(X, y).least


@pytest.mark.parametrize("make", [inspection.notices, inspection.Report])
def test_letters_and_the_report_need_a_target(make):
    explainer = fit(X, MODEL, target=None, max_epochs=0)
    with pytest.raises(ValueError, match="needs a target"):
        make(explainer, explainer.explain(X[:5]))


@pytest.mark.parametrize("names", [[5, 7], pd.Index([np.int64(5), np.int64(7)], dtype=object)])
def test_a_draft_for_integer_labels_runs(names):
    table = X[["age", "income"]].set_axis(names, axis=1)
    draft = inspection.draft_rules(table, (y == "good").astype(int), target=np.int64(1))
    assert "np." not in str(draft)
    ran = {}
    exec(str(draft), ran)
    assert ran["constraints"] == draft.constraints
