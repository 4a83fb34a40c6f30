"""Values that may differ from row to row: a constant, an expression, a function, or a column."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from .._messages import brief, brief_error
from .._tables.table import Table
from .evaluating import Evaluator
from .tree import CONDITION, NUMBER


def is_column(value: Any) -> bool:
    """Whether a value has an entry for each row. A tuple is one value, as a level can be."""
    return not isinstance(value, tuple | dict) and not callable(value) and np.ndim(value) > 0


def is_per_row(value: Any) -> bool:
    """Text counts, as an expression. Where a level is expected, the caller must see to that."""
    return callable(value) or is_column(value) or isinstance(value, str)


def refuse_column(value: Any, where: str) -> None:
    if is_column(value):
        raise ValueError(
            f"{where} holds values for particular rows, but the explainer's parameters serve every "
            "call. Pass it to explain(X, ...) instead, or use an expression, such as "
            "'0.2 * income', or a function of the rows."
        )


class PerRowReader:
    """Reads per-row values for the rows of one call. `where` names the value in errors."""

    def __init__(self, query: pd.DataFrame, rows: Table) -> None:
        self._query = query
        self.rows = rows  # the same, as expressions read them
        self._extra: dict[str, Callable[[], np.ndarray]] = {}
        self._results: dict[int, Any] = {}  # so that each function is called once

    def with_name(self, name: str, numbers: Callable[[], np.ndarray]) -> PerRowReader:
        """A reader whose expressions know one more name."""
        reader = copy.copy(self)
        reader._extra = {name: numbers}
        return reader

    def evaluated(self, value: Any, kind: str = NUMBER) -> Any:
        """An expression's result for each row. Any other value stays as it is."""
        if not isinstance(value, str):
            return value
        return Evaluator(value, self.rows, extra=self._extra).result(kind)

    def table(self, value: Any, where: str) -> pd.Series | pd.DataFrame:
        """A line for each row, in order, under a fresh index."""
        if callable(value):
            value = self._call(value, where)
        if not is_column(value):
            return pd.Series([value] * len(self._query))
        is_pandas = isinstance(value, pd.Series | pd.DataFrame)
        if len(value) != len(self._query):
            raise ValueError(
                f"{where} has {len(value)} values, and X has {len(self._query)} rows. Give one "
                "for each row, such as values.loc[X.index]."
            )
        if is_pandas and not value.index.equals(self._query.index):
            raise ValueError(
                f"{where} has another index than X. Align it with .loc[X.index], or pass "
                ".to_numpy() to match by position."
            )
        if not is_pandas:
            value = pd.Series(list(value)) if np.ndim(value) == 1 else pd.DataFrame(value)
        return value.reset_index(drop=True)

    def cells(self, value: Any, where: str, may_lack: bool = False) -> pd.Series:
        """One value for each row, and none of them missing unless they `may_lack`."""
        cells = self.table(value, where)
        if cells.ndim != 1:
            raise ValueError(f"{where} has {cells.shape[1]} columns. Give one value for each row.")
        remedy = "Fill it in, as with '0 if missing(x) else x'; inf means no limit."
        self.require(cells.notna() | may_lack, f"{where} is missing", remedy)
        return cells

    def numbers(
        self, value: Any, where: str, least: float = -np.inf, may_lack: bool = False
    ) -> np.ndarray:
        """With `may_lack`, a missing value is NaN, and no error."""
        if isinstance(value, int | float) and value >= least:  # pandas takes long over so little
            return np.full(len(self._query), float(value))
        cells = self.cells(self.evaluated(value), where, may_lack)
        is_time = cells.dtype.kind in "mM"
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        is_number = (np.isnan(numbers) == cells.isna()) & (not is_time)
        self.require(is_number, f"{where} is no number", "Give numbers.")
        self.require(~(numbers < least), f"{where} is below {least:g}", f"Give {least:g} or more.")
        return numbers

    def flags(self, value: Any, where: str) -> np.ndarray:
        if isinstance(value, bool):
            return np.full(len(self._query), value)
        cells = self.cells(self.evaluated(value, CONDITION), where).astype(object)
        self.require(cells.isin([0, 1]), f"{where} is neither True nor False", "Give a condition.")
        return cells.to_numpy(bool)

    def require(self, holds: Any, fault: str, remedy: str) -> None:
        """Raise, naming the first row for which `holds` is false."""
        holds = np.asarray(holds)
        if not holds.all():
            position = int(holds.argmin())
            label = self._query.index[[position]].tolist()[0]
            raise ValueError(f"{fault} for the row {brief(label)} (position {position}). {remedy}")

    def _call(self, function: Any, where: str) -> Any:
        if id(function) not in self._results:
            try:
                self._results[id(function)] = function(self._query.copy())
            except Exception as error:
                raise RuntimeError(
                    f"{where} raised {brief_error(error)}\nThe function receives the rows asked "
                    "about, as one DataFrame, and returns a value for each."
                ) from error
        return self._results[id(function)]


