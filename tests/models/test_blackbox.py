"""Every kind of model and target."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OutputCodeClassifier
from sklearn.svm import SVC, LinearSVC
from skorch import NeuralNetClassifier

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.nn import TorchBlackBox
from tests.helpers import answer, changed, encoded, fit, grid


def booster(name):
    library = pytest.importorskip(name)
    if name == "xgboost":
        return library.XGBClassifier(n_estimators=15, enable_categorical=True, n_jobs=1)
    if name == "lightgbm":
        return library.LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1)
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return library.CatBoostClassifier(25, cat_features=["school", "job", "sex"], **quiet)


def assert_turned(explainer, model, X, target):
    assert (np.ravel(model.predict(X)) != target).any()
    assert (np.ravel(model.predict(explainer.transform(X))) == target).all()


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost"])
def test_boosters_get_their_native_categories(loans, name):
    X = loans[0].astype(dict.fromkeys(["school", "job", "sex"], "category"))
    y = (loans[1] == "good").astype(int)
    model = booster(name).fit(X, y)
    explainer = fit(X, model, y)
    assert_turned(explainer, model, X[:15], 1)
    as_text = explainer.transform(loans[0][:15])
    pd.testing.assert_frame_equal(as_text.astype(X.dtypes), explainer.transform(X[:15]))


@pytest.mark.parametrize(
    "classifier",
    [
        CalibratedClassifierCV(LinearSVC()),
        LinearSVC(),
        OutputCodeClassifier(RidgeClassifier(), code_size=4, random_state=0),
        TunedThresholdClassifierCV(LogisticRegression(), scoring="f1_macro"),
        FixedThresholdClassifier(LinearSVC(), threshold=0.7),
    ],
    ids=lambda c: type(c).__name__,
)
def test_classifiers_need_nothing_but_fit(loans, classifier):
    X, y = loans
    model = encoded(classifier).fit(X, y)
    assert_turned(fit(X, model, y, target="good"), model, X[:15], "good")


@pytest.mark.parametrize("cutoff", [0.1, 0.9])
@pytest.mark.parametrize("headroom", [0, 0.05])
def test_a_classifier_decides_by_its_own_cutoff(loans, cutoff, headroom):
    X, y = loans[0][["income"]], loans[1]
    model = FixedThresholdClassifier(LogisticRegression(), threshold=cutoff).fit(X, y)
    details = fit(X, model, y, target="good", headroom=headroom).explain({"income": 20}).details
    assert 0 <= details["probability"].item() - cutoff - headroom < 0.01


@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.92])
def test_a_threshold_on_either_side_of_a_half_is_met_exactly(threshold):
    explainer = fit(grid(a=range(101)), lambda X: X["a"] / 100, threshold=threshold)
    assert answer(explainer, {"a": 3}) == {"a": round(100 * threshold)}
    assert f"P(1) >= {threshold}" in repr(explainer.explain({"a": 3}))


def test_headroom_moves_answers_but_not_who_is_already_there():
    explainer = fit(grid(a=range(129)), lambda X: X["a"] / 128, threshold=0.5, headroom=0.25)
    assert explainer.transform(grid(a=[10, 70]))["a"].tolist() == [96, 70]


@pytest.mark.parametrize("labels", [["low", "mid", "top"], [5, -1, 2]])
@pytest.mark.parametrize("classifier", [LogisticRegression(), SVC(decision_function_shape="ovo")])
def test_any_of_several_classes_can_be_the_target(loans, labels, classifier):
    X = loans[0][["age", "income"]]
    y = np.array(labels)[np.digitize(X["income"], [35, 45])]
    model = encoded(classifier).fit(X, y)
    explainer = fit(X, model, y, target=labels[0])
    for label in labels:
        assert_turned(changed(explainer, target=label), model, X[:10], label)


def test_without_a_target_each_row_goes_to_its_runner_up(loans):
    X = loans[0][["age", "income"]]
    model = encoded(LogisticRegression()).fit(X, np.digitize(X["income"], [35, 45]))
    runner_up = model.predict_proba(X[:15]).argsort(1)[:, -2]
    assert (model.predict(fit(X, model, target=None).transform(X[:15])) == runner_up).all()


@pytest.mark.parametrize("target", [True, False])
def test_bool_labels_work(loans, target):
    X, y = loans[0], loans[1] == "good"
    model = encoded(LogisticRegression()).fit(X, y)
    assert_turned(fit(X, model, y, target=target), model, X[:10], target)


@pytest.mark.parametrize(
    ("target", "headroom", "expected"),
    [
        ((99, None), 0, [50, 90]),
        ((None, 41), 0, [10, 20]),
        ((99, 103), 0, [50, 51]),
        ((99, 141), 10, [55, 65]),
    ],
)
def test_a_regressor_is_brought_into_an_interval(target, headroom, expected):
    X = grid(a=range(101))
    explainer = fit(X, LinearRegression().fit(X, 2 * X["a"]), target=target, headroom=headroom)
    assert explainer.transform(grid(a=[10, 90]))["a"].tolist() == expected
    assert explainer.classes_ is None


def test_the_generator_alone_moves_a_regressor_up_and_down(loans):
    X = loans[0][["age", "income"]]
    model = RandomForestRegressor(5, random_state=0).fit(X, X["income"])
    explainer = fit(X, model, target=(50, None), max_epochs=100, refine=False)
    assert model.predict(explainer.transform(X[:20])).min() >= 50
    assert explainer.explain(X[:20], target=(None, 35)).status.ne("not_found").mean() > 0.8


def test_a_skorch_classifier_needs_nothing_but_fit(loans):
    X = ((loans[0][["age", "income"]] - 40) / 10).to_numpy("float32")
    y = (loans[1] == "good").to_numpy("int64")
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Softmax(-1))
    model = NeuralNetClassifier(module, lr=0.5, verbose=0).fit(X, y)
    assert_turned(fit(X, model, y), model, X[:10], 1)


def linear(weights, biases):
    layer = torch.nn.Linear(1, len(weights))
    layer.load_state_dict({"weight": torch.tensor(weights)[:, None], "bias": torch.tensor(biases)})
    return layer


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (linear([1.0], [-5.5]), 1),
        (linear([0.0, 1, 2], [0.0, -2.5, -8]), 2),
        (linear([2.0], [0.0]), (11, None)),
        (
            TorchBlackBox(
                torch.nn.Sequential(linear([1.0], [-5.5]), torch.nn.Sigmoid()), output="probability"
            ),
            1,
        ),
    ],
)
def test_torch_modules_with_one_or_several_outputs(model, target):
    assert answer(fit(grid(a=range(9)), model, target=target), {"a": 1}) == {"a": 6}


def test_a_module_that_returns_probabilities_gets_a_warning():
    with pytest.warns(UserWarning, match="output='probability'"):
        fit(grid(a=range(9)), torch.nn.Sequential(linear([1.0], [-5.5]), torch.nn.Sigmoid()))


def test_a_function_takes_its_class_names_from_y():
    X = grid(a=range(9))
    explainer = fit(X, lambda X: X["a"] / 8, np.where(X["a"] > 4, "yes", "no"), target="yes")
    assert answer(explainer, {"a": 0}) == {"a": 5}


@pytest.mark.parametrize(("target", "row", "expected"), [(0, 8, 3), (1, 0, 5)])
def test_a_tie_satisfies_neither_class_of_a_function(target, row, expected):
    explainer = fit(grid(a=range(9)), lambda X: X["a"] / 8, target=target)
    assert answer(explainer, {"a": row}) == {"a": expected}


def test_a_model_that_edits_its_input_does_no_harm():
    def model(rows):
        rows["a"] *= 2
        return rows.pop("a") >= 12

    X = grid(a=range(9))
    assert fit(X, model).transform(X)["a"].tolist() == [6] * 7 + [7, 8]
    assert X["a"].tolist() == list(range(9))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda X: X["b"], "The model raised KeyError"),
        (lambda X: X["a"] * np.nan, "returned NaN"),
        (lambda X: np.zeros(3), r"shape \(3,\) for 9 rows"),
        (lambda X: np.zeros((len(X), 2, 2)), "returned the shape"),
        (lambda X: X["a"], "not probabilities"),
    ],
)
def test_a_faulty_model_is_named_as_the_cause(model, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        fit(grid(a=range(9)), model)


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        (LinearSVC(), {"threshold": 0.7}, "need probabilities"),
        (LinearSVC(), {"headroom": 0.1}, "need probabilities"),
        (LogisticRegression(), {"target": None, "threshold": 0.7}, "needs a target"),
        (LogisticRegression(), {"target": "1"}, "unknown class '1'. Did you mean 1"),
        (LogisticRegression(), {"target": (0, 1)}, "unknown class"),
        (LogisticRegression(), {"threshold": 0.95, "headroom": 0.1}, "above 1"),
        (LinearRegression(), {"target": 1}, r"target=\(low, high\)"),
        (LinearRegression(), {"target": (2, 1)}, "in that order"),
        (LinearRegression(), {"target": (0, 1), "threshold": 0.5}, "takes no threshold"),
    ],
)
def test_a_target_that_does_not_suit_the_model_is_refused(model, params, message):
    X = grid(a=range(9))
    with pytest.raises(ValueError, match=message):
        fit(X, model.fit(X, (X["a"] > 4).astype(int)), **params)


@pytest.mark.parametrize(("threshold", "expected"), [(None, 14), (0.5, 11)])
def test_a_set_of_classes_means_any_of_them(threshold, expected, tmp_path):
    def model(X):
        either = X["a"].to_numpy() / 20.5
        return np.column_stack([1 - either, 0.499 * either, 0.501 * either])

    X = grid(a=range(21))
    fit(X, model, np.resize(list("xyz"), 21), target={"y", "z"}, threshold=threshold).save(
        tmp_path / "f"
    )
    explanation = FCXCounterfactualExplainer.load(tmp_path / "f", model).explain({"a": 0})
    assert explanation.counterfactuals["a"].item() == expected
    assert explanation.details["probability"].item() == pytest.approx(expected / 20.5)
    assert explanation.details["prediction_before"].item() == "x"
    assert "y or z" in repr(explanation)


HOURS = pd.DataFrame({"hours": range(200)})


@pytest.mark.parametrize("y", [None, HOURS["hours"] > 99, np.where(HOURS["hours"] > 99, "b", "a")])
@pytest.mark.parametrize("dtype", [int, bool, "uint8"])
def test_a_function_of_zeros_and_ones_has_no_probabilities(dtype, y):
    def model(rows):
        return (rows["hours"] > 99).astype(dtype)

    target = 1 if y is None else max(y)
    explanation = fit(HOURS, model, y, target=target, max_epochs=0).explain(HOURS[:1])
    assert explanation.counterfactuals["hours"].item() == 100
    assert explanation.details["probability"].isna().all()
    with pytest.raises(ValueError, match="returns only labels"):
        fit(HOURS, model, y, target=target, threshold=0.8, max_epochs=0)


def test_float_labels_are_labels_too():
    y = (HOURS["hours"] > 99).astype(float)
    with pytest.raises(ValueError, match="returns only labels"):
        fit(HOURS, lambda rows: 1.0 * (rows["hours"] > 99), y, threshold=0.8, max_epochs=0)


class Randomised:
    classes_ = np.array([0, 1])

    def predict_proba(self, rows):
        return np.column_stack([1 - rows["hours"] / 200, rows["hours"] / 200])

    def predict(self, rows):
        return 1 * (np.random.default_rng(0).random(len(rows)) < self.predict_proba(rows)[:, 1])


@pytest.mark.parametrize("model", [Randomised(), lambda rows: Randomised().predict(rows)])
def test_a_model_that_decides_by_position_is_refused(model):
    with pytest.raises(ValueError, match="returns its probability"):
        fit(HOURS, model, max_epochs=0)
