"""Which values a number may take."""

import numpy as np
import pandas as pd
import pytest

from sklearn_fcx.constraints import Derived, Range, Step
from sklearn_fcx.metrics import evaluate
from tests.helpers import answer, changed, fit, grid

LOANS = grid(term=[36, 60], other=range(20))


@pytest.fixture(scope="module")
def explainer():
    return fit(LOANS, lambda X: X["term"] > 40)


def test_a_number_with_few_values_keeps_to_them(explainer):
    explanation = explainer.explain({"term": 36, "other": 3})
    assert explanation.counterfactuals["term"].item() == 60
    assert explanation.details["optimal"].item()
    assert (
        explainer.explain(LOANS[:1], constraints=[Range("term", high=50)]).status.item()
        == "impossible"
    )
    assert evaluate(explainer, LOANS[:1], LOANS[:1].assign(term=48))["feasibility"] == 0


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"constraints": [Step("term", 12)]}, 48),
        ({"feature_ranges": {"term": (12, 72)}}, 41),
        ({"constraints": [Derived("term", lambda _, new: 33 + new["other"])]}, 41),
    ],
)
def test_the_user_can_say_otherwise(explainer, params, expected):
    assert answer(changed(explainer, **params), {"term": 36, "other": 3})["term"] == expected


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_scaled_dummy_lands_on_its_other_value(dtype):
    on = np.arange(90) % 3 == 0
    X = pd.DataFrame({"flag": (on - on.mean()) / on.std()}).astype(dtype)
    assert fit(X, lambda X: X["flag"] > 0).transform(X)["flag"].eq(X["flag"].max()).all()


@pytest.mark.parametrize("values", [[0, 1, 2, 4, 7] * 20, [0, 7] * 19], ids=["gaps", "seldom"])
def test_a_count_stays_a_count(values):
    assert answer(fit(grid(a=values), lambda X: X["a"] >= 3), {"a": 0}) == {"a": 3}


def test_a_range_past_the_training_range_points_to_feature_ranges(explainer):
    with pytest.warns(UserWarning, match="pass feature_ranges"):
        explainer.explain(LOANS[:1], constraints=[Range("term", 72, 84)])


def test_levels_in_feature_ranges_point_to_allowed():
    with pytest.raises(ValueError, match=r"Allowed\('job', "):
        fit(grid(job=["a", "b"]), lambda X: X["job"] == "a", feature_ranges={"job": ["a", "b"]})


@pytest.mark.parametrize("ends", [(4, 2), (2, 4)])
def test_a_range_on_grades_that_run_downwards(ends):
    params = {
        "ordinal_features": {"grade": [5, 4, 3, 2, 1]},
        "constraints": [Range("grade", *ends)],
    }
    explainer = fit(grid(grade=range(1, 6)), lambda X: X["grade"].isin([1, 3]), **params)
    assert answer(explainer, {"grade": 2}) == {"grade": 3}
