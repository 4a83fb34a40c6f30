"""
What would it take to get this loan?
====================================

From a table to a draft of the rules, advice in plain sentences, and a report.
"""

from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.constraints import Immutable, NonIncreasing, Range
from sklearn_fcx.datasets import load_german_credit
from sklearn_fcx.inspection import Report, draft_rules

# Any fitted model will do. Pass the whole Pipeline, and the advice comes in raw units.
X, y = load_german_credit(return_X_y=True)
X, applicants, y, _ = train_test_split(X, y, random_state=0)
model = make_pipeline(FCXPreprocessor(), LogisticRegression(max_iter=1000)).fit(X, y)

draft = draft_rules(X, y, target="good")
print(draft, end="\n\n")

# A draft is a start. We know more: nobody buys a house to get a small loan, or chooses how long
# they have had their job, and our shortest loan is for six months.
ours = [Immutable("property", "housing", "employed"), Range("duration_months", low=6)]
ours += [NonIncreasing("duration_months")]  # a column that we name gets none of the draft's rules
explainer = FCXCounterfactualExplainer(
    target="good",
    constraints=[draft, *ours],
    random_state=0,
    verbose=1,
).fit(X, y, model)

explanation = explainer.set_params(verbose=0).explain(applicants, n_counterfactuals=2)
explanation = explanation.with_words(
    labels={
        "duration_months": "the months to repay",
        "amount": "the loan",
        "checking": "your current account",
        "savings": "your savings",
    },
    formats={"amount": "DM {:,.0f}"},
)
print(explanation)
print(*explanation.describe().split("\n\n")[:6], sep="\n\n")

path = Path("report.html").resolve()
Report(explainer, explanation, by=(applicants["age"] < 25).rename("under 25")).write_html(path)
print(f"\nThe report is in {path}")
