"""Name each rule that a finished row breaks. The row may come from anywhere."""

from __future__ import annotations

import numpy as np

from .._core.features import as_codes
from ._bound_rules import BoundRules
from ._cell_limits import LimitsBuilder
from ._functions import Derived
from ._ruleset import RuleSet

_TOLERANCE = 1e-6  # relative; other tools compute in float32


def breaches(
    ruleset: RuleSet, bound: BoundRules, outcomes: np.ndarray, plans: np.ndarray
) -> dict[str, np.ndarray]:
    """By the rule's name or text, which rows break it. `outcomes` has one line for each bound row.

    `plans` are the person's own part. Extra decimals, in a column that has some, are no fault.
    """
    sources = np.arange(len(outcomes))
    actions = bound.actions(outcomes, sources)
    expected, _ = bound.outcomes(actions, sources)
    found: dict[str, np.ndarray] = {}
    for rule, given in zip(ruleset.rules, ruleset.as_given, strict=True):
        text = given._label
        own_limits = LimitsBuilder(bound.facts, bound.table, always_in_force=False)
        rule._narrow(own_limits)
        obeys = _within(own_limits, outcomes).all(1)
        obeys &= (own_limits.may_act | _same(plans[:, : outcomes.shape[1]], bound.origin)).all(1)
        obeys &= rule._check(bound.rows, plans if rule._concerns_actions else outcomes, sources)
        if isinstance(rule, Derived):
            j = bound.facts.column(rule.feature).index
            obeys &= np.isclose(outcomes[:, j], expected[:, j], _TOLERANCE, 0, equal_nan=True)
            obeys &= rule._recompute(bound.rows, expected.copy(), sources)
        found[text] = ~obeys | found.get(text, False)

    possible = _possible_cells(bound, outcomes)
    for j in np.flatnonzero(~possible.all(0)).tolist():
        name = bound.facts.schema.features[j].name
        found[f"the values that {name!r} can take"] = ~possible[:, j]
    return found


def _possible_cells(bound: BoundRules, outcomes: np.ndarray) -> np.ndarray:
    """Which cells hold a value that their column can take, whatever the rules say."""
    facts = bound.facts
    possible = _within(LimitsBuilder(facts, bound.table), outcomes) & ~np.isnan(outcomes)
    for j, feature in enumerate(facts.schema.features):
        cells = outcomes[:, j]
        if feature.is_categorical:
            possible[:, j] &= cells >= 0
        elif listed := facts.listed(j):
            possible[:, j] &= np.isclose(cells[:, None], listed, _TOLERANCE, 0).any(1)
        elif feature.decimals == 0 and not facts.derived[j] and not facts.acted[j]:
            # An effect keeps whatever fraction it had, as only whole amounts follow.
            start = np.nan_to_num(bound.origin[:, j]) * (j in facts.links)
            possible[:, j] &= (cells % 1 == 0) | ((cells - start) % 1 == 0)
    return possible | _same(outcomes, bound.origin)


def _within(limits: LimitsBuilder, outcomes: np.ndarray) -> np.ndarray:
    """Which cells are unchanged or within the limits. A missing one passes only with no limits."""
    is_open = np.isneginf(limits.low) & np.isposinf(limits.high)
    within = ((outcomes >= limits.low) & (outcomes <= limits.high)) | is_open
    for j, feature in enumerate(limits.facts.schema.features):
        if feature.is_categorical:
            allowed = np.column_stack([limits.levels(j), limits.levels(j).all(1)])
            codes = as_codes(outcomes[:, j]).clip(min=-1)
            within[:, j] = allowed[np.arange(len(codes)), codes]
    return within | _same(outcomes, limits.origin)


def _same(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a == b) | (np.isnan(a) & np.isnan(b))