class Specification:
    """Something that the user writes as a call, such as a rule or a cost.

    Each argument is kept in an attribute of its name, which gives the repr, equality and saving.
    """

    _per_row_arguments: ClassVar[tuple[str, ...]] = ()

    def _refuse_columns(self) -> None:
        for name in self._per_row_arguments:
            for value in per_row_values(getattr(self, name)):
                refuse_column(value, repr(self))

    def _with(self, **arguments: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(arguments)
        return changed

    def _built_in_class(self) -> type:
        """The class or, for a user's subclass, the nearest one of this package."""
        return next(cls for cls in type(self).__mro__ if cls.__module__.startswith("sklearn_fcx."))

    def _arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The call that makes this object."""
        positional: list[Any] = []
        keywords = {}
        for name, parameter in _parameters_of(self._built_in_class()).items():
            value = getattr(self, name)
            if parameter.kind is parameter.VAR_POSITIONAL:
                positional += value
            elif parameter.default is parameter.empty:
                positional.append(value)
            elif not _is_equal(value, parameter.default):
                keywords[name] = value
        return tuple(positional), keywords

    def _call_text(self, longest: int) -> str:
        """Values of particular rows are left out, as this text gets into reports."""
        hidden = {name: _without_rows(getattr(self, name)) for name in self._per_row_arguments}
        positional, keywords = self._with(**hidden)._arguments()
        texts = [shown_argument(value, longest) for value in positional]
        texts += [f"{name}={shown_argument(value, longest)}" for name, value in keywords.items()]
        return f"{type(self).__name__}({', '.join(texts)})"

    def __repr__(self) -> str:
        return self._call_text(longest=400)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self) or vars(other).keys() != vars(self).keys():
            return False
        return all(_is_equal(value, vars(other)[name]) for name, value in vars(self).items())

    def __hash__(self) -> int:
        return hash(type(self))


class _RowValues:
    def __repr__(self) -> str:
        return "<per-row values>"


def per_row_values(argument: Any) -> list[Any]:
    """An argument is one per-row value, a dict of them by column, or a pair of ends."""
    if isinstance(argument, dict):
        return list(argument.values())
    return list(argument) if isinstance(argument, tuple) else [argument]


def _without_rows(argument: Any) -> Any:
    if isinstance(argument, dict):
        return {name: _without_rows(value) for name, value in argument.items()}
    if isinstance(argument, tuple):
        return tuple(map(_without_rows, argument))
    return _RowValues() if is_column(argument) else argument


def shown_argument(value: Any, longest: int) -> str:
    if isinstance(value, Specification):
        return value._call_text(longest)
    return getattr(value, "__name__", "<function>") if callable(value) else brief(value, longest)


def _is_equal(a: Any, b: Any) -> bool:
    if hasattr(a, "shape") or hasattr(b, "shape"):
        return a is b or np.array_equal(a, b)
    return bool(a == b)


@cache
def _parameters_of(cls: type) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(cls).parameters
