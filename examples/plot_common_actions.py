"""
Which three offers would serve most declined applicants?
========================================================

Choose the offers on some applicants, and measure them on others.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.constraints import Allowed, Mutable, NonIncreasing, Range, Step
from sklearn_fcx.datasets import load_german_credit
from sklearn_fcx.inspection import common_actions
from sklearn_fcx.plot import CommonActionsDisplay

X, X_new, y, _ = train_test_split(*load_german_credit(return_X_y=True), random_state=0)
model = make_pipeline(FCXPreprocessor(), LogisticRegression(max_iter=1000)).fit(X, y)

# Coverage comes before cost, so rule out whatever you would not offer.
rules = [
    Mutable("amount", "duration_months", "other_debtors"),
    NonIncreasing("amount", "duration_months"),
    Range("amount", low=1000),
    Range("duration_months", low=12),
    Step("amount", 100),
    Allowed("other_debtors", ["guarantor"]),
]
explainer = FCXCounterfactualExplainer(target="good", constraints=rules, random_state=0).fit(
    X, y, model
)

offers = common_actions(explainer, X, n_actions=3).apply(X_new)
print(offers.describe())
CommonActionsDisplay.from_actions(offers)
plt.show()
