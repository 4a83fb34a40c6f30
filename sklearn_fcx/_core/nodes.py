"""Write the nodes of a program as one writes arithmetic, as in `after - before <= limit`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from . import intervals as ops
from . import program as core
from .branches import BRANCH
from .linear import Term

# The weights of a linear node. The key None holds its constant, or NaN if that differs by row.
Weights = dict[Term | None, float]


class Graph:
    """The nodes so far. Equal nodes are made once, so what several rules read is evaluated once."""

    def __init__(self, origin: np.ndarray) -> None:
        """`origin` has a column for each choice."""
        self.n_rows, self.n_choices = origin.shape
        self.n_inputs = self.n_choices
        self.records: list[tuple[Any, ...]] = []
        self.inputs_of: list[frozenset[int]] = []  # by node: the inputs that it depends on
        self.tables: list[float] = []
        self.branches = np.zeros(0, BRANCH)
        self._tested_by: dict[int, list[int]] = {}  # by node of trees: all its operands
        self.by_row: list[np.ndarray] = list(origin.T)
        self._known: dict[tuple[Any, ...], int] = {}

    def input(self, k: int) -> Node:
        """The input `k`. All inputs must be made in their order, before any other node."""
        self.records.append((core.INPUT, k, k, k, 0, 0, 0.0))
        self.inputs_of.append(frozenset([k]))
        self.n_inputs = len(self.records)
        return Node(self, k)

    def add(
        self,
        op: int,
        *operands: Any,
        constant: float = 0.0,
        table: Sequence[float] = (),
        first: int = 0,
    ) -> Node:
        places = [self.node(operand).index for operand in operands]
        key = (op, *places, repr(constant), first, np.array(table, float).tobytes())
        if key not in self._known:
            self._known[key] = len(self.records)
            start = len(self.tables) if len(table) else first
            self.tables += list(table)
            a, b, c = [*places, *places[-1:] * 2, 0, 0, 0][:3]
            self.records.append((op, a, b, c, start, start + len(table), constant))
            self.inputs_of.append(frozenset().union(*(self.inputs_of[at] for at in places)))
        return Node(self, self._known[key])

    def node(self, value: Any) -> Node:
        """A node as it is, or one for a number or an array by row."""
        if isinstance(value, Node):
            return value
        value = np.clip(np.asarray(value, float), -ops.LARGEST, ops.LARGEST)  # a limit may be inf
        if value.ndim == 0:
            return self.add(core.CONSTANT, constant=float(value)).weighing({None: float(value)})
        self.by_row.append(value)
        return self.own_value(len(self.by_row) - 1).weighing({None: np.nan})

    def trees(self, branches: np.ndarray, tested: list[Node]) -> Node:
        """The sum of the leaves of these branches, whose operands are the nodes `tested`."""
        places = [node.index for node in tested]
        start = len(self.branches)
        self.branches = np.concatenate([self.branches, branches]).astype(BRANCH)
        node = self.add(core.TREES, table=[start, len(self.branches), *places])
        self._tested_by[node.index] = places
        self.inputs_of[node.index] = frozenset().union(*(each.inputs for each in tested))
        return node

    def own_value(self, k: int) -> Node:
        """What the choice `k` is in the row as it stands."""
        return self.add(core.BY_ROW, first=k)

    def needed_for(self, results: Iterable[Node]) -> list[int]:
        """The nodes that these results need, in order, less the inputs and the row's constants."""
        needed: set[int] = set()
        pending = [node.index for node in results]
        while pending:
            at = pending.pop()
            if at >= self.n_inputs and self.inputs_of[at] and at not in needed:
                needed.add(at)
                pending += self._tested_by.get(at, self.records[at][1:4])
        return sorted(needed)


