"""Rules and costs in a saved file. Code is never stored, so what holds some is passed again."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .. import constraints, costs
from .._explaining.pricing import as_cost_dict
from .._expressions.per_row import PerRowReader, Specification, per_row_values
from .._problem.rule import Rule
from .._tables.table import Table
from ..constraints._functions import FunctionRule, same_results

# A class name, the positional arguments, the keywords and, if it has one, the rule's own name.
# None stands for a function, and a nested rule is {"rule": record}.
Record = list[Any]
_BUILT_IN = {name: getattr(part, name) for part in (constraints, costs) for name in part.__all__}


def as_record(item: Specification) -> Record:
    """A subclass that only fills in arguments is saved as the built-in that it amounts to."""
    base = item._built_in_class()
    own_classes = type(item).__mro__[: type(item).__mro__.index(base)]
    overrides = {name for cls in own_classes for name in vars(cls) if not name.startswith("__")}
    if base is Rule or any(callable(getattr(base, name, None)) for name in overrides):
        return [f"{type(item).__module__}.{type(item).__qualname__}", [None], {}]
    positional, keywords = item._arguments()
    stored_keywords = {name: _stored(value) for name, value in keywords.items()}
    if isinstance(item, constraints.Passes):  # its model counts as a function
        positional = (None, *positional[1:])
    record = [base.__name__, [_stored(value) for value in positional], stored_keywords]
    return [*record, item._name] if isinstance(item, Rule) and item._name else record


def _stored(argument: Any) -> Any:
    if isinstance(argument, Specification):
        return {"rule": as_record(argument)}
    if any(map(callable, per_row_values(argument))):
        return None
    if isinstance(argument, range):
        return list(argument)
    return argument


def _nested(record: Record) -> list[Record]:
    return [argument["rule"] for argument in record[1][1:]] if record[0] == "When" else []


def _holds_code(record: Record) -> bool:
    _, positional, keywords = record[:3]
    has_function = any(argument is None for argument in [*positional, *keywords.values()])
    return has_function or any(map(_holds_code, _nested(record)))


def built(record: Record) -> Any:
    name, positional, keywords = record[:3]
    if name == "When":
        positional = [positional[0], *map(built, _nested(record))]
    item = _BUILT_IN[name](*positional, **keywords)
    return item.named(record[3]) if record[3:] else item


def _shown(record: Record) -> str:
    name, positional, keywords = record[:3]
    if name == "When":
        return f"When(..., {', '.join(map(_shown, _nested(record)))})"
    texts = ["..." if value is None else repr(value) for value in positional]
    texts += [f"{key}={'...' if value is None else repr(value)}" for key, value in keywords.items()]
    return f"{name}({', '.join(texts)})"


def function_outputs(item: Specification, probe: Table, feature: Any = None) -> list[list[Any]]:
    """What each function of a rule or a feature's cost says of the probe, to recognise it by."""
    if not len(probe):
        return []
    sources = np.arange(len(probe))
    shifted = np.roll(probe.origin, 1, axis=0)
    per_row = PerRowReader(probe.frame, probe)
    outputs = []
    if isinstance(item, FunctionRule) and callable(item.function):
        after = probe.build(shifted, sources)
        outputs.append(item._with_data(per_row)._call(probe, after, sources).tolist())
    elif isinstance(item, costs._Function):
        j = probe.schema.locate(feature, "costs")
        known = ~np.isnan(probe.origin[:, j] + shifted[:, j])
        prices = costs._FunctionPrices(item.function, f"costs[{feature!r}]")
        outputs.append(prices.price(probe.origin[known, j], shifted[known, j], sources).tolist())
    elif isinstance(item, constraints.Passes):
        outputs.append(item._second.model.scores(probe.frame)[:, -1].tolist())
    elif isinstance(item, constraints.When):
        outputs += [output for rule in item.rules for output in function_outputs(rule, probe)]
    for name in item._per_row_arguments:
        functions = filter(callable, per_row_values(getattr(item, name)) if name != "data" else [])
        outputs += [per_row.table(function, repr(item)).tolist() for function in functions]
    return outputs


def rule_outputs(rules: list[Rule], probe: Table) -> list[list[Any]]:
    return [output for rule in rules for output in function_outputs(rule, probe)]


def cost_outputs(given: Any, probe: Table) -> dict[Any, list[list[Any]]]:
    return {name: function_outputs(c, probe, name) for name, c in as_cost_dict(given).items()}


def restore_rules(
    records: list[Record], outputs: list[list[Any]], given: list[Rule], probe: Table
) -> list[Rule]:
    """The saved rules, with those that hold code taken from `given`."""
    given_records = [as_record(rule) for rule in given]
    if given_records not in (records, list(filter(_holds_code, records))):
        saved = ", ".join(map(_shown, records))
        raise ValueError(
            f"The explainer was saved with the rules [{saved}], and load received {given}. Pass "
            "constraints= with the rules that hold functions, models or code of your own, in "
            "order, or with the whole list."
        )
    saved_outputs = iter(outputs)
    for rule in given:
        for output in function_outputs(rule, probe):
            _check_same(repr(rule), output, next(saved_outputs), "constraints")
    if given_records == records:
        return given
    with_code = iter(given)
    return [next(with_code) if _holds_code(record) else built(record) for record in records]


def restore_costs(
    records: dict[Any, Record], outputs: dict[Any, list[list[Any]]], given: Any, probe: Table
) -> dict[Any, Any]:
    """The saved costs, with those that hold code taken from `given`."""
    given_records = {name: as_record(cost) for name, cost in as_cost_dict(given).items()}
    needed = [name for name, record in records.items() if _holds_code(record)]
    differing = [name for name, record in given_records.items() if record != records.get(name)]
    if differing or not set(needed) <= set(given_records):
        raise ValueError(
            f"The explainer was saved with costs for {list(records)}, of which those for {needed} "
            f"hold functions. load received costs for {list(given_records)}. Pass costs= with the "
            "saved ones that hold functions; to change a cost, use set_params after loading."
        )
    for name, now in cost_outputs(given, probe).items():
        for output, saved in zip(now, outputs[name], strict=True):
            _check_same(f"costs[{name!r}]", output, saved, "costs")
    return {name: given[name] if name in needed else built(records[name]) for name in records}


def _check_same(text: str, now: list[Any], saved: list[Any], parameter: str) -> None:
    if not same_results(pd.Series(now), pd.Series(saved)):
        raise ValueError(
            f"{text} gives other results than the function that was saved. Pass the same "
            f"function; to change it, use set_params({parameter}=...) after loading."
        )
