"""Policies of actions, against an enumeration of all their plans."""

import itertools
import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier

from sklearn_fcx import FCXCounterfactualExplainer, metrics
from sklearn_fcx.constraints import (
    Action,
    Codes,
    Derived,
    Follows,
    MaxChanges,
    Mutable,
    Range,
    Require,
)
from sklearn_fcx.inspection import common_actions, feature_importance
from sklearn_fcx.plot import ChangesDisplay, OptionsDisplay
from tests.helpers import SCRIPT, answer, at_least, changed, encoded, fit, grid
from tests.reference import drawn


def make_table(n=1500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "debt": rng.integers(0, 90, n) * 100,
            "income": rng.integers(20, 90, n) * 1000.0,
            "months": rng.choice([*range(24), 999, np.nan], n),
            "term": rng.choice([36, 60], n),
            "backer": rng.choice(["none", "parent"], n),
        }
    )
    X["ratio"] = X["debt"] / X["income"]
    merit = -20 * X["ratio"] + X["months"].clip(upper=24).fillna(9) / 12 - X["term"] / 50
    return X, (merit + X["backer"].eq("parent") / 2 + rng.normal(0, 0.2, n) > -1).astype(int)


X, Y = make_table()
MODEL = encoded(HistGradientBoostingClassifier(max_iter=30, random_state=0)).fit(X, Y)
ROWS = X.head(60)
PAY = Action(
    "pay",
    shifts={"debt": -1},
    amounts=range(500, 5001, 500),
    limit="0.05 * income",
    cost="amount / 3000",
    text="Pay ${amount:,.0f} off your debts",
)
POLICY = [
    PAY,
    Action("wait", shifts={"months": 1}, amounts=[3, 6, 12], cost="amount / 7"),
    Action(
        "shorter", sets={"term": 36}, when="term == 60", cost=1, text="{term}, not {before.term}"
    ),
    Action("back", sets={"backer": "parent"}, cost=0.8, text=SCRIPT),
    Derived("ratio", "debt / income"),
    Codes("months", [999]),
    Require("ratio <= 0.09").named("Affordability"),
    MaxChanges(3),
]


@pytest.fixture(scope="module")
def explainer():
    return fit(X, MODEL, Y, constraints=POLICY)


def least_objectives(accepts):
    amounts = itertools.product(range(0, 5001, 500), [0, 3, 6, 12], [0, 1], [0, 1])
    plans = pd.DataFrame(amounts, columns=["pay", "wait", "shorter", "back"])
    both = ROWS.reset_index().merge(plans, how="cross")
    n_taken = (both[list(plans)] > 0).sum(axis=1)
    both["debt"] -= both["pay"]
    both["months"] += both["wait"] * (both["months"] != 999)
    both["term"] = both["term"].mask(both["shorter"] == 1, 36)
    both["backer"] = both["backer"].mask(both["back"] == 1, "parent")
    both["ratio"] = both["debt"] / both["income"]
    works = both.eval("debt >= 0 and pay <= 0.05 * income and ratio <= 0.09") & (n_taken <= 3)
    objective = both.eval("pay / 3000 + wait / 7 + shorter + 0.8 * back") + 0.1 * n_taken
    return objective.where(works & accepts(both[list(X)]), np.inf).groupby(both["index"]).min()


@pytest.mark.parametrize("solver", ["direct", "search"])
def test_each_row_gets_the_cheapest_plan_or_a_proof_that_there_is_none(explainer, solver):
    least = least_objectives(lambda rows: MODEL.predict(rows) == 1)
    explanation = changed(explainer, solver=solver).explain(ROWS)
    expected = np.select([least == 0, np.isinf(least)], ["already_target", "impossible"], "found")
    assert explanation.status.tolist() == expected.tolist()
    assert len(set(expected)) == 3
    details = explanation.details
    np.testing.assert_allclose(details.eval("cost + 0.1 * n_changes"), least[expected == "found"])
    assert details["optimal"].all()
    np.testing.assert_allclose(
        explanation.actions.groupby("position")["cost"].sum(), details["cost"]
    )


