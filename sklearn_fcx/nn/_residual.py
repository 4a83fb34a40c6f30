"""A decoder that sees the whole row and emits a change to it."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._core.encoding import Encoding
from ._layers import Embedding, constant, linear

_HIDDEN = 128
_DEAD_ZONE = 0.3
_JITTER = 0.15
_STAY = 3.0  # head start, in logits, of the level that a row already has
_SHARPNESS = 3.0
_CLIP = 3.0  # times the median draw's gradient


class ResidualDecoder(nn.Module):
    """Its draws are rows that could exist: whole one-hot levels, and numbers on their grid."""

    cost_unit: Tensor
    step: Tensor

    def __init__(
        self,
        encoding: Encoding,
        mutable: list[int],
        n_latent: int,
        n_goals: int,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        numbers = [encoding.features[j] for j in mutable if encoding.features[j].is_number]
        self.n_numbers = len(numbers)
        self.group_sizes = [len(encoding.features[j].levels) for j in mutable[len(numbers) :]]
        self.n_mutable = self.n_numbers + sum(self.group_sizes)
        self.embed = Embedding(encoding)
        self.read_row = linear(self.embed.width, _HIDDEN, generator)
        self.read_code = linear(n_latent + n_goals, _HIDDEN, generator)
        self.mix = linear(_HIDDEN, _HIDDEN, generator)
        self.hidden = linear(_HIDDEN, _HIDDEN, generator)
        self.head = linear(_HIDDEN, self.n_mutable, generator)
        # Each goal reads the shared head through its own signs, or the commonest goal's moves
        # would be the starting point for all the others.
        self.signs = nn.Parameter(
            torch.randn(n_goals, _HIDDEN, generator=generator, dtype=torch.float32).sign()
        )
        constant(self, "cost_unit", [f.scale / f.span for f in numbers])
        constant(self, "step", np.maximum([10.0**-f.decimals / f.span for f in numbers], 1e-7))

    def forward(
        self, code: Tensor, x: Tensor, gumbel: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The change to `x`, and how far the level logits stray from their prior.

        `code` and `gumbel` may have a leading axis of draws.
        """
        hidden = self.mix(self.read_row(self.embed(x)).relu()) + self.read_code(code)
        signs = code[..., -len(self.signs) :] @ self.signs
        raw = self.head(self.hidden(hidden.relu()).relu() * signs)
        if raw.requires_grad:
            raw.register_hook(_clip_each_draw)
        n = self.n_numbers
        m = self.n_mutable
        numbers = raw[..., :n]
        logits = _SHARPNESS * raw[..., n:m] + _STAY * x[..., n:m]
        if gumbel is not None:
            numbers = numbers + _JITTER * (gumbel[..., :n] - np.euler_gamma)
            logits = logits + gumbel[..., n:m]
        fixed = raw.new_zeros((*raw.shape[:-1], x.shape[-1] - m))
        moves = self._numbers(numbers, x[..., :n]), *self._levels(logits, x[..., n:m])
        return torch.cat([*moves, fixed], -1), raw[..., n:m].square().sum(-1)

    def _numbers(self, raw: Tensor, x: Tensor) -> Tensor:
        """Soft-threshold in units of cost, so that a number can stay exactly where it is."""
        known = x.nan_to_num()
        room = torch.where(raw > 0, 1 - known, known).clamp(min=0)
        size = _Between.apply(raw.abs() - _DEAD_ZONE, torch.asinh(room / self.cost_unit))
        change = raw.sign() * torch.sinh(size) * self.cost_unit
        # The trace of a sign lets the cost's gradient reach numbers that rest at zero.
        rounded = torch.round(change / self.step) * self.step + 1e-12 * raw.sign()
        return (rounded.detach() + (change - change.detach())) * ~x.isnan()

    def _levels(self, logits: Tensor, x: Tensor) -> list[Tensor]:
        """Straight-through Gumbel-softmax. A missing or unseen level is left as it is."""
        if not self.group_sizes:
            return []
        changes = []
        for scores, now in zip(*(t.split(self.group_sizes, -1) for t in (logits, x)), strict=True):
            soft = scores.softmax(-1)
            hard = torch.zeros_like(soft).scatter_(-1, scores.argmax(-1, keepdim=True), 1.0)
            changes.append((hard + (soft - soft.detach()) - now) * now.sum(-1, keepdim=True))
        return changes


class _Between(torch.autograd.Function):
    """Clamps to [0, high]. Below, the gradient still passes; above, only if it leads back."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, high: Tensor) -> Tensor:
        ctx.save_for_backward(x > high)
        return torch.minimum(x.clamp(min=0), high)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return torch.where(ctx.saved_tensors[0], grad.clamp(min=0), grad), None


def _clip_each_draw(grad: Tensor) -> Tensor:
    """Near a tree's split the slope is huge, and one such draw would outvote the whole batch."""
    norm = grad.norm(dim=-1, keepdim=True)
    typical = torch.where(norm > 0, norm, torch.nan).nanmedian().nan_to_num()
    return grad * (_CLIP * typical / (norm + 1e-20)).clamp(max=1)
