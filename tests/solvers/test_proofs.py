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
from tests.helpers import fit, grid
from tests.reference import TIERS, drawn, moved, obeys, read

SPACE = grid(n0=range(6), n1=np.arange(5) / 10, tier=list(TIERS), kind=["x", "y"])
ORDERED = ["n0", "n1", "tier"]
MADS = {"n0": 1.5, "n1": 0.1}
RULES = st.one_of(
    st.builds(c.Immutable, st.sampled_from(list(SPACE))),
    st.builds(c.NonDecreasing, st.sampled_from(ORDERED)),
    st.builds(c.MaxStep, st.sampled_from(["n0", "tier"]), st.integers(0, 2), st.integers(0, 2)),
    st.builds(c.Range, st.just("n1"), st.just(0.1), st.sampled_from([0.2, 0.3])),
    st.just(c.Step("n0", 2)),
    st.permutations(ORDERED).map(lambda names: c.IncreaseImplies(*names[:2])),
    st.builds(c.MaxChanges, st.integers(1, 2)),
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


def objectives(row, rules):
    """Of every point of SPACE, and infinite where a rule forbids it."""
    before = row.iloc[[0] * len(SPACE)]
    cost = moved(before, SPACE, "kind") + np.abs(read(SPACE, "tier") - read(before, "tier"))
    for name, mad in MADS.items():
        cost += np.abs(read(SPACE, name) - read(before, name)) / mad
    n_changes = sum(moved(before, SPACE, name).astype(int) for name in SPACE)
    allowed = np.all([n_changes > 0, *(obeys(r, SPACE, before, SPACE) for r in rules)], axis=0)
    return np.where(allowed, cost + 0.1 * n_changes, np.inf)


def saved_and_loaded(explainer, model):
    with tempfile.TemporaryDirectory() as folder:
        explainer.save(path := Path(folder, "explainer"))
        return FCXCounterfactualExplainer.load(path, model)


DTYPES = st.fixed_dictionaries(
    {
        "n0": st.sampled_from(["int8", "int64", "Int16", "float32", "float64"]),
        "n1": st.sampled_from(["float32", "float64", "Float32"]),
        "kind": st.sampled_from([object, "category", "string"]),
    }
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@drawn(40)
@given(
    rules=st.lists(RULES, max_size=3),
    seed=st.integers(0, 999),
    trained=DTYPES,
    asked=DTYPES,
    cutoff=st.sampled_from([0.3, 0.5, 0.7]),
    cuts_late=st.booleans(),
    reloaded=st.booleans(),
    budget=st.sampled_from([60, "auto"]),
)
def test_proofs_agree_with_brute_force(
    rules, seed, trained, asked, cutoff, cuts_late, reloaded, budget
):
    model = Classifier(seed)
    model.cutoff = 0.5 if cuts_late else cutoff
    params = {"ordinal_features": {"tier": list(TIERS)}, "max_evaluations": budget}
    explainer = fit(SPACE.astype(trained), model, constraints=rules, **params)
    explainer = saved_and_loaded(explainer, model) if reloaded else explainer
    model.cutoff = cutoff
    rows = SPACE.sample(10, random_state=seed)
    explanation = explainer.explain(rows.astype(asked))

    accepted = model.predict(SPACE.copy()) == 1
    best = [objectives(rows[i : i + 1], rules)[accepted].min(initial=np.inf) for i in range(10)]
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
