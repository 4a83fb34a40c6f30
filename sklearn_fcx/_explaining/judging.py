"""Judge finished rows that the user, or another tool, has made."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._messages import listing, warn
from .._tables.dtypes import conform
from .._tables.forms import read_query
from .._tables.table import Table, read_matrix
from .chunk import Chunk


@dataclass(frozen=True, kw_only=True)
class Given:
    frame: pd.DataFrame
    outcomes: np.ndarray
    sources: np.ndarray
    changes_passive: np.ndarray  # a date or an identifier, which the matrix cannot show
    differs: np.ndarray  # from its source row, in any way

    @classmethod
    def of(cls, table: Table, frame: pd.DataFrame, sources: np.ndarray) -> Given:
        outcomes = read_matrix(table.schema, frame)
        same = np.isclose(outcomes, table.origin[sources], 0, 0, equal_nan=True).all(1)
        changes_passive = _changes_passive(table, frame, sources)
        return cls(
            frame=frame,
            outcomes=outcomes,
            sources=sources,
            changes_passive=changes_passive,
            differs=~same | changes_passive,
        )

    def take(self, mask: np.ndarray) -> Given:
        return Given(**{name: field[mask] for name, field in vars(self).items()})


def read_given(estimator: Any, chunk: Chunk, counterfactuals: Any) -> Given:
    """Match finished rows to the chunk's. One that is all missing stands for no answer."""
    table = chunk.table
    frame, _ = read_query(estimator, counterfactuals, table.schema.columns)
    if list(frame.index.names) == ["position", "rank"]:
        sources = frame.index.get_level_values("position").to_numpy(int)
        fits = ((sources >= 0) & (sources < len(table))).all()
    else:
        sources = np.arange(len(frame))
        fits = len(frame) == len(table)
    if not fits:
        raise ValueError(
            f"The {len(frame)} counterfactuals do not match the {len(table)} rows of X. Give one "
            "for each row, or index them by position (counting from 0) and rank."
        )
    is_answer = frame.notna().any(axis=1).to_numpy()
    given = Given.of(table, conform(table.schema, frame[is_answer]), sources[is_answer])
    _warn_of_stale_derived(chunk, given)
    return given


def measure(chunk: Chunk, given: Given) -> pd.DataFrame:
    """The `cost`, `n_changes`, `plausible` and `feasible` of each row."""
    sources = given.sources
    cost, n_changes = chunk.cost.measure(chunk.rules.actions(given.outcomes, sources), sources)
    feasible = chunk.rules.check(given.outcomes, sources, strict=False)
    figures = {
        "cost": cost,
        "n_changes": n_changes,
        "plausible": chunk.plausibility(given.outcomes, sources),
        "feasible": feasible & ~given.changes_passive & np.isfinite(cost),
    }
    return pd.DataFrame(figures)


def _changes_passive(table: Table, frame: pd.DataFrame, sources: np.ndarray) -> np.ndarray:
    columns = [f.columns[0] for f in table.schema.features if f.kind == "passive"]
    before = table.frame.iloc[sources, columns].astype(object).to_numpy(na_value=None)
    after = frame.iloc[:, columns].astype(object).to_numpy(na_value=None)
    return (before != after).any(1)


def _warn_of_stale_derived(chunk: Chunk, given: Given) -> None:
    rules = chunk.rules
    if not rules.facts.derived.any():
        return
    actions = rules.loosely(rules.actions(given.outcomes, given.sources), given.sources)
    expected, _ = rules.outcomes(actions, given.sources)
    stale = ~np.isclose(given.outcomes, expected, 1e-6, 0, equal_nan=True) & rules.facts.derived
    if stale.any():
        names = [chunk.table.schema.features[j].name for j in np.flatnonzero(stale.any(0))]
        warn(
            f"In {stale.any(1).sum()} of {len(stale)} counterfactuals, the Derived columns "
            f"{listing(names)} do not follow from the others. The model is asked about them as "
            "they are, and they count as infeasible. Recompute those columns first."
        )
