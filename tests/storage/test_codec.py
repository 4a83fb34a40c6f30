import dataclasses
import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from sklearn_fcx._storage import codec


@pytest.mark.parametrize(
    "value",
    [
        [1, "a", None, True, 0.1, 2**70],
        {1: (2, "x"), ("a", "b"): {"tuple": b"\xff"}},
        float("-inf"),
        Decimal("1.50"),
        datetime.date(2020, 2, 29),
        pd.Timestamp("2020-01-01 00:00:00.000000001"),
        pd.Interval(0, 1.5, "left"),
        pd.CategoricalDtype([3, 1], ordered=True),
        np.dtype("float32"),
        pd.Int16Dtype(),
    ],
    ids=str,
)
def test_a_value_comes_back_as_it_went_in(value):
    restored = codec.decode(json.loads(json.dumps(codec.encode(value), allow_nan=False)))
    assert (restored, type(restored)) == (value, type(value))


def test_what_the_format_lacks_is_refused_both_ways():
    with pytest.raises(TypeError, match="cannot be saved"):
        codec.encode(object())
    with pytest.raises(KeyError):
        codec.decode({"os.system": "ls"})


def test_the_format_keeps_its_own_words():
    """Stored files hold these names, so a rename needs a migration."""
    words = {
        "Feature": "name columns kind levels seen tiers minimum maximum median mad scale decimals "
        "knots listed decimal_places codes",
        "Form": "library array_dtype polars_header nan_columns",
        "Protocol": "form kind classes ask_predict cutoff floor unit repeatable",
        "Schema": "columns dtypes features",
    }
    fields = {tag: dataclasses.fields(record) for tag, record in codec._RECORDS.items()}
    assert {tag: " ".join(f.name for f in fields[tag]) for tag in fields} == words
