"""How each input of the final estimator depends on one raw feature.

The steps before it are never parsed. They are known to work column by column, so it is enough to
run them on a table of each feature's levels, and on a spread of each number's values. A threshold
is then carried back to raw units by bisection.

A step can be flat or straight over the training rows and not beyond them, as a clipping scaler or
a binning is. So each number is also tried further out, and is read only as far as those tries show
nothing new. That stretch is its *domain*. Outside it, the model is asked.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._core.arrays import last_passing
from ..._core.features import Feature
from ..._tables.table import Table
from .source import Unreadable

_MOST_PROBES = 200  # training values of a number; the points between them are tried too
_OWNER_PROBES = 5
_OUTWARDS = np.array([1e-3, 0.03, 0.3, 1, 30, 1e3, 1e6])  # in spans beyond the training range
_LARGEST = 1e37  # fits in float32
UNUSED = -1
_SPELLINGS = (np.nan, None, pd.NA)
NAME_THE_CODES = "Name any column of codes in categorical_features"


@dataclass(frozen=True)
class Response:
    """What one feature does to the inputs that depend on it."""

    cells: np.ndarray  # the level codes or rising numbers tried
    columns: np.ndarray
    inputs: np.ndarray  # (n_cells, n_columns)
    missing: np.ndarray | None  # the inputs for a missing cell; None if the steps refuse one

    def with_cells(self, cells: np.ndarray, inputs: np.ndarray) -> Response:
        """The response with the inputs for some more numbers."""
        every, first = np.unique(np.r_[self.cells, cells], return_index=True)
        return replace(self, cells=every, inputs=np.vstack([self.inputs, inputs])[first])


class Columns:
    """`transform` runs the steps on a frame. `sample` holds training rows.

    `special_values` are numbers that a step says it treats apart, and `edges` are where it says
    that its bins end. Probing alone could miss those.
    """

    def __init__(
        self,
        transform: Callable[[pd.DataFrame], np.ndarray],
        sample: Table,
        special_values: np.ndarray,
        edges: dict[Any, np.ndarray],
    ) -> None:
        self.special_values = special_values
        self._edges = edges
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
        self.domain = self._find_domain()

    def name_of(self, j: int) -> Any:
        return self._features[j].name

    def inputs_at(self, cells: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        """For some values of each of some features, the inputs that depend on that feature."""
        inputs = self._all_inputs_at(cells)
        return {j: inputs[: len(own), self.responses[j].columns] for j, own in cells.items()}

    def _all_inputs_at(self, cells: dict[int, np.ndarray]) -> np.ndarray:
        """Each input has one owner, so the features can share the lines of one table."""
        if not cells:
            return self.base_inputs[None]
        values = np.repeat(self._base.origin, max(map(len, cells.values())), axis=0)
        for j, own in cells.items():
            values[: len(own), j] = own
        return self._inputs(values)

    def _find_domain(self) -> np.ndarray:
        """(n_features, 2): how far beyond its training range each number can be read.

        A step may refuse a far value, give no number for it, turn round on the way there, or wake
        an input that the training rows left constant. The tries that pass join the responses.
        """
        numbers = [j for j, feature in enumerate(self._features) if feature.is_number]
        domain = np.tile([-np.inf, np.inf], (len(self._features), 1))
        domain[numbers] = np.reshape([self._ends(j) for j in numbers], (-1, 2))
        for side in range(2):
            outwards = {j: self._outwards(j, side) for j in numbers}
            for j, inputs in self._where_possible(self._known_inputs_at, outwards).items():
                further = self.responses[j].with_cells(outwards[j], inputs)
                was_monotone = _is_monotone(self.responses[j].inputs)
                if np.isfinite(inputs).all() and _is_monotone(further.inputs)[was_monotone].all():
                    domain[j, side] = outwards[j][-1]
                    self.responses[j] = further
        return domain

    def _ends(self, j: int) -> tuple[float, float]:
        return self._features[j].minimum, self._features[j].maximum

    def _outwards(self, j: int, side: int) -> np.ndarray:
        """Values of a number below its training range (`side` 0) or above it, the furthest last."""
        feature = self._features[j]
        sign = 2 * side - 1
        end = self._ends(j)[side]
        cells = np.clip(end + sign * feature.span * _OUTWARDS, -_LARGEST, _LARGEST)
        edges = self._edges.get(feature.name, np.zeros(0))
        declared = np.r_[0, edges, (edges[1:] + edges[:-1]) / 2]
        distances = sign * np.r_[cells, declared[sign * declared > sign * end]]
        # A special value that no training row holds ends the domain, just before it.
        untried = sign * np.setdiff1d(self.special_values, self.responses[j].cells)
        special = untried[untried > sign * end].min(initial=np.inf)
        if special < np.inf:
            distances = distances.clip(max=special - _OUTWARDS[0] * (special - sign * end))
        return sign * np.unique(distances)

    def _known_inputs_at(self, cells: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        """As `inputs_at`, but it raises if an input moves that belongs to no feature."""
        inputs = self._all_inputs_at(cells)
        unowned = self.owner == UNUSED
        if _differ(inputs[:, unowned], self.base_inputs[unowned]).any():
            raise ValueError("an input moves only beyond the training range")
        return {j: inputs[: len(own), self.responses[j].columns] for j, own in cells.items()}

    def _where_possible(
        self, run: Callable[[dict[int, Any]], dict[int, Any]], asked: dict[int, Any]
    ) -> dict[int, Any]:
        """`run(asked)`, less the features for which the steps raise."""
        try:
            return run(asked) if asked else {}
        except (ValueError, TypeError):
            if len(asked) == 1:
                return {}
        # Halve the features until those that are refused stand alone.
        items = list(asked.items())
        first, second = dict(items[: len(items) // 2]), dict(items[len(items) // 2 :])
        return self._where_possible(run, first) | self._where_possible(run, second)

    def _inputs(self, values: np.ndarray) -> np.ndarray:
        return self._transform(self._base.build(values, np.zeros(len(values), int)))

    def _respond(self, sample: Table) -> list[Response]:
        cells = [
            _probes(feature, cells, np.r_[self.special_values, self._edges.get(feature.name, ())])
            for feature, cells in zip(self._features, sample.origin.T, strict=True)
        ]
        # Each input has one owner, so a single table can try all features at once.
        n_lines = max(map(len, cells))
        base = self._base.origin[0]
        table = np.column_stack(
            [np.resize(c if len(c) else base[j], n_lines) for j, c in enumerate(cells)]
        )
        inputs = self._inputs(table)
        missing = self._missing_inputs(self._spellings)

        moves = _differ(inputs, self.base_inputs).any(0)
        owners = self._owners(cells, _OWNER_PROBES)
        if (moves & ~owners.any(0)).any():  # such as the column of one narrow bin
            owners = self._owners(cells, n_lines)
        responses = []
        for tried, depends, gap in zip(cells, owners, missing, strict=True):
            if gap is not None:
                depends |= _differ(gap, self.base_inputs)
            columns = np.flatnonzero(depends)
            when_missing = None if gap is None else gap[columns]
            responses.append(Response(tried, columns, inputs[: len(tried), columns], when_missing))
        return responses

    def _owners(self, cells: list[np.ndarray], most: int) -> np.ndarray:
        """(n_features, n_inputs): which inputs move when only that feature does."""
        tried = [
            c[np.linspace(0, len(c) - 1, min(most, len(c))).astype(int)] if f.is_number else c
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
        """Refuse a model that uses an input which may vary, but with no feature that can be read.

        A saved explainer has only made-up identifiers, which an encoder takes all for the same. So
        in a table with identifiers, an input that seems constant cannot be trusted to be so.
        """
        unowned = used[self.owner[used] == UNUSED]
        may_hide = len(unowned) > 0 and len(sample.schema.passive_columns) > 0
        inputs = self._transform(sample.frame)[:, unowned]
        if may_hide or _differ(inputs, self.base_inputs[unowned]).any():
            raise Unreadable("it uses a date or an identifier")

    def _missing_inputs(self, spellings: list[Any]) -> list[np.ndarray | None]:
        """The inputs with each feature missing, where the steps take that."""

        def run(asked: dict[int, Any]) -> dict[int, np.ndarray]:
            inputs = self._transform(self._with_missing(list(asked), spellings))
            return dict(zip(asked, inputs, strict=True))

        able = [j for j, f in enumerate(self._features) if f.kind in ("number", "category")]
        results = self._where_possible(run, dict.fromkeys(able))
        return [results.get(j) for j in range(len(self._features))]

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
        """Whether an input rises with its number. Before trees, it must rise or fall throughout."""
        inputs = self.responses[self.owner[column]].inputs[:, [self.place[column]]]
        if not _is_monotone(inputs).all():
            raise Unreadable(
                f"its steps make {self.name_of(self.owner[column])!r} both rise and fall "
                f"before the trees, as categories, bins or splines do. {NAME_THE_CODES}"
            )
        return bool((np.diff(inputs, axis=0) >= 0).all())

    def raw_cuts(self, columns: np.ndarray, thresholds: np.ndarray, precision: type) -> np.ndarray:
        """For each test of an input, the largest raw number on the side of the lowest ones."""
        owners = self.owner[columns]
        rising = np.array([self.rises(column) for column in np.unique(columns)], bool)
        rises = rising[np.unique(columns, return_inverse=True)[1]]
        low, high = self.domain[owners].T
        is_direct = np.array([self._is_passed_on(c) for c in range(len(self.owner))])[columns]

        def on_low_side(cells: np.ndarray) -> np.ndarray:
            inputs = self._stored(cells, owners)
            if not is_direct.all():
                inputs[~is_direct] = self._each(cells[~is_direct], columns[~is_direct])
            with np.errstate(over="ignore"):
                return (inputs.astype(precision) <= thresholds) == rises

        cuts = np.where(on_low_side(low), last_passing(on_low_side, low, high), -np.inf)
        return np.where(on_low_side(high), np.inf, cuts)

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


def _probes(feature: Feature, cells: np.ndarray, declared: np.ndarray) -> np.ndarray:
    if not feature.is_number:
        return np.arange(len(feature.levels) * any(feature.seen), dtype=float)
    known = np.unique(cells[~np.isnan(cells)])
    spread = known[np.linspace(0, len(known) - 1, _MOST_PROBES).astype(int)] if len(known) else []
    top = feature.minimum + feature.span
    even = np.linspace(feature.minimum, top, _MOST_PROBES // 2)
    declared = declared[(declared >= feature.minimum) & (declared <= top)]
    points = np.unique([*spread, *even, *declared, feature.maximum])
    zero = [0.0] * (feature.minimum <= 0 <= feature.maximum)
    return np.unique([*points, *(points[1:] + points[:-1]) / 2, *zero])


def _usual_spelling(sample: Table, j: int) -> Any:
    """How the training rows write a missing cell of feature `j`."""
    cells = sample.missing_objects(j)[1]
    return cells[0] if len(cells) else np.nan


def _differ(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a != b) & ~(np.isnan(a) & np.isnan(b))


def _is_monotone(inputs: np.ndarray) -> np.ndarray:
    """By column, whether it never falls or never rises."""
    steps = np.diff(inputs, axis=0)
    return np.asarray((steps >= 0).all(0) | (steps <= 0).all(0))
