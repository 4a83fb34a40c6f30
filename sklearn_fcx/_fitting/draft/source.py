"""A draft, and the Python that makes it. Names and levels appear there only as their reprs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._problem.draft import Draft
from ..._problem.rule import Rule
from ..._results.call import as_source
from ...constraints import Codes, Immutable
from .deciding import Column

_NAMES_WIDTH = 72  # characters of names in one `Immutable`

Line = tuple[list[Rule], str]  # with the reason


def as_draft(columns: list[Column], heading: list[str]) -> Draft:
    sections: dict[str, list[tuple[list[Any], str]]] = {
        "Open, the columns that matter most first. A MaxStep is a guess at what one can manage.": [
            (c.rules, c.reason) for c in columns if c.is_undecided
        ],
        "Worked out from other columns.": [(c.derived, c.reason) for c in columns if c.derived],
        "Numbers that are no quantities.": [
            ([Codes(c.feature.name, list(map(int, c.codes)))], "far from the other values")
            for c in columns
            if c.codes
        ],
        "Frozen. Delete a name to open its column.": list(_frozen_lines(columns)),
    }
    constraints = [rule for lines in sections.values() for rules, _ in lines for rule in rules]
    ordinal = {c.feature.name: c.order for c in columns if c.order}
    categorical = {c.feature.name: c.is_category for c in columns if c.is_category}

    rule_lines = []
    for title, lines in sections.items():
        rule_lines += [f"# {title}"] if lines else []
        rule_lines += [
            f"{', '.join(map(as_source, rules))},  # {reason}" for rules, reason in lines
        ]
    order_lines = [
        f"{name!r}: {order!r},  # by its words or numbers" for name, order in ordinal.items()
    ]
    level_lines = [f"{name!r},  # {reason}" for name, reason in categorical.items()]
    kinds = sorted({type(rule).__name__ for rule in constraints})
    source = [
        *(f"# {line}" for line in heading),
        f"from sklearn_fcx.constraints import {', '.join(kinds)}",
        "",
        *_assignment("constraints", "[]", rule_lines),
        *_assignment("ordinal_features", "{}", order_lines),
        *_assignment("categorical_features", "[]", level_lines),
    ]
    return Draft(
        constraints=constraints,
        ordinal_features=ordinal,
        categorical_features=list(categorical),
        _source="\n".join(source),
    )


def _frozen_lines(columns: list[Column]) -> Iterator[Line]:
    """One `Immutable` for each reason, or several where the names are many. Guesses come last."""
    by_reason: dict[str, list[Any]] = {}
    for column in columns:
        if column.is_frozen:
            by_reason.setdefault(column.is_frozen, []).extend(column.names)
    for reason in sorted(by_reason, key=lambda reason: ("guess" in reason, "to y" in reason)):
        line: list[Any] = []
        for name in by_reason[reason]:
            if line and len(repr([*line, name])) > _NAMES_WIDTH:
                yield [Immutable(*line)], reason
                line = []
            line.append(name)
        yield [Immutable(*line)], reason


def _assignment(name: str, brackets: str, lines: list[str]) -> list[str]:
    if not lines:
        return [f"{name} = {brackets}  # none was found"]
    return [f"{name} = {brackets[0]}", *(f"    {line}" for line in lines), brackets[1]]
