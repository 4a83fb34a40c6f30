"""Train the published network on a prepared data set."""

from __future__ import annotations

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .._messages import check_number
from .._training.causal import column_graph, feature_graph
from ..nn import FCX_VAE
from ._classifier import load_blackbox, save_weights
from ._prepare import Folder, load_preprocessor, prepared_file
from ._recipes import recipe_for
from ._steps import train_constraint_loss


def train_unary_fcx_vae(
    dataset_name: str,
    base_data_dir: Folder,
    base_model_dir: Folder,
    batch_size: int = 2048,
    epochs: int | None = None,
    validity: float | None = None,
    feasibility: float | None = None,
    margin: float | None = None,
    *,
    random_state: int = 0,
) -> None:
    """Train on the rows with label 0 under the unary rule, printing each epoch's loss and time.

    The weights are saved as ``<name>-unary-fcx-vae.pth``, and load with ``weights_only=True``.
    The latent size is 10 for adult and law, and 30 for the other two.

    Parameters
    ----------
    dataset_name : str
        As given to :func:`prepare_datasets`.
    base_data_dir : str or path
        Holds the prepared files.
    base_model_dir : str or path
        Holds the classifier from :func:`train_blackbox`, and receives the checkpoint.
    batch_size : int, default=2048
        The most rows in a step.
    epochs : int, default=None
        ``None`` takes the published setting for the data set, here and below.
    validity, feasibility : float, default=None
        The weights of these terms.
    margin : float, default=None
        The lead that the validity hinge asks for.
    random_state : int, default=0
        Seeds the weights, the batches and the draws.
    """
    given = {"epochs": epochs, "validity": validity, "feasibility": feasibility, "margin": margin}
    _train("unary", dataset_name, (base_data_dir, base_model_dir), batch_size, given, random_state)


def train_binary_fcx_vae(
    dataset_name: str,
    base_data_dir: Folder,
    base_model_dir: Folder,
    batch_size: int = 2048,
    epochs: int | None = None,
    validity: float | None = None,
    feasibility: float | None = None,
    margin: float | None = None,
    *,
    random_state: int = 0,
) -> None:
    """Like :func:`train_unary_fcx_vae`, under the binary rule.

    The weights are saved as ``<name>-binary-fcx-vae.pth``.
    """
    given = {"epochs": epochs, "validity": validity, "feasibility": feasibility, "margin": margin}
    _train("binary", dataset_name, (base_data_dir, base_model_dir), batch_size, given, random_state)


def _train(
    rule: str,
    name: str,
    folders: tuple[Folder, Folder],
    batch_size: int,
    given: dict[str, Any],
    seed: int,
) -> None:
    data_dir, model_dir = folders
    recipe = recipe_for(name)
    given = {
        key: check_number(key, v, 0, whole=key == "epochs")
        for key, v in given.items()
        if v is not None
    }
    settings = replace(getattr(recipe, rule), **given)
    d = load_preprocessor(name, data_dir)
    rows = np.load(prepared_file(name, data_dir, "train-set.npy"))
    encoding = d._encoding
    options = {
        "normalise_weights": json.loads(
            prepared_file(name, data_dir, "normalise_weights.json").read_bytes()
        ),
        "validity_reg": settings.validity,
        "constraint_reg": settings.feasibility,
        "margin": settings.margin,
        "batch_size": check_number("batch_size", batch_size, 2, whole=True),
        "pred_model": load_blackbox(name, model_dir, encoding.width),
        "adj_matrix": column_graph(
            feature_graph("auto", d._schema, encoding, rows[:, :-1]), encoding
        ),
        "feature": recipe.effect,
        "cause": recipe.cause if rule == "binary" else None,
        "causal_weight": settings.causal_weight,
        "lof_weight": settings.lof_weight,
        "n_neighbors": settings.n_neighbors,
    }
    model = FCX_VAE(
        encoding.width, recipe.latent_dim, d, generator=torch.Generator().manual_seed(seed)
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=0.01)
    for epoch in range(1, settings.epochs + 1):
        start = time.perf_counter()
        loss = train_constraint_loss(model, rows[rows[:, -1] == 0], optimizer, **options)
        print(f"epoch {epoch}: loss {loss:.3f}, {time.perf_counter() - start:.2f} s")
    save_weights(model, Path(model_dir, f"{name}-{rule}-fcx-vae.pth"))
