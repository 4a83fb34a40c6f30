"""`robustness` and `min_survival`, on drawn problems small enough to try every point."""

import math
from functools import partial
from unittest import mock

import numpy as np
import pytest
from catboost import CatBoostClassifier
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.base import clone

from sklearn_fcx import constraints as c
from sklearn_fcx._explaining.problems import SOLVERS
from sklearn_fcx._solvers.boxes import future_space
from sklearn_fcx._solvers.boxes.step import branch
from sklearn_fcx.costs import Linear
from tests.helpers import changed, fit, grid
from tests.reference import TIERS, drawn
from tests.solvers.test_proofs import READ, RULES, SPACE, objectives, read_model

N_REFITS = 10


def refits_of(model, seed):
    """They learn from the model's own verdicts on a few rows, so they differ a good deal."""
    y = model.predict(SPACE)
    samples = [np.random.default_rng([seed, k]).integers(len(y), size=90) for k in range(N_REFITS)]
    one_of_each = np.unique(y, return_index=True)[1][:3]
    samples = [np.r_[sample, one_of_each, 0:6] for sample in samples]
    return [clone(model).fit(SPACE.iloc[sample], y[sample]) for sample in samples]


def accepts(model, params):
    if isinstance(params["target"], tuple):
        return np.clip(model.predict(SPACE), *params["target"]) == model.predict(SPACE)
    if "threshold" in params:
        return model.predict_proba(SPACE)[:, 1] >= params["threshold"]
    return model.predict(SPACE) == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@drawn(20)
@given(
    rules=st.lists(RULES.filter(lambda rule: not isinstance(rule, c.Custom)), max_size=2),
    slope=st.sampled_from([0, 1]),
    seed=st.integers(0, 999),
    kind=st.sampled_from(list(READ)),
    n_classes=st.sampled_from([2, 3]),
    threshold=st.sampled_from([None, 0.6]),
    shares=st.sampled_from([(0.9, None), (0.75, 0.3), (None, 0.8), (0.5, 0.8)]),
    solver=st.sampled_from(["boxes", "boxes", "auto", "search"]),
)
def test_a_count_agrees_with_brute_force(
    rules, slope, seed, kind, n_classes, threshold, shares, solver
):
    assume(not (kind == "linear" and threshold and n_classes > 2))  # that goal is only approximated
    model, goal = read_model(kind, n_classes, seed)
    params, accepted = goal(threshold)
    refits = refits_of(model, seed)
    votes = np.sum([accepts(refit, params) for refit in refits], axis=0)
    wished, floor = (math.ceil(round((share or 0) * N_REFITS, 9)) for share in shares)
    slope *= c.Immutable("n0") not in rules
    params |= {"ordinal_features": {"tier": list(TIERS)}, "max_epochs": 0, "retrained": refits}
    params["constraints"] = rules + [c.Follows("n0", {"tier": slope})] * slope
    explainer = fit(SPACE, model, robustness=shares[0], **params)
    rows = SPACE[~accepted].sample(6, random_state=seed, replace=True)
    steps = [partial(branch, work=10**7)] if solver == "boxes" else SOLVERS["direct"]
    with mock.patch.dict(SOLVERS, direct=steps):
        explainer = changed(explainer, solver="search" if solver == "search" else "auto")
        explanation = explainer.explain(rows, min_survival=shares[1])

    details = explanation.details.droplevel("rank")
    for position in range(len(rows)):
        objective = objectives(rows[position : position + 1], rules, {}, slope)
        works = accepted & np.isfinite(objective)
        needed = min(votes[works].max(initial=-1), max(wished, floor))
        if needed < floor:
            assert explanation.status.iloc[position] == (
                "not_found" if works.any() else "impossible"
            )
            continue
        line = details.loc[position]
        best = objective[works & (votes >= needed)].min()
        assert line["cost"] + 0.1 * line["n_changes"] == pytest.approx(best)
        assert round(line["survival"] * N_REFITS) >= needed
        assert line["optimal"] == (needed == max(wished, floor))


@pytest.mark.parametrize("seed", range(3))
def test_a_count_is_right_for_trees_with_branches_that_no_row_reaches(seed):
    """CatBoost asks the same on both sides of a fork, such as x > 30 where x is at most 20."""
    X = grid(x=range(60), group=range(3))
    rng = np.random.default_rng(seed)
    settings = {"iterations": 12, "depth": 3, "verbose": 0, "allow_writing_files": False}
    merit = np.sin(X["x"] / 5 + X["group"])
    model, *refits = (
        CatBoostClassifier(**settings).fit(X, 1 * (merit + rng.normal(size=len(X)) > 0))
        for _ in range(6)
    )
    accepted = model.predict(X) == 1
    works = accepted & (sum(refit.predict(X) for refit in refits) >= 4)
    params = {"constraints": [c.Mutable("x")], "costs": {"x": Linear(per=1)}, "retrained": refits}
    explainer = fit(X, model, max_epochs=0, **params)
    rows = X[~accepted]
    with mock.patch.dict(SOLVERS, direct=[partial(branch, work=10**7)]):
        details = explainer.explain(rows, min_survival=0.8).details

    nearest = [(X["x"][works & (X["group"] == g)] - x).abs().min() for x, g in rows.to_numpy()]
    assert details["cost"].tolist() == nearest
    assert details["optimal"].all()


def test_a_search_that_runs_out_of_memory_still_meets_the_count(monkeypatch):
    model, _ = read_model("boosting", 2, 0)
    params = {"retrained": refits_of(model, 0), "max_epochs": 0, "robustness": 0.7}
    explainer = fit(SPACE, model, **params)
    rows = SPACE[model.predict(SPACE) == 0].head(20)
    whole = explainer.explain(rows).details
    monkeypatch.setattr(future_space, "_LARGEST_POOL", 10)
    cramped = explainer.explain(rows).details
    assert cramped.index.equals(whole.index)
    assert (cramped["survival"] >= 0.7).all()
    assert (cramped["cost"] >= whole["cost"] - 0.1).all()
