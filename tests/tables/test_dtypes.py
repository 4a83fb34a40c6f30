"""A query in other dtypes than training's."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from polars.testing import assert_frame_equal as assert_polars_equal

from sklearn_fcx.constraints import Immutable, IncreaseImplies, LessEqual, MaxStep, Range
from tests.helpers import answer, changed, fit, grid

TENTHS = grid(a=np.arange(11) / 10)


def alone_and_together(explainer, rows):
    together = explainer.transform(rows)
    for i in range(len(rows)):
        assert_frame_equal(
            explainer.transform(rows[i : i + 1]), together[i : i + 1], check_exact=True
        )
    return together


@pytest.mark.parametrize("trained", ["float16", "float32", "Float32", "float64"])
@pytest.mark.parametrize("asked", ["float32", "float64", "Float64"])
def test_a_float_is_verified_as_it_is_returned(trained, asked):
    explainer = fit(TENTHS.astype(trained), lambda X: X["a"].to_numpy() >= 0.7)
    after = alone_and_together(explainer, grid(a=[0.0, 0.1]).astype(asked))
    assert_frame_equal(after, grid(a=[0.7, 0.7]).astype(asked), check_exact=True)


@pytest.mark.parametrize("rule", [Range("a", 0, 0.3), MaxStep("a", up=0.1)], ids=str)
def test_a_float32_value_reaches_a_limit_as_typed(rule):
    X = TENTHS.astype("float32")
    explainer = fit(X, lambda X: X["a"] >= 0.3, constraints=[rule])
    assert explainer.transform(X[2:3])["a"].item() == np.float32(0.3)


def test_rules_between_float32_columns_count_in_typed_values():
    X = grid(a=np.arange(11) / 10, b=np.arange(11) / 10).astype({"a": "float32"})
    explainer = fit(X, lambda X: X["a"] >= 0.3)
    row = {"a": 0.2, "b": 0.3}
    assert answer(explainer, row, constraints=[LessEqual("a", "b")])["b"] == 0.3
    explainer = fit(X, lambda X: X["b"] >= 0.4, constraints=[IncreaseImplies("b", "a", by=0.1)])
    assert answer(explainer, row)["a"] == np.float32(0.3)


@pytest.mark.parametrize("trained", ["int8", "Int8"])
def test_a_wider_query_may_pass_the_training_dtype(trained):
    X = grid(a=range(100)).astype(trained)
    explainer = fit(X, lambda X: X["a"].astype(int) >= 150, feature_ranges={"a": (0, 200)})
    assert alone_and_together(explainer, grid(a=[5, 140]))["a"].tolist() == [150, 150]
    assert answer(explainer, {"a": 5}) == {"a": 150}


@pytest.mark.parametrize(
    ("trained", "asked", "frozen", "returned"),
    [
        (np.arange(20) / 2, "int64", False, "float64"),
        (np.arange(20) / 2, "Int64", False, "Float64"),
        (np.arange(20) / 2, "int64", True, "int64"),
        (np.arange(20.0), "int64", False, "int64"),
        (np.arange(300), "int8", False, "int64"),
        (np.arange(20), "int8", False, "int8"),
        (np.arange(20), "float64", False, "float64"),
    ],
)
def test_the_returned_dtype_follows_from_the_rules_and_not_the_batch(
    trained, asked, frozen, returned
):
    rules = [Immutable("a" if frozen else "b")]
    explainer = fit(grid(a=trained, b=[0, 9]), lambda X: X["a"] + X["b"] >= 6.5, constraints=rules)
    after = alone_and_together(explainer, grid(a=[1, 8], b=[0]).astype({"a": asked}))
    assert after["a"].dtype == returned
    assert (after["a"] + after["b"] >= 6.5).all()


def test_integers_past_float64_get_no_proof():
    X = grid(a=2**60 + np.arange(9))
    explanation = fit(X, lambda X: X["a"] >= 2**60 + 6).explain(X[:1])
    assert explanation.status.item() == "not_found"


def test_a_limit_on_a_huge_integer_holds_exactly():
    X = grid(a=2**60 + 129 + 1000 * np.arange(9))
    explainer = fit(X, lambda X: X["a"] >= 2**60 + 400, constraints=[MaxStep("a", up=300)])
    assert explainer.explain(X[:1]).counterfactuals.empty


def test_a_record_takes_the_training_floats():
    seen = set()

    def model(rows):
        seen.add(str(rows["a"].dtype))
        return rows["a"] >= 0.7

    assert answer(fit(TENTHS.astype("float32"), model), {"a": 0.1}) == {"a": np.float32(0.7)}
    assert seen == {"float32"}


def test_a_model_that_takes_only_float32_can_be_asked_in_float64():
    def model(rows):
        if rows["a"].dtype != "float32":
            raise TypeError("expected float32")
        return rows["a"] > 0.65

    explainer = fit(TENTHS.astype("float32"), model)
    assert explainer.transform(TENTHS[:2])["a"].tolist() == [0.7, 0.7]


MONEY = [Decimal(cents) / 100 for cents in range(1005, 2000, 25)]


def with_interest(cells):
    return np.array([cell * Decimal("1.1") >= Decimal("16.5") for cell in cells])


@pytest.mark.parametrize("arrow", [False, True])
def test_money_stays_decimal_in_pandas(arrow):
    X = pd.DataFrame({"pay": MONEY})
    if arrow:
        X = X.astype(pd.ArrowDtype(pytest.importorskip("pyarrow").decimal128(8, 2)))
    explainer = fit(X, lambda X: with_interest(X["pay"]))
    after = explainer.transform(X[:1])
    assert after.dtypes.equals(X.dtypes)
    assert repr(after["pay"].item()) == "Decimal('15.00')"
    assert answer(explainer, {"pay": 11.1}) == {"pay": Decimal("15.00")}
    assert explainer.transform(grid(pay=[11.1]))["pay"].tolist() == [15.0]
    limited = changed(explainer, constraints=[Range("pay", low=Decimal("15.10"))])
    assert answer(limited, X[:1]) == {"pay": Decimal("15.10")}


def test_money_stays_decimal_in_polars():
    X = pl.DataFrame({"pay": pl.Series(MONEY, dtype=pl.Decimal(8, 2))})
    after = fit(X, lambda X: with_interest(X["pay"])).transform(X[:1])
    assert_polars_equal(after, pl.DataFrame({"pay": [Decimal(15)]}, schema=X.schema))


@pytest.mark.parametrize("trained", [[np.nan, None], [np.nan, 1.0], [None, 1.0], [2.0, 1.0]])
def test_polars_nulls_and_nans_stay_apart(trained):
    X = pl.DataFrame({"a": range(8), "b": [*trained, 0.5, 0.7] * 2})
    rows = pl.DataFrame({"a": [0, 0, 0], "b": [None, np.nan, 0.5]})

    def model(rows):
        return (rows["a"] + 2 * rows["b"].is_null().cast(int)).to_numpy() >= 6

    after = fit(X, model).transform(rows)
    assert_polars_equal(after, rows.with_columns(a=pl.Series([4, 6, 6])))
