"""An answer must also pass with the effects of `Follows` weaker, and with them stronger."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from sklearn_fcx import constraints as c
from sklearn_fcx.inspection import PHRASES, notices, why_not
from tests.helpers import answer, at_least, fit, grid
from tests.reference import drawn

X = grid(hours=range(0, 41), pay=range(0, 401, 20))
ROW = {"hours": 10, "pay": 100}
WELL_PAID = at_least(lambda X: X["pay"], 180)


def fitted(model, *rules, **params):
    return fit(X, model, constraints=[c.Mutable("hours"), *rules], max_epochs=0, **params)


@pytest.mark.parametrize(("tolerance", "hours"), [(None, 18), (0, 18), (0.2, 20), (0.5, 26)])
def test_the_weaker_effect_must_do_and_the_expected_row_is_returned(tolerance, hours):
    explainer = fitted(WELL_PAID, c.Follows("pay", {"hours": 10}, tolerance=tolerance))
    assert answer(explainer, ROW) == {"hours": hours, "pay": 10 * hours}


def test_a_harmful_effect_must_not_undo_the_answer_when_it_is_stronger():
    model = at_least(lambda X: 20 * X["hours"] - X["pay"], 180)
    assert answer(fitted(model, c.Follows("pay", {"hours": 10}, tolerance=0.2)), ROW)["hours"] == 20


def test_a_knock_out_must_pass_in_each_story():
    rules = c.Follows("pay", {"hours": 10}, tolerance=0.2), c.Require("pay >= 180")
    assert answer(fitted(at_least(lambda X: X["hours"], 11), *rules), ROW)["hours"] == 20


def test_a_learned_equation_has_a_tolerance_by_default():
    rows = pd.DataFrame({"hours": range(41), "pay": range(0, 410, 10)})
    rules = [c.Mutable("hours"), c.Follows("pay", ["hours"])]
    explainer = fit(rows, WELL_PAID, constraints=rules, max_epochs=0, invariants=None)
    assert answer(explainer, ROW) == {"hours": 20, "pay": 200}
    assert "20% weaker or stronger" in explainer.rulebook()["meaning"][1]
    [option] = notices(explainer, explainer.explain(ROW))["options"].item()
    assert option == "Raise hours from 10 to 20. We expect that pay then goes from 100 to 200"


def test_a_row_that_only_the_tolerance_blocks_is_not_impossible_and_is_told_why():
    rules = c.Follows("pay", {"hours": 10}, tolerance=0.2), c.MaxStep("hours", up=9)
    explainer = fitted(WELL_PAID, *rules)
    rows = pd.DataFrame([ROW, {"hours": 10, "pay": 0}])
    explanation = explainer.explain(rows)
    assert explanation.status.tolist() == ["not_found", "impossible"]
    lines = why_not(explainer, rows).loc[0].set_index("rule")
    assert lines.loc["tolerance", "needed"] == pytest.approx(0.1)
    obstacles = notices(explainer, explanation)["obstacle"]
    assert [PHRASES["obstacle_tolerance"] in text for text in obstacles] == [True, False]


def test_the_other_stories_count_towards_the_budget():
    shown = []

    def model(rows):
        shown.append(len(rows))
        return WELL_PAID(rows)

    explainer = fitted(model, c.Follows("pay", {"hours": 10}, tolerance=0.2), max_evaluations=60)
    shown.clear()
    explanation = explainer.explain(ROW)
    assert explanation.counterfactuals["hours"].item() >= 20
    assert sum(shown) <= 60


EQUATIONS = {
    "straight": ({"a": 2}, lambda a: 2 * a),
    "falling": ({"a": -3}, lambda a: -3 * a),
    "levelling off": ("3 * min(a, 4)", lambda a: 3 * np.minimum(a, 4)),
    "curved": ("a * a / 2", lambda a: a * a / 2),
}


def played(row, a, own, equation, strength):
    """The rows after moving `a`, and `b` by `own`. `b` follows `a`, and `c` follows `b`."""
    b = row["b"] + own + np.round(strength * (equation(a) - equation(row["a"])))
    b = b if strength == 1 else b.clip(min=0)
    return pd.DataFrame({"a": a, "b": b, "c": row["c"] + np.round(strength * (b - row["b"]))})


@pytest.mark.filterwarnings("ignore::UserWarning")
@drawn(25)
@given(
    name=st.sampled_from(list(EQUATIONS)),
    tolerance=st.sampled_from([0, 0.25, 0.5, 1]),
    is_linear=st.booleans(),
    solver=st.sampled_from(["auto", "auto", "search"]),
    seed=st.integers(0, 999),
)
def test_equations_and_tolerances_agree_with_brute_force(name, tolerance, is_linear, solver, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.integers([0, 0, -60], [9, 31, 61], (400, 3)), columns=[*"abc"])
    merit = (rows / rows.std()) @ rng.normal(size=3) + rng.normal(0, 0.3, 400)
    model = LogisticRegression() if is_linear else HistGradientBoostingClassifier(max_iter=15)
    model.fit(rows, merit > merit.median())
    causes, equation = EQUATIONS[name]
    rules = [
        c.Follows("b", causes, tolerance=tolerance),
        c.Follows("c", {"b": 1}, tolerance=tolerance),
        c.Mutable("a", "b"),
        c.MaxStep("b", down=2, up=3),
    ]
    params = {"invariants": None, "max_epochs": 0, "change_cost": 0, "target": True}
    explainer = fit(rows, model, constraints=rules, solver=solver, **params)
    declined = rows[~model.predict(rows)].head(6)
    explanation = explainer.explain(declined)

    a, own = grid(a=range(9), own=range(-2, 4)).to_numpy().T
    scale = (rows - rows.median()).abs().median()
    for position, row in enumerate(declined.to_dict("records")):
        after = played(row, a, own, equation, 1)
        works = (after.ge(rows.min()) & after.le(rows.max())).all(axis=1).to_numpy()
        works = works & (row["b"] + own >= 0) & (row["b"] + own <= 30) & model.predict(after)
        holds = works.copy()
        for strength in (1 - tolerance, 1 + tolerance):
            holds &= model.predict(played(row, a, own, equation, strength))
        if not holds.any():
            expected = "not_found" if works.any() else "impossible"
            assert explanation.status.iloc[position] == expected
            continue
        cost = np.abs(a - row["a"]) / scale["a"] + np.abs(own) / scale["b"]
        assert explanation.details.loc[position, "cost"].item() == pytest.approx(cost[holds].min())
        assert explanation.details.loc[position, "optimal"].item()
