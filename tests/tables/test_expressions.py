import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_fcx._expressions.evaluating import Evaluator
from sklearn_fcx._expressions.tree import CONDITION, NUMBER
from sklearn_fcx._tables.schema import learn_schema
from sklearn_fcx._tables.table import Table
from tests.reference import drawn

X = pd.DataFrame(
    {
        "a": [-3.5, 0, 2.675, 7],
        "b": [2, 0, -1, 4],
        "größe in m": [1.5, np.nan, 2, 1],
        "job": ["cook", "pilot", None, "cook"],
        "school": ["low", "top", "mid", "low"],
        "owns": [True, False, True, False],
    }
)
TABLE = Table(learn_schema(X, ordinal={"school": ["low", "mid", "top"]}), X)
PYTHON = {name: getattr(math, name) for name in ("floor", "ceil", "sqrt", "log", "exp")}


def result(text, kind=CONDITION):
    return Evaluator(text, TABLE).result(kind).tolist()


def grown(parts):
    def filled(pattern, *choices):
        return st.tuples(*choices).map(lambda chosen: pattern.format(*chosen))

    operators = st.sampled_from(["+", "-", "*", "/", "//", "%", "<", ">=", "==", "!="])
    return st.one_of(
        filled("({} {} {})", parts, operators, parts),
        filled("{}({})", st.sampled_from(["abs", "round", "-", *PYTHON]), parts),
        filled("{}({}, {})", st.sampled_from(["min", "max"]), parts, parts),
        filled("round({}, 2)", parts),
        filled("({} ** 2)", parts),
        filled("({} if 0 <= {} < 3 or not {} in (2, 4) else {})", parts, parts, parts, parts),
    )


@drawn(300)
@given(st.recursive(st.sampled_from(["a", "b", "2", "0.5"]), grown, max_leaves=6))
def test_an_expression_gives_what_python_gives(text):
    for ours, row in zip(result(text, NUMBER), X.to_dict("records"), strict=True):
        try:
            theirs = eval(text, PYTHON | row)
        except (ArithmeticError, ValueError):
            continue
        assert ours == pytest.approx(float(theirs), rel=1e-12)


WORDS = [*"ab()[],.`'\"+-*/<>=# \n\\1é\0", "before", "job", "'cook'", " in ", " if ", "min", "not "]


@drawn(300)
@given(st.one_of(st.text(max_size=20), st.lists(st.sampled_from(WORDS), max_size=9).map("".join)))
def test_any_text_is_evaluated_or_cleanly_refused(text):
    try:
        is_clean = len(result(text, NUMBER)) == len(X)
    except ValueError as error:
        is_clean = "expression" in str(error) or "^" in str(error)
    assert is_clean


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("`größe in m` != 2", [1, 0, 0, 1]),
        ("missing(before.`größe in m`) or\n missing(job)", [0, 1, 1, 0]),
        ("job != 'cook'", [0, 1, 0, 0]),
        ("job not in ('pilot',)", [1, 0, 0, 1]),
        ("school >= 'mid' and owns", [0, 0, 1, 0]),
        ("missing(a / b)", [0, 1, 0, 0]),
        ("missing(9 ** 9 ** 9)", [1, 1, 1, 1]),
    ],
)
def test_levels_and_missing_values(text, expected):
    assert result(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a > 1 and jbo == 'cook'", r"(?s)Did you mean 'job'.*\n {14}\^$"),
        ("job == 'coook'", "Did you mean 'cook'"),
        ("job < 'cook'", "no order"),
        ("job + 1 > 0", "a level, and a number is wanted"),
        ("a + 1", "a number, and a condition is wanted"),
        ("len(job) > 1", "no function 'len'"),
        ("a.real > 1", "not allowed"),
        ("a[0] > 1", "not allowed"),
        ("[x for x in a]", "not allowed"),
        ("a > 1 # and\n b > 1", "cannot be read"),
        ("(" * 5000 + "a" + ")" * 5000, "longer than 2000"),
        ("job == '" + "\\" * 400, "cannot be read"),
        ("a + 1 << 2 > 1", "not allowed"),
        ("-" * 500 + "a > 1", "more than 100 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_and_pointed_at(text, message):
    with pytest.raises(ValueError, match=message):
        result(text)


def test_a_flat_sum_may_fill_the_whole_text():
    assert result("+".join("b" * 990), NUMBER) == [1980, 0, -990, 3960]


GRADES = pd.DataFrame({"grade": [5, 4, 3, 2, 1], "floor": [3] * 5, "stars": [1, 2, 3, 4, 5]})
ORDERS = {"grade": [5, 4, 3, 2, 1], "floor": [5, 4, 3, 2, 1], "stars": [1, 2, 3, 4, 5]}
GRADED = Table(learn_schema(GRADES, ordinal=ORDERS), GRADES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("grade >= 2", [0, 0, 0, 1, 1]),
        ("4 < before.grade <= 2", [0, 0, 1, 1, 0]),
        ("grade > floor", [0, 0, 0, 1, 1]),
        ("grade + 0 >= 4", [1, 1, 0, 0, 0]),
        ("stars > 2.5", [0, 0, 1, 1, 1]),
    ],
)
def test_an_ordinal_of_numbers_compares_by_tier(text, expected):
    assert Evaluator(text, GRADED).result(CONDITION).tolist() == expected


def test_a_number_that_has_no_tier_is_refused():
    with pytest.raises(ValueError, match=r"'grade' has no level 2\.5"):
        Evaluator("grade > 2.5", GRADED).result(CONDITION)
