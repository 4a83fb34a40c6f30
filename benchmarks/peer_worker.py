"""Run one peer, in the peers' own environment: peer_worker.py NAME JOB_FILE RESULT_FILE.

Tables travel as plain lists, because the two environments have different versions of pandas.
"""

import pickle
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd


def with_dice(job, X):
    import dice_ml

    data = dice_ml.Data(
        dataframe=X.assign(y=job["y"]), continuous_features=job["numbers"], outcome_name="y"
    )
    dice = dice_ml.Dice(data, dice_ml.Model(job["model"], backend="sklearn"), method="random")
    free = [name for name in X if name not in job["frozen"]]

    def reach(name, value):
        if tiers := job["tiers"].get(name):
            return [level for level in X[name].unique() if tiers[level] >= tiers[value]]
        return [value, max(X[name].max(), value)]

    def explain_row(row):
        ranges = {name: reach(name, row[name].item()) for name in job["rising"]}
        try:
            result = dice.generate_counterfactuals(
                row,
                1,
                desired_class=job["goal"],
                features_to_vary=free,
                permitted_range=ranges,
                random_seed=0,
            ).cf_examples_list[0]
        except Exception as error:
            if "No counterfactuals found" not in str(error):
                raise
            return row
        return result.final_cfs_df_sparse[list(X)].head(1)

    return lambda rows: pd.concat([explain_row(rows[i : i + 1]) for i in range(len(rows))])


def with_nice(job, X):
    from nice import NICE
    from sklearn.preprocessing import OrdinalEncoder

    text = [name for name in X if name not in job["numbers"]]
    coder, model = OrdinalEncoder().fit(X[text]), job["model"]

    def pack(rows):
        return np.hstack([coder.transform(rows[text]), rows[job["numbers"]]])

    def unpack(matrix):
        levels = pd.DataFrame(coder.inverse_transform(matrix[:, : len(text)]), columns=text)
        return levels.join(pd.DataFrame(matrix[:, len(text) :], columns=job["numbers"]))[list(X)]

    labels = np.searchsorted(model.classes_, job["y"])
    nice = NICE(
        lambda m: model.predict_proba(unpack(m)), pack(X), list(range(len(text))), y_train=labels
    )
    return lambda rows: unpack(np.vstack([nice.explain(row[None]) for row in pack(rows)]))


def with_treecf(job, X, **options):
    import treecf

    encoder, trees = job["model"]
    one_hot, numbers = encoder.transformers_[0][1], job["numbers"]
    text = list(one_hot.feature_names_in_)
    owners = np.repeat([*text, *numbers], [*map(len, one_hot.categories_), *[1] * len(numbers)])
    columns = {name: [f"f{i}" for i in np.flatnonzero(owners == name)] for name in X}
    rules = [treecf.Freeze(column) for name in job["frozen"] for column in columns[name]]
    rules += [treecf.OneHot(tuple(columns[name])) for name in text if name not in job["frozen"]]
    rules += [
        treecf.Monotone(columns[name][0], "increase") for name in job["rising"] if name in numbers
    ]
    free = [name for name in numbers if name not in job["frozen"]]
    rules += [
        treecf.Range(columns[name][0], float(X[name].min()), float(X[name].max())) for name in free
    ]
    # A change of category flips two columns, so a unit of 2 prices it at 1.
    units = np.array([job["units"].get(name, 2.0) for name in owners])
    whole = {columns[name][0]: "integer" for name in free}
    explainer = treecf.Explainer(trees, constraints=rules, normalizers=units, value_policy=whole)
    scale = treecf.Target.raw if hasattr(trees, "estimators_") else treecf.Target.probability
    target = scale(range=(0.5001, 1.0) if job["goal"] else (0.0, 0.4999))

    def explain(rows):
        matrix = encoder.transform(rows).astype(float)
        records = explainer.explain_batch(matrix.copy(), target, **options).records
        for record in filter(lambda record: record.feasible, records):
            matrix[record.id] = record.x_cf
        levels = pd.DataFrame(one_hot.inverse_transform(matrix[:, : -len(numbers)]), columns=text)
        return levels.join(pd.DataFrame(matrix[:, -len(numbers) :], columns=numbers))[list(X)]

    return explain


PEERS = {
    "DiCE": with_dice,
    "NICE": with_nice,
    "treecf": with_treecf,
    "treecf, exact": partial(with_treecf, backend="exact", allow_exact_batch=True, time_budget_s=5),
}

if __name__ == "__main__":
    peer, job_file, result_file = sys.argv[1:]
    job = pickle.loads(Path(job_file).read_bytes())
    explain = PEERS[peer](job, pd.DataFrame(job["X"]))
    start = time.perf_counter()
    answers = explain(pd.DataFrame(job["rows"]))
    seconds = time.perf_counter() - start
    answers = answers.astype(dict.fromkeys(job["numbers"], float))
    Path(result_file).write_bytes(pickle.dumps((answers.to_dict("list"), seconds)))
