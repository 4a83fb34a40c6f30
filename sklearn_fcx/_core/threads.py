"""Share rows among threads. That pays only for compiled code, which releases the GIL."""

from __future__ import annotations

import os
from collections.abc import Callable
from threading import Thread

import numba
import numpy as np

_ROWS_AT_ONCE = 16


def n_threads() -> int:
    """The cores that this process may use. joblib lowers OMP_NUM_THREADS in its workers."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return min(max(int(asked), 1), cores) if asked.isdigit() else cores


def in_threads(
    work: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, stop: np.ndarray | None = None
) -> np.ndarray:
    """The same as `work(rows)`, for work that treats each row on its own.

    Python notices Ctrl-C only between compiled calls, so the rows go in small parts. Work that can
    take long even for one row must watch `stop[0]`, which is set if the call is cut short.
    """
    size = min(_ROWS_AT_ONCE, 1 + len(rows) // (2 * n_threads())) if stop is None else 1
    parts = [rows[start : start + size] for start in range(0, len(rows), size)] or [rows]
    if stop is None and min(n_threads(), len(parts)) < 2:
        return np.concatenate(list(map(work, parts)))
    work(rows[:0])  # any compiling happens here, where Ctrl-C can stop it
    return np.concatenate(_map(work, parts, np.zeros(1, bool) if stop is None else stop))


def _map(
    work: Callable[[np.ndarray], np.ndarray], parts: list[np.ndarray], stop: np.ndarray
) -> list[np.ndarray]:
    """The result for each part, from threads that end with the call.

    A `ThreadPoolExecutor` would refuse the work once the main thread has returned.
    """
    results = list(parts)
    errors: list[Exception] = []
    places = iter(range(len(parts)))

    def take_parts() -> None:
        try:
            while not stop[0] and (place := next(places, None)) is not None:
                results[place] = work(parts[place])
        except Exception as error:
            errors.append(error)
            stop[0] = True

    threads = [Thread(target=take_parts) for _ in range(min(n_threads(), len(parts)))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        stop[0] = True
    if errors:
        raise errors[0]
    return results
