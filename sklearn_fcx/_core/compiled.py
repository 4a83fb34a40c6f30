"""The one way in which this package compiles a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and keep the machine code for later processes."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        # Neither the package's folder nor the user's cache folder can be written.
        return numba.njit(function, **options)
