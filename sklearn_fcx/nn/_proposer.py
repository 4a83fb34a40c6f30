"""The trained network as a source of candidates."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import torch

from .._core.arrays import Candidates
from .._core.encoding import Encoding
from .._core.limits import Limits
from .._core.threads import in_threads
from ..nn._choosing import ChoosingDecoder, Situation
from ._choices import LastLayers, choose_entries, last_layers
from ._vae import FCX_VAE

_LEFT_ALONE = 1e-9  # of a column's range; a smaller move is the encoding's rounding error
_REDRAW_SPREADS = (1.2, 1.4, 1.6, 1.8, 2.0, 2.2, 2.4)
N_DRAWING_ROUNDS = 1 + len(_REDRAW_SPREADS)


@dataclass(frozen=True)
class Proposals(Candidates):
    codes: np.ndarray  # latent


class Proposes(Protocol):
    def propose(
        self, limits: Limits, positions: np.ndarray, goals: np.ndarray, shortfall: np.ndarray
    ) -> Candidates:
        """Unrepaired candidates for these rows, which have these goals and lack these logits."""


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
            return MenuProposer(precise, noise, gumbel)
        return cls(precise, noise, gumbel)

    def propose(
        self, limits: Limits, positions: np.ndarray, goals: np.ndarray, shortfall: np.ndarray
    ) -> Proposals:
        """The draws of a row are adjacent, timid ones first."""
        encoding = self.module._encoding
        x, situation = self._inputs(limits, positions, shortfall)
        noise = torch.tensor(self.noise)
        gumbel = torch.tensor(self.gumbel)
        with torch.no_grad():
            draws = self.module._draw(x, torch.tensor(goals), noise, gumbel, situation)
        sources = np.repeat(positions, len(self.noise))
        values = decode_draws(encoding, _by_row(draws.decoded), limits.origin[sources])
        return Proposals(sources, values, _by_row(draws.code))

    def _inputs(
        self, limits: Limits, positions: np.ndarray, shortfall: np.ndarray
    ) -> tuple[torch.Tensor, Situation]:
        encoding = self.module._encoding
        x = torch.from_numpy(encoding.encode(limits.origin[positions]))
        down, up = (torch.from_numpy(room[positions]) for room in encoding.room(limits))
        return x, Situation(torch.tensor(shortfall), down, up)


class MenuProposer(Proposer):
    """The same draws of a network that chooses from a menu, several times sooner."""

    def propose(
        self, limits: Limits, positions: np.ndarray, goals: np.ndarray, shortfall: np.ndarray
    ) -> Proposals:
        module = self.module
        decoder = self._decoder
        x, situation = self._inputs(limits, positions, shortfall)
        with torch.no_grad():
            goal = module._design.goal_input(torch.tensor(goals)).to(x)
            mean, variance = module.encoder(torch.cat([x, goal], 1))
            _, allowed, inputs = decoder.read(x, situation)
            rows = decoder.row_state(inputs)
        codes = mean.numpy() + variance.sqrt().numpy() * self.noise
        goal_by_draw = np.broadcast_to(goal.numpy(), (len(codes), *goal.shape))
        conditioned = np.concatenate([codes, goal_by_draw], -1).transpose(1, 2, 0)
        layers = self._last_layers
        states = rows.float().numpy()

        def choose(at: np.ndarray) -> np.ndarray:
            own_codes = np.ascontiguousarray(conditioned[at], np.float32)
            return choose_entries(layers, states[at], own_codes, allowed.numpy()[at])

        entries = in_threads(choose, len(positions), torch.get_num_threads())
        sources = np.repeat(positions, len(codes))
        entries = entries.transpose(0, 2, 1).reshape(len(sources), decoder.n_features)
        values = decoder.menu.applied(entries, limits.origin[sources])
        return Proposals(sources, values, _by_row(torch.from_numpy(codes)))

    @property
    def _decoder(self) -> ChoosingDecoder:
        decoder = self.module.decoder_mean
        assert isinstance(decoder, ChoosingDecoder)
        return decoder

    @cached_property
    def _last_layers(self) -> LastLayers:
        return last_layers(self._decoder, self.gumbel[:, 0])

    def with_noise_from(self, generator: torch.Generator, spread: float) -> MenuProposer:
        """A `spread` above 1 makes the draws take unlikely entries more often."""
        noise = torch.randn(self.noise.shape, generator=generator, dtype=torch.float32)
        gumbel = spread * self.module._design.shape_noise(noise, generator)
        return replace(self, noise=noise.double().numpy(), gumbel=gumbel.double().numpy())


@dataclass(frozen=True)
class RedrawingProposer:
    """Draws several times over, ever more freely, because most of a menu's draws are repeats.

    That takes as many times as long, so it pays only where no solver goes on from the draws.
    """

    first: MenuProposer
    seed: int

    def propose(
        self, limits: Limits, positions: np.ndarray, goals: np.ndarray, shortfall: np.ndarray
    ) -> Candidates:
        generator = torch.Generator().manual_seed(self.seed)
        again = [self.first.with_noise_from(generator, spread) for spread in _REDRAW_SPREADS]
        rounds = [
            proposer.propose(limits, positions, goals, shortfall)
            for proposer in (self.first, *again)
        ]
        # Interleaved, so that a row's draws still run from timid to bold.
        values = np.stack([draws.values for draws in rounds], axis=1)
        sources = np.repeat(rounds[0].sources, len(rounds))
        return Candidates(sources, values.reshape(len(sources), limits.origin.shape[1]))


def _by_row(by_draw: torch.Tensor) -> np.ndarray:
    return by_draw.transpose(0, 1).flatten(0, 1).numpy()


def decode_draws(encoding: Encoding, encoded: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """A cell that the network left alone keeps its exact value."""
    values = encoding.decode(encoded)
    error = [_LEFT_ALONE * f.span if f.is_number else 0 for f in encoding.features]
    moved = (np.abs(values - origin) > error) | (np.isnan(origin) & ~np.isnan(values))
    moved[:, list(encoding.immutable)] = False
    return np.where(moved, values, origin)
