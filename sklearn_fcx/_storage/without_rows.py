"""What is left of a fitted explainer for a file that may hold no training row."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._core.density import learn_density
from .._explaining.request import FittedState
from .._problem.facts import LEFT_OUT, RuleFacts
from .._problem.rule import Rule
from ..constraints import SeenTogether


def without_rows(state: FittedState, rules: list[Rule]) -> FittedState:
    """Of the combinations of levels, only those are kept that a `SeenTogether` of `rules` needs."""
    features = state.schema.features
    facts = RuleFacts(state.schema, state.combinations)
    place = np.cumsum([feature.is_categorical for feature in features]) - 1
    kept = [state.combinations[:0]]

    def keep(rule: Rule) -> Rule:
        if isinstance(rule, SeenTogether):
            named = rule._indexes(facts)
            if all(j in named or feature.kind == "passive" for j, feature in enumerate(features)):
                raise ValueError(
                    f"{rule!r} names every column, so it would put whole rows into the file. "
                    "Drop the rule, or save with rows=True."
                )
            seen = facts.seen_together(named)
            kept.append(np.full((len(seen), state.combinations.shape[1]), LEFT_OUT, np.int16))
            kept[-1][:, place[named]] = np.unique(seen, axis=0)  # their order is that of the rows
        return rule

    for rule in rules:
        rule._mapped(keep)
    return replace(
        state,
        density=learn_density(features, state.density.values[:0]),
        reference_scores=state.reference_scores[:0],
        combinations=np.vstack(kept),
    )
