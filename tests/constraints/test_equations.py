"""Equations of `Follows` that are written as text, or learned, on tables with a planted answer."""

import numpy as np
import pandas as pd
import pytest

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx import constraints as c
from tests.helpers import answer, at_least, fit, grid

HOURS = grid(hours=range(10, 61), pay=range(0, 200, 10))
WELL_PAID = at_least(lambda X: X["pay"], 100)


def fitted(X, model, *rules, **params):
    return fit(X, model, constraints=list(rules), max_epochs=0, **params)


def test_text_moves_the_effect_by_its_change_so_the_residual_stays():
    explainer = fitted(HOURS, WELL_PAID, c.Follows("pay", "2 * min(hours, 40)"), c.Mutable("hours"))
    explanation = explainer.explain(pd.DataFrame({"hours": [30, 30], "pay": [85, 75]}))
    assert explanation.counterfactuals.values.tolist() == [[38, 101]]
    assert explanation.status.tolist() == ["found", "impossible"]
    assert explanation.details["optimal"].item()
    assert explainer.effects_["pay"]["hours"] == pytest.approx(2 * 30.5 / 51, abs=0.05)
    assert "2 times (the lower of hours and 40)" in explainer.rulebook()["meaning"][0]


def test_text_that_is_just_a_name_is_a_cause_to_learn():
    X = pd.DataFrame({"hours worked": range(50), "pay": 3 * np.arange(50)})
    explainer = fitted(X, WELL_PAID, c.Follows("pay", "hours worked"))
    assert explainer.effects_ == {"pay": {"hours worked": pytest.approx(3)}}


def test_a_missing_cause_leaves_its_effect_as_it_is():
    X = grid(hours=range(10, 61), rate=[1, 2, np.nan], pay=range(0, 200, 50))
    explainer = fitted(X, WELL_PAID, c.Follows("pay", "hours * rate"), c.Mutable("hours"))
    assert explainer.explain({"hours": 20, "rate": None, "pay": 90}).status.item() == "impossible"


def planted(effect, n_rows=3000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 9, (n_rows, 2)).round(2), columns=["a", "b"])
    X["job"] = rng.choice(["cook", "clerk"], n_rows)
    return X.assign(y=effect(X, rng.normal(size=n_rows)).round(2))


WORLDS = {
    "straight": lambda X, u: 3 * X["a"] - X["b"] + u,
    "levelling off": lambda X, u: 10 * np.minimum(X["a"], 5) + 4 * (X["job"] == "cook") + u,
    "a product": lambda X, u: X["a"] * X["b"] - 30 + u,
    "a factor": lambda X, u: np.exp(0.4 * X["a"] + 0.5 * u),
}


@pytest.mark.parametrize("name", WORLDS)
def test_a_learned_equation_moves_people_as_their_world_would(name, tmp_path):
    X, model = planted(WORLDS[name]), at_least(lambda X: X["y"], 1000)
    explainer = fitted(
        X, model, c.Follows("y", ["a", "b", "job"]), feature_ranges={"y": (-99, 999)}
    )
    rows = X[X["a"] < 6].head(200)
    noise = np.random.default_rng(1).normal(size=len(rows))
    rows = rows.assign(y=WORLDS[name](rows, noise).round(2))
    truth = WORLDS[name](rows.assign(a=rows["a"] + 2), noise) - rows["y"]

    def followed(explainer):
        task = explainer._task(rows)
        plans = task.table.origin + np.array([2, 0, 0, 0])
        return task.bind().rules.outcomes(plans, np.arange(len(rows)))[:, -1] - rows["y"]

    assert np.abs(followed(explainer) - truth).mean() < 0.05 * np.abs(truth).mean()
    meaning = explainer.rulebook()["meaning"][0]
    assert ("for each further unit" in meaning) == (name == "straight")
    assert ("logarithm" in meaning) == (name == "a factor")
    assert "in held-out rows" in meaning
    assert explainer.effects_["y"]["job"].keys() == {"cook", "clerk"}
    explainer.save(tmp_path / "file", rows=False)
    loaded = FCXCounterfactualExplainer.load(tmp_path / "file", model)
    assert followed(loaded).equals(followed(explainer))
    assert loaded.effects_ == explainer.effects_


def test_noise_makes_no_stretch_of_a_gentle_curve_much_too_steep():
    overstated = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"a": rng.uniform(0, 10, 500).round(2)})
        X["y"] = (20 * np.tanh(X["a"] / 8) - 30 + rng.normal(0, 2, 500)).round(2)
        explainer = fitted(X, at_least(lambda X: X["y"], 0), c.Follows("y", ["a"]))
        starts = np.arange(9.0)
        task = explainer._task(pd.DataFrame({"a": starts, "y": -20.0}))
        plans = task.table.origin + np.array([1, 0])
        rises = task.bind().rules.outcomes(plans, np.arange(9))[:, 1] + 20
        true_rises = 20 * np.diff(np.tanh(np.arange(10) / 8))
        overstated.append((rises / true_rises).max() - 1)
    assert np.mean(overstated) < 0.2, "the default tolerance should cover the steepest stretch"


def test_a_rare_level_of_a_cause_stays_out_of_a_file_without_rows(tmp_path):
    X = planted(WORLDS["straight"], 300)
    X.loc[0, "job"] = "astronaut"
    model = at_least(lambda X: X["y"], 15)
    fitted(X, model, c.Follows("y", ["a", "job"])).save(tmp_path / "file", rows=False)
    assert b"astronaut" not in (tmp_path / "file").read_bytes()
    assert answer(FCXCounterfactualExplainer.load(tmp_path / "file", model), X[X["y"] < 5].head(1))
