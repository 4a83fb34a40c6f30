"""Train the generator against the model."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from .._core.encoding import Encoding
from .._explaining.proposals import decode_draws
from .._models.asking import Model
from .._models.goals import Goal, Oracle
from ..constraints._bound_rules import BoundRules
from ..nn import FCX_VAE
from ..nn._loss import Critics, FCXLoss, PublishedLoss, ResidualLoss, Weights
from ..nn._net import FCXNet
from .batches import choose_goals, make_examples
from .causal import column_graph, link_axes, signed_links
from .surrogate import Distiller, swapped, through_module

_SURROGATE_STEPS = 400
_LESSONS = (0.2, 0.4, 0.6, 0.8)  # when the surrogate catches up with the generator's draws
_LESSON_ROWS = 8192
_LOF_REFERENCE = 1024


@dataclass(frozen=True)
class Settings:
    architecture: str
    weights: Weights
    latent_dim: int
    mc_samples: int
    batch_size: int
    learning_rate: float
    max_epochs: int | None
    n_steps: int  # aimed at when `max_epochs` is None
    device: Any
    verbose: int


class Trainer:
    def __init__(
        self,
        settings: Settings,
        blackbox: Model,
        goal: Goal,
        bound: BoundRules,
        feature_weights: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.blackbox, self.bound, self.rng = settings, blackbox, bound, rng
        self.table, self.encoding = bound.table, bound.rules.encoding
        self.generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        self.rows, goals, offsets = choose_goals(Oracle(blackbox, goal, self.table), rng)
        self.examples = make_examples(bound, feature_weights, self.rows, goals, offsets)
        per_epoch = math.ceil(len(self.rows) / settings.batch_size)
        self.n_epochs = settings.max_epochs or math.ceil(settings.n_steps / per_epoch)
        self._surrogate_steps = min(_SURROGATE_STEPS, 2 * self.n_epochs * per_epoch)
        self._lessons: list[float] = []

    def train(self, module: FCX_VAE, edges: np.ndarray, reference: np.ndarray) -> FCXNet:
        settings, self._module = self.settings, module
        net = FCXNet(
            module,
            self._criterion(edges, reference),
            lr=settings.learning_rate,
            max_epochs=self.n_epochs,
            batch_size=settings.batch_size,
            device=settings.device,
            optimizer__weight_decay=0.01 if settings.architecture == "published" else 0.0,
            optimizer__fused=True,
        )
        with tqdm(
            total=self.n_epochs, desc="Training", unit="epoch", disable=not settings.verbose
        ) as bar:
            net.train_on(self.examples, self._teach, bar.update)
        return net

    def _criterion(self, edges: np.ndarray, reference: np.ndarray) -> FCXLoss:
        encoding, weights = self.encoding, self.settings.weights
        critics = Critics(self._guide(), self.bound.rules.penalty)
        encoded = encoding.encode(self.table.origin, fill=True)
        if self.settings.architecture == "published":
            linked = signed_links(column_graph(edges, encoding), encoded)
            return PublishedLoss(encoding, weights, critics, linked, encoding.per_column("span", 1))
        real = torch.tensor(encoding.encode(reference[:_LOF_REFERENCE], fill=True)).float()
        loss = ResidualLoss(encoding, weights, critics, link_axes(edges, encoding, encoded), real)
        self.examples = loss.with_own_lof(self.examples)
        return loss

    def _guide(self) -> torch.nn.Module:
        direct = through_module(self.blackbox, self.bound, self.rng)
        if direct is not None:
            return direct.to(self.settings.device)
        self._distiller = Distiller(self.blackbox, self.bound, self.generator)
        self._distiller.surrogate.to(self.settings.device)
        self._lessons = list(_LESSONS)
        origin = self.table.origin
        n_swapped = min(_row_budget(self.encoding), 32 * self._surrogate_steps)
        rows = self.rng.integers(len(origin), size=n_swapped)
        mutable = ~np.isin(np.arange(origin.shape[1]), self.encoding.immutable)
        values = np.vstack([origin, swapped(origin, rows, mutable, self.rng)])
        self._distiller.teach(values, np.r_[np.arange(len(origin)), rows], self._surrogate_steps)
        return self._distiller.surrogate

    def _teach(self, progress: float) -> None:
        """The generator finds the surrogate's mistakes, so now and then the model labels draws."""
        if not self._lessons or progress < self._lessons[0]:
            return
        self._lessons.pop(0)
        n_rows = min(_LESSON_ROWS, _row_budget(self.encoding), 32 * self._surrogate_steps)
        picks = self.rng.integers(len(self.rows), size=n_rows)
        batch = self.examples[torch.from_numpy(picks)].to(self.settings.device)
        rows = self.rows[picks]
        with torch.no_grad():
            draws = self._module.eval()._draw(batch.x, batch.goal, *self._module._noise(1, n_rows))
        encoded = draws.rows[0].cpu().double().numpy()
        values = decode_draws(self.encoding, encoded, self.table.origin[rows])
        self._distiller.teach(
            self.bound.limits.snap(values, rows), rows, self._surrogate_steps // 3
        )


def _row_budget(encoding: Encoding) -> int:
    """How many encoded rows to hold at once."""
    return min(20_000, 5_000_000 // max(encoding.width, 1))


def sample_rows(n_rows: int, encoding: Encoding, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.permutation(n_rows)[: _row_budget(encoding)])
