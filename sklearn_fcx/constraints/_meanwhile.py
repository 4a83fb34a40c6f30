"""What happens before the person comes back."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._core.features import UNSEEN, changed_cells
from .._expressions.evaluating import LEVEL, NUMBER
from .._expressions.parsing import parse
from .._problem.facts import RuleFacts
from .._problem.rows import RuleRows
from .._problem.rule import Rule, is_number


class Meanwhile(Rule):
    """Something that happens before the person comes back, whatever they do.

    It applies to every answer, after the actions and before :class:`Follows` and :class:`Derived`,
    and costs nothing. So an answer may hold no action at all. A row that is accepted as it stands
    needs no answer. The result may leave the training range, but every rule binds it. A missing
    cell or a code stays as it is.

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

    def _kind(self, facts: RuleFacts) -> str:
        return NUMBER if facts.column(self.feature).feature.is_number else LEVEL

    def _declare(self, facts: RuleFacts) -> None:
        column = facts.column(self.feature, self)
        if column.feature.kind in ("group", "passive"):
            raise ValueError(
                f"{self!r} names a one-hot column, a date or an identifier. Name a numeric or "
                "categorical column."
            )
        facts.declare_text(self._text, self._kind(facts))
        facts.meanwhile.append((column.index, self._text))
        facts.is_meanwhile[column.index] = True
        facts.add_definition(column.index, self._text, self)

    def _review(self, facts: RuleFacts) -> None:
        if facts.derived[facts.column(self.feature).index]:
            raise ValueError(
                f"{self!r} moves {self.feature!r}, which is Derived. Move the columns that it is "
                "derived from."
            )
        if self.feature in facts.immutable:
            raise ValueError(
                f"{self!r} moves {self.feature!r}, which is Immutable. To let it change only "
                "meanwhile, drop it from Immutable, and leave it out of Mutable."
            )
        facts.refuse_cycles(self, with_effects=True)

    def _happened(self, rows: RuleRows, values: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The feature's cells afterwards, worked out without the program."""
        facts = rows.facts
        column = facts.column(self.feature)
        j = column.index
        result = facts.evaluator(self._text, rows.table, values, sources).result(self._kind(facts))
        cells = rows.cells_of(pd.Series(result), j)
        moves = changed_cells(cells, values[:, j]) & ~facts.is_unknown(rows.origin, j)[sources]
        moves &= column.feature.is_number | (cells != UNSEEN)
        return np.where(moves, rows.as_held(cells, j), values[:, j])
