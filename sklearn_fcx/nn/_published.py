"""The layers of the network that FCX's authors published."""

from __future__ import annotations

import itertools

import torch
from torch import nn

from ._layers import Dropout, linear

_HIDDEN = (20, 16, 14, 12)


def published_networks(
    n_mutable: int, latent_dim: int, generator: torch.Generator | None
) -> tuple[nn.Sequential, nn.Sequential, nn.Sequential]:
    """The networks for the latent mean, the latent variance, and the decoded row."""
    down = (n_mutable + 1, *_HIDDEN, latent_dim)
    up = (latent_dim + 1, *reversed(_HIDDEN), n_mutable)
    return (
        _stack(down, generator),
        _stack(down, generator).append(nn.Sigmoid()),
        _stack(up, generator).append(nn.Sigmoid()),
    )


def _stack(widths: tuple[int, ...], generator: torch.Generator | None) -> nn.Sequential:
    layers: list[nn.Module] = []
    for n_in, n_out in itertools.pairwise(widths[:-1]):
        dense = linear(n_in, n_out, generator)
        layers += [
            dense,
            nn.BatchNorm1d(n_out, dtype=torch.float32),
            Dropout(0.1, generator),
            nn.ReLU(),
        ]
    return nn.Sequential(*layers, linear(widths[-2], widths[-1], generator))
