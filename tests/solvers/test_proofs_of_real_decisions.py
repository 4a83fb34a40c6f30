"""Proofs under a cut-off that moves, a second model and a `Meanwhile`, against every plan."""

import itertools
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer

from sklearn_fcx import constraints as c
from sklearn_fcx._explaining.problems import SOLVERS
from sklearn_fcx._solvers.boxes.step import branch
from sklearn_fcx.costs import Linear
from tests.helpers import encoded, fit
from tests.reference import drawn
from tests.solvers.test_proofs import assert_no_false_claim

BOOSTING = HistGradientBoostingClassifier(max_iter=15, learning_rate=0.4)
LINEAR = make_pipeline(SimpleImputer(), LogisticRegression(max_iter=999))
MODELS = {
    "boosting": BOOSTING,
    "forest": RandomForestClassifier(5, min_samples_leaf=4, random_state=0),
    "linear": LINEAR,
    "bins": make_pipeline(SimpleImputer(), KBinsDiscretizer(3, strategy="uniform"), LINEAR[-1]),
    "calibrated": CalibratedClassifierCV(BOOSTING, cv=2, ensemble=False),
}
CUTOFFS = {
    0.6: lambda after, before: 0.6,
    "0.8 if a > 25 else 0.55": lambda after, before: np.where(after["a"] > 25, 0.8, 0.55),
    "0.1 + b / 50": lambda after, before: 0.1 + after["b"] / 50,
    "0.7 if kind == 'x' else 0.3 + before.a / 100": lambda after, before: np.where(
        after["kind"] == "x", 0.7, 0.3 + before["a"].item() / 100
    ),
}
MEANWHILE = {
    "d + 2": lambda after, amounts: after["d"] + 2,
    "20 if first >= 3 else d - 1": lambda after, amounts: (after["d"] - 1).mask(
        amounts[0] >= 3, 20
    ),
}
AMOUNTS = [[1, 2, 3, 4, 5], [1, 3, 6], [1]]


def table(seed, n_classes):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(20, 31, (300, 4)).astype(float), columns=list("abde"))
    kind = rng.choice(list("xyz"), len(X))
    merits = ((X - 25) / 3).assign(kind=kind == "x").to_numpy(float) @ rng.normal(size=(5, 2))
    merits += rng.normal(0, 0.7, merits.shape)
    X["d"] = X["d"].mask(rng.random(len(X)) < 0.1)
    y = (merits > np.quantile(merits, [0.6, 0.35], axis=0).diagonal()).astype(int)
    y[:, 0] += 2 * ((n_classes == 3) & (y[:, 0] == 0) & (X["e"] > 26).to_numpy())
    return X.assign(kind=kind), y[:, 0], y[:, 1]


def every_plan(row, slope, meanwhile, is_mutable):
    """The row after each plan, the amounts, and the plan's objective."""
    own = range(20, 31) if is_mutable else row["e"]
    e, *amounts = np.array(list(itertools.product(own, *([0, *each] for each in AMOUNTS)))).T
    after = row.iloc[[0] * len(e)].reset_index(drop=True).assign(e=e.astype(float))
    after["a"] += slope * amounts[0]
    after["b"] = np.where(amounts[1], 22.0 + amounts[1], after["b"])
    after["kind"] = after["kind"].mask(amounts[2] > 0, "x")
    if meanwhile:
        after["d"] = MEANWHILE[meanwhile](after, amounts)
    move = np.abs(e - row["e"].item())
    objective = move / 2 + amounts[0] / 3 + amounts[1] / 4 + amounts[2] / 0.9
    return after, amounts, objective + 0.1 * np.count_nonzero([move, *amounts], axis=0)


def rules_of(slope, meanwhile, is_mutable):
    rules = [
        c.Action("first", shifts={"a": slope}, amounts=AMOUNTS[0], cost="amount / 3"),
        c.Action("second", sets={"b": "22 + amount"}, amounts=AMOUNTS[1], cost="amount / 4"),
        c.Action("third", sets={"kind": "x"}, cost="1 / 0.9"),
        c.Custom("first + second <= 8"),
    ]
    return (
        rules + [c.Mutable("e")] * is_mutable + ([c.Meanwhile("d", meanwhile)] if meanwhile else [])
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@drawn(30)
@given(
    kinds=st.tuples(st.sampled_from(list(MODELS)), st.sampled_from([None, *MODELS])),
    cutoffs=st.tuples(*[st.sampled_from(list(CUTOFFS))] * 2),
    meanwhile=st.sampled_from([None, *MEANWHILE]),
    slope=st.sampled_from([-1, 1]),
    is_mutable=st.booleans(),
    n_classes=st.sampled_from([2, 2, 3]),
    seed=st.integers(0, 999),
    work=st.sampled_from([100, 1000, 10**7, 10**7]),
)
def test_claims_about_a_real_decision_agree_with_brute_force(
    kinds, cutoffs, meanwhile, slope, is_mutable, n_classes, seed, work
):
    X, *labels = table(seed, 2 if kinds[0] == "calibrated" else n_classes)
    models = [encoded(clone(MODELS[k])).fit(X, y) for k, y in zip(kinds, labels, strict=True) if k]
    rules = rules_of(slope, meanwhile, is_mutable)
    rules += [c.Passes(second, 1, cutoffs[1]) for second in models[1:]]
    params = {"threshold": cutoffs[0], "constraints": rules, "costs": {"e": Linear(per=2)}}
    explainer = fit(X, models[0], max_epochs=0, **params)

    def accepted(after, row):
        pairs = zip(models, cutoffs, strict=False)
        return np.all([m.predict_proba(after)[:, 1] >= CUTOFFS[t](after, row) for m, t in pairs], 0)

    rows = X[:12][[not accepted(X[i : i + 1], X[i : i + 1]).item() for i in range(12)]][:6]
    best = np.full(len(rows), np.inf)
    for i in range(len(rows)):
        after, amounts, objective = every_plan(rows[i : i + 1], slope, meanwhile, is_mutable)
        works = accepted(after, rows[i : i + 1]) & (amounts[0] + amounts[1] <= 8)
        best[i] = objective[works].min(initial=np.inf)
    with mock.patch.dict(SOLVERS, direct=[partial(branch, work=work)]):
        explanation = explainer.explain(rows)
    details = assert_no_false_claim(explanation, best)
    assert explainer.solver_ == "direct"
    if work > 1000:
        assert details["optimal"].all()
        assert "not_found" not in set(explanation.status)


@pytest.mark.parametrize("kind", MODELS)
def test_a_missing_cell_that_cannot_move_does_not_make_a_second_model_impossible(kind):
    X, *labels = table(3, 2)
    first, second = (encoded(clone(MODELS[kind])).fit(X, y) for y in labels)
    rules = [*rules_of(1, None, True), c.Passes(second, 1)]
    explainer = fit(X, first, constraints=rules, costs={"e": Linear(per=2)}, max_epochs=0)

    def accepted(rows):
        return (first.predict(rows) == 1) & (second.predict(rows) == 1)

    rows = X[X["d"].isna() & ~accepted(X)]
    best = np.full(len(rows), np.inf)
    for i in range(len(rows)):
        after, amounts, objective = every_plan(rows[i : i + 1], 1, None, True)
        best[i] = objective[accepted(after) & (amounts[0] + amounts[1] <= 8)].min(initial=np.inf)
    assert np.isfinite(best).any()
    assert_no_false_claim(explainer.explain(rows), best)
