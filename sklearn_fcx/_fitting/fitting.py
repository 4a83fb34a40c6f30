"""The steps of `fit`. Nothing here touches the estimator, so a failure leaves it as it was."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.density import MAX_ROWS, learn_density
from .._core.features import without_codes
from .._core.loss_settings import TERMS
from .._core.shares import learn_shares
from .._explaining.preparing import Prepared
from .._explaining.request import ExplainSettings, FittedState, make_request, make_rules
from .._expressions.per_row import PerRowReader
from .._messages import listing
from .._models.ask.asking import Model
from .._models.ask.categories import categorical_columns
from .._models.ask.profiling import profile_model
from .._models.fingerprint import fingerprint
from .._models.goals import make_goal
from .._models.read.read import ReadModel, with_reading
from .._models.retrained.models import set_up
from .._models.retrained.retraining import refit, require_enough, require_like, usual_number
from .._problem.facts import RuleFacts, distinct_combinations
from .._problem.rule import Rule
from .._tables.forms import Form, read_training
from .._tables.groups import DeclaredGroup
from .._tables.made_up import made_up_rows
from .._tables.numbers import learn_number
from .._tables.schema import Schema, learn_schema
from .._tables.table import Table
from .._training.calibration import UNCALIBRATED, calibrate
from .._training.causal import as_adjacency_frame, named_graph
from .._training.settings import TrainingSettings
from ..constraints import Codes, Follows, OneHot
from ..preprocessing import FCXPreprocessor
from .invariants.learning import learn_invariants
from .sanity import check_ranges, warn_if_at_odds, warn_if_missing_fails, warn_if_probabilities
from .ties import warn_if_tied

_TRIAL_ROWS = 2000
_SCORED_ROWS = 5000
_PROBE_ROWS = 50


@dataclass(frozen=True, kw_only=True)
class FitResult:
    """The state that explains, and what is only shown to the user or saved."""

    state: FittedState
    preprocessor: FCXPreprocessor
    net: Any  # an FCXNet, or None
    history: pd.DataFrame
    causal_graph: pd.DataFrame
    probe: pd.DataFrame  # a few rows, to recognise the model and the rules after loading
    probe_scores: np.ndarray
    prepared: Prepared

    def sample(self) -> Table:
        """Some training rows, as far as they were kept."""
        return rebuilt_rows(Table(self.state.schema, self.probe), self.state.density.values)


def rebuilt_rows(probe: Table, kept: np.ndarray) -> Table:
    """The probe, and kept training rows as a table again. If none was kept, rows are made up."""
    if len(probe) and not len(kept):
        return made_up_rows(probe.schema, probe.frame, _TRIAL_ROWS)
    kept = kept[: _TRIAL_ROWS if len(probe) else 0]
    kept = np.where((kept < 0) & [f.is_categorical for f in probe.schema.features], np.nan, kept)
    rebuilt = probe.build(kept, np.arange(len(kept)) % max(len(probe), 1))
    return Table(probe.schema, pd.concat([probe.frame, rebuilt], ignore_index=True))


def fit(
    X: Any, y: Any, blackbox: Any, training: TrainingSettings, explaining: ExplainSettings
) -> FitResult:
    rng = training.rng
    frame, form = read_training(X)
    labels = _read_labels(y, len(frame))
    prepared = Prepared()
    explaining = prepared.with_names(explaining, lambda: frame)
    encoded = categorical_columns(blackbox, frame, form)
    table = Table(_learn_schema(frame, encoded, training, explaining), frame)
    trial = table.take(rng.permutation(len(table))[:_TRIAL_ROWS])
    model = profile_model(blackbox, form, trial, labels, explaining.target, rng.spawn(1)[0])
    per_row = PerRowReader(frame, table)
    # Reading a model can take seconds, so the target is checked first.
    make_goal(model, explaining.target, explaining.threshold, explaining.headroom, per_row)
    explaining = prepared.with_models(explaining, form, lambda: trial)
    model, read = with_reading(model, trial)
    state = _learn_table(table, model, read, explaining.rules, rng)

    if explaining.invariants is None:
        state = replace(state, invariants=learn_invariants(table))

    # Retraining takes long, so all else is checked first.
    try:
        rules = make_rules(state, explaining)
        request = make_request(state, replace(explaining, robustness=None), rules, per_row)
    except ValueError as error:
        if named := [name for name in encoded if repr(name) in str(error)]:
            error.add_note(f"The model takes {listing(named)} for a category, and so does fit.")
        raise
    preprocessor = make_preprocessor(table.schema, form, rules.facts.without_action())
    check_ranges(table.schema, preprocessor._encoding)
    warn_if_missing_fails(request.rules, table)
    warn_if_probabilities(model, trial.frame)
    if labels is not None:
        has_threshold = explaining.threshold is not None
        warn_if_at_odds(model, trial.frame, labels[trial.positions], has_threshold)

    if others := _retrained_models(blackbox, model, table, labels, training, explaining):
        are_clones = not isinstance(training.retrained, list)
        retrained = set_up(others, model, read, trial, UNCALIBRATED, are_clones)
        if are_clones:
            require_like(model, retrained.judges, trial.frame)
        state = replace(state, retrained=retrained)
    request = make_request(state, explaining, rules, per_row)
    if state.retrained is not None:
        calibrated = replace(state.retrained, calibration=calibrate(state, request, trial))
        state = replace(state, retrained=calibrated)
    warn_if_tied(state, request, trial)
    state = replace(state, seed=int(rng.integers(2**31)))

    if training.max_epochs == 0:
        net = None
        edges = named_graph(training.causal_graph, table.schema)
    else:
        from .._training.trainer import train_generator  # only training needs torch

        net, proposer, edges = train_generator(training, state, request, table, preprocessor)
        state = replace(state, proposer=proposer)
    probe = trial.frame.head(_PROBE_ROWS).copy()
    return FitResult(
        state=state,
        preprocessor=preprocessor,
        net=net,
        history=_history(net),
        causal_graph=as_adjacency_frame(edges, table.schema),
        probe=probe,
        probe_scores=model.scores(probe),
        prepared=prepared,
    )


def _retrained_models(
    blackbox: Any,
    model: Model,
    table: Table,
    labels: np.ndarray | None,
    training: TrainingSettings,
    explaining: ExplainSettings,
) -> list[Any]:
    given = training.retrained
    if isinstance(given, list):
        return given
    n_models = usual_number(explaining.robustness) if given is None else given
    require_enough(n_models, explaining.robustness)
    if not n_models:
        return []
    return refit(
        blackbox,
        model,
        table,
        labels,
        n_models,
        rng=training.rng.spawn(1)[0],
        n_jobs=explaining.n_jobs,
        verbose=training.verbose,
    )


def _learn_schema(
    frame: pd.DataFrame, encoded: list[Any], training: TrainingSettings, explaining: ExplainSettings
) -> Schema:
    one_hot_rules = [rule for rule in explaining.rules if isinstance(rule, OneHot)]
    groups = [DeclaredGroup(rule.features, rule.allow_none) for rule in one_hot_rules]
    schema = learn_schema(
        frame, training.categorical_features, training.ordinal_features, groups, encoded
    )
    features = list(schema.features)
    for rule in (rule for rule in explaining.rules if isinstance(rule, Codes)):
        j = schema.locate(rule.feature, repr(rule))
        if features[j].is_number:
            c = features[j].columns[0]
            codes = (*features[j].codes, *map(float, rule.values))
            features[j] = learn_number(frame.iloc[:, c], c, rule.feature, codes)
    return replace(schema, features=tuple(features))


def _learn_table(
    table: Table, model: Model, read: ReadModel | str, rules: list[Rule], rng: np.random.Generator
) -> FittedState:
    """All of the state but the generator."""
    quantities = without_codes(table.schema.features, table.origin)
    distinct = np.flatnonzero(~pd.DataFrame(quantities).duplicated())
    kept = rng.permutation(distinct)[:MAX_ROWS]
    facts = RuleFacts(table.schema)
    learned = [rule for rule in rules if isinstance(rule, Follows) and rule._is_learned]
    return FittedState(
        schema=table.schema,
        model=model,
        read=read,
        proposer=None,
        density=learn_density(table.schema.features, quantities[kept]),
        reference_scores=model.scores(table.frame.iloc[kept[:_SCORED_ROWS]]),
        combinations=distinct_combinations(table.schema, table.origin),
        shares=tuple(map(learn_shares, table.schema.features, quantities.T)),
        slopes={(r.effect, *r.causes): r._learn(facts, quantities) for r in learned},
        seed=0,
        fingerprint=fingerprint(model, table.frame.head(_PROBE_ROWS)),
    )


def make_preprocessor(schema: Schema, form: Form, immutable: Sequence[int]) -> FCXPreprocessor:
    categories = [feature.name for feature in schema.features if feature.kind == "category"]
    frozen = [schema.columns[c] for j in immutable for c in schema.features[j].columns]
    return FCXPreprocessor(categories or None, frozen or None)._adopt(schema, form)


def _read_labels(y: Any, n_rows: int) -> np.ndarray | None:
    if y is None:
        return None
    labels = None if hasattr(y, "predict") else np.asarray(y)
    if labels is None or labels.ndim == 0 or len(labels) != n_rows:
        raise ValueError(
            f"y must have a label for each of the {n_rows} rows of X. To pass a model without y, "
            "call fit(X, blackbox=model)."
        )
    return labels.ravel() if labels.size == n_rows else None


def _history(net: Any) -> pd.DataFrame:
    epochs = [] if net is None else list(net.history)
    losses = [[epoch[name] for name in (*TERMS, "train_loss")] for epoch in epochs]
    index = pd.Index([epoch["epoch"] for epoch in epochs], dtype=int, name="epoch")
    return pd.DataFrame(losses, index, [*TERMS, "loss"], dtype=float)
