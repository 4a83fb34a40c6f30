"""Limits of a person's own."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx import constraints as c
from sklearn_fcx._explaining import engine
from sklearn_fcx.costs import Linear
from tests.helpers import at_least, changed, fit, grid

MODEL = at_least(lambda X: 2 * X["a"] - X["b"], 8)
ROWS = pd.DataFrame({"a": 4, "b": 4}, index=["ann", "bo", "cy"])


def own(*values):
    return pd.Series(values, ROWS.index)


@pytest.fixture(scope="module")
def explainer():
    return fit(grid(a=range(9), b=range(9)), MODEL)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (c.Range("a", high=own(np.inf, 5, 4)), [(6, 4), (5, 2), (4, 0)]),
        (c.MaxStep("a", up=np.array([2, 1, 0])), [(6, 4), (5, 2), (4, 0)]),
        (c.MaxStep("a", up=lambda rows: rows["b"] / 4), [(5, 2)] * 3),
        (c.MaxTotal({"a": 3, "b": -1}, own(6, 5, 4)), [(6, 4), (5, 2), (4, 0)]),
        (c.MaxTotal({"a": 1, "b": 1}, own(0, -2, 9)), [(5, 2), (4, 0), (6, 4)]),
        (c.When(own(True, False, True), c.Immutable("a")), [(4, 0), (6, 4), (4, 0)]),
        (c.When([1, 0, 0], c.Mutable("b")), [(4, 0), (6, 4), (6, 4)]),
        (c.When([1, 0, 0], c.Step("a", 7)), [(7, 4), (6, 4), (6, 4)]),
        (c.When([1, 1, 0], c.When([0, 1, 1], c.LessEqual("a", "b"))), [(6, 4), (8, 8), (6, 4)]),
        (c.When([1, 0, 0], c.Range("a", high=5), c.MaxChanges(1)), [(4, 0), (6, 4), (6, 4)]),
        (
            c.Custom(lambda _, new, top: new["a"] <= top, data=own(6, 5, 4)),
            [(6, 4), (5, 2), (4, 0)],
        ),
    ],
    ids=str,
)
def test_each_row_keeps_to_its_own_limits_in_any_chunk(explainer, rule, expected, monkeypatch):
    explanation = explainer.explain(ROWS, constraints=[rule])
    assert list(explanation.counterfactuals.itertuples(index=False)) == expected
    assert explanation.details["optimal"].all()
    monkeypatch.setattr(engine, "_MOST_CHUNK_ROWS", 1)
    assert_frame_equal(explainer.explain(ROWS, constraints=[rule]).details, explanation.details)


def test_a_total_is_repaired_and_not_just_filtered(explainer):
    chunk = changed(explainer, constraints=[c.MaxTotal({"a": 1, "b": -1}, 4)])._task(ROWS).bind()
    repaired, feasible = chunk.rules.repair(np.array([[8.0, 0]]), np.array([0]))
    assert (repaired.tolist(), feasible.all()) == ([[6, 2]], True)


def test_a_function_is_called_once_a_call(explainer, monkeypatch):
    calls = []

    def limit(rows):
        calls.append(rows.index.tolist())
        return rows["b"]

    monkeypatch.setattr(engine, "_MOST_CHUNK_ROWS", 1)
    explainer.explain(ROWS, constraints=[c.MaxStep("a", up=limit), c.MaxStep("b", down=limit)])
    assert calls == [["ann", "bo", "cy"]]


def test_an_answer_is_the_same_alone_in_workers_and_after_loading(tmp_path, monkeypatch):
    X = grid(a=range(9), b=range(9))
    rules = [
        c.MaxTotal({"a": 1, "b": -0.5}, lambda rows: rows["b"] / 2),
        c.When(lambda rows: rows["b"] > 6, c.MaxStep("a", up=2)),
        c.When(True, c.Range("a", high=7)),
    ]
    costs = {"a": Linear(up=lambda rows: 1 + rows["a"]), "b": lambda old, new: (new - old) ** 2}
    explainer = fit(X, MODEL, constraints=rules, costs=costs)
    rows = X[::7]
    expected = explainer.explain(rows)
    alone = [explainer.explain(rows[i : i + 1]).details["cost"].sum() for i in range(len(rows))]
    assert [cost for cost in alone if cost] == expected.details["cost"].tolist()

    explainer.save(path := tmp_path / "explainer")
    load = FCXCounterfactualExplainer.load
    loaded = load(path, MODEL, constraints=rules[:2], costs=costs)
    monkeypatch.setattr(engine, "_MOST_CHUNK_ROWS", 4)
    assert loaded.set_params(n_jobs=2).explain(rows).to_json() == expected.to_json()
    with pytest.raises(ValueError, match=r"those for \['a', 'b'\] hold functions"):
        load(path, MODEL, constraints=rules)
    with pytest.raises(ValueError, match=r"costs\['b'\] gives other results"):
        load(path, MODEL, constraints=rules, costs=costs | {"b": lambda old, new: abs(new - old)})
    other = c.MaxTotal({"a": 1, "b": -0.5}, lambda rows: rows["b"])
    with pytest.raises(ValueError, match=r"MaxTotal.* gives other results"):
        load(path, MODEL, constraints=[other, rules[1]], costs=costs)


def test_a_regressor_takes_an_interval_for_each_row():
    X = grid(a=range(101))
    model = LinearRegression().fit(X, 2 * X["a"])
    explainer = fit(X, model, target=(lambda rows: 1.1 * model.predict(rows) + 0.5, None))
    explanation = explainer.explain(grid(a=[10, 50]))
    assert explanation.counterfactuals["a"].tolist() == [12, 56]
    assert explanation.details["prediction_before"].tolist() == pytest.approx([20, 100])
    assert explanation.describe(position=1).startswith("Row 1: to reach prediction >= 110.5")
    falling = explainer.explain(grid(a=[10, 50]), target=(None, np.array([11, 61])))
    assert falling.counterfactuals["a"].tolist() == [5, 30]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: c.Range("a", high=pd.Series([5, 5, 5])), r"Range\('a'.* has another index than X"),
        (lambda: c.Range("a", high=np.ones(2)), "has 2 values, and X has 3 rows"),
        (lambda: c.MaxStep("a", up=own(1, None, 1)), "is missing for the row 'bo'"),
        (lambda: c.MaxStep("a", up=own(1, 1, -1)), "is below 0 for the row 'cy'"),
        (lambda: c.MaxTotal({"a": 1}, own(1, "x", 1)), "is no number for the row 'bo'"),
        (lambda: c.MaxTotal({"a": 1}, lambda rows: rows["z"]), "MaxTotal.* raised KeyError"),
        (lambda: c.When(own(0, 2, 1), c.Immutable("a")), "neither True nor False for the row 'bo'"),
        (lambda: c.When(True, c.OneHot("a", "b")), "When cannot hold OneHot"),
        (lambda: c.Custom(lambda old, new: new.index % 2 == 0), "data="),
    ],
)
def test_a_bad_value_names_the_rule_and_the_row(explainer, make, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        explainer.explain(ROWS, constraints=[make()])


def test_a_series_among_the_parameters_points_to_explain():
    with pytest.raises(ValueError, match=r"Pass it to explain\(X"):
        fit(ROWS, MODEL, constraints=[c.When(True, c.Range("a", high=own(5, 5, 5)))])
