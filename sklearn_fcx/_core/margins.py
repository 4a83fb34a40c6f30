"""A goal's margin from raw scores, compiled. It is zero or more where the goal is reached."""

from __future__ import annotations

from typing import Any

import numpy as np

from .compiled import compiled, helper
from .reading import RawGoals

TIE = 1e-11  # scores this close are the same but for rounding


@helper(inline=True)
def margin_of(raw: np.ndarray, line: int, goals: RawGoals, row: int) -> float:
    """The margin of `raw[line]` for the goal of `row`.

    If retrained models are read too, it is the lower of that and their cautious margin.
    """
    margin = _one_model(raw, line, goals, row, 0)
    if goals.low.shape[1] == 1:
        return margin
    mean, deviation = _of_others(raw, line, goals, row)
    return min(margin, mean - goals.n_std[row] * max(deviation, goals.least_deviation[row]))


@helper(inline=True)
def on_raw_scale(probability: Any, scale: float, is_logit: bool) -> Any:
    """The raw score that gives a probability, but for a constant. It also takes an array."""
    inside = np.minimum(np.maximum(probability, TIE), 1 - TIE)
    return scale * (np.log(inside / (1 - inside)) if is_logit else probability)


@compiled
def margins_of(raw: np.ndarray, goals: RawGoals, rows: np.ndarray) -> np.ndarray:
    margins = np.empty(len(raw))
    for line in range(len(raw)):
        margins[line] = margin_of(raw, line, goals, rows[line])
    return margins


@compiled
def deviations_of(raw: np.ndarray, goals: RawGoals) -> np.ndarray:
    """How much the further models disagree, where `raw` has a line for each row."""
    deviations = np.empty(len(raw))
    for row in range(len(raw)):
        deviations[row] = _of_others(raw, row, goals, row)[1]
    return deviations


@helper(inline=True)
def _of_others(raw: np.ndarray, line: int, goals: RawGoals, row: int) -> tuple[float, float]:
    """The mean and the standard deviation of the further models' margins."""
    n_others = goals.low.shape[1] - 1
    total = 0.0
    squares = 0.0
    for model in range(1, n_others + 1):
        other = _one_model(raw, line, goals, row, model)
        total += other
        squares += other * other
    mean = total / n_others
    return mean, np.sqrt(max(squares / n_others - mean * mean, 0.0))


@helper(inline=True)
def _one_model(raw: np.ndarray, line: int, goals: RawGoals, row: int, model: int) -> float:
    n_classes = goals.wanted.shape[1]
    if n_classes == 1:
        return min(
            raw[line, model] - goals.low[row, model], goals.high[row, model] - raw[line, model]
        )
    own = -np.inf
    rival = -np.inf
    for k in range(n_classes):
        if goals.wanted[row, k]:
            own = max(own, raw[line, model * n_classes + k])
        else:
            rival = max(rival, raw[line, model * n_classes + k])
    threshold = goals.threshold[row]
    has_threshold = not np.isnan(threshold)
    if not has_threshold and not (goals.is_softmax and goals.lead):
        return own - rival - goals.lead - TIE

    top = max(own, rival)
    wanted = 0.0
    total = 0.0
    for k in range(n_classes):
        score = raw[line, model * n_classes + k]
        share = np.exp(score - top) if goals.is_softmax else score
        total += share
        wanted += share * goals.wanted[row, k]
    if not goals.is_softmax:
        return wanted - threshold + TIE
    if has_threshold:
        return np.log(wanted / max(total - wanted, 1e-300) * (1 - threshold) / threshold)
    return own - top - np.log(np.exp(rival - top) + goals.lead * total)
