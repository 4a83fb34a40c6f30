"""The terms put together, for each architecture."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from .._core.encoding import Encoding
from .._core.loss_settings import Links, Weights
from . import _terms as terms
from ._choosing import Situation
from ._layers import constant
from ._lof import LOFLoss, NoveltyLOF
from ._vae import FCX_VAE, Draws

_WEIGHT_SPREAD = 3.0  # the boldest draw weighs its faults e**3 times as much as the most timid
_WARM_UP = 0.3  # the share of training over which cost comes in
_DRIFT_WEIGHT = 0.01  # keeps the softmax from saturating before it has found the right level
_LATENT_LOF_DRAWS = 64


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Training examples: each is a row and a goal for it."""

    x: Tensor
    goal: Tensor
    offset: Tensor  # the lead in logits at which the goal counts as reached
    shortfall: Tensor  # how many logits the row is from that
    down: Tensor  # the least and greatest change that the rules allow, by encoded column
    up: Tensor
    price_down: Tensor  # of an encoded unit
    price_up: Tensor
    own_lof: Tensor

    def __len__(self) -> int:
        return len(self.x)

    @property
    def situation(self) -> Situation:
        return Situation(self.shortfall, self.down, self.up)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(**{name: tensor[index] for name, tensor in vars(self).items()})

    def to(self, device: Any) -> Self:
        return type(self)(**{name: tensor.to(device) for name, tensor in vars(self).items()})


@dataclass(frozen=True)
class Guidance:
    """The model's logits and the rules' penalty, as functions of encoded rows.

    They are held in a plain object, so that torch never takes the model for a part to be trained.
    """

    logits: Callable[[Tensor], Tensor]
    penalty: Callable[[Tensor, Tensor, str], Any]
    follow: Callable[[Tensor], Tensor] = torch.as_tensor  # adds to a change what follows from it


