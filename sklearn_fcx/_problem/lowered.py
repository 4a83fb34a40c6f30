"""Put a chunk's program together, and work out what the solvers may assume of it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .._core.limits import Limits
from .._core.linear import WeightedChange
from .._core.program import CONDITIONS, NO_CONDITION, UNKNOWN, LoweredRules, Program, intervals_of
from .._expressions.lowering import Text
from ..constraints._functions import Derived
from .actions import BoundActions
from .definitions import Definitions
from .invariant import Invariant
from .lowering import Condition, Lowering
from .rows import RuleRows
from .rule import Rule

_ROUNDING = 1e-12  # of the numbers summed


def lower(
    rules: list[Rule],
    invariants: Sequence[Invariant],
    rows: RuleRows,
    actions: BoundActions,
    limits: Limits,
    cutoff: str | None,
) -> LoweredRules:
    """`cutoff` is the text of the explained model's cut-off, if that moves with the row."""
    facts = rows.facts
    derived = [rule for rule in rules if isinstance(rule, Derived)]
    n_calls = sum(not rule._is_text for rule in derived) * (2 if facts.derived_causes else 1)
    lowering = Lowering(facts, rows.table, n_calls, rows)
    definitions = Definitions(lowering, rows, actions, derived)
    n_features = len(lowering.cells)
    for pair in actions.rivals:
        first, second = (lowering.choices[n_features + k] for k in pair)
        lowering.require(first.equals(0) | second.equals(0))
    cutoff_place = NO_CONDITION if cutoff is None else len(lowering.conditions)
    if cutoff is not None:
        text = Text(cutoff, lowering, extra={})
        value, one = text.number(text.tree).weighing(None), lowering.graph.node(1)
        lowering.require((value > 0) & (value <= one), sides=(value, one))
    for rule in rules:
        rule._lower(lowering)
    starts = [len(lowering.conditions)]  # of each invariant's conditions
    still = {j for j in facts.without_action() if not facts.can_follow(j)}
    for rule, features in invariants:
        if not still.issuperset(features):
            rule._lower(lowering)
            starts.append(len(lowering.conditions))
    scales = [feature.scale for feature in facts.schema.features]
    scales += [amounts[-1] / 2 for amounts in actions.amounts]
    shown = [node for _, cells in definitions.calls for node in cells]
    program = lowering.program(limits, scales, actions.amounts, shown)

    conditions = lowering.conditions
    extent, can_fail, least_left = _over_all_plans(program, limits, actions.amounts, n_calls)
    holds, left, right = _as_they_stand(program, conditions, n_calls)
    applies = program.applies & can_fail
    for start, stop in pairwise(starts):
        applies[:, start:stop] &= holds[:, start:stop].all(1, keepdims=True)
    without_invariants = applies & (np.arange(len(conditions)) < starts[0])
    return LoweredRules(
        program=program._replace(applies=without_invariants),
        without_invariants=without_invariants,
        with_invariants=applies,
        definitions=definitions.linear,
        sums=[
            (c, each)
            for c, condition in enumerate(conditions)
            for each in _sums(condition, left[:, c], right[:, c], extent)
        ],
        extent=extent[..., :n_features],
        feeds={
            j: sorted(k for k in lowering.cells[j].inputs if k < len(scales))
            for j in definitions.linear
        },
        cutoff=cutoff_place,
        lowest_cutoff=least_left[:, cutoff_place] if cutoff else np.full(len(applies), np.nan),
        calls=[
            (rule, np.array([node.index for node in cells])) for rule, cells in definitions.calls
        ],
        at_points=lowering.at_points,
    )


def _over_all_plans(
    program: Program, limits: Limits, amounts: list[np.ndarray], n_calls: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By row: the ends of cells and amounts, which conditions can fail, and their least sides."""
    low, high = (
        np.pad(ends, ((0, 0), (0, n_calls)), constant_values=UNKNOWN) for ends in limits.extent
    )
    for k, own in enumerate(amounts, len(program.cells)):
        high[:, k] = own[high[:, k].astype(int)]
    actions = np.arange(len(program.cells), len(program.choices))
    nodes = np.r_[program.cells, actions, program.conditions["verdict"], program.conditions["left"]]
    cells, rest = np.split(_intervals(program, low, high, nodes), [len(program.choices)], axis=1)
    verdicts, left = np.hsplit(rest[..., 0], 2)
    return cells.transpose(2, 0, 1), verdicts < 1, left


def _as_they_stand(program: Program, conditions: list[Condition], n_calls: int) -> list[np.ndarray]:
    """For each unchanged row and condition: whether it holds, and its two sides."""
    own = np.pad(
        program.by_row[:, : len(program.choices)], ((0, 0), (0, n_calls)), constant_values=UNKNOWN
    )
    nodes: list[Any] = [
        [each.holds.index for each in conditions],
        program.conditions["left"],
        program.conditions["right"],
    ]
    return np.hsplit(_intervals(program, own, own, np.concatenate(nodes))[..., 1], 3)


def _intervals(
    program: Program, low: np.ndarray, high: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    n_parts = CONDITIONS + len(program.conditions)
    return intervals_of(program, low, high, np.arange(len(low)), nodes.astype(np.int64), n_parts)


def _sums(
    condition: Condition, left: np.ndarray, right: np.ndarray, extent: np.ndarray
) -> list[WeightedChange]:
    """A linear condition as weighted changes of the cells: one, or two for an equality."""
    weights = {
        term: w
        for term, w in (condition.weights or {}).items()
        if term and not term.is_before and w
    }
    if not weights or condition.rise is not None:
        return []
    with np.errstate(over="ignore", invalid="ignore"):
        size = np.abs(left) + np.abs(right)
        for term, weight in weights.items():
            size += abs(weight) * np.nan_to_num(np.abs(extent[..., term.feature]).max(0))
        return [
            WeightedChange(
                {term: sign * weight for term, weight in weights.items()},
                np.nan_to_num(sign * (right - left) + _ROUNDING * size, nan=np.inf, posinf=np.inf),
            )
            for sign in ((1, -1) if condition.is_equality else (1,))
        ]
