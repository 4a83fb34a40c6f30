"""An invariant: a rule that binds only the rows which already keep it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.features import changed_cells
from .._messages import brief
from .rows import RuleRows
from .rule import Rule

Invariant = tuple[Rule, list[int]]  # with the features that it names


def as_invariant_list(given: Any) -> list[Rule]:
    if not isinstance(given, list | tuple) or not all(isinstance(rule, Rule) for rule in given):
        raise TypeError(f"invariants is {brief(given)}. Give 'auto', None, or a list of rules.")
    for rule in given:
        if not rule._is_relation:
            raise ValueError(
                f"invariants holds {rule!r}, which is no plain relation between columns, as "
                "LessEqual or Custom with text is. Put it in constraints."
            )
    return list(given)


def broken_invariants(
    invariants: list[Invariant], rows: RuleRows, outcomes: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    """(n_outcomes, n_invariants): true where an outcome breaks one that its own row keeps."""
    breaks = np.zeros((len(sources), len(invariants)), bool)
    is_changed = changed_cells(outcomes, rows.origin[sources])
    for place, (rule, features) in enumerate(invariants):
        if len(at := np.flatnonzero(is_changed[:, features].any(1))):
            breaks[at, place] = ~rule._check(rows, outcomes[at], sources[at])
        if breaks[:, place].any():
            breaks[:, place] &= rule._is_kept(rows)[sources]
    return breaks
