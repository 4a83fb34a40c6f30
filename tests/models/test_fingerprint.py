"""The JSON's `model` differs if the model does, and no proof rests on a model of the past."""

import json
import pickle
import threading

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx.constraints import Immutable, Passes
from tests.helpers import fit, grid
from tests.models.test_categories import library
from tests.models.test_cloning import classifier, network

X = grid(a=range(12), b=range(12)).astype("float32")
Y = (X["a"] + X["b"] > 11).astype("int64")


def fingerprint(model, rows=X, target=1):
    explainer = (
        model if hasattr(model, "explain") else fit(rows, model, target=target, max_epochs=0)
    )
    return json.loads(explainer.explain(rows[:1]).to_json())["model"]


MODELS = {
    "forest": lambda: RandomForestClassifier(3, random_state=0),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=3),
    "search": lambda: GridSearchCV(make_pipeline(SimpleImputer(), LogisticRegression()), {}, cv=2),
    "lightgbm": lambda: library("lightgbm", "LGBMClassifier")(n_estimators=3, verbose=-1),
    "xgboost": lambda: library("xgboost", "XGBClassifier")(n_estimators=3),
    "catboost": lambda: library("catboost", "CatBoostClassifier")(
        3, verbose=0, allow_writing_files=False
    ),
    "skorch": lambda: classifier(network(), train_split=None),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_is_the_models_alone_and_follows_a_refit_in_place(name):
    rows, y = X.to_numpy(), Y.to_numpy()
    model = MODELS[name]().fit(rows, y)
    explainer = fit(rows, model, max_epochs=0)
    own = fingerprint(explainer, rows)
    assert fingerprint(pickle.loads(pickle.dumps(model)), rows[30:90]) == own
    assert fingerprint(MODELS[name]().fit(rows, y), rows) == own
    model.fit(rows, (rows[:, 0] > 3).astype("int64"))
    assert fingerprint(explainer, rows) == fingerprint(model, rows) != own


def test_it_tells_apart_models_that_agree_on_complete_rows_or_but_for_a_factor():
    imputed = [
        make_pipeline(SimpleImputer(strategy=s), LogisticRegression()) for s in ("mean", "constant")
    ]
    assert len({fingerprint(model.fit(X, Y)) for model in imputed}) == 2
    scaled = [LinearRegression().fit(X, factor * X["a"]) for factor in (1, 2)]
    assert len({fingerprint(model, target=(5, None)) for model in scaled}) == 2


def test_a_function_is_known_by_its_code_and_by_what_it_names():
    def around(model, least=0.5):
        return lambda rows: model.predict_proba(rows)[:, 1] > least

    model = LogisticRegression().fit(X, Y)
    explainer = fit(X, around(model), max_epochs=0)
    own = fingerprint(explainer)
    assert fingerprint(around(model), X[30:90]) == own != fingerprint(around(model, 0.6))
    model.fit(X, X["a"] > 3)
    assert fingerprint(explainer) != own


def test_a_model_that_cannot_be_taken_apart_is_known_by_its_scores():
    lock = threading.Lock()

    def times(factor):
        return lambda rows: factor * rows["a"] * (not lock.locked())

    assert len({fingerprint(times(f), target=(5, None)) for f in (1.0, 1.0, 2.0)}) == 2


def test_an_update_of_the_weights_is_noticed():
    model = SGDClassifier(random_state=0).fit(X, Y)
    explainer = fit(X, model, max_epochs=0)
    own = fingerprint(explainer)
    model.partial_fit(X, 1 - Y)
    assert fingerprint(explainer) != own


@pytest.mark.parametrize("role", ["main", "second", "retrained"])
@pytest.mark.parametrize("old_least", [99, 9])
def test_a_refit_that_agrees_on_the_row_gives_no_false_proof(role, old_least):
    tree = DecisionTreeClassifier().fit(X, np.where(X["b"] == 11, 1, X["a"] >= old_least))
    easy = DecisionTreeClassifier().fit(X, (X["a"] >= 1) * 1)
    rules = [Immutable("b"), *[Passes(tree, 1)] * (role == "second")]
    retrained = [tree] * 4 if role == "retrained" else "auto"
    model = tree if role == "main" else easy
    explainer = fit(X, model, constraints=rules, retrained=retrained, max_epochs=0)
    tree.fit(X, (X["a"] >= 4) * 1)
    explanation = explainer.explain(X[:1], min_survival=1 if role == "retrained" else None)
    assert explanation.counterfactuals.to_numpy().tolist() == [[4, 0]]
