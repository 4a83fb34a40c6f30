"""An explanation in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._core.features import Feature
from .._messages import brief, unknown
from .record import STATUSES, Context, Record, changes_of, options_of, row_label

NO_ANSWER = {
    "already_target": "no change is needed",
    "impossible": "no allowed change is enough",
    "not_found": "no change was found",
}


def shown(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    if isinstance(value, np.float32 | np.float16):
        return np.format_float_positional(value, trim="-")
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value, 12, fractional=False, trim="-")
    return str(value)


def headline(explanation: Record) -> str:
    counts = explanation.status.value_counts()
    tally = ", ".join(f"{counts.get(status, 0)} {status}" for status in STATUSES)
    n_rows = len(explanation.status)
    return f"{explanation._context.condition}; {n_rows} row{'s' * (n_rows != 1)}: {tally}"


def describe(
    explanation: Record, position: int, rank: int, labels: Mapping[Any, str] | None
) -> str:
    options, context = options_of(explanation, position), explanation._context
    names = {name: str(name) for name in explanation.original.columns}
    for name in labels or {}:
        if name not in names:
            raise unknown("feature", name, names, "labels")
    head = f"Row {row_label(explanation, position)}:"
    if options.empty:
        return f"{head} {NO_ANSWER[explanation.status.iloc[position]]} for {context.condition}"
    if rank not in options.index:
        raise IndexError(
            f"rank is {brief(rank)}, and this row has the ranks {options.index.tolist()}."
        )
    lines = sentences(explanation, position, rank, names | dict(labels or {}))
    if not options["plausible"][rank]:
        lines.append("Note: the result is unlike the training rows")
    return "\n- ".join([f"{head} to reach {context.condition}", *lines])


def sentences(explanation: Record, position: int, rank: int, names: dict[Any, str]) -> list[str]:
    context, lines = explanation._context, []
    cells = changes_of(explanation, position, rank)
    for feature, before, after in cells:
        group = next((group for group in context.groups if feature in group), None)
        if group is None:
            lines.append(_sentence(context, feature, names[feature], before, after))
        elif after:
            off = [names[name] for name, _, now in cells if name in group and not now]
            lines.append(f"Switch {''.join(f'from {name} ' for name in off)}to {names[feature]}")
        elif not any(now for name, _, now in cells if name in group):
            lines.append(f"Switch off {names[feature]}")
    return lines


def _sentence(context: Context, feature: Any, name: str, before: Any, after: Any) -> str:
    direction = _direction(context.categories.get(feature), before, after)
    move = f"from {shown(before)} to {shown(after)}"
    if feature in context.derived:
        return f"As a result, {name} {('changes', 'rises', 'falls')[direction]} {move}"
    if pd.isna(before):
        return f"Supply {name}, which is missing, as {shown(after)}"
    return f"{('Change', 'Raise', 'Lower')[direction]} {name} {move}"


def _direction(category: Feature | None, before: Any, after: Any) -> int:
    if pd.isna(before):
        return 0
    if category is None:
        return 1 if float(after) > float(before) else -1
    if (
        category.tiers is None
        or before not in category.levels
        or isinstance(after, bool | np.bool_)
    ):
        return 0
    was, now = (category.tiers[category.levels.index(level)] for level in (before, after))
    return int(np.sign(now - was))


def outcome_text(option: pd.Series) -> str:
    result = f"probability {option['probability_before']:.3f} → {option['probability']:.3f}"
    if pd.isna(option["probability"]):
        prediction = option["prediction"]
        result = (
            f"prediction {f'{prediction:.6g}' if isinstance(prediction, float) else prediction}"
        )
    return f"cost {option['cost']:.2f}, {result}" + ("" if option["plausible"] else ", unusual")
