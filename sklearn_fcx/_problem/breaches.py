"""Name each rule that a finished row breaks. The row may come from anywhere."""

from __future__ import annotations

import numpy as np

from .._core.features import same_cells
from ..constraints._meanwhile import Meanwhile
from .bound_rules import BoundRules
from .cell_limits import LimitsBuilder
from .ruleset import RuleSet

_TOLERANCE = 1e-6  # relative; other tools compute in float32


def breaches(
    ruleset: RuleSet, bound: BoundRules, outcomes: np.ndarray, plans: np.ndarray
) -> dict[str, np.ndarray]:
    """By the rule's name or text, which rows break it. `outcomes` has one line for each bound row.

    `plans` are the person's own part. Extra decimals, in a column that has some, are no fault.
    """
    sources = np.arange(len(outcomes))
    found: dict[str, np.ndarray] = {}
    for rule, given in zip(ruleset.rules, ruleset.as_given, strict=True):
        text = given._label
        own_limits = LimitsBuilder(bound.facts, bound.table, always_in_force=False)
        rule._narrow(own_limits)
        obeys = own_limits.contains(outcomes, sources).all(1)
        obeys &= (own_limits.may_act | same_cells(plans[:, : outcomes.shape[1]], bound.origin)).all(
            1
        )
        obeys &= bound.obeys_rule(rule, outcomes, plans, sources)
        if isinstance(rule, Meanwhile):
            j = bound.facts.column(rule.feature).index
            expected = bound.before_following(plans, sources)[:, j]
            obeys &= bound.rows.is_close(bound.own_cells(outcomes, sources)[:, j], expected, j)
        found[text] = ~obeys | found.get(text, False)

    possible = _possible_cells(bound, outcomes)
    for j in np.flatnonzero(~possible.all(0)).tolist():
        name = bound.facts.schema.features[j].name
        found[f"the values that {name!r} can take"] = ~possible[:, j]
    return found


def _possible_cells(bound: BoundRules, outcomes: np.ndarray) -> np.ndarray:
    """Which cells hold a value that their column can take, whatever the rules say."""
    facts = bound.facts
    possible = LimitsBuilder(facts, bound.table).contains(outcomes, np.arange(len(outcomes)))
    possible &= ~np.isnan(outcomes)
    for j, feature in enumerate(facts.schema.features):
        cells = outcomes[:, j]
        if feature.is_categorical:
            possible[:, j] &= cells >= 0
        elif listed := facts.listed(j):
            possible[:, j] &= np.isclose(cells[:, None], listed, _TOLERANCE, 0).any(1)
        elif feature.decimals == 0 and not (facts.derived | facts.acted | facts.is_meanwhile)[j]:
            # An effect keeps whatever fraction it had, as only whole amounts follow.
            start = np.nan_to_num(bound.origin[:, j]) * (j in facts.links)
            possible[:, j] &= (cells % 1 == 0) | ((cells - start) % 1 == 0)
    return possible | same_cells(outcomes, bound.origin)
