"""A decoder that chooses, for each feature, one move from a menu."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from .._core.encoding import Encoding
from .._core.menu import BY, STAY, TO, Menu
from ._layers import Embedding, constant, linear

_HIDDEN = 128
_HEAD_GAIN = 2.0  # lets the logits move faster than the other layers
_STAY_HEAD_START = 3.0  # in logits
_LARGEST_LOGIT = 25.0
_ANSWER_GAIN = 20.0  # an answer has few entries, which must still be heard beside the row
_FORBIDDEN = -60.0
_NOISE_SCALE = 0.6  # of the Gumbel noise; the latent code does most of the varying
_UNUSED_TEMPERATURE = 4.0  # keeps a gradient for the numbers that no solved answer moves
_SHORTFALL_STEPS = (0.05, 0.15, 0.4, 1.0, 2.0, 4.0, 8.0)  # in logits


@dataclass(frozen=True)
class Situation:
    """What the decoder knows of each row besides its cells."""

    shortfall: Tensor  # how many logits it is from its goal
    down: Tensor  # the least and greatest change that the rules allow, by encoded column
    up: Tensor

    @classmethod
    def unknown(cls, x: Tensor) -> Situation:
        return cls(x.new_ones(len(x)), -torch.ones_like(x), torch.ones_like(x))


class ChoosingDecoder(nn.Module):
    """Chooses a menu entry for each feature. It also holds the posterior, used in training."""

    owner: Tensor  # by entry: which of the mutable features
    column: Tensor  # by entry: its encoded column
    value: Tensor
    is_stay: Tensor
    is_shift: Tensor
    is_level: Tensor
    feature_of_column: Tensor  # one-hot columns only; the others point past the last feature
    temperature: Tensor  # by entry: of the softmax that gradients pass through
    belongs_to: Tensor  # (n_entries, n_features)
    medians: Tensor
    shortfall_steps: Tensor

    def __init__(
        self,
        encoding: Encoding,
        menu: Menu,
        n_latent: int,
        n_goals: int,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        self.menu = menu
        self._encoding = encoding
        self.n_features = int((menu.kind == STAY).sum())
        self.set_constants(torch.float32)
        self.embed = Embedding(encoding)
        n_inputs = self.embed.width + self.n_features + len(_SHORTFALL_STEPS)
        self.read_row = linear(n_inputs, _HIDDEN, generator)
        self.read_code = linear(n_latent + n_goals, _HIDDEN, generator)
        self.mix = linear(_HIDDEN, _HIDDEN, generator)
        self.hidden = linear(_HIDDEN, _HIDDEN, generator)
        self.head = linear(_HIDDEN, len(menu.kind), generator)
        self.read_answer = linear(len(menu.kind), _HIDDEN, generator)
        self.posterior = linear(_HIDDEN, 2 * n_latent, generator)

    def set_constants(self, dtype: torch.dtype) -> None:
        """The menu in the encoding. Explaining sets it again in float64, to hit values exactly."""
        menu = self.menu
        features = [self._encoding.features[j] for j in menu.feature]
        is_level = np.array([feature.is_categorical for feature in features]) & (menu.kind != STAY)
        first_column = np.array([self._encoding.slices[j].start for j in menu.feature])
        start = np.where(menu.kind == BY, 0, [feature.minimum for feature in features])
        value = (menu.value - start) / np.array([feature.span for feature in features])
        owner = np.cumsum(menu.kind == STAY) - 1
        feature_of_column = np.full(self._encoding.width, self.n_features)
        for place, j in enumerate(menu.feature[menu.kind == STAY].tolist()):
            if self._encoding.features[j].is_categorical:
                feature_of_column[self._encoding.slices[j]] = place
        is_used = np.isin(owner, owner[menu.kind == TO])
        constant(self, "temperature", np.where(is_used, 1, _UNUSED_TEMPERATURE), dtype)
        constant(self, "belongs_to", owner[:, None] == np.arange(self.n_features), dtype)
        constant(self, "owner", owner, torch.long)
        constant(self, "column", first_column + is_level * menu.value, torch.long)
        constant(self, "value", np.where(is_level, 1, value), dtype)
        constant(self, "is_stay", menu.kind == STAY, torch.bool)
        constant(self, "is_shift", menu.kind == BY, torch.bool)
        constant(self, "is_level", is_level, torch.bool)
        constant(self, "feature_of_column", feature_of_column, torch.long)
        medians = self._encoding.encode(
            np.full((1, len(self._encoding.features)), np.nan), fill=True
        )
        constant(self, "medians", medians[0], dtype)
        constant(self, "shortfall_steps", _SHORTFALL_STEPS, dtype)

    def forward(
        self, code: Tensor, x: Tensor, gumbel: Tensor | None, situation: Situation | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The change to `x`, and the log-probability of its choices.

        `code` and `gumbel` may have a leading axis of draws.
        """
        moves, allowed, inputs = self.read(x, situation or Situation.unknown(x))
        logits = torch.where(allowed, self.logits(self.row_state(inputs), code), _FORBIDDEN)
        plain_logits = logits
        if gumbel is not None:
            logits = logits + _NOISE_SCALE * gumbel
        with torch.no_grad():
            best = logits.new_full((*logits.shape[:-1], self.n_features), -torch.inf)
            best.scatter_reduce_(-1, self.owner.expand_as(logits), logits, "amax")
            chosen = (logits == best[..., self.owner]).to(logits)
        log_probability = None
        if not torch.is_inference_mode_enabled():  # explaining has no use for it
            odds = plain_logits.exp()
            probabilities = self.by_feature(odds * chosen) / self.by_feature(odds)
            log_probability = probabilities.clamp(min=1e-12).log().sum(-1)
        if logits.requires_grad:  # straight through the choice
            weights = (logits / self.temperature).exp()
            soft = weights / self.by_feature(weights)[..., self.owner]
            chosen = chosen + (soft - soft.detach())

        change = x.new_zeros((*logits.shape[:-1], x.shape[-1])).index_add(
            -1, self.column, chosen * moves
        )
        # A level that comes on switches the row's own off.
        leaves = nn.functional.pad(1 - chosen[..., self.is_stay], (0, 1))
        return change - leaves[..., self.feature_of_column] * x.nan_to_num(), log_probability

    def read(self, x: Tensor, situation: Situation) -> tuple[Tensor, Tensor, Tensor]:
        """For each row: what each entry would add, which are allowed, and the network's inputs."""
        cells = x.index_select(1, self.column)
        is_missing = cells.isnan()
        known = torch.where(is_missing, self.medians[self.column], cells)
        moves = torch.where(self.is_shift | self.is_level, self.value, self.value - known)
        # A missing number is told from a filled one by its change, which so must not be 0.
        moves = (moves + 1e-12 * is_missing) * ~self.is_stay
        may_rise = (situation.up > 0).index_select(1, self.column)
        may_fall = (situation.down < 0).index_select(1, self.column)
        has_room = torch.where(moves > 0, may_rise, may_fall)
        does_nothing = (moves == 0) | (self.is_level & (cells == 1)) | (self.is_shift & is_missing)
        allowed = self.is_stay | (has_room & ~does_nothing)

        is_free = self.by_feature(allowed.to(x)) > 1
        shortfall = (situation.shortfall[:, None] / self.shortfall_steps).clamp(0, 2) - 1
        return moves, allowed, torch.cat([self.embed(x), 2 * is_free.to(x) - 2, shortfall], 1)

    def row_state(self, inputs: Tensor) -> Tensor:
        return self.mix(self.read_row(inputs).relu())

    def logits(self, row: Tensor, code: Tensor) -> Tensor:
        """The logits of all menu entries, including those that the rules do not allow."""
        hidden = (row + self.read_code(code)).relu()
        hidden = hidden + self.hidden(hidden).relu()
        bias = _HEAD_GAIN * self.head.bias + _STAY_HEAD_START * self.is_stay
        logits = nn.functional.linear(_HEAD_GAIN * hidden, self.head.weight, bias)
        return nn.functional.hardtanh(logits, -_LARGEST_LOGIT, _LARGEST_LOGIT)

    def encode_answer(self, row: Tensor, matches: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log-variance of a solved answer's latent code."""
        hidden = (row + _ANSWER_GAIN * self.read_answer(matches * ~self.is_stay)).relu()
        mean, log_variance = self.posterior(hidden).chunk(2, -1)
        return mean, log_variance.clamp(-8, 2)

    def by_feature(self, by_entry: Tensor) -> Tensor:
        return by_entry @ self.belongs_to
