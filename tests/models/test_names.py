"""Names of columns and of classes are never ignored."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from tests.helpers import fit, grid

X = grid(a=range(20), b=range(10))


def chance(rows):
    return np.where(rows["a"] >= 12, 0.9, 0.1)


@pytest.mark.parametrize("form", ["estimator", "booster", "method", "wrapped"])
def test_lightgbm_with_its_columns_in_another_order_is_refused(form):
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(X, X["a"] > 9)
    given = {
        "estimator": model,
        "booster": model.booster_,
        "method": model.booster_.predict,
        "wrapped": FixedThresholdClassifier(model, threshold=0.4).fit(X, X["a"] > 9),
    }[form]
    with pytest.raises(ValueError, match=r"another order.*'a', 'b'"):
        fit(X[["b", "a"]], given)


@pytest.mark.parametrize("has_y", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        lambda rows: pd.DataFrame({"good": chance(rows), "bad": 1 - chance(rows)}),
        lambda rows: pd.DataFrame({"good": chance(rows)}),
        lambda rows: [{"good": p, "bad": 1 - p} for p in chance(rows)],
        lambda rows: [
            dict(sorted([("good", p), ("bad", 1 - p)], key=lambda c: c[1])) for p in chance(rows)
        ],
    ],
)
def test_a_target_finds_its_class_by_name(model, has_y):
    y = np.where(X["a"] >= 12, "good", "bad") if has_y else None
    assert fit(X, model, y, target="good").transform(X[:1])["a"].item() == 12


def test_a_lone_column_named_after_the_first_class_is_its_probability():
    y = np.where(X["a"] >= 12, "good", "bad")
    explainer = fit(X, lambda rows: pd.DataFrame({"bad": 1 - chance(rows)}), y, target="good")
    assert explainer.transform(X[:1])["a"].item() == 12


def test_headings_that_name_no_class_are_read_by_position():
    def model(rows):
        return pd.DataFrame({"p_no": 1 - chance(rows), "p_yes": chance(rows)})

    assert fit(X, model).transform(X[:1])["a"].item() == 12


def test_several_labels_are_not_taken_for_classes():
    with pytest.raises(ValueError, match="looks multi-label"):
        fit(X, lambda rows: np.column_stack([chance(rows), rows["b"] / 10]))


@pytest.mark.parametrize("form", ["arrow", "records", "structured"])
def test_whatever_carries_column_names_gives_the_answer_of_the_frame(form):
    explainer = fit(X, LogisticRegression().fit(X, X["a"] + X["b"] / 2 > 14))
    rows = X[["b", "a"]][:30]
    given = {
        "arrow": lambda: pytest.importorskip("pyarrow").Table.from_pandas(rows),
        "records": lambda: rows.to_dict("records"),
        "structured": lambda: rows.to_records(index=False),
    }[form]()
    pd.testing.assert_frame_equal(explainer.transform(given), explainer.transform(X[:30]))


def test_a_record_that_lacks_a_key_is_not_taken_for_missing():
    with pytest.raises(ValueError, match="record at position 1 has other keys"):
        fit(X, chance).explain([{"a": 1, "b": 2}, {"a": 1}])


@pytest.mark.filterwarnings("error")
def test_points_that_fall_as_y_rises_are_no_sign_of_a_wrong_model():
    explainer = fit(X, lambda rows: 700 - 10.0 * rows["a"], X["a"] > 9, target=(650, None))
    assert explainer.transform(X[-1:])["a"].item() == 5
