import numpy as np
import pytest

from sklearn_fcx import constraints as rules
from sklearn_fcx.costs import Linear, Percentile, Transitions
from tests.helpers import LOAN_RULES, at_least, fit, grid, make_loans

MEANINGS = {
    rules.Action(
        "earn",
        shifts={"income": 1},
        amounts=range(2, 21, 2),
        limit="0.15*income",
        when="job != 'cook'",
        cost="amount / 3",
    ): "An action that raises income by the chosen amount. The chosen amount is 2 to 20, in steps "
    "of 2. The chosen amount is at most 0.15 times income. It is open only where job is not "
    "cook. It costs the chosen amount divided by 3.",
    rules.Mutable("age", "job"): "Apart from the actions, only these may be changed: age and job.",
    rules.Require("age >= 21").named("Adult"): "Whatever the model says, nobody is accepted "
    "unless age is at least 21. Where age is missing, a comparison with it fails.",
    rules.Custom("age < before.age + 5"): "A change of these columns is offered only if age is "
    "below the original age plus 5.",
    rules.When("age > 50", rules.Immutable("job")): "Where age is above 50: Never changed: job.",
    rules.Range("school", high="college"): "If school changes, it becomes at most college.",
    rules.MaxStep("age", up=5): "age rises by at most 5.",
    rules.MaxTotal({"age": 2}, 9): "2 times the rise in age is at most 9.",
    rules.Allowed("job", {"cook": ["clerk"]}): "job may change only from cook to clerk.",
}


def test_the_rule_book_shows_every_limit_and_cost():
    X, _ = make_loans()
    costs = {
        "age": Linear(up=2, down=float("inf"), per=5),
        "income": Percentile(),
        "job": Transitions({("cook", "clerk"): 3}),
    }
    params = LOAN_RULES | {"constraints": list(MEANINGS), "costs": costs, "max_epochs": 0}
    book = fit(X, lambda X: X["income"] > 40, **params).rulebook()
    assert book["meaning"].tolist() == [
        *MEANINGS.values(),
        "For each 5 of age, going up costs 2 and going down is forbidden.",
        "Moving income past a quarter of the training rows costs 1.",
        "Changing job from cook to clerk costs 3; any other way costs 1.",
    ]
    assert book.loc[2, ["name", "features"]].tolist() == ["Adult", ("age",)]


HOMES = grid(home=["rent", "own/mortgage"], debt=range(20), cards=[1, 2], late=[np.nan, 3, 9])


def meanings(*constraints, **params):
    explainer = fit(
        HOMES, at_least(lambda X: -X["debt"], -5), constraints=constraints, max_epochs=0, **params
    )
    book = explainer.rulebook()
    return dict(zip(book["name"], book["meaning"], strict=True))


def test_a_level_stays_as_it_is_and_a_slope_gets_no_false_direction():
    book = meanings(
        rules.Action("buy", sets={"home": "own/mortgage"}, cost=1, text="Buy a home"),
        rules.Action("close", shifts={"debt": "-debt / cards"}, cost=1),
        rules.Range("home", high="own/mortgage").named("top"),
        ordinal_features={"home": ["rent", "own/mortgage"]},
    )
    assert book["buy"] == (
        'An action that sets home to own/mortgage. It costs 1. The person is told: "Buy a home".'
    )
    assert (
        book["close"] == "An action that changes debt by minus debt divided by cards. It costs 1."
    )
    assert book["top"] == "If home changes, it becomes at most own/mortgage."


def test_the_settings_of_the_policy_are_in_the_book():
    settings = {
        "threshold": 0.72,
        "robustness": 0.75,
        "retrained": [at_least(lambda X: -X["debt"], -5)] * 4,
    }
    assert meanings(
        feature_weights={"debt": 2.5}, feature_ranges={"debt": (None, 40)}, **settings
    ) == {
        "Weight of debt": "The cost of changing debt counts 2.5 times.",
        "Range of debt": "In place of its training range, debt may change to between 0 and 40.",
        "Cut-off": "The model accepts a row if the probability of the class 1 is at least 0.72.",
        "Robustness": "Where they can, answers are chosen so that at least 75% of retrained models "
        "accept them.",
    }


@pytest.mark.parametrize(("condition", "n_rows"), [(True, 80), ("cards == 1", 40)])
def test_a_knock_out_that_fails_missing_cells_says_so(condition, n_rows):
    with pytest.warns(UserWarning, match=f"declines {n_rows} of the 240 training rows only"):
        [meaning] = meanings(rules.When(condition, rules.Require("late >= 6"))).values()
    assert meaning.endswith("Where late is missing, a comparison with it fails.")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", ["missing(late) or late >= 6", "not missing(late) and late >= 6", "not late < 6"]
)
def test_a_knock_out_that_sees_to_missing_cells_gets_no_note(text):
    [meaning] = meanings(rules.Require(text)).values()
    assert "comparison" not in meaning


def test_a_column_named_amount_is_told_from_the_amount_of_an_action():
    X = make_loans()[0][["income"]].rename(columns={"income": "amount"})
    action = rules.Action(
        "borrow",
        shifts={"amount": -1},
        amounts=[1, 2],
        limit="amount / 2",
        cost="amount / before.amount",
    )
    model = at_least(lambda X: -X["amount"], -40)
    explainer = fit(X, model, target=1, constraints=[action], max_epochs=0)
    assert explainer.rulebook()["meaning"][0] == (
        "An action that lowers amount by the chosen amount. The chosen amount is 1 or 2. "
        "The chosen amount is at most amount divided by 2. "
        "It costs the chosen amount divided by the original amount."
    )


def test_a_blank_in_an_actions_text_puts_no_article_before_a_name():
    X = grid(**{"your debt": range(20)})
    text = "Go from {before.your debt} to {your debt}"
    pay = rules.Action("pay", shifts={"your debt": -1}, amounts=[1, 2], text=text)
    explainer = fit(X, at_least(lambda X: -X["your debt"], -5), constraints=[pay], max_epochs=0)
    meaning = explainer.rulebook()["meaning"][0]
    assert "Go from [your debt, at present] to [your debt, afterwards]" in meaning
