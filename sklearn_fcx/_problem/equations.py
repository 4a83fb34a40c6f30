"""Learn the equation of a `Follows` rule: how its effect depends on its causes.

The equation starts as a straight line in each cause. Two kinds of terms may be added in turn:

1. For one cause, five bends at its quantiles, with a straight stretch between each two.
2. For one pair of causes, their product.

A stretch has few rows, so its slope is noisy, and the cheapest answer would seek out the stretches
that are too steep by chance. The curve is therefore stiff, as a smoothing spline is: a change of
slope between two stretches is penalised.

Cross-validation gives the likelihood of each held-out row. That chooses the stiffness, and an
addition stays only if it raises the likelihood by more than a standard error. This is done for the
effect and, if that is always positive, for its logarithm, where a person's residual is a factor and
not a sum. The logarithm must win by the same test. The result is written as an expression.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._expressions.parsing import LONGEST_TEXT
from .._expressions.writing import written_name, written_value
from .columns import RuleColumn

LEARNED_TOLERANCE = 0.2
_N_FOLDS = 5
_BENDS = np.arange(1, 6) / 6
_STIFFNESSES = (0, 1, 3, 10, 30, 100)  # each weighs as much as that many rows
_ROWS_A_TERM = 10  # a form with fewer is not tried, and a level with fewer gets no term
_MOST_ROWS = 20_000  # to choose a form and to fit a curve; more would add nothing but time
_DIGITS = 4  # of a coefficient


@dataclass(frozen=True, kw_only=True)
class Equation:
    """With no `text` it is straight, and `slopes` say all of it.

    Otherwise they are its mean slopes.
    """

    slopes: dict[Any, Any]
    text: str | None = None
    is_factor: bool = False  # the text gives the logarithm of the effect
    explained: float = math.nan  # the share of the effect's variance, on held-out rows
    tolerance: float = LEARNED_TOLERANCE


class _Term(NamedTuple):
    text: str | None  # None if no expression can say it
    values: np.ndarray
    stiffness: float = 0.0  # the penalty on the squared gap to the coefficient of the term before


@dataclass(frozen=True)
class _Form:
    """Some terms, and how well they do on each training row when it is held out."""

    terms: list[_Term]
    is_factor: bool
    likelihood: np.ndarray
    predicted: np.ndarray

    def beats(self, simpler: _Form) -> bool:
        gain = self.likelihood - simpler.likelihood
        return bool(gain.mean() > gain.std() / math.sqrt(len(gain)))


def learn_equation(
    effect: RuleColumn, causes: list[RuleColumn], values: np.ndarray, where: str
) -> Equation:
    """`values` is a candidate matrix of training rows, with NaN for a code."""
    values = values[~np.isnan(values[:, [c.index for c in (effect, *causes)]]).any(1)]
    straight = [_regressors(cause, values) for cause in causes]
    if len(values) <= sum(block.shape[1] for block in straight):
        raise ValueError(
            f"{where} has only {len(values)} complete rows to learn from. Give the slopes, as in "
            f"Follows({effect.name!r}, {{{causes[0].name!r}: 0.5}})."
        )
    slopes = _by_cause(causes, straight, _least_squares(np.hstack(straight), effect.read(values)))

    values = values[np.random.default_rng(0).permutation(len(values))[:_MOST_ROWS]]
    y = effect.read(values)
    plain = [_Term(None, column) for cause in causes for column in _regressors(cause, values).T]
    form = simplest = _cross_validated(plain, y, is_factor=False)
    for curved in _curved_forms(causes, values, y):
        if curved.beats(form):
            form = curved
    explained = 1 - np.mean((y - form.predicted) ** 2) / y.var() if y.var() else math.nan
    text = None if form is simplest else _fitted_text(form, y)
    return Equation(slopes=slopes, text=text, is_factor=form.is_factor, explained=float(explained))


def _regressors(cause: RuleColumn, values: np.ndarray) -> np.ndarray:
    if cause.feature.kind != "category":
        return cause.read(values)[:, None]
    # Offsets count from the first level.
    return (values[:, cause.index, None] == np.arange(1, len(cause.feature.levels))).astype(float)


def _by_cause(
    causes: list[RuleColumn], blocks: list[np.ndarray], coefficients: np.ndarray
) -> dict[Any, Any]:
    """In the form that `Follows` takes: a slope, or an offset for each level."""
    parts = np.split(coefficients, np.cumsum([block.shape[1] for block in blocks])[:-1])
    slopes: dict[Any, Any] = {}
    for cause, part in zip(causes, parts, strict=True):
        if cause.feature.kind == "category":
            slopes[cause.name] = dict(zip(cause.feature.levels, [0.0, *part.tolist()], strict=True))
        else:
            slopes[cause.name] = part.item()
    return slopes


def _curved_forms(causes: list[RuleColumn], values: np.ndarray, y: np.ndarray) -> Iterator[_Form]:
    """The best form for the effect if it is not straight, and the best for its logarithm."""
    lines = [list(_line(cause, values)) for cause in causes]
    straight = [term for line in lines for term in line]
    if not _is_usable(straight, y):
        return
    for is_factor in (False, True) if y.min() > 0 else (False,):
        form = first = _cross_validated(straight, y, is_factor)
        for replaced, variants in _additions(causes, lines):
            kept = [term for term in form.terms if term is not replaced]
            if not _is_usable(kept + variants[0], y):
                continue
            tried = (_cross_validated(kept + added, y, is_factor) for added in variants)
            richer = max(tried, key=lambda each: each.likelihood.sum())
            if richer.beats(form):
                form = richer
        if is_factor or form is not first:
            yield form


def _additions(
    causes: list[RuleColumn], lines: list[list[_Term]]
) -> Iterator[tuple[_Term | None, list[list[_Term]]]]:
    """For each addition: the term that it takes the place of, and its terms at each stiffness."""
    for cause, line in zip(causes, lines, strict=True):
        if cause.feature.is_number:
            yield line[0], [_bent(line[0], stiffness) for stiffness in _STIFFNESSES]
    single = [_centred(line[0]) for line in lines if len(line) == 1]
    for a, b in combinations(single, 2):
        yield None, [[_Term(f"{a.text} * {b.text}", a.values * b.values)]]


def _is_usable(terms: list[_Term], y: np.ndarray) -> bool:
    """Whether the rows suffice for these terms, and an expression can hold them."""
    if not terms or any(term.text is None for term in terms):
        return False
    length = sum(len(f" + -1.234e-05 * {term.text}") for term in terms)
    return length <= LONGEST_TEXT and _ROWS_A_TERM * (len(terms) + 1) <= len(y)


def _line(cause: RuleColumn, values: np.ndarray) -> Iterator[_Term]:
    """A number as it is, or a flag for each level but the commonest."""
    name = written_name(cause.name)
    if cause.feature.kind != "category":
        yield _Term(None if "`" in str(cause.name) else name, cause.read(values))
        return
    codes, counts = np.unique(values[:, cause.index].astype(int), return_counts=True)
    for code in codes[(counts >= _ROWS_A_TERM) & (codes != codes[counts.argmax()])]:
        level = cause.feature.levels[code]
        is_writable = isinstance(level, str | int | float) and "`" not in str(cause.name)
        text = f"({name} == {written_value(level)})" if is_writable else None
        yield _Term(text, 1.0 * (values[:, cause.index] == code))


def _bent(line: _Term, stiffness: float) -> list[_Term]:
    """A number's stretches between its bends. The coefficient of each is the slope there."""
    name, x = line.text, line.values
    bends = np.unique([_round(bend, x) for bend in np.quantile(x, _BENDS)])
    terms: list[_Term] = []
    for low, high in pairwise([-np.inf, *bends[(x.min() < bends) & (bends < x.max())], np.inf]):
        text = name if low == -np.inf else f"max({name}, {written_value(low)})"
        text = text if high == np.inf else f"min({text}, {written_value(high)})"
        terms.append(_Term(text, x.clip(low, high), stiffness * x.var() if terms else 0.0))
    return terms


