"""FCX's conditional VAE."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .._core.encoding import Encoding
from .._core.menu import Menu
from .._messages import brief
from ._architectures import ARCHITECTURES, Architecture, Choosing
from ._choosing import Situation
from ._layers import Dropout
from ._terms import kl_divergence


@dataclass(frozen=True, kw_only=True)
class Draws:
    """Counterfactual draws. Apart from the first two, the leading axes are (draw, row)."""

    mean: Tensor
    variance: Tensor
    noise: Tensor
    code: Tensor
    change: Tensor  # never NaN, unlike `decoded`
    decoded: Tensor
    drift: Tensor | float = 0.0  # these two are as in `DecodedChange`
    log_probability: Tensor | float = 0.0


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
        _menu: Menu | None = None,
    ) -> None:
        super().__init__()
        if not hasattr(d, "_encoding"):
            raise TypeError(
                f"d is {brief(d)}. Pass a fitted preprocessor: FCXPreprocessor().fit(X)."
            )
        if architecture not in tuple(ARCHITECTURES):
            raise ValueError(
                f"architecture is {brief(architecture)}. Give 'residual' or 'published'."
            )
        self.data_size = data_size
        self.encoded_size = encoded_size
        self.d = d
        self.architecture = architecture
        self.n_goals = n_goals
        self.mc_samples = mc_samples
        self._generator = generator

        encoding: Encoding = d._encoding
        mutable = self._describe(encoding, immutables)
        design = ARCHITECTURES[architecture] if _menu is None else partial(Choosing, menu=_menu)
        self._menu = _menu
        self._design: Architecture = design(
            encoding=encoding,
            mutable=mutable,
            n_mutable=self._n_mutable,
            data_size=data_size,
            latent_dim=encoded_size,
            n_goals=n_goals,
        )
        if data_size not in self._design.widths():
            raise ValueError(f"data_size is {data_size}, but d encodes {encoding.width} columns.")
        networks = self._design.build(generator)
        self.encoder_mean = networks.encoder_mean
        self.encoder_var = networks.encoder_var
        self.decoder_mean = networks.decoder_mean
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
        """Map rows to the distribution of their latent code.

        Parameters
        ----------
        x : Tensor of shape (n_rows, data_size + goal width)
            Encoded rows, each followed by its goal.

        Returns
        -------
        mean, variance : Tensor of shape (n_rows, encoded_size)
        """
        x = self._design.encoder_input(x).nan_to_num()
        return self.encoder_mean(x), 0.5 + self.encoder_var(x)

    def decoder(self, z: Tensor, x: Tensor | None = None) -> Tensor:
        """Map latent codes to encoded rows.

        Parameters
        ----------
        z : Tensor of shape (n_rows, encoded_size + goal width)
            Latent codes, each followed by its goal.
        x : Tensor of shape (n_rows, data_size), default=None
            The rows, which the residual network needs. The published one copies their immutable
            columns, which are zero without them.

        Returns
        -------
        Tensor of shape (n_rows, data_size)
        """
        return self._design.decode(self.decoder_mean, z, x)

    def sample_latent_code(self, mean: Tensor, logvar: Tensor) -> Tensor:
        """Draw ``mean + sqrt(logvar) * noise``.

        Parameters
        ----------
        mean, logvar : Tensor
            From :meth:`encoder`. Despite its name, ``logvar`` is a variance.

        Returns
        -------
        Tensor
            A code for each row.
        """
        return mean + logvar.sqrt() * torch.randn(mean.shape, generator=self._generator).to(mean)

    def normal_likelihood(self, x: Tensor, mean: Tensor, logvar: Tensor, raxis: int = 1) -> Tensor:
        """The log-density of ``x`` under a Gaussian.

        Parameters
        ----------
        x, mean, logvar : Tensor
            Of one shape. ``logvar`` is a variance.
        raxis : int, default=1
            The axis to sum over.

        Returns
        -------
        Tensor
        """
        return -0.5 * ((x - mean) ** 2 / logvar + (2 * math.pi * logvar).log()).sum(raxis)

    def forward(self, x: Tensor, c: Tensor) -> dict[str, Any]:
        """Draw counterfactuals.

        Parameters
        ----------
        x : Tensor of shape (n_rows, data_size)
            Encoded rows.
        c : Tensor of shape (n_rows,)
            The class that each should reach.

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
            "x_pred": list(draws.decoded),
            "mc_samples": self.mc_samples,
        }

    def compute_elbo(self, x: Tensor, c: Tensor, pred_model: Any, ret: bool = False) -> tuple:
        """Take one draw, and score it.

        Parameters
        ----------
        x, c : Tensor
            As in :meth:`forward`.
        pred_model : callable
            The classifier, from encoded rows to logits.
        ret : bool, default=False
            Whether to return numbers in raw units, and the latent code too.

        Returns
        -------
        tuple
            The mean log-likelihood of ``x`` (minus its L1 distance from the draw), the mean
            KL divergence, ``x``, the draw, and the classes that ``pred_model`` gives the draw.
            With ``ret``, the latent code follows.
        """
        draws = self._draw(x, c, *self._noise(1, len(x)))
        decoded = draws.decoded[0]
        logits = pred_model(decoded).reshape(len(x), -1)
        labels = logits.argmax(1) if logits.shape[1] > 1 else (logits[:, 0] > 0).long()
        likelihood = -draws.change[0].abs().sum(1).mean()
        kl = kl_divergence(draws.mean, draws.variance)
        if not ret:
            return likelihood, kl, x, decoded, labels
        span = x.new_tensor(self._encoding.per_column("span", 1)[: x.shape[1]])
        low = x.new_tensor(self._encoding.per_column("minimum", 0)[: x.shape[1]])
        return likelihood, kl, x * span + low, decoded * span + low, labels, draws.code[0]

    def _use_global_generator(self) -> None:
        self._generator = None
        for layer in self.modules():
            if isinstance(layer, Dropout):
                layer.generator = None

    def _noise(self, n_draws: int, n_rows: int) -> tuple[Tensor, Tensor]:
        """Gaussian noise for the code, and any further noise that the decoder takes."""
        shape = (n_draws, n_rows, self.encoded_size)
        noise = torch.randn(shape, generator=self._generator, dtype=torch.float32)
        return noise, self._design.shape_noise(noise, self._generator)

    def _draw(
        self,
        x: Tensor,
        c: Tensor,
        noise: Tensor,
        gumbel: Tensor,
        situation: Situation | None = None,
    ) -> Draws:
        goal = self._design.goal_input(c).to(x)
        mean, variance = self.encoder(torch.cat([x, goal], 1))
        noise = noise.to(x)
        code = mean + variance.sqrt() * noise
        conditioned = torch.cat([code, goal.expand(len(code), -1, -1)], -1)
        change = self._design.change(self.decoder_mean, conditioned, x, gumbel.to(x), situation)
        return Draws(
            mean=mean,
            variance=variance,
            noise=noise,
            code=code,
            change=change.amount,
            decoded=self._design.changed(self.decoder_mean, x, change.amount),
            drift=change.drift,
            log_probability=change.log_probability,
        )
