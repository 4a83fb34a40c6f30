"""Run OCEAN, in its own environment: ocean_worker.py JOB_FILE RESULT_FILE."""

import pickle
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from ocean import ConstraintProgrammingExplainer
from ocean.feature import parse_features


def solve(explainer, row, goal):
    """Whether the answer is proved, its cost, and the seconds that it took."""
    start = time.perf_counter()
    answer = explainer.explain(np.array(row), y=goal, norm=1, max_time=60)
    seconds = time.perf_counter() - start
    cost = np.nan if answer is None else explainer.get_distance()
    return explainer.get_solving_status() == "OPTIMAL", cost, seconds


if __name__ == "__main__":
    job_file, result_file = sys.argv[1:]
    job = pickle.loads(Path(job_file).read_bytes())
    encoded, mapper = parse_features(
        pd.DataFrame(job["X"]), encoded=tuple(job["categories"]), scale=False
    )
    assert np.allclose(encoded, job["encoded"]), "OCEAN encodes the table unlike the model"
    explainer = ConstraintProgrammingExplainer(job["forest"], mapper=mapper)
    results = [solve(explainer, row, job["goal"]) for row in job["rows"]]
    Path(result_file).write_bytes(pickle.dumps(results))
