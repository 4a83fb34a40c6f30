"""The one record that comes out of verifying."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from .._core.arrays import Candidates, first_within, rank_within


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The verified answers for some rows, by source and then rank, and how each row fared."""

    status: np.ndarray  # by row, like the next three
    aims: np.ndarray
    closest: np.ndarray  # the outcome that came nearest to the goal, where there is no answer
    model_rows: np.ndarray
    answers: pd.DataFrame  # in the dtypes of the search
    values: np.ndarray  # the same, as a candidate matrix
    cells: Candidates  # each answer before anything follows
    plans: np.ndarray  # the same in the solvers' space, which has a column for each `Action`
    measures: dict[str, np.ndarray]  # the columns of `details`
    cell_costs: np.ndarray  # of the same shape as `plans`
    annotations: pd.DataFrame | None = None

    @cached_property
    def index(self) -> pd.MultiIndex:
        return answer_index(self.cells.sources, rank_within(self.cells.sources))

    @property
    def planned(self) -> Candidates:
        return Candidates(self.cells.sources, self.plans)

    @property
    def n_options(self) -> np.ndarray:
        return np.bincount(self.cells.sources, minlength=len(self.status))

    @cached_property
    def details(self) -> pd.DataFrame:
        """The `measures` as a frame. It is made on demand, as `transform` does not need it."""
        columns = {name: inferred(column) for name, column in self.measures.items()}
        return pd.DataFrame(columns, self.index)

    def take(self, at: np.ndarray) -> Outcome:
        """A copy that keeps only the answers `at`. What is stored by row stays as it is."""
        return replace(
            self,
            answers=self.answers.iloc[at],
            values=self.values[at],
            cells=self.cells[at],
            plans=self.plans[at],
            measures={name: column[at] for name, column in self.measures.items()},
            cell_costs=self.cell_costs[at],
        )

    def unproved(self, where: np.ndarray | bool = True) -> Outcome:
        """A copy in which some answers, or all, claim no proof and no bound."""
        claims = {
            "optimal": self.measures["optimal"] & ~np.asarray(where),
            "lower_bound": np.where(where, np.nan, self.measures["lower_bound"]),
        }
        return replace(self, measures=self.measures | claims)

    def without(self, is_withdrawn: np.ndarray) -> Outcome:
        """A copy without some answers. A row left with none keeps its best as a near miss."""
        sources = self.cells.sources
        kept = self.take(np.flatnonzero(~is_withdrawn))
        is_lost = first_within(sources) & (kept.n_options == 0)[sources]
        status = self.status.copy()
        status[sources[is_lost]] = "not_found"
        closest = self.closest.copy()
        closest[sources[is_lost]] = self.values[is_lost]
        return replace(kept, status=status, closest=closest)

    def updated(self, later: Outcome, tried: np.ndarray) -> Outcome:
        """Merge in a `later` attempt on the rows `tried`.

        Where that found answers, they replace all the row's earlier ones. Other rows keep theirs.
        """
        kept = self.take(np.flatnonzero(later.status[self.cells.sources] != "found"))
        both = _with_answers_of([kept, later])
        both = both.take(np.argsort(both.cells.sources, kind="stable"))
        is_news = np.zeros(len(self.status), bool)
        is_news[tried] = self.status[tried] != "found"
        return replace(
            both,
            status=np.where(is_news, later.status, self.status),
            closest=np.where(is_news[:, None], later.closest, self.closest),
            model_rows=later.model_rows,
        )


def joined(parts: list[Outcome]) -> Outcome:
    """One outcome for the rows of all `parts`, in their order."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0] + [len(part.status) for part in parts])
    shifted = [
        replace(part, cells=Candidates(part.cells.sources + start, part.cells.values))
        for part, start in zip(parts, starts, strict=False)
    ]
    annotations = [part.annotations for part in parts if part.annotations is not None]
    return replace(
        _with_answers_of(shifted),
        status=np.concatenate([part.status for part in parts]),
        aims=np.concatenate([part.aims for part in parts]),
        closest=np.concatenate([part.closest for part in parts]),
        model_rows=np.concatenate([part.model_rows for part in parts]),
        annotations=pd.concat(annotations) if annotations else None,
    )


def _with_answers_of(parts: list[Outcome]) -> Outcome:
    # An empty frame may have other dtypes, which would spread to the rest.
    filled = [part for part in parts if len(part.cells)] or parts[:1]
    names = filled[0].measures
    return replace(
        filled[0],
        answers=pd.concat([part.answers for part in filled], ignore_index=True),
        values=np.concatenate([part.values for part in filled]),
        cells=Candidates.join([part.cells for part in filled]),
        plans=np.concatenate([part.plans for part in filled]),
        measures={name: np.concatenate([part.measures[name] for part in filled]) for name in names},
        cell_costs=np.concatenate([part.cell_costs for part in filled]),
    )


def answer_index(positions: np.ndarray, ranks: np.ndarray) -> pd.MultiIndex:
    """The index (position, rank). `MultiIndex.from_arrays` takes as long as solving a row."""
    levels, codes = zip(
        *(np.unique(a, return_inverse=True) for a in (positions, ranks)), strict=True
    )
    return pd.MultiIndex(levels, codes, names=["position", "rank"], verify_integrity=False)


def inferred(column: np.ndarray) -> np.ndarray | pd.api.extensions.ExtensionArray:
    """Give a column of labels, which is held as objects, the dtype of its values."""
    return pd.Series(column).infer_objects().array if column.dtype == object else column


def as_far_as_known(table: pd.DataFrame, has_rows: bool) -> pd.DataFrame:
    """Without training rows, `plausible` is missing, unless an invariant is broken."""
    if has_rows:
        return table
    return table.assign(plausible=table["plausible"].astype("boolean").mask(table["plausible"]))
