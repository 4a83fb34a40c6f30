"""Find the plan behind a finished row, so that `check` can price it and judge it in actions.

An action that alone moves some column gives its amount away there. All combinations of the amounts
that remain are tried, and the cheapest plan that gives the row is taken.
"""

from __future__ import annotations

import math

import numpy as np

from .bound_rules import BoundRules
from .definitions import Stage

_MOST_TRIED = 200_000  # for one row; beyond that, only the nearest plan is
_TOLERANCE = 1e-6  # relative; other tools compute in float32


def without_consequences(outcomes: np.ndarray, rules: BoundRules) -> np.ndarray:
    """Take what follows off finished rows, one for each bound row.

    An effect's causes come before it, so their final values tell how much of it has followed.
    """
    sources = np.arange(len(outcomes))
    moment = rules.rows.moment(sources, dict(enumerate(outcomes.T)))
    cells = np.where(rules.facts.each("is_recomputed"), rules.origin, outcomes)
    for definition in (each for each in rules.definitions if each.is_effect):
        j = definition.feature
        followed, _ = definition.played(moment, rules.origin[:, j])
        cells[:, j] -= np.nan_to_num(followed - rules.origin[:, j])
    for j in np.flatnonzero(rules.facts.each("is_effect")).tolist():
        rounded = np.round(cells[:, j], rules.facts[j].feature.decimals)
        for meant in (rounded, rules.origin[:, j]):  # the subtraction has its rounding error
            cells[:, j] = np.where(rules.rows.is_close(cells[:, j], meant, j), meant, cells[:, j])
    return cells


def plans_behind(
    cells: np.ndarray, rules: BoundRules, change_cost: float, stage: Stage
) -> np.ndarray:
    """A plan for each bound row. Where no actions give its cells, they count as its own changes.

    The `cells` are those after this `stage`.
    """

    def cells_of(amounts: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return rules.play(amounts, sources).after(stage)

    plans = np.pad(cells, ((0, 0), (0, len(rules.actions.amounts))))
    may_act = rules.rows.bounds.may_act | ~rules.facts.each("is_off_grid")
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
    places = []
    for k, amounts in enumerate(actions.amounts):
        fits = np.ones(len(amounts), bool)
        for j, move in actions.alone(k, amounts, np.full(len(fits), row)).items():
            earlier = [each for each in rules.facts[j].definitions if not each.is_effect]
            is_alone = all(each.action == len(wanted) + k for each in earlier)
            reads_others = any(each.reads_known - {j, each.action} for each in earlier)
            if is_alone and not reads_others and not rules.rows.bounds.may_act[row, j]:
                fits &= _is_close(move.cells, wanted[j])
        places.append(np.flatnonzero(fits))
    if math.prod(map(len, places)) > _MOST_TRIED:
        return rules.nearest(wanted[None], np.array([row]))
    combinations: np.ndarray = np.zeros((1, 0))
    if places:
        combinations = np.stack(np.meshgrid(*places), -1).reshape(-1, len(places))
    return np.hstack([np.tile(rules.origin[row], (len(combinations), 1)), combinations])


def _is_close(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.isclose(a, b, _TOLERANCE, 0, equal_nan=True)
