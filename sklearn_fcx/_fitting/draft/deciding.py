"""Decide for each column whether it is derived, frozen or open, and how far it may move."""

from __future__ import annotations

import graphlib
import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ... import constraints as rules
from ..._core.features import Feature, LevelTable
from ..._problem.facts import RuleFacts
from ..._problem.rule import Rule
from ..._tables.table import Table
from ..invariants.identities import identities
from ..invariants.sample import FEWEST_ROWS, Sample
from . import evidence, words
from .orders import order_of
from .words import word_among

_MOST_OPEN = 12  # more would not be read
_MOST_OPEN_LEVELS = 30
_MOST_ADVISED = 4  # levels of one column
_MOST_LEVELS = 60  # of whole numbers that are declared a category
_RAREST_ADVISED = 0.02  # the share of the rows that must have a level, for it to be advised
_CALENDAR = (1850, 2100)
_STEPS_IN_A_MOVE = 8
_WEAK = 0.15  # as a correlation, like the next
_FAINT = _WEAK / 2


@dataclass
class Column:
    """What has been decided of one feature. If it stays undecided, it is open under its `rules`."""

    feature: Feature
    names: list[Any]  # of a one-hot group, several
    cells: np.ndarray  # with NaN for a code
    codes: list[float] = field(default_factory=list)
    order: list[Any] | None = None
    is_category: str | None = None  # this and the next hold the reason
    is_frozen: str | None = None
    derived: list[Rule] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    reason: str = ""  # for `derived`, or for `rules`
    trend: float = 0.0  # of a number or an ordinal
    strength: float = 0.0

    @property
    def is_undecided(self) -> bool:
        return self.is_frozen is None and not self.derived

    @property
    def is_whole_number(self) -> bool:
        return self.feature.is_number and not (self.cells % 1 > 0).any()


def decide(sample: Table, frame: pd.DataFrame, merit: np.ndarray) -> list[Column]:
    """`sample` holds some rows of `frame`, and `merit` is for those. Derived columns come last."""
    columns = [_described(sample, frame, j, merit) for j in range(len(sample.schema.features))]
    for column in columns:
        column.is_frozen = _frozen_by_cells(column) or _frozen_by_name(column)
    derived = _derive(columns, sample)
    _freeze_copies(columns)
    undecided = [column for column in columns if column.is_undecided]
    for column in undecided:
        _open(column, merit, len(undecided))
    _freeze_bystanders(columns, merit)
    strongest = sorted((c for c in columns if c.is_undecided), key=lambda c: -c.strength)
    for place, column in enumerate(strongest):
        is_faint = column.strength < min(_FAINT, strongest[0].strength / 3)
        if is_faint or place >= _MOST_OPEN:
            column.is_frozen = "less related to y than the open columns (a guess)"
    opened = [column for column in strongest if column.is_undecided]
    return [*opened, *(column for column in columns if column.is_frozen), *derived]


def _described(sample: Table, frame: pd.DataFrame, j: int, merit: np.ndarray) -> Column:
    """A column with its codes, its order, and whether its numbers are levels."""
    feature = sample.schema.features[j]
    column = Column(
        feature, [frame.columns[c] for c in feature.columns], sample.origin[:, j].copy()
    )
    if feature.kind == "category" and feature.tiers is None and order_of(feature.levels):
        # The order must list every level, and the sample may lack a rare one.
        column.order = order_of(sorted(frame[feature.name].dropna().unique().tolist(), key=str))
    if not feature.is_number:
        return column
    column.codes = evidence.codes_of(column.cells)
    quantities = np.where(np.isin(column.cells, column.codes), np.nan, column.cells)
    n_values = pd.Series(quantities).nunique()
    if column.is_whole_number and n_values > 2:
        if n_values <= _MOST_LEVELS and (word := word_among(feature.name, words.CATEGORY)):
            column.is_category = f"whole numbers, and {word!r} in the name"
        elif evidence.is_jagged(evidence.merit_by_level(quantities, merit), merit):
            column.is_category = "y jumps up and down from one value to the next"
        elif evidence.has_hollows(quantities):
            column.is_category = "some of its values are rare between common ones"
    if column.is_category:
        column.codes = []
    else:
        column.cells = quantities
    return column


