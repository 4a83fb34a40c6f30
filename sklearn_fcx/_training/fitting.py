"""The steps of `fit`. Nothing here touches the estimator, so a failure leaves it as it was."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from .._core.density import MAX_ROWS, learn_density
from .._explaining.engine import Knowledge, Request
from .._explaining.proposals import Generator
from .._models.asking import Model
from .._models.goals import make_goal
from .._models.profiling import profile_model
from .._parameters import (
    BUDGET,
    check_flag,
    check_number,
    check_plausibility,
    feature_weights,
    is_auto,
    seeded,
    training_settings,
)
from .._tables.forms import Form, read_training
from .._tables.groups import DeclaredGroup
from .._tables.schema import Schema, learn_schema
from .._tables.table import Table
from ..constraints import OneHot
from ..constraints._bound_rules import BoundRules
from ..constraints._ruleset import RuleSet, as_rule_list, distinct_combinations
from ..nn import FCX_VAE
from ..nn._loss import TERMS
from ..nn._net import FCXNet
from ..preprocessing import FCXPreprocessor
from .causal import as_adjacency_frame, feature_graph
from .sanity import check_ranges, warn_if_at_odds, warn_if_probabilities
from .trainer import Settings, Trainer, sample_rows

_TRIAL_ROWS = 2000
_SCORED_ROWS = 5000
_PROBE_ROWS = 50


@dataclass(frozen=True)
class Fitted:
    knowledge: Knowledge
    net: FCXNet
    history: pd.DataFrame
    causal_graph: pd.DataFrame
    probe: pd.DataFrame  # with the model's scores, to recognise it after loading
    probe_scores: np.ndarray


# Users of torch often switch gradients off to run their model.
@torch.inference_mode(False)
@torch.enable_grad()
def fit(params: dict[str, Any], X: Any, y: Any, model: Any) -> Fitted:
    settings, rng = training_settings(params), seeded(params["random_state"])
    n_proposals = check_number("n_proposals", params["n_proposals"], 1, whole=True)
    frame, form = read_training(X)
    labels = _read_labels(y, len(frame))
    one_hot_rules = [r for r in as_rule_list(params["constraints"]) if isinstance(r, OneHot)]
    groups = [DeclaredGroup(rule.features, rule.allow_none) for rule in one_hot_rules]
    schema = learn_schema(frame, params["categorical_features"], params["ordinal_features"], groups)
    table = Table(schema, frame)
    trial = rng.permutation(len(table))[:_TRIAL_ROWS]
    sample = table.frame.iloc[trial].reset_index(drop=True)
    blackbox = profile_model(
        model, form, table.take(trial), labels, params["target"], rng.spawn(1)[0]
    )
    combinations = distinct_combinations(schema, table.origin)
    request = make_request(params, schema, blackbox, combinations)
    warn_if_probabilities(blackbox, sample)
    if labels is not None:
        warn_if_at_odds(blackbox, sample, labels[trial], params["threshold"] is not None)
    check_ranges(schema, request.rules.encoding.immutable)

    encoding = request.rules.encoding
    kept = rng.permutation(np.flatnonzero(~pd.DataFrame(table.origin).duplicated()))[:MAX_ROWS]
    bound = BoundRules(request.rules, table.take(sample_rows(len(table), encoding, rng)))
    bound.refuse_positions()
    edges = feature_graph(
        params["causal_graph"], schema, encoding, encoding.encode(bound.origin, fill=True)
    )
    trainer = Trainer(settings, blackbox, request.goal, bound, request.weights, rng)
    preprocessor = make_preprocessor(schema, form, encoding.immutable)
    module = make_module(settings, preprocessor, blackbox, trainer.generator)
    net = trainer.train(module, edges, table.origin[kept])
    noise = [part.double().numpy() for part in module._noise(n_proposals, 1)]
    module._use_global_generator()

    knowledge = Knowledge(
        schema,
        blackbox,
        Generator.of(module, *noise),
        learn_density(schema.features, table.origin[kept]),
        blackbox.scores(table.frame.iloc[kept[:_SCORED_ROWS]]),
        combinations,
        int(rng.integers(2**31)),
    )
    probe = sample.head(_PROBE_ROWS).copy()
    return Fitted(
        knowledge,
        net,
        _history(net),
        as_adjacency_frame(edges, schema),
        probe,
        blackbox.scores(probe),
    )


def make_request(
    params: dict[str, Any],
    schema: Schema,
    blackbox: Model,
    combinations: np.ndarray,
    n_options: int = 1,
) -> Request:
    headroom = check_number("headroom", params["headroom"], 0)
    fill_missing = check_flag("fill_missing", params["fill_missing"])
    rules, budget = as_rule_list(params["constraints"]), params["max_evaluations"]
    return Request(
        make_goal(blackbox.profile, params["target"], params["threshold"], headroom),
        RuleSet(rules, schema, combinations, params["feature_ranges"], fill_missing),
        feature_weights(params["feature_weights"], schema),
        check_number("change_cost", params["change_cost"], 0),
        check_plausibility(params["plausibility"]),
        check_number("n_counterfactuals", n_options, 1, whole=True),
        check_flag("refine", params["refine"]),
        BUDGET if is_auto(budget) else check_number("max_evaluations", budget, 10, whole=True),
        BUDGET if is_auto(budget) else 0,
    )


def make_preprocessor(schema: Schema, form: Form, immutable: tuple[int, ...]) -> FCXPreprocessor:
    features = schema.features
    preprocessor = FCXPreprocessor(
        [f.name for f in features if f.kind == "category"] or None,
        [schema.columns[c] for j in immutable for c in features[j].columns] or None,
    )
    return preprocessor._adopt(schema, form)


def make_module(
    settings: Settings, preprocessor: FCXPreprocessor, blackbox: Model, generator: Any
) -> FCX_VAE:
    if not preprocessor._encoding.width:
        raise ValueError("X has only dates, identifiers or empty columns, so nothing can change.")
    return FCX_VAE(
        preprocessor._encoding.width,
        settings.latent_dim,
        preprocessor,
        0,
        architecture=settings.architecture,
        n_goals=len(blackbox.profile.classes) or 2,
        mc_samples=settings.mc_samples,
        generator=generator,
    )


def _read_labels(y: Any, n_rows: int) -> np.ndarray | None:
    if y is None:
        return None
    labels = np.asarray(y)
    if labels.ndim == 0 or len(labels) != n_rows:
        raise ValueError(
            f"y must have a label for each of the {n_rows} rows of X. To pass a model without y, "
            "call fit(X, blackbox=model)."
        )
    return labels.ravel() if labels.size == n_rows else None


def _history(net: FCXNet) -> pd.DataFrame:
    columns = {name: net.history[:, name] for name in TERMS} | {
        "loss": net.history[:, "train_loss"]
    }
    return pd.DataFrame(columns, index=pd.Index(net.history[:, "epoch"], name="epoch"))
