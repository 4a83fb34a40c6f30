"""Models as lenders and analysts build them are read, and solved as brute force solves them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as steps
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sklearn_fcx._fitting import fitting
from sklearn_fcx.datasets import load_german_credit
from tests.helpers import changed, fit, grid

pytestmark = pytest.mark.filterwarnings("ignore")

SPACE = grid(a=[*np.arange(40.0), np.nan], b=np.arange(30) / 10, job=list("wxyz"))
X = SPACE.sample(1500, random_state=0)
# One number helps and the other harms, and 7 is a code that stands apart.
MERIT = np.log1p(X["a"].fillna(20)) - X["b"] / 2 + X["job"].eq("x") / 2 + X["a"].eq(7)
Y = (MERIT + np.random.default_rng(0).normal(0, 0.4, len(X)) > 2.5).astype(int)


def behind(estimator, *number_steps, levels=None, **options):
    numbers = make_pipeline(SimpleImputer(strategy="median"), *number_steps)
    levels = levels or steps.OneHotEncoder()
    encode = make_column_transformer((numbers, ["a", "b"]), (levels, ["job"]), **options)
    return make_pipeline(encode, estimator)


def linear(*number_steps, **options):
    return behind(LogisticRegression(max_iter=999), *number_steps, **options)


def boosting():
    return GradientBoostingClassifier(n_estimators=20, random_state=0)


def calibrated(inner, method):
    return CalibratedClassifierCV(inner, method=method, ensemble=False)


def binning():
    optbinning = pytest.importorskip("optbinning")
    return optbinning.BinningProcess(list(X), categorical_variables=["job"], special_codes=[7])


def scorecard():
    points = {"scaling_method": "min_max", "scaling_method_params": {"min": 300, "max": 850}}
    card = pytest.importorskip("optbinning").Scorecard(binning(), LogisticRegression(), **points)
    return card.fit(X, Y, metric_special="empirical", metric_missing="empirical")


def sampled():
    pipeline = pytest.importorskip("imblearn.pipeline")
    sampler = pytest.importorskip("imblearn.over_sampling").SMOTE(random_state=0)
    encode, final = linear()
    return pipeline.make_pipeline(encode, sampler, final)


def ebm():
    glassbox = pytest.importorskip("interpret.glassbox")
    quick = {"outer_bags": 1, "max_rounds": 60, "learning_rate": 0.1, "n_jobs": 1}
    return glassbox.ExplainableBoostingClassifier(interactions=[(0, 1), (0, 2)], **quick)


def sparse_xgboost():
    trees = pytest.importorskip("xgboost").XGBClassifier(n_estimators=12, n_jobs=1)
    return behind(trees, sparse_threshold=1)


def catboost():
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    kind = pytest.importorskip("catboost").CatBoostClassifier
    return kind(20, depth=3, cat_features=["job"], one_hot_max_size=9, **quiet)


MODELS = {
    "log1p": lambda: linear(steps.FunctionTransformer(np.log1p), steps.StandardScaler()),
    "log1p, trees": lambda: behind(
        boosting(), steps.FunctionTransformer(np.log1p), steps.StandardScaler()
    ),
    "splines": lambda: linear(steps.SplineTransformer()),
    "bins": lambda: linear(steps.KBinsDiscretizer(13, strategy="uniform")),
    "bins, trees": lambda: behind(boosting(), steps.KBinsDiscretizer(8, encode="ordinal")),
    "power": lambda: linear(steps.PowerTransformer()),
    "quantiles": lambda: linear(steps.QuantileTransformer(n_quantiles=200)),
    "normal quantiles": lambda: linear(
        steps.QuantileTransformer(n_quantiles=50, output_distribution="normal")
    ),
    "target encoder": lambda: linear(levels=steps.TargetEncoder()),
    "sampler": sampled,
    "sigmoid": lambda: calibrated(behind(LinearSVC(), steps.StandardScaler()), "sigmoid"),
    "isotonic": lambda: behind(calibrated(boosting(), "isotonic")),
    "isotonic, frozen forest": lambda: CalibratedClassifierCV(
        FrozenEstimator(
            behind(RandomForestClassifier(9, min_samples_leaf=9, random_state=0)).fit(
                X[:700], Y[:700]
            )
        ),
        method="isotonic",
    ),
    "binning": lambda: make_pipeline(binning(), LogisticRegression()),
    "ebm": ebm,
    "sparse xgboost": sparse_xgboost,
    "catboost": catboost,
}


def assert_solved_as_by_brute_force(explainer, is_accepted):
    rows = pd.concat([SPACE[~is_accepted].sample(25, random_state=0), SPACE[~is_accepted][-3:]])
    accepted = SPACE[is_accepted]
    mad = explainer.preprocessor_.mad_
    best = []
    for row in rows.itertuples():
        reachable = accepted[accepted["a"].isna() == np.isnan(row.a)]
        moves = (reachable[["a", "b"]] - [row.a, row.b]).abs().fillna(0).round(9) / mad
        moves["job"] = 1.0 * (reachable["job"] != row.job)
        best.append((moves + 0.1 * (moves > 0)).sum(axis=1).min())
    details = explainer.explain(rows).details
    assert explainer.solver_ == "direct", changed(explainer, solver="direct").explain(rows)
    np.testing.assert_allclose(
        details["cost"] + 0.1 * details["n_changes"], pd.Series(best).dropna()
    )
    assert details["optimal"].all()


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_read_and_proved(name):
    model = MODELS[name]().fit(X, Y)
    explainer = fit(X, model, max_epochs=0)
    for target in (0, 1):
        is_accepted = np.ravel(model.predict(SPACE)) == target
        assert_solved_as_by_brute_force(changed(explainer, target=target), is_accepted)


def test_a_scorecard_is_proved_by_its_decision_and_by_its_points():
    card = scorecard()
    assert_solved_as_by_brute_force(fit(X, card, max_epochs=0), card.predict(SPACE) == 1)
    by_points = fit(X, card.score, target=(None, 500), max_epochs=0)
    assert_solved_as_by_brute_force(by_points, card.score(SPACE) <= 500)


def test_a_flat_stretch_of_an_isotonic_map_right_at_the_cutoff_is_not_enough():
    rows = grid(a=np.repeat(np.arange(30), 2))
    y = np.select([rows["a"] < 10, rows["a"] < 20], [0, rows.index % 2], 1)
    inner = FrozenEstimator(LogisticRegression().fit(rows, y))
    model = CalibratedClassifierCV(inner, method="isotonic").fit(rows, y)
    assert model.predict_proba(grid(a=[15]))[0, 1] == 0.5
    for target, row, expected in ((1, 0, 20), (0, 29, 19)):
        explanation = fit(rows, model, target=target, max_epochs=0).explain(grid(a=[row]))
        assert explanation.counterfactuals["a"].item() == expected
        assert explanation.details["optimal"].item()


def test_a_row_beyond_what_was_tabulated_is_asked_about():
    rows = grid(a=range(1, 50))
    model = make_pipeline(steps.FunctionTransformer(np.log), LogisticRegression())
    explainer = fit(
        rows, model.fit(rows, rows["a"] < 20), max_epochs=0, feature_ranges={"a": (1, 900)}
    )
    expected = rows["a"][model.predict(rows)].max()
    assert explainer.transform(grid(a=[40, 800]))["a"].tolist() == [expected] * 2


GERMAN, GOOD = load_german_credit(return_X_y=True)
GERMAN = GERMAN.select_dtypes("number")
LISTED = {
    "power": lambda: make_pipeline(steps.PowerTransformer(), LogisticRegression()),
    "splines": lambda: make_pipeline(
        steps.SplineTransformer(), LogisticRegression(C=99, max_iter=999)
    ),
    "normal": lambda: make_pipeline(
        steps.QuantileTransformer(output_distribution="normal"), LogisticRegression()
    ),
    "rfe": lambda: make_pipeline(steps.StandardScaler(), RFE(LogisticRegression()), boosting()),
    "rfe last": lambda: make_pipeline(steps.StandardScaler(), RFE(LogisticRegression())),
}


@pytest.mark.parametrize("dtype", ["int64", "float32"])
@pytest.mark.parametrize("name", LISTED)
def test_what_the_manual_lists_is_read_on_a_real_table(name, dtype):
    table = GERMAN.astype(dtype)
    model = LISTED[name]().fit(table, GOOD)
    explainer = fit(table, model, target="good", threshold=0.7, solver="direct", max_epochs=0)
    details = explainer.explain(table[:20]).details
    assert details["optimal"].mean() > 0.5


def test_a_wrong_target_is_refused_before_the_model_is_read(monkeypatch):
    monkeypatch.setattr(fitting, "with_reading", None)
    with pytest.raises(ValueError, match="unknown class 'god'"):
        fit(GERMAN, LISTED["rfe last"]().fit(GERMAN, GOOD), target="god")