@dataclass(frozen=True, eq=False)
class Node:
    """A number, or a condition as 0 or 1. `weights` is None unless it is linear in the cells."""

    graph: Graph = field(repr=False)
    index: int
    weights: Weights | None = None

    @property
    def inputs(self) -> frozenset[int]:
        return self.graph.inputs_of[self.index]

    def weighing(self, weights: Weights | None) -> Node:
        return replace(self, weights=weights)

    def apply(self, op: int, *others: Any, **arguments: Any) -> Node:
        """The result of any operation, with its weights if it is linear."""
        nodes = list(map(self.graph.node, others))
        result = self.graph.add(op, self, *nodes, **arguments)
        weights = self.weights_after(op, nodes[0]) if len(nodes) == 1 else None
        is_constant = weights is None and not result.inputs
        return result.weighing({None: np.nan} if is_constant else weights)

    def weights_after(self, op: int, other: Node) -> Weights | None:
        if self.weights is None or other.weights is None:
            return None
        return _weights_of(op, self.weights, other.weights)

    def __add__(self, other: Any) -> Node:
        return self.apply(ops.ADD, other)

    def __sub__(self, other: Any) -> Node:
        return self.apply(ops.SUBTRACT, other)

    def __mul__(self, other: Any) -> Node:
        return self.apply(ops.MULTIPLY, other)

    def __le__(self, other: Any) -> Node:
        return self.apply(ops.LESS_EQUAL, other)

    def __lt__(self, other: Any) -> Node:
        return self.apply(ops.LESS, other)

    def __ge__(self, other: Any) -> Node:
        return self.graph.node(other) <= self

    def __gt__(self, other: Any) -> Node:
        return self.graph.node(other) < self

    def __and__(self, other: Any) -> Node:
        return self.apply(ops.MINIMUM, other)

    def __or__(self, other: Any) -> Node:
        return self.apply(ops.MAXIMUM, other)

    def __invert__(self) -> Node:
        return self.equals(0)

    def equals(self, other: Any) -> Node:
        return self.apply(ops.EQUAL, other)

    def differs_from(self, other: Node) -> Node:
        """As `changed_cells`. The `other` must be a constant of the row."""
        return self.apply(core.IS_CHANGED, other)

    def is_missing(self) -> Node:
        return self.apply(core.IS_MISSING)

    def is_among(self, numbers: Iterable[float]) -> Node:
        return self.apply(core.IS_AMONG, table=sorted(numbers))

    def where(self, then: Any, otherwise: Any) -> Node:
        return self.apply(core.WHERE, then, otherwise)

    def unless(self, rows: np.ndarray, value: float) -> Node:
        """`value` in these rows. It keeps its weights, which there count for nothing."""
        return (
            self.graph.node(rows).where(value, self).weighing(self.weights) if rows.any() else self
        )

    def looked_up(self, by_level: Any, unseen: Any = np.nan) -> Node:
        return self.apply(core.LOOK_UP, self, unseen, table=by_level)

    def rounded_up(self) -> Node:
        return (self * -1).apply(ops.FLOOR) * -1

    def rounded(self, decimals: int) -> Node:
        """As `np.round` does it."""
        scale = 10.0**decimals
        return (self * scale).apply(ops.ROUND, constant=1.0).apply(ops.DIVIDE, scale)


def any_of(graph: Graph, conditions: Iterable[Node]) -> Node:
    return reduce(Node.__or__, conditions, graph.node(0))


def _weights_of(op: int, left: Weights, right: Weights) -> Weights | None:
    if op in (ops.ADD, ops.SUBTRACT):
        sign = 1 if op == ops.ADD else -1
        return {term: left.get(term, 0) + sign * right.get(term, 0) for term in left | right}
    for weights, other in [(left, right)] + [(right, left)] * (op == ops.MULTIPLY):
        factor = other[None] if other.keys() == {None} else np.nan
        if op in (ops.MULTIPLY, ops.DIVIDE) and factor and np.isfinite(factor):
            factor = factor if op == ops.MULTIPLY else 1 / factor
            return {term: factor * weight for term, weight in weights.items()}
    return None
