"""Lower the definitions, and keep track of those that are weighted sums of the choices.

A feature that any definition moves is *defined*. Its value is no choice, so its limits become
conditions. If its change is a weighted sum of the choices' changes, up to rounding, the branch and
bound can use the weights, which bound far more tightly than intervals do.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import groupby
from typing import Any

import numpy as np

from .._core import intervals as ops
from .._core.linear import Linear, Term, WeightedChange, in_choices
from .._core.nodes import Node, any_of
from .cell_limits import LimitsBuilder
from .definitions import Definition, Stage, Way
from .lowering import Lowering

_LARGEST_DENOMINATOR = 10**6


def define(
    lowering: Lowering,
    definitions: Sequence[Definition],
    bounds: LimitsBuilder,
    amounts: list[np.ndarray],
) -> Linear:
    """Replace `lowering.cells` by their definitions. `amounts` are those of each action."""
    linear: Linear = {}
    for _, together in groupby(definitions, key=lambda each: each.action or each):
        cells = list(lowering.cells)
        for definition in together:
            j = definition.feature
            cells[j], is_possible = _lowered(lowering, definition, cells[j], linear, amounts)
            if is_possible is not None:
                lowering.require(is_possible, scales_back=True)
        lowering.cells = cells
        if definition.stage is Stage.STEP:
            lowering.after_steps = cells
        if definition.stage < Stage.CONSEQUENCE:
            lowering.before_consequences = cells, dict(linear)
    for j in sorted(linear):
        _keep_within(lowering, bounds, j)
    return linear


def define_story(
    lowering: Lowering, definitions: Sequence[Definition], amounts: list[np.ndarray], story: int
) -> tuple[Linear, Node]:
    """Replace `lowering.cells` by those with weaker or stronger effects. No limit binds them.

    The weighted sums hold only where no effect stops at zero, which the returned node says.
    """
    cells, linear = lowering.before_consequences
    lowering.cells, linear = list(cells), dict(linear)
    stops = []
    for definition in (each for each in definitions if each.stage is Stage.CONSEQUENCE):
        j = definition.feature
        in_story, cell = definition.in_story(story), lowering.cells[j]
        if in_story.stops_at > -math.inf:
            unstopped, _ = replace(in_story, stops_at=-math.inf).lowered(lowering, cell, False)
            stops.append(unstopped < in_story.stops_at)
        lowering.cells[j], _ = _lowered(lowering, in_story, cell, linear, amounts)
    return linear, ~any_of(lowering.graph, stops)


def _lowered(
    lowering: Lowering,
    definition: Definition,
    cell: Node,
    linear: Linear,
    amounts: list[np.ndarray],
) -> tuple[Node, Node | None]:
    """The new cell, and whether it is possible. Its entry in `linear` is brought up to date."""
    j = definition.feature
    added = _added(lowering, definition, linear)
    is_whole = added is not None and bool(_is_whole(lowering, added, j, amounts).all())
    lowered = definition.lowered(lowering, cell, is_whole)
    so_far = linear.get(j, WeightedChange({Term(j): 1.0}, 0.0))
    linear[j] = None
    if so_far is not None and added is not None:
        linear[j] = _sum_of(so_far, added, _rounding_error(lowering, definition, added, amounts))
    return lowered


def _added(lowering: Lowering, definition: Definition, linear: Linear) -> WeightedChange | None:
    """What a definition adds to its cell before rounding, if that is a sum of the choices."""
    slopes = definition.formula.slopes_for(lowering) if definition.way is Way.ADD else None
    if slopes is None:
        return None
    is_known = ~lowering.facts.is_unknown(lowering.table.origin, definition.feature)
    share = definition.strength * is_known
    return in_choices({term: slope * share for term, slope in slopes.items()}, linear)


def _sum_of(first: WeightedChange, second: WeightedChange, error: np.ndarray) -> WeightedChange:
    terms = first.weights | second.weights
    weights = {term: first.weights.get(term, 0) + second.weights.get(term, 0) for term in terms}
    return WeightedChange(weights, first.margin + second.margin + error)


def _rounding_error(
    lowering: Lowering, definition: Definition, added: WeightedChange, amounts: list[np.ndarray]
) -> np.ndarray:
    """By row, the most by which the cell can miss the weighted sum."""
    j = definition.feature
    table = lowering.table
    last_decimal = 10.0 ** -table.schema.features[j].decimals
    error = np.zeros(len(table))
    if definition.is_effect:
        error += ~_is_whole(lowering, added, j, amounts) * last_decimal / 2
    elif (places := table.schema.fixed_decimals(j)) is not None:
        error += ~_is_whole(lowering, added, j, amounts) * 10.0**-places
    if table.storage[j].kind != "f":
        return error

    own = lowering.facts[j]
    largest = np.fmax(max(abs(own.low), abs(own.high)), np.abs(table.origin[:, j]))
    for term, weight in added.weights.items():
        k = term.feature - table.origin.shape[1]
        largest = largest + (np.abs(weight) * amounts[k][-1] if k >= 0 else 0)
    return error + ops.SNAP_TOLERANCE * last_decimal + 2 * np.finfo(table.storage[j]).eps * largest


def _is_whole(
    lowering: Lowering, added: WeightedChange, j: int, amounts: list[np.ndarray]
) -> np.ndarray:
    """By row: whether every choice adds a whole number of the last decimal of feature `j`."""
    schema, origin = lowering.table.schema, lowering.table.origin
    scale = 10.0 ** schema.features[j].decimals
    is_whole = np.zeros(len(origin)) + added.margin == 0
    for term, weight in added.weights.items():
        k = term.feature - origin.shape[1]
        values: Any
        if k >= 0:
            values = _common_divisor(amounts[k])
        elif term.readings is not None:
            values = term.readings.of_levels
        else:
            step = np.full(len(origin), 10.0 ** -schema.features[term.feature].decimals)
            values = np.column_stack([step, np.nan_to_num(origin[:, term.feature])])
        is_whole &= (np.reshape(weight, (-1, 1)) * values * scale % 1 == 0).all(1)
    return is_whole


def _common_divisor(amounts: np.ndarray) -> np.ndarray:
    """One number, of which all the amounts are multiples; NaN if they have many decimals."""
    if not (amounts % 1).any():
        return np.array([float(math.gcd(*map(int, amounts.tolist())))])
    exact = [Fraction(str(amount)) for amount in amounts.tolist()]
    denominator = math.lcm(*(each.denominator for each in exact))
    divisor = math.gcd(*(int(each * denominator) for each in exact)) / denominator
    return np.array([divisor if denominator <= _LARGEST_DENOMINATOR else np.nan])


def _keep_within(lowering: Lowering, bounds: LimitsBuilder, j: int) -> None:
    cell = lowering.cell(j)
    has_moved = lowering.touched([j])
    if not lowering.facts[j].feature.is_number:
        barred = [
            cell.equals(code) & ~rows
            for code, rows in enumerate(bounds.levels(j).T)
            if not rows.all()
        ]
        lowering.require(~any_of(lowering.graph, barred), has_moved)
        return
    if codes := lowering.facts[j].codes_set:
        has_moved &= ~(cell.is_among(codes) & (bounds.low[:, j] <= bounds.high[:, j]))
    _keep_between(lowering, cell, bounds.low[:, j], bounds.high[:, j], has_moved)
    if lowering.facts[j].is_stepped and lowering.facts[j].limits_own_move:
        own = lowering.after_steps[j].weighing(None)
        has_moved = own.differs_from(lowering.cell(j, True))
        _keep_between(lowering, own, bounds.own_low[:, j], bounds.own_high[:, j], has_moved)


def _keep_between(lowering: Lowering, cell: Node, low: Any, high: Any, once: Node) -> None:
    for sides in ((lowering.graph.node(low), cell), (cell, lowering.graph.node(high))):
        lowering.require(sides[0] <= sides[1], once, sides=sides, scales_back=True)
