"""The two ways in which this package compiles a function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "no_cfunc_wrapper": True,  # never needed here, and it takes time to compile
}


def compiled(function: Callable[..., Any]) -> Any:
    """For a function that Python calls.

    It compiles on first use, releases the GIL, and keeps the machine code for later processes.
    """
    try:
        return numba.njit(function, cache=True, nogil=True, **_OPTIONS)
    except RuntimeError:
        # Neither the package's folder nor the user's cache folder can be written.
        return numba.njit(function, nogil=True, **_OPTIONS)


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
    return register_jitable(forceinline=inline, _nrt=allocates, **_OPTIONS)(function)
