"""
How few calls to a paid model are enough?
=========================================

A grid search finds the cheapest settings that keep the answers as good as the default's.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, ShuffleSplit, train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor, metrics
from sklearn_fcx.datasets import load_adult

adult = load_adult()
X, held_out, y, _ = train_test_split(
    adult.data, adult.target, train_size=3000, test_size=400, random_state=0
)
model = make_pipeline(FCXPreprocessor(), HistGradientBoostingClassifier(random_state=0)).fit(X, y)

# In a search the model goes into the constructor, where cloning leaves it fitted.
# `solver="search"` only asks it, as one must with a model behind an API.
explainer = FCXCounterfactualExplainer(
    model,
    target=1,
    constraints=adult.constraints,
    ordinal_features=adult.ordinal_features,
    solver="search",
    n_examples=300,
    max_epochs=15,
    random_state=0,
)


def fewest_model_rows(results):
    results = pd.DataFrame(results)
    default = results[results["param_max_evaluations"] == "auto"].iloc[0]
    solves_as_many = results["mean_test_solved"] >= default["mean_test_solved"]
    costs_little_more = results["mean_test_cost"] <= 1.05 * default["mean_test_cost"]
    return results["mean_test_model_rows"][solves_as_many & costs_little_more].idxmin()


search = GridSearchCV(
    explainer,
    {"max_evaluations": [15, 60, 150, "auto"]},
    scoring=metrics.scorer,
    refit=fewest_model_rows,
    cv=ShuffleSplit(1, test_size=250, random_state=0),
).fit(X, y)

# The gain must hold on rows that the search never saw.
choices = {"default": clone(explainer).fit(X, y), "tuned": search.best_estimator_}
figures = pd.DataFrame({name: metrics.scorer(each, held_out) for name, each in choices.items()})
print(search.best_params_)
print(figures.loc[["solved", "cost", "model_rows"]].round(2))

curve = pd.DataFrame(search.cv_results_)
curve.plot("mean_test_model_rows", "mean_test_cost", marker="o", legend=False)
plt.xlabel("model rows for each person")
plt.ylabel("mean cost of the answers")
plt.show()
