"""Read a model, and check the reading against the model itself."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from ..._core.arrays import best_within
from ..._core.margins import TIE
from ..._core.reading import LEAF, Cuts, Reading, raw_scores
from ..._messages import brief_error
from ..._tables.table import Table
from ..ask.asking import Model
from ..ask.cutoffs import declared_cutoff, has_cutoff, leads_of
from . import boosters, catboost, ebm, scikit, scorecards
from .additive import with_weights
from .calibration import Calibrated
from .columns import UNUSED, Columns
from .source import IDENTITY, Link, Source, Unreadable, type_name
from .steps import take_apart
from .translation import translate
from .zeros import with_zero_as_missing

# A reader takes only the exact types that it lists, as "library.Class", and no subclass.
READERS: dict[tuple[str, ...], Callable[[Any], Source]] = {
    scikit.FOREST_TYPES: scikit.read_forest,
    scikit.BOOSTING_TYPES: scikit.read_boosting,
    scikit.HISTOGRAM_TYPES: scikit.read_histogram,
    scikit.LINEAR_TYPES: scikit.read_linear,
    boosters.LIGHTGBM_TYPES: boosters.read_lightgbm,
    boosters.XGBOOST_TYPES: boosters.read_xgboost,
    catboost.CATBOOST_TYPES: catboost.read_catboost,
    ebm.EBM_TYPES: ebm.read_ebm,
    scorecards.POINTS_TYPES: scorecards.read_points,
}
_TOLERANCE = 2e-5  # in logits; XGBoost adds its leaves in float32
_SPARE_ADDITIONS = 8  # for the steps before the sum, and the link after it
_N_CHECKED = 2000
_N_AT_CUTOFF = 20  # on each side
_MOST_NODES = 5_000_000


@dataclass(frozen=True, kw_only=True)
class ReadModel:
    reading: Reading
    link: Link
    domain: np.ndarray  # (n_features, 2): the range of each number in which the reading holds
    reads_missing: np.ndarray  # by feature
    spellings: list[frozenset[type]]  # by feature: the missing objects that it was checked on
    rounding: float  # the relative error of one of the model's own additions
    table_error: float  # how far the tabulated terms may be from the model's, in all
    storage: tuple[np.dtype, ...]  # of the numbers that it was checked on
    has_cutoff: bool  # its predict compares a score with a threshold of its own

    def scores(self, values: np.ndarray) -> np.ndarray:
        """What the model would return for these candidates."""
        return self.link.scores(raw_scores(self.reading, np.ascontiguousarray(values, float)))

    def holds_between(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """For each row of `low` and `high`, whether the reading holds for all values between."""
        is_outside = (low < self.domain[:, 0]) | (high > self.domain[:, 1])
        return np.logical_not(is_outside.any(1))

    def error(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """By row: how far the model's raw scores may be from the reading's, in these bounds."""
        largest_cells = np.maximum(
            -np.maximum(low, self.domain[:, 0]), np.minimum(high, self.domain[:, 1])
        )
        # A cell that stays missing has no bounds, or empty ones, and adds only a constant.
        largest_cells = np.nan_to_num(largest_cells).clip(min=0)
        return self._error_of(self._largest_constant + largest_cells @ self._slopes)

    def _error_of(self, largest_sum: Any) -> Any:
        n_additions = len(self.reading.roots) or 2 * len(self.domain)
        return self.table_error + self.rounding * (n_additions + _SPARE_ADDITIONS) * largest_sum

    @cached_property
    def _slopes(self) -> np.ndarray:
        """By feature, the steepest slope beyond its last knot. Only a straight term has one."""
        reading = self.reading
        last = reading.term_start[1:] - 1
        rises = np.abs(reading.terms[last] - reading.terms[last - 1]).max(1)
        return rises / (reading.knots[last] - reading.knots[last - 1]) * reading.is_number

    def agrees(self, values: np.ndarray, real: np.ndarray, unit: float) -> np.ndarray:
        """For each candidate, whether the model's `real` scores are the reading's, or nearly."""
        raw = raw_scores(self.reading, np.ascontiguousarray(values, float))
        agrees = np.isclose(self.link.scores(raw), real, _TOLERANCE, _TOLERANCE * unit).all(1)
        if raw.shape[1] == 1 and not agrees.all():
            # A steep link can make much of a small error.
            error = self._error_of(self._largest_constant)
            low, high = (self.link.scores(raw + shift)[:, -1] for shift in (-error, error))
            agrees |= (low - _TOLERANCE <= real[:, -1]) & (real[:, -1] <= high + _TOLERANCE)
        return agrees

    def jumps(self, j: int) -> np.ndarray:
        """The values of a number right after which the scores can jump."""
        cuts = self.cuts[j]
        if len(self.reading.roots):
            return cuts
        return cuts[:-1][np.nextafter(cuts[:-1], np.inf) == cuts[1:]]

    @cached_property
    def _largest_constant(self) -> float:
        """The most that the bias, the leaves and the levels can add up to, whatever their signs."""
        reading = self.reading
        is_leaf = reading.nodes["feature"] == LEAF
        sizes = np.zeros(len(reading.nodes))
        sizes[is_leaf] = np.abs(reading.leaves).max(1)[reading.nodes["left"][is_leaf]]
        of_trees = np.maximum.reduceat(sizes, reading.roots).sum() if len(sizes) else 0.0
        of_terms = np.maximum.reduceat(np.abs(reading.terms).max(1), reading.term_start[:-1]).sum()
        return float(np.abs(reading.bias).max() + of_trees + of_terms)

    def settles_ties(self, values: np.ndarray) -> np.ndarray:
        """Where a tie is known to go to the first class, as each tree casts a whole vote."""
        if self._split_votes is None:
            return np.zeros(len(values), bool)
        return ~raw_scores(self._split_votes, np.ascontiguousarray(values, float)).any(1)

    @property
    def counts_votes(self) -> bool:
        """Whether the model is a forest that predicts the class with the most votes."""
        return self.link.n_votes > 0 and not self.has_cutoff

    @cached_property
    def _split_votes(self) -> Reading | None:
        """For a forest, a reading that counts the trees whose leaf is not pure."""
        if not self.counts_votes:
            return None
        is_split = ~np.isin(self.reading.leaves, (0, 1 / self.link.n_votes))
        return self.reading._replace(leaves=is_split.astype(float))

    def covers(self, table: Table) -> np.ndarray:
        """The rows that hold nothing the reading has not seen, such as a new level."""
        is_unseen = (table.origin < 0) & ~self.reading.is_number
        is_missing = np.isnan(table.origin)
        for j, feature in enumerate(table.schema.features):
            if feature.kind == "category" and not all(feature.seen):
                is_unseen[:, j] = ~feature.is_seen(table.origin[:, j]) & ~is_missing[:, j]
        is_unread = is_missing & ~self.reads_missing
        for j in np.flatnonzero(is_missing.any(0)).tolist():
            at, cells = table.missing_objects(j)
            is_unread[at, j] |= np.array([type(c) not in self.spellings[j] for c in cells], bool)
        # Another width of float may fall on the other side of a threshold.
        pairs = zip(self.storage, table.storage, strict=True)
        same_floats = all(_float_size(a) == _float_size(b) for a, b in pairs)
        is_inside = self.holds_between(table.origin, table.origin)
        return ~(is_unseen | is_unread).any(1) & is_inside & same_floats

    @cached_property
    def cuts(self) -> Cuts:
        return Cuts(self.reading)

    @cached_property
    def leaf_slack(self) -> np.ndarray:
        """By leaf, how far it may tip a tie. Halves and quarters of a vote add up exactly."""
        parts = self.reading.leaves * self.link.n_votes * 1024
        return 100 * TIE * (np.abs(parts - np.rint(parts)) > 1e-9).any(1)


def _float_size(storage: np.dtype) -> int:
    return storage.itemsize if storage.kind == "f" else 8


def read_model(model: Model, sample: Table, n_checked: int = _N_CHECKED) -> ReadModel | str:
    """The reading or, if there can be none, the reason. `sample` holds training rows.

    The reading is checked on up to `n_checked` of them, and on half as many rows at its thresholds.
    """
    try:
        # The probes hold values that no real row has, and the steps may warn of those.
        with warnings.catch_warnings(action="ignore"):
            read = _read(model, sample)
            _check(read, model, sample, n_checked)
    except Unreadable as reason:
        return str(reason)
    except Exception as error:
        # Readers rely on private parts of other libraries, which any release may change.
        return f"reading it raised {brief_error(error)}"
    return read


def _read(model: Model, sample: Table) -> ReadModel:
    parts = take_apart(model.estimator)
    final = parts.final
    reader = next((each for types, each in READERS.items() if type_name(final) in types), None)
    if reader is None:
        raise Unreadable(f"there is no reader for the exact type {type(final).__name__}")
    source = reader(final)
    if sum(len(tree.column) for tree in source.trees) > _MOST_NODES:
        raise Unreadable(f"it has more than {_MOST_NODES:,} nodes")

    def run_steps(frame: pd.DataFrame) -> Any:
        X: Any = model.as_input(frame)
        for step in parts.steps:
            X = step(X)
        return X

    def inputs_of(frame: pd.DataFrame) -> np.ndarray:
        return source.inputs(run_steps(frame))

    features = sample.schema.features
    columns = Columns(inputs_of, sample, np.unique(parts.special_values), parts.edges)
    if source.takes_omitted_for_missing and sparse.issparse(run_steps(sample.frame.head())):
        is_number = np.array([j != UNUSED and features[j].is_number for j in columns.owner])
        source = with_zero_as_missing(source, is_number)
    columns.require_explained(source.used_columns(), sample)

    reading = translate(source, columns, features, source.precision)
    domain, table_error = columns.domain, 0.0
    if source.weights is not None:
        unit = model.profile.unit if source.link is IDENTITY else 1.0
        reading, domain, table_error = with_weights(
            reading, source.weights, columns, features, unit
        )
    is_calibrated = parts.calibrated is not None
    return ReadModel(
        reading=reading,
        link=Calibrated(source.link, parts.calibrated, final).link
        if is_calibrated
        else source.link,
        domain=domain,
        reads_missing=np.array([response.missing is not None for response in columns.responses]),
        spellings=columns.known_spellings(),
        rounding=_rounding(source, sample),
        table_error=table_error,
        storage=sample.storage,
        has_cutoff=has_cutoff(model.estimator),
    )


def _rounding(source: Source, sample: Table) -> float:
    """A linear model computes in the floats that it is given, and trees in their own."""
    is_narrow = not source.trees and any(_float_size(held) < 8 for held in sample.storage)
    return float(np.finfo(np.float32 if is_narrow else source.sum_precision).eps)


def _check(read: ReadModel, model: Model, sample: Table, n_rows: int) -> None:
    sample = sample.take(np.flatnonzero(read.covers(sample))[:n_rows])
    at_thresholds = Table(sample.schema, sample.build(*_near_thresholds(read, sample, n_rows // 2)))
    for table, which in ((sample, "training rows"), (at_thresholds, "rows at its thresholds")):
        if not read.agrees(table.origin, model.scores(table.frame), model.profile.unit).all():
            raise Unreadable(f"the reading disagrees with it on {which}")
    if model.has_own_predict and len(model.profile.classes) == 2:
        _check_cutoff(read, model, at_thresholds)
    elif model.has_own_predict and model.profile.ask_predict:
        raise Unreadable("its predict does not take the class with the best score")


def _check_cutoff(read: ReadModel, model: Model, table: Table) -> None:
    """The cut-off must be the model's own, and `predict` must flip there on the nearest rows."""
    cutoff = model.profile.cutoff
    if declared_cutoff(model) != cutoff:
        raise Unreadable("its predict does not cut where the model says that it does")
    leads = leads_of(model, read.scores(table.origin)) - cutoff
    clear = np.flatnonzero(np.abs(leads) > 10 * _TOLERANCE)
    nearest = clear[best_within(np.sign(leads[clear]), np.abs(leads[clear]), _N_AT_CUTOFF)]
    if len(nearest) and (model.labels(table.frame.iloc[nearest]) != (leads[nearest] > 0)).any():
        raise Unreadable("the reading disagrees with its predict near the cut-off")


