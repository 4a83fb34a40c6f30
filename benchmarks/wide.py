"""Whether training pays on a wide table of numbers, under a model that can only be asked."""

import numpy as np
import pandas as pd
from sklearn.svm import SVC

from sklearn_fcx import FCXCounterfactualExplainer

N_COLUMNS = 130


def on_wide_tables():
    cells = np.random.default_rng(0).normal(size=(1200, N_COLUMNS)).round(2)
    table = pd.DataFrame(cells).add_prefix("x")
    X, held_out = table[:1000], table[1000:]
    for n_useful in (4, N_COLUMNS):
        model = SVC().fit(X, X.iloc[:, :n_useful].sum(axis=1) > 0)
        rows = held_out[~model.predict(held_out)].head(40)
        details = [
            FCXCounterfactualExplainer(model, target=True, max_epochs=max_epochs, random_state=0)
            .fit(X)
            .explain(rows)
            .details
            for max_epochs in ("auto", 0)
        ]
        yield {
            "columns that matter": n_useful,
            "solved": " / ".join(f"{len(each) / len(rows):.2f}" for each in details),
            "changes": " / ".join(f"{each['n_changes'].mean():.1f}" for each in details),
            "cost": " / ".join(f"{each['cost'].mean():.2f}" for each in details),
        }
