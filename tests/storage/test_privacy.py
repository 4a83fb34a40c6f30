"""What is stored of one person, or of the explainer, holds nothing that names another."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.constraints import Custom, Passes
from tests.helpers import fit

pytestmark = pytest.mark.filterwarnings("ignore:These columns are never changed")
N_ROWS = 60
X = pd.DataFrame(
    {
        "id": [f"person-{n}-x" for n in range(N_ROWS)],
        "born": pd.date_range("1971-03-01", periods=N_ROWS),
        "income": np.linspace(1000.25, 91_234.56, N_ROWS).round(2),
        "job": ["cook", "clerk"] * (N_ROWS // 2 - 1) + ["cook", "astronaut"],
    }
)
Y = X["income"] > 40_000


def on(*steps, final):
    return make_pipeline(make_column_transformer(("passthrough", ["income"]), *steps), final)


MODEL = on(final=DecisionTreeClassifier()).fit(X, Y)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("as_dict", [False, True])
def test_a_pickled_explanation_holds_only_its_own_rows(dtype, as_dict):
    table = X.astype({"id": dtype, "job": dtype})
    table.index = pd.MultiIndex.from_frame(table[["id", "job"]], names=["a", "b"])
    row = table.iloc[0].to_dict() if as_dict else table[:1]
    explanation = fit(table, MODEL, max_epochs=0).explain(row, annotate=True)
    stored = pickle.dumps(explanation)
    highest = X["income"].to_numpy()[-1:]
    for secret in (b"person-7-x", b"astronaut", highest.tobytes(), highest.astype(">f8").tobytes()):
        assert secret not in stored
    assert pickle.loads(stored).describe(position=0) == explanation.describe(position=0)
    assert pickle.loads(stored).to_json() == explanation.to_json()


def saved(explainer, path, model, **again):
    explainer.save(path)
    assert b"person-" not in path.read_bytes()
    assert b"1971-" not in path.read_bytes()
    return FCXCounterfactualExplainer.load(path, model, **again)


@pytest.mark.filterwarnings("error:This model disagrees")
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_save_file_holds_no_identifier_and_no_date(dtype, tmp_path):
    table = X.astype({"id": dtype})
    rules = [Custom(lambda before, after: before["born"].dt.day > 1)]
    explainer = fit(table, MODEL, constraints=rules, max_epochs=0)
    loaded = saved(explainer, tmp_path / "file", MODEL, constraints=rules)
    assert loaded.solver_ == "direct"
    assert loaded.explain(table).to_json() == explainer.explain(table).to_json()
    saved(loaded, tmp_path / "again", MODEL, constraints=rules)


def test_a_polars_enum_of_identifiers_is_left_out(tmp_path):
    table = pl.from_pandas(X).with_columns(pl.col("id").cast(pl.Enum(X["id"].tolist())))

    def model(rows):
        return rows["income"].to_numpy() > 40_000

    explainer = fit(table, model, max_epochs=0)
    loaded = saved(explainer, tmp_path / "file", model)
    assert b"person-" not in loaded._fit_result.state.model.profile.form.polars_header
    assert loaded.transform(table).equals(explainer.transform(table))


@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_a_model_that_uses_identifiers_is_loaded_and_never_misread(unknown, tmp_path):
    encoder = (OneHotEncoder(handle_unknown=unknown), ["id"])
    model = on(encoder, final=LogisticRegression(max_iter=999)).fit(X, Y)
    explainer = fit(X, model, retrained=[model] * 4, max_epochs=0)
    loaded = saved(explainer, tmp_path / "file", model, retrained=[model] * 4)
    assert loaded.solver_ == "search"
    now, before = (json.loads(each.explain(X[:5]).to_json()) for each in (loaded, explainer))
    assert now.pop("model") in (before.pop("model"), None)  # None if it takes no made-up row
    assert now == before
    assert loaded.check(X[:1], {"income": 90_000}, blackbox=model)["valid"].item()


@pytest.mark.parametrize("role", ["second", "retrained"])
def test_a_further_model_that_uses_identifiers_is_not_misread_after_loading(role, tmp_path):
    everyone = (OneHotEncoder(handle_unknown="ignore"), ["id"])
    own = on(final=LogisticRegression()).fit(X, Y)
    other = on(everyone, final=LogisticRegression(max_iter=999)).fit(X, Y)
    # It wants 80,000 of a stranger, and 60,000 of the people whom it knows.
    other[-1].coef_[0] = [0.001, *[20.0] * N_ROWS]
    other[-1].intercept_[0] = -80.0005
    again = (
        {"constraints": [Passes(other, True)]} if role == "second" else {"retrained": [other] * 2}
    )
    robustness = None if role == "second" else 0.5
    explainer = fit(X, own, target=True, robustness=robustness, max_epochs=0, **again)
    loaded = saved(explainer, tmp_path / "file", own, **again)
    incomes = loaded.explain(X[:3]).counterfactuals["income"]
    assert incomes.tolist() == pytest.approx([60_000] * 3, rel=0.02)
