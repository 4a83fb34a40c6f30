"""The last layers of the choosing decoder, compiled, for explaining.

They run once for each draw of each row, and so take most of the network's time. Here they skip the
entries that a row may not take, keep no logits, and leave torch's threads asleep, which would go on
spinning while the user's model runs. Each row is worked out on its own, so float32 is safe.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from torch import Tensor

from .._core.compiled import compiled, helper
from ..nn._choosing import HEAD_GAIN, LARGEST_LOGIT, NOISE_SCALE, STAY_HEAD_START, ChoosingDecoder


class LastLayers(NamedTuple):
    """What `ChoosingDecoder.logits` applies, and the noise that `forward` adds to it."""

    code_weight: np.ndarray  # (n_outputs, n_inputs), like the other weights
    code_bias: np.ndarray
    hidden_weight: np.ndarray
    hidden_bias: np.ndarray
    head_weight: np.ndarray
    head_bias: np.ndarray
    noise: np.ndarray  # (n_entries, n_draws)
    owner: np.ndarray  # by entry: which of the mutable features


def last_layers(decoder: ChoosingDecoder, gumbel: np.ndarray) -> LastLayers:
    """`gumbel` is (n_draws, n_entries).

    The arrays are copies: torch frees a tensor's memory when it is sent to another process.
    """

    def array(tensor: Tensor) -> np.ndarray:
        return tensor.detach().numpy().astype(np.float32)

    return LastLayers(
        code_weight=array(decoder.read_code.weight),
        code_bias=array(decoder.read_code.bias),
        hidden_weight=array(decoder.hidden.weight),
        hidden_bias=array(decoder.hidden.bias),
        head_weight=array(HEAD_GAIN * decoder.head.weight),
        head_bias=array(HEAD_GAIN * decoder.head.bias + STAY_HEAD_START * decoder.is_stay),
        noise=np.ascontiguousarray(NOISE_SCALE * gumbel.T, np.float32),
        owner=decoder.owner.numpy().copy(),
    )


@compiled
def choose_entries(
    layers: LastLayers, rows: np.ndarray, codes: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """The entry that each draw takes for each feature: (n_rows, n_mutable, n_draws).

    `rows` are from `ChoosingDecoder.row_state`, and `codes` is (n_rows, n_inputs, n_draws).
    """
    n_hidden = rows.shape[1]
    n_draws = codes.shape[2]
    chosen = np.empty((len(rows), layers.owner[-1] + 1, n_draws), np.int64)
    first = np.empty((n_hidden, n_draws), np.float32)
    second = np.empty((n_hidden, n_draws), np.float32)
    sums = np.empty(n_draws, np.float32)
    best = np.empty(n_draws, np.float32)
    zero = np.float32(0)
    for i in range(len(rows)):
        for unit in range(n_hidden):
            _weigh(layers.code_weight, layers.code_bias, unit, codes[i], sums)
            for draw in range(n_draws):
                first[unit, draw] = max(rows[i, unit] + sums[draw], zero)
        for unit in range(n_hidden):
            _weigh(layers.hidden_weight, layers.hidden_bias, unit, first, sums)
            for draw in range(n_draws):
                second[unit, draw] = first[unit, draw] + max(sums[draw], zero)
        for entry in range(len(layers.owner)):
            if allowed[i, entry]:
                _weigh(layers.head_weight, layers.head_bias, entry, second, sums)
                _keep_best(layers, entry, sums, best, chosen[i, layers.owner[entry]])
    return chosen


@helper
def _weigh(
    weight: np.ndarray, bias: np.ndarray, output: int, inputs: np.ndarray, sums: np.ndarray
) -> None:
    """One output of a linear layer, for all the draws."""
    for draw in range(len(sums)):
        sums[draw] = bias[output]
    # Four inputs at a time save three quarters of the writes.
    n_grouped = len(inputs) - len(inputs) % 4
    for k in range(0, n_grouped, 4):
        for draw in range(len(sums)):
            sums[draw] += (
                weight[output, k] * inputs[k, draw] + weight[output, k + 1] * inputs[k + 1, draw]
            ) + (
                weight[output, k + 2] * inputs[k + 2, draw]
                + weight[output, k + 3] * inputs[k + 3, draw]
            )
    for k in range(n_grouped, len(inputs)):
        for draw in range(len(sums)):
            sums[draw] += weight[output, k] * inputs[k, draw]


@helper
def _keep_best(
    layers: LastLayers, entry: int, logits: np.ndarray, best: np.ndarray, chosen: np.ndarray
) -> None:
    """A feature's first entry is to stay, which is always allowed."""
    is_first = entry == 0 or layers.owner[entry] != layers.owner[entry - 1]
    limit = np.float32(LARGEST_LOGIT)
    for draw in range(len(logits)):
        noisy = min(max(logits[draw], -limit), limit) + layers.noise[entry, draw]
        if is_first or noisy > best[draw]:
            best[draw] = noisy
            chosen[draw] = entry
