"""A rule that takes several features takes a selector too."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_selector
from skrub import selectors

from sklearn_fcx import FCXCounterfactualExplainer
from sklearn_fcx.constraints import Follows, Immutable, Mutable, Range, SeenTogether, When
from tests.helpers import fit

TEXT = make_column_selector(dtype_exclude="number")


def fitted(loans, model, *rules):
    return fit(loans[0], model, target="good", max_epochs=0, constraints=list(rules))


@pytest.mark.parametrize(
    ("rule", "named"),
    [
        (Immutable(TEXT, "age"), Immutable("school", "job", "sex", "age")),
        (Mutable(selectors.numeric() - "age"), Mutable("income")),
        (Immutable(selectors.cardinality_below(3)), Immutable("sex")),
        (
            When("age > 30", Immutable(selectors.glob("inc*"))),
            When("age > 30", Immutable("income")),
        ),
        (SeenTogether(TEXT), SeenTogether("school", "job", "sex")),
        (Follows("age", selectors.numeric()), Follows("age", ["income"])),
    ],
)
def test_a_selector_is_the_names_that_it_chooses(loans, model, rejected, rule, named, tmp_path):
    explainer = fitted(loans, model, rule)
    expected = fitted(loans, model, named).explain(rejected).to_json()
    assert explainer.constraints[0] is rule
    assert explainer.explain(rejected).to_json() == expected
    assert clone(explainer).fit(loans[0], None, model).explain(rejected).to_json() == expected
    explainer.save(tmp_path / "file")
    assert FCXCounterfactualExplainer.load(tmp_path / "file", model).constraints == [named]


def test_a_call_and_a_pickled_explainer_take_selectors(loans, model, rejected):
    explainer = pickle.loads(pickle.dumps(fitted(loans, model, Immutable(TEXT))))
    explanation = explainer.explain(rejected, constraints=[Immutable(selectors.integer())])
    assert set(explanation.changes["feature"]) == {"income"}


@pytest.mark.parametrize("selector", [make_column_selector("wage"), selectors.glob("wage*")])
def test_a_selector_that_matches_nothing_is_named(loans, model, selector):
    with pytest.raises(ValueError, match=r"wage.* matches no column"):
        fitted(loans, model, Immutable(selector))


ARRAY = np.array([[0.0, 0, 0], [9, 9, 9], [4, 5, 6]])


def total_is_high(rows):
    return np.asarray(rows).sum(1) > 5


@pytest.mark.parametrize(
    "mask",
    [
        [True, True, False],
        np.array([True, True, False]),
        (True, True, False),
        lambda X: X.columns < 2,
    ],
    ids=["list", "array", "tuple", "function"],
)
def test_a_mask_chooses_columns_as_in_scikit_learn(mask):
    explainer = fit(ARRAY, total_is_high, constraints=[Immutable(mask)], max_epochs=0)
    assert explainer.transform(ARRAY[:1]).tolist() == [[0, 0, 6]]


def test_a_mask_that_is_a_series_goes_by_its_index():
    assert Immutable(pd.Series({"b": False, "a": True})) == Immutable("a")


@pytest.mark.parametrize(
    "params",
    [
        {"constraints": [Immutable([True, False])]},
        {"constraints": [Immutable(slice(0, 2))]},
        {"constraints": [Immutable(float)]},
        {"constraints": [Range(True, high=3)]},
        {"categorical_features": [True]},
        {"feature_weights": {True: 2}},
        {"causal_graph": [(False, True)]},
    ],
    ids=str,
)
def test_another_way_to_name_features_is_told_the_forms(params):
    with pytest.raises(ValueError, match="a mask with True or False for each column"):
        fit(ARRAY, total_is_high, max_epochs=0, **params)