@pytest.mark.parametrize("budget", [12, 60, "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_no_claim_is_refuted_by_a_model_without_structure(seed, budget):
    def accepts(rows):
        key = rows["debt"] / 100 + 7 * rows["months"].fillna(1) + rows["term"] + seed
        return (key * (2 + rows["backer"].eq("none")) % 11 == 3).to_numpy()

    least = least_objectives(accepts).to_numpy()
    explainer = fit(X, accepts, constraints=POLICY, max_epochs=0, max_evaluations=budget)
    explanation = explainer.explain(ROWS)
    details = explanation.details.droplevel("rank")
    excess = details.eval("cost + 0.1 * n_changes") - least[details.index]
    assert (excess > -1e-9).all()
    assert (excess[details["optimal"]] < 1e-9).all()
    assert np.isinf(least[explanation.status == "impossible"]).all()
    assert budget != "auto" or details["optimal"].all()


def test_a_policy_is_saved_whole(explainer, tmp_path):
    explainer.save(tmp_path / "file")
    loaded = FCXCounterfactualExplainer.load(tmp_path / "file", MODEL)
    assert loaded.constraints == POLICY
    pd.testing.assert_frame_equal(loaded.explain(ROWS).actions, explainer.explain(ROWS).actions)


def test_check_takes_amounts_and_recognises_plans_in_finished_rows(explainer):
    explanation = explainer.explain(ROWS, n_counterfactuals=3)
    checked = explainer.check(ROWS, explanation.counterfactuals)
    assert checked[["valid", "feasible"]].all(axis=None)
    np.testing.assert_allclose(checked["cost"], explanation.details["cost"])
    assert metrics.evaluate(explainer, ROWS, explanation.counterfactuals) is not None

    row = {"debt": 5000, "income": 40000, "months": 3, "term": 36, "backer": "none", "ratio": 0.125}

    def broken(changes):
        return explainer.check(row, changes)["broken"].item()

    assert broken({"pay": 1500, "wait": 6}) == ()
    assert explainer.check(row, {"pay": 1500, "wait": 6})["cost"].item() == 0.5 + 6 / 7
    assert broken({"pay": 500}) == ("Affordability",)
    assert broken({"pay": 2500}) == ("pay", "pay: the amount is above its limit")
    assert broken({"pay": 1600}) == ("pay", "pay: the amount is not on offer")
    assert broken({"pay": 1500, "shorter": 1}) == ("shorter", "shorter: it is not open to this row")
    assert broken({"debt": 3333}) == ("columns change only through actions",)


def test_every_view_speaks_in_actions(explainer):
    explanation = explainer.explain(ROWS, n_counterfactuals=2, annotate=True)
    paid = explanation.actions.query("action == 'pay' and rank == 0").iloc[0]
    assert paid["text"] == f"Pay ${paid['amount']:,.0f} off your debts"
    described = explanation.describe(position=paid["position"])
    assert f"- {paid['text']}" in described
    assert "As a result, debt falls" in described
    assert "36, not 60" in set(explanation.actions["text"])
    notes = explanation.annotations.query("feature == 'pay'")
    assert notes["role"].isin(["decision", "rule"]).all()
    assert notes.eval("500 <= low <= after <= high <= 5000").all()

    option = json.loads(explanation.to_json())["rows"][paid["position"]]["counterfactuals"][0]
    assert paid[["action", "amount", "cost", "text"]].to_dict() in option["actions"]
    assert "Pay $" in explanation._repr_html_()
    assert SCRIPT not in explanation._repr_html_()
    names = {"pay", "wait", "shorter", "back"}
    assert set(feature_importance(explanation).index) == names
    assert set(ChangesDisplay.from_explanation(explanation).shares.index) <= names
    assert (
        "pay" in OptionsDisplay.from_explanation(explanation, position=paid["position"]).cells.index
    )

    common = common_actions(explainer, ROWS)
    assert set(common.actions["feature"]) <= names
    assert "Pay $" in common.describe()
    assert explainer.check(ROWS, common.counterfactuals)[["valid", "feasible"]].all(axis=None)


@pytest.mark.parametrize(
    "params", [{"refine": False, "max_epochs": 20}, {"robustness": 0.8, "retrained": 8}]
)
def test_actions_mix_with_the_generator_and_with_robustness(params):
    explainer = fit(X, MODEL, Y, constraints=POLICY, plausibility=0.95, **params)
    explanation = explainer.explain(ROWS)
    assert len(explanation.details) >= 10
    assert explainer.check(ROWS, explanation.counterfactuals)[["valid", "feasible"]].all(axis=None)


def test_actions_mix_with_own_changes_and_consequences():
    table = pd.DataFrame({"a": np.arange(50), "b": np.arange(50) % 20, "c": np.arange(50) * 2})
    rules = [
        Action("boost", shifts={"a": 1}, amounts=[20, 40], cost="amount / 100"),
        Mutable("a", "b"),
        Follows("c", {"a": 1}),
        Range("a", high=70),
    ]
    model = at_least(lambda X: X["a"] + X["b"] / 10, 63)
    explainer = fit(table, model, constraints=rules, max_epochs=0)
    row = {"a": 20, "b": 0, "c": 0}
    assert answer(explainer, row) == {"a": 63, "b": 0, "c": 43}
    explanation = explainer.explain(row)
    assert explanation.actions["text"].tolist() == ["Raise a from 20 to 23", "boost: 40"]
    checked = explainer.check(row, explanation.counterfactuals)
    assert checked["cost"].item() == pytest.approx(explanation.details["cost"].item())


def test_actions_that_set_one_column_exclude_each_other_and_amounts_are_never_rounded():
    table = pd.DataFrame({"a": np.arange(50) / 2, "b": np.arange(50)})
    rules = [
        Action("one", sets={"a": 1}, shifts={"b": 10}),
        Action("two", sets={"a": 2}, shifts={"b": 2}, amounts=[2.5], text="Do {amount:.0f}"),
    ]
    explainer = fit(table, at_least(lambda X: X["b"], 15), constraints=rules, max_epochs=0)
    explanation = explainer.explain(pd.DataFrame({"a": [2.0, 2.0], "b": [0, 10]}))
    assert explanation.status.tolist() == ["impossible", "found"]
    assert explanation.actions["text"].tolist() == ["Do 2.5"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "debt"}, "named like a column"),
        ({"cost": -1}, "zero or more"),
        ({"cost": "1 - 2 * amount"}, "never negative"),
        ({"limit": "0.1 * incom"}, "Did you mean 'income'"),
        ({"when": "income"}, "a condition is wanted"),
        ({"text": "{amount.real}"}, "unknown field"),
        ({"text": "{amount:999999999}"}, "plain format"),
        ({"amounts": range(10**12)}, "from 1 to 2000"),
        ({"shifts": {"backer": 1}}, "holds no numbers"),
        ({"shifts": {"ratio": 1}}, "is Derived"),
        ({"sets": {"backer": "parnt"}}, "Did you mean 'parent'"),
    ],
)
def test_a_bad_action_is_refused(explainer, arguments, message):
    arguments = {"name": "other", "shifts": {"debt": -1}} | arguments
    with pytest.raises(ValueError, match=message):
        explainer.explain(ROWS, constraints=[Action(**arguments)])


