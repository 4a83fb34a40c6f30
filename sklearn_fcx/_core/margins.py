"""A goal's margin from raw scores, compiled. It is zero or more where the goal is reached."""

from __future__ import annotations

from typing import Any

import numpy as np

from .compiled import compiled, helper
from .reading import RawGoals

TIE = 1e-11  # scores this close are the same but for rounding


@helper
def counted_margin(
    raw: np.ndarray, line: int, goals: RawGoals, row: int, lowest: np.ndarray
) -> float:
    """The lower of the first model's margin, and the k-th best of the models after it.

    `lowest` is scratch space, in which the few lowest margins are kept in order.
    """
    n_lowest = goals.low.shape[1] - goals.needed[row]
    for place in range(n_lowest):
        lowest[place] = np.inf
    for model in range(1, goals.low.shape[1]):
        margin = margin_of(raw, line, line, goals, row, model)
        place = n_lowest
        while place and lowest[place - 1] > margin:
            lowest[place] = lowest[place - 1]
            place -= 1
        lowest[place] = margin
    return min(margin_of(raw, line, line, goals, row, np.int64(0)), lowest[n_lowest - 1])


@helper(inline=True)
def on_raw_scale(probability: Any, scale: float, is_logit: bool) -> Any:
    """The raw score that gives a probability, but for a constant. It also takes an array."""
    inside = np.minimum(np.maximum(probability, TIE), 1 - TIE)
    return scale * (np.log(inside / (1 - inside)) if is_logit else probability)


@compiled
def margins_of(raw: np.ndarray, goals: RawGoals, rows: np.ndarray) -> np.ndarray:
    margins = np.empty(len(raw))
    for line in range(len(raw)):
        margins[line] = margin_of(raw, line, line, goals, rows[line], np.int64(0))
    return margins


@helper(inline=True)
def margin_of(
    raw: np.ndarray, line: int, rivals: int, goals: RawGoals, row: int, model: int
) -> float:
    """One model's margin for the goal of `row`.

    The scores that help come from `raw[line]`, and those that hurt from `raw[rivals]`. For a point
    the two lines are the same. For a box they are its highest scores and, on a later line, its
    lowest.
    """
    n_classes = goals.wanted.shape[1]
    if n_classes == 1:
        above = raw[line, model] - goals.low[row, model]
        return min(above, goals.high[row, model] - raw[rivals, model])
    own = -np.inf
    rival = -np.inf
    best_own = best_rival = 0
    for k in range(n_classes):
        if goals.wanted[row, k] and raw[line, model * n_classes + k] > own + TIE:
            own, best_own = raw[line, model * n_classes + k], k
        if not goals.wanted[row, k] and raw[rivals, model * n_classes + k] > rival + TIE:
            rival, best_rival = raw[rivals, model * n_classes + k], k
    threshold = goals.threshold[row, model]
    lead = goals.lead[model]
    has_threshold = not np.isnan(threshold)
    if not has_threshold and not (goals.is_softmax and lead):
        # Of equal scores the first class wins, and just meeting a headroom is enough.
        return own - rival - lead + (TIE if lead or best_own < best_rival else -TIE)

    top = max(own, rival)
    wanted = 0.0
    total = 0.0
    for k in range(n_classes):
        score = raw[line if goals.wanted[row, k] else rivals, model * n_classes + k]
        share = np.exp(score - top) if goals.is_softmax else score
        total += share
        wanted += share * goals.wanted[row, k]
    if not goals.is_softmax:
        return wanted - threshold + TIE
    if has_threshold:
        return np.log(wanted / max(total - wanted, 1e-300) * (1 - threshold) / threshold)
    if line != rivals:  # a headroom's margin need not rise with every score that helps
        return own - rival if line < rivals else -np.inf
    return own - top - np.log(np.exp(rival - top) + lead * total)
