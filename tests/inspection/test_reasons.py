import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from sklearn_fcx.constraints import Immutable, NonIncreasing, Require
from sklearn_fcx.inspection import reasons
from tests.helpers import changed, encoded, fit, grid, make_loans

X = grid(age=range(5), pay=range(5), debt=range(5), cars=range(5), pets=range(5))
MODEL = LinearRegression().fit(X, 3 * X["age"] + 2 * X["pay"] - X["debt"] + X["cars"])
ROW = {"age": 0, "pay": 0, "debt": 4, "cars": 4, "pets": 0}


@pytest.fixture(scope="module")
def explainer():
    rules = [Immutable("age"), NonIncreasing("pay", "debt")]
    return fit(X, MODEL, target=(10, None), constraints=rules, max_epochs=0)


def test_an_additive_model_gives_the_known_gains(explainer):
    table = reasons(explainer, ROW, reference=X)
    assert table["reason"].tolist() == ["age", "pay", "debt"]
    assert table["gain"].tolist() == pytest.approx([6, 4, 2], abs=0.05)
    assert table["actionable"].tolist() == [False, False, True]
    assert table[["value", "typical"]].to_numpy().tolist() == [[0, 2], [0, 2], [4, 2]]


@pytest.mark.parametrize("reference", ["borderline", "all"])
def test_a_group_is_one_reason(explainer, reference):
    table = reasons(explainer, ROW, 1, groups={"Means": ["age", "debt"]}, reference=reference)
    assert table[["reason", "value", "actionable"]].to_numpy().tolist() == [["Means", (0, 4), True]]


def test_accepted_rows_have_none(explainer):
    table = reasons(explainer, X.tail(2))
    assert list(table) == ["reason", "value", "typical", "gain", "actionable"]
    assert table.empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": {"Means": ["pey"]}}, "Did you mean 'pay'"),
        ({"reference": pd.DataFrame(columns=list(X))}, "some rows"),
        ({"reference": "best"}, "'borderline'"),
    ],
)
def test_bad_input_is_named(explainer, options, message):
    with pytest.raises(ValueError, match=message):
        reasons(explainer, ROW, **options)


def test_the_model_has_no_reasons_against_a_row_that_only_a_knock_out_declines(explainer):
    strict = changed(explainer, constraints=[Require("pets >= 1")])
    rows = pd.DataFrame([ROW | {"age": 4}, ROW])
    assert strict.explain(rows).status.tolist() == ["found", "found"]
    assert set(reasons(strict, rows).index.get_level_values("position")) == {1}


def test_a_reason_differs_from_the_typical_value_in_the_way_that_hurts():
    X, y = make_loans(2000)
    model = encoded(HistGradientBoostingClassifier(random_state=0)).fit(X, y)
    table = reasons(fit(X, model, target="good", max_epochs=0), X[:300])
    assert (table["value"] != table["typical"]).all()
    assert table.query("reason == 'income'").eval("value < typical").all()
    assert (
        table.index.get_level_values("position").nunique()
        == (model.predict(X[:300]) == "bad").sum()
    )
    gains = table["gain"].groupby("position")
    assert (gains.min() >= 0.05 * gains.max()).all()


def test_someone_whom_no_single_feature_helps_still_gets_a_true_reason():
    explainer = fit(X, lambda X: (X["pay"] > 2) & (X["debt"] < 2), max_epochs=0)
    reason, value, typical = reasons(explainer, ROW).iloc[0, :3]
    assert (reason, value) == ("debt", 4)
    assert typical < 2


def test_a_cutoff_that_a_feature_raises_is_a_reason():
    model = LogisticRegression().fit(X[["pay"]], X["pay"] > 1)
    scores = lambda rows: 0.7 * model.predict_proba(rows[["pay"]])[:, 1]  # noqa: E731
    explainer = fit(X, scores, threshold="0.9 if debt > 3 else 0.5", max_epochs=0)
    assert reasons(explainer, ROW | {"pay": 4})["reason"].tolist() == ["debt"]
