"""The trained network as a source of candidates."""

from __future__ import annotations

import copy
from dataclasses import dataclass

import numpy as np
import torch

from .._core.arrays import Candidates
from .._core.encoding import Encoding
from .._core.limits import Limits
from ..nn import FCX_VAE

_LEFT_ALONE = 1e-6  # of a column's range; a smaller move is the encoding's rounding error


@dataclass(frozen=True)
class Proposals(Candidates):
    codes: np.ndarray  # latent


@dataclass(frozen=True)
class Proposer:
    """Every row gets the same noise, in float64, so its draws do not depend on its batch."""

    module: FCX_VAE
    noise: np.ndarray  # (n_draws, 1, latent_dim)
    gumbel: np.ndarray

    @classmethod
    def of(cls, module: FCX_VAE, noise: np.ndarray, gumbel: np.ndarray) -> Proposer:
        shared_preprocessor = {id(module.d): module.d}
        return cls(copy.deepcopy(module, shared_preprocessor).double().cpu().eval(), noise, gumbel)

    def propose(self, limits: Limits, positions: np.ndarray, goals: np.ndarray) -> Proposals:
        """Unrepaired candidates, with the draws of a row adjacent."""
        encoding = self.module._encoding
        x = torch.from_numpy(encoding.encode(limits.origin[positions]))
        noise = torch.tensor(self.noise)
        with torch.no_grad():
            draws = self.module._draw(x, torch.tensor(goals), noise, torch.tensor(self.gumbel))
        sources = np.repeat(positions, len(self.noise))
        values = decode_draws(encoding, _by_row(draws.decoded), limits.origin[sources])
        return Proposals(sources, values, _by_row(draws.code))


def _by_row(by_draw: torch.Tensor) -> np.ndarray:
    return by_draw.transpose(0, 1).flatten(0, 1).numpy()


def decode_draws(encoding: Encoding, encoded: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """A cell that the network left alone keeps its exact value."""
    values = encoding.decode(encoded)
    error = [_LEFT_ALONE * f.span if f.is_number else 0 for f in encoding.features]
    moved = np.abs(values - origin) > error
    moved[:, list(encoding.immutable)] = False
    return np.where(moved, values, origin)
