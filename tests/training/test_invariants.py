"""What always holds in a table is learned, and answers keep it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from sklearn_fcx import FCXCounterfactualExplainer, constraints
from sklearn_fcx._fitting.invariants.learning import learn_invariants
from sklearn_fcx._tables.schema import learn_schema
from sklearn_fcx._tables.table import Table
from sklearn_fcx.constraints import Custom, Derived, Immutable, LessEqual, Mutable, Range
from sklearn_fcx.inspection import draft_rules
from tests.helpers import answer, changed, fit


def noise(rng, n, n_numbers=3, n_categories=2):
    numbers = {f"x{i}": rng.normal(i, 1 + i % 4, n).round(i % 3) for i in range(n_numbers)}
    levels = {
        f"c{i}": rng.choice(list("abcd"), n, p=[0.6, 0.2, 0.1, 0.1]) for i in range(n_categories)
    }
    return pd.DataFrame(numbers | levels)


def planted(n=1500):
    rng = np.random.default_rng(0)
    X = noise(rng, n)
    X["taken"] = rng.integers(0, 20, n)
    X["passed"] = rng.binomial(X["taken"], 0.7)
    X["minutes"] = rng.uniform(0, 400, n).round(1)
    X["charge"] = (0.17 * X["minutes"]).round(2)
    X["day"], X["night"] = rng.integers(100, 200, (2, n))
    X["calls"] = X["day"] + X["night"]
    X["net"] = rng.choice(["none", "dsl", "fibre"], n)
    X["tv"] = np.where(X["net"] == "none", "no net", rng.choice(["yes", "no"], n))
    X["plan"] = rng.choice(["yes", "no"], n)
    X["mails"] = (X["plan"] == "yes") * rng.integers(0, 40, n)
    X["days"] = np.where(rng.random(n) < 0.5, 999, rng.integers(0, 30, n))
    return X


X = planted()
PLANTED = [
    LessEqual("passed", "taken"),
    Custom("-0.0051 <= charge - 0.17 * minutes <= 0.0051"),
    Custom("calls - day - night == 0"),
    Custom("net != 'none' or tv == 'no net'"),
    Custom("tv != 'no net' or net == 'none'"),
    Custom("plan != 'no' or mails == 0"),
    Custom("days <= 29 or days >= 999"),
]


def learned(table):
    return fit(table, lambda X: X["x0"] > 0, max_epochs=0).invariants_


def test_planted_invariants_are_found_and_nothing_else():
    found = learned(X)
    assert sorted(map(repr, found)) == sorted(map(repr, PLANTED))
    assert [eval(repr(rule), vars(constraints)) for rule in found] == found


def test_they_are_found_among_missing_cells_and_a_few_faulty_rows():
    table = X.mask(np.random.default_rng(1).random(X.shape) < 0.02).assign(constant=1)
    table.loc[7, ["passed", "charge", "calls"]] = 19, 60, 210
    assert sorted(map(repr, learned(table))) == sorted(map(repr, PLANTED))


@pytest.mark.parametrize("n_rows", [20, 400])
@pytest.mark.parametrize("seed", range(3))
def test_independent_columns_have_none(seed, n_rows):
    assert learned(noise(np.random.default_rng(seed), n_rows, 30, 10)) == []


ROW = X.query("net == 'none' and plan == 'no' and taken == 5 and days < 30").iloc[0].to_dict()


@pytest.mark.parametrize("solver", ["direct", "search"])
@pytest.mark.parametrize(
    ("column", "least", "moves_too"),
    [
        ("passed", 8, {"taken"}),
        ("charge", ROW["charge"] + 3, {"minutes"}),
        ("calls", ROW["calls"] + 9, {"day", "night"}),
        ("mails", 5, {"plan"}),
        ("days", 500, set()),
    ],
)
def test_an_answer_moves_what_belongs_together(column, least, moves_too, solver):
    table = X[[c for c in X if c not in ("c0", "c1", "net", "tv")]].assign(plan=X["plan"] == "yes")
    row = {name: ROW[name] for name in table} | {"plan": False}
    model = LinearRegression().fit(table, table[column])
    params = {"target": (least - 1e-6, None), "plausibility": 0.999, "solver": solver}
    explainer = fit(table, model, max_epochs=0, **params)
    explanation = explainer.explain(row)
    others = set(explanation.changes["feature"]) - {column}
    assert others <= moves_too
    assert len(others) == bool(moves_too)
    assert explanation.details["plausible"].item()
    assert explainer.check(row, explanation.counterfactuals)["unusual"].item() == ()

    cheapest = changed(explainer, plausibility=None).explain(row)
    assert (
        explanation.details["lower_bound"].fillna(0).item()
        <= cheapest.details["cost"].item() + 0.11
    )
    assert not cheapest.details["plausible"].item()
    assert len(explainer.check(row, cheapest.counterfactuals)["unusual"].item()) == 1


def test_they_cost_nobody_an_answer_and_bind_no_row_that_breaks_them(tmp_path):
    table = X[["passed", "taken"]]
    model = lambda X: X["passed"] >= 8  # noqa: E731
    fit(table, model, plausibility=0.999).save(tmp_path / "file")
    explainer = FCXCounterfactualExplainer.load(tmp_path / "file", model)
    assert explainer.invariants_ == PLANTED[:1]
    assert explainer.rulebook()["meaning"].item().startswith("Learned")

    row = {"passed": 4, "taken": 5}
    assert answer(explainer, row) == {"passed": 8, "taken": 8}
    stuck = explainer.explain(row, constraints=[Immutable("taken")]).details
    assert stuck[["cost", "plausible"]].iloc[0].tolist() == [pytest.approx(4 / 3, abs=0.4), False]
    assert explainer.check({"passed": 6, "taken": 5}, {"passed": 8})["unusual"].item() == ()
    assert changed(explainer, invariants=None).check(row, {"passed": 8})["unusual"].item() == ()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([LessEqual("passd", "taken")], "Did you mean 'passed'"),
        ([Range("taken", 1)], "constraints"),
    ],
)
def test_a_bad_list_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        fit(X, lambda X: X["x0"] > 0, max_epochs=0, invariants=given)


def test_the_best_answer_ignores_the_batch_and_the_number_of_options():
    table = X[["passed", "taken", "minutes", "charge", "x1"]]
    model = LinearRegression().fit(table, table["passed"] + table["charge"] / 4 + table["x1"] / 2)
    # No answer can tie with this target. At a tie, the model's own last bits vary with the batch.
    explainer = fit(table, model, target=(22.0013, None), plausibility=0.95, max_epochs=0)
    rows = table.head(24)
    best = explainer.explain(rows, n_counterfactuals=3).counterfactuals.xs(0, level="rank")
    in_parts = pd.concat([explainer.transform(rows[:5]), explainer.transform(rows[5:])])
    assert best.to_numpy().tolist() == in_parts.iloc[best.index].to_numpy().tolist()


@pytest.mark.parametrize("n_calls", [2, 5, 9])
def test_a_gap_is_found_among_many_repeated_rows(n_calls):
    rng = np.random.default_rng(0)
    days = np.where(rng.random(4000) < 0.8, 999, rng.integers(0, 30, 4000))
    table = pd.DataFrame({"days": days, "calls": rng.integers(n_calls, size=4000)})
    explainer = fit(table, lambda X: X["days"] < 657, plausibility=0.95, max_epochs=0)
    assert explainer.invariants_ == [Custom("days <= 29 or days >= 999")]
    assert answer(explainer, {"days": 999, "calls": 0})["days"] == 29


def with_formulas(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "first": rng.integers(400, 2000, n),
            "second": rng.integers(300, 1200, n) * (rng.random(n) < 0.4),
            "months": rng.integers(1, 72, n),
            "monthly": rng.uniform(20, 110, n).round(2),
            "debt": rng.integers(500, 30000, n),
            "income": rng.integers(20000, 90000, n),
            "height": rng.normal(170, 9, n).round(),
            "weight": rng.normal(75, 12, n).round(1),
        }
    )
    faults = (rng.random(n) < 0.05) * rng.integers(50, 2500, n)
    table["area"] = table["first"] + table["second"] + faults
    table["total"] = (table["months"] * table["monthly"] * rng.uniform(0.955, 1.045, n)).round(2)
    table["burden"] = (table["debt"] / table["income"]).round(3)
    table["bmi"] = (10_000 * table["weight"] / table["height"] ** 2).round(1)
    return table


def test_a_sum_that_mostly_holds_a_product_within_a_band_and_ratios_are_found():
    assert [rule.function for rule in learned(with_formulas().assign(x0=0))] == [
        "area - first - second == 0",
        "0.95 * months * monthly <= total <= 1.05 * months * monthly",
        "-0.00051 <= burden - debt / income <= 0.00051",
        "-0.051 <= bmi - 10000 * weight / height ** 2 <= 0.051",
    ]


@pytest.mark.parametrize("seed", range(1, 4))
def test_the_same_column_is_taken_for_the_result_in_any_order_of_columns(seed):
    table = with_formulas(seed=seed).sample(frac=1, axis=1, random_state=seed).assign(x0=0)
    texts = " ".join(rule.function for rule in learned(table))
    assert all(part in texts for part in ("area - ", "<= total <=", "<= burden - ", "<= bmi - "))


def test_columns_that_are_mostly_zero_or_only_correlated_give_no_formula():
    rng = np.random.default_rng(0)
    rare = rng.integers(1, 500, (2000, 4)) * (rng.random((2000, 4)) < 0.04)
    alike = np.exp(rng.normal(0, 0.5, (2000, 1)) + rng.normal(0, 0.1, (2000, 6))).round(3)
    rules = learned(pd.DataFrame(np.hstack([rare, alike])).add_prefix("x"))
    assert [rule for rule in rules if isinstance(rule, Custom)] == []


@pytest.mark.parametrize("solver", ["direct", "search"])
def test_answers_keep_a_sum_and_a_product_that_their_rows_keep(solver):
    table = with_formulas()[["first", "second", "area", "months", "monthly", "total"]]
    model = LinearRegression().fit(table, table["area"] + table["total"] / 2)
    explainer = fit(table, model, target=(3000, None), plausibility=0.95, max_epochs=0)
    rows = table.query("area == first + second").head(40)
    after = changed(explainer, solver=solver).transform(rows)
    assert (model.predict(after) >= 3000).all()
    assert after.eval("area == first + second and 0.95 <= total / months / monthly <= 1.05").all()


def tied(*rules):
    table = X[["minutes", "charge", "x1"]]
    model = LinearRegression().fit(table, table["minutes"] + 20 * table["x1"])
    params = {"target": (260, None), "plausibility": 1.0, "max_epochs": 0}
    return fit(table, model, constraints=list(rules), **params)


def test_fit_says_when_an_invariant_ties_a_mutable_column_to_a_frozen_one(recwarn):
    tied(Mutable("minutes", "charge", "x1"))
    assert not recwarn
    with pytest.warns(UserWarning, match=r"'minutes' is Mutable.* 100% .*0.17.* to 'charge'"):
        tied(Mutable("minutes", "x1"))


def test_a_role_shows_where_an_invariant_redirected_an_answer():
    row = {"minutes": 200.0, "charge": 34.0, "x1": 1.0}
    redirected = tied(Immutable("charge")).explain(row, annotate=True)
    assert redirected.annotations[["feature", "role"]].values.tolist() == [["x1", "invariant"]]
    note = "a cheaper change would not fit the other values"
    assert note not in redirected.describe()  # of an only step, it would read as "needless"
    followed = tied(Immutable("x1")).explain(row, annotate=True)
    assert followed.annotations["role"].tolist() == ["decision", "invariant"]
    assert note in followed.describe()


@pytest.mark.parametrize("decimals", [1, 3])
def test_a_multiple_keeps_the_digits_that_it_needs(decimals):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"points": rng.integers(0, 33, 600), "other": rng.normal(size=600)})
    X["percent"] = (3.125 * X["points"]).round(decimals)
    draft = draft_rules(X, X["points"] > 16, target=True)
    [derived] = [rule for rule in draft.constraints if isinstance(rule, Derived)]
    computed = X.eval(derived.function.removeprefix("round(").split(",")[0].rstrip(")"))
    assert computed.to_numpy() == pytest.approx(X[derived.feature].to_numpy(), abs=0.051)


@pytest.mark.parametrize(
    ("levels", "cuts", "expected"),
    [
        ([1, 0], [37], "level == (1 if weeks < 37 else 0)"),
        ([True, False], [37], "level == (True if weeks < 37 else False)"),
        (
            ["very", "a bit", "no"],
            [32, 37],
            "level == ('very' if weeks < 32 else 'a bit' if weeks < 37 else 'no')",
        ),
    ],
)
def test_a_level_that_a_number_decides_is_learned_and_kept(levels, cuts, expected):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"weeks": rng.integers(25, 44, 500), "weight": rng.normal(3, 1, 500)})
    X["level"] = np.array(levels)[np.searchsorted(cuts, X["weeks"], "right")]
    assert Custom(expected) in learn_invariants(Table(learn_schema(X), X))
    explainer = fit(X, lambda X: X["weeks"] >= 38, plausibility=1.0, max_epochs=0)
    assert explainer.transform(X.head(20))["level"].eq(levels[-1]).all()
    assert not explainer.check(X[X["weeks"] < 37][:1], {"weeks": 38})["plausible"].item()
