"""The small classifier that the published experiments explain."""

from __future__ import annotations

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._messages import check_number
from .._storage.files import write_atomically
from ..nn._layers import linear
from ._prepare import Folder, prepared_file

_STEPS = 2000
_BATCH = 512


class BlackBox(nn.Module):
    """Two linear layers, of width 10 and with no activation, that give two logits.

    It also loads the authors' checkpoints, in which the layers are called ``predict_net``.

    Parameters
    ----------
    inp_shape : int
        The encoded width.
    generator : torch.Generator, default=None
        For the initial weights, instead of torch's global one.
    """

    def __init__(self, inp_shape: int, *, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.layers = nn.Sequential(linear(inp_shape, 10, generator), linear(10, 2, generator))

    def forward(self, x: Tensor) -> Tensor:
        """The logits of each encoded row."""
        return self.layers(x)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        theirs = f"{prefix}predict_net."
        for key in [key for key in state_dict if key.startswith(theirs)]:
            state_dict[key.replace(theirs, f"{prefix}layers.", 1)] = state_dict.pop(key)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def train_blackbox(
    dataset_name: str,
    base_data_dir: Folder = "../data/",
    base_model_dir: Folder = "../models/",
    epochs: int | None = None,
    *,
    random_state: int = 0,
) -> BlackBox:
    """Train the classifier on a prepared data set, and save its weights as ``<name>.pth``.

    Parameters
    ----------
    dataset_name : str
        As given to :func:`prepare_datasets`.
    base_data_dir, base_model_dir : str or path, default="../data/" and "../models/"
        Where the data lies, and where to write.
    epochs : int, default=None
        Passes over the rows, in batches of 512. ``None`` takes 2,000 batches.
    random_state : int, default=0
        Seeds the weights and the batches.

    Returns
    -------
    BlackBox
    """
    rows = torch.tensor(
        np.load(prepared_file(dataset_name, base_data_dir, "train-set.npy"))
    ).float()
    generator = torch.Generator().manual_seed(random_state)
    model = BlackBox(rows.shape[1] - 1, generator=generator)
    optimizer = torch.optim.Adam(model.parameters())
    n_steps = _STEPS
    if epochs is not None:
        n_steps = check_number("epochs", epochs, 1, whole=True) * math.ceil(len(rows) / _BATCH)
    for step in range(n_steps):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / n_steps)
        batch = rows[torch.randint(len(rows), (_BATCH,), generator=generator)]
        nn.functional.cross_entropy(model(batch[:, :-1]), batch[:, -1].long()).backward()
        optimizer.step()
        optimizer.zero_grad()
    save_weights(model, Path(base_model_dir, f"{dataset_name}.pth"))
    return model.eval()


def load_blackbox(dataset_name: str, base_model_dir: Folder, width: int) -> BlackBox:
    path = Path(base_model_dir, f"{dataset_name}.pth")
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no classifier at {path}. Run train_blackbox({dataset_name!r}, "
            "base_data_dir, base_model_dir) first."
        )
    model = BlackBox(width, generator=torch.Generator())
    model.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
    return model.eval()


def save_weights(model: nn.Module, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), buffer := io.BytesIO())
    write_atomically(path, buffer.getvalue())
