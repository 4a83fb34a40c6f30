"""The published network, our generator and the full explainer, on FCX's four data sets."""

import argparse
import contextlib
import io
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from sklearn_fcx import FCXCounterfactualExplainer, compat, datasets
from sklearn_fcx.compat._recipes import RECIPES
from sklearn_fcx.nn import FCX_VAE, TorchBlackBox

from .report import publish

MOST_TRAINING_ROWS = 10_000  # with label 0, for the published network
N_QUERIES = 300
OURS = ["data", "rule", "method", "solved", "cost", "plausible", "shared cost"]
THEIRS = [
    "data",
    "rule",
    "soft validity",
    "feasibility",
    "continuous proximity",
    "categorical proximity",
]


def prepare(name, folder):
    """Return the preprocessor, the classifier, the training table and encoded rejected rows."""
    compat.prepare_datasets(name, folder)
    d = compat.load_preprocessor(name, folder)
    classifier = compat.train_blackbox(name, folder, folder)
    train, val, test = (np.load(folder / f"{name}-{s}-set.npy") for s in ("train", "val", "test"))
    np.save(
        folder / f"{name}-train-set.npy", train[np.cumsum(train[:, -1] == 0) <= MOST_TRAINING_ROWS]
    )
    held_out = np.vstack([test, val])[:, :-1]
    rejected = held_out[classifier(torch.tensor(held_out).float()).argmax(1).numpy() == 0]
    return d, classifier, d.inverse_transform(train[:, :-1]), rejected[:N_QUERIES]


def published_draw(name, rule, folder, d, rows):
    with contextlib.redirect_stdout(io.StringIO()):
        getattr(compat, f"train_{rule}_fcx_vae")(name, folder, folder)
    generator = torch.Generator().manual_seed(0)
    vae = FCX_VAE(rows.shape[1], RECIPES[name].latent_dim, d, mc_samples=1, generator=generator)
    vae.load_state_dict(torch.load(folder / f"{name}-{rule}-fcx-vae.pth", weights_only=True))
    with torch.no_grad():
        return (
            vae.eval()(torch.tensor(rows).float(), torch.ones(len(rows)))["x_pred"][0]
            .double()
            .numpy()
        )


def measure(explainer, d, classifier, before, soft):
    """Our measures and the authors', with the cost of each solved row."""
    after = d.inverse_transform(soft)
    after = after.round({f.name: f.decimals for f in d._schema.features if f.is_number})
    accepted = [
        classifier(torch.tensor(x).float()).argmax(1).numpy() == 1
        for x in (soft, d.transform(after))
    ]
    each = explainer.check(before, after).reset_index(drop=True)
    solved, numbers = accepted[1] & (each["feasible"] == 1), d.mad_.index
    answered = (after != before).any(axis=1)
    distance = ((after[numbers] - before[numbers]).abs() / d.mad_.where(d.mad_ > 0)).sum(axis=1)
    n_switched = (after != before).drop(columns=numbers).sum(axis=1)
    figures = {
        "solved": solved.mean(),
        "cost": each["cost"][solved].mean(),
        "changes": each["n_changes"][solved].mean(),
        "plausible": each["plausible"][solved].mean(),
        "soft validity": accepted[0].mean(),
        "feasibility": each["feasible"][answered].mean(),
        "continuous proximity": -distance[answered].mean(),
        "categorical proximity": -n_switched[answered].mean(),
    }
    return figures, each["cost"].where(solved)


def compare(name, source, folder):
    d, classifier, X, rows = prepare(name, folder)
    before = d.inverse_transform(rows)
    for rule in ("unary", "binary"):
        table = getattr(datasets, f"load_{name}")(*source, rule=rule)
        explainer = FCXCounterfactualExplainer(
            target=1,
            constraints=table.constraints,
            ordinal_features=table.ordinal_features,
            random_state=0,
        ).fit(X, blackbox=TorchBlackBox(classifier, d))
        outputs = {"published": published_draw(name, rule, folder, d, rows)}
        for method, refine in (("generator", False), ("explainer", True)):
            outputs[method] = d.transform(explainer.set_params(refine=refine).transform(before))
        results = {
            m: measure(explainer, d, classifier, before, soft) for m, soft in outputs.items()
        }
        both = results["published"][1].notna() & results["explainer"][1].notna()
        for method, (figures, costs) in results.items():
            figures = {
                k: f"{v + 0:.2f}"
                for k, v in (figures | {"shared cost": costs[both].mean()}).items()
            }
            yield {"data": f"{name} ({len(rows)})", "rule": rule, "method": method} | figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("law", type=Path, help="bar_pass_prediction.csv")
    parser.add_argument("folktables", type=Path, help="ACSIncome as a CSV file")
    paths, lines = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for path, stem in ((paths.law, "bar_pass_prediction"), (paths.folktables, "acs_income")):
            shutil.copy(path, folder / (stem + "".join(path.suffixes)))
        sources = {
            "adult": [],
            "law": [paths.law],
            "folktables_adult": [paths.folktables],
            "census": [],
        }
        for name, source in sources.items():
            lines += compare(name, source, folder)
    table = pd.DataFrame(lines).replace("nan", "-")
    publish("fcx-results.md", "published", table[OURS])
    publish("fcx-results.md", "authors", table.loc[table["method"] == "published", THEIRS])


if __name__ == "__main__":
    main()
