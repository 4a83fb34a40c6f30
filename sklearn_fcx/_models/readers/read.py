"""Read a model, and check the reading against the model itself."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from ..._core.reading import LEAF, NUMBER, Reading, raw_scores
from ..._messages import brief_error
from ..._tables.table import Table
from ..asking import Model
from .boosters import CatBoostReader, LightGBMReader, XGBoostReader
from .columns import Columns
from .scikit import BoostingReader, ForestReader, HistogramReader, LinearReader
from .source import Link, Reader, Unreadable, Votes, type_name
from .steps import has_cutoff, take_apart
from .translation import translate

READERS: list[Reader] = [
    ForestReader(),
    BoostingReader(),
    HistogramReader(),
    LinearReader(),
    LightGBMReader(),
    XGBoostReader(),
    CatBoostReader(),
]
_TOLERANCE = 2e-5  # in logits; XGBoost adds its leaves in float32
_N_AT_THRESHOLDS = 1000
_MOST_NODES = 5_000_000


@dataclass(frozen=True, kw_only=True)
class ReadModel:
    reading: Reading
    link: Link
    reads_missing: np.ndarray  # by feature
    storage: tuple[np.dtype, ...]  # of the numbers that it was checked on
    has_cutoff: bool  # its predict compares a score with a threshold of its own

    def scores(self, values: np.ndarray) -> np.ndarray:
        """What the model would return for these candidates."""
        return self.link.scores(raw_scores(self.reading, np.ascontiguousarray(values, float)))

    def settles_ties(self, values: np.ndarray) -> np.ndarray:
        """Where a tie is known to go to the first class, as each tree casts a whole vote."""
        if self._split_votes is None:
            return np.zeros(len(values), bool)
        return ~raw_scores(self._split_votes, np.ascontiguousarray(values, float)).any(1)

    @cached_property
    def _split_votes(self) -> Reading | None:
        """For a forest, a reading that counts the trees whose leaf is not pure."""
        if self.has_cutoff or not isinstance(self.link, Votes):
            return None
        is_split = ~self.link.is_whole(self.reading.leaves)
        return self.reading._replace(leaves=is_split.astype(float))

    def covers(self, table: Table) -> np.ndarray:
        """The rows that hold nothing the reading has not seen, such as a new level."""
        is_unseen = (table.origin < 0) & ~self.reading.is_number
        n_seen = [sum(f.seen) if f.kind == "category" else np.inf for f in table.schema.features]
        is_unseen |= table.origin >= n_seen
        is_unread = np.isnan(table.origin) & ~self.reads_missing
        # Another width of float may fall on the other side of a threshold.
        pairs = zip(self.storage, table.storage, strict=True)
        same_floats = all(_float_size(a) == _float_size(b) for a, b in pairs)
        return ~(is_unseen | is_unread).any(1) & same_floats

    @cached_property
    def cuts(self) -> list[np.ndarray]:
        """Each number's distinct thresholds, rising."""
        nodes = self.reading.nodes
        nodes = nodes[(nodes["feature"] != LEAF) & (nodes["levels"] == NUMBER)]
        nodes = nodes[np.isfinite(nodes["threshold"])]
        n_features = len(self.reading.is_number)
        return [np.unique(nodes["threshold"][nodes["feature"] == j]) for j in range(n_features)]


def _float_size(storage: np.dtype) -> int:
    return storage.itemsize if storage.kind == "f" else 8


def read_model(model: Model, sample: Table) -> ReadModel | str:
    """The reading or, if there can be none, the reason. `sample` holds training rows."""
    try:
        # The probes hold values that no real row has, and the steps may warn of those.
        with warnings.catch_warnings(action="ignore"):
            read = _read(model, sample)
            _check(read, model, sample)
    except Unreadable as reason:
        return str(reason)
    except Exception as error:
        # Readers rely on private parts of other libraries, which any release may change.
        return f"reading it raised {brief_error(error)}"
    return read


def _read(model: Model, sample: Table) -> ReadModel:
    steps, final = take_apart(model.estimator)
    reader = next((r for r in READERS if type_name(final) in r.types), None)
    if reader is None:
        raise Unreadable(f"there is no reader for the exact type {type(final).__name__}")
    source = reader.read(final)
    if sum(len(tree.column) for tree in source.trees) > _MOST_NODES:
        raise Unreadable(f"it has more than {_MOST_NODES:,} nodes")

    def transform(frame: pd.DataFrame) -> np.ndarray:
        X: Any = model.as_input(frame)
        for step in steps:
            X = step.transform(X)
        return reader.inputs(final, X)

    columns = Columns(transform, sample)
    return ReadModel(
        reading=translate(source, columns, sample.schema.features, reader.precision),
        link=source.link,
        reads_missing=np.array([response.missing is not None for response in columns.responses]),
        storage=sample.storage,
        has_cutoff=has_cutoff(model.estimator),
    )


def _check(read: ReadModel, model: Model, sample: Table) -> None:
    sample = sample.take(np.flatnonzero(read.covers(sample)))
    at_thresholds = Table(sample.schema, sample.build(*_near_thresholds(read, sample)))
    for table, which in ((sample, "training rows"), (at_thresholds, "rows at its thresholds")):
        if not agrees(model, read.scores(table.origin), model.scores(table.frame)).all():
            raise Unreadable(f"the reading disagrees with it on {which}")
    if model.has_own_predict and model.profile.ask_predict and len(model.profile.classes) > 2:
        raise Unreadable("its predict does not take the class with the best score")


def agrees(model: Model, read: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Row by row, whether two sets of scores are the same but for rounding."""
    unit = model.profile.unit
    return np.isclose(read, real, _TOLERANCE, _TOLERANCE * unit).all(1)


def _near_thresholds(read: ReadModel, sample: Table) -> tuple[np.ndarray, np.ndarray]:
    """Rows with cells moved to other levels, and to the grid points beside a threshold."""
    rng = np.random.default_rng(0)
    sources = rng.integers(len(sample), size=_N_AT_THRESHOLDS)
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
