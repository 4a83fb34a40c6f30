"""Proofs under drawn actions, definitions and non-linear conditions, against every plan."""

import itertools
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_fcx import constraints as c
from sklearn_fcx._explaining.problems import SOLVERS
from sklearn_fcx._solvers.boxes.step import branch
from sklearn_fcx.costs import Linear
from tests.helpers import fit
from tests.reference import drawn
from tests.solvers.test_proofs import assert_no_false_claim

MODELS = {
    "boosting": lambda: HistGradientBoostingClassifier(max_iter=15, learning_rate=0.4),
    "forest": lambda: RandomForestClassifier(5, min_samples_leaf=4, random_state=0),
    "linear": lambda: make_pipeline(SimpleImputer(), LogisticRegression(max_iter=999)),
}
DEFINITIONS = {
    "round(a / b, 2)": lambda X: (X["a"] / X["b"]).round(2),
    "a * b - d": lambda X: X["a"] * X["b"] - X["d"],
    "abs(a - b) + max(d, 25)": lambda X: (X["a"] - X["b"]).abs() + np.maximum(X["d"], 25),
    "a - 2 * b": lambda X: X["a"] - 2 * X["b"],
    "a if b > 24 else d": lambda X: X["a"].where(X["b"] > 24, X["d"]),
}
CONDITIONS = {
    "a * b <= 700": lambda X: X["a"] * X["b"] <= 700,
    "abs(a - b) >= 3": lambda X: (X["a"] - X["b"]).abs() >= 3,
    "a % 2 == 0 or b > 26": lambda X: (X["a"] % 2 == 0) | (X["b"] > 26),
    "a + b <= 52": lambda X: X["a"] + X["b"] <= 52,
}
COSTS = {
    "amount / 3": lambda amount: amount / 3,
    "1 + amount ** 2 / 9": lambda amount: 1 + amount**2 / 9,
    "2 - amount / 5": lambda amount: 2 - amount / 5,
}
ACTIONS = st.tuples(
    st.dictionaries(st.sampled_from("abd"), st.sampled_from([-1, 1, 2]), min_size=1, max_size=2),
    st.sampled_from([[1], [1, 2, 3, 4], [2, 5]]),
    st.sampled_from(list(COSTS)),
)


def table(definition, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(20, 31, (300, 4)).astype(float), columns=list("abde"))
    X["ratio"] = DEFINITIONS[definition](X)
    merit = ((X - X.mean()) / X.std()) @ rng.normal(size=5) + rng.normal(0, 0.7, len(X))
    X["d"] = X["d"].mask(rng.random(len(X)) < 0.1)
    return X.assign(ratio=DEFINITIONS[definition](X)), merit > merit.quantile(0.65)


def every_plan(row, actions, definition, slope, is_mutable):
    """The row after each plan, and the plan's objective. `e` follows `a` by `slope`."""
    own = range(20, 31) if is_mutable else row["b"]
    plans = np.array(list(itertools.product(own, *([0, *amounts] for _, amounts, _ in actions))))
    after = row.iloc[[0] * len(plans)].assign(b=plans[:, 0].astype(float))
    move = np.abs(plans[:, 0] - row["b"].item())
    objective = move / 2 + 0.1 * (move > 0)
    for (shifts, _, cost), amount in zip(actions, plans[:, 1:].T, strict=True):
        objective += np.where(amount > 0, COSTS[cost](amount) + 0.1, 0)
        for name, each in shifts.items():
            after[name] += each * amount
            objective[(amount > 0) & after[name].isna() & (each < 0)] = np.inf
    after["e"] += slope * (after["a"] - row["a"].item())
    return after.assign(ratio=DEFINITIONS[definition](after)), objective


@pytest.mark.filterwarnings("ignore::UserWarning")
@drawn(100)
@given(
    actions=st.lists(ACTIONS, min_size=1, max_size=3),
    definition=st.sampled_from(list(DEFINITIONS)),
    condition=st.sampled_from([None, *CONDITIONS]),
    slope=st.sampled_from([0, 0, 1]),
    is_mutable=st.booleans(),
    kind=st.sampled_from(list(MODELS)),
    seed=st.integers(0, 999),
    work=st.sampled_from([100, 1000, 10**7, 10**7]),
)
def test_claims_under_a_policy_agree_with_brute_force(
    actions, definition, condition, slope, is_mutable, kind, seed, work
):
    X, y = table(definition, seed)
    model = MODELS[kind]().fit(X, y)
    rules = [
        c.Action(f"act {k}", shifts=shifts, amounts=amounts, cost=cost)
        for k, (shifts, amounts, cost) in enumerate(actions)
    ]
    rules += [c.Derived("ratio", definition)] + [c.Mutable("b")] * is_mutable
    rules += [c.Follows("e", {"a": slope})] * slope + ([c.Require(condition)] if condition else [])
    costs = {"b": Linear(per=2)}
    explainer = fit(X, model, constraints=rules, costs=costs, max_epochs=0)
    rows = X[~model.predict(X)].head(8)
    best = np.full(len(rows), np.inf)
    for i in range(len(rows)):
        after, objective = every_plan(rows[i : i + 1], actions, definition, slope, is_mutable)
        works = model.predict(after) & (CONDITIONS[condition](after) if condition else True)
        works &= after["e"].between(20, 30)  # an effect stays in its training range
        works &= after["ratio"].notna() | np.isnan(rows["ratio"].iloc[i])
        best[i] = objective[np.asarray(works)].min(initial=np.inf)
    with mock.patch.dict(SOLVERS, direct=[partial(branch, work=work)]):
        explanation = explainer.explain(rows)
    details = assert_no_false_claim(explanation, best)
    if work > 1000:
        assert details["optimal"].all()
        assert "not_found" not in set(explanation.status)


def test_hopeless_rows_in_chains_of_steps_are_proved_impossible():
    rng = np.random.default_rng(0)
    reached = rng.integers(0, 5, (600, 8))
    X = pd.DataFrame({f"s{i}{k}": 1 * (reached[:, i] > k) for i in range(8) for k in range(4)})
    X = X.assign(points=X.sum(axis=1) + rng.integers(0, 9, 600), past=rng.normal(size=600).round(2))
    model = LogisticRegression().fit(X, 0.1 * X["points"] - 3 * X["past"] > 4)
    steps = list(X)[:32]
    rules = [c.LessEqual(f"s{i}{k + 1}", f"s{i}{k}") for i in range(8) for k in range(3)]
    rules += [c.Mutable(*steps), c.NonDecreasing(*steps), c.MaxChanges(6)]
    rules += [c.Follows("points", dict.fromkeys(steps, 1))]
    explanation = fit(X, model, constraints=rules, max_epochs=0).explain(X.head(150))
    counts = explanation.status.value_counts()
    assert counts["impossible"] > 50
    assert counts["found"] > 5
    assert counts.get("not_found", 0) == 0
