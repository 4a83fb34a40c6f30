"""
What do I write to each declined applicant?
===========================================

A policy, its words and one call give the letters: the reasons, then up to three options that hold
after retraining, or else what stands in the way.
"""

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_fcx import FCXCounterfactualExplainer, FCXPreprocessor
from sklearn_fcx.constraints import Action, MaxChanges, Range, Require
from sklearn_fcx.datasets import load_german_credit
from sklearn_fcx.inspection import notices

POLICY = [
    Action(
        "smaller loan",
        shifts={"amount": -1},
        amounts=range(250, 10_001, 250),
        limit="0.4 * amount",
        cost="5 * amount / before.amount",
        text="Borrow {amount} less",
    ),
    Action(
        "shorter term",
        shifts={"duration_months": -1},
        amounts=range(3, 37, 3),
        limit="duration_months / 2",
        cost="amount / 6",
        text="Repay over {duration_months} months instead of {before.duration_months}",
    ),
    Action(
        "guarantor",
        sets={"other_debtors": "guarantor"},
        when="other_debtors == 'none'",
        cost=2,
        text="Name a guarantor",
    ),
    Action(
        "save up",
        sets={"savings": "500 to 999 DM"},
        when="savings in ('under 100 DM', '100 to 499 DM')",
        cost=2.5,
        text="Build up savings of DM 500 to 999",
    ),
    Action(
        "overdraft",
        sets={"checking": "under 200 DM"},
        when="checking == 'overdrawn'",
        cost=1,
        text="Clear your overdraft",
    ),
    Range("duration_months", low=6),
    Require("amount / duration_months <= 500").named("payment"),
    MaxChanges(3),
]

# For each column that the model sees, and for the knock-out, the words in English and in German.
LABELS = {
    "amount": ("The size of the loan", "Die Höhe des Kredits"),
    "duration_months": ("The length of the loan", "Die Laufzeit"),
    "checking": ("The balance of your current account", "Der Stand Ihres Girokontos"),
    "savings": ("Your savings", "Ihre Ersparnisse"),
    "credit_history": ("Your credit history", "Ihre bisherigen Kredite"),
    "employed": ("The time in your present job", "Die Dauer Ihrer Beschäftigung"),
    "other_debtors": ("The security that you offer", "Ihre Sicherheiten"),
    "payment": ("A monthly payment may be DM 500 at most", "Die Rate darf höchstens 500 DM sein"),
}
ENGLISH = {
    "labels": {name: words[0] for name, words in LABELS.items()},
    "formats": {"amount": "DM {:,.0f}"},
}
DECLINED = "Wir können Ihren Antrag derzeit nicht annehmen. Die Hauptgründe:\n{reasons}\n\n"
GERMAN = {
    "labels": {name: words[1] for name, words in LABELS.items()},
    "formats": {"amount": lambda marks: f"{marks:,.0f} DM".replace(",", ".")},
    "templates": {
        "smaller loan": "Leihen Sie {amount} weniger",
        "shorter term": "Zahlen Sie in {duration_months} statt {before.duration_months} Monaten",
        "guarantor": "Benennen Sie einen Bürgen",
        "save up": "Sparen Sie 500 bis 999 DM an",
        "overdraft": "Gleichen Sie Ihr Girokonto aus",
    },
    # A letter with options needs these. `inspection.PHRASES` lists all the keys.
    "phrases": {
        "letter_options": DECLINED
        + "Jeder dieser Wege genügt, wenn alles andere bleibt:\n{options}",
        "letter_option": DECLINED + "Dies genügt, wenn alles andere bleibt:\n{options}",
        "letter_line": "Weg {number}: {option}.",
        "reason_high": "{reason} (zu hoch)",
        "reason_low": "{reason} (zu niedrig)",
    },
}

credit = load_german_credit()
columns = [name for name in LABELS if name in credit.data]
X, applicants, y, _ = train_test_split(credit.data[columns], credit.target, random_state=0)
model = make_pipeline(FCXPreprocessor(), LogisticRegression(max_iter=1000)).fit(X, y)
explainer = FCXCounterfactualExplainer(
    target="good", threshold=0.7, constraints=POLICY, robustness=0.9, random_state=0
).fit(X, y, model)

explanation = explainer.explain(applicants.head(50), n_counterfactuals=3, min_survival=0.9)
for position, text in notices(explainer, explanation.with_words(**ENGLISH))["text"].items():
    print(f"Application {applicants.index[position]}\n{text}\n")

german = notices(explainer, explanation.with_words(**GERMAN))
print(german["text"][german["status"] == "found"].iloc[0])
