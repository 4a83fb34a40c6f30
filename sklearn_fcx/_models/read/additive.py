"""Restate a linear model, with the steps before it, as a sum of one term for each feature.

No step's formula is written again. A number's term is tabulated by running the user's own steps:
wherever the term strays from the straight line between two knots, two more are put between them.
That ends once a smooth stretch is straight to within a tolerance, and a jump lies between two
adjacent floats. So bins, logarithms and splines are all read alike.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._core.features import Feature
from ..._core.reading import Reading, knots_of, with_terms
from .columns import NAME_THE_CODES, UNUSED, Columns, Response
from .source import Unreadable

_STRAIGHTNESS = 1e-6  # the most that an input may bend, over its own range, to count as straight
_TOLERANCE = 3e-7  # of a bent term, as a share of a raw score's unit
_LOOSEST = 1e-3  # likewise: a step that computes in float32 is too noisy for the usual tolerance
_FURTHEST = 50.0  # in raw units beyond a term's values in training; no goal lies further out
_MANY_KNOTS = 20_000  # of one term; a smooth curve needs fewer, and noise has no end
_FEW_GAPS = 100  # once a term has many knots, its tolerance grows until only this many stray
_MOST_KNOTS = 60_000
_NOISY_RISE = 100  # in tolerances; rounding can make a term go up and down by less
_THIRDS = np.array([1, 2]) / 3  # a single point in the middle could miss an S-shaped stretch


def with_weights(
    reading: Reading,
    weights: np.ndarray,
    columns: Columns,
    features: Sequence[Feature],
    unit: float,
) -> tuple[Reading, np.ndarray, float]:
    """The reading with its terms, the range of each number in which it holds, and its error."""
    own_weights = [weights[response.columns] for response in columns.responses]
    knots = [knots_of(reading, j) for j in range(len(features))]
    terms = [np.zeros((len(own), weights.shape[1])) for own in knots]
    bent = []
    for j, (feature, response) in enumerate(zip(features, columns.responses, strict=True)):
        added = response.inputs @ own_weights[j]
        if not feature.is_number:
            terms[j][: len(added)] = added
        elif _is_straight(response, ends := _training_ends(response, feature)):
            knots[j], terms[j] = response.cells[ends], added[ends]
        else:
            bent.append(j)

    domain = columns.domain.copy()
    error = 0.0
    for j in bent:
        stretch = _stretch_to_tabulate(columns.responses[j], own_weights[j], features[j], unit)
        domain[j] = domain[j].clip(*stretch)
    tables = _tabulate(columns, own_weights, {j: domain[j] for j in bent}, unit)
    for j, (points, values, tolerance) in tables.items():
        _refuse_spikes(features[j], points, values, tolerance, columns.special_values)
        is_sloped = np.diff(values, axis=0).any(1) & (
            np.nextafter(points[:-1], np.inf) < points[1:]
        )
        error += 2 * tolerance * is_sloped.any()
        # Beyond its last knots a term goes straight on, so those are made flat.
        knots[j] = np.r_[points[0] - features[j].span, points, points[-1] + features[j].span]
        terms[j] = np.vstack([values[:1], values, values[-1:]])

    for j, response in enumerate(columns.responses):
        inputs = np.zeros(len(response.columns)) if response.missing is None else response.missing
        terms[j] = np.vstack([np.nan_to_num(inputs @ own_weights[j]), terms[j]])
    unused = columns.owner == UNUSED
    bias = reading.bias + np.nan_to_num(columns.base_inputs[unused]) @ weights[unused]
    return with_terms(reading._replace(bias=bias), knots, terms), domain, float(error)


def _training_ends(response: Response, feature: Feature) -> np.ndarray:
    """Where the lowest and the highest training value are among the cells that were tried."""
    top = feature.maximum if feature.maximum > feature.minimum else feature.minimum + feature.span
    return np.searchsorted(response.cells, [feature.minimum, top])


def _is_straight(response: Response, ends: np.ndarray) -> bool:
    """Whether all the inputs lie on the line through the two cells at `ends`."""
    low, high = response.cells[ends]
    shares = ((response.cells - low) / (high - low))[:, None]
    start, end = response.inputs[ends]
    misses = np.abs(response.inputs - start - shares * (end - start))
    return bool((misses <= _STRAIGHTNESS * np.abs(end - start) * np.abs(shares).clip(min=1)).all())


def _stretch_to_tabulate(
    response: Response, weights: np.ndarray, feature: Feature, unit: float
) -> np.ndarray:
    """The ends of a bent term's table: up to a span beyond training, unless the term soars there.

    Yeo-Johnson does that below zero, where it is a steep power.
    """
    added = response.inputs @ weights
    first, last = _training_ends(response, feature)
    trained = added[first : last + 1]
    beyond = np.maximum(added - trained.max(0), trained.min(0) - added).max(1)
    moderate = response.cells[beyond <= _FURTHEST * unit]
    return moderate[[0, -1]].clip(feature.minimum - feature.span, feature.maximum + feature.span)


def _tabulate(
    columns: Columns, weights: list[np.ndarray], ranges: dict[int, np.ndarray], unit: float
) -> dict[int, tuple[np.ndarray, np.ndarray, float]]:
    """For each number in `ranges`: its knots, its term there, and the tolerance between them.

    One call to the steps serves all numbers.
    """

    def terms_at(cells: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        return {j: inputs @ weights[j] for j, inputs in columns.inputs_at(cells).items()}

    points = {}
    for j, (low, high) in ranges.items():
        probes = columns.responses[j].cells
        beside = np.nextafter(np.r_[0, columns.special_values], [[-np.inf], [np.inf]]).ravel()
        points[j] = np.unique(np.r_[probes, beside, low, high].clip(low, high))
    values = terms_at(points)
    tolerance = dict.fromkeys(ranges, _TOLERANCE * unit)
    open_gaps = {j: np.arange(len(own) - 1) for j, own in points.items()}
    while open_gaps:
        inner = {
            j: points[j][at, None] + np.diff(points[j])[at, None] * _THIRDS
            for j, at in open_gaps.items()
        }
        found = terms_at({j: own.ravel() for j, own in inner.items()})
        for j, at in list(open_gaps.items()):
            new = found[j].reshape(len(at), 2, -1)
            share = (inner[j] - points[j][at, None]) / np.diff(points[j])[at, None]
            line = values[j][at, None] + share[..., None] * np.diff(values[j], axis=0)[at, None]
            misses = np.abs(new - line).max((1, 2))
            if len(points[j]) > _MANY_KNOTS and len(misses) > _FEW_GAPS:
                noise = np.sort(misses)[-_FEW_GAPS]
                tolerance[j] = float(np.clip(noise, tolerance[j], _LOOSEST * unit))
            strays = misses > tolerance[j]
            ends = np.r_[points[j][at[strays]], inner[j][strays].ravel()]
            points[j], first = np.unique(
                np.r_[points[j], inner[j][strays].ravel()], return_index=True
            )
            values[j] = np.vstack([values[j], *new[strays]])[first]
            if len(points[j]) > _MOST_KNOTS or not np.isfinite(new).all():
                raise Unreadable(f"its steps bend {columns.name_of(j)!r} too much to tabulate")
            gaps = np.flatnonzero(np.isin(points[j][:-1], ends))
            open_gaps[j] = gaps[np.nextafter(points[j][gaps], np.inf) < points[j][gaps + 1]]
        open_gaps = {j: at for j, at in open_gaps.items() if len(at)}
    rounding = _TOLERANCE * unit / 1e6
    return {j: (*_without_needless(points[j], values[j], rounding), tolerance[j]) for j in ranges}


def _without_needless(
    points: np.ndarray, values: np.ndarray, rounding: float
) -> tuple[np.ndarray, np.ndarray]:
    """Drop the knots that lie on the line between their neighbours, every other one at a time."""
    while True:
        share = (points[1:-1] - points[:-2]) / (points[2:] - points[:-2])
        line = values[:-2] + share[:, None] * (values[2:] - values[:-2])
        at = 1 + np.flatnonzero((np.abs(values[1:-1] - line) <= rounding).all(1))
        at = at[at % 2 == at[:1] % 2] if len(at) else at
        if not len(at):
            return points, values
        points, values = np.delete(points, at), np.delete(values, at, axis=0)


def _refuse_spikes(
    feature: Feature,
    points: np.ndarray,
    values: np.ndarray,
    noise: float,
    special_values: np.ndarray,
) -> None:
    """Refuse a number that an encoder treats value by value, as probes cannot find them all."""
    rises = np.diff(values, axis=0)
    rises[np.abs(rises) <= _NOISY_RISE * noise] = 0
    turns = (rises[:-1] * rises[1:] < 0).any(1)
    is_narrow = points[2:] - points[:-2] <= 1e-6 * np.abs(points[1:-1]) + 1e-30
    is_declared = np.isclose(points[1:-1, None], special_values).any(1)
    if (turns & is_narrow & ~is_declared).any():
        raise Unreadable(
            f"the number {feature.name!r} reaches the model as categories. {NAME_THE_CODES}"
        )
