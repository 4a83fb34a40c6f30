"""Run one job on many parts through joblib, on whichever backend the user has chosen."""

from __future__ import annotations

import itertools
import multiprocessing
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import cloudpickle
import joblib
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from .._messages import brief_error

_PARTS_PER_WAVE = 4  # for each worker, where a backend cannot report parts one by one


class Parcel:
    """Carries a job to a worker, which opens it only inside a task.

    Dask never reports an argument that a worker cannot unpickle, and so would wait for ever.
    """

    def __init__(self, job: Callable[[Any], Any]) -> None:
        self._job: Callable[[Any], Any] | None = job
        self._packed = b""

    def __getstate__(self) -> dict[str, Any]:
        self._packed = self._packed or cloudpickle.dumps(self._job)
        return {"_job": None, "_packed": self._packed}

    def __sizeof__(self) -> int:
        # joblib's Dask backend ships an argument once, not with each task, only if it looks large.
        return 1_000_000

    def open(self) -> Callable[[Any], Any]:
        if self._job is None:
            try:
                self._job = pickle.loads(self._packed)
            except (ImportError, AttributeError) as error:
                module = getattr(error, "name", None) or "the model's module"
                raise ImportError(
                    f"A worker cannot load the model or a rule ({brief_error(error)}). Install "
                    f"{module!r} on every worker, in the version that you have here; on Dask, "
                    "client.upload_file sends a single file."
                ) from error
        return self._job


def run_parts(job: Callable[[Any], Any], parts: Iterable[Any], n_jobs: int | None) -> Iterator[Any]:
    """Yield `job(part)` for each part, in order. Workers get scikit-learn's configuration."""
    n_workers = joblib.effective_n_jobs(n_jobs)
    backend = joblib.parallel.get_active_backend()[0]
    parcel = Parcel(job)
    tasks = (delayed(_run_part)(parcel, part) for part in parts)
    if backend.supports_return_generator:
        yield from Parallel(n_jobs, return_as="generator")(tasks)
        return
    with Parallel(n_jobs) as pool:
        while wave := list(itertools.islice(tasks, _PARTS_PER_WAVE * n_workers)):
            yield from pool(wave)


def _run_part(parcel: Parcel, part: Any) -> Any:
    if multiprocessing.current_process().name.startswith("ForkPoolWorker"):
        # A forked process inherits OpenMP's pool but not its threads, and would wait for them.
        threadpool_limits(1)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
    return parcel.open()(part)
