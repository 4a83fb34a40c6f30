import subprocess
import sys

import numpy as np
import pytest

from sklearn_fcx._core import threads


@pytest.mark.parametrize("n_rows", [0, 1, 16, 101])
@pytest.mark.parametrize("n_threads", [1, 4])
def test_each_row_is_done_once_and_in_order(n_rows, n_threads, monkeypatch):
    monkeypatch.setattr(threads, "n_threads", lambda: n_threads)
    doubled = threads.in_threads(lambda rows: 2 * rows, np.arange(n_rows))
    assert doubled.tolist() == [*range(0, 2 * n_rows, 2)]


def test_an_error_in_a_thread_reaches_the_caller_and_stops_the_others():
    stop = np.zeros(1, bool)
    with pytest.raises(IndexError):
        threads.in_threads(lambda rows: np.zeros(50)[rows], np.arange(100), stop)
    assert stop[0]


AFTER_MAIN = """
import threading
import numpy as np
from sklearn_fcx._core import threads

def serve():
    threading.main_thread().join()
    print(threads.in_threads(lambda rows: rows, np.arange(100), np.zeros(1, bool)).sum())

threading.Thread(target=serve).start()
"""


def test_a_thread_may_go_on_after_the_main_thread_has_returned():
    assert subprocess.check_output([sys.executable, "-c", AFTER_MAIN]).split() == [b"4950"]
