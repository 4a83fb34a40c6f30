"""Proofs where answers leave the rows that `fit` saw: by actions, by ranges, or among codes."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import preprocessing as steps
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_fcx import constraints as c
from sklearn_fcx.costs import Linear
from tests.helpers import fit, grid
from tests.reference import drawn
from tests.solvers.test_proofs import assert_no_false_claim

CODE = -9
VALUES = np.arange(31.0)
WIDE = grid(a=VALUES[:21], b=VALUES[:21])
STEPS = {
    "scaler": steps.StandardScaler,
    "clip": lambda: steps.MinMaxScaler(clip=True),
    "bins": lambda: steps.KBinsDiscretizer(4, strategy="uniform"),
    "ordinal bins": lambda: steps.KBinsDiscretizer(4, encode="ordinal", strategy="uniform"),
    "splines": steps.SplineTransformer,
    "power": steps.PowerTransformer,
    "marker": lambda: SimpleImputer(missing_values=CODE),
}
FINALS = {
    "linear": lambda: LogisticRegression(C=20, max_iter=999),
    "trees": lambda: GradientBoostingClassifier(n_estimators=9, learning_rate=0.5, random_state=0),
}


def least_objective(model, row, by_action, has_codes, knock_out):
    """By brute force. Both columns cost 1 a unit, and actions only raise them."""
    stays = [has_codes and value == CODE for value in row]
    reach = [
        [value] if stuck else value + VALUES[:13] if by_action else np.r_[value, VALUES]
        for value, stuck in zip(row, stays, strict=True)
    ]
    points = pd.DataFrame(itertools.product(*reach), columns=list(WIDE))
    moves = np.abs(points.to_numpy() - row)
    works = model.predict(points) == 1
    if knock_out:
        works &= (points["a"] <= 2 * points["b"]) & (not any(stays))
    return (moves + 0.1 * (moves > 0)).sum(1)[works].min(initial=np.inf)


@pytest.mark.filterwarnings("ignore::UserWarning")
@drawn(60)
@given(
    step=st.sampled_from(list(STEPS)),
    final=st.sampled_from(list(FINALS)),
    seed=st.integers(0, 99),
    top=st.sampled_from([3, 8, 20]),
    by_action=st.booleans(),
    has_codes=st.booleans(),
    knock_out=st.booleans(),
)
def test_no_claim_is_refuted_beyond_the_training_rows(
    step, final, seed, top, by_action, has_codes, knock_out
):
    rng = np.random.default_rng(seed)
    merit = WIDE @ rng.normal(0.5, 1, 2) + 6 * np.sin(WIDE["a"] / 3) + rng.normal(0, 1, len(WIDE))
    model = make_pipeline(STEPS[step](), FINALS[final]()).fit(
        WIDE, 1 * (merit > merit.quantile(0.7))
    )
    rules = [c.Codes("a", CODE)] * has_codes + [c.Require("a <= 2 * b")] * knock_out
    params = {
        "feature_ranges": dict.fromkeys(WIDE, (0, 30)),
        "costs": dict.fromkeys(WIDE, Linear(per=1)),
    }
    if by_action:
        rules += [
            c.Action(f"more {n}", shifts={n: 1}, amounts=range(13), cost="amount") for n in WIDE
        ]
        params = {}
    narrow = WIDE[WIDE.max(axis=1) <= top]
    rows = narrow.sample(6, random_state=seed)
    rows.iloc[: 2 * has_codes, 0] = CODE
    explanation = fit(narrow, model, constraints=rules, max_epochs=0, **params).explain(rows)
    best = np.array(
        [least_objective(model, row, by_action, has_codes, knock_out) for row in rows.to_numpy()]
    )
    assert_no_false_claim(explanation, best)
    assert explanation.status.eq("already_target").tolist() == (best == 0).tolist()
    assert explanation.status.eq("impossible").tolist() == np.isinf(best).tolist()
