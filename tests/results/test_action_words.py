"""An action's sentence is true to the letter, and so is the range that follows it."""

import pickle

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


CARDS = grid(cards=range(5), debt=range(0, 7000, 1700), job=["cook", "pilot"])


def paying(text, n_left=2, **words):
    shifts = {"cards": -1, "debt": "-debt / cards"}
    pay = Action("pay", shifts=shifts, amounts=[1, 2, 3, 4], text=text)
    explainer = fit(CARDS, lambda X: X["cards"] <= n_left, constraints=[pay], max_epochs=0)
    explanation = explainer.explain({"cards": 4, "debt": 6800, "job": "cook"})
    return pickle.loads(pickle.dumps(explanation)).with_words(**words).actions["text"].item()


@pytest.mark.parametrize(
    ("text", "n_left", "expected"),
    [
        ("Pay off {amount} cards (${amount * debt / cards:,.0f})", 2, "Pay off 2 cards ($3,400)"),
        ("Pay off {amount} cards (${amount * debt / cards:,.0f})", 0, "Pay off 4 cards ($6,800)"),
        ("Pay ${before.debt - debt:,d}", 3, "Pay $1,700"),
        ("Close {amount} {'card' if amount == 1 else 'cards'}", 3, "Close 1 card"),
        ("Close {amount} for {5 if job == 'pilot' else 9}", 3, "Close 1 for 9"),
        ("Close {amount / 4:.0f} of them", 2, "Close 0.5 of them"),
        ("Owe {debt / cards} on each", 0, "pay: 4"),
    ],
)
def test_a_field_may_be_computed(text, n_left, expected):
    assert paying(text, n_left) == expected
    assert paying("other words", n_left, templates={"pay": text}) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{amount * dept}", "Did you mean 'debt'"),
        ("{open(1)}", "no function 'open'"),
        ("{amount * (before.debt - debt)}", "reads the row as it was"),
        ("{job + 1}", "a number is wanted"),
    ],
)
def test_a_bad_computed_field_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        paying(text)


@pytest.mark.parametrize(
    ("text", "formats", "expected"),
    [
        ("Pay {amount}", {"cards": "{:.2f} €"}, "Pay 2.00 €"),
        ("Pay ${amount}", {"cards": "${:.2f}"}, "Pay $2.00"),
        ("Close {amount} accounts", {"cards": "{} cards"}, "Close 2 accounts"),
        ("Close {amount}", {"pay": "{} cards", "cards": "{:.2f}"}, "Close 2 cards"),
        ("Owe {debt}", {"debt": lambda n: f"{n:,} €".replace(",", ".")}, "Owe 3.400 €"),
        (None, {"cards": "{:.1f}"}, "pay: 2.0"),
    ],
)
def test_formats_reach_the_text_of_an_action(text, formats, expected):
    assert paying(text, formats=formats) == expected
