"""The torch parts: FCX's network, its LOF loss, and a wrapper for torch models."""

from ._lof import LOFLoss
from ._torch_blackbox import TorchBlackBox
from ._vae import FCX_VAE

__all__ = ["FCX_VAE", "LOFLoss", "TorchBlackBox"]
