"""Compare with DiCE, NICE and treecf, through `sklearn_fcx.metrics`."""

import sys
import time

import pandas as pd

from sklearn_fcx.constraints import Immutable, NonDecreasing
from sklearn_fcx.metrics import evaluate

from .environments import make_environment, run_worker

# The slow ones get the first rows only.
N_ROWS = {"DiCE": 30, "NICE": 100, "treecf": 200, "treecf, exact": 20}


def peers_python():
    packages = ["dice-ml==0.12", "treecf==0.3.2", "pandas<3"]
    return make_environment(".venv-peers", sys.executable, packages, alone=["NICEx==0.2.3"])


def run_peer(peer, task, explainer, rows):
    def named(kind):
        return [
            name for rule in task.constraints if isinstance(rule, kind) for name in rule.features
        ]

    features = explainer._task(rows).table.schema.features
    job = {
        "X": task.X.to_dict("list"),
        "y": task.y.tolist(),
        "rows": rows.to_dict("list"),
        "model": task.model,
        "goal": task.model.classes_.tolist().index(task.target),
        "numbers": [f.name for f in features if f.is_number],
        "units": {f.name: f.scale for f in features if f.is_number},
        "tiers": {f.name: dict(zip(f.levels, f.tiers, strict=True)) for f in features if f.tiers},
        "frozen": named(Immutable),
        "rising": named(NonDecreasing),
    }
    answers, seconds = run_worker(peers_python(), "peer_worker.py", job, peer)
    return pd.DataFrame(answers), seconds


def timed(explainer, rows):
    start = time.perf_counter()
    return explainer.transform(rows), time.perf_counter() - start


def compare(name, task, explainer):
    rows = task.rejected[:200]
    runs = {peer: run_peer(peer, task, explainer, rows[:n]) for peer, n in N_ROWS.items()}
    runs["ours, `refine=False`"] = timed(task.explainer(refine=False), rows)
    runs["**ours**"] = ours, _ = timed(explainer, rows)
    for method, (answers, seconds) in runs.items():
        n_rows = len(answers)
        result = evaluate(explainer, rows[:n_rows], answers)
        yield {
            "table": name,
            "method": method,
            "rows": n_rows,
            "valid": f"{result['validity']:.2f}",
            "solved": f"{result['validity'] * result['feasibility']:.2f}",
            "cost": f"{result['proximity']:.2f}",
            "our cost": f"{evaluate(explainer, rows[:n_rows], ours[:n_rows])['proximity']:.2f}",
            "changes": f"{result['sparsity']:.2f}",
            "plausible": f"{result['plausibility']:.2f}",
            "ms a row": f"{1000 * seconds / n_rows:.1f}",
        }
