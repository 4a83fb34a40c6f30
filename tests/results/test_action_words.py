"""An action's sentence is true to the letter, and so is the range that follows it."""

import numpy as np
import pytest

from sklearn_fcx.constraints import Action, Derived, Mutable
from tests.helpers import fit, grid

X = grid(loan=np.arange(0, 30_000, 250.0), income=[40_000.0, 60_000.0])
ROW = {"loan": 28_000, "income": 60_000}


def borrow(text, amounts=range(2000, 20_001, 2000), **options):
    return Action("borrow", shifts={"loan": -1}, amounts=amounts, text=text, **options)


def advice(*rules, row=ROW, low=14_000, high=20_000, table=X, **words):
    explainer = fit(table, lambda X: X["loan"].between(low, high), constraints=rules, max_epochs=0)
    explanation = explainer.explain(row, annotate=True)
    return explanation.describe(position=0, **words).splitlines()[1:], explanation


def test_a_format_rounds_neither_what_must_be_reached_nor_the_present_value():
    action = borrow("Owe ${loan:,.0f}, not ${before.loan:,.0f}", [500])
    lines, _ = advice(action, row=ROW | {"loan": 4499.6}, low=0, high=3999.9)
    assert lines == [
        "- Owe $3,999.6, not $4,499.6",
        "- As a result, loan falls from 4499.6 to 3999.6",
    ]


def test_a_derived_number_is_exact_if_it_is_all_that_the_person_is_told():
    table = X.assign(share=X["loan"] / X["income"])
    row = ROW | {"share": 28 / 60}
    rules = [Derived("share", "loan / income")]
    for text, told in [
        ("Reach {share:.0%}", "Reach 31.25%"),
        ("Pay {amount} for {share:.0%}", "Pay 9250 for 31%"),
    ]:
        assert advice(borrow(text, [9250]), *rules, row=row, table=table)[0][0] == f"- {told}"


@pytest.mark.parametrize("formats", [None, {"a": "{:.0f}"}])
def test_the_present_value_is_quoted_as_it_is(formats):
    explainer = fit(grid(a=range(100)), lambda X: X["a"] <= 60, max_epochs=0)
    text = explainer.explain({"a": 69.55}).describe(position=0, formats=formats)
    assert text.endswith("Lower a from 69.55 to 60")


@pytest.mark.parametrize(
    ("action", "line"),
    [
        (
            borrow("Borrow ${loan:,.0f} instead of ${before.loan:,.0f}"),
            "Borrow $20,000 instead of $28,000 ($14,000 to $20,000 works, in steps of $2,000)",
        ),
        (
            borrow("Borrow DM {amount:,} less", [8000, 9000, 12_500]),
            "Borrow DM 8,000 less (DM 8,000 or DM 9,000 or DM 12,500 works)",
        ),
        (
            borrow("Owe {loan:d} € at most", [8000, 9000]),
            "Owe 20000 € at most (19000 € or 20000 € works)",
        ),
        (borrow(None), "borrow: 8000 (8000 to 14000 works, in steps of 2000)"),
    ],
)
def test_a_range_is_in_the_terms_and_the_format_of_its_sentence(action, line):
    assert advice(action)[0][0] == f"- {line}"


def test_the_range_of_a_template_is_in_its_format_too():
    lines, _ = advice(Mutable("loan"), templates={"loan": "Borrow ${after:,.0f}"})
    assert lines == ["- Borrow $20,000 ($14,000 to $20,000 works)"]


def test_a_change_that_an_action_goes_on_from_is_told_first():
    rules = [Mutable("loan"), borrow("Then borrow {loan}", [6000], cost=0)]
    lines, explanation = advice(*rules, low=0)
    told = ["Lower loan from 28000 to 26000", "Then borrow 20000"]
    assert explanation.actions["text"].tolist() == told
    assert [line[2:].partition(" (")[0] for line in lines[:2]] == told


@pytest.mark.parametrize("text", ["{amount:q}", "{loan:s}", "{before.loan:,,}"])
def test_a_bad_format_is_refused_at_fit(text):
    with pytest.raises(ValueError, match="The text of the action 'borrow'"):
        fit(X, lambda X: X["loan"] < 9000, constraints=[borrow(text)], max_epochs=0)
