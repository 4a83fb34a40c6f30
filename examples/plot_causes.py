"""
What changes when the explainer knows what follows?
===================================================

Students who study more get better marks, up to a point, and they sleep less. A model predicts who
will pass. The world is made up, so we can let each student follow the advice, and see what happens.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.constraints import MaxStep, Mutable

rng = np.random.default_rng(0)
talent, restfulness, luck = rng.normal(size=(3, 2000))


def world(study):
    """The students' rows, if they study for so many hours a week."""
    marks = 30 + 45 * (1 - np.exp(-study / 9)) + 6 * talent
    sleep = 8.5 - 0.06 * study + 0.5 * restfulness
    return pd.DataFrame({"study": study, "marks": marks.round(), "sleep": sleep.round(1)})


X = world(rng.integers(0, 31, 2000))
y = 0.15 * X["marks"] + 0.5 * X["sleep"] + 0.03 * X["study"] + luck > 13.5
model = LogisticRegression(max_iter=1000).fit(X, y)
failing = ~model.predict(X)

# %%
# A student can only choose to study, for up to 8 more hours. Without a graph, the explainer takes
# the marks to stay as they are. So it finds little to advise.

rules = [Mutable("study"), MaxStep("study", down=0, up=8)]
graph = [("study", "marks"), ("study", "sleep")]
for name, edges in {"no graph": None, "graph": graph}.items():
    explainer = FCXCounterfactualExplainer(
        target=True, constraints=rules, causal_graph=edges, random_state=0
    ).fit(X, y, model)
    explanation = explainer.explain(X)
    advised = explanation.counterfactuals["study"].droplevel("rank")
    followed = world(advised.reindex(X.index).fillna(X["study"]))
    n_passing = model.predict(followed)[advised.index].sum()
    print(f"{name}: {len(advised)} of {failing.sum()} get advice, and it works for {n_passing}")

# %%
# With the graph, an answer says what to do, and then what is expected to follow.

print(explanation.describe(advised.index[0]))

# %%
# `fit` has learned that the marks level off. To draw that curve, we explain a model that just reads
# the marks, and ask `check` about a typical student at each number of hours.

reader = FCXCounterfactualExplainer(target=(70, None), causal_graph=graph, random_state=0)
reader.fit(X, blackbox=LinearRegression().fit(X, X["marks"]))
typical = X[X["study"] == 15].mean().to_frame().T.round()
hours = range(31)
curve = [reader.check(typical, {"study": each})["prediction"].item() for each in hours]

_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.scatter(X["study"], X["marks"], s=6, alpha=0.25, color="grey", label="students")
ax.plot(hours, curve, linewidth=2.5, label="learned equation")
ax.set(xlabel="hours of study a week", ylabel="marks")
ax.legend()
plt.show()
