"""FCX's conditional VAE."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .._core.encoding import Encoding
from .._messages import brief
from ._layers import Dropout, mlp
from ._published import published_networks
from ._residual import ResidualDecoder
from ._terms import kl_divergence


@dataclass(frozen=True)
class Draws:
    """Counterfactual draws. Apart from the first two, the leading axes are (draw, row)."""

    mean: Tensor
    variance: Tensor
    noise: Tensor
    code: Tensor
    change: Tensor  # never NaN, unlike `rows`
    rows: Tensor
    drift: Tensor | float = 0.0  # of the residual decoder's level logits, from their prior


class FCX_VAE(nn.Module):
    """A conditional VAE that maps an encoded row and a goal to counterfactual draws.

    Immutable columns come last in the encoding, and are copied to the output.

    Parameters
    ----------
    data_size : int
        The encoded width, without the label. The published network also takes the width of
        the mutable columns alone.
    encoded_size : int
        Size of the latent code.
    d : FCXPreprocessor
        Fitted; it tells the network where the features lie.
    immutables : int, default=-2
        How many trailing features are immutable; the sign is ignored. If ``d`` has immutable
        features, those are used instead.
    architecture : {"published", "residual"}, default="published"
        The published decoder sees only the code and the label. The residual one also sees
        the row, and emits a change to it.
    n_goals : int, default=2
        The number of classes. The residual network reads its goal one-hot.
    mc_samples : int, default=50
        Draws for each row in :meth:`forward`.
    generator : torch.Generator, default=None
        A CPU generator for the weights and the noise, instead of torch's global one.

    Attributes
    ----------
    immutables : int
        Minus the number of immutable features.
    encoded_continuous_feature_indexes : list of int
        The columns that hold numbers.
    encoded_categorical_feature_indexes : list of list of int
        The columns of each one-hot block.
    encoded_start_cat : int
        The first one-hot column.
    encoder_mean, encoder_var, decoder_mean : torch.nn.Module
        The three networks.

    Examples
    --------
    >>> import pandas as pd, torch
    >>> from sklearn_fcx import FCXPreprocessor
    >>> from sklearn_fcx.nn import FCX_VAE
    >>> X = pd.DataFrame({"age": [20, 30, 60], "sex": ["f", "m", "f"]})
    >>> d = FCXPreprocessor(immutable_features=["sex"]).fit(X)
    >>> x = torch.tensor(d.transform(X), dtype=torch.float32)
    >>> out = FCX_VAE(3, 10, d)(x, torch.ones(3))
    >>> len(out["x_pred"]), torch.equal(out["x_pred"][0][:, 1:], x[:, 1:])
    (50, True)
    """

    def __init__(
        self,
        data_size: int,
        encoded_size: int,
        d: Any,
        immutables: int = -2,
        *,
        architecture: str = "published",
        n_goals: int = 2,
        mc_samples: int = 50,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        if not hasattr(d, "_encoding"):
            raise TypeError(
                f"d is {brief(d)}. Pass a fitted preprocessor: FCXPreprocessor().fit(X)."
            )
        self.data_size, self.encoded_size, self.d = data_size, encoded_size, d
        self.architecture, self.n_goals, self.mc_samples = architecture, n_goals, mc_samples
        self._generator = generator
        encoding: Encoding = d._encoding
        mutable = self._describe(encoding, immutables)
        widths = {
            encoding.width,
            self._n_mutable if architecture == "published" else encoding.width,
        }
        if data_size not in widths:
            raise ValueError(f"data_size is {data_size}, but d encodes {encoding.width} columns.")
        self.decoder_mean: nn.Module
        if architecture == "published":
            networks = published_networks(self._n_mutable, encoded_size, generator)
            self.encoder_mean, self.encoder_var, self.decoder_mean = networks
        elif architecture == "residual":
            sizes = (data_size + n_goals, 32, encoded_size)
            self.encoder_mean = mlp(sizes, generator)
            self.encoder_var = mlp(sizes, generator).append(nn.Sigmoid())
            self.decoder_mean = ResidualDecoder(encoding, mutable, encoded_size, n_goals, generator)
        else:
            raise ValueError(
                f"architecture is {brief(architecture)}. Give 'residual' or 'published'."
            )
        if generator is None:  # like any torch module; a seeded one is float32 everywhere
            self.to(torch.get_default_dtype())

    def _describe(self, encoding: Encoding, immutables: int) -> list[int]:
        """Note where the features lie, and return the mutable ones."""
        n_fixed = sum(j in encoding.immutable for j in encoding.order) or abs(immutables)
        mutable = encoding.order[: max(len(encoding.order) - n_fixed, 0)]
        blocks = [list(range(encoding.width)[encoding.slices[j]]) for j in encoding.categories]
        self.immutables = -n_fixed
        self._encoding = Encoding(encoding.features, set(encoding.order) - set(mutable))
        self.encoded_continuous_feature_indexes = list(encoding.number_columns)
        self.encoded_categorical_feature_indexes = blocks
        self.encoded_start_cat = blocks[0][0] if blocks else encoding.width
        self._n_mutable = encoding.slices[mutable[-1]].stop if mutable else 0
        return mutable

    def encoder(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Map rows, each followed by its goal, to the latent mean and variance."""
        if self.architecture == "published":
            x = torch.cat([x[:, : self._n_mutable], x[:, -1:]], 1)
        x = x.nan_to_num()
        return self.encoder_mean(x), 0.5 + self.encoder_var(x)

    def decoder(self, z: Tensor, x: Tensor | None = None) -> Tensor:
        """Map latent codes, each followed by its goal, to encoded rows.

        The residual network needs the rows ``x``. The published one copies their immutable
        columns, which are zero without them.
        """
        if self.architecture == "residual":
            if x is None:
                raise TypeError("The residual decoder also takes the row: call decoder(z, x).")
            return x + self.decoder_mean(z, x)[0]
        mutable = self.decoder_mean(z.flatten(0, -2)).unflatten(0, z.shape[:-1])
        x = z.new_zeros(1, self.data_size) if x is None else x
        fixed = x[:, self._n_mutable :].expand(*z.shape[:-1], -1)
        return torch.cat([mutable[..., : self._n_mutable], fixed], -1)

    def sample_latent_code(self, mean: Tensor, logvar: Tensor) -> Tensor:
        """Draw ``mean + sqrt(logvar) * noise``. Despite its name, ``logvar`` is a variance."""
        return mean + logvar.sqrt() * torch.randn(mean.shape, generator=self._generator).to(mean)

    def normal_likelihood(self, x: Tensor, mean: Tensor, logvar: Tensor, raxis: int = 1) -> Tensor:
        """Log-density of ``x`` under a Gaussian with variance ``logvar``, summed over ``raxis``."""
        return -0.5 * ((x - mean) ** 2 / logvar + (2 * math.pi * logvar).log()).sum(raxis)

    def forward(self, x: Tensor, c: Tensor) -> dict[str, Any]:
        """Draw counterfactuals for the rows ``x`` towards the classes ``c``.

        Returns
        -------
        dict
            ``em`` and ``ev``, the latent mean and variance; ``z`` and ``x_pred``, lists with
            a code and a decoded batch for each draw; and ``mc_samples``.
        """
        draws = self._draw(x, c, *self._noise(self.mc_samples, len(x)))
        return {
            "em": draws.mean,
            "ev": draws.variance,
            "z": list(draws.code),
            "x_pred": list(draws.rows),
            "mc_samples": self.mc_samples,
        }

    def compute_elbo(self, x: Tensor, c: Tensor, pred_model: Any, ret: bool = False) -> tuple:
        """Take one draw, and score it.

        Returns
        -------
        tuple
            The mean log-likelihood of ``x`` (minus its L1 distance from the draw), the mean
            KL divergence, ``x``, the draw, and the classes that ``pred_model`` gives the draw.
            With ``ret``, the numbers of both are in raw units, and the latent code follows.
        """
        draws = self._draw(x, c, *self._noise(1, len(x)))
        decoded, logits = draws.rows[0], pred_model(draws.rows[0]).reshape(len(x), -1)
        labels = logits.argmax(1) if logits.shape[1] > 1 else (logits[:, 0] > 0).long()
        scores = -draws.change[0].abs().sum(1).mean(), kl_divergence(draws.mean, draws.variance)
        if not ret:
            return *scores, x, decoded, labels
        span, low = (
            x.new_tensor(self._encoding.per_column(name, fill)[: x.shape[1]])
            for name, fill in (("span", 1), ("minimum", 0))
        )
        return *scores, x * span + low, decoded * span + low, labels, draws.code[0]

    def _use_global_generator(self) -> None:
        self._generator = None
        for layer in self.modules():
            if isinstance(layer, Dropout):
                layer.generator = None

    def _noise(self, n_draws: int, n_rows: int) -> tuple[Tensor, Tensor]:
        """Gaussian noise for the code, and Gumbel noise for the residual network's levels."""
        shape, generator = (n_draws, n_rows), self._generator
        options: dict[str, Any] = {"generator": generator, "dtype": torch.float32}
        noise = torch.randn(*shape, self.encoded_size, **options)
        if self.architecture == "published":
            return noise, noise.new_zeros(*shape, 0)
        # The first coordinate sets how bold a draw is, so each row gets the whole scale.
        shares = (torch.arange(n_draws)[:, None] + torch.rand(shape, **options)) / n_draws
        noise[..., 0] = torch.special.ndtri(shares.clamp(1e-4, 1 - 1e-4))
        uniform = torch.rand(*shape, self._n_mutable, **options).clamp(1e-7, 1 - 1e-7)
        return noise, -(-uniform.log()).log()

    def _draw(self, x: Tensor, c: Tensor, noise: Tensor, gumbel: Tensor) -> Draws:
        published = self.architecture == "published"
        if published:
            goal = c.reshape(-1, 1).to(x)
        else:
            goal = (c if c.ndim == 2 else nn.functional.one_hot(c.long(), self.n_goals)).to(x)
        mean, variance = self.encoder(torch.cat([x, goal], 1))
        noise = noise.to(x)
        code = mean + variance.sqrt() * noise
        conditioned = torch.cat([code, goal.expand(len(code), -1, -1)], -1)
        if published:
            change = torch.where(x.isnan(), 0, self.decoder(conditioned, x) - x.nan_to_num())
            return Draws(mean, variance, noise, code, change, x + change)
        change, drift = self.decoder_mean(conditioned, x, gumbel.to(x))
        return Draws(mean, variance, noise, code, change, x + change, drift)
