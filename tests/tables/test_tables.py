"""Tables as users bring them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from polars.testing import assert_frame_equal as assert_polars_equal

from sklearn_fcx.constraints import Immutable, NonDecreasing
from tests.helpers import answer, at_least, changed, fit, grid

A_IS_SIX = at_least(lambda X: X["a"].astype(float).fillna(0), 6)


@pytest.mark.parametrize(
    "dtype",
    ["int8", "uint8", "uint64", "float32", "float64", "Int16", "Float32", "int64[pyarrow]", object],
)
def test_a_numeric_dtype_reaches_the_model_and_survives(dtype):
    X, seen = grid(a=range(9), b=range(3)).astype(dtype), set()

    def model(rows):
        seen.update(map(str, rows.dtypes))
        return at_least(lambda X: -X["a"].astype(float), -2)(rows)

    after = fit(X, model).transform(X)
    assert seen == {str(X.dtypes.iloc[0])}
    assert_frame_equal(after, X.assign(a=X["a"].astype(int).clip(upper=2).astype(dtype)))


@pytest.mark.parametrize(
    ("levels", "dtype"),
    [
        (["no", "yes"], object),
        (["no", "yes"], "string"),
        (["no", "yes"], pd.CategoricalDtype(["yes", "unused", "no"])),
        ([False, True], bool),
        ([False, True], "boolean"),
        ([70, 3], "int16"),
        ([pd.Interval(0, 1), pd.Interval(1, 2)], "category"),
    ],
)
def test_a_categorical_dtype_survives(levels, dtype):
    X = grid(a=levels, b=range(3)).astype({"a": dtype})
    explainer = fit(X, lambda X: X["a"].astype(object) == levels[1], categorical_features=["a"])
    assert_frame_equal(
        explainer.transform(X), X.assign(a=pd.Series([levels[1]] * 6).astype(X["a"].dtype))
    )


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_arrays_stay_arrays_and_rules_go_by_position(dtype):
    X = grid(a=range(9), b=range(9)).to_numpy(dtype)
    explainer = fit(X, at_least(lambda X: 2 * X[:, 0] + X[:, 1], 8), constraints=[Immutable(0)])
    after = explainer.transform(X[9:10])
    assert (after.tolist(), after.dtype) == ([[1, 6]], dtype)


def test_mixed_arrays_and_lists_keep_numbers_as_numbers():
    X = grid(a=range(9), b=["x", "y"]).to_numpy()
    explainer = fit(X, at_least(lambda X: X[:, 0] + 5 * (X[:, 1] == "y"), 6))
    assert (
        explainer.transform(X[:1]).tolist()
        == explainer.transform([[0, "x"]]).tolist()
        == [[1, "y"]]
    )


def test_polars_goes_in_reaches_the_model_and_comes_out():
    X = pl.DataFrame(
        {
            "a": pl.Series([1, 5, 9, None], dtype=pl.UInt8),
            "size": pl.Series(["S", "L", None, "S"], dtype=pl.Enum(["S", "M", "L"])),
            "kind": pl.Series(["x", "y", "x", None], dtype=pl.Categorical),
            "text": ["u", None, "v", "u"],
            "flag": [True, None, False, True],
            "rate": pl.Series([0.1, np.nan, 0.3, 0.4], dtype=pl.Float32),
        }
    )

    def model(rows):
        assert rows.schema == X.schema
        return rows["a"].fill_null(9).to_numpy() >= 6

    expected = X.with_columns(a=pl.Series([6, 6, 9, None], dtype=pl.UInt8))
    explainer = fit(X, model)
    assert_polars_equal(explainer.transform(X), expected, check_exact=True)
    assert_polars_equal(explainer.transform(X[:1]), expected[:1], check_exact=True)


@pytest.mark.parametrize(
    "index", [[7, 7, 7], pd.MultiIndex.from_tuples([("x", 1), ("x", 1), ("y", 0)])]
)
def test_any_index_is_kept(index):
    rows = pd.DataFrame({"a": [1, 8, 2]}, index=index)
    explainer = fit(grid(a=range(9)), A_IS_SIX)
    assert_frame_equal(explainer.transform(rows), rows.assign(a=[6, 8, 6]))
    assert explainer.explain(rows).to_frame().index.equals(rows.index)


def test_untouched_cells_are_copied_bit_for_bit():
    X = grid(a=range(9)).assign(big=2**62 + np.arange(9), fine=np.pi ** np.arange(9), zero=-0.0)
    after = fit(X, A_IS_SIX).transform(X)
    assert all(after[c].to_numpy().tobytes() == X[c].to_numpy().tobytes() for c in X.columns[1:])


def test_a_missing_value_is_filled_only_on_request():
    X = grid(a=[*range(9), np.nan], b=["x", "y", None])
    explainer = fit(X, lambda X: (X["a"] >= 6) & X["b"].notna())
    rows = X.iloc[[27, 26]]
    assert explainer.explain(rows).status.tolist() == ["impossible"] * 2
    filled = changed(explainer, fill_missing=True).explain(rows)
    assert filled.counterfactuals.notna().all(axis=None)
    assert filled.details["cost"].tolist() == [1, 1]


def test_no_value_goes_missing():
    X = grid(a=[1, 2, np.nan], b=["x", None])
    assert fit(X, lambda X: X.isna().any(axis=1)).explain(X[:1]).status.item() == "impossible"


def test_constant_and_mostly_zero_columns_have_a_sound_cost():
    X = pd.DataFrame({"a": [0] * 8 + [10, 30], "same": 1.5})
    assert fit(X, A_IS_SIX).explain(X[:1]).details["cost"].item() == pytest.approx(6 / 4)


@pytest.mark.parametrize(
    ("values", "expected"),
    [(np.arange(10.0), 4), (np.arange(40) / 4, 3.15), (np.linspace(0, 10, 70), 3.142)],
)
def test_an_answer_has_no_more_decimals_than_the_data_or_the_mad_calls_for(values, expected):
    explainer = fit(pd.DataFrame({"a": values}), at_least(lambda X: X["a"], np.pi))
    assert answer(explainer, {"a": 3}) == {"a": expected}


def test_dates_and_identifiers_reach_the_model_frozen_with_one_warning():
    X = grid(a=range(9), b=range(4))
    X["id"], X["day"] = [f"n{i}" for i in X.index], pd.date_range("2020", periods=36)
    X["total"] = [" ", *map(str, range(35))]

    def model(rows):
        assert rows.dtypes.equals(X.dtypes)
        return A_IS_SIX(rows)

    with pytest.warns(UserWarning, match=r"identifier.*dates.*numbers stored as text") as caught:
        explainer = fit(X, model)
    assert len(caught) == 1
    assert explainer.preprocessor_.get_feature_names_out().tolist() == ["a", "b"]
    new = X.assign(id=X["id"] + "!")
    assert_frame_equal(explainer.transform(new), new.assign(a=X["a"].clip(6)))


def test_a_value_outside_the_range_moves_no_further_out():
    explainer = fit(grid(a=range(9), b=range(9)), at_least(lambda X: X["a"] + 2 * X["b"], 45))
    assert answer(explainer, {"a": 0, "b": 20}) == {"a": 5, "b": 20}


@pytest.mark.parametrize("dtype", [object, "category"])
def test_an_unseen_category_warns_with_a_close_match_and_goes_on(dtype):
    explainer = fit(grid(a=range(9), job=["cook", "clerk"]).astype({"job": dtype}), A_IS_SIX)
    rows = pd.DataFrame({"a": [1], "job": [" Cook"]}).astype({"job": dtype})
    with pytest.warns(UserWarning, match=r"'job' holds ' Cook'\. Did you mean 'cook'"):
        assert_frame_equal(explainer.transform(rows), rows.assign(a=6))


def test_an_unseen_code_is_not_taken_for_a_misspelling():
    explainer = fit(grid(a=range(9), job=[15, 27]), A_IS_SIX, categorical_features=["job"])
    with pytest.warns(UserWarning, match="'job' holds 5") as caught:
        explainer.transform(pd.DataFrame({"a": [1], "job": [5]}))
    assert "Did you mean" not in str(caught[0].message)


def test_a_level_of_unknown_rank_cannot_obey_a_direction_and_so_stays():
    X = grid(size=["S", "L"], b=range(3))
    params = {
        "ordinal_features": {"size": ["S", "L", "XL"]},
        "constraints": [NonDecreasing("size")],
    }
    explainer = fit(X, lambda X: X["size"] == "L", **params)
    with pytest.warns(UserWarning, match="not seen"):
        status = explainer.explain(grid(size=["S", "huge", "XL"], b=[0])).status
    assert status.tolist() == ["found", "impossible", "impossible"]


def test_dummies_are_one_feature():
    X = pd.get_dummies(grid(a=range(3), job=["clerk", "cook", "pilot"]))
    explanation = fit(X, lambda X: X["job_pilot"]).explain(X[:1])
    assert explanation.counterfactuals.iloc[0].tolist() == [0, False, False, True]
    assert explanation.details[["cost", "n_changes"]].iloc[0].tolist() == [1, 1]
    assert explanation.describe(position=0).endswith("Switch from job_clerk to job_pilot")


def test_other_query_dtypes_give_the_same_answer():
    X = grid(a=np.arange(20) / 2, b=["x", "y"]).astype({"b": "category"})
    explainer = fit(X, lambda X: (X["a"] >= 6.5) & (X["b"].cat.codes == 1))
    after = explainer.transform(pd.DataFrame({"a": [1], "b": pd.Categorical(["x"])}))
    assert after.to_dict("list") == {"a": [6.5], "b": ["y"]}
    rows = pd.DataFrame({"a": [8], "b": ["x"]})
    assert_frame_equal(explainer.transform(rows), rows.assign(a=8.0, b="y"))


def test_a_dict_or_series_is_one_row_matched_by_key(explainer, rejected):
    row = rejected.iloc[3]
    expected = explainer.explain(rejected.iloc[[3]]).counterfactuals
    for given in (row, row[::-1], row.to_dict(), row.to_dict() | {"age": str(row["age"])}):
        assert_frame_equal(explainer.explain(given).counterfactuals, expected)
    assert explainer.explain(row).status.index.tolist() == [row.name]
    assert answer(explainer, row.to_dict() | {"sex": "f", "age": 30.5})["age"] >= 30.5
    assert pd.isna(answer(explainer, row.to_dict() | {"age": None})["age"])
    with pytest.raises(ValueError, match="'age' held numbers in training, but received 'old'"):
        explainer.explain(row.to_dict() | {"age": "old"})
    with pytest.raises(ValueError, match=r"unknown key 'Age'\. Did you mean 'age'"):
        explainer.explain(row.rename({"age": "Age"}))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: X.drop(columns="job"), "missing:\n- job"),
        (lambda X: X.assign(extra=1), "unseen at fit time:\n- extra"),
        (lambda X: X.iloc[:, ::-1], "same order"),
        (lambda X: X.assign(income=np.inf), "'income' holds infinity"),
        (lambda X: X.iloc[:, [0, 0, 1, 2, 3]], "repeats the column names 'age'"),
    ],
)
def test_a_bad_query_says_what_is_wrong(explainer, rejected, spoil, message):
    with pytest.raises(ValueError, match=message):
        explainer.transform(spoil(rejected))


def test_reordered_integer_column_names_are_refused():
    X = pd.DataFrame(np.eye(3) * 2)
    with pytest.raises(ValueError, match="training columns in their order"):
        fit(X, lambda X: X[0] > 1).transform(X[[2, 1, 0]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (grid(a=[]), "X is empty"),
        (grid(a=[1, -np.inf]), "'a' holds infinity"),
        (grid(a=[f"n{i}" for i in range(5001)] * 3), "5001 columns, and the limit is 5000. 'a'"),
    ],
)
def test_a_bad_training_table_says_what_is_wrong(X, message):
    with pytest.raises(ValueError, match=message):
        fit(X, A_IS_SIX)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (None, r"fit\(X_train, blackbox=model\)"),
        (np.zeros((0, 2)), r"fit\(X_train, blackbox=model\)"),
        (np.zeros((9, 2, 3)), r"rows\.reshape\(-1, 2, 3\)"),
        (grid(a=[*range(9), -3.4e38]), r"'a' holds -3\.4e\+38.*replace it with NaN"),
        (grid(a=np.arange(9) * 1e-310), "'a' runs from 0 to 8e-310"),
    ],
)
def test_a_table_that_cannot_be_used_gets_a_remedy(X, message):
    with pytest.raises(ValueError, match=message):
        fit(X, A_IS_SIX)


def test_an_extreme_cell_in_a_query_or_a_frozen_column_does_no_harm():
    X = grid(a=range(9), b=[0.0, 1.0, 2.0])
    assert answer(fit(X, A_IS_SIX, plausibility=0.95), {"a": 1, "b": -3.4e38})["a"] == 6
    X.loc[0, "b"] = -3.4e38
    assert answer(fit(X, A_IS_SIX, constraints=[Immutable("b")]), X[:1])["a"] == 6


def test_a_table_of_floats_is_built_like_any_other():
    X = pd.DataFrame({"b": [0.5, np.nan, -0.0, 2.25], "a": [1.0, 2.0, 3.0, 4.0]})
    values = np.array([[np.nan, 4.0], [0.0, 1.0], [0.75, 2.0]])
    sources = np.array([1, 2, 1])
    model = at_least(lambda X: X["a"], 3)
    floats = fit(X, model)._task(X).table
    mixed = X.assign(a=X["a"].astype(int))
    others = fit(mixed, model)._task(mixed).table

    built = floats.build(values, sources)
    assert_frame_equal(built, others.build(values, sources).astype(float))
    assert np.signbit(built.loc[1, "b"])  # an untouched cell is the row's own
    built.iloc[:] = 9.0
    np.testing.assert_array_equal(floats.origin, X)