def test_every_option_meets_the_floor_and_none_holds_another():
    explainer = fit(X, MODEL, Y, constraints=POLICY, robustness=0.8, retrained=10, max_epochs=0)
    explanation = explainer.explain(ROWS, n_counterfactuals=3, min_survival=1)
    assert (explanation.details["survival"] == 1).all()
    models = [MODEL, *explainer.retrained_]
    least = least_objectives(lambda rows: np.all([m.predict(rows) for m in models], axis=0))
    assert not explanation.status[np.isfinite(least)].isin(["not_found", "impossible"]).any()

    options = explanation.actions.groupby(["position", "rank"])["action"].agg(set)
    assert len(options) > len(options.xs(0, level="rank"))
    for _, own in options.groupby("position"):
        assert not any(first <= second for first, second in itertools.permutations(own, 2))
    with pytest.raises(ValueError, match="from 0 to 1"):
        explainer.explain(ROWS, min_survival=90)


def test_the_memory_of_check_does_not_grow_with_the_number_of_amounts():
    rows = pd.DataFrame({"a": np.arange(3000)})
    peaks = []
    for amounts in (range(1, 3), range(1, 2001)):
        rules = [Action("grow", shifts={"a": 1}, amounts=amounts)]
        explainer = fit(rows, lambda X: X["a"] > 2500, constraints=rules, max_epochs=0)
        tracemalloc.start()
        explainer.check(rows, {"grow": 2})
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


