import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.constraints import Codes
from tests.helpers import answer, fit, grid

X = grid(days=[*range(30), *[999] * 40], calls=range(10))


@pytest.mark.parametrize("solver", ["direct", "search"])
def test_no_answer_leads_to_or_from_a_code(solver, tmp_path):
    tree = DecisionTreeClassifier().fit(X, X["days"].between(12, 29) | (X["calls"] > 8))
    rules = [Codes("days", [999, 12])]
    fit(X, tree, constraints=rules, solver=solver).save(tmp_path / "file")
    explainer = FCXCounterfactualExplainer.load(tmp_path / "file", tree)
    assert answer(explainer, {"days": 10, "calls": 0}) == {"days": 13, "calls": 0}
    assert answer(explainer, {"days": 999, "calls": 0}) == {"days": 999, "calls": 9}
    rows = pd.DataFrame({"days": [10, 999], "calls": 0})
    for broken in explainer.check(rows, {"days": [12, 20]})["broken"]:
        assert repr(rules[0]) in broken


def test_a_code_is_no_quantity():
    explainer = fit(X, lambda X: X["days"] >= 20, constraints=[Codes("days", 999)], max_epochs=0)
    state = explainer._fit_result.state
    days = state.schema.features[0]
    assert (days.maximum, days.mad) == (29, 7.5)
    coded, missing = state.density.factor(np.array([[999, 3], [np.nan, 3]]))
    assert coded == missing
