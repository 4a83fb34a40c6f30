"""Write names and values as an expression takes them."""

from __future__ import annotations

import keyword
from typing import Any


def written_name(column: Any) -> str:
    """In backticks, unless it is an identifier."""
    name = str(column)
    is_plain = name.isidentifier() and name.isascii() and not keyword.iskeyword(name)
    return name if is_plain else f"`{name}`"


def written_value(value: Any) -> str:
    """A number or a level."""
    return f"{value:.12g}" if isinstance(value, float) else repr(value)
