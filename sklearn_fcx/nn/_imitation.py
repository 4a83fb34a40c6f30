"""The loss of a generator that learns from solved answers.

It is a conditional VAE's: encode the answer, decode it from the row, and keep the code near what
the row alone predicts. FCX's own terms act on draws from that prediction, as they do without
answers. Two latent coordinates are given rather than encoded. The first says how bold an answer is.
Answers never reach the top of the last, so there the causal term has draws of its own to shape.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._core.density import Density, Plausibility
from .._core.encoding import Encoding
from .._core.loss_settings import Links, Weights
from ._choosing import ChoosingDecoder
from ._loss import Batch, FCXLoss, Guidance, ResidualLoss
from ._vae import FCX_VAE, Draws

_TERMS_EVERY = 5  # steps; FCX's terms take longer than all the rest of one
_TERMS_ROWS = 96
_TERMS_WEIGHT = 0.05
_READ_AT_ONCE = 1024
_KL_WEIGHT = 0.7
_KL_WARM_UP = 0.3
_IMITATED_CAUSAL_SHARE = 0.85
# With much less, the likelihood of the answers drowns the LOF and causal terms.
_OUTLIER_PRICE = 8.0
_SHORTFALL_PRICE = 150.0  # higher, as it is paid only by the few draws that imitate nothing


@dataclass(frozen=True, kw_only=True)
class SolvedBatch(Batch):
    matches: Tensor  # by entry of the menu: how well it does what the answer does
    least_boldness: Tensor  # from 0 to 1
    most_boldness: Tensor


@dataclass(frozen=True, kw_only=True)
class ReadBatch(SolvedBatch):
    """A batch with the results of `ChoosingDecoder.read`, which training does not change."""

    allowed: Tensor
    inputs: Tensor


def read_once(decoder: ChoosingDecoder, examples: Batch) -> ReadBatch:
    allowed = []
    inputs = []
    for rows in torch.arange(len(examples)).split(_READ_AT_ONCE):
        batch = examples[rows]
        _, own_allowed, own_inputs = decoder.read(batch.x, batch.situation)
        allowed.append(own_allowed)
        inputs.append(own_inputs)
    return ReadBatch(**vars(examples), allowed=torch.cat(allowed), inputs=torch.cat(inputs))


class ChoosingLoss(ResidualLoss):
    """FCX's terms for the decoder that chooses from a menu.

    A gradient says little about a jump to another entry. So the LOF and causal terms judge each
    draw as a whole, and probability passes from the worse draws to the better (REINFORCE).
    """

    def __init__(
        self,
        encoding: Encoding,
        weights: Weights,
        guidance: Guidance,
        links: Links,
        density: Density,
        quantile: float,
    ) -> None:
        super().__init__(encoding, weights, guidance, links)
        self._encoding = encoding
        self._density = density
        self._quantile = quantile

    def _decoded_lof(self, draws: Draws, batch: Batch, is_valid: Tensor) -> Tensor:
        is_outlier = self._is_outlier(*self._filled(draws, batch))
        return _OUTLIER_PRICE * (is_outlier + _reinforce_term(is_outlier, draws, is_valid))

    def _causal(self, draws: Draws, change: Tensor, is_valid: Tensor) -> Tensor:
        shortfall = super()._causal(draws, change, is_valid)
        is_free = torch.special.ndtr(draws.noise[..., -1]) > _IMITATED_CAUSAL_SHARE
        return shortfall + _SHORTFALL_PRICE * _reinforce_term(
            shortfall.detach(), draws, is_valid & is_free
        )

    def _is_outlier(self, before: Tensor, after: Tensor) -> Tensor:
        """(n_draws, n_rows): 1 where a draw is an outlier, and otherwise 0."""

        def decoded(rows: Tensor) -> np.ndarray:
            return self._encoding.decode(rows.detach().cpu().double().numpy())

        is_plausible = Plausibility(self._density, self._quantile, decoded(before))
        sources = np.tile(np.arange(len(before)), len(after))
        outliers = ~is_plausible(decoded(after.flatten(0, 1)), sources)
        return torch.from_numpy(outliers).reshape(after.shape[:2]).to(after)


def _reinforce_term(fault: Tensor, draws: Draws, competes: Tensor) -> Tensor:
    """Zero, with a gradient that makes the draws with more than the usual fault less likely.

    Only valid draws should compete, or changing nothing would be the surest way to have no fault.
    """
    usual = (fault * competes).sum() / competes.sum().clamp(min=1)
    blame = competes * (fault - usual) * draws.log_probability
    return blame - blame.detach()


class ImitationLoss(nn.Module):
    def __init__(self, terms: FCXLoss) -> None:
        super().__init__()
        self.terms = terms
        self.progress = 1.0
        self._step = 0
        self._latest_terms: dict[str, Tensor] = {}

    def of_batch(self, module: FCX_VAE, batch: ReadBatch) -> tuple[Tensor, dict[str, Tensor]]:
        """The weighted total, and each of FCX's terms unweighted."""
        surprise, kl = self._evidence(module, batch)
        total = surprise + _KL_WEIGHT * min(1.0, 0.1 + self.progress / _KL_WARM_UP) * kl
        if self._step % _TERMS_EVERY == 0:
            weighted, each = self.terms.of_batch(module, batch[:_TERMS_ROWS])
            total = total + _TERMS_EVERY * _TERMS_WEIGHT * weighted
            self._latest_terms = {name: value.detach() for name, value in each.items()}
        self._step += 1
        return total, self._latest_terms | {"kl": kl}

    def _evidence(self, module: FCX_VAE, batch: ReadBatch) -> tuple[Tensor, Tensor]:
        """Minus the log-likelihood of the answers, and the KL divergence of their codes."""
        decoder = module.decoder_mean
        assert isinstance(decoder, ChoosingDecoder)
        goal = module._design.goal_input(batch.goal).to(batch.x)
        prior_mean, prior_variance = module.encoder(torch.cat([batch.x, goal], 1))
        row = decoder.row_state(batch.inputs)
        mean, log_variance = decoder.encode_answer(row, batch.matches)

        options: dict[str, Any] = {"generator": module._generator, "dtype": torch.float32}
        noise = torch.randn(mean.shape, **options).to(mean)
        shares = torch.rand(2, len(mean), **options).to(mean)
        boldness = torch.lerp(batch.least_boldness, batch.most_boldness, shares[0])
        noise[:, -1] = torch.special.ndtri((_IMITATED_CAUSAL_SHARE * shares[1]).clamp(min=1e-4))
        noise[:, 0] = torch.special.ndtri(boldness.clamp(1e-4, 1 - 1e-4))
        is_given = torch.zeros(mean.shape[1], dtype=torch.bool, device=mean.device)
        is_given[[0, -1]] = True
        given = prior_mean + prior_variance.sqrt() * noise
        code = torch.where(is_given, given, mean + (log_variance / 2).exp() * noise)

        weights = decoder.logits(row, torch.cat([code, goal], 1)).exp() * batch.allowed
        likelihood = decoder.by_feature(weights * batch.matches) / decoder.by_feature(weights)
        spread = (log_variance.exp() + (mean - prior_mean) ** 2) / prior_variance
        kl = 0.5 * (spread - 1 - log_variance + prior_variance.log()) * ~is_given
        return -(likelihood + 1e-12).log().sum(1).mean(), kl.sum(1).mean()
