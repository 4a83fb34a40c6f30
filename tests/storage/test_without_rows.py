"""A file that is saved without rows holds none, and gives the same answers."""

import json

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from sklearn.linear_model import LogisticRegression

from sklearn_fcx import FCXCounterfactualExplainer, inspection
from sklearn_fcx import constraints as c
from tests.helpers import boost, changed, encoded, fit, make_loans

X, y = make_loans()
X["income"] += np.random.default_rng(0).random(len(X)).round(5) / 10
X["debt"] = np.random.default_rng(1).uniform(0, 9, len(X)).round(5)
MODEL = boost(X, y)
SECOND = encoded(LogisticRegression()).fit(X, X["debt"] < 7)
ROWS = X.head(30)
KNOCK_OUT = c.Passes(SECOND, True, "0.9 if age < 30 else 0.6")
RULES = [
    c.Action("earn", shifts={"income": 1}, amounts=range(1, 20), cost="amount / 7"),
    c.Action("pay", shifts={"debt": -1}, amounts=[1, 2, 4], cost="amount / 3"),
    c.Mutable("job"),
    c.SeenTogether("job", "school"),
    c.Meanwhile("age", "age + 1"),
    KNOCK_OUT,
]


@pytest.fixture(scope="module")
def explainer():
    threshold = "0.8 if debt > 5 else 0.6"
    return fit(X, MODEL, target="good", threshold=threshold, constraints=RULES, plausibility=0.95)


def reloaded(explainer, path, rows):
    explainer.save(path, rows=rows)
    return FCXCounterfactualExplainer.load(path, MODEL, constraints=[KNOCK_OUT])


@pytest.mark.parametrize("solver", ["direct", "search"])
@pytest.mark.parametrize("rows", [True, False])
def test_the_policy_gives_the_same_actions(explainer, rows, solver, tmp_path):
    explainer = changed(explainer, plausibility=None, solver=solver)
    loaded = reloaded(explainer, tmp_path / "file", rows)
    assert loaded.constraints == RULES
    pd.testing.assert_frame_equal(loaded.explain(ROWS).actions, explainer.explain(ROWS).actions)


@pytest.mark.parametrize("rows", [True, False])
def test_no_row_can_be_found_in_the_file_unless_it_was_saved_with_rows(explainer, rows, tmp_path):
    explainer.save(tmp_path / "file", rows=rows)
    arrays = safetensors.numpy.load_file(tmp_path / "file")
    text = arrays.pop("document").tobytes().decode()
    pairs = X[["income", "debt"]].to_numpy()
    in_arrays = any(np.isin(pairs, array).all(1).any() for array in arrays.values())
    assert in_arrays == rows
    assert ('"frame"' in json.dumps(dict(json.loads(text)["dict"])["probe"])) == rows
    assert (len(arrays["combinations"]) > 9) == rows


def test_what_needs_rows_is_left_out_or_raises(explainer, tmp_path):
    loaded = reloaded(reloaded(explainer, tmp_path / "file", False), tmp_path / "again", True)
    explanation = loaded.explain(ROWS)
    assert explanation.details["plausible"].isna().all()
    assert loaded.check(ROWS, explanation.to_json())["plausible"].isna().all()
    assert "unlike" not in explanation.describe(position=explanation.details.index[0][0])
    assert len(inspection.reasons(loaded, ROWS, reference=X))
    for call in (
        lambda: loaded.score(ROWS),
        lambda: inspection.reasons(loaded, ROWS),
        lambda: loaded.explain(ROWS, constraints=[c.SeenTogether("job", "sex")]),
        lambda: loaded.explain(ROWS, constraints=[c.Follows("income", ["age"])]),
    ):
        with pytest.raises(ValueError, match="rows=False"):
            call()


@pytest.mark.filterwarnings("ignore:These columns are never changed")
def test_a_table_of_many_dtypes_is_made_up_again(tmp_path):
    table = X.astype({"job": "category", "age": "Int64", "debt": "float32"})
    table = table.assign(day=pd.Timestamp("2020-05-01"), name=[f"n{i}" for i in range(len(X))])
    table = table.assign(flag=X["age"] > 30, empty=np.nan, **pd.get_dummies(X["sex"], dtype=int))
    model = lambda rows: (rows["income"].to_numpy() + rows["day"].dt.day.to_numpy()) / 100  # noqa: E731
    fit(table, model, max_epochs=0).save(tmp_path / "file", rows=False)
    assert b"2020-05" not in (tmp_path / "file").read_bytes()
    loaded = FCXCounterfactualExplainer.load(tmp_path / "file", model)
    assert (model(loaded.transform(table.head(5))) > 0.5).all()


def test_a_rule_that_would_store_whole_rows_is_refused(tmp_path):
    table = X[["job", "sex"]]
    explainer = fit(table, lambda X: X["job"] == "pilot", constraints=[c.SeenTogether(*table)])
    with pytest.raises(ValueError, match="whole rows"):
        explainer.save(tmp_path / "file", rows=False)
    assert not list(tmp_path.iterdir())
