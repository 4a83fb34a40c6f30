"""The last step: ask the model and every rule about the very frame that the user will get."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core.arrays import Candidates, rank_within
from .._core.features import changed_cells
from .._solvers.problem import Answers
from .._tables.table import read_matrix
from .chunk import Chunk

Measures = dict[str, np.ndarray]  # the columns of `details`, with an entry for each answer


@dataclass(frozen=True)
class Verified:
    answers: pd.DataFrame  # indexed by `position` in the whole query, and `rank`
    measures: Measures
    actions: Candidates

    def without(self, sources: np.ndarray) -> Verified:
        return self._take(np.flatnonzero(~np.isin(self.actions.sources, sources)))

    @staticmethod
    def join(parts: list[Verified]) -> Verified:
        # An empty frame may have other dtypes, which would spread to the rest.
        filled = [part for part in parts if len(part.actions)] or parts[:1]
        if len(filled) == 1:
            return filled[0]
        joined = Verified(
            pd.concat([part.answers for part in filled]),
            joined_measures([part.measures for part in filled]),
            Candidates.join([part.actions for part in filled]),
        )
        return joined._take(np.argsort(joined.actions.sources, kind="stable"))

    def _take(self, at: np.ndarray) -> Verified:
        measures = {name: column[at] for name, column in self.measures.items()}
        return Verified(self.answers.iloc[at], measures, self.actions[at])


def joined_measures(parts: list[Measures]) -> Measures:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def verify(chunk: Chunk, found: Answers) -> Verified:
    """Keep the answers that pass, and measure them as they are returned."""
    table = chunk.table
    sources = found.sources
    frame = table.build(chunk.rules.outcomes(found.values, sources)[0], sources)
    outcomes = read_matrix(table.schema, frame)
    verdict = chunk.verify(frame, sources)
    kept = verdict.valid & chunk.rules.check(outcomes, sources)
    kept &= changed_cells(outcomes, table.origin[sources]).any(1)
    # Options are chosen around the best answer, so they fall with it.
    kept &= ~np.isin(sources, sources[~kept & (rank_within(sources) == 0)])

    actions = chunk.rules.actions(outcomes, sources)
    cost, n_changes = chunk.cost.measure(actions, sources)
    objective = cost + chunk.request.settings.change_cost * n_changes
    was_heeded = chunk.request.settings.plausibility is not None
    can_prove = chunk.fitted.model.profile.repeatable
    measures = {
        "cost": cost,
        "n_changes": n_changes,
        "prediction": verdict.prediction,
        "probability": verdict.probability,
        "probability_before": chunk.before.probability[sources],
        "plausible": found.plausible if was_heeded else chunk.plausibility(outcomes, sources),
        "optimal": found.optimal & can_prove,
        "prediction_before": chunk.before.prediction[sources],
        "lower_bound": np.where(can_prove, np.minimum(found.lower_bound, objective), np.nan),
        "survival": np.full(len(sources), np.nan),  # measured later, for the answers that remain
    }
    sources = sources[kept]
    index = answer_index(table.positions[sources], rank_within(sources))
    measures = {name: column[kept] for name, column in measures.items()}
    answers = frame if kept.all() else frame[kept]
    return Verified(answers.set_axis(index), measures, Candidates(sources, actions[kept]))


def answer_index(positions: np.ndarray, ranks: np.ndarray) -> pd.MultiIndex:
    """As `MultiIndex.from_arrays` would make it, which takes as long as solving a row."""
    levels, codes = zip(
        *(np.unique(a, return_inverse=True) for a in (positions, ranks)), strict=True
    )
    return pd.MultiIndex(levels, codes, names=["position", "rank"], verify_integrity=False)


def inferred(column: np.ndarray) -> np.ndarray | pd.api.extensions.ExtensionArray:
    """Labels are held as objects, and are shown in their own dtype."""
    return pd.Series(column).infer_objects().array if column.dtype == object else column