def _near_thresholds(read: ReadModel, sample: Table, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows with cells moved to other levels, and to the grid points beside a threshold."""
    rng = np.random.default_rng(0)
    sources = rng.integers(len(sample), size=n_rows)
    values = sample.origin[sources]
    for j, feature in enumerate(sample.schema.features):
        at = np.flatnonzero(rng.random(len(values)) < 0.3)
        if feature.is_categorical and any(feature.seen):
            values[at, j] = rng.choice(np.flatnonzero(feature.seen), len(at))
        elif feature.is_number:
            anywhere = np.linspace(feature.minimum, feature.maximum, 50)
            cuts = rng.choice(read.cuts[j] if len(read.cuts[j]) else anywhere, len(at))
            shift = 10.0**feature.decimals
            beside = (np.floor(cuts * shift) + rng.integers(2, size=len(at))) / shift
            values[at, j] = beside.clip(feature.minimum, feature.maximum)
    return values, sources


def with_reading(model: Model, sample: Table) -> tuple[Model, ReadModel | str]:
    """The model, and its reading or the reason why there is none."""
    read = read_model(model, sample)
    is_known_pipeline = isinstance(read, ReadModel) and type(model.estimator) is Pipeline
    return replace(model, runs_steps_once=is_known_pipeline), read
