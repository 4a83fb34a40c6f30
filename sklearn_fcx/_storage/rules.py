"""Rules in a saved file. Code is never stored, so rules that hold some are passed again."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .. import constraints as public_rules
from .._tables.table import Table
from ..constraints._functions import FunctionRule, same_results
from ..constraints._rule import Rule

RuleRecord = list[Any]  # a name, the positional arguments, and the keywords


def rule_record(rule: Rule) -> RuleRecord:
    """A subclass that only fills in arguments is saved as the rule that it amounts to."""
    base = rule._built_in_class()
    own_classes = type(rule).__mro__[: type(rule).__mro__.index(base)]
    overrides = {name for cls in own_classes for name in vars(cls) if not name.startswith("__")}
    if base is Rule or any(callable(getattr(base, name, None)) for name in overrides):
        return [f"{type(rule).__module__}.{type(rule).__qualname__}", [None], {}]
    positional, keywords = rule._arguments()
    return [base.__name__, [None if callable(v) else v for v in positional], keywords]


def function_outputs(rules: list[Rule], probe: Table) -> list[list[Any]]:
    """What each function says of some pairs of training rows, to tell it from another."""
    sources = np.arange(len(probe))
    shifted = np.roll(probe.origin, 1, axis=0)
    functions = [rule for rule in rules if isinstance(rule, FunctionRule)]
    return [rule._call(probe, shifted, sources).tolist() for rule in functions]


def restore_rules(
    records: list[RuleRecord], outputs: list[list[Any]], given: list[Rule], probe: Table
) -> list[Rule]:
    """The saved rules, with those that hold code taken from `given`."""
    given_records = [rule_record(rule) for rule in given]
    if given_records not in (records, list(filter(_holds_code, records))):
        saved = ", ".join(map(_shown, records))
        raise ValueError(
            f"The explainer was saved with the rules [{saved}], and load received {given}. Pass "
            "constraints= with the rules that hold functions or code of your own, in order, or "
            "with the whole list."
        )
    _check_functions(given, outputs, probe)
    if given_records == records:
        return given
    with_code = iter(given)
    return [next(with_code) if _holds_code(record) else _built(record) for record in records]


def _holds_code(record: RuleRecord) -> bool:
    return record[0] not in public_rules.__all__ or record[0] in ("Custom", "Derived")


def _built(record: RuleRecord) -> Rule:
    name, positional, keywords = record
    return getattr(public_rules, name)(*positional, **keywords)


def _shown(record: RuleRecord) -> str:
    name, positional, _ = record
    return f"{name}({', '.join('...' if value is None else repr(value) for value in positional)})"


def _check_functions(given: list[Rule], outputs: list[list[Any]], probe: Table) -> None:
    functions = [rule for rule in given if isinstance(rule, FunctionRule)]
    for rule, now, then in zip(functions, function_outputs(given, probe), outputs, strict=True):
        if not same_results(pd.Series(now), pd.Series(then)):
            raise ValueError(
                f"{rule!r} gives other results than the function that was saved. Pass the same "
                "function; to change a rule, use set_params(constraints=...) after loading."
            )
