"""Every `optimal` and `impossible`, on drawn problems small enough to try every point."""

import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx import constraints as c
from sklearn_fcx._explaining.problems import SOLVERS
from sklearn_fcx._solvers.boxes.step import branch
from sklearn_fcx.costs import Linear, Percentile, Transitions
from tests.helpers import fit, grid
from tests.reference import TIERS, drawn, moved, obeys, per_row, read

SPACE = grid(n0=range(6), n1=np.arange(5) / 10, tier=list(TIERS), kind=["x", "y"])
ORDERED = ["n0", "n1", "tier"]
MADS = {"n0": 1.5, "n1": 0.1, "tier": 1}
LIMITS = st.sampled_from([0, 2, lambda rows: read(rows, "n0") / 2])
RULES = st.one_of(
    st.builds(c.Immutable, st.sampled_from(list(SPACE))),
    st.builds(c.NonDecreasing, st.sampled_from(ORDERED)),
    st.builds(c.MaxStep, st.sampled_from(["n0", "tier"]), st.integers(0, 2), st.integers(0, 2)),
    st.builds(c.Range, st.just("n1"), st.just(0.1), st.sampled_from([0.2, 0.3])),
    st.just(c.Step("n0", 2)),
    st.permutations(ORDERED).map(lambda names: c.IncreaseImplies(*names[:2])),
    st.builds(c.MaxChanges, st.integers(1, 2)),
    st.builds(c.MaxTotal, st.just({"n0": 1, "n1": -10, "tier": 1}), LIMITS),
    st.builds(c.MaxStep, st.just("n0"), LIMITS, LIMITS),
    st.sets(st.sampled_from(list(SPACE)), min_size=2).map(c.Mutable),
    st.builds(c.MaxTotal, st.just({"n0": -1, "n1": 10}), st.sampled_from([0, -1])),
    st.just(c.LessEqual("n0", "tier")),
    st.just(c.Allowed("kind", ["y"])),
    st.just(c.Custom(lambda before, after: read(after, "n0") != 3)),
)


CONDITIONS = st.just(lambda rows: rows["kind"].isin(["x"]))
COSTS = st.fixed_dictionaries(
    {},
    optional={
        "n0": st.sampled_from([Linear(0.5, np.inf, per=1), lambda old, new: (new - old) ** 2 / 4]),
        "n1": st.builds(Linear, LIMITS, st.just(3)) | st.just(Percentile()),
        "kind": st.just(Transitions({("x", "y"): 0.2}, default=2)),
    },
)


class Classifier:
    """It scribbles on its input, and its `predict` may start to cut elsewhere after `fit`."""

    classes_ = np.array([0, 1])

    def __init__(self, seed):
        self.merit = np.random.default_rng(seed).normal(-2, 1.2, (6, 5, 3, 2))
        self.cutoff = 0.5

    def predict_proba(self, X):
        cell = [read(X, "n0"), np.rint(10 * read(X, "n1")), read(X, "tier"), X["kind"] == "y"]
        chance = expit(self.merit[tuple(np.array(cell, int))])
        X.iloc[:, 0] = 0
        return np.column_stack([1 - chance, chance])

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > self.cutoff).astype(int)


def cell_costs(name, cost, before, own):
    """`own` is the value that the person's own action leads to."""
    old = read(before, name) if name != "kind" else before[name].to_numpy()
    if name == "kind":
        return (own != old) * (1 if cost is None else np.where(old == "x", 0.2, 2))
    move = np.round(own - old, 9)
    if isinstance(cost, Percentile):
        return 4 * np.abs(move) * 10 * len(SPACE) / 5 / (len(SPACE) - 1)
    if callable(cost):
        return cost(old, own)
    cost = cost or Linear()
    rate = np.where(move > 0, per_row(cost.up, before), cost.down) / (cost.per or MADS[name])
    return np.where(move == 0, 0, rate) * np.abs(move)


