"""Compare proofs with OCEAN's, on one forest and one cost, with no rules."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_fcx import FCXCounterfactualExplainer

from .environments import make_environment, run_worker
from .studies import timed

N_ROWS = 8  # OCEAN may take a minute for each


def beside_ocean(name, task, explainer):
    if name == "census":
        return
    # OCEAN's cost is 1 for a category and 1 for each unit, so the numbers come in our cost's units.
    features = explainer._task(task.X[:1]).table.schema.features
    scales = {f.name: f.scale for f in features if f.is_number and task.X[f.name].nunique() > 2}
    X = task.X.astype(str).assign(**{c: task.X[c] / scale for c, scale in scales.items()})
    steps = [("passthrough" if c in scales else OneHotEncoder(), [c]) for c in X]
    encoder = make_column_transformer(*steps, sparse_threshold=0)
    # Without the weights, so shallow a forest would reject almost no German applicant.
    forest = RandomForestClassifier(max_depth=5, class_weight="balanced", random_state=0)
    model = make_pipeline(encoder, forest).fit(X, task.y)
    rows = X[model.predict(X) != task.target][:N_ROWS]

    # OCEAN may advise half a year. A little noise keeps us from learning that ages are whole.
    noise = np.random.default_rng(0).uniform(0, 1e-4, len(X))
    unrounded = X.assign(**{c: X[c] + noise for c in scales})
    cheapest = {"plausibility": None, "change_cost": 0, "max_epochs": 0}
    ours = FCXCounterfactualExplainer(target=task.target, **cheapest).fit(unrounded, task.y, model)
    details, ms = timed(ours, rows)
    job = {
        "X": X.to_dict("list"),
        "categories": [c for c in X if c not in scales],
        "encoded": encoder.transform(X).tolist(),
        "rows": encoder.transform(rows).tolist(),
        "forest": forest,
        "goal": forest.classes_.tolist().index(task.target),
    }
    python = make_environment(".venv-ocean", "python3.12", ["oceanpy==2.0.7"])
    proved, costs, seconds = np.transpose(run_worker(python, "ocean_worker.py", job))
    yield {
        "table": name,
        "proved": f"{details['optimal'].mean():.2f} / {proved.mean():.2f}",
        "cost": f"{details['cost'].mean():.3f} / {costs.mean():.3f}",
        "ms a row": f"{ms:.1f} / {1000 * seconds.mean():,.0f}",
    }
