"""Turn off each loss term in turn, and measure the generator's raw draws."""

import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from sklearn_fcx._training.raw_draws import raw_draws
from sklearn_fcx.constraints import Follows

from .report import publish
from .tasks import Task, load_task

SEEDS = (0, 1, 2)
MEASURES = {
    "validity": "accepted by the model",
    "feasibility": "obey every rule",
    "sparsity": "features changed",
    "lof": "plausible",
    "causal": "moves of the cause that its effect follows",
}


def linked_task():
    """`effect` follows `cause` in the data, but the model needs only `cause`."""
    rng = np.random.default_rng(0)
    cause, noise, other = rng.normal(size=(3, 4000))
    X = pd.DataFrame({"cause": cause, "effect": -0.9 * cause + 0.44 * noise, "other": other})
    y = pd.Series(cause > 0.5)
    model = LogisticRegression().fit(X, y)
    model.coef_, model.intercept_ = np.array([[4.0, 0, 0]]), np.array([-2.0])
    return Task(X[:3000], y[:3000], model, True, X[3000:][~y[3000:]], [], {})


def draw(task, **params):
    call = task.explainer(refine=False, **params)._task(task.rejected[:400])
    return raw_draws(call, 8, 400), call.bind()


def measure(task, **params):
    draws, chunk = draw(task, **params)
    plausible = chunk.plausibility(draws.values, draws.sources)
    means = [values.mean() for values in (draws.valid, draws.feasible, draws.n_changes, plausible)]
    return dict(zip(MEASURES, means, strict=False))


def plausibility(task, **params):
    return {"lof": measure(task, **params)["lof"]}


def following(task, **params):
    """The share of moves in which the effect goes at least half as far as the data implies."""
    # With an equation of our own that does nothing, the edge only shapes the generator.
    rules = [Follows("effect", {"cause": 0})]
    draws, chunk = draw(task, causal_graph=[("cause", "effect")], constraints=rules, **params)
    cause, effect, _ = (draws.values - chunk.table.origin[draws.sources]).T
    return {"causal": np.mean(effect[cause > 0] <= -0.45 * cause[cause > 0])}


def spread(runs, term):
    values = [run[term] for run in runs]
    return f"{np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def compare(studies, terms, **params):
    lines = []
    for name, task, run in studies:
        full = [run(task, random_state=seed, **params) for seed in SEEDS]
        for term in [term for term in full[0] if term in terms]:
            off = params | {f"{term}_weight": 0}
            without = [run(task, random_state=seed, **off) for seed in SEEDS]
            lines.append([term, name, MEASURES[term], spread(without, term), spread(full, term)])
    return pd.DataFrame(lines, columns=["term", "table", "measure", "term off", "default weight"])


def main():
    wanted = sys.argv[1:] or ["solved", "terms"]
    studies = [(name, load_task(name), measure) for name in ("adult", "german")]
    studies += [("synthetic", linked_task(), run) for run in (plausibility, following)]
    if "solved" in wanted:
        with_census = [*studies[:2], ("census", load_task("census"), measure), *studies[2:]]
        publish("fcx-results.md", "solved", compare(with_census, ["lof", "causal"]))
    if "terms" in wanted:
        publish("fcx-results.md", "terms", compare(studies, MEASURES, n_examples=0))


if __name__ == "__main__":
    main()
