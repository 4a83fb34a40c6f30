"""An invariant: a rule that binds only the rows which already keep it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.relations import Relation
from .._messages import brief
from ._columns import Drawn
from ._facts import RuleFacts
from ._rows import RuleRows
from ._rule import Rule
from ._total import MaxTotal


def as_invariant_list(given: Any) -> list[Rule]:
    if not isinstance(given, list | tuple) or not all(isinstance(rule, Rule) for rule in given):
        raise TypeError(f"invariants is {brief(given)}. Give 'auto', None, or a list of rules.")
    for rule in given:
        is_apart = rule._describes_table or rule._is_knock_out or rule._concerns_actions
        if is_apart or rule._runs_code or isinstance(rule, MaxTotal) or not rule._has_check:
            raise ValueError(
                f"invariants holds {rule!r}, which is no plain relation between columns, as "
                "LessEqual or Custom with text is. Put it in constraints."
            )
    return list(given)


class WhereKept(Rule):
    def __init__(self, rule: Rule, features: list[int]) -> None:
        self.rule = rule
        self.features = features

    def _applies(self, rows: RuleRows) -> np.ndarray:
        if id(self) not in rows.memo:
            rows.memo[id(self)] = self.rule._is_kept(rows)
        return rows.memo[id(self)]

    def _check(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        obeys = np.ones(len(sources), bool)
        at = np.flatnonzero(rows.touched(values, sources, self.features))
        if len(at):
            at = at[self._applies(rows)[sources[at]]]
            obeys[at] = self.rule._check(rows, values[at], sources[at])
        return obeys

    def _repair(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> None:
        at = np.flatnonzero(~self._check(rows, values, sources))
        if len(at):
            mended = values[at]
            self.rule._repair(rows, mended, sources[at])
            values[at] = mended

    def _relations(self, rows: RuleRows) -> list[Relation] | None:
        relations = self.rule._relations(rows)
        if relations is None:
            return None
        applies = self._applies(rows)
        return [replace(r, allowance=np.where(applies, r.allowance, np.inf)) for r in relations]

    def _penalty(self, facts: RuleFacts, drawn: Drawn) -> Any:
        return self.rule._penalty(facts, drawn)
