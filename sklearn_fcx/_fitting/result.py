"""What `fit` leaves, and how that follows a model that is fitted again in place."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._explaining.preparing import Prepared
from .._explaining.request import FittedState
from .._models.ask.profiling import recognise_model
from .._models.fingerprint import fingerprint
from .._models.read.read import ReadModel, with_reading
from .._models.retrained.models import set_up
from .._models.watch import Watch
from .._problem.draft import Draft
from .._tables.made_up import made_up_rows
from .._tables.table import Table
from ..preprocessing import FCXPreprocessor

TRIAL_ROWS = 2000  # on which a model is tried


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
    watch: Watch  # over every model that was read or asked
    draft: Draft | None = None
    features: dict[str, Any] = field(default_factory=dict)  # the parameters that a draft added to

    def sample(self) -> Table:
        """Some training rows, as far as they were kept."""
        return rebuilt_rows(Table(self.state.schema, self.probe), self.state.density.values)


def watch_over(blackbox: Any, state: FittedState, prepared: Prepared) -> Watch:
    retrained = state.retrained.estimators if state.retrained else []
    return Watch([blackbox, *retrained, *(second.given for second in prepared.models)])


def with_models_as_they_are(result: FitResult, blackbox: Any) -> FitResult:
    """Set all the models up again, after one of them was fitted in place."""
    state = result.state
    sample = result.sample()
    model = recognise_model(blackbox, state.model.profile, Table(state.schema, result.probe))
    read: ReadModel | str = "it was fitted again, and may now use a date or an identifier"
    if not state.schema.passive_columns:
        model, read = with_reading(model, sample)
    retrained = state.retrained
    if retrained is not None:
        retrained = set_up(retrained.estimators, model, read, sample)
    reference = sample.frame.iloc[len(result.probe) :].head(len(state.reference_scores))
    state = replace(
        state,
        model=model,
        read=read,
        retrained=retrained,
        reference_scores=model.scores(reference) if len(reference) else state.reference_scores[:0],
        fingerprint=fingerprint(model, result.probe),
    )
    prepared = Prepared(state.schema.columns, result.prepared.chosen)
    for second in result.prepared.models:
        prepared.models.append(second.as_it_is(sample))
    probe_scores = model.scores(result.probe) if len(result.probe) else result.probe_scores
    watch = watch_over(blackbox, state, prepared)
    return replace(result, state=state, prepared=prepared, watch=watch, probe_scores=probe_scores)


def rebuilt_rows(probe: Table, kept: np.ndarray) -> Table:
    """The probe, and kept training rows as a table again. If none was kept, rows are made up."""
    if len(probe) and not len(kept):
        return made_up_rows(probe.schema, probe.frame, TRIAL_ROWS)
    kept = kept[: TRIAL_ROWS if len(probe) else 0]
    kept = np.where((kept < 0) & [f.is_categorical for f in probe.schema.features], np.nan, kept)
    rebuilt = probe.build(kept, np.arange(len(kept)) % max(len(probe), 1))
    return Table(probe.schema, pd.concat([probe.frame, rebuilt], ignore_index=True))