class FCXLoss(nn.Module):
    """Returns the weighted total, and each term unweighted."""

    is_number: Tensor
    cost_unit: Tensor
    medians: Tensor

    def __init__(self, encoding: Encoding, weights: Weights, guidance: Guidance) -> None:
        super().__init__()
        self.weights = weights
        self.guidance = guidance
        self.latent_lof = LOFLoss(weights.n_neighbors)
        self.progress = 1.0  # the share of training that is done
        span = encoding.per_column("span", 1)
        medians = encoding.per_column("median", 0) - encoding.per_column("minimum", 0)
        constant(self, "is_number", encoding.per_column("is_number", 0), torch.bool)
        constant(self, "cost_unit", encoding.per_column("scale", 1) / span)
        constant(self, "medians", medians / span)

    def prepare(self, examples: Batch) -> Batch:
        """Add to the examples what the loss needs to work out only once."""
        return examples

    def of_batch(self, module: FCX_VAE, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        noise, gumbel = module._noise(module.mc_samples, len(batch))
        return self(module._draw(batch.x, batch.goal, noise, gumbel, batch.situation), batch)

    def _filled(self, draws: Draws, batch: Batch) -> tuple[Tensor, Tensor]:
        before = torch.where(batch.x.isnan(), self.medians, batch.x)
        return before, before + self.guidance.follow(draws.change)

    def _feasibility(self, draws: Draws, batch: Batch, unit: str) -> Tensor:
        size = self.cost_unit if unit == "scale" else torch.ones_like(self.cost_unit)
        single = terms.feasibility(draws.change, batch.down, batch.up, size)
        return single + self.guidance.penalty(*self._filled(draws, batch), unit)


class ResidualLoss(FCXLoss):
    """The latent noise decides how a draw is judged, so that one network offers a spread.

    Its first coordinate is boldness: a bold draw weighs validity more, and aims further past
    the boundary. Its last sets how much the draw weighs the causal term.
    """

    causes: Tensor
    effects: Tensor
    correlations: Tensor
    shares: Tensor

    def __init__(
        self, encoding: Encoding, weights: Weights, guidance: Guidance, links: Links
    ) -> None:
        super().__init__(encoding, weights, guidance)
        constant(self, "causes", links.causes)
        constant(self, "effects", links.effects)
        constant(self, "correlations", links.correlations)
        constant(self, "shares", links.shares)

    def forward(self, draws: Draws, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        weights = self.weights
        before, after = self._filled(draws, batch)
        boldness = torch.special.ndtr(draws.noise[..., 0])
        price = torch.where(draws.change < 0, batch.price_down, batch.price_up)
        margin = weights.margin * 3 * boldness**2
        validity = self._validity(draws, batch, margin)
        is_valid = validity <= margin
        each = {
            "kl": terms.kl_divergence(draws.mean, draws.variance),
            "proximity": terms.proximity(draws.change, price, self.is_number),
            "validity": validity,
            "sparsity": terms.sparsity(draws.change, before, self.cost_unit, self.is_number),
            "feasibility": self._feasibility(draws, batch, "scale"),
            "causal": self._causal(draws, after - before, is_valid),
            "lof": self._decoded_lof(draws, batch, is_valid),
        }
        causal_factor = 6 * torch.special.ndtr(draws.noise[..., -1]) ** 5  # 1 on average
        cost = each["proximity"] + weights.sparsity * each["sparsity"]
        cost = cost + causal_factor * weights.causal * each["causal"] + weights.lof * each["lof"]
        faults = weights.validity * each["validity"] + weights.feasibility * each["feasibility"]
        # Cost comes in gradually, or the network learns to change nothing before it learns more.
        warm_up = min(1.0, 0.1 + self.progress / _WARM_UP)
        bold_factor = torch.exp(_WEIGHT_SPREAD * (boldness - 0.5) / 2)
        total = warm_up * cost / bold_factor + bold_factor * faults + _DRIFT_WEIGHT * draws.drift
        total = total.mean()
        latent = self.latent_lof(draws.code.transpose(0, 1).flatten(0, 1)[:_LATENT_LOF_DRAWS])
        each["lof"] = each["lof"] + latent
        total = total + each["kl"] + weights.lof * latent
        return total, {name: value.mean() for name, value in each.items()}

    def _validity(self, draws: Draws, batch: Batch, margin: Tensor) -> Tensor:
        # Judged where projection will put the draw, so that breaking a bound gains nothing.
        kept = torch.where(self.is_number, draws.change.clamp(batch.down, batch.up), draws.change)
        own, rival = terms.goal_and_rival(
            self.guidance.logits(batch.x + self.guidance.follow(kept)), batch.goal
        )
        return terms.validity(own, rival, batch.offset + margin)

    def _causal(self, draws: Draws, change: Tensor, is_valid: Tensor) -> Tensor:
        return terms.causal(change, self.causes, self.effects, self.correlations, self.shares)

    def _decoded_lof(self, draws: Draws, batch: Batch, is_valid: Tensor) -> Tensor:
        """LOF on the codes says nothing of the rows, so they are held against real ones too."""
        raise NotImplementedError


class SmoothLoss(ResidualLoss):
    """For the decoder that emits any amount: the gradient of LOF moves a draw towards real rows."""

    def __init__(
        self,
        encoding: Encoding,
        weights: Weights,
        guidance: Guidance,
        links: Links,
        reference: Tensor,
    ) -> None:
        super().__init__(encoding, weights, guidance, links)
        self.decoded_lof = (
            NoveltyLOF(reference, weights.n_neighbors) if len(reference) > 1 else None
        )

    def prepare(self, examples: Batch) -> Batch:
        """Work out once how much of an outlier each example is to begin with."""
        if self.decoded_lof is None:
            return examples
        filled = torch.where(examples.x.isnan(), self.medians, examples.x)
        return replace(
            examples, own_lof=torch.cat([self.decoded_lof(x) for x in filled.split(256)])
        )

    def _decoded_lof(self, draws: Draws, batch: Batch, is_valid: Tensor) -> Tensor:
        _, after = self._filled(draws, batch)
        if self.decoded_lof is None:
            return after.new_zeros(after.shape[1])
        # It is the costliest term, so it sees one draw of each row.
        rows = torch.arange(after.shape[1], device=after.device)
        return terms.outlierness(self.decoded_lof(after[rows % len(after), rows]), batch.own_lof)


class PublishedLoss(FCXLoss):
    """The authors' terms, in their units."""

    price: Tensor
    blocks: Tensor
    linked: Tensor
    unlinked: Tensor

    def __init__(
        self,
        encoding: Encoding,
        weights: Weights,
        guidance: Guidance,
        linked: np.ndarray,
        price: np.ndarray,
    ) -> None:
        """`linked` holds, for each linked pair of columns, the sign of their covariance."""
        super().__init__(encoding, weights, guidance)
        owner = encoding.feature_of_column
        mutable = ~np.isin(owner, encoding.immutable)
        apart = (owner[:, None] != owner) & mutable & mutable[:, None]
        groups = [j for j in encoding.categories if j not in encoding.immutable]
        constant(self, "price", price)
        constant(self, "blocks", owner[:, None] == np.array(groups, int))
        constant(self, "linked", linked * apart)
        constant(self, "unlinked", (linked == 0) & apart & linked.any())

    def forward(self, draws: Draws, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        change = draws.change
        _, after = self._filled(draws, batch)
        own, rival = terms.goal_and_rival(self.guidance.logits(draws.decoded), batch.goal)
        own = own - batch.offset / 2
        rival = rival + batch.offset / 2
        each = {
            "kl": terms.kl_divergence(draws.mean, draws.variance),
            "proximity": terms.published_proximity(change, after, self.price, self.blocks),
            "validity": terms.published_validity(own, rival, self.weights.margin),
            "sparsity": terms.published_sparsity(change, self.is_number),
            "feasibility": self._feasibility(draws, batch, "span"),
            "causal": terms.published_causal(after, self.linked, self.unlinked),
            "lof": self.latent_lof(draws.code[0]),
        }
        means = {name: value.mean() for name, value in each.items()}
        total = sum(getattr(self.weights, name, 1.0) * value for name, value in means.items())
        return torch.as_tensor(total), means
