"""All the invariants of a table, as ordinary rules."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ..._problem.facts import RuleFacts
from ..._problem.rule import Rule
from ..._tables.table import Table
from ...constraints import Custom, LessEqual
from .identities import identities
from .pairs import fixed_by_levels, orders
from .sample import FEWEST_ROWS, MANY_VALUES, Sample, written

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
    facts = RuleFacts(table.schema)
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
            name = sample.name(j)
            texts.append(f"{name} <= {written(float(low))} or {name} >= {written(float(high))}")
    return texts
