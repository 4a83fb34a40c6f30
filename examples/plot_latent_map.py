"""
Which of the generator's draws obey the rules?
==============================================

A map of its latent space, with and without the feasibility term.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.datasets import load_adult
from sklearn_fcx.plot import LatentDisplay

adult = load_adult()
X, y = adult.data[:5000], adult.target[:5000]
model = make_pipeline(FCXPreprocessor(), LogisticRegression(max_iter=1000)).fit(X, y)

# The map shows raw draws, before they are repaired. To see what the feasibility term is for,
# train once without it.
figure, axes = plt.subplots(1, 2, figsize=(13, 5), layout="constrained")
for ax, weight in zip(axes, [0, "auto"], strict=True):
    explainer = FCXCounterfactualExplainer(
        target=1,
        constraints=adult.constraints,
        ordinal_features=adult.ordinal_features,
        feasibility_weight=weight,
        max_epochs=10,
        random_state=0,
    ).fit(X, y, model)
    display = LatentDisplay.from_estimator(explainer, X, ax=ax)
    ax.set_title(f"feasibility_weight={weight!r}")
    print(f"feasibility_weight={weight!r}: {display.feasible.mean():.0%} of raw draws are feasible")
plt.show()
