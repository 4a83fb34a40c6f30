"""Turn the edges of a `causal_graph` into learned `Follows` rules, as far as they can be."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._problem.definitions import Stage
from .._problem.facts import RuleFacts
from ..constraints import Follows


class UnusedEdge(NamedTuple):
    cause: Any
    effect: Any
    reason: str


def rules_of_graph(edges: np.ndarray, facts: RuleFacts) -> tuple[list[Follows], list[UnusedEdge]]:
    """`edges[i, j]` says that feature `j` follows `i`.

    `facts` are those of the user's own rules.
    """
    schema = facts.schema
    reasons = {(i, j): _why_unusable(i, j, edges, facts) for i, j in np.argwhere(edges).tolist()}
    links = np.zeros_like(edges)
    for (i, j), reason in reasons.items():
        links[i, j] = reason is None
    for each in (each for each in facts.definitions if each.stage is not Stage.STEP):
        links[[i for i in each.reads_known if i < len(links)], each.feature] = True
    # An edge lies in a cycle of the graph as given, or in one that it makes with the user's rules.
    for graph in (edges, links):
        circle = connected_components(graph, connection="strong")[1]
        for i, j in reasons:
            if circle[i] == circle[j] and reasons[i, j] is None:
                reasons[i, j] = "it is part of a cycle"

    causes: dict[int, list[Any]] = {}
    unused = []
    for (i, j), reason in reasons.items():
        if reason is None:
            causes.setdefault(j, []).extend(schema.columns[c] for c in schema.features[i].columns)
        else:
            unused.append(UnusedEdge(schema.features[i].name, schema.features[j].name, reason))
    rules = []
    for j, names in sorted(causes.items()):
        effect = schema.features[j].name
        label = f"causal_graph: {', '.join(map(str, names))} -> {effect}"
        rules.append(Follows(effect, names).named(label))
    return rules, unused


def _why_unusable(i: int, j: int, edges: np.ndarray, facts: RuleFacts) -> str | None:
    cause, effect = facts[i], facts[j]
    feature = effect.feature
    if "passive" in (cause.feature.kind, feature.kind):
        return "it names a date or an identifier"
    if not feature.is_number:
        return "its effect is a category"
    if feature.listed or feature.maximum - feature.minimum <= 10.0**-feature.decimals:
        return "its effect has only a few values"
    if feature.name in facts.frozen:
        return "its effect is frozen"
    if any(each.stage is not Stage.STEP for each in effect.definitions):
        return "a rule of yours defines its effect"
    # An action that moves both ends already says how they go together.
    moving = {
        each.action for k in np.flatnonzero(edges[:, j]).tolist() for each in facts[k].definitions
    }
    if any(each.action in moving for each in effect.definitions):
        return "an action of yours moves its effect together with a cause"
    return None
