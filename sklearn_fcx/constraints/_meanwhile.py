"""What happens before the person comes back."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from .._expressions.parsing import parse
from .._problem.definitions import Definition, Stage, Way
from .._problem.facts import Declaration, RuleFacts
from .._problem.formulas import kind_for
from .._problem.rule import Rule, is_number
from .._problem.words import RuleWords


class Meanwhile(Rule):
    """Something that happens before the person comes back, whatever they do.

    It applies to every answer, after the actions and before :class:`Follows` and :class:`Derived`,
    and costs nothing. So an answer may hold no action at all. A row that is accepted as it stands
    needs no answer. The result may leave the training range, but every rule binds it. Where the
    expression is unknown, as a sum with a missing cell or a code is, the cell stays as it is.

    Parameters
    ----------
    feature : str or int
        A numeric or categorical column.
    expression : str or float
        Its new value, written as in :class:`Derived`. A name reads the row after the actions.

    Examples
    --------
    >>> from sklearn_fcx.constraints import Meanwhile
    >>> Meanwhile("inquiries", "0 if wait >= 12 else inquiries + 1")
    Meanwhile('inquiries', '0 if wait >= 12 else inquiries + 1')
    """

    _describes_table = True

    def __init__(self, feature: Any, expression: str | float) -> None:
        self.feature = feature
        self.expression = expression
        if not isinstance(expression, str) and not is_number(expression):
            raise TypeError(f"{self!r} needs an expression as text, such as 'inquiries + 1'.")
        parse(self._text)

    @property
    def _text(self) -> str:
        return str(self.expression)

    def _columns_apart(self) -> list[Collection[Any]]:
        return [[self.feature]]

    def _declare(self, facts: RuleFacts) -> Declaration:
        column = facts.column(self.feature, self)
        if column.feature.kind in ("group", "passive"):
            raise ValueError(
                f"{self!r} names a one-hot column, a date or an identifier. Name a numeric or "
                "categorical column."
            )
        formula = facts.written(self._text, kind_for(column.feature))
        definition = Definition(
            feature=column.index, stage=Stage.MEANWHILE, way=Way.SET, formula=formula, rule=self
        )
        return Declaration(named=[column.index, *formula.features], definitions=[definition])

    def _review(self, facts: RuleFacts) -> None:
        if facts[facts.column(self.feature).index].is_recomputed:
            raise ValueError(
                f"{self!r} moves {self.feature!r}, which is Derived. Move the columns that it is "
                "derived from."
            )
        if self.feature in facts.frozen:
            raise ValueError(
                f"{self!r} moves {self.feature!r}, which is Immutable. To let it change only "
                "meanwhile, drop it from Immutable, and leave it out of Mutable."
            )

    def _meaning(self, words: RuleWords) -> str:
        new = words.of(self._text, self.feature)
        return f"Before the person comes back, {words.name(self.feature)} becomes {new}, at no cost"