def _frozen_by_cells(column: Column) -> str | None:
    feature = column.feature
    cells = column.cells[~np.isnan(column.cells)]
    values = np.unique(cells)
    if feature.kind == "passive":
        return "a date, an identifier or free text"
    if len(values) < 2:
        return "it has only one value"
    if column.is_whole_number:
        if len(values) == len(cells) >= FEWEST_ROWS and _is_counter(values):
            return "an identifier"
        if _CALENDAR[0] <= values[0] and values[-1] <= _CALENDAR[1]:
            return "when something was"
    if column.is_category:
        if len(values) > _MOST_LEVELS:
            column.is_category = None  # so many levels would slow everything down
        return _frozen_by_name(column) or "numbers that stand for levels (a guess)"
    for reason, known in words.FROZEN_LEVELS.items():
        if feature.kind == "category" and any(word_among(level, known) for level in feature.levels):
            return reason
    return None


def _is_counter(values: np.ndarray) -> bool:
    """True if distinct whole numbers lie so close that a quantity would have repeated some."""
    return len(values) ** 2 > 40 * (values[-1] - values[0])


def _frozen_by_name(column: Column) -> str | None:
    reasons = [why for why, known in words.FROZEN.items() if word_among(column.feature.name, known)]
    if words.is_about_kin(column.feature.name):
        reasons.append("who someone is")
    if column.is_whole_number and (column.feature.minimum, column.feature.maximum) == (0, 1):
        reasons = [why for why in reasons if why != "when something was"]  # as in "up to date"
    return reasons[0] if reasons else None


def _derive(columns: list[Column], table: Table) -> list[Column]:
    """Make each column that is a formula of others follow them.

    Returns those, after their parts.
    """
    schema = table.schema.with_codes({j: c.codes for j, c in enumerate(columns) if c.codes})
    sample = Sample.of(Table(schema, table.frame)).without_copies()
    parts_of: dict[int, list[int]] = {}
    with np.errstate(all="ignore"):
        found = identities(sample) if len(sample.values) >= FEWEST_ROWS else []
    for identity in found:
        j, *parts = identity.features
        has_levels = any(columns[k].is_category for k in identity.features)
        if has_levels or not columns[j].is_undecided:
            continue
        # An expression cannot write every name, and two formulas may go round in a circle.
        with suppress(ValueError):
            name = columns[j].feature.name
            own: list[Rule] = [rules.Derived(name, identity.formula)] if identity.formula else []
            # Within a band, each row keeps its own distance from the formula.
            own = own or [rules.Follows(name, identity.middle), rules.MaxStep(name, down=0, up=0)]
            own[0]._declare(RuleFacts.of(schema))
            graphlib.TopologicalSorter(parts_of | {j: parts}).prepare()
            parts_of[j] = parts
            columns[j].derived = own
            how = "true" if identity.formula else "nearly true"
            columns[j].reason = f"{how} of {math.floor(100 * identity.share)}% of the rows"
    return [
        columns[j] for j in graphlib.TopologicalSorter(parts_of).static_order() if j in parts_of
    ]


def _freeze_copies(columns: list[Column]) -> None:
    """Freeze each column that a frozen one fixes, and any two that fix each other."""
    coded = [(c, pd.factorize(c.cells, use_na_sentinel=False)[0]) for c in columns if not c.derived]
    most = min(_MOST_LEVELS, len(columns[0].cells) / 10)
    coded = [(column, codes) for column, codes in coded if 0 < codes.max() < most]
    for column, own in coded:
        for other, theirs in coded:
            may_fix = column.is_undecided and other is not column and theirs.max() >= own.max()
            if may_fix and evidence.determines(theirs, own):
                if other.is_frozen:
                    column.is_frozen = f"it follows from {other.feature.name!r}, which is frozen"
                elif evidence.determines(own, theirs):
                    column.is_frozen = "it goes one for one with another column (a guess)"


