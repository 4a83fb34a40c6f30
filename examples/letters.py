"""
What do I write to each declined applicant?
===========================================

From a table and a short policy to a letter: the reasons, then up to three options that hold after
retraining, or else what stands in the way.
"""

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.constraints import Action, MaxChanges, Range, Require
from sklearn_fcx.datasets import load_german_credit
from sklearn_fcx.inspection import reasons, why_not

# The words for the columns that a decision may rest on. The model sees no others.
LABELS = {
    "amount": "The size of the loan",
    "duration_months": "The length of the loan",
    "checking": "The balance of your current account",
    "savings": "Your savings",
    "credit_history": "Your credit history",
    "employed": "The time in your present job",
    "other_debtors": "The security that you offer",
}
credit = load_german_credit()
X, applicants, y, _ = train_test_split(credit.data[list(LABELS)], credit.target, random_state=0)
model = make_pipeline(FCXPreprocessor(), LogisticRegression(max_iter=1000)).fit(X, y)

policy = [
    Action(
        "smaller loan",
        shifts={"amount": -1},
        amounts=range(250, 10_001, 250),
        limit="0.4 * amount",
        cost="5 * amount / before.amount",
        text="borrow DM {amount:,} less",
    ),
    Action(
        "shorter term",
        shifts={"duration_months": -1},
        amounts=range(3, 37, 3),
        limit="duration_months / 2",
        cost="amount / 6",
        text="repay over {duration_months} months instead of {before.duration_months}",
    ),
    Action(
        "guarantor",
        sets={"other_debtors": "guarantor"},
        when="other_debtors == 'none'",
        cost=2,
        text="name a guarantor",
    ),
    Action(
        "save up",
        sets={"savings": "500 to 999 DM"},
        when="savings in ('under 100 DM', '100 to 499 DM')",
        cost=2.5,
        text="build up savings of DM 500 to 999",
    ),
    Action(
        "overdraft",
        sets={"checking": "under 200 DM"},
        when="checking == 'overdrawn'",
        cost=1,
        text="clear your overdraft",
    ),
    Range("duration_months", low=6).named("our shortest term of 6 months"),
    Require("amount / duration_months <= 500").named("our limit of DM 500 on a monthly payment"),
    MaxChanges(3).named("our limit of three changes"),
]
OBSTACLES = {
    "smaller loan": "the loan would have to be at least DM {:,.0f} smaller",
    "shorter term": "the term would have to be at least {:.0f} months shorter",
    "our shortest term of 6 months": "the term would have to be as short as {:.0f} months",
    "our limit of three changes": "it would take {:.0f} changes at once",
}
explainer = FCXCounterfactualExplainer(
    target="good",
    threshold=0.7,
    constraints=policy,
    robustness=0.9,
    max_epochs=0,
    random_state=0,
).fit(X, y, model)

applicants = applicants.head(80)
explanation = explainer.explain(applicants, n_counterfactuals=3, min_survival=0.9)
actions = explanation.actions
principal = reasons(explainer, applicants, n_reasons=3)
obstacles = why_not(explainer, applicants)
knocked_out = explainer.check(applicants, {})["broken"]


def lines_of(table, position):
    return table[table.index.get_level_values("position") == position]


def reason_lines(position):
    rules = [f"The loan would pass {name}" for name in knocked_out[position, 0]]
    return rules + [LABELS[name] for name in lines_of(principal, position)["reason"]]


def way_out_lines(position):
    options = actions[actions["position"] == position].groupby("rank")["text"].agg(", and ".join)
    if len(options):
        heading = "With any one of these options, and nothing else changed, you would qualify:"
        return [heading, *(f"  Option {rank + 1}: {text}." for rank, text in options.items())]
    own = lines_of(obstacles, position)
    if own.empty:  # there is a plan, but too few retrained models accept it
        return [
            "The changes that we offer would only just be enough today. They might not be by the",
            "time that you had made them, so we do not advise any.",
        ]
    lines = ["No combination of the changes that we offer would be enough."]
    for obstacle in own.dropna(subset="needed").head(1).itertuples():
        lines.append(f"It would take more: {OBSTACLES[obstacle.rule].format(obstacle.needed)}.")
    return lines


for position, (label, status) in enumerate(explanation.status.items()):
    if status != "already_target":
        print(f"Application {label}: we cannot offer you this loan. The main reasons:")
        print(*(f"  - {line}" for line in reason_lines(position)), sep="\n")
        print(*way_out_lines(position), "", sep="\n")
