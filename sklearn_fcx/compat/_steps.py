"""The published loss of one batch, and one epoch of training."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._core.loss_settings import Weights
from .._problem.bound_rules import BoundRules
from .._problem.facts import RuleFacts
from .._problem.ruleset import RuleSet
from .._tables.table import Table
from .._training.batches import Pairs, make_examples
from .._training.causal import signed_links
from .._training.penalty import RulePenalty
from ..datasets._base import fcx_rules
from ..nn import FCX_VAE, TorchBlackBox
from ..nn._loss import Batch, Guidance, PublishedLoss
from ..nn._net import Batches
from ..nn._vae import Draws

Classifier = Callable[[Tensor], Tensor]


def compute_loss(
    model: FCX_VAE,
    model_out: Mapping[str, Any],
    x: Tensor,
    target_label: Tensor,
    normalise_weights: Mapping[Any, Any],
    validity_reg: float,
    margin: float,
    adj_matrix: Any,
    pred_model: Classifier,
    *,
    causal_weight: float = 5.0,
) -> Tensor:
    """Sum the KL, proximity, validity, sparsity and causal terms of one batch.

    Parameters
    ----------
    model : FCX_VAE
        The network.
    model_out : dict
        What ``model(x, target_label)`` returned. Its ``x_pred`` may leave out the immutable
        columns, which come last.
    x : Tensor of shape (n_rows, width)
        The encoded rows.
    target_label : Tensor of shape (n_rows,)
        The class that each draw should reach.
    normalise_weights : dict
        ``(min, max)`` by column position; a number's change is weighted by their difference.
    validity_reg, margin : float
        The weight of the validity hinge, and the lead that it asks for.
    adj_matrix : array of shape (width, width), or None
        Positive where two encoded columns are linked. It too may leave out the immutable ones.
    pred_model : torch.nn.Module or callable
        The classifier, from encoded rows to logits. It is left as it is.
    causal_weight : float, default=5.0
        The weight of the causal term.

    Returns
    -------
    Tensor
        A scalar.
    """
    weights = _weights(validity_reg, margin, causal_weight)
    loss = _criterion(model, x, normalise_weights, weights, adj_matrix, pred_model, lambda *_: 0)
    decoded = torch.stack(model_out["x_pred"])
    if decoded.shape[-1] == model._n_mutable:
        immutable = x[:, model._n_mutable :].expand(len(decoded), -1, -1)
        decoded = torch.cat([decoded, immutable], -1)
    code = torch.stack(model_out["z"])
    draws = Draws(
        mean=model_out["em"],
        variance=model_out["ev"],
        noise=code,
        code=code,
        change=decoded - x,
        decoded=decoded,
    )
    ones = torch.ones_like(x)
    batch = Batch(
        x=x,
        goal=target_label.flatten().long(),
        offset=x.new_zeros(len(x)),
        shortfall=x.new_zeros(len(x)),
        down=-ones,
        up=ones,
        price_down=ones,
        price_up=ones,
        own_lof=x.new_zeros(len(x)),
    )
    return loss(draws, batch)[0]


def _weights(validity: float, margin: float, causal: float) -> Weights:
    """Those of `compute_loss`, which has no feasibility or LOF term."""
    return Weights(
        validity=validity,
        feasibility=0,
        sparsity=1,
        causal=causal,
        lof=0,
        margin=margin,
        n_neighbors=1,
    )


def train_constraint_loss(
    model: FCX_VAE,
    train_dataset: Any,
    optimizer: torch.optim.Optimizer,
    normalise_weights: Mapping[Any, Any],
    validity_reg: float,
    constraint_reg: float,
    margin: float,
    epochs: int = 1000,
    batch_size: int = 1024,
    adj_matrix: Any = None,
    pred_model: Classifier | None = None,
    *,
    feature: Any = "age",
    cause: Any = None,
    causal_weight: float = 5.0,
    lof_weight: float = 10.0,
    n_neighbors: int = 20,
) -> float:
    """Train for one epoch, towards the opposite of each row's predicted class.

    The loss is that of :func:`compute_loss`, plus the rule's hinge and LOF on the latent codes.

    Parameters
    ----------
    model : FCX_VAE
        The network.
    train_dataset : array of shape (n_rows, width + 1)
        Encoded rows, label last.
    optimizer : torch.optim.Optimizer
        Over the network's parameters.
    normalise_weights, validity_reg, margin, adj_matrix, pred_model, causal_weight
        As in :func:`compute_loss`. ``pred_model`` is required.
    constraint_reg : float
        The weight of the rule's hinge.
    epochs : int, default=1000
        Ignored, as in the authors' code: a call is one epoch.
    batch_size : int, default=1024
        The most rows in a step.
    feature : str, default="age"
        The column of ``model.d`` that must not fall.
    cause : str, default=None
        For the binary rule: an ordered column that must not fall either, and whose rise takes
        a rise of ``feature``.
    lof_weight : float, default=10.0
        The weight of the LOF term.
    n_neighbors : int, default=20
        Its neighbours.

    Returns
    -------
    float
        The sum of the batches' losses.
    """
    d = model.d
    device = next(model.parameters()).device
    x = torch.as_tensor(train_dataset)[:, :-1].float()
    kind = "unary" if cause is None else "binary"
    rules = RuleSet(fcx_rules(kind, [], feature, cause), RuleFacts.of(d._schema))
    limits = BoundRules(rules, _as_table(d, x)).cell_limits
    weights = _weights(validity_reg, margin, causal_weight)
    weights = replace(weights, feasibility=constraint_reg, lof=lof_weight, n_neighbors=n_neighbors)
    penalty = RulePenalty(rules, d._encoding)
    loss = _criterion(model, x, normalise_weights, weights, adj_matrix, pred_model, penalty)

    goals = 1 - loss.guidance.logits(x.to(device)).argmax(1).cpu().numpy()
    pairs = Pairs(np.arange(len(x)), goals, lead=np.zeros(len(x)))
    examples = replace(make_examples(d._encoding, limits, None, pairs), x=x)
    model.train()
    total = 0.0
    for batch, _ in Batches(examples.to(device), batch_size, model._generator):
        noise = model._noise(model.mc_samples, len(batch))
        value, _ = loss(model._draw(batch.x, batch.goal, *noise), batch)
        if not value.isfinite():
            raise FloatingPointError(f"The loss became {value.item()}. Lower the learning rate.")
        optimizer.zero_grad()
        value.backward()
        optimizer.step()
        total += value.item()
    return total


def _as_table(d: Any, x: Tensor) -> Table:
    if x.shape[1] != d._encoding.width:
        raise ValueError(
            f"train_dataset has {x.shape[1] + 1} columns. Expected the {d._encoding.width} "
            "encoded ones, and then the label."
        )
    return Table(d._schema, d._decode(x.double().cpu().numpy()))


def _criterion(
    model: FCX_VAE,
    x: Tensor,
    ranges: Mapping[Any, Any],
    weights: Weights,
    adjacency: Any,
    classifier: Classifier | None,
    penalty: Any,
) -> PublishedLoss:
    if classifier is None:
        raise ValueError("pred_model is None. Pass the classifier, such as train_blackbox returns.")
    wrapper = TorchBlackBox(classifier if isinstance(classifier, nn.Module) else nn.Identity())
    frozen = wrapper._frozen() if isinstance(classifier, nn.Module) else classifier
    width = x.shape[1]
    links = np.zeros((width, width)) if adjacency is None else np.asarray(adjacency)
    if links.shape == (model._n_mutable, model._n_mutable):
        links = np.pad(links, (0, width - model._n_mutable))
    if links.shape != (width, width):
        raise ValueError(f"adj_matrix has the shape {links.shape}. Expected {(width, width)}.")
    price = np.ones(width)
    for column, (low, high) in ranges.items():
        price[int(column)] = high - low
    linked = signed_links(links > 0, x.detach().cpu().numpy())

    def logits(rows: Tensor) -> Tensor:
        return wrapper._logits(frozen(rows.flatten(0, -2)).reshape(*rows.shape[:-1], -1))

    loss = PublishedLoss(model._encoding, weights, Guidance(logits, penalty), linked, price)
    return loss.to(next(model.parameters()).device)
