"""How each architecture is trained: its loss and its schedule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from .._core.density import Density
from .._core.encoding import Encoding
from .._core.loss_settings import Weights
from ..nn._imitation import ChoosingLoss
from ..nn._loss import FCXLoss, Guidance, PublishedLoss, SmoothLoss
from ..nn._net import Schedule
from .causal import column_graph, link_axes, signed_links

_LOF_REFERENCE_ROWS = 1024


@dataclass(frozen=True, kw_only=True)
class LossInputs:
    encoding: Encoding
    weights: Weights
    guidance: Guidance
    edges: np.ndarray  # the causal graph, over features
    encoded: np.ndarray  # the training rows
    density: Density
    quantile: float  # of LOF, beyond which a row is an outlier
    has_examples: bool


class Recipe:
    n_steps: ClassVar[int]
    schedule: ClassVar[Schedule]
    uses_examples: ClassVar[bool] = False

    def loss(self, inputs: LossInputs) -> FCXLoss:
        raise NotImplementedError


class ResidualRecipe(Recipe):
    n_steps = 500
    uses_examples = True
    schedule = Schedule(weight_decay=0.0, anneals=True, largest_gradient=5.0)

    def loss(self, inputs: LossInputs) -> FCXLoss:
        encoding = inputs.encoding
        links = link_axes(inputs.edges, encoding, inputs.encoded)
        parts = (encoding, inputs.weights, inputs.guidance, links)
        if inputs.has_examples:
            return ChoosingLoss(*parts, inputs.density, inputs.quantile)
        real_rows = encoding.encode(inputs.density.values[:_LOF_REFERENCE_ROWS], fill=True)
        return SmoothLoss(*parts, torch.tensor(real_rows).float())


class PublishedRecipe(Recipe):
    n_steps = 250
    schedule = Schedule(weight_decay=0.01, anneals=False, largest_gradient=None)

    def loss(self, inputs: LossInputs) -> FCXLoss:
        encoding = inputs.encoding
        linked = signed_links(column_graph(inputs.edges, encoding), inputs.encoded)
        raw_units = encoding.per_column("span", 1)
        return PublishedLoss(encoding, inputs.weights, inputs.guidance, linked, raw_units)


RECIPES: dict[str, Recipe] = {"residual": ResidualRecipe(), "published": PublishedRecipe()}
