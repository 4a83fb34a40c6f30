"""Give training a differentiable view of the model: the module itself, or else a surrogate."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from .._core.encoding import Encoding
from .._core.features import changed_cells
from .._models.asking import Model
from ..constraints._bound_rules import BoundRules
from ..nn import TorchBlackBox
from ..nn._guides import Surrogate, ThroughModule


def through_module(
    blackbox: Model, bound: BoundRules, rng: np.random.Generator
) -> ThroughModule | None:
    """Possible when the module's input is an affine function of our encoding."""
    model, table, encoding = blackbox.estimator, bound.table, bound.rules.encoding
    if not isinstance(model, TorchBlackBox) or bound.rules.derived.any():
        return None
    # Mixed rows cover combinations that the data lacks, which pins the map down.
    rows = np.resize(np.arange(len(table)), max(len(table), 4 * encoding.width))
    values = swapped(table.origin, rows, np.ones(table.origin.shape[1], bool), rng)
    values[: len(table)] = table.origin
    inputs = model._inputs(blackbox.as_input(table.build(values, rows)))
    design = np.column_stack([encoding.encode(values), np.ones(len(rows))])
    if not (np.isfinite(design).all() and np.isfinite(inputs).all()):
        return None
    affine = np.linalg.lstsq(design, inputs, rcond=None)[0]
    if (np.abs(design @ affine - inputs) > 1e-5 * (1 + np.abs(inputs).max(0))).any():
        return None
    unit = blackbox.profile.unit

    def read(outputs: Tensor) -> Tensor:
        return model._logits(outputs / unit)

    guide = ThroughModule(model._frozen().cpu(), affine[:-1], affine[-1], read)
    probe = torch.tensor(design[:2, :-1], dtype=torch.float32, requires_grad=True)
    try:
        return guide if guide(probe).requires_grad else None
    except RuntimeError:  # such as a module that insists on float64
        return None


def swapped(
    origin: np.ndarray, rows: np.ndarray, features: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Rows with about a quarter of the given features taken from other rows."""
    shape = (len(rows), origin.shape[1])
    donors = origin[rng.integers(len(origin), size=shape), np.arange(shape[1])]
    taken = (rng.random(shape) < 0.25) & features
    return np.where(taken & changed_cells(donors, origin[rows]), donors, origin[rows])


class Distiller:
    """Teaches a surrogate what the model says about candidates."""

    def __init__(self, blackbox: Model, bound: BoundRules, generator: torch.Generator) -> None:
        self._blackbox, self._bound = blackbox, bound
        self._encoding: Encoding = bound.rules.encoding
        self.surrogate = Surrogate(self._encoding, len(blackbox.profile.classes) or 2, generator)

    def teach(self, values: np.ndarray, rows: np.ndarray, n_steps: int) -> None:
        # The surrogate sees derived features unchanged, as the generator leaves them, and so
        # learns their effect as part of their causes'.
        completed, _ = self._bound.derive(values, rows)
        scores = self._blackbox.scores(self._bound.table.build(completed, rows))
        x = torch.tensor(self._encoding.encode(values), dtype=torch.float32)
        self.surrogate.learn(x, torch.tensor(self._blackbox.output.logits(scores)).float(), n_steps)
