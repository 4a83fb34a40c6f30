import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import LocalOutlierFactor
from sklearn.tree import DecisionTreeRegressor

from sklearn_fcx._core.density import Plausibility, learn_density
from sklearn_fcx._solvers.state import SearchState
from sklearn_fcx._tables.schema import learn_schema
from sklearn_fcx.constraints import (
    IncreaseImplies,
    MaxChanges,
    MaxStep,
    Mutable,
    NonDecreasing,
    Range,
)
from tests.helpers import answer, at_least, changed, fit, grid

SPACE = grid(a=range(7), b=range(5), c=["x", "y", "z"], d=["low", "mid", "top"])
RANK = {"low": 0, "mid": 1, "top": 2}


def lookup(accepted):
    """A model with no structure to exploit: it accepts the given points of SPACE."""
    table = pd.Series(accepted, pd.MultiIndex.from_frame(SPACE))
    return lambda X: table[pd.MultiIndex.from_frame(X)].to_numpy()


def objectives(row):
    """Of every point of SPACE, and infinite where a rule forbids it."""
    rise = SPACE["d"].map(RANK) - RANK[row["d"]]
    cost = (SPACE["a"] - row["a"]).abs() / 2 + (SPACE["b"] - row["b"]).abs()
    n_changes = (row != SPACE).sum(axis=1)
    allowed = (SPACE["a"] >= row["a"]) & ((rise <= 0) | (SPACE["b"] > row["b"])) & (n_changes <= 3)
    return (cost + (SPACE["c"] != row["c"]) + rise.abs() + 0.1 * n_changes).where(allowed, np.inf)


@pytest.mark.parametrize("budget", [40, "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_optimal_and_impossible_agree_with_brute_force(seed, budget):
    accepted = np.random.default_rng(seed).random(len(SPACE)) < 0.02
    rules = [NonDecreasing("a"), IncreaseImplies("d", "b"), MaxChanges(3)]
    params = {
        "ordinal_features": {"d": list(RANK)},
        "constraints": rules,
        "max_evaluations": budget,
    }
    rows = SPACE[~accepted][::4]
    explanation = fit(SPACE, lookup(accepted), **params).explain(rows)
    best = np.array([objectives(row)[accepted].min() for _, row in rows.iterrows()])
    details = explanation.details.droplevel("rank")
    found = details["cost"] + 0.1 * details["n_changes"]
    proved, impossible = details["optimal"], (explanation.status == "impossible").to_numpy()
    np.testing.assert_allclose(found[proved], best[details.index[proved]])
    assert np.isinf(best[impossible]).all()
    if budget == "auto":
        assert proved.all()
        assert (impossible == np.isinf(best)).all()
    else:
        assert "not_found" in set(explanation.status)


def test_optimal_puts_plausible_points_first():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": (a := rng.integers(0, 30, 600)), "b": a + rng.integers(-2, 3, 600)})
    model, row = at_least(lambda X: X["a"], 22), {"a": 10, "b": 10}
    explainer = fit(X, model, plausibility=0.95)
    cheapest = changed(explainer, plausibility=None).explain(row)
    assert cheapest.counterfactuals.iloc[0].tolist() == [22, 10]
    assert not cheapest.details["plausible"].item()

    best, density = explainer.explain(row), explainer._fit_result.state.density
    points = grid(a=range(22, 30), b=range(X["b"].min(), X["b"].max() + 1))
    inliers = points[density.factor(points.to_numpy(float)) <= density.limit(0.95)]
    costs = ((inliers - 10).abs() / explainer.preprocessor_.mad_).sum(axis=1)
    assert best.details[["plausible", "optimal"]].all(axis=None)
    assert best.details["cost"].item() == pytest.approx(costs.min())


def test_an_outlier_is_tried_with_one_small_further_move():
    """Only one narrow band of one idle column is plausible, and no training row shows it."""
    X = pd.DataFrame(np.random.default_rng(0).uniform(0, 100, (500, 12)).round(2)).add_prefix("x")
    explainer = fit(X, at_least(lambda X: X["x0"], 70), plausibility=0.95, max_epochs=0)
    row = dict.fromkeys(X, 50.0)
    wanted = 50 + 0.3 * explainer.preprocessor_.mad_["x7"]

    def excess(self, values, sources):
        return 1.0 * (np.abs(values[:, 7] - wanted) > 0.02)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Plausibility, "excess", excess)
        explanation = explainer.explain(row)
    assert explanation.details["plausible"].item()
    assert set(explanation.changes["feature"]) == {"x0", "x7"}


def test_with_no_plausible_answer_the_cheapest_is_flagged():
    params = {"feature_ranges": {"a": (0, 60)}, "plausibility": 0.95}
    explanation = fit(grid(a=range(30)), at_least(lambda X: X["a"], 55), **params).explain({"a": 9})
    assert explanation.counterfactuals["a"].item() == 55
    assert not explanation.details["plausible"].item()


def test_plausibility_uses_the_lof_of_scikit_learn():
    rows, new = np.split(np.random.default_rng(0).normal(size=(700, 4)), [600])
    density = learn_density(learn_schema(pd.DataFrame(rows)).features, rows)
    low, span = rows.min(0), np.ptp(rows, axis=0)
    reference = LocalOutlierFactor(20, novelty=True).fit((rows - low) / span)
    np.testing.assert_allclose(density.factors, -reference.negative_outlier_factor_, atol=1e-6)
    np.testing.assert_allclose(
        density.factor(new), -reference.score_samples((new - low) / span), atol=1e-6
    )


@pytest.fixture(scope="module", params=[0, 6, 8])
def wide(request):
    """Twenty continuous columns. The last pays best, and cannot go past 1."""
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (400, 20))).add_prefix("x")
    weights = np.r_[np.full(17, 0.1), 1, 2, 4]
    return X, weights, fit(X, at_least(lambda X: X @ weights, 5), random_state=request.param)


