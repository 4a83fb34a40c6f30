"""Train the generator against the model."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
import torch._dynamo  # the optimiser would import it later, and not while the solvers compile
from tqdm.auto import tqdm

from .._core.density import USUAL_QUANTILE
from .._core.encoding import Encoding
from .._explaining.chunk import Chunk
from .._explaining.request import FittedState, Request
from .._messages import brief, brief_error
from .._tables.table import Table
from ..nn import FCX_VAE
from ..nn._choosing import ChoosingDecoder
from ..nn._imitation import ImitationLoss, read_once
from ..nn._loss import Batch, Guidance
from ..nn._net import FCXNet
from ..nn._proposer import Proposer, decode_draws
from ..preprocessing import FCXPreprocessor
from .batches import make_examples, pair_with_goals
from .causal import feature_graph
from .curriculum import make_curriculum, n_rows_to_solve
from .penalty import EncodedFollows, RulePenalty
from .recipes import RECIPES, LossInputs
from .settings import TrainingSettings
from .surrogate import Distiller, swapped, through_module

_IMITATION_STEPS = 800
_SURROGATE_STEPS = 400
_BRIEF_SHARE = 1 / 8  # of the steps and of the solved rows, where the draws hardly matter
_ROWS_PER_SURROGATE_STEP = 32
_RELABEL_AT = (0.2, 0.4, 0.6, 0.8)  # shares of training at which the model labels fresh draws
_MOST_RELABELLED = 8192
_DRAWN_AT_ONCE = 1024
_MOST_ROWS = 20_000
_MOST_ENCODED_CELLS = 5_000_000


def row_budget(encoding: Encoding) -> int:
    """How many encoded rows to hold at once."""
    return min(_MOST_ROWS, _MOST_ENCODED_CELLS // max(encoding.width, 1))


# Users of torch often switch gradients off to run their model.
@torch.inference_mode(False)
@torch.enable_grad()
def train_generator(
    settings: TrainingSettings,
    fitted: FittedState,
    request: Request,
    table: Table,
    preprocessor: FCXPreprocessor,
) -> tuple[FCXNet, Proposer, np.ndarray]:
    """The trained net, its draws, and the causal graph that it was trained under."""
    _check_device(settings.device)
    encoding = preprocessor._encoding
    sample = np.sort(settings.rng.permutation(len(table))[: row_budget(encoding)])
    chunk = Chunk(fitted, request, table.take(sample))
    chunk.rules.refuse_positions()
    encoded = encoding.encode(chunk.table.origin, fill=True)
    edges = feature_graph(settings.causal_graph, table.schema, encoding, encoded)
    trainer = Trainer(settings, fitted, request, chunk, encoding)
    module = FCX_VAE(
        encoding.width,
        settings.latent_dim,
        preprocessor,
        immutables=0,
        architecture=settings.architecture,
        n_goals=len(fitted.model.profile.classes) or 2,
        mc_samples=settings.mc_samples,
        generator=trainer.generator,
        _menu=trainer.menu,
    )
    net = trainer.train(module, edges)
    noise, gumbel = module._noise(settings.n_proposals, 1)
    module._use_global_generator()
    return net, Proposer.of(module, noise.double().numpy(), gumbel.double().numpy()), edges


def _check_device(device: Any) -> None:
    try:
        torch.zeros(1, dtype=torch.float32, device=device)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ValueError(
            f"torch cannot use device={brief(device)} ({brief_error(error)}). Give device='cpu'."
        ) from None


class Trainer:
    """Trains the generator on the rows of `chunk`."""

    def __init__(
        self,
        settings: TrainingSettings,
        fitted: FittedState,
        request: Request,
        chunk: Chunk,
        encoding: Encoding,
    ) -> None:
        self._fitted = fitted
        self._request = request
        self._settings = settings
        self._chunk = chunk
        self._encoding = encoding
        self._recipe = RECIPES[settings.architecture]
        self._rng = settings.rng
        self.generator = torch.Generator().manual_seed(int(self._rng.integers(2**62)))
        self._pairs = pair_with_goals(chunk, self._rng)
        self._examples = make_examples(encoding, chunk.rules.cell_limits, chunk.cost, self._pairs)

        steps_per_epoch = math.ceil(len(self._examples) / settings.batch_size)
        self._share = _BRIEF_SHARE if fitted.is_trained_briefly else 1.0
        self._most_batches: int | None = None
        self._n_epochs = settings.max_epochs or self._epochs_for(self._recipe.n_steps)
        self._surrogate_steps = min(
            int(self._share * _SURROGATE_STEPS), 2 * self._n_epochs * steps_per_epoch
        )
        self._n_labelled = min(
            row_budget(encoding), _ROWS_PER_SURROGATE_STEP * self._surrogate_steps
        )
        self._relabel_at: list[float] = []

        n_steps = None if settings.max_epochs is None else self._n_epochs * steps_per_epoch
        n_solved = n_rows_to_solve(settings.n_examples, fitted, chunk, n_steps, self._share)
        curriculum = None
        if n_solved and self._recipe.uses_examples:
            curriculum = make_curriculum(fitted, request, chunk, n_solved, encoding, self._rng)
        self.menu = None if curriculum is None else curriculum.menu
        if curriculum is not None:
            self._learn_from(curriculum.examples, n_steps)

    def _epochs_for(self, n_steps: int) -> int:
        """Enough for `n_steps` on the present examples.

        A brief training cuts a long epoch short.
        """
        n_steps = math.ceil(self._share * n_steps)
        if self._fitted.is_trained_briefly:
            self._most_batches = n_steps
        return math.ceil(n_steps / math.ceil(len(self._examples) / self._settings.batch_size))

    def _learn_from(self, solved: Batch, n_steps: int | None) -> None:
        """Train on solved examples instead. `n_steps` is what `max_epochs` asks for, if given."""
        self._examples = solved
        self._surrogate_steps //= 2  # it now guides only FCX's own terms
        if n_steps is None:
            self._n_epochs = self._epochs_for(_IMITATION_STEPS)
        else:
            # Examples far outnumber the rows, and must not multiply the length asked for.
            self._most_batches = math.ceil(max(n_steps, _IMITATION_STEPS) / self._n_epochs)

    def train(self, module: FCX_VAE, edges: np.ndarray) -> FCXNet:
        settings = self._settings
        self._module = module
        rules = self._request.rules
        invariants = self._request.invariants if self._request.plausibility is not None else []
        penalty = RulePenalty(rules, self._encoding, [rule for rule, _ in invariants])
        follow = EncodedFollows(rules.facts, self._encoding)
        inputs = LossInputs(
            encoding=self._encoding,
            weights=settings.weights,
            guidance=Guidance(self._guide(), penalty, follow),
            edges=edges,
            encoded=self._encoding.encode(self._chunk.table.origin, fill=True),
            density=self._fitted.density,
            quantile=self._request.plausibility or USUAL_QUANTILE,
            has_examples=self.menu is not None,
        )
        terms = self._recipe.loss(inputs)
        loss = terms if self.menu is None else ImitationLoss(terms)
        self._examples = terms.prepare(self._examples)
        if isinstance(module.decoder_mean, ChoosingDecoder):
            self._examples = read_once(module.decoder_mean, self._examples)
        net = FCXNet(
            module,
            loss,
            lr=settings.learning_rate,
            max_epochs=self._n_epochs,
            batch_size=settings.batch_size,
            device=settings.device,
            optimizer__weight_decay=self._recipe.schedule.weight_decay,
            optimizer__fused=True,
        )
        bar = tqdm(
            total=self._n_epochs, desc="Training", unit="epoch", disable=not settings.verbose
        )
        with bar:
            net.train_on(
                self._examples, self._recipe.schedule, self._relabel, bar.update, self._most_batches
            )
        return net

    def _guide(self) -> torch.nn.Module:
        """What the validity term takes its gradients from."""
        module = through_module(self._fitted.model, self._chunk, self._encoding, self._rng)
        if module is not None:
            return module.to(self._settings.device)
        self._distiller = Distiller(self._fitted.model, self._chunk, self._encoding, self.generator)
        self._distiller.surrogate.to(self._settings.device)
        if self.menu is None:  # otherwise the solved answers show what the model rewards
            self._relabel_at = list(_RELABEL_AT)

        origin = self._chunk.table.origin
        sources = self._rng.integers(len(origin), size=self._n_labelled)
        mutable = ~np.isin(np.arange(origin.shape[1]), self._encoding.immutable)
        actions = np.vstack([origin, swapped(origin, sources, mutable, self._rng)])
        sources = np.r_[np.arange(len(origin)), sources]
        self._distiller.teach(actions, sources, self._surrogate_steps)
        return self._distiller.surrogate

    def _relabel(self, progress: float) -> None:
        """The generator finds the surrogate's mistakes, so now and then the model labels draws."""
        if not self._relabel_at or progress < self._relabel_at[0]:
            return
        self._relabel_at.pop(0)
        n_rows = min(_MOST_RELABELLED, self._n_labelled)
        picks = self._rng.integers(len(self._examples), size=n_rows)
        sources = self._pairs.sources[picks]
        encoded = self._one_draw_each(torch.from_numpy(picks))
        actions = decode_draws(self._encoding, encoded, self._chunk.table.origin[sources])
        actions = self._chunk.rules.cell_limits.snap(actions, sources)
        self._distiller.teach(actions, sources, self._surrogate_steps // 3)

    @torch.no_grad()
    def _one_draw_each(self, picks: torch.Tensor) -> np.ndarray:
        """Encoded draws for these examples, a few at a time, to spare memory on a wide table."""
        module = self._module.eval()
        noise, gumbel = module._noise(1, len(picks))
        parts = []
        for at in torch.arange(len(picks)).split(_DRAWN_AT_ONCE):
            batch = self._examples[picks[at]].to(self._settings.device)
            parts.append(module._draw(batch.x, batch.goal, noise[:, at], gumbel[:, at]).decoded[0])
        return torch.cat(parts).cpu().double().numpy()
