"""
What does it cost to survive retraining?
========================================

Fit once with retrained models, and then choose a share from the curve.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.datasets import load_german_credit
from sklearn_fcx.plot import SurvivalDisplay

credit = load_german_credit()
X, applicants, y, _ = train_test_split(credit.data, credit.target, random_state=0)
model = make_pipeline(FCXPreprocessor(), LogisticRegression(max_iter=1000)).fit(X, y)

# `fit` refits clones of the model on bootstrap samples, so it needs `y`.
explainer = FCXCounterfactualExplainer(
    target="good",
    robustness=0.9,
    constraints=credit.constraints,
    ordinal_features=credit.ordinal_features,
    random_state=0,
).fit(X, y, model)

declined = applicants[model.predict(applicants) == "bad"]
display = SurvivalDisplay.from_estimator(explainer, declined)
print(display.curve.round(2))
plt.show()