def test_the_search_nears_the_optimum_of_a_wide_linear_model(wide):
    X, weights, explainer = wide
    row = pd.Series(0.0, X.columns)
    mad, top = explainer.preprocessor_.mad_, X["x19"].max()
    optimum = top / mad["x19"] + (5 - 4 * top) / 2 / mad["x18"]
    explanation = explainer.explain(row)
    assert optimum <= explanation.details["cost"].item() < 1.005 * optimum
    assert explanation.changes["feature"].tolist() == ["x18", "x19"]
    assert not explanation.details["optimal"].item()
    assert explanation.counterfactuals.iloc[0] @ weights >= 5 - 1e-6


def test_an_answer_with_many_changes_builds_candidates_in_proportion_to_the_budget(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (400, 120)) + rng.normal(size=(400, 1))).add_prefix("x")
    explainer = fit(X, at_least(lambda X: X.mean(axis=1), 1), max_evaluations=500)
    sizes, offer = [], SearchState.offer

    def counted(state, candidates, *args, **kwargs):
        sizes.append(len(candidates))
        return offer(state, candidates, *args, **kwargs)

    monkeypatch.setattr(SearchState, "offer", counted)
    explanation = explainer.explain(X[X.mean(axis=1) < -1].head(1))
    assert explanation.details["n_changes"].item() > 50
    assert max(sizes) <= 2 * 500


@pytest.mark.parametrize("budget", [10, 37, 300])
@pytest.mark.parametrize("n_options", [1, 3])
def test_the_model_sees_no_more_rows_than_the_budget(loans, model, rejected, budget, n_options):
    class Counting:
        classes_, n_rows = model.classes_, 0

        def predict_proba(self, X):
            self.n_rows += len(X)
            return model.predict_proba(X)

        def predict(self, X):
            return self.classes_[self.predict_proba(X).argmax(1)]

    explainer = fit(loans[0], counting := Counting(), target="good", max_evaluations=budget)
    for i in range(4):
        counting.n_rows = 0
        explainer.explain(rejected.iloc[[i]], n_counterfactuals=n_options)
        assert budget / 10 < counting.n_rows <= budget


