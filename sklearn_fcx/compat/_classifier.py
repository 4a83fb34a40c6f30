"""The small classifier that the published experiments explain."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from .._storage.files import write_atomically
from ..nn._layers import linear
from ._prepare import Folder, prepared_file

_STEPS, _BATCH = 2000, 512


class BlackBox(nn.Module):
    """Two linear layers, of width 10 and with no activation, that give two logits.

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


def train_blackbox(
    dataset_name: str, base_data_dir: Folder, base_model_dir: Folder, *, random_state: int = 0
) -> BlackBox:
    """Train the classifier on a prepared data set, and save its weights as ``<name>.pth``.

    Parameters
    ----------
    dataset_name : str
        As given to :func:`prepare_datasets`.
    base_data_dir, base_model_dir : str or path
        Where the data lies, and where to write.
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
    for step in range(_STEPS):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / _STEPS)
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
    model.load_state_dict(torch.load(path, weights_only=True))
    return model.eval()


def save_weights(model: nn.Module, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), buffer := io.BytesIO())
    write_atomically(path, buffer.getvalue())
