"""How each input of the final estimator depends on one raw feature.

The steps before it are never parsed. They are known to work column by column, so it is enough to
run them on a table of each feature's levels, and on a spread of each number's values. A threshold
is then carried back to raw units by bisection.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._core.arrays import last_passing
from ..._core.features import Feature
from ..._tables.table import Table
from .source import Unreadable

_MOST_PROBES = 200  # training values of a number; the points between them are tried too
_OWNER_PROBES = 5
_FAR = 1e6  # in spans: thresholds are looked for this far outside the training range
_LARGEST = 1e37  # fits in float32
UNUSED = -1
_SPELLINGS = (np.nan, None, pd.NA)
_NAME_THE_CODES = "Name any column of codes in categorical_features"


@dataclass(frozen=True)
class Response:
    """What one feature does to the inputs that depend on it."""

    cells: np.ndarray  # the level codes or rising numbers tried
    columns: np.ndarray
    inputs: np.ndarray  # (n_cells, n_columns)
    missing: np.ndarray | None  # the inputs for a missing cell; None if the steps refuse one


class Columns:
    """`transform` runs the steps on a frame. `sample` holds training rows."""

    def __init__(self, transform: Callable[[pd.DataFrame], np.ndarray], sample: Table) -> None:
        self._transform = transform
        self._features = sample.schema.features
        # Thresholds lie between whole numbers, so the probes must be able to.
        whole = [
            f.name
            for f, held in zip(self._features, sample.storage, strict=True)
            if held.kind != "f"
        ]
        most_complete = np.isnan(sample.origin).sum(1).argmin()
        frame = sample.frame.iloc[[most_complete]].astype(dict.fromkeys(whole, float))
        self._base = Table(sample.schema, frame)
        self.base_inputs = transform(self._base.frame)[0]
        self._spellings = [_usual_spelling(sample, j) for j in range(len(self._features))]
        self.responses = self._respond(sample)
        self.owner = np.full(len(self.base_inputs), UNUSED)
        self.place = np.zeros(len(self.base_inputs), int)  # among its owner's columns
        for j, response in enumerate(self.responses):
            if (self.owner[response.columns] != UNUSED).any():
                raise Unreadable(f"its steps mix {self._features[j].name!r} with another column")
            self.owner[response.columns] = j
            self.place[response.columns] = np.arange(len(response.columns))

    def _inputs(self, values: np.ndarray) -> np.ndarray:
        return self._transform(self._base.build(values, np.zeros(len(values), int)))

    def _respond(self, sample: Table) -> list[Response]:
        cells = [_probes(feature, sample.origin[:, j]) for j, feature in enumerate(self._features)]
        owners = self._owners(cells)
        # Now that each input has one owner, a single table can try all features at once.
        n_lines = max(map(len, cells))
        base = self._base.origin[0]
        table = np.column_stack(
            [np.resize(c if len(c) else base[j], n_lines) for j, c in enumerate(cells)]
        )
        inputs = self._inputs(table)
        missing = self._missing_inputs(self._spellings)

        moves = _differ(inputs, self.base_inputs).any(0)
        if (moves & ~owners.any(0)).any():
            raise Unreadable(f"a number reaches the model as categories. {_NAME_THE_CODES}")
        responses = []
        for tried, depends, gap in zip(cells, owners, missing, strict=True):
            if gap is not None:
                depends |= _differ(gap, self.base_inputs)
            columns = np.flatnonzero(depends)
            when_missing = None if gap is None else gap[columns]
            responses.append(Response(tried, columns, inputs[: len(tried), columns], when_missing))
        return responses

    def _owners(self, cells: list[np.ndarray]) -> np.ndarray:
        """(n_features, n_inputs): which inputs move when only that feature does."""
        # A few values do for a number. Should they miss an input, the final check will tell.
        tried = [
            c[np.linspace(0, len(c) - 1, _OWNER_PROBES).astype(int)] if f.is_number else c
            for f, c in zip(self._features, cells, strict=True)
        ]
        features = np.repeat(np.arange(len(tried)), list(map(len, tried)))
        values = np.repeat(self._base.origin, len(features), axis=0)
        values[np.arange(len(features)), features] = np.concatenate(tried)
        owners = np.zeros((len(tried), len(self.base_inputs)), bool)
        lines, columns = np.nonzero(_differ(self._inputs(values), self.base_inputs))
        owners[features[lines], columns] = True
        return owners

    def known_spellings(self) -> list[frozenset[type]]:
        """For each feature, the types of missing cell that `Response.missing` is true of.

        A column of objects can hold NaN, None or NA, and a step may tell them apart.
        """
        known = [{type(spelling)} for spelling in self._spellings]
        has_objects = (self._base.frame.dtypes == np.dtype(object)).any()
        for spelling in _SPELLINGS if has_objects else ():
            tried = self._missing_inputs([spelling] * len(known))
            for types, response, inputs in zip(known, self.responses, tried, strict=True):
                if inputs is None or response.missing is None:
                    continue
                expected = self.base_inputs.copy()
                expected[response.columns] = response.missing
                if not _differ(inputs, expected).any():
                    types.add(type(spelling))
        return list(map(frozenset, known))

    def require_explained(self, used: np.ndarray, sample: Table) -> None:
        """Refuse a model that uses an input which varies, but with no feature that can be read."""
        unowned = used[self.owner[used] == UNUSED]
        if _differ(self._transform(sample.frame)[:, unowned], self.base_inputs[unowned]).any():
            raise Unreadable("it uses a date or an identifier")

    def _missing_inputs(self, spellings: list[Any]) -> list[np.ndarray | None]:
        """The inputs with each feature missing, where the steps take that."""
        able = [j for j, f in enumerate(self._features) if f.kind in ("number", "category")]
        results: list[np.ndarray | None] = [None] * len(self._features)
        pending = [able] if able else []
        while pending:
            part = pending.pop()
            try:
                inputs = self._transform(self._with_missing(part, spellings))
            except (ValueError, TypeError):
                # Halve the table until the features that are refused stand alone.
                pending += [part[: len(part) // 2], part[len(part) // 2 :]] * (len(part) > 1)
                continue
            for j, line in zip(part, inputs, strict=True):
                results[j] = line
        return results

    def _with_missing(self, features: list[int], spellings: list[Any]) -> pd.DataFrame:
        """The base row once for each of `features`, with that feature missing."""
        frame = self._base.frame.iloc[np.zeros(len(features), int)].reset_index(drop=True)
        columns = [self._features[j].columns[0] for j in features]
        gaps = np.zeros(frame.shape, bool)
        gaps[np.arange(len(features)), columns] = True
        frame = frame.mask(gaps)
        for line, (j, c) in enumerate(zip(features, columns, strict=True)):
            if frame.dtypes.iloc[c] == np.dtype(object):
                frame.iat[line, c] = spellings[j]
        return frame

    def rises(self, column: int) -> bool:
        """Whether an input rises with its number. It must do one or the other."""
        steps = np.diff(self.responses[self.owner[column]].inputs[:, self.place[column]])
        if not ((steps >= 0).all() or (steps <= 0).all()):
            raise Unreadable(
                f"the number {self._features[self.owner[column]].name!r} reaches the model as "
                f"categories. {_NAME_THE_CODES}"
            )
        return bool((steps >= 0).all())

    def raw_cuts(self, columns: np.ndarray, thresholds: np.ndarray, precision: type) -> np.ndarray:
        """For each test of an input, the largest raw number on the side of the lowest ones."""
        owners = self.owner[columns]
        rising = np.array([self.rises(column) for column in np.unique(columns)], bool)
        rises = rising[np.unique(columns, return_inverse=True)[1]]
        far = np.array([_FAR * f.span + max(-f.minimum, f.maximum) for f in self._features])
        far = np.minimum(far, _LARGEST)[owners]
        is_direct = np.array([self._is_passed_on(c) for c in range(len(self.owner))])[columns]

        def on_low_side(cells: np.ndarray) -> np.ndarray:
            inputs = self._stored(cells, owners)
            if not is_direct.all():
                inputs[~is_direct] = self._each(cells[~is_direct], columns[~is_direct])
            with np.errstate(over="ignore"):
                return (inputs.astype(precision) <= thresholds) == rises

        cuts = np.where(on_low_side(-far), last_passing(on_low_side, -far, far), -np.inf)
        return np.where(on_low_side(far), np.inf, cuts)

    def _is_passed_on(self, column: int) -> bool:
        j = self.owner[column]
        if j == UNUSED or not self._features[j].is_number:
            return False
        response = self.responses[j]
        stored = self._stored(response.cells, np.full(len(response.cells), j))
        return np.array_equal(response.inputs[:, self.place[column]], stored)

    def _stored(self, cells: np.ndarray, features: np.ndarray) -> np.ndarray:
        is_single = np.array([held == np.float32 for held in self._base.storage])[features]
        return np.where(is_single, cells.astype(np.float32), cells)

    def _each(self, cells: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Each column's input for its own cell. Cells of different features share a line."""
        owners = self.owner[columns]
        lines = pd.Series(owners).groupby(owners).cumcount().to_numpy()
        values = np.repeat(self._base.origin, lines.max() + 1, axis=0)
        values[lines, owners] = cells
        return self._inputs(values)[lines, columns]


def _probes(feature: Feature, cells: np.ndarray) -> np.ndarray:
    if not feature.is_number:
        return np.arange(
            sum(feature.seen) if feature.kind == "category" else len(feature.levels), dtype=float
        )
    known = np.unique(cells[~np.isnan(cells)])
    spread = known[np.linspace(0, len(known) - 1, _MOST_PROBES).astype(int)] if len(known) else []
    points = np.unique([*spread, feature.minimum, feature.maximum, feature.minimum + feature.span])
    zero = [0.0] * (feature.minimum <= 0 <= feature.maximum)
    return np.unique([*points, *(points[1:] + points[:-1]) / 2, *zero])


def _usual_spelling(sample: Table, j: int) -> Any:
    """How the training rows write a missing cell of feature `j`."""
    cells = sample.missing_objects(j)[1]
    return cells[0] if len(cells) else np.nan


def _differ(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a != b) & ~(np.isnan(a) & np.isnan(b))
