"""Whatever is meant to hold no personal data is searched for planted values."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import safetensors.numpy
from sklearn.linear_model import LogisticRegression

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx import constraints as c
from sklearn_fcx.costs import Linear, Percentile
from sklearn_fcx.inspection import Report
from tests.helpers import encoded, fit

N_ROWS = 400
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "customer": rng.permutation(N_ROWS) + 770_001,
        "salary": rng.lognormal(10.5, 0.4, N_ROWS).round(2),
        "debt": (rng.uniform(100, 900, N_ROWS) + 9000 * (rng.random(N_ROWS) < 0.3)).round(2),
        "job": ["astronaut", *rng.choice(["cook", "clerk"], N_ROWS - 1)],
    }
)
Y = X["salary"] - X["debt"] + 5000 * (X["job"] == "cook") > 36_000
MODEL = encoded(LogisticRegression()).fit(X, Y)
PLANTED = X[["customer", "salary", "debt"]].to_numpy().ravel()
RULES = [c.Immutable("customer", "salary")]


def numbers_in(text):
    return [float(n) for n in re.findall(r"\d+\.?\d*", re.sub(r"(?<=\d),(?=\d{3})", "", text))]


def planted_in(path):
    arrays = safetensors.numpy.load_file(path)
    text = arrays.pop("document").tobytes().decode()
    stored = np.abs(np.concatenate([numbers_in(text), *map(np.ravel, arrays.values())]))
    is_found = np.isin(PLANTED, stored) | np.isin(np.float32(PLANTED), np.float32(stored))
    return PLANTED[is_found].tolist() + re.findall("astronaut", text)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_file_without_rows_holds_nobodys_value(dtype, tmp_path):
    table = X.astype({"job": dtype})
    explainer = fit(table, MODEL, target=True, constraints=RULES, costs={"debt": Percentile()})
    assert "debt <=" in str(explainer.invariants_)  # a gap, whose ends are two people's
    explainer.save(tmp_path / "rows")
    assert len(planted_in(tmp_path / "rows")) > len(PLANTED)

    FCXCounterfactualExplainer.load(tmp_path / "rows", MODEL).save(tmp_path / "bare", rows=False)
    assert planted_in(tmp_path / "bare") == []

    loaded = FCXCounterfactualExplainer.load(tmp_path / "bare", MODEL)
    assert loaded.solver_ == "direct"
    before, after = explainer.explain(table[1:60]), loaded.explain(table[1:60])
    assert after.status.equals(before.status)
    assert after.details["cost"].mean() == pytest.approx(before.details["cost"].mean(), rel=0.1)
    assert after.counterfactuals["debt"].between(X["debt"].min(), X["debt"].max()).all()
    with pytest.warns(UserWarning, match="not seen in training"):
        assert len(loaded.explain(table[:1]).status) == 1


def test_a_polars_enum_loses_its_rare_level(tmp_path):
    table = pl.from_pandas(X).cast({"job": pl.Enum(["astronaut", "clerk", "cook"])})
    explainer = fit(table, lambda rows: MODEL.predict_proba(rows.to_pandas()), max_epochs=0)
    explainer.save(tmp_path / "bare", rows=False)
    loaded = FCXCounterfactualExplainer.load(tmp_path / "bare", explainer.blackbox_)
    assert b"astronaut" not in loaded._fit_result.state.model.profile.form.polars_header


def test_a_model_that_reads_the_codes_of_a_rare_level_is_not_saved_wrongly(tmp_path):
    table = X.astype({"job": "category"})
    explainer = fit(table, lambda rows: rows["job"].cat.codes.clip(0) / 2, max_epochs=0)
    with pytest.raises(ValueError, match="Merge rare levels"):
        explainer.save(tmp_path / "bare", rows=False)


def test_saving_a_summary_again_changes_nothing(tmp_path):
    fit(X, MODEL, target=True, max_epochs=0).save(tmp_path / "first", rows=False)
    FCXCounterfactualExplainer.load(tmp_path / "first", MODEL).save(tmp_path / "second")
    first, second = (safetensors.numpy.load_file(tmp_path / name) for name in ("first", "second"))
    np.testing.assert_equal(first, second)


def test_a_report_of_totals_holds_no_value_of_a_rule_or_a_cost():
    own = X["debt"].tolist()
    rules = [
        c.MaxTotal({"debt": -1}, own),
        c.When([value > 500 for value in own], c.Range("debt", high=own)),
        c.Action("pay", shifts={"debt": (-X["debt"]).tolist()}, limit=own),
        c.Mutable("debt", "job"),
    ]
    explainer = fit(X, MODEL, target=True, max_epochs=0)
    explanation = explainer.explain(X, constraints=rules, costs={"debt": Linear(down=own)})
    html = Report(explainer, explanation, by="job", max_people=0).html()
    assert not np.isin(PLANTED, numbers_in(html)).any()
    assert "astronaut" not in html
    assert "[True" not in html + json.dumps(list(map(repr, rules)))


@pytest.mark.parametrize(
    ("declined", "accepted", "shown"),
    [
        ({"a": 14, "b": 1}, {"a": 6}, []),
        ({"a": 14, "b": 1, "c": 9}, {"b": 30}, ["a"]),
        ({"a": 14, "b": 3, "c": 3}, {}, ["a"]),
        ({"a": 14}, {"b": 30}, ["a", "b"]),
    ],
)
def test_a_small_group_cannot_be_worked_out_from_the_totals(declined, accepted, shown):
    hours = [10] * sum(declined.values()) + [50] * sum(accepted.values())
    by = [name for counts in (declined, accepted) for name, n in counts.items() for _ in range(n)]
    table = pd.DataFrame({"hours": hours})
    explainer = fit(pd.DataFrame({"hours": range(60)}), lambda X: X["hours"] > 35, max_epochs=0)
    html = Report(explainer, explainer.explain(table), by=np.array(by), max_people=0).html()
    assert re.findall(r'"row">([abc])<', html) == shown
