"""FCX's loss terms. Rows lie on the last axis but one, after an optional axis of draws."""

from __future__ import annotations

import torch
from torch import Tensor

_LINKED_COVARIANCE = 0.2


def kl_divergence(mean: Tensor, variance: Tensor) -> Tensor:
    """The KL divergence from the unit Gaussian, averaged over rows and latent dimensions."""
    return 0.5 * (mean**2 + variance - variance.log() - 1).mean()


def proximity(change: Tensor, price: Tensor, is_number: Tensor) -> Tensor:
    """The explainer's cost: numbers pay by distance, and a level pays as it comes on."""
    return (torch.where(is_number, change.abs(), change) * price).sum(-1)


def published_proximity(change: Tensor, rows: Tensor, price: Tensor, blocks: Tensor) -> Tensor:
    """Weighted L1, plus each one-hot block's distance from summing to 1."""
    return change.abs() @ price + (rows @ blocks - 1).abs().sum(-1)


def sparsity(change: Tensor, x: Tensor, cost_unit: Tensor, is_number: Tensor) -> Tensor:
    """A smooth count of the changed features."""
    size = change.abs() / cost_unit
    return torch.where(is_number, size / (size + 0.25), change * (1 - x)).sum(-1)


def published_sparsity(change: Tensor, is_number: Tensor) -> Tensor:
    """Half the numbers' L1, and half the changed categories, each half its block's L1."""
    return 0.5 * change.abs() @ ((1 + is_number.to(change)) / 2)


def goal_and_rival(logits: Tensor, goal: Tensor) -> tuple[Tensor, Tensor]:
    """The logit of each row's goal, and the highest other one."""
    is_goal = torch.arange(logits.shape[-1], device=goal.device) == goal[:, None]
    return (logits * is_goal).sum(-1), logits.masked_fill(is_goal, -torch.inf).amax(-1)


def validity(own: Tensor, rival: Tensor, margin: Tensor | float) -> Tensor:
    """A hinge on the lead in logits, which does not saturate."""
    return (margin - (own - rival)).relu()


def published_validity(own: Tensor, rival: Tensor, margin: float) -> Tensor:
    return validity(own.sigmoid(), rival.sigmoid(), margin)


def feasibility(change: Tensor, down: Tensor, up: Tensor, cost_unit: Tensor) -> Tensor:
    """How far changes go past the least and the greatest that the rules allow."""
    return (((down - change).relu() + (change - up).relu()) / cost_unit).sum(-1)


def causal(
    change: Tensor, causes: Tensor, effects: Tensor, correlations: Tensor, shares: Tensor
) -> Tensor:
    """How far each effect falls short of following its cause, in standard deviations."""
    expected = change @ causes * correlations
    shortfall = (expected.abs() - expected.sign() * (change @ effects)).relu()
    return shortfall @ (shares * correlations**2)


def published_causal(rows: Tensor, linked: Tensor, unlinked: Tensor) -> Tensor:
    """Unlinked columns should not covary, and linked ones should, in the sign of `linked`."""
    rows = rows.flatten(0, -2)
    centred = rows - rows.mean(0)
    covariance = centred.T @ centred / max(len(rows) - 1, 1)
    shortfall = (_LINKED_COVARIANCE - linked * covariance).relu()
    return (unlinked * covariance**2).sum() + (linked.abs() * shortfall**2).sum()


def outlierness(factors: Tensor, own_factors: Tensor) -> Tensor:
    """How much more of an outlier a draw is than both a typical row and its own."""
    return (factors / own_factors.clamp(min=1)).clamp(min=1).log()
