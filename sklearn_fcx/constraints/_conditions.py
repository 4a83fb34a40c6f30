"""What the solvers can learn from a condition that is given as text."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import reduce
from itertools import pairwise

import numpy as np

from .._core.features import LevelTable, changed_cells
from .._core.relations import Relation, Term
from .._tables.expressions import CONDITION, LEVEL, NUMBER, Evaluator, literal_of
from .._tables.parsing import as_chain, names_in, parse
from ._columns import RuleColumn
from ._rows import RuleRows

Weights = dict[int, float]  # by feature

# The signs with which `left - right` must be at most 0.
_SIGNS = {ast.Lt: [1], ast.LtE: [1], ast.Gt: [-1], ast.GtE: [-1], ast.Eq: [1, -1]}
_SLACK = 1e-12  # relative to the values summed
_LEAST_SHORTFALL = 0.01
_WHOLE_SHORTFALL = 10.0  # in logits, as the margins that it joins


def linear_relations(text: str, rows: RuleRows) -> list[Relation] | None:
    """The condition as sums of changes, if it is linear comparisons joined by and, or a clause."""
    now = Evaluator(text, rows.table)
    if isinstance(now.expression.tree, ast.BoolOp) and isinstance(now.expression.tree.op, ast.Or):
        return _clause_relations(text, now.expression.tree.values, rows)
    relations = []
    for part in _all_of(now.expression.tree):
        if not isinstance(part, ast.Compare):
            return None
        for op, sides in zip(part.ops, pairwise([part.left, *part.comparators]), strict=True):
            weights = _weights(ast.BinOp(sides[0], ast.Sub(), sides[1]), now, rows)
            if not weights or type(op) not in _SIGNS:
                return None
            left, right = (now.result(NUMBER, side) for side in sides)
            leeway = _leeway(weights, left, right, isinstance(op, ast.Lt | ast.Gt), rows)
            for sign in _SIGNS[type(op)]:
                terms = tuple(Term(j, sign * weight, None) for j, weight in weights.items())
                allowance = np.nan_to_num(sign * (right - left) + leeway, nan=np.inf)
                relations.append(Relation(terms, allowance))
    return relations


def _clause_relations(text: str, parts: list[ast.expr], rows: RuleRows) -> list[Relation] | None:
    """State `first or second` as relations; None if it has another form.

    The first part must read one category. The second reads a category, or fixes a number.
    """
    first = _failure(text, parts[0], rows) if len(parts) == 2 and len(rows.origin) else None
    if first is None:
        return None
    first_now = first.of(rows.origin[:, first.feature])
    if (second := _failure(text, parts[1], rows)) is not None:
        allowance = 1.5 - first_now - second.of(rows.origin[:, second.feature])  # not both fail
        return [Relation((second, first), np.nan_to_num(allowance, nan=np.inf), is_clause=True)]

    match parts[1]:
        case ast.Compare(left=ast.Name() as name, ops=[ast.Eq()], comparators=[right]):
            j, _ = Evaluator(text, rows.table).column_of(name)
            value = literal_of(right)
        case _:
            return None
    if value is None or not rows.limits.is_number[j]:
        return None
    # The number may be as far from the value as its range allows, until the first part fails.
    relations = []
    for sign, end in zip((-1, 1), rows.facts.ranges[j], strict=True):
        furthest = max(sign * (end - value), 0)
        distance = sign * (rows.origin[:, j] - value)
        allowance = furthest * (1 - first_now) - distance + _SLACK * (abs(end) + abs(value))
        allowance = np.where((distance <= furthest) & ~np.isnan(allowance), allowance, np.inf)
        if furthest:
            terms = Term(j, sign, None), replace(first, weight=furthest)
            relations.append(Relation(terms, allowance, is_clause=True))
    return relations


def _failure(text: str, part: ast.expr, rows: RuleRows) -> Term | None:
    """A term that is 1 for the levels at which `part` fails; None unless it reads one category."""
    names = names_in(part)
    if len(names) != 1 or isinstance(names[0], ast.Attribute):
        return None
    j, _ = Evaluator(text, rows.table).column_of(names[0])
    n_levels = len(rows.facts.schema.features[j].levels)
    if not n_levels:
        return None
    sources = np.zeros(n_levels, int)
    values = rows.origin[sources]
    values[:, j] = np.arange(n_levels)
    holds = Evaluator(text, rows.table, values, sources).result(CONDITION, part)
    return Term(j, 1.0, LevelTable(1.0 * ~holds))


def mend(relation: Relation, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> None:
    """Bring candidates within a relation, by a column that they have not changed if possible."""
    origin = rows.origin[sources]

    def change_of(term: Term) -> np.ndarray:
        return np.nan_to_num(term.of(values[:, term.feature]) - term.of(origin[:, term.feature]))

    excess = sum(map(change_of, relation.terms)) - relation.allowance[sources]
    was_changed = changed_cells(values, origin)
    for takes_changed in (False, True):
        for term in relation.terms:
            at = np.flatnonzero((excess > 0) & (was_changed[:, term.feature] == takes_changed))
            if not len(at) or not term.weight:
                continue
            feature = rows.facts.schema.features[term.feature]
            column = RuleColumn(feature.name, term.feature, feature, term.readings)
            goal = column.read(values[at]) - excess[at] / term.weight
            done = rows.move(values, sources, at, column, goal, -int(np.sign(term.weight)))
            excess[at[done]] = 0


def leap(text: str, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> None:
    """For `x <= a or x >= b`: a number that has stopped between the two goes on to the far side."""
    now = Evaluator(text, rows.table)
    match now.expression.tree:
        case ast.BoolOp(
            op=ast.Or(),
            values=[
                ast.Compare(left=ast.Name() as name, ops=[ast.LtE()], comparators=[below]),
                ast.Compare(left=ast.Name() as other, ops=[ast.GtE()], comparators=[above]),
            ],
        ) if now.column_of(name) == now.column_of(other):
            j, _ = now.column_of(name)
            low, high = literal_of(below), literal_of(above)
            if low is not None and high is not None and rows.limits.is_number[j]:
                at = np.flatnonzero((values[:, j] > low) & (values[:, j] < high))
                values[at, j] = np.where(values[at, j] > rows.origin[sources[at], j], high, low)


def _all_of(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [part for value in node.values for part in _all_of(value)]
    return [node]


def _leeway(
    weights: Weights, left: np.ndarray, right: np.ndarray, is_strict: bool, rows: RuleRows
) -> np.ndarray:
    """By row, how far a comparison may be missed through rounding error.

    Whole numbers have no such error. For them, a strict comparison gets -0.5, to rule out a tie.
    """
    features = list(weights)
    factors = np.array(list(weights.values()))
    cells = rows.origin[:, features]
    is_whole = (np.column_stack([left, right, cells]) % 1 == 0).all(1)
    is_whole &= (np.r_[factors, rows.limits.grid.step[features]] % 1 == 0).all()
    ends = np.abs(rows.facts.ranges[features]).max(1)
    size = np.abs(left) + np.abs(right) + np.fmax(np.abs(cells), ends) @ np.abs(factors)
    return np.where(is_whole & is_strict, -0.5, _SLACK * size)


def _weights(node: ast.expr, now: Evaluator, rows: RuleRows) -> Weights | None:
    """What one unit of each number adds to this part of an expression; None if it is not linear."""
    match node:
        case ast.Name():
            j, _ = now.column_of(node)
            return {j: 1.0} if rows.limits.is_number[j] else None
        case ast.UnaryOp(op=ast.USub()):
            return _scaled(_weights(node.operand, now, rows), -1)
        case ast.BinOp():
            first, steps = as_chain(node)
            weights = _weights(first, now, rows)
            for step in steps:
                weights = _after_step(step, weights, _weights(step.right, now, rows))
            return weights
    is_fixed = all(isinstance(name, ast.Attribute) for name in names_in(node))
    return {} if is_fixed else None


def _after_step(step: ast.BinOp, left: Weights | None, right: Weights | None) -> Weights | None:
    """The weights of one operation, from those of its two sides."""
    if left is None or right is None:
        return None
    match step.op:
        case ast.Add() | ast.Sub():
            sign = 1 if isinstance(step.op, ast.Add) else -1
            return {j: left.get(j, 0) + sign * right.get(j, 0) for j in left | right}
        case ast.Mult() if factor := literal_of(step.left):
            return _scaled(right, factor)
        case ast.Mult() if factor := literal_of(step.right):
            return _scaled(left, factor)
        case ast.Div() if divisor := literal_of(step.right):
            return _scaled(left, 1 / divisor)
    return None if left or right else {}


def _scaled(weights: Weights | None, factor: float) -> Weights | None:
    return None if weights is None else {j: factor * weight for j, weight in weights.items()}


def shortfall(evaluator: Evaluator, node: ast.expr) -> np.ndarray:
    """0 where a condition holds, and otherwise more the further it is from holding."""
    if isinstance(node, ast.BoolOp):
        join = np.add if isinstance(node.op, ast.And) else np.minimum
        return np.asarray(reduce(join, [shortfall(evaluator, part) for part in node.values]))
    holds = evaluator.result(CONDITION, node)
    gap = np.ones(len(holds))
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in _SIGNS:
        left, right = (evaluator.result(LEVEL, side) for side in (node.left, *node.comparators))
        if left.dtype != object:
            difference = np.abs(left - right)
            size = np.where(right == 0, 1, np.abs(right))
            gap = np.nan_to_num(difference / (difference + size), nan=1.0)
    return np.where(holds, 0.0, _LEAST_SHORTFALL + _WHOLE_SHORTFALL * gap)


def failing_if_missing(text: str) -> list[str]:
    """The columns that fail a condition when they are missing, unless it asks `missing` itself."""
    expression = parse(text)
    asked = [
        expression.name_of(name)
        for node in ast.walk(expression.tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "missing"
        for name in names_in(node)
    ]
    names = map(expression.name_of, _names_to_hold(expression.tree, wanted=True))
    return [name for name in dict.fromkeys(names) if name not in asked]


def _names_to_hold(node: ast.expr, wanted: bool) -> list[ast.Name | ast.Attribute]:
    """The names in the comparisons that must be true. Under a `not`, a missing cell helps."""
    match node:
        case ast.UnaryOp(op=ast.Not()):
            return _names_to_hold(node.operand, not wanted)
        case ast.BoolOp():
            return [name for part in node.values for name in _names_to_hold(part, wanted)]
    return names_in(node) if wanted else []
