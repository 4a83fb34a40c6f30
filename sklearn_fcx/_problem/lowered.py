"""Put a chunk's program together, and work out what the solvers may assume of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from .._core.counting import STRONGER, WEAKER
from .._core.limits import Limits
from .._core.linear import Linear, LinearStory, WeightedChange
from .._core.nodes import Node
from .._core.program import CONDITIONS, NO_CONDITION, UNKNOWN, LoweredRules, Program, intervals_of
from .._expressions.lowering import Text
from .actions import BoundActions
from .defining import define, define_story
from .invariant import Invariant
from .lowering import Condition, Lowering
from .rows import RuleRows
from .ruleset import RuleSet

_ROUNDING = 1e-12  # of the numbers summed


def lower(
    ruleset: RuleSet,
    invariants: Sequence[Invariant],
    rows: RuleRows,
    actions: BoundActions,
    limits: Limits,
) -> LoweredRules:
    facts = rows.facts
    cutoff = ruleset.cutoff
    n_calls = sum(definition.formula.reads is None for definition in ruleset.definitions)
    lowering = Lowering(facts, rows.table, n_calls, rows)
    linear = define(lowering, ruleset.definitions, rows.bounds, actions.amounts)
    n_features = len(lowering.cells)
    for pair in actions.rivals:
        first, second = (lowering.choices[n_features + k] for k in pair)
        lowering.require(first.equals(0) | second.equals(0))
    cutoff_place = NO_CONDITION if cutoff is None else len(lowering.conditions)
    value, one = _cutoff(lowering, cutoff), lowering.graph.node(1)
    if cutoff is not None:
        lowering.require((value > 0) & (value <= one), sides=(value, one))
    lowering.stories.append([*lowering.cells, value])
    for rule in ruleset.rules:
        rule._lower(lowering)
    others = [
        _lower_other_story(lowering, ruleset, actions.amounts, story)
        for story in (WEAKER, STRONGER)
        if ruleset.tolerance and not n_calls
    ]
    starts = [len(lowering.conditions)]  # of each invariant's conditions
    still = set(np.flatnonzero(facts.each("is_still")).tolist())
    for rule, features in invariants:
        if not still.issuperset(features):
            rule._lower(lowering)
            starts.append(len(lowering.conditions))
    scales = [feature.scale for feature in facts.schema.features]
    scales += [amounts[-1] / 2 for amounts in actions.amounts]
    shown = [node for *_, cells in lowering.calls for node in cells]
    program = lowering.program(limits, scales, actions.amounts, shown)

    conditions = lowering.conditions
    low, high = _ends_of_plans(limits, actions.amounts, n_calls)
    extent, can_fail, least_left = _over_all_plans(program, low, high)
    stories = np.array([[node.index for node in story] for story in lowering.stories], np.int64)
    holds, left, right = _as_they_stand(program, conditions, n_calls)
    applies = program.applies & can_fail
    applies[:, [condition for _, condition in others]] = False
    for start, stop in pairwise(starts):
        applies[:, start:stop] &= holds[:, start:stop].all(1, keepdims=True)
    without_invariants = applies & (np.arange(len(conditions)) < starts[0])
    return LoweredRules(
        program=program._replace(applies=without_invariants),
        without_invariants=without_invariants,
        with_invariants=applies,
        definitions=linear,
        other_stories=[
            LinearStory(*other, _intervals(program, low, high, nodes[:-1]).transpose(2, 0, 1))
            for other, nodes in zip(others, stories[1:], strict=True)
        ],
        has_loose_effects=any(
            each.is_effect and (each.tolerance or linear[each.feature] is None)
            for each in ruleset.definitions
        ),
        sums=[
            (c, each)
            for c, condition in enumerate(conditions)
            for each in _sums(condition, left[:, c], right[:, c], extent)
        ],
        extent=extent[..., :n_features],
        feeds={j: sorted(k for k in lowering.cells[j].inputs if k < len(scales)) for j in linear},
        cutoff=cutoff_place,
        stories=stories,
        lowest_cutoff=least_left[:, cutoff_place] if cutoff else np.full(len(applies), np.nan),
        calls=[
            ((formula, feature), np.array([node.index for node in cells]))
            for formula, feature, cells in lowering.calls
        ],
        at_points=lowering.at_points,
    )


def _cutoff(lowering: Lowering, cutoff: str | None) -> Node:
    if cutoff is None:
        return lowering.graph.node(1)
    text = Text(cutoff, lowering, extra={})
    return text.number(text.tree).weighing(None)


def _lower_other_story(
    lowering: Lowering, ruleset: RuleSet, amounts: list[np.ndarray], story: int
) -> tuple[Linear, int]:
    """Add a story's cells for the counts, and its knock-outs, which are part of the decision.

    Returns the first two fields of a `LinearStory`.
    """
    cells, at_points = lowering.cells, list(lowering.at_points)
    first = len(lowering.conditions)
    linear, is_linear = define_story(lowering, ruleset.definitions, amounts, story)
    lowering.require(is_linear, once=is_linear)  # it cannot fail, and is there for its trigger
    lowering.stories.append([*lowering.cells, _cutoff(lowering, ruleset.cutoff)])
    for rule in (rule for rule in ruleset.rules if rule._is_knock_out):
        rule._lower(lowering)
    lowering.cells, lowering.at_points = cells, at_points

    # The weights of a condition would be taken for those of the expected cells.
    for place, condition in enumerate(lowering.conditions[first:], first):
        if condition.sides is not None:
            left, right = (side.weighing(None) for side in condition.sides)
            lowering.conditions[place] = replace(condition, sides=(left, right))
    return linear, first


def _ends_of_plans(limits: Limits, amounts: list[np.ndarray], n_calls: int) -> list[np.ndarray]:
    """By row, the lowest and the highest of each input of the program."""
    low, high = (
        np.pad(ends, ((0, 0), (0, n_calls)), constant_values=UNKNOWN) for ends in limits.extent
    )
    for k, own in enumerate(amounts, limits.origin.shape[1] - len(amounts)):
        high[:, k] = own[high[:, k].astype(int)]
    return [low, high]


def _over_all_plans(
    program: Program, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By row: the ends of cells and amounts, which conditions can fail, and their least sides."""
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
