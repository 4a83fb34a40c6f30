"""
What are a declined applicant's best options?
=============================================

A loan needs an 80% chance of being good. Find three ways to get there.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.constraints import (
    Allowed,
    MaxStep,
    Mutable,
    NonIncreasing,
    Range,
    Step,
)
from sklearn_fcx.datasets import load_german_credit
from sklearn_fcx.plot import OptionsDisplay

credit = load_german_credit()
X, applicants, y, _ = train_test_split(credit.data, credit.target, random_state=0)
model = make_pipeline(FCXPreprocessor(), LogisticRegression(max_iter=1000)).fit(X, y)

# No direction is assumed, and this model likes people who have no bank account at all.
# So every column is either frozen, by `Mutable`, or told which way it may go.
more_savings = {
    "unknown or none": ["100 to 499 DM", "500 to 999 DM", "1000 DM or more"],
    "under 100 DM": ["100 to 499 DM", "500 to 999 DM", "1000 DM or more"],
    "100 to 499 DM": ["500 to 999 DM", "1000 DM or more"],
    "500 to 999 DM": ["1000 DM or more"],
}
rules = [
    Mutable("amount", "duration_months", "checking", "savings", "other_debtors"),
    NonIncreasing("amount", "duration_months"),
    Step("amount", 100),
    Range("duration_months", low=6),
    MaxStep("amount", down=lambda rows: 0.4 * rows["amount"]),
    Step("duration_months", 3),
    Allowed(
        "checking",
        {"overdrawn": ["under 200 DM", "200 DM or more"], "under 200 DM": ["200 DM or more"]},
    ),
    Allowed("savings", more_savings),
    Allowed("other_debtors", ["guarantor"]),
]
explainer = FCXCounterfactualExplainer(
    target="good",
    threshold=0.8,
    constraints=rules,
    ordinal_features=credit.ordinal_features,
    random_state=0,
).fit(X, y, model)

declined = applicants[model.predict_proba(applicants)[:, 1] < 0.8].head(5)
explanation = explainer.explain(declined, n_counterfactuals=3)
letter = explanation.describe(
    position=0,
    rank="all",
    formats={"amount": "DM {:,.0f}", "duration_months": "{} months"},
    templates={
        "amount": "Borrow {after} instead of {before}",
        "duration_months": "Repay over {after} instead of {before}",
        "checking": "Bring your current account to {after}",
        "savings": "Build up savings of {after}",
        "other_debtors": "Name a guarantor",
    },
)
print(letter)

OptionsDisplay.from_explanation(explanation, position=0)
plt.show()
