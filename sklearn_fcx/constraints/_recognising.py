"""Find the plan behind a finished row, so that `check` can price it and judge it in actions.

An action that alone moves some column gives its amount away there. All combinations of the amounts
that remain are tried, and the cheapest plan that gives the row is taken.
"""

from __future__ import annotations

import math

import numpy as np

from ._bound_rules import BoundRules
from ._plans import Plans

_MOST_TRIED = 200_000  # for one row; beyond that, only the nearest plan is
_TOLERANCE = 1e-6  # relative; other tools compute in float32


def plans_behind(cells: np.ndarray, rules: BoundRules, space: Plans) -> np.ndarray:
    """A plan for each bound row. Where no actions give its cells, they count as its own changes."""
    plans = np.hstack([cells, np.zeros((len(cells), len(space.prices)))])
    for row, wanted in enumerate(cells):
        tried = _plans_to_try(wanted, row, rules, space)
        sources = np.full(len(tried), row)
        # What the actions leave unexplained must be a change that the person may make alone.
        moved = space.cells(tried, sources)
        origin = rules.origin[row]
        rest = np.where(rules.limits.is_number & (moved != origin), origin + wanted - moved, wanted)
        rest = np.where(np.isnan(origin), wanted, rest)
        is_own = ~_is_close(moved, wanted) & (rules.may_act[row] | ~rules.facts.acted)
        tried[:, : len(wanted)] = np.where(is_own, rest, origin)
        fits = _is_close(space.cells(tried, sources), wanted).all(1)
        if fits.any():
            tried, sources = tried[fits], sources[fits]
            _, n_changes = space.cost.measure(tried, sources)
            is_barred = ~space.may_be_taken(tried, sources) | (n_changes > rules.max_changes)
            plans[row] = tried[np.lexsort((space.cost.objective(tried, sources), is_barred))[0]]
    return plans


def _plans_to_try(wanted: np.ndarray, row: int, rules: BoundRules, space: Plans) -> np.ndarray:
    bound = space.bound
    moved_by = [bound.features_of(k) for k in range(len(bound.actions))]
    places = []
    for k, action in enumerate(bound.actions):
        fits = np.ones(len(action._choices), bool)
        for j in moved_by[k]:
            if sum(j in features for features in moved_by) == 1 and not rules.may_act[row, j]:
                alone = bound.alone(k, j, action._choices, np.full(len(fits), row))
                fits &= _is_close(alone, wanted[j])
        places.append(np.flatnonzero(fits))
    if math.prod(map(len, places)) > _MOST_TRIED:
        return space.nearest(wanted[None], np.array([row]))
    combinations = np.stack(np.meshgrid(*places), -1).reshape(-1, len(places))
    return np.hstack([np.tile(rules.origin[row], (len(combinations), 1)), combinations])


def _is_close(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.isclose(a, b, _TOLERANCE, 0, equal_nan=True)
