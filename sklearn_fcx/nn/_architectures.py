"""What differs between the networks that `FCX_VAE` can hold.

The three networks stay attributes of the module, because checkpoints name them so.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .._core.encoding import Encoding
from .._core.menu import Menu
from ._choosing import ChoosingDecoder, Situation
from ._layers import mlp
from ._published import published_networks
from ._residual import ResidualDecoder

_ENCODER_HIDDEN = 32


@dataclass(frozen=True)
class Networks:
    encoder_mean: nn.Module
    encoder_var: nn.Module
    decoder_mean: nn.Module


@dataclass(frozen=True)
class DecodedChange:
    amount: Tensor
    drift: Tensor | float = 0.0  # of the residual decoder's level logits, from their prior
    log_probability: Tensor | float = 0.0  # of the choosing decoder's entries


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """`x` is an encoded row, and a conditioned code is a latent code followed by its goal."""

    encoding: Encoding
    mutable: list[int]  # features
    n_mutable: int  # their encoded columns, which come first
    data_size: int
    latent_dim: int
    n_goals: int

    def widths(self) -> set[int]:
        """The values of `data_size` that it takes."""
        return {self.encoding.width}

    def build(self, generator: torch.Generator | None) -> Networks:
        raise NotImplementedError

    def goal_input(self, goal: Tensor) -> Tensor:
        raise NotImplementedError

    def encoder_input(self, x_and_goal: Tensor) -> Tensor:
        return x_and_goal

    def shape_noise(self, noise: Tensor, generator: torch.Generator | None) -> Tensor:
        """Adjust the Gaussian noise in place, and return any further noise for the decoder."""
        return noise.new_zeros(*noise.shape[:2], 0)

    def decode(self, decoder: nn.Module, conditioned: Tensor, x: Tensor | None) -> Tensor:
        """Encoded rows, without further noise."""
        raise NotImplementedError

    def change(
        self,
        decoder: nn.Module,
        conditioned: Tensor,
        x: Tensor,
        gumbel: Tensor,
        situation: Situation | None,
    ) -> DecodedChange:
        """What the decoder does to `x`."""
        raise NotImplementedError

    def changed(self, decoder: nn.Module, x: Tensor, change: Tensor) -> Tensor:
        return x + change


class Published(Architecture):
    """The decoder sees only the code and the label, and emits the mutable columns anew."""

    def widths(self) -> set[int]:
        return {self.encoding.width, self.n_mutable}

    def build(self, generator: torch.Generator | None) -> Networks:
        return Networks(*published_networks(self.n_mutable, self.latent_dim, generator))

    def goal_input(self, goal: Tensor) -> Tensor:
        return goal.reshape(-1, 1)

    def encoder_input(self, x_and_goal: Tensor) -> Tensor:
        return torch.cat([x_and_goal[:, : self.n_mutable], x_and_goal[:, -1:]], 1)

    def decode(self, decoder: nn.Module, conditioned: Tensor, x: Tensor | None) -> Tensor:
        leading = conditioned.shape[:-1]
        mutable = decoder(conditioned.flatten(0, -2)).unflatten(0, leading)
        if x is None:
            x = conditioned.new_zeros(1, self.data_size)
        fixed = x[:, self.n_mutable :].expand(*leading, -1)
        return torch.cat([mutable[..., : self.n_mutable], fixed], -1)

    def change(
        self,
        decoder: nn.Module,
        conditioned: Tensor,
        x: Tensor,
        gumbel: Tensor,
        situation: Situation | None,
    ) -> DecodedChange:
        decoded = self.decode(decoder, conditioned, x)
        return DecodedChange(torch.where(x.isnan(), 0, decoded - x.nan_to_num()))


class Residual(Architecture):
    """The decoder also sees the row, and emits a change to it."""

    def build(self, generator: torch.Generator | None) -> Networks:
        sizes = (self.data_size + self.n_goals, _ENCODER_HIDDEN, self.latent_dim)
        mean = mlp(sizes, generator)
        variance = mlp(sizes, generator).append(nn.Sigmoid())
        return Networks(mean, variance, self._decoder(generator))

    def _decoder(self, generator: torch.Generator | None) -> nn.Module:
        return ResidualDecoder(
            self.encoding, self.mutable, self.latent_dim, self.n_goals, generator
        )

    def _n_choices(self) -> int:
        return self.n_mutable

    def goal_input(self, goal: Tensor) -> Tensor:
        return goal if goal.ndim == 2 else nn.functional.one_hot(goal.long(), self.n_goals)

    def shape_noise(self, noise: Tensor, generator: torch.Generator | None) -> Tensor:
        # The first coordinate sets how bold a draw is, so each row gets the whole scale.
        n_draws, n_rows, _ = noise.shape
        within_draw = torch.rand(n_draws, n_rows, generator=generator, dtype=noise.dtype)
        shares = (torch.arange(n_draws)[:, None] + within_draw) / n_draws
        noise[..., 0] = torch.special.ndtri(shares.clamp(1e-4, 1 - 1e-4))
        shape = (n_draws, n_rows, self._n_choices())
        uniform = torch.rand(shape, generator=generator, dtype=noise.dtype).clamp(1e-7, 1 - 1e-7)
        return -(-uniform.log()).log()

    def decode(self, decoder: nn.Module, conditioned: Tensor, x: Tensor | None) -> Tensor:
        if x is None:
            raise TypeError("The residual decoder also takes the row: call decoder(z, x).")
        return x + decoder(conditioned, x)[0]

    def change(
        self,
        decoder: nn.Module,
        conditioned: Tensor,
        x: Tensor,
        gumbel: Tensor,
        situation: Situation | None,
    ) -> DecodedChange:
        amount, drift = decoder(conditioned, x, gumbel)
        return DecodedChange(amount, drift=drift)


@dataclass(frozen=True, kw_only=True)
class Choosing(Residual):
    """The residual network as it learns from solved answers: its changes come from a menu."""

    menu: Menu

    def _decoder(self, generator: torch.Generator | None) -> nn.Module:
        return ChoosingDecoder(self.encoding, self.menu, self.latent_dim, self.n_goals, generator)

    def _n_choices(self) -> int:
        return len(self.menu.kind)

    def decode(self, decoder: nn.Module, conditioned: Tensor, x: Tensor | None) -> Tensor:
        if x is None:
            raise TypeError("The residual decoder also takes the row: call decoder(z, x).")
        return self.changed(decoder, x, decoder(conditioned, x, None)[0])

    def change(
        self,
        decoder: nn.Module,
        conditioned: Tensor,
        x: Tensor,
        gumbel: Tensor,
        situation: Situation | None,
    ) -> DecodedChange:
        amount, log_probability = decoder(conditioned, x, gumbel, situation)
        return DecodedChange(amount, log_probability=log_probability)

    def changed(self, decoder: nn.Module, x: Tensor, change: Tensor) -> Tensor:
        assert isinstance(decoder, ChoosingDecoder)
        return torch.where(x.isnan() & (change != 0), decoder.medians, x) + change


ARCHITECTURES: dict[str, type[Architecture]] = {"published": Published, "residual": Residual}
