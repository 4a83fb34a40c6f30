import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sklearn_fcx import FCXPreprocessor
from sklearn_fcx.datasets import load_adult
from tests.helpers import shared_file


def test_adult_has_the_published_mads():
    assert FCXPreprocessor().fit(load_adult().data).mad_.to_dict() == {
        "age": 10,
        "hours_per_week": 3,
    }


def test_adult_encodes_to_the_authors_rows():
    theirs = pd.read_csv(shared_file("published/adult-encoded.csv.xz")).drop(columns="split")
    encoder = FCXPreprocessor(immutable_features=["race", "gender"]).fit(load_adult().data)
    X, y = load_adult(published_filter=True, return_X_y=True)
    ours = np.column_stack([encoder.transform(X), y])
    assert [*encoder.get_feature_names_out(), "income"] == list(theirs)
    assert sorted(ours.round(9).tolist()) == sorted(theirs.round(9).to_numpy().tolist())


def test_numbers_come_first_and_immutables_last(loans):
    encoder = FCXPreprocessor(immutable_features=["job", "age"]).fit(loans[0])
    stems = [name.split("_")[0] for name in encoder.get_feature_names_out()]
    assert list(dict.fromkeys(stems)) == ["income", "school", "sex", "age", "job"]


def test_the_round_trip_keeps_values_and_dtypes():
    X = pd.DataFrame(
        {
            "small": np.array([3, 200, 7], "uint8"),
            "single": np.array([0.1, 0.7, np.nan], "float32"),
            "nullable": pd.array([1, None, 9], "Int64"),
            "flag": [True, False, True],
            "size": pd.Categorical(["S", None, "L"], ["S", "L"], ordered=True),
            "code": [30, 10, 20],
            "constant": 5.5,
        }
    )
    encoder = FCXPreprocessor(categorical_features=["code"]).fit(X)
    assert_frame_equal(encoder.inverse_transform(encoder.transform(X)), X, check_exact=True)
    assert encoder.categories_["size"].tolist() == ["S", "L"]
    assert encoder.mad_["constant"] == 0
    assert (encoder.data_min_["small"], encoder.data_max_["small"]) == (3, 200)


def test_an_unseen_level_is_all_zeros_and_inverts_to_missing(loans):
    encoder = FCXPreprocessor().fit(loans[0][["job"]])
    encoded = encoder.transform(pd.DataFrame({"job": ["poet"]}))
    assert encoded.tolist() == [[0, 0, 0]]
    assert encoder.inverse_transform(encoded)["job"].isna().all()
    with pytest.raises(ValueError, match="the encoding has 3"):
        encoder.inverse_transform([[0, 1]])
