"""Follow the printed words as a person would. The model must accept, and the rules must hold."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from sklearn_fcx import constraints as c
from sklearn_fcx._results.digits import exactly
from sklearn_fcx._results.phrases import PHRASES
from sklearn_fcx.inspection import common_actions
from tests.helpers import fit, grid
from tests.reference import drawn, obeys

NUMBER = r"\$?(-?[\d,]*\.?\d+)([%k]?)"
PRECISION = {"n0": Decimal(1), "n1": Decimal("0.001"), "n2": Decimal(1)}
FORMATS = {"n0": lambda value: f"${value / 1000:,.0f}k", "n1": "{:.0%}", "n2": "{:.0f}"}
RULES = [
    c.Step("n0", 250),
    c.MaxStep("n0", down=900, up=1500),
    c.MaxStep("n1", down=0.2, up=0.15),
    c.MaxTotal({"n0": 1, "n2": 100}, 3000),
    c.IncreaseImplies("n1", "n2"),
]


def table_and_model(seed, kind):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "n0": rng.integers(0, 9000, 400),
            "n1": rng.random(400).round(3),
            "n2": rng.integers(0, 30, 400),
        }
    )
    y = X["n0"] / 3000 + 3 * X["n1"] + X["n2"] / 10 + rng.normal(0, 0.7, 400) > 5
    make = LogisticRegression if kind == "linear" else HistGradientBoostingClassifier
    return X, make(max_iter=500 if kind == "linear" else 15).fit(X, y.astype(int))


def numbers_in(text):
    scale = {"": 1, "%": Decimal("0.01"), "k": 1000}
    found = re.findall(NUMBER, text)
    return [Decimal(digits.replace(",", "")) * scale[unit] for digits, unit in found]


def values_allowed(line, row, rng):
    """The column that a line is about, and 200 values that its words allow."""
    verb, name, advice, note = re.fullmatch(r"- (\w+) (n\d) ([^(]*)(.*)", line).groups()
    values = [numbers_in(advice)[-1]] * 200
    if "works" in note and len(numbers_in(note.partition("works")[0])) == 2:
        low, high, step = [*numbers_in(note), PRECISION[name]][:3]
        n_steps = int((high - low) / step)
        picks = np.clip(rng.integers(-n_steps, 2 * n_steps + 1, 200), 0, n_steps)
        values = [low + step * int(pick) for pick in picks]
    if advice.startswith("by"):
        sign = 1 if verb == "Raise" else -1
        values = [Decimal(str(row[name].item())) + sign * value for value in values]
    return name, np.array(values, float)


def assert_accepted(X, model, rules, before, after):
    assert model.predict(after).all()
    for rule in rules:
        assert obeys(rule, X, before, after.round(9)).all(), rule


@drawn(20)
@given(
    seed=st.integers(0, 99),
    kind=st.sampled_from(["linear", "trees"]),
    rules=st.lists(st.sampled_from(RULES), max_size=3, unique_by=id),
    annotate=st.booleans(),
    formats=st.sampled_from([None, FORMATS]),
    by_amount=st.booleans(),
)
def test_any_values_that_a_description_allows_work(seed, kind, rules, annotate, formats, by_amount):
    X, model = table_and_model(seed, kind)
    rows = X[model.predict(X) == 0][:5]
    explainer = fit(X, model, constraints=rules, change_cost=0)
    explanation = explainer.explain(rows, n_counterfactuals=2, annotate=annotate)
    verbs = {"up": "Raise", "down": "Lower"}
    templates = {(n, way): f"{verbs[way]} {n} by {{amount}}" for n in X for way in verbs}
    words = {"formats": formats, "templates": templates if by_amount else None}
    rng = np.random.default_rng(0)
    for position, rank in explanation.details.index:
        row = rows.iloc[[position]]
        lines = explanation.describe(position=position, rank=rank, **words).splitlines()
        advice = [values_allowed(line, row, rng) for line in lines[1:] if "Note" not in line]
        before = pd.concat([row] * 200)
        assert_accepted(X, model, rules, before, before.assign(**dict(advice)))


@drawn(8)
@given(
    seed=st.integers(0, 99),
    kind=st.sampled_from(["linear", "trees"]),
    rules=st.lists(st.sampled_from(RULES[1:]), max_size=2, unique_by=id),
)
def test_a_common_action_works_for_all_who_are_counted(seed, kind, rules):
    X, model = table_and_model(seed, kind)
    rules = [RULES[0], *rules]
    result = common_actions(fit(X, model, constraints=rules), X[:120])
    for number, description in result.summary()["description"].items():
        before = X[:120][result.assignment.eq(number).fillna(False)]
        after = before.astype(float)
        for sentence in description.split("; "):
            verb, name, rest = sentence.split(" ", 2)
            value = float(numbers_in(rest)[0])
            if rest.startswith("by"):
                after[name] += value if verb == "Raise" else -value
            else:
                after[name] = (np.maximum if verb == "Raise" else np.minimum)(after[name], value)
        assert_accepted(X, model, rules, before, after)


def test_ranges_hold_together_where_each_would_go_further_alone():
    X = grid(a=range(21), b=range(21))
    explainer = fit(X, lambda X: (X["a"] >= 5) & (X["b"] >= 5) & (X["a"] + X["b"] <= 20))
    notes = explainer.explain(X[:1], annotate=True).annotations
    assert notes["low"].tolist() == [5, 5]
    assert 19 <= notes["high"].sum() <= 20


def test_a_range_is_as_robust_as_was_asked():
    X = grid(a=range(40))
    retrained = [lambda X: X["a"].between(15, 30)] * 12
    explainer = fit(X, lambda X: X["a"] >= 10, retrained=retrained, robustness=0.9)
    notes = explainer.explain(X[:1], annotate=True).annotations
    assert notes[["low", "high"]].to_numpy().tolist() == [[15, 30]]


def test_a_number_with_few_values_lists_those_that_work():
    explainer = fit(grid(term=[12, 24, 36, 60] * 30), lambda X: X["term"] < 40)
    text = explainer.explain({"term": 60}, annotate=True).describe(position=0)
    assert text.endswith("from 60 to 36 (12 or 24 or 36 works)")


@pytest.mark.parametrize(
    ("style", "value", "text"),
    [
        ("${:,.0f}".format, 1234.56, "$1,234.56"),
        ("${:,.2f}".format, 1234.5, "$1,234.50"),
        ("{:.0%}".format, 0.004, "0.4%"),
        ("{:.0f}%".format, 0.4, "0.4%"),
        ("{:.1e}".format, -123456, "-1.23456e+05"),
        ("{:d} months".format, 17, "17 months"),
        (lambda v: f"{v // 1000}k", 12_345, "12.345k"),
        (lambda v: f"{v:,.1f} €".translate(str.maketrans(",.", ".,")), 1234.56, "1.234,56 €"),
        (lambda v: f"{v / 12:.1f} years", 18, "1.5 years"),
        (lambda v: f"{v / 12:.0f} years", 65, "5 years (exactly 65)"),
    ],
)
def test_a_format_never_rounds_what_a_person_must_reach(style, value, text):
    assert exactly(style, value, 1 if isinstance(value, int) else 0.001, PHRASES["exactly"]) == text


TEXTS = {
    "amount": "Add ${{amount:{spec}}} to {name}",
    "column": "Bring {name} to ${{{name}:{spec}}}, from ${{before.{name}:{spec}}}",
}
AMOUNTS = {
    "n0": [range(500, 6001, 500), [333.3, 1000.5, 2499.99, 5000]],
    "n1": [np.arange(1, 30) / 40, [0.0625, 0.25, 1 / 3, 0.7]],
}


def values_offered(line):
    """The column that an action's line is about, and each value that its words allow."""
    advice, note = re.search(r"(\$[^(]*)(.*)", line).groups()
    name = re.search(r"n\d", line)[0]
    values = numbers_in(advice)[:1]
    if "in steps of" in note:
        low, high, step = numbers_in(note)
        values += [low + step * k for k in range(int((high - low) / step) + 1)]
    elif "works" in note:
        values += numbers_in(note)
    return name, values


