"""The generator is penalised for each condition that compares numbers, linear or not."""

import pandas as pd
import pytest
import torch

from sklearn_fcx._training.penalty import RulePenalty
from sklearn_fcx.constraints import Custom, IncreaseImplies, LessEqual, MaxTotal
from tests.helpers import fit

X = pd.DataFrame({"a": [1.0, 2, 3, 4, 5], "b": [2.0, 4, 6, 8, 10], "c": [2.0, 8, 18, 32, 50]})


def penalty(rule, before, after):
    explainer = fit(X, lambda X: X["a"] > 3, max_epochs=0, constraints=[rule])
    encoding = explainer.preprocessor_._encoding
    rows = pd.DataFrame([before, after], dtype=float).to_numpy()
    encoded = torch.tensor(encoding.encode(rows, fill=True))
    return float(RulePenalty(explainer._task(X).request.rules, encoding)(*encoded, "scale"))


@pytest.mark.parametrize(
    ("rule", "after", "expected"),
    [
        (LessEqual("a", "b"), (5, 4, 8), 1 / 2),  # 1 too much, and b's unit is 2
        (LessEqual("a", "b"), (4, 4, 8), 0),
        (Custom("c == a * b"), (3, 4, 12), 0),
        (Custom("c == a * b"), (2, 4, 15), 7 / 14),
        (Custom("c / b <= 2"), (2, 4, 22), 3.5 / (14 / 6)),
        (Custom("c <= 2 * before.c"), (2, 4, 30), 14 / 14),
        (MaxTotal({"a": 1, "b": 1}, 1), (3, 6, 8), 2 / 2),
        (IncreaseImplies("a", "b", by=2), (3, 5, 8), 1 / 2),
        (Custom("c <= (9 if a > 1 else 8)"), (2, 4, 30), 0),  # it has no slope, and is left out
    ],
)
def test_the_penalty_is_the_excess_in_units_of_a_feature(rule, after, expected):
    assert penalty(rule, (2, 4, 8), after) == pytest.approx(expected, abs=1e-5)
