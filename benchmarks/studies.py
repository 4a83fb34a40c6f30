"""What the generator adds, what survives retraining, and how explaining scales."""

import copy
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
from sklearn.base import clone


def with_params(explainer, **params):
    return copy.copy(explainer).set_params(**params)


def counted(explainer, rows, with_generator=True):
    """The costs by position, and the model rows for each query."""
    task = explainer._task(rows)
    engine = task.engine
    if not with_generator:
        engine = replace(engine, fitted=replace(engine.fitted, proposer=None))
    outcome = engine.run(task.table)
    return outcome.details["cost"], outcome.model_rows.mean()


def generator_ablation(name, task, explainer):
    rows = task.rejected[:200]
    for budget in (100, 400, "auto"):
        limited = with_params(explainer, max_evaluations=budget)
        costs, spent = counted(limited, rows)
        plain_costs, plain_spent = counted(limited, rows, with_generator=False)
        both = costs.index.intersection(plain_costs.index)
        cost, plain_cost = costs[both].mean(), plain_costs[both].mean()
        yield {
            "table": name,
            "budget": budget,
            "model rows": f"{spent:.0f} / {plain_spent:.0f}",
            "solved": f"{len(costs) / len(rows):.2f} / {len(plain_costs) / len(rows):.2f}",
            "cost": f"{cost:.2f} / {plain_cost:.2f}",
            "saving": f"{1 - cost / plain_cost:.0%}",
        }


def survival(name, task, explainer):
    samples = [np.random.default_rng(seed).choice(len(task.X), len(task.X)) for seed in range(3)]
    models = [clone(task.model).fit(task.X.iloc[at], task.y.iloc[at]) for at in samples]
    for headroom in (0, 0.1, 0.2):
        explanation = with_params(explainer, headroom=headroom).explain(task.rejected[:200])
        accepted = [model.predict(explanation.counterfactuals) == task.target for model in models]
        yield {
            "table": name,
            "headroom": headroom,
            "solved": f"{explanation.status.eq('found').mean():.2f}",
            "cost": f"{explanation.details['cost'].mean():.2f}",
            "still accepted": f"{np.mean(accepted):.2f}",
        }


def _explain_alone(explainer, rows):
    explainer.explain(rows[:2500] if explainer.n_jobs else rows[:1])  # start the workers
    start = time.perf_counter()
    explainer.explain(rows)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def scaling(task, explainer):
    seconds = []
    for i in range(30):
        start = time.perf_counter()
        explainer.explain(task.rejected[i : i + 1])
        seconds.append(time.perf_counter() - start)
    yield {
        "rows": "1 (mean of 30)",
        "n_jobs": 1,
        "seconds": f"{np.mean(seconds):.3f}",
        "peak GB": "-",
    }
    for n_rows, n_jobs in ((10_000, None), (10_000, 2), (100_000, None)):
        rows = task.rejected.sample(n_rows, replace=True, random_state=0)
        job = with_params(explainer, n_jobs=n_jobs), rows
        if n_jobs:
            elapsed, memory = _explain_alone(*job)[0], "-"
        else:  # a process of its own, so that the peak is this run's
            with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
                elapsed, peak = pool.submit(_explain_alone, *job).result()
            memory = f"{peak:.2f}"
        yield {
            "rows": f"{n_rows:,}",
            "n_jobs": n_jobs or 1,
            "seconds": f"{elapsed:.1f}",
            "peak GB": memory,
        }
