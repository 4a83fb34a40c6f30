import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tests.helpers import fit, grid

X = grid(a=range(30), b=range(20))
Y = ((X["a"] > 15) ^ (np.random.default_rng(0).random(len(X)) < 0.25)).astype(int)


@pytest.mark.parametrize("wrap", [FixedThresholdClassifier, CalibratedClassifierCV])
def test_a_frozen_model_at_any_depth_is_refused_by_name(wrap):
    frozen = FrozenEstimator(LogisticRegression().fit(X.to_numpy(), Y))
    model = make_pipeline(StandardScaler(), wrap(frozen)).fit(X, Y)
    with pytest.raises(ValueError, match=r"step '\w+__estimator' is frozen"):
        fit(X, model, Y, retrained=2)


def test_a_frozen_transformer_does_not_stop_the_refits():
    model = make_pipeline(FrozenEstimator(StandardScaler().fit(X)), LogisticRegression())
    first, second = fit(X, model.fit(X, Y), Y, retrained=2).retrained_
    assert (first[-1].coef_ != second[-1].coef_).all()


@pytest.mark.parametrize("given_to_fit", [False, True])
def test_catboost_is_refitted_with_its_categories_its_threshold_and_new_seeds(given_to_fit):
    catboost = pytest.importorskip("catboost")
    table = X.assign(job=np.resize(["x", "y", "z"], len(X)))
    categories = {"cat_features": ["job"]}
    quiet = {"iterations": 5, "verbose": 0, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(**quiet, **({} if given_to_fit else categories))
    model.fit(table, Y, **(categories if given_to_fit else {}))
    model.set_probability_threshold(0.45)
    refits = fit(table, model, Y, retrained=3).retrained_
    assert len({refit.random_seed_ for refit in refits}) == 3
    assert {refit.get_probability_threshold() for refit in refits} == {0.45}


def test_a_search_never_validates_on_copies_of_its_training_rows():
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1, None]})
    refits = fit(X, search.fit(X, Y), Y, retrained=3).retrained_
    assert [refit.best_params_["max_depth"] for refit in refits] == [1, 1, 1]


def test_early_stopping_never_validates_on_copies_of_its_training_rows():
    model = HistGradientBoostingClassifier(
        early_stopping=True, min_samples_leaf=1, validation_fraction=0.3, random_state=0
    ).fit(X, Y)
    refits = fit(X, model, Y, retrained=3).retrained_
    assert max(refit.n_iter_ for refit in refits) <= model.n_iter_ + 3


HELD_OUT = [(X[::2], Y[::2])]


def restored_xgboost(tmp_path, **settings):
    xgboost = pytest.importorskip("xgboost")
    xgboost.XGBClassifier(max_depth=2, learning_rate=0.05).fit(X, Y).save_model(tmp_path / "m.json")
    model = xgboost.XGBClassifier(**settings)
    model.load_model(tmp_path / "m.json")
    return model


def stopped_lightgbm(_):
    lightgbm = pytest.importorskip("lightgbm")
    stop = [lightgbm.early_stopping(3, verbose=False)]
    model = lightgbm.LGBMClassifier(verbose=-1)
    return model.fit(X[1::2], Y[1::2], eval_set=HELD_OUT, callbacks=stop)


def stopped_catboost(_):
    model = pytest.importorskip("catboost").CatBoostClassifier(verbose=0, allow_writing_files=False)
    return make_pipeline(model.fit(X[1::2], Y[1::2], eval_set=HELD_OUT, early_stopping_rounds=3))


def lightgbm_with_categories(_):
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=5, verbose=-1)
    return model.fit(X, Y, categorical_feature=["b"])


def scorecard(_):
    optbinning = pytest.importorskip("optbinning")
    card = optbinning.Scorecard(optbinning.BinningProcess(list(X)), LogisticRegression())
    return card.fit(X, Y, metric_missing="empirical")


def weighted(_):
    return LogisticRegression().fit(X, Y, sample_weight=1 + 9 * Y)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (restored_xgboost, "load_model"),
        (stopped_lightgbm, "early stopping"),
        (stopped_catboost, "early stopping"),
        (lightgbm_with_categories, "categorical_feature"),
        (scorecard, "metric_missing"),
        (weighted, "sample weights"),
    ],
)
def test_a_refit_that_is_unlike_the_model_is_refused(make, cause, tmp_path):
    with pytest.raises(ValueError, match=f"{cause}.*retrained="):
        fit(X, make(tmp_path), Y, retrained=8, max_epochs=0)


def test_a_restored_model_that_is_given_its_settings_is_refitted_with_them(tmp_path):
    model = restored_xgboost(tmp_path, max_depth=2, learning_rate=0.05)
    assert fit(X, model, Y, retrained=4, max_epochs=0).retrained_[0].max_depth == 2
