"""Letters that can be sent as they are."""

import numpy as np
import pandas as pd
import pytest

from sklearn_fcx import constraints as c
from sklearn_fcx.inspection import notices
from tests.helpers import at_least, fit, grid

X = grid(loan_term=range(6, 61), age=range(20, 25))
ROW = {"loan_term": 48, "age": 20}
SHORTER = c.Action(
    "shorter",
    shifts={"loan_term": -1},
    amounts=range(6, 43, 6),
    text="Repay over {loan_term} months.",
)


def option(model, rules, annotate=False, **words):
    explainer = fit(X, model, constraints=rules, max_epochs=0)
    explanation = explainer.explain(ROW, annotate=annotate).with_words(**words)
    return notices(explainer, explanation)["text"].item().split("changes:\n")[1]


@pytest.mark.parametrize(
    ("rules", "shortest", "text"),
    [
        ([], 0, "Lower loan term from 48 to 36."),
        ([c.Range("loan_term", low=24)], 0, "Lower loan term from 48 to 36."),
        ([], 24, "Lower loan term from 48 to 36 (24 to 36 works; going further may not work)."),
        ([], 36, "Lower loan term from 48 to 36 (going further may not work)."),
        ([SHORTER], 0, "Repay over 36 months."),
        ([SHORTER], 30, "Repay over 36 months (30 or 36 works; going further may not work)."),
        (
            [SHORTER, c.Require("loan_term >= 30")],
            0,
            "Repay over 36 months (30 or 36 works; going further may not work).",
        ),
    ],
)
def test_an_option_says_where_it_stops_working_if_it_does(rules, shortest, text):
    assert option(lambda rows: rows["loan_term"].between(shortest, 36), rules, True) == text


def test_a_template_words_what_happens_meanwhile_unless_it_is_an_order():
    model = at_least(lambda rows: -rows["loan_term"], -36)
    rules = [c.Mutable("loan_term"), c.Meanwhile("age", "age + 1")]
    text = option(model, rules, templates={"age": "By then you will be {after}"})
    assert text.endswith("By then you will be 21.")

    rules = [c.Meanwhile("loan_term", "loan_term + 1")]
    text = option(model, rules, templates={"loan_term": "Ask for {after} months"})
    assert text == "Ask for 35 months.\n\nWe assume that meanwhile loan term goes from 35 to 36."


def test_one_cause_gives_one_reason():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        rng.integers([10, 100], [99, 110], (300, 2)), columns=["used", "card_limit"]
    )
    rows["share"] = rows["used"] / rows["card_limit"]
    model = at_least(lambda rows: -rows["used"] / 100 - rows["share"], -1)
    explainer = fit(
        rows, model, constraints=[c.Derived("share", "used / card_limit")], max_epochs=0
    )
    for reasons in notices(explainer, explainer.explain(rows.head(20)))["reasons"]:
        assert sum("used" in reason for reason in reasons) == 1
        assert not any("_" in reason for reason in reasons)
