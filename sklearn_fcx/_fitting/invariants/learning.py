"""All the invariants of a table, as ordinary rules."""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np

from ..._core.common import Blur
from ..._expressions.typing import typed
from ..._expressions.writing import written_value
from ..._problem.facts import RuleFacts
from ..._problem.rule import Rule
from ..._tables.groups import exclusive_flags
from ..._tables.schema import Schema
from ..._tables.table import Table
from ...constraints import Custom, LessEqual
from .identities import identities
from .pairs import fixed_by_levels, orders
from .sample import FEWEST_ROWS, MANY_VALUES, Sample

_GAP = re.compile(r"(?P<name>.+) <= (?P<low>\S+) or (?P=name) >= (?P<high>\S+)")
_WIDE_GAP = 0.5  # of a column's range
_FEWEST_BESIDE_GAP = 3  # rows, on each side and in each half


def learn_invariants(table: Table) -> list[Rule]:
    features = table.schema.features
    sample = Sample.of(table)
    distinct = sample.without_copies()
    rules: list[Rule] = []
    texts: list[str] = []
    with np.errstate(all="ignore"):
        if len(distinct.values) >= FEWEST_ROWS:
            found = identities(distinct)
            rules += [
                LessEqual(features[a].name, features[b].name)
                for a, b in orders(distinct)
                if not any({a, b} <= set(each.features) for each in found)
            ]
            texts += [*(each.condition for each in found), *fixed_by_levels(distinct)]
        if len(sample.values) >= FEWEST_ROWS:  # a gap concerns one column, whose values may repeat
            texts += _gaps(sample, table)
    for columns in exclusive_flags(table.frame, features):
        names = [sample.name(table.schema.locate(table.schema.columns[c], "X")) for c in columns]
        texts.append(f"{' + '.join(names)} <= 1")
    facts = RuleFacts.of(table.schema)
    for text in texts:
        with suppress(ValueError):  # an expression cannot write every name, such as one with a `
            rule = Custom(text)
            rule._declare(facts)
            rules.append(rule)
    return rules


def _gaps(sample: Sample, table: Table) -> list[str]:
    """Conditions that keep a number out of a wide stretch which no training row is in."""
    texts = []
    for j in sample.numbers:
        feature = sample.features[j]
        distinct = np.unique(sample.values[:, j])
        distinct = distinct[~np.isnan(distinct)]
        if len(distinct) < MANY_VALUES or np.diff(distinct).max() < _WIDE_GAP * feature.span:
            continue
        widest = np.diff(distinct).argmax()
        middle = distinct[widest : widest + 2].mean()
        cells = table.origin[:, j]
        low, high = cells[cells <= middle].max(), cells[cells > middle].min()
        halves = np.array_split(sample.values[:, j], 2)
        n_beside = min(min((half <= low).sum(), (half >= high).sum()) for half in halves)
        if high - low >= _WIDE_GAP * feature.span and n_beside >= _FEWEST_BESIDE_GAP:
            texts.append(_outside(sample.name(j), float(low), float(high)))
    return texts


def _outside(name: str, low: float, high: float) -> str:
    return f"{name} <= {written_value(low)} or {name} >= {written_value(high)}"


def with_round_gap(rule: Rule, schema: Schema, blurs: list[Blur]) -> Rule:
    """The ends of a gap are two people's values. This rounds them into the gap."""
    gap = _GAP.fullmatch(rule.function) if isinstance(rule, Custom) else None
    if gap is None:
        return rule
    [j] = typed(gap[0], schema).features
    low = blurs[j].past(float(gap["low"]), 1)
    high = blurs[j].past(float(gap["high"]), -1)
    return Custom(_outside(gap["name"], low, high))
