"""How the time of notices, reasons and `why_not` grows, when the job is ten times as large."""

import time

import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.constraints import Action, Custom, Derived, MaxStep, Mutable
from sklearn_fcx.inspection import notices, reasons, why_not


def table(n_columns):
    cells = np.random.default_rng(0).integers(0, 50, (500, n_columns))
    return pd.DataFrame(cells).add_prefix("x")


def declined(X, model, rules):
    """A fitted explainer, and ten rows that are far from being accepted."""
    explainer = FCXCounterfactualExplainer(target=1, constraints=rules, max_epochs=0)
    return explainer.fit(X, blackbox=model), X[model(X) < 0.1].head(10)


def nested_ratios(n_rules):
    columns = dict(table(2).astype(float))
    rules = []
    for n in range(2, n_rules + 2):
        rules.append(Derived(f"x{n}", f"(x{n - 1} + x{n - 2}) / 2"))
        columns[f"x{n}"] = (columns[f"x{n - 1}"] + columns[f"x{n - 2}"]) / 2
    return declined(pd.DataFrame(columns), lambda X: expit(X.iloc[:, -1] - 30), rules)


def named_rules(n_rules):
    rules = [Custom(f"x0 + x2 < {200 + n}").named(f"Rule {n}") for n in range(n_rules)]
    rules.append(Action("wait", shifts={"x0": 1}, amounts=[1, 2]))
    return declined(table(4), lambda X: expit((X["x0"] + X["x1"]) / 5 - 17), rules)


def columns(n_columns):
    weights = np.r_[np.ones(5), np.full(n_columns - 5, 0.01 / n_columns)]
    rules = [Mutable("x0"), MaxStep("x0", up=1)]
    return declined(table(n_columns), lambda X: expit(X.to_numpy() @ weights / 10 - 15), rules)


def seconds(function, explainer, rows):
    given = explainer.explain(rows) if function is notices else rows
    start = time.perf_counter()
    function(explainer, given)
    return time.perf_counter() - start


def with_larger_jobs():
    jobs = [
        (notices, "nested `Derived` rules", nested_ratios, 27),
        (notices, "named rules", named_rules, 100),
        (reasons, "columns", columns, 100),
        (why_not, "columns", columns, 100),
    ]
    for function, what, make, size in jobs:
        small, large = (seconds(function, *make(n)) for n in (size, 10 * size))
        yield {
            "call": f"`{function.__name__}`",
            "job": f"{size} / {10 * size:,} {what}",
            "seconds": f"{small:.2f} / {large:.2f}",
        }
