"""Models that are easy to misread. No claim about them may be refuted by the model itself."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    KBinsDiscretizer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
)
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx import constraints as c
from tests.helpers import fit, grid


def lowest_accepted(model, row, name, values):
    rows = pd.concat([row] * len(values)).assign(**{name: values})
    return rows[name][model.predict(rows) == 1].min()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("trained", [None, np.nan])
@pytest.mark.parametrize("asked", [None, np.nan])
def test_each_spelling_of_missing_is_read_as_the_model_reads_it(trained, asked):
    def table(a, jobs):
        return pd.DataFrame({"a": a, "job": pd.Series(jobs, dtype=object)})

    X = table(np.tile(np.arange(30), 4), np.repeat(["x", "x", "y", trained], 30))
    y = np.where(X["job"] == "x", X["a"] > 24, X["a"] > 10).astype(int)
    one_hot = make_pipeline(
        SimpleImputer(strategy="constant", fill_value="x"), OneHotEncoder(handle_unknown="ignore")
    )
    encode = make_column_transformer((one_hot, ["job"]), remainder="passthrough")
    model = make_pipeline(encode, DecisionTreeClassifier(random_state=0)).fit(X, y)
    row = table([2], [asked])
    explainer = fit(X, model, constraints=[c.Immutable("job")])
    assert explainer.transform(row)["a"].item() == lowest_accepted(model, row, "a", range(30))


def test_a_goal_at_the_extreme_of_a_float32_sum_is_reached():
    xgboost = pytest.importorskip("xgboost")
    X = grid(a=range(12), b=range(12))
    for seed in range(4):
        y = 700_000 + 30 * X["a"] + 20 * X["b"] + np.random.default_rng(seed).normal(0, 9, len(X))
        model = xgboost.XGBRegressor(n_estimators=40, n_jobs=1).fit(X, y)
        predictions = model.predict(X).astype(float)
        for target in ((predictions.max(), None), (None, predictions.min())):
            explainer = fit(X, model, target=target, solver="exact")
            assert explainer.explain(X[60:62]).status.tolist() == ["found"] * 2


@pytest.mark.parametrize("scaler", ["passthrough", MinMaxScaler((-1, 1))])
def test_xgboost_takes_the_zeros_of_a_sparse_matrix_for_missing(scaler):
    xgboost = pytest.importorskip("xgboost")
    X = grid(a=range(-8, 9), job=list("pqrstuvwxy"))
    y = ((X["a"] == 0) | (X["a"] > 5)).astype(int)
    encode = make_column_transformer((OneHotEncoder(), ["job"]), remainder=scaler)
    model = make_pipeline(encode, xgboost.XGBClassifier(n_estimators=9, n_jobs=1)).fit(X, y)
    assert encode.sparse_output_
    explainer = fit(X, model, solver="exact")
    assert explainer.transform(grid(a=[-3, 2, 4], job=["p"]))["a"].tolist() == [0, 0, 6]


def test_a_threshold_set_on_catboost_is_the_cutoff():
    catboost = pytest.importorskip("catboost")
    X = grid(a=range(40))
    y = (np.random.default_rng(0).random(40) < X["a"] / 40).astype(int)
    model = catboost.CatBoostClassifier(20, verbose=0, allow_writing_files=False).fit(X, y)
    model.set_probability_threshold(0.3)
    explainer = fit(X, model, solver="exact")
    assert explainer._fit_result.state.model.profile.cutoff == pytest.approx(np.log(3 / 7))
    assert explainer.transform(X[:1])["a"].item() == X["a"][model.predict(X) == 1].min()


@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize(
    ("inner", "scale"), [(LinearSVC(), 1), (GradientBoostingClassifier(loss="exponential"), 2)]
)
def test_a_threshold_on_a_decision_function_is_the_cutoff(inner, scale, pos_label):
    X = grid(a=range(40), b=range(3))
    model = FixedThresholdClassifier(
        inner, threshold=0.4, pos_label=pos_label, response_method="decision_function"
    ).fit(X, (X["a"] > 20).astype(int))
    explainer = fit(X, model, solver="exact")
    cutoff = explainer._fit_result.state.model.profile.cutoff
    assert cutoff == pytest.approx(scale * (0.4 if pos_label else -0.4))


def test_a_booster_that_stopped_early_is_read_with_the_trees_that_it_predicts_with():
    xgboost = pytest.importorskip("xgboost")
    X = grid(a=range(30), b=range(20)).sample(frac=1, random_state=0)
    y = X["a"] + np.random.default_rng(0).normal(0, 8, len(X)) > 20
    parts = [xgboost.DMatrix(X[at], y[at]) for at in (slice(400), slice(400, None))]
    options = {"evals": [(parts[1], "test")], "early_stopping_rounds": 5, "verbose_eval": 0}
    booster = xgboost.train({"objective": "binary:logistic"}, parts[0], 99, **options)
    assert booster.best_iteration + 1 < booster.num_boosted_rounds()
    reading = fit(X, booster)._fit_result.state.read.reading
    assert len(reading.roots) == booster.num_boosted_rounds()


@pytest.mark.filterwarnings("ignore:These columns are never changed")
def test_a_model_that_uses_an_identifier_is_asked():
    X = pd.DataFrame({"a": np.arange(60) % 20, "name": [f"n{i:02}" for i in range(60)]})
    encode = make_column_transformer((OrdinalEncoder(), ["name"]), remainder="passthrough")
    model = make_pipeline(encode, DecisionTreeClassifier()).fit(X, X["a"] > 9 + X.index // 20)
    with pytest.raises(ValueError, match="uses a date or an identifier"):
        fit(X, model, solver="direct")


def test_a_cost_that_forbids_long_moves_leaves_short_ones_beside_a_huge_outlier():
    X = grid(a=[*range(30), 4 * 10**15])
    costs = {"a": lambda old, new: np.where(np.abs(new - old) > 6, np.inf, np.abs(new - old))}
    explainer = fit(X, lambda X: X["a"] >= 15, costs=costs)
    assert explainer.explain(grid(a=[9, 8])).status.tolist() == ["found", "impossible"]


WIDE = grid(term=range(61), debt=range(12)).astype(float)
NARROW = WIDE[WIDE["term"] <= 9]


def scorecard():
    optbinning = pytest.importorskip("optbinning")
    splits = {"term": {"user_splits": [12, 30], "monotonic_trend": None}}
    process = optbinning.BinningProcess(list(WIDE), binning_fit_params=splits)
    return optbinning.Scorecard(process, LogisticRegression())


BEYOND = {
    "clip": lambda: make_pipeline(MinMaxScaler(clip=True), LogisticRegression()),
    "scorecard": scorecard,
    "bins": lambda: make_pipeline(KBinsDiscretizer(5, strategy="uniform"), LogisticRegression()),
    "bins, tree": lambda: make_pipeline(
        KBinsDiscretizer(5, encode="ordinal", strategy="uniform"),
        DecisionTreeClassifier(max_depth=1),
    ),
    "binarizer": lambda: make_pipeline(Binarizer(threshold=30), LogisticRegression()),
}


@pytest.mark.parametrize("name", BEYOND)
@pytest.mark.parametrize("by_action", [True, False])
def test_what_is_flat_over_the_given_rows_may_rise_beyond_them(name, by_action):
    chance = np.random.default_rng(0).random(len(WIDE))
    model = BEYOND[name]().fit(WIDE, (chance < np.where(WIDE["term"] > 30, 0.9, 0.1)).astype(int))
    params = {"constraints": [c.Mutable("term")], "feature_ranges": {"term": (0, 60)}}
    if by_action:
        params = {"constraints": [c.Action("wait", shifts={"term": 1}, amounts=range(1, 61))]}
    row = NARROW[:1]
    explanation = fit(NARROW, model, max_epochs=0, **params).explain(row)
    lowest = lowest_accepted(model, row, "term", np.arange(61.0))
    assert explanation.counterfactuals["term"].tolist() == [lowest]


def test_what_is_straight_over_the_given_rows_may_be_flat_beyond_them():
    model = make_pipeline(MinMaxScaler(clip=True), LinearRegression())
    model.fit(WIDE, -WIDE["term"] - 10 * WIDE["debt"])
    # The longer term that comes with less debt stops hurting at 60.
    stretch = c.Action("stretch", shifts={"term": 20, "debt": -1}, amounts=range(1, 6))
    explainer = fit(WIDE, model, target=(-125, None), constraints=[stretch], max_epochs=0)
    explanation = explainer.explain({"term": 50, "debt": 10})
    assert explanation.actions["amount"].tolist() == [4]


@pytest.mark.parametrize("final", [LogisticRegression(), DecisionTreeClassifier()], ids=repr)
@pytest.mark.parametrize("marker", [-999, -1, 0])
def test_a_marker_of_missing_that_fit_never_saw_is_no_low_number(final, marker):
    X = grid(income=range(1, 900, 20), debt=range(30)).astype(float)
    model = make_pipeline(SimpleImputer(missing_values=marker), final)
    model.fit(X, (X["income"] - 30 * X["debt"] > 0).astype(int))
    frozen = fit(X, model, constraints=[c.Immutable("income")], max_epochs=0)
    row = pd.DataFrame({"income": [marker], "debt": [29]}, dtype=float)
    highest = max(debt for debt in range(30) if model.predict(row.assign(debt=debt)).item())
    assert frozen.transform(row)["debt"].item() == highest
