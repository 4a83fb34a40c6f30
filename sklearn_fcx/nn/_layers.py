"""Layers that draw from a given generator, and so leave torch's global one alone."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from .._core.encoding import Encoding


def linear(n_in: int, n_out: int, generator: torch.Generator | None) -> nn.Linear:
    n_in = max(n_in, 1)
    n_out = max(n_out, 1)
    layer = nn.Linear(n_in, n_out, device="meta")
    for name, shape in (("weight", (n_out, n_in)), ("bias", (n_out,))):
        values = (2 * torch.rand(shape, generator=generator, dtype=torch.float32) - 1) / n_in**0.5
        setattr(layer, name, nn.Parameter(values))
    return layer


def mlp(widths: Sequence[int], generator: torch.Generator | None) -> nn.Sequential:
    layers: list[nn.Module] = []
    for n_in, n_out in itertools.pairwise(widths):
        layers += [linear(n_in, n_out, generator), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class Dropout(nn.Module):
    def __init__(self, p: float, generator: torch.Generator | None) -> None:
        super().__init__()
        self.p = p
        self.generator = generator

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        kept = torch.rand(x.shape, generator=self.generator, dtype=torch.float32) >= self.p
        return x * (kept.to(x) / (1 - self.p))


class Embedding(nn.Module):
    """Spreads each number over ramps between its quantiles, so that skewed columns are legible."""

    ramp_columns: Tensor
    ramp_starts: Tensor
    ramp_widths: Tensor
    medians: Tensor
    numbers: Tensor

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        ramps = []
        for j, column in zip(encoding.numbers, encoding.number_columns, strict=True):
            feature = encoding.features[j]
            knots = (np.array(feature.knots) - feature.minimum) / feature.span
            ramps += [(column, start, stop - start) for start, stop in itertools.pairwise(knots)]
        columns, starts, widths = np.array(ramps).reshape(-1, 3).T
        medians = encoding.per_column("median", 0) - encoding.per_column("minimum", 0)
        constant(self, "ramp_columns", columns, torch.long)
        constant(self, "ramp_starts", starts)
        constant(self, "ramp_widths", np.maximum(widths, 1e-12))
        constant(self, "medians", medians / encoding.per_column("span", 1))
        constant(self, "numbers", encoding.number_columns, torch.long)
        self.width = encoding.width + len(ramps) + len(encoding.numbers)

    def forward(self, x: Tensor) -> Tensor:
        missing = x.isnan()
        x = torch.where(missing, self.medians, x)
        ramps = (x.index_select(-1, self.ramp_columns) - self.ramp_starts) / self.ramp_widths
        flags = missing.index_select(-1, self.numbers).to(x)
        return torch.cat([x.clamp(-1, 2), ramps.clamp(0, 1) - 0.5, flags], -1)


def constant(
    module: nn.Module, name: str, values: object, dtype: torch.dtype = torch.float32
) -> None:
    """A tensor that follows the module's device, and is rebuilt rather than saved."""
    module.register_buffer(name, torch.tensor(np.asarray(values)).to(dtype), persistent=False)
