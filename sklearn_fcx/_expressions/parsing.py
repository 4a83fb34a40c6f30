"""Read the text of an expression, and refuse whatever is not on the list.

Python's own parser makes the tree, and nothing ever runs it as code. A name in backticks is first
masked by underscores of the same length, so each place in the tree is a place in the user's text.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from .._messages import brief, did_you_mean

LONGEST_TEXT = 2000
DEEPEST = 100
# The fewest and the most arguments of each function.
FUNCTIONS = {
    "min": (2, LONGEST_TEXT),
    "max": (2, LONGEST_TEXT),
    "round": (1, 2),
    **dict.fromkeys(["abs", "floor", "ceil", "log", "exp", "sqrt", "missing"], (1, 1)),
}
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)
_LARGEST_NUMBER = 1e308
_QUOTED_OR_MASKED = re.compile(rb"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]+`|#|\s""")
_ALLOWED = (
    "An expression may hold columns, numbers, quoted levels, + - * / // % **, comparisons, and, "
    f"or, not, in (...), a if c else b, and the functions {', '.join(FUNCTIONS)}."
)


@dataclass(frozen=True)
class Syntax:
    """A text that is well formed. Its names have not been looked up."""

    text: str
    tree: ast.expr

    def name_of(self, node: ast.Name | ast.Attribute) -> str:
        """As the user wrote it, without `before.` or backticks."""
        written = self.text.encode()[node.col_offset : node.end_col_offset].decode()
        if isinstance(node, ast.Attribute):
            written = written.partition(".")[2].strip()
        return written.strip("`")

    def error(self, node: ast.expr, fault: str) -> ValueError:
        n_before = len(self.text.encode()[: node.col_offset].decode())
        return _pointing_at(self.text, n_before, fault)


def _pointing_at(text: str, place: int, fault: str) -> ValueError:
    one_line = re.sub(r"\s", " ", text)
    return ValueError(f"{fault}\n    {one_line}\n    {' ' * place}^")


@lru_cache(maxsize=1024)
def parse(text: str) -> Syntax:
    text = text.strip()
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"The expression {brief(text)} is longer than {LONGEST_TEXT} characters.")
    try:
        tree = ast.parse(_QUOTED_OR_MASKED.sub(_masked, text.encode()).decode(), mode="eval").body
    except SyntaxError as error:
        place = min(max((error.offset or len(text) + 1) - 1, 0), len(text))
        fault = f"This expression cannot be read: {error.msg}. {_ALLOWED}"
        raise _pointing_at(text, place, fault) from None
    except (ValueError, RecursionError, MemoryError):
        raise ValueError(f"The expression {brief(text)} cannot be read. {_ALLOWED}") from None
    syntax = Syntax(text, tree)
    _check(syntax, tree, depth=0)
    return syntax


def _masked(match: re.Match[bytes]) -> bytes:
    found = match[0]
    if found.startswith(b"`"):
        return b"_" * len(found)
    if found == b"#":
        return b"?"  # a comment would silently swallow the lines after it
    return b" " if found.isspace() else found


def _check(syntax: Syntax, node: ast.expr, depth: int) -> None:
    if depth > DEEPEST:
        raise syntax.error(node, f"This expression is nested more than {DEEPEST} deep.")
    for part in _parts(syntax, node):
        _check(syntax, part, depth + 1)


def _parts(syntax: Syntax, node: ast.expr) -> list[ast.expr]:
    """What a node consists of, if it is on the list."""
    match node:
        case ast.Name() | ast.Attribute(value=ast.Name(id="before")) | ast.Constant(value=str()):
            return []
        case ast.Constant(value=int() | float() as number) if abs(number) < _LARGEST_NUMBER:
            return []
        case ast.BinOp():
            first, steps = as_chain(node)
            if all(isinstance(step.op, _OPERATORS) for step in steps):
                return [first, *(step.right for step in steps)]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Not()):
            return [node.operand]
        case ast.BoolOp():
            return node.values
        case ast.IfExp():
            return [node.test, node.body, node.orelse]
        case ast.Compare(
            ops=[ast.In() | ast.NotIn()], comparators=[ast.Tuple() | ast.List() as among]
        ):
            return [node.left, *among.elts]
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[ast.Constant() as only]):
            return [node.left, only]
        case ast.Compare() if not any(
            isinstance(op, ast.In | ast.NotIn | ast.Is | ast.IsNot) for op in node.ops
        ):
            return [node.left, *node.comparators]
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            _check_call(syntax, node, name)
            return node.args
    raise syntax.error(node, f"This is not allowed here. {_ALLOWED}")


def _check_call(syntax: Syntax, call: ast.Call, name: str) -> None:
    if name not in FUNCTIONS:
        hint = did_you_mean(name, FUNCTIONS)
        raise syntax.error(call, f"There is no function {name!r}.{hint} {_ALLOWED}")
    fewest, most = FUNCTIONS[name]
    if not fewest <= len(call.args) <= most:
        raise syntax.error(call, f"{name} cannot take {len(call.args)} arguments.")


def as_chain(node: ast.BinOp) -> tuple[ast.expr, list[ast.BinOp]]:
    """The first operand of `a + b - c`, and the steps `+ b` and `- c`.

    Python nests these to the left, so a long sum is too deep to walk by recursion.
    """
    steps = []
    first: ast.expr = node
    while isinstance(first, ast.BinOp):
        steps.append(first)
        first = first.left
    return first, steps[::-1]


def names_in(node: ast.AST) -> list[ast.Name | ast.Attribute]:
    """The columns that a part reads. An attribute is one of the row as it was."""
    if isinstance(node, ast.Name | ast.Attribute):
        return [node]
    if isinstance(node, ast.BinOp):
        first, steps = as_chain(node)
        parts: Iterable[ast.AST] = [first, *(step.right for step in steps)]
    else:
        parts = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [name for part in parts for name in names_in(part)]


def new_names_in(text: str) -> set[str]:
    """The names in a text that have no `before.` in front."""
    syntax = parse(text)
    return {syntax.name_of(n) for n in names_in(syntax.tree) if isinstance(n, ast.Name)}
