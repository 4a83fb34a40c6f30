"""The skorch net that trains FCX_VAE."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import torch
from skorch import NeuralNet
from skorch.callbacks import PassthroughScoring
from torch import Tensor, nn

from .._core.loss_settings import TERMS
from ._loss import Batch
from ._vae import FCX_VAE


@dataclass(frozen=True, kw_only=True)
class Schedule:
    weight_decay: float
    anneals: bool  # the learning rate falls to 0 over the second half of training
    largest_gradient: float | None


class Batches:
    """Shuffles, and slices whole tensors, which is quicker than a DataLoader."""

    def __init__(
        self,
        dataset: Batch,
        batch_size: int,
        generator: torch.Generator | None,
        most_batches: int | None = None,
    ) -> None:
        self.dataset = dataset
        self.generator = generator
        # Even sizes, because BatchNorm cannot take a last batch of one.
        self._n_parts = max(1, min(math.ceil(len(dataset) / batch_size), len(dataset) // 2))
        self.n_batches = min(self._n_parts, most_batches or self._n_parts)

    def __iter__(self) -> Iterator[tuple[Batch, Tensor]]:
        order = torch.randperm(len(self.dataset), generator=self.generator)
        for rows in order.tensor_split(self._n_parts)[: self.n_batches]:
            yield self.dataset[rows], rows


class FCXNet(NeuralNet):
    """The skorch training loop. It calls `before_step` with the share of training that is done."""

    module_: FCX_VAE
    criterion_: Any

    def __init__(self, module: FCX_VAE, criterion: nn.Module, **settings: Any) -> None:
        defaults = {"optimizer": torch.optim.Adam, "train_split": None, "verbose": 0}
        super().__init__(module, criterion, **defaults | settings)

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        return [(name, PassthroughScoring(name, on_train=True)) for name in ("train_loss", *TERMS)]

    def train_on(
        self,
        examples: Batch,
        schedule: Schedule,
        before_step: Callable[[float], None],
        after_epoch: Callable[[], Any],
        most_batches: int | None = None,
    ) -> None:
        batches = Batches(
            examples.to(self.device), self.batch_size, self.module._generator, most_batches
        )
        n_steps = self.max_epochs * batches.n_batches
        self._run = _Run(batches, schedule, n_steps, before_step, after_epoch)
        try:
            self.fit(examples)
            # skorch swallows Ctrl-C, and would hand back a half-trained network.
            if self._run.step < self._run.n_steps or "train_loss" not in self.history[-1]:
                raise KeyboardInterrupt
        finally:
            del self._run
        self._release()

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, **fit_params: Any) -> FCXNet:
        self._require_run()
        return super().partial_fit(X, y, classes, **fit_params)

    def fit(self, X: Any, y: Any = None, **fit_params: Any) -> FCXNet:
        self._require_run()
        return super().fit(X, y, **fit_params)

    def forward_iter(self, X: Any, training: bool = False, device: Any = "cpu") -> NoReturn:
        raise NotImplementedError(
            "net_ cannot predict on its own: it needs a goal for each row, and its draws are "
            "unverified. Call explainer.transform(X), or for raw draws net_.module_(x, goals) "
            "with x = torch.tensor(explainer.preprocessor_.transform(X)).float()."
        )

    def _require_run(self) -> None:
        if not hasattr(self, "_run"):
            raise NotImplementedError(
                "net_ cannot train on its own: its loss needs the model and the rules. Call "
                "explainer.fit again, with a larger max_epochs to train for longer."
            )

    def get_split_datasets(self, X: Batch, y: Any = None, **fit_params: Any) -> tuple[Batch, None]:
        return X, None

    def get_iterator(self, dataset: Batch, training: bool = False) -> Batches:
        return self._run.batches

    def train_step_single(self, batch: tuple[Batch, Tensor], **fit_params: Any) -> dict[str, Any]:
        run = self._run
        examples = batch[0]
        progress = run.step / run.n_steps
        run.before_step(progress)
        self.criterion_.progress = progress
        if run.schedule.anneals:
            self.optimizer_.param_groups[0]["lr"] = self.lr * min(1, 2 * (1 - progress))
        self.module_.train()
        loss = self.get_loss(self.module_, examples)
        loss.backward()
        if run.schedule.largest_gradient is not None:
            nn.utils.clip_grad_norm_(
                self.module_.parameters(), run.schedule.largest_gradient, foreach=True
            )
        run.step += 1
        return {"loss": loss, "y_pred": None}

    def get_loss(self, y_pred: FCX_VAE, y_true: Batch, *args: Any, **kwargs: Any) -> Tensor:
        """The loss is handed the network, and takes the draws that it needs."""
        total, each = self.criterion_.of_batch(y_pred, y_true)
        values = dict(zip(each, torch.stack(list(each.values())).tolist(), strict=True))
        if not total.isfinite():
            raise FloatingPointError(
                f"The loss became {total.item()} in epoch {len(self.history)}, with the terms "
                f"{values}. Lower learning_rate or the weights, and check the model's output."
            )
        for name, value in values.items():
            self.history.record_batch(name, value)
        return total

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self._run.after_epoch()

    def _release(self) -> None:
        """Keep the trained network and the history by epoch, and let go of the user's model."""
        self.criterion = self.criterion_ = nn.Identity()
        self.device = "cpu"
        self.module_.cpu().eval().zero_grad()
        self.optimizer_.state.clear()
        for epoch in self.history:
            epoch["batches"] = []


class LoadedNet(FCXNet):
    """Holds a network that was read from a file, and so will not train.

    Its optimizer is made only if asked for: the first one imports torch's compiler, which would
    take most of the time of a load.
    """

    def initialize_optimizer(self, triggered_directly: bool | None = None) -> LoadedNet:
        return self

    @cached_property
    def optimizer_(self) -> torch.optim.Optimizer:
        return self.optimizer(self.module_.parameters(), lr=self.lr)


@dataclass
class _Run:
    batches: Batches
    schedule: Schedule
    n_steps: int
    before_step: Callable[[float], None]
    after_epoch: Callable[[], Any]
    step: int = 0
