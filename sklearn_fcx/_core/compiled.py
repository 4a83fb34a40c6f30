"""The one way in which this package compiles a function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def compiled(
    function: Callable[..., Any] | None = None, *, inline: bool = False, allocates: bool = False
) -> Any:
    """Compile on first use, release the GIL, and keep the machine code for later processes.

    `inline` is for small functions in inner loops, where a call would cost more than the work.
    Only a function that `allocates` arrays needs numba to count references to them, which would
    otherwise take most of an inner loop's time.
    """
    if function is None:
        return partial(compiled, inline=inline, allocates=allocates)
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "forceinline": inline,
        "_nrt": allocates,
        "no_cfunc_wrapper": True,  # never needed here, and it takes time to compile
    }
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        # Neither the package's folder nor the user's cache folder can be written.
        return numba.njit(function, **options)
