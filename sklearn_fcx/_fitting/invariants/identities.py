"""Find the columns that follow from others, as a sum, a product or a ratio.

The columns are taken in turn, and each is regressed on those before it that nothing explained. One
that is largely explained is fitted again on its few strong terms alone, in a way that faulty rows
cannot bend. So no identity follows from the others. For products, the same is done with logarithms.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .bands import bands
from .formulas import FEWEST_COMPLETE, Identity
from .products import find_product, logarithms
from .sample import Sample
from .sums import find_sum

_UNEXPLAINED = 0.5  # of a column's variance, which leaves room for the rows that break a formula
_WEAKEST_TERM = 0.01  # in standard deviations
_MOST_TERMS = 8


def identities(sample: Sample) -> list[Identity]:
    sums = _among(sample, sample.numbers, lambda cells: cells, find_sum)
    # Of a column and its multiple, either would do in a product.
    multiples = {each.features[0] for each in sums if len(each.features) == 2}
    products = _among(sample, sorted({*sample.numbers} - multiples), logarithms, find_product)
    # Numbers that vary little make a product of any sum.
    products = [p for p in products if not any({*p.features} <= {*s.features} for s in sums)]
    return sums + products + bands(sample)


def _among(
    sample: Sample,
    numbers: list[int],
    transform: Callable[[np.ndarray], np.ndarray],
    find: Callable[[Sample, list[int]], Identity | None],
) -> list[Identity]:
    cells = transform(sample.first_half[:, numbers])
    is_known = ~np.isnan(cells).all(0)
    features = np.array(numbers, int)[is_known]
    covariance = _covariance(cells[:, is_known])
    is_basis = np.zeros(len(features), bool)
    found = []
    for c in range(len(features)):
        if covariance[c, c] < _UNEXPLAINED:
            strength = np.abs(covariance[:, c]) * is_basis
            strongest = np.argsort(-strength, kind="stable")[:_MOST_TERMS]
            terms = np.sort(strongest[strength[strongest] > _WEAKEST_TERM])
            if identity := find(sample, features[[c, *terms]].tolist()):
                found.append(identity)
                continue
        if covariance[c, c] > 1e-9:
            _sweep(covariance, c)
            is_basis[c] = True
    return found


def _covariance(cells: np.ndarray) -> np.ndarray:
    """The covariance of the standardised columns, over the complete rows if there are enough."""
    is_complete = ~np.isnan(cells).any(1)
    if is_complete.sum() >= FEWEST_COMPLETE + 2 * cells.shape[1]:
        cells = cells[is_complete]
    n_known = np.maximum((~np.isnan(cells)).sum(0), 1)
    centred = np.nan_to_num(cells - np.nansum(cells, 0) / n_known)
    size = np.abs(centred).max(0, initial=0)
    centred /= np.where(size > 0, size, 1)  # squares of the raw numbers could overflow
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    return centred.T @ centred


def _sweep(covariance: np.ndarray, c: int) -> None:
    """Regress all later columns on this one too. Its line then holds their coefficients."""
    later = covariance[:, c + 1 :]
    coefficients = later[c] / covariance[c, c]
    later -= np.outer(covariance[:, c], coefficients)
    later[c] = coefficients
