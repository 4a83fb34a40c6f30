"""
What are a declined applicant's best options?
=============================================

A loan needs a 70% chance of being good. Find three ways to get there.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.constraints import Action, Range, Require
from sklearn_fcx.datasets import load_german_credit
from sklearn_fcx.plot import OptionsDisplay

credit = load_german_credit()
X, applicants, y, _ = train_test_split(credit.data, credit.target, random_state=0)
model = make_pipeline(FCXPreprocessor(), LogisticRegression(max_iter=1000)).fit(X, y)

# No direction is assumed, and this model likes people who have no bank account at all.
# So the policy lists what an applicant can do, and nothing else changes.
policy = [
    Action(
        "smaller loan",
        shifts={"amount": -1},
        amounts=range(250, 10_001, 250),
        limit="0.4 * amount",
        cost="5 * amount / before.amount",
        text="Borrow DM {amount:,} less",
    ),
    Action(
        "shorter term",
        shifts={"duration_months": -1},
        amounts=range(3, 37, 3),
        limit="duration_months / 2",
        cost="amount / 6",
        text="Repay over {duration_months} months instead of {before.duration_months}",
    ),
    Action(
        "guarantor",
        sets={"other_debtors": "guarantor"},
        when="other_debtors == 'none'",
        cost=2,
        text="Name a guarantor",
    ),
    Action(
        "save up",
        sets={"savings": "500 to 999 DM"},
        when="savings in ('under 100 DM', '100 to 499 DM')",
        cost=2.5,
        text="Build up savings of DM 500 to 999",
    ),
    Action(
        "clear overdraft",
        sets={"checking": "under 200 DM"},
        when="checking == 'overdrawn'",
        cost=1,
        text="Clear your overdraft",
    ),
    Range("duration_months", low=6).named("Shortest term"),
    Require("amount / duration_months <= 500").named("Affordability"),
]
explainer = FCXCounterfactualExplainer(
    target="good", threshold=0.7, constraints=policy, random_state=0
).fit(X, y, model)

declined = applicants[model.predict_proba(applicants)[:, 1] < 0.7].head(20)
explanation = explainer.explain(declined, n_counterfactuals=3).with_words(
    labels={
        "amount": "loan",
        "duration_months": "term",
        "checking": "current account",
        "other_debtors": "security",
    },
    formats={"amount": "DM {:,.0f}"},
)
print(explanation.actions[["position", "rank", "text"]].head(12).to_string(index=False))

has_most_options = explanation.details.groupby("position").size().idxmax()
OptionsDisplay.from_explanation(explanation, position=has_most_options)
plt.show()
