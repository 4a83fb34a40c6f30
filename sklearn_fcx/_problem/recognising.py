"""Find the plan behind a finished row, so that `check` can price it and judge it in actions.

An action that alone moves some column gives its amount away there. All combinations of the amounts
that remain are tried, and the cheapest plan that gives the row is taken.
"""

from __future__ import annotations

import math

import numpy as np

from .bound_rules import BoundRules

_MOST_TRIED = 200_000  # for one row; beyond that, only the nearest plan is
_TOLERANCE = 1e-6  # relative; other tools compute in float32


def plans_behind(
    cells: np.ndarray, rules: BoundRules, change_cost: float, is_later: bool
) -> np.ndarray:
    """A plan for each bound row. Where no actions give its cells, they count as its own changes.

    If `is_later`, the cells also hold what has happened meanwhile.
    """
    cells_of = rules.before_following if is_later else rules.acted
    plans = np.pad(cells, ((0, 0), (0, len(rules.actions.amounts))))
    may_act = rules.rows.bounds.may_act | ~(rules.facts.acted | rules.facts.is_meanwhile)
    for row, wanted in enumerate(cells):
        tried = _plans_to_try(wanted, row, rules)
        sources = np.full(len(tried), row)
        # What the actions leave unexplained must be a change that the person may make alone.
        moved = cells_of(rules.amounts(tried), sources)
        origin = rules.origin[row]
        is_shifted = rules.cell_limits.is_number & (moved != origin) & ~np.isnan(origin)
        rest = np.where(is_shifted, origin + wanted - moved, wanted)
        tried[:, : len(wanted)] = np.where(~_is_close(moved, wanted) & may_act[row], rest, origin)
        fits = _is_close(cells_of(rules.amounts(tried), sources), wanted).all(1)
        if fits.any():
            tried, sources = tried[fits], sources[fits]
            amounts = rules.amounts(tried)
            cost, n_changes = rules.measure(amounts, sources)
            is_barred = n_changes > rules.lowered.program.max_changes[row]
            is_barred |= rules.actions.misused(amounts[:, len(wanted) :], sources)
            plans[row] = tried[np.lexsort((cost + change_cost * n_changes, is_barred))[0]]
    return plans


def _plans_to_try(wanted: np.ndarray, row: int, rules: BoundRules) -> np.ndarray:
    actions = rules.actions
    moved_by = [actions.features_of(k) for k in range(len(actions.amounts))]
    places = []
    for k, amounts in enumerate(actions.amounts):
        fits = np.ones(len(amounts), bool)
        for j in moved_by[k]:
            is_alone = sum(j in features for features in moved_by) == 1
            if is_alone and not (rules.rows.bounds.may_act[row, j] or rules.facts.is_meanwhile[j]):
                fits &= _is_close(actions.alone(k, j, amounts, np.full(len(fits), row)), wanted[j])
        places.append(np.flatnonzero(fits))
    if math.prod(map(len, places)) > _MOST_TRIED:
        return rules.nearest(wanted[None], np.array([row]))
    combinations: np.ndarray = np.zeros((1, 0))
    if places:
        combinations = np.stack(np.meshgrid(*places), -1).reshape(-1, len(places))
    return np.hstack([np.tile(rules.origin[row], (len(combinations), 1)), combinations])


def _is_close(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.isclose(a, b, _TOLERANCE, 0, equal_nan=True)
