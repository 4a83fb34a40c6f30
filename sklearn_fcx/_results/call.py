"""The arguments of a call of `explain` as Python text, which a JSON reply stores for `check`.

The text holds only literals and calls of the public rules and costs. Reading it runs no code.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import constraints, costs
from .._expressions.per_row import Specification, is_column

_CALLS = {name: getattr(part, name) for part in (constraints, costs) for name in part.__all__}
_CALLS["range"] = range
_CONSTANTS = {"inf": math.inf, "nan": math.nan}
NOT_STORED = "..."  # in place of a function, a model or a value of an unusual type


def as_source(value: Any) -> str:
    """Unlike a repr, this is never cut short, and holds any per-row values."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | range | None):
        return repr(value)
    if isinstance(value, Specification):
        return _source_of_call(value)
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{as_source(k)}: {as_source(v)}' for k, v in value.items())}}}"
    if isinstance(value, tuple):
        return f"({''.join(f'{as_source(item)},' for item in value)})"
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(as_source, value)))}}}"
    if isinstance(value, list) or (is_column(value) and np.ndim(value) == 1):
        return f"[{', '.join(map(as_source, value))}]"
    return NOT_STORED


def _source_of_call(item: Specification) -> str:
    positional, keywords = item._arguments()
    arguments = [*map(as_source, positional)]
    arguments += [f"{name}={as_source(value)}" for name, value in keywords.items()]
    source = f"{type(item).__name__}({', '.join(arguments)})"
    name = getattr(item, "_name", None)
    return f"{source}.named({name!r})" if name else source


def from_source(source: str) -> Any:
    """Raises ValueError unless `as_source` could write all of the value."""
    try:
        return _value(ast.parse(source, mode="eval").body)
    except (SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError(str(error)) from None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() | None):
            return node.value
        case ast.Name(id=name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.UnaryOp(op=ast.USub()):
            return -_value(node.operand)
        case ast.List():
            return list(map(_value, node.elts))
        case ast.Tuple():
            return tuple(map(_value, node.elts))
        case ast.Set():
            return set(map(_value, node.elts))
        case ast.Dict():
            return {_value(k): _value(v) for k, v in zip(node.keys, node.values, strict=True) if k}
        case ast.Call(func=ast.Attribute(attr="named", value=ast.Call() as rule), args=[name]):
            return _value(rule).named(_value(name))
        case ast.Call(func=ast.Name(id=name)) if name in _CALLS:
            keywords = {str(each.arg): _value(each.value) for each in node.keywords}
            return _CALLS[name](*map(_value, node.args), **keywords)
    raise ValueError("it holds something that is not stored")
