"""Differentiable views of the model: encoded rows in, a logit for each class out."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from .._core.encoding import Encoding
from ._layers import Embedding, constant, mlp

_BATCH = 512
_REACH = 12.0  # logits further from the middle than this are all alike


class Surrogate(nn.Module):
    """A small network distilled from a model that has no gradients. It serves training only."""

    def __init__(self, encoding: Encoding, n_classes: int, generator: torch.Generator) -> None:
        super().__init__()
        self.embed = Embedding(encoding)
        self.body = mlp((self.embed.width, 64, 64, n_classes), generator)
        self._generator = generator
        self._inputs: list[Tensor] = []
        self._targets: list[Tensor] = []
        self._centre: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        return 2 * self.body(self.embed(x)) + self._centre

    def learn(self, x: Tensor, logits: Tensor, n_steps: int) -> None:
        """Go on training; half of each batch comes from the new rows."""
        logits = (logits - logits.mean(1, keepdim=True)).to(self.embed.medians.device)
        rate = 1e-2 if self._centre is None else 3e-3
        if self._centre is None:
            self._centre = logits.median(0).values.float()
        # Embedded rows are many times wider, so they are embedded only a batch at a time.
        self._inputs.append(x.to(logits.device))
        self._targets.append((logits - self._centre).clamp(-_REACH, _REACH).float())
        inputs = torch.cat(self._inputs)
        targets = torch.cat(self._targets)
        optimizer = torch.optim.AdamW(self.body.requires_grad_().parameters(), rate, fused=True)
        for step in range(n_steps):
            optimizer.param_groups[0]["lr"] = rate * min(1, 2 * (1 - step / n_steps))
            picks = torch.rand(_BATCH, generator=self._generator, dtype=torch.float32)
            picks[::2] *= len(x) / len(inputs)
            rows = len(inputs) - 1 - (picks * len(inputs)).long().clamp(max=len(inputs) - 1)
            guesses = 2 * self.body(self.embed(inputs[rows]))
            loss = nn.functional.smooth_l1_loss(guesses, targets[rows], beta=0.2)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        self.body.requires_grad_(False)


class ThroughModule(nn.Module):
    """A frozen copy of the user's module, behind the affine map from our encoding to its input."""

    weight: Tensor
    bias: Tensor

    def __init__(
        self,
        module: nn.Module,
        weight: np.ndarray,
        bias: np.ndarray,
        read: Callable[[Tensor], Tensor],
    ) -> None:
        super().__init__()
        self.module = module.float()  # some devices have no float64
        self._read = read
        constant(self, "weight", weight)
        constant(self, "bias", bias)

    def forward(self, x: Tensor) -> Tensor:
        inputs = x.flatten(0, -2).to(self.weight) @ self.weight + self.bias
        outputs = self.module(inputs).reshape(*x.shape[:-1], -1)
        return self._read(outputs).to(x)
