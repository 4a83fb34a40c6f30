"""The promise, on drawn tables, rules and models, checked with none of the package's code."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from sklearn_fcx import constraints as c
from tests.helpers import fit
from tests.reference import TIERS, cells, drawn, moved, obeys, read, total

NUMBERS, ORDERED = ["n0", "n1", "n2"], ["n0", "n1", "n2", "tier"]
FREE = [*ORDERED, "kind", "flag"]


@st.composite
def tables(draw):
    rng, n_rows = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(15, 60))
    X = pd.DataFrame({"flag": rng.random(n_rows) < 0.5})
    for name in NUMBERS:
        dtype = draw(st.sampled_from(["int64", "uint8", "Int32", "float32", "float64", "Float64"]))
        values = rng.integers(0, 40, n_rows) * (
            rng.random(n_rows) < draw(st.sampled_from([0.3, 1]))
        )
        X[name] = pd.Series(values / 4 if "loat" in dtype else values // 4).astype(dtype)
    for name, levels in (("tier", list(TIERS)), ("kind", ["x", "y", "z"])):
        dtype = draw(st.sampled_from([object, "string", "category"]))
        X[name] = pd.Series(rng.permutation(np.resize(levels, n_rows))).astype(dtype)
    for name in draw(st.sets(st.sampled_from(FREE[:-1]), max_size=2)):
        if X[name].dtype not in ("int64", "uint8"):
            X.loc[:2, name] = None
    X["total"] = total(X, X)
    return X.set_axis(rng.integers(0, 5, n_rows))


def pairs(names):
    return st.lists(st.sampled_from(names), min_size=2, max_size=2, unique=True)


RULES = st.one_of(
    st.builds(c.Immutable, st.sampled_from(FREE)),
    st.lists(st.sampled_from(FREE), min_size=3, max_size=5).map(c.Mutable),
    st.builds(c.NonDecreasing, st.sampled_from(ORDERED)),
    st.builds(c.NonIncreasing, st.sampled_from(ORDERED)),
    st.builds(c.MaxStep, st.sampled_from(ORDERED), st.integers(0, 3), st.integers(0, 3)),
    st.builds(c.Range, st.sampled_from([*NUMBERS, "total"]), st.floats(0, 3), st.floats(4, 9)),
    st.builds(c.Step, st.sampled_from(NUMBERS), st.sampled_from([0.5, 2, 3])),
    st.builds(
        lambda pair, by: c.IncreaseImplies(*pair, by), pairs(ORDERED), st.sampled_from([None, 2])
    ),
    pairs([*NUMBERS, "total"]).map(lambda pair: c.LessEqual(*pair)),
    pairs(["tier", "kind", "flag"]).map(c.SeenTogether),
    st.builds(c.Allowed, st.just("kind"), st.sets(st.sampled_from("xyz"), max_size=2)),
    st.builds(c.MaxChanges, st.integers(1, 3)),
    st.just(c.Custom(lambda before, after: ~(read(after, "n2") > read(before, "n2") + 2))),
)


def make_model(X, seed, stepped):
    weights = np.random.default_rng(seed).normal(size=7)

    def merit(rows):
        columns = [np.nan_to_num(read(rows, name)) for name in [*ORDERED, "flag", "total"]]
        inputs = np.column_stack([*columns, rows["kind"].isin(["x"])]).astype(float)
        return ((np.sin(inputs // 2) if stepped else inputs) * weights).sum(1)

    def model(rows):
        assert rows.dtypes.equals(X.dtypes)
        return expit(merit(rows) - np.median(merit(X)) - 0.01)

    return model


@pytest.mark.filterwarnings("ignore::sklearn_fcx.NoCounterfactualWarning")
@drawn(40)
@given(
    X=tables(),
    rules=st.lists(RULES, max_size=5),
    seed=st.integers(0, 99),
    stepped=st.booleans(),
    fill=st.booleans(),
    threshold=st.sampled_from([None, 0.3, 0.8]),
    plausibility=st.sampled_from([None, 0.9]),
)
def test_every_answer_is_valid_and_obeys_every_rule(
    X, rules, seed, stepped, fill, threshold, plausibility
):
    model, rules = make_model(X, seed, stepped), [*rules, c.Derived("total", total)]
    params = {"fill_missing": fill, "threshold": threshold, "plausibility": plausibility}
    explainer = fit(
        X,
        model,
        constraints=rules,
        ordinal_features={"tier": list(TIERS)},
        max_evaluations=150,
        **params,
    )
    after = explainer.explain(X[:8], n_counterfactuals=2).counterfactuals
    before = X.iloc[after.index.get_level_values("position")]

    assert after.dtypes.equals(X.dtypes)
    assert (model(after) >= (threshold or 0.5)).all()
    for rule in rules:
        assert obeys(rule, X, before, after).all(), rule
    gaps, new_gaps = before.isna().to_numpy(), after.isna().to_numpy()
    assert (new_gaps <= gaps).all() if fill else (new_gaps == gaps).all()
    for name in NUMBERS:
        new, same = read(after, name), ~moved(before, after, name)
        assert new[same].tobytes() == read(before, name)[same].tobytes()
        assert (
            same | ((new >= np.nanmin(read(X, name))) & (new <= np.nanmax(read(X, name))))
        ).all()
    for position in set(after.index.get_level_values("position")[:3]):
        alone = explainer.transform(X.iloc[[position]])
        assert (cells(alone) == cells(after.loc[[(position, 0)]])).all()
