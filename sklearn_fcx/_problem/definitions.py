"""A definition gives one column a new value, from the choices and the definitions before it.

An action's shifts and sets, `Meanwhile`, `Follows` and `Derived` all become definitions, in one
list. For example, a row with a debt of 5,000 and an income of 20,000 goes through

    stage        way        formula         debt   ratio
    (the row)                               5000   0.25
    STEP         ADD        -1 * pay        4000   0.25     the plan is pay = 1000
    MEANWHILE    SET        debt + 500      4500   0.25
    CONSEQUENCE  RECOMPUTE  debt / income   4500   0.225

`played` does this in NumPy, and `lowered` states the same for the compiled program.
"""

from __future__ import annotations

import graphlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, IntEnum, auto
from typing import Any

import numpy as np

from .._core import intervals as ops
from .._core.counting import AS_EXPECTED, STRONGER, WEAKER
from .._core.features import UNSEEN, Feature, as_typed, same_cells
from .._core.nodes import Node
from .._expressions.per_row import PerRowReader
from .._tables.schema import Schema
from .._tables.table import Table
from .formulas import Formula, Moment, Nodes

_WAYS = {WEAKER: -1, STRONGER: 1}


class Stage(IntEnum):
    """When something happens. The person's own changes of columns come before all of these."""

    STEP = auto()  # the person takes an action
    MEANWHILE = auto()  # time passes, whatever they do
    CONSEQUENCE = auto()  # the rest of the row responds


class Way(Enum):
    SET = auto()  # the cell becomes the formula's value, if that is known
    ADD = auto()  # a known cell moves as much as the formula has
    RECOMPUTE = auto()  # the cell becomes the formula's value, if that has changed


