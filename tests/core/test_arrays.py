import numpy as np
import pytest

from sklearn_fcx._core.arrays import true_cells


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (20, 7)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_true_cells_are_those_of_nonzero(shape, order):
    mask = np.asarray(np.random.default_rng(0).random(shape) < 0.4, order=order)
    np.testing.assert_array_equal(true_cells(mask), np.nonzero(mask))
