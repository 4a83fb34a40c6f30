"""Name each rule that a finished row breaks. The row may come from anywhere."""

from __future__ import annotations

import numpy as np

from .._core.features import same_cells
from .bound_rules import BoundRules
from .cell_limits import LimitsBuilder
from .definitions import Stage
from .ruleset import RuleSet
from .story import Story

_TOLERANCE = 1e-6  # relative; other tools compute in float32


def breaches(
    ruleset: RuleSet, bound: BoundRules, outcomes: np.ndarray, story: Story
) -> dict[str, np.ndarray]:
    """By the rule's name or text, which rows break it. `outcomes` has one line for each bound row.

    `story` is that of the person's own part. Extra decimals, in a column that has some, are no
    fault.
    """
    sources = np.arange(len(outcomes))
    is_as_told = bound.is_as_told(outcomes, story)
    found: dict[str, np.ndarray] = {}
    for rule, given in zip(ruleset.rules, ruleset.as_given, strict=True):
        text = given._label
        own_limits = LimitsBuilder(bound.facts, bound.table, always_in_force=False)
        rule._narrow(own_limits)
        obeys = own_limits.contains(outcomes, sources).all(1)
        obeys &= own_limits.allows_own_moves(story.after(Stage.STEP), sources)
        obeys &= (own_limits.may_act | same_cells(story.own, bound.origin)).all(1)
        obeys &= bound.obeys_rule(rule, outcomes, story, sources)
        for move in (move for move in story.moves if move.definition.rule is given):
            obeys &= move.is_possible
            # What no action explains counts as the person's own change, and an effect adds to that.
            if move.definition.stage is not Stage.STEP and not move.definition.is_effect:
                obeys &= is_as_told[:, move.definition.feature]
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
        elif listed := facts[j].listed:
            possible[:, j] &= np.isclose(cells[:, None], listed, _TOLERANCE, 0).any(1)
        elif feature.decimals == 0 and not facts[j].is_off_grid:
            # An effect keeps whatever fraction it had, as only whole amounts follow.
            start = np.nan_to_num(bound.origin[:, j]) * facts[j].is_effect
            with_fraction = start + np.rint(cells - start)
            is_kept = (start % 1 > 0) & bound.rows.is_close(cells, with_fraction, j)
            possible[:, j] &= (cells % 1 == 0) | is_kept
    return possible | same_cells(outcomes, bound.origin)
