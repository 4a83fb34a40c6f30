"""Each family of models is read, and then solved as brute force would solve it."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import check_random_state

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx import constraints as c
from sklearn_fcx._explaining.problems import SOLVERS
from sklearn_fcx._models.read import scikit
from tests.helpers import changed, fit, grid

SPACE = grid(a=range(40), b=np.arange(30) / 10, job=list("wxyz")).astype({"job": "category"})
RULES = [
    c.MaxStep("a", down=25),
    c.IncreaseImplies("b", "a", by=2),
    c.MaxTotal({"a": 1, "b": 5}, 20),
]


def training(task):
    rng = np.random.default_rng(0)
    X = SPACE.sample(500, random_state=0)
    merit = np.sin(X["a"] / 6) + X["a"] / 20 + X["b"] / 2 + X["job"].cat.codes % 2
    merit += rng.normal(0, 0.3, len(X))
    labels = {"binary": (merit > 3).astype(int), "multiclass": np.digitize(merit, [2, 3])}
    return X, labels.get(task, merit)


def encoded(estimator, numbers="passthrough", levels=None):
    levels = levels or preprocessing.OneHotEncoder(drop="first")
    return make_pipeline(make_column_transformer((levels, ["job"]), remainder=numbers), estimator)


def library(name, kind, **params):
    def make():
        return getattr(pytest.importorskip(name), kind)(**params)

    return make


SMALL = {"n_estimators": 12, "max_depth": 4, "random_state": 0}
LGBM = SMALL | {"verbose": -1, "n_jobs": 1, "min_data_per_group": 5, "learning_rate": 0.3}
XGB = SMALL | {"enable_categorical": True, "n_jobs": 1}
CAT = {"iterations": 12, "depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
MODELS = {
    "tree": ("binary", lambda: encoded(tree.DecisionTreeClassifier(random_state=0))),
    "forest with ties": (
        "binary",
        lambda: encoded(ensemble.RandomForestClassifier(4, random_state=0)),
    ),
    "extra trees": ("multiclass", lambda: encoded(ensemble.ExtraTreesClassifier(**SMALL))),
    "forest regressor": ("regression", lambda: encoded(ensemble.RandomForestRegressor(**SMALL))),
    "boosting": (
        "multiclass",
        lambda: encoded(
            ensemble.GradientBoostingClassifier(**SMALL), preprocessing.StandardScaler()
        ),
    ),
    "histogram": (
        "binary",
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=15, learning_rate=0.3),
    ),
    "histogram regressor": (
        "regression",
        lambda: encoded(
            ensemble.HistGradientBoostingRegressor(max_iter=15, learning_rate=0.3),
            preprocessing.PowerTransformer(),
            preprocessing.TargetEncoder(),
        ),
    ),
    "cut-off": (
        "binary",
        lambda: FixedThresholdClassifier(
            encoded(ensemble.GradientBoostingClassifier(**SMALL)), threshold=0.3
        ),
    ),
    "lightgbm": ("binary", library("lightgbm", "LGBMClassifier", **LGBM)),
    "lightgbm classes": ("multiclass", library("lightgbm", "LGBMClassifier", **LGBM)),
    "xgboost": ("binary", library("xgboost", "XGBClassifier", **XGB)),
    "xgboost classes": ("multiclass", library("xgboost", "XGBClassifier", **XGB)),
    "xgboost regressor": ("regression", library("xgboost", "XGBRegressor", **XGB)),
    "catboost": ("multiclass", lambda: encoded(library("catboost", "CatBoostClassifier", **CAT)())),
    "skrub": (
        "binary",
        lambda: make_pipeline(library("skrub", "TableVectorizer")(), tree.DecisionTreeClassifier()),
    ),
    "logistic": (
        "binary",
        lambda: make_pipeline(FCXPreprocessor(), linear_model.LogisticRegression()),
    ),
    "softmax": (
        "multiclass",
        lambda: encoded(linear_model.LogisticRegression(), preprocessing.RobustScaler()),
    ),
    "svm": ("binary", lambda: encoded(LinearSVC(), preprocessing.MinMaxScaler())),
    "ridge": ("regression", lambda: encoded(linear_model.Ridge())),
}


def best_objectives(rows, accepted, mad):
    best = []
    for row in rows.itertuples():
        a = accepted["a"] - row.a
        b = (accepted["b"] - row.b).round(9)
        allowed = (a >= -25) & ((b <= 0) | (a >= 2)) & (a + 5 * b <= 20 + 1e-9)
        other_job = accepted["job"] != row.job
        n_changes = (a != 0).astype(int) + (b != 0) + other_job
        objective = a.abs() / mad["a"] + b.abs() / mad["b"] + other_job + 0.1 * n_changes
        best.append(objective[allowed].to_numpy().min(initial=np.inf))
    return np.array(best)


@pytest.mark.parametrize("name", MODELS)
def test_a_family_is_read_and_solved_exactly(name, monkeypatch):
    check_random_state(None).seed(0)  # for the steps that take no seed of their own
    task, make = MODELS[name]
    X, y = training(task)
    model = make().fit(X, y)
    target = {"binary": 1, "multiclass": 2, "regression": (3, 3.2)}[task]
    predicted = np.ravel(model.predict(SPACE))
    is_accepted = (
        (predicted >= 3) & (predicted <= 3.2) if task == "regression" else predicted == target
    )
    rows = SPACE[~is_accepted].sample(12, random_state=0)
    explainer = fit(X, model, target=target, constraints=RULES, solver="exact", max_epochs=0)
    best = best_objectives(rows, SPACE[is_accepted], explainer.preprocessor_.mad_)

    direct = changed(explainer, solver="direct").explain(rows).details
    np.testing.assert_allclose(direct["cost"] + 0.1 * direct["n_changes"], best[best < np.inf])
    assert direct["optimal"].all()
    # With no other way to a proof or an answer, the branch and bound itself is put to the test.
    monkeypatch.setitem(SOLVERS, "exact", SOLVERS["exact"][-2:-1])
    explanation = explainer.explain(rows)
    details = explanation.details
    assert explanation.status.tolist() == np.where(best < np.inf, "found", "impossible").tolist()
    np.testing.assert_allclose(details["cost"] + 0.1 * details["n_changes"], best[best < np.inf])
    np.testing.assert_allclose(details["lower_bound"], best[best < np.inf], atol=1e-5)
    assert details["optimal"].all()


@pytest.mark.parametrize(
    ("task", "target"), [("binary", 0), ("binary", 1), ("multiclass", 0), ("multiclass", 2)]
)
def test_the_many_tied_votes_of_a_forest_do_not_stop_a_proof(task, target, monkeypatch):
    X, y = training(task)
    y = np.random.default_rng(0).permutation(y)  # so that the two trees often disagree
    model = encoded(ensemble.RandomForestClassifier(2, random_state=0)).fit(X[:60], y[:60])
    is_accepted = model.predict(SPACE) == target
    rows = SPACE[~is_accepted].sample(12, random_state=0)
    explainer = fit(X, model, target=target, constraints=RULES, solver="exact", max_epochs=0)
    best = best_objectives(rows, SPACE[is_accepted], explainer.preprocessor_.mad_)
    monkeypatch.setitem(SOLVERS, "exact", SOLVERS["exact"][-2:-1])
    details = explainer.explain(rows).details
    np.testing.assert_allclose(details["cost"] + 0.1 * details["n_changes"], best[best < np.inf])
    assert details["optimal"].all()


@pytest.mark.parametrize("target", [0, 1])
@pytest.mark.parametrize(("threshold", "pos_label"), [("auto", None), (0.25, None), (0.75, 0)])
def test_a_vote_right_at_a_cutoff_leads_to_no_false_proof(
    threshold, pos_label, target, monkeypatch
):
    X, y = training("binary")
    y = np.random.default_rng(0).permutation(y)
    forest = encoded(ensemble.RandomForestClassifier(4, random_state=0))
    model = FixedThresholdClassifier(forest, threshold=threshold, pos_label=pos_label)
    model.fit(X[:60], y[:60])
    is_accepted = model.predict(SPACE) == target
    rows = SPACE[~is_accepted].sample(12, random_state=0)
    explainer = fit(X, model, target=target, constraints=RULES, solver="exact", max_epochs=0)
    best = best_objectives(rows, SPACE[is_accepted], explainer.preprocessor_.mad_)
    cutoff = explainer._fit_result.state.model.profile.cutoff
    assert cutoff == pytest.approx(0 if threshold == "auto" else np.log(1 / 3))
    details = explainer.explain(rows).details
    np.testing.assert_allclose(details["cost"] + 0.1 * details["n_changes"], best[best < np.inf])

    monkeypatch.setitem(SOLVERS, "exact", SOLVERS["exact"][-2:-1])
    details = explainer.explain(rows).details
    lowest = best[details.index.get_level_values("position")]
    assert (details["lower_bound"] <= lowest + 1e-5).all()


@pytest.fixture(scope="module")
def boosted():
    X, y = training("binary")
    model = MODELS["histogram"][1]().fit(X, y)
    return X[model.predict(X) == 0][:10], model, fit(X, model)


def test_a_read_model_is_asked_once_about_the_rows_and_their_answers(boosted, monkeypatch):
    rows, model, explainer = boosted
    sizes = []
    predict = model.predict
    monkeypatch.setattr(model, "predict", lambda X: sizes.append(len(X)) or predict(X))
    details = explainer.explain(rows).details
    assert sizes == [2 * len(rows)]
    assert details["probability_before"].tolist() == model.predict_proba(rows)[:, 1].tolist()


@pytest.mark.parametrize(("task", "target"), [("binary", 0), ("binary", 1), ("multiclass", 1)])
def test_a_forest_is_not_asked_about_its_tied_votes(task, target, monkeypatch):
    X, y = training(task)
    y = np.random.default_rng(0).permutation(y)
    model = encoded(ensemble.RandomForestClassifier(20, random_state=0)).fit(X[:60], y[:60])
    explainer = fit(X, model, target=target)
    shares = np.sort(model.predict_proba(SPACE))
    rows = SPACE[(shares[:, -1] == shares[:, -2]) | (model.predict(SPACE) != target)][::40]
    assert (shares[rows.index, -1] == shares[rows.index, -2]).any()

    calls = []
    predict = model[-1].predict
    monkeypatch.setattr(model[-1], "predict", lambda X: calls.append(len(X)) or predict(X))
    assert explainer.explain(rows).status.isin(["found", "already_target"]).all()
    assert len(calls) == 1


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    "params", [{}, {"max_depth": 9}, {"class_weight": "balanced"}, {"class_weight": {0: 0.1}}]
)
def test_where_a_reading_settles_ties_it_is_right_to_the_last_bit(task, params):
    X, y = training(task)
    forest = ensemble.ExtraTreesClassifier(30, random_state=0, **params)
    model = encoded(forest).fit(X, y)
    task = fit(X, model, max_epochs=1, n_examples=0)._task(SPACE)
    read = task.fitted.read
    settled = read.settles_ties(task.table.origin)
    assert settled.all() or params
    assert (read.scores(task.table.origin) == model.predict_proba(SPACE))[settled].all()


def test_a_model_that_was_refitted_in_place_overrules_its_old_reading():
    X, y = training("binary")
    model = MODELS["histogram"][1]().fit(X, y)
    explainer = fit(X, model)
    model.fit(X, 1 - y)
    explanation = explainer.explain(X[:20])
    assert explanation.status.eq("already_target").tolist() == model.predict(X[:20]).tolist()
    assert model.predict(explanation.counterfactuals).all()


@pytest.mark.parametrize(
    "rule",
    [
        c.MaxChanges(1),
        c.LessEqual("b", "a"),
        c.Follows("a", {"b": -3}),
        c.Derived("b", lambda _, after: after["a"] / 20),
        c.Custom(lambda _, after: after["a"] % 3 == 0),
        c.When(True, c.Step("a", 7)),
    ],
    ids=str,
)
def test_the_direct_solver_honours_any_rule_and_is_no_worse_than_asking(boosted, rule):
    rows, _, explainer = boosted
    options = {"constraints": [rule], "n_counterfactuals": 2}
    direct = explainer.explain(rows, **options)
    asked = changed(explainer, solver="search").explain(rows, **options)
    assert explainer.check(rows, direct.counterfactuals, constraints=[rule])[
        ["valid", "feasible"]
    ].all(axis=None)
    assert direct.status.eq("found").equals(asked.status.eq("found"))
    direct_cost, asked_cost = (e.details["cost"].xs(0, level="rank").sum() for e in (direct, asked))
    assert direct_cost <= 1.01 * asked_cost


def test_a_custom_rule_is_left_out_of_the_bound_and_derived_is_refused(boosted):
    rows, _, explainer = boosted
    exact = changed(explainer, solver="exact")
    free = exact.explain(rows).details
    limited = exact.explain(rows, constraints=[c.Custom(lambda _, new: new["a"] % 5 == 0)]).details
    assert (limited["lower_bound"] >= free["lower_bound"] - 1e-5).all()
    assert (limited["lower_bound"] <= limited["cost"] + 0.1 * limited["n_changes"] + 1e-6).all()
    with pytest.raises(ValueError, match=r"cannot state Derived.*solver='direct'"):
        exact.explain(rows, constraints=[c.Derived("b", lambda _, new: new["b"])])


@pytest.mark.filterwarnings("ignore:Some categories were not seen")
def test_a_row_that_the_reading_does_not_cover_is_asked_about(boosted):
    rows, model, explainer = boosted
    rows = rows.astype({"job": object}).assign(job=["new", *rows["job"][1:]])
    answers = explainer.transform(rows)
    assert model.predict(answers).all()
    pd.testing.assert_frame_equal(explainer.transform(rows[1:]), answers[1:])


@pytest.mark.parametrize("imputes", [False, True])
def test_missing_values_are_read_and_can_be_filled(imputes):
    X = grid(a=[*range(20), np.nan], b=range(9))
    steps = [SimpleImputer(strategy="constant", add_indicator=True)] * imputes
    model = make_pipeline(*steps, tree.DecisionTreeClassifier()).fit(X, X["a"].between(13, 15))
    explanation = fit(X, model, solver="exact", fill_missing=True).explain(X[-1:])
    assert explanation.counterfactuals["a"].item() in (13, 14, 15)
    assert explanation.details[["cost", "optimal"]].iloc[0].tolist() == [1, True]


def test_a_loaded_explainer_reads_the_model_again(boosted, tmp_path):
    rows, model, explainer = boosted
    explainer.save(tmp_path / "file")
    loaded = FCXCounterfactualExplainer.load(tmp_path / "file", model)
    assert loaded.solver_ == explainer.solver_ == "direct"
    assert loaded.transform(rows).equals(explainer.transform(rows))


class Subclass(tree.DecisionTreeClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Subclass(), "no reader for the exact type Subclass"),
        (make_pipeline(PCA(), tree.DecisionTreeClassifier()), "step PCA is not known"),
        (
            make_pipeline(preprocessing.FunctionTransformer(lambda X: X + 1), LinearSVC()),
            r"step FunctionTransformer\(<lambda>\)",
        ),
        (
            make_pipeline(preprocessing.SplineTransformer(), tree.DecisionTreeClassifier()),
            "both rise and fall",
        ),
        (CalibratedClassifierCV(LinearSVC()), "averages 5 models"),
    ],
)
def test_a_model_that_cannot_be_read_says_why(model, reason):
    X = grid(a=range(20), b=range(9))
    explainer = fit(X, model.fit(X, X["a"] > 12))
    assert explainer.solver_ == "search"
    with pytest.raises(ValueError, match=reason):
        changed(explainer, solver="direct").explain(X)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [(lambda tree: tree.threshold + 1, "disagrees"), (lambda tree: tree.gone, "AttributeError")],
)
def test_a_changed_private_layout_falls_back_on_asking(spoil, reason, monkeypatch):
    read = scikit._tree
    monkeypatch.setattr(
        scikit,
        "_tree",
        lambda *args: dataclasses.replace(read(*args), threshold=spoil(read(*args))),
    )
    X = grid(a=range(20))
    explainer = fit(X, tree.DecisionTreeClassifier().fit(X, X["a"] > 12))
    assert explainer.transform(X[:1])["a"].item() == 13
    with pytest.raises(ValueError, match=reason):
        changed(explainer, solver="exact").explain(X)
