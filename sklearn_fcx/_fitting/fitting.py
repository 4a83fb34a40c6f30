"""The steps of `fit`. Nothing here touches the estimator, so a failure leaves it as it was."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.common import common_values
from .._core.density import MAX_ROWS, learn_density
from .._core.features import without_codes
from .._core.loss_settings import TERMS
from .._core.shares import learn_shares
from .._explaining.compiling import compiling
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
from .._problem.draft import Draft
from .._problem.facts import distinct_combinations
from .._tables.forms import Form, read_training
from .._tables.groups import DeclaredGroup
from .._tables.numbers import learn_number
from .._tables.schema import Schema, learn_schema
from .._tables.table import Table
from .._training.causal import as_adjacency_frame, named_graph
from .._training.settings import TrainingSettings
from ..constraints import Codes, OneHot, Passes
from ..preprocessing import FCXPreprocessor
from .draft.using import beside, for_schema, make_draft, with_features_of
from .equations import learn_equations
from .invariants.learning import learn_invariants
from .result import TRIAL_ROWS, FitResult, watch_over
from .sanity import check_ranges, warn_if_at_odds, warn_if_missing_fails, warn_if_probabilities
from .ties import warn_if_tied

_SCORED_ROWS = 5000
_PROBE_ROWS = 50
_DRAFTED = ("ordinal_features", "categorical_features")  # the parameters that a draft adds to


def fit(
    X: Any, y: Any, blackbox: Any, training: TrainingSettings, explaining: ExplainSettings
) -> FitResult:
    rng = training.rng
    frame, form = read_training(X)
    labels = _read_labels(y, len(frame))
    prepared = Prepared(tuple(frame.columns))
    explaining = prepared.with_names(explaining, lambda: frame)
    encoded = _columns_of_codes(blackbox, frame, form, explaining)
    draft = None
    if training.draft is not None:
        draft, training, explaining = _with_draft(
            frame, form, labels, blackbox, encoded, training, explaining
        )
    table = Table(_learn_schema(frame, encoded, training, explaining), frame)
    trial = table.take(rng.permutation(len(table))[:TRIAL_ROWS])
    model = profile_model(blackbox, form, trial, labels, explaining.target, rng.spawn(1)[0])
    per_row = PerRowReader(frame, table)
    # Reading a model can take seconds, so the target is checked first.
    make_goal(model, explaining.target, explaining.threshold, explaining.headroom, per_row)
    explaining = prepared.with_models(explaining, form, lambda: trial)
    model, read = with_reading(model, trial)
    state, kept = _learn_table(
        table, model, read, named_graph(training.causal_graph, table.schema), rng
    )

    if explaining.invariants is None:
        state = replace(state, invariants=learn_invariants(table))

    # Retraining takes long, so all else is checked first.
    with _noting_codes(encoded):
        state = replace(state, equations=learn_equations(state, explaining, table, trial))
        rules = make_rules(state, explaining)
        request = make_request(state, replace(explaining, robustness=None), rules, per_row)
    unmoved = np.flatnonzero(~rules.facts.each("can_be_moved")).tolist()
    preprocessor = make_preprocessor(table.schema, form, unmoved)
    check_ranges(table.schema, preprocessor._encoding)
    warn_if_missing_fails(request.rules, table)
    warn_if_probabilities(model, trial.frame)
    if labels is not None:
        has_threshold = explaining.threshold is not None
        warn_if_at_odds(model, trial.frame, labels[trial.positions], has_threshold)

    as_given = None if labels is None else np.asarray(y)
    if others := _retrained_models(blackbox, model, table, as_given, training, explaining):
        are_clones = not isinstance(training.retrained, list)
        retrained = set_up(others, model, read, trial, are_clones)
        if are_clones:
            require_like(model, retrained.models, trial.frame)
        state = replace(state, retrained=retrained)
    request = make_request(state, explaining, rules, per_row)
    with compiling(state, explaining, trial.frame):
        state = replace(state, density=learn_density(table.schema.features, kept))
        if training.max_epochs != 0:
            from .._training.trainer import train_generator  # only training needs torch
    warn_if_tied(state, request, trial)
    # A solver that reads the model needs the draws only for the few rows that it cannot settle.
    is_auto = training.max_epochs is None and training.n_examples is None
    is_brief = is_auto and request.refine and request.solver != "search"
    state = replace(state, seed=int(rng.integers(2**31)), is_trained_briefly=is_brief)

    if training.max_epochs == 0:
        net = None
        edges = state.edges
    else:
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
        watch=watch_over(blackbox, state, prepared),
        draft=draft,
        features={name: getattr(training, name) for name in _DRAFTED if draft is not None},
    )


def _with_draft(
    frame: pd.DataFrame,
    form: Form,
    labels: np.ndarray | None,
    blackbox: Any,
    encoded: list[Any],
    training: TrainingSettings,
    explaining: ExplainSettings,
) -> tuple[Draft, TrainingSettings, ExplainSettings]:
    """The draft as it is used, and the settings with its features and its rules added."""
    draft = training.draft
    if not isinstance(draft, Draft):
        draft = make_draft(frame, form, labels, blackbox, explaining)
    training = with_features_of(draft, training, frame.columns)
    schema = _learn_schema(frame, encoded, training, explaining)
    draft = for_schema(draft, schema)
    return draft, training, replace(explaining, rules=beside(explaining.rules, draft, schema))


@contextmanager
def _noting_codes(encoded: list[Any]) -> Iterator[None]:
    """If an error names a column of codes, add why that column is no number."""
    try:
        yield
    except ValueError as error:
        if named := [name for name in encoded if repr(name) in str(error)]:
            error.add_note(
                f"The model takes {listing(named)} for a category, and so does fit. If it "
                "is a quantity, give it feature_ranges."
            )
        raise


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


def _columns_of_codes(
    blackbox: Any, frame: pd.DataFrame, form: Form, explaining: ExplainSettings
) -> list[Any]:
    """Those that any model of the decision takes for categories, unless the user says otherwise."""
    names = categorical_columns(blackbox, frame, form, explaining.target)
    for part in (part for whole in explaining.rules for part in whole._parts()):
        if isinstance(rule := part._bare, Passes):
            names += categorical_columns(rule.model, frame, form, rule.target)
    ranges = explaining.feature_ranges
    quantities = [rule.feature for rule in explaining.rules if isinstance(rule, Codes)]
    quantities += list(ranges) if isinstance(ranges, Mapping) else []
    return [name for name in names if name not in quantities]


def _learn_schema(
    frame: pd.DataFrame, encoded: list[Any], training: TrainingSettings, explaining: ExplainSettings
) -> Schema:
    one_hot_rules = [rule for rule in explaining.rules if isinstance(rule, OneHot)]
    groups = [DeclaredGroup(rule.features, rule.allow_none) for rule in one_hot_rules]
    apart = [names for rule in explaining.rules for names in rule._columns_apart()]
    schema = learn_schema(
        frame, training.categorical_features, training.ordinal_features, groups, encoded, apart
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
    table: Table, model: Model, read: ReadModel | str, edges: np.ndarray, rng: np.random.Generator
) -> tuple[FittedState, np.ndarray]:
    """All of the state but the generator and the density; and the rows to keep for the density.

    The density needs compiled code, so one row stands in until the compiling has started.
    """
    quantities = without_codes(table.schema.features, table.origin)
    distinct = np.flatnonzero(~pd.DataFrame(quantities).duplicated())
    kept = rng.permutation(distinct)[:MAX_ROWS]
    state = FittedState(
        schema=table.schema,
        model=model,
        read=read,
        proposer=None,
        density=learn_density(table.schema.features, quantities[kept[:1]]),
        reference_scores=model.scores(table.frame.iloc[kept[:_SCORED_ROWS]]),
        combinations=distinct_combinations(table.schema, table.origin),
        shares=tuple(map(learn_shares, table.schema.features, quantities.T)),
        common=tuple(map(common_values, quantities.T)),
        equations={},
        edges=edges,
        seed=0,
        fingerprint=fingerprint(model, table.frame.head(_PROBE_ROWS)),
    )
    return state, quantities[kept]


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
