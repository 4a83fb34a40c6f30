"""An integer column that the model itself takes for a category."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    SplineTransformer,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx import FCXPreprocessor
from sklearn_fcx.constraints import NonDecreasing, Passes, Step, When
from tests.helpers import fit, grid

REGIONS = list(range(8, 200, 12))
X = grid(income=range(40), region=REGIONS)
Y = (X["income"] + 30 * (X["region"] % 24 == 8) > 34).astype(int)


def behind(*steps, final=None):
    encode = make_column_transformer((make_pipeline(*steps), ["region"]), remainder="passthrough")
    return make_pipeline(encode, final or LogisticRegression(max_iter=999))


def one_hot(column):
    encode = (OneHotEncoder(handle_unknown="ignore"), [column])
    return make_pipeline(
        make_column_transformer(encode, remainder="passthrough"), LogisticRegression(max_iter=999)
    )


def library(name, kind):
    return getattr(pytest.importorskip(name), kind)


def histogram():
    return HistGradientBoostingClassifier(max_iter=15, categorical_features=["region"])


def lightgbm():
    return library("lightgbm", "LGBMClassifier")(n_estimators=15, verbose=-1, min_data_per_group=5)


MODELS = {
    "one-hot": lambda: behind(SimpleImputer(), OneHotEncoder(handle_unknown="ignore")).fit(X, Y),
    "ordinal": lambda: behind(OrdinalEncoder(), final=KNeighborsClassifier()).fit(X, Y),
    "target": lambda: behind(TargetEncoder()).fit(X, Y),
    "ours": lambda: make_pipeline(FCXPreprocessor(["region"]), LogisticRegression()).fit(X, Y),
    "histogram": lambda: histogram().fit(X, Y),
    "search": lambda: GridSearchCV(histogram(), {}, cv=2).fit(X, Y),
    "vote": lambda: VotingClassifier([("a", histogram())], voting="soft").fit(X, Y),
    "method": lambda: histogram().fit(X, Y).predict_proba,
    "lightgbm": lambda: lightgbm().fit(X, Y, categorical_feature=["region"]),
    "booster": lambda: lightgbm().fit(X, Y, categorical_feature=[1]).booster_,
    "catboost": lambda: library("catboost", "CatBoostClassifier")(
        15, cat_features=["region"], verbose=0, allow_writing_files=False
    ).fit(X, Y),
    "xgboost": lambda: library("xgboost", "XGBClassifier")(
        n_estimators=15, feature_types=["q", "c"], enable_categorical=True
    ).fit(X, Y),
    "booster from a file": lambda: library("lightgbm", "Booster")(
        model_str=MODELS["booster"]().model_to_string()
    ),
    "bagging": lambda: BaggingClassifier(one_hot(1), 3, random_state=0).fit(X, Y),
    "one against the rest": lambda: OneVsRestClassifier(one_hot("region")).fit(X, Y),
    "naive Bayes": lambda: behind("passthrough", final=CategoricalNB()).fit(X, Y),
    "strict": lambda: behind(OneHotEncoder()).fit(X, Y),
    "function": lambda: (lambda model: lambda rows: model.predict_proba(rows))(MODELS["strict"]()),
    "look-up": lambda: lambda rows: rows["income"] + 30 * rows["region"].isin(REGIONS[::2]) > 34,
    "skrub": lambda: make_pipeline(
        library("skrub", "ApplyToCols")(OneHotEncoder(sparse_output=False), cols=["region"]),
        LogisticRegression(max_iter=999),
    ).fit(X, Y),
    "scorecard": lambda: library("optbinning", "Scorecard")(
        library("optbinning", "BinningProcess")(list(X), categorical_variables=["region"]),
        LogisticRegression(),
    ).fit(X, Y),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_change_leads_to_a_level_that_exists(name):
    explanation = fit(X, MODELS[name](), max_epochs=0).explain(X[Y == 0][::9])
    assert explanation.counterfactuals["region"].isin(REGIONS).all()
    actions = explanation.actions
    assert actions.query("action == 'region'")["text"].str.startswith("Change region").all()
    if name != "naive Bayes":  # to which income is a category too
        assert actions.query("action == 'region'")["cost"].tolist()[:1] == [1]
        assert actions.query("action == 'income'")["amount"].notna().all()


@pytest.mark.parametrize(
    "final",
    [
        LogisticRegression(max_iter=999),
        KNeighborsClassifier(),
        HistGradientBoostingClassifier(max_iter=15),
        make_pipeline(SplineTransformer(extrapolation="error"), LogisticRegression()),
        make_pipeline(FunctionTransformer(np.log1p), DecisionTreeClassifier()),
    ],
    ids=["linear", "neighbours", "trees", "a spline that refuses new values", "logarithms"],
)
def test_scattered_values_of_a_quantity_stay_numbers(final):
    in_the_middle = X["region"].between(50, 150) & X["income"].between(10, 30)
    explainer = fit(X, final.fit(X, in_the_middle), target=True, max_epochs=0)
    assert all(feature.is_number for feature in explainer._fit_result.state.schema.features)


@pytest.mark.parametrize("n_conditions", [0, 1, 2])
def test_the_codes_of_a_second_model_are_found_too(n_conditions):
    rules = [Passes(MODELS["one-hot"](), 1)]
    for _ in range(n_conditions):
        rules = [When("income >= 0", *rules)]
    explainer = fit(X, lambda rows: rows["income"] >= 0, constraints=rules, max_epochs=0)
    assert explainer.explain(X[Y == 0][::9]).counterfactuals["region"].isin(REGIONS).all()


def test_codes_are_found_though_the_rows_lack_some():
    some = X[X["region"] != 20]
    explainer = fit(some, MODELS["one-hot"](), max_epochs=0)
    assert (
        explainer.explain(some[Y[some.index] == 0][::9])
        .counterfactuals["region"]
        .isin(REGIONS)
        .all()
    )


def test_a_number_that_is_binned_before_it_is_encoded_stays_a_number():
    model = behind(KBinsDiscretizer(4, encode="ordinal"), OneHotEncoder()).fit(X, Y)
    explainer = fit(X, model, constraints=[Step("region", 5)], max_epochs=0)
    assert explainer.check(X[:1], {"region": 15})["feasible"].item()


def test_a_rule_for_numbers_is_told_why_the_column_is_none():
    with pytest.raises(ValueError, match="The model takes 'region' for a category"):
        fit(X, MODELS["histogram"](), constraints=[NonDecreasing("region")], max_epochs=0)


def test_an_encoded_flag_is_read_and_keeps_its_order():
    flags = pd.DataFrame({"income": X["income"], "region": np.resize([0, 1, 1], len(X))})
    model = behind(OneHotEncoder()).fit(flags, flags["income"] + 30 * flags["region"] > 34)
    explainer = fit(flags, model, constraints=[NonDecreasing("region")], max_epochs=0)
    assert explainer.solver_ == "direct"
    assert explainer.transform(pd.DataFrame({"income": [9], "region": [0]}))["region"].item() == 1
