from sklearn_fcx import constraints as rules
from sklearn_fcx.costs import Linear, Percentile, Transitions
from tests.helpers import LOAN_RULES, fit, make_loans

MEANINGS = {
    rules.Action(
        "earn",
        shifts={"income": 1},
        amounts=range(2, 21, 2),
        limit="0.15*income",
        when="job != 'cook'",
        cost="amount / 3",
    ): "An action that raises income by the amount. The amount is 2 to 20, in steps of 2. "
    "The amount is at most 0.15 times income. It is open only where job is not 'cook'. "
    "It costs amount divided by 3.",
    rules.Mutable("age", "job"): "Apart from any actions, only these may be changed: age and job.",
    rules.Require("age >= 21").named("Adult"): "Whatever the model says, nobody is accepted "
    "unless age is at least 21.",
    rules.Custom("age < before.age + 5"): "A change is offered only if age is below the original "
    "age + 5.",
    rules.When(
        "age > 50", rules.Immutable("job")
    ): "Only where age is above 50: Never changed: job.",
    rules.Range("school", high="college"): "If school changes, it becomes at most college.",
    rules.MaxStep("age", up=5): "age rises by at most 5.",
    rules.MaxTotal({"age": 2}, 9): "2 times the change of age is at most 9.",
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
