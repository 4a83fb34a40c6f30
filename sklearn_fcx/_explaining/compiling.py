"""Compile, in one go, all the machine code that an explainer can need.

A rehearsal on no rows finds the kernels that have no code yet. The branch and bound takes as long
to compile as all the others together. So a second process compiles it meanwhile, into the cache. If
that process fails, nothing is lost: this one then finds no code in the cache, and compiles it.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .._core.compiled import Job, rehearsal, say_compiling
from .._core.threads import n_threads
from .._expressions.per_row import PerRowReader
from .._models.read.read import ReadModel
from .._solvers.boxes.branching import solve_lines
from .._solvers.boxes.step import branch_quickly
from .._solvers.climb.solver import climb
from .._solvers.state import SearchState
from .._tables.table import Table
from .chunk import Chunk
from .problems import make_problem
from .request import ExplainSettings, FittedState, make_request, make_rules
from .scorers import Scorers

_BAR = "{desc}: {n_fmt} of {total_fmt} parts [{elapsed}]"
_COMPILE_BOXES = f"""
import pickle, sys
from {solve_lines.__module__} import solve_lines
solve_lines.compile(pickle.load(sys.stdin.buffer))
"""


def compile_kernels(fitted: FittedState, settings: ExplainSettings, probe: pd.DataFrame) -> None:
    """Afterwards, no call stalls when it first needs a kernel."""
    with compiling(fitted, settings, probe):
        pass


@contextlib.contextmanager
def compiling(
    fitted: FittedState, settings: ExplainSettings, probe: pd.DataFrame
) -> Iterator[None]:
    """The same, with some work that needs no solver done inside, while the second process runs."""
    with rehearsal() as jobs:
        _run_kernels(fitted, settings, probe)
    if jobs:
        say_compiling()
    long = [job for job in jobs if job.kernel is solve_lines]
    with tqdm(total=len(jobs), desc="Compiling", disable=not jobs, bar_format=_BAR) as bar:
        with _compiled_aside(long):
            _compile([job for job in jobs if job not in long], bar)
            yield
        _compile(long, bar)


def _compile(jobs: list[Job], bar: tqdm) -> None:
    for job in jobs:
        job.kernel.compile(job.types)
        bar.update()


@contextlib.contextmanager
def _compiled_aside(jobs: list[Job]) -> Iterator[None]:
    process = None
    is_of_use = jobs and n_threads() > 1 and solve_lines.stats.cache_path
    # In a frozen program, `sys.executable` is that program, and no Python.
    if is_of_use and sys.executable and not getattr(sys, "frozen", False):
        with contextlib.suppress(OSError), tempfile.TemporaryFile() as types:
            pickle.dump(jobs[0].types, types)
            types.seek(0)
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _COMPILE_BOXES],
                stdin=types,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )
    try:
        yield
        if process is not None:
            process.wait()
    finally:
        if process is not None:
            process.kill()
            process.wait()


def _run_kernels(fitted: FittedState, settings: ExplainSettings, probe: pd.DataFrame) -> None:
    """Call each kernel that this explainer can need, on no rows."""
    fitted = replace(fitted, edges=np.zeros_like(fitted.edges))  # a graph would bring rules
    is_read = isinstance(fitted.read, ReadModel)
    table = Table(fitted.schema, probe.head(0))
    # Nothing of the user's is left that could hold a function, which would be given no rows.
    classes = fitted.model.profile.classes
    plain = replace(
        settings,
        target=classes[0] if classes else (0, None),
        threshold=None,
        headroom=0.0,
        rules=[],
        costs={},
        invariants=[],
        robustness=None,
        solver="auto",
    )
    per_row = PerRowReader(table.frame, table)
    request = make_request(fitted, plain, make_rules(fitted, plain), per_row)
    chunk = Chunk(fitted, request, table)
    problem = make_problem(fitted, request, chunk, Scorers(fitted, chunk, is_read))
    state = SearchState(problem, 0)
    no_rows = np.zeros(0, int)
    state.offer_unlimited(problem.draws(no_rows))
    fitted.density.factor(fitted.density.values[:0])
    if is_read:
        problem.scorer.score(table.origin, no_rows)
        branch_quickly(state, no_rows)
        climb(state, no_rows)