@dataclass(frozen=True, kw_only=True, eq=False)
class Definition:
    feature: int
    stage: Stage
    way: Way
    formula: Formula
    rule: Any  # it is blamed for a fault, and says the definition in words
    action: int | None = None  # of a step: the place of its action's amount in a plan
    tolerance: float = 0.0  # of an effect: by what share it may turn out weaker or stronger
    least: float = -np.inf  # of an effect: 0 if its column is never negative
    # These two differ in the stories of a tolerance, which no rule keeps from going too far.
    strength: float = 1.0
    stops_at: float = -np.inf

    @property
    def is_effect(self) -> bool:
        """Whether it is a consequence that comes on top of whatever the person does."""
        return self.stage is Stage.CONSEQUENCE and self.way is Way.ADD

    @property
    def reads_known(self) -> frozenset[int]:
        """What it is known to read. A function may read more."""
        return self.formula.reads or frozenset()

    def resolved(self, per_row: PerRowReader) -> Definition:
        return replace(self, formula=self.formula.resolved(per_row))

    def in_story(self, story: int) -> Definition:
        if story == AS_EXPECTED or not self.is_effect:
            return self
        return replace(self, strength=1 + _WAYS[story] * self.tolerance, stops_at=self.least)

    def played(self, moment: Moment, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The column's new cells, from its `cells` so far; and where that could be worked out."""
        feature = moment.table.schema.features[self.feature]
        holding = _Holding(moment.table, self.feature)
        quantity = moment.without_codes(self.feature, cells)
        if self.way is Way.ADD:
            change = self.formula.change(moment, feature)
            if self.is_effect:
                change = np.round(change * self.strength, feature.decimals)
            value = np.where(change == 0, np.nan, np.maximum(quantity + change, self.stops_at))
            held = holding.stored(value) if self.is_effect else holding.reached(value, cells)
            return np.where(np.isnan(value), cells, held), np.ones(len(cells), bool)

        value = self.formula.value(moment, feature)
        is_known = ~np.isnan(value) & (feature.is_number | (value != UNSEEN))
        if self.way is Way.RECOMPUTE:
            applies = ~same_cells(value, self.formula.value(moment.as_it_stood(), feature))
            held = holding.computed(value)
            return np.where(applies & is_known, held, cells), is_known | ~applies

        applies = np.array(True) if self.action is None else moment.cells(self.action) > 0
        moves = applies & is_known & (value != cells)
        is_spared = np.isnan(quantity) | (self.action is None)
        held = holding.reached(value, cells)
        return np.where(moves, held, cells), is_known | is_spared | ~applies

    def lowered(self, nodes: Nodes, cell: Node, is_whole: bool) -> tuple[Node, Node | None]:
        """The same as nodes. With `is_whole`, what is added needs no rounding."""
        j = self.feature
        feature = nodes.table.schema.features[j]
        holding = _Holding(nodes.table, j)
        if self.way is Way.ADD:
            change = self.formula.change_node(nodes, feature)
            if self.strength != 1:
                change *= self.strength
            if self.is_effect and not is_whole:
                change = change.rounded(feature.decimals)
            value = cell + change
            if self.stops_at > -np.inf:
                value = value.apply(ops.MAXIMUM, self.stops_at)
            if self.is_effect or is_whole:
                held = holding.stored_node(value)
            else:
                held = holding.reached_node(value, cell)
            stays = change.equals(0)
            if nodes.may_lack(j):
                stays |= _is_unknown(cell, feature)
            return stays.where(cell, held), None

        value = self.formula.node(nodes, feature)
        is_known = ~value.is_missing() if feature.is_number else value >= 0
        if self.way is Way.RECOMPUTE:
            was = self.formula.node(nodes, feature, is_before=True)
            is_new = value.differs_from(was)
            is_possible = (is_known | ~is_new) & (~value.is_missing() | was.is_missing())
            moves = is_new if feature.is_number else is_new & is_known
            return moves.where(holding.computed_node(value), cell), is_possible

        held = value.equals(cell).where(cell, holding.reached_node(value, cell))
        if self.action is None:
            return is_known.where(held, cell), None
        is_taken = nodes.cell(self.action) > 0
        is_possible = is_known | _is_unknown(cell, feature) | ~is_taken
        return (is_taken & is_known).where(held, cell), is_possible if self.formula.reads else None


def _is_unknown(cell: Node, feature: Feature) -> Node:
    return cell.is_missing() | cell.is_among(feature.codes) if feature.codes else cell.is_missing()


class _Holding:
    """Rounds a new value to what its column can hold, in NumPy and as a node."""

    def __init__(self, table: Table, j: int) -> None:
        self._feature = table.schema.features[j]
        self._storage = table.storage[j]
        self._scale = 10.0**self._feature.decimals
        # A column of integers or `Decimal`s has whole units, and can hold nothing between them.
        places = table.schema.fixed_decimals(j)
        self._units = None if places is None else 10.0**places

    def reached(self, value: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Only whole units count: 7 months from the age of 30 reach 30, and not 31."""
        if not self._feature.is_number:
            return value
        if self._units is None:
            return self.stored(value)
        units = _snapped(value * self._units, 1.0)
        start = np.rint(np.where(np.isnan(start), value, start) * self._units)
        return np.clip(start, np.floor(units), np.ceil(units)) / self._units + 0.0

    def reached_node(self, value: Node, start: Node) -> Node:
        if not self._feature.is_number:
            return value
        if self._units is None:
            return self.stored_node(value)
        units = (value * self._units).apply(ops.SNAP, constant=1.0)
        start = (start.is_missing().where(value, start) * self._units).apply(
            ops.ROUND, constant=1.0
        )
        start = start.apply(ops.MAXIMUM, units.apply(ops.FLOOR))
        return start.apply(ops.MINIMUM, units.rounded_up()).apply(ops.DIVIDE, self._units)

    def stored(self, value: np.ndarray) -> np.ndarray:
        """A sum that misses the column's decimals only by rounding error was meant to meet them."""
        return self._narrowed(_snapped(value, self._scale))

    def stored_node(self, value: Node) -> Node:
        return self._narrowed_node(value.apply(ops.SNAP, constant=self._scale))

    def computed(self, value: np.ndarray) -> np.ndarray:
        """A recomputed number keeps all its digits, if its column can hold them."""
        if self._feature.decimal_places is not None:
            return np.round(value, self._feature.decimal_places)
        return self._narrowed(value) if self._storage.kind == "f" else self.stored(value)

    def computed_node(self, value: Node) -> Node:
        if self._feature.decimal_places is not None:
            return value.rounded(self._feature.decimal_places)
        return self._narrowed_node(value) if self._storage.kind == "f" else self.stored_node(value)

    def _narrowed(self, value: np.ndarray) -> np.ndarray:
        if self._storage != np.float32:
            return value
        with np.errstate(over="ignore"):
            held = value.astype(np.float32).astype(float)
        return as_typed(held, self._feature.decimals, self._storage)

    def _narrowed_node(self, value: Node) -> Node:
        if self._storage != np.float32:
            return value
        return value.apply(ops.AS_FLOAT32, constant=self._scale)


def _snapped(numbers: np.ndarray, scale: float) -> np.ndarray:
    rounded = np.rint(numbers * scale) / scale + 0.0
    return np.where(np.abs(rounded - numbers) <= ops.SNAP_TOLERANCE / scale, rounded, numbers)


def in_order(definitions: Sequence[Definition], schema: Schema) -> tuple[Definition, ...]:
    """The definitions in the order in which they are played, which is also how they are told.

    Actions that set a column come before those that only shift, which so add to what was set.
    Otherwise steps, and what happens meanwhile, keep the order of the rules.
    """
    _refuse_cycles([each for each in definitions if each.stage is not Stage.STEP], schema)
    by_stage = {stage: [each for each in definitions if each.stage is stage] for stage in Stage}
    setting = {each.action for each in by_stage[Stage.STEP] if each.way is Way.SET}
    steps = sorted(by_stage[Stage.STEP], key=lambda each: each.action not in setting)
    return (*steps, *by_stage[Stage.MEANWHILE], *_causes_first(by_stage[Stage.CONSEQUENCE]))


def _refuse_cycles(definitions: list[Definition], schema: Schema) -> None:
    sorter: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for each in definitions:
        # A text may read its own column, which then has its value so far. No effect is its own
        # cause.
        reads = each.reads_known - (set() if each.is_effect else {each.feature})
        sorter.add(each.feature, *reads)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        last = [each for each in definitions if each.feature in cycle][-1]
        circle = " -> ".join(repr(schema.features[j].name) for j in cycle)
        raise ValueError(
            f"{last.rule!r} closes a cycle: {circle}. Drop one of its links, or read one of those "
            "columns as it was, by writing before.column."
        ) from None


def _causes_first(consequences: list[Definition]) -> list[Definition]:
    """The rules' order, but an effect waits for its causes, and whatever reads it waits for it.

    Recomputed columns keep their order among themselves, and go as late as they can, since a
    function may read anything.
    """
    waiting = list(consequences)
    ordered: list[Definition] = []
    while waiting:
        open_columns = {each.feature for each in waiting}
        ready = [e for e in waiting if e.is_effect and open_columns.isdisjoint(e.reads_known)]
        ready = ready or [_next_recomputed(waiting)]
        ordered += ready
        waiting = [each for each in waiting if each not in ready]
    return ordered


def _next_recomputed(waiting: list[Definition]) -> Definition:
    unready = {each.feature for each in waiting if each.is_effect}
    for each in (each for each in waiting if not each.is_effect):
        if unready.isdisjoint(each.reads_known):
            break
        unready.add(each.feature)
    return each
