from fractions import Fraction

import numpy as np
import pytest

from sklearn_fcx._core.grid import Grid
from sklearn_fcx._core.limits import Limits

TENTHS, LISTED, LEVEL = range(3)
GRID = Grid(
    steps=[Fraction(1, 10), Fraction(1), Fraction(1)],
    listed=[(), (12, 36, 60), ()],
    decimals=[1, 0, 0],
    storage=[np.dtype("float32"), np.dtype("int64"), np.dtype("float64")],
)
LIMITS = Limits(
    origin=np.array([[0.2, 36, 0]]),
    low=np.array([[0.5, 12, 0]]),
    high=np.array([[0.9, 60, 2]]),
    allowed=np.array([[True, False, True, True]]),
    level_start=np.array([0, 0, 0, 3]),
    is_number=np.array([True, True, False]),
    grid=GRID,
    exact=np.array([True]),
)


@pytest.mark.parametrize(
    ("feature", "wanted", "expected"),
    [
        (TENTHS, 0.71, 0.7),
        (TENTHS, 0.3, 0.5),
        (TENTHS, 7, 0.9),
        (TENTHS, 0.1, 0.2),  # the limits lie the other way
        (TENTHS, np.nan, 0.2),
        (LISTED, 50, 60),
        (LISTED, 40, 36),
        (LEVEL, 2, 2),
        (LEVEL, 1, 0),
        (LEVEL, 5, 0),
    ],
)
def test_a_cell_snaps_to_the_nearest_permitted_value_or_stays(feature, wanted, expected):
    assert LIMITS.snap_cells(np.array([0]), np.array([feature]), np.array([wanted])) == expected


@pytest.mark.parametrize(
    ("feature", "value", "below", "above"),
    [
        (TENTHS, 0.25, 0.2, 0.3),
        (TENTHS, 0.3, 0.3, 0.3),
        (LISTED, 37, 36, 60),
        (LISTED, 61, 60, np.inf),
    ],
)
def test_the_grid_rounds_either_way(feature, value, below, above):
    arguments = np.array([value], float), np.array([feature])
    assert (GRID.at_most(*arguments), GRID.at_least(*arguments)) == (below, above)


def test_a_move_that_misses_a_point_by_rounding_error_reaches_it():
    assert GRID.inwards(np.array([0.7 + 0.1]), np.array([TENTHS]), 1) == 0.8
