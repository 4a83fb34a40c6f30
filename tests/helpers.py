"""Small tables whose right answers are known, and quick explainers for them."""

import copy
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx._explaining.problems import make_problem
from sklearn_fcx._explaining.scorers import Scorers
from sklearn_fcx.constraints import Immutable, IncreaseImplies, NonDecreasing

ROOT = Path(__file__).parents[1]
SCRIPT = "<script>alert(1)</script>"
SCHOOLS = ["none", "college", "master"]
LOAN_RULES = {
    "ordinal_features": {"school": SCHOOLS},
    "constraints": [
        Immutable("sex"),
        NonDecreasing("age", "school"),
        IncreaseImplies("school", "age"),
    ],
}


def shared_file(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} may not be redistributed, and is absent")
    return path


def make_loans(n_rows=400):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(20, 60, n_rows),
            "income": rng.normal(40, 10, n_rows).round(1),
            "school": rng.choice(SCHOOLS, n_rows),
            "job": rng.choice(["cook", "clerk", "pilot"], n_rows),
            "sex": rng.choice(["f", "m"], n_rows),
        }
    )
    merit = X["income"] + 5 * X["school"].map(SCHOOLS.index) + 8 * (X["job"] == "pilot")
    return X, pd.Series(np.where(merit + rng.normal(0, 2, n_rows) > 50, "good", "bad"))


def encoded(estimator):
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    text = make_column_selector(dtype_exclude="number")
    return make_pipeline(
        make_column_transformer((one_hot, text), remainder=StandardScaler()), estimator
    )


def boost(X, y):
    return encoded(HistGradientBoostingClassifier(max_iter=20, random_state=0)).fit(X, y)


def fit(X, model, y=None, **params):
    """Barely trained, so what it gets right is owed to the rules and the search."""
    defaults = {"target": 1, "plausibility": None, "max_epochs": 2, "random_state": 0}
    return FCXCounterfactualExplainer(**defaults | params).fit(X, y, model)


def changed(explainer, **params):
    return copy.copy(explainer).set_params(**params)


def problem_of(explainer, rows, reads=False):
    """What a solver is given for these rows."""
    task = explainer._task(rows)
    chunk = task.bind()
    return make_problem(task.fitted, task.request, chunk, Scorers(task.fitted, chunk, reads))


def grid(**levels):
    return pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))


def at_least(score, limit):
    """A model that accepts the rows whose score reaches the limit."""
    return lambda X: expit(np.asarray(score(X), float) - limit + 1e-6)


def answer(explainer, row, **options):
    """The best answer for one row, as a dict."""
    return explainer.explain(row, **options).counterfactuals.to_dict("records")[0]


def first_column_model(X):
    return expit(np.nan_to_num(np.asarray(X, float)[:, 0]) - 1)


def awkward_explanation():
    X = pd.DataFrame({SCRIPT: ["$5 - $10", r"$\bad{$"] * 2}, index=[SCRIPT] * 4)
    return fit(X, lambda X: X[SCRIPT] != "$5 - $10").explain(X)


def _drawn(n_rows=200, **ranges):
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.integers(1, top + 1, n_rows) for name, top in ranges.items()})


def make_law():
    """Made-up rows in the layout of the public file."""
    raw = _drawn(
        ID=999,
        lsat=48,
        decile1b=10,
        decile3=10,
        ugpa=4,
        zfygpa=3,
        zgpa=3,
        fulltime=2,
        fam_inc=5,
        tier=6,
    )
    return raw.assign(male=raw["ID"] % 2, pass_bar=(raw["lsat"] > 20).astype(int))


def make_acs():
    """Made-up rows in the layout of the public file."""
    raw = _drawn(
        AGEP=80, COW=8, SCHL=24, MAR=5, OCCP=9830, POBP=50, WKHP=80, SEX=2, RAC1P=9
    ).astype(float)
    return raw.assign(PINCP=(raw["WKHP"] > 40).astype(int))
