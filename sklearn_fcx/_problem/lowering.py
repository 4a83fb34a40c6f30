"""Lower the rules of a chunk to one program of choices, definitions and conditions.

Each rule's `_lower` is given a `Lowering`. It reads the cells as nodes, and says what it `require`s
of them. The definitions are made first (`lowered.py`), so a rule sees the final cells.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import program as core
from .._core.features import UNSEEN, Feature
from .._core.intervals import SUBTRACT
from .._core.limits import Limits
from .._core.linear import Linear, Term
from .._core.nodes import Graph, Node, Weights, any_of
from .._expressions.lowering import Text
from .._tables.table import Table
from .columns import RuleColumn
from .facts import RuleFacts
from .formulas import Formula, Moment
from .rows import RuleRows


@dataclass(frozen=True)
class Condition:
    """`holds` must be 1 wherever `trigger` is, in the `rows` that it applies to."""

    holds: Node
    trigger: Node
    rows: np.ndarray | None  # None for all rows
    sides: tuple[Node, Node] | None = None  # if it says that the first is at most the second
    is_equality: bool = False  # then they must be equal
    rise: Term | None = None  # `sides` are in force only once this term has risen
    is_knock_out: bool = False
    always_binds: bool = False  # so a row may break it without any change
    reads_model: bool = False
    scales_back: bool = False

    @property
    def weights(self) -> Weights | None:
        """Those of the first side less the second, if that is linear."""
        return None if self.sides is None else self.sides[0].weights_after(SUBTRACT, self.sides[1])


class Lowering:
    def __init__(
        self, facts: RuleFacts, table: Table, n_results: int = 0, rows: RuleRows | None = None
    ) -> None:
        """`n_results` is how many results of users' functions the definitions will need.

        Without `rows`, the conditions only serve the training penalty.
        """
        n_features = table.origin.shape[1]
        self.facts = facts
        self.table = table
        self.rule_rows = rows
        self.graph = Graph(np.pad(table.origin, ((0, 0), (0, len(facts.action_names)))))
        inputs = list(map(self.graph.input, range(self.graph.n_choices + n_results)))
        self.choices = inputs[: self.graph.n_choices]  # an action's is its amount
        self._results = inputs[self.graph.n_choices :]
        # Each function of a definition, with the feature that it gives and the cells that it sees.
        self.calls: list[tuple[Formula, Feature, list[Node]]] = []
        self.cells = self.choices[:n_features]  # of the changed row
        self.after_steps = self.cells  # before time passes, and before anything follows
        self.before_consequences: tuple[list[Node], Linear] = self.cells, {}
        self.conditions: list[Condition] = []
        self.stories: list[list[Node]] = []  # the cells and the cut-off in each, for the counts
        # The rules that only the user's code can judge, each with the rows that it applies to.
        self.at_points: list[tuple[Any, np.ndarray | None]] = []
        self.max_changes = np.full(len(table), np.inf)
        self.rows: np.ndarray | None = None  # to which the present rule applies

    def cell(self, j: int, is_before: bool = False) -> Node:
        """A number with any codes in it, the code of a level, or the amount of an action."""
        now = self.cells if j < len(self.cells) else self.choices
        # What cannot move is a constant, and whatever is worked out from it is done once a row.
        is_still = j < len(self.cells) and self.rule_rows is not None and self.facts[j].is_still
        node = self.graph.own_value(j) if is_before or is_still else now[j]
        return node.weighing({Term(j, None, is_before): 1.0})

    def read(self, column: RuleColumn, is_before: bool = False) -> Node:
        """A column as rules see it: a quantity, a tier, or a one-hot column's 0 or 1."""
        return self.term(column.term._replace(is_before=is_before))

    def quantity(self, name: Any, is_before: bool = False) -> Node:
        return self.read(self.facts.column(name), is_before)

    def term(self, term: Term) -> Node:
        """A quantity, or what a level reads as. It is missing for a code."""
        j = term.feature
        node = self.cell(j, term.is_before)
        if term.readings is not None:
            node = node.looked_up(term.readings.of_levels, term.readings.of_unseen)
        elif j in self.facts.codes and self.facts[j].is_replaced and not term.is_before:
            node = node.is_among(self.facts[j].codes).where(np.nan, node)
        elif j in self.facts.codes:
            # No other change leads to or from a code, so the original row tells where there is one.
            node = node.unless(self.facts.is_code(self.table.origin, j), np.nan)
        return node.weighing({term: 1.0})

    def may_lack(self, j: int) -> bool:
        """Whether this feature can be without a known value in any row."""
        if j >= len(self.cells):
            return False
        origin = self.table.origin
        is_unseen = self.facts[j].feature.is_categorical and (origin[:, j] == UNSEEN).any()
        return bool(is_unseen or self.facts[j].codes_set or self.facts.is_unknown(origin, j).any())

    def or_zero(self, node: Node, j: int) -> Node:
        return node.is_missing().where(0, node) if self.may_lack(j) else node

    def text(self, text: str) -> Text:
        """A rule's text, in which an action's name is its amount."""
        actions = enumerate(self.facts.action_names, len(self.cells))
        return Text(text, self, {name: self.cell(k) for k, name in actions})

    def result_of(self, formula: Formula, feature: Feature) -> Node:
        self.calls.append((formula, feature, list(self.cells)))
        return self._results[len(self.calls) - 1]

    def moment(self) -> Moment:
        assert self.rule_rows is not None
        return self.rule_rows.moment(np.arange(len(self.table)), {})

    def touched(self, features: Iterable[int]) -> Node:
        """Whether any of these features has changed."""
        return any_of(
            self.graph,
            (self.cell(j).differs_from(self.cell(j, True)) for j in sorted(set(features))),
        )

    def require(self, holds: Node, once: Node | None = None, **details: Any) -> None:
        """Add a condition that is in force `once` that node is 1. `details` are its fields."""
        trigger = self.graph.node(1) if once is None else once
        self.conditions.append(Condition(holds, trigger, self.rows, **details))

    @contextmanager
    def only_for(self, rows: np.ndarray) -> Iterator[None]:
        """Whatever is required inside applies only to these rows."""
        outer = self.rows
        self.rows = rows if outer is None else outer & rows
        yield
        self.rows = outer

    def program(
        self, limits: Limits, scales: list[float], amounts: list[np.ndarray], shown: list[Node]
    ) -> core.Program:
        """The flat arrays. `limits` and `scales` are by choice, and `amounts` by action.

        `shown` are the nodes that the users' functions are given, which count as definitions.
        """
        graph = self.graph
        conditions = np.zeros(len(self.conditions), core.CONDITION)
        parts = [graph.needed_for([*self.cells, *shown])]
        parts.append(graph.needed_for(node for story in self.stories for node in story))
        reads: list[int] = []
        for at, condition in enumerate(self.conditions):
            verdict = condition.holds | ~condition.trigger
            left, right = condition.sides or (verdict, verdict)
            own = sorted(k for k in verdict.inputs if k < graph.n_choices)
            reads_results = len(own) < len(verdict.inputs)
            is_unsure = condition.always_binds or reads_results or self.facts.may_do_nothing
            conditions[at] = (
                verdict.index,
                condition.trigger.index,
                left.index,
                right.index,
                len(reads),
                len(reads) + len(own),
                condition.is_knock_out,
                is_unsure,
                condition.reads_model,
                condition.scales_back,
            )
            parts.append(graph.needed_for([verdict, left, right]))
            reads += own
        parts.insert(0, [at for at, inputs in enumerate(graph.inputs_of) if not inputs])
        choices, ends = self._choices(limits, scales, amounts)
        applies = np.ones((graph.n_rows, len(conditions)), bool)
        for at, condition in enumerate(self.conditions):
            applies[:, at] = True if condition.rows is None else condition.rows
        return core.Program(
            nodes=np.array(graph.records, core.NODE),
            tables=np.array(graph.tables, float),
            branches=graph.branches,
            part_start=np.cumsum([0, *map(len, parts)], dtype=np.int64),
            parts=np.array([at for part in parts for at in part], np.uint32),
            cells=np.array([node.index for node in self.cells], np.int64),
            conditions=conditions,
            reads=np.array(reads, np.int64),
            choices=choices,
            by_row=np.array(np.transpose(graph.by_row), float, order="C"),
            applies=applies,
            ends=ends,
            allowed=np.array(limits.allowed, order="C"),
            max_changes=self.max_changes,
        )

    def _choices(
        self, limits: Limits, scales: list[float], amounts: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The records of the choices, and each row's lowest and highest index."""
        grid = limits.grid
        choices = np.zeros(self.graph.n_choices, core.CHOICE)
        choices["numerator"] = grid.numerator
        choices["denominator"] = grid.denominator
        choices["level_start"] = limits.level_start[:-1]
        choices["scale"] = scales
        choices["count"] = np.r_[self.facts.each("count"), np.ones(len(amounts))]
        choices["is_number"] = limits.is_number
        lists = dict(enumerate(amounts, start=len(self.cells)))
        for j in np.flatnonzero(grid.is_listed).tolist():
            lists[j] = grid.value(np.arange(len(self.facts[j].listed)), np.array(j))
        for k, values in lists.items():
            choices["first"][k] = len(self.graph.tables)
            self.graph.tables += values.tolist()
            choices["stop"][k] = len(self.graph.tables)
        every = np.arange(len(choices))
        ends = np.stack([grid.index(limits.low, every), grid.index(limits.high, every)], axis=-1)
        return choices, np.ascontiguousarray(np.where(limits.free[..., None], ends, [1.0, 0.0]))
