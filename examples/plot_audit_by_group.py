"""
Do women fare as well as men?
=============================

Among those turned down, who is offered a way out, and how cheaply?
"""

import matplotlib.pyplot as plt
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.constraints import Immutable, MaxStep
from sklearn_fcx.datasets import load_adult
from sklearn_fcx.inspection import audit
from sklearn_fcx.plot import AuditDisplay

adult = load_adult()
X, audited, y, _ = train_test_split(
    adult.data, adult.target, train_size=8000, test_size=400, random_state=0
)
model = make_pipeline(FCXPreprocessor(), HistGradientBoostingClassifier(random_state=0)).fit(X, y)

# An audit is only as fair as its rules: allow just what a person could do in five years.
rules = [*adult.constraints, Immutable("marital_status"), MaxStep("age", up=5)]
explainer = FCXCounterfactualExplainer(
    target=1,
    constraints=rules,
    ordinal_features=adult.ordinal_features,
    random_state=0,
).fit(X, y, model)

# Read the costs together with the shares: a group can look cheap because its hard cases
# have no answer at all.
explanation = explainer.explain(audited)
print(audit(explanation, by="gender", random_state=0).round(2).T)

AuditDisplay.from_explanation(explanation, by="gender", measure="found")
plt.show()
