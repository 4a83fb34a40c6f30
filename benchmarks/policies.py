"""A lender's policy on German credit: actions, a derived ratio and a knock-out, and a floor."""

import time

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.constraints import Action, Derived, Mutable, NonIncreasing, Range, Require
from sklearn_fcx.datasets import load_german_credit

ALWAYS = [
    Derived("monthly", "round(amount / duration_months, 2)"),
    Require("monthly <= 400"),
    Range("duration_months", low=4),
]
ACTIONS = [
    Action(
        "borrow less",
        shifts={"amount": -1},
        amounts=range(10, 8001, 10),
        limit="amount / 2",
        cost="amount / 1000",
    ),
    Action("shorter", shifts={"duration_months": -1}, amounts=range(1, 37), cost="amount / 6"),
    Action("longer", shifts={"duration_months": 1}, amounts=range(1, 25), cost="amount / 6"),
    Action("wait", shifts={"age": 1}, amounts=range(1, 4), cost="amount"),
    Action(
        "guarantor", sets={"other_debtors": "guarantor"}, when="other_debtors == 'none'", cost=2
    ),
]
MUTABLE = [Mutable("amount", "duration_months"), NonIncreasing("amount")]
JOBS = {
    "actions": (ACTIONS, None, {}),
    "two free numbers": (MUTABLE, None, {}),
    "actions, three options above a floor": (
        ACTIONS,
        0.9,
        {"n_counterfactuals": 3, "min_survival": 0.9},
    ),
}


def under_policies():
    X, y = load_german_credit(return_X_y=True)
    X["monthly"] = (X["amount"] / X["duration_months"]).round(2)
    X, held_out, y, _ = train_test_split(X, y, test_size=0.4, random_state=1)
    model = make_pipeline(FCXPreprocessor(), HistGradientBoostingClassifier(random_state=0))
    rows = held_out[model.fit(X, y).predict(held_out) != "good"].head(60)
    for job, (rules, robustness, options) in JOBS.items():
        explainer = FCXCounterfactualExplainer(
            target="good",
            constraints=rules + ALWAYS,
            robustness=robustness,
            plausibility=None,
            max_epochs=0,
            random_state=0,
        )
        start = time.perf_counter()
        explainer.fit(X, y, model)
        fitted = time.perf_counter()
        explanation = explainer.explain(rows, **options)
        seconds = time.perf_counter() - fitted
        n_proved = explanation.details["optimal"].sum() + explanation.status.eq("impossible").sum()
        n_options = explanation.details.groupby("position").size()
        yield {
            "policy": job,
            "found": f"{explanation.status.eq('found').mean():.2f}",
            "options a person": f"{n_options.mean():.1f}",
            "proved": f"{n_proved / len(rows):.2f}",
            "seconds to fit": f"{fitted - start:.1f}",
            "ms a row": f"{1000 * seconds / len(rows):.1f}",
        }
