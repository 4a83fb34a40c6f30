"""
How do I explain a scorecard?
=============================

Pass its points as the model, and the cut-off as the target. A scorecard is read, so there is no
need to train, and each answer comes with a proof. This example needs optbinning.
"""

from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.constraints import Mutable, NonIncreasing, Step
from sklearn_fcx.datasets import load_german_credit

X, y = load_german_credit(return_X_y=True)
scorecard = Scorecard(
    BinningProcess(list(X)),
    LogisticRegression(),
    scaling_method="pdo_odds",
    scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
).fit(X, (y == "bad").astype(int))

CUT_OFF = 500
rules = [
    Mutable("amount", "duration_months"),
    NonIncreasing("amount", "duration_months"),
    Step("amount", 100),
]
explainer = FCXCounterfactualExplainer(
    target=(CUT_OFF, None), constraints=rules, plausibility=None
).fit(X, blackbox=scorecard.score)

explanation = explainer.explain(X[scorecard.score(X) < CUT_OFF])
print(explanation.status.value_counts())
print(f"Proved cheapest: {explanation.details['optimal'].mean():.0%}")
first_answered = explanation.details.index[0][0]
print(explanation.describe(position=first_answered))
