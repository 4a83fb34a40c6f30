"""Learn a numeric column: its range, its unit of cost, and the values that it can take."""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .._core.features import Feature, as_typed

_STEPS_PER_MAD = 1000  # a finer answer would only look more exact
_MOST_LISTED = 12
_ROWS_PER_LISTED = 20
_N_KNOTS = 9
_SMALLEST_SCALE = 1e-290  # a step below this is lost in float64
_LARGEST_SIZE = 1e300


def as_floats(column: pd.Series, name: Any) -> np.ndarray:
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind != "O"
    numbers = column.to_numpy(float) if is_plain else column.to_numpy(float, na_value=np.nan)
    if np.isinf(numbers).any():
        raise ValueError(
            f"Column {name!r} holds infinity (inf), first at position "
            f"{np.isinf(numbers).argmax()}. Replace it with a number, or with NaN for missing."
        )
    return numbers


def storage_of(dtype: Any) -> np.dtype:
    """The NumPy type in which a numeric column keeps its values."""
    storage = getattr(dtype, "numpy_dtype", dtype)
    return storage if isinstance(storage, np.dtype) and storage.kind in "iuf" else np.dtype(float)


def learn_number(
    column: pd.Series, position: int, name: Any, codes: tuple[float, ...] = ()
) -> Feature:
    numbers = as_floats(column, name)
    numbers = numbers[~np.isnan(numbers)]
    is_code = np.isin(numbers, codes)
    numbers = numbers if is_code.all() else numbers[~is_code]
    if not len(numbers):
        return Feature(name, (position,), "category")
    distinct = np.unique(numbers)
    median = float(np.median(numbers))
    deviation = np.abs(numbers - median)
    mad = float(np.median(deviation))
    scale = mad or float(deviation.mean()) or 1.0
    if scale < _SMALLEST_SCALE or np.abs(distinct).max() > _LARGEST_SIZE:
        raise ValueError(
            f"Column {name!r} runs from {distinct[0]:.3g} to {distinct[-1]:.3g}, which is too near "
            "the limits of a float to compute with. Rescale it, or replace markers with NaN."
        )
    storage = storage_of(column.dtype)
    decimals = _fewest_decimals(distinct, scale, storage)
    return Feature(
        name,
        (position,),
        "number",
        minimum=float(distinct[0]),
        maximum=float(distinct[-1]),
        median=median,
        mad=mad,
        scale=scale,
        decimals=decimals,
        knots=_knots(numbers, distinct, median, mad),
        listed=listed_values(as_typed(distinct, decimals, storage), len(numbers), decimals),
        decimal_places=decimal_places(column),
        codes=codes,
    )


def _knots(numbers: np.ndarray, distinct: np.ndarray, median: float, mad: float) -> tuple:
    if len(distinct) <= _MOST_LISTED:
        return tuple(distinct.tolist())
    # The second sample resolves the tail of a column that is mostly one value.
    samples = [numbers] if mad else [numbers, numbers[numbers != median]]
    shares = np.linspace(0, 1, _N_KNOTS)
    quantiles = [np.quantile(sample, shares, method="nearest") for sample in samples]
    return tuple(np.unique(quantiles).tolist())


def listed_values(distinct: np.ndarray, n_rows: int, decimals: int) -> tuple[float, ...]:
    """The only values of a column such as a loan's term: few, seen often, and far apart."""
    few = 1 < len(distinct) <= _MOST_LISTED
    often = n_rows >= _ROWS_PER_LISTED * len(distinct)
    n_grid_points = round((distinct[-1] - distinct[0]) * 10.0**decimals) + 1
    far_apart = 2 * len(distinct) < n_grid_points
    return tuple(distinct.tolist()) if few and often and far_apart else ()


def decimal_places(column: pd.Series) -> int | None:
    """For a column of `Decimal`s, the most places that a cell has."""
    if infer_dtype(column, skipna=True) != "decimal":
        return None
    cells = [cell for cell in column.dropna() if isinstance(cell, Decimal)]
    return max([0, *(-int(cell.as_tuple().exponent) for cell in cells)])


def _fewest_decimals(distinct: np.ndarray, scale: float, storage: np.dtype) -> int:
    if storage.kind != "f":
        return 0
    most = max(0, math.ceil(round(-math.log10(scale / _STEPS_PER_MAD), 9)))
    for decimals in range(most):
        rounded = np.round(distinct, decimals).astype(storage)
        if np.allclose(rounded, distinct, rtol=1e-14, atol=0):
            return decimals
    return most
