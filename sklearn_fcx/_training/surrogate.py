"""Give training a differentiable view of the model: the module itself, or else a surrogate."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from .._core.encoding import Encoding
from .._core.features import changed_cells
from .._explaining.chunk import Chunk
from .._models.ask.asking import Model
from ..nn import TorchBlackBox
from ..nn._guides import Surrogate, ThroughModule

_SWAPPED_SHARE = 0.25
_ROWS_PER_COLUMN = 4  # enough to pin an affine map down


def through_module(
    model: Model, chunk: Chunk, encoding: Encoding, rng: np.random.Generator
) -> ThroughModule | None:
    """Possible when the module's input is an affine function of our encoding."""
    wrapper = model.estimator
    table = chunk.table
    if not isinstance(wrapper, TorchBlackBox) or chunk.rules.definitions:
        return None
    # Mixed rows cover combinations that the data lacks.
    sources = np.resize(np.arange(len(table)), max(len(table), _ROWS_PER_COLUMN * encoding.width))
    values = swapped(table.origin, sources, np.ones(table.origin.shape[1], bool), rng)
    values[: len(table)] = table.origin
    inputs = wrapper._inputs(model.as_input(table.build(values, sources)))
    design = np.column_stack([encoding.encode(values), np.ones(len(sources))])
    if not (np.isfinite(design).all() and np.isfinite(inputs).all()):
        return None
    affine = np.linalg.lstsq(design, inputs, rcond=None)[0]
    if (np.abs(design @ affine - inputs) > 1e-5 * (1 + np.abs(inputs).max(0))).any():
        return None

    def read(outputs: Tensor) -> Tensor:
        return wrapper._logits(outputs / model.profile.unit)

    guide = ThroughModule(wrapper._frozen().cpu(), affine[:-1], affine[-1], read)
    probe = torch.tensor(design[:2, :-1], dtype=torch.float32, requires_grad=True)
    try:
        return guide if guide(probe).requires_grad else None
    except RuntimeError:  # such as a module that insists on float64
        return None


def swapped(
    origin: np.ndarray, sources: np.ndarray, features: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Rows with about a quarter of the given features taken from other rows."""
    shape = (len(sources), origin.shape[1])
    donors = origin[rng.integers(len(origin), size=shape), np.arange(shape[1])]
    taken = (rng.random(shape) < _SWAPPED_SHARE) & features
    return np.where(taken & changed_cells(donors, origin[sources]), donors, origin[sources])


class Distiller:
    """Teaches a surrogate what the model says about candidates."""

    def __init__(
        self, model: Model, chunk: Chunk, encoding: Encoding, generator: torch.Generator
    ) -> None:
        self._model = model
        self._chunk = chunk
        self._encoding = encoding
        n_classes = len(model.profile.classes) or 2
        self.surrogate = Surrogate(encoding, n_classes, generator)

    def teach(self, actions: np.ndarray, sources: np.ndarray, n_steps: int) -> None:
        # The surrogate sees derived features unchanged, as the generator leaves them, and so
        # learns their effect as part of their causes'.
        model = self._model
        rules = self._chunk.rules
        outcomes = rules.outcomes(actions, sources)
        scores = model.scores(self._chunk.table.build(outcomes, sources))
        x = torch.tensor(
            self._encoding.encode(np.where(rules.facts.each("is_recomputed"), actions, outcomes))
        ).float()
        self.surrogate.learn(x, torch.tensor(model.output.logits(scores)).float(), n_steps)
