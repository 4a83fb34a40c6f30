"""All the invariants of a table, as ordinary rules."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ..._core.features import without_codes
from ..._tables.table import Table
from ...constraints import Custom, LessEqual
from ...constraints._facts import RuleFacts
from ...constraints._rule import Rule
from .identities import identities
from .pairs import fixed_by_levels, orders
from .sample import Sample, written

_FEWEST_ROWS = 100
_MOST_ROWS = 5000
_WIDE_GAP = 0.5  # of a column's range
_FEWEST_BESIDE_GAP = 3  # rows, on each side and in each half
_FEWEST_VALUES = 13  # with fewer, a column has gaps everywhere


def learn_invariants(table: Table) -> list[Rule]:
    features = table.schema.features
    # The order is fixed, so that the same table always gives the same invariants.
    at = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]
    values = without_codes(features, table.origin[at])
    distinct = Sample(features, _without_copies(values))
    rules: list[Rule] = []
    texts: list[str] = []
    with np.errstate(all="ignore"):
        if len(distinct.values) >= _FEWEST_ROWS:
            sums = identities(distinct)
            rules += [
                LessEqual(features[a].name, features[b].name)
                for a, b in orders(distinct)
                if not any({a, b} <= set(among) for _, among in sums)
            ]
            texts += [*(text for text, _ in sums), *fixed_by_levels(distinct)]
        if len(values) >= _FEWEST_ROWS:  # a gap concerns one column, whose values may well repeat
            texts += _gaps(Sample(features, values), table)
    facts = RuleFacts(table.schema)
    for text in texts:
        with suppress(ValueError):  # an expression cannot write every name, such as one with a `
            rule = Custom(text)
            rule._declare(facts)
            rules.append(rule)
    return rules


def _without_copies(values: np.ndarray) -> np.ndarray:
    """One copy of each row, as copies confirm nothing of how columns go together.

    Any copy may be the one to stay. Keeping the first would put all common rows in the first half.
    """
    order = np.random.default_rng(1).permutation(len(values))
    _, kept = np.unique(np.nan_to_num(values[order], nan=np.inf), return_index=True, axis=0)
    return values[np.sort(order[kept])]


def _gaps(sample: Sample, table: Table) -> list[str]:
    """Conditions that keep a number out of a wide stretch which no training row is in."""
    texts = []
    for j in sample.numbers:
        feature = sample.features[j]
        distinct = np.unique(sample.values[:, j])
        distinct = distinct[~np.isnan(distinct)]
        if len(distinct) < _FEWEST_VALUES or np.diff(distinct).max() < _WIDE_GAP * feature.span:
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
