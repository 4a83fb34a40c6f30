"""The trained network as a source of candidates."""

from __future__ import annotations

import copy
from dataclasses import dataclass

import numpy as np
import torch

from .._core.encoding import Encoding
from ..nn import FCX_VAE


@dataclass(frozen=True)
class Generator:
    """Every row gets the same noise, in float64, so its draws do not depend on its batch."""

    module: FCX_VAE
    noise: np.ndarray
    gumbel: np.ndarray

    @classmethod
    def of(cls, module: FCX_VAE, noise: np.ndarray, gumbel: np.ndarray) -> Generator:
        shared = {id(module.d): module.d}
        return cls(copy.deepcopy(module, shared).double().cpu().eval(), noise, gumbel)

    def propose(self, origin: np.ndarray, goals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Unprojected candidates and their latent codes, with the draws of a row adjacent."""
        encoding = self.module._encoding
        x = torch.from_numpy(encoding.encode(origin))
        with torch.no_grad():
            noise = torch.tensor(self.noise), torch.tensor(self.gumbel)
            draws = self.module._draw(x, torch.tensor(goals), *noise)
        rows, codes = (t.transpose(0, 1).flatten(0, 1).numpy() for t in (draws.rows, draws.code))
        return decode_draws(encoding, rows, np.repeat(origin, len(self.noise), 0)), codes


def decode_draws(encoding: Encoding, encoded: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """A cell that the network left alone keeps its exact value."""
    values = encoding.decode(encoded)
    noise = [1e-6 * f.span if f.is_number else 0 for f in encoding.features]
    moved = np.abs(values - origin) > noise
    moved[:, list(encoding.immutable)] = False
    return np.where(moved, values, origin)