def test_a_constant_model_and_a_frozen_row_get_a_status(wide):
    X, _, explainer = wide
    constant = fit(X, lambda X: np.zeros(len(X))).explain(X[:3])
    assert constant.status.eq("not_found").all()
    assert constant.closest.equals(X[:3].rename_axis("position"))
    assert explainer.explain(X[:3] * 0, constraints=[Mutable()]).status.eq("impossible").all()


def test_accepted_rows_rescue_an_answer_that_no_slope_leads_to():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (500, 6))).add_prefix("x")
    explainer = fit(X, lambda X: (X[["x0", "x1", "x2", "x3"]] >= 60).all(axis=1))
    assert list(answer(explainer, dict.fromkeys(X, 10)).values()) == [60] * 4 + [10] * 2


def test_options_differ_in_features_and_hold_nothing_that_could_be_dropped(wide):
    X, weights, explainer = wide
    rows = X[(X @ weights).between(3, 4.5) & (X["x18"] < 0)].head(5)
    options = explainer.explain(rows, n_counterfactuals=3).counterfactuals
    assert (options.xs(0, level="rank").to_numpy() == explainer.transform(rows).to_numpy()).all()
    assert len(options) == 3 * len(rows) > 0
    for position, mine in options.groupby("position"):
        moves = mine.to_numpy() - rows.iloc[position].to_numpy()
        assert len({tuple(move != 0) for move in moves}) == 3
        without_each = (mine.to_numpy() @ weights)[:, None] - moves * weights
        assert (without_each[moves != 0] < 5).all()


def test_options_fall_back_on_other_levels_and_are_never_padded():
    X = grid(job=["clerk", "cook", "pilot"], n=range(3))
    explainer = fit(X, lambda X: X["job"] != "clerk")
    options = explainer.explain(X[:1], n_counterfactuals=5).counterfactuals
    assert sorted(options.to_numpy().tolist()) == [["cook", 0], ["pilot", 0]]


def test_without_refine_options_come_from_the_draws_alone(explainer, rejected, model):
    explanation = changed(explainer, refine=False).explain(rejected, n_counterfactuals=3)
    assert explanation.details.index.get_level_values("rank").max() > 0
    assert not explanation.details["optimal"].any()
    assert (model.predict(explanation.counterfactuals) == "good").all()


class CutsAt:
    """Its `predict` has a cut-off that no row shows while `hidden` is on."""

    classes_ = np.array([0, 1])

    def __init__(self, cutoff):
        self.cutoff, self.hidden = cutoff, True

    def predict_proba(self, X):
        return np.column_stack([1 - X["a"] / 21, X["a"] / 21])

    def predict(self, X):
        return (X["a"] / 21 > (0.5 if self.hidden else self.cutoff)).to_numpy(int)


@pytest.mark.parametrize(("cutoff", "expected"), [(0.3, 7), (0.8, 17)])
@pytest.mark.parametrize("high", [9, 20])
def test_a_proof_rests_on_predict_and_not_on_the_scores(cutoff, expected, high):
    explainer = fit(grid(a=range(21)), model := CutsAt(cutoff), constraints=[Range("a", high=high)])
    model.hidden = False
    explanation = explainer.explain({"a": 0})
    assert explanation.status.item() == ("found" if expected <= high else "impossible")
    assert explanation.counterfactuals["a"].tolist() == [expected] * (expected <= high)
    assert explanation.details["optimal"].all()


def test_a_cutoff_between_the_training_rows_is_noticed():
    model = CutsAt(0.3)
    model.hidden = False
    explainer = fit(grid(a=[0, 1, 2, 19, 20]), model, feature_ranges={"a": (0, 20)})
    assert answer(changed(explainer, max_evaluations=30), {"a": 0}) == {"a": 7}


def test_an_answer_that_the_model_rejects_at_the_last_step_is_withheld():
    def model(rows):
        return (rows["a"] > 4) & (len(rows) > 1)

    assert fit(grid(a=range(9)), model).explain({"a": 0}).status.item() == "not_found"