def test_a_floor_needs_retrained_models(explainer):
    with pytest.raises(ValueError, match="needs retrained models"):
        explainer.explain(ROWS, min_survival=0.9)


def test_an_action_may_hold_functions(tmp_path):
    rules = [PAY._with(shifts={"debt": lambda X: -1 + 0 * X["debt"]}, limit=lambda X: X["debt"])]
    explainer = fit(X, MODEL, constraints=[*rules, Mutable("term")], max_epochs=0)
    explainer.save(tmp_path / "file")
    loaded = FCXCounterfactualExplainer.load(tmp_path / "file", MODEL, constraints=rules)
    copied = pickle.loads(pickle.dumps(loaded.explain(ROWS)))
    pd.testing.assert_frame_equal(copied.actions, explainer.explain(ROWS).actions)


SMALL = grid(a=range(6), b=range(6))
DRAWN_ACTION = st.fixed_dictionaries(
    {
        "shifts": st.dictionaries(st.sampled_from("ab"), st.integers(-2, 2), min_size=1),
        "amounts": st.lists(st.integers(1, 5), min_size=1, max_size=4, unique=True),
        "limit": st.sampled_from(["9", "a", "5 - b"]),
        "cost": st.sampled_from(["amount / 3", "1", "0.5 + amount % 3", "b * amount"]),
    }
)


@drawn(40)
@given(st.lists(DRAWN_ACTION, min_size=1, max_size=3), st.integers(0, 12), st.integers(1, 3))
def test_drawn_actions_are_proved_as_by_brute_force(actions, residue, most):
    def accepts(rows):
        return (rows["a"] * 3 + rows["b"] ** 2) % 13 == residue

    def objective(row, amounts):
        taken = [
            (action, amount) for action, amount in zip(actions, amounts, strict=True) if amount
        ]
        after = {c: row[c] + sum(a["shifts"].get(c, 0) * n for a, n in taken) for c in row}
        is_open = all(n <= eval(a["limit"], dict(row)) for a, n in taken) and len(taken) <= most
        works = is_open and min(after.values()) >= 0 and accepts(after)
        return (
            sum(eval(a["cost"], row | {"amount": n}) + 0.1 for a, n in taken) if works else np.inf
        )

    plans = list(itertools.product(*([0, *action["amounts"]] for action in actions)))
    rows = SMALL[~accepts(SMALL)][::3]
    least = np.array(
        [min(objective(row, plan) for plan in plans) for row in rows.to_dict("records")]
    )
    rules = [*(Action(f"do {k}", **action) for k, action in enumerate(actions)), MaxChanges(most)]
    explainer = fit(grid(a=range(13), b=range(13)), accepts, constraints=rules, max_epochs=0)
    explanation = explainer.explain(rows)
    assert ((explanation.status == "impossible") == np.isinf(least)).all()
    found = explanation.details["cost"] + 0.1 * explanation.details["n_changes"]
    np.testing.assert_allclose(found, least[np.isfinite(least)])
    assert explanation.details["optimal"].all()


def test_two_actions_of_a_call_may_not_share_a_name(explainer):
    with pytest.raises(ValueError, match="or another action"):
        explainer.explain(ROWS, constraints=[Action("pay", shifts={"debt": -1})] * 2)
