"""
Does last month's advice still hold?
====================================

A month of declines under two models and a cut-off that depends on the loan. The replies are stored,
and are checked when the model has been retrained.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.constraints import Action, Meanwhile, Passes
from sklearn_fcx.datasets import load_german_credit

X, y = load_german_credit(return_X_y=True)
past, applicants = X[:700], X[700:]


def risk_model(n_rows):
    trees = HistGradientBoostingClassifier(max_depth=3, max_iter=60, random_state=0)
    return make_pipeline(FCXPreprocessor(), trees).fit(X[:n_rows], y[:n_rows])


# The table has no second label, so we make one up: a loan is affordable if its payments are low.
is_affordable = past["amount"] / past["duration_months"] < 300
affordability = make_pipeline(FCXPreprocessor(), LogisticRegression(max_iter=1000))
affordability.fit(past, is_affordable)

second_model = Passes(affordability, True, threshold=0.6).named("Affordability")
policy = [
    Action(
        "borrow less",
        shifts={"amount": -1},
        amounts=range(250, 8001, 250),
        limit="amount / 2",
        text="Borrow DM {amount:,} less",
    ),
    Action(
        "shorten",
        shifts={"duration_months": -1},
        amounts=range(3, 25, 3),
        text="Repay in {duration_months - amount} months",
    ),
    Action(
        "guarantor",
        sets={"other_debtors": "guarantor"},
        when="other_debtors == 'none'",
        text="Name a guarantor",
    ),
    Meanwhile("age", "age + 1"),
    second_model,
]
model = risk_model(700)
explainer = FCXCounterfactualExplainer(
    target="good",
    threshold="0.7 if amount > 4000 else 0.6",
    constraints=policy,
    plausibility=None,
).fit(past, y[:700], model)

with TemporaryDirectory() as folder:
    # This month. The stored explainer holds no customer's row.
    explanation = explainer.explain(applicants)
    Path(folder, "replies.json").write_text(explanation.to_json(), "utf-8")
    explainer.save(Path(folder, "explainer.safetensors"), rows=False)
    print(explanation)
    print(explanation.describe().split("\n\n")[0])

    # Next month.
    stored = FCXCounterfactualExplainer.load(
        Path(folder, "explainer.safetensors"), model, constraints=[second_model]
    )
    replies = Path(folder, "replies.json").read_text("utf-8")

for name, changes in {
    "the same model": {},
    "next month's model": {"blackbox": risk_model(1000)},
    "a cut-off of 0.7 for all": {"threshold": 0.7},
}.items():
    verdicts = stored.check(applicants, replies, **changes)
    holds = verdicts["valid"] & verdicts["feasible"]
    print(f"Under {name}, {holds.sum()} of {len(holds)} options hold.")
