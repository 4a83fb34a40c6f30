"""Rules about which levels go together."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.features import MISSING, NONE_ON, as_codes
from .._problem.cell_limits import LimitsBuilder
from .._problem.columns import RuleColumn
from .._problem.facts import Declaration, RuleFacts
from .._problem.lowering import Lowering
from .._problem.rows import RuleRows
from .._problem.rule import FeatureListRule
from .._problem.words import RuleWords

_EXACT_INTEGERS = 2**52


class OneHot(FeatureListRule):
    """These 0/1 columns are one categorical feature: after a change, exactly one is on.

    Columns that share a prefix and never have two on, and adjacent ones that always have exactly
    one on, are recognised without this rule.

    Parameters
    ----------
    *features : str, int or selector
        The columns of the group.
    allow_none : bool, default=False
        Whether all zeros is a level too, as with ``get_dummies(drop_first=True)``.

    Examples
    --------
    >>> from sklearn_fcx.constraints import OneHot
    >>> OneHot("rents", "owns", allow_none=True)
    OneHot('rents', 'owns', allow_none=True)
    """

    _fewest = 2
    _describes_table = True

    def __init__(self, *features: Any, allow_none: bool = False) -> None:
        self.allow_none = bool(allow_none)
        super().__init__(*features)

    def _loose_columns(self, facts: RuleFacts) -> list[RuleColumn]:
        """The columns, unless `fit` has made them one feature, which is always whole."""
        columns = [facts.column(name, self) for name in self.features]
        one_feature = len({column.index for column in columns}) == 1
        is_merged = one_feature and len(set(self.features)) == len(columns[0].feature.columns)
        return [] if is_merged else columns

    def _declare(self, facts: RuleFacts) -> Declaration:
        counts = {}
        for column in self._loose_columns(facts):
            feature = column.feature
            is_small = feature.minimum >= 0 and feature.maximum <= 1
            is_binary_number = feature.is_number and feature.decimals == 0 and is_small
            is_bool = feature.tiers is not None and set(feature.levels) == {0, 1}
            if is_binary_number or is_bool:
                counts[column.index] = 0.5  # one goes off and one comes on
            elif feature.kind != "group":
                raise ValueError(
                    f"{self!r} names {column.name!r}, which is in another group or holds more "
                    "than 0 and 1. Name each 0/1 column of one category once."
                )
        return replace(super()._declare(facts), counts=counts)

    def _meaning(self, words: RuleWords) -> str:
        how_many = "At most" if self.allow_none else "Exactly"
        return f"{how_many} one of {words.names(self.features)} is on"

    def _narrow(self, limits: LimitsBuilder) -> None:
        column = limits.facts.column(self.features[0])
        is_merged = not self._loose_columns(limits.facts)
        if is_merged and not self.allow_none:
            limits.allow(column, [level is not NONE_ON for level in column.feature.levels])

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> Any:
        columns = self._loose_columns(rows.facts)
        if not columns:
            return True
        n_on = sum(column.read(values) for column in columns)
        is_whole = (n_on == 1) | ((n_on == 0) & self.allow_none)
        return is_whole | ~rows.touched(values, sources, [column.index for column in columns])

    def _lower(self, lowering: Lowering) -> None:
        if columns := self._loose_columns(lowering.facts):
            n_on = sum(map(lowering.read, columns), lowering.graph.node(0))
            is_whole = n_on.is_among([0, 1] if self.allow_none else [1])
            lowering.require(is_whole, lowering.touched(column.index for column in columns))


class SeenTogether(FeatureListRule):
    """These features take only combinations of levels that occur in the training rows.

    Parameters
    ----------
    *features : str, int or selector
        Categorical columns.

    Examples
    --------
    >>> from sklearn_fcx.constraints import SeenTogether
    >>> SeenTogether("industry", "occupation")
    SeenTogether('industry', 'occupation')
    """

    _fewest = 2
    _is_relation = True

    def _indexes(self, facts: RuleFacts) -> list[int]:
        return sorted({facts.column(name, self).index for name in self.features})

    def _declare(self, facts: RuleFacts) -> Declaration:
        for name in self.features:
            facts.column(name, self).require_levels(self)
        return super()._declare(facts)

    def _meaning(self, words: RuleWords) -> str:
        return f"{words.names(self.features)} change only to combinations seen in training"

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        features = self._indexes(rows.facts)
        return self._is_seen(rows.facts, values) | ~rows.touched(values, sources, features)

    def _is_kept(self, rows: RuleRows) -> np.ndarray:
        return self._is_seen(rows.facts, rows.origin)

    def _is_seen(self, facts: RuleFacts, values: np.ndarray) -> np.ndarray:
        features = self._indexes(facts)
        seen = facts.seen_together(features)
        return np.isin(_as_keys(as_codes(values[:, features])), _as_keys(seen))

    def _lower(self, lowering: Lowering) -> None:
        """A combination is one number, with a digit for each feature's code."""
        features = self._indexes(lowering.facts)
        bases = [len(lowering.facts.schema.features[j].levels) - MISSING for j in features]
        if math.prod(bases) > _EXACT_INTEGERS:
            return super()._lower(lowering)
        places = np.cumprod([1, *bases[:-1]], dtype=float)
        key = lowering.graph.node(0)
        for j, place in zip(features, places, strict=True):
            key += lowering.cell(j).is_missing().where(MISSING, lowering.cell(j)) * place
        seen = lowering.facts.seen_together(features) @ places
        return lowering.require(key.is_among(seen), lowering.touched(features))


def _as_keys(codes: np.ndarray) -> np.ndarray:
    """Each line of codes as one value, which `np.isin` can compare."""
    packed = np.ascontiguousarray(codes, np.int16)
    return packed.view(f"V{2 * codes.shape[1]}").ravel()
