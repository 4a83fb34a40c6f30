import numpy as np
import pytest

from sklearn_fcx._core.threads import in_threads


@pytest.mark.parametrize("n_rows", [0, 1, 16, 101])
@pytest.mark.parametrize("n_threads", [1, 4])
def test_each_row_is_done_once_and_in_order(n_rows, n_threads):
    assert in_threads(lambda rows: 2 * rows, n_rows, n_threads).tolist() == [
        *range(0, 2 * n_rows, 2)
    ]


def test_an_error_in_a_thread_reaches_the_caller():
    with pytest.raises(IndexError):
        in_threads(lambda rows: np.zeros(50)[rows], 100, 2)