def _centred(term: _Term) -> _Term:
    """So that a product stays small beside the terms of its two causes."""
    middle = _round(np.median(term.values), term.values)
    text = f"({term.text} {'-' if middle > 0 else '+'} {written_value(abs(middle))})"
    return _Term(text, term.values - middle) if middle else term


def _round(number: float, among: np.ndarray) -> float:
    """To two digits of the spread. That reads well, and is no one person's value."""
    spread = np.ptp(np.quantile(among, [0.25, 0.75])) or among.std() or 1.0
    return round(float(number), 1 - math.floor(math.log10(spread)))


def _least_squares(design: np.ndarray, y: np.ndarray) -> np.ndarray:
    spread = np.where(design.std(0) > 0, design.std(0), 1)
    standardised = (design - design.mean(0)) / spread
    return np.linalg.lstsq(standardised, y - y.mean(), rcond=None)[0] / spread


def _standardised(terms: list[_Term], n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The design matrix, with the intercept first; its penalty matrix; and each column's spread."""
    design = np.array([np.ones(n_rows), *(term.values for term in terms)]).T
    design[:, 1:] -= design[:, 1:].mean(0)
    spread = np.where(design.std(0) > 0, design.std(0), 1)
    # Each line takes a term's coefficient less that of the one before it, in the data's own units.
    gaps = np.diff(np.diag(1 / spread), axis=0)
    stiffness = np.array([term.stiffness for term in terms])[:, None]
    return design / spread, gaps.T @ (stiffness * gaps), spread


def _solved(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(gram, moments, rcond=1e-10)[0]


def _cross_validated(terms: list[_Term], y: np.ndarray, is_factor: bool) -> _Form:
    target = np.log(y) if is_factor else y
    design, penalty, _ = _standardised(terms, len(y))
    # A fit to all rows but a fold needs only the sums of all rows, less those of that fold.
    gram, moments = design.T @ design + penalty, design.T @ target
    predicted = np.zeros(len(y))
    for first, stop in pairwise(np.linspace(0, len(y), _N_FOLDS + 1, dtype=int)):
        fold = slice(first, stop)
        own = design[fold]
        predicted[fold] = own @ _solved(gram - own.T @ own, moments - own.T @ target[fold])

    squares = (target - predicted) ** 2
    variance = max(squares.mean(), 1e-18 * (target.var() or 1))  # an exact fit has no residual
    likelihood = -(squares / variance + np.log(variance)) / 2
    if is_factor:
        return _Form(terms, True, likelihood - target, np.exp(predicted.clip(max=target.max())))
    return _Form(terms, False, likelihood, predicted)


def _fitted_text(form: _Form, y: np.ndarray) -> str:
    target = np.log(y) if form.is_factor else y
    design, penalty, spread = _standardised(form.terms, len(y))
    coefficients = (_solved(design.T @ design + penalty, design.T @ target) / spread)[1:]
    text = ""
    for coefficient, term in zip(coefficients.tolist(), form.terms, strict=True):
        text += f" {'-' if coefficient < 0 else '+'} {abs(coefficient):.{_DIGITS}g} * {term.text}"
    return text.removeprefix(" + ").lstrip()