def objectives(row, rules, costs, slope):
    """Of every point of SPACE, and infinite where a rule forbids it. n0 follows tier by `slope`."""
    before = row.iloc[[0] * len(SPACE)]
    own = SPACE.assign(n0=SPACE["n0"] - slope * (read(SPACE, "tier") - read(before, "tier")))
    cells = {name: own[name].to_numpy() if name == "kind" else read(own, name) for name in own}
    cost = sum(cell_costs(name, costs.get(name), before, cells[name]) for name in own)
    n_changes = sum(moved(before, own, name).astype(int) for name in SPACE)
    verdicts = [obeys(rule, SPACE, before, SPACE, own) for rule in rules]
    allowed = np.all([n_changes > 0, own["n0"].between(0, 5), *verdicts], axis=0)
    return np.where(allowed, cost + 0.1 * n_changes, np.inf)


def saved_and_loaded(explainer, model):
    with tempfile.TemporaryDirectory() as folder:
        explainer.save(path := Path(folder, "explainer"))
        return FCXCounterfactualExplainer.load(
            path, model, constraints=explainer.constraints, costs=explainer.costs
        )


DTYPES = st.fixed_dictionaries(
    {
        "n0": st.sampled_from(["int8", "int64", "Int16", "float32", "float64"]),
        "n1": st.sampled_from(["float32", "float64", "Float32"]),
        "kind": st.sampled_from([object, "category", "string"]),
    }
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@drawn(80)
@given(
    rules=st.lists(RULES | st.builds(c.When, CONDITIONS, RULES), max_size=3),
    costs=COSTS,
    slope=st.sampled_from([0, 0, 1, -2]),
    seed=st.integers(0, 999),
    trained=DTYPES,
    asked=DTYPES,
    cutoff=st.sampled_from([0.3, 0.5, 0.7]),
    cuts_late=st.booleans(),
    reloaded=st.booleans(),
    budget=st.sampled_from([60, "auto"]),
)
def test_proofs_agree_with_brute_force(
    rules, costs, slope, seed, trained, asked, cutoff, cuts_late, reloaded, budget
):
    model = Classifier(seed)
    model.cutoff = 0.5 if cuts_late else cutoff
    params = {"ordinal_features": {"tier": list(TIERS)}, "max_evaluations": budget}
    slope *= c.Immutable("n0") not in rules
    follows = [c.Follows("n0", {"tier": slope})] if slope else []
    explainer = fit(
        SPACE.astype(trained), model, constraints=rules + follows, costs=costs, **params
    )
    explainer = saved_and_loaded(explainer, model) if reloaded else explainer
    model.cutoff = cutoff
    rows = SPACE.sample(10, random_state=seed)
    explanation = explainer.explain(rows.astype(asked))

    accepted = model.predict(SPACE.copy()) == 1
    best = [
        objectives(rows[i : i + 1], rules, costs, slope)[accepted].min(initial=np.inf)
        for i in range(10)
    ]
    best = np.array(best)
    details = explanation.details.droplevel("rank")
    found = details["cost"] + 0.1 * details["n_changes"]
    assert explanation.counterfactuals.dtypes.astype(str).equals(
        rows.astype(asked).dtypes.astype(str)
    )
    assert model.predict(explanation.counterfactuals.copy()).all()
    assert (explanation.status.eq("already_target") == model.predict(rows.copy())).all()
    assert (found >= best[details.index] - 1e-5).all()
    assert np.allclose(found[details["optimal"]], best[details.index[details["optimal"]]])
    assert np.isinf(best[explanation.status == "impossible"]).all()
    if budget == "auto":
        assert details["optimal"].all()
        assert "not_found" not in set(explanation.status)


def encoded(estimator):
    encode = make_column_transformer((OneHotEncoder(), ["tier", "kind"]), remainder="passthrough")
    return make_pipeline(encode, estimator)


READ = {
    "boosting": lambda: GradientBoostingClassifier(
        n_estimators=12, learning_rate=0.5, random_state=0
    ),
    "forest": lambda: RandomForestClassifier(6, random_state=0),
    "linear": lambda: LogisticRegression(C=50, max_iter=999),
    "regressor": lambda: GradientBoostingRegressor(
        n_estimators=12, learning_rate=0.5, random_state=0
    ),
}


def read_model(kind, n_classes, seed):
    """A fitted model, and for a threshold or None: a target and which points of SPACE reach it."""
    rng = np.random.default_rng(seed)
    inputs = np.column_stack([read(SPACE, name) / MADS[name] for name in ORDERED])
    merit = inputs @ rng.normal(size=3) + (SPACE["kind"] == "x") + rng.normal(0, 1, len(SPACE))
    y = np.digitize(merit, np.quantile(merit, [0.75] if n_classes == 2 else [0.3, 0.75]))
    model = encoded(READ[kind]()).fit(SPACE, merit if kind == "regressor" else y)

    def goal(threshold):
        if kind == "regressor":
            low, high = np.quantile(model.predict(SPACE), [0.7, 0.85], method="nearest")
            return {"target": (low, high)}, np.clip(
                model.predict(SPACE), low, high
            ) == model.predict(SPACE)
        if threshold is None:
            return {"target": 1}, model.predict(SPACE) == 1
        return {"target": 1, "threshold": threshold}, model.predict_proba(SPACE)[:, 1] >= threshold

    return model, goal


def assert_no_false_claim(explanation, best, change_cost=0.1):
    details = (
        explanation.details.xs(0, level="rank")
        if len(explanation.details)
        else explanation.details.droplevel("rank")
    )
    found = details["cost"] + change_cost * details["n_changes"]
    lowest = best[details.index]
    assert (found >= lowest - 1e-6).all()
    assert np.allclose(found[details["optimal"]], lowest[details["optimal"]], 1e-6, 1e-6)
    assert not (details["lower_bound"] > lowest + 1e-6).any()
    assert np.isinf(best[explanation.status == "impossible"]).all()
    return details


@pytest.mark.filterwarnings("ignore::UserWarning")
@drawn(150)
@given(
    rules=st.lists(RULES | st.builds(c.When, CONDITIONS, RULES), max_size=3),
    costs=COSTS,
    slope=st.sampled_from([0, 0, 1, -2]),
    seed=st.integers(0, 999),
    kind=st.sampled_from(list(READ)),
    n_classes=st.sampled_from([2, 3]),
    threshold=st.sampled_from([None, None, 0.3, 0.7]),
    work=st.sampled_from([200, 2000, 60_000, 60_000]),
)
def test_the_branch_and_bound_alone_agrees_with_brute_force(
    rules, costs, slope, seed, kind, n_classes, threshold, work
):
    model, goal = read_model(kind, n_classes, seed)
    params, accepted = goal(threshold)
    slope *= c.Immutable("n0") not in rules
    follows = [c.Follows("n0", {"tier": slope})] if slope else []
    params |= {"ordinal_features": {"tier": list(TIERS)}, "max_epochs": 0}
    explainer = fit(SPACE, model, constraints=rules + follows, costs=costs, **params)
    rows = SPACE[~accepted].sample(8, random_state=seed, replace=True)
    best = [objectives(rows[i : i + 1], rules, costs, slope)[accepted] for i in range(8)]
    best = np.array([each.min(initial=np.inf) for each in best])
    with mock.patch.dict(SOLVERS, direct=[partial(branch, work=work)]):
        explanation = explainer.explain(rows)
    details = assert_no_false_claim(explanation, best)

    # Some rules are left out of the search, and a softmax's threshold is only approximated.
    unread = ("Custom", "When(<lambda>, Step", "When(<lambda>, MaxChanges")
    is_stated = not any(name in repr(rules) for name in unread) and not (
        threshold and n_classes > 2
    )
    if is_stated and work > 2000:
        assert details["optimal"].all()
        assert "not_found" not in set(explanation.status)
    whole = explainer.explain(rows)
    assert_no_false_claim(whole, best)
    assert whole.status.eq("found").tolist() == np.isfinite(best).tolist()


@drawn(25)
@given(seed=st.integers(0, 999), kind=st.sampled_from(list(READ)))
def test_each_further_option_is_the_cheapest_that_leaves_something_alone(seed, kind):
    model, goal = read_model(kind, 2, seed)
    params, accepted = goal(None)
    explainer = fit(SPACE, model, ordinal_features={"tier": list(TIERS)}, max_epochs=0, **params)
    row = SPACE[~accepted].sample(1, random_state=seed)
    explanation = explainer.explain(row, n_counterfactuals=2)
    first = explanation.changes.query("rank == 0")["feature"]
    before = row.iloc[[0] * len(SPACE)]
    spares = np.any([~moved(before, SPACE, name) for name in first], axis=0)
    best = objectives(row, [], {}, 0)[accepted & spares].min(initial=np.inf)
    if best < np.inf:
        second = explanation.details.loc[0, 1]
        assert second["cost"] + 0.1 * second["n_changes"] == pytest.approx(best)


def library_model(name):
    if name in ("linear", "histogram"):
        linear = make_pipeline(SimpleImputer(), StandardScaler(), LinearRegression())
        return linear if name == "linear" else HistGradientBoostingRegressor(max_iter=9)
    library = pytest.importorskip(name)
    if name == "catboost":
        return library.CatBoostRegressor(9, depth=3, verbose=0, allow_writing_files=False)
    if name == "lightgbm":
        return library.LGBMRegressor(n_estimators=9, verbose=-1, n_jobs=1)
    return library.XGBRegressor(n_estimators=9, n_jobs=1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@drawn(40)
@given(
    library=st.sampled_from(["linear", "histogram", "lightgbm", "xgboost", "catboost"]),
    scale=st.sampled_from([1e-6, 1, 1e9, 1e12]),
    level=st.sampled_from([0, 1e6]),
    missing=st.sampled_from([np.nan, None, pd.NA]),
    quantile=st.sampled_from([0.7, 1]),
    solver=st.sampled_from(["search", "direct", "exact"]),
    fill=st.booleans(),
)
def test_no_claim_is_refuted_at_any_scale(library, scale, level, missing, quantile, solver, fill):
    values = np.round(np.arange(14) * scale, 6)
    space = grid(a=values, b=values, job=["x", "y"])
    gaps = space[::9].assign(a=np.nan)
    X = pd.concat([space, gaps, space[::7].assign(job=None)], ignore_index=True)
    X["job"] = pd.Series(X["job"].to_numpy(object, na_value=missing), dtype=object)
    merit = np.sin(X["a"].fillna(0) / scale) + X["b"] / scale / 4 + X["job"].isna()
    encode = make_column_transformer((FCXPreprocessor(), ["job"]), remainder="passthrough")
    model = make_pipeline(encode, library_model(library)).fit(X, level + merit)
    low = float(np.quantile(model.predict(space), quantile, method="nearest"))
    total = [] if fill else [c.MaxTotal({"a": 1, "b": 1}, values[9])]
    rules = [c.Step("a", values[1]), c.Step("b", values[1]), c.Immutable("job"), *total]
    params = {"target": (low, None), "solver": solver, "fill_missing": fill, "max_epochs": 0}
    explainer = fit(X, model, constraints=rules, **params)

    rows = X[model.predict(X) < low][::17]
    best = []
    for i in range(len(rows)):
        before = rows.iloc[[i] * (len(space) // 2)]
        after = before.assign(a=space["a"][::2].to_numpy(), b=space["b"][::2].to_numpy())
        tried = pd.concat([after, after.assign(a=before["a"].to_numpy())])
        verdict = explainer.check(pd.concat([before] * 2), tried).query("valid and feasible")
        best.append((verdict["cost"] + 0.1 * verdict["n_changes"]).to_numpy().min(initial=np.inf))
    assert_no_false_claim(explainer.explain(rows), np.array(best))
