"""The trained network as a source of candidates."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace

import numpy as np
import torch

from .._core.arrays import Candidates
from .._core.encoding import Encoding
from .._core.limits import Limits
from ._choosing import ChoosingDecoder, Situation
from ._vae import FCX_VAE

_LEFT_ALONE = 1e-9  # of a column's range; a smaller move is the encoding's rounding error
_REDRAW_SPREADS = (1.2, 1.4, 1.6, 1.8, 2.0, 2.2, 2.4)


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
        precise = copy.deepcopy(module, shared_preprocessor).double().cpu().eval()
        if isinstance(precise.decoder_mean, ChoosingDecoder):
            precise.decoder_mean.set_constants(torch.float64)
        return cls(precise, noise, gumbel)

    @property
    def n_draws(self) -> int:
        return len(self.noise)

    def propose(
        self, limits: Limits, positions: np.ndarray, goals: np.ndarray, shortfall: np.ndarray
    ) -> Proposals:
        """The draws of a row are adjacent, timid ones first."""
        encoding = self.module._encoding
        x = torch.from_numpy(encoding.encode(limits.origin[positions]))
        down, up = (torch.from_numpy(room[positions]) for room in encoding.room(limits))
        situation = Situation(torch.tensor(shortfall), down, up)
        noise = torch.tensor(self.noise)
        gumbel = torch.tensor(self.gumbel)
        with torch.inference_mode():
            draws = self.module._draw(x, torch.tensor(goals), noise, gumbel, situation)
        sources = np.repeat(positions, self.n_draws)
        values = decode_draws(encoding, _by_row(draws.decoded), limits.origin[sources])
        return Proposals(sources, values, _by_row(draws.code))

    def widened(self, seed: int) -> Proposer:
        """With several times the draws, ever freer, because most of a menu's draws are repeats."""
        if not isinstance(self.module.decoder_mean, ChoosingDecoder):
            return self
        generator = torch.Generator().manual_seed(seed)
        noises = [self.noise]
        gumbels = [self.gumbel]
        for spread in _REDRAW_SPREADS:
            noise = torch.randn(self.noise.shape, generator=generator, dtype=torch.float32)
            gumbel = spread * self.module._design.shape_noise(noise, generator)
            noises.append(noise.double().numpy())
            gumbels.append(gumbel.double().numpy())
        return replace(self, noise=_interleaved(noises), gumbel=_interleaved(gumbels))


def _interleaved(rounds: list[np.ndarray]) -> np.ndarray:
    """Each round's first draw, then each one's second: so they still run from timid to bold."""
    return np.stack(rounds, axis=1).reshape(-1, *rounds[0].shape[1:])


def _by_row(by_draw: torch.Tensor) -> np.ndarray:
    return by_draw.transpose(0, 1).flatten(0, 1).numpy()


def decode_draws(encoding: Encoding, encoded: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """A cell that the network left alone keeps its exact value."""
    values = encoding.decode(encoded)
    error = [_LEFT_ALONE * f.span if f.is_number else 0 for f in encoding.features]
    moved = (np.abs(values - origin) > error) | (np.isnan(origin) & ~np.isnan(values))
    moved[:, list(encoding.immutable)] = False
    return np.where(moved, values, origin)
