"""What is left of a fitted explainer for a file that may hold nobody's data.

The rows go. What `fit` learned from them stays only as a coarse summary: a number or a level that
several rows share is kept, any other number is rounded, and any other level loses its name.
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.common import Blur
from .._core.density import learn_density
from .._core.features import Feature
from .._core.menu import BY, TO, Menu
from .._core.shares import Shares
from .._explaining.request import FittedState
from .._fitting.invariants.learning import with_round_gap
from .._problem.equations import Equation
from .._problem.facts import LEFT_OUT, RuleFacts
from .._problem.rule import Rule
from .._tables.schema import Schema
from ..constraints import SeenTogether

_SHARES_KEPT = np.linspace(0.05, 0.95, 19)
_NO_CODE = -(10**15)  # with a level's place taken off, it stands for a rare level that is a number


def without_rows(
    state: FittedState, rules: list[Rule], frozen: list[int], users_words: str
) -> FittedState:
    """`frozen` features cannot move. A level that is among the `users_words` is no secret."""
    if state.common is None:
        return state
    features = []
    for j, feature in enumerate(state.schema.features):
        if feature.is_number:
            feature = _coarse_number(Blur(feature, state.common[j]), j in frozen)
        elif feature.kind == "category":
            feature = _without_rare_levels(feature, state.common[j], users_words)
        features.append(feature)
    schema = Schema(state.schema.columns, _dtypes(state.schema, features), tuple(features))

    blurs = list(map(Blur, state.schema.features, state.common))
    shares = tuple(map(_coarse_shares, state.shares, blurs, features))
    invariants = state.invariants and [
        with_round_gap(rule, state.schema, blurs) for rule in state.invariants
    ]
    return replace(
        state,
        schema=schema,
        density=learn_density(schema.features, state.density.values[:0]),
        reference_scores=state.reference_scores[:0],
        combinations=_needed_combinations(state, rules),
        shares=shares,
        common=None,
        invariants=invariants,
        equations={
            key: _without_rare_offsets(each, schema) for key, each in state.equations.items()
        },
    )


def coarse_menu(menu: Menu, state: FittedState) -> Menu:
    """The generator's menu holds values of solved training rows, and the sizes of their moves."""
    if state.common is None:
        return menu
    values = menu.value.copy()
    for j, feature in enumerate(state.schema.features):
        if feature.is_number:
            is_value = (menu.feature == j) & (menu.kind == TO)
            values[is_value] = Blur(feature, state.common[j]).near(values[is_value])
            is_size = (menu.feature == j) & (menu.kind == BY)
            sizes = Blur(replace(feature, median=0.0), state.common[j])
            values[is_size] = np.sign(values[is_size]) * sizes.near(np.abs(values[is_size]))
    return replace(menu, value=values)


def _coarse_number(blur: Blur, is_frozen: bool) -> Feature:
    """The range of a number that can move only shrinks, so that answers stay within the old one."""
    feature = blur.feature
    inwards = -1 if is_frozen else 1
    low = blur.past(feature.minimum, inwards)
    high = blur.past(feature.maximum, -inwards)
    if low > high:
        low, high = high, low
    low = float(blur.common.min(initial=low))
    high = float(blur.common.max(initial=high))

    median, *knots = blur.near(np.array([feature.median, *feature.knots])).clip(low, high).tolist()
    return replace(
        feature,
        minimum=low,
        maximum=high,
        median=median,
        knots=tuple(sorted(knots)),
        listed=tuple(value for value in feature.listed if value in blur.common),
    )


def _without_rare_levels(feature: Feature, common: np.ndarray, users_words: str) -> Feature:
    """A rare level keeps its place, on which the generator's weights depend."""
    levels = list(feature.levels)
    seen = list(feature.seen)
    for code, level in enumerate(feature.levels):
        is_named = re.search(rf"(?<![\w.]){re.escape(str(level))}(?![\w.])", users_words)
        if code not in common and not is_named and not isinstance(level, bool):
            levels[code] = _NO_CODE - code if isinstance(level, int | float) else f"rare {code}"
            seen[code] = False
    return replace(feature, levels=tuple(levels), seen=tuple(seen))


def _without_rare_offsets(equation: Equation, schema: Schema) -> Equation:
    """The offset of a rare level is about one person's value, and names that level."""
    slopes = dict(equation.slopes)
    for name, offsets in equation.slopes.items():
        if isinstance(offsets, dict):
            levels = schema.features[schema.locate(name, "Follows")].levels
            slopes[name] = {level: offset for level, offset in offsets.items() if level in levels}
    return replace(equation, slopes=slopes)


def _dtypes(schema: Schema, features: list[Feature]) -> tuple[Any, ...]:
    """A categorical dtype lists levels too."""
    dtypes = list(schema.dtypes)
    for feature in features:
        c = feature.columns[0]
        if feature.kind == "category" and isinstance(dtypes[c], pd.CategoricalDtype):
            categories = dtypes[c].categories
            kept = categories[categories.isin(feature.levels)]
            dtypes[c] = pd.CategoricalDtype(kept, dtypes[c].ordered)
    return tuple(dtypes)


def _coarse_shares(shares: Shares, blur: Blur, coarse: Feature) -> Shares:
    if not coarse.is_number or np.isin(shares.points, blur.common).all():
        return shares
    quantiles = blur.near(shares.value_at(_SHARES_KEPT)).clip(coarse.minimum, coarse.maximum)
    points = np.unique([coarse.minimum, *quantiles, coarse.maximum])
    return Shares(points, shares.below(points).round(2))


def _needed_combinations(state: FittedState, rules: list[Rule]) -> np.ndarray:
    """Of the combinations of levels, only those that a `SeenTogether` of `rules` needs."""
    features = state.schema.features
    facts = RuleFacts.of(state.schema, state.combinations)
    place = np.cumsum([feature.is_categorical for feature in features]) - 1
    kept = [state.combinations[:0]]

    def keep(rule: Rule) -> Rule:
        if isinstance(rule, SeenTogether):
            named = rule._indexes(facts)
            if all(j in named or feature.kind == "passive" for j, feature in enumerate(features)):
                raise ValueError(
                    f"{rule!r} names every column, so it would put whole rows into the file. "
                    "Drop the rule, or save with rows=True."
                )
            seen = facts.seen_together(named)
            kept.append(np.full((len(seen), state.combinations.shape[1]), LEFT_OUT, np.int16))
            kept[-1][:, place[named]] = np.unique(seen, axis=0)  # their order is that of the rows
        return rule

    for rule in rules:
        rule._mapped(keep)
    return np.vstack(kept)
