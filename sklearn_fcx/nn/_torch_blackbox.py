"""A torch module as a model to explain."""

from __future__ import annotations

import copy
import inspect
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class TorchBlackBox:
    """Tell the explainer how to feed and read a torch module.

    A module that reads the columns of ``X`` and returns logits needs no wrapper. The module is
    never modified, and is always evaluated as in ``eval`` mode.

    Parameters
    ----------
    module : torch.nn.Module
        Returns a value for each class, or a single one for the second of two classes.
    preprocessor : transformer, default=None
        Fitted; turns rows into the module's input. Behind an
        :class:`~sklearn_fcx.FCXPreprocessor`, or any other that only scales and one-hot
        encodes, the generator trains on the module's own gradients.
    output : {"logit", "probability"}, default="logit"
        What the module returns.

    Examples
    --------
    >>> import torch
    >>> from sklearn_fcx.nn import TorchBlackBox
    >>> TorchBlackBox(torch.nn.Identity()).predict_proba([[0.0]])
    array([[0.5, 0.5]])
    """

    def __init__(self, module: nn.Module, preprocessor: Any = None, output: str = "logit") -> None:
        if not isinstance(module, nn.Module):
            raise TypeError(f"module is a {type(module).__name__}. Pass a torch.nn.Module.")
        if output not in ("logit", "probability"):
            raise ValueError(f"output is {output!r}. Give 'logit' or 'probability'.")
        _refuse_several_inputs(module)
        self.module = module
        self.preprocessor = preprocessor
        self.output = output

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the probability of each class.

        Parameters
        ----------
        X : DataFrame or array
            Rows as the preprocessor, or else the module, takes them.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        outputs = torch.from_numpy(self._outputs(X))
        if self.output == "logit":
            return self._logits(outputs).softmax(1).numpy()
        return (torch.cat([1 - outputs, outputs], 1) if outputs.shape[1] == 1 else outputs).numpy()

    def _inputs(self, X: Any) -> np.ndarray:
        rows = X if self.preprocessor is None else self.preprocessor.transform(X)
        return np.array(rows.toarray() if hasattr(rows, "toarray") else rows, float)

    def _outputs(self, X: Any) -> np.ndarray:
        module = self.module
        if any(getattr(part, "training", False) for part in module.modules()):
            module = self._frozen()  # toggling the user's own would not be thread-safe
        inputs = torch.from_numpy(self._inputs(X))
        with torch.no_grad():
            outputs = module(inputs.to(next(module.parameters(), torch.zeros(0))))
        return outputs.reshape(len(inputs), -1).cpu().double().numpy()

    def _frozen(self) -> nn.Module:
        module = copy.deepcopy(self.module).eval()
        for parameter in module.parameters():  # TorchScript has no `requires_grad_`
            parameter.detach_()
        return module

    def _logits(self, outputs: Tensor) -> Tensor:
        if self.output == "probability":
            if outputs.shape[-1] > 1:
                return outputs.clamp(min=1e-7).log()
            outputs = outputs.logit(1e-7)
        return torch.cat([-outputs / 2, outputs / 2], -1) if outputs.shape[-1] == 1 else outputs


def _refuse_several_inputs(module: nn.Module) -> None:
    if not inspect.ismethod(module.forward):  # TorchScript's has no signature
        return
    parameters = inspect.signature(module.forward).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    needed = [p.name for p in named if p.default is p.empty]
    if len(needed) > 1:
        raise TypeError(
            f"The module takes the inputs {needed}, and only one tensor can be passed. Pass a "
            "function that splits the rows, calls the module and returns probabilities: "
            "lambda rows: module(first(rows), second(rows)).softmax(1)."
        )
