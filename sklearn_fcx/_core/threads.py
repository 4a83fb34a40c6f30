"""Share rows among threads. That pays only for compiled code, which releases the GIL."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

_FEWEST_ROWS = 8  # in a part; fewer would not repay the handing over
_PARTS_A_THREAD = 6  # some rows take far longer than others


def n_threads() -> int:
    """The cores that this process may use. joblib lowers OMP_NUM_THREADS in its workers."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return min(int(asked), cores) if asked.isdigit() else cores


def in_threads(work: Callable[[np.ndarray], np.ndarray], n_rows: int, n_threads: int) -> np.ndarray:
    """The same as `work(np.arange(n_rows))`, for work that treats each row on its own."""
    rows = np.arange(n_rows)
    n_parts = min(n_rows // _FEWEST_ROWS, _PARTS_A_THREAD * n_threads)
    if n_threads < 2 or n_parts < 2:
        return work(rows)
    # A pool that outlived the call would have no threads in a forked process.
    with ThreadPoolExecutor(n_threads) as pool:
        return np.concatenate(list(pool.map(work, np.array_split(rows, n_parts))))
