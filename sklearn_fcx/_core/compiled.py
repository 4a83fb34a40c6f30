"""The ways in which this package compiles a function, and the cache of the machine code."""

from __future__ import annotations

import contextlib
import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numba
from numba.core.caching import FunctionCache
from numba.core.types import unliteral

_RELATIVE_IMPORT = re.compile(rb"^from (\.+)([\w.]+) import", re.MULTILINE)
_COMPILING = "sklearn_fcx is compiling its solvers. This can take a minute, once after installing."
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "no_cfunc_wrapper": True,  # never needed here, and it takes time to compile
}


def compiled(function: Callable[..., Any] | None = None, *, allocates: bool = True) -> Any:
    """For a function that Python calls.
    It compiles on first use, releases the GIL, and keeps the machine code for later processes.
    """
    if function is None:
        return partial(compiled, allocates=allocates)
    options: dict[str, Any] = {"nogil": True, "_nrt": allocates, **_OPTIONS}
    kernel: Any = numba.njit(function, **options)
    # There is no cache if neither the package's folder nor the user's can be written.
    with contextlib.suppress(RuntimeError, OSError):
        kernel._cache = _Cache(function)
    kernel._compile_for_args = partial(_compile_for, kernel, kernel._compile_for_args)
    return kernel


class Job(NamedTuple):
    """A kernel that has no machine code yet, and the types of its arguments."""

    kernel: Any
    types: tuple[Any, ...]


_missing: ContextVar[list[Job] | None] = ContextVar("missing", default=None)


@contextlib.contextmanager
def rehearsal() -> Iterator[list[Job]]:
    """Inside, a kernel that would have to be compiled is listed, and runs as plain Python."""
    jobs: list[Job] = []
    token = _missing.set(jobs)
    try:
        yield jobs
    finally:
        _missing.reset(token)


def _compile_for(kernel: Any, compile_it: Callable[..., Any], *arguments: Any) -> Any:
    """numba calls this for arguments that it has no code for, and then calls the result."""
    if (jobs := _missing.get()) is None:
        return compile_it(*arguments)
    job = Job(kernel, tuple(map(numba.typeof, arguments)))
    if isinstance(kernel._cache, _Cache) and kernel._cache.holds(job.types, kernel.targetctx):
        return compile_it(*arguments)
    if job not in jobs:
        jobs.append(job)
    return kernel.py_func


def helper(
    function: Callable[..., Any] | None = None, *, inline: bool = False, allocates: bool = False
) -> Any:
    """For a function that only compiled code calls. From Python, it runs as plain Python.

    It compiles sooner, as it needs no entry from Python and no version for each constant argument.
    `inline` is for small functions in inner loops, where a call would cost more than the work.
    Only a function that `allocates` arrays needs numba to count references to them, which would
    otherwise take most of an inner loop's time.
    """
    if function is None:
        return partial(helper, inline=inline, allocates=allocates)
    options: dict[str, Any] = {"forceinline": inline, "_nrt": allocates, "no_cpython_wrapper": True}
    code: Any = numba.njit(function, **options, **_OPTIONS)
    for_types = code.get_call_template
    code.get_call_template = lambda types, named: for_types(tuple(map(unliteral, types)), named)
    # `register_jitable` would compile it again for each caller that has other options.
    vars(function).update(_numba_type_=numba.typeof(code), code=code)  # the type holds it weakly
    return function


def merged(function: Callable[..., Any]) -> Any:
    """For a large helper with one caller. Its source is compiled as a part of that caller.

    Each function is optimised together with all that it calls, so each level of calls over much
    code takes seconds to compile.
    """
    return numba.njit(function, inline="always", **_OPTIONS)


class _Cache(FunctionCache):
    """numba's cache, keyed on all the source that a kernel is made of.

    numba looks only at the kernel's own file, and pip leaves the cache in place on an upgrade.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        sources = _with_imports(Path(function.__code__.co_filename), {})
        self._cache_file._source_stamp = hashlib.sha256(b"".join(sources.values())).digest()

    def holds(self, types: tuple[Any, ...], target_context: Any) -> bool:
        with contextlib.suppress(Exception):  # a damaged file holds nothing
            return (
                self._index_key(types, target_context.codegen()) in self._cache_file._load_index()
            )
        return False

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            code = super().load_overload(sig, target_context)
        except Exception:
            # The file is damaged, or names a class of another release. It is compiled again.
            with contextlib.suppress(OSError):
                self.flush()
            code = None
        if code is None:
            say_compiling()
        return code

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk only costs the next process time
            super().save_overload(sig, data)


@cache
def say_compiling() -> None:
    """Say it once. It is no warning, which a filter could turn into an error."""
    print(_COMPILING, file=sys.stderr, flush=True)


def _with_imports(path: Path, sources: dict[Path, bytes]) -> dict[Path, bytes]:
    """Add to `sources` this file, and each file of its package that it imports at any depth."""
    if path not in sources and path.is_file():
        sources[path] = path.read_bytes()
        for dots, name in _RELATIVE_IMPORT.findall(sources[path]):
            module = path.parents[len(dots) - 1].joinpath(*name.decode().split("."))
            _with_imports(module.with_suffix(".py"), sources)
    return sources
