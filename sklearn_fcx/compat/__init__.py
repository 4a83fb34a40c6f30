"""The function-style API of FCX's authors, over the same preprocessor, network and loss."""

from ._classifier import BlackBox, train_blackbox
from ._prepare import load_preprocessor, prepare_datasets
from ._steps import compute_loss, train_constraint_loss
from ._trainers import train_binary_fcx_vae, train_unary_fcx_vae

__all__ = [
    "BlackBox",
    "compute_loss",
    "load_preprocessor",
    "prepare_datasets",
    "train_binary_fcx_vae",
    "train_blackbox",
    "train_constraint_loss",
    "train_unary_fcx_vae",
]
