"""The branch and bound, where brute force cannot follow it."""

import signal
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx import constraints as c
from sklearn_fcx._solvers.boxes import step
from tests.helpers import changed, fit, grid


def test_a_total_with_no_slack_is_kept_by_trading_one_part_for_another():
    rng = np.random.default_rng(0)
    X = pd.DataFrame((rng.dirichlet([6] * 7, 500) * 1000).round(1), columns=list("abcdefg"))
    y = X["a"] / 4 - X["b"] / 6 + np.sqrt(X["c"] * X["d"]) / 5
    model = GradientBoostingRegressor(n_estimators=40, random_state=0).fit(X, y)
    rules = [c.MaxTotal(dict.fromkeys(X, sign), 0) for sign in (1, -1)]
    explainer = fit(X, model, target=(y.quantile(0.7), None), constraints=rules, max_epochs=0)
    rows = X[model.predict(X) < y.median()][:12]
    direct = explainer.explain(rows)
    asked = changed(explainer, solver="search").explain(rows).details
    assert direct.status.eq("found").all()
    np.testing.assert_allclose(direct.counterfactuals.sum(axis=1), rows.sum(axis=1))
    assert (direct.details["cost"][asked.index] <= 1.02 * asked["cost"]).all()


def test_a_linear_model_is_proved_on_amounts_near_a_billion():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(10**8, 3 * 10**9, (300, 3)), columns=list("abc"))
    model = make_pipeline(StandardScaler(), LogisticRegression())
    model.fit(X, 3 * X["a"] + X["b"] > 8e9)
    explainer = fit(X, model, solver="exact", max_epochs=0)
    rows = X[~model.predict(X)][:8]
    exact = explainer.explain(rows).details
    asked = changed(explainer, solver="search").explain(rows).details
    assert exact["optimal"].all()
    assert (exact["lower_bound"] <= asked["cost"] + 0.1 * asked["n_changes"] + 1e-8).all()


def test_a_category_with_more_levels_than_a_word_has_bits():
    X = grid(job=[f"j{i:03}" for i in range(150)] * 3)
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, X["job"] == "j140")
    explanation = fit(X, model, max_epochs=0).explain(X[:1])
    assert explanation.counterfactuals["job"].item() == "j140"
    assert explanation.details["optimal"].item()


@pytest.fixture(scope="module")
def hard():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 30))).add_prefix("x")
    model = RandomForestClassifier(60, random_state=0).fit(X, X.sum(axis=1) > 0)
    return X.loc[[X.sum(axis=1).idxmin()]], fit(X, model, threshold=0.75, max_epochs=0)


def test_a_model_too_large_for_the_memory_gets_an_unproved_answer(hard, monkeypatch):
    row, explainer = hard
    monkeypatch.setattr(step, "_MOST_LEAVES", 500)
    answer = explainer.explain(row).details.iloc[0]
    assert not answer["optimal"]
    assert 0 <= answer["lower_bound"] < answer["cost"]


def test_ctrl_c_stops_a_proof_that_would_never_end(hard, monkeypatch, request):
    row, explainer = hard
    solve_lines = step.solve_lines

    def interrupted(states, *arguments):
        if states["work_left"][0] == step.EXACT_WORK and len(arguments[-1]):
            states["work_left"] = np.inf
            threading.Timer(
                0.2, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]
            ).start()
        return solve_lines(states, *arguments)

    # optbinning's solver, if it ran in this process, has removed Python's handler.
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(step, "solve_lines", interrupted)
    with pytest.raises(KeyboardInterrupt):
        changed(explainer, solver="exact").explain(row)
