"""Every `optimal` and `impossible`, on drawn problems small enough to try every point."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx import constraints as c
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
    allowed = np.all([n_changes > 0, *verdicts], axis=0)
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