def _open(column: Column, merit: np.ndarray, n_tried: int) -> None:
    """Give a column its direction and its limits, or else freeze it."""
    feature = column.feature
    tiers = feature.tiers if column.order is None else _tiers(feature, column.order)
    if feature.is_number:
        _open_ordered(column, column.cells, merit, n_tried)
    elif tiers is not None:
        is_known = [not word_among(level, words.UNKNOWN) for level in feature.levels]
        readings = LevelTable(np.where(is_known, tiers, np.nan)).read(column.cells)
        _open_ordered(column, readings, merit, n_tried)
    elif feature.kind == "group" or len(feature.levels) > _MOST_OPEN_LEVELS:
        column.is_frozen = "many levels with no order, or one-hot columns (a guess)"
    else:
        _open_unordered(column, merit)
    if column.is_undecided and not column.rules:
        is_small = len(merit) < FEWEST_ROWS
        column.is_frozen = (
            "too few rows to tell (a guess)"
            if is_small
            else "the data show no steady relation to y"
        )


def _freeze_bystanders(columns: list[Column], merit: np.ndarray) -> None:
    """Freeze each number whose weak relation to the target turns round beside the other numbers.

    One whose relation only fades stays open: a lever often works through other columns.
    """
    numbers = [c for c in columns if c.is_undecided and c.feature.is_number]
    if len(numbers) > 1:
        trends = evidence.trends_beside_others(np.transpose([c.cells for c in numbers]), merit)
        for column, beside_others in zip(numbers, trends, strict=True):
            if column.strength < _WEAK and np.sign(column.trend) * beside_others < -2:
                column.is_frozen = "its relation to y turns round beside other columns (a guess)"


def _tiers(feature: Feature, order: list[Any]) -> tuple[int, ...]:
    tiers = [entry if isinstance(entry, list) else [entry] for entry in order]
    tier_of = {level: place for place, tier in enumerate(tiers) for level in tier}
    return tuple(tier_of[level] for level in feature.levels)


def _open_ordered(column: Column, readings: np.ndarray, merit: np.ndarray, n_tried: int) -> None:
    feature = column.feature
    column.trend = trend = evidence.trend(readings, merit, n_tried)
    if not trend:
        return
    direction = rules.NonDecreasing if trend > 0 else rules.NonIncreasing
    column.rules = [direction(feature.name)]
    column.strength = abs(trend)
    column.reason = f"{'higher' if trend > 0 else 'lower'} goes with the target ({trend:+.2f})"
    move = evidence.manageable_move(readings)
    precision = 10.0**-feature.decimals
    step = max(evidence.round_below(move / _STEPS_IN_A_MOVE), precision)
    if feature.listed:  # it takes only a few values, and must be able to reach the next
        move, step = max(move, np.diff(feature.listed).max()), precision
    move = math.ceil(round(move / step, 6)) * step
    if move < np.nanmax(readings) - np.nanmin(readings):
        way = "up" if trend > 0 else "down"
        column.rules.append(rules.MaxStep(feature.name, **{way: _plain(move)}))
    if not feature.listed and (step > precision or step < 1):
        column.rules.append(rules.Step(feature.name, _plain(step)))


def _open_unordered(column: Column, merit: np.ndarray) -> None:
    """It may change only to the levels that do better than the table as a whole."""
    feature = column.feature
    levels = evidence.merit_by_level(column.cells, merit)
    column.strength = evidence.association(levels, merit)
    if not column.strength:
        return
    is_better = levels["mean"] > np.average(levels["mean"], weights=levels["size"])
    better = levels[is_better & (levels["size"] >= _RAREST_ADVISED * len(merit))]
    advised = [
        feature.levels[int(code)] for code in better.sort_values("mean", ascending=False).index
    ]
    if len(feature.levels) > 2:  # of yes and no, either can be advised
        advised = [level for level in advised if _can_be_advised(level)][:_MOST_ADVISED]
    if not (advised and all(type(level) in (str, int) for level in advised)):
        column.is_frozen = "no level that goes with the target can be advised (a guess)"
    else:
        column.rules = [rules.Allowed(feature.name, advised)]
        column.reason = f"these levels go with the target ({column.strength:.2f})"


def _can_be_advised(level: Any) -> bool:
    is_plain_no = words.words_of(level) == ["no"]
    return is_plain_no or (any(map(str.isalnum, str(level))) and not word_among(level, words.VAGUE))


def _plain(number: float) -> float:
    number = float(f"{number:.12g}")
    return int(number) if number.is_integer() else number
