"""How do I tune the generator, with the explainer as a step in a Pipeline?"""

import matplotlib.pyplot as plt
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.datasets import load_german_credit
from sklearn_fcx.plot import LossDisplay


def drop_telephone(X):
    return X.drop(columns="telephone")


# The model sees whatever reaches the explainer's step, so it is fitted on those columns.
credit = load_german_credit()
X, y = credit.data, credit.target
model = make_pipeline(FCXPreprocessor(), RandomForestClassifier(30, random_state=0))
model.fit(drop_telephone(X), y)

# In a search the model goes into the constructor, where cloning leaves it fitted.
# `refine=False` scores the generator alone; the search would hide its faults.
explainer = FCXCounterfactualExplainer(
    model,
    target="good",
    constraints=credit.constraints,
    ordinal_features=credit.ordinal_features,
    refine=False,
    max_epochs=30,
    random_state=0,
)
pipeline = Pipeline([("tidy", FunctionTransformer(drop_telephone)), ("explainer", explainer)])
search = GridSearchCV(pipeline, {"explainer__validity_weight": [0.5, 4.0]}, cv=2).fit(X, y)
print(search.best_params_, search.cv_results_["mean_test_score"].round(2))

# Pipelines do not forward `explain`, so call the last step. Refining again needs no refit.
best = search.best_estimator_.set_params(explainer__refine=True)
print(best[-1].explain(best[:-1].transform(X.head(20))))

LossDisplay.from_estimator(best[-1])
plt.show()