@drawn(30)
@given(
    seed=st.integers(0, 99),
    kind=st.sampled_from(["linear", "trees"]),
    terms=st.sampled_from(list(TEXTS)),
    spec=st.sampled_from(["", ",.0f", ".1f", "d", ".0%"]),
    is_even=st.booleans(),
    fraction=st.sampled_from([0, 0.6]),
)
def test_any_values_that_the_sentences_of_actions_allow_work(
    seed, kind, terms, spec, is_even, fraction
):
    X, model = table_and_model(seed, kind)
    X = X.astype(float)
    rows = X[model.predict(X) == 0][:5].assign(n0=lambda rows: rows["n0"] + fraction)
    actions = [
        c.Action(
            f"more {name}",
            shifts={name: 1},
            amounts=amounts[not is_even],
            cost=f"(amount / {X[name].max()}) ** 2",
            text=TEXTS[terms].format(name=name, spec=spec),
        )
        for name, amounts in AMOUNTS.items()
    ]
    explanation = fit(X, model, constraints=actions, max_epochs=0).explain(rows, annotate=True)
    assert len(explanation.details)
    for position, _ in explanation.details.index:
        row = rows.iloc[position]
        lines = explanation.describe(position=position).splitlines()[1:]
        offered = dict(values_offered(line) for line in lines if "$" in line)
        after = grid(**offered).astype(float)
        after = after + row[list(offered)] if terms == "amount" else after
        assert model.predict(pd.DataFrame(dict(row) | dict(after)).round(12)).all(), lines
        for line in (line for line in lines if ", from" in line):
            present = row[re.search(r"n\d", line)[0]]
            assert float(numbers_in(line.partition(", from")[2])[0]) == pytest.approx(present)
