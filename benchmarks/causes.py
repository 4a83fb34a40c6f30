"""Advice in a made-up world of small farms, whose equations the explainer never sees."""

import time

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.constraints import Follows, MaxStep, Mutable

CAUSES = {
    "water": ["soil"],
    "harvest": ["soil", "water", "fertiliser"],
    "bills": ["water", "fertiliser"],
    "reserve": ["harvest", "bills"],
}
STEPS = {"water": 20, "fertiliser": 25}
EDGES = [(cause, effect) for effect, causes in CAUSES.items() for cause in causes]


def each_effect(tolerance):
    return [Follows(effect, causes, tolerance=tolerance) for effect, causes in CAUSES.items()]


SETTINGS = {
    "no graph": (None, []),
    "the true graph": (EDGES, []),
    "the true graph, `tolerance=0`": (None, each_effect(0)),
    "the true graph, `tolerance=0.5`": (None, each_effect(0.5)),
    "without `soil`, a common cause": ([edge for edge in EDGES if edge[0] != "soil"], []),
    "the graph reversed": ([edge[::-1] for edge in EDGES], []),
}


def farms(noise, more_water=0, more_fertiliser=0):
    """Each line of `noise` is one farm's own luck, which stays as it is when the farmer acts."""
    u = noise.T
    soil = 50 + 12 * u[0]
    water = (20 + 0.6 * soil + 10 * u[1]).clip(0) + more_water
    fertiliser = (60 + 18 * u[2]).clip(0) + more_fertiliser
    harvest = 0.8 * soil + 60 * (1 - np.exp(-water / 40)) + 50 * np.tanh(fertiliser / 70) + 5 * u[3]
    bills = 20 + 0.1 * water + 0.1 * fertiliser + 2 * u[4]
    reserve = 0.5 * harvest - 0.6 * bills + 4 * u[5]
    columns = [soil, water, fertiliser, harvest, bills, reserve]
    names = ["soil", "water", "fertiliser", "harvest", "bills", "reserve"]
    return pd.DataFrame(dict(zip(names, columns, strict=True))).round(1)


def in_a_world():
    rng = np.random.default_rng(0)
    X = farms(rng.normal(size=(2000, 6)))
    y = 0.08 * X["harvest"] + 0.15 * X["reserve"] + rng.logistic(size=len(X)) > 15
    model = HistGradientBoostingClassifier(max_iter=60, max_depth=3, random_state=0).fit(X, y)
    noise = rng.normal(size=(1000, 6))
    noise = noise[~model.predict(farms(noise))][:300]
    rows = farms(noise)
    limits = [Mutable(*STEPS), *(MaxStep(name, down=0, up=most) for name, most in STEPS.items())]
    for name, (graph, rules) in SETTINGS.items():
        explainer = FCXCounterfactualExplainer(
            target=True, constraints=limits + rules, causal_graph=graph, random_state=0
        ).fit(X, y, model)
        start = time.perf_counter()
        explanation = explainer.explain(rows)
        seconds = time.perf_counter() - start
        steps = explanation.actions.pivot(index="position", columns="action", values="amount")
        steps = steps.reindex(columns=list(STEPS)).astype(float).fillna(0)
        works = model.predict(farms(noise[steps.index], *steps.to_numpy().T))
        yield {
            "given": name,
            "get advice": f"{len(steps) / len(rows):.2f}",
            "advice works": f"{works.mean():.2f}",
            "helped": f"{works.sum() / len(rows):.2f}",
            "proved": f"{explanation.details['optimal'].mean():.2f}",
            "ms a row": f"{1000 * seconds / len(rows):.1f}",
        }
