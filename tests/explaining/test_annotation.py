import numpy as np
import pandas as pd
import pytest

from sklearn_fcx import constraints as c
from tests.helpers import at_least, fit, grid


def test_roles_and_ranges():
    X = grid(a=range(30), b=range(9), twice=[0, 1, 2])
    rules = [c.IncreaseImplies("a", "b"), c.Derived("twice", lambda _, new: 2 * new["a"])]
    # Going too far loses the approval again, and the range must stop at the first gap.
    explainer = fit(X, lambda X: 1.0 * (X["a"].between(10, 14) | (X["a"] > 20)), constraints=rules)
    row = {"a": 3, "b": 3, "twice": 6}
    assert explainer.explain(row).annotations is None
    explanation = explainer.explain(row, annotate=True)
    notes = explanation.annotations
    assert notes.iloc[:, :5].equals(explanation.changes)
    assert notes.iloc[:, 5:].to_numpy().tolist() == [
        ["decision", 0, 10, 14],
        ["rule", 1, 4, 8],
        ["follows", 1, 20, 20],
    ]
    assert explanation.describe(position=0).splitlines()[1:3] == [
        "- Raise a from 3 to 10 (10 to 14 works)",
        "- Raise b from 3 to 4 (a rule needs this, not the decision; 4 to 8 works)",
    ]


def test_a_change_for_plausibility_is_called_so():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": (a := rng.integers(0, 30, 600)), "b": a + rng.integers(-2, 3, 600)})
    explainer = fit(X, at_least(lambda X: X["a"], 22), plausibility=0.95)
    notes = explainer.explain({"a": 10, "b": 10}, annotate=True).annotations
    assert notes["role"].tolist() == ["decision", "plausibility"]


def test_the_end_of_a_range_is_found_on_a_fine_grid():
    explainer = fit(grid(a=np.arange(0, 100_000, 997)), lambda X: X["a"].between(20_000, 77_777))
    notes = explainer.explain(grid(a=[5, 50_000]), annotate=True).annotations
    assert notes["high"].item() == 77_777
    assert notes["low"].item() == pytest.approx(20_000, abs=0)


@pytest.mark.parametrize(
    ("template", "line"),
    [
        ("Pay off {amount}", "Pay off $15 ($15 to $25 works)"),
        ("Pay off {amount}, leaving {after}", "Pay off $15, leaving $20 ($10 to $20 works)"),
        ("Pay some off", "Pay some off (debt at $10 to $20 works)"),
    ],
)
def test_a_range_is_worded_in_the_terms_of_its_template(template, line):
    explainer = fit(grid(debt=range(40)), lambda X: X["debt"].between(10, 20))
    explanation = explainer.explain({"debt": 35}, annotate=True)
    text = explanation.describe(position=0, formats={"debt": "${}"}, templates={"debt": template})
    assert text.splitlines()[1] == f"- {line}"