def test_a_model_that_is_not_deterministic_gets_a_warning_and_no_proofs():
    noise = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="not deterministic"):
        explainer = fit(grid(a=range(9)), lambda X: (X["a"] > 4) * 0.9 + noise.random(len(X)) / 10)
    assert not explainer.explain({"a": 0}).details["optimal"].item()
    assert explainer.explain({"a": 0}, constraints=[Mutable()]).status.item() == "not_found"


@pytest.mark.parametrize("solver", ["search", "direct"])
def test_many_small_steps_are_filled_greedily(solver):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (300, 150))).add_prefix("x")
    weights = rng.uniform(0.1, 1, 150)
    model = LogisticRegression().fit(X, X["x0"] > 0)
    model.coef_, model.intercept_ = weights[None] / 5, np.array([-1.5])
    rules = [MaxStep(name, 0.2, 0.2) for name in X]
    explainer = fit(X, model, constraints=rules, change_cost=0, solver=solver)
    mad = explainer.preprocessor_.mad_.to_numpy()
    order = np.argsort(-weights * mad)
    optimum = np.interp(7.5, np.cumsum(0.2 * weights[order]), np.cumsum(0.2 / mad[order]))
    assert explainer.explain(X[:1] * 0).details["cost"].item() == pytest.approx(optimum, rel=0.01)


def test_a_narrow_interval_costs_no_more_than_an_open_one():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 5))).add_prefix("x")
    explainer = fit(X, lambda X: X @ [50, 30, 20, 10, 5], target=(60, None))
    rows = X[X @ [50, 30, 20, 10, 5] < 0][:10]
    narrow, wide = (explainer.explain(rows, target=(60, top)).details["cost"] for top in (61, None))
    np.testing.assert_allclose(narrow, wide, rtol=0.02)


def test_the_one_winning_level_of_thousands_is_tried():
    X = pd.DataFrame(
        {"shop": np.resize(np.arange(1800), 4000).astype(str), "a": np.arange(4000) % 7}
    )
    params = {
        "causal_graph": None,
        "max_epochs": 1,
        "lof_weight": 0,
        "categorical_features": ["shop"],
    }
    explainer = fit(X, lambda X: (X["shop"] == "1234") & (X["a"] == 6), **params)
    assert answer(explainer, {"shop": "5", "a": 6}) == {"shop": "1234", "a": 6}


def test_the_direct_solver_leaves_a_peak_that_is_too_low():
    """Every small change to the row of zeros loses, and only the far corner wins."""
    X = grid(**dict.fromkeys("abcdefg", range(4)))
    total = X.sum(axis=1)
    model = DecisionTreeRegressor().fit(X, np.maximum((10 - total) / 20, (total - 10) / 11))
    seen = X[total < 14].sample(1000, random_state=0)
    explainer = fit(seen, model, target=(0.99, None), solver="direct", n_examples=0)
    assert explainer.transform(X[:1]).iloc[0].tolist() == [3] * 7


def test_threads_change_no_answer(monkeypatch):
    X = pd.DataFrame(np.random.default_rng(0).integers(20, size=(400, 4)), columns=list("abcd"))
    model = DecisionTreeRegressor(random_state=0).fit(X, X.sum(axis=1))
    explainer = fit(X, model, target=(50, None), solver="direct", n_examples=60)
    answers = []
    for n_threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda n=n_threads: n)
        answers.append(explainer.transform(X))
    assert (answers[0] != X).any(axis=1).sum() > 200
    pd.testing.assert_frame_equal(*answers)


def test_a_number_that_helps_only_near_the_target_is_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 101, (500, 30))).add_prefix("x")
    X.iloc[0] = 0

    def score(X):
        return X["x0"] + 4 * X["x17"] * (X["x0"] >= 60)

    row = X.iloc[0].to_dict()
    explainer = fit(X, at_least(score, 80), max_epochs=0, change_cost=0)
    found = answer(explainer, row)
    assert found["x17"] > 0
    assert found["x0"] < 65
