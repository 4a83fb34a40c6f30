"""The estimators as citizens of scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks as checks

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from tests.helpers import LOAN_RULES, encoded, first_column_model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"max_epochs": 1, "random_state": 0, "max_evaluations": 60}
ESTIMATORS = [FCXPreprocessor(), FCXCounterfactualExplainer(first_column_model, **QUICK)]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_every_estimator_check_passes_and_none_is_skipped(estimator):
    results = checks.check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] != "passed"} == {}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_set_output_transform_polars,
    ],
)
def test_output_and_feature_name_checks_pass(estimator, check):
    check(type(estimator).__name__, estimator)


def quick(model=None, **params):
    return FCXCounterfactualExplainer(model, target="good", **QUICK | params)


def test_it_is_a_pipeline_step_on_raw_columns(loans, model, rejected):
    step = "fcxcounterfactualexplainer"
    pipeline = make_pipeline(quick(**LOAN_RULES)).fit(*loans, **{f"{step}__blackbox": model})
    assert (model.predict(pipeline.transform(rejected)) == "good").all()


def test_it_works_behind_a_frozen_preprocessor(loans):
    X, y = loans[0][["age", "income"]], loans[1]
    encoder = FCXPreprocessor().fit(X)
    model = LogisticRegression(C=100).fit(encoder.transform(X), y)
    pipeline = make_pipeline(FrozenEstimator(encoder), quick(model)).fit(X, y)
    assert (model.predict(pipeline.transform(X[:20])) == "good").all()
    assert pipeline[-1].explain(pipeline[:-1].transform(X[:20])).status.eq("found").any()


def test_one_hot_groups_stay_whole_behind_a_preprocessor(loans):
    X, y = loans
    model = LogisticRegression(C=100).fit(FCXPreprocessor().fit_transform(X), y)
    pipeline = make_pipeline(FCXPreprocessor(), quick(model, feature_weights={1: 30})).fit(X, y)
    before, after = pipeline[0].transform(X[:30]), pipeline.transform(X[:30])
    assert (after[:, 2:] != before[:, 2:]).any()
    assert set(np.unique(after[:, 2:])) == {0, 1}
    assert (np.add.reduceat(after[:, 2:], [0, 3, 6], axis=1) == 1).all()


def test_grid_search_runs_in_two_processes_with_a_forest_pipeline(loans):
    forest = encoded(RandomForestClassifier(10, random_state=0)).fit(*loans)
    grid = {"validity_weight": [0.0, 5.0], "latent_dim": [2, 4]}
    explainer = quick(forest, refine=False, max_epochs=40, n_examples=0)
    search = GridSearchCV(explainer, grid, cv=2, n_jobs=2, error_score="raise").fit(*loans)
    assert search.best_params_["validity_weight"] == 5.0
    assert search.best_estimator_.blackbox is forest
    assert 0 < search.best_score_ < 1


def test_cross_validate_takes_a_bound_method_as_a_fit_parameter(loans, model):
    params = {"blackbox": model.predict_proba}
    scores = cross_validate(quick(), *loans, cv=2, params=params, error_score="raise")
    assert ((scores["test_score"] > 0) & (scores["test_score"] < 1)).all()


def test_metadata_routing_delivers_the_model_unasked(loans, model):
    X, y = loans
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(quick()).fit(X, y, blackbox=model)
        assert 0 < pipeline.score(X[:20], y[:20]) < 1


@pytest.mark.parametrize("wrap", [lambda m: m, FrozenEstimator])
def test_a_clone_keeps_the_model_fitted(loans, model, wrap):
    original = quick(wrap(model), **LOAN_RULES).set_output(transform="pandas")
    copy = clone(original)
    assert copy.blackbox is original.blackbox
    assert copy.constraints == original.constraints
    assert copy.constraints is not original.constraints
    assert copy.fit(*loans).classes_.tolist() == ["bad", "good"]


def test_a_grid_cannot_edit_the_model(model):
    assert not [name for name in quick(model).get_params(deep=True) if "__" in name]
    with pytest.raises(ValueError, match="would edit the fitted model"):
        quick(model).set_params(blackbox__steps=[])


def test_a_pickle_gives_the_same_answers(explainer, rejected):
    restored = pickle.loads(pickle.dumps(explainer))
    pd.testing.assert_frame_equal(restored.transform(rejected), explainer.transform(rejected))


def test_fit_transform_takes_the_model_by_position(loans, model):
    X, y = loans
    assert (model.predict(quick().fit_transform(X[:40], y[:40], model)) == "good").all()


def test_a_raw_model_behind_a_scaler_gets_a_warning(loans):
    X, y = loans[0][["age", "income"]].to_numpy(), loans[1]
    pipeline = make_pipeline(StandardScaler(), quick(LogisticRegression().fit(X, y)))
    with pytest.warns(UserWarning, match="no better than chance"):
        pipeline.fit(X, y)


@pytest.mark.parametrize("wrap", [lambda model: model, FrozenEstimator])
def test_a_grid_over_models(loans, model, wrap):
    X, y = loans[0][:120], loans[1][:120]
    models = [wrap(model), wrap(encoded(LogisticRegression()).fit(X, y))]
    best = GridSearchCV(quick(), {"blackbox": models}, cv=2, error_score="raise").fit(X, y)
    assert (best.best_estimator_.blackbox_.predict(best.transform(X[:10])) == "good").all()
