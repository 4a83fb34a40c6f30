"""Compare with DiCE, NICE and treecf, through `sklearn_fcx.metrics`."""

import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import sklearn

from sklearn_fcx.constraints import Immutable, NonDecreasing
from sklearn_fcx.metrics import evaluate

ENVIRONMENT = Path(__file__).parents[1] / ".venv-peers"
N_ROWS = {"DiCE": 30, "NICE": 100, "treecf": 200}  # the slow ones get the first rows only


def peers_python():
    python = ENVIRONMENT / "bin" / "python"
    if not (ENVIRONMENT / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        install = [python, "-m", "pip", "install", "--quiet"]
        same_sklearn = f"scikit-learn=={sklearn.__version__}"  # to read the pickled model
        subprocess.run(
            [*install, "dice-ml==0.12", "treecf==0.3.2", "pandas<3", same_sklearn], check=True
        )
        subprocess.run([*install, "--no-deps", "NICEx==0.2.3"], check=True)
        (ENVIRONMENT / "ready").touch()
    return python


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
    with tempfile.TemporaryDirectory() as folder:
        job_file, result_file = Path(folder, "job"), Path(folder, "result")
        job_file.write_bytes(pickle.dumps(job))
        worker = Path(__file__).with_name("peer_worker.py")
        done = subprocess.run(
            [peers_python(), worker, peer, job_file, result_file], capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{peer} failed:\n{done.stderr[-2000:]}")
        answers, seconds = pickle.loads(result_file.read_bytes())
    return pd.DataFrame(answers), seconds


def timed(explainer, rows):
    start = time.perf_counter()
    return explainer.transform(rows), time.perf_counter() - start


def compare(name, task, explainer):
    rows = task.rejected[:200]
    runs = {peer: run_peer(peer, task, explainer, rows[:n]) for peer, n in N_ROWS.items()}
    runs["ours, `refine=False`"] = timed(explainer.set_params(refine=False), rows)
    runs["**ours**"] = ours, _ = timed(explainer.set_params(refine=True), rows)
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
