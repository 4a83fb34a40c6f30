"""The generator in a `save` file. Only a file that has one needs this module, and so torch."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from .._core.menu import Menu
from ..nn import FCX_VAE
from ..nn._net import LoadedNet
from ..nn._proposer import Proposer
from ..preprocessing import FCXPreprocessor

_SETTINGS = ("data_size", "encoded_size", "architecture", "n_goals", "mc_samples")
_NO_MENU = Menu(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


def stored_network(module: FCX_VAE, proposer: Proposer) -> tuple[dict[str, Any], dict[str, Any]]:
    """The network's settings, and its arrays."""
    arrays = {
        "noise": proposer.noise,
        "gumbel": proposer.gumbel,
        **{f"menu.{name}": array for name, array in vars(module._menu or _NO_MENU).items()},
        **{f"network.{name}": tensor.numpy() for name, tensor in module.state_dict().items()},
    }
    return {name: getattr(module, name) for name in _SETTINGS}, arrays


def loaded_network(
    settings: dict[str, Any], arrays: dict[str, np.ndarray], preprocessor: FCXPreprocessor
) -> tuple[LoadedNet, Proposer]:
    menu = Menu(arrays["menu.feature"], arrays["menu.kind"], arrays["menu.value"])
    module = FCX_VAE(
        d=preprocessor,
        immutables=0,
        generator=torch.Generator(),
        _menu=menu if len(menu.kind) else None,
        **settings,
    )
    weights = {name: torch.tensor(arrays[f"network.{name}"]) for name in module.state_dict()}
    module.load_state_dict(weights)
    module._use_global_generator()
    proposer = Proposer.of(module.eval(), arrays["noise"], arrays["gumbel"])
    return LoadedNet(module, torch.nn.Identity()).initialize(), proposer
