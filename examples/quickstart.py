"""
What would it take to be predicted a high income?
=================================================

From a fitted Pipeline to advice in plain sentences.
"""

from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.constraints import Allowed, Follows, Immutable, MaxStep, Mutable, Range, When
from sklearn_fcx.datasets import load_adult

# Any fitted model will do. Pass the whole Pipeline, and the advice comes in raw units.
adult = load_adult()
X, X_new, y, _ = train_test_split(adult.data, adult.target, random_state=0)
text = X.columns.drop(["age", "hours_per_week"])
encoder = make_column_transformer(
    (OneHotEncoder(sparse_output=False), text), remainder="passthrough"
)
model = make_pipeline(encoder, HistGradientBoostingClassifier(random_state=0)).fit(X, y)

# The table's own rules freeze race and gender, and keep age and education from falling.
# The rest keep the advice to things that one could really say to a person.
rules = [
    *adult.constraints,
    Mutable("education", "hours_per_week", "occupation"),
    MaxStep("education", up=1),
    Range("education", high="Bachelors"),
    When("age > 35", Immutable("education")),
    Follows("age", {"education": 2}),  # years pass as education rises
    MaxStep("hours_per_week", down=0, up=10),
    Range("hours_per_week", high=50),
    Allowed("occupation", ["Blue-Collar", "Sales", "Service", "White-Collar"]),
]
# From the lowest up, in steps of about two years. An inner list ties levels.
schooling = [
    "School",
    "HS-grad",
    ["Some-college", "Assoc"],
    "Bachelors",
    "Masters",
    ["Prof-school", "Doctorate"],
]
explainer = FCXCounterfactualExplainer(
    target=1,
    constraints=rules,
    ordinal_features={"education": schooling},
    random_state=0,
    verbose=1,
).fit(X, y, model)

print("Learned from the table, and kept in answers:", explainer.invariants_ or "nothing")

# The people who were turned down most narrowly have the most to gain from advice.
chance = model.predict_proba(X_new)[:, 1]
rejected = X_new[(chance > 0.4) & (chance < 0.5)].head(6)
explanation = explainer.set_params(verbose=0).explain(rejected)
print(explanation)
for position in range(len(rejected)):
    print(f"\n{explanation.describe(position=position)}")
