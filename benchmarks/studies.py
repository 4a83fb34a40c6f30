"""The studies of docs/benchmarks.md that need no other tool. Each yields the lines of a table."""

import copy
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier
from optbinning import BinningProcess, Scorecard
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from sklearn_fcx.inspection import common_actions

BUDGETS = [40, 100, 200, 400, "auto", 5000]
HEADROOMS = [0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.45, 0.49]


def with_params(explainer, **params):
    return copy.copy(explainer).set_params(**params)


def counted(explainer, rows, with_generator=True):
    """The costs by position, and the model rows for each query."""
    task = explainer._task(rows)
    if not with_generator:
        task = replace(task, fitted=replace(task.fitted, proposer=None))
    outcome = task.run()
    return outcome.details["cost"], outcome.model_rows.mean()


def generator_ablation(name, task, explainer):
    """For each budget, also the model rows that the search alone needs to cost as little."""
    rows = task.rejected[:100]
    asking = task.explainer(solver="search")
    alone = [counted(with_params(asking, max_evaluations=n), rows, False) for n in BUDGETS]
    for budget in (40, 200, "auto"):
        costs, spent = counted(with_params(asking, max_evaluations=budget), rows)
        plain_costs, plain_spent = alone[BUDGETS.index(budget)]
        both = costs.index.intersection(plain_costs.index)
        as_good = [
            used
            for other, used in alone
            if len(other) >= len(costs) and other.reindex(costs.index).mean() <= 1.01 * costs.mean()
        ]
        yield {
            "table": name,
            "budget": budget,
            "model rows": f"{spent:.0f} / {plain_spent:.0f}",
            "solved": f"{len(costs) / len(rows):.2f} / {len(plain_costs) / len(rows):.2f}",
            "cost": f"{costs[both].mean():.2f} / {plain_costs[both].mean():.2f}",
            "rows to match": f"{min(as_good):.0f}" if as_good else f"over {alone[-1][1]:.0f}",
        }


def survival(name, task, explainer):
    samples = [np.random.default_rng(seed).choice(len(task.X), len(task.X)) for seed in range(10)]
    models = [clone(task.model).fit(task.X.iloc[at], task.y.iloc[at]) for at in samples]
    robust = task.explainer(robustness=0.9)

    def measured(each):
        explanation = each.explain(task.rejected[:100])
        if explanation.counterfactuals.empty:  # a large headroom may be out of every row's reach
            return 0.0, np.nan, np.nan
        accepted = [model.predict(explanation.counterfactuals) == task.target for model in models]
        solved = explanation.status.eq("found").mean()
        return solved, explanation.details["cost"].mean(), np.mean(accepted)

    by_headroom = {h: measured(with_params(explainer, headroom=h)) for h in HEADROOMS}
    for share in (None, 0.8, 0.9):
        solved, cost, held = measured(with_params(robust, robustness=share) if share else explainer)
        enough = [h for h, figures in by_headroom.items() if figures[2] >= held]
        headroom = min(enough, default=HEADROOMS[-1])
        yield {
            "table": name,
            "robustness": str(share),
            "solved, cost, survival": f"{solved:.2f}, {cost:.2f}, {held:.2f}",
            "headroom": headroom,
            "its solved, cost, survival": ", ".join(f"{v:.2f}" for v in by_headroom[headroom]),
        }


def timed(explainer, rows):
    """The details of the answers, and the milliseconds for each row."""
    explainer.explain(rows[:2])  # loads the compiled code
    start = time.perf_counter()
    details = explainer.explain(rows).details
    return details, 1000 * (time.perf_counter() - start) / len(rows)


def optimum(name, task, explainer):
    rows = task.rejected[:30]
    cheapest = with_params(explainer, plausibility=None, change_cost=0)
    exact = with_params(cheapest, solver="exact")
    least = None
    for each in (
        exact,
        with_params(cheapest, solver="direct"),
        with_params(cheapest, solver="search"),
    ):
        details, ms = timed(each, rows)
        least = details["cost"] if least is None else least
        yield {
            "table": name,
            "solver": each.solver,
            "proved": f"{details['optimal'].mean():.2f}",
            "cost / exact": f"{details['cost'].sum() / least[details.index].sum():.3f}",
            "ms a row": f"{ms:.1f}",
        }


def reading(name, task, explainer):
    """A scorecard, an EBM and the table's usual model: read, and only asked."""
    if name != "adult":
        return
    models = {
        "boosted trees": task.model,
        "scorecard": Scorecard(BinningProcess(list(task.X)), LogisticRegression()),
        "EBM": ExplainableBoostingClassifier(outer_bags=1, random_state=0),
    }
    for kind, model in models.items():
        if model is not task.model:
            model.fit(task.X, task.y)
        rows = task.rejected[model.predict(task.rejected) != task.target][:200]
        read = replace(task, model=model).explainer(max_epochs=0, plausibility=None)
        details, ms = timed(read, rows)
        asked_details, asked_ms = timed(with_params(read, solver="search"), rows)
        yield {
            "model": kind,
            "proved": f"{details['optimal'].mean():.2f} / {asked_details['optimal'].mean():.2f}",
            "cost": f"{details['cost'].mean():.2f} / {asked_details['cost'].mean():.2f}",
            "ms a row": f"{ms:.1f} / {asked_ms:.1f}",
        }


def portfolio(name, task, explainer):
    cheapest = with_params(explainer, plausibility=None, change_cost=0)
    half = min(len(task.rejected) // 2, 400)
    start = time.perf_counter()
    chosen = common_actions(cheapest, task.rejected[:half])
    seconds = time.perf_counter() - start
    other = chosen.apply(task.rejected[half : 2 * half])
    line = {
        "table": name,
        "rows": half,
        "coverage, cost": f"{chosen.coverage:.2f}, {chosen.cost:.2f}",
        "on other rows": f"{other.coverage:.2f}, {other.cost:.2f}",
        "seconds": f"{seconds:.1f}",
        "for 100,000 rows": "-",
    }
    if name == "adult":
        many = task.rejected.sample(100_000, replace=True, random_state=0)
        start = time.perf_counter()
        common_actions(cheapest, many)
        line["for 100,000 rows"] = f"{time.perf_counter() - start:.1f}"
    yield line


def fitting(name, task, explainer):
    shown = []

    def asked(rows):
        shown.append(len(rows))
        return task.model.predict_proba(rows)

    start = time.perf_counter()
    replace(task, model=asked).explainer()
    seconds = time.perf_counter() - start
    yield {"table": name, "seconds": f"{seconds:.0f}", "model rows": f"{sum(shown):,}"}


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
