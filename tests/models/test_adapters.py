"""Models that are no plain scikit-learn classifier, and models that misbehave."""

import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.ensemble import BaggingClassifier, IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tests.helpers import answer, fit, grid


@pytest.fixture
def X(loans):
    return loans[0][["age", "income"]].astype(float)


@pytest.fixture
def y(loans):
    return (loans[1] == "good").astype(int)


@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
def test_a_model_that_writes_to_its_input_sees_clean_rows_each_time(X, y, form):
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression()).fit(form(X.copy()), y)
    rows = form(X[model.predict(form(X.copy())) == 0][:30].copy())
    untouched = rows.copy()
    explainer = fit(form(X), model, y)
    assert explainer.explain(rows).status.eq("found").all()
    assert model.predict(explainer.transform(rows)).all()
    assert np.array_equal(rows, untouched)


@pytest.mark.parametrize("n_classes", [3, 4])
def test_pairwise_scores_are_read_as_votes(n_classes):
    X = grid(a=range(10 * n_classes))
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, X["a"] // 10)
    after = fit(X, model, target=None).transform(grid(a=[2, 12, 18]))
    assert after["a"].tolist() == [10, 9, 20]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_an_svc_whose_probabilities_disagree_with_it_gets_true_proofs():
    digits = load_digits(n_class=3)
    X = pd.DataFrame(digits.data[:40, [20, 28]], columns=["a", "b"])
    model = SVC(probability=True, random_state=0).fit(X, digits.target[:40])
    space = grid(a=np.arange(17.0), b=np.arange(17.0))
    accepted = space[model.predict(space) == 2]
    explainer = fit(X, model, target=2, change_cost=0, feature_ranges=dict.fromkeys(X, (0, 16)))
    details = explainer.explain(X).details.droplevel("rank")
    mad = explainer.preprocessor_.mad_
    best = [((accepted - X.iloc[i]).abs() / mad).sum(axis=1).min() for i in details.index]
    assert details["optimal"].all()
    np.testing.assert_allclose(details["cost"], best)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_native_booster(X, library, task):
    module = pytest.importorskip(library)
    label = {"binary": X["income"] > 45, "multiclass": np.digitize(X["income"], [35, 45])}
    label = np.asarray(label.get(task, X["income"]), float)
    params = {"num_class": 3} if task == "multiclass" else {}
    if library == "lightgbm":
        params |= {"objective": task, "verbose": -1}
        booster = module.train(params, module.Dataset(X, label), 30)
    else:
        objectives = {"binary": "binary:logistic", "multiclass": "multi:softmax"}
        params |= {"objective": objectives.get(task, "reg:squarederror")}
        booster = module.train(params, module.DMatrix(X, label), 30)
    target = {"binary": 1, "multiclass": 2, "regression": (46, None)}[task]
    after = fit(X, booster, target=target).transform(X[X["income"] < 40][:5])
    assert after["income"].between(44, 48).all()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("make", [torch.jit.script, lambda m: torch.jit.trace(m, torch.ones(1, 1))])
def test_a_torchscript_module(make):
    module = torch.nn.Linear(1, 1)
    module.load_state_dict({"weight": torch.ones(1, 1), "bias": torch.tensor([-5.5])})
    assert answer(fit(grid(a=range(9)), make(module)), {"a": 1}) == {"a": 6}
    assert module.weight.requires_grad


@pytest.mark.parametrize("activation", ["sigmoid", None])
def test_a_keras_model(activation, monkeypatch, tmp_path):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    keras = pytest.importorskip("keras")
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, activation)])
    model.set_weights([np.ones((1, 1)), np.array([-5.5])])
    assert answer(fit(grid(a=range(9)), model), {"a": 1}) == {"a": 6}


@pytest.mark.parametrize("labels", [("no", "yes"), (3, 7)])
def test_a_function_that_returns_labels(labels):
    def model(rows):
        return np.where(rows["a"] > 5, labels[1], labels[0])

    X = grid(a=range(9))
    y = None if labels[0] == "no" else model(X)
    assert answer(fit(X, model, y, target=labels[1]), {"a": 1}) == {"a": 6}


def test_a_decision_function_with_an_interval(X, y):
    svc = SVC(kernel="linear").fit(X, y)
    after = fit(X, svc.decision_function, target=(1.0, None)).transform(X[y == 0][:5])
    assert svc.decision_function(after).min() >= 1


@pytest.mark.parametrize(
    "detector", [IsolationForest(random_state=0), LocalOutlierFactor(novelty=True)]
)
def test_an_outlier_detector_that_accepts_every_training_row(X, detector):
    X = X.to_numpy()
    detector.offset_ = detector.fit(X).score_samples(X).min() - 1e-6
    rows = np.array([[900.0, 900], [-500, -500], [900, -500], [-500, 900]])
    explainer = fit(X, detector)
    assert explainer.classes_.tolist() == [-1, 1]
    assert (detector.predict(explainer.transform(rows)) == 1).all()


@pytest.mark.parametrize("wrap", [OneVsRestClassifier, BaggingClassifier, CalibratedClassifierCV])
def test_a_tuned_threshold_inside_an_ensemble(X, y, wrap):
    model = wrap(TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=9)).fit(X, y)
    assert model.predict(fit(X, model).transform(X[:5])).all()


def test_a_probability_of_the_first_class_gets_a_warning():
    X = grid(a=range(80))
    y = np.where(X["a"] > 40, "approved", "rejected")
    with pytest.warns(UserWarning, match=r"look reversed.*1 - function"):
        fit(X, lambda X: X["a"] / 80, y, target="approved")
    with warnings.catch_warnings(action="error"):
        fit(X, lambda X: 1 - X["a"] / 80, y, target="approved")


def test_statsmodels_gets_a_remedy_that_works(X, y):
    formulas = pytest.importorskip("statsmodels.formula.api")
    result = formulas.logit("y ~ income", X.assign(y=y)).fit(disp=0)
    with pytest.raises(ValueError, match=r"fit\(X, y, model\.predict\)"):
        fit(X, result, y)
    assert result.predict(fit(X, result.predict, y).transform(X[:5])).min() > 0.5

    text = y.map({0: "rejected", 1: "approved"})
    binomial = pytest.importorskip("statsmodels.api").families.Binomial()
    glm = formulas.glm("y ~ income", X.assign(y=text), family=binomial).fit()
    with pytest.warns(UserWarning, match="look reversed"):
        fit(X, glm.predict, text, target="approved")


def test_a_multi_label_forest_gets_a_remedy_that_works(X, y):
    labels = np.column_stack([y, X["age"] > 40])
    model = RandomForestClassifier(5, random_state=0).fit(X, labels)
    with pytest.raises(ValueError, match=r"model\.predict_proba\(rows\)\[0\]"):
        fit(X, model, labels)
    after = fit(X, lambda rows: model.predict_proba(rows)[0]).transform(X[:5])
    assert model.predict(after)[:, 0].all()


def test_a_module_with_two_inputs_gets_a_remedy():
    with pytest.raises(TypeError, match="a function that splits the rows"):
        fit(grid(a=range(9)), torch.nn.Bilinear(1, 1, 1))


@pytest.mark.parametrize(("trained", "given"), [(np.array, pd.DataFrame), (pd.DataFrame, np.array)])
def test_names_that_only_one_side_has_warn_once(X, y, trained, given):
    model = LogisticRegression().fit(trained(X), y)
    with pytest.warns(UserWarning, match="feature names") as caught:
        after = fit(given(X), model, y).transform(given(X[:9]))
    assert len(caught) == 1
    assert (np.array(after) @ model.coef_[0] + model.intercept_ > 0).all()
