"""The definitions of a program: how the changed row follows from the choices.

Actions come first, on top of the person's own changes. `Meanwhile`, `Follows` and then `Derived`
go on from there. A feature that any of them moves is *defined*. Its value is no choice, so its
limits become conditions.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from .._core import intervals as ops
from .._core.features import UNSEEN
from .._core.linear import Term, WeightedChange, in_choices
from .._core.nodes import Node, any_of
from .._expressions.action_text import AMOUNT
from .._expressions.lowering import Text
from ..constraints._functions import Derived
from .actions import BoundActions
from .cell_limits import LimitsBuilder
from .lowering import Lowering
from .rows import RuleRows

_LARGEST_DENOMINATOR = 10**6


class Definitions:
    """Replaces `lowering.cells` by their definitions.

    `linear` has those definitions that are weighted sums of the choices, up to rounding. `calls`
    has each `Derived` function in turn, with the cells that it is given.
    """

    def __init__(
        self, lowering: Lowering, rows: RuleRows, actions: BoundActions, derived: list[Derived]
    ) -> None:
        self._lowering = lowering
        self._rows = rows
        self._actions = actions
        self._facts = facts = rows.facts
        self.linear: dict[int, WeightedChange | None] = {}
        self.calls: list[tuple[Derived, list[Node]]] = []
        for j in np.flatnonzero(facts.acted).tolist():
            self._act(j)
        for j, text in facts.meanwhile:
            self._happen(j, text)
        self.linear |= dict.fromkeys(np.flatnonzero(facts.derived).tolist())
        own_cells, own_linear = list(lowering.cells), dict(self.linear)
        self._propagate(derived)
        if causes := facts.derived_causes:
            # Go round again from the derived values. One that moves again is in a circle.
            first = list(lowering.cells)
            lowering.cells = [
                first[j] if facts.derived[j] else own for j, own in enumerate(own_cells)
            ]
            self.linear = own_linear
            self._propagate(derived)
            for j in causes:
                lowering.require(lowering.cells[j].equals(first[j]) | first[j].is_missing())
        for j in sorted(self.linear):
            self._keep_within(rows.bounds, j)

    def _propagate(self, derived: list[Derived]) -> None:
        for j in self._facts.effects_in_order():
            self._follow(j)
        for j in np.flatnonzero(self._facts.derived).tolist():
            self._lowering.cells[j] = self._lowering.graph.own_value(j)
        for rule in derived:
            self._derive(rule)

    def _act(self, j: int) -> None:
        """Values are set first, and shifts are then added."""
        lowering, actions = self._lowering, self._actions
        feature = self._facts.schema.features[j]
        first_amount = len(lowering.cells)
        cell = start = lowering.cells[j]
        stays = self._facts.is_unknown(self._rows.origin, j)
        weights: dict[Term, Any] = {Term(j): 1.0}
        for k, values in enumerate(actions.values):
            if j in values:
                amount, value = lowering.choices[first_amount + k], values[j]
                if isinstance(value, str):
                    names = dict.fromkeys([AMOUNT, actions.actions[k].name], amount)
                    value = Text(value, lowering, is_before=True, extra=names).cell_of(feature)
                cell = (amount > 0).where(value, cell)
        is_set = cell is not start
        for k, slopes in enumerate(actions.slopes):
            if j in slopes:
                weights[Term(first_amount + k)] = slope = np.nan_to_num(slopes[j]) * ~stays
                cell = cell + lowering.choices[first_amount + k] * slope
        lowering.cells[j] = lowering.graph.node(stays).where(start, self._as_held(cell, start, j))
        error = self._float_error(j)
        if (decimals := self._facts.fixed_decimals(j)) is not None:
            error = error + self._rounding_error(weights, decimals)
        self.linear[j] = None if is_set else WeightedChange(weights, error)

    def _happen(self, j: int, text: str) -> None:
        """What happens meanwhile. A cell stays as it is if it, or the result, is unknown."""
        lowering = self._lowering
        feature = self._facts.schema.features[j]
        start = lowering.cells[j]
        cell = Text(text, lowering).cell_of(feature)
        stays = cell.is_missing() | self._facts.is_unknown(self._rows.origin, j)
        if not feature.is_number:
            stays |= cell.equals(UNSEEN)
        lowering.cells[j] = stays.where(start, self._as_held(cell, start, j))
        self.linear[j] = None

    def _as_held(self, cell: Node, start: Node, j: int) -> Node:
        """A moved cell, rounded to what its column can hold. `RuleRows.as_held` does the same."""
        if not self._facts.schema.features[j].is_number:
            return cell
        decimals = self._facts.fixed_decimals(j)
        held = (
            self._stored(self._snapped(cell, j), j) if decimals is None else cell.rounded(decimals)
        )
        return cell.equals(start).where(start, held)

    def _follow(self, j: int) -> None:
        """Nothing follows from a cell that was missing, nor reaches one or a code."""
        lowering = self._lowering
        stays = self._facts.is_unknown(self._rows.origin, j)
        followed = lowering.graph.node(0)
        weights: dict[Term, Any] = {}
        for term, slope in self._facts.links[j].items():
            after, before = (lowering.term(term._replace(is_before=old)) for old in (False, True))
            is_known = ~np.isnan(term.of(self._rows.origin[:, term.feature]))
            followed += (after * slope - before * slope).unless(~is_known, 0)
            weights[term] = slope * (is_known & ~stays)
        decimals = self._facts.schema.features[j].decimals
        followed = followed.rounded(decimals).unless(stays, 0)
        start = lowering.cells[j]
        total = self._stored(self._snapped(start + followed, j), j)
        lowering.cells[j] = followed.equals(0).where(start, total)
        of_causes = in_choices(weights, self.linear)
        whole = in_choices(weights | {Term(j): 1.0}, self.linear)
        self.linear[j] = None
        if of_causes is not None and whole is not None:
            error = self._rounding_error(of_causes.weights, decimals)
            error = np.where(of_causes.margin > 0, 0.5 * 10.0**-decimals, error)
            self.linear[j] = WeightedChange(
                whole.weights, whole.margin + error + self._float_error(j)
            )

    def _derive(self, rule: Derived) -> None:
        """The result replaces the cell, wherever it differs from that for the row as it was."""
        lowering = self._lowering
        j = self._facts.column(rule.feature).index
        feature = self._facts.schema.features[j]
        if rule._is_text:
            now = Text(rule.function, lowering).cell_of(feature)
            was = Text(rule.function, lowering, is_before=True).cell_of(feature)
        else:
            now = lowering.results[len(self.calls)]
            was = lowering.graph.node(rule._unchanged_result(self._rows))
            self.calls.append((rule, list(lowering.cells)))
        is_new = now.differs_from(was)
        is_a_value = ~now.is_missing() | was.is_missing()
        if not feature.is_number:
            is_a_value &= ~(is_new & now.equals(UNSEEN))
            is_new &= now >= 0
        elif feature.decimal_places is not None:
            now = now.rounded(feature.decimal_places)
        elif self._rows.table.storage[j].kind != "f":
            now = self._snapped(now, j)
        lowering.cells[j] = is_new.where(self._stored(now, j), lowering.cells[j])
        lowering.require(is_a_value, scales_back=True)

    def _keep_within(self, bounds: LimitsBuilder, j: int) -> None:
        lowering = self._lowering
        cell = lowering.cell(j)
        has_moved = lowering.touched([j])
        if self._facts.schema.features[j].is_number:
            low, high = (lowering.graph.node(ends[:, j]) for ends in (bounds.low, bounds.high))
            for sides in ((low, cell), (cell, high)):
                lowering.require(sides[0] <= sides[1], has_moved, sides=sides, scales_back=True)
            return
        barred = [
            cell.equals(code) & ~rows
            for code, rows in enumerate(bounds.levels(j).T)
            if not rows.all()
        ]
        lowering.require(~any_of(lowering.graph, barred), has_moved)

    def _snapped(self, number: Node, j: int) -> Node:
        """A sum that misses the column's decimals only by rounding error was meant to meet them."""
        return number.apply(ops.SNAP, constant=10.0 ** self._facts.schema.features[j].decimals)

    def _stored(self, number: Node, j: int) -> Node:
        if self._rows.table.storage[j] != np.float32:
            return number
        return number.apply(
            ops.AS_FLOAT32, constant=10.0 ** self._facts.schema.features[j].decimals
        )

    def _float_error(self, j: int) -> np.ndarray:
        """By row, the most by which `_snapped` and `_stored` can move a number."""
        storage = self._rows.table.storage[j]
        if storage.kind != "f":
            return np.zeros(len(self._rows.origin))
        ends = np.abs(
            [self._rows.bounds.low[:, j], self._rows.bounds.high[:, j], self._rows.origin[:, j]]
        )
        largest = np.where(np.isfinite(ends), ends, 0).max(0)
        last_decimal = 10.0 ** -self._facts.schema.features[j].decimals
        return ops.SNAP_TOLERANCE * last_decimal + 2 * np.finfo(storage).eps * largest

    def _rounding_error(self, weights: dict[Term, Any], decimals: int) -> np.ndarray:
        """By row: half of the last decimal, or 0 if no weighted choice can need rounding."""
        origin = self._rows.origin
        is_whole = np.ones(len(origin), bool)
        for term, weight in weights.items():
            k = term.feature - origin.shape[1]
            if k >= 0:
                values = _common_divisor(self._actions.amounts[k])
            elif term.readings is not None:
                values = term.readings.of_levels
            else:
                step = np.full(
                    len(origin), 10.0 ** -self._facts.schema.features[term.feature].decimals
                )
                values = np.column_stack([step, np.nan_to_num(origin[:, term.feature])])
            is_whole &= (np.reshape(weight, (-1, 1)) * values * 10.0**decimals % 1 == 0).all(1)
        return np.where(is_whole, 0, 0.5 * 10.0**-decimals)


def _common_divisor(amounts: np.ndarray) -> np.ndarray:
    """One number, of which all the amounts are multiples; NaN if they have many decimals."""
    exact = [Fraction(str(amount)) for amount in amounts.tolist()]
    denominator = math.lcm(*(each.denominator for each in exact))
    divisor = math.gcd(*(int(each * denominator) for each in exact)) / denominator
    return np.array([divisor if denominator <= _LARGEST_DENOMINATOR else np.nan])
